//! Tells whether an export on disk has been edited.
//!
//! The marker's digest covers the main file and, for a skill, every file beside it. If the files on
//! disk still give the digest that their marker records, nobody has edited them.

use std::path::Path;

use super::skill_files::{self, File};
use crate::definition::{ExportMarker, Origin, Owner};
use crate::dialect::{export_marker, is_skill_file, without_marker};
use crate::disk;
use crate::error::Result;
use crate::text::{digest, short_digest};

/// What reading all the files of an export has shown.
#[derive(Clone)]
pub struct Inspection {
    marker: ExportMarker,
    is_edited: bool,
}

impl Inspection {
    /// Returns `None` unless `path` is an export that this version of greenroom can have written.
    pub fn of(path: &Path) -> Option<Self> {
        let text = disk::read_text(&Origin::new(path, Owner::Project)).ok()?;
        let marker =
            export_marker(&text).filter(|marker| marker.version <= ExportMarker::VERSION)?;
        let is_edited = match files_beside(path) {
            Ok(files) => digest_of(&without_marker(&text), &files) != marker.digest,
            Err(_) => true,
        };
        Some(Self { marker, is_edited })
    }

    pub fn marker(&self) -> &ExportMarker {
        &self.marker
    }

    pub fn is_edited(&self) -> bool {
        self.is_edited
    }
}

/// Returns the digest for an export's marker. Line endings do not count, since git may change them
/// in a checkout.
pub fn digest_of(text: &str, files: &[File]) -> String {
    let mut files: Vec<_> = files.iter().collect();
    files.sort_by_key(|file| file.path());
    let mut all = text.replace("\r\n", "\n");
    for file in files {
        let contents = match str::from_utf8(file.contents()) {
            Ok(text) => digest(text.replace("\r\n", "\n")),
            Err(_) => digest(file.contents()),
        };
        all += &format!(
            "\0{}\0{}\0{contents}",
            file.path().display(),
            file.is_executable()
        );
    }
    short_digest(all)
}

/// Reads the other files of the skill at `path`. An agent has none.
fn files_beside(path: &Path) -> Result<Vec<File>> {
    match path.parent() {
        Some(folder) if is_skill_file(path) => {
            let mut paths = skill_files::list(folder, None)?;
            paths.retain(|file| folder.join(file) != path);
            File::read_all(folder, paths)
        }
        _ => Ok(Vec::new()),
    }
}
