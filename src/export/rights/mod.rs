//! What an agent may do, as a list of tools and the limits on them.
//!
//! It is taken from the agent's plan, so what the profile and a plugin add counts. What differs
//! between machines does not: the user's own settings, and whether the project is trusted.
//!
//! This file goes through the agent's keys. `rules`, `hooks` and `settings` say what a list of
//! rules, a hook and the settings files amount to.

mod hooks;
mod rules;
mod settings;

use std::sync::Arc;

pub use hooks::can_block;
use settings::AgentSettings;

use super::key::{Key, KeyFinder};
use super::source::unknown_restrictions;
use crate::catalog::{Catalog, Listing};
use crate::definition::{
    Action, Agent, Builtin, HookModule, Origin, Profile, Roster, RuleList, SandboxMode,
    ServerState, ToolName,
};
use crate::dialect::write::{Restriction, SourceKey, ToolList, mcp_parts};
use crate::dialect::{DialectSpec, contains_key, is_restricting_key, same_key};
use crate::plan::Plan;
use crate::policy::{RuleSource, SourcedRules};

const BASH: ToolName = ToolName::Builtin(Builtin::Bash);
const TASK: ToolName = ToolName::Builtin(Builtin::Task);

/// An agent's rights, each part with the key that sets it.
#[derive(Default)]
pub struct Rights {
    tools: ToolList,
    removals: Vec<(Key, ToolName)>,
    limits: Vec<Limit>,
    rules: Vec<RuleList>,
    roster: Option<Vec<String>>,
    settings_files: Vec<String>,
}

/// One restriction of an agent.
pub struct Limit {
    pub key: Key,
    pub restriction: Restriction,
    /// The tools that it limits, or `None` if taking tools away cannot stand in for it.
    pub tools: Option<Vec<ToolName>>,
}

/// Builds the [`Rights`] of one agent.
struct Collector<'a> {
    rights: Rights,
    agent: &'a Agent,
    keys: KeyFinder<'a>,
    settings: AgentSettings<'a>,
    catalog: &'a Catalog,
}

impl Rights {
    pub fn of(
        listing: &Listing,
        agent: &Agent,
        keys: &[SourceKey],
        plan: &Plan,
        catalog: &Catalog,
    ) -> Self {
        let mut collector = Collector {
            rights: Self::default(),
            agent,
            keys: KeyFinder::new(&agent.origin, keys, catalog),
            settings: AgentSettings::new(agent, catalog),
            catalog,
        };
        collector.take_tools(plan);
        collector.take_rules(plan);
        collector.take_roster(plan);
        collector.take_servers();
        collector.take_sandbox();
        collector.take_hooks(listing);
        collector.take_other_keys(listing, keys);
        collector.rights
    }

    pub fn tools(&self) -> &ToolList {
        &self.tools
    }

    /// The tools that the agent does not have.
    pub fn removals(&self) -> &[(Key, ToolName)] {
        &self.removals
    }

    pub fn limits(&self) -> &[Limit] {
        &self.limits
    }

    pub fn rules(&self) -> &[RuleList] {
        &self.rules
    }

    pub fn is_read_only(&self) -> bool {
        let mut limits = self.limits.iter();
        limits.any(|limit| limit.restriction == Restriction::ReadOnly)
    }

    /// The agents that it may call, or `None` for all.
    pub fn roster(&self) -> Option<&[String]> {
        self.roster.as_deref()
    }

    /// The settings files that also limit its calls. They are the project's, not the agent's.
    pub fn settings_files(&self) -> &[String] {
        &self.settings_files
    }
}

impl Collector<'_> {
    fn take_tools(&mut self, plan: &Plan) {
        let agent = self.agent;
        let mut tools = ToolList::new(&plan.policy.tools);
        // The plan also drops `task` where it finds nobody to call. The target may have somebody.
        let mut declared = agent.resolve_tools(&[]);
        let excluded = plan.policy.tools.excluded.iter();
        declared
            .excluded
            .extend(excluded.filter(|tool| **tool != TASK).cloned());
        let has_own_roster = matches!(agent.roster, Roster::Only(_));
        if has_own_roster && declared.has(Builtin::Task) && !plan.profile_limits_roster() {
            tools.add(&TASK);
        }
        let mut missing: Vec<_> = tools.missing().map(ToolName::Builtin).collect();
        missing.extend(tools.excluded().cloned().map(ToolName::Other));
        if !tools.has_others() {
            missing.push(ToolName::All);
        }
        for tool in missing {
            let is_removed = agent.removed_tools.contains(&tool);
            let key = match &agent.removed_tools_origin {
                Some(origin) if is_removed => self.keys.at(origin),
                _ if tool == TASK && agent.roster != Roster::Inherit => {
                    self.keys.first_of(&["agents"])
                }
                _ => self.keys.at(&plan.tools_origin),
            };
            self.rights.removals.push((key, tool));
        }
        self.rights.tools = tools;
    }

    fn take_rules(&mut self, plan: &Plan) {
        let mut own_lists = Vec::new();
        let mut settings_lists = Vec::new();
        for sourced in &plan.policy.lists {
            let list = self.portable_rules(sourced);
            for (rule, tool) in rules::remove_denied(&list, &mut self.rights.tools) {
                let key = self.keys.at(&rule.origin);
                self.rights.removals.push((key, tool));
            }
            if sourced.source == RuleSource::Settings {
                settings_lists.push(list);
            } else if !list.rules.is_empty() {
                own_lists.push(list);
            }
        }
        for list in &own_lists {
            for limit in rules::limits(list, &self.rights.tools) {
                self.limit(&limit.rule.origin, limit.restriction, limit.tools);
            }
        }
        self.rights.rules = own_lists;
        let tools = &self.rights.tools;
        self.rights.settings_files = self.settings.limiting_files(&settings_lists, tools, plan);
    }

    /// Returns a list of the plan as it is on every machine.
    fn portable_rules(&self, sourced: &SourcedRules) -> RuleList {
        let is_inherited = matches!(sourced.source, RuleSource::Ancestor(_));
        let mut list = sourced.list.clone();
        list.rules
            .retain(|rule| !self.settings.is_personal(&rule.origin));
        list.rules.retain(|rule| rule.inherit || !is_inherited);
        for rule in &mut list.rules {
            // Only the agent's own approvals go with it, and they do whether trusted or not.
            if rule.action == Action::Allow {
                let is_own = rule.origin.path == self.agent.origin.path;
                rule.inert = !is_own || (rule.inert && !rule.untrusted);
            }
        }
        list
    }

    fn take_roster(&mut self, plan: &Plan) {
        if let Roster::Only(names) = &self.agent.roster
            && let Some(first) = names.first()
        {
            self.rights.roster = Some(names.iter().map(|name| name.value.clone()).collect());
            self.limit(&first.origin, Restriction::Roster, vec![TASK]);
        }
        if !plan.profile_limits_roster() {
            return;
        }
        let callees = plan.roster(self.catalog).into_iter();
        let callees: Vec<_> = callees.map(|entry| entry.name.clone()).collect();
        let is_narrower = (self.rights.roster.as_ref()).is_none_or(|own| callees.len() < own.len());
        let mut layers = self.catalog.layers.iter().flatten().rev();
        let limits = |layer: &&Arc<Profile>| {
            matches!(layer.agent.roster, Roster::Only(_)) || !layer.exclusions.is_empty()
        };
        if is_narrower && let Some(layer) = layers.find(limits) {
            self.rights.roster = Some(callees);
            self.limit(&layer.agent.origin, Restriction::Roster, vec![TASK]);
        }
    }

    fn take_servers(&mut self) {
        let layers = self.catalog.layers.iter().flatten();
        let of_profile = layers.flat_map(|layer| &layer.agent.mcp);
        for server in self.agent.mcp.iter().chain(of_profile) {
            let all_tools = ToolName::Other(server.tool_pattern());
            if server.state != ServerState::Enabled {
                // It would otherwise get the project's server of that name.
                self.remove(all_tools, &server.origin);
                continue;
            }
            if !server.tools.limits() {
                continue;
            }
            for name in self.rights.tools.named().to_vec() {
                if let Some((owner, tool)) = mcp_parts(&name)
                    && owner == server.name
                    && tool != "*"
                    && !server.tools.contains(tool)
                {
                    self.remove(ToolName::Other(name), &server.origin);
                }
            }
            // Only the agent's own servers are written, and so can have their list.
            let is_own = self.agent.mcp.contains(server);
            let restriction = match server.tools.exact_names() {
                Some(_) if is_own => Restriction::ServerTools,
                _ => Restriction::ServerPatterns,
            };
            self.limit(&server.origin, restriction, vec![all_tools]);
        }
    }

    fn take_sandbox(&mut self) {
        let layers = self.catalog.layers.iter().flatten();
        let of_profile = layers
            .rev()
            .find_map(|layer| layer.agent.sandbox.mode.as_ref());
        let of_profile = of_profile.filter(|mode| mode.value == SandboxMode::ReadOnly);
        for mode in self.agent.sandbox.mode.iter().chain(of_profile) {
            match mode.value {
                SandboxMode::Off => {}
                SandboxMode::Workspace => {
                    self.limit(&mode.origin, Restriction::Workspace, vec![BASH])
                }
                SandboxMode::ReadOnly => {
                    for tool in [Builtin::WriteFile, Builtin::EditFile] {
                        self.remove(ToolName::Builtin(tool), &mode.origin);
                    }
                    self.limit(&mode.origin, Restriction::ReadOnly, vec![BASH, TASK]);
                }
            }
        }
    }

    fn take_hooks(&mut self, listing: &Listing) {
        let layers = self.catalog.layers.iter().flatten();
        let mut shared: Vec<_> = layers.flat_map(|layer| &layer.agent.hooks).collect();
        shared.extend(
            listing
                .plugin()
                .into_iter()
                .flat_map(|plugin| &plugin.hooks),
        );
        // The other hooks of a profile or a plugin are about the session, not about this agent.
        shared.retain(|hook| hook.trigger.is_for_call());
        for hook in self.agent.hooks.iter().chain(shared) {
            if !can_block(hook) {
                continue;
            }
            if !hook.trigger.is_for_call() {
                self.limit_whole(self.keys.at(&hook.origin), Restriction::Hook);
                continue;
            }
            let tools = hooks::watched_tools(hook, &self.rights.tools);
            self.limit(&hook.origin, Restriction::Hook, tools);
        }
        for module in self.agent.hook_modules.iter().flatten() {
            // Python code may block any call.
            if module.id.parse::<HookModule>().is_err() {
                self.limit_whole(self.keys.at(&module.origin), Restriction::Hook);
            }
        }
    }

    fn take_other_keys(&mut self, listing: &Listing, keys: &[SourceKey]) {
        let agent = self.agent;
        if let Some(mode) = &agent.permission_mode
            && agent.never_asks
        {
            let mut tools = self.rights.tools.items();
            tools.retain(|tool| match tool {
                ToolName::Builtin(tool) => tool.asks_by_default(),
                _ => true,
            });
            self.limit(&mode.origin, Restriction::NeverAsks, tools);
        }
        if agent.manual_only {
            let key = self
                .keys
                .first_of(&["disable-model-invocation", "infer", "mode"]);
            self.limit_whole(key, Restriction::ManualOnly);
        }
        if agent.disabled {
            self.limit_whole(self.keys.first_of(&["disable"]), Restriction::Disabled);
        }
        for origin in unknown_restrictions(listing) {
            self.limit_whole(self.keys.at(&origin), Restriction::Unknown);
        }
        let unread = DialectSpec::of(agent.dialect).writer.unread_restrictions;
        for key in keys {
            if contains_key(unread, &key.name) {
                self.limit_whole(Key::Own(key.name.clone()), Restriction::Unknown);
            }
        }
        // These are keys of the agent's own tool that greenroom does not read.
        for (name, _) in &agent.details {
            if is_restricting_key(name) && !same_key(name, "mode") {
                self.limit_whole(self.keys.first_of(&[name]), Restriction::Unknown);
            }
        }
    }

    fn remove(&mut self, tool: ToolName, origin: &Origin) {
        if self.rights.tools.remove(&tool) {
            self.rights.removals.push((self.keys.at(origin), tool));
        }
    }

    fn limit(&mut self, origin: &Origin, restriction: Restriction, tools: Vec<ToolName>) {
        let key = self.keys.at(origin);
        let mut limits = self.rights.limits.iter_mut();
        let same = limits.find(|limit| limit.key == key && limit.restriction == restriction);
        match same.and_then(|limit| limit.tools.as_mut()) {
            Some(known) => {
                let new: Vec<_> = tools
                    .into_iter()
                    .filter(|tool| !known.contains(tool))
                    .collect();
                known.extend(new);
            }
            None => self.rights.limits.push(Limit {
                key,
                restriction,
                tools: Some(tools),
            }),
        }
    }

    fn limit_whole(&mut self, key: Key, restriction: Restriction) {
        self.rights.limits.push(Limit {
            key,
            restriction,
            tools: None,
        });
    }
}
