//! Reads Claude Code's settings: its rules, modes and hooks, and the servers that it forbids.
//!
//! Most of its other keys mean nothing here and are ignored. One that looks like a misspelling of a
//! key that restricts gets a warning.

use std::path::Path;

use super::{ForeignSettings, disable_hooks, read_file, settings_files};
use crate::definition::{
    Action, Code, Condition, Diagnostic, Dialect, Order, Origin, Owner, PathPattern,
    PermissionMode, Rule, RuleList, ServerState, ToolName, ToolSelector,
};
use crate::dialect::{self, Node, Read};
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;
use crate::text::nearest;
use crate::trust::TrustChecker;

const SUPPORTED_KEYS: &[&str] = &[
    "permissions",
    "hooks",
    "disableAllHooks",
    "disabledMcpjsonServers",
    "allowedMcpServers",
    "deniedMcpServers",
];

/// The lists under `sandbox` that limit what a command may reach.
const SANDBOX_LIMITS: &[(&str, &str)] = &[
    ("filesystem", "denyRead"),
    ("filesystem", "denyWrite"),
    ("network", "allowedDomains"),
    ("network", "deniedDomains"),
];

/// Applies Claude Code's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder], checker: &mut TrustChecker) {
    // The last file that has `disableAllHooks` decides for all of them.
    let mut hooks_disabled_at = None;
    for file in settings_files(Dialect::Claude, &settings.env, enclosing) {
        read_file(
            settings,
            Dialect::Claude,
            &file.origin,
            |settings, foreign, root| {
                if let Some(node) = root.get("disableAllHooks") {
                    hooks_disabled_at =
                        node.flag()?.then_some(node.locate("disableAllHooks: true"));
                }
                apply_modes(foreign, root, file.enclosing, checker)?;
                apply_limits(foreign, root, checker)?;
                apply(settings, foreign, root, file.enclosing)
            },
        );
    }
    if let Some(key) = hooks_disabled_at {
        disable_hooks(settings, Dialect::Claude, &key, checker);
    }
}

fn apply(
    settings: &mut Settings,
    foreign: &mut ForeignSettings,
    root: &Node,
    enclosing: Option<&EnclosingFolder>,
) -> Read<()> {
    if let Some(permissions) = root.get("permissions") {
        let mut lists = dialect::rule_lists(&permissions)?;
        for list in &mut lists {
            remove_unanchored_globs(list, &mut settings.diagnostics);
            anchor_user_paths(list, &settings.env.project);
        }
        foreign.add_lists(lists, enclosing);
    }
    let mut implied = hidden_skills(root)?;
    implied.extend(sandbox_rules(root, &mut settings.diagnostics));
    foreign.add_lists(vec![RuleList::new(Order::Strictest, implied)], enclosing);
    if let Some(hooks) = root.optional("hooks", dialect::hooks)? {
        foreign.add_hooks(hooks.commands, enclosing);
        settings.diagnostics.extend(hooks.notes);
    }
    if let Some(names) = root.optional("disabledMcpjsonServers", Node::texts)? {
        for server in &mut settings.mcp {
            if names.contains(&server.name) && server.origin.path.ends_with(".mcp.json") {
                server.state = ServerState::Disabled;
            }
        }
    }
    settings.diagnostics.extend(misspelt_keys(root)?);
    Ok(())
}

fn apply_modes(
    foreign: &mut ForeignSettings,
    root: &Node,
    enclosing: Option<&EnclosingFolder>,
    checker: &mut TrustChecker,
) -> Read<()> {
    let Some(permissions) = root.get("permissions") else {
        return Ok(());
    };
    if let Some(node) = permissions.get("disableBypassPermissionsMode")
        && node.value != false
    {
        foreign.bypass_disabled_at = Some(node.origin());
    }
    if let Some(mut mode) = permissions.optional("defaultMode", dialect::permission_mode)? {
        // Only the user's own file can allow everything by default.
        if mode.value == PermissionMode::Bypass && mode.origin.owner != Owner::User {
            mode.value = PermissionMode::Default;
        }
        foreign.set_default_mode(mode, enclosing, checker);
    }
    Ok(())
}

fn apply_limits(
    foreign: &mut ForeignSettings,
    root: &Node,
    checker: &mut TrustChecker,
) -> Read<()> {
    if let Some(node) = root.get("allowedMcpServers") {
        foreign.allow_servers(&node, checker)?;
    }
    if let Some(node) = root.get("deniedMcpServers") {
        foreign.deny_servers(&node)?;
    }
    if let Some(node) = root.get("disableSkillShellExecution")
        && node.flag()?
    {
        foreign.skill_commands_disabled_at = Some(node.origin());
    }
    Ok(())
}

/// Removes the `allow` rules that Claude Code skips: a glob there must name one MCP server.
fn remove_unanchored_globs(list: &mut RuleList, diagnostics: &mut Vec<Diagnostic>) {
    let is_unanchored = |name: &ToolName| {
        let name = name.to_string();
        let server = name
            .strip_prefix("mcp__")
            .and_then(|rest| rest.split_once("__"));
        server.map_or(&name[..], |(server, _)| server).contains('*')
    };
    list.rules.retain(|rule| {
        let is_skipped = match &rule.tool {
            _ if rule.action != Action::Allow => false,
            ToolSelector::Any => true,
            ToolSelector::Kind(_) => false,
            ToolSelector::Named(names) => names.iter().any(is_unanchored),
        };
        if is_skipped {
            let message = format!(
                "Claude Code skips `{}` in `allow`, so it allows nothing",
                rule.tool
            );
            let hint = "name the tool, or one server, as in `mcp__files__*`";
            diagnostics.push(Diagnostic::new(Code::DeadRule, &rule.origin, message, hint));
        }
        !is_skipped
    });
}

/// In the user's file, Claude Code starts `/path` at that file's folder. A restriction also keeps
/// the meaning that its text has in a project.
fn anchor_user_paths(list: &mut RuleList, project: &Path) {
    for rule in &mut list.rules {
        let folder = rule.origin.dir();
        if rule.origin.owner != Owner::User || folder.starts_with(project) {
            continue;
        }
        let is_rooted =
            |path: &PathPattern| path.text().starts_with('/') && !path.text().starts_with("//");
        if let [Condition::Path(patterns)] = &mut rule.conditions[..]
            && let [pattern] = &patterns[..]
            && is_rooted(pattern)
        {
            let mut anchored = pattern.clone();
            anchored.start_at(folder, project);
            if rule.action == Action::Allow {
                patterns.clear();
            }
            patterns.push(anchored);
        }
    }
}

/// Returns a denial for each skill that `skillOverrides` hides from the model.
fn hidden_skills(root: &Node) -> Read<Vec<Rule>> {
    let mut rules = Vec::new();
    for skill in root
        .optional("skillOverrides", Node::entries)?
        .unwrap_or_default()
    {
        if skill.value == "off" || skill.value == "user-invocable-only" {
            let name = Condition::Argument("skill_name".to_owned(), vec![skill.key.to_owned()]);
            rules.push(bare_rule("Skill", Action::Deny, skill.origin()).when(name));
        }
    }
    Ok(rules)
}

/// Returns the rules that stand in for Claude Code's sandbox. greenroom's own confines only
/// writing, and by whole folders, so any finer limit makes every command ask.
fn sandbox_rules(root: &Node, diagnostics: &mut Vec<Diagnostic>) -> Vec<Rule> {
    let Some(sandbox) = root
        .get("sandbox")
        .filter(|node| *node.value_of("enabled") == true)
    else {
        return Vec::new();
    };
    let mut rules = Vec::new();
    if let Some(node) = sandbox.get("allowUnsandboxedCommands")
        && node.value == false
    {
        let leaves = Condition::Argument("unsandboxed".to_owned(), vec!["true".to_owned()]);
        rules.push(bare_rule("Bash", Action::Deny, node.origin()).when(leaves));
    }
    let mut limits = SANDBOX_LIMITS
        .iter()
        .filter_map(|(group, key)| sandbox.get(group)?.get(key));
    if let Some(limit) = limits.find(|limit| !limit.items().is_empty()) {
        let message = format!(
            "greenroom's sandbox has no `{}`, so every command asks",
            limit.key
        );
        let error = limit.error(&message, "nothing to do if you run this in Claude Code");
        diagnostics.push(error.diagnostic(Code::Unsupported));
        let mut rule = bare_rule("Bash", Action::Ask, limit.origin());
        rule.message = Some(message);
        rules.push(rule);
    }
    rules
}

fn bare_rule(tool: &str, action: Action, origin: Origin) -> Rule {
    Rule::new(dialect::selector(tool), action, origin)
}

/// Returns a warning for each key that is close to a supported one.
fn misspelt_keys(root: &Node) -> Read<Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    for entry in root.entries()? {
        // This is a real key, though it is close to `disabledMcpjsonServers`.
        if entry.key == "enabledMcpjsonServers" {
            continue;
        }
        let Some(intended) = nearest(entry.key, SUPPORTED_KEYS.iter().copied()) else {
            continue;
        };
        let was_read = root
            .entry(intended)
            .is_some_and(|read| read.key == entry.key);
        if !was_read {
            let message = format!("unknown key `{}` has no effect", entry.key);
            let error = entry.error(message, format!("did you mean `{intended}`?"));
            diagnostics.push(error.diagnostic(Code::MisspeltKey));
        }
    }
    Ok(diagnostics)
}
