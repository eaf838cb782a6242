//! Applies the settings of an agent's own tool where they are more than a list of rules: its
//! default mode, the rules that the agent may override, and the servers that it forbids.
//!
//! A project's file can override such a setting, as it can in that tool. Where that would lift one
//! of the user's own restrictions, it takes trust.

use std::borrow::Cow;

use super::{Note, Plan, trusted};
use crate::definition::{
    Action, Agent, Condition, Located, Order, Origin, Owner, PermissionMode, Rule, RuleList,
    ToolName, ToolSelector, TrustKind, name_key,
};
use crate::dialect::DialectSpec;
use crate::error::{Error, Result};
use crate::settings::ForeignSettings;
use crate::trust::TrustChecker;

/// Returns the agent in the mode that its tool's settings give it, and a note if they forbid its
/// own.
pub fn with_mode<'a>(
    agent: &'a Agent,
    parent: &Plan,
    checker: &mut TrustChecker,
) -> (Cow<'a, Agent>, Option<Note>) {
    let mut agent = Cow::Borrowed(agent);
    let Some(settings) = parent.inherited.foreign_settings.get(&agent.dialect) else {
        return (agent, None);
    };
    let mut note = None;
    if let Some(setting) = &settings.bypass_disabled_at
        && let Some(mode) = agent.permission_mode.clone()
        && mode.value == PermissionMode::Bypass
    {
        let is_bypass = |rule: &Rule| rule.origin == mode.origin && rule.action == Action::Allow;
        let agent = agent.to_mut();
        agent
            .rules
            .retain(|list| !matches!(&list.rules[..], [rule] if is_bypass(rule)));
        agent.permission_mode = None;
        note = Some(Note::Unavailable(format!(
            "{setting} disables `bypassPermissions`"
        )));
    }
    if let Some(default) = default_mode(&agent, settings, checker) {
        agent.to_mut().set_permission_mode(default);
    }
    (agent, note)
}

/// Returns the mode of the settings, unless the agent has one of its own.
fn default_mode(
    agent: &Agent,
    settings: &ForeignSettings,
    checker: &mut TrustChecker,
) -> Option<Located<PermissionMode>> {
    let default = settings.default_mode.clone()?;
    if default.value == PermissionMode::Bypass && settings.bypass_disabled_at.is_some() {
        return None;
    }
    let own_mode = match (&agent.permission_mode, &agent.sandbox.mode) {
        (Some(own), _) if own.value == default.value => return None,
        (Some(own), _) => &own.origin,
        // Where the tool has no `permissionMode`, the agent's sandbox is its mode.
        (None, Some(own)) if DialectSpec::of(agent.dialect).agents.toml.is_some() => &own.origin,
        (None, _) => return Some(default),
    };
    let is_kept = default.value.restricts() && !may_override(own_mode, &default.origin, checker);
    is_kept.then_some(default)
}

/// Fails if the settings disable the agent.
pub fn ensure_enabled(agent: &Agent, settings: &ForeignSettings) -> Result<()> {
    let for_agent = settings.agents.get(&name_key(&agent.name));
    if let Some(origin) = for_agent.and_then(|own| own.disabled_at.as_ref()) {
        let message = format!("{origin} disables the agent `{}`", agent.name);
        return Err(Error::new(message).hint("enable it there"));
    }
    Ok(())
}

/// Puts the rules of the settings, and then those that they have for this agent, ahead of the
/// agent's own `lists`. The last match decides among them, as in OpenCode.
pub fn put_under_agent(
    agent: &Agent,
    settings: &ForeignSettings,
    lists: &mut Vec<RuleList>,
    checker: &mut TrustChecker,
) {
    let mut layers = vec![settings];
    layers.extend(settings.agents.get(&name_key(&agent.name)));
    let mut defaults = Vec::new();
    let mut switches = Vec::new();
    let mut enclosing = Vec::new();
    for layer in layers {
        defaults.extend(layer.rules.iter().cloned());
        switches.extend(layer.tool_switches.iter().cloned());
        enclosing.extend(layer.enclosing_rules.iter().cloned());
    }

    for mut list in defaults.into_iter().rev() {
        trusted::rules(&mut list.rules, checker);
        // An agent that the settings define has brought these rules itself.
        if lists.contains(&list) {
            continue;
        }
        match lists.iter_mut().find(|own| can_override(own, &list)) {
            Some(own) => drop(own.rules.splice(..0, list.rules)),
            None => lists.push(list),
        }
    }
    if switches.iter().any(|rule| rule.action == Action::Deny) {
        switches.extend(switched_on_by(agent));
        lists.push(RuleList::new(Order::Last, switches));
    }
    let kept: Vec<_> = lists
        .iter()
        .filter_map(|list| overridden_without_trust(list, checker))
        .collect();
    lists.extend(kept);
    lists.extend(enclosing);
}

/// Removes the servers that the settings of a tool forbid. Those settings hold for the tool's
/// agents and their descendants, and for the servers in the tool's own file.
pub fn remove_forbidden_servers(plan: &mut Plan) {
    for (dialect, settings) in plan.inherited.foreign_settings.iter() {
        let is_bound =
            *dialect == plan.agent.dialect || plan.inherited.applied_settings.contains(dialect);
        let own_files = DialectSpec::of(*dialect).files.mcp.project;
        plan.servers.retain(|server| {
            let name = &server.name;
            let file = &server.declaration.origin.path;
            if !is_bound && !own_files.iter().any(|own| file.ends_with(own)) {
                return true;
            }
            let Some(setting) = settings.server_limits.forbidding(name, &server.transport) else {
                return true;
            };
            let note = format!("the MCP server `{name}` does not start: {setting} forbids it");
            plan.notes.push(Note::Unavailable(note));
            plan.policy
                .tools
                .excluded
                .push(ToolName::Other(format!("mcp__{name}__*")));
            false
        });
    }
}

/// Returns a rule that turns on again the tools that the agent's own `tools` sets to true.
fn switched_on_by(agent: &Agent) -> Option<Rule> {
    let listed = agent.tools.as_ref()?;
    let mut names = listed.value.clone();
    names.retain(|name| *name != ToolName::All);
    if names.is_empty() {
        return None;
    }
    Some(Rule {
        inherit: false,
        inert: true,
        ..Rule::new(
            ToolSelector::Named(names),
            Action::Allow,
            listed.origin.clone(),
        )
    })
}

/// Returns the user's own rules of a joined list, if a project's rule that may lift one of them is
/// not trusted to. As a list of their own they stay in force.
fn overridden_without_trust(list: &RuleList, checker: &mut TrustChecker) -> Option<RuleList> {
    let (own, others): (Vec<_>, Vec<_>) = list
        .rules
        .iter()
        .cloned()
        .partition(|rule| rule.origin.owner == Owner::User);
    let restriction = own.iter().find(|rule| rule.action != Action::Allow)?;
    let mut is_trusted = true;
    for rule in others.iter().filter(|rule| rule.action != Action::Deny) {
        let file = rule.origin.at_line(1);
        is_trusted &= may_override(&file, &restriction.origin, checker);
    }
    (!is_trusted).then(|| RuleList::new(Order::Last, own))
}

/// Returns whether the value at `origin` may replace the restriction at `restriction`.
fn may_override(origin: &Origin, restriction: &Origin, checker: &mut TrustChecker) -> bool {
    let file = restriction.path.file_name().unwrap_or_default().display();
    let item = format!("override what your own {file} restricts");
    restriction.owner != Owner::User || checker.is_trusted(TrustKind::Setting, item, origin)
}

/// Returns whether an agent's list overrides a list of its settings when the two are joined. That
/// needs the last match to decide in both, and both or neither to be about outside paths.
fn can_override(agent_list: &RuleList, settings_list: &RuleList) -> bool {
    agent_list.order == Order::Last
        && settings_list.order == Order::Last
        && is_about_outside_paths(agent_list) == is_about_outside_paths(settings_list)
}

fn is_about_outside_paths(list: &RuleList) -> bool {
    let mut conditions = list.rules.iter().flat_map(|rule| &rule.conditions);
    conditions.any(|condition| *condition == Condition::Outside)
}
