//! Tests of hooks in greenroom's, Claude Code's and AgentForge's forms.

use serde_json::Value;

use super::*;

const ALLOWING: &[&str] = &["--trust", "--on-ask", "allow"];

/// Returns the lines of JSON that hooks have appended to `input.log`.
fn hook_inputs(lab: &Lab) -> Vec<Value> {
    lab.read("input.log")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn each_trigger_runs_its_hook_in_order_with_the_call_on_stdin() {
    let lab = Lab::new();
    let triggers = [
        "session_start",
        "before_agent",
        "before_tool",
        "subagent_start",
        "subagent_stop",
        "after_tool",
        "after_agent",
        "session_end",
    ];
    let hooks = triggers.map(|trigger| json!({"trigger": trigger, "command": "cat >> input.log"}));
    lab.agent("chief", &format!("hooks: {}", json!(hooks)));
    lab.agent("worker", "");
    run_agent(&lab, "chief", ALLOWING, [task("worker")]);
    let inputs = hook_inputs(&lab);
    let names: Vec<_> = inputs
        .iter()
        .map(|input| &input["hook_event_name"])
        .collect();
    assert_eq!(json!(names), json!(triggers));
    assert_eq!(inputs[2]["tool_name"], "task");
    assert_eq!(inputs[2]["tool_input"]["agent"], "worker");
    assert_eq!(inputs[2]["cwd"], json!(lab.project));
    assert_eq!(inputs[2]["agent_type"], "chief");
    assert_eq!(inputs[3]["agent_type"], "worker");
    assert_contains(&inputs[5]["tool_response"].to_string(), "DONE");
}

#[test]
fn a_failed_turn_runs_the_error_hook() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "hooks: [{trigger: on_error, command: cat >> input.log}]",
    );
    lab.model
        .script("", [Answer::Http(401, "BAD KEY".to_owned(), String::new())]);
    assert_eq!(lab.run(&["run", "solo", "Go", "--trust"]).code, 1);
    assert_contains(hook_inputs(&lab)[0]["error"].as_str().unwrap(), "BAD KEY");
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
    run_agent(&lab, "chief", ALLOWING, [task("worker")]);
    assert_contains(&tool_results(&lab, "worker")[0], "denied by a hook: Frozen");
    assert_contains(&tool_results(&lab, "worker")[1], "RAN");
    assert!(!lab.path("x.txt").exists());
}

#[test]
fn a_claude_code_hook_gets_claude_codes_names_and_may_deny_in_its_json() {
    let lab = Lab::new();
    let denial = json!({"permissionDecision": "deny", "permissionDecisionReason": "Frozen"});
    let answer = json!({"hookSpecificOutput": denial});
    let command = format!("cat >> \"$CLAUDE_PROJECT_DIR/input.log\"; echo '{answer}'");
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
    let (results, _) = run_agent(&lab, "solo", ALLOWING, [bash("true"), write("x.txt")]);
    assert_contains(&results[1], "denied by a hook: Frozen");
    let [input] = &hook_inputs(&lab)[..] else {
        panic!("the hook did not run once")
    };
    assert_eq!(input["hook_event_name"], "PreToolUse");
    assert_eq!(input["tool_name"], "Write");
    assert_eq!(input["tool_input"]["file_path"], json!(lab.path("x.txt")));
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
command = '''
echo "$AGENTFORGE_TRIGGER $AGENTFORGE_TOOL_NAME $AGENTFORGE_TOOL_PARAMS" > input.log; exit 2'''
"#,
    );
    run_agent(&lab, "solo", ALLOWING, [bash("$(touch m)")]);
    assert_eq!(
        lab.read("input.log"),
        "before_tool bash {\"command\":\"$(touch m)\"}\n"
    );
    assert!(!lab.path("m").exists());
}

#[test]
fn a_hook_can_ask_and_add_context_but_cannot_lift_a_rule() {
    let lab = Lab::new();
    lab.write("a.txt", "");
    let hook = |trigger, tool, answer: Value| {
        let command = format!("echo '{answer}'");
        json!({"trigger": trigger, "tool": tool, "command": command})
    };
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
    let (results, _) = run_agent(
        &lab,
        "solo",
        &["--trust"],
        [read("a.txt"), write("x.txt"), call("list_dir", json!({}))],
    );
    assert_contains(&results[0], "nobody is there to ask: a hook asks: Sure?");
    assert_contains(&results[1], "nobody is there to ask");
    assert_contains(
        &lab.model.last_request("<<solo>>").body.to_string(),
        "REMEMBER",
    );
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
            let hook = json!({
                "trigger": "before_tool",
                "command": command,
                "timeout": timeout,
                "fail_closed": fail_closed,
            });
            lab.agent("solo", &format!("hooks: [{hook}]"));
            let (_, done) = run_agent(&lab, "solo", ALLOWING, [write("x.txt")]);
            assert_contains(&done.stderr, "solo.md:4 failed");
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
        "hooks: [{trigger: after_tool, command: sh scripts/guard.sh}]\n\
         permissions: [{tool: Write, action: allow}]",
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
        "hooks: [{module: hooks-logging, config: {path: input.log}}]",
    );
    run_agent(&lab, "solo", ALLOWING, [bash("echo RAN")]);
    let result = hook_inputs(&lab)
        .into_iter()
        .find(|line| line["type"] == "tool_result")
        .unwrap();
    assert_eq!(result["agent"], "solo");
    assert_eq!(result["tool"], "bash");
}

#[test]
fn a_hook_that_blocks_loading_skills_also_blocks_the_matcher() {
    let lab = Lab::new();
    lab.skill("deploy", "", "HOW TO DEPLOY");
    lab.agent("free", "");
    lab.agent(
        "watched",
        "hooks: [{trigger: before_tool, tool: load_skill, command: exit 2}]",
    );

    for (agent, is_loaded) in [("free", true), ("watched", false)] {
        let result = lab.json(&["run", agent, "use the deploy skill", "--trust"]);

        let message = lab.model.last_request(&format!("<<{agent}>>")).user_text();
        assert_eq!(result["status"], "completed");
        assert_eq!(message.contains("HOW TO DEPLOY"), is_loaded, "{agent}");
    }
}

#[test]
fn a_child_that_a_hook_blocks_never_starts() {
    let lab = Lab::new();
    lab.agent(
        "chief",
        "hooks: [{trigger: subagent_start, command: exit 2}]",
    );
    lab.agent("worker", "");

    let (results, done) = run_agent(&lab, "chief", &["--trust", "--events"], [task("worker")]);

    assert_contains(&results[0], "a hook blocked it");
    assert_eq!(
        done.stdout.matches(r#""type":"session_started""#).count(),
        1
    );
}
