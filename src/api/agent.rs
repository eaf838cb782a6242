//! Agents that are defined in code.
//!
//! An [`AgentSpec`] collects frontmatter keys as JSON, and hands them to the agent file parser,
//! so that they mean exactly what they mean in a file.

use serde_json::{Value, json};

use crate::definition::{Action, Agent, Dialect, Origin, Owner};
use crate::dialect::markdown_agent;
use crate::error::Result;

/// An agent without a file. Each method sets what the frontmatter key of that name does.
///
/// ```
/// use greenroom::{Action, AgentSpec};
///
/// let tester = AgentSpec::new("tester", "Runs the tests", "Run the tests. Report failures.")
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
    frontmatter: Value,
}

impl AgentSpec {
    /// Creates an agent with its parent's tools and no rules of its own.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        instruction: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            instruction: instruction.into(),
            frontmatter: json!({
                "description": description.into(),
                "permissions": [],
                "mcp": {"servers": {}},
            }),
        }
    }

    /// Limits the agent to these tools.
    pub fn tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.frontmatter["tools"] = names.into_iter().map(Into::<String>::into).collect();
        self
    }

    /// Adds a rule. The first rule that matches a call decides. `matches` pairs `path`, `cmd`,
    /// `url` or the name of an argument with a glob.
    pub fn rule(mut self, tool: &str, action: Action, matches: &[(&str, &str)]) -> Self {
        let matches: Value = matches.iter().copied().collect();
        if let Some(rules) = self.frontmatter["permissions"].as_array_mut() {
            rules.push(json!({"tool": tool, "action": action, "matches": matches}));
        }
        self
    }

    /// Adds an MCP server that runs as a child process, over stdio.
    pub fn mcp_server(
        mut self,
        name: &str,
        command: &str,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let args: Vec<String> = args.into_iter().map(Into::into).collect();
        self.frontmatter["mcp"]["servers"][name] = json!({"command": command, "args": args});
        self
    }

    /// Adds an MCP server that is reached over streamable HTTP.
    pub fn mcp_url(mut self, name: &str, url: &str, headers: &[(&str, &str)]) -> Self {
        let headers: Value = headers.iter().copied().collect();
        self.frontmatter["mcp"]["servers"][name] = json!({"url": url, "headers": headers});
        self
    }

    /// Parses the frontmatter. The agent counts as the user's own, so it needs no trust.
    pub(super) fn build(&self) -> Result<Agent> {
        let path = format!("/<code>/{}", self.name.replace('/', "-"));
        let origin = Origin::new(path, Owner::User);
        // JSON is valid YAML.
        let text = format!("---\n{}\n---\n", self.frontmatter);
        let parsed = markdown_agent(&text, &origin, Some(Dialect::Greenroom));
        for diagnostic in &parsed.diagnostics {
            if diagnostic.is_error() {
                return Err(diagnostic.into());
            }
        }
        Ok(Agent {
            name: self.name.clone(),
            instruction: origin.locate(self.instruction.clone()),
            ..parsed.value
        })
    }
}
