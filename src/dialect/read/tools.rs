//! Reads a list of tools.
//!
//! It can be a list of names or of modules, one string such as `Read, Bash(git log:*)`, or
//! OpenCode's map of names to booleans.

use serde_json::Value;

use super::modules::module;
use super::rules::{scope_condition, selector, split_scope};
use crate::definition::{Builtin, Condition, Located, Module, ToolName, ToolSelector};
use crate::dialect::document::{Node, Read};
use crate::dialect::keys::same_key;
use crate::dialect::opencode::EDIT_TOOLS;
use crate::dialect::tool_names::tool_names;

const SEPARATORS: [char; 5] = [',', ';', '|', '，', '、'];
const NEGATIONS: &[&str] = &["except", "but", "not", "no", "without"];

/// A list of tools, with what its items say besides their names.
#[derive(Default)]
pub struct ToolList {
    /// All the tools that are listed, in any form.
    pub names: Vec<ToolName>,
    pub modules: Vec<Module>,
    /// The tools that a map sets to false.
    pub removed: Vec<ToolName>,
    /// The tools that are listed only with parentheses, and the calls that those cover.
    pub scopes: Vec<(ToolSelector, Vec<Condition>)>,
    /// The tools that are listed without parentheses.
    pub unscoped: Vec<ToolSelector>,
    /// The agents in `Task(a, b)`.
    pub agents: Vec<Located<String>>,
}

pub fn tool_list(node: &Node) -> Read<ToolList> {
    if node.value.is_object() && node.get("module").is_none() {
        return tool_map(node);
    }
    let mut list = ToolList::default();
    for item in node.items() {
        match item.value {
            Value::Object(_) => list.add_module(module(&item)?),
            Value::String(text) if node.value.is_array() && !text.contains(SEPARATORS) => {
                list.add(text, &item)?;
            }
            Value::String(text) => {
                for word in tool_words(text, &item)? {
                    list.add(word, &item)?;
                }
            }
            _ => return Err(item.type_error("a list of tool names")),
        }
    }
    list.scopes
        .retain(|(tool, _)| !list.unscoped.contains(tool));
    Ok(list)
}

/// Returns the words of a list of tools as they are written, such as `Bash(git log:*)`.
pub fn written_tools(list: &Value) -> Vec<&str> {
    let items = list
        .as_array()
        .map_or(std::slice::from_ref(list), Vec::as_slice);
    let mut words = Vec::new();
    for text in items.iter().filter_map(Value::as_str) {
        for piece in split_outside_parentheses(text) {
            let word = piece.trim().trim_matches(['"', '\'', '[', ']']);
            if !word.is_empty() {
                words.push(word);
            }
        }
    }
    words
}

impl ToolList {
    fn add_module(&mut self, module: Module) {
        self.names.extend(tool_names(&module.id));
        self.modules.push(module);
    }

    /// Adds `Tool` or `Tool(scope)`, which was written in `node`.
    fn add(&mut self, word: &str, node: &Node) -> Read<()> {
        match split_scope(word, node)? {
            ("none" | "None", None) => {}
            (name, None) if name.starts_with("tool-") => {
                self.add_module(Module::new(name, node.origin()));
            }
            (name, None) => {
                let names = tool_names(name);
                self.names.extend_from_slice(&names);
                self.unscoped.push(ToolSelector::Named(names));
            }
            (name, Some(scope)) => self.add_scoped(name, scope, node)?,
        }
        Ok(())
    }

    fn add_scoped(&mut self, name: &str, scope: &str, node: &Node) -> Read<()> {
        let names = tool_names(name);
        self.names.extend_from_slice(&names);
        if names == [ToolName::Builtin(Builtin::Task)] {
            for agent in scope.split(',') {
                self.agents.push(node.locate(agent.trim().to_owned()));
            }
            return Ok(());
        }
        let condition = scope_condition(&selector(name), scope, node)?;
        let tool = ToolSelector::Named(names);
        match self.scopes.iter_mut().find(|(known, _)| *known == tool) {
            Some((_, conditions)) => conditions.push(condition),
            None => self.scopes.push((tool, vec![condition])),
        }
        Ok(())
    }
}

/// Reads a map of names to booleans. Tools that it does not name are on, unless `*` is false.
fn tool_map(node: &Node) -> Read<ToolList> {
    let mut list = ToolList::default();
    let mut others_are_on = true;
    // In OpenCode, the last of the tools that change files decides for all of them.
    let mut can_edit = true;
    for entry in node.entries()? {
        let is_on = entry.flag()?;
        if entry.key == "*" {
            others_are_on = is_on;
        } else if is_on {
            list.names.extend(tool_names(entry.key));
        } else {
            list.removed.extend(tool_names(entry.key));
        }
        if EDIT_TOOLS.contains(&entry.key) {
            can_edit = is_on;
        }
    }
    if !can_edit {
        let editors = [Builtin::WriteFile, Builtin::EditFile].map(ToolName::Builtin);
        list.removed.retain(|name| !editors.contains(name));
        list.removed.extend(editors);
    }
    if others_are_on {
        list.names.push(ToolName::All);
    }
    Ok(list)
}

/// Splits the string in `node` into one word for each tool.
fn tool_words<'t>(text: &'t str, node: &Node) -> Read<Vec<&'t str>> {
    if same_key(text.trim(), "all tools") {
        return Ok(vec!["*"]);
    }
    let mut words = Vec::new();
    for piece in split_outside_parentheses(text) {
        let word = piece.trim().trim_matches(['"', '\'', '`', '[', ']']);
        // In a sentence such as "all except Bash", the names would be read as granted.
        if NEGATIONS.contains(&word.to_lowercase().as_str()) {
            let message = format!(
                "`{}` says \"{word}\", which a list cannot express",
                node.key
            );
            return Err(node.error(message, "list the tools, or use `disallowedTools`"));
        }
        if !matches!(word, "" | "-" | "and") {
            words.push(word);
        }
    }
    Ok(words)
}

/// Splits at the separators and spaces that are outside parentheses.
fn split_outside_parentheses(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    for (offset, character) in text.char_indices() {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        // Only the first of several spaces splits, and none before a parenthesis: in
        // `Bash (git *)` that still limits the tool.
        let is_splitting_space = character.is_whitespace()
            && !text[..offset].ends_with(char::is_whitespace)
            && !text[offset..].trim_start().starts_with('(');
        if depth == 0 && (is_splitting_space || SEPARATORS.contains(&character)) {
            pieces.push(&text[start..offset]);
            start = offset + character.len_utf8();
        }
    }
    pieces.push(&text[start..]);
    pieces
}
