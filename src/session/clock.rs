//! A session's time, which stands still while it or a descendant waits for a person or a slot.

use std::time::Duration;

use tokio::sync::watch;

use super::Session;
use crate::protocol::{Activity, News};
use crate::timer::Stopwatch;

/// The number of things that are waiting.
#[derive(Default)]
pub struct Clock(watch::Sender<u32>);

pub struct Pause<'a>(&'a Session);

impl Clock {
    pub async fn run_down(&self, mut left: Duration) {
        let mut waiting = self.0.subscribe();
        loop {
            _ = waiting.wait_for(|count| *count == 0).await;
            let mut stopwatch = Stopwatch::start();
            let paused = async { _ = waiting.wait_for(|count| *count > 0).await };
            tokio::select! {
                () = paused => {}
                () = stopwatch.until(left) => return,
            }
            left = left.saturating_sub(stopwatch.elapsed());
        }
    }
}

impl Session {
    pub(super) fn pause(&self) -> Pause<'_> {
        self.lineage()
            .for_each(|session| session.clock.0.send_modify(|count| *count += 1));
        Pause(self)
    }

    /// Waits for one of the places that children at work share. The root needs none.
    pub(super) async fn take_slot(&self) {
        let mut slot = self.slot.lock().await;
        if self.parent.is_none() || slot.is_some() {
            return;
        }
        *slot = self.run.slots.clone().try_acquire_owned().ok();
        if slot.is_none() {
            let _pause = self.pause();
            self.tell(News::Activity(Activity::Waiting(
                "waiting for a slot".to_owned(),
                None,
            )));
            *slot = self.run.slots.clone().acquire_owned().await.ok();
            self.tell(News::Activity(Activity::Working));
        }
    }

    pub(super) async fn leave_slot(&self) {
        self.slot.lock().await.take();
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0
            .lineage()
            .for_each(|session| session.clock.0.send_modify(|count| *count -= 1));
    }
}
