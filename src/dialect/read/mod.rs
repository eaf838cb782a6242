//! Turns documents into definitions.
//!
//! `agent`, `toml_agents`, `skill`, `prompt` and `profile` each read a whole file, through a
//! `Reader` that collects the diagnostics. The other modules read the value of one key, and most
//! of them also serve settings files. Each accepts the forms of all dialects, since authors mix
//! them.

pub mod agent;
pub mod codex_rules;
pub mod command;
pub mod custom_tool;
pub mod gemini_rules;
pub mod hooks;
pub mod json_agents;
pub mod mcp;
pub mod modules;
pub mod opencode_rules;
pub mod permissions;
pub mod plugin;
pub mod profile;
pub mod prompt;
pub mod rules;
pub mod script;
pub mod skill;
pub mod toml_agents;

mod claude_rules;
mod handler;
mod models;
mod reader;
pub mod tools;
