//! Hooks in greenroom's, Claude Code's and AgentForge's forms.

use serde_json::Value;

use super::*;

const ALLOWING: &[&str] = &["--trust", "--on-ask", "allow"];

fn given(lab: &Lab) -> Vec<Value> {
    lab.read("given.log")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_moment_runs_its_hook_in_order_with_the_call_on_stdin() {
    let lab = Lab::new();
    let moments = "session_start before_agent before_tool subagent_start subagent_stop after_tool after_agent session_end";
    let hooks: Vec<_> = moments
        .split(' ')
        .map(|each| json!({"trigger": each, "command": "cat >> given.log"}))
        .collect();
    lab.agent("chief", &format!("hooks: {}", json!(hooks)));
    lab.agent("worker", "");
    play(&lab, "chief", ALLOWING, [task("worker")]);
    let given = given(&lab);
    assert_eq!(
        given
            .iter()
            .map(|each| each["hook_event_name"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" "),
        moments
    );
    assert_eq!(
        (&given[2]["tool_name"], &given[2]["tool_input"]["agent"]),
        (&json!("task"), &json!("worker"))
    );
    assert_eq!(
        (&given[2]["cwd"], &given[2]["agent_type"]),
        (&json!(lab.project), &json!("chief"))
    );
    assert_eq!(given[3]["agent_type"], "worker");
    assert_holds(&given[5]["tool_response"].to_string(), "DONE");
}

#[test]
fn a_failed_turn_runs_the_error_hook() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "hooks: [{trigger: on_error, command: cat >> given.log}]",
    );
    lab.model
        .script("", [Answer::Http(401, "BAD KEY".to_owned(), String::new())]);
    assert_eq!(lab.run(&["run", "solo", "Go", "--trust"]).code, 1);
    assert_holds(given(&lab)[0]["error"].as_str().unwrap(), "BAD KEY");
}

#[test]
fn exit_2_blocks_a_descendants_call_too_and_stderr_is_the_reason() {
    let lab = Lab::new();
    lab.agent(
        "chief",
        "hooks: [{trigger: before_tool, tool: Write, command: 'echo Frozen >&2; exit 2'}]",
    );
    lab.agent("worker", "");
    lab.model
        .script("<<worker>>", [write("x.txt"), bash("echo RAN")]);
    play(&lab, "chief", ALLOWING, [task("worker")]);
    assert_holds(&told(&lab, "worker")[0], "denied by a hook: Frozen");
    assert_holds(&told(&lab, "worker")[1], "RAN");
    assert!(!lab.path("x.txt").exists());
}

#[test]
fn a_claude_code_hook_gets_claude_codes_names_and_may_deny_in_its_json() {
    let lab = Lab::new();
    let answer = json!({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Frozen"}});
    let command = format!("cat >> \"$CLAUDE_PROJECT_DIR/given.log\"; echo '{answer}'");
    let group =
        json!({"matcher": "Edit|Write", "hooks": [{"type": "command", "command": command}]});
    lab.write(
        ".claude/settings.json",
        json!({"hooks": {"PreToolUse": [group]}}).to_string(),
    );
    lab.write(
        ".claude/agents/solo.md",
        "---\nname: solo\ndescription: Solo\n---\n<<solo>>",
    );
    let (results, _) = play(&lab, "solo", ALLOWING, [bash("true"), write("x.txt")]);
    assert_holds(&results[1], "denied by a hook: Frozen");
    let [given] = &given(&lab)[..] else {
        panic!("the hook did not run once")
    };
    assert_eq!(
        (&given["hook_event_name"], &given["tool_name"]),
        (&json!("PreToolUse"), &json!("Write"))
    );
    assert_eq!(given["tool_input"]["file_path"], json!(lab.path("x.txt")));
}

#[test]
fn an_agentforge_hook_gets_the_call_in_variables_and_none_of_it_in_its_line() {
    let lab = Lab::new();
    lab.write(
        ".agentforge/config.toml",
        r#"hooks_enabled = true
[[subagents]]
name = "solo"
description = "Solo"
goal_prompt = "<<solo>>"
[[hooks]]
name = "note"
trigger = "before_tool"
command = 'echo "$AGENTFORGE_TRIGGER $AGENTFORGE_TOOL_NAME $AGENTFORGE_TOOL_PARAMS" > given.log; exit 2'
"#,
    );
    play(&lab, "solo", ALLOWING, [bash("$(touch m)")]);
    assert_eq!(
        lab.read("given.log"),
        "before_tool bash {\"command\":\"$(touch m)\"}\n"
    );
    assert!(!lab.path("m").exists());
}

#[test]
fn a_hook_can_ask_and_add_context_but_cannot_lift_a_rule() {
    let lab = Lab::new();
    lab.write("a.txt", "");
    let hook = |trigger, tool, answer: Value| json!({"trigger": trigger, "tool": tool, "command": format!("echo '{answer}'")});
    let hooks = json!([
        hook(
            "before_tool",
            "read_file",
            json!({"decision": "ask", "reason": "Sure?"})
        ),
        hook("before_tool", "Write", json!({"decision": "allow"})),
        hook("after_tool", "list_dir", json!({"context": "REMEMBER"})),
    ]);
    lab.agent("solo", &format!("hooks: {hooks}"));
    let (results, _) = play(
        &lab,
        "solo",
        &["--trust"],
        [read("a.txt"), write("x.txt"), call("list_dir", json!({}))],
    );
    assert_holds(&results[0], "nobody is there to ask: a hook asks: Sure?");
    assert_holds(&results[1], "nobody is there to ask");
    assert_holds(&lab.model.last("<<solo>>").body.to_string(), "REMEMBER");
}

#[test]
fn a_failing_hook_is_shown_and_stops_the_call_only_if_it_fails_closed() {
    let misspelt = r#"echo '{"decision": "denied"}'"#;
    for (command, timeout) in [
        ("exit 1", 60.0),
        (misspelt, 60.0),
        ("echo '{ no'", 60.0),
        ("sleep 600", 0.1),
    ] {
        for fail_closed in [false, true] {
            let lab = Lab::new();
            let hook = json!({"trigger": "before_tool", "command": command, "timeout": timeout, "fail_closed": fail_closed});
            lab.agent("solo", &format!("hooks: [{hook}]"));
            let (_, done) = play(&lab, "solo", ALLOWING, [write("x.txt")]);
            assert_holds(&done.stderr, "solo.md:4 failed");
            assert_eq!(lab.path("x.txt").exists(), !fail_closed, "{command}");
        }
    }
}

#[test]
fn writing_to_a_hooks_script_is_guarded() {
    let lab = Lab::new();
    lab.write("scripts/guard.sh", "exit 0\n");
    lab.agent(
        "solo",
        "hooks: [{trigger: after_tool, command: sh scripts/guard.sh}]\npermissions: [{tool: Write, action: allow}]",
    );
    let paths = ["scripts/guard.sh", "scripts/other.sh"];
    assert_eq!(
        paths.map(|path| verdict(&lab, &["--trust", "solo", "write_file", path])),
        ["guarded", "allow"]
    );
}

#[test]
fn the_logging_module_writes_each_record_as_a_line_of_json() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "hooks: [{module: hooks-logging, config: {path: given.log}}]",
    );
    play(&lab, "solo", ALLOWING, [bash("echo RAN")]);
    let result = given(&lab)
        .into_iter()
        .find(|line| line["type"] == "tool_result")
        .unwrap();
    assert_eq!(
        (&result["agent"], &result["tool"]),
        (&json!("solo"), &json!("bash"))
    );
}
