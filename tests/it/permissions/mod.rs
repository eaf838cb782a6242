//! Tests of rules, trust, the sandbox and hooks, through the real program.
//!
//! `bash`, `write`, `read` and `task` each return a reply of the mock model that makes that call.

mod answers;
mod hook_keys;
mod hook_protocols;
mod hooks;
mod match_keys;
mod mentions;
mod monorepo;
mod other_tools;
mod reload;
mod rules;
mod sandbox;
mod trust;

use serde_json::json;

use crate::support::{Answer, CommandOutput, Lab, call};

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

/// Writes the agent `solo` into a tool's folder, such as `.claude`.
fn solo_in(lab: &Lab, folder: &str, keys: &str) {
    let text = format!("---\nname: solo\ndescription: Solo\n{keys}\n---\n<<solo>>");
    lab.write(format!("{folder}/agents/solo.md"), text);
}

/// Runs an agent whose model makes these calls, and returns the results that the model got and
/// the program's output.
#[track_caller]
fn run_agent(
    lab: &Lab,
    agent: &str,
    flags: &[&str],
    turns: impl IntoIterator<Item = Answer>,
) -> (Vec<String>, CommandOutput) {
    lab.model.script(&format!("<<{agent}>>"), turns);
    let done = lab.run(&[&["run", agent, "Go"], flags].concat());
    assert_eq!(done.code, 0, "{done:?}");
    (tool_results(lab, agent), done)
}

/// Returns the tool results in the last request that this agent sent to the model.
#[track_caller]
fn tool_results(lab: &Lab, agent: &str) -> Vec<String> {
    lab.model.last_request(&format!("<<{agent}>>")).results()
}

/// Runs `greenroom explain`, and returns `allow`, `ask`, `guarded` or `deny`.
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
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
