//! Checks the tool names that an agent or a skill lists.

use super::linter::Linter;
use crate::catalog::Catalog;
use crate::definition::{Agent, Builtin, Code, Origin, ToolName};
use crate::dialect::host::Host;
use crate::dialect::known_tool_names;
use crate::text::{nearest, one_line};

/// The list of unknown names in a message is cut to this length.
const MAX_LIST_LENGTH: usize = 200;

/// Reports the names in an agent's `tools` and `disallowedTools` that match no tool.
pub fn check(linter: &mut Linter, agent: &Agent) {
    if let Some(listed) = &agent.tools {
        check_names(linter, agent, &listed.value, &listed.origin);
    }
    let origin = agent.removed_tools_origin.as_ref().unwrap_or(&agent.origin);
    check_names(linter, agent, &agent.removed_tools, origin);
}

fn check_names(linter: &mut Linter, agent: &Agent, names: &[ToolName], origin: &Origin) {
    let host = Host::of(agent.dialect);
    let mut unknown = Vec::new();
    for name in names {
        if is_provided(linter.catalog(), agent, name)
            || host.is_some_and(|host| has_tool(host, name))
        {
            continue;
        }
        let is_misspelt = check_spelling(linter, name, origin);
        let name = display_name(name);
        if !is_misspelt && !host.is_some_and(|host| (host.tools.may_be_added)(&name)) {
            unknown.push(name);
        }
    }
    if unknown.is_empty() {
        return;
    }
    let names = one_line(&unknown.join(", "), MAX_LIST_LENGTH);
    let message = match host {
        Some(host) => format!(
            "neither {} nor greenroom has these tools: {names}",
            host.title
        ),
        None => format!("greenroom has no equivalent of: {names}"),
    };
    let hint = "these names do nothing, unless an MCP server or a custom tool supplies them";
    linter.report(Code::UnknownTool, origin, message, hint);
}

fn has_tool(host: &Host, name: &ToolName) -> bool {
    (host.tools.has)(&name.to_string()) || (host.tools.has)(&display_name(name))
}

/// Reports `name` if it is a misspelling of a known tool, and returns whether it did.
pub fn check_spelling(linter: &mut Linter, name: &ToolName, origin: &Origin) -> bool {
    let ToolName::Other(name) = name else {
        return false;
    };
    // A very short name is one letter away from too many others, and so are some hosts' tools.
    if name.len() <= 2 || Host::all().any(|host| (host.tools.has)(name)) {
        return false;
    }
    let Some(intended) = intended_tool(linter.catalog(), name) else {
        return false;
    };
    linter.report(
        Code::MisspeltTool,
        origin,
        format!("there is no tool `{name}`"),
        format!("did you mean `{intended}`?"),
    );
    true
}

/// Returns the known tool whose name is one letter away from `name`, unless `name` is a custom
/// tool. Two letters would be too many: real tools of other programs are often that close.
pub fn intended_tool(catalog: &Catalog, name: &str) -> Option<&'static str> {
    if catalog.tools.iter().any(|tool| tool.name == name) {
        return None;
    }
    let known = nearest(name, known_tool_names())?;
    let distance = strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
    (distance == 1 && !catalog.python_may_define(name)).then_some(known)
}

/// Returns whether a built-in tool, a custom tool, an MCP server or a module provides `name`.
fn is_provided(catalog: &Catalog, agent: &Agent, name: &ToolName) -> bool {
    if Builtin::ALL.iter().any(|tool| name.matches(tool.name()))
        || catalog.tools.iter().any(|tool| name.matches(&tool.name))
    {
        return true;
    }
    let settings = &catalog.settings;
    let foreign_servers = settings.foreign.values().flat_map(|foreign| &foreign.mcp);
    let mut servers = agent.mcp.iter().chain(&settings.mcp).chain(foreign_servers);
    if servers.any(|server| name.reaches_server(&server.name)) {
        return true;
    }
    let name = name.to_string();
    name == "mcp__*"
        || agent.tool_modules.iter().any(|module| module.id == name)
        || catalog.tool_file_may_define(&name)
}

/// Returns a name as it is shown, with an MCP tool as `server/tool`.
fn display_name(name: &ToolName) -> String {
    let name = name.to_string();
    match name.strip_prefix("mcp__") {
        Some(server_and_tool) => server_and_tool.replacen("__", "/", 1),
        None => name,
    }
}
