//! The queue between a run and the front end that reads it.
//!
//! Pushing never blocks the run. When the reader falls behind, deltas of one stream are joined,
//! and nothing is dropped except the older part of a command's live output.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::protocol::{Event, EventKind};
use crate::sync::Locked;

/// How much of a command's output is kept for a reader that has fallen behind.
const OUTPUT_BYTES: usize = 16_000;
/// How many events back the queue looks for a delta to join.
const JOIN_DISTANCE: usize = 256;

#[derive(Default)]
pub struct EventQueue {
    events: Mutex<Vec<Event>>,
    arrived: Notify,
}

impl EventQueue {
    pub fn push(&self, event: Event) {
        let mut events = self.events.locked();
        let mut recent = events.iter_mut().rev().take(JOIN_DISTANCE);
        let previous = recent.find(|previous| previous.session == event.session);
        if !previous.is_some_and(|previous| try_join(&mut previous.kind, &event.kind)) {
            events.push(event);
        }
        self.arrived.notify_one();
    }

    /// Removes and returns all events.
    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.locked())
    }

    /// Waits until there may be something to take.
    pub async fn wait(&self) {
        self.arrived.notified().await;
    }
}

/// Appends `next` to `previous` if both are deltas of one stream, and returns whether it did.
fn try_join(previous: &mut EventKind, next: &EventKind) -> bool {
    match (previous, next) {
        (EventKind::Text(text), EventKind::Text(more))
        | (EventKind::Thinking(text), EventKind::Thinking(more)) => {
            text.push_str(more);
            true
        }
        (
            EventKind::Output { call, text },
            EventKind::Output {
                call: next_call,
                text: more,
            },
        ) if call == next_call => {
            text.push_str(more);
            let excess = text.len().saturating_sub(OUTPUT_BYTES);
            text.drain(..text.ceil_char_boundary(excess));
            true
        }
        _ => false,
    }
}
