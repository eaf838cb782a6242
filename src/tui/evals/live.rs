//! The result of a suite as it fills in.

use std::collections::HashMap;

use super::history::CaseKey;
use crate::eval::{CaseResult, Slot, SuiteResult};
use crate::trial::Trial;

pub struct LiveResult {
    result: SuiteResult,
    positions: HashMap<CaseKey, usize>,
    /// How many trials of each case are running.
    running: Vec<usize>,
    has_ended: bool,
}

impl LiveResult {
    pub fn new(planned: SuiteResult) -> Self {
        Self {
            positions: planned.cases.iter().map(CaseKey::of).zip(0..).collect(),
            running: vec![0; planned.cases.len()],
            result: planned,
            has_ended: false,
        }
    }

    pub fn result(&self) -> &SuiteResult {
        &self.result
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Returns a case of the suite, and whether a trial of it is running. Once the suite has ended,
    /// a case that it never got to is left out, so that its earlier result shows again.
    pub fn get(&self, key: &CaseKey) -> Option<(&CaseResult, bool)> {
        let position = *self.positions.get(key)?;
        let case = &self.result.cases[position];
        if !self.has_ended {
            return Some((case, self.running[position] > 0));
        }
        let has_trials = case.rows.iter().any(|row| !row.trials().is_empty());
        has_trials.then_some((case, false))
    }

    /// Returns how many trials have ended, and how many are planned.
    pub fn counts(&self) -> (usize, usize) {
        let ended = self.result.rows().map(|(_, row)| row.trials().len()).sum();
        let planned = self.result.rows().map(|(_, row)| row.planned).sum();
        (ended, planned)
    }

    pub fn on_started(&mut self, slot: Slot) {
        self.running[slot.case] += 1;
    }

    pub fn on_finished(&mut self, slot: Slot, trial: Trial, loaded_skill: bool) {
        self.running[slot.case] -= 1;
        self.result.record(slot, trial, loaded_skill);
    }

    pub fn end(&mut self) {
        self.has_ended = true;
    }
}
