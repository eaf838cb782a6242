//! The result of a suite: cases, each with rows, each with trials.
//!
//! The same value is filled in while the suite runs, printed by `--json` and stored. So a new field
//! needs a default, and any other change needs a new [`VERSION`].

pub mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::case::{Case, Kind};
use super::files::FileError;
use super::stats::Tally;
use crate::definition::{BUNDLED_ROOT, Dialect, named};
use crate::environment::Environment;
use crate::trial::{Spend, Trial, Verdict, fingerprint};

/// The version of the stored format.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteResult {
    pub version: u32,
    /// Ids sort by time.
    pub id: String,
    pub time: Timestamp,
    /// Whether the model was scripted.
    pub scripted: bool,
    /// The judge's model, if any check needed one.
    pub judge: Option<String>,
    /// Why some trials were not run, if they were not.
    pub stopped: Option<Stop>,
    pub cases: Vec<CaseResult>,
    pub errors: Vec<FileError>,
    /// The digest of each file or folder that was tested, by its path as it is shown.
    pub digests: BTreeMap<String, String>,
}

named! {
    /// Why a suite ended early.
    Stop { Interrupted = "interrupted", BudgetSpent = "budget" }
}

/// A task, a trigger query or a scenario, with its trials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub skill: Option<String>,
    pub file: String,
    pub id: String,
    pub kind: Kind,
    pub prompt: String,
    pub should_trigger: Option<bool>,
    pub checks: Vec<String>,
    /// The share of a row's trials that must pass. A query needs most of them instead.
    pub min_pass_rate: f64,
    /// The keys of [`SuiteResult::digests`] that this case depends on.
    pub tested: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<Row>,
}

/// The trials of one case in one variant, in one place, on one model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub variant: Variant,
    /// `None` if the definitions or the host chose the models, or the model was scripted.
    pub model: Option<String>,
    /// The other program in which the trials ran, or `None` for greenroom's own loop.
    pub host: Option<String>,
    /// How many trials were to be run.
    pub planned: usize,
    passed: usize,
    failed: usize,
    errors: usize,
    /// In how many trials the case's skill was loaded.
    loaded: usize,
    trials: Vec<Trial>,
}

/// Where, and on which model, some rows of each case run.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Column {
    pub host: Option<Dialect>,
    pub model: Option<String>,
}

/// Which definitions a row runs with. It is stored as `with`, `without` or the revision.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Variant {
    /// The definitions as they are. Only such a row can fail.
    With,
    /// The same, without the skill.
    Without,
    /// The definitions of a git revision.
    #[serde(untagged)]
    Revision(String),
}

/// The place of a row in a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub case: usize,
    pub row: usize,
}

impl SuiteResult {
    pub(super) fn new(scripted: bool) -> Self {
        let time = Timestamp::now();
        let random = &crate::text::random_id()[..3];
        Self {
            version: VERSION,
            id: format!("{}{random}", time.strftime("%Y%m%d-%H%M%S-%3f")),
            time,
            scripted,
            judge: None,
            stopped: None,
            cases: Vec::new(),
            errors: Vec::new(),
            digests: BTreeMap::new(),
        }
    }

    /// Adds a finished trial to its row. `loaded_skill` says whether it loaded the case's skill.
    pub fn record(&mut self, slot: Slot, trial: Trial, loaded_skill: bool) {
        let case = self.cases.get_mut(slot.case);
        let Some(row) = case.and_then(|case| case.rows.get_mut(slot.row)) else {
            return;
        };
        match trial.verdict {
            Verdict::Passed => row.passed += 1,
            Verdict::Failed => row.failed += 1,
            Verdict::Error(_) => row.errors += 1,
            Verdict::Skipped(_) => {}
        }
        row.loaded += usize::from(loaded_skill);
        row.trials.push(trial);
    }

    /// Notes that a case depends on a file or a folder, and takes its digest if it is the first to.
    pub(super) fn note_tested(&mut self, case: usize, path: &Path, env: &Environment) {
        let shown = if path == env.project {
            ".".to_owned()
        } else {
            env.display_path(path)
        };
        if !self.digests.contains_key(&shown) {
            self.digests
                .insert(shown.clone(), fingerprint(path, &env.project));
        }
        self.cases[case].tested.insert(shown);
    }

    /// Returns every row, with its case.
    pub fn rows(&self) -> impl Iterator<Item = (&CaseResult, &Row)> {
        let cases = self.cases.iter();
        cases.flat_map(|case| case.rows.iter().map(move |row| (case, row)))
    }

    /// Returns the paths of what was tested and has changed since. The result is stale if there is
    /// any, and so is each case that has one among its `tested`. This blocks.
    pub fn changed_files(&self, env: &Environment) -> BTreeSet<String> {
        let mut changed = BTreeSet::new();
        for (shown, digest) in &self.digests {
            let mut path = env.absolute_path(shown, &env.project);
            if shown.starts_with(BUNDLED_ROOT.trim_start_matches('/')) {
                path = format!("/{shown}").into();
            }
            if fingerprint(&path, &env.project) != *digest {
                changed.insert(shown.clone());
            }
        }
        changed
    }
}

impl CaseResult {
    /// Describes a case that has no rows yet.
    pub fn of(case: &Case, env: &Environment) -> Self {
        Self {
            skill: case.subject.name.clone(),
            file: env.display_path(&case.file.origin.path),
            id: case.id.clone(),
            kind: case.kind(),
            prompt: case.prompt.clone(),
            should_trigger: case.should_trigger(),
            checks: case.checks(),
            min_pass_rate: 1.0,
            tested: BTreeSet::new(),
            rows: Vec::new(),
        }
    }

    /// Returns the verdict on one of the case's rows. Any error makes it an error.
    pub fn verdict(&self, row: &Row) -> Verdict {
        let mut verdicts = row.trials.iter().map(|trial| &trial.verdict);
        if let Some(error) = verdicts
            .clone()
            .find(|verdict| matches!(verdict, Verdict::Error(_)))
        {
            return error.clone();
        }
        if row.tally().total() == 0 {
            let not_run = Verdict::Skipped("it was not run".to_owned());
            return verdicts.next().cloned().unwrap_or(not_run);
        }
        if self.has_passed(row) {
            Verdict::Passed
        } else {
            Verdict::Failed
        }
    }

    /// Returns whether enough of a row's scored trials passed.
    pub fn has_passed(&self, row: &Row) -> bool {
        match self.kind {
            Kind::Trigger => row.passed > row.failed,
            Kind::Case | Kind::Scenario => row.tally().reaches(self.min_pass_rate),
        }
    }

    /// Returns the other skills that a row's trials loaded, each with how often, the most first.
    pub fn rivals<'r>(&self, row: &'r Row) -> Vec<(&'r str, usize)> {
        let mut counts = BTreeMap::new();
        for name in row.trials.iter().flat_map(|trial| &trial.loaded) {
            if !self
                .skill
                .as_ref()
                .is_some_and(|skill| crate::trial::same_name(skill, name))
            {
                *counts.entry(name.as_str()).or_insert(0) += 1;
            }
        }
        let mut rivals: Vec<_> = counts.into_iter().collect();
        rivals.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        rivals
    }
}

impl Row {
    pub(super) fn new(variant: Variant, column: &Column, planned: usize) -> Self {
        Self {
            variant,
            model: column.model.clone(),
            host: column.host.map(|host| host.name().to_owned()),
            planned,
            passed: 0,
            failed: 0,
            errors: 0,
            loaded: 0,
            trials: Vec::new(),
        }
    }

    /// Returns the trials that have ended, in the order in which they did.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// Returns the scored trials. Errors and skipped trials are not among them.
    pub fn tally(&self) -> Tally {
        Tally {
            passed: self.passed,
            failed: self.failed,
        }
    }

    pub fn errors(&self) -> usize {
        self.errors
    }

    /// Returns in how many trials the case's skill was loaded.
    pub fn loaded(&self) -> usize {
        self.loaded
    }

    /// Returns what the agent spent in all the trials together.
    pub fn spend(&self) -> Spend {
        let mut spend = Spend::default();
        for trial in &self.trials {
            spend.add(trial.spend);
        }
        spend
    }

    pub fn milliseconds(&self) -> u64 {
        self.trials.iter().map(|trial| trial.milliseconds).sum()
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::With => "with",
            Self::Without => "without",
            Self::Revision(revision) => revision,
        })
    }
}
