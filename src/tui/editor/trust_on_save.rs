//! Trust on save. What the user types in the editor is their own word, so saving trusts and
//! confirms that, and nothing that others put in the file.

use std::path::Path;
use std::sync::Arc;

use super::file::node_was_edited;
use crate::catalog::{Catalog, Library, is_scenario};
use crate::definition::TrustItem;
use crate::disk;
use crate::error::{Error, Result};
use crate::plan::trust_items;
use crate::scenario::Scenario;
use crate::settings::{Trust, Vetted};
use crate::trust::Rights;

/// Writes `after` over `before`, confirms the file's new rights, and trusts the items that the user
/// typed. `run_snapshots` holds the definitions with which each live run started.
pub fn write(
    path: &Path,
    before: &str,
    after: &str,
    library: &Library,
    run_snapshots: &[Arc<Catalog>],
) -> Result<()> {
    let old_catalog = library.reload();
    let old_items = items_in(path, &old_catalog);
    disk::write(path, after).map_err(Error::io("write", path))?;
    let new_catalog = library.reload();

    // If a run has changed the file's rights, saving must not confirm that change too.
    let was_accepted = |rights: &Rights| {
        let mut snapshots = run_snapshots.iter();
        library.is_confirmed(path, rights)
            || snapshots.all(|snapshot| started_with(rights, path, snapshot))
    };
    if rights_in(path, &old_catalog).iter().all(was_accepted) {
        for rights in rights_in(path, &new_catalog) {
            library.confirm(path, rights);
        }
    }

    let is_users_own = |item: &TrustItem| {
        if is_scenario(path) {
            return old_items.iter().any(|old| old.trusted);
        }
        // Fixing a file's syntax reveals the items that it held all along, so new is not enough.
        let is_same = |old: &Vetted| old.item.kind == item.kind && old.item.text == item.text;
        !old_items.iter().any(is_same) && node_was_edited(item.origin.line, before, after)
    };
    let typed: Vec<_> = items_in(path, &new_catalog)
        .into_iter()
        .filter(|new| !new.trusted && is_users_own(&new.item))
        .map(|new| new.item)
        .collect();
    if !typed.is_empty() {
        Trust::give(&library.env, &typed)?;
        library.reload();
    }
    Ok(())
}

/// Returns whether a run that started with `snapshot` already knew these rights for the file. If
/// the file did not exist then, that holds for rights that widen nothing.
fn started_with(rights: &Rights, path: &Path, snapshot: &Catalog) -> bool {
    let at_start = rights_in(path, snapshot);
    if at_start.is_empty() {
        return !rights.widens(None);
    }
    at_start.contains(rights)
}

/// Returns the rights of each agent or skill that a file defines.
fn rights_in(path: &Path, catalog: &Catalog) -> Vec<Rights> {
    let mut rights = Vec::new();
    for agent in &catalog.agents.entries {
        if *agent.origin.path == *path {
            rights.push(Rights::of_agent(agent.parsed()));
        }
    }
    for skill in &catalog.skills.entries {
        if *skill.origin.path == *path {
            rights.push(Rights::of_skill(skill.parsed()));
        }
    }
    rights
}

/// Returns the items in a file that need trust, each with whether it is trusted.
fn items_in(path: &Path, catalog: &Catalog) -> Vec<Vetted> {
    if !is_scenario(path) {
        let mut items = trust_items(catalog);
        items.retain(|checked| *checked.item.origin.path == *path);
        return items;
    }
    let Ok(scenario) = Scenario::read(path, catalog.env()) else {
        return Vec::new();
    };
    let item = scenario.trust_item();
    let trusted = catalog.settings.vetter().admits_item(item.clone());
    vec![Vetted { item, trusted }]
}
