//! `greenroom mcp`, as a host sees it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc;

use super::*;
use crate::support::Answer;

/// It fails on a line that is not protocol.
struct Host {
    process: Child,
    lines: mpsc::Receiver<String>,
}

impl Host {
    fn start(lab: &Lab, flags: &[&str]) -> Self {
        let mut command = lab.command(&[&["mcp"], flags].concat());
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (stdout, (sender, lines)) = (
            BufReader::new(process.stdout.take().unwrap()),
            mpsc::channel(),
        );
        std::thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { process, lines }
    }

    fn greet(mut self, capabilities: Value) -> Self {
        let info = json!({"name": "host", "version": "1"});
        self.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": info}),
        );
        self.send(json!({"method": "notifications/initialized"}));
        self
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.process.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The next message with this method, or with none for a reply.
    fn next(&self, method: Option<&str>) -> Value {
        let line = || {
            self.lines
                .recv_timeout(std::time::Duration::from_secs(60))
                .unwrap()
        };
        let mut messages =
            std::iter::repeat_with(|| serde_json::from_str::<Value>(&line()).unwrap());
        messages
            .find(|message| message["method"].as_str() == method)
            .unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        self.next(None)["result"].take()
    }

    fn delegate(&mut self, arguments: Value) -> Value {
        self.request(
            "tools/call",
            json!({"name": "subagent_worker", "arguments": arguments}),
        )
    }

    fn begin(&mut self) {
        let params = json!({"name": "subagent_worker", "arguments": {"goal": "go"}, "_meta": {"progressToken": "p"}});
        self.send(json!({"id": "call", "method": "tools/call", "params": params}));
    }

    fn tools(&mut self) -> Vec<String> {
        let listed = self.request("tools/list", json!({}));
        listed["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn worker(turns: impl IntoIterator<Item = Answer>) -> Lab {
    let lab = Lab::new();
    lab.agent("worker", "");
    lab.model.script("", turns);
    lab
}

fn bash(command: &str) -> Answer {
    call("bash", json!({"command": command}))
}

#[test]
fn a_lone_list_gives_the_agents_that_a_model_may_call_under_distinct_plain_names() {
    let lab = worker([]);
    lab.agent("boss", "disable-model-invocation: true");
    lab.write(
        ".github/agents/one.agent.md",
        "---\nname: a.b\ndescription: One\n---\nOne",
    );
    lab.write(
        ".github/agents/two.agent.md",
        "---\nname: a+b\ndescription: Two\n---\nTwo",
    );
    let tools = Host::start(&lab, &[]).tools();
    let alike: Vec<_> = tools
        .iter()
        .filter(|name| name.starts_with("subagent_a-b"))
        .collect();
    assert!(
        alike.len() == 2 && alike[0] != alike[1] && !tools.contains(&"subagent_boss".to_owned()),
        "{tools:?}"
    );
    assert_eq!(
        Host::start(&lab, &["--agents", "worker"]).tools(),
        ["subagent_worker"]
    );
}

#[test]
fn a_host_delegates_continues_and_sees_a_failure() {
    let lab = worker([
        say("ONE"),
        say("TWO"),
        Answer::Http(400, "no".to_owned(), String::new()),
    ]);
    let mut host = Host::start(&lab, &[]).greet(json!({}));
    let reply = host.delegate(json!({"goal": "!touch by-hand", "context": "HANDED"}));
    let result = &reply["structuredContent"];
    assert_eq!(
        serde_json::from_str::<Value>(reply["content"][0]["text"].as_str().unwrap()).unwrap(),
        *result
    );
    assert_eq!(
        (&result["summary"], &reply["isError"]),
        (&json!("ONE"), &json!(false))
    );
    assert_eq!(
        lab.model.last("").user(),
        "<context>\nHANDED\n</context>\n\n!touch by-hand\n"
    );
    let more = json!({"goal": "more", "run_id": result["metadata"]["runId"]});
    assert_eq!(
        host.delegate(more.clone())["structuredContent"]["summary"],
        "TWO"
    );
    assert_eq!(host.delegate(more)["isError"], true);
}

#[test]
fn the_working_folder_lies_in_the_served_project_or_a_trusted_one() {
    let lab = worker([bash("basename $PWD")]);
    lab.write("inner/file", "");
    let mut host = Host::start(&lab, &["--on-ask", "allow"]).greet(json!({}));
    let refusal = host.delegate(json!({"goal": "go", "cwd": lab.home}));
    assert!(
        refusal
            .to_string()
            .contains("is neither in the served project nor in a trusted one"),
        "{refusal}"
    );
    host.delegate(json!({"goal": "go", "cwd": "inner"}));
    assert_eq!(lab.model.last("").results(), ["inner\n[exit 0]"]);
}

#[test]
fn only_an_accepted_elicitation_allows_a_call() {
    for (action, runs) in [("accept", true), ("decline", false), ("cancel", false)] {
        let lab = worker([bash("touch ran")]);
        let mut host = Host::start(&lab, &[]).greet(json!({"elicitation": {}}));
        host.begin();
        assert_eq!(
            host.next(Some("notifications/progress"))["params"]["progressToken"],
            "p"
        );
        let asked = host.next(Some("elicitation/create"));
        assert!(
            asked["params"]["message"]
                .as_str()
                .unwrap()
                .contains("touch ran")
        );
        host.send(json!({"id": asked["id"], "result": {"action": action}}));
        assert_eq!(
            host.next(None)["result"]["structuredContent"]["status"],
            "completed"
        );
        assert_eq!(lab.path("ran").exists(), runs);
    }
}

#[test]
fn a_host_without_elicitation_gets_a_denial() {
    let lab = worker([bash("touch ran")]);
    let reply = Host::start(&lab, &[])
        .greet(json!({}))
        .delegate(json!({"goal": "go"}));
    assert!(
        reply["structuredContent"]["denied"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("nobody is there to ask")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn cancelling_a_call_or_hanging_up_ends_its_command() {
    let lab = worker([bash("sleep 9999")]);
    let (mut host, is_asleep) = (
        Host::start(&lab, &["--on-ask", "allow"]).greet(json!({})),
        || lab.processes().contains(&"sleep 9999".to_owned()),
    );
    host.begin();
    wait_for(is_asleep);
    host.send(json!({"method": "notifications/cancelled", "params": {"requestId": "call"}}));
    wait_for(|| !is_asleep());
    host.begin();
    wait_for(is_asleep);
    host.process.stdin.take();
    wait_for(|| lab.processes().is_empty());
    let runs = lab.json(&["runs", "list"]);
    assert_eq!([&runs[0]["status"], &runs[1]["status"]], ["cancelled"; 2]);
}

#[test]
fn a_new_agent_is_announced_and_skills_are_prompts() {
    let lab = worker([]);
    lab.skill("inner", "user-invocable: false", "For the model.");
    lab.skill("release", "", "Release $ARGUMENTS now.");
    let mut host = Host::start(&lab, &[]).greet(json!({}));
    let prompt = host.request(
        "prompts/get",
        json!({"name": "release", "arguments": {"arguments": "1.2"}}),
    );
    assert!(
        prompt["messages"][0]["content"]["text"]
            .as_str()
            .unwrap()
            .contains("Release 1.2 now."),
        "{prompt}"
    );
    assert_eq!(
        host.request("prompts/get", json!({"name": "inner"})),
        Value::Null
    );
    lab.agent("fresh", "");
    host.next(Some("notifications/tools/list_changed"));
    wait_for(|| host.tools().contains(&"subagent_fresh".to_owned()));
}
