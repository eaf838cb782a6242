//! Adds up the stretches of time in which a session works.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Default)]
pub struct Stopwatch {
    /// The sum of the stretches that have ended.
    total: Duration,
    running_since: Option<Timestamp>,
}

impl Stopwatch {
    pub fn elapsed(&self, now: Timestamp) -> Duration {
        match self.running_since {
            Some(start) => self.total + time_between(start, now),
            None => self.total,
        }
    }

    pub fn set_running(&mut self, is_running: bool, now: Timestamp) {
        self.total = self.elapsed(now);
        self.running_since = is_running.then_some(now);
    }

    /// Stops without counting the present stretch, whose end is not known.
    pub fn interrupt(&mut self) {
        self.running_since = None;
    }
}

/// Returns the time from `start` to `end`, or zero if `end` is earlier.
pub fn time_between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}
