//! Writes the editor's file, and gives `trust::on_save` what it needs to decide what that trusts.

use std::path::Path;
use std::sync::Arc;

use super::file::node_was_edited;
use crate::catalog::{Catalog, Library, is_scenario};
use crate::definition::TrustKind;
use crate::disk;
use crate::error::{Error, Result};
use crate::eval::Evals;
use crate::plan::trust_items;
use crate::scenario::Scenario;
use crate::trial::is_test_material;
use crate::trust::{Rights, Trust, TrustCheck, on_save};

/// Writes `after` over `before`, confirms the file's new rights, and trusts the items that the user
/// typed. `run_catalogs` holds the definitions with which each live run started.
pub fn write(
    path: &Path,
    before: &str,
    after: &str,
    library: &Library,
    run_catalogs: &[Arc<Catalog>],
) -> Result<()> {
    let old_catalog = library.reload();
    let old_items = items_in(path, &old_catalog);
    disk::write(path, after).map_err(Error::io("write", path))?;
    let new_catalog = library.reload();

    let old_rights = rights_in(path, &old_catalog);
    let at_run_starts: Vec<_> = run_catalogs
        .iter()
        .map(|snapshot| rights_in(path, snapshot))
        .collect();
    let is_confirmed = |rights: &Rights| library.is_confirmed(path, rights);
    if on_save::may_confirm_rights(&old_rights, &at_run_starts, is_confirmed) {
        for rights in rights_in(path, &new_catalog) {
            library.confirm(path, rights);
        }
    }

    let new_items = items_in(path, &new_catalog);
    let typed = if is_scenario(path) || new_items.iter().any(is_eval) {
        on_save::edited_test(&old_items, new_items)
    } else {
        on_save::typed_items(&old_items, new_items, |line| {
            node_was_edited(line, before, after)
        })
    };
    if !typed.is_empty() {
        Trust::store_items(&library.env, &typed)?;
        library.reload();
    }
    Ok(())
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
fn items_in(path: &Path, catalog: &Catalog) -> Vec<TrustCheck> {
    let evals = eval_items(path, catalog);
    if !evals.is_empty() {
        return evals;
    }
    if !is_scenario(path) {
        let mut items = trust_items(catalog);
        items.retain(|checked| *checked.item.origin.path == *path);
        return items;
    }
    let Ok(scenario) = Scenario::read(path, catalog.env()) else {
        return Vec::new();
    };
    let item = scenario.trust_item();
    let trusted = catalog
        .settings
        .trust_checker()
        .is_item_trusted(item.clone());
    vec![TrustCheck { item, trusted }]
}

/// Returns the item of the eval file, or of the plugin case, that `path` is a part of.
fn eval_items(path: &Path, catalog: &Catalog) -> Vec<TrustCheck> {
    let mut items = Vec::new();
    if !path.ancestors().any(is_test_material) {
        return items;
    }
    for file in Evals::of_catalog(catalog).files() {
        if path.starts_with(&file.extent) {
            items.push(TrustCheck {
                item: file.trust_item.clone(),
                trusted: file.is_trusted(catalog),
            });
        }
    }
    items
}

fn is_eval(checked: &TrustCheck) -> bool {
    checked.item.kind == TrustKind::Eval
}
