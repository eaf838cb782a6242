//! Reads what Codex's `.rules` files forbid. Nothing here allows a command.
//!
//! Such a file is a Starlark program that calls `prefix_rule`. greenroom does not run it, and reads
//! only calls whose `pattern` and `decision` are written out. Any other makes every command ask.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::rules::{command_condition, selector};
use crate::definition::{Action, Order, Origin, Rule, RuleList};

/// The most commands into which the alternatives of one pattern are expanded.
const MAX_COMMANDS: usize = 1_000;

static CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[^#\n]*\bprefix_rule\s*\("));
static DECISION: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?m)^[^#\n]*?\bdecision\s*=\s*(\S+)"#));
static PATTERN: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[^#\n]*?\bpattern\s*=\s*(\[(?:[^\[\]]|\[[^\[\]]*\])*\])\s*[,)]"));

/// One position of a pattern.
#[derive(Deserialize)]
#[serde(untagged)]
enum Word {
    One(String),
    AnyOf(Vec<String>),
}

/// Reads the rules in `text`, which is the file at `origin`.
pub fn command_rules(text: &str, origin: &Origin) -> RuleList {
    let mut rules = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    let mut calls = CALL.find_iter(text).peekable();
    while let Some(call) = calls.next() {
        line += text[counted..call.start()].matches('\n').count() as u32;
        counted = call.start();
        let end = calls.peek().map_or(text.len(), |next| next.start());
        rules.extend(rule(&text[call.end()..end], origin.at_line(line)));
    }
    RuleList::new(Order::Strictest, rules)
}

/// Reads the arguments of one call. Returns `None` if it allows, which is the default.
fn rule(arguments: &str, origin: Origin) -> Option<Rule> {
    let decision = DECISION.captures(arguments)?;
    let action = match decision[1].trim_matches(['"', '\'', ',', ')']) {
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
