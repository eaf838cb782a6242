//! Fills in a suite's result as its trials end, and stores it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::environment::Environment;
use crate::error::Result;
use crate::eval::result::{Slot, Stop, SuiteResult, Variant};
use crate::eval::store::ResultStore;
use crate::sync::blocking;
use crate::trial::{Played, Spend};

/// How often a result is stored while it fills in, so that even a kill loses little of it.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(5);

pub struct Recorder<'a> {
    /// Shared only with the thread that stores it, so that it is never copied.
    result: Arc<SuiteResult>,
    /// `None` if the result is not to be stored.
    store: Option<&'a ResultStore>,
    env: &'a Environment,
    trial_count: usize,
    spend: Spend,
    last_saved: Instant,
}

impl<'a> Recorder<'a> {
    pub fn new(
        mut planned: SuiteResult,
        store: Option<&'a ResultStore>,
        env: &'a Environment,
    ) -> Self {
        // This is true of what a checkpoint stores.
        planned.stopped = Some(Stop::Interrupted);
        Self {
            result: Arc::new(planned),
            store,
            env,
            trial_count: 0,
            spend: Spend::default(),
            last_saved: Instant::now(),
        }
    }

    /// What the recorded trials have cost, their judging included.
    pub fn spend(&self) -> Spend {
        self.spend
    }

    pub fn record(&mut self, slot: Slot, played: &Played, loaded_skill: bool) {
        self.trial_count += 1;
        self.spend.add(played.trial.spend);
        self.spend.add(played.trial.judge_spend);
        let result = Arc::make_mut(&mut self.result);
        if result.cases[slot.case].rows[slot.row].variant == Variant::With {
            for path in &played.definitions {
                result.note_tested(slot.case, path, self.env);
            }
        }
        result.record(slot, played.trial.clone(), loaded_skill);
    }

    /// Stores the result so far, if that was last done some time ago.
    pub async fn checkpoint(&mut self) {
        if self.last_saved.elapsed() >= CHECKPOINT_INTERVAL {
            // If this fails, so will the last save, which is reported.
            _ = self.save().await;
            self.last_saved = Instant::now();
        }
    }

    /// Stores and returns the result. `reason` says why trials are missing, in case any are.
    pub async fn finish(mut self, reason: Stop) -> (SuiteResult, Result<()>) {
        let planned: usize = self.result.rows().map(|(_, row)| row.planned).sum();
        Arc::make_mut(&mut self.result).stopped = if self.trial_count == planned {
            None
        } else {
            Some(reason)
        };
        let saved = self.save().await;
        (Arc::unwrap_or_clone(self.result), saved)
    }

    /// Stores the result, unless no trial has ended.
    async fn save(&self) -> Result<()> {
        let store = match self.store {
            Some(store) if self.trial_count > 0 => store.clone(),
            _ => return Ok(()),
        };
        let result = self.result.clone();
        blocking(move || store.save(&result)).await
    }
}
