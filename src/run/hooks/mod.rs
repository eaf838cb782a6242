//! Runs the commands that definitions attach to events of a session.
//!
//! A hook can block, ask, add context or change a call's arguments. It can never lift a rule.
//! `runner` picks the hooks for an event and combines what they say, `job` starts one with its
//! `input`, and `answer` reads what it printed. `python` does the same for hook modules.
//! `payload` words the input in the protocol of the hook's tool.

mod answer;
mod input;
mod job;
mod payload;
mod python;
mod runner;

pub use input::{HookInput, SessionSource};
pub use runner::HookRunner;
