//! The public Rust API, which `lib.rs` re-exports.
//!
//! A program loads a [`Catalog`], may add an [`AgentSpec`] or a [`Tool`] to it, and calls
//! [`run_subagent`]. These types wrap the internal ones, so that those can change without breaking
//! a caller. Whatever is added here must keep working in every later release.

mod agent;
mod catalog;
mod event;
mod run;
mod tool;

pub use agent::AgentSpec;
pub use catalog::{Catalog, Definition};
pub use event::Event;
pub use run::{Approval, RunOptions, run_subagent};
pub use tool::{Tool, ToolFuture};
