//! One trial of a scenario: starts the agent in a temporary project, and judges the result.
//!
//! [`run_trial`] does both. The workbench, which shows the run as it goes, uses [`ScenarioRun`] itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::expect::{Checker, Expectation};
use super::names::same_name;
use super::script_errors::first_script_error;
use super::trace::Trace;
use super::{Scenario, Trial, Verdict, error_at, validate, workspace};
use crate::agent::{Engine, Options, Target};
use crate::catalog::{Catalog, Library};
use crate::environment::{Environment, Flags, ScenarioWorkspace};
use crate::error::{Error, Result};
use crate::protocol::{Answer, Event, Record, Status, UserMessage};
use crate::provider::ScriptedModel;
use crate::run::{OnAsk, Run, RunResult, Summary};

/// How to run a trial. The default is scripted, unattended and at full speed.
#[derive(Debug, Clone, Default)]
pub struct RunMode {
    /// Whether a real model replies in place of the script.
    pub live: bool,
    /// The model for every session, in place of those that the definitions choose.
    pub model: Option<String>,
    /// A folder with the project's definitions as they were at another revision.
    pub definitions: Option<PathBuf>,
    /// The pause after each scripted word, for when a user watches.
    pub word_delay: Duration,
    /// Whether the user answers approval requests in place of the scenario's `answers`.
    pub interactive: bool,
}

/// A trial that has started. Dropping it deletes the temporary project.
pub struct ScenarioRun {
    pub run: Arc<Run>,
    /// The trial's engine, whose catalog sees the temporary project.
    pub engine: Arc<Engine>,
    pub scenario: Scenario,
    /// The scripted model, or `None` in a live trial.
    scripted_model: Option<Arc<ScriptedModel>>,
    _workspace: TempDir,
}

/// Runs one unattended trial to its end.
pub async fn run_trial(
    scenario: &Scenario,
    engine: &Engine,
    mode: &RunMode,
    cancel: &CancellationToken,
) -> Trial {
    let started = match ScenarioRun::start(scenario, engine, mode).await {
        Ok(started) => started,
        Err(error) => return Trial::error(error.message_with_hint()),
    };
    let mut events = Vec::new();
    let keep_records = |event: &Event| {
        if event.record().is_some() {
            events.push(event.clone());
        }
    };
    started
        .run
        .finish(Some(scenario.timeout), cancel, keep_records, &|_| {
            Box::pin(async { Answer::Nobody })
        })
        .await;
    let trial = cancel.run_until_cancelled(started.judge(&events)).await;
    started.engine.mcp.close().await;
    trial.unwrap_or_else(|| Trial::error("it was cancelled".to_owned()))
}

impl ScenarioRun {
    /// Sets up the temporary project and starts the agent. The caller must have checked that the
    /// scenario is trusted.
    pub async fn start(scenario: &Scenario, engine: &Engine, mode: &RunMode) -> Result<Self> {
        let real_env = &engine.library.env;
        let workspace = tempfile::Builder::new()
            .prefix("greenroom-scenario-")
            .tempdir_in(&real_env.temp_dir)
            .map_err(Error::io("write to", &real_env.temp_dir))?;
        let env = isolated_environment(scenario, mode, real_env, workspace.path());

        // Of the user's settings, a live trial gets the models, and a scripted one nothing.
        let user_catalog = engine.library.current();
        let models = mode.live.then(|| user_catalog.settings.models.clone());
        let library = Library::with_models(env, models);
        let catalog = library.current();

        validate::check_names(scenario, &catalog)?;
        let scripted_model = if mode.live {
            validate::check_skills_are_offered(scenario, &catalog)?;
            None
        } else {
            validate::check_script_keys(scenario, &catalog)?;
            Some(scripted_model(scenario, mode.word_delay)?)
        };
        workspace::populate(scenario, &catalog, real_env).await?;

        let engine = engine.for_library(library);
        let options = run_options(scenario, mode, scripted_model.clone());
        let run = engine.start(options, &UserMessage::pasted(&scenario.goal))?;
        Ok(Self {
            run: Arc::new(run),
            engine,
            scenario: scenario.clone(),
            scripted_model,
            _workspace: workspace,
        })
    }

    /// Judges the finished run from its events and from the temporary project.
    pub async fn judge(&self, events: &[Event]) -> Trial {
        let catalog = self.engine.library.current();
        self.engine.mcp.close().await;
        let trace = Trace::new(events, &catalog.tools);
        let result = Summary::of(events).finish(&self.run.id, catalog.env().workspace());

        let failures = self.failures(Checker::new(&trace, &result, &catalog)).await;
        let verdict = if let Some(error) = self.exhausted_script() {
            Verdict::Error(error.message)
        } else if failures.is_empty() {
            match self.script_error(&trace, &catalog) {
                Some(error) => Verdict::Error(error.message),
                None => Verdict::Passed,
            }
        } else {
            match self.unreachable_model(&trace, &result) {
                Some(error) => Verdict::Error(error.message),
                None => Verdict::Failed(failures),
            }
        };
        Trial {
            verdict,
            stale_agents: self.stale_agents(&trace),
            usage: result.usage,
            time: Duration::from_millis(result.metadata.duration),
        }
    }

    /// Describes each expectation that does not hold.
    async fn failures(&self, checker: Checker<'_>) -> Vec<String> {
        let mut expectations = self.scenario.expectations.clone();
        let expects_status = expectations
            .iter()
            .any(|expectation| matches!(expectation.value, Expectation::Status(_)));
        if !expects_status {
            let implied = Expectation::Status(Status::Completed);
            expectations.insert(0, self.scenario.origin.locate(implied));
        }

        let mut failures = Vec::new();
        for expectation in &expectations {
            if let Err(mismatch) = checker.check(&expectation.value).await {
                failures.push(format!(
                    "{}\n  expected: {}\n  actual:   {}",
                    expectation.origin, mismatch.expected, mismatch.actual
                ));
            }
        }
        failures
    }

    /// Returns an error if the run needed more turns than the script has.
    fn exhausted_script(&self) -> Option<Error> {
        let cause = self.scripted_model.as_ref()?.exhaustion_error()?;
        let script = self.scenario.script.as_ref()?;
        Some(error_at(&script.origin, &cause))
    }

    /// Returns an error if a mistake in the script may be why the expectations hold.
    fn script_error(&self, trace: &Trace, catalog: &Catalog) -> Option<Error> {
        if self.is_live() {
            return None;
        }
        let script = self.scenario.script.as_ref()?;
        let cause = first_script_error(&script.value, trace, catalog)?;
        Some(error_at(&script.origin, &cause))
    }

    /// Returns an error if a live model never replied. A wrong key or a dead server says nothing
    /// about the agent, and must not look like a low score.
    fn unreachable_model(&self, trace: &Trace, result: &RunResult) -> Option<Error> {
        let has_reply = trace
            .records()
            .any(|(_, record)| matches!(record, Record::Assistant(_)));
        if !self.is_live() || has_reply || result.status != Status::Failed {
            return None;
        }
        let message = format!("the model never replied: {}", result.error.as_ref()?);
        Some(error_at(&self.scenario.origin, &message))
    }

    /// Returns the agents whose prompt has changed since the script was saved.
    fn stale_agents(&self, trace: &Trace) -> Vec<String> {
        let mut stale = Vec::new();
        if self.is_live() {
            return stale;
        }
        for (agent, saved) in &self.scenario.fingerprints {
            let has_changed = trace.records().any(|(session, record)| match record {
                Record::Opened { fingerprint, .. } => {
                    same_name(session.agent, agent) && fingerprint != saved
                }
                _ => false,
            });
            if has_changed {
                stale.push(agent.clone());
            }
        }
        stale
    }

    fn is_live(&self) -> bool {
        self.scripted_model.is_none()
    }
}

/// Returns an environment that works in `workspace`, and that sees only the project's and the
/// bundled definitions, so that a trial gives the same result on every machine.
fn isolated_environment(
    scenario: &Scenario,
    mode: &RunMode,
    real_env: &Environment,
    workspace: &Path,
) -> Environment {
    let project = mode.definitions.as_ref().unwrap_or(&real_env.project);
    Environment {
        project: project.clone(),
        cwd: workspace.to_owned(),
        scenario: Some(ScenarioWorkspace {
            folder: workspace.to_owned(),
            trusted_as: real_env.project.clone(),
        }),
        flags: Flags {
            isolated: true,
            auto_match: scenario.auto_match,
            model: mode.model.clone(),
            profile: real_env.flags.profile.clone(),
            trust: real_env.flags.trust,
            read_only: real_env.flags.read_only,
            host: real_env.flags.host,
            ..Flags::default()
        },
        ..real_env.clone()
    }
}

fn scripted_model(scenario: &Scenario, pace: Duration) -> Result<Arc<ScriptedModel>> {
    let Some(script) = &scenario.script else {
        let error = error_at(&scenario.origin, "there is no `script`");
        return Err(error.hint("add one, or run it with --live"));
    };
    Ok(Arc::new(ScriptedModel::new(script.value.clone(), pace)))
}

fn run_options(scenario: &Scenario, mode: &RunMode, script: Option<Arc<ScriptedModel>>) -> Options {
    let target = match &scenario.agent {
        Some(agent) => Target::Named(agent.value.clone()),
        None => Target::Default,
    };
    let on_ask = if mode.interactive {
        OnAsk::Prompt
    } else {
        OnAsk::Rules(scenario.answers.clone())
    };
    Options {
        target,
        on_ask,
        context: scenario.context.clone(),
        script,
        is_temporary: true,
        ..Options::default()
    }
}
