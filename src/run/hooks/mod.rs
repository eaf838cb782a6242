//! Runs the commands that definitions attach to moments of a session.
//!
//! A hook can block, ask, add context or change a call's arguments. It can never lift a rule.
//! `runner` picks the hooks for a moment and combines what they say, `job` starts one with its
//! `input`, and `answer` reads what it printed. `python` does the same for hook modules.

mod answer;
mod input;
mod job;
mod python;
mod runner;

pub use input::HookInput;
pub use runner::HookRunner;
