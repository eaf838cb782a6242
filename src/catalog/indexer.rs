//! Builds the index of one kind: scans its roots for files, and parses those that changed.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::additions::Additions;
use super::cache::FileCache;
use super::discovery::Collections;
use super::links::LinkChecker;
use super::loadable::Loadable;
use super::read::{FileSlot, entry, fill_slots};
use super::roots::{Root, RootFinder};
use super::scan::{ScannedFile, Scanner};
use super::{Collection, Entry, Index, exports, prediction};
use crate::definition::{Kind, Source, name_key};
use crate::dialect::Parsed;
use crate::disk;
use crate::settings::Settings;
use crate::trust::TrustChecker;

/// Builds indexes, and records what it meets on the way. Each thread has one of its own.
pub struct Indexer<'a> {
    settings: &'a Settings,
    additions: &'a Additions,
    collections: &'a Collections,
    scanner: Scanner<'a>,
    checker: TrustChecker<'a>,
}

impl<'a> Indexer<'a> {
    pub fn new(
        settings: &'a Settings,
        additions: &'a Additions,
        collections: &'a Collections,
    ) -> Self {
        Self {
            settings,
            additions,
            collections,
            scanner: Scanner::new(&settings.env),
            checker: settings.trust_checker(),
        }
    }

    /// Adds what was recorded to the records of the whole load.
    pub fn finish(self, scanner: &mut Scanner, checker: &mut TrustChecker) {
        scanner.merge(self.scanner);
        for check in self.checker.checks {
            checker.record(check);
        }
    }

    /// Indexes the files under `roots`, and the adopted files of the same kind. The `inline`
    /// definitions have no file of their own, and rank where `roots` has a [`Source::Inline`].
    pub fn index<T: Loadable>(
        &mut self,
        mut roots: Vec<Root>,
        inline: &[Arc<T>],
        cache: &mut FileCache<T>,
    ) -> Index<T> {
        if self.settings.env.flags.plugin.is_some() && T::KIND != Kind::Profile {
            roots.retain(|root| {
                root.is_plugins() || matches!(root.source, Source::Bundled | Source::Inline)
            });
        }
        self.insert_adopted_roots(&mut roots, T::KIND);
        self.append_scanned_roots(&mut roots, T::KIND);
        // Starting an empty cache drops the files that are gone.
        let mut old_cache = mem::take(cache);
        let mut entries = Vec::new();
        for (position, root) in roots.iter().enumerate() {
            if root.source == Source::Inline {
                entries.extend(
                    inline
                        .iter()
                        .map(|value| inline_entry(value, root, position)),
                );
            } else {
                self.read_root(root, position, &mut old_cache, cache, &mut entries);
            }
        }
        if T::KIND == Kind::Skill {
            qualify_namesakes(&mut entries);
        }
        let hidden = &self.additions.hidden;
        entries.retain(|entry| !hidden.iter().any(|path| **path == *entry.origin.path));
        if let Some(host) = self.settings.env.predicted_host()
            && T::KIND != Kind::Profile
        {
            prediction::apply(host, &mut entries, &roots, self.settings);
        }
        if self.settings.env.predicted_host().is_none() {
            exports::place_under_sources(&mut entries, &self.settings.env);
        }
        Index::new(T::KIND, roots, entries, &self.settings.ignored_codes)
    }

    /// Adds a root for each adopted file of `kind`. These rank just above the bundled roots.
    fn insert_adopted_roots(&self, roots: &mut Vec<Root>, kind: Kind) {
        let mut adopted = Vec::new();
        for (file_kind, path) in &self.additions.files {
            // Bundles are indexed with the profiles.
            if *file_kind == kind || (*file_kind == Kind::Bundle && kind == Kind::Profile) {
                let mut root = RootFinder::new(self.settings).adopted(path);
                let mut collections = self.collections.adopted.iter();
                root.collection = collections
                    .find(|outer| path.starts_with(&outer.dir))
                    .cloned();
                adopted.push(root);
            }
        }
        let first_bundled = roots.iter().position(|root| root.source == Source::Bundled);
        let position = first_bundled.unwrap_or(roots.len());
        roots.splice(position..position, adopted);
    }

    /// Adds a root for each scanned file of `kind`, and puts all scanned roots last, so that they
    /// take no name from another.
    fn append_scanned_roots(&self, roots: &mut Vec<Root>, kind: Kind) {
        for (file_kind, path) in self.additions.scanned_files(&self.settings.env.flags) {
            if *file_kind == kind || (*file_kind == Kind::Bundle && kind == Kind::Profile) {
                let mut root = RootFinder::new(self.settings).adopted(path);
                root.source = Source::Scanned;
                roots.push(root);
            }
        }
        roots.sort_by_key(|root| root.source == Source::Scanned);
    }

    /// Returns the plugin that names a file which was found in one of the project's usual folders.
    fn plugin_naming(&self, file: &Path) -> Option<Arc<Collection>> {
        let mut plugins = self.collections.plugins.iter();
        let found = plugins.find(|found| found.plugin.value.contains(file))?;
        Some(found.collection.clone())
    }

    /// Adds the entries under one root, and moves their files from `old_cache` to `new_cache`.
    fn read_root<T: Loadable>(
        &mut self,
        root: &Root,
        root_position: usize,
        old_cache: &mut FileCache<T>,
        new_cache: &mut FileCache<T>,
        entries: &mut Vec<Entry<T>>,
    ) {
        let mut files = self.scan(root, T::KIND);
        // A plugin's host loads only what its manifest names.
        if (self.settings.env.flags.plugin.is_some() || self.settings.env.flags.host.is_some())
            && let Some(plugin) = root
                .collection
                .as_ref()
                .and_then(|outer| outer.plugin.as_ref())
        {
            files.retain(|file| plugin.ships(&file.path));
        }
        if files.is_empty() {
            return;
        }
        let to_slot = |file| FileSlot {
            file,
            definitions: old_cache.take(file, &root.owner),
            entries: Vec::new(),
        };
        let mut slots: Vec<_> = files.iter().map(to_slot).collect();
        fill_slots(&mut slots, root, root_position, &self.settings.env.flags);

        let links = LinkChecker::new(root, &self.settings.env);
        entries.reserve(files.len());
        new_cache.reserve(files.len());
        for slot in slots {
            let file = slot.file;
            for mut entry in slot.entries {
                if root.collection.is_none() && root.source == Source::Project {
                    entry.listing.collection = self.plugin_naming(&file.path);
                }
                links.check(&mut entry, file, &mut self.checker);
                entries.push(entry);
            }
            new_cache.insert(file, &root.owner, slot.definitions.unwrap_or_default());
        }
    }

    fn scan(&mut self, root: &Root, kind: Kind) -> Vec<ScannedFile> {
        let files = self.scanner.files(root, kind);
        if root.overrides.is_none() {
            return files;
        }
        // A file that a variable names is listed even if it is missing, so that the name fails
        // instead of falling back to the definition that it was meant to override.
        vec![ScannedFile {
            path: root.path.clone(),
            stamp: disk::stamp(&root.path),
            link: None,
        }]
    }
}

/// Lists a plugin's skill as `plugin:name` if another plugin has its name. Their host keeps both.
fn qualify_namesakes<T>(entries: &mut [Entry<T>]) {
    let mut first_owners = HashMap::new();
    for entry in entries {
        let Some(owner) = entry.plugin().map(|plugin| plugin.name.clone()) else {
            continue;
        };
        let first_owner = first_owners
            .entry(name_key(&entry.name))
            .or_insert(owner.clone());
        if *first_owner != owner {
            entry.listing.name = format!("{owner}:{}", entry.name);
        }
    }
}

/// Returns the entry of a definition that has no file of its own.
fn inline_entry<T: Loadable>(value: &Arc<T>, root: &Root, root_position: usize) -> Entry<T> {
    let parsed = Parsed {
        value: value.clone(),
        diagnostics: Vec::new(),
    };
    let no_file = ScannedFile {
        path: PathBuf::new(),
        stamp: None,
        link: None,
    };
    entry(parsed, &no_file, root, root_position)
}
