//! Checks a skill: what it refers to.

use super::linter::Linter;
use super::{dialects, references, skill_files, tools, unlisted};
use crate::catalog::Listing;
use crate::definition::Skill;
use crate::dialect;

/// Checks a skill. `file_text` is its whole file, since a [`Skill`] does not hold its body.
pub fn check(linter: &mut Linter, skill: &Skill, listing: &Listing, file_text: &str) {
    let body = dialect::body(file_text, &listing.origin);
    references::check_links(linter, &body);
    skill_files::check(linter, listing, &body);
    unlisted::check(linter, listing, None, &body);
    references::check_models(linter, &skill.models);

    // The rules that are made from `allowed-tools` have the line of that key.
    let allowed_tools_origin = match skill.approvals.first() {
        Some(rule) => &rule.origin,
        None => &listing.origin,
    };
    for name in skill.allowed_tools.iter().flatten() {
        tools::check_spelling(linter, name, allowed_tools_origin);
    }

    if skill.fork
        && let Some(name) = &skill.agent
        && !dialects::is_builtin_subagent(&name.value)
    {
        references::check_agent_name(linter, name);
    }
}
