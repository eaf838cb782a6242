//! The differences between two snapshots of the catalog.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Catalog, Listing};
use crate::disk::Stamp;

/// A definition that differs between two snapshots, or the settings if those do.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// The definition's file. It is empty for the settings.
    pub path: Arc<Path>,
    pub name: String,
    pub kind: ChangeKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

impl Change {
    fn new(listing: &Listing, kind: ChangeKind) -> Self {
        Self {
            path: listing.origin.path.clone(),
            name: listing.name.clone(),
            kind,
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Removed => "removed",
        })
    }
}

/// Returns the added and changed definitions, then the removed ones, then the settings.
pub fn between(old: &Catalog, new: &Catalog) -> Vec<Change> {
    let old_stamps = stamps(old);
    let new_stamps = stamps(new);
    let mut changes = Vec::new();
    for listing in new.listings() {
        let Some(old_stamp) = old_stamps.get(&key(listing)) else {
            changes.push(Change::new(listing, ChangeKind::Added));
            continue;
        };
        if *old_stamp != listing.stamp {
            changes.push(Change::new(listing, ChangeKind::Changed));
        }
    }
    for listing in old.listings() {
        if !new_stamps.contains_key(&key(listing)) {
            changes.push(Change::new(listing, ChangeKind::Removed));
        }
    }
    if new.settings != old.settings {
        changes.push(Change {
            path: Path::new("").into(),
            name: "settings".to_owned(),
            kind: ChangeKind::Changed,
        });
    }
    changes
}

/// Identifies a definition across snapshots. The name is needed since a file may hold several.
type Key<'a> = (&'a Path, &'a str);

fn key(listing: &Listing) -> Key<'_> {
    (&listing.origin.path, &listing.name)
}

fn stamps(catalog: &Catalog) -> HashMap<Key<'_>, Option<Stamp>> {
    let listings = catalog.listings();
    listings
        .map(|listing| (key(listing), listing.stamp))
        .collect()
}
