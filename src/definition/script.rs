//! The turns that the scripted model plays.

use std::collections::BTreeMap;

/// Turns by agent. `name#2` is for that agent's second session.
pub type Script = BTreeMap<String, Vec<Turn>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Turn {
    pub say: String,
    /// Said in place of `say` when a call of this session or a descendant was denied.
    pub if_denied: Option<String>,
    pub calls: Vec<ScriptedCall>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScriptedCall {
    pub tool: String,
    pub arguments: serde_json::Value,
    /// The call passes the gate, and is then answered with this instead of being run.
    pub result: Option<String>,
}
