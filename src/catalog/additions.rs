//! What a caller adds to the definitions on disk.

use std::path::PathBuf;
use std::sync::Arc;

use crate::definition::{Agent, Kind};
use crate::environment::Flags;

/// What a caller has added to the definitions that the usual folders hold, or changed in them.
#[derive(Clone, Default)]
pub struct Additions {
    /// The adopted files: those outside the usual folders that were asked for by path.
    pub files: Vec<(Kind, PathBuf)>,
    /// The files outside the usual folders that a scan of the project found.
    pub scanned: Vec<(Kind, PathBuf)>,
    /// The agents that were defined in code, the newest first.
    pub agents: Vec<Arc<Agent>>,
    /// The files to leave out, as if they did not exist.
    pub hidden: Vec<PathBuf>,
    /// A file, and the description under which it is listed in place of its own.
    pub description: Option<(PathBuf, String)>,
}

impl Additions {
    /// Returns the files that a scan found. A host's view and a plugin's have none.
    pub(super) fn scanned_files(&self, flags: &Flags) -> &[(Kind, PathBuf)] {
        if flags.host.is_some() || flags.plugin.is_some() {
            return &[];
        }
        &self.scanned
    }
}
