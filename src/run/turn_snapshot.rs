//! Takes a snapshot before a turn's first command, and records what differs when the turn ends.
//!
//! This is how undo learns what commands changed. File tools record their own writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::session_log::SessionLog;
use crate::disk;
use crate::environment::Environment;
use crate::protocol::Record;
use crate::store::Snapshot;
use crate::sync::{Locked, blocking};

pub struct TurnSnapshot {
    env: Arc<Environment>,
    run_folder: PathBuf,
    /// A run that is not stored cannot be undone, and only needs to know which files changed.
    keeps_contents: bool,
    taken: tokio::sync::Mutex<Option<Taken>>,
    /// The paths that file tools wrote since the snapshot was taken.
    written: Mutex<BTreeSet<PathBuf>>,
}

struct Taken {
    /// `None` if the project could not be listed.
    snapshot: Option<Snapshot>,
    git_files: GitFiles,
}

/// The state of the files that make git run programs.
#[derive(PartialEq)]
struct GitFiles(Vec<(PathBuf, Option<disk::Stamp>)>);

impl TurnSnapshot {
    pub fn new(env: Arc<Environment>, run_folder: PathBuf, keeps_contents: bool) -> Self {
        Self {
            env,
            run_folder,
            keeps_contents,
            taken: tokio::sync::Mutex::default(),
            written: Mutex::default(),
        }
    }

    /// Notes that a file tool is about to write to `path`.
    pub fn note_write(&self, path: &Path) {
        self.written.locked().insert(path.to_owned());
    }

    /// Takes the turn's snapshot, unless it has one.
    pub async fn take(&self, log: &SessionLog) {
        let mut taken = self.taken.lock().await;
        if taken.is_some() {
            return;
        }
        self.written.locked().clear();
        let env = self.env.clone();
        let git_files = GitFiles::read(env.workspace());
        let run_folder = self.run_folder.clone();
        let keeps_contents = self.keeps_contents;
        let (snapshot, error) =
            blocking(move || match Snapshot::list(env.workspace(), &run_folder) {
                Ok(mut snapshot) if keeps_contents => {
                    let error = snapshot.copy_files(&env).err();
                    (Some(snapshot), error)
                }
                Ok(snapshot) => (Some(snapshot), None),
                Err(error) => (None, Some(error)),
            })
            .await;
        if let Some(error) = error {
            log.warn_once(format!(
                "there is no snapshot of the project, so what commands change cannot be undone: \
                 {error}"
            ));
        }
        log.record(Record::SnapshotTaken);
        *taken = Some(Taken {
            snapshot,
            git_files,
        });
    }

    /// Records how the project differs from the turn's snapshot, if it has one.
    pub async fn finish(&self, log: &SessionLog) {
        // Held to the end, so that the next snapshot does not begin before this one is discarded.
        let mut slot = self.taken.lock().await;
        let Some(taken) = slot.take() else {
            return;
        };
        if GitFiles::read(self.env.workspace()) != taken.git_files {
            log.warn(
                "this turn changed .git/config or .git/hooks; look at them before you run git",
            );
        }
        let Some(snapshot) = taken.snapshot else {
            return;
        };
        let written = std::mem::take(&mut *self.written.locked());
        let (changes, snapshot) = blocking(move || (snapshot.compare(&written), snapshot)).await;
        match changes {
            Ok(changes) => {
                let record = Record::SnapshotCompared {
                    changes,
                    late: false,
                };
                if log.try_record(record).is_ok() {
                    snapshot.discard();
                }
            }
            Err(error) => log.warn_once(format!(
                "what commands changed in this turn could not be recorded for undo: {error}"
            )),
        }
    }
}

impl GitFiles {
    fn read(project: &Path) -> Self {
        let hooks = disk::list_folder(&project.join(".git/hooks"));
        let mut paths: Vec<_> = hooks.into_iter().map(|hook| hook.path).collect();
        paths.push(project.join(".git/config"));
        let stamped = paths.into_iter().map(|path| {
            let stamp = disk::stamp(&path);
            (path, stamp)
        });
        Self(stamped.collect())
    }
}
