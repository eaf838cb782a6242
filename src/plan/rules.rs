//! Collects the permission rules and hooks that apply to a session.
//!
//! A session is bound by the settings, by its ancestors and by its own definition, and the policy
//! records which of those holds each list of rules. An agent in another tool's dialect is also
//! bound by that tool's settings files.

use std::path::Path;

use super::{Note, Plan, dialect_settings, module_rules, trusted};
use crate::catalog::Catalog;
use crate::definition::{Action, Dialect, RuleList, TrustKind};
use crate::dialect::DialectSpec;
use crate::error::{Error, Result};
use crate::policy::{Policy, RuleSource, SourcedRules};
use crate::settings::ForeignSettings;
use crate::trust::{TrustChecker, hook_scripts};

/// Sets the rules and hooks of `plan`, which still has those of `parent`.
pub fn merge(
    plan: &mut Plan,
    parent: &Plan,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Result<()> {
    let agent = plan.agent.clone();
    inherit_rules(&mut plan.policy, parent.name());
    let mut settings = parent.inherited.foreign_settings.get(&agent.dialect);
    settings.take_if(|_| parent.inherited.applied_settings.contains(&agent.dialect));
    if let Some(settings) = settings {
        // These become the agent's own below, and must not run twice.
        plan.hooks.retain(|hook| !settings.hooks.contains(hook));
    }
    let is_root = plan.chain.len() <= 1;
    plan.inherited_hooks = if is_root { 0 } else { plan.hooks.len() };

    let mut own_lists = agent.rules.clone();
    if let Some(settings) = settings {
        apply_dialect_settings(plan, settings, &mut own_lists, checker)?;
    }
    plan.hooks.extend(agent.hooks.iter().cloned());
    for module in plan.tool_modules.iter().chain(&plan.hook_modules) {
        own_lists.extend(module_rules::from_config(module, checker)?);
    }
    let missing_includes = &parent.inherited.missing_includes;
    missing_includes.restrict(&mut own_lists);
    if is_root {
        plan.notes.extend(missing_includes.notes());
    }
    let kept = replaced_without_trust(plan, parent, &own_lists, checker);
    own_lists.extend(kept);

    for list in own_lists {
        let source = RuleSource::Own;
        plan.policy.lists.push(SourcedRules { list, source });
    }
    plan.policy.never_asks = agent.never_asks;
    protect_hook_scripts(plan, catalog);
    Ok(())
}

/// Gives a profile that runs as the root the hooks of each tool whose main agent it stands for.
pub fn add_main_agent_hooks(plan: &mut Plan, catalog: &Catalog) {
    let env = catalog.env();
    let mut checker = catalog.settings.trust_checker();
    for (&dialect, settings) in &catalog.settings.foreign {
        let spec = DialectSpec::of(dialect);
        let project_dir = env.project.join(spec.files.project_dir);
        let is_in_project = |file: &Path| file.starts_with(&project_dir);
        let is_other_host = env.flags.host.is_some_and(|host| host != dialect);
        if !spec.inheritance.profile_is_main_agent || is_other_host {
            continue;
        }
        if let Some(error) = &settings.error {
            if is_in_project(&error.path) {
                let cause = Error::from(error).message;
                let note = format!("{}'s hooks do not run: {cause}", spec.title);
                plan.notes.push(Note::Unavailable(note));
            }
        } else if settings.files.iter().any(|file| is_in_project(file)) {
            let untrusted = &mut plan.policy.untrusted_hooks;
            let hooks = trusted::hooks(&settings.hooks, &mut checker, untrusted);
            plan.hooks.extend(hooks);
        }
    }
    plan.trust_checks.extend(checker.checks);
    protect_hook_scripts(plan, catalog);
}

/// Returns a list of the settings, with its untrusted `allow` rules switched off.
pub fn from_settings(list: &RuleList, checker: &mut TrustChecker) -> SourcedRules {
    let mut list = list.clone();
    trusted::rules(&mut list.rules, checker);
    let source = RuleSource::Settings;
    SourcedRules { list, source }
}

/// Adds to `policy` each list of the settings in `earlier` whose restrictions it no longer has.
pub fn keep_restrictions(policy: &mut Policy, earlier: &Policy) {
    for sourced in &earlier.lists {
        if sourced.source != RuleSource::Settings {
            continue;
        }
        let wanted = restrictions(&sourced.list);
        let is_present = |current: &SourcedRules| restrictions(&current.list) == wanted;
        if !wanted.is_empty() && !policy.lists.iter().any(is_present) {
            policy.lists.push(sourced.clone());
        }
    }
}

/// Returns the rules that ask or deny, as text, so that a rule that only moved compares equal.
fn restrictions(list: &RuleList) -> Vec<String> {
    let restricting = list
        .rules
        .iter()
        .filter(|rule| rule.action != Action::Allow);
    restricting.map(|rule| rule.to_string()).collect()
}

/// Turns the parent's own lists into an ancestor's. Those that came from the configuration of
/// its modules are dropped, since they are made again from the child's modules.
fn inherit_rules(policy: &mut Policy, parent_name: &str) {
    policy.lists.retain(|sourced| !is_from_own_module(sourced));
    for sourced in &mut policy.lists {
        if sourced.source == RuleSource::Own {
            sourced.source = RuleSource::Ancestor(parent_name.to_owned());
        }
    }
}

fn is_from_own_module(sourced: &SourcedRules) -> bool {
    sourced.source == RuleSource::Own && sourced.list.module.is_some()
}

/// Returns whether a dialect's settings are applied only to the first of its agents in a chain,
/// from which the others then inherit them.
fn settings_apply_once(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).inheritance.settings_apply_once
}

/// Returns whether the rules in a dialect's settings are defaults for each of its agents, which
/// count as the agent's own.
fn settings_are_agent_defaults(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).inheritance.settings_rules_are_own
}

/// Adds the hooks and rules from the settings files of the tool that the agent was written for.
fn apply_dialect_settings(
    plan: &mut Plan,
    settings: &ForeignSettings,
    own_lists: &mut Vec<RuleList>,
    checker: &mut TrustChecker,
) -> Result<()> {
    // A file that cannot be read may hold restrictions, so the agent does not run without it.
    if let Some(error) = &settings.error {
        return Err(Error::from(error));
    }
    dialect_settings::ensure_enabled(&plan.agent, settings)?;
    let dialect = plan.agent.dialect;
    if settings_apply_once(dialect) {
        plan.inherited.applied_settings.push(dialect);
    }
    let hooks = trusted::hooks(&settings.hooks, checker, &mut plan.policy.untrusted_hooks);
    plan.hooks.extend(hooks);

    if settings_are_agent_defaults(dialect) {
        dialect_settings::put_under_agent(&plan.agent, settings, own_lists, checker);
        return Ok(());
    }
    for list in &settings.rules {
        plan.policy.lists.push(from_settings(list, checker));
    }
    for list in settings.enclosing_rules.iter().cloned() {
        let source = RuleSource::Settings;
        plan.policy.lists.push(SourcedRules { list, source });
    }
    Ok(())
}

/// Returns the lists of the parent's modules that the agent reconfigures without being trusted to.
/// They stay in force, so that an untrusted file can only add restrictions.
fn replaced_without_trust(
    plan: &Plan,
    parent: &Plan,
    own_lists: &[RuleList],
    checker: &mut TrustChecker,
) -> Vec<RuleList> {
    let mut kept = Vec::new();
    for SourcedRules { list, source } in &parent.policy.lists {
        let Some(id) = list.module else {
            continue;
        };
        let mut modules = plan.tool_modules.iter().chain(&plan.hook_modules);
        let is_replaced = *source == RuleSource::Own
            && !own_lists.contains(list)
            && modules.any(|module| module.id == id);
        if !is_replaced {
            continue;
        }
        let item = format!("replace what {id} restricts");
        if !checker.is_trusted(TrustKind::Setting, item, &plan.agent.origin) {
            kept.push(list.clone());
        }
    }
    kept
}

/// Guards writes to the scripts that hooks run, since hooks run outside the sandbox.
fn protect_hook_scripts(plan: &mut Plan, catalog: &Catalog) {
    let env = catalog.env();
    let mut unguarded = Vec::new();
    for (script, _) in plan.hooks.iter().flat_map(|hook| hook_scripts(hook, env)) {
        let path = env.workspace().join(script);
        if !plan.policy.loaded.contains(&path) {
            unguarded.push(path);
        }
    }
    if !unguarded.is_empty() {
        plan.policy.loaded = [&plan.policy.loaded[..], &unguarded].concat().into();
    }
}
