//! The files that an export consists of: how they compare with what is on disk, and writing them.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::inspection::{Inspection, digest_of};
use super::skill_files::{self, File};
use crate::definition::ExportMarker;
use crate::dialect::{is_skill_file, with_marker};
use crate::disk;
use crate::error::{Error, Result};

/// What an export writes, and where.
pub struct Output {
    place: Place,
    /// The main file's text, with the marker.
    text: String,
    files: Vec<File>,
    marker: ExportMarker,
}

/// Where an export goes.
pub struct Place {
    /// The folder that holds the tools' folders. Nothing is written through a link below it.
    pub root: PathBuf,
    pub path: PathBuf,
    /// The source's own file.
    pub source: PathBuf,
    /// Whether the source itself is in the target's folder.
    pub holds_source: bool,
}

/// What is at an export's path.
#[derive(Debug, Clone, PartialEq)]
pub enum State {
    Missing,
    Current,
    /// An export that nobody has edited, and that would now be written differently.
    Behind,
    Edited,
    /// A file that this version of greenroom did not write.
    Foreign,
    /// The export of another definition, whose source is given.
    Taken(String),
    /// The target's folder holds the source, so there is nothing to write.
    Source,
    /// The path goes through a symbolic link.
    Linked,
}

impl Output {
    pub(super) fn new(
        place: Place,
        text: &str,
        files: Vec<File>,
        mut marker: ExportMarker,
    ) -> Self {
        marker.digest = digest_of(text, &files);
        Self {
            place,
            text: with_marker(text, &marker),
            files,
            marker,
        }
    }

    /// Returns the agent's file, or the skill's `SKILL.md`.
    pub fn path(&self) -> &Path {
        &self.place.path
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn file_count(&self) -> usize {
        self.files.len() + 1
    }

    /// Returns whether a file with this marker, if nobody has edited it, is this export.
    pub(super) fn has_marker(&self, marker: &ExportMarker) -> bool {
        self.marker == *marker
    }

    /// Compares the export with what is on disk, which is read unless it is `known`. `has_source`
    /// says whether a marker's source exists.
    pub(super) fn state(
        &self,
        known: Option<&Inspection>,
        has_source: impl Fn(&ExportMarker) -> bool,
    ) -> State {
        let path = self.path();
        if self.place.holds_source || disk::is_same_path(path, &self.place.source) {
            return State::Source;
        }
        if is_linked(path, &self.place.root) {
            // As where `.claude/skills` is a link to `.agents/skills`.
            let leads_to_source = disk::resolve(path) == disk::resolve(&self.place.source);
            return if leads_to_source {
                State::Source
            } else {
                State::Linked
            };
        }
        if known.is_none() && disk::stamp(path).is_none() {
            let is_occupied =
                is_skill_file(path) && !self.files_on_disk().is_ok_and(|files| files.is_empty());
            return if is_occupied {
                State::Foreign
            } else {
                State::Missing
            };
        }
        let Some(found) = known.cloned().or_else(|| Inspection::of(path)) else {
            return State::Foreign;
        };
        let marker = found.marker();
        let has_same_source =
            marker.source == self.marker.source && marker.name == self.marker.name;
        if !has_same_source && has_source(marker) {
            State::Taken(marker.source.clone())
        } else if found.is_edited() {
            State::Edited
        } else if *marker == self.marker {
            State::Current
        } else {
            State::Behind
        }
    }

    /// Writes the files, each atomically, whatever is there. A skill's other files are removed.
    pub fn write(&self) -> Result<()> {
        let path = self.path();
        let folder = path.parent().unwrap_or(path);
        let files = self.files.iter().map(|file| folder.join(file.path()));
        for path in files.chain([path.to_owned()]) {
            if is_linked(&path, &self.place.root) {
                let message = format!("{} is reached through a symbolic link", path.display());
                return Err(Error::new(message).hint("remove the link"));
            }
        }
        for old in self.obsolete_files()? {
            remove_file(&folder.join(old), folder)?;
        }
        for file in &self.files {
            let path = folder.join(file.path());
            // A copy of a read-only file is read-only too, and must still be replaced.
            _ = fs::set_permissions(&path, Permissions::from_mode(0o644));
            disk::replace(&path, file.contents()).map_err(Error::io("write", &path))?;
            if let Some(mode) = file.mode() {
                let permissions = Permissions::from_mode(mode);
                fs::set_permissions(&path, permissions).map_err(Error::io("write", &path))?;
            }
        }
        // This goes last, so that no host finds a skill before the file that keeps it manual.
        disk::replace(path, &self.text).map_err(Error::io("write", path))
    }

    /// Returns the files in a skill's folder that writing would remove.
    pub fn obsolete_files(&self) -> Result<Vec<PathBuf>> {
        if !is_skill_file(self.path()) {
            return Ok(Vec::new());
        }
        let mut files = self.files_on_disk()?;
        let kept: HashSet<_> = self.files.iter().map(|file| file.path()).collect();
        files.retain(|old| {
            !kept.contains(old.as_path()) && self.path().file_name() != Some(old.as_os_str())
        });
        Ok(files)
    }

    fn files_on_disk(&self) -> Result<Vec<PathBuf>> {
        skill_files::list(self.path().parent().unwrap_or(self.path()), None)
    }
}

/// Removes the export at `path`, with a skill's files.
pub fn remove(path: &Path) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    if !is_skill_file(path) {
        return remove_file(path, folder);
    }
    for file in skill_files::list(folder, None)? {
        remove_file(&folder.join(file), folder.parent().unwrap_or(folder))?;
    }
    Ok(())
}

fn is_linked(path: &Path, root: &Path) -> bool {
    let mut below_root = path.ancestors().take_while(|folder| *folder != root);
    below_root.any(Path::is_symlink)
}

/// Removes a file, and the folders below `top` that this leaves empty.
fn remove_file(path: &Path, top: &Path) -> Result<()> {
    fs::remove_file(path).map_err(Error::io("remove", path))?;
    disk::remove_empty_folders(path, top);
    Ok(())
}
