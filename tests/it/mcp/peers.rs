//! Clients and servers that others wrote.
//!
//! `GREENROOM_TEST_PYTHON` is a Python that has the `mcp` package, version 2. `GREENROOM_TEST_NODE_BIN` is the
//! `node_modules/.bin` of `@modelcontextprotocol/server-everything` and `@modelcontextprotocol/server-filesystem`.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::*;
use crate::support::needed;

struct Ended(Child);

impl Drop for Ended {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn program(name: &str) -> String {
    format!("{}/mcp-server-{name}", needed("GREENROOM_TEST_NODE_BIN"))
}

#[test]
#[ignore = "needs GREENROOM_TEST_PYTHON"]
fn the_python_sdk_delegates_and_answers_elicitations_in_either_generation() {
    for (mode, is_stateless) in [("legacy", false), ("auto", true)] {
        let lab = Lab::new();
        lab.agent("worker", "");
        lab.skill("release", "", "Release $ARGUMENTS now.");
        let touch = |name| call("bash", json!({"command": format!("touch {name}")}));
        lab.model.script("", [touch("declined"), touch("accepted")]);
        let output = Command::new(needed("GREENROOM_TEST_PYTHON"))
            .args([
                &format!("{FIXTURES}/client.py"),
                env!("CARGO_BIN_EXE_greenroom"),
                mode,
            ])
            .current_dir(&lab.project)
            .env_clear()
            .envs(&lab.env)
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            seen["version"].as_str() >= Some("2026-07-28"),
            is_stateless,
            "{seen:#}"
        );
        assert_eq!(
            (&seen["tools"], &seen["result"]["filesChanged"]),
            (&json!(["subagent_worker"]), &json!(["accepted"]))
        );
        for (key, text) in [
            ("asked", "touch declined"),
            ("progress", "> go"),
            ("prompts", "release"),
            ("prompt", "1.2"),
        ] {
            assert!(seen[key].to_string().contains(text), "{seen:#}");
        }
    }
}

fn uses_everything(server: Value) {
    let lab = Lab::new();
    serve(&lab, json!({"all": server}));
    let made = [
        ("mcp__all__echo", json!({"message": "Grüße"})),
        ("mcp__all__get-sum", json!({"a": 2, "b": 3})),
        ("mcp__all__get-tiny-image", json!({})),
        (
            "mcp__all__trigger-long-running-operation",
            json!({"duration": 1, "steps": 2}),
        ),
    ];
    lab.model.script("", [calls(&made)]);
    let done = lab.run(&["run", "go", "--on-ask", "allow", "--events"]);
    let results = lab.model.last("").results();
    assert_eq!(
        results[..2],
        ["Echo: Grüße", "The sum of 2 and 3 is 5."],
        "{done:?}"
    );
    assert!(
        results[2].contains("[image content, which is not passed on]")
            && results[3].contains("completed")
    );
    assert!(done.stdout.contains("1 of 2"), "{done:?}");

    let lab = Lab::new();
    serve(&lab, json!({"all": server}));
    let answer = answering(
        &lab,
        "mcp__all__trigger-elicitation-request",
        &format!("y\nAda{}", "\n".repeat(30)),
    );
    assert!(answer.contains("Name: Ada"), "{answer}");
    wait_for(|| lab.processes().is_empty());
}

#[test]
#[ignore = "needs GREENROOM_TEST_NODE_BIN"]
fn server_everything_works_on_stdio() {
    uses_everything(json!({"command": program("everything"), "args": ["stdio"]}));
}

#[test]
#[ignore = "needs GREENROOM_TEST_NODE_BIN"]
fn server_everything_works_over_http() {
    let (lab, address) = (
        Lab::new(),
        TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap(),
    );
    // It has no option for its address, and would listen on all of them.
    let on_loopback = "const server = require('net').Server.prototype, listen = server.listen;
        server.listen = function (port, ready) { return listen.call(this, Number(port), '127.0.0.1', ready) }";
    let mut command = Command::new("node");
    command
        .arg("--require")
        .arg(lab.write("loopback.cjs", on_loopback))
        .args([&program("everything"), "streamableHttp"]);
    command
        .env("PORT", address.port().to_string())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _server = Ended(command.spawn().unwrap());
    wait_for(|| TcpStream::connect(address).is_ok());
    uses_everything(json!({"url": format!("http://{address}/mcp")}));
}

#[test]
#[ignore = "needs GREENROOM_TEST_NODE_BIN"]
fn server_filesystem_writes_and_reads_and_its_writes_are_listed() {
    let (lab, file) = (Lab::new(), "note.txt");
    serve(
        &lab,
        json!({"files": {"command": program("filesystem"), "args": [lab.project]}}),
    );
    let made = [
        (
            "mcp__files__write_file",
            json!({"path": lab.path(file), "content": "THE-NOTE"}),
        ),
        (
            "mcp__files__read_text_file",
            json!({"path": lab.path(file)}),
        ),
    ];
    assert_eq!(run(&lab, &made).1[1], "THE-NOTE");
    assert_eq!(
        lab.json(&["runs", "show", "last"])["filesChanged"],
        json!([file])
    );
}
