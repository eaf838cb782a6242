//! Tests of providers, the agent loop, delegation and stored runs, and their helpers.

mod api;
mod compare;
mod delegation;
mod guidance;
mod journal;
mod llama;
mod logging;
mod model_choice;
mod providers;
mod services;
#[cfg(target_os = "linux")]
mod soak;
mod tools;
mod turns;
mod undo;
mod undo_random;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Answer, Lab, call, say};

/// One mock model for each wire protocol.
const MODELS: [&str; 3] = ["anthropic/mock", "openai/mock", "openai-chat/mock"];
/// Selects the mock that signs its thinking, and so notices a history that was altered.
const SIGNING: [&str; 2] = ["--model", "anthropic/mock"];

fn task(agent: &str) -> (&'static str, Value) {
    (
        "task",
        json!({"agent": agent, "instruction": "Do your part"}),
    )
}

fn bash(command: &str) -> Answer {
    call("bash", json!({"command": command}))
}

fn write(path: &str, content: &str) -> Answer {
    call("write_file", json!({"file_path": path, "content": content}))
}

/// Returns a reply that sends its text and then hangs.
fn stall(text: &'static str) -> Answer {
    let silence = || {
        std::thread::sleep(std::time::Duration::from_secs(600));
        None
    };
    Answer::stream(move || std::iter::once(text.to_owned()).chain(std::iter::from_fn(silence)))
}

/// Returns an answer that consists of exactly these server-sent events.
fn raw_events(events: &[Value]) -> Answer {
    Answer::Raw(
        events
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect(),
    )
}

/// Returns an HTTP error that may be retried at once.
fn http_error(status: u16, message: &str) -> Answer {
    Answer::Http(
        status,
        message.to_owned(),
        "retry-after-ms: 1\r\n".to_owned(),
    )
}

fn always_answer(lab: &Lab, answer: Answer) {
    lab.model.script("", vec![answer; 100]);
}

/// Gives each request the next answer, even if it is a retry, and then says "DONE".
fn answer_in_order(lab: &Lab, answers: Vec<Answer>) {
    let requests = AtomicUsize::new(0);
    let next = Answer::from_fn(move |_| {
        let index = requests.fetch_add(1, Ordering::Relaxed);
        answers.get(index).cloned().unwrap_or_else(|| say("DONE"))
    });
    always_answer(lab, next);
}

fn write_user_settings(lab: &Lab, text: &str) {
    lab.write("~/.config/greenroom/settings.yaml", text);
}

/// Runs an agent with every approval request allowed, and returns the result.
fn run(lab: &Lab, arguments: &[&str]) -> Value {
    lab.json(&[&["run", "--on-ask", "allow"], arguments].concat())
}

/// Does the same as [`run`], on the model that [`SIGNING`] selects.
fn run_with_signatures(lab: &Lab, arguments: &[&str]) -> Value {
    run(lab, &[arguments, &SIGNING].concat())
}

/// Returns the journal of the project's only run, once there is one.
fn journal_path(lab: &Lab) -> Option<PathBuf> {
    let only_entry = |folder: PathBuf| Some(folder.read_dir().ok()?.next()?.ok()?.path());
    let project = only_entry(lab.path("~/.local/share/greenroom/runs"))?;
    Some(only_entry(project)?.join("journal.jsonl"))
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
fn assert_contains(value: &Value, text: &str) {
    assert!(
        value.to_string().contains(text),
        "{text:?} is not in {value:#}"
    );
}
