//! greenroom as an MCP client and as an MCP server, and the ways to extend it.

mod client;
mod extending;
mod http;
mod peers;
mod server;

use serde_json::{Value, json};

use crate::support::{Done, Lab, call, calls, say, wait_for};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp");

fn serve(lab: &Lab, servers: Value) {
    lab.write(
        "~/.config/greenroom/settings.yaml",
        json!({"mcp": {"servers": servers}}).to_string(),
    );
}

/// A run whose model makes these calls, all allowed.
fn run(lab: &Lab, made: &[(&str, Value)]) -> (Done, Vec<String>) {
    lab.model.script("", [calls(made)]);
    let done = lab.run(&["run", "go", "--on-ask", "allow"]);
    assert_eq!(done.code, 0, "{done:?}");
    (done, lab.model.last("").results())
}

/// The result of one call, during which a person types `answers`.
fn answering(lab: &Lab, tool: &str, answers: &str) -> String {
    lab.model.script("", [call(tool, json!({}))]);
    let answers = std::fs::File::open(lab.write("~/answers", answers)).unwrap();
    lab.command(&["run", "go", "--on-ask", "prompt"])
        .stdin(answers)
        .output()
        .unwrap();
    lab.model.last("").results().remove(0)
}
