//! Tools by name and kind, and the descriptions of those that files define.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::Origin;
use super::origin::named;
use crate::text::wildcard;

named! {
    /// What a tool does to the world. Rules for `Read` and `Write`, and the order of calls, go by it.
    #[non_exhaustive]
    ToolKind {
        /// Reads, and changes nothing.
        Read = "read",
        /// Changes files.
        Write = "write",
        /// Runs commands.
        Shell = "shell",
        /// Reaches other machines.
        Network = "network",
        /// Changes only the session's own state.
        Memory = "memory",
        /// Starts a sub-session.
        Delegate = "delegate",
        /// Belongs to an MCP server.
        Mcp = "mcp",
    }
}

named! {
    Builtin {
        ReadFile = "read_file",
        WriteFile = "write_file",
        EditFile = "edit_file",
        ListDir = "list_dir",
        Glob = "glob",
        Grep = "grep",
        Bash = "bash",
        WebFetch = "web_fetch",
        WebSearch = "web_search",
        Todo = "todo",
        AskUser = "ask_user",
        Task = "task",
        LoadSkill = "load_skill",
        Check = "check",
    }
}

impl Builtin {
    pub fn kind(self) -> ToolKind {
        match self {
            Self::ReadFile | Self::ListDir | Self::Glob | Self::Grep | Self::Check => {
                ToolKind::Read
            }
            Self::WriteFile | Self::EditFile => ToolKind::Write,
            Self::Bash => ToolKind::Shell,
            Self::WebFetch | Self::WebSearch => ToolKind::Network,
            Self::Todo | Self::AskUser | Self::LoadSkill => ToolKind::Memory,
            Self::Task => ToolKind::Delegate,
        }
    }

    /// The name that hooks written for Claude Code know it by.
    pub fn claude_name(self) -> &'static str {
        match self {
            Self::ReadFile => "Read",
            Self::WriteFile => "Write",
            Self::EditFile => "Edit",
            Self::ListDir => "LS",
            Self::Glob => "Glob",
            Self::Grep => "Grep",
            Self::Bash => "Bash",
            Self::WebFetch => "WebFetch",
            Self::WebSearch => "WebSearch",
            Self::Todo => "TodoWrite",
            Self::AskUser => "AskUserQuestion",
            Self::Task => "Task",
            Self::LoadSkill => "Skill",
            Self::Check => "check",
        }
    }

    /// The module that brings this tool.
    pub fn module(self) -> Option<&'static str> {
        Some(match self {
            Self::ReadFile | Self::WriteFile | Self::EditFile | Self::ListDir => "tool-filesystem",
            Self::Glob | Self::Grep => "tool-search",
            Self::Bash => "tool-bash",
            Self::WebFetch | Self::WebSearch => "tool-web",
            Self::Todo => "tool-todo",
            Self::Task => "tool-task",
            Self::LoadSkill => "tool-skills",
            Self::AskUser | Self::Check => return None,
        })
    }
}

/// One item of a tool list.
#[derive(Debug, Clone, PartialEq)]
pub enum ToolName {
    /// `*`: every tool but `check`, which has to be named.
    All,
    Builtin(Builtin),
    /// The name of an MCP or custom tool, which may hold `*`.
    Other(String),
}

impl ToolName {
    pub fn covers(&self, tool: &str) -> bool {
        match self {
            Self::All => tool != Builtin::Check.name(),
            Self::Builtin(builtin) => builtin.name() == tool,
            // A bare server name selects its tools, and OpenCode joins server and tool with one underscore.
            Self::Other(pattern) => {
                wildcard(pattern, tool)
                    || (tool
                        .strip_prefix("mcp__")
                        .and_then(|rest| rest.split_once("__")))
                    .is_some_and(|(server, name)| {
                        server == pattern || wildcard(pattern, &format!("{server}_{name}"))
                    })
            }
        }
    }

    /// Whether it could cover any tool of this MCP server.
    pub fn reaches_server(&self, server: &str) -> bool {
        match self {
            Self::All => true,
            Self::Builtin(_) => false,
            Self::Other(pattern) => match pattern.strip_prefix("mcp__") {
                Some(rest) => wildcard(
                    rest.split_once("__").map_or(rest, |(named, _)| named),
                    server,
                ),
                None => pattern
                    .strip_prefix(server)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '*'])),
            },
        }
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::All => "*",
            Self::Builtin(builtin) => builtin.name(),
            Self::Other(name) => name,
        })
    }
}

/// The tools that some names cover, less those that others take away.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolSet {
    pub with: Vec<ToolName>,
    pub without: Vec<ToolName>,
}

impl ToolSet {
    /// Returns the set that `*` stands for.
    pub fn all() -> Self {
        Self {
            with: vec![ToolName::All],
            without: Vec::new(),
        }
    }

    pub fn contains(&self, tool: &str) -> bool {
        self.with.iter().any(|name| name.covers(tool))
            && !self.without.iter().any(|name| name.covers(tool))
    }

    pub fn has(&self, builtin: Builtin) -> bool {
        self.contains(builtin.name())
    }

    pub fn builtins(&self) -> impl Iterator<Item = Builtin> {
        Builtin::ALL
            .iter()
            .copied()
            .filter(|builtin| self.has(*builtin))
    }

    /// The built-in tools in the set, then the MCP tools that it names.
    pub fn names(&self) -> Vec<String> {
        let mcp = self
            .with
            .iter()
            .map(ToolName::to_string)
            .filter(|name| name.starts_with("mcp__") && self.contains(name));
        self.builtins()
            .map(|builtin| builtin.name().to_owned())
            .chain(mcp)
            .collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct McpServer {
    pub name: String,
    pub transport: McpTransport,
    pub tools: ServerTools,
    pub state: ServerState,
    pub origin: Origin,
}

/// A server that does not start still replaces an earlier one of its name.
#[derive(Debug, Clone, PartialEq)]
pub enum ServerState {
    Enabled,
    Disabled,
    /// It cannot start as it was written, for this reason.
    Refused(String),
}

/// A server entry's own limits on the server's tools. Names may hold `*`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ServerTools {
    /// A tool must be in each of these lists.
    pub allowed: Vec<Vec<String>>,
    pub denied: Vec<String>,
}

impl ServerTools {
    /// `tool` is the server's own name for it.
    pub fn contains(&self, tool: &str) -> bool {
        let lists = |names: &Vec<String>| names.iter().any(|name| wildcard(name, tool));
        self.allowed.iter().all(lists) && !lists(&self.denied)
    }
}

impl fmt::Display for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.state != ServerState::Enabled {
            return write!(f, "{}: off", self.name);
        }
        write!(f, "{}: {}", self.name, self.transport)?;
        for names in &self.tools.allowed {
            write!(f, " (only {})", names.join(", "))?;
        }
        if !self.tools.denied.is_empty() {
            write!(f, " (without {})", self.tools.denied.join(", "))?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum McpTransport {
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<String>,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

impl McpTransport {
    pub fn cwd(&self) -> Option<&str> {
        match self {
            Self::Stdio { cwd, .. } => cwd.as_deref(),
            Self::Http { .. } => None,
        }
    }

    pub fn map_text(&self, mut change: impl FnMut(&str) -> String) -> Self {
        let mut values = |map: &BTreeMap<String, String>| {
            map.iter().map(|(k, v)| (k.clone(), change(v))).collect()
        };
        match self {
            Self::Stdio {
                command,
                args,
                env,
                cwd,
            } => {
                let env = values(env);
                Self::Stdio {
                    command: change(command),
                    args: args.iter().map(|arg| change(arg)).collect(),
                    env,
                    cwd: cwd.as_deref().map(change),
                }
            }
            Self::Http { url, headers } => Self::Http {
                headers: values(headers),
                url: change(url),
            },
        }
    }
}

/// All that the server is given, as a person needs it to decide on trust.
impl fmt::Display for McpTransport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio {
                command,
                args,
                env,
                cwd,
            } => {
                if let Some(cwd) = cwd {
                    write!(f, "[cwd {}] ", serde_json::json!(cwd))?;
                }
                env.iter()
                    .try_for_each(|(name, value)| write!(f, "{name}={value} "))?;
                f.write_str(command)?;
                args.iter()
                    .try_for_each(|arg| write!(f, " {}", shlex::try_quote(arg).unwrap_or_default()))
            }
            Self::Http { url, headers } => {
                f.write_str(url)?;
                headers
                    .iter()
                    .try_for_each(|(name, value)| write!(f, " [{name}: {value}]"))
            }
        }
    }
}

/// A tool defined by a `tool.yaml`.
#[derive(Debug, Clone, PartialEq)]
pub struct CustomTool {
    pub name: String,
    pub description: String,
    pub kind: ToolKind,
    pub parameters: serde_json::Value,
    pub command: String,
    pub timeout: Option<Duration>,
    pub origin: Origin,
}
