//! Grants: a person's lasting approval of a kind of call.
//!
//! A grant is made by answering "always" when a call asks. It approves later calls that would ask,
//! and never one that a rule denies. These types are also the format in which grants are stored.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An approval for one agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub agent: String,
    #[serde(flatten)]
    pub scope: GrantScope,
}

/// The calls that a grant approves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantScope {
    /// Commands that start with these words.
    CommandsStarting(String),
    /// Exactly this command.
    Command(String),
    /// Writing to a file or, if the path ends in `/`, to a folder. It is relative to the project.
    Writing(String),
    /// Reading a path of the same form.
    Reading(String),
    /// Requests to this host.
    Host(String),
    /// Every call to this tool.
    Tool(String),
}

impl fmt::Display for GrantScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandsStarting(words) => write!(f, "{words} *"),
            Self::Command(text) | Self::Host(text) | Self::Tool(text) => f.write_str(text),
            Self::Writing(path) | Self::Reading(path) if path.ends_with('/') => {
                write!(f, "{path}**")
            }
            Self::Writing(path) | Self::Reading(path) => f.write_str(path),
        }
    }
}
