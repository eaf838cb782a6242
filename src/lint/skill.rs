//! Checks a skill: what it refers to, and whether its own tool would find it.

use super::linter::Linter;
use super::{dialects, references, tools};
use crate::catalog::Listing;
use crate::definition::{Code, Skill};
use crate::dialect;

/// Checks a skill. `file_text` is its whole file, since a [`Skill`] does not hold its body.
pub fn check(linter: &mut Linter, skill: &Skill, listing: &Listing, file_text: &str) {
    references::check_links(linter, &dialect::body(file_text, &listing.origin));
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
    check_nesting(linter, listing);
}

/// Reports a skill in a grouping folder, such as `skills/web/forms`, if its tool would miss it.
fn check_nesting(linter: &mut Linter, listing: &Listing) {
    let Some(root) = linter.catalog().skills.roots.get(listing.root_index) else {
        return;
    };
    if root.is_stray || listing.origin.dir().parent() == Some(&root.path) {
        return;
    }
    if let Some(tool) = root
        .dialect
        .and_then(dialects::tool_that_misses_nested_skills)
    {
        linter.report(
            Code::HostRefuses,
            &listing.origin,
            format!("{tool} would miss this skill, since it is in a grouping folder"),
            "move its folder directly under `skills/`",
        );
    }
}
