//! Tests against the MCP project's own clients and servers. They are ignored by default.
//!
//! `GREENROOM_TEST_PYTHON` is a Python that has version 2 of the `mcp` package.
//! `GREENROOM_TEST_NODE_BIN` is the `node_modules/.bin` of an installation of
//! `@modelcontextprotocol/server-everything` and `@modelcontextprotocol/server-filesystem`.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{FIXTURES, assert_contains, call_with_input, configure_servers, run_calls};
use crate::support::{Lab, call, calls, required_env, wait_for};

/// `server-everything` has no option for its address, and would listen on every interface.
const LISTEN_ON_LOOPBACK: &str = "
    const server = require('net').Server.prototype, listen = server.listen;
    server.listen = function (port, ready) {
        return listen.call(this, Number(port), '127.0.0.1', ready);
    };
";

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn server_path(name: &str) -> String {
    format!(
        "{}/mcp-server-{name}",
        required_env("GREENROOM_TEST_NODE_BIN")
    )
}

/// Runs the Python client against `greenroom mcp`, and returns its report of what it saw.
fn run_python_client(lab: &Lab, mode: &str) -> Value {
    let output = Command::new(required_env("GREENROOM_TEST_PYTHON"))
        .arg(format!("{FIXTURES}/client.py"))
        .args([env!("CARGO_BIN_EXE_greenroom"), mode])
        .current_dir(&lab.project)
        .env_clear()
        .envs(&lab.env)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
#[ignore = "needs GREENROOM_TEST_PYTHON"]
fn the_python_sdk_delegates_and_answers_elicitations_in_either_generation() {
    for (mode, expects_stateless) in [("legacy", false), ("auto", true)] {
        let lab = Lab::new();
        lab.agent("worker", "");
        lab.skill("release", "", "Release $ARGUMENTS now.");
        let touch = |name| call("bash", json!({"command": format!("touch {name}")}));
        lab.model.script("", [touch("declined"), touch("accepted")]);

        let report = run_python_client(&lab, mode);

        let is_stateless = report["version"].as_str() >= Some("2026-07-28");
        assert_eq!(is_stateless, expects_stateless, "{report:#}");
        assert_eq!(report["tools"], json!(["subagent_worker"]));
        assert_eq!(report["result"]["filesChanged"], json!(["accepted"]));
        assert_contains(&report["asked"].to_string(), "touch declined");
        assert_contains(&report["progress"].to_string(), "> go");
        assert_contains(&report["prompts"].to_string(), "release");
        assert_contains(&report["prompt"].to_string(), "1.2");
    }
}

/// Checks text, images and progress reports from the `server-everything` that `server` defines.
fn assert_calls_work(server: &Value) {
    let lab = Lab::new();
    configure_servers(&lab, json!({"all": server}));
    let tool_calls = [
        ("mcp__all__echo", json!({"message": "Grüße"})),
        ("mcp__all__get-sum", json!({"a": 2, "b": 3})),
        ("mcp__all__get-tiny-image", json!({})),
        (
            "mcp__all__trigger-long-running-operation",
            json!({"duration": 1, "steps": 2}),
        ),
    ];
    lab.model.script("", [calls(&tool_calls)]);

    let done = lab.run(&["run", "go", "--on-ask", "allow", "--events"]);

    let results = lab.model.last_request("").results();
    assert_eq!(
        results[..2],
        ["Echo: Grüße", "The sum of 2 and 3 is 5."],
        "{done:?}"
    );
    assert_contains(&results[2], "[image content, which is not passed on]");
    assert_contains(&results[3], "completed");
    assert_contains(&done.stdout, "1 of 2");
}

/// Fills in the form of the `server-everything` that `server` defines.
fn assert_elicitation_works(server: &Value) {
    let lab = Lab::new();
    configure_servers(&lab, json!({"all": server}));
    let name_then_defaults = format!("y\nAda{}", "\n".repeat(30));

    let tool = "mcp__all__trigger-elicitation-request";
    let result = call_with_input(&lab, tool, &name_then_defaults);

    assert_contains(&result, "Name: Ada");
    wait_for(|| lab.processes().is_empty());
}

#[test]
#[ignore = "needs GREENROOM_TEST_NODE_BIN"]
fn server_everything_works_on_stdio() {
    let server = json!({"command": server_path("everything"), "args": ["stdio"]});

    assert_calls_work(&server);
    assert_elicitation_works(&server);
}

#[test]
#[ignore = "needs GREENROOM_TEST_NODE_BIN"]
fn server_everything_works_over_http() {
    let lab = Lab::new();
    let free_address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let process = Command::new("node")
        .arg("--require")
        .arg(lab.write("loopback.cjs", LISTEN_ON_LOOPBACK))
        .args([&server_path("everything"), "streamableHttp"])
        .env("PORT", free_address.port().to_string())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let _process = KillOnDrop(process.unwrap());
    wait_for(|| TcpStream::connect(free_address).is_ok());
    let server = json!({"url": format!("http://{free_address}/mcp")});

    assert_calls_work(&server);
    assert_elicitation_works(&server);
}

#[test]
#[ignore = "needs GREENROOM_TEST_NODE_BIN"]
fn server_filesystem_writes_and_reads_and_its_writes_are_listed() {
    let lab = Lab::new();
    let server = json!({"command": server_path("filesystem"), "args": [lab.project]});
    configure_servers(&lab, json!({"files": server}));
    let path = lab.path("note.txt");
    let write = (
        "mcp__files__write_file",
        json!({"path": path, "content": "THE-NOTE"}),
    );
    let read = ("mcp__files__read_text_file", json!({"path": path}));

    let (_, results) = run_calls(&lab, &[write, read]);

    assert_eq!(results[1], "THE-NOTE");
    let run = lab.json(&["runs", "show", "last"]);
    assert_eq!(run["filesChanged"], json!(["note.txt"]));
}
