//! Which hooks count as restrictions, and of which tools.

use crate::definition::{Builtin, Hook, HookFilter, ToolKind, ToolName, ToolSelector, Trigger};
use crate::dialect::write::ToolList;
use crate::policy::hook_matches;

/// Returns whether a hook can stop something from happening.
pub fn can_block(hook: &Hook) -> bool {
    let is_before = matches!(
        hook.trigger,
        Trigger::BeforeTool
            | Trigger::BeforeApproval
            | Trigger::BeforeAgent
            | Trigger::BeforeCommand
    );
    is_before && !hook.is_async
}

/// Returns those of `tools` whose calls a hook may see.
pub fn watched_tools(hook: &Hook, tools: &ToolList) -> Vec<ToolName> {
    let mut watched = tools.items();
    watched.retain(|tool| match tool {
        ToolName::Builtin(tool) => hook_matches(hook, tool.name(), tool.kind()),
        _ => may_see_other_tools(hook),
    });
    // A hook also sees the calls of the agents that this one calls.
    watched.push(ToolName::Builtin(Builtin::Task));
    watched
}

fn may_see_other_tools(hook: &Hook) -> bool {
    match &hook.filter {
        HookFilter::Tools(ToolSelector::Named(names)) => names
            .iter()
            .any(|name| !matches!(name, ToolName::Builtin(_))),
        HookFilter::Tools(selector) => selector.matches("", ToolKind::Mcp),
        // Only a list of plain words can be seen to name no server's tool.
        HookFilter::Matcher(text) => {
            text.contains("mcp")
                || text.contains(|c: char| !c.is_alphanumeric() && !"|, ".contains(c))
        }
    }
}
