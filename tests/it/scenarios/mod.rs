//! Tests of `greenroom test`, and of saving a run as a scenario.

mod expectations;
mod playing;
mod saving;
mod turns;

use serde_json::json;

use crate::support::{Answer, CommandOutput, Lab};

fn write_scenario(lab: &Lab, name: &str, text: &str) {
    lab.write(format!(".greenroom/scenarios/{name}.scenario.yaml"), text);
}

/// Runs the project's scenarios, and asserts the exit code and that the report has these parts.
#[track_caller]
fn assert_report(lab: &Lab, flags: &[&str], code: i32, parts: &[&str]) -> CommandOutput {
    let done = lab.run(&[&["test", "--trust"], flags].concat());
    let report = format!("{}{}", done.stdout, done.stderr);
    assert_eq!(done.code, code, "{report}");
    for part in parts {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
    done
}

/// Returns a reply that calls `bash` under the id `call_0`, which some providers give every call.
fn bash_as_call_0(command: &str) -> Answer {
    let arguments = json!({"command": command}).to_string();
    let function = json!({"name": "bash", "arguments": arguments});
    let delta = json!({"tool_calls": [{"index": 0, "id": "call_0", "function": function}]});
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": "tool_calls"}]});
    Answer::Raw(format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}
