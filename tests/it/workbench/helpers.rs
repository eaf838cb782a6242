//! Set-up and checks that several of the workbench's tests share.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{fs, iter, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Answer, Lab, Terminal, call, calls, say};

/// Waits for an approval card that shows all of `texts`, and answers it with `key`.
#[track_caller]
pub fn answer_card(ui: &Terminal, texts: &[&str], key: &str) {
    ui.wait_for(&[texts, &[" waiting"]].concat());
    // A card ignores answers until it has been in view for a moment.
    thread::sleep(Duration::from_millis(500));
    ui.press(&[key]);
}

/// Waits until `text` is no longer on the screen, and returns the screen.
#[track_caller]
pub fn wait_until_gone(ui: &Terminal, text: &str) -> String {
    ui.wait_until(|screen| !screen.contains(text))
}

/// Returns everything that the program has written, including control sequences.
pub fn raw_output(ui: &Terminal) -> String {
    String::from_utf8_lossy(&ui.output()).into_owned()
}

pub fn send_signal(ui: &Terminal, signal: Signal) {
    let id = ui.child.process_id().unwrap().cast_signed();
    kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
}

/// Makes a reply that runs a shell command.
pub fn bash(command: &str) -> Answer {
    call("bash", json!({"command": command}))
}

/// Makes a tool call that delegates "Job for AGENT" to `agent`.
pub fn task(agent: &str) -> (&'static str, Value) {
    let instruction = format!("Job for {agent}");
    ("task", json!({"agent": agent, "instruction": instruction}))
}

/// Writes an agent `chief` and its children. The chief delegates to all of them in one reply, and
/// then says ALLDONE.
pub fn set_up_delegation(lab: &Lab, children: &[&str]) {
    lab.agent("chief", "");
    let mut tasks = Vec::new();
    for child in children {
        lab.agent(child, "");
        tasks.push(task(child));
    }
    lab.model
        .script("<<chief>>", [calls(&tasks), say("ALLDONE")]);
}

/// Makes a reply that streams whatever the test sends, and ends when the sender is dropped.
pub fn manual_reply() -> (mpsc::Sender<String>, Answer) {
    let (sender, receiver) = mpsc::channel();
    let receiver = Arc::new(Mutex::new(receiver));
    let reply = Answer::stream(move || {
        let receiver = receiver.clone();
        iter::from_fn(move || receiver.lock().unwrap().recv().ok())
    });
    (sender, reply)
}

/// Removes the API keys and the default model, as on a machine where nothing is set up.
pub fn remove_model(lab: &mut Lab) {
    lab.env.retain(|name, _| !name.ends_with("_KEY"));
    lab.env.remove("GREENROOM_MODEL");
}

/// Returns the JSON body of the latest request whose system prompt contains `marker`.
#[track_caller]
pub fn last_request_json(lab: &Lab, marker: &str) -> String {
    lab.model.last_request(marker).body.to_string()
}

#[track_caller]
pub fn assert_no_temp_files(lab: &Lab) {
    assert_eq!(fs::read_dir(&lab.env["TMPDIR"]).unwrap().count(), 0);
}
