//! The program's exit codes. Scripts rely on them, so they never change.

use std::process::ExitCode;

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    /// The command did its work, and the result is bad: lint errors, failed tests or a failed run.
    Failure = 1,
    /// The command could not do its work: wrong usage, or something unknown, broken or untrusted.
    Error = 2,
    Timeout = 124,
    Cancelled = 130,
}

impl Exit {
    pub fn failure_if(failed: bool) -> Self {
        if failed { Self::Failure } else { Self::Success }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
