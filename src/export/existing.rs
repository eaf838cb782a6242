//! The exports that are on disk, and whether each is in step with its source.

use std::path::{Path, PathBuf};

use super::inspection::Inspection;
use super::output::{self, State};
use super::{Export, Exporter, Options, targets};
use crate::catalog::Listing;
use crate::definition::{ExportMarker, Kind};
use crate::dialect::DialectSpec;
use crate::disk;
use crate::error::{Error, Result};

/// A file that `export` wrote.
pub struct Existing {
    pub path: PathBuf,
    pub kind: Kind,
    pub target: &'static DialectSpec,
    inspection: Inspection,
}

/// How an export on disk relates to its source.
pub enum Standing {
    Current,
    Behind,
    Edited,
    /// The source is gone.
    Orphaned,
    /// It was written with another `--profile`, so this catalog cannot tell.
    OfOtherProfile,
    /// The source is there, and cannot be read.
    Unknown(Error),
}

impl Existing {
    /// Returns the export at `path`, if that is one and is in a tool's folder.
    pub fn at(path: &Path, kind: Kind) -> Option<Self> {
        let depth = if kind == Kind::Skill { 3 } else { 2 };
        let folder = path.ancestors().nth(depth)?;
        let target = targets().find(|target| folder.ends_with(target.files.project_dir))?;
        Some(Self {
            inspection: Inspection::of(path)?,
            path: path.to_owned(),
            kind,
            target,
        })
    }

    /// Returns the exports in the tools' folders under `root`. No link is followed, since what one
    /// leads to is found in its own place.
    pub fn under(root: &Path) -> Vec<Self> {
        let mut exports = Vec::new();
        for target in targets() {
            let folder = root.join(target.files.project_dir);
            for path in list_without_links(&folder.join(target.agents.dir)) {
                exports.extend(Self::at(&path, Kind::Agent));
            }
            for skill in list_without_links(&folder.join("skills")) {
                let path = skill.join("SKILL.md");
                if !path.is_symlink() {
                    exports.extend(Self::at(&path, Kind::Skill));
                }
            }
        }
        exports
    }

    pub fn marker(&self) -> &ExportMarker {
        self.inspection.marker()
    }

    pub fn is_edited(&self) -> bool {
        self.inspection.is_edited()
    }

    pub fn options(&self) -> Options {
        Options::of_marker(self.marker())
    }

    /// Removes the export, as when its source has a new name.
    pub fn remove(&self) -> Result<()> {
        output::remove(&self.path)
    }
}

impl<'c> Exporter<'c> {
    /// Returns the definition from which an export was made.
    pub fn source_of(&self, existing: &Existing) -> Option<&'c Listing> {
        self.catalog.source_of(existing.kind, existing.marker())
    }

    /// Returns what is at an export's path now.
    pub fn state(&self, export: &Export) -> State {
        self.state_given(export, None)
    }

    /// Like [`Self::state`], but does not read the files again if they are those of `existing`.
    /// They may have been edited meanwhile, so this is for reporting, and not for writing.
    pub fn state_given(&self, export: &Export, existing: Option<&Existing>) -> State {
        let known = existing.filter(|existing| existing.path == export.output.path());
        let has_source =
            |marker: &ExportMarker| self.catalog.source_of(export.kind, marker).is_some();
        export
            .output
            .state(known.map(|known| &known.inspection), has_source)
    }

    /// Works out a definition's export to each tool, with the flags of the one that is there.
    pub fn to_every_target(&self, listing: &'c Listing) -> Result<Vec<(Export, State)>> {
        let source = self.source(listing)?;
        let mut exports = Vec::new();
        for target in targets() {
            let existing = Existing::at(&self.path_for(listing, target), listing.kind);
            let options = existing.as_ref().map(Existing::options).unwrap_or_default();
            let export = self.export(&source, target, options)?;
            let state = self.state_given(&export, existing.as_ref());
            exports.push((export, state));
        }
        Ok(exports)
    }

    pub fn standing(&self, existing: &Existing) -> Standing {
        if existing.is_edited() {
            return Standing::Edited;
        }
        let Some(listing) = self.source_of(existing) else {
            return Standing::Orphaned;
        };
        if existing.marker().profile != self.catalog.env().flags.profile {
            return Standing::OfOtherProfile;
        }
        let source = self.source(listing);
        match source.and_then(|source| self.export(&source, existing.target, existing.options())) {
            Ok(export) if export.output.has_marker(existing.marker()) => Standing::Current,
            Ok(_) => Standing::Behind,
            Err(error) => Standing::Unknown(error),
        }
    }
}

/// Returns the entries of `folder` that are not reached through a symbolic link.
fn list_without_links(folder: &Path) -> Vec<PathBuf> {
    if disk::resolve(folder) != folder {
        return Vec::new();
    }
    let mut entries = disk::list_folder(folder);
    entries.retain(|entry| !entry.is_link);
    entries.into_iter().map(|entry| entry.path).collect()
}
