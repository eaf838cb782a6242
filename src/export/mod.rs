//! Exports an agent or a skill to another tool's format and folder, and never widens its rights.
//!
//! An export is worked out in memory, and written only if it loses nothing:
//!
//! 1. `source` reads the definition once for all targets. `rights` takes from an agent's plan its
//!    tools and each [`Limit`](rights::Limit) on them, with the `key` that sets it. A skill brings
//!    its `skill_files`.
//! 2. `fit` holds those against what the target's `Writer` enforces. It takes tools away, or
//!    records a loss.
//! 3. `agent` and `skill` have the writer produce the keys, and `fate` says what became of each of
//!    the source's. `notes` says what else did not go along.
//! 4. `output` has the files with their marker. It compares them with the disk, and writes them.
//!
//! `existing` finds the exports that were written earlier, and tells whether each is in step.
//! An `inspection` shows whether one was edited.

mod agent;
mod existing;
mod fate;
mod fit;
mod inline;
mod inspection;
mod key;
mod names;
mod notes;
mod output;
mod rights;
mod skill;
mod skill_files;
mod source;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use existing::{Existing, Standing};
pub use fate::{Fate, KeyFate};
pub use output::{Output, State};
pub use source::Source;

use crate::catalog::{Catalog, Listing};
use crate::definition::{ExportFlag, ExportMarker, Kind};
use crate::dialect::write::{KeyMap, file_text};
use crate::dialect::{DialectSpec, SPECS, Scope};
use crate::error::Result;
use crate::plan::Planner;

/// Makes the exports of one catalog's definitions.
pub struct Exporter<'c> {
    catalog: &'c Catalog,
    planner: Result<Planner<'c>>,
    /// The folder that holds the tools' folders.
    root: PathBuf,
}

/// What to do about a restriction that the target does not enforce.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Options {
    /// Take away the tools that it limits.
    pub narrow: bool,
    /// Write the export all the same.
    pub allow_loss: bool,
}

/// One definition in one target's format, ready to be written.
pub struct Export {
    pub name: String,
    pub kind: Kind,
    pub target: &'static DialectSpec,
    pub options: Options,
    pub keys: Vec<KeyFate>,
    /// Whether a restriction is lost, and none would be with `narrow`.
    pub can_narrow: bool,
    /// What its author should know besides, such as a mentioned file that was left out.
    pub notes: Vec<String>,
    /// The agents and skills that it names, and so needs beside it.
    pub needs: Vec<Need>,
    pub output: Output,
}

/// An agent or a skill that an export names.
#[derive(Debug, Clone, PartialEq)]
pub struct Need {
    pub kind: Kind,
    pub name: String,
    /// Where the target would have it.
    pub path: PathBuf,
}

/// A definition as a target's writer has produced it.
struct Translation {
    keys: KeyMap,
    /// The text below the frontmatter. A TOML file has none.
    body: Option<String>,
    fates: Vec<KeyFate>,
    notes: Vec<String>,
    needs: Vec<Need>,
    /// A skill's other files.
    files: Vec<skill_files::File>,
}

/// Returns the tools for which `export` writes.
pub fn targets() -> impl Iterator<Item = &'static DialectSpec> {
    let mut targets = SPECS.to_vec();
    targets.retain(|spec| spec.writer.target_rank.is_some());
    targets.sort_by_key(|spec| spec.writer.target_rank);
    targets.into_iter()
}

impl<'c> Exporter<'c> {
    /// `root` is the project's root, or the folder that stands in for it.
    pub fn new(catalog: &'c Catalog, root: &Path) -> Self {
        Self {
            catalog,
            planner: Planner::new(catalog),
            root: root.to_owned(),
        }
    }

    pub fn for_project(catalog: &'c Catalog) -> Self {
        Self::new(catalog, &catalog.env().project)
    }

    /// Reads a definition for export. Fails if it is broken, since a restriction may be unread.
    pub fn source(&self, listing: &'c Listing) -> Result<Source<'c>> {
        Source::read(listing, self)
    }

    /// Works out an export. Nothing is written.
    pub fn export(
        &self,
        source: &Source,
        target: &'static DialectSpec,
        options: Options,
    ) -> Result<Export> {
        let listing = source.listing();
        let mut translation = match source.content() {
            source::Content::Agent(content) => {
                agent::translate(source, content, target, options, self)
            }
            source::Content::Skill(content) => skill::translate(source, content, target, self)?,
        };
        let mut comments = Vec::new();
        for key in translation
            .fates
            .iter()
            .filter(|key| key.fate == Fate::Lost)
        {
            comments.push(format!("Lost `{}`: {}", key.key, key.detail));
        }
        let can_narrow =
            !comments.is_empty() && !options.narrow && self.holds_when_narrowed(source, target);
        let text = file_text(&comments, &translation.keys, translation.body.as_deref())?;
        let marker = self.marker(source, options);
        let place = output::Place {
            root: self.root.clone(),
            path: self.path_for(listing, target),
            source: listing.origin.path.to_path_buf(),
            holds_source: self.holds(target, listing),
        };
        if let Some(folder) = self.rival_folder(listing, target) {
            translation.notes.push(format!(
                "{} also loads the source from {folder}, with only the keys that it knows",
                target.title
            ));
        }
        Ok(Export {
            name: listing.name.clone(),
            kind: listing.kind,
            target,
            options,
            keys: translation.fates,
            can_narrow,
            notes: translation.notes,
            needs: translation.needs,
            output: Output::new(place, &text, translation.files, marker),
        })
    }

    /// Returns whether `target` would enforce every restriction of `source` if tools were left out.
    fn holds_when_narrowed(&self, source: &Source, target: &'static DialectSpec) -> bool {
        let source::Content::Agent(content) = source.content() else {
            return false;
        };
        let options = Options {
            narrow: true,
            allow_loss: false,
        };
        let narrowed = agent::translate(source, content, target, options, self);
        narrowed.fates.iter().all(|key| key.fate != Fate::Lost)
    }

    /// Returns the file that a definition's export to `target` has.
    pub fn path_for(&self, listing: &Listing, target: &DialectSpec) -> PathBuf {
        let stem = names::of(listing, target, self.catalog).stem;
        self.root
            .join(target.files.project_dir)
            .join(target.file_of(listing.kind, &stem))
    }

    /// Returns the marker of an export, as yet without its digest.
    fn marker(&self, source: &Source, options: Options) -> ExportMarker {
        let env = self.catalog.env();
        let listing = source.listing();
        let (source, name) = match &listing.export {
            // An export stands in for a source that is gone, but never is one.
            Some(marker) => (marker.source.clone(), marker.name.clone()),
            None => (
                env.display_path(&listing.origin.path),
                source.name_in_file().map(str::to_owned),
            ),
        };
        ExportMarker {
            version: ExportMarker::VERSION,
            source,
            name,
            flags: options.flags(),
            profile: env.flags.profile.clone(),
            digest: String::new(),
        }
    }

    fn is_in_project(&self) -> bool {
        self.root == self.catalog.env().project
    }

    /// Returns the folder in which the target also finds the source, unless the export would win.
    fn rival_folder(&self, listing: &Listing, target: &DialectSpec) -> Option<&'static str> {
        let format = target.host?.format(listing.kind, false)?;
        let source = listing.origin.path.strip_prefix(&self.root).ok()?;
        for (scope, folder) in format.folders {
            if *scope != Scope::Project {
                continue;
            }
            let is_own = folder.starts_with(target.files.project_dir);
            if is_own && format.duplicates.prefers_earlier_folder() {
                return None;
            }
            if !is_own && source.starts_with(folder) {
                return Some(folder);
            }
        }
        None
    }

    /// Returns whether the definition's own file is where the target looks for one.
    fn holds(&self, target: &DialectSpec, listing: &Listing) -> bool {
        let folder = self.root.join(target.files.project_dir);
        let is_read = |path: &Path| {
            let mut unread = target.host.iter().flat_map(|host| host.unread_folders);
            !unread.any(|unread| path.starts_with(self.root.join(unread)))
        };
        let mut locations = target.files.locations.iter();
        let path = listing
            .link_target
            .as_deref()
            .unwrap_or(&listing.origin.path);
        locations.any(|location| {
            let place = self.root.join(location.path);
            let is_inside = listing.origin.path.starts_with(&place) || path.starts_with(&place);
            location.kind == listing.kind && place.starts_with(&folder) && is_inside
        }) && is_read(path)
    }

    fn need(&self, listing: &Listing, target: &DialectSpec) -> Need {
        Need {
            kind: listing.kind,
            name: listing.name.clone(),
            path: if self.holds(target, listing) {
                listing.origin.path.to_path_buf()
            } else {
                self.path_for(listing, target)
            },
        }
    }
}

impl Options {
    pub fn of_marker(marker: &ExportMarker) -> Self {
        Self {
            narrow: marker.flags.contains(&ExportFlag::Narrow),
            allow_loss: marker.flags.contains(&ExportFlag::AllowLoss),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            narrow: self.narrow || other.narrow,
            allow_loss: self.allow_loss || other.allow_loss,
        }
    }

    pub fn flags(self) -> Vec<ExportFlag> {
        let mut flags = Vec::new();
        if self.narrow {
            flags.push(ExportFlag::Narrow);
        }
        if self.allow_loss {
            flags.push(ExportFlag::AllowLoss);
        }
        flags
    }
}

impl Export {
    pub fn lost(&self) -> impl Iterator<Item = &KeyFate> {
        self.keys.iter().filter(|key| key.fate == Fate::Lost)
    }

    /// Returns whether the export must not be written, because it would lose a restriction.
    pub fn is_refused(&self) -> bool {
        !self.options.allow_loss && self.lost().next().is_some()
    }
}
