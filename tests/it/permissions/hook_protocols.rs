//! Hooks are told and can answer what they would in their own tool.

use serde_json::Value;

use super::*;
use crate::support::say;

const ALLOWING: &[&str] = &["--trust", "--on-ask", "allow"];

/// A project whose Claude Code agent `solo` has one hook at `event`.
fn claude(event: &str, hook: Value) -> Lab {
    let lab = Lab::new();
    solo_in(&lab, ".claude", "");
    let settings = json!({"hooks": {event: [{"hooks": [hook]}]}});
    lab.write(".claude/settings.json", settings.to_string());
    lab
}

fn copilot(event: &str, hook: Value) -> Lab {
    let lab = Lab::new();
    solo_in(&lab, ".github", "");
    let file = json!({"version": 1, "hooks": {event: [hook]}});
    lab.write(".github/hooks/guard.json", file.to_string());
    lab
}

/// A hook that saves its input, prints `answer`, and exits with `status`.
fn answering(answer: Value, status: u8) -> Value {
    json!({"command": format!("cat > heard.json; echo '{answer}'; exit {status}")})
}

fn heard(lab: &Lab) -> Value {
    serde_json::from_str(&lab.read("heard.json")).unwrap()
}

fn last_body(lab: &Lab, agent: &str) -> String {
    lab.model
        .last_request(&format!("<<{agent}>>"))
        .body
        .to_string()
}

#[test]
fn a_changed_delegation_goes_out_and_comes_back_in_claude_codes_names() {
    let changed = json!({"subagent_type": "worker", "prompt": "CHANGED"});
    let answer = json!({"hookSpecificOutput": {"updatedInput": changed}});
    let lab = claude("PreToolUse", answering(answer, 0));
    lab.agent("worker", "");

    let (_, done) = run_agent(&lab, "solo", ALLOWING, [task("worker")]);

    let input = heard(&lab);
    assert_eq!(input["tool_name"], "Agent");
    assert_eq!(
        input["tool_input"],
        json!({"subagent_type": "worker", "prompt": "Go"})
    );
    assert_eq!(input["permission_mode"], "default");
    assert!(input["tool_use_id"].is_string());
    assert!(
        lab.path(input["transcript_path"].as_str().unwrap())
            .is_file()
    );
    assert_contains(&last_body(&lab, "worker"), "CHANGED");
    assert_contains(&done.stderr, "a hook changed the call");
}

#[test]
fn json_counts_at_any_exit_status() {
    let denial = json!({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "WHY"}});
    for status in [0, 1, 2, 7] {
        let lab = claude("PreToolUse", answering(denial.clone(), status));
        let (results, _) = run_agent(&lab, "solo", ALLOWING, [write("x")]);
        assert_contains(&results[0], "denied by a hook: WHY");
    }
}

#[test]
fn a_stop_hook_keeps_the_agent_going_eight_times() {
    let lab = claude(
        "Stop",
        answering(json!({"decision": "block", "reason": "RED"}), 0),
    );

    let (_, done) = run_agent(&lab, "solo", ALLOWING, []);

    assert_eq!(lab.model.requests("<<solo>>").len(), 9);
    assert_contains(&last_body(&lab, "solo"), "RED");
    assert_eq!(heard(&lab)["stop_hook_active"], true);
    assert_contains(&done.stderr, "kept it going 8 times");
}

#[test]
fn a_subagent_stop_hook_keeps_the_child_going() {
    let once = "grep -q '\"stop_hook_active\":true' || { echo MORE >&2; exit 2; }";
    let lab = claude("SubagentStop", json!({"command": once}));
    lab.agent("worker", "");
    lab.model
        .script("<<worker>>", [say("FIRST"), say("SECOND")]);

    let (results, _) = run_agent(&lab, "solo", ALLOWING, [task("worker")]);

    assert_contains(&last_body(&lab, "worker"), "MORE");
    assert_contains(&results[0], "SECOND");
}

#[test]
fn continue_false_ends_the_turn() {
    let answer = json!({"continue": false, "stopReason": "ENOUGH"});
    for event in ["PreToolUse", "PostToolUse"] {
        let lab = claude(event, answering(answer.clone(), 0));
        let (_, done) = run_agent(&lab, "solo", ALLOWING, [write("x"), write("y")]);
        assert_eq!(lab.path("x").exists(), event == "PostToolUse");
        assert!(!lab.path("y").exists());
        assert_contains(&done.stderr, "ENOUGH");
    }
}

#[test]
fn an_async_hook_is_not_waited_for_and_reports_later() {
    // The hook ends only after the call that it is for has run.
    let wait = "until [ -e x ]; do sleep 0.02; done; echo LATE >&2; touch y; exit 2";
    let hook = json!({"command": wait, "asyncRewake": true, "if": "Write"});
    let lab = claude("PreToolUse", hook);
    let pause = bash("until [ -e y ]; do sleep 0.02; done; sleep 0.3");

    run_agent(&lab, "solo", ALLOWING, [write("x"), pause]);

    assert_contains(&last_body(&lab, "solo"), "LATE");
}

#[test]
fn a_failed_call_has_an_event_of_its_own() {
    for (event, is_heard) in [("PostToolUse", false), ("PostToolUseFailure", true)] {
        let lab = claude(event, answering(json!({}), 0));
        run_agent(&lab, "solo", ALLOWING, [bash("exit 3")]);
        assert_eq!(lab.path("heard.json").exists(), is_heard, "{event}");
    }
}

#[test]
fn a_hook_can_replace_a_result() {
    let answer = json!({"hookSpecificOutput": {"updatedToolOutput": {"stdout": "HIDDEN"}}});
    let lab = claude("PostToolUse", answering(answer, 0));
    let (results, _) = run_agent(&lab, "solo", ALLOWING, [bash("echo $((6 * 7))x")]);
    assert_contains(&results[0], "HIDDEN");
    assert!(!results[0].contains("42x"));
}

#[test]
fn a_permission_request_hook_can_deny_but_not_approve() {
    for (behavior, flags, expected) in [
        ("deny", ALLOWING, "denied by a hook: WHY"),
        ("allow", &ALLOWING[..1], "nobody is there to ask"),
    ] {
        let decision = json!({"behavior": behavior, "message": "WHY"});
        let answer = json!({"hookSpecificOutput": {"decision": decision}});
        let lab = claude("PermissionRequest", answering(answer, 0));
        let (results, done) = run_agent(&lab, "solo", flags, [write("x")]);
        assert_contains(&results[0], expected);
        assert!(!done.stderr.contains("failed:"), "{done:?}");
    }
}

#[test]
fn a_hook_of_another_type_makes_its_calls_ask() {
    let lab = claude("PreToolUse", json!({"type": "prompt", "prompt": "Safe?"}));
    lab.write("a", "");
    assert_eq!(verdict(&lab, &["solo", "read_file", "a"]), "ask");
    let (results, done) = run_agent(&lab, "solo", &[], [read("a")]);
    assert_contains(&results[0], "nobody is there to ask");
    assert_contains(&done.stderr, "`prompt`");
}

#[test]
fn a_command_can_be_blocked_before_it_is_filled() {
    let lab = claude("UserPromptExpansion", answering(json!({}), 2));
    lab.skill("ship", "", "!`touch shipped`");
    let done = lab.run(&["run", "solo", "/ship now", "--trust"]);
    assert_contains(&done.stderr, "a hook blocked /ship");
    assert_eq!(heard(&lab)["command_args"], "now");
    assert!(!lab.path("shipped").exists());
}

#[test]
fn copilots_camel_case_events_get_its_own_names() {
    let progress = r#"echo '{"type": "progress", "message": "Looking"}'"#;
    let answer = json!({"modifiedArgs": {"path": "y", "file_text": "NEW"}});
    let line = format!("cat > heard.json; {progress}; echo '{answer}'");
    let lab = copilot("preToolUse", json!({"bash": line, "matcher": "cre.*"}));

    run_agent(&lab, "solo", ALLOWING, [write("x")]);

    let input = heard(&lab);
    assert_eq!(input["toolName"], "create");
    let arguments: Value = serde_json::from_str(input["toolArgs"].as_str().unwrap()).unwrap();
    assert_eq!(
        arguments,
        json!({"path": lab.path("x"), "file_text": "written\n"})
    );
    assert_eq!(lab.read("y"), "NEW");
}

#[test]
fn in_copilot_a_crash_denies_and_a_pattern_must_match_whole() {
    for (hook, is_written) in [
        (json!({"bash": "exit 1"}), false),
        (json!({"exec": "no-such-program"}), false),
        (json!({"bash": "sleep 20", "timeoutSec": 0.1}), true),
        (json!({"bash": "exit 2", "matcher": "^cre"}), true),
    ] {
        let lab = copilot("preToolUse", hook.clone());
        run_agent(&lab, "solo", ALLOWING, [write("x")]);
        assert_eq!(lab.path("x").exists(), is_written, "{hook}");
    }
}

#[test]
fn a_gemini_hook_gets_geminis_names_and_overrides_single_arguments() {
    let lab = Lab::new();
    solo_in(&lab, ".gemini", "");
    let answer = json!({"hookSpecificOutput": {"tool_input": {"command": "touch y"}}});
    let group = json!({"matcher": "run_shell_command", "hooks": [answering(answer, 0)]});
    let settings = json!({"hooks": {"BeforeTool": [group]}});
    lab.write(".gemini/settings.json", settings.to_string());

    run_agent(&lab, "solo", ALLOWING, [bash("touch x")]);

    assert_eq!(heard(&lab)["hook_event_name"], "BeforeTool");
    assert!(lab.path("y").exists() && !lab.path("x").exists());
}
