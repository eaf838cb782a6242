//! Works out from a run's events what happened to each path, and who did it.
//!
//! A file tool's write is recorded as such. Any other change is only seen afterwards, and counts as
//! a command's if the file's own time of change falls within one of the run's calls. Otherwise it
//! is somebody else's, and undo does not go back past it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use crate::definition::Builtin;
use crate::protocol::{Event, FileDelta, FileState, FileVersion, Inode, Record, SessionId};

/// The clock that gives files their times ticks only every few milliseconds, so it runs behind.
const FILE_CLOCK_LAG: SignedDuration = SignedDuration::from_millis(20);
/// What journal 1 has in place of the digest of contents that were not kept.
const UNKNOWN_DIGEST: &str = "unknown";

/// All that a run, or a part of one, did to files.
pub struct Changes {
    histories: BTreeMap<PathBuf, History>,
    unrecorded_turns: usize,
    possible_backups: HashSet<PathBuf>,
}

/// What happened to one path.
pub(super) struct History {
    original: FileState,
    /// The states since somebody else last changed the path, each with its author. Never empty.
    versions: Vec<(FileState, Author)>,
    latest_inode: Option<Inode>,
    authors: HashSet<Author>,
    sources: BTreeSet<PathBuf>,
    has_unknown_origin: bool,
    was_missing: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Author {
    FileTool,
    /// A command, a custom or MCP tool, or a hook.
    Command,
    SomeoneElse,
}

impl Changes {
    pub fn of(events: &[Event]) -> Self {
        let log = Log::read(events);
        let mut histories: BTreeMap<PathBuf, History> = BTreeMap::new();
        let mut first_paths = HashMap::new();
        for seen in &log.observations {
            let inode = seen.version.inode;
            let first_path = inode.and_then(|inode| first_paths.get(&inode.identity()).copied());
            if let Some(inode) = inode {
                first_paths.entry(inode.identity()).or_insert(seen.path);
            }
            let Some(history) = histories.get_mut(seen.path) else {
                histories.insert(seen.path.to_owned(), History::new(&seen.version));
                continue;
            };
            let was_absent = *history.latest() == FileState::Absent;
            let author = log.author(seen);
            let is_change = history.add(&seen.version, author);
            if !is_change || author != Author::Command || seen.version.state == FileState::Absent {
                continue;
            }
            match (first_path, inode) {
                (Some(source), _) if source != seen.path => {
                    history.sources.insert(source.to_owned());
                }
                (Some(_), _) => {}
                (
                    None,
                    Some(Inode {
                        created: Some(created),
                        ..
                    }),
                ) => {
                    history.has_unknown_origin |= !log.is_during_a_call(created, seen);
                }
                (None, _) => history.has_unknown_origin |= was_absent,
            }
        }
        Self {
            histories,
            unrecorded_turns: log.unrecorded_turns,
            possible_backups: log.possible_backups,
        }
    }

    /// Whether every path ended as it began.
    pub fn is_empty(&self) -> bool {
        !self.histories.values().any(History::is_changed)
    }

    /// How many turns ran commands whose changes were not recorded.
    pub fn unrecorded_turns(&self) -> usize {
        self.unrecorded_turns
    }

    /// The files that only commands changed.
    pub fn by_commands_only(&self) -> impl Iterator<Item = &Path> {
        self.histories()
            .filter(|(_, history)| {
                history.has_author(Author::Command)
                    && !history.has_author(Author::FileTool)
                    && history.is_changed()
                    && (history.original.is_file_like() || history.latest().is_file_like())
            })
            .map(|(path, _)| path)
    }

    /// Every path with its history, each folder before what it holds.
    pub(super) fn histories(&self) -> impl Iterator<Item = (&Path, &History)> {
        self.histories
            .iter()
            .map(|(path, history)| (path.as_path(), history))
    }

    /// Whether a command may have saved a file here before it overwrote the original.
    pub(super) fn may_be_backup(&self, path: &Path) -> bool {
        self.possible_backups.contains(path)
    }

    pub(super) fn history(&self, path: &Path) -> Option<&History> {
        self.histories.get(path)
    }
}

impl History {
    fn new(first: &FileVersion) -> Self {
        Self {
            original: first.state.clone(),
            versions: vec![(first.state.clone(), Author::SomeoneElse)],
            latest_inode: first.inode,
            authors: HashSet::new(),
            sources: BTreeSet::new(),
            has_unknown_origin: false,
            was_missing: !first.state.is_file_like(),
        }
    }

    /// Takes in the next version, and returns whether it differs from the one before.
    fn add(&mut self, version: &FileVersion, author: Author) -> bool {
        let state = &version.state;
        let is_untouched = version.inode.is_some() && version.inode == self.latest_inode;
        let is_replaced =
            version.inode.map(|new| new.identity()) != self.latest_inode.map(|old| old.identity());
        self.latest_inode = version.inode;
        let latest = self.latest();
        let one_is_not_kept = *latest == FileState::NotKept || *state == FileState::NotKept;
        if latest.is_same_as(state) || (is_untouched && one_is_not_kept) {
            // The same thing again, perhaps known better than before.
            if state.mode().is_some() {
                let index = self.versions.len() - 1;
                self.versions[index].0 = state.clone();
                if index == 0 && self.authors.is_empty() {
                    self.original = state.clone();
                }
            }
            return false;
        }
        if *latest == FileState::NotKept && is_replaced && author == Author::Command {
            self.was_missing = true;
        }
        if author == Author::SomeoneElse {
            // Going back to one of the run's own states, as undo does, adds nobody's work.
            let earlier = self
                .versions
                .iter()
                .rposition(|(old, _)| old.has_contents_of(state));
            if let Some(index) = earlier {
                self.versions.truncate(index + 1);
                return false;
            }
            self.versions.clear();
        }
        self.was_missing |= !state.is_file_like();
        self.authors.insert(author);
        self.versions.push((state.clone(), author));
        true
    }

    /// The state in which the run found the path.
    pub fn original(&self) -> &FileState {
        &self.original
    }

    /// The state in which the run left the path.
    pub fn latest(&self) -> &FileState {
        self.versions
            .last()
            .map_or(&self.original, |(state, _)| state)
    }

    pub fn is_changed(&self) -> bool {
        !self.original.is_same_as(self.latest())
    }

    pub fn has_author(&self, author: Author) -> bool {
        self.authors.contains(&author)
    }

    /// The states through which the run took the path since somebody else last changed it.
    pub fn own_states(&self) -> Vec<&FileState> {
        self.versions.iter().map(|(state, _)| state).collect()
    }

    /// The last of [`Self::own_states`], since a command last changed the contents.
    pub fn file_tool_states(&self) -> Vec<&FileState> {
        let last_command = self.versions.windows(2).rposition(|pair| {
            pair[1].1 == Author::Command && !pair[0].0.has_contents_of(&pair[1].0)
        });
        let start = last_command.map_or(0, |index| index + 1);
        self.own_states().split_off(start)
    }

    /// The paths from which commands moved or linked a file here.
    pub fn sources(&self) -> &BTreeSet<PathBuf> {
        &self.sources
    }

    /// Whether a command put a file here that the run is not known to have created.
    pub fn has_unknown_origin(&self) -> bool {
        self.has_unknown_origin
    }

    /// Whether at some point there was no file here, or one that was not kept gave way to another.
    pub fn was_missing(&self) -> bool {
        self.was_missing
    }
}

/// One sighting of a path.
struct Observation<'a> {
    /// The index of the event at which the path was in this state.
    position: usize,
    session: SessionId,
    path: &'a Path,
    version: FileVersion,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// A file tool wrote it.
    Write,
    /// It was found before the turn's first command.
    BeforeCommands,
    /// It was found after the turn's first command began.
    AfterCommands,
}

/// The time during which a call, with its hooks, could change files.
struct Call {
    session: SessionId,
    positions: RangeInclusive<usize>,
    times: RangeInclusive<Timestamp>,
}

/// What the events say about files and calls.
#[derive(Default)]
struct Log<'a> {
    observations: Vec<Observation<'a>>,
    calls: Vec<Call>,
    possible_backups: HashSet<PathBuf>,
    unrecorded_turns: usize,
}

/// The commands of a turn whose changes have not been recorded yet.
#[derive(Clone, Copy)]
struct OpenTurn {
    position: usize,
    /// False in journal 1, where a turn that changed nothing recorded nothing.
    expects_comparison: bool,
}

impl<'a> Log<'a> {
    fn read(events: &'a [Event]) -> Self {
        let mut log = Self::default();
        let mut tools = HashMap::new();
        let mut started = HashMap::new();
        let mut writes = HashMap::new();
        let mut failed_writes = HashSet::new();
        let mut turn: Option<OpenTurn> = None;
        for (position, event) in events.iter().enumerate() {
            let session = event.session;
            let is_root = event.parent.is_none();
            let mut observe = |position, path, version, source| {
                log.observations.push(Observation {
                    position,
                    session,
                    path,
                    version,
                    source,
                });
            };
            match event.record() {
                Some(Record::ToolCall { call, tool, .. }) => {
                    tools.insert((session, call), tool.as_str());
                }
                Some(Record::ToolStarted { call }) => {
                    let tool = tools.get(&(session, call)).copied().unwrap_or_default();
                    if runs_commands(tool) || is_file_tool(tool) {
                        started.insert((session, call), position);
                    }
                    if runs_commands(tool) && turn.is_none() {
                        turn = Some(OpenTurn {
                            position,
                            expects_comparison: false,
                        });
                    }
                }
                Some(Record::ToolResult(result)) => {
                    let start = started.remove(&(session, &result.call));
                    let write = writes.remove(&session);
                    // A call that was open at a kill gets its result only when the run is resumed.
                    if result.verdict.is_none() && !result.ran {
                        continue;
                    }
                    if result.result.is_error && result.diff.is_none() {
                        failed_writes.extend(write);
                    }
                    if let Some(start) = start {
                        let began = events[start].at;
                        log.calls.push(Call {
                            session,
                            positions: start..=position,
                            times: began.checked_sub(FILE_CLOCK_LAG).unwrap_or(began)..=event.at,
                        });
                    }
                }
                Some(Record::FileWritten(delta)) => {
                    writes.insert(session, position);
                    let source = match turn {
                        Some(_) => Source::AfterCommands,
                        None => Source::BeforeCommands,
                    };
                    let (before, after) = versions(delta);
                    observe(position, &delta.path, before, source);
                    observe(position, &delta.path, after, Source::Write);
                }
                Some(Record::SnapshotTaken) => {
                    log.unrecorded_turns += usize::from(turn.is_some());
                    turn = Some(OpenTurn {
                        position,
                        expects_comparison: true,
                    });
                }
                Some(Record::SnapshotCompared { changes, late }) => {
                    let start = turn.take().map_or(0, |turn| turn.position);
                    for change in changes {
                        if change.may_be_backup {
                            log.possible_backups.insert(change.path.clone());
                        }
                        observe(
                            start,
                            &change.path,
                            change.before.clone(),
                            Source::BeforeCommands,
                        );
                        observe(
                            position,
                            &change.path,
                            change.after.clone(),
                            Source::AfterCommands,
                        );
                    }
                    if !late {
                        log.add_closing_hooks(events, position);
                    }
                }
                Some(Record::ProjectChanged { files }) => {
                    let start = turn.take().map_or(0, |turn| turn.position);
                    log.add_journal_1_changes(files, session, start, position);
                }
                Some(Record::TurnEnded { .. }) if is_root => {
                    turn.take_if(|turn| !turn.expects_comparison);
                }
                Some(Record::SessionStarted(_)) if is_root => {
                    log.unrecorded_turns += usize::from(turn.take().is_some());
                }
                _ => {}
            }
        }
        log.unrecorded_turns += usize::from(turn.is_some());
        log.observations
            .retain(|seen| !failed_writes.contains(&seen.position));
        log.observations.sort_by_key(|seen| seen.position);
        log
    }

    /// Takes in a comparison as journal 1 recorded it: without links, times or later permissions.
    fn add_journal_1_changes(
        &mut self,
        files: &'a [FileDelta],
        session: SessionId,
        start: usize,
        end: usize,
    ) {
        let in_this_turn = self
            .observations
            .iter()
            .filter(|seen| seen.position >= start);
        let written: HashSet<_> = in_this_turn.map(|seen| seen.path).collect();
        for delta in files {
            let (mut before, mut after) = versions(delta);
            // A name that was not UTF-8 is lost.
            if delta
                .path
                .to_string_lossy()
                .contains(char::REPLACEMENT_CHARACTER)
            {
                before.state = FileState::NotKept;
            }
            if let FileState::File { mode, .. } = &mut after.state {
                *mode = None;
            }
            let sightings = [
                (start, before, Source::BeforeCommands),
                (end, after, Source::AfterCommands),
            ];
            for (position, version, source) in sightings {
                // A file tool's own record says more about a secret or large file.
                if version.state != FileState::NotKept || !written.contains(&*delta.path) {
                    self.observations.push(Observation {
                        position,
                        session,
                        path: &delta.path,
                        version,
                        source,
                    });
                }
            }
        }
    }

    /// Counts the time between a turn's last answer and its comparison, when only hooks run, as a call.
    fn add_closing_hooks(&mut self, events: &[Event], comparison: usize) {
        let end = &events[comparison];
        let previous = events[..comparison].iter().rfind(|event| {
            !matches!(
                event.record(),
                None | Some(Record::Notice { .. } | Record::Usage { .. })
            )
        });
        if let Some(answer) = previous
            && let Some(Record::Assistant(_)) = answer.record()
        {
            self.calls.push(Call {
                session: end.session,
                positions: comparison - 1..=comparison - 1,
                times: answer.at..=end.at,
            });
        }
    }

    /// Who made the path as it was seen, given that it was different before.
    fn author(&self, seen: &Observation) -> Author {
        let by_command = match (seen.source, seen.version.inode) {
            (Source::Write, _) => return Author::FileTool,
            // A folder's time of change follows its entries, so it says nothing about the folder.
            (source, Some(inode))
                if !seen.version.state.is_folder() || source == Source::BeforeCommands =>
            {
                self.is_during_a_call(inode.changed, seen)
            }
            (source, _) => source == Source::AfterCommands,
        };
        if by_command {
            Author::Command
        } else {
            Author::SomeoneElse
        }
    }

    /// Whether `time` falls within a call that could have caused what was seen.
    fn is_during_a_call(&self, time: Timestamp, seen: &Observation) -> bool {
        self.calls.iter().any(|call| {
            let is_the_observer =
                call.session == seen.session && call.positions.contains(&seen.position);
            *call.positions.start() < seen.position
                && !is_the_observer
                && call.times.contains(&time)
        })
    }
}

fn versions(delta: &FileDelta) -> (FileVersion, FileVersion) {
    let state = |digest: &Option<String>| match digest.as_deref() {
        None => FileState::Absent,
        Some(UNKNOWN_DIGEST) => FileState::NotKept,
        Some(digest) => FileState::File {
            digest: digest.to_owned(),
            mode: delta.mode.map(|mode| mode & 0o7777),
        },
    };
    let before = FileVersion {
        state: state(&delta.before),
        inode: delta.inode,
    };
    let after = FileVersion {
        state: state(&delta.after),
        inode: None,
    };
    (before, after)
}

fn is_file_tool(tool: &str) -> bool {
    tool == Builtin::WriteFile.name() || tool == Builtin::EditFile.name()
}

/// Whether a tool can change files without saying which.
fn runs_commands(tool: &str) -> bool {
    tool == Builtin::Bash.name() || Builtin::ALL.iter().all(|builtin| builtin.name() != tool)
}
