//! Python extensions: Amplifier's tool and hook modules, and AgentForge's tool files.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ToolKind;

/// What a piece of Python code is there for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PythonRole {
    /// An Amplifier module under `tools`.
    Tool,
    /// An Amplifier module under `hooks`.
    Hook,
    /// A file in `.agentforge/tools`.
    ToolFile,
}

/// A tool, as the Python code that provides it describes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PythonTool {
    pub name: String,
    pub description: String,
    pub kind: ToolKind,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Value,
}
