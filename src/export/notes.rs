//! Says what an exported agent goes without, where no key's fate says it.

use serde_json::Value;

use super::rights::Rights;
use crate::definition::{Action, Builtin, ServerState};
use crate::dialect::write::{AgentDraft, KeyMap, mcp_parts};
use crate::dialect::{contains_key, synonyms};
use crate::text::one_line;

const MAX_NAMES_CHARS: usize = 200;

pub fn of_agent(draft: &AgentDraft, keys: &KeyMap, rights: &Rights) -> Vec<String> {
    let target = draft.target;
    let title = target.title;
    let tools = draft.tools;
    let mut notes = Vec::new();
    if tools.has_others() && keys.as_map().contains_key("tools") && target.host.is_some() {
        notes.push(format!(
            "{title} needs a list of the remaining tools, so the project's MCP tools are left out"
        ));
    }
    if target.writer.reads_with_shell && tools.has(Builtin::ReadFile) && !tools.has(Builtin::Bash) {
        notes.push(format!(
            "{title} reads files with its shell, so this agent cannot read them"
        ));
    }
    if !draft.is_native() && !target.files.reads_everything {
        notes.extend(of_translation(draft, keys));
    }
    let own_folder = format!("{}/", target.files.project_dir);
    for file in rights.settings_files() {
        if !file.starts_with(&own_folder) {
            notes.push(format!(
                "what {file} restricts does not go along; put it in {title}'s settings"
            ));
        }
    }
    notes
}

/// Names what only the source's own tool understands.
fn of_translation(draft: &AgentDraft, keys: &KeyMap) -> Vec<String> {
    let title = draft.target.title;
    let tools = draft.tools;
    let mut notes = Vec::new();
    let mut foreign: Vec<_> = tools.named().iter().map(String::as_str).collect();
    foreign.retain(|name| mcp_parts(name).is_none());
    if !foreign.is_empty() {
        let names = one_line(&foreign.join(", "), MAX_NAMES_CHARS);
        notes.push(format!("{title} has no counterpart of {names}"));
    }
    for server in &draft.source.mcp {
        let is_used = server.state == ServerState::Enabled && tools.reaches(&server.tool_pattern());
        if is_used && !declares_server(keys, &server.name) {
            let name = &server.name;
            notes.push(format!(
                "the MCP server `{name}` does not go along; put it in {title}'s settings"
            ));
        }
    }
    let bash = Builtin::Bash;
    let mut rules = draft.rules.iter().flat_map(|list| &list.rules);
    let approves_commands = rules.any(|rule| {
        rule.action == Action::Allow && !rule.inert && rule.tool.matches(bash.name(), bash.kind())
    });
    if approves_commands && tools.has(bash) {
        notes.push(format!(
            "the commands that the source approves are not approved in {title}"
        ));
    }
    notes
}

fn declares_server(keys: &KeyMap, name: &str) -> bool {
    let mut keys = keys.as_map().iter();
    match keys.find(|(key, _)| contains_key(synonyms("mcp"), key)) {
        Some((_, Value::Array(servers))) => servers.iter().any(|one| one.get(name).is_some()),
        Some((_, servers)) => servers.get(name).is_some(),
        None => false,
    }
}
