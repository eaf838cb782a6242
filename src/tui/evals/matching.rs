//! What the matcher makes of each query of a table. It needs no model, so it follows every edit.

use std::collections::HashMap;
use std::sync::Arc;

use super::history::CaseKey;
use super::index::Entry;
use crate::catalog::{Catalog, Matcher};

pub type Matches = HashMap<CaseKey, Matched>;

pub struct Matched {
    /// Whether the matcher would load the query's skill.
    pub loads: bool,
    /// The skill's place in the ranking, and why it has that place.
    pub explanation: String,
}

/// Ranks the skills for each query. One whose skill is not in the catalog has no verdict.
pub fn match_all(entries: &[Arc<Entry>], catalog: &Catalog) -> Matches {
    let skills = catalog.skills.usable();
    let matcher = Matcher::new(skills.filter(|skill| !skill.parsed().manual_only));
    let mut matches = Matches::new();
    for entry in entries {
        let case = &entry.case;
        let mut listings = catalog.skills.listings();
        if !listings.any(|skill| case.subject.includes(&skill.name)) {
            continue;
        }
        let ranking = matcher.rank(&case.prompt);
        let mut places = (1..).zip(&ranking);
        let own = places.find(|(_, hit)| case.subject.includes(&hit.entry.name));
        let mut explanation = match own {
            Some((place, hit)) => format!("place {place} of {}, {}", ranking.len(), hit.reason()),
            None => "no word in common".to_owned(),
        };
        let chosen = ranking.iter().find(|hit| hit.selected);
        let loads = chosen.is_some_and(|hit| case.subject.includes(&hit.entry.name));
        if !loads && let Some(rival) = chosen {
            explanation += &format!("; it chooses {}", rival.entry.name);
        }
        matches.insert(entry.key.clone(), Matched { loads, explanation });
    }
    matches
}
