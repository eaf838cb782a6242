//! What happens to one path: whether it can be put back, doing that, and how it is reported.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::files::{self, blocking_parent, current_state, shares_a_line};
use super::route::{Operation, Partial, Route};
use crate::protocol::FileState;
use crate::store::changes::{Changes, History};
use crate::store::contents::Contents;
use crate::store::observations::Author;

/// What happens to one path.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    path: PathBuf,
    current: FileState,
    target: FileState,
    status: Status,
    /// Why the target is not the state in which the run found the path.
    partial: Option<Partial>,
    /// The step takes back a command's work, so what it replaces may have come from another path.
    by_command: bool,
    restores_missing_file: bool,
    is_rewritten: bool,
    sources: Vec<PathBuf>,
    /// The run left the path as it found it, so the step is there only for others to depend on.
    is_net_unchanged: bool,
}

#[derive(Debug, Clone, PartialEq)]
enum Status {
    Ready,
    Done,
    AlreadyDone,
    Skipped(Reason),
    Failed(String),
}

/// Why a path is left alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reason {
    ChangedSince,
    ChangedByCommand,
    ChangedBySomeoneElse,
    NotKept,
    DamagedCopy,
    UnknownOrigin,
    OnlyCopy,
    Obstructed,
}

impl Step {
    pub(super) fn new(
        path: &Path,
        history: &History,
        changes: &Changes,
        operation: Operation,
        contents: &Contents,
    ) -> Self {
        let current = current_state(path);
        let route = Route::new(history, operation, &current);
        let is_undo = operation != Operation::Redo;
        let mut step = Self {
            path: path.to_owned(),
            target: route.target(&current),
            current,
            status: Status::Ready,
            partial: route.partial(),
            by_command: operation != Operation::UndoFileTools
                && history.has_author(Author::Command),
            restores_missing_file: route.leads_to_file() && history.was_missing(),
            is_rewritten: false,
            sources: Vec::new(),
            is_net_unchanged: !history.is_changed(),
        };
        if is_undo {
            step.sources.extend(history.sources().iter().cloned());
        }

        step.status = step.initial_status(&route, history, changes);
        if step.is_ready()
            && is_undo
            && step.by_command
            && let Some(reason) = step.reason_to_keep(history, changes)
        {
            step.status = Status::Skipped(reason);
        }
        if step.is_ready()
            && let Some(digest) = step.target.digest()
            && contents.read(digest).is_err()
        {
            step.status = Status::Skipped(Reason::DamagedCopy);
        }
        if step.is_ready() {
            step.is_rewritten = step.by_command && !shares_a_line(path, &step.target, contents);
            // The run's changes cancel out, so whatever is there now is not its work.
            if step.is_net_unchanged {
                step.status = Status::Skipped(Reason::ChangedSince);
            }
        }
        step
    }

    /// Decides whether the path can be taken from its current state to the target.
    fn initial_status(&self, route: &Route, history: &History, changes: &Changes) -> Status {
        let is_behind_a_new_link = blocking_parent(&self.path)
            .is_some_and(|parent| parent.is_symlink() && changes.history(parent).is_none());
        if is_behind_a_new_link {
            return Status::Skipped(Reason::ChangedSince);
        }
        if let Some(partial) = route.blocked_by() {
            return Status::Skipped(match partial {
                Partial::ChangedByCommand => Reason::ChangedByCommand,
                Partial::ChangedBySomeoneElse => Reason::ChangedBySomeoneElse,
            });
        }
        if self.current.is_same_as(&self.target) {
            return Status::AlreadyDone;
        }
        if self.target == FileState::NotKept {
            return Status::Skipped(Reason::NotKept);
        }
        if route.passes(&self.current) || self.current.has_contents_of(&self.target) {
            Status::Ready
        } else if *history.latest() == FileState::NotKept {
            Status::Skipped(Reason::NotKept)
        } else {
            Status::Skipped(Reason::ChangedSince)
        }
    }

    /// Returns why what a command put at the path must stay, if it may hold older contents.
    fn reason_to_keep(&self, history: &History, changes: &Changes) -> Option<Reason> {
        let mut sources = history
            .sources()
            .iter()
            .filter_map(|source| changes.history(source));
        let has_unknown_origin =
            history.has_unknown_origin() || sources.any(History::has_unknown_origin);
        if has_unknown_origin && self.current != FileState::Absent {
            return Some(Reason::UnknownOrigin);
        }
        changes
            .may_be_backup(&self.path)
            .then_some(Reason::OnlyCopy)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn current(&self) -> &FileState {
        &self.current
    }

    pub(super) fn target(&self) -> &FileState {
        &self.target
    }

    /// The paths from which a command may have moved what is there now.
    pub(super) fn sources(&self) -> &[PathBuf] {
        &self.sources
    }

    /// Whether the target is a file that was missing at some point, and may live on under another
    /// name.
    pub(super) fn restores_missing_file(&self) -> bool {
        self.restores_missing_file
    }

    /// Whether nothing of the target is left in the file, as when another was copied over it.
    pub(super) fn is_rewritten(&self) -> bool {
        self.is_rewritten
    }

    pub fn is_ready(&self) -> bool {
        self.status == Status::Ready
    }

    /// Whether the path is, or will be, exactly as the operation means it to be.
    pub fn is_complete(&self) -> bool {
        let is_reached = matches!(
            self.status,
            Status::Ready | Status::Done | Status::AlreadyDone
        );
        is_reached && self.partial.is_none()
    }

    pub fn is_by_command(&self) -> bool {
        self.by_command
    }

    /// Whether both steps give the same path the same state.
    pub fn has_effect_of(&self, other: &Self) -> bool {
        self.path == other.path && self.target == other.target && self.status == other.status
    }

    pub fn is_removal(&self) -> bool {
        self.target == FileState::Absent
    }

    /// Whether the step creates, removes or changes a folder, and nothing else.
    pub fn is_folder(&self) -> bool {
        let states = [&self.current, &self.target];
        states.iter().any(|state| state.is_folder())
            && !states.iter().any(|state| state.is_file_like())
    }

    /// Whether the user is told of the step. A new folder that stays is left out: the file that
    /// keeps it there has a step of its own, or is not the run's.
    pub(super) fn is_shown(&self) -> bool {
        let is_staying_folder = self.is_folder()
            && matches!(self.status, Status::Skipped(_))
            && !self.target.is_folder();
        !self.is_net_unchanged && !is_staying_folder
    }

    pub(super) fn only_adds(&self) -> bool {
        self.current == FileState::Absent || (self.current.is_folder() && self.target.is_folder())
    }

    pub(super) fn apply(&mut self, contents: &Contents) {
        // The plan may be old, as when a person has been reading it.
        self.status = if blocking_parent(&self.path).is_some() {
            Status::Skipped(Reason::Obstructed)
        } else if current_state(&self.path) != self.current {
            Status::Skipped(Reason::ChangedSince)
        } else {
            match files::replace(&self.path, &self.current, &self.target, contents) {
                Ok(()) => Status::Done,
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                    Status::Skipped(Reason::Obstructed)
                }
                Err(error) => Status::Failed(error.to_string()),
            }
        };
    }

    /// Gives a restored folder its permissions, which may forbid writing in it.
    pub(super) fn set_folder_mode(&mut self) {
        if let (Status::Done, FileState::Folder { mode }) = (&self.status, &self.target)
            && let Err(error) = files::set_mode(&self.path, *mode)
        {
            self.fail(error.to_string());
        }
    }

    pub(super) fn skip(&mut self, reason: Reason) {
        self.status = Status::Skipped(reason);
    }

    pub(super) fn fail(&mut self, error: String) {
        self.status = Status::Failed(error);
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.status, self.partial) {
            (Status::Skipped(reason), _) => write!(f, "left alone, since {reason}"),
            (Status::Failed(error), _) => write!(f, "failed: {error}"),
            (_, Some(Partial::ChangedByCommand)) => f.write_str(
                "only partly undone, since a command changed it too; --all undoes the rest",
            ),
            (_, Some(Partial::ChangedBySomeoneElse)) => {
                f.write_str("only partly undone, back to a change that the run did not make")
            }
            (Status::AlreadyDone, None) => f.write_str("already as it was"),
            (_, None) if self.is_removal() => f.write_str("removed"),
            (_, None) => f.write_str("restored"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ChangedSince => "it has changed since",
            Self::ChangedByCommand => "a command changed it afterwards; --all undoes that too",
            Self::ChangedBySomeoneElse => "its last change is not known to be the run's",
            Self::NotKept => "its contents were not kept",
            Self::DamagedCopy => "its stored copy is missing or damaged",
            Self::UnknownOrigin => "the run is not known to have created it",
            Self::OnlyCopy => "it may be the only copy of a file that cannot be put back",
            Self::Obstructed => "another file, link or folder is in the way",
        })
    }
}
