//! Reloads the library when anything that it read, or looked for, changes. An event only means "look again".

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use notify::{Config, EventKindMask, PollWatcher, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::{Catalog, Library};
use crate::disk;

/// An editor's save is several events. They are taken together when this long has passed without one.
const QUIET: Duration = Duration::from_millis(15);
const JUST_NOW: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_millis(80);

/// Watching ends when this is dropped.
pub struct Watcher(mpsc::Sender<Message>);

pub enum Watch {
    /// With the files that were touched, as far as they are known.
    Reloaded(Vec<PathBuf>),
    /// Native watching failed, for this reason.
    Polling(String),
}

enum Message {
    Event(notify::Result<notify::Event>),
    Follow(Vec<PathBuf>),
    Stop,
}

struct Watching {
    backend: Option<Box<dyn notify::Watcher + Send>>,
    is_polling: bool,
    sender: mpsc::Sender<Message>,
    /// Each watched folder with its identity, by which one that was replaced is told.
    armed: HashMap<PathBuf, Option<(u64, u64)>>,
    /// Anything in these matters.
    folders: HashSet<PathBuf>,
    /// These matter themselves: what was looked for, and the folders above it.
    paths: HashSet<PathBuf>,
    followed: BTreeSet<PathBuf>,
    newly_followed: Vec<PathBuf>,
}

impl Watcher {
    pub fn start(library: Arc<Library>, tell: impl Fn(Watch) + Send + 'static) -> Self {
        let (sender, messages) = mpsc::channel();
        let (armed, folders, paths, followed, newly_followed) = Default::default();
        let watching = Watching {
            backend: None,
            is_polling: false,
            sender: sender.clone(),
            armed,
            folders,
            paths,
            followed,
            newly_followed,
        };
        std::thread::spawn(move || watching.run(&library, &messages, tell));
        Self(sender)
    }

    /// Also watches these files and folders, such as those that a prompt mentions.
    pub fn follow(&self, paths: Vec<PathBuf>) {
        _ = self.0.send(Message::Follow(paths));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        _ = self.0.send(Message::Stop);
    }
}

impl Watching {
    fn run(mut self, library: &Library, messages: &mpsc::Receiver<Message>, tell: impl Fn(Watch)) {
        let mut catalog = library.current();
        loop {
            // What was made between a scan and the watching of its folder shows only in another scan.
            while self.arm(&catalog, &tell) {
                let before = std::mem::replace(&mut catalog, library.reload());
                if !catalog.changes_since(&before).is_empty() {
                    tell(Watch::Reloaded(Vec::new()));
                }
            }
            // A page may have read such a file just before it changed, and before it was watched.
            let is_fresh = |path: PathBuf| {
                path.metadata()
                    .and_then(|found| found.modified())
                    .is_ok_and(|at| at.elapsed().is_ok_and(|age| age < JUST_NOW))
            };
            if std::mem::take(&mut self.newly_followed)
                .into_iter()
                .any(is_fresh)
            {
                tell(Watch::Reloaded(Vec::new()));
            }
            let Some(touched) = self.wait(messages) else {
                return;
            };
            if let Some(touched) = touched {
                catalog = library.reload();
                tell(Watch::Reloaded(touched));
            }
        }
    }

    /// `None` to stop; `Some(None)` when there is only more to watch.
    fn wait(&mut self, messages: &mpsc::Receiver<Message>) -> Option<Option<Vec<PathBuf>>> {
        let (mut touched, mut since) = (BTreeSet::new(), None::<Instant>);
        while since.is_none_or(|since| since.elapsed() < LONGEST_WAIT) {
            let next = if since.is_some() {
                messages.recv_timeout(QUIET).ok()
            } else {
                Some(messages.recv().ok()?)
            };
            match next {
                None => break,
                Some(Message::Stop) => return None,
                Some(Message::Follow(paths)) => {
                    let new = paths.into_iter().filter(|path| {
                        !disk::is_bundled(path) && self.followed.insert(path.clone())
                    });
                    self.newly_followed.extend(new);
                    if since.is_none() && !self.newly_followed.is_empty() {
                        return Some(None);
                    }
                }
                Some(Message::Event(event)) => {
                    let matters = |path: &&PathBuf| {
                        self.paths.contains(*path)
                            || path
                                .parent()
                                .is_some_and(|parent| self.folders.contains(parent))
                    };
                    let paths: Vec<_> = event
                        .iter()
                        .flat_map(|event| &event.paths)
                        .filter(matters)
                        .cloned()
                        .collect();
                    if !paths.is_empty() || event.is_ok_and(|event| event.need_rescan()) {
                        // A folder that is made again may get its old identity back, without its watch.
                        paths
                            .iter()
                            .for_each(|path| _ = self.armed.get_mut(path).map(Option::take));
                        touched.extend(paths);
                        since.get_or_insert_with(Instant::now);
                    }
                }
            }
        }
        Some(Some(touched.into_iter().collect()))
    }

    /// Watches what the snapshot depends on. Says whether any folder is new to it.
    fn arm(&mut self, catalog: &Catalog, tell: &impl Fn(Watch)) -> bool {
        let env = catalog.env();
        let others = [
            env.config().join("themes"),
            env.project.join(".greenroom/scenarios"),
        ];
        let skills = catalog.skills.listings().map(|skill| skill.origin.folder());
        let whole = others
            .iter()
            .chain(&self.followed)
            .map(PathBuf::as_path)
            .filter(|path| path.is_dir());
        self.folders = catalog
            .scanned
            .iter()
            .map(PathBuf::as_path)
            .chain(skills)
            .chain(whole)
            .filter(|path| !disk::is_bundled(path))
            .map(Path::to_owned)
            .collect();
        let targets = catalog
            .listings()
            .filter_map(|listing| listing.target.as_ref());
        let sought = catalog
            .sought
            .iter()
            .chain(&self.followed)
            .chain(&others)
            .chain(targets)
            .filter(|path| !disk::is_bundled(path));
        let sought: Vec<_> = sought
            .flat_map(|path| [path.clone(), disk::resolve(path)])
            .collect();
        self.paths = sought
            .iter()
            .flat_map(|path| path.ancestors())
            .map(Path::to_owned)
            .collect();
        let nearest = sought
            .iter()
            .filter_map(|path| path.ancestors().skip(1).find(|folder| folder.is_dir()));
        let wanted: BTreeSet<_> = self
            .folders
            .iter()
            .map(PathBuf::as_path)
            .chain(nearest)
            .map(Path::to_owned)
            .collect();
        match self.watch_only(&wanted) {
            Err(error) if !self.is_polling => {
                tell(Watch::Polling(error.to_string()));
                (self.is_polling, self.backend) = (true, None);
                self.armed.clear();
                self.watch_only(&wanted).unwrap_or(false)
            }
            other => other.unwrap_or(false),
        }
    }

    fn watch_only(&mut self, wanted: &BTreeSet<PathBuf>) -> notify::Result<bool> {
        let backend = match &mut self.backend {
            Some(backend) => backend,
            empty => {
                let sender = self.sender.clone();
                let handler = move |event| _ = sender.send(Message::Event(event));
                let config = Config::default()
                    .with_event_kinds(EventKindMask::CORE)
                    .with_poll_interval(Duration::from_millis(500));
                empty.insert(if self.is_polling {
                    Box::new(PollWatcher::new(handler, config)?)
                } else {
                    Box::new(RecommendedWatcher::new(handler, config)?)
                })
            }
        };
        for (gone, _) in self.armed.extract_if(|folder, _| !wanted.contains(folder)) {
            _ = backend.unwatch(&gone);
        }
        let mut any_new = false;
        for folder in wanted {
            let Some(identity) = disk::stamp(folder)
                .map(|stamp| stamp.identity)
                .filter(|identity| self.armed.get(folder) != Some(identity))
            else {
                continue;
            };
            if self.armed.insert(folder.clone(), identity).is_some() {
                _ = backend.unwatch(folder);
            }
            match backend.watch(folder, RecursiveMode::NonRecursive) {
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    return Err(error);
                }
                watched => any_new |= watched.is_ok(),
            }
        }
        Ok(any_new)
    }
}
