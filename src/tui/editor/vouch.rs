//! What a person types here is their own word: saving trusts and confirms that, and nothing that others put in the file.

use std::path::Path;
use std::sync::Arc;

use super::file::was_typed;
use crate::catalog::{Catalog, Library, is_scenario};
use crate::definition::TrustItem;
use crate::disk;
use crate::error::{Error, Result};
use crate::plan::trust_items;
use crate::scenario::Scenario;
use crate::settings::{Trust, Vetted};
use crate::trust::Rights;

/// Writes `after` over `before`. `running` holds the definitions with which each live run began.
pub fn write(
    path: &Path,
    before: &str,
    after: &str,
    library: &Library,
    running: &[Arc<Catalog>],
) -> Result<()> {
    let old = library.reload();
    let known = items(path, &old);
    disk::write(path, after).map_err(Error::io("write", path))?;
    let new = library.reload();

    let was_unchallenged = |earlier: &Rights| {
        let began_so = |first: &Arc<Catalog>| match &rights(path, first)[..] {
            [] => !earlier.widens(None),
            began => began.contains(earlier),
        };
        library.is_confirmed(path, earlier) || running.iter().all(began_so)
    };
    if rights(path, &old).iter().all(was_unchallenged) {
        for rights in rights(path, &new) {
            library.confirm(path, rights);
        }
    }

    // Mending a file brings to light what it held all along, so being new is not enough.
    let is_own = |item: &TrustItem| match is_scenario(path) {
        true => known.iter().any(|each| each.trusted),
        false => {
            let is_new = known
                .iter()
                .all(|each| (each.item.kind, &each.item.text) != (item.kind, &item.text));
            is_new && was_typed(item.origin.line, before, after)
        }
    };
    let added: Vec<_> = items(path, &new)
        .into_iter()
        .filter(|each| !each.trusted && is_own(&each.item))
        .collect();
    if !added.is_empty() {
        Trust::give(&library.env, added.iter().map(|each| &each.item))?;
        library.reload();
    }
    Ok(())
}

/// Of the agents or the skill in a file.
fn rights(path: &Path, catalog: &Catalog) -> Vec<Rights> {
    let agents = catalog
        .agents
        .entries
        .iter()
        .filter(|entry| *entry.origin.path == *path);
    let skills = catalog
        .skills
        .entries
        .iter()
        .filter(|entry| *entry.origin.path == *path);
    agents
        .map(|entry| Rights::of_agent(entry.parsed()))
        .chain(skills.map(|entry| Rights::of_skill(entry.parsed())))
        .collect()
}

fn items(path: &Path, catalog: &Catalog) -> Vec<Vetted> {
    if !is_scenario(path) {
        return trust_items(catalog)
            .into_iter()
            .filter(|each| *each.item.origin.path == *path)
            .collect();
    }
    let vetted = |item: TrustItem| Vetted {
        trusted: catalog.settings.vetter().admits_item(item.clone()),
        item,
    };
    Vec::from_iter(
        Scenario::read(path, catalog.env())
            .ok()
            .map(|scenario| vetted(scenario.trust_item())),
    )
}
