//! What a hook is told about the moment at which it runs.

use crate::definition::{Hook, HookFilter, HookMatcher, ToolKind, Trigger};
use crate::policy::{Call, hook_matches};
use crate::protocol::ToolResult;

/// Each trigger fills in the fields that apply to it.
#[derive(Default)]
pub struct HookInput {
    pub call: Option<Call>,
    pub result: Option<ToolResult>,
    /// The user's message.
    pub prompt: Option<String>,
    /// The agent's answer.
    pub response: Option<String>,
    pub error: Option<String>,
    /// The name of the child that starts or stops.
    pub subagent: Option<String>,
}

impl HookInput {
    pub fn for_call(call: &Call) -> Self {
        Self {
            call: Some(call.clone()),
            ..Self::default()
        }
    }

    /// Whether a hook's tool filter or matcher selects this moment.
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
        if hook.trigger != Trigger::SessionStart {
            return true;
        }
        // Claude Code's matcher names how the session began. Here that is always a startup.
        HookMatcher::parse(matcher).is_some_and(|matcher| matcher.matches("startup"))
    }
}
