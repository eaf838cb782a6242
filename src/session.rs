//! The names under which front ends still import `run` and `agent`.

pub use crate::agent::*;
pub use crate::plan::trust_items;
pub use crate::run::*;
