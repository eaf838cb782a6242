//! Prompt files, which run as commands, and instruction files, which join a session when they apply.

use super::{Agent, Located, PathPattern};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompt {
    /// The agent that runs it; with none, the one at hand.
    pub agent: Option<Located<String>>,
    /// Its text as the instruction, and the tools and model that it sets over that agent's.
    pub overlay: Agent,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instruction {
    pub description: String,
    pub apply_to: Vec<PathPattern>,
    pub body: Located<String>,
}

impl Instruction {
    pub fn is_always_on(&self) -> bool {
        self.apply_to.iter().any(PathPattern::is_blanket)
    }
}
