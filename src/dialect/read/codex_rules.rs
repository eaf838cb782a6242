//! Reads what Codex's configuration and `.rules` files forbid. Nothing here allows a command.
//!
//! A `.rules` file is a Starlark program that calls `prefix_rule`. greenroom does not run it, and reads
//! only calls whose `pattern` and `decision` are written out. Any other makes every command ask.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::rules::{command_condition, selector};
use crate::definition::{Action, Order, Origin, Rule, RuleList};
use crate::dialect::document::Node;
use crate::text::count_newlines;

/// The keys that [`config_rules`] reads.
pub const CONFIG_KEYS: &[&str] = &["default_permissions", "web_search"];

/// The most commands into which the alternatives of one pattern are expanded.
const MAX_COMMANDS: usize = 1_000;

/// A list of words, and of lists of words.
const LIST: &str = r"\[(?:[^\[\]]|\[[^\[\]]*\])*\]";

static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|#.*"#));
static CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(?:prefix|network)_rule\s*\("));
static NAMED_DECISION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?:^|,)\s*decision\s*=\s*([^,)]+)"));
/// The second argument, if it has no name.
static UNNAMED_DECISION: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"^\s*(?:{LIST}|[^,=\[)]+(?:{LIST})?)\s*,\s*([^\s,=)][^,=)]*)[,)]"
    ))
});
/// Arguments that are unpacked from a variable, which may hold a decision.
static UNPACKED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|,)\s*(\*+\w+)"));
static PATTERN: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!(r"(?:^|\bpattern\s*=)\s*({LIST})\s*[,)]")));

/// One position of a pattern.
#[derive(Deserialize)]
#[serde(untagged)]
enum Word {
    One(String),
    AnyOf(Vec<String>),
}

/// Reads what `config.toml`, or an agent's layer of it, takes away apart from `sandbox_mode`.
pub fn config_rules(root: &Node) -> RuleList {
    let mut rules = Vec::new();
    let mut add = |tool: &str, action, node: &Node| {
        let mut rule = Rule::new(selector(tool), action, node.origin());
        rule.message = Some(format!("`{}` is {}", node.key, node.value));
        rules.push(rule);
    };
    if let Some(node) = root.get("web_search")
        && node.value == "disabled"
    {
        add("web_search", Action::Deny, &node);
    }
    if let Some(node) = root.get("features").and_then(|all| all.get("shell_tool"))
        && node.value == false
    {
        add("bash", Action::Deny, &node);
    }
    if let Some(node) = root.get("default_permissions") {
        match node.value.as_str().unwrap_or_default() {
            ":workspace" | ":danger-full-access" => {}
            ":read-only" => {
                add("write", Action::Deny, &node);
                add("bash", Action::Ask, &node);
            }
            // Such a profile limits paths and domains in ways that greenroom's sandbox cannot.
            _ => {
                for tool in ["read", "write", "bash"] {
                    add(tool, Action::Ask, &node);
                }
            }
        }
    }
    RuleList::new(Order::Strictest, rules)
}

/// Reads the rules in `text`, which is the file at `origin`.
pub fn command_rules(text: &str, origin: &Origin) -> RuleList {
    let text = &*STRING_OR_COMMENT.replace_all(text, "$1");
    let mut rules = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    let mut calls = CALL.find_iter(text).peekable();
    while let Some(call) = calls.next() {
        line += count_newlines(&text[counted..call.start()]);
        counted = call.start();
        let end = calls.peek().map_or(text.len(), |next| next.start());
        rules.extend(rule(&text[call.end()..end], origin.at_line(line)));
    }
    RuleList::new(Order::Strictest, rules)
}

/// Reads the arguments of one call. Returns `None` if it allows, which is the default.
fn rule(arguments: &str, origin: Origin) -> Option<Rule> {
    let decision = [&NAMED_DECISION, &UNNAMED_DECISION, &UNPACKED]
        .iter()
        .find_map(|form| form.captures(arguments))?;
    let action = match decision[1].trim().trim_matches(['"', '\'']) {
        "allow" => return None,
        "forbidden" => Action::Deny,
        _ => Action::Ask,
    };
    let Some(commands) = commands(arguments) else {
        let mut rule = Rule::new(selector("bash"), Action::Ask, origin);
        rule.message = Some("greenroom cannot tell which commands this rule means".to_owned());
        return Some(rule);
    };
    Some(Rule::new(selector("bash"), action, origin).when(command_condition(&commands)))
}

fn commands(arguments: &str) -> Option<Vec<String>> {
    let source = PATTERN.captures(arguments)?.get(1)?.as_str();
    // A list of strings is written the same in YAML.
    let pattern: Vec<Word> = serde_yaml::from_str(source).ok()?;
    let mut commands = vec![String::new()];
    for word in pattern {
        let choices = match word {
            Word::One(word) => vec![word],
            Word::AnyOf(words) => words,
        };
        let mut longer = Vec::new();
        for choice in choices {
            // Without quotes it is a variable.
            if !source.contains(&format!("\"{choice}\""))
                && !source.contains(&format!("'{choice}'"))
            {
                return None;
            }
            let quoted = shlex::try_quote(&choice).ok()?;
            longer.extend(commands.iter().map(|start| format!("{start}{quoted} ")));
            if longer.len() > MAX_COMMANDS {
                return None;
            }
        }
        commands = longer;
    }
    Some(commands.into_iter().map(|start| start + "*").collect())
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
