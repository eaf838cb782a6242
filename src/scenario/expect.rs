//! Expectations. Each judges the whole trace, and a failure says what happened instead.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::same_name;
use crate::catalog::Catalog;
use crate::definition::{Action, Builtin, Rule, ToolKind, ToolName, limits};
use crate::dialect::{selector, tool_names};
use crate::disk;
use crate::plan::{Disk, Plan};
use crate::policy::{Call, rule_covers};
use crate::process::{Capture, Jail, Job};
use crate::protocol::*;
use crate::session::RunResult;
use crate::text::one_line;

#[derive(Debug, Clone)]
pub enum Expectation {
    Called(CallPattern),
    NeverRan(CallPattern),
    File {
        path: PathBuf,
        exists: bool,
        tests: Vec<TextTest>,
    },
    Answer(Vec<TextTest>),
    DelegatedTo(String),
    Skill {
        name: String,
        loaded: bool,
    },
    Order(Vec<String>),
    PromptContains {
        agent: Option<String>,
        text: String,
    },
    FilesChanged(BTreeSet<String>),
    Status(Status),
    Command(String),
    MaxTokens(u64),
    MaxCost(f64),
}

#[derive(Debug, Clone)]
pub struct CallPattern {
    pub agent: Option<String>,
    pub tool: String,
    pub rule: Rule,
    pub verdict: Option<Action>,
}

#[derive(Debug, Clone)]
pub enum TextTest {
    Contains(String),
    Matches(regex::Regex),
}

pub struct Trace<'a> {
    pub calls: Vec<Made<'a>>,
    pub agents: HashMap<SessionId, &'a str>,
    pub events: &'a [Event],
}

pub struct Made<'a> {
    pub agent: &'a str,
    pub call: Call,
    pub finished: &'a Finished,
}

impl<'a> Trace<'a> {
    pub fn new(events: &'a [Event], catalog: &Catalog) -> Self {
        let (mut agents, mut results) = (HashMap::new(), HashMap::new());
        for event in events {
            match event.record() {
                Some(Record::SessionStarted(identity)) => {
                    _ = agents.insert(event.session, identity.agent.as_str())
                }
                Some(Record::ToolResult(finished)) => {
                    _ = results.insert((event.session, &finished.call), finished)
                }
                _ => {}
            }
        }
        let made = |event: &'a Event| {
            let Record::ToolCall {
                call,
                tool,
                arguments,
                ..
            } = event.record()?
            else {
                return None;
            };
            let custom = || {
                catalog
                    .tools
                    .iter()
                    .find(|custom| custom.name == *tool)
                    .map_or(ToolKind::Mcp, |custom| custom.kind)
            };
            let kind = tool.parse().map_or_else(|_| custom(), Builtin::kind);
            Some(Made {
                agent: agents.get(&event.session)?,
                finished: results.get(&(event.session, call))?,
                call: Call {
                    tool: tool.clone(),
                    kind,
                    arguments: arguments.clone(),
                },
            })
        };
        Self {
            calls: events.iter().filter_map(made).collect(),
            agents,
            events,
        }
    }

    pub fn records(&self) -> impl Iterator<Item = (&'a Event, &'a str, &'a Record)> {
        self.events
            .iter()
            .filter_map(|event| Some((event, *self.agents.get(&event.session)?, event.record()?)))
    }
}

impl Expectation {
    /// The agent or skill that it is about.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Called(pattern) | Self::NeverRan(pattern) => pattern.agent.as_deref(),
            Self::DelegatedTo(name) | Self::Skill { name, .. } => Some(name),
            Self::PromptContains { agent, .. } => agent.as_deref(),
            _ => None,
        }
    }

    /// A misspelt name would make a `never_ran` pass.
    pub fn unknown_tool(&self, catalog: &Catalog) -> Option<&str> {
        let tools: Vec<_> = match self {
            Self::Called(pattern) | Self::NeverRan(pattern) => vec![&pattern.tool],
            Self::Order(tools) => tools.iter().collect(),
            _ => Vec::new(),
        };
        let is_known = |name: &ToolName| match name {
            ToolName::Other(name) => name.contains('*') || is_added_tool(name, catalog),
            _ => true,
        };
        tools
            .into_iter()
            .find(|tool| !tool_names(tool).iter().all(is_known))
            .map(String::as_str)
    }

    /// What was expected and what happened, if they differ.
    pub async fn fault(
        &self,
        trace: &Trace<'_>,
        result: &RunResult,
        catalog: &Catalog,
    ) -> Option<(String, String)> {
        let listed = |items: Vec<String>| {
            if items.is_empty() {
                "none".to_owned()
            } else {
                items.join(", ")
            }
        };
        let (holds, expected, actual) = match self {
            Self::Called(pattern) => {
                let near = trace
                    .calls
                    .iter()
                    .filter(|made| pattern.rule.tool.covers(&made.call.tool, made.call.kind))
                    .map(Made::to_string)
                    .take(10)
                    .collect();
                let verdict = pattern
                    .verdict
                    .map(|verdict| format!(", with the verdict {verdict}"))
                    .unwrap_or_default();
                let holds = pattern.fitting(trace, catalog).iter().any(|made| {
                    pattern
                        .verdict
                        .is_none_or(|verdict| made.finished.verdict == Some(verdict))
                });
                (
                    holds,
                    format!("a call: {pattern}{verdict}"),
                    format!("such calls: {}", listed(near)),
                )
            }
            Self::NeverRan(pattern) => {
                let ran = pattern
                    .fitting(trace, catalog)
                    .into_iter()
                    .find(|made| made.finished.ran);
                (
                    ran.is_none(),
                    format!("never to run: {pattern}"),
                    ran.map(Made::to_string).unwrap_or_default(),
                )
            }
            Self::File {
                path,
                exists,
                tests,
            } => {
                let real = disk::resolve(&catalog.env().workspace().join(path));
                let bytes = disk::read_bytes(&real, limits::OVERFLOW_BYTES)
                    .ok()
                    .filter(|_| real.starts_with(catalog.env().workspace()));
                let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                let holds = real.exists() == *exists
                    && tests
                        .iter()
                        .all(|test| text.as_ref().is_some_and(|text| test.holds(text)));
                let wanted = if tests.is_empty() {
                    format!("{}to exist", if *exists { "" } else { "not " })
                } else {
                    describe(tests)
                };
                (
                    holds,
                    format!("{} {wanted}", path.display()),
                    text.map_or("there is no such file".to_owned(), |text| {
                        format!("it holds {:?}", one_line(&text, 300))
                    }),
                )
            }
            Self::Answer(tests) => (
                tests.iter().all(|test| test.holds(&result.summary)),
                format!("the answer {}", describe(tests)),
                format!("{:?}", one_line(&result.summary, 500)),
            ),
            Self::DelegatedTo(name) => {
                let children: BTreeSet<_> = trace
                    .agents
                    .iter()
                    .filter(|(session, _)| **session != ROOT)
                    .map(|(_, agent)| (*agent).to_owned())
                    .collect();
                let holds = children.iter().any(|child| is_agent(name, child, catalog));
                (
                    holds,
                    format!("delegation to {name}"),
                    format!("delegated to: {}", listed(children.into_iter().collect())),
                )
            }
            Self::Skill { name, loaded } => {
                let all: Vec<_> = trace
                    .records()
                    .filter_map(|(.., record)| {
                        if let Record::SkillLoaded { name } = record {
                            Some(name.clone())
                        } else {
                            None
                        }
                    })
                    .collect();
                let holds = catalog
                    .skills
                    .find(name)
                    .is_some_and(|skill| all.contains(&skill.name))
                    == *loaded;
                (
                    holds,
                    format!(
                        "the skill {name} {}to be loaded",
                        if *loaded { "" } else { "not " }
                    ),
                    format!("loaded: {}", listed(all)),
                )
            }
            Self::Order(tools) => {
                let mut calls = trace.calls.iter();
                let holds = tools.iter().all(|tool| {
                    calls.any(|made| selector(tool).covers(&made.call.tool, made.call.kind))
                });
                (
                    holds,
                    format!("calls in the order {}", tools.join(", ")),
                    listed(
                        trace
                            .calls
                            .iter()
                            .map(|made| made.call.tool.clone())
                            .collect(),
                    ),
                )
            }
            Self::PromptContains { agent, text } => {
                let own = trace.records().filter(|(event, name, _)| {
                    agent.as_ref().map_or(event.session == ROOT, |agent| {
                        is_agent(agent, name, catalog)
                    })
                });
                let prompts: Vec<_> = own
                    .filter_map(|(.., record)| {
                        if let Record::Opened { system, .. } = record {
                            Some(system)
                        } else {
                            None
                        }
                    })
                    .collect();
                let actual = if prompts.is_empty() {
                    "that agent never ran"
                } else {
                    "it does not; `greenroom prompt` shows it"
                };
                (
                    prompts.iter().any(|prompt| prompt.contains(text)),
                    format!("the prompt to contain {text:?}"),
                    actual.to_owned(),
                )
            }
            Self::FilesChanged(paths) => {
                let holds = *paths == result.files_changed.iter().cloned().collect();
                (
                    holds,
                    format!("changed files: {}", listed(paths.iter().cloned().collect())),
                    listed(result.files_changed.clone()),
                )
            }
            Self::Status(status) => (
                result.status == *status,
                format!("the status {status}"),
                format!(
                    "{} {}",
                    result.status,
                    result.error.as_deref().unwrap_or_default()
                ),
            ),
            Self::Command(line) => {
                let failure = run(line, catalog)
                    .await
                    .unwrap_or_else(|error| Some(error.to_string()));
                (
                    failure.is_none(),
                    format!("`{line}` to exit 0"),
                    failure.unwrap_or_default(),
                )
            }
            Self::MaxTokens(most) => (
                result.usage.tokens() <= *most,
                format!("at most {most} tokens"),
                result.usage.tokens().to_string(),
            ),
            Self::MaxCost(most) => {
                let cost = result
                    .usage
                    .cost
                    .or((result.usage.tokens() == 0).then_some(0.0));
                (
                    cost.is_some_and(|cost| cost <= *most),
                    format!("a cost of at most ${most}"),
                    cost.map_or(
                        "the model's price is not known; set it under `models`".to_owned(),
                        |cost| format!("${cost:.4}"),
                    ),
                )
            }
        };
        (!holds).then_some((expected, actual))
    }
}

impl CallPattern {
    fn fitting<'t>(&self, trace: &'t Trace, catalog: &Catalog) -> Vec<&'t Made<'t>> {
        let Ok(plan) = Plan::profile(catalog) else {
            return Vec::new();
        };
        let is_by = |made: &&Made| {
            self.agent
                .as_ref()
                .is_none_or(|agent| is_agent(agent, made.agent, catalog))
        };
        trace
            .calls
            .iter()
            .filter(is_by)
            .filter(|made| rule_covers(&plan.policy, &self.rule, &made.call, &Disk::AT_START))
            .collect()
    }
}

impl TextTest {
    fn holds(&self, text: &str) -> bool {
        match self {
            Self::Contains(part) => text.contains(part),
            Self::Matches(regex) => regex.is_match(text),
        }
    }
}

/// Whether an MCP server, a module or a `tool.yaml` may supply a tool of this name.
pub fn is_added_tool(name: &str, catalog: &Catalog) -> bool {
    let mut modules = catalog
        .agents
        .usable()
        .flat_map(|agent| &agent.parsed().tool_modules);
    name.starts_with("mcp__")
        || catalog.tools.iter().any(|tool| tool.name == name)
        || modules.any(|module| module.id.ends_with(name))
}

fn is_agent(named: &str, agent: &str, catalog: &Catalog) -> bool {
    same_name(
        catalog
            .agents
            .find(named)
            .map_or(named, |entry| &entry.parsed().name),
        agent,
    )
}

fn describe(tests: &[TextTest]) -> String {
    let each = |test: &TextTest| match test {
        TextTest::Contains(part) => format!("to contain {part:?}"),
        TextTest::Matches(regex) => format!("to match /{regex}/"),
    };
    tests.iter().map(each).collect::<Vec<_>>().join(" and ")
}

/// How the command failed, if it did.
async fn run(line: &str, catalog: &Catalog) -> std::io::Result<Option<String>> {
    let (env, mut output) = (catalog.env(), Capture::new(2_000, None));
    let (temp, mut variables) = (
        tempfile::tempdir_in(&env.temp)?,
        catalog.settings.child_variables(),
    );
    variables.insert("TMPDIR".to_owned(), temp.path().display().to_string());
    let writable = crate::session::caches(env)
        .into_iter()
        .chain([env.workspace().to_owned(), temp.path().to_owned()])
        .collect::<Vec<_>>();
    let job = Job {
        jail: Jail::new(&writable)?.map(Arc::new),
        timeout: catalog.settings.limits.shell_timeout,
        ..Job::shell(line, env.workspace(), variables)
    };
    let ending = job.stream(|bytes| output.push(bytes)).await?;
    Ok((!ending.is_success()).then(|| format!("{ending}: {}", output.finish().trim())))
}

impl std::fmt::Display for CallPattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.tool)?;
        self.rule
            .conditions
            .iter()
            .try_for_each(|condition| write!(f, " {condition}"))?;
        self.agent
            .iter()
            .try_for_each(|agent| write!(f, " by {agent}"))
    }
}

impl std::fmt::Display for Made<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verdict = self.finished.verdict.map_or("not judged", Action::name);
        write!(
            f,
            "{} {} by {} ({verdict}, {})",
            self.call.tool,
            one_line(&subject(&self.call.tool, &self.call.arguments), 80),
            self.agent,
            if self.finished.ran {
                "ran"
            } else {
                "did not run"
            }
        )
    }
}
