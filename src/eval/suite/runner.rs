//! Runs the trials that a [`Suite`] has planned, several at once, while the budget lasts.

use std::path::Path;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::recorder::Recorder;
use super::{Suite, Test};
use crate::engine::Engine;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::eval::result::{Slot, Stop, SuiteResult, Variant};
use crate::eval::run::CaseTrial;
use crate::eval::store::ResultStore;
use crate::scenario::{RunMode, run_trial};
use crate::sync::blocking;
use crate::trial::{CheckResult, Played, Trial, Verdict, export_revision};

/// What happens while a suite runs.
#[derive(Debug, Clone)]
pub enum Progress {
    /// A trial of this row has started.
    Started(Slot),
    /// A trial has ended, and its run is stored. See [`SuiteResult::record`].
    Finished {
        slot: Slot,
        trial: Box<Trial>,
        loaded_skill: bool,
    },
    /// The result or a run could not be stored. The suite goes on.
    NotStored(Error),
}

/// What the trials of a running suite share.
pub struct Runner<'a> {
    suite: &'a Suite,
    engine: &'a Engine,
    /// The files of the revision that the suite compares with.
    checkout: Option<TempDir>,
    cancel: &'a CancellationToken,
}

impl<'a> Runner<'a> {
    /// Fails if the revision to compare with cannot be checked out.
    pub async fn new(
        suite: &'a Suite,
        engine: &'a Engine,
        cancel: &'a CancellationToken,
    ) -> Result<Self> {
        let checkout = match &suite.options.against {
            Some(revision) => Some(check_out(revision, &engine.library.env).await?),
            None => None,
        };
        Ok(Self {
            suite,
            engine,
            checkout,
            cancel,
        })
    }

    pub async fn run_all(&self, mut on_progress: impl FnMut(Progress)) -> SuiteResult {
        let suite = self.suite;
        let env = &self.engine.library.env;
        let mut recorder = Recorder::new(suite.result.clone(), suite.store.as_ref(), env);
        let mut waiting = trial_order(&suite.result).into_iter().zip(1..);
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < suite.options.jobs.max(1)
                && !self.cancel.is_cancelled()
                && !suite.options.budget.is_spent(recorder.spend())
                && let Some(((slot, number), serial)) = waiting.next()
            {
                on_progress(Progress::Started(slot));
                running.push(self.run_and_store(slot, number, serial));
            }
            let Some((slot, mut played, stored)) = running.next().await else {
                break;
            };
            if self.cancel.is_cancelled() {
                continue;
            }
            if let Err(error) = stored {
                on_progress(Progress::NotStored(error));
            }
            if suite.options.fail_on_stale {
                fail_if_stale(&mut played.trial);
            }
            let loaded_skill = suite.tests[slot.case].has_loaded_its_skill(&played.trial);
            recorder.record(slot, &played, loaded_skill);
            on_progress(Progress::Finished {
                slot,
                trial: Box::new(played.trial),
                loaded_skill,
            });
            recorder.checkpoint().await;
        }

        let reason = if self.cancel.is_cancelled() {
            Stop::Interrupted
        } else {
            Stop::BudgetSpent
        };
        let (result, saved) = recorder.finish(reason).await;
        if let Err(error) = saved {
            on_progress(Progress::NotStored(error));
        }
        result
    }

    /// Runs a trial and stores its run. It is the `number`th of its row, and the `serial`th of all.
    async fn run_and_store(
        &self,
        slot: Slot,
        number: usize,
        serial: usize,
    ) -> (Slot, Played, Result<()>) {
        let mut played = self.run(slot, number).await;
        let result = &self.suite.result;
        let Some(store) = &self.suite.store else {
            return (slot, played, Ok(()));
        };
        if played.events.is_empty() || self.cancel.is_cancelled() {
            return (slot, played, Ok(()));
        }
        let run_id = format!("{}-{serial}", result.id);
        let folder = store.run_folder(result, &run_id);
        blocking(move || {
            let stored = ResultStore::save_run(&folder, &played.workspace, &played.events);
            if stored.is_ok() {
                played.trial.run_id = Some(run_id);
            }
            (slot, played, stored)
        })
        .await
    }

    async fn run(&self, slot: Slot, number: usize) -> Played {
        let suite = self.suite;
        let row = &suite.result.cases[slot.case].rows[slot.row];
        let checkout = match row.variant {
            Variant::Revision(_) => self.checkout.as_ref().map(TempDir::path),
            Variant::With | Variant::Without => None,
        };
        let host = row.host.as_ref().and_then(|name| name.parse().ok());
        match &suite.tests[slot.case] {
            Test::Case(case) => {
                let trial = CaseTrial {
                    case,
                    variant: &row.variant,
                    host,
                    is_scripted: suite.options.scripted,
                    model: row.model.as_deref(),
                    judge: suite.judge.as_ref(),
                    checkout,
                    description: suite.description.as_deref(),
                    number,
                    word_delay: suite.options.word_delay,
                };
                trial.run(self.engine, self.cancel).await
            }
            Test::Scenario(scenario) => {
                let mode = RunMode {
                    host,
                    live: !suite.options.scripted,
                    model: row.model.clone(),
                    judge: suite.judge.clone(),
                    definitions: checkout.map(Path::to_owned),
                    word_delay: suite.options.word_delay,
                    interactive: false,
                };
                run_trial(scenario, self.engine, &mode, self.cancel).await
            }
        }
    }
}

/// Returns each trial's row, and its number in that row. A case's rows take turns, so that a suite
/// that ends early has compared like with like.
fn trial_order(result: &SuiteResult) -> Vec<(Slot, usize)> {
    let mut order = Vec::new();
    for (case, planned) in result.cases.iter().enumerate() {
        let runs = planned.rows.first().map_or(0, |row| row.planned);
        for number in 1..=runs {
            order.extend((0..planned.rows.len()).map(|row| (Slot { case, row }, number)));
        }
    }
    order
}

async fn check_out(revision: &str, env: &Environment) -> Result<TempDir> {
    let folder =
        tempfile::tempdir_in(&env.temp_dir).map_err(Error::io("write to", &env.temp_dir))?;
    export_revision(revision, env, folder.path()).await?;
    Ok(folder)
}

fn fail_if_stale(trial: &mut Trial) {
    if trial.verdict == Verdict::Passed
        && let Some(note) = trial.stale_note()
    {
        trial.checks.push(CheckResult::new(note, false, ""));
        trial.verdict = Verdict::Failed;
    }
}
