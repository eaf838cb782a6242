//! Many playings: each scenario, so many times, on each model and revision.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::stage::export_revision;
use super::{Mode, Performance, Scenario, Trial, Verdict};
use crate::error::{Error, Result};
use crate::protocol::Answer;
use crate::session::{Engine, Usage};

#[derive(Debug, Clone, Default)]
pub struct Suite {
    pub files: Vec<PathBuf>,
    pub live: bool,
    pub runs: usize,
    pub jobs: usize,
    pub models: Vec<String>,
    pub against: Option<String>,
}

/// One scenario on one model and revision.
#[derive(Debug, Clone)]
pub struct Case {
    pub path: PathBuf,
    pub name: String,
    pub model: Option<String>,
    /// Such a case is there to compare with, and fails nothing.
    pub revision: Option<String>,
    pub trials: Vec<Trial>,
    min_pass_rate: f64,
}

/// Plays a scenario to its end, with nobody watching.
pub async fn play(
    scenario: &Scenario,
    engine: &Engine,
    mode: &Mode,
    cancel: &CancellationToken,
) -> Trial {
    let performance = match Performance::start(scenario, engine, mode).await {
        Ok(performance) => performance,
        Err(error) => return Trial::error(error.in_full()),
    };
    let mut events = Vec::new();
    let keep = |event: &crate::protocol::Event| {
        events.extend(event.record().is_some().then(|| event.clone()))
    };
    performance
        .run
        .finish(Some(scenario.timeout), cancel, keep, &|_| {
            Box::pin(async { Answer::Nobody })
        })
        .await;
    let judged = cancel.run_until_cancelled(performance.judge(&events)).await;
    performance.engine.hub.close().await;
    judged.unwrap_or_else(|| Trial::error("it was cancelled".to_owned()))
}

impl Suite {
    /// `progress` is told how many playings are done, of how many.
    pub async fn run(
        &self,
        engine: &Engine,
        cancel: &CancellationToken,
        progress: impl Fn(usize, usize),
    ) -> Result<Vec<Case>> {
        let (catalog, env) = (engine.library.current(), &engine.library.env);
        let earlier = self
            .against
            .as_ref()
            .map(|_| tempfile::tempdir_in(&env.temp))
            .transpose()
            .map_err(Error::io("write to", &env.temp))?;
        if let Some((revision, folder)) = self.against.as_ref().zip(earlier.as_ref()) {
            export_revision(revision, env, folder.path()).await?;
        }
        let models: Vec<_> = if self.live && !self.models.is_empty() {
            self.models.iter().cloned().map(Some).collect()
        } else {
            vec![None]
        };
        let (mut cases, mut playings) = (Vec::new(), Vec::new());
        for path in &self.files {
            let scenario = Scenario::read(path, env)
                .map_err(|error| Error::from(&error))
                .and_then(|scenario| {
                    let untrusted = || {
                        Error::new(format!("{} is not trusted", path.display()))
                            .hint("read it, then run `greenroom trust` or pass --trust")
                    };
                    catalog
                        .settings
                        .vetter()
                        .admits_item(scenario.trust_item())
                        .then_some(scenario)
                        .ok_or_else(untrusted)
                });
            for (model, revision) in models.iter().flat_map(|model| {
                self.against
                    .iter()
                    .map(Some)
                    .chain([None])
                    .map(move |revision| (model, revision))
            }) {
                let definitions = revision
                    .and(earlier.as_ref())
                    .map(|folder| folder.path().to_owned());
                let mode = Mode {
                    live: self.live,
                    model: model.clone(),
                    definitions,
                    ..Mode::default()
                };
                let trials = scenario
                    .as_ref()
                    .err()
                    .map(|error| Trial::error(error.in_full()))
                    .into_iter()
                    .collect();
                playings.extend(scenario.iter().flat_map(|scenario| {
                    vec![(cases.len(), scenario.clone(), mode.clone()); self.runs]
                }));
                let min_pass_rate = scenario
                    .as_ref()
                    .ok()
                    .filter(|_| self.live)
                    .map_or(1.0, |scenario| scenario.min_pass_rate);
                cases.push(Case {
                    path: path.clone(),
                    name: crate::dialect::stem(path),
                    model: model.clone(),
                    revision: revision.cloned(),
                    trials,
                    min_pass_rate,
                });
            }
        }
        let total = playings.len();
        let started =
            stream::iter(playings).take_while(|_| std::future::ready(!cancel.is_cancelled()));
        let mut trials = started
            .map(async |(case, scenario, mode)| {
                (case, play(&scenario, engine, &mode, cancel).await)
            })
            .buffer_unordered(self.jobs.max(1))
            .enumerate();
        while let Some((done, (case, trial))) = trials.next().await {
            cases[case].trials.push(trial);
            progress(done + 1, total);
        }
        Ok(cases)
    }
}

impl Case {
    pub fn passes(&self) -> usize {
        self.trials
            .iter()
            .filter(|trial| trial.verdict == Verdict::Passed)
            .count()
    }

    /// An error anywhere, else a failure if too few passed.
    pub fn verdict(&self) -> Verdict {
        let verdicts = || self.trials.iter().map(|trial| &trial.verdict);
        let is_enough =
            self.passes() as f64 >= self.min_pass_rate * self.trials.len() as f64 - 1e-9;
        let decisive = verdicts()
            .find(|verdict| matches!(verdict, Verdict::Error(_)))
            .or_else(|| verdicts().find(|verdict| (**verdict == Verdict::Passed) == is_enough));
        decisive
            .cloned()
            .unwrap_or_else(|| Verdict::Error("it was not played".to_owned()))
    }

    pub fn stale(&self) -> &[String] {
        self.trials.first().map_or(&[], |trial| &trial.stale)
    }

    /// Wilson's 95% interval for the pass rate.
    pub fn interval(&self) -> (f64, f64) {
        const Z: f64 = 1.96;
        let count = self.trials.len().max(1) as f64;
        let (rate, pull) = (self.passes() as f64 / count, Z * Z / count);
        let spread = Z * (rate * (1.0 - rate) / count + pull / (4.0 * count)).sqrt();
        (
            ((rate + pull / 2.0 - spread) / (1.0 + pull)).max(0.0),
            ((rate + pull / 2.0 + spread) / (1.0 + pull)).min(1.0),
        )
    }

    /// Of all its playings together.
    pub fn spent(&self) -> (Usage, Duration) {
        let mut usage = Usage::default();
        self.trials.iter().for_each(|trial| usage.add(trial.usage));
        (usage, self.trials.iter().map(|trial| trial.time).sum())
    }
}
