//! The one table of tool names, and the reading of tool lists.

use serde_json::Value;

use super::keys::same_key;
use super::modules::module;
use super::rules::{scope_condition, selector};
use super::sheet::{Node, Read};
use crate::definition::Builtin::{self, *};
use crate::definition::{Condition, Located, Module, ToolName, ToolSelector};

const READING: &[Builtin] = &[ReadFile, ListDir];
const SEARCHING: &[Builtin] = &[Grep, Glob, ListDir];
const WRITING: &[Builtin] = &[WriteFile, EditFile];
const WEB: &[Builtin] = &[WebFetch, WebSearch];

/// Letter case, `-` and `_` do not count, so `read_file` is also `readFile`.
const TABLE: &[(&[Builtin], &[&str])] = &[
    (
        &[ReadFile],
        &[
            "Read",
            "read_file",
            "view",
            "read_many_files",
            "NotebookRead",
        ],
    ),
    (
        &[WriteFile],
        &[
            "Write",
            "write_file",
            "create",
            "create_file",
            "createDirectory",
        ],
    ),
    (
        &[EditFile],
        &[
            "Edit",
            "edit_file",
            "MultiEdit",
            "replace",
            "patch",
            "replace_string_in_file",
            "multi_replace_string_in_file",
            "insert_edit_into_file",
            "str_replace",
        ],
    ),
    (WRITING, &["editFiles", "apply_patch", "tool-apply-patch"]),
    (&[ListDir], &["list_dir", "LS", "list", "list_directory"]),
    (&[Glob], &["Glob", "file_search", "find_files"]),
    (
        &[Grep],
        &["Grep", "grep_search", "textSearch", "search_file_content"],
    ),
    (
        &[Grep, Glob],
        &["codebase", "semantic_search", "tool-search"],
    ),
    (SEARCHING, &["search"]),
    (
        &[Bash],
        &[
            "Bash",
            "shell",
            "execute",
            "terminal",
            "run_in_terminal",
            "run_shell_command",
            "runCommands",
            "tool-bash",
        ],
    ),
    (&[WebFetch], &["web_fetch", "fetch", "fetch_webpage"]),
    (&[WebSearch], &["web_search", "google_web_search"]),
    (WEB, &["web", "tool-web"]),
    (
        &[Todo],
        &[
            "todo",
            "todos",
            "TodoWrite",
            "TodoRead",
            "write_todos",
            "manage_todo_list",
            "tool-todo",
        ],
    ),
    (
        &[AskUser],
        &["ask_user", "AskUserQuestion", "askQuestions", "question"],
    ),
    (
        &[Task],
        &[
            "Task",
            "agent",
            "delegate",
            "runSubagent",
            "custom-agent",
            "tool-task",
            "tool-delegate",
        ],
    ),
    (
        &[LoadSkill],
        &["load_skill", "Skill", "activate_skill", "tool-skills"],
    ),
    (&[Check], &["check"]),
    (
        &[ReadFile, WriteFile, EditFile, ListDir],
        &["tool-filesystem", "filesystem"],
    ),
];

/// VS Code's tool sets, whose members are written `edit/createFile`.
const CATEGORIES: &[&str] = &[
    "read",
    "search",
    "edit",
    "execute",
    "web",
    "agent",
    "todo",
    "vscode",
    "runCommands",
    "runTasks",
    "browser",
];

const SEPARATORS: [char; 5] = [',', ';', '|', '，', '、'];

/// A tool list, with what its items say beyond their names.
#[derive(Default)]
pub struct ToolList {
    pub names: Vec<ToolName>,
    pub modules: Vec<Module>,
    /// From a map: those set to false.
    pub removed: Vec<ToolName>,
    /// Tools that are listed only with something in parentheses.
    pub scopes: Vec<(ToolSelector, Vec<Condition>)>,
    /// The items without parentheses, as selectors.
    pub unscoped: Vec<ToolSelector>,
    /// `Task(a, b)`.
    pub agents: Vec<Located<String>>,
}

pub fn known_tool_names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().flat_map(|(_, names)| *names).copied()
}

/// What a name stands for. One that the table lacks may still be a custom tool or an MCP server.
pub fn tool_names(name: &str) -> Vec<ToolName> {
    let name = name.trim().trim_start_matches('#');
    let builtins = match name {
        "*" | "all" | "All" | "ALL" => return vec![ToolName::All],
        "tool-mcp" | "mcp_*" => return vec![ToolName::Other("mcp__*".to_owned())],
        // In lower case these are VS Code's sets; capitalised, Claude Code's single tools.
        "read" => Some(READING),
        "edit" => Some(WRITING),
        _ => TABLE
            .iter()
            .find(|(_, names)| names.iter().any(|known| same_key(known, name)))
            .map(|(builtins, _)| *builtins),
    };
    if let Some(builtins) = builtins {
        return builtins.iter().copied().map(ToolName::Builtin).collect();
    }
    let other = match (name.rsplit_once('/'), name.strip_prefix("mcp__")) {
        (Some((set, member)), _) if CATEGORIES.contains(&set) => {
            let found = tool_names(if member == "*" { set } else { member });
            if matches!(found[..], [ToolName::Builtin(_), ..]) {
                return found;
            }
            name.to_owned()
        }
        (Some((server, tool)), _) => format!("mcp__{server}__{tool}"),
        (None, Some(server)) if !server.contains("__") && !server.contains('*') => {
            format!("{name}__*")
        }
        (None, Some(_)) => name.to_owned(),
        (None, None) => name.strip_prefix("mcp_").unwrap_or(name).to_owned(),
    };
    vec![ToolName::Other(other)]
}

pub fn tool_list(node: &Node) -> Read<ToolList> {
    let mut list = ToolList::default();
    if node.value.is_object() && node.get("module").is_none() {
        let mut all = true;
        for entry in node.entries()? {
            match (entry.key, entry.flag()?) {
                ("*", on) => all = on,
                (name, true) => list.names.extend(tool_names(name)),
                (name, false) => list.removed.extend(tool_names(name)),
            }
        }
        list.names.extend(all.then_some(ToolName::All));
        return Ok(list);
    }
    for item in node.items() {
        match item.value {
            Value::Object(_) => list.add_module(module(&item)?),
            Value::String(text) if node.value.is_array() && !text.contains(SEPARATORS) => {
                list.add(text, &item)?
            }
            Value::String(text) => words(text, &item)?
                .iter()
                .try_for_each(|word| list.add(word, &item))?,
            _ => return Err(item.wants("a list of tool names")),
        }
    }
    list.scopes
        .retain(|(scoped, _)| !list.unscoped.contains(scoped));
    Ok(list)
}

impl ToolList {
    fn add_module(&mut self, module: Module) {
        self.names.extend(tool_names(&module.id));
        self.modules.push(module);
    }

    fn add(&mut self, word: &str, at: &Node) -> Read<()> {
        match scoped(word, at)? {
            ("none" | "None", None) => {}
            (name, None) if name.starts_with("tool-") => {
                self.add_module(Module::new(name, at.origin()))
            }
            (name, None) => {
                self.names.extend(tool_names(name));
                self.unscoped.push(ToolSelector::Named(tool_names(name)));
            }
            (name, Some(scope)) => {
                let names = tool_names(name);
                if names == [ToolName::Builtin(Task)] {
                    self.agents.extend(
                        scope
                            .split(',')
                            .map(|agent| at.holding(agent.trim().to_owned())),
                    );
                } else {
                    let conditions = scope_condition(&selector(name), scope, at)?;
                    let tool = ToolSelector::Named(names.clone());
                    match self.scopes.iter_mut().find(|(known, _)| *known == tool) {
                        Some((_, known)) => known.push(conditions),
                        None => self.scopes.push((tool, vec![conditions])),
                    }
                }
                self.names.extend(names);
            }
        }
        Ok(())
    }
}

/// `Bash(git log:*)` as its name and what is in the parentheses.
pub fn scoped<'w>(word: &'w str, at: &Node) -> Read<(&'w str, Option<&'w str>)> {
    let word = word.trim().trim_matches(['“', '”', '‘', '’']);
    let Some((name, rest)) = word.split_once('(') else {
        return Ok((word, None));
    };
    let scope = rest
        .strip_suffix(')')
        .ok_or_else(|| at.flaw(format!("`{word}` lacks its closing parenthesis"), "add `)`"))?;
    Ok((
        name.trim(),
        Some(scope.trim()).filter(|scope| !["", "*", "**"].contains(scope)),
    ))
}

/// Splits at separators and spaces outside parentheses.
fn words<'w>(text: &'w str, at: &Node) -> Read<Vec<&'w str>> {
    if same_key(text.trim(), "all tools") {
        return Ok(vec!["*"]);
    }
    let (mut depth, mut start, mut words) = (0usize, 0, Vec::new());
    for (at, character) in text.char_indices() {
        depth = if character == '(' {
            depth + 1
        } else {
            depth.saturating_sub(usize::from(character == ')'))
        };
        // In `Bash (git *)` the parentheses still limit the tool.
        let parts = || {
            SEPARATORS.contains(&character)
                || (character.is_whitespace() && !text[at..].trim_start().starts_with('('))
        };
        let is_repeat = character.is_whitespace() && text[..at].ends_with(char::is_whitespace);
        if depth == 0 && !is_repeat && parts() {
            words.push(&text[start..at]);
            start = at + character.len_utf8();
        }
    }
    words.push(&text[start..]);
    words
        .iter_mut()
        .for_each(|word| *word = word.trim().trim_matches(['"', '\'', '`', '[', ']']));
    words.retain(|word| !["", "-", "and"].contains(word));
    // In a sentence such as "all except Bash", the names would be read as granted.
    match words.iter().find(|word| {
        ["except", "but", "not", "no", "without"].contains(&word.to_lowercase().as_str())
    }) {
        Some(word) => Err(at.flaw(
            format!("`{}` says \"{word}\", which a list cannot", at.key),
            "list the tools, or use `disallowedTools`",
        )),
        None => Ok(words),
    }
}
