//! The fixed limits, and the defaults of those that settings can change.

use std::time::Duration;

pub const FILE_BYTES: u64 = 2 << 20;
pub const FRONTMATTER_BYTES: usize = 256 << 10;
pub const MENTION_BYTES: usize = 4 << 20;
/// Of folders under a root, and of mentions, includes and `extends`.
pub const DEPTH: usize = 8;
pub const MODEL_ATTEMPTS: u32 = 5;
pub const RESULT_BYTES: usize = 50_000;
pub const OVERFLOW_BYTES: u64 = 10 << 20;
/// How much of a model's window the system prompt and the tools may fill, in percent.
pub const OPENING_SHARE: u64 = 80;
pub const SKILL_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// The limits of `limits` and `delegation` in settings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    pub max_turns: u32,
    pub shell_timeout: Duration,
    pub hook_timeout: Duration,
    pub stream_timeout: Duration,
    pub max_depth: u32,
    pub max_parallel: u32,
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

/// A timeout as people write it. Anything above a year is a year, so that adding it to a clock cannot overflow.
pub fn seconds(number: f64) -> Option<Duration> {
    (number > 0.0).then(|| Duration::from_secs_f64(number.min(365.0 * 86_400.0)))
}
