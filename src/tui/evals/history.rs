//! The stored results, arranged by case. Of all but a case's latest result, only the scores stay in
//! memory.

use std::collections::HashMap;
use std::sync::Arc;

use crate::disk::Stamp;
use crate::environment::Environment;
use crate::eval::{CaseResult, Kind, ResultStore, SuiteResult, Tally, Variant};

/// How many of the newest results are read.
const MAX_RESULTS: usize = 500;
const MAX_SCORES: usize = 16;

#[derive(Default)]
pub struct History {
    /// The state of the store when it was read.
    stamps: Vec<Stamp>,
    cases: HashMap<CaseKey, Arc<CaseHistory>>,
}

/// Identifies a case from one result to the next.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CaseKey {
    file: String,
    skill: Option<String>,
    /// A task's id, or a query's text. A query's id is its position, which edits change.
    name: String,
    should_trigger: Option<bool>,
}

#[derive(Clone)]
pub struct CaseHistory {
    /// The latest result in which the case has a trial. Its own list of cases is empty.
    pub result: Arc<SuiteResult>,
    pub latest: CaseResult,
    /// The newest first.
    pub scores: Vec<Score>,
}

/// How a case once did with its skill, on one model.
#[derive(Clone)]
pub struct Score {
    pub result: Arc<SuiteResult>,
    pub model: Option<String>,
    pub host: Option<String>,
    pub tally: Tally,
    pub has_passed: bool,
}

impl History {
    /// Reads the store, unless it is as it was for `previous`. This blocks.
    pub fn read(env: &Environment, previous: Arc<Self>) -> Arc<Self> {
        let store = ResultStore::of_project(env);
        let stamps = store.stamps();
        if stamps == previous.stamps {
            return previous;
        }
        let mut history = Self {
            stamps,
            cases: HashMap::new(),
        };
        // `greenroom results list` reports a result that cannot be read.
        for result in store.all().take(MAX_RESULTS).flatten() {
            history.add_older(result);
        }
        Arc::new(history)
    }

    pub fn get(&self, key: &CaseKey) -> Option<&Arc<CaseHistory>> {
        self.cases.get(key)
    }

    pub fn scenarios(&self) -> impl Iterator<Item = &Arc<CaseHistory>> {
        let cases = self.cases.values();
        cases.filter(|case| case.latest.kind == Kind::Scenario)
    }

    fn add_older(&mut self, mut result: SuiteResult) {
        let cases = std::mem::take(&mut result.cases);
        let result = Arc::new(result);
        for case in cases {
            if case.rows.iter().all(|row| row.trials().is_empty()) {
                continue;
            }
            let mut scores = Vec::new();
            for row in &case.rows {
                if row.variant == Variant::With && row.tally().total() > 0 {
                    scores.push(Score {
                        result: result.clone(),
                        model: row.model.clone(),
                        host: row.host.clone(),
                        tally: row.tally(),
                        has_passed: case.has_passed(row),
                    });
                }
            }
            let history = self.cases.entry(CaseKey::of(&case)).or_insert_with(|| {
                Arc::new(CaseHistory {
                    result: result.clone(),
                    latest: case,
                    scores: Vec::new(),
                })
            });
            if history.scores.len() < MAX_SCORES {
                Arc::make_mut(history).scores.extend(scores);
            }
        }
    }
}

impl CaseKey {
    pub fn of(case: &CaseResult) -> Self {
        let name = match case.kind {
            Kind::Trigger => &case.prompt,
            Kind::Case | Kind::Scenario => &case.id,
        };
        Self {
            file: case.file.clone(),
            skill: case.skill.clone(),
            name: name.clone(),
            should_trigger: case.should_trigger,
        }
    }
}
