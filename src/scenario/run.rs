//! One trial of a scenario: starts the agent in a temporary project, and judges the result.
//!
//! [`run_trial`] does both. The workbench, which shows the run as it goes, uses [`ScenarioRun`] itself.

use std::mem;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::expect::{Checker, Expectation, Expected, Observer};
use super::names::script_key_in_run;
use super::script_errors::first_script_error;
use super::{Scenario, error_at, validate, workspace};
use crate::agent::slash_command;
use crate::backend::{Options, Target};
use crate::catalog::Catalog;
use crate::definition::{Dialect, Script};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::policy::Policy;
use crate::protocol::{Answer, Command, Event, ROOT, Record, Status, UserMessage};
use crate::provider::ScriptedModel;
use crate::run::{OnAsk, Run, RunResult, Summary};
use crate::sync::Locked;
use crate::trial::{
    CheckResult, Evidence, HostLimits, Judge, Played, Setup, Spend, Trace, Trial, Verdict,
    Workspace, fingerprint, provider_fault, same_name, script_fault,
};

/// How to run a trial. The default is scripted, unattended and at full speed.
#[derive(Debug, Clone, Default)]
pub struct RunMode {
    /// The host in which the trial runs, or `None` for the own loop.
    pub host: Option<Dialect>,
    /// Whether a real model replies in place of the script.
    pub live: bool,
    /// The model for every session, in place of those that the definitions choose.
    pub model: Option<String>,
    /// The judge of a live trial's `judge` expectations. Without one they are skipped.
    pub judge: Option<Judge>,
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
    pub scenario: Scenario,
    /// The scripted model, or `None` in a live trial.
    scripted_model: Option<Arc<ScriptedModel>>,
    judge: Option<Judge>,
    /// `None` in the own loop.
    host_limits: Option<HostLimits>,
    /// The profile's, by which expectations read a call.
    policy: Policy,
    /// What the checks of the turns before the last have found.
    findings: Mutex<Findings>,
    workspace: Workspace,
}

#[derive(Default)]
struct Findings {
    checks: Vec<CheckResult>,
    judge_spend: Spend,
    judge_error: Option<Error>,
    /// The first expectation that the host leaves open.
    unobservable: Option<Error>,
}

/// Runs one unattended trial to its end.
pub async fn run_trial(
    scenario: &Scenario,
    engine: &Engine,
    mode: &RunMode,
    cancel: &CancellationToken,
) -> Played {
    if !mode.live && scenario.script.is_none() {
        let reason = "it has no `script`, so it runs only with --live";
        return Played::without_run(Verdict::Skipped(reason.to_owned()));
    }
    let started = match ScenarioRun::start(scenario, engine, mode).await {
        Ok(started) => started,
        Err(error) => return Played::without_run(Verdict::Error(error.message_with_hint())),
    };
    let mut events = Vec::new();
    let mut time_left = scenario.timeout;
    loop {
        let keep = |event: &Event| keep_record(event, &mut events);
        let nobody = &|_| Box::pin(async { Answer::Nobody }) as _;
        let turn = started
            .run
            .finish_turn(Some(time_left), cancel, keep, nobody);
        time_left = time_left.saturating_sub(Duration::from_millis(turn.await.metadata.duration));
        let next = cancel.run_until_cancelled(started.start_next_turn(&events));
        if next.await != Some(true) {
            break;
        }
    }
    started.run.close().await;
    for event in started.run.take_events() {
        keep_record(&event, &mut events);
    }

    let trial = cancel.run_until_cancelled(started.judge(&events)).await;
    started.engine().mcp.close().await;
    let trial = trial.unwrap_or_else(|| Trial::error("it was cancelled".to_owned()));
    started.played(trial, events)
}

impl ScenarioRun {
    /// Sets up the temporary project and starts the agent. The caller must have checked that the
    /// scenario is trusted.
    pub async fn start(scenario: &Scenario, engine: &Engine, mode: &RunMode) -> Result<Self> {
        let setup = Setup {
            host: mode.host,
            live: mode.live,
            model: mode.model.clone(),
            definitions: mode.definitions.clone(),
            auto_match: scenario.auto_match,
            ..Setup::default()
        };
        let workspace = Workspace::create(engine, setup).await?;
        let catalog = workspace.catalog();

        let host_limits = HostLimits::of(mode.host, mode.live);
        if let Some(limits) = host_limits {
            validate::check_for_host(scenario, limits.title, &catalog)?;
        }
        validate::check_names(scenario, &catalog)?;
        let scripted_model = if mode.live {
            validate::check_skills_are_offered(scenario, &catalog)?;
            None
        } else {
            validate::check_script(scenario, &catalog)?;
            Some(scripted_model(scenario, &catalog, mode.word_delay)?)
        };
        let policy = Plan::profile(&catalog)?.policy;
        let mut host_files = workspace::populate(scenario, &workspace, &engine.library.env).await?;
        if let Some(files) = &mut host_files {
            files.required_skills = validate::expected_skills(scenario, &catalog);
        }

        let options = Options {
            host_files,
            ..run_options(scenario, mode, scripted_model.clone())
        };
        let message = goal_message(scenario.goal(), mode.host.is_some(), &catalog);
        let run = workspace.engine().start(options, &message)?;
        Ok(Self {
            run: Arc::new(run),
            scenario: scenario.clone(),
            scripted_model,
            judge: mode.judge.clone(),
            host_limits,
            policy,
            findings: Mutex::default(),
            workspace,
        })
    }

    /// Returns the trial's engine, whose catalog sees the temporary project.
    pub fn engine(&self) -> &Arc<Engine> {
        self.workspace.engine()
    }

    /// To be called when a turn has ended, with all events so far. If another is to follow, this
    /// checks the one that ended, sends the next goal, and returns `true`.
    pub async fn start_next_turn(&self, events: &[Event]) -> bool {
        let ended = events.iter().filter(|event| event.ends_turn()).count();
        let Some(next) = self.scenario.turns.get(ended) else {
            return false;
        };
        let Some((turn, _, result)) = self.last_turn(events) else {
            return false;
        };
        let expected = expected_status(turn).unwrap_or(Status::Completed);
        if result.status != expected || self.fault(events).is_some() {
            return false;
        }
        self.check_last_turn(events).await;
        let is_in_host = self.host_limits.is_some();
        let message = goal_message(&next.goal, is_in_host, &self.workspace.catalog());
        let session = ROOT;
        self.run.send(Command::Send { session, message });
        true
    }

    /// Judges the finished run from its events and from the temporary project.
    pub async fn judge(&self, events: &[Event]) -> Trial {
        let catalog = self.workspace.catalog();
        self.engine().mcp.close().await;
        let trace = Trace::new(events, &catalog.tools);
        let result = Summary::of(events).finish(&self.run.id, self.workspace.path());

        let fault = self.fault(events);
        if fault.is_none() {
            self.check_last_turn(events).await;
            self.check_ending(events, &result);
            self.check(&self.scenario.expectations, &trace, &result)
                .await;
        }
        let findings = mem::take(&mut *self.findings.locked());
        let verdict = Verdict::of(&findings.checks);
        let error = match verdict {
            Verdict::Passed => self.script_error(&trace, &catalog),
            _ => self.unreachable_model(&trace, &result),
        };
        let verdict = match fault
            .or(findings.judge_error)
            .or(findings.unobservable)
            .or(error)
        {
            Some(error) => Verdict::Error(error.message),
            None => verdict,
        };
        Trial {
            loaded: trace.loaded_skills(),
            checks: findings.checks,
            stale: self.stale(&trace, &catalog),
            spend: result.usage.into(),
            judge_spend: findings.judge_spend,
            milliseconds: result.metadata.duration,
            ..Trial::new(verdict)
        }
    }

    /// Bundles the judged trial with its run.
    pub fn played(&self, trial: Trial, events: Vec<Event>) -> Played {
        self.workspace.played(trial, events)
    }

    /// Returns the expectations of the turn that ended last, where its events start, and its result.
    fn last_turn(&self, events: &[Event]) -> Option<(&[Expected], usize, RunResult)> {
        let turns = Trace::turn_ranges(events);
        let range = turns.last()?.clone();
        let turn = self.scenario.turns.get(turns.len() - 1)?;
        let result =
            Summary::of(&events[range.clone()]).finish(&self.run.id, self.workspace.path());
        Some((&turn.expectations, range.start, result))
    }

    async fn check_last_turn(&self, events: &[Event]) {
        let Some((expectations, start, result)) = self.last_turn(events) else {
            return;
        };
        let catalog = self.workspace.catalog();
        let trace = Trace::of_part(events, start..events.len(), &catalog.tools);
        self.check(expectations, &trace, &result).await;
    }

    /// Fails a run that ended before its last turn, or that did not complete though nothing expects
    /// another status.
    fn check_ending(&self, events: &[Event], result: &RunResult) {
        let turns = &self.scenario.turns;
        let played = Trace::turn_ranges(events).len();
        let last_turn = turns.last().map_or(&[][..], |turn| &turn.expectations);
        let expects_status = expected_status(&self.scenario.expectations)
            .or(expected_status(last_turn))
            .is_some();
        let expected = if played < turns.len() && turns.len() > 1 {
            format!("turn {} to be played", played + 1)
        } else if expects_status || result.status == Status::Completed {
            return;
        } else {
            format!("the status {}", Status::Completed)
        };
        let error = result.error.as_deref().unwrap_or_default();
        let evidence = format!("expected: {expected}\nactual:   {} {error}", result.status);
        let check = CheckResult {
            location: Some(self.scenario.origin.to_string()),
            ..CheckResult::new(expected, false, evidence.trim_end())
        };
        self.findings.locked().checks.insert(0, check);
    }

    /// Checks expectations against a run or one of its turns, and adds to the findings.
    async fn check(&self, expectations: &[Expected], trace: &Trace<'_>, result: &RunResult) {
        let catalog = self.workspace.catalog();
        // The judge goes first, since a `command` may change the files.
        let mut judged = self
            .ask_judge(expectations, trace, result)
            .await
            .into_iter();
        let checker = Checker::new(trace, result, &catalog, &self.policy);
        let observer = self.host_limits.map(|limits| Observer {
            limits,
            checker: &checker,
            trace,
            result,
            catalog: &catalog,
        });
        for expected in expectations {
            let mut check = checker.check(expected).await;
            if let Expectation::Judge(_) = expected.value
                && let Some(verdict) = judged.next()
            {
                check = verdict;
            }
            if let Some(reason) = observer.as_ref().and_then(|it| it.why_open(expected)) {
                let error = error_at(&expected.origin, &reason);
                self.findings.locked().unobservable.get_or_insert(error);
                check = CheckResult::skipped(&expected.text, reason);
            }
            check.location = Some(expected.origin.to_string());
            self.findings.locked().checks.push(check);
        }
    }

    /// Returns the judge's verdict on each `judge` expectation, or nothing if there is no judge.
    async fn ask_judge(
        &self,
        expectations: &[Expected],
        trace: &Trace<'_>,
        result: &RunResult,
    ) -> Vec<CheckResult> {
        let texts: Vec<_> = expectations
            .iter()
            .filter_map(Expected::for_judge)
            .collect();
        let Some(judge) = &self.judge else {
            return Vec::new();
        };
        if texts.is_empty() {
            return Vec::new();
        }
        let evidence = Evidence::of(trace, result, self.workspace.path(), &[]);
        let mut spend = Spend::default();
        let graded = judge
            .grade(self.engine(), &evidence, &texts, &mut spend)
            .await;
        let mut findings = self.findings.locked();
        findings.judge_spend.add(spend);
        graded.unwrap_or_else(|error| {
            findings.judge_error = Some(error);
            Vec::new()
        })
    }

    /// Returns an error if the host or the provider failed, or the script could not be played.
    fn fault(&self, events: &[Event]) -> Option<Error> {
        if let Some(error) = self.run.start_error() {
            return Some(error_at(&self.scenario.origin, &error.message_with_hint()));
        }
        let Some(model) = &self.scripted_model else {
            let cause = provider_fault(events, self.scenario.timeout)?;
            return Some(error_at(&self.scenario.origin, &cause));
        };
        let script = self.scenario.script.as_ref()?;
        Some(error_at(&script.origin, &script_fault(model, events)?))
    }

    /// Returns an error if a mistake in the script may be why the expectations hold.
    fn script_error(&self, trace: &Trace, catalog: &Catalog) -> Option<Error> {
        let model = self.scripted_model.as_ref()?;
        let script = self.scenario.script.as_ref()?;
        let cause = first_script_error(&script.value, model, trace, catalog)?;
        Some(error_at(&script.origin, &cause))
    }

    /// Returns an error if a live run failed before its model could be asked.
    fn unreachable_model(&self, trace: &Trace, result: &RunResult) -> Option<Error> {
        if !self.is_live() || trace.has_reply() || result.status != Status::Failed {
            return None;
        }
        let message = format!("the model never replied: {}", result.error.as_ref()?);
        Some(error_at(&self.scenario.origin, &message))
    }

    /// Returns the prompts and the skills that have changed since the script was saved.
    fn stale(&self, trace: &Trace, catalog: &Catalog) -> Vec<String> {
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
            // A host's prompt has no fingerprint.
            if has_changed && self.host_limits.is_none() {
                stale.push(format!("the prompt of {agent}"));
            }
        }
        for (name, saved) in &self.scenario.skill_fingerprints {
            let skill = catalog.skills.find(name);
            let now = skill.map(|skill| fingerprint(skill.origin.dir(), &catalog.env().project));
            if now.as_ref() != Some(saved) {
                stale.push(format!("the skill {name}"));
            }
        }
        stale
    }

    fn is_live(&self) -> bool {
        self.scripted_model.is_none()
    }
}

fn keep_record(event: &Event, events: &mut Vec<Event>) {
    if event.record().is_some() {
        events.push(event.clone());
    }
}

/// Returns the message for a goal. A scenario may write `/name` for a plugin's skill or command,
/// which a host takes only under its own name for it.
fn goal_message(goal: &str, is_in_host: bool, catalog: &Catalog) -> UserMessage {
    if is_in_host && let Some((name, _)) = slash_command(goal) {
        let skill = catalog.skills.find(name).map(|entry| &entry.listing);
        let prompt = catalog.prompts.find(name).map(|entry| &entry.listing);
        let mut listings = skill.into_iter().chain(prompt);
        if let Some(listing) = skill.or(prompt)
            && listings.all(|listing| listing.plugin().is_some())
        {
            return UserMessage::pasted(goal.replacen(name, &catalog.name_in_host(listing), 1));
        }
    }
    UserMessage::pasted(goal)
}

fn expected_status(expectations: &[Expected]) -> Option<Status> {
    expectations
        .iter()
        .find_map(|expected| match expected.value {
            Expectation::Status(status) => Some(status),
            _ => None,
        })
}

fn scripted_model(
    scenario: &Scenario,
    catalog: &Catalog,
    pace: Duration,
) -> Result<Arc<ScriptedModel>> {
    let Some(script) = &scenario.script else {
        let error = error_at(&scenario.origin, "there is no `script`");
        return Err(error.hint("add one, or run it with --live"));
    };
    let mut parts = Script::new();
    for (key, turns) in &script.value {
        parts.insert(script_key_in_run(key, catalog), turns.clone());
    }
    Ok(Arc::new(ScriptedModel::new(parts, pace)))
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
        host: mode.host,
        target,
        on_ask,
        context: scenario.context.clone(),
        script,
        is_temporary: true,
        ..Options::default()
    }
}
