//! Runs a profile without the includes that are not fetched.
//!
//! A missing include may hold the rules that restrict what the other layers allow. So until it is
//! there, each of their `allow` rules asks instead.

use std::path::Path;
use std::sync::Arc;

use super::Note;
use crate::definition::{Action, Located, Profile, RuleList};

/// What the active profile lacks. By default, nothing.
#[derive(Debug, Clone, Default)]
pub struct MissingIncludes {
    links: Vec<Located<String>>,
    /// The files of the layers that did load.
    layer_files: Vec<Arc<Path>>,
}

impl MissingIncludes {
    pub fn of(layers: &[Arc<Profile>]) -> Self {
        let mut missing = Self::default();
        for layer in layers {
            missing.links.extend_from_slice(&layer.missing_parents);
            missing.layer_files.push(layer.agent.origin.path.clone());
        }
        missing
    }

    /// Returns a warning for each include.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for Located { value, origin } in &self.links {
            notes.push(Note::Unavailable(format!(
                "{origin}: {value} is not fetched, and is skipped; the profile's `allow` rules ask \
                 until `greenroom skills update` has fetched it"
            )));
        }
        notes
    }

    /// Makes the profile's `allow` rules among `lists` ask, if an include is missing.
    pub fn restrict(&self, lists: &mut [RuleList]) {
        let Some(link) = self.links.first() else {
            return;
        };
        for rule in lists.iter_mut().flat_map(|list| &mut list.rules) {
            let approves = rule.action == Action::Allow && !rule.inert;
            if approves && self.layer_files.contains(&rule.origin.path) {
                rule.action = Action::Ask;
                rule.message = Some(format!("it allows nothing until {} is fetched", link.value));
            }
        }
    }
}
