//! Turns a run into a scenario file that a person would want to edit.
//!
//! This file writes the top-level keys. `files`, `script` and `expectations` work out the larger
//! sections, and `paths` keeps this machine's folders out of them.

mod expectations;
mod files;
mod paths;
mod script;

use std::collections::BTreeMap;
use std::path::Path;

use paths::Paths;
use tokio_util::sync::CancellationToken;

use super::file::VERSION;
use super::{RunMode, Scenario, run_trial};
use crate::catalog::Catalog;
use crate::definition::{Dialect, Origin};
use crate::dialect::write::YamlStyle;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::protocol::{CallOrigin, Event, ROOT, Record};
use crate::trial::{Trace, TracedSession, Verdict, fingerprint, last_change};

const YAML: YamlStyle = YamlStyle::Scenario;

const HEADER: &str = "# Saved from a run. With its script it tests tools and rules; \
                      with `--live` it tests the prompt.";

/// A shorter key is likely a placeholder, and redacting it would damage ordinary text.
const MIN_SECRET_LENGTH: usize = 12;

/// A message of the user's, and all that came of it.
struct SavedTurn<'a> {
    goal: String,
    trace: Trace<'a>,
}

/// Suggests a file name, made of the agent's name and the first words of the goal.
pub fn default_name(agent: &str, goal: &str) -> String {
    let mut parts = Vec::new();
    for word in words(agent).chain(words(goal).take(4)) {
        let shortened: String = word.chars().take(20).collect();
        parts.push(shortened.to_lowercase());
    }
    parts.join("-")
}

/// Returns the text of a scenario that repeats the run's finished turns. `run_folder` is where the
/// run is stored, with the earlier contents of the files that it changed.
pub fn scenario_from_run(events: &[Event], run_folder: &Path, catalog: &Catalog) -> Result<String> {
    let ranges = Trace::turn_ranges(events);
    let Some(last) = ranges.last() else {
        let error = Error::new("the run's first turn has not ended");
        return Err(error.hint("wait for it, or cancel it"));
    };
    let events = &events[..last.end];
    let whole = Trace::new(events, &catalog.tools);
    let paths = Paths::new(events, run_folder, catalog);
    let mut turns = Vec::new();
    for range in ranges {
        let trace = Trace::of_part(events, range, &catalog.tools);
        // A turn without a message, as one that a hook blocked, left nothing to repeat.
        if let Some(goal) = goal(&trace) {
            turns.push(SavedTurn { goal, trace });
        }
    }
    let (Some(root), Some(_)) = (root_of(&whole), turns.first()) else {
        return Err(Error::new("the run has no message"));
    };

    let mut lines = vec![HEADER.to_owned()];
    if let Some(host) = Event::host_of(events) {
        lines.push(format!(
            "# Its verdicts are those of `greenroom test --in {host}`."
        ));
    }
    lines.push(format!("version: {VERSION}"));
    if !is_profile(root) {
        lines.push(format!("agent: {}", YAML.scalar(root.agent)));
    }
    let mut expect = Vec::new();
    if let [only] = &turns[..] {
        lines.push(format!(
            "goal: {}",
            YAML.text(&paths.in_text(&only.goal), 2)
        ));
        expect = expectations::turn_lines(&only.trace, true, &paths, catalog);
    } else {
        lines.push("turns:".to_owned());
        for (turn, number) in turns.iter().zip(1..) {
            lines.push(format_turn(turn, number == turns.len(), &paths, catalog));
        }
    }
    expect.push(expectations::files_changed_line(&whole, catalog.env()));
    if let Some(context) = context(root) {
        lines.push(format!(
            "context: {}",
            YAML.text(&paths.in_text(context), 2)
        ));
    }
    if root.records.iter().copied().any(is_skill_match) {
        lines.push("auto_match: true".to_owned());
    }
    let sections = [
        ("files", files::lines(&whole, run_folder, &paths)),
        ("script", script::lines(&turns, &paths, catalog)),
        ("answers", expectations::answer_lines(&whole, &paths)),
        ("expect", expect),
        ("fingerprints", fingerprint_lines(&whole)),
        ("skill_fingerprints", skill_fingerprint_lines(&paths)),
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

/// Runs the text of a scenario that was just saved, in the `host` of its run. If it does not pass,
/// returns the reason.
pub async fn replay(
    text: &str,
    host: Option<Dialect>,
    engine: &Engine,
    cancel: &CancellationToken,
) -> Option<String> {
    let env = &engine.library.env;
    let path = env.project.join(".greenroom/scenarios/saved.scenario.yaml");
    let scenario = match Scenario::parse(text, &Origin::new(path, env.project_owner())) {
        Ok(scenario) => scenario,
        Err(diagnostic) => return Some(Error::from(&diagnostic).message_with_hint()),
    };
    let mode = RunMode {
        host,
        ..RunMode::default()
    };
    let trial = run_trial(&scenario, engine, &mode, cancel).await.trial;
    match trial.verdict {
        Verdict::Passed => None,
        Verdict::Failed => Some(trial.failures().join("\n")),
        Verdict::Error(cause) | Verdict::Skipped(cause) => Some(cause),
    }
}

fn root_of<'t, 'a>(trace: &'t Trace<'a>) -> Option<&'t TracedSession<'a>> {
    trace.sessions().find(|session| session.id == ROOT)
}

/// Returns the message that starts a turn.
fn goal(turn: &Trace) -> Option<String> {
    let root = root_of(turn)?;
    let message = first_message(root)?;
    // A goal such as `!ls` would make the call again without the script, so it gets a prefix.
    if script::direct_call(turn, root).is_some() {
        return Some(format!("Make this call: {message}"));
    }
    Some(message.to_owned())
}

/// Formats an item of `turns`.
fn format_turn(turn: &SavedTurn, is_last: bool, paths: &Paths, catalog: &Catalog) -> String {
    let mut text = format!("  - goal: {}", YAML.text(&paths.in_text(&turn.goal), 6));
    let expect = expectations::turn_lines(&turn.trace, is_last, paths, catalog);
    if !expect.is_empty() {
        text += &format!("\n    expect:\n      {}", expect.join("\n      "));
    }
    text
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

/// Returns the run's `--context`.
fn context<'a>(session: &TracedSession<'a>) -> Option<&'a str> {
    session.records.iter().find_map(|record| match record {
        Record::ContextGiven { text } => Some(text.as_str()),
        _ => None,
    })
}

/// Returns whether a record shows that the matcher chose a skill.
fn is_skill_match(record: &Record) -> bool {
    match record {
        Record::ToolCall { origin, .. } => *origin == CallOrigin::Matcher,
        Record::SkillLoaded { origin, .. } => *origin == Some(CallOrigin::Matcher),
        _ => false,
    }
}

fn fingerprint_lines(trace: &Trace) -> Vec<String> {
    let mut fingerprints = BTreeMap::new();
    for (session, record) in trace.records() {
        if let Record::Opened { fingerprint, .. } = record {
            fingerprints.insert(session.agent, fingerprint.clone());
        }
    }
    format_fingerprints(&fingerprints)
}

fn skill_fingerprint_lines(paths: &Paths) -> Vec<String> {
    let project = &paths.env().project;
    let mut fingerprints = BTreeMap::new();
    for skill in paths.skills() {
        fingerprints.entry(skill.name).or_insert_with(|| {
            // The script shows what the model did with the skill as it was then.
            if last_change(skill.source, project).is_some_and(|time| time > skill.loaded_at) {
                return "edited after the run".to_owned();
            }
            fingerprint(skill.source, project)
        });
    }
    format_fingerprints(&fingerprints)
}

fn format_fingerprints(fingerprints: &BTreeMap<&str, String>) -> Vec<String> {
    fingerprints
        .iter()
        .map(|(name, fingerprint)| format!("{}: \"{fingerprint}\"", YAML.scalar(name)))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}
