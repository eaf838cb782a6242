//! Undo and redo. They keep no state: a file is put back only if it is as the run left it, and the other way round.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::journal::kept;
use crate::protocol::{Event, FileDelta, Record};
use crate::tool::FileChange;
use crate::{disk, text};

/// Stands for contents that were not kept.
pub const UNKNOWN: &str = "unknown";

#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub delta: FileDelta,
    /// A file tool wrote it. Otherwise it changed while commands ran, and may be the user's own work.
    pub by_tool: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Ready,
    AlreadyDone,
    ChangedSince,
    NotKept,
}

/// What the events changed, one step a file. With `all`, also what changed while commands ran.
pub fn steps<'a>(events: impl IntoIterator<Item = &'a Event>, all: bool) -> Vec<Step> {
    let mut steps: BTreeMap<PathBuf, Step> = BTreeMap::new();
    let mut turn: Vec<&FileDelta> = Vec::new();
    for event in events {
        match event.record() {
            Some(Record::TurnStarted) if event.parent.is_none() => turn.clear(),
            Some(Record::FileWritten(delta)) => {
                turn.push(delta);
                let step = steps.entry(delta.path.clone()).or_insert_with(|| Step {
                    delta: delta.clone(),
                    by_tool: true,
                });
                // Somebody else changed it between two writes, and their work is not the run's to undo.
                if step.delta.after != delta.before && !all {
                    step.delta.before.clone_from(&delta.before);
                }
                step.delta.after.clone_from(&delta.after);
            }
            Some(Record::ProjectChanged { files }) if all => {
                for delta in files {
                    let writes: Vec<_> = turn
                        .iter()
                        .filter(|write| write.path == delta.path)
                        .collect();
                    let step = steps.entry(delta.path.clone()).or_insert_with(|| Step {
                        delta: delta.clone(),
                        by_tool: false,
                    });
                    let is_known = |digest: &Option<String>| digest.as_deref() != Some(UNKNOWN);
                    let snapshot_is_earlier = writes
                        .first()
                        .is_some_and(|first| first.before == step.delta.before)
                        && writes.iter().all(|write| write.after != delta.before);
                    let before = if snapshot_is_earlier && is_known(&delta.before) {
                        &delta.before
                    } else {
                        &step.delta.before
                    }
                    .clone();
                    let after = if is_known(&delta.after) || writes.is_empty() {
                        &delta.after
                    } else {
                        &step.delta.after
                    }
                    .clone();
                    step.by_tool &= (&before, &after) == (&step.delta.before, &step.delta.after);
                    step.delta = FileDelta {
                        before,
                        after,
                        ..delta.clone()
                    };
                }
            }
            _ => {}
        }
    }
    steps
        .into_values()
        .filter(|step| {
            step.delta.before != step.delta.after || step.delta.after.as_deref() == Some(UNKNOWN)
        })
        .collect()
}

impl Step {
    /// The step that undoes this one's undoing.
    pub fn reversed(self) -> Self {
        Self {
            delta: FileDelta {
                before: self.delta.after,
                after: self.delta.before,
                ..self.delta
            },
            ..self
        }
    }

    pub fn fate(&self) -> Fate {
        let path = &self.delta.path;
        let now = path.symlink_metadata().is_ok().then(|| {
            disk::read_bytes(path, u64::MAX >> 32)
                .map(text::digest)
                .unwrap_or_default()
        });
        match () {
            () if [&self.delta.before, &self.delta.after]
                .iter()
                .any(|digest| digest.as_deref() == Some(UNKNOWN)) =>
            {
                Fate::NotKept
            }
            () if now == self.delta.before => Fate::AlreadyDone,
            () if now == self.delta.after && disk::resolve(path) == *path => Fate::Ready,
            () => Fate::ChangedSince,
        }
    }

    /// What undoing it would change. `folder` is the run's.
    pub fn diff(&self, folder: &Path) -> String {
        let contents =
            |digest: &Option<String>| digest.as_ref().and_then(|digest| kept(folder, digest).ok());
        FileChange {
            path: self.delta.path.clone(),
            before: contents(&self.delta.after),
            after: contents(&self.delta.before).unwrap_or_default(),
        }
        .diff()
    }

    /// Puts the file back if it is ready, and says what its fate was.
    pub fn undo(&self, folder: &Path) -> std::io::Result<Fate> {
        let (fate, path) = (self.fate(), &self.delta.path);
        match &self.delta.before {
            _ if fate != Fate::Ready => {}
            None => std::fs::remove_file(path)?,
            Some(digest) => {
                disk::write(path, kept(folder, digest)?)?;
                self.delta
                    .mode
                    .filter(|_| self.delta.after.is_none())
                    .map(|mode| std::fs::set_permissions(path, PermissionsExt::from_mode(mode)))
                    .transpose()?;
            }
        }
        Ok(fate)
    }
}

impl std::fmt::Display for Fate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Ready => "restored",
            Self::AlreadyDone => "already as it was",
            Self::ChangedSince => "left alone, since it has changed since",
            Self::NotKept => "left alone, since its contents were not kept",
        })
    }
}
