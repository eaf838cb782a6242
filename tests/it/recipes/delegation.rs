//! Starting, continuing and silencing children.

use serde_json::json;

use super::{amplifier_agent, has_tool, profile};
use crate::support::{Answer, Lab, call, say};

fn task(agent: &str) -> Answer {
    call("task", json!({"agent": agent, "instruction": "Do it"}))
}

fn continuation(session_id: &str) -> Answer {
    let arguments = json!({"session_id": session_id, "instruction": "Go on"});
    call("task", arguments)
}

#[test]
fn a_child_is_continued_by_its_session_id_alone_also_after_a_resume() {
    let lab = Lab::new();
    lab.agent("boss", "");
    lab.agent("deputy", "");
    let script = [
        task("deputy"),
        continuation("s2"),
        continuation("s9"),
        say("Paused"),
        continuation("s2"),
    ];
    lab.model.script("<<boss>>", script);
    lab.model
        .script("<<deputy>>", ["FIRST", "SECOND", "THIRD"].map(say));

    let run = lab.json(&["run", "boss", "go"]);
    let run_id = run["metadata"]["runId"].as_str().unwrap();
    lab.run(&["run", "--resume", run_id, "again"]);

    let results = lab.model.last_request("<<boss>>").results();
    assert!(results[1].starts_with("SECOND"), "{results:?}");
    assert!(results[2].contains("`s9` is not a session"), "{results:?}");
    assert!(results[3].starts_with("THIRD"), "{results:?}");
}

#[test]
fn a_rule_about_an_agent_sees_the_call_that_continues_it() {
    let lab = Lab::new();
    lab.agent("boss", "permissions: {ask: [\"Task(deputy)\"]}");
    lab.agent("deputy", "");
    let script = [task("deputy"), say("Paused"), continuation("s2")];
    lab.model.script("<<boss>>", script);
    let run = lab.json(&["run", "boss", "go", "--on-ask", "allow"]);
    let run_id = run["metadata"]["runId"].as_str().unwrap();

    let resumed = lab.json(&["run", "--resume", run_id, "again"]);

    assert_eq!(resumed["denied"].as_array().unwrap().len(), 1, "{resumed}");
    assert_eq!(lab.model.requests("<<deputy>>").len(), 1);
}

#[test]
fn an_agent_gets_task_only_if_it_has_somebody_to_call() {
    for (of_profile, of_agent, expected) in [
        ("[architect]", "agents: [builder]", false),
        ("[architect]", "", false),
        ("all", "agents: [nobody]", false),
        ("[architect, builder]", "", true),
        ("[architect]", "agents: [architect]", true),
    ] {
        let lab = Lab::new();
        amplifier_agent(&lab, "architect", of_agent);
        amplifier_agent(&lab, "builder", "");
        profile(&lab, "team", &format!("agents: {of_profile}"));
        lab.model.script("<<team>>", [task("architect")]);

        let output = lab.run(&["run", "go", "--profile", "team"]);

        let case = format!("{of_profile}, {of_agent}");
        assert_eq!(has_tool(&lab, "architect", "task"), expected, "{case}");
        let is_warned = output.stderr.contains("architect has no `task` tool");
        assert_eq!(is_warned, !expected && !of_agent.is_empty(), "{case}");
    }
}

#[test]
fn a_child_without_the_streaming_hook_and_its_own_children_print_no_calls() {
    let lab = Lab::new();
    lab.agent("boss", "");
    amplifier_agent(&lab, "loud", "");
    amplifier_agent(&lab, "silent", "hooks: [{module: hooks-logging}]");
    amplifier_agent(&lab, "helper", "");
    let search = |pattern| call("glob", json!({"pattern": pattern}));
    lab.model.script("<<boss>>", [task("loud"), task("silent")]);
    lab.model.script("<<loud>>", [search("LOUD")]);
    lab.model
        .script("<<silent>>", [search("SILENT"), task("helper")]);
    lab.model.script("<<helper>>", [search("SILENT")]);

    let output = lab.run(&["run", "boss", "go"]);

    assert_eq!(lab.model.requests("<<helper>>").len(), 2);
    assert!(output.stderr.contains("LOUD"), "{output:?}");
    assert!(!output.stderr.contains("SILENT"), "{output:?}");
}
