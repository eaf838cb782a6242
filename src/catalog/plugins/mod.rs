//! Finds plugins, in order of precedence:
//!
//! 1. the project itself, if it has a manifest;
//! 2. those that the project's marketplace lists, wherever they lie;
//! 3. the folders in `plugins`;
//! 4. those that the user has installed and enabled (`installed`);
//! 5. those around files that were asked for by path, or that a scan found.
//!
//! `assemble` makes each one from its files.

mod assemble;
mod installed;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use assemble::{Site, assemble};

use super::Collection;
use crate::definition::{Code, Diagnostic, Origin, Owner, Plugin, Source, name_key, normalize};
use crate::dialect::plugin::{self, MarketplaceEntry};
use crate::dialect::{PLUGINS, Parsed};
use crate::disk;
use crate::environment::Environment;
use crate::trust::TrustChecker;

/// A plugin that was found, as a collection, with what its listing needs.
pub struct FoundPlugin {
    pub collection: Arc<Collection>,
    pub plugin: Parsed<Arc<Plugin>>,
    /// Its manifest, else its entry in a marketplace, else its folder.
    pub origin: Origin,
    /// Whether there is more to it than a folder in the usual place.
    pub is_listed: bool,
}

/// The state of one search for plugins.
pub struct PluginFinder<'a> {
    env: &'a Environment,
    pub found: Vec<FoundPlugin>,
    /// The diagnostics that belong to no plugin, such as those of a marketplace as a whole.
    pub problems: Vec<Diagnostic>,
    /// The files that were looked for, other than those of the plugins that were found.
    pub probed_paths: Vec<PathBuf>,
}

impl FoundPlugin {
    pub fn is_named(&self, name: &str) -> bool {
        name_key(&self.plugin.value.name) == name_key(name)
    }
}

impl<'a> PluginFinder<'a> {
    pub fn new(env: &'a Environment) -> Self {
        Self {
            env,
            found: Vec::new(),
            problems: Vec::new(),
            probed_paths: Vec::new(),
        }
    }

    /// Adds the plugins of the marketplace in `dir`, and `dir` itself if it is a plugin.
    pub fn search(&mut self, dir: &Path, source: Source, owner: &Owner) {
        let file = Origin::new(dir.join(PLUGINS.marketplace), owner.clone());
        if self.probed_paths.iter().any(|path| **path == *file.path) {
            return;
        }
        let manifest = dir.join(PLUGINS.manifest);
        self.probed_paths.push(manifest.clone());
        let first_new = self.found.len();
        for entry in self.read_marketplace(&file) {
            match self.local_dir(&entry, dir) {
                Some(folder) => self.add(Site {
                    dir: &folder,
                    source,
                    owner,
                    is_marketplace_root: folder == dir,
                    entry: Some(entry),
                }),
                None => self.problems.extend(entry.declaration.diagnostics),
            }
        }
        if disk::is_file(&manifest) {
            self.add_folder(dir, source, owner);
        }
        self.found[first_new..].sort_by_key(|found| !found.collection.is_project);
    }

    /// Adds the plugin in `dir`, which needs no manifest, unless it has been found already.
    pub fn add_folder(&mut self, dir: &Path, source: Source, owner: &Owner) {
        if !self.found.iter().any(|found| found.collection.dir == dir) {
            self.add(Site {
                dir,
                source,
                owner,
                entry: None,
                is_marketplace_root: false,
            });
        }
    }

    /// Adds the plugins that the user has installed, and that are enabled in this project.
    pub fn add_installed(&mut self, checker: &mut TrustChecker) {
        if self.env.flags.isolated {
            return;
        }
        let records = installed::Records::read(self.env);
        self.probed_paths.push(records.file.clone());
        self.problems.extend(records.error.clone());
        for installation in records.enabled(self.env, checker) {
            // Without a manifest, only the marketplace knows the plugin's name and parts.
            let mut entry = None;
            if !disk::is_file(&installation.dir.join(PLUGINS.manifest)) {
                entry = Some(installation.marketplace_entry(self.env));
            }
            self.add(Site {
                dir: &installation.dir,
                source: Source::UserCollection,
                owner: &Owner::User,
                is_marketplace_root: entry.as_ref().is_some_and(has_root_source),
                entry,
            });
        }
    }

    fn add(&mut self, site: Site) {
        self.found.push(assemble(site, self.env));
    }

    fn read_marketplace(&mut self, file: &Origin) -> Vec<MarketplaceEntry> {
        self.probed_paths.push(file.path.to_path_buf());
        if file.path.symlink_metadata().is_err() {
            return Vec::new();
        }
        match disk::read_text(file) {
            Ok(text) => {
                let parsed = plugin::marketplace(&text, file);
                self.problems.extend(parsed.diagnostics);
                parsed.value
            }
            Err(error) => {
                self.problems.push(error);
                Vec::new()
            }
        }
    }

    /// Returns the folder of an entry of the marketplace in `root`, if it has one there.
    fn local_dir(&mut self, entry: &MarketplaceEntry, root: &Path) -> Option<PathBuf> {
        let source = entry.source.as_ref()?;
        let dir = normalize(&root.join(&source.value));
        let (code, fault, hint) = if !dir.starts_with(root) {
            let hint = "move the plugin below the folder that holds `.claude-plugin`";
            (Code::HostRefuses, "is outside the marketplace", hint)
        } else if !disk::is_folder(&dir) {
            self.probed_paths.push(dir);
            let hint = "correct the path: it starts at the folder that holds `.claude-plugin`";
            (Code::MissingFile, "does not exist", hint)
        } else {
            return Some(dir);
        };
        let message = format!("the plugin's folder `{}` {fault}", source.value);
        self.problems
            .push(Diagnostic::new(code, &source.origin, message, hint));
        None
    }
}

fn has_root_source(entry: &MarketplaceEntry) -> bool {
    let source = entry.source.as_ref();
    source.is_some_and(|source| normalize(Path::new(&source.value)) == Path::new(""))
}
