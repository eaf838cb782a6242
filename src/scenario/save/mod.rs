//! Turns the first turn of a run into a scenario file that a person would want to edit.
//!
//! This file writes the top-level keys. `files`, `script` and `expectations` work out the larger
//! sections, and `yaml` formats values the way that a person would write them.

mod expectations;
mod files;
mod script;
mod yaml;

use std::collections::BTreeMap;
use std::path::Path;

use tokio_util::sync::CancellationToken;

use super::file::VERSION;
use super::trace::{Trace, TracedSession};
use super::{RunMode, Scenario, Verdict, run_trial};
use crate::agent::Engine;
use crate::catalog::Catalog;
use crate::definition::Origin;
use crate::error::{Error, Result};
use crate::protocol::{CallOrigin, Event, ROOT, Record};

const HEADER: &str = "# Saved from a run. With its script it tests tools and rules; \
                      with `--live` it tests the prompt.";

/// A shorter key is likely a placeholder, and redacting it would damage ordinary text.
const MIN_SECRET_LENGTH: usize = 12;

/// Suggests a file name, made of the agent's name and the first words of the goal.
pub fn default_name(agent: &str, goal: &str) -> String {
    let mut parts = Vec::new();
    for word in words(agent).chain(words(goal).take(4)) {
        let shortened: String = word.chars().take(20).collect();
        parts.push(shortened.to_lowercase());
    }
    parts.join("-")
}

/// Returns the text of a scenario that repeats the run's first turn. `run_folder` is where the run
/// is stored, with the earlier contents of the files that it changed.
pub fn scenario_from_run(events: &[Event], run_folder: &Path, catalog: &Catalog) -> Result<String> {
    let Some(end) = events.iter().position(Event::ends_turn) else {
        let error = Error::new("the run's first turn has not ended");
        return Err(error.hint("wait for it, or cancel it"));
    };
    let (first_turn, later) = events.split_at(end + 1);
    let trace = Trace::new(first_turn, &catalog.tools);

    let mut lines = vec![HEADER.to_owned()];
    if later.iter().any(Event::ends_turn) {
        lines.push("# The conversation had more turns; this is the first.".to_owned());
    }
    lines.push(format!("version: {VERSION}"));
    lines.extend(request_lines(&trace)?);
    let sections = [
        ("files", files::lines(&trace, run_folder, catalog.env())),
        ("script", script::lines(&trace, catalog)),
        ("answers", expectations::answer_lines(&trace, catalog.env())),
        ("expect", expectations::expect_lines(&trace, catalog)),
        ("fingerprints", fingerprint_lines(&trace)),
    ];
    for (key, section) in sections {
        if !section.is_empty() {
            lines.push(format!("{key}:\n  {}", section.join("\n  ")));
        }
    }

    let mut text = lines.join("\n") + "\n";
    for secret in catalog.settings.secrets().iter() {
        if secret.0.len() >= MIN_SECRET_LENGTH {
            text = text.replace(&secret.0, "[key]");
        }
    }
    Ok(text)
}

/// Runs the text of a scenario that was just saved. If it does not pass, returns the reason.
pub async fn replay(text: &str, engine: &Engine, cancel: &CancellationToken) -> Option<String> {
    let env = &engine.library.env;
    let path = env.project.join(".greenroom/scenarios/saved.scenario.yaml");
    let scenario = match Scenario::parse(text, &Origin::new(path, env.project_owner())) {
        Ok(scenario) => scenario,
        Err(diagnostic) => return Some(Error::from(&diagnostic).message_with_hint()),
    };
    let trial = run_trial(&scenario, engine, &RunMode::default(), cancel).await;
    match trial.verdict {
        Verdict::Passed => None,
        Verdict::Failed(failures) => Some(failures.join("\n")),
        Verdict::Error(cause) => Some(cause),
    }
}

/// Returns the keys that say what the run was asked: `agent`, `goal`, `context` and `auto_match`.
fn request_lines(trace: &Trace) -> Result<Vec<String>> {
    let no_message = || Error::new("the run has no message");
    let root = trace.sessions().find(|session| session.id == ROOT);
    let root = root.ok_or_else(no_message)?;
    let mut goal = first_message(root).ok_or_else(no_message)?.to_owned();
    // A goal such as `!ls` would make the call again without the script, so it gets a prefix.
    if script::direct_call(trace, root).is_some() {
        goal = format!("Make this call: {goal}");
    }

    let mut lines = Vec::new();
    if !is_profile(root) {
        lines.push(format!("agent: {}", yaml::scalar(root.agent)));
    }
    lines.push(format!("goal: {}", yaml::block(&goal, 2)));
    if let Some(context) = context(root) {
        lines.push(format!("context: {}", yaml::block(context, 2)));
    }
    if root.records.iter().copied().any(is_skill_match) {
        lines.push("auto_match: true".to_owned());
    }
    Ok(lines)
}

fn is_profile(session: &TracedSession) -> bool {
    let mut records = session.records.iter();
    records.any(|record| matches!(record, Record::SessionStarted(identity) if identity.is_profile))
}

/// Returns the first message that the user wrote.
fn first_message<'a>(session: &TracedSession<'a>) -> Option<&'a str> {
    session.records.iter().find_map(|record| match record {
        Record::User { typed, .. } => typed.as_deref(),
        _ => None,
    })
}

/// Returns the run's `--context`, which is sent in `<context>` tags before the first message.
fn context<'a>(session: &TracedSession<'a>) -> Option<&'a str> {
    for record in &session.records {
        let Record::User { text, typed, .. } = record else {
            continue;
        };
        if typed.is_some() {
            break;
        }
        if let Some(rest) = text.strip_prefix("<context>\n")
            && let Some(context) = rest.strip_suffix("\n</context>")
        {
            return Some(context);
        }
    }
    None
}

/// Returns whether a record shows that the matcher loaded a skill. Journals of greenroom 0.1 have
/// that only in the text of a notice.
fn is_skill_match(record: &Record) -> bool {
    match record {
        Record::ToolCall { origin, .. } => *origin == CallOrigin::Matcher,
        Record::Notice { text, .. } => text.starts_with("loading the skill"),
        _ => false,
    }
}

fn fingerprint_lines(trace: &Trace) -> Vec<String> {
    let mut fingerprints = BTreeMap::new();
    for (session, record) in trace.records() {
        if let Record::Opened { fingerprint, .. } = record {
            fingerprints.insert(session.agent, fingerprint);
        }
    }
    fingerprints
        .iter()
        .map(|(agent, fingerprint)| format!("{}: \"{fingerprint}\"", yaml::scalar(agent)))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}
