//! Takes a snapshot before a turn's first command, and records what differs when the turn ends.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tokio::task::spawn_blocking;

use super::Session;
use crate::disk;
use crate::protocol::{Level, Record};
use crate::store::Snapshot;
use crate::sync::Locked;

/// What a run knows about the project during a turn that runs commands.
#[derive(Default)]
pub struct TurnSnapshot {
    taken: tokio::sync::Mutex<Option<Taken>>,
    /// The paths that file tools wrote since the snapshot was taken.
    written: Mutex<BTreeSet<PathBuf>>,
}

struct Taken {
    /// `None` if the project could not be listed.
    snapshot: Option<Snapshot>,
    git_files: Vec<(PathBuf, Option<disk::Stamp>)>,
}

impl TurnSnapshot {
    pub fn note_write(&self, path: &Path) {
        self.written.locked().insert(path.to_owned());
    }
}

impl Session {
    /// Takes the turn's snapshot, unless it has one.
    pub(super) async fn take_snapshot(&self) {
        let mut taken = self.run.snapshot.taken.lock().await;
        if taken.is_some() {
            return;
        }
        let env = self.run.engine.library.env.clone();
        let git_files = git_files(env.workspace());
        let folder = self.run.folder.clone();
        let is_stored = !self.run.options.is_passing;
        self.run.snapshot.written.locked().clear();
        let (snapshot, error) =
            spawn_blocking(move || match Snapshot::list(env.workspace(), &folder) {
                Ok(mut snapshot) if is_stored => {
                    let error = snapshot.copy_files(&env).err();
                    (Some(snapshot), error)
                }
                Ok(snapshot) => (Some(snapshot), None),
                Err(error) => (None, Some(error)),
            })
            .await
            .unwrap_or_else(|error| (None, Some(error.into())));
        if let Some(error) = error {
            self.warn_once(format!(
                "there is no snapshot of the project, so what commands change cannot be undone: {error}"
            ));
        }
        self.record(Record::SnapshotTaken);
        *taken = Some(Taken {
            snapshot,
            git_files,
        });
    }

    /// Records how the project differs from the turn's snapshot, if it has one.
    pub(super) async fn finish_snapshot(&self) {
        // Held to the end, so that the next snapshot does not begin before this one is discarded.
        let mut slot = self.run.snapshot.taken.lock().await;
        let Some(taken) = slot.take() else {
            return;
        };
        if git_files(self.run.engine.library.env.workspace()) != taken.git_files {
            self.notice(
                Level::Warning,
                "this turn changed .git/config or .git/hooks; look at them before you run git",
            );
        }
        let Some(snapshot) = taken.snapshot else {
            return;
        };
        let written = std::mem::take(&mut *self.run.snapshot.written.locked());
        let compare = move || io::Result::Ok((snapshot.compare(&written)?, snapshot));
        let compared = spawn_blocking(compare).await;
        match compared.unwrap_or_else(|error| Err(error.into())) {
            Ok((changes, snapshot)) => {
                if self.record(Record::SnapshotCompared {
                    changes,
                    late: false,
                }) {
                    snapshot.discard();
                }
            }
            Err(error) => self.warn_once(format!(
                "what commands changed in this turn could not be recorded for undo: {error}"
            )),
        }
    }
}

/// The files that make git run programs.
fn git_files(project: &Path) -> Vec<(PathBuf, Option<disk::Stamp>)> {
    disk::children(&project.join(".git/hooks"))
        .into_iter()
        .map(|child| child.path)
        .chain([project.join(".git/config")])
        .map(|path| (path.clone(), disk::stamp(&path)))
        .collect()
}
