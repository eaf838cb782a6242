//! Runs many trials at once: each scenario, several times, on each model and revision.

use std::future::ready;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use super::workspace::export_revision;
use super::{Case, RunMode, Scenario, Trial, run_trial};
use crate::agent::Engine;
use crate::catalog::Catalog;
use crate::dialect;
use crate::error::{Error, Result};

/// Which scenarios to run, and how.
#[derive(Debug, Clone, Default)]
pub struct Suite {
    /// The scenario files.
    pub files: Vec<PathBuf>,
    /// Whether real models reply in place of the scripts.
    pub live: bool,
    /// The number of trials for each case.
    pub runs: usize,
    /// The number of trials that run at once.
    pub jobs: usize,
    /// The models to compare in a live run. With none, the definitions choose.
    pub models: Vec<String>,
    /// A git revision whose definitions run too, for comparison.
    pub against: Option<String>,
}

/// One combination of a model and a revision, for which each scenario gets a case.
struct Variant {
    revision: Option<String>,
    mode: RunMode,
}

/// A trial that has not started.
struct PendingTrial<'a> {
    case_index: usize,
    scenario: Scenario,
    mode: &'a RunMode,
}

impl Suite {
    /// Runs all the trials. After each, `on_progress` gets the number done and the total.
    pub async fn run(
        &self,
        engine: &Engine,
        cancel: &CancellationToken,
        on_progress: impl Fn(usize, usize),
    ) -> Result<Vec<Case>> {
        let catalog = engine.library.current();
        let env = catalog.env();
        let mut checkout = None;
        if let Some(revision) = &self.against {
            let folder = tempfile::tempdir_in(&env.temp_dir)
                .map_err(Error::io("write to", &env.temp_dir))?;
            export_revision(revision, env, folder.path()).await?;
            checkout = Some(folder);
        }
        let variants = self.variants(checkout.as_ref().map(|folder| folder.path()));
        let (mut cases, pending) = self.prepare(&variants, &catalog);

        let total = pending.len();
        let mut finished = stream::iter(pending)
            .take_while(|_| ready(!cancel.is_cancelled()))
            .map(async |pending| {
                let trial = run_trial(&pending.scenario, engine, pending.mode, cancel).await;
                (pending.case_index, trial)
            })
            .buffer_unordered(self.jobs.max(1));
        let mut done = 0;
        while let Some((case_index, trial)) = finished.next().await {
            cases[case_index].trials.push(trial);
            done += 1;
            on_progress(done, total);
        }
        Ok(cases)
    }

    /// Lists the variants. `checkout` has the definitions of the `against` revision.
    fn variants(&self, checkout: Option<&Path>) -> Vec<Variant> {
        let models = if self.live && !self.models.is_empty() {
            self.models.iter().cloned().map(Some).collect()
        } else {
            vec![None]
        };
        let mut variants = Vec::new();
        for model in models {
            let mode = RunMode {
                live: self.live,
                model,
                ..RunMode::default()
            };
            if let Some(checkout) = checkout {
                variants.push(Variant {
                    revision: self.against.clone(),
                    mode: RunMode {
                        definitions: Some(checkout.to_owned()),
                        ..mode.clone()
                    },
                });
            }
            variants.push(Variant {
                revision: None,
                mode,
            });
        }
        variants
    }

    /// Returns a case for each file and variant, and the trials that will fill them. A scenario
    /// that cannot be loaded gets its error as its only trial.
    fn prepare<'a>(
        &self,
        variants: &'a [Variant],
        catalog: &Catalog,
    ) -> (Vec<Case>, Vec<PendingTrial<'a>>) {
        let mut cases = Vec::new();
        let mut pending = Vec::new();
        for path in &self.files {
            let loaded = read_trusted(path, catalog);
            for variant in variants {
                let mut case = Case {
                    path: path.clone(),
                    name: dialect::stem(path),
                    model: variant.mode.model.clone(),
                    revision: variant.revision.clone(),
                    trials: Vec::new(),
                    min_pass_rate: 1.0,
                };
                match &loaded {
                    Ok(scenario) => {
                        if self.live {
                            case.min_pass_rate = scenario.min_pass_rate;
                        }
                        pending.extend((0..self.runs).map(|_| PendingTrial {
                            case_index: cases.len(),
                            scenario: scenario.clone(),
                            mode: &variant.mode,
                        }));
                    }
                    Err(error) => case.trials.push(Trial::error(error.message_with_hint())),
                }
                cases.push(case);
            }
        }
        (cases, pending)
    }
}

fn read_trusted(path: &Path, catalog: &Catalog) -> Result<Scenario> {
    let scenario = Scenario::read(path, catalog.env()).map_err(|error| Error::from(&error))?;
    if !catalog
        .settings
        .trust_checker()
        .is_item_trusted(scenario.trust_item())
    {
        let error = Error::new(format!("{} is not trusted", path.display()));
        return Err(error.hint("read it, then run `greenroom trust` or pass --trust"));
    }
    Ok(scenario)
}
