//! The Rust API: enough to embed greenroom, and no more.

mod agent;
mod catalog;
mod run;
mod tool;

pub use agent::AgentSpec;
pub use catalog::{Catalog, Definition};
pub use run::{Approval, Event, RunOptions, run_subagent};
pub use tool::{Tool, ToolFuture};
