//! Reads Amplifier's modules, and the rules that the configuration of `hooks-approval` amounts to.

use serde_json::Value;

use super::handler::unknown_key;
use super::rules::selector;
use crate::definition::{
    Action, Code, Condition, Diagnostic, HookModule, Module, Order, Rule, RuleList, Setting,
    ToolName, ToolSelector,
};
use crate::dialect::document::{Node, Read, ValueError};
use crate::dialect::tool_names::tool_names;
use crate::text::{nearest, suggest};

/// The configuration keys that restrict a tool, and so must be readable as lists of text.
const RESTRICTING_LISTS: &[&str] = &[
    "allowed_read_paths",
    "allowed_write_paths",
    "denied_write_paths",
    "allowed_domains",
    "blocked_domains",
    "allowed_commands",
    "denied_commands",
];

/// The words that suggest that an unknown configuration key is meant to restrict.
const RESTRICTING_WORDS: &[&str] = &[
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

/// Reads a module's name, or `{module, source, config}`.
pub fn module(node: &Node) -> Read<Module> {
    if !node.value.is_object() {
        return Ok(Module::new(node.text()?, node.origin()));
    }
    let mut module = Module::new(node.require("module")?.text()?, node.origin());
    if let Some(source) = node.get("source") {
        module.source = source.located_text().ok();
    }
    if let Some(config) = node.get("config") {
        for entry in config.entries()? {
            module.config.insert(entry.key.to_owned(), setting(&entry));
        }
        for key in RESTRICTING_LISTS {
            config.optional(key, Node::texts)?;
        }
    }
    // The rules are built again when the module is used. This reports their errors with the file.
    approval_rules(&module)?;
    Ok(module)
}

/// Returns a value as an entry of a module's configuration.
pub fn setting(node: &Node) -> Setting {
    Setting {
        value: node.value.clone(),
        shown: node.value.clone(),
        origin: node.origin(),
        overrides: None,
    }
}

/// Returns whether greenroom itself provides the tools of the module `id`.
pub fn is_builtin_tool_module(id: &str) -> bool {
    id == "tool-mcp"
        || (id.starts_with("tool-") && matches!(tool_names(id)[..], [ToolName::Builtin(_), ..]))
}

/// Warns of the keys that have no effect in the entry of a built-in module that can restrict.
pub fn unsupported_keys(node: &Node) -> Vec<Diagnostic> {
    let id = node.value["module"].as_str().unwrap_or_default();
    let Some(supported) = supported_config_keys(id) else {
        return Vec::new();
    };
    let mut errors = Vec::new();
    errors.extend(unknown_key(node, &[&["module", "source", "config"]]));
    let config = node.get("config").and_then(|config| config.entries().ok());
    for entry in config.unwrap_or_default() {
        if !supported.contains(&entry.key) && may_restrict(&entry, supported) {
            let message = format!("`{}` is not supported", entry.key);
            let hint = suggest(entry.key, supported.iter().copied(), "use `permissions`");
            errors.push(entry.error(message, hint));
        } else if id == "hooks-approval" && entry.key == "rules" {
            for rule in entry.items() {
                errors.extend(unknown_key(&rule, &[&["pattern", "action"]]));
            }
        }
    }
    let mut diagnostics = Vec::new();
    for mut error in errors {
        error.message += &format!(" in `{id}`, and has no effect");
        diagnostics.push(error.diagnostic(Code::Unsupported));
    }
    diagnostics
}

/// Returns the rules of `hooks-approval`, or `None` for any other module.
pub fn approval_rules(module: &Module) -> Read<Option<RuleList>> {
    if !module.is_hook(HookModule::Approval) {
        return Ok(None);
    }
    let mut rules = Vec::new();
    if let Some(setting) = module.config.get("rules") {
        let expected = "`rules` as a list of {pattern, action}";
        rules = command_rules(setting).ok_or_else(|| approval_error(setting, expected))?;
    }
    for key in ["patterns", "require_approval"] {
        rules.extend(ask_rules(module, key)?);
    }
    Ok(Some(RuleList {
        order: Order::First,
        rules,
        module: Some(HookModule::Approval.name()),
    }))
}

/// Returns the configuration keys that a module honours, if it is built in and can restrict.
fn supported_config_keys(id: &str) -> Option<&'static [&'static str]> {
    match id {
        "tool-filesystem" => Some(&[
            "allowed_read_paths",
            "allowed_write_paths",
            "denied_write_paths",
        ]),
        "tool-bash" => Some(&["allowed_commands", "denied_commands", "timeout"]),
        "tool-web" => Some(&["allowed_domains", "blocked_domains"]),
        "tool-mcp" => Some(&["servers"]),
        "hooks-approval" => Some(&["rules", "patterns", "require_approval"]),
        other if is_builtin_tool_module(other) => Some(&[]),
        _ => None,
    }
}

/// Returns whether a configuration key reads like a restriction, or like one of `supported`.
fn may_restrict(entry: &Node, supported: &[&str]) -> bool {
    let key = entry.key.to_lowercase();
    if key == "default_action" {
        return entry.value == "deny";
    }
    RESTRICTING_WORDS.iter().any(|word| key.contains(word))
        || nearest(&key, supported.iter().copied()).is_some()
}

/// Reads a list of `{pattern, action}` for shell commands. Returns `None` if it is anything else.
fn command_rules(setting: &Setting) -> Option<Vec<Rule>> {
    let mut rules = Vec::new();
    for entry in setting.value.as_array()? {
        let action = match entry["action"].as_str()? {
            "auto_approve" | "allow" => Action::Allow,
            "auto_deny" | "deny" => Action::Deny,
            "ask" | "require_approval" => Action::Ask,
            _ => return None,
        };
        let pattern = entry["pattern"].as_str()?.to_owned();
        let mut rule = Rule::new(selector("bash"), action, setting.origin.clone());
        rule.message = entry["description"].as_str().map(str::to_owned);
        rules.push(rule.when(Condition::Command(vec![pattern])));
    }
    Some(rules)
}

/// Reads `patterns`, the words that make a call ask, or `require_approval`, the tools that ask.
/// Either can be `true`, for all calls.
fn ask_rules(module: &Module, key: &str) -> Read<Vec<Rule>> {
    let Some(setting) = module.config.get(key) else {
        return Ok(Vec::new());
    };
    let ask = |tool| Rule {
        inherit: true,
        ..Rule::new(tool, Action::Ask, setting.origin.clone())
    };
    let error = || approval_error(setting, "a list of words");
    let words = match &setting.value {
        Value::Bool(false) | Value::Null => return Ok(Vec::new()),
        Value::Bool(true) => return Ok(vec![ask(ToolSelector::Any)]),
        _ => module.texts(key).ok_or_else(error)?.value,
    };
    // `Module::texts` skips the items that are not text.
    if let Value::Array(items) = &setting.value
        && items.len() != words.len()
    {
        return Err(error());
    }
    if key == "patterns" {
        Ok(vec![ask(ToolSelector::Any).when(Condition::Word(words))])
    } else {
        Ok(words.iter().map(|tool| ask(selector(tool))).collect())
    }
}

fn approval_error(setting: &Setting, expected: &str) -> ValueError {
    ValueError {
        origin: setting.origin.clone(),
        message: format!("`hooks-approval` needs {expected}"),
        hint: format!("found {}", setting.shown),
    }
}
