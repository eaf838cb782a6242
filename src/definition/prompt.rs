//! Prompt files, commands and instruction files.
//!
//! A prompt file or a command is a saved message that a person runs as `/name`. An instruction
//! file, such as `AGENTS.md`, is text that is added to a session when it applies.

use std::sync::Arc;

use super::{Agent, Located, PathPattern, Skill};

/// A prompt file or a command.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompt {
    /// The agent that runs the prompt. Without one, the current agent does.
    pub agent: Option<Located<String>>,
    /// The prompt's text as `instruction`, and the tools and model that override the agent's.
    pub overlay: Agent,
    /// Set for a command, which is loaded like a skill: its text can embed shell commands, and it
    /// can bring rules and hooks.
    pub command: Option<Arc<Skill>>,
}

/// An instruction file.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instruction {
    pub description: String,
    /// The instruction is added once the session works on a file that these patterns select.
    pub apply_to: Vec<PathPattern>,
    pub body: Located<String>,
}

impl Instruction {
    /// Returns whether the instruction applies to every file, and so is in every system prompt.
    pub fn is_always_on(&self) -> bool {
        self.apply_to.iter().any(PathPattern::is_only_wildcards)
    }
}
