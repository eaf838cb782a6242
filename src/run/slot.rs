//! Limits how many children of a run work at once (`delegation.max_parallel`).
//!
//! A child holds a slot while it calls the model or a tool. It gives the slot up while it waits
//! for the user or for children of its own, which could otherwise never start.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore};

use super::clock::Clock;
use super::session_log::SessionLog;

/// One session's claim on the run's slots.
pub struct Slot {
    /// `None` for the root session, which needs no slot.
    slots: Option<Arc<Semaphore>>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
    clock: Clock,
    log: Arc<SessionLog>,
}

impl Slot {
    pub fn new(slots: Option<Arc<Semaphore>>, clock: Clock, log: Arc<SessionLog>) -> Self {
        Self {
            slots,
            held: Mutex::default(),
            clock,
            log,
        }
    }

    /// Waits for a slot, unless the session has one.
    pub async fn acquire(&self) {
        let Some(slots) = &self.slots else { return };
        let mut held = self.held.lock().await;
        if held.is_none() {
            *held = slots.clone().try_acquire_owned().ok();
        }
        if held.is_none() {
            let _pause = self.clock.pause();
            self.log.waiting("waiting for a slot", None);
            *held = slots.clone().acquire_owned().await.ok();
            self.log.working();
        }
    }

    pub async fn release(&self) {
        self.held.lock().await.take();
    }
}
