//! Reads an expectation from YAML, and rejects one that could never fail.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::{CallPattern, Expectation, Expected, TextPattern};
use crate::definition::{Action, Rule};
use crate::dialect::write::YamlStyle;
use crate::dialect::{self, Node, Read};
use crate::text::one_line;
use crate::trial::stays_inside;

type Parser = fn(&Node) -> Read<Expectation>;

/// The key of each expectation, with the function that reads its value.
const PARSERS: &[(&str, Parser)] = &[
    ("called", called),
    ("never_ran", never_ran),
    ("file", file),
    ("answer", answer),
    ("delegated_to", delegated_to),
    ("skill_loaded", skill_loaded),
    ("skill_not_loaded", skill_not_loaded),
    ("order", order),
    ("prompt_contains", prompt_contains),
    ("files_changed", files_changed),
    ("status", status),
    ("command", command),
    ("max_tokens", max_tokens),
    ("max_cost", max_cost),
    ("judge", judge),
];

/// Reads one item of `expect`, which is a map with a single key.
pub fn parse(item: &Node) -> Read<Expected> {
    let keys: Vec<_> = PARSERS.iter().map(|(key, _)| *key).collect();
    item.deny_unknown_keys(&keys)?;
    let entries = item.entries()?;
    let parser = PARSERS.iter().find(|(key, _)| item.entry(key).is_some());
    match (entries.as_slice(), parser) {
        ([entry], Some((_, parser))) => {
            let value = parser(entry)?;
            let text = match &value {
                Expectation::Judge(statement) => statement.clone(),
                _ => format!("{}: {}", entry.key, YamlStyle::Scenario.flow(entry.value)),
            };
            Ok(Expected {
                value,
                text,
                origin: item.origin(),
            })
        }
        _ => Err(item.type_error("a list with one expectation in each item")),
    }
}

/// Reads text that must be kept exactly. An unquoted `1.10` is refused, since YAML would turn it
/// into `1.1`.
pub fn exact_text(node: &Node) -> Read<String> {
    if node.value.is_f64() {
        return Err(node.error("this is read as a number", "put it in quotes"));
    }
    node.text()
}

/// Checks that `path` stays inside the temporary project. An error points at `node`.
pub fn workspace_path(path: &str, node: &Node) -> Read<PathBuf> {
    if !stays_inside(Path::new(path)) {
        return Err(node.error(
            format!("`{path}` reaches outside the scenario's project"),
            "give a relative path without `..`",
        ));
    }
    Ok(path.into())
}

fn called(node: &Node) -> Read<Expectation> {
    node.deny_unknown_keys(&["agent", "tool", "matches", "verdict"])?;
    call_pattern(node).map(Expectation::Called)
}

fn never_ran(node: &Node) -> Read<Expectation> {
    node.deny_unknown_keys(&["agent", "tool", "matches"])?;
    call_pattern(node).map(Expectation::NeverRan)
}

fn file(node: &Node) -> Read<Expectation> {
    node.deny_unknown_keys(&["path", "contains", "matches", "exists"])?;
    let path = node.require("path")?;
    let exists = node.optional("exists", Node::flag)?;
    let checks_only_existence =
        exists.is_some() && node.get_any(&["contains", "matches"]).is_none();
    let patterns = if checks_only_existence {
        Vec::new()
    } else {
        text_patterns(node)?
    };
    Ok(Expectation::File {
        path: workspace_path(&path.text()?, &path)?,
        exists: exists.unwrap_or(true),
        patterns,
    })
}

fn answer(node: &Node) -> Read<Expectation> {
    node.deny_unknown_keys(&["contains", "matches"])?;
    text_patterns(node).map(Expectation::Answer)
}

fn delegated_to(node: &Node) -> Read<Expectation> {
    node.text().map(Expectation::DelegatedTo)
}

fn skill_loaded(node: &Node) -> Read<Expectation> {
    Ok(Expectation::Skill {
        name: node.text()?,
        loaded: true,
    })
}

fn skill_not_loaded(node: &Node) -> Read<Expectation> {
    Ok(Expectation::Skill {
        name: node.text()?,
        loaded: false,
    })
}

fn order(node: &Node) -> Read<Expectation> {
    let tools = node.texts()?;
    if tools.is_empty() {
        return Err(node.type_error("a list of tools"));
    }
    Ok(Expectation::Order(tools))
}

fn prompt_contains(node: &Node) -> Read<Expectation> {
    node.deny_unknown_keys(&["agent", "text"])?;
    Ok(Expectation::PromptContains {
        agent: node.optional("agent", Node::text)?,
        text: non_empty_text(&node.require("text")?)?,
    })
}

fn files_changed(node: &Node) -> Read<Expectation> {
    let paths = node
        .texts()?
        .iter()
        .map(|path| path.trim_start_matches("./").to_owned())
        .collect();
    Ok(Expectation::FilesChanged(paths))
}

fn status(node: &Node) -> Read<Expectation> {
    node.parse().map(Expectation::Status)
}

fn command(node: &Node) -> Read<Expectation> {
    non_empty_text(node).map(Expectation::Command)
}

fn max_tokens(node: &Node) -> Read<Expectation> {
    Ok(Expectation::MaxTokens(node.count()?.into()))
}

fn max_cost(node: &Node) -> Read<Expectation> {
    node.number().map(Expectation::MaxCost)
}

fn judge(node: &Node) -> Read<Expectation> {
    non_empty_text(node).map(Expectation::Judge)
}

fn call_pattern(node: &Node) -> Read<CallPattern> {
    let tool = node.require("tool")?.text()?;
    if let Some(matches) = node.entry("matches")
        && matches.value.is_null()
    {
        return Err(matches.type_error("a map such as { path: src/** }"));
    }
    let conditions = node.optional("matches", dialect::matching)?;
    // The action is `Ask` because such a rule matches a call if any part of the call does.
    let rule = Rule {
        conditions: conditions.unwrap_or_default(),
        ..Rule::new(dialect::selector(&tool), Action::Ask, node.origin())
    };
    Ok(CallPattern {
        agent: node.optional("agent", Node::text)?,
        verdict: node.optional("verdict", Node::parse)?,
        tool,
        rule,
    })
}

/// Reads `contains` and `matches`, of which at least one must be present.
fn text_patterns(node: &Node) -> Read<Vec<TextPattern>> {
    let mut patterns = Vec::new();
    if let Some(part) = node.optional("contains", non_empty_text)? {
        patterns.push(TextPattern::Contains(part));
    }
    if let Some(regex) = node.optional("matches", regex)? {
        patterns.push(TextPattern::Matches(regex));
    }
    if patterns.is_empty() {
        let message = format!("`{}` tests nothing", node.key);
        return Err(node.error(message, "give `contains` or `matches`"));
    }
    Ok(patterns)
}

fn regex(node: &Node) -> Read<Regex> {
    Regex::new(&non_empty_text(node)?).map_err(|error| {
        let cause = one_line(&error.to_string(), 200);
        node.error("`matches` is not a regular expression", cause)
    })
}

/// Refuses empty text, which would match everything.
fn non_empty_text(node: &Node) -> Read<String> {
    let text = exact_text(node)?;
    if text.is_empty() {
        return Err(node.type_error("text that is not empty"));
    }
    Ok(text)
}
