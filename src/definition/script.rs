//! The script that the scripted model plays in place of a real one.
//!
//! With a script, a scenario tests an agent's rules and hooks with the same calls every time.

use std::collections::BTreeMap;

/// The turns of each agent, by its name. The key `name#2` is for that agent's second session.
pub type Script = BTreeMap<String, Vec<Turn>>;

/// One reply of the scripted model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Turn {
    /// The text of the reply.
    pub say: String,
    /// The text that replaces `say` if a call of this session or of a descendant was denied.
    pub if_denied: Option<String>,
    pub calls: Vec<ScriptedCall>,
}

/// A tool call in a scripted reply.
#[derive(Debug, Clone, PartialEq)]
pub struct ScriptedCall {
    pub tool: String,
    pub arguments: serde_json::Value,
    /// A canned result. The call is still checked, but then gets this result instead of running.
    pub result: Option<String>,
}
