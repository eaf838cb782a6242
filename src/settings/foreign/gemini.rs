//! Reads Gemini CLI's settings and policies: what they forbid, its hooks and its MCP servers.

use super::{ForeignSettings, disable_hooks, files_in, read_file, settings_files};
use crate::definition::{
    Action, Condition, Dialect, HookForm, Order, PermissionMode, Rule, RuleList, name_key,
};
use crate::dialect::{self, DialectSpec, Node, Read};
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;
use crate::trust::TrustChecker;

/// Applies Gemini CLI's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder], checker: &mut TrustChecker) {
    let mut hooks_disabled = None;
    for file in settings_files(Dialect::Gemini, &settings.env, enclosing) {
        read_file(
            settings,
            Dialect::Gemini,
            &file.origin,
            |settings, foreign, root| {
                if let Some(node) = nested(root, "hooksConfig", "enabled") {
                    hooks_disabled =
                        (!node.flag()?).then_some(node.locate("hooksConfig.enabled: false"));
                }
                let diagnostics = &mut settings.diagnostics;
                foreign.read_servers(root.get("mcpServers"), file.enclosing, diagnostics);
                foreign.read_hooks(root, |_| HookForm::Gemini, file.enclosing, diagnostics)?;
                add_restrictions(foreign, root, file.enclosing, checker)
            },
        );
    }
    if let Some(key) = hooks_disabled {
        disable_hooks(settings, Dialect::Gemini, &key, checker);
    }

    let policies = &DialectSpec::of(Dialect::Gemini).files.rules;
    for file in files_in(settings, policies, "toml", enclosing) {
        read_file(
            settings,
            Dialect::Gemini,
            &file.origin,
            |_, foreign, root| {
                foreign.add_lists(dialect::policy_rules(root)?, file.enclosing);
                Ok(())
            },
        );
    }
}

fn add_restrictions(
    foreign: &mut ForeignSettings,
    root: &Node,
    enclosing: Option<&EnclosingFolder>,
    checker: &mut TrustChecker,
) -> Read<()> {
    // Most keys also have an older name, at the top level.
    if let Some(node) = nested(root, "tools", "exclude").or(root.get("excludeTools")) {
        foreign.add_lists(vec![dialect::listed_tools(&node, Action::Deny)?], enclosing);
    }
    if let Some(node) = nested(root, "tools", "confirmationRequired") {
        foreign.add_lists(vec![dialect::listed_tools(&node, Action::Ask)?], enclosing);
    }
    if let Some(node) = nested(root, "tools", "allowed") {
        foreign.add_lists(vec![dialect::only_commands(&node)?], enclosing);
    }
    foreign.add_lists(vec![disabled_skills(root)?], enclosing);
    if let Some(overrides) = nested(root, "agents", "overrides") {
        for agent in overrides.entries()? {
            if agent.optional("enabled", Node::flag)? == Some(false) {
                let for_agent = foreign.agents.entry(name_key(agent.key)).or_default();
                for_agent.disabled_at = Some(agent.origin());
            }
        }
    }
    if let Some(node) = nested(root, "tools", "core").or(root.get("coreTools")) {
        foreign.add_lists(vec![dialect::only_tools(&node)?], enclosing);
    }
    if let Some(node) = nested(root, "mcp", "excluded").or(root.get("excludeMCPServers")) {
        foreign.deny_servers(&node)?;
    }
    if let Some(node) = nested(root, "mcp", "allowed").or(root.get("allowMCPServers"))
        && !node.items().is_empty()
    {
        foreign.allow_servers(&node, checker)?;
    }
    if let Some(node) = nested(root, "general", "defaultApprovalMode") {
        let mode = match node.keyword().as_str() {
            "plan" => PermissionMode::Plan,
            _ => PermissionMode::Default,
        };
        foreign.set_default_mode(node.locate(mode), enclosing, checker);
    }
    Ok(())
}

fn disabled_skills(root: &Node) -> Read<RuleList> {
    let denial =
        |node: &Node| Rule::new(dialect::selector("load_skill"), Action::Deny, node.origin());
    let mut rules = Vec::new();
    if let Some(node) = nested(root, "skills", "enabled")
        && !node.flag()?
    {
        rules.push(denial(&node));
    }
    for skill in nested(root, "skills", "disabled")
        .iter()
        .flat_map(Node::items)
    {
        let name = Condition::Argument("skill_name".to_owned(), vec![skill.text()?]);
        rules.push(denial(&skill).when(name));
    }
    Ok(RuleList::new(Order::Strictest, rules))
}

fn nested<'a>(root: &Node<'a>, group: &str, key: &str) -> Option<Node<'a>> {
    root.get(group)?.get(key)
}
