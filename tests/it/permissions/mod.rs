//! Rules, trust, the sandbox and hooks, through the real program.

mod answers;
mod hook_keys;
mod hooks;
mod mentions;
mod monorepo;
mod reload;
mod rules;
mod sandbox;
mod trust;

use serde_json::json;

use crate::support::{Answer, Done, Lab, call};

fn bash(line: &str) -> Answer {
    call("bash", json!({"command": line}))
}

fn write(path: &str) -> Answer {
    call(
        "write_file",
        json!({"file_path": path, "content": "written\n"}),
    )
}

fn read(path: &str) -> Answer {
    call("read_file", json!({"file_path": path}))
}

fn task(agent: &str) -> Answer {
    call("task", json!({"agent": agent, "instruction": "Go"}))
}

/// Runs an agent whose model makes these calls, and returns what it was told of each.
#[track_caller]
fn play(
    lab: &Lab,
    agent: &str,
    flags: &[&str],
    turns: impl IntoIterator<Item = Answer>,
) -> (Vec<String>, Done) {
    lab.model.script(&format!("<<{agent}>>"), turns);
    let done = lab.run(&[&["run", agent, "Go"], flags].concat());
    assert_eq!(done.code, 0, "{done:?}");
    (told(lab, agent), done)
}

#[track_caller]
fn told(lab: &Lab, agent: &str) -> Vec<String> {
    lab.model.last(&format!("<<{agent}>>")).results()
}

/// `allow`, `ask`, `guarded` or `deny`.
#[track_caller]
fn verdict(lab: &Lab, arguments: &[&str]) -> String {
    let verdict = lab.json(&[&["explain"], arguments].concat());
    if verdict["guarded"] == true {
        "guarded".to_owned()
    } else {
        verdict["action"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
fn assert_holds(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
