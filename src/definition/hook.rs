//! Hooks: commands that run when something happens in a session.
//!
//! A [`Hook`] pairs a [`Trigger`] with a command. The command can block the event or add context to
//! it. It runs outside the sandbox, so a hook in a project's file needs trust.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::named::named;
use super::{Origin, Rule, ToolSelector};

/// One hook, in any dialect.
#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    pub trigger: Trigger,
    pub filter: HookFilter,
    /// The hook's `if`. The hook runs only for the calls that this rule may match.
    pub condition: Option<Rule>,
    pub command: HookCommand,
    pub timeout: Option<Duration>,
    /// Whether a command that fails or times out blocks the event.
    pub fail_closed: bool,
    /// Whether the hook is skipped in a session in which it has passed once.
    pub once: bool,
    /// Whether the hook runs in the background, where its answer decides nothing.
    pub is_async: bool,
    /// Whether the model is told when such a hook exits with 2.
    pub rewakes: bool,
    /// Whether the hook's `type` is `command`. One of any other type is refused.
    pub is_command: bool,
    /// Why the hook cannot run as it was written. A hook with a reason never runs.
    pub refusal: Option<String>,
    /// For a hook from another folder of a monorepo, that folder. The hook sees it as the project.
    pub project: Option<PathBuf>,
    pub form: HookForm,
    pub origin: Origin,
}

/// What a hook runs. All of it is part of what a person trusts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct HookCommand {
    /// A shell command line or, if `args` is set, a program.
    pub line: String,
    /// The program's arguments. With a list, even an empty one, no shell is involved.
    pub args: Option<Vec<String>>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
}

named! {
    /// The events at which a hook can run.
    Trigger {
        SessionStart = "session_start",
        BeforeAgent = "before_agent",
        BeforeCommand = "before_command",
        BeforeTool = "before_tool",
        BeforeApproval = "before_approval",
        AfterTool = "after_tool",
        ToolFailed = "tool_failed",
        SubagentStart = "subagent_start",
        SubagentStop = "subagent_stop",
        BeforeCompact = "before_compact",
        AfterCompact = "after_compact",
        AfterAgent = "after_agent",
        OnError = "on_error",
        SessionEnd = "session_end",
    }
}

/// The calls or subagents that a hook applies to.
#[derive(Debug, Clone, PartialEq)]
pub enum HookFilter {
    Tools(ToolSelector),
    /// Claude Code's `matcher`: the text of a [`HookMatcher`](super::HookMatcher).
    Matcher(String),
}

/// The tool whose conventions a hook follows, which decides the input that it gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HookForm {
    Greenroom,
    Claude,
    AgentForge,
    Codex,
    Copilot,
    /// A hook in one of Copilot's files, under Claude Code's name for its event.
    CopilotPascalCase,
    Gemini,
}

impl Trigger {
    /// Returns whether the event is a step of a tool call.
    pub fn is_for_call(self) -> bool {
        matches!(
            self,
            Self::BeforeTool | Self::BeforeApproval | Self::AfterTool | Self::ToolFailed
        )
    }

    /// Returns whether an agent is about to stop, so that to block is to keep it going.
    pub fn is_stop(self) -> bool {
        matches!(self, Self::AfterAgent | Self::SubagentStop)
    }
}

impl Hook {
    /// Creates a hook that has no command yet.
    pub fn new(trigger: Trigger, filter: HookFilter, form: HookForm, origin: Origin) -> Self {
        Self {
            trigger,
            filter,
            condition: None,
            command: HookCommand::default(),
            timeout: None,
            fail_closed: false,
            once: false,
            is_async: false,
            rewakes: false,
            is_command: true,
            refusal: None,
            project: None,
            form,
            origin,
        }
    }

    /// Returns whether `other` is the same hook, wherever it was written.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.form, &self.project) == (other.form, &other.project)
            && self.with_options() == other.with_options()
    }

    /// Describes the hook, with the options that decide when it runs and what it can stop.
    pub fn with_options(&self) -> String {
        let mut text = self.to_string();
        if let Some(rule) = &self.condition {
            text += &format!(" (if {})", rule.tool);
            for condition in &rule.conditions {
                text += &format!(" ({condition})");
            }
        }
        for (is_set, option) in [
            (self.fail_closed, "fails closed"),
            (self.once, "once"),
            (self.is_async, "async"),
            (self.refusal.is_some(), "does not run"),
        ] {
            if is_set {
                text += &format!(" ({option})");
            }
        }
        text
    }
}

/// Stored trust is a digest of this text, so that of a plain shell hook must never change.
/// `args`, `cwd` and `env` are marked ahead of the trigger, where no command can imitate them.
impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = &self.command;
        if command.args.is_some() {
            f.write_str("[no shell] ")?;
        }
        if let Some(cwd) = &command.cwd {
            write!(f, "[cwd {}] ", json!(cwd))?;
        }
        if !command.env.is_empty() {
            write!(f, "[env {}] ", json!(command.env))?;
        }
        match &self.filter {
            HookFilter::Tools(ToolSelector::Any) => write!(f, "{}: {command}", self.trigger),
            HookFilter::Tools(tools) => write!(f, "{} {tools}: {command}", self.trigger),
            HookFilter::Matcher(matcher) => write!(f, "{} {matcher}: {command}", self.trigger),
        }
    }
}

/// Shows the command as it would be typed in a shell.
impl fmt::Display for HookCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(args) = &self.args else {
            return f.write_str(&self.line);
        };
        let mut words = vec![self.line.as_str()];
        words.extend(args.iter().map(String::as_str));
        let line = shlex::Quoter::new().allow_nul(true).join(words);
        f.write_str(&line.unwrap_or_default())
    }
}
