//! Runs many trials at once: each case or scenario, several times, in each variant, place and
//! model.
//!
//! Making a [`Suite`] runs nothing. It can then say how many trials there will be, and give the
//! result with all its rows still empty. A front end that wants to show the result as it fills in
//! keeps a copy of that, and applies each [`Progress`] to it.
//!
//! This file plans the trials, in the rows that `options` lays out. `runner` runs them, and
//! `recorder` fills in the result and stores it.

mod options;
mod recorder;
mod runner;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use options::{Budget, Shard, SuiteOptions};
pub use runner::Progress;
use runner::Runner;

use super::case::{Case, Kind};
use super::files::{Evals, FileError};
use super::result::{CaseResult, Column, Slot, SuiteResult};
use super::store::ResultStore;
use crate::catalog::Catalog;
use crate::engine::Engine;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::scenario::Scenario;
use crate::trial::{Judge, Played, Trial};

const DEFAULT_EVAL_RUNS: usize = 3;

pub struct Suite {
    /// What to run, in the order of the result's cases.
    tests: Vec<Test>,
    options: SuiteOptions,
    judge: Option<Judge>,
    result: SuiteResult,
    /// A description to try in place of the skill's own.
    description: Option<String>,
    /// `None` for a suite that is only a step of tuning.
    store: Option<ResultStore>,
}

enum Test {
    Case(Arc<Case>),
    Scenario(Box<Scenario>),
}

impl Suite {
    /// Plans the trials of eval cases. A file that is not trusted is an error of the result. Fails
    /// if there is no model or judge to run them with. This blocks.
    pub fn of_evals(evals: &Evals, options: SuiteOptions, catalog: &Catalog) -> Result<Self> {
        let env = catalog.env();
        let mut errors = evals.errors(env);
        let mut untrusted = Vec::new();
        for file in evals.files() {
            if !file.is_trusted(catalog) {
                errors.push(FileError::new(
                    &file.origin.path,
                    &not_trusted(&file.extent, env),
                    env,
                ));
                untrusted.push(&file.origin.path);
            }
        }
        let mut cases = options.in_shard(evals.cases().iter().cloned());
        cases.retain(|case| !untrusted.contains(&&case.file.origin.path));
        let mut suite = Self::of_cases(cases, options, catalog)?;
        suite.result.errors = errors;
        Ok(suite)
    }

    /// Plans the trials of scenario files. One that cannot be read or is not trusted is an error of
    /// the result. This blocks.
    pub fn of_scenarios(
        files: &[PathBuf],
        options: SuiteOptions,
        catalog: &Catalog,
    ) -> Result<Self> {
        let env = catalog.env();
        let columns = options.scenario_columns(env)?;
        let mut suite = Self::empty(options, env);
        for path in suite.options.in_shard(files) {
            let scenario = match read_trusted(path, catalog) {
                Ok(scenario) => scenario,
                Err(error) => {
                    suite.result.errors.push(FileError::new(path, &error, env));
                    continue;
                }
            };
            if scenario.needs_judge() {
                suite.choose_judge(catalog)?;
            }
            suite.push_scenario(scenario, path, &columns, env);
        }
        Ok(suite)
    }

    /// Stores a scripted trial of the scenario at `path` that was played outside any suite, as a
    /// result of its own. This blocks.
    pub fn store_played(
        scenario: Scenario,
        path: &Path,
        played: Played,
        env: &Environment,
    ) -> Result<()> {
        let options = SuiteOptions {
            scripted: true,
            ..SuiteOptions::default()
        };
        let played_digest = scenario.digest.clone();
        let mut suite = Self::empty(options, env);
        let column = Column {
            host: played.host,
            model: None,
        };
        suite.push_scenario(scenario, path, &[column], env);
        // The file's digest was taken just now. If it has changed, the result would seem current.
        if !Scenario::read(path, env).is_ok_and(|now| now.digest == played_digest) {
            return Ok(());
        }
        let mut result = suite.result;
        for path in &played.definitions {
            result.note_tested(0, path, env);
        }
        result.record(Slot { case: 0, row: 0 }, played.trial, false);
        ResultStore::of_project(env).save(&result)
    }

    /// Plans cases that are known to be trusted.
    pub(super) fn of_cases(
        cases: Vec<Arc<Case>>,
        options: SuiteOptions,
        catalog: &Catalog,
    ) -> Result<Self> {
        let env = catalog.env();
        let mut suite = Self::empty(options, env);
        if cases.is_empty() {
            return Ok(suite);
        }
        let columns = suite.options.eval_columns(catalog)?;
        for case in cases {
            let task = case.task();
            let checks = || task.iter().flat_map(|task| &task.checks);
            if checks().any(|check| check.needs_judge()) {
                suite.choose_judge(catalog)?;
            }
            let options = &suite.options;
            let has_baseline = options.baseline && checks().any(|check| check.in_baseline);
            let runs = options
                .runs
                .or(task.and_then(|task| task.runs))
                .unwrap_or(DEFAULT_EVAL_RUNS);
            let planned = CaseResult {
                min_pass_rate: options.min_pass_rate,
                rows: options.rows(&columns, has_baseline, runs),
                ..CaseResult::of(&case, env)
            };
            suite.push(Test::Case(case.clone()), planned, case.sources(), env);
        }
        Ok(suite)
    }

    /// Makes the suite a step of tuning, which tries a description and is not stored.
    pub(super) fn for_tuning(mut self, description: &str) -> Self {
        self.description = Some(description.to_owned());
        self.store = None;
        self
    }

    /// Returns the result as it is before any trial: all cases and rows, and the files' errors.
    pub fn planned(&self) -> &SuiteResult {
        &self.result
    }

    pub fn trial_count(&self) -> usize {
        self.result.rows().map(|(_, row)| row.planned).sum()
    }

    /// Runs the trials and stores the result. If it is cancelled, the result has those that ended.
    pub async fn run(
        &self,
        engine: &Engine,
        cancel: &CancellationToken,
        on_progress: impl FnMut(Progress),
    ) -> Result<SuiteResult> {
        let runner = Runner::new(self, engine, cancel).await?;
        Ok(runner.run_all(on_progress).await)
    }

    fn empty(options: SuiteOptions, env: &Environment) -> Self {
        Self {
            tests: Vec::new(),
            result: SuiteResult::new(options.scripted),
            options,
            judge: None,
            description: None,
            store: Some(ResultStore::of_project(env)),
        }
    }

    /// One judge grades all rows, so that they can be compared.
    fn choose_judge(&mut self, catalog: &Catalog) -> Result<()> {
        if self.judge.is_some() || self.options.scripted {
            return Ok(());
        }
        let judge = self.options.choose_judge(catalog)?;
        self.result.judge = Some(judge.name().to_owned());
        self.judge = Some(judge);
        Ok(())
    }

    fn push_scenario(
        &mut self,
        scenario: Scenario,
        path: &Path,
        columns: &[Column],
        env: &Environment,
    ) {
        let case = CaseResult {
            skill: None,
            file: env.display_path(path),
            id: scenario.name.clone(),
            kind: Kind::Scenario,
            prompt: scenario.goal().to_owned(),
            should_trigger: None,
            checks: scenario.checks(),
            min_pass_rate: if self.options.scripted {
                1.0
            } else {
                scenario.min_pass_rate
            },
            tested: Default::default(),
            rows: self
                .options
                .rows(columns, false, self.options.runs.unwrap_or(1)),
        };
        self.push(Test::Scenario(Box::new(scenario)), case, [path], env);
    }

    fn push<'p>(
        &mut self,
        test: Test,
        case: CaseResult,
        sources: impl IntoIterator<Item = &'p Path>,
        env: &Environment,
    ) {
        self.tests.push(test);
        self.result.cases.push(case);
        for path in sources {
            self.result.note_tested(self.tests.len() - 1, path, env);
        }
    }
}

impl Test {
    /// Returns whether a trial loaded the skill that the test is about.
    fn has_loaded_its_skill(&self, trial: &Trial) -> bool {
        match self {
            Self::Case(case) => trial.loaded.iter().any(|name| case.subject.includes(name)),
            Self::Scenario(_) => false,
        }
    }
}

fn read_trusted(path: &Path, catalog: &Catalog) -> Result<Scenario> {
    let scenario = Scenario::read(path, catalog.env()).map_err(|error| Error::from(&error))?;
    if !catalog
        .settings
        .trust_checker()
        .is_item_trusted(scenario.trust_item())
    {
        return Err(not_trusted(path, catalog.env()));
    }
    Ok(scenario)
}

pub(super) fn not_trusted(path: &Path, env: &Environment) -> Error {
    let error = Error::new(format!("{} is not trusted", env.display_path(path)));
    error.hint("read it, then run `greenroom trust` or pass --trust")
}
