//! One trial of a task or of a trigger query.
//!
//! It runs the active profile in a temporary project. The catalog there has the case's skill or
//! lacks it, as the variant says, and the model gets the skill's files without its evals.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::case::{Case, InputSource, Task, Test};
use super::grade::{Check, Grader, Work};
use super::result::Variant;
use super::scripted;
use crate::agent::slash_command;
use crate::backend::{Cutoff, HostFiles, Options};
use crate::catalog::{Additions, Catalog};
use crate::definition::{Dialect, Kind, Origin, Owner, Script};
use crate::dialect::Scope;
use crate::dialect::host::Host;
use crate::disk;
use crate::engine::Engine;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::protocol::{Answer, Event, Record, Status, UserMessage};
use crate::provider::ScriptedModel;
use crate::run::{OnAsk, RunResult};
use crate::trial::{
    CheckResult, Evidence, HostLimits, Judge, Played, Setup, Spend, Trace, Trial, Verdict,
    Workspace, is_test_material, may_hold_secrets, provider_fault, run_sandboxed, script_fault,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// A model that has not chosen a skill after this many calls is taken not to want one.
const MAX_TRIGGER_CALLS: u32 = 5;
const MAX_WORKSPACE_FILES: usize = 100_000;

/// One trial that is to be run.
pub struct CaseTrial<'a> {
    pub case: &'a Case,
    pub variant: &'a Variant,
    /// The host in which it runs, or `None` for the own loop.
    pub host: Option<Dialect>,
    pub is_scripted: bool,
    /// The model. A host has a default.
    pub model: Option<&'a str>,
    pub judge: Option<&'a Judge>,
    /// A folder with the project as it was at the variant's revision.
    pub checkout: Option<&'a Path>,
    /// A description to try in place of the skill's own.
    pub description: Option<&'a str>,
    /// Which of its row's trials this is, counted from 1.
    pub number: usize,
    /// The pause after each scripted word.
    pub word_delay: Duration,
}

/// A run that has ended without a fault.
struct FinishedRun<'a> {
    trace: Trace<'a>,
    result: &'a RunResult,
}

impl CaseTrial<'_> {
    pub async fn run(&self, engine: &Engine, cancel: &CancellationToken) -> Played {
        let failed = |error: Error| Played::without_run(Verdict::Error(error.message_with_hint()));
        let workspace = match Workspace::create(engine, self.setup(engine)).await {
            Ok(workspace) => workspace,
            Err(error) => return failed(error),
        };
        let mut trial = Trial::new(Verdict::Passed);
        let mut events = Vec::new();
        let outcome = self.play(&workspace, &mut trial, &mut events, cancel).await;
        workspace.engine().mcp.close().await;
        trial.verdict = outcome.unwrap_or_else(|error| Verdict::Error(error.message_with_hint()));
        workspace.played(trial, events)
    }

    /// Runs and grades the trial. What is learnt on the way goes into `trial` and `events`.
    async fn play(
        &self,
        workspace: &Workspace,
        trial: &mut Trial,
        events: &mut Vec<Event>,
        cancel: &CancellationToken,
    ) -> Result<Verdict> {
        let catalog = workspace.catalog();
        let plan = Plan::profile(&catalog)?;
        let prompt = self.prompt(&plan, &catalog)?;
        let task = self.case.task();
        let mut script = None;
        if self.is_scripted {
            match self.script(&plan, &catalog) {
                Ok(turns) => script = Some(Arc::new(ScriptedModel::new(turns, self.word_delay))),
                Err(reason) => return Ok(Verdict::Skipped(reason.to_owned())),
            }
        }
        if let Some(task) = task {
            let populated = cancel
                .run_until_cancelled(self.populate(task, workspace))
                .await;
            populated.ok_or_else(cancelled)??;
        }
        workspace.copy_scripts()?;
        let host_files = self.install(workspace).await?;
        let files_before = files_in(workspace.path());

        let options = Options {
            host_files,
            ..self.options(&prompt, script.clone(), &catalog)
        };
        let run = workspace
            .engine()
            .start(options, &UserMessage::pasted(prompt))?;
        let timeout = task
            .and_then(|task| task.timeout)
            .unwrap_or(DEFAULT_TIMEOUT);
        let keep_records = |event: &Event| {
            if event.record().is_some() {
                events.push(event.clone());
            }
        };
        let nobody = &|_| Box::pin(async { Answer::Nobody }) as _;
        let result = run
            .finish(Some(timeout), cancel, keep_records, nobody)
            .await;
        let trace = Trace::new(events, &catalog.tools);
        trial.loaded = trace.loaded_skills();
        trial.spend = result.usage.into();
        trial.milliseconds = result.metadata.duration;

        if let Some(error) = run.start_error() {
            return Err(error.clone());
        }
        let fault = match &script {
            Some(script) => script_fault(script, events),
            None => provider_fault(events, timeout),
        };
        if let Some(cause) = fault {
            return Err(Error::new(cause));
        }
        match (result.status, &result.error) {
            (Status::Cancelled, _) => return Err(cancelled()),
            (Status::Failed, Some(cause)) if !trace.has_reply() => {
                return Err(Error::new(format!("the model never replied: {cause}")));
            }
            _ => {}
        }
        let finished = FinishedRun {
            trace,
            result: &result,
        };
        match &self.case.test {
            Test::Trigger { should_trigger } => {
                self.grade_query(*should_trigger, &finished, trial)?
            }
            Test::Task(task) => {
                let created = &files_in(workspace.path()) - &files_before;
                let grading =
                    self.grade_task(task, &finished, created, workspace, &mut trial.judge_spend);
                trial.checks = cancel
                    .run_until_cancelled(grading)
                    .await
                    .ok_or_else(cancelled)??;
            }
        }
        Ok(Verdict::of(&trial.checks))
    }

    fn setup(&self, engine: &Engine) -> Setup {
        let project = &engine.library.env.project;
        let in_variant = |path: &Path| match (self.checkout, path.strip_prefix(project)) {
            (Some(checkout), Ok(relative)) => checkout.join(relative),
            _ => path.to_owned(),
        };
        let subject = &self.case.subject;
        let own: Vec<_> = subject
            .skills
            .iter()
            .map(|skill| in_variant(&skill.origin.path))
            .collect();
        let neighbours = subject.neighbours.iter().map(|path| in_variant(path));

        let mut additions = Additions::default();
        for path in own.iter().cloned().chain(neighbours) {
            if disk::is_file(&path) {
                additions.files.push((Kind::Skill, path));
            }
        }
        additions
            .hidden
            .extend(subject.namesakes.iter().map(|path| in_variant(path)));
        if *self.variant == Variant::Without {
            additions.hidden.extend(own);
        } else if let ([path], Some(description)) = (&own[..], self.description) {
            additions.description = Some((path.clone(), description.to_owned()));
        }
        let task = self.case.task();
        Setup {
            host: self.host,
            live: !self.is_scripted,
            model: self.model.map(str::to_owned),
            definitions: self.checkout.map(Path::to_owned),
            auto_match: false,
            // A host's read-only mode takes tools away, which would change what its model chooses.
            read_only: task.is_none() && self.host.is_none(),
            additions,
            variables: task.map(|task| task.variables.clone()).unwrap_or_default(),
        }
    }

    /// Copies in the definitions for a host, and names the skills that it must have or lack.
    async fn install(&self, workspace: &Workspace) -> Result<Option<HostFiles>> {
        let Some(mut files) = workspace.install_definitions(Some(&self.case.file.extent))? else {
            return Ok(None);
        };
        workspace.check_trust().await?;
        let catalog = workspace.catalog();
        for skill in &self.case.subject.skills {
            match catalog.skills.find(&skill.name) {
                Some(entry) => files.required_skills.push(entry.name.clone()),
                None => files.absent_skills.push(skill.name.clone()),
            }
        }
        // A live host also loads the user's own skills, and one of those may win the name.
        if !self.is_scripted
            && let Some(host) = catalog.env().predicted_host()
            && let Some(path) = self.namesake_in_home(host, catalog.env())
        {
            let path = catalog.env().display_path(path);
            let message = format!("{} also loads {path}, which has the same name", host.title);
            return Err(Error::new(message).hint("move that one away for the eval"));
        }
        Ok(Some(files))
    }

    fn namesake_in_home(&self, host: &Host, env: &Environment) -> Option<&Path> {
        let subject = &self.case.subject;
        for path in &subject.namesakes {
            let real_path = disk::resolve(path);
            let mut skills = subject.skills.iter();
            let is_link = skills.any(|skill| disk::resolve(&skill.origin.path) == real_path);
            let is_read = host.skills.folders.iter().any(|(scope, folder)| {
                *scope == Scope::User && path.starts_with(env.path_in(*scope, folder))
            });
            if is_read && !is_link {
                return Some(path);
            }
        }
        None
    }

    /// Returns the first message. Fails if the model could not load the skill, since a query that
    /// should not trigger would then pass without proving anything.
    fn prompt(&self, plan: &Plan, catalog: &Catalog) -> Result<String> {
        let prompt = self.case.prompt.clone();
        let [skill] = &self.case.subject.skills[..] else {
            return Ok(prompt);
        };
        // The variant has no such skill: it is the baseline, or a revision from before the skill.
        if *self.variant != Variant::With && catalog.skills.find(&skill.name).is_none() {
            return Ok(prompt);
        }
        let entry = catalog.skills.get(&skill.name)?;
        let name = &entry.name;
        let definition = entry.value()?;
        let is_offered = plan
            .skills(catalog)
            .iter()
            .any(|offered| offered.is_same_as(entry));
        if is_offered || definition.auto_load || starts_command(&prompt, catalog) {
            return Ok(prompt);
        }
        if self.case.task().is_some() && definition.manual_only {
            return Ok(format!("/{name} {prompt}"));
        }
        let hint = if definition.manual_only {
            "remove `disable-model-invocation` from the skill"
        } else {
            "use a profile that has `tool-skills`"
        };
        Err(Error::new(format!("the model is not offered the skill `{name}`")).hint(hint))
    }

    /// Returns what the scripted model plays, or else why the trial is skipped.
    fn script(&self, plan: &Plan, catalog: &Catalog) -> Result<Script, &'static str> {
        let turns = match self.case.task() {
            None => scripted::for_query(&self.case.prompt, plan, catalog),
            Some(task) if self.checks(task).all(Check::needs_judge) => {
                return Err("only a judge can grade it, and that needs a real model");
            }
            Some(task) => {
                let script = task.script.as_ref();
                let turns =
                    script.and_then(|script| scripted::for_task(script, self.variant, self.number));
                turns.ok_or("it has no script, so it needs a real model")?
            }
        };
        Ok(Script::from([(plan.name().to_owned(), turns)]))
    }

    fn options(
        &self,
        prompt: &str,
        script: Option<Arc<ScriptedModel>>,
        catalog: &Catalog,
    ) -> Options {
        let eval_file = self.case.file.extent.clone();
        let mut options = Options {
            host: self.host,
            on_ask: OnAsk::Deny,
            cutoff: Cutoff::FirstSkill {
                max_calls: MAX_TRIGGER_CALLS,
            },
            // Other than a skill's `/name`, the prompt is plain text, also if it starts with `!`.
            is_goal_from_model: !starts_command(prompt, catalog),
            skill_file_filter: Some(Arc::new(move |path| {
                !is_test_material(path) && path != eval_file && !may_hold_secrets(path)
            })),
            script,
            is_temporary: true,
            ..Options::default()
        };
        if let Some(task) = self.case.task() {
            options.on_ask = OnAsk::AllowInProject;
            options.cutoff = task.max_turns.map_or(Cutoff::Never, Cutoff::RootCalls);
            options.context.clone_from(&task.context);
        }
        options
    }

    /// Runs the scaffold script, and then puts the inputs into the project.
    async fn populate(&self, task: &Task, workspace: &Workspace) -> Result<()> {
        if let Some(script) = &task.scaffold {
            run_scaffold(script, workspace).await?;
        }
        for input in &task.inputs {
            let target = disk::resolve(&workspace.path().join(&input.path));
            if !target.starts_with(workspace.path()) {
                return Err(Error::io("write", &input.path)(
                    "it leads out of the trial's project",
                ));
            }
            let written = match &input.source {
                InputSource::Unavailable(cause) => {
                    return Err(Error::new(format!("{}: {cause}", input.origin)));
                }
                InputSource::Text(text) => disk::write(&target, text),
                InputSource::Copy(source) if disk::is_folder(source) => {
                    let keeps = |path: &Path| *path != self.case.file.extent;
                    disk::copy_folder(source, &target, &disk::resolve(source), &keeps)
                }
                InputSource::Copy(source) => disk::copy_file(source, &target),
            };
            written.map_err(Error::io("copy", &input.path))?;
        }
        Ok(())
    }

    fn grade_query(
        &self,
        should_trigger: bool,
        run: &FinishedRun,
        trial: &mut Trial,
    ) -> Result<()> {
        let subject = &self.case.subject;
        // A skill that is in every session's prompt has won nothing, unless it is the subject.
        trial.loaded.clear();
        for (_, record) in run.trace.records() {
            if let Record::SkillLoaded { name, origin } = record
                && (origin.is_some() || subject.includes(name))
                && !trial.loaded.contains(name)
            {
                trial.loaded.push(name.clone());
            }
        }
        if trial.loaded.is_empty() && run.result.status == Status::Timeout {
            return Err(Error::new("the time ran out before the model had decided"));
        }

        // A model that is stuck on another tool has passed the skill by. One whose reply was cut
        // off or refused may have been about to load it.
        let before_end = run.trace.records().map(|(_, record)| record);
        let last = before_end
            .filter(|record| !matches!(record, Record::TurnEnded { .. }))
            .last();
        if trial.loaded.is_empty()
            && !matches!(last, Some(Record::ToolResult(_)))
            && let Some(cause) = &run.result.error
        {
            return Err(Error::new(format!(
                "the model had not decided yet: {cause}"
            )));
        }

        let has_triggered = trial.loaded.iter().any(|name| subject.includes(name));
        let text = match (&subject.name, should_trigger) {
            (Some(name), true) => format!("{name} is loaded"),
            (Some(name), false) => format!("{name} is not loaded"),
            (None, _) => "no skill of the set is loaded".to_owned(),
        };
        let evidence = match &trial.loaded[..] {
            [] => "no skill was loaded".to_owned(),
            names => format!("{} was loaded", names.join(", ")),
        };
        trial.checks = vec![CheckResult::new(
            text,
            has_triggered == should_trigger,
            evidence,
        )];
        Ok(())
    }

    async fn grade_task(
        &self,
        task: &Task,
        run: &FinishedRun<'_>,
        created: BTreeSet<PathBuf>,
        workspace: &Workspace,
        spend: &mut Spend,
    ) -> Result<Vec<CheckResult>> {
        let mut statements = Vec::new();
        let mut files: Vec<_> = created.iter().map(PathBuf::as_path).collect();
        for check in self.checks(task) {
            if let Grader::Judge { file } = &check.grader {
                statements.push(check.text.as_str());
                files.extend(file.as_deref());
            }
        }
        let mut judged = Vec::new();
        if let Some(judge) = self.judge
            && !statements.is_empty()
        {
            let evidence = Evidence::of(&run.trace, run.result, workspace.path(), &files);
            judged = judge
                .grade(workspace.engine(), &evidence, &statements, spend)
                .await?;
        }

        let work = Work {
            trace: &run.trace,
            answer: &run.result.summary,
            workspace: workspace.path(),
            created,
            host_limits: HostLimits::of(self.host, !self.is_scripted),
        };
        let mut judged = judged.into_iter();
        let mut results = Vec::new();
        for check in self.checks(task) {
            if check.needs_judge()
                && let Some(result) = judged.next()
            {
                results.push(result);
            } else {
                results.push(check.apply(&work)?);
            }
        }
        Ok(results)
    }

    /// Returns the checks that apply to this variant.
    fn checks<'t>(&self, task: &'t Task) -> impl Iterator<Item = &'t Check> + use<'t> {
        let is_baseline = *self.variant == Variant::Without;
        task.checks
            .iter()
            .filter(move |check| check.in_baseline || !is_baseline)
    }
}

/// Returns whether a prompt starts with the `/name` of a skill or a prompt file that is there.
fn starts_command(prompt: &str, catalog: &Catalog) -> bool {
    slash_command(prompt).is_some_and(|(name, _)| {
        catalog.skills.find(name).is_some() || catalog.prompts.find(name).is_some()
    })
}

async fn run_scaffold(script: &Path, workspace: &Workspace) -> Result<()> {
    let origin = Origin::new(script, Owner::User);
    let text = disk::read_text(&origin).map_err(|error| Error::from(&error))?;
    // A script finds the files beside it by its own path. A bundled one has no path on disk.
    let command = if disk::is_bundled(script) {
        text
    } else {
        let path = script.to_string_lossy();
        format!(
            "bash {}",
            shlex::try_quote(&path).map_err(Error::io("run", script))?
        )
    };
    match run_sandboxed(&command, &workspace.catalog()).await {
        Ok(None) => Ok(()),
        Ok(Some(failure)) => Err(Error::new(format!("the scaffold script failed: {failure}"))),
        Err(error) => Err(Error::io("run", script)(error)),
    }
}

/// Returns the files of a project, relative to it.
fn files_in(project: &Path) -> BTreeSet<PathBuf> {
    let files = disk::files_under(project, MAX_WORKSPACE_FILES).into_iter();
    files
        .filter_map(|file| Some(file.strip_prefix(project).ok()?.to_owned()))
        .collect()
}

fn cancelled() -> Error {
    Error::new("it was cancelled")
}
