//! Lists everything in a catalog that needs trust.
//!
//! There is no second list of what does. Every definition is planned as it would be for a run, and
//! the items are those that planning checks.

use super::{Plan, fork_agent, trusted_skill_approvals};
use crate::catalog::{Catalog, Listing, Mentions, is_scenario};
use crate::definition::{Agent, Located, Owner, ServerState, Skill, TrustKind};
use crate::dialect::{Arguments, DialectSpec, Piece, skill_pieces};
use crate::trust::{TrustCheck, TrustChecker};

/// Returns every trust item of a catalog except its scenarios, by file and line.
pub fn trust_items(catalog: &Catalog) -> Vec<TrustCheck> {
    let mut checker = catalog.settings.trust_checker();
    let mut forks = Vec::new();
    let commands = catalog.commands.iter().filter(|entry| entry.is_usable());
    for entry in catalog.skills.usable().chain(commands) {
        if entry.origin.owner != Owner::User
            && let Ok((skill, body)) = catalog.open_skill(entry)
        {
            check_skill(entry, &skill, &body, &mut checker);
            if skill.fork {
                forks.push(fork_agent(&skill, &entry.origin, None));
            }
        }
    }
    for entry in &catalog.plugins.entries {
        for hook in &entry.parsed().hooks {
            checker.is_hook_trusted(hook);
        }
        for server in entry.parsed().scoped_servers() {
            if server.state == ServerState::Enabled {
                checker.is_server_trusted(&server);
            }
        }
    }
    for entry in catalog.instructions.usable() {
        Mentions::default().gather_imports(&entry.parsed().body, true, catalog, &mut checker);
    }

    let mut items = catalog.trust_checks.clone();
    for plan in all_plans(catalog, &forks) {
        items.extend(plan.system_prompt(catalog).trust_checks);
        items.extend(plan.trust_checks);
    }
    items.extend(checker.checks);
    items.retain(|checked| !is_scenario(&checked.item.origin.path));
    items.sort_by_cached_key(|checked| {
        let item = &checked.item;
        (
            item.origin.path.clone(),
            item.origin.line,
            item.text.clone(),
        )
    });
    items.dedup();
    items
}

/// Plans the profiles, and under the active one every agent, prompt file and forked skill.
fn all_plans(catalog: &Catalog, forks: &[Agent]) -> Vec<Plan> {
    let mut plans = Vec::new();
    for entry in catalog.profiles.usable() {
        if entry.origin.owner != Owner::User {
            plans.extend(Plan::from_layers(
                std::slice::from_ref(entry.parsed()),
                catalog,
            ));
        }
    }
    let Ok(profile) = Plan::profile(catalog) else {
        return plans;
    };
    for entry in &catalog.agents.entries {
        if let Ok(agent) = entry.value() {
            plans.extend(profile.child(agent, catalog));
        }
    }
    for entry in catalog.prompts.usable() {
        plans.extend(profile.child(&entry.parsed().overlay, catalog));
    }
    for agent in forks {
        plans.extend(profile.child(agent, catalog));
    }
    plans.push(profile);
    plans
}

/// Checks what loading a skill would: its rules, its hooks, and the commands in its body.
fn check_skill(
    listing: &Listing,
    skill: &Skill,
    body: &Located<String>,
    checker: &mut TrustChecker,
) {
    trusted_skill_approvals(skill, checker);
    for hook in &skill.hooks {
        checker.is_hook_trusted(hook);
    }
    let arguments = Arguments::default();
    let style = DialectSpec::of(listing.dialect).substitution;
    let pieces = listing.fill_command(&body.value, &arguments);
    for piece in pieces.unwrap_or_else(|| skill_pieces(&body.value, &arguments, &[], style)) {
        if let Piece::Command(command, line) = piece {
            let origin = body.origin.at_line(body.origin.line + line);
            checker.is_command_trusted(TrustKind::SkillCommand, &command, &command, &origin);
        }
    }
}
