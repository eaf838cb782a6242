//! One playing of a scenario: its temporary project, its run, and its verdict.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::expect::{Expectation, Trace};
use super::slips::slip;
use super::{Scenario, Trial, Verdict, same_name};
use crate::catalog::{Catalog, Library};
use crate::definition::{Action, Located, Origin, Rule};
use crate::disk;
use crate::error::{Error, Result};
use crate::lint::never_matches;
use crate::process::Job;
use crate::protocol::{Event, Record, Status};
use crate::provider::Scripted;
use crate::session::{Engine, OnAsk, Options, Run, Summary, Target};
use crate::settings::{Environment, Flags, Stage, scripts};

#[derive(Debug, Clone, Default)]
pub struct Mode {
    pub live: bool,
    pub model: Option<String>,
    /// A folder with the project's definitions as they were at another revision.
    pub definitions: Option<PathBuf>,
    /// The pause after each scripted word, when a person watches.
    pub pace: Duration,
    /// A person answers, in place of the scenario's `answers`.
    pub by_person: bool,
}

pub struct Performance {
    pub run: Arc<Run>,
    pub engine: Arc<Engine>,
    pub scenario: Scenario,
    script: Option<Arc<Scripted>>,
    _folder: TempDir,
}

impl Performance {
    /// Trust in the scenario itself is the caller's to check.
    pub async fn start(scenario: &Scenario, engine: &Engine, mode: &Mode) -> Result<Self> {
        let (own, real) = (engine.library.current(), &engine.library.env);
        let folder = tempfile::Builder::new()
            .prefix("greenroom-scenario-")
            .tempdir_in(&real.temp)
            .map_err(Error::io("write to", &real.temp))?;
        let flags = Flags {
            isolated: true,
            matches_skills: scenario.auto_match,
            trust: real.flags.trust,
            read_only: real.flags.read_only,
            host: real.flags.host,
            ..Flags::default()
        };
        let env = Environment {
            project: mode
                .definitions
                .clone()
                .unwrap_or_else(|| real.project.clone()),
            cwd: folder.path().to_owned(),
            stage: Some(Stage {
                folder: folder.path().to_owned(),
                trusted_as: real.project.clone(),
            }),
            flags: Flags {
                model: mode.model.clone(),
                profile: real.flags.profile.clone(),
                ..flags
            },
            ..Environment::clone(real)
        };
        let library = Library::with_models(env, mode.live.then(|| own.settings.models.clone()));
        let catalog = library.current();
        scenario.check_names(&catalog, mode.live)?;
        scenario.furnish(&catalog, real).await?;
        let script = match &scenario.script {
            _ if mode.live => None,
            Some(script) => Some(Arc::new(Scripted::new(script.value.clone(), mode.pace))),
            None => {
                return Err(scenario
                    .fault(&scenario.origin, "there is no `script`")
                    .hint("add one, or run it with --live"));
            }
        };
        let options = Options {
            target: scenario
                .agent
                .as_ref()
                .map_or(Target::Default, |agent| Target::Named(agent.value.clone())),
            on_ask: if mode.by_person {
                OnAsk::Prompt
            } else {
                OnAsk::Rules(scenario.answers.clone())
            },
            context: scenario.context.clone(),
            script: script.clone(),
            is_passing: true,
            ..Options::default()
        };
        let engine = engine.beside(library);
        Ok(Self {
            run: Arc::new(engine.start(
                options,
                &crate::protocol::UserMessage::pasted(&scenario.goal),
            )?),
            engine,
            scenario: scenario.clone(),
            script,
            _folder: folder,
        })
    }

    pub async fn judge(&self, events: &[Event]) -> Trial {
        let (scenario, catalog) = (&self.scenario, self.engine.library.current());
        self.engine.hub.close().await;
        let (trace, result) = (
            Trace::new(events, &catalog),
            Summary::of(events).finish(&self.run.id, catalog.env().workspace()),
        );
        let ends_well = scenario
            .origin
            .holding(Expectation::Status(Status::Completed));
        let implied = scenario
            .expect
            .iter()
            .all(|each| !matches!(each.value, Expectation::Status(_)))
            .then_some(&ends_well);
        let mut faults = Vec::new();
        for Located { value, origin } in implied.into_iter().chain(&scenario.expect) {
            faults.extend(value.fault(&trace, &result, &catalog).await.map(
                |(expected, actual)| {
                    format!(
                        "{origin}\n  expected: {expected}\n  actual:   {}",
                        actual.trim()
                    )
                },
            ));
        }
        let is_stale = |(agent, saved): &&(String, String)| {
            trace.records().any(|(_, name, record)| {
                same_name(name, agent)
                    && matches!(record, Record::Opened { fingerprint, .. } if fingerprint != saved)
            })
        };
        let has_reply = trace
            .records()
            .any(|(.., record)| matches!(record, Record::Assistant(_)));
        let error = match self.script.as_ref().zip(scenario.script.as_ref()) {
            Some((model, script)) => model
                .exhausted()
                .or_else(|| {
                    faults
                        .is_empty()
                        .then(|| slip(&script.value, &trace, &catalog))
                        .flatten()
                })
                .map(|cause| scenario.fault(&script.origin, &cause)),
            // A wrong key or a dead server says nothing about the agent, and must not pass for a low score.
            None => result
                .error
                .as_ref()
                .filter(|_| result.status == Status::Failed && !has_reply && !faults.is_empty())
                .map(|cause| {
                    scenario.fault(
                        &scenario.origin,
                        &format!("the model never replied: {cause}"),
                    )
                }),
        };
        let verdict = match error {
            Some(error) => Verdict::Error(error.message),
            None if faults.is_empty() => Verdict::Passed,
            None => Verdict::Failed(faults),
        };
        let stale = scenario
            .fingerprints
            .iter()
            .filter(|_| self.script.is_some())
            .filter(is_stale)
            .map(|(agent, _)| agent.clone())
            .collect();
        Trial {
            verdict,
            stale,
            usage: result.usage,
            time: Duration::from_millis(result.metadata.duration),
        }
    }
}

impl Scenario {
    fn fault(&self, at: &Origin, message: &str) -> Error {
        Error::new(format!("{}:{}: {message}", at.path.display(), at.line))
    }

    /// A scenario about something that is not there has failed to be set up, and has not scored.
    fn check_names(&self, catalog: &Catalog, live: bool) -> Result<()> {
        let is_session = |name: &str| {
            catalog.agents.find(name).is_some()
                || catalog
                    .skills
                    .find(name)
                    .is_some_and(|skill| skill.parsed().fork)
                || name == catalog.profile_name()
        };
        let no_agent = |name: &str, at: &Origin| {
            self.fault(at, &format!("there is no agent named `{name}`"))
                .hint(catalog.agents.suggestion(name))
        };
        if let Some(agent) = self
            .agent
            .as_ref()
            .filter(|agent| catalog.agents.find(&agent.value).is_none())
        {
            return Err(no_agent(&agent.value, &agent.origin));
        }
        for script in self.script.iter().filter(|_| !live) {
            let mut names = script
                .value
                .keys()
                .map(|key| key.split('#').next().unwrap_or(key));
            names
                .find(|name| !is_session(name))
                .map_or(Ok(()), |name| Err(no_agent(name, &script.origin)))?;
        }
        // A misspelt key of `matches` would make a `never_ran` pass.
        let patterns = self.expect.iter().filter_map(|each| match &each.value {
            Expectation::Called(pattern) | Expectation::NeverRan(pattern) => Some(&pattern.rule),
            _ => None,
        });
        for rule in patterns.chain(&self.answers) {
            // Unlike a rule that asks or denies, a scenario's pattern may span a whole line.
            let rule = Rule {
                action: Action::Allow,
                ..rule.clone()
            };
            if let Some((message, hint)) = never_matches(&rule, catalog) {
                let message = message.replace(&format!("`{rule}`"), "this");
                return Err(self.fault(&rule.origin, &message).hint(hint));
            }
        }
        for Located { value, origin } in &self.expect {
            match (value, value.subject(), value.unknown_tool(catalog)) {
                (Expectation::Skill { name, loaded }, ..) => {
                    let skill = catalog.skills.get(name).and_then(|skill| skill.value());
                    let skill = skill.map_err(|error| self.fault(origin, &error.in_full()))?;
                    if live
                        && *loaded
                        && skill.manual_only
                        && !skill.auto_load
                        && !self.goal.starts_with('/')
                    {
                        let message = format!(
                            "the model is not offered the skill `{name}`, so it cannot load it"
                        );
                        return Err(self
                            .fault(origin, &message)
                            .hint(format!("start the goal with /{name}")));
                    }
                }
                (_, Some(name), _) if !is_session(name) => return Err(no_agent(name, origin)),
                (.., Some(tool)) => {
                    return Err(self.fault(origin, &format!("there is no tool `{tool}`")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Fills the temporary project: the fixture, the scripts that hooks and tools name, then the files.
    async fn furnish(&self, catalog: &Catalog, real: &Environment) -> Result<()> {
        let (env, settings) = (catalog.env(), &catalog.settings);
        let stage = env.workspace();
        if let Some(Located { value, origin }) = &self.fixture {
            match [self.origin.folder(), &real.project]
                .iter()
                .map(|base| disk::resolve(&base.join(value)))
                .find(|folder| folder.is_dir())
            {
                Some(folder)
                    if folder.starts_with(&real.project)
                        || folder.starts_with(self.origin.folder()) =>
                {
                    copy_folder(&folder, stage)?
                }
                Some(_) => return Err(self.fault(origin, "the fixture lies outside the project")),
                None => export_revision(value, real, stage).await.map_err(|error| {
                    self.fault(origin, &format!("the fixture is no folder, and {error}"))
                })?,
            }
        }
        let agents = catalog
            .agents
            .usable()
            .map(|entry| entry.parsed().as_ref())
            .chain(catalog.layers.iter().flatten().map(|layer| &layer.agent));
        let hooks = agents
            .flat_map(|agent| &agent.hooks)
            .chain(&settings.hooks)
            .chain(settings.foreign.values().flat_map(|foreign| &foreign.hooks));
        let hooks = hooks
            .chain(
                catalog
                    .skills
                    .usable()
                    .flat_map(|skill| &skill.parsed().hooks),
            )
            .filter(|hook| hook.project.is_none());
        let tools = catalog.tools.iter();
        for (file, _) in hooks
            .flat_map(|hook| crate::settings::hook_scripts(hook, env))
            .chain(tools.flat_map(|tool| scripts(&tool.command, &tool.origin, env)))
        {
            copy_file(&env.project.join(&file), &stage.join(file))?;
        }
        for (path, text) in &self.files {
            let target =
                Some(disk::resolve(&stage.join(path))).filter(|target| target.starts_with(stage));
            let target = target.ok_or_else(|| {
                self.fault(
                    &self.origin,
                    &format!(
                        "{} leads outside, through a link of the fixture",
                        path.display()
                    ),
                )
            })?;
            disk::write(&target, text).map_err(Error::io("write", path))?;
        }
        Ok(())
    }
}

/// Writes the project as it was at a git revision into `target`. The repository and its index stay as they are.
pub async fn export_revision(revision: &str, env: &Environment, target: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(&env.temp).map_err(Error::io("write to", &env.temp))?;
    let archive = scratch.path().join("revision.tar").display().to_string();
    let commands = [
        vec![
            "git",
            "archive",
            "--format=tar",
            "--output",
            &archive,
            "--end-of-options",
            revision,
        ],
        vec!["tar", "-xf", &archive],
    ];
    for (words, folder) in commands.into_iter().zip([&env.project, target]) {
        let output = Job::new(words, folder, env.variables.clone())
            .output(0)
            .await
            .map_err(Error::new)?;
        if !output.ending.is_success() {
            return Err(Error::new(format!(
                "the revision `{revision}` cannot be read: {}",
                output.stderr
            )));
        }
    }
    Ok(())
}

/// Links are left out, since one could lead out of the stage.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let files = ignore::WalkBuilder::new(from)
        .hidden(false)
        .git_global(false)
        .git_exclude(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .flatten();
    let mut files = files.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.try_for_each(|entry| {
        copy_file(
            entry.path(),
            &to.join(entry.path().strip_prefix(from).unwrap_or(Path::new(""))),
        )
    })
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let is_free = disk::resolve(to) == to;
    is_free
        .then(|| {
            to.parent()
                .map(std::fs::create_dir_all)
                .transpose()
                .and_then(|_| std::fs::copy(from, to))
        })
        .transpose()
        .map(drop)
        .map_err(Error::io("copy", from))
}
