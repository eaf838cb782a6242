//! Completion in the editor: keys, tools, agents and skills in the frontmatter, and `@file`
//! mentions anywhere.

use std::collections::HashSet;
use std::path::Path;

use crate::catalog::Catalog;
use crate::definition::{Action, Builtin};
use crate::dialect::{claude_tool_name, known_tool_names, offered_keys};
use crate::tui::shared::Shared;
use crate::tui::widget::{Field, Suggestions};

/// The characters that come before a word, in YAML or in prose.
const WORD_SEPARATORS: [char; 8] = [' ', '\t', '[', ',', '{', '"', '\'', '('];

/// A completion, and its description.
type Candidate<'a> = (String, &'a str);

/// Returns the part of a word that is before the cursor.
pub fn word_before_cursor(field: &Field) -> String {
    let before_cursor = field.before_cursor();
    let word = before_cursor.rsplit(WORD_SEPARATORS).next();
    word.unwrap_or_default().to_owned()
}

/// Returns the completions of the word before the cursor, in the file at `path`.
pub fn suggestions(field: &Field, path: &Path, shared: &Shared) -> Suggestions {
    let word = word_before_cursor(field);
    let lines_so_far = &field.text_area.lines()[..=field.text_area.cursor().0];
    let before_cursor = field.before_cursor();
    let before_word = before_cursor.strip_suffix(&word).unwrap_or_default();

    let candidates = if word.starts_with('@') {
        let files = shared.project_files.iter();
        files.map(|file| (format!("@{file}"), "")).collect()
    } else if !is_in_frontmatter(lines_so_far) {
        Vec::new()
    } else if before_word.is_empty() {
        keys(path, &shared.catalog)
    } else {
        let nearest_key = key_at_end(before_word);
        values(nearest_key, top_level_key(lines_so_far), &shared.catalog)
    };
    Suggestions::new(&word, &candidates)
}

/// Returns whether the lines open a frontmatter, and do not close it.
fn is_in_frontmatter(lines: &[String]) -> bool {
    let fences = lines.iter().filter(|line| line.trim_end() == "---");
    lines.first().is_some_and(|line| line.starts_with("---")) && fences.count() == 1
}

/// Returns the key of the last line that is not indented.
fn top_level_key(lines: &[String]) -> Option<&str> {
    let mut lines = lines.iter();
    let line = lines.rfind(|line| line.starts_with(char::is_alphabetic))?;
    let (key, _) = line.split_once(':')?;
    Some(key)
}

/// Returns `tool` for a text such as `- {tool: `.
fn key_at_end(text: &str) -> Option<&str> {
    let before_colon = text.trim_end().strip_suffix(':')?;
    before_colon.rsplit([' ', '{']).next()
}

fn keys(path: &Path, catalog: &Catalog) -> Vec<Candidate<'static>> {
    let Some(listing) = catalog.listing_at(path) else {
        return Vec::new();
    };
    let keys = offered_keys(listing.kind).iter();
    keys.map(|key| (format!("{key}: "), "")).collect()
}

/// Returns the values that fit after `nearest_key`, or else anywhere under `top_level_key`.
fn values<'c>(
    nearest_key: Option<&str>,
    top_level_key: Option<&str>,
    catalog: &'c Catalog,
) -> Vec<Candidate<'c>> {
    match (nearest_key, top_level_key) {
        (Some("action"), _) => {
            let actions = Action::ALL.iter();
            actions.map(|action| (action.to_string(), "")).collect()
        }
        (Some("tool"), _) | (_, Some("tools" | "allowed-tools" | "disallowedTools")) => {
            tools(catalog)
        }
        (Some("agent"), _) | (_, Some("agents")) => catalog
            .agents
            .usable()
            .map(|agent| (agent.name.clone(), agent.description.as_str()))
            .collect(),
        (_, Some("skills")) => catalog
            .skills
            .usable()
            .map(|skill| (skill.name.clone(), skill.description.as_str()))
            .collect(),
        _ => Vec::new(),
    }
}

/// Returns greenroom's own tool names, and then those that other dialects use.
fn tools(catalog: &Catalog) -> Vec<Candidate<'_>> {
    let mut names: Vec<&str> = Builtin::ALL.iter().map(|tool| tool.name()).collect();
    names.extend(catalog.tools.iter().map(|tool| tool.name.as_str()));
    names.extend(Builtin::ALL.iter().map(|tool| claude_tool_name(*tool)));
    for name in known_tool_names() {
        names.push(name);
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    names.iter().map(|name| (name.to_string(), "")).collect()
}
