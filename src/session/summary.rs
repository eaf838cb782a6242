//! A run summed up from its events: what `run --json` prints and the Rust API returns.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use crate::protocol::*;
use crate::text::one_line;

/// What came of a run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RunResult {
    /// How it ended. Denied calls do not change this.
    pub status: Status,
    /// The final answer, or what there was of it.
    pub summary: String,
    /// Why it failed.
    pub error: Option<String>,
    /// Relative to the project.
    pub files_changed: Vec<String>,
    /// The calls that were not let through, at any depth.
    pub denied: Vec<Denial>,
    /// The whole tree of sessions, as lines of text.
    pub transcript: Vec<String>,
    /// With that of all children.
    pub usage: Usage,
    /// Which run it was, and when.
    pub metadata: Metadata,
}

/// A call that was not let through.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Denial {
    /// The agent that made it.
    pub agent: String,
    /// The tool that it called.
    pub tool: String,
    /// What the model was told.
    pub reason: String,
}

/// Tokens as the provider counted them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Usage {
    /// Tokens sent, cached or not.
    pub input_tokens: u64,
    /// Tokens received.
    pub output_tokens: u64,
    /// In dollars. `None` unless the price of every model used is known.
    pub cost: Option<f64>,
}

/// Which run it was, and when.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Metadata {
    /// The id under which it is stored.
    pub run_id: String,
    /// The root agent.
    pub subagent_name: String,
    /// What it was asked.
    pub goal: String,
    /// In ISO 8601.
    pub start_time: String,
    /// In ISO 8601.
    pub end_time: String,
    /// In milliseconds.
    pub duration: u64,
    /// Whether the model was a script, and no real one.
    pub scripted: bool,
}

#[derive(Default)]
pub struct Summary {
    agents: HashMap<SessionId, String>,
    times: Option<(Timestamp, Timestamp)>,
    goal: Option<String>,
    answer: String,
    ending: Option<(Status, Option<String>)>,
    files: BTreeSet<std::path::PathBuf>,
    /// The file that each session's write under way is for.
    writing: HashMap<SessionId, std::path::PathBuf>,
    by_hand: Option<String>,
    denied: Vec<Denial>,
    transcript: Vec<String>,
    usage: Usage,
    scripted: bool,
}

impl Usage {
    pub(crate) fn add(&mut self, other: Self) {
        if other.tokens() > 0 {
            self.cost = if self.tokens() == 0 {
                other.cost
            } else {
                self.cost.zip(other.cost).map(|(one, other)| one + other)
            };
            self.input_tokens += other.input_tokens;
            self.output_tokens += other.output_tokens;
        }
    }

    pub(crate) fn of(tokens: crate::provider::Tokens, cost: Option<f64>) -> Self {
        Self {
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            cost,
        }
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

/// `4.1k tok $0.03`.
impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} tok", crate::text::compact_number(self.tokens()))?;
        self.cost.map_or(Ok(()), |cost| {
            if cost < 0.01 {
                write!(f, " ${cost:.4}")
            } else {
                write!(f, " ${cost:.2}")
            }
        })
    }
}

impl Summary {
    pub fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut summary = Self::default();
        events.into_iter().for_each(|event| summary.apply(event));
        summary
    }

    pub fn apply(&mut self, event: &Event) {
        let Some(record) = event.record() else { return };
        let is_root = event.session == ROOT;
        self.times = Some((self.times.map_or(event.at, |(start, _)| start), event.at));
        match record {
            Record::SessionStarted(identity) => {
                self.agents.insert(event.session, identity.agent.clone());
                self.scripted |= identity.scripted;
            }
            Record::TurnStarted if is_root => self.ending = None,
            Record::User {
                typed: Some(typed), ..
            } if is_root => _ = self.goal.get_or_insert_with(|| typed.clone()),
            Record::Assistant(said) if is_root && !said.text.trim().is_empty() => {
                self.answer.clone_from(&said.text)
            }
            Record::ToolCall {
                call,
                by_hand: true,
                ..
            } if is_root && self.by_hand.is_none() => self.by_hand = Some(call.clone()),
            Record::FileWritten(delta) => {
                _ = self.writing.insert(event.session, delta.path.clone())
            }
            Record::SnapshotCompared { changes, .. } => {
                let files = changes.iter().filter(|change| change.changes_a_file());
                self.files.extend(files.map(|change| change.path.clone()));
            }
            Record::ProjectChanged { files } => self
                .files
                .extend(files.iter().map(|delta| delta.path.clone())),
            Record::Usage { tokens, cost } => self.usage.add(Usage::of(*tokens, *cost)),
            Record::TurnEnded { status, error } if is_root => {
                self.ending = Some((*status, error.clone()))
            }
            Record::ToolResult(finished) => {
                self.files.extend(
                    self.writing
                        .remove(&event.session)
                        .filter(|_| !finished.result.is_error),
                );
                let denial = |reason: &String| Denial {
                    agent: self.agent(event.session).to_owned(),
                    tool: finished.tool.clone(),
                    reason: reason.clone(),
                };
                self.denied.extend(finished.denial.as_ref().map(denial));
                if self
                    .by_hand
                    .take_if(|call| *call == finished.call)
                    .is_some()
                {
                    self.answer.clone_from(&finished.result.output);
                }
            }
            _ => {}
        }
        self.transcript
            .extend(line(record).map(|line| format!("{}: {line}", self.agent(event.session))));
    }

    pub fn agent(&self, session: SessionId) -> &str {
        self.agents.get(&session).map_or("", String::as_str)
    }

    pub fn finish(self, run_id: &str, project: &Path) -> RunResult {
        let (start, end) = self.times.unwrap_or_default();
        let time = |time: Timestamp| format!("{time:.3}");
        let metadata = Metadata {
            run_id: run_id.to_owned(),
            subagent_name: self.agent(ROOT).to_owned(),
            goal: self.goal.unwrap_or_default(),
            start_time: time(start),
            end_time: time(end),
            duration: end
                .duration_since(start)
                .as_millis()
                .try_into()
                .unwrap_or(0),
            scripted: self.scripted,
        };
        let (status, error) = self.ending.unwrap_or((
            Status::Failed,
            Some("the run has not ended, or was interrupted".to_owned()),
        ));
        let files_changed = self
            .files
            .iter()
            .map(|path| {
                path.strip_prefix(project)
                    .unwrap_or(path)
                    .display()
                    .to_string()
            })
            .collect();
        RunResult {
            status,
            summary: self.answer,
            error,
            files_changed,
            denied: self.denied,
            transcript: self.transcript,
            usage: self.usage,
            metadata,
        }
    }
}

/// A record as a line of a transcript, if it makes one.
pub fn line(record: &Record) -> Option<String> {
    Some(match record {
        Record::SessionStarted(identity) if identity.scripted => "(scripted model)".to_owned(),
        Record::User {
            typed: Some(typed), ..
        } => format!("> {typed}"),
        Record::Assistant(said) if !said.text.trim().is_empty() => said.text.trim().to_owned(),
        Record::ToolCall {
            tool, arguments, ..
        } => format!("{tool} {}", one_line(&subject(tool, arguments), 200))
            .trim_end()
            .to_owned(),
        Record::ApprovalResolved { answer, .. }
            if !matches!(answer, Answer::Nobody | Answer::Settled) =>
        {
            answer.to_string()
        }
        Record::ToolResult(Finished { tool, result, .. }) => {
            format!(
                "{tool} {} {}",
                if result.is_error { '✗' } else { '✓' },
                one_line(
                    if result.summary.is_empty() {
                        &result.output
                    } else {
                        &result.summary
                    },
                    300
                )
            )
        }
        Record::Notice {
            level: Level::Warning,
            text,
        } => format!("warning: {text}"),
        Record::Notice { text, .. } => text.clone(),
        Record::TurnEnded { status, error } if *status != Status::Completed => {
            format!(
                "{status}{}",
                error
                    .as_ref()
                    .map(|error| format!(": {error}"))
                    .unwrap_or_default()
            )
        }
        _ => return None,
    })
}
