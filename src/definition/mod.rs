//! The vocabulary: what agents, skills, profiles and their rules are, whichever format they came from.

mod agent;
mod diagnostic;
mod hook;
pub mod limits;
pub mod model;
mod module;
mod origin;
mod pattern;
mod prompt;
mod rule;
mod script;
mod secret;
mod skill;
mod tool;
mod trust;

pub use agent::{Agent, Exclusion, Handoff, Parameters, Profile, Roster, Sandbox, SandboxMode};
pub use diagnostic::{Code, Diagnostic, Fix, Severity};
pub use hook::{Hook, HookCommand, HookFilter, HookForm, Trigger};
pub use module::{ContextModule, HookModule, LoopModule, Module, Setting, merge_modules};
pub(crate) use origin::named;
pub use origin::{BUNDLED_ROOT, Dialect, Kind, Located, Origin, Owner, Remote, Source};
pub use pattern::{Anchors, PathPattern, normalize};
pub use prompt::{Instruction, Prompt};
pub use rule::{Action, Condition, Grant, GrantScope, Order, Rule, RuleList, ToolSelector};
pub use script::{Script, ScriptedCall, Turn};
pub use secret::secret_marker;
pub use skill::Skill;
pub use tool::{
    Builtin, CustomTool, McpServer, McpTransport, ServerState, ServerTools, ToolKind, ToolName,
    ToolSet,
};
pub use trust::{TrustItem, TrustKind};

/// The form in which names are compared: letter case, and whether words are joined by `-`, `_` or a space, do not count.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}
