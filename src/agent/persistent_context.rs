//! Amplifier's `context-persistent`: a session starts from a transcript of the agent's last one.

use super::history::{History, transcript};
use super::session::Session;
use crate::definition::ContextModule;
use crate::environment::Environment;
use crate::protocol::{Event, Message, Record};
use crate::store::journal::{self, StoredRun};
use crate::sync::blocking;
use crate::text::{truncate_middle, wrap_in_tag};

/// How many of the project's latest runs are searched for a session of the agent.
const SEARCHED_RUNS: usize = 50;
/// How long the transcript may be if the model's window is not known.
const DEFAULT_BYTES: usize = 100_000;
/// Each tool result in the transcript is abridged to this length.
const RESULT_BYTES: usize = 2_000;
/// The element that holds the transcript.
const TAG: &str = "earlier_session";

/// Gives a new session the transcript of its agent's last one, if the agent asks for that.
pub async fn recall(session: &Session) {
    let plan = session.plan();
    let env = session.run().library().env.clone();
    let is_persistent = plan.context_module() == ContextModule::Persistent;
    if !is_persistent || env.flags.isolated || !session.with_history(History::is_empty) {
        return;
    }
    let current_run = session.run().id().to_owned();
    let search = move || last_session(plan.name(), &current_run, &env);
    let Some((run_id, history)) = blocking(search).await else {
        return;
    };
    let max_bytes = session
        .model()
        .window()
        .map_or(DEFAULT_BYTES, |tokens| tokens as usize);
    let transcript = continued_transcript(&history);
    session.tell_model(wrap_in_tag(
        TAG,
        None,
        &truncate_middle(&transcript, max_bytes),
    ));
    session
        .log()
        .info(format!("continuing from the run {run_id}"));
}

/// Returns the transcript of a session. If that session began with a transcript itself, the two are
/// joined, and not nested.
fn continued_transcript(history: &History) -> String {
    if let [Message::User(first), rest @ ..] = history.messages()
        && let Some(earlier) = first.strip_prefix(&format!("<{TAG}>\n"))
        && let Some(earlier) = earlier.strip_suffix(&format!("\n</{TAG}>"))
    {
        return format!("{earlier}\n\n{}", transcript(rest, RESULT_BYTES));
    }
    history.transcript(RESULT_BYTES)
}

/// Returns the id of the latest other run that had a session of `agent`, and that session.
fn last_session(agent: &str, current_run: &str, env: &Environment) -> Option<(String, History)> {
    let starts_agent = |event: &&Event| match event.record() {
        Some(Record::SessionStarted(identity)) => identity.agent == agent,
        _ => false,
    };
    let run_ids = journal::list(env).into_iter().map(|run| run.header.run_id);
    for run_id in run_ids.filter(|id| id != current_run).take(SEARCHED_RUNS) {
        if let Ok(stored) = StoredRun::read(&journal::runs_folder(env).join(&run_id))
            && let Some(start) = stored.events.iter().rfind(starts_agent)
        {
            return Some((run_id, History::of(stored.records(start.session))));
        }
    }
    None
}
