//! The result of checking many files: a whole project, or the paths that the user names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::definition::check_definition;
use super::linter::Linter;
use super::{plugin, references, rules};
use crate::catalog::{Catalog, Library, Listing, definitions_among, files_at};
use crate::definition::{Code, Diagnostic, Kind, Severity, Source};
use crate::error::{Error, Result};
use crate::{dialect, text};

/// The files that were checked, and their diagnostics.
pub struct Report {
    /// The catalog that the files were checked against.
    pub catalog: Arc<Catalog>,
    /// The definitions that were checked, each with all its diagnostics.
    pub files: Vec<Listing>,
    /// The diagnostics of the definitions and of other files, such as settings, in file and line
    /// order.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file at or under the paths that were named, whether or not it is a definition.
    pub named_files: Vec<PathBuf>,
}

impl Report {
    /// Checks the definitions that `includes_definition` selects. Of the other files, such as
    /// settings, it reports on those that `includes_other_file` selects.
    pub fn new(
        catalog: Arc<Catalog>,
        includes_definition: impl Fn(&Listing) -> bool,
        includes_other_file: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut files = Vec::new();
        let mut linter = Linter::new(&catalog);
        for listing in catalog.listings() {
            if includes_definition(listing) {
                let mut file = listing.clone();
                file.diagnostics = check_definition(&catalog, listing, None);
                linter.extend(file.diagnostics.iter().cloned());
                files.push(file);
            }
        }
        for diagnostic in check_other_files(&catalog) {
            if includes_other_file(&diagnostic.path) {
                linter.push(diagnostic);
            }
        }
        let diagnostics = merge_broken_chains(linter.finish());
        Self {
            catalog,
            files,
            diagnostics,
            named_files: Vec::new(),
        }
    }

    /// Checks the project's definitions and those that flags, variables or settings add. Without a
    /// `kind`, it checks the settings too.
    pub fn of_project(catalog: Arc<Catalog>, kind: Option<Kind>) -> Self {
        let project = catalog.env().project.clone();
        let is_one_plugin = catalog.env().flags.plugin.is_some();
        let includes_definition = |listing: &Listing| {
            let is_added = matches!(listing.source, Source::Env | Source::Configured)
                || (is_one_plugin && listing.source == Source::UserCollection);
            (is_added || listing.origin.path.starts_with(&project)) && has_kind(listing, kind)
        };
        Self::new(catalog, includes_definition, |_| kind.is_none())
    }

    /// Checks the files at or under the absolute `paths`, also where greenroom would not look for
    /// them. Those are added to `library`. With a `kind`, it checks only the definitions of that kind.
    pub fn of_paths(library: &Library, paths: &[PathBuf], kind: Option<Kind>) -> Result<Self> {
        let mut named_files = Vec::new();
        let mut extra_files = Vec::new();
        for path in paths {
            path.symlink_metadata().map_err(Error::io("check", path))?;
            let files = files_at(path);
            extra_files.extend(definitions_at(path, &files, &library.env.project));
            named_files.extend(files);
        }
        let loaded = library.current();
        let loaded_paths: HashSet<_> = loaded
            .listings()
            .map(|listing| listing.origin.path.as_os_str())
            .collect();
        extra_files.retain(|(_, path)| !loaded_paths.contains(path.as_os_str()));
        let catalog = if extra_files.is_empty() {
            loaded.clone()
        } else {
            library.add_files(extra_files)
        };

        let is_selected = |file: &Path| paths.iter().any(|path| file.starts_with(path));
        let includes_definition = |listing: &Listing| {
            let links_to_selected = listing.link_target.as_deref().is_some_and(is_selected);
            let has_selected_file = listing.kind == Kind::Plugin
                && listing.plugin().is_some_and(|plugin| {
                    plugin
                        .files
                        .iter()
                        .any(|file| is_selected(file) && file.exists())
                });
            (is_selected(&listing.origin.path) || links_to_selected || has_selected_file)
                && has_kind(listing, kind)
        };
        Ok(Self {
            named_files,
            ..Self::new(catalog, includes_definition, is_selected)
        })
    }

    /// Returns the number of diagnostics with this severity.
    pub fn count(&self, severity: Severity) -> usize {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity() == severity)
            .count()
    }

    /// Returns a one-line summary, such as `3 files: 1 error, 0 warnings, 2 notes`.
    pub fn summary(&self) -> String {
        let mut counts = Vec::new();
        for &severity in Severity::ALL.iter().rev() {
            counts.push(text::pluralize(self.count(severity), severity.name()));
        }
        let files = text::pluralize(self.files.len(), "file");
        format!("{files}: {}", counts.join(", "))
    }
}

fn has_kind(listing: &Listing, kind: Option<Kind>) -> bool {
    kind.is_none_or(|kind| kind == listing.kind)
}

/// Returns the definitions among the `files` at `path`. A Markdown file that is named itself, and is
/// of no known kind, counts as an agent.
fn definitions_at(path: &Path, files: &[PathBuf], project: &Path) -> Vec<(Kind, PathBuf)> {
    if path.ends_with(dialect::PLUGINS.hook_file) {
        return vec![(Kind::Plugin, path.to_owned())];
    }
    let definitions = definitions_among(files.to_vec(), path, project);
    let is_markdown = path.extension().is_some_and(|extension| extension == "md");
    if definitions.is_empty() && is_markdown && !dialect::is_documentation(path) {
        return vec![(Kind::Agent, path.to_owned())];
    }
    definitions
}

/// Returns the diagnostics that belong to no definition, such as those of settings files.
fn check_other_files(catalog: &Catalog) -> Vec<Diagnostic> {
    let mut linter = Linter::new(catalog);
    linter.extend(catalog.problems.iter().cloned());
    for list in &catalog.settings.rules {
        rules::check_list(&mut linter, list);
    }
    let foreign_hooks = catalog
        .settings
        .foreign
        .values()
        .flat_map(|tool| &tool.hooks);
    for hook in catalog.settings.hooks.iter().chain(foreign_hooks) {
        plugin::check_hook(&mut linter, hook, None);
    }
    for server in &catalog.settings.mcp {
        references::check_server_variables(&mut linter, server);
    }
    linter.finish()
}

/// Keeps one diagnostic for each broken link in a chain of profiles.
///
/// A broken link is reported by every profile that builds on it, but is one mistake. The report
/// with the shortest chain is kept. `sorted` must be in file and line order.
fn merge_broken_chains(sorted: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut merged: Vec<Diagnostic> = Vec::new();
    for diagnostic in sorted {
        match merged.last_mut() {
            Some(previous) if is_same_broken_link(previous, &diagnostic) => {
                if diagnostic.message.len() < previous.message.len() {
                    *previous = diagnostic;
                }
            }
            _ => merged.push(diagnostic),
        }
    }
    merged
}

/// Returns whether two diagnostics are about chains (`a → b → c`) that break at the same link.
fn is_same_broken_link(a: &Diagnostic, b: &Diagnostic) -> bool {
    a.code == Code::BadChain
        && b.code == Code::BadChain
        && a.path == b.path
        && a.line == b.line
        && a.message.rsplit('→').next() == b.message.rsplit('→').next()
}
