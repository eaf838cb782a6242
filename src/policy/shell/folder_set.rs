//! The folders that the shell may be in. A `cd` can fail or be skipped, so there can be several.

use std::path::{Path, PathBuf};

const MAX_FOLDERS: usize = 16;

/// A bounded set of folders, in the order in which they were added.
#[derive(Clone, Default)]
pub struct FolderSet(Vec<PathBuf>);

impl FolderSet {
    pub fn of(folder: &Path) -> Self {
        Self(vec![folder.to_owned()])
    }

    pub fn as_slice(&self) -> &[PathBuf] {
        &self.0
    }

    /// Adds the folders that the set lacks. Returns false if there was no room for all of them.
    pub fn add(&mut self, folders: &[PathBuf]) -> bool {
        for folder in folders {
            if self.0.contains(folder) {
                continue;
            }
            if self.0.len() == MAX_FOLDERS {
                return false;
            }
            self.0.push(folder.clone());
        }
        true
    }

    /// Returns what `path` names from each of the folders.
    pub fn resolve(&self, path: &str) -> Vec<PathBuf> {
        let mut paths: Vec<_> = self.0.iter().map(|folder| folder.join(path)).collect();
        paths.dedup();
        paths
    }
}
