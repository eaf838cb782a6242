//! Runs child processes. No other module starts one, and no other module may use `unsafe`.
//!
//! A [`Job`] describes a command: its arguments, environment, input, timeout and [`Sandbox`]. Running
//! it gives a [`Child`] in a session of its own, and nothing that the child starts outlives it:
//!
//! - `tree` kills the child's descendants when it exits, times out or is dropped.
//! - `watchdog` does the same if greenroom itself dies, even by `kill -9`.
//!
//! [`Capture`] keeps output of any length within a size limit.

#![allow(unsafe_code)]

mod capture;
mod child;
mod job;
mod own;
mod sandbox;
mod tree;
mod watchdog;

#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

pub use capture::Capture;
pub use child::Child;
pub use job::{Job, JobStatus, Output, Pipes};
pub use own::{raise_open_file_limit, tune_allocator, with_default_stop_signal};
pub use sandbox::Sandbox;

/// Opens `file` in the user's editor, on this terminal, and waits for the editor to exit.
/// `editor` is a shell command, so it may include flags.
pub fn open_in_editor(editor: &str, file: &Path) -> io::Result<ExitStatus> {
    Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file)
        .status()
}

/// Runs `future` to completion from synchronous code, even on a thread that has a runtime.
#[cfg(test)]
pub fn block_on<T: Send>(future: impl Future<Output = io::Result<T>> + Send) -> io::Result<T> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(future)
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
