//! The facts about other tools that checks depend on.

use crate::definition::Dialect;
use crate::dialect::{DialectSpec, SPECS};

/// Returns whether a handoff may have `name` as its target though no agent has that name. VS Code
/// lets a handoff name one of its own modes.
pub fn is_builtin_handoff_target(dialect: Dialect, name: &str) -> bool {
    DialectSpec::of(dialect).mode(name).is_some()
}

/// Returns whether `name` is one of some tool's built-in subagents, which a skill may run in.
pub fn is_builtin_subagent(name: &str) -> bool {
    let mut builtins = SPECS.iter().flat_map(|spec| spec.agents.builtin_agents);
    builtins.any(|builtin| builtin.eq_ignore_ascii_case(name))
}

/// Returns whether a Markdown link includes its target, as a mention does. That is so in VS Code.
/// In other dialects, links are mostly examples of what the agent should write.
pub fn follows_links(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).follows_file_links
}

/// Returns whether, by the dialect's convention, an agent that only a person can start and that
/// lists its subagents is meant to do nothing but delegate.
pub fn has_orchestrators(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).agents.has_orchestrators
}
