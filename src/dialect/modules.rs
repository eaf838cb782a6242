//! Amplifier's module lists, and the rules that the configuration of a built-in module amounts to.

use serde_json::Value;

use super::handler::unknown_key;
use super::rules::selector;
use super::sheet::{Flaw, Node, Read};
use super::tools::tool_names;
use crate::definition::{
    Action, Code, Condition, Diagnostic, HookModule, Module, Order, Rule, RuleList, Setting,
    ToolName, ToolSelector,
};
use crate::text::{nearest, suggest};

/// A name, or `{module, source?, config?}`.
pub fn module(node: &Node) -> Read<Module> {
    if !node.value.is_object() {
        return Ok(Module::new(node.text()?, node.origin()));
    }
    let mut module = Module::new(node.need("module")?.text()?, node.origin());
    module.source = node
        .get("source")
        .and_then(|source| source.located_text().ok());
    for entry in node.maybe("config", Node::entries)?.unwrap_or_default() {
        let setting = Setting {
            value: entry.value.clone(),
            shown: entry.value.clone(),
            origin: entry.origin(),
            overrides: None,
        };
        module.config.insert(entry.key.to_owned(), setting);
    }
    let lists = [
        "allowed_read_paths",
        "allowed_write_paths",
        "denied_write_paths",
        "allowed_domains",
        "blocked_domains",
        "allowed_commands",
        "denied_commands",
    ];
    for list in node
        .get("config")
        .iter()
        .flat_map(|config| lists.iter().filter_map(|key| config.get(key)))
    {
        list.texts()?;
    }
    approval_rules(&module)?;
    Ok(module)
}

/// Warns of the keys that have no effect in the entry of a built-in module that can restrict.
pub fn unsupported_keys(node: &Node) -> Vec<Diagnostic> {
    let id = node.value["module"].as_str().unwrap_or_default();
    let honoured: &[&str] = match id {
        "tool-filesystem" => &[
            "allowed_read_paths",
            "allowed_write_paths",
            "denied_write_paths",
        ],
        "tool-bash" => &["allowed_commands", "denied_commands", "timeout"],
        "tool-web" => &["allowed_domains", "blocked_domains"],
        "tool-mcp" => &["servers"],
        "hooks-approval" => &["rules", "patterns", "require_approval"],
        _ if is_builtin_tool_module(id) => &[],
        _ => return Vec::new(),
    };
    let mut flaws = Vec::from_iter(unknown_key(node, &[&["module", "source", "config"]]));
    let config = node.get("config").and_then(|config| config.entries().ok());
    for entry in config.unwrap_or_default() {
        if !honoured.contains(&entry.key) && may_restrict(&entry, honoured) {
            let message = format!("`{}` is not supported", entry.key);
            let hint = suggest(entry.key, honoured.iter().copied(), "use `permissions`");
            flaws.push(entry.flaw(message, hint));
        } else if id == "hooks-approval" && entry.key == "rules" {
            for rule in entry.items() {
                flaws.extend(unknown_key(&rule, &[&["pattern", "action"]]));
            }
        }
    }
    let diagnostic = |mut flaw: Flaw| {
        flaw.message += &format!(" in `{id}`, and has no effect");
        flaw.diagnostic(Code::Unsupported)
    };
    flaws.into_iter().map(diagnostic).collect()
}

/// Whether a key of a module's configuration reads like a limit, or like one of `honoured`.
fn may_restrict(entry: &Node, honoured: &[&str]) -> bool {
    const PARTS: &[&str] = &[
        "allow",
        "deny",
        "denied",
        "block",
        "exclude",
        "approval",
        "safe",
        "sandbox",
        "restrict",
        "read_only",
        "readonly",
        "working_dir",
        "cwd",
        "enabled",
        "disabled",
    ];
    let key = entry.key.to_lowercase();
    if key == "default_action" {
        return entry.value == "deny";
    }
    PARTS.iter().any(|part| key.contains(part)) || nearest(&key, honoured.iter().copied()).is_some()
}

pub fn module_list(node: &Node) -> Read<Vec<Module>> {
    node.items().iter().map(module).collect()
}

pub fn is_builtin_tool_module(id: &str) -> bool {
    id == "tool-mcp"
        || (id.starts_with("tool-") && matches!(tool_names(id)[..], [ToolName::Builtin(_), ..]))
}

/// The rules of `hooks-approval`; for any other module, none.
pub fn approval_rules(module: &Module) -> Read<Option<RuleList>> {
    if !module.is_hook(HookModule::Approval) {
        return Ok(None);
    }
    let mut rules = Vec::new();
    let unreadable = |setting: &Setting, wanted: &str| Flaw {
        origin: setting.origin.clone(),
        message: format!("`hooks-approval` needs {wanted}"),
        hint: format!("found {}", setting.shown),
    };
    if let Some(setting) = module.config.get("rules") {
        let failure = || unreadable(setting, "`rules` as a list of {pattern, action}");
        for entry in setting.value.as_array().ok_or_else(failure)? {
            let action = match entry["action"].as_str() {
                Some("auto_approve" | "allow") => Action::Allow,
                Some("auto_deny" | "deny") => Action::Deny,
                Some("ask" | "require_approval") => Action::Ask,
                _ => return Err(failure()),
            };
            let pattern = entry["pattern"].as_str().ok_or_else(failure)?.to_owned();
            let rule = Rule::new(selector("bash"), action, setting.origin.clone())
                .when(Condition::Command(vec![pattern]));
            rules.push(Rule {
                message: entry["description"].as_str().map(str::to_owned),
                ..rule
            });
        }
    }
    for key in ["patterns", "require_approval"] {
        let Some(setting) = module.config.get(key) else {
            continue;
        };
        let ask = |tool| Rule {
            inherit: true,
            ..Rule::new(tool, Action::Ask, setting.origin.clone())
        };
        match (&setting.value, module.texts(key)) {
            (Value::Bool(false) | Value::Null, _) => {}
            (Value::Bool(true), _) => rules.push(ask(ToolSelector::Any)),
            (Value::Array(items), Some(words)) if items.len() != words.value.len() => {
                return Err(unreadable(setting, "a list of words"));
            }
            (_, Some(words)) if key == "patterns" => {
                rules.push(ask(ToolSelector::Any).when(Condition::Word(words.value)))
            }
            (_, Some(tools)) => rules.extend(tools.value.iter().map(|tool| ask(selector(tool)))),
            (_, None) => return Err(unreadable(setting, "a list of words")),
        }
    }
    Ok(Some(RuleList {
        order: Order::First,
        rules,
        module: Some(HookModule::Approval.name()),
    }))
}
