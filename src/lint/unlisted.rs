//! Finds the skills that a body tells the model to use, and that the model's list leaves out.

use super::linter::Linter;
use crate::catalog::Listing;
use crate::definition::{Agent, Code, Located};
use crate::dialect::host::Host;
use crate::plan::Plan;

/// Checks the `body` of an agent or, without one, of a skill that the active profile may load.
pub fn check(
    linter: &mut Linter,
    listing: &Listing,
    agent: Option<&Agent>,
    body: &Located<String>,
) {
    let catalog = linter.catalog();
    // The limit is greenroom's. A host lists every name, and so a file that is only shipped to
    // one, such as a plugin's, is not concerned.
    let is_in_tool_folder = catalog
        .root_of(listing)
        .is_some_and(|root| root.location.is_some() && root.dialect.is_some());
    let is_run_here = is_in_tool_folder || (agent.is_some() && Host::of(listing.dialect).is_none());
    if catalog.env().predicted_host().is_some() || !is_run_here || catalog.skills.entries.len() < 2
    {
        return;
    }

    let mut named = Vec::new();
    for (line, number) in body.value.lines().zip(body.origin.line..) {
        for name in possible_names(line) {
            if let Some(skill) = catalog.skills.with_exact_name(name)
                && !skill.is_same_as(listing)
                && !named.iter().any(|(earlier, _)| *earlier == name)
            {
                named.push((name, number));
            }
        }
    }
    if named.is_empty() {
        return;
    }
    let plan = match agent {
        Some(agent) => Plan::root(agent, catalog),
        None => Plan::profile(catalog),
    };
    let Ok(plan) = plan else {
        return;
    };
    let unlisted = plan.unlisted_skills(catalog);
    for (name, line) in named {
        let is_preloaded = plan.agent.skills.iter().any(|skill| skill.value == name);
        if !is_preloaded && unlisted.iter().any(|skill| skill.name == name) {
            linter.report(
                Code::UnlistedSkill,
                &body.origin.at_line(line),
                format!(
                    "`{name}` is past the end of the list of skills that greenroom gives the model"
                ),
                "name it under the agent's `skills`, or raise `skills.visibility.max_skills_visible`",
            );
        }
    }
}

/// Returns the words of a line that are written like a skill's name: as `/name` or `` `a-name` ``,
/// or near the word "skill".
fn possible_names(line: &str) -> Vec<&str> {
    let speaks_of_skills = line.contains("skill") || line.contains("Skill");
    if !speaks_of_skills && !line.contains(['`', '/']) {
        return Vec::new();
    }
    let words: Vec<_> = line.split_whitespace().collect();
    let mut names = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let name = word.trim_matches(|c: char| !c.is_alphanumeric());
        let neighbours = &words[index.saturating_sub(1)..words.len().min(index + 2)];
        let signs = [word.starts_with('`'), name.contains('-'), speaks_of_skills];
        if word.trim_start_matches('`').starts_with('/')
            || signs.iter().filter(|sign| **sign).count() >= 2
            || neighbours.iter().any(|word| word.starts_with("skill"))
        {
            names.push(name);
        }
    }
    names
}
