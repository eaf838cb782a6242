//! Providers, the loop, delegation and storage.

mod delegation;
mod journal;
mod llama;
mod providers;
#[cfg(target_os = "linux")]
mod soak;
mod tools;
mod turns;
mod undo;
mod undo_random;

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::support::{Answer, Lab, call, say};

const MODELS: [&str; 3] = ["anthropic/mock", "openai/mock", "openai-chat/mock"];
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

/// Sends its text, and then nothing more.
fn stall(text: &'static str) -> Answer {
    let silence = || {
        std::thread::sleep(std::time::Duration::from_secs(600));
        None
    };
    Answer::stream(move || std::iter::once(text.to_owned()).chain(std::iter::from_fn(silence)))
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer::Http(
        status,
        message.to_owned(),
        "retry-after-ms: 1\r\n".to_owned(),
    )
}

fn always(lab: &Lab, answer: Answer) {
    lab.model.script("", vec![answer; 100]);
}

/// One answer a request, so that a retry gets the next.
fn in_order(lab: &Lab, answers: Vec<Answer>) {
    let next = AtomicUsize::new(0);
    let answer = move || {
        answers
            .get(next.fetch_add(1, Ordering::Relaxed))
            .cloned()
            .unwrap_or_else(|| say("DONE"))
    };
    always(lab, Answer::chosen(move |_| answer()));
}

fn settings(lab: &Lab, text: &str) {
    lab.write("~/.config/greenroom/settings.yaml", text);
}

/// The result of a run in which all that asks is allowed.
fn run(lab: &Lab, arguments: &[&str]) -> Value {
    lab.json(&[&["run", "--on-ask", "allow"], arguments].concat())
}

/// The journal of the project's one run.
fn journal(lab: &Lab) -> Option<std::path::PathBuf> {
    let only = |folder: std::path::PathBuf| Some(folder.read_dir().ok()?.next()?.ok()?.path());
    Some(only(only(lab.path("~/.local/share/greenroom/runs"))?)?.join("journal.jsonl"))
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[track_caller]
fn assert_holds(value: &Value, text: &str) {
    assert!(
        value.to_string().contains(text),
        "{text:?} is not in {value:#}"
    );
}
