//! Checks a profile or a bundle: what it extends or includes, its context files, and its keys.

use std::sync::Arc;

use super::agent;
use super::linter::Linter;
use crate::catalog::Mentions;
use crate::definition::{Diagnostic, Profile};

/// Checks a profile. Of the problems in the profiles that it builds on, only errors are reported
/// here, since those break this profile too.
pub fn check(linter: &mut Linter, profile: &Arc<Profile>) {
    let catalog = linter.catalog();
    let mut checker = catalog.settings.trust_checker();
    let is_in_this_file = |diagnostic: &Diagnostic| diagnostic.path == profile.agent.origin.path;

    let chain = catalog.chain_of(profile, &mut checker);
    for diagnostic in chain.errors {
        if diagnostic.is_error() || is_in_this_file(&diagnostic) {
            linter.push(diagnostic);
        }
    }
    linter.extend(chain.notes.into_iter().filter(is_in_this_file));

    let mut mentions = Mentions::default();
    for file in &profile.context {
        mentions.include(file, catalog, &mut checker);
    }
    linter.extend(mentions.diagnostics.into_iter().filter(is_in_this_file));

    agent::check_keys(linter, &profile.agent);
}
