//! All the definitions of one kind, and the lookup of a name among them.
//!
//! Entries are kept in order of precedence. When two have the same name the earlier one wins, and
//! the later one is *shadowed*: it stays listed, and can still be reached as `collection:name`,
//! `name@dialect` or by its path.

use std::collections::HashMap;
use std::path::Path;

use globset::GlobBuilder;

use super::collection::{BUNDLED_NAME, has_bundled_substitute};
use super::entry::{Entry, Listing};
use super::read::name_from_path;
use super::roots::Root;
use crate::definition::{Code, Diagnostic, Dialect, Kind, Source, name_key};
use crate::error::{Error, Result};
use crate::{dialect, text};

/// The entries of one kind, in order of precedence, with a table to look them up by name.
pub struct Index<T> {
    pub entries: Vec<Entry<T>>,
    /// The places that were searched, in order of precedence.
    pub roots: Vec<Root>,
    kind: Kind,
    /// For each lookup key, the positions in `entries` of those that have it, in ascending order.
    by_key: HashMap<String, Vec<usize>>,
}

impl<T> Index<T> {
    /// Indexes `entries` and marks the shadowed ones. Diagnostics with an `ignored` code are
    /// dropped, unless they are errors.
    pub(super) fn new(
        kind: Kind,
        roots: Vec<Root>,
        entries: Vec<Entry<T>>,
        ignored: &[Code],
    ) -> Self {
        let mut index = Self {
            by_key: HashMap::with_capacity(entries.len()),
            entries,
            roots,
            kind,
        };
        for position in 0..index.entries.len() {
            index.mark_if_shadowed(position);
            index.add_keys(position);
            let diagnostics = &mut index.entries[position].listing.diagnostics;
            diagnostics.retain(|diagnostic| {
                diagnostic.prevents_running() || !ignored.contains(&diagnostic.code)
            });
        }
        index
    }

    pub(super) fn empty(kind: Kind) -> Self {
        Self::new(kind, Vec::new(), Vec::new(), &[])
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.entries.iter().map(|entry| &entry.listing)
    }

    /// Returns the entries that are neither shadowed nor broken. A scanned one is left out too: it
    /// runs when it is named, and changes no other run.
    pub fn usable(&self) -> impl Iterator<Item = &Entry<T>> {
        let entries = self.entries.iter();
        entries.filter(|entry| entry.is_usable() && entry.source != Source::Scanned)
    }

    /// Returns the entry that `name` refers to. The forms are `name`, `collection:name`,
    /// `name@dialect`, and a path or glob that matches one file.
    pub fn find(&self, name: &str) -> Option<&Entry<T>> {
        let candidates = self.candidates(name);
        let first = *candidates.first()?;
        let is_ambiguous = is_path(name)
            && candidates
                .iter()
                .any(|entry| !entry.is_same_as(first) && entry.winner_index.is_none());
        if is_ambiguous { None } else { Some(first) }
    }

    /// Like [`Self::find`], but fails with an error that says what to do.
    pub fn get(&self, name: &str) -> Result<&Entry<T>> {
        if let Some(entry) = self.find(name) {
            return Ok(entry);
        }
        let count = self.candidates(name).len();
        if count == 0 {
            let message = format!("there is no {} named `{name}`", self.kind);
            return Err(Error::new(message).hint(self.suggestion(name)));
        }
        Err(Error::new(format!("`{name}` matches {count} files")).hint("name one of them"))
    }

    /// Returns a hint for a name that was not found: a similar name, or the command that lists all.
    pub fn suggestion(&self, name: &str) -> String {
        let names = self.entries.iter().flat_map(|entry| {
            let unqualified = entry.name.rsplit(':').next().unwrap_or_default();
            [entry.name.as_str(), unqualified]
        });
        let command = match self.kind {
            Kind::Profile => "profile".to_owned(),
            kind => format!("{kind}s"),
        };
        let fallback = format!("`greenroom {command} list` shows them all");
        text::suggest(name, names, &fallback)
    }

    /// Returns this index's entry for `listing`, which may come from another snapshot.
    pub fn entry_for(&self, listing: &Listing) -> Option<&Entry<T>> {
        self.with_same_name(listing)
            .find(|entry| entry.is_same_as(listing))
    }

    /// Returns the entries of the file at `path`, some of them twice.
    pub fn in_file(&self, path: &Path) -> impl Iterator<Item = &Entry<T>> {
        // A definition answers to the name of its file, unless the file holds several.
        let named = name_from_path(path, self.kind);
        let likely = self.positions(&name_key(&named)).iter();
        let likely = likely.map(|&position| &self.entries[position]);
        let all = likely.chain(&self.entries);
        all.filter(move |entry| entry.origin.path.as_os_str() == path.as_os_str())
    }

    /// Returns the first entry whose name is `name`, letter for letter.
    pub fn with_exact_name(&self, name: &str) -> Option<&Entry<T>> {
        let positions = self.positions(name).iter();
        let mut entries = positions.map(|&position| &self.entries[position]);
        entries.find(|entry| entry.name == name)
    }

    /// Returns all entries that have the unqualified name of `listing`, its own included.
    pub fn with_same_name(&self, listing: &Listing) -> impl Iterator<Item = &Entry<T>> {
        let positions = self.positions_sharing_name(listing);
        positions.iter().map(|&position| &self.entries[position])
    }

    /// Returns every entry that `name` could refer to, the winner first.
    pub fn candidates(&self, name: &str) -> Vec<&Entry<T>> {
        let name = name.trim();
        let exact = self.with_name(name);
        if !exact.is_empty() {
            return exact;
        }
        if let Some((name, suffix)) = name.rsplit_once('@')
            && let Ok(dialect) = suffix.to_lowercase().parse::<Dialect>()
        {
            let mut candidates = self.candidates(name);
            candidates.retain(|entry| entry.dialect == dialect);
            return candidates;
        }
        if let Some((collection, name)) = name.split_once(':') {
            return self.in_collection(collection, name);
        }
        if is_path(name) {
            return self.matching_path(name);
        }
        Vec::new()
    }

    fn with_name(&self, name: &str) -> Vec<&Entry<T>> {
        let key = name_key(name);
        let positions = self.positions(&key).iter();
        let mut entries: Vec<_> = positions.map(|&position| &self.entries[position]).collect();
        // A renamed copy of an agent still declares the name of its original.
        if self.kind == Kind::Agent && entries.iter().any(|entry| !only_declares(entry, &key)) {
            entries.retain(|entry| !only_declares(entry, &key));
        }
        // One file's name beats another's alias, except that anything beats a bundled file, or one
        // that the predicted host does not load.
        entries.sort_by_key(|entry| {
            let is_bundled = entry.source == Source::Bundled;
            let is_alias = entry.keys.first() != Some(&key);
            let is_passed_over = entry.prediction.is_some() && !entry.is_loaded_by_host();
            (is_passed_over, entry.follows_source, is_bundled, is_alias)
        });
        entries
    }

    fn in_collection(&self, collection: &str, name: &str) -> Vec<&Entry<T>> {
        let is_installed = self
            .roots
            .iter()
            .filter_map(|root| root.collection.as_ref())
            .any(|installed| installed.has_name(collection));
        let collection = if !is_installed && has_bundled_substitute(collection) {
            BUNDLED_NAME
        } else {
            collection
        };

        let mut entries = if is_path(name) {
            self.with_name(&dialect::stem(Path::new(name)))
        } else {
            self.with_name(name)
        };
        entries.retain(|entry| is_in_collection(entry, collection));
        entries
    }

    /// Returns the entries whose file matches a path or glob. A relative one matches at any depth.
    fn matching_path(&self, path: &str) -> Vec<&Entry<T>> {
        let pattern = if path.starts_with('/') {
            path.to_owned()
        } else {
            let relative = path.trim_start_matches("./").trim_start_matches("../");
            format!("**/{relative}")
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let matcher = glob.map(|glob| glob.compile_matcher());
        let matches = |file: &Path| {
            file == Path::new(path) || matcher.as_ref().is_ok_and(|glob| glob.is_match(file))
        };
        let entries = self.entries.iter();
        entries
            .filter(|entry| matches(&entry.origin.path))
            .collect()
    }

    fn positions(&self, key: &str) -> &[usize] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    fn positions_sharing_name(&self, listing: &Listing) -> &[usize] {
        match listing.keys.first() {
            Some(key) => self.positions(key),
            None => &[],
        }
    }

    fn add_keys(&mut self, position: usize) {
        for key in &self.entries[position].keys {
            self.by_key.entry(key.clone()).or_default().push(position);
        }
    }

    /// Returns the position of the entry that the one at `position` is listed under, if there is
    /// one. Only the keys of the entries before it have been added.
    fn winner_over(&self, position: usize) -> Option<usize> {
        let listing = &self.entries[position].listing;
        // Instruction files apply by path, so their names do not compete. A host has its own rules.
        if self.kind == Kind::Instructions || listing.prediction.is_some() {
            return None;
        }
        if listing.follows_source {
            let mut earlier = self.entries[..position].iter();
            return earlier.rposition(|entry| !entry.follows_source);
        }
        let mut earlier = self.positions_sharing_name(listing).iter().copied();
        earlier.find(|&at| shadows(&self.entries[at], listing))
    }

    /// Marks the entry at `position` as shadowed, if an earlier one has its name.
    fn mark_if_shadowed(&mut self, position: usize) {
        let Some(winner_position) = self.winner_over(position) else {
            return;
        };
        let (earlier, rest) = self.entries.split_at_mut(position);
        let winner = &mut earlier[winner_position].listing;
        let listing = &mut rest[0].listing;
        if !listing.follows_source {
            winner.shadow_count += 1;
        }
        listing.winner_index = Some(winner_position);
        listing.shadowed_by = Some(winner.origin.path.clone());
        if !listing.follows_source && is_accidental_shadow(winner, listing, &self.roots) {
            let message = format!(
                "`{}` is taken by {}",
                listing.name,
                winner.origin.path.display()
            );
            let hint = "this file is not used under that name; rename or remove one of the two";
            let warning = Diagnostic::new(Code::Shadowed, &listing.origin, message, hint);
            listing.diagnostics.push(warning);
        }
    }
}

fn is_path(name: &str) -> bool {
    name.contains('/') || name.ends_with(".md")
}

/// Returns whether an agent that answers to `key` is not named so, and neither is its file.
fn only_declares(agent: &Listing, key: &str) -> bool {
    agent.keys.first().is_some_and(|name| name != key)
        && name_key(&dialect::stem(&agent.origin.path)) != key
}

fn is_in_collection(listing: &Listing, name: &str) -> bool {
    let collection = listing.collection.as_ref();
    collection.is_some_and(|collection| collection.has_name(name))
}

/// Returns whether `earlier` takes the name of `later`. A name of the form `collection:name` can
/// only be taken by an entry of the same collection.
fn shadows(earlier: &Listing, later: &Listing) -> bool {
    if earlier.keys.first() != later.keys.first() || earlier.follows_source {
        return false;
    }
    if !later.name.contains(':') {
        return true;
    }
    let collection = later.collection.as_ref();
    collection.is_none_or(|collection| is_in_collection(earlier, collection.name()))
}

/// Returns whether the author may not know that `winner` shadows `loser`.
///
/// Most shadowing is deliberate and gets no warning: the same definition written for two tools,
/// or an override of something installed.
fn is_accidental_shadow(winner: &Listing, loser: &Listing, roots: &[Root]) -> bool {
    let (Some(winner_root), Some(loser_root)) =
        (roots.get(winner.root_index), roots.get(loser.root_index))
    else {
        return false;
    };
    if loser_root.is_stray {
        return false;
    }
    if winner.root_index == loser.root_index {
        return winner.dialect == loser.dialect;
    }

    // `.agents/skills` and `.agent/skills` are two tools' folders, though neither has a dialect.
    let in_different_tools = winner_root.dialect != loser_root.dialect
        || (matches!(winner_root.source, Source::Project | Source::User)
            && winner_root.path.parent() != loser_root.path.parent());
    let is_variant = (in_different_tools && winner_root.source == loser_root.source)
        || (loser.kind == Kind::Agent && winner.dialect != loser.dialect);
    let loser_is_installed = matches!(&loser.collection, Some(owner) if !owner.is_project);
    let is_override = loser_is_installed || matches!(winner.source, Source::Env | Source::Inline);
    !is_variant && !is_override
}
