//! Commands that run at moments of a session.

use std::time::Duration;

use super::origin::named;
use super::{Origin, ToolSelector};

#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    pub trigger: Trigger,
    pub filter: HookFilter,
    pub command: String,
    pub timeout: Option<Duration>,
    pub fail_closed: bool,
    pub form: HookForm,
    pub origin: Origin,
}

named! {
    Trigger {
        SessionStart = "session_start",
        BeforeAgent = "before_agent",
        BeforeTool = "before_tool",
        AfterTool = "after_tool",
        SubagentStart = "subagent_start",
        SubagentStop = "subagent_stop",
        AfterAgent = "after_agent",
        OnError = "on_error",
        SessionEnd = "session_end",
    }
}

/// Which calls a hook sees.
#[derive(Debug, Clone, PartialEq)]
pub enum HookFilter {
    Tools(ToolSelector),
    /// Claude Code's `matcher`: a regular expression over its names of tools, or over the names of subagents.
    Matcher(String),
}

/// Whose conventions a hook was written for, which decides what it is given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookForm {
    Greenroom,
    Claude,
    AgentForge,
}

impl Trigger {
    pub fn claude_name(self) -> &'static str {
        match self {
            Self::SessionStart => "SessionStart",
            Self::BeforeAgent => "UserPromptSubmit",
            Self::BeforeTool => "PreToolUse",
            Self::AfterTool => "PostToolUse",
            Self::SubagentStart => "SubagentStart",
            Self::SubagentStop => "SubagentStop",
            Self::AfterAgent => "Stop",
            Self::OnError => "StopFailure",
            Self::SessionEnd => "SessionEnd",
        }
    }
}

impl std::fmt::Display for Hook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.filter {
            HookFilter::Tools(ToolSelector::Any) => write!(f, "{}: {}", self.trigger, self.command),
            HookFilter::Tools(tools) => write!(f, "{} {tools}: {}", self.trigger, self.command),
            HookFilter::Matcher(matcher) => {
                write!(f, "{} {matcher}: {}", self.trigger, self.command)
            }
        }
    }
}
