//! The clock behind an agent's `timeout`.
//!
//! It stands still while the session, or any session below it, waits for the user or for a slot.

use std::time::Duration;

use tokio::sync::watch;

use crate::timer::Stopwatch;

#[derive(Clone)]
pub struct Clock {
    /// How many waits pause this session's clock.
    pauses: watch::Sender<u32>,
    /// The same count of each session above it.
    ancestors: Vec<watch::Sender<u32>>,
}

/// Keeps a clock and those above it stopped until it is dropped.
pub struct Pause<'a>(&'a Clock);

impl Clock {
    pub fn new(parent: Option<&Self>) -> Self {
        Self {
            pauses: watch::Sender::new(0),
            ancestors: parent.map_or_else(Vec::new, |parent| parent.counts().cloned().collect()),
        }
    }

    pub fn pause(&self) -> Pause<'_> {
        for pauses in self.counts() {
            pauses.send_modify(|count| *count += 1);
        }
        Pause(self)
    }

    /// Waits until the clock has run for `duration`.
    pub async fn sleep(&self, duration: Duration) {
        let mut remaining = duration;
        let mut pauses = self.pauses.subscribe();
        loop {
            _ = pauses.wait_for(|count| *count == 0).await;
            let mut stopwatch = Stopwatch::start();
            let paused = async { _ = pauses.wait_for(|count| *count > 0).await };
            tokio::select! {
                () = paused => {}
                () = stopwatch.until(remaining) => return,
            }
            remaining = remaining.saturating_sub(stopwatch.elapsed());
        }
    }

    fn counts(&self) -> impl Iterator<Item = &watch::Sender<u32>> {
        self.ancestors.iter().chain([&self.pauses])
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        for pauses in self.0.counts() {
            pauses.send_modify(|count| *count -= 1);
        }
    }
}
