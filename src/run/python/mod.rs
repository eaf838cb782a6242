//! A session's Python modules, in a process that belongs to that session.
//!
//! `modules` keeps the process, and starts it anew after a crash. `startup` is one such start: it
//! checks trust, gets an environment, and mounts each module. `responder` serves what modules ask
//! of the session meanwhile. The events that hook modules get are chosen in `run::hooks`.

mod modules;
mod responder;
mod startup;

pub use modules::{PythonModules, UnmountedGuard};
pub use responder::Delegator;
