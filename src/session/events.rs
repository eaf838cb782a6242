//! The queue between a run and its reader. It never blocks the run, and drops nothing but old command output.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::protocol::{Event, News};
use crate::sync::Locked;

/// How much of a command's output is kept for a reader that has fallen behind.
const OUTPUT_BYTES: usize = 16_000;

#[derive(Default)]
pub struct Events {
    queue: Mutex<Vec<Event>>,
    arrived: Notify,
}

impl Events {
    pub fn push(&self, event: Event) {
        let mut queue = self.queue.locked();
        let last = queue
            .iter_mut()
            .rev()
            .take(256)
            .find(|last| last.session == event.session);
        match (last.map(|last| &mut last.news), &event.news) {
            (Some(News::Text(known)), News::Text(more))
            | (Some(News::Thinking(known)), News::Thinking(more)) => known.push_str(more),
            (
                Some(News::Output { call, text }),
                News::Output {
                    call: same,
                    text: more,
                },
            ) if call == same => {
                text.push_str(more);
                text.drain(..text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES)));
            }
            _ => queue.push(event),
        }
        self.arrived.notify_one();
    }

    pub fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.queue.locked())
    }

    /// Returns when there may be something to take.
    pub async fn arrival(&self) {
        self.arrived.notified().await;
    }
}
