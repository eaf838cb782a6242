//! Agents that are defined in code.

use serde_json::{Value, json};

use crate::definition::{Action, Agent, Dialect, Origin, Owner};
use crate::error::Result;

/// An agent without a file. Each method sets what the frontmatter key of that name does.
///
/// ```
/// use greenroom::{Action, AgentSpec};
///
/// let tester = AgentSpec::new("tester", "Runs the tests", "Run the tests and say what failed.")
///     .tools(["read_file", "bash", "github/*"])
///     .rule("Bash", Action::Allow, &[("cmd", "cargo test *")])
///     .rule("Bash", Action::Deny, &[])
///     .mcp_server("github", "github-mcp-server", ["stdio"]);
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct AgentSpec {
    name: String,
    instruction: String,
    /// Read by the same code as a file's frontmatter.
    keys: Value,
}

impl AgentSpec {
    /// An agent with its parent's tools and no rules of its own.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        instruction: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            instruction: instruction.into(),
            keys: json!({"description": description.into(), "permissions": [], "mcp": {"servers": {}}}),
        }
    }

    /// Limits it to these tools.
    pub fn tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.keys["tools"] = names.into_iter().map(Into::<String>::into).collect();
        self
    }

    /// Adds a rule; the first that matches decides. `matches` pairs `path`, `cmd`, `url` or an argument's name with a glob.
    pub fn rule(mut self, tool: &str, action: Action, matches: &[(&str, &str)]) -> Self {
        let rule = json!({"tool": tool, "action": action, "matches": matches.iter().copied().collect::<Value>()});
        self.keys["permissions"]
            .as_array_mut()
            .into_iter()
            .for_each(|rules| rules.push(rule.clone()));
        self
    }

    /// Adds an MCP server that speaks on stdio.
    pub fn mcp_server(
        mut self,
        name: &str,
        command: &str,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.keys["mcp"]["servers"][name] = json!({"command": command, "args": args.into_iter().map(Into::<String>::into).collect::<Value>()});
        self
    }

    /// Adds an MCP server that speaks streamable HTTP.
    pub fn mcp_url(mut self, name: &str, url: &str, headers: &[(&str, &str)]) -> Self {
        self.keys["mcp"]["servers"][name] =
            json!({"url": url, "headers": headers.iter().copied().collect::<Value>()});
        self
    }

    pub(super) fn build(&self) -> Result<Agent> {
        let origin = Origin::new(
            format!("/<code>/{}", self.name.replace('/', "-")),
            Owner::User,
        );
        let parsed = crate::dialect::markdown_agent(
            &format!("---\n{}\n---\n", self.keys),
            &origin,
            Some(Dialect::Greenroom),
        );
        match parsed.diagnostics.iter().find(|found| found.is_error()) {
            Some(error) => Err(error.into()),
            None => Ok(Agent {
                name: self.name.clone(),
                instruction: origin.holding(self.instruction.clone()),
                ..parsed.value
            }),
        }
    }
}
