//! Writes the editor's text to disk without overwriting what another program wrote meanwhile.
//! Everything here blocks, and runs in a job.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{file, trust_on_save};
use crate::catalog::{Catalog, Library};
use crate::disk;
use crate::error::{Error, Result};

/// How many names are tried for a backup.
const MAX_BACKUPS: usize = 10_000;

/// All that is needed to save the editor's text on another thread.
pub struct SaveJob {
    pub path: PathBuf,
    pub text: String,
    /// The contents that the editor expects the file to have. `None` if it expects no file.
    pub expected: Option<String>,
    pub library: Arc<Library>,
    /// The snapshot that each live run started with.
    pub run_catalogs: Vec<Arc<Catalog>>,
}

pub enum SaveOutcome {
    /// These contents were written.
    Saved(String),
    /// Nothing was written, because the file has changed. These are its contents now.
    Conflict(String),
    /// Nothing was written, because the file was moved or deleted.
    Missing,
}

impl SaveJob {
    pub fn run(self) -> Result<SaveOutcome> {
        let expected = self.expected.as_deref();
        let contents = file::for_saving(&self.text, expected);
        match file::read(&self.path)? {
            Some(on_disk) if Some(&*on_disk) != expected && on_disk != contents => {
                return Ok(SaveOutcome::Conflict(on_disk));
            }
            None if expected.is_some() => return Ok(SaveOutcome::Missing),
            _ => {}
        }
        trust_on_save::write(
            &self.path,
            expected.unwrap_or_default(),
            &contents,
            &self.library,
            &self.run_catalogs,
        )?;
        Ok(SaveOutcome::Saved(contents))
    }
}

/// Writes `contents` beside `path`, as `NAME.1.bak` or the next free number, and returns where.
pub fn write_backup(path: &Path, contents: &str) -> Result<PathBuf> {
    let backup = (1..=MAX_BACKUPS)
        .map(|number| path.with_added_extension(format!("{number}.bak")))
        .find(|candidate| candidate.symlink_metadata().is_err())
        .ok_or_else(|| Error::new("there is no free name for a backup"))?;
    // Copying first gives the backup the file's permissions, which writing then keeps.
    std::fs::copy(path, &backup)
        .and_then(|_| disk::write(&backup, contents))
        .map_err(Error::io("write", &backup))?;
    Ok(backup)
}
