//! A change to one file that has been prepared but not yet written.

use std::path::PathBuf;
use std::time::Duration;

use similar::TextDiff;

use super::Context;
use crate::disk;
use crate::error::Error;
use crate::protocol::ToolResult;
use crate::sync::Locked;
use crate::text::digest;

/// The largest file that a tool changes, since the old contents are kept for undo.
pub const MAX_FILE_BYTES: u64 = 16 << 20;
/// After this long, the diff algorithm settles for a result that may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

/// The contents of a file before and after a change.
#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    pub path: PathBuf,
    /// The old contents, or `None` if the change creates the file.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

impl FileChange {
    /// Returns the change as the hunks of a unified diff.
    pub fn diff(&self) -> String {
        let before = String::from_utf8_lossy(self.before.as_deref().unwrap_or_default());
        let after = String::from_utf8_lossy(&self.after);
        TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .diff_lines(&*before, &*after)
            .unified_diff()
            .context_radius(2)
            .to_string()
    }

    /// Writes the file, and records that the session knows its new contents.
    pub fn apply(&self, context: &Context) -> Result<(), ToolResult> {
        disk::write(&self.path, &self.after).map_err(Error::io("write", &self.path))?;

        // If something else changed the file since the session read it, then an edit does not
        // show the model those changes. The old digest stays, so `write_file` will still refuse.
        let mut digests = context.file_digests.locked();
        let has_unseen_changes = match (digests.get(&self.path), &self.before) {
            (Some(known), Some(before)) => *known != digest(before),
            _ => false,
        };
        if !has_unseen_changes {
            digests.insert(self.path.clone(), digest(&self.after));
        }
        Ok(())
    }
}
