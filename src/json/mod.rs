//! The JSON that several commands and the Rust API give to other programs.
//!
//! It is a stable interface: fields may be added, but never renamed or removed. JSON that only one
//! command prints is defined beside that command, under the same rule.

mod definition;
mod event;
mod plugin;

pub use definition::{DiagnosticJson, EntryJson, PlanJson, declared_tools};
pub use event::EventJson;
pub use plugin::PluginJson;
