//! What a hook is told about the event for which it runs.

use crate::definition::{Hook, HookFilter, HookForm, HookMatcher, ToolKind, Trigger, named};
use crate::dialect::HookProtocol;
use crate::policy::{Call, hook_matches};
use crate::protocol::{CallId, SessionId, ToolResult};

/// Each trigger fills in the fields that apply to it.
#[derive(Default)]
pub struct HookInput {
    pub call: Option<Call>,
    pub call_id: Option<CallId>,
    pub result: Option<ToolResult>,
    /// The user's message.
    pub prompt: Option<String>,
    /// The agent's answer.
    pub response: Option<String>,
    pub error: Option<String>,
    /// The name of the child that starts or stops.
    pub subagent: Option<String>,
    pub subagent_session: Option<SessionId>,
    /// How the session began. The default is a startup.
    pub source: SessionSource,
    /// The name and the arguments of the `/command` that the user typed.
    pub command: Option<(String, String)>,
    /// The summary that has replaced the history.
    pub summary: Option<String>,
    /// Whether the agent would have stopped earlier, had a hook not kept it going.
    pub was_kept_going: bool,
}

named! {
    /// Why `session_start` hooks run.
    #[derive(Default)]
    SessionSource {
        #[default]
        Startup = "startup",
        Resume = "resume",
        Compact = "compact",
    }
}

impl HookInput {
    pub fn for_call(id: &CallId, call: &Call) -> Self {
        Self {
            call: Some(call.clone()),
            call_id: Some(id.clone()),
            ..Self::default()
        }
    }

    /// Whether `hook` is for `trigger`. After a call that failed, that depends on the hook's tool:
    /// most have an event for failures, and keep the usual one for success.
    pub(super) fn is_event_of(&self, hook: &Hook, trigger: Trigger) -> bool {
        let has_failed = self.result.as_ref().is_some_and(|result| result.is_error);
        match (trigger, hook.trigger) {
            (Trigger::AfterTool, Trigger::ToolFailed) => has_failed,
            (Trigger::AfterTool, Trigger::AfterTool) if has_failed => HookProtocol::of(hook.form)
                .is_none_or(|protocol| protocol.event(Trigger::ToolFailed).is_none()),
            // Only the tools that take a matcher there start a session anew after compacting.
            (Trigger::SessionStart, Trigger::SessionStart)
                if self.source == SessionSource::Compact =>
            {
                matches!(hook.form, HookForm::Claude | HookForm::Codex)
            }
            _ => hook.trigger == trigger,
        }
    }

    /// Whether a hook's tool filter or matcher selects this event.
    pub(super) fn is_selected_by(&self, hook: &Hook) -> bool {
        if let Some(call) = &self.call {
            return hook_matches(hook, &call.tool, call.kind);
        }
        let HookFilter::Matcher(matcher) = &hook.filter else {
            return true;
        };
        if let Some(agent) = &self.subagent {
            return hook_matches(hook, agent, ToolKind::Delegate);
        }
        let subject = match (hook.trigger, &self.command) {
            (_, Some((name, _))) => name,
            (Trigger::SessionStart, _) => self.source.name(),
            (Trigger::BeforeCompact | Trigger::AfterCompact, _) => "auto",
            _ => return true,
        };
        HookMatcher::parse(matcher).is_some_and(|matcher| matcher.matches(subject))
    }
}
