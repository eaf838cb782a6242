//! The fixed limits, and the defaults of those that settings can change.

use std::time::Duration;

/// The largest definition or settings file that is read.
pub const FILE_BYTES: u64 = 2 << 20;
/// The largest frontmatter that is parsed.
pub const FRONTMATTER_BYTES: usize = 256 << 10;
/// The most that mentioned files may add up to.
pub const MENTION_BYTES: usize = 4 << 20;
/// The deepest nesting of folders under a root, and of mentions, `includes` and `extends`.
pub const DEPTH: usize = 8;
/// How many times a request to a model is tried.
pub const MODEL_ATTEMPTS: u32 = 5;
/// The most of a tool's result that a model is given.
pub const RESULT_BYTES: usize = 50_000;
/// The most of a longer result that is kept in a file.
pub const OVERFLOW_BYTES: u64 = 10 << 20;
/// How much of a model's context window the system prompt and the tools may fill, in percent.
pub const MAX_PROMPT_PERCENT: u64 = 80;
/// The time limit of a command in a skill's body.
pub const SKILL_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// The limits that the `limits` and `delegation` settings can change.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// The most model calls for one message.
    pub max_turns: u32,
    pub shell_timeout: Duration,
    pub hook_timeout: Duration,
    /// How long a model's reply may be silent.
    pub stream_timeout: Duration,
    /// The most levels of delegation below the root session.
    pub max_depth: u32,
    /// The most delegated sessions that run at the same time.
    pub max_parallel: u32,
    /// The most sessions in one run.
    pub max_sessions: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_turns: 100,
            shell_timeout: Duration::from_secs(120),
            hook_timeout: Duration::from_secs(30),
            stream_timeout: Duration::from_secs(120),
            max_depth: 3,
            max_parallel: 8,
            max_sessions: 200,
        }
    }
}

/// Converts a positive number of seconds to a timeout. It is capped at a year, so that adding it
/// to the current time cannot overflow.
pub fn seconds(number: f64) -> Option<Duration> {
    const YEAR: f64 = 365.0 * 86_400.0;
    if number > 0.0 {
        Some(Duration::from_secs_f64(number.min(YEAR)))
    } else {
        None
    }
}
