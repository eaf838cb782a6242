//! Holds the user's input while a job runs whose result decides where that input goes.
//!
//! A user who presses the key for a dialog and types on at once expects the text in the dialog,
//! even if opening it takes a read from disk.

use std::collections::VecDeque;
use std::time::Instant;

use crossterm::event::Event;

#[derive(Default)]
pub struct EventQueue {
    /// The events that are not handled yet, each with the time at which it arrived.
    events: VecDeque<(Event, Instant)>,
    /// How many jobs the events wait for.
    awaited_jobs: usize,
}

impl EventQueue {
    pub fn is_waiting(&self) -> bool {
        self.awaited_jobs > 0
    }

    pub fn push(&mut self, event: Event, now: Instant) {
        self.events.push_back((event, now));
    }

    /// Returns the oldest event and its time, unless a job is still awaited.
    pub fn pop(&mut self) -> Option<(Event, Instant)> {
        if self.is_waiting() {
            return None;
        }
        self.events.pop_front()
    }

    pub fn discard_events(&mut self) {
        self.events.clear();
    }

    pub fn on_job_started(&mut self) {
        self.awaited_jobs += 1;
    }

    pub fn on_job_finished(&mut self) {
        self.awaited_jobs = self.awaited_jobs.saturating_sub(1);
    }

    /// Resets the wait count after a job panicked, since that may have been an awaited one.
    pub fn stop_waiting(&mut self) {
        self.awaited_jobs = 0;
    }
}
