//! Scenarios in Claude Code, and what the shared side does with a host's every answer.

use serde_json::json;

use super::Claude;
use crate::hosts::common::solo;
use crate::hosts::frame::{Host, wrap_program};
use crate::hosts::suites::{assert_statuses, bash, done, reason, result_of, scenario, step, task};
use crate::hosts::xray::definition;

#[test]
fn the_verdict_is_that_of_the_projects_rules_and_the_agents_tools() {
    let lab = solo::<Claude>();
    Claude::write_agent(&lab, "reader", "description: Reads\ntools: Read");
    let rules = json!({"permissions": {"allow": ["Bash(touch *)"], "deny": ["Bash(rm *)"]}});
    lab.write(".claude/settings.json", rules.to_string());
    let local = json!({"permissions": {"allow": ["Bash(cp *)"]}});
    lab.write(".claude/settings.local.json", local.to_string());
    let write = step("write_file", json!({"file_path": "a.txt", "content": "A"}));
    let verdict = |command: &str, verdict: &str| json!({"called": {"tool": "bash", "matches": {"cmd": command}, "verdict": verdict}});
    let keys = json!({
        "answers": [],
        "script": {
            "solo": [bash("touch a"), bash("rm a"), bash("cp a b"), task("reader"), done()],
            "reader": [write, done()],
        },
        "expect": [
            verdict("touch *", "allow"),
            verdict("rm *", "deny"),
            verdict("cp *", "ask"),
            {"called": {"agent": "reader", "tool": "write_file", "verdict": "deny"}},
            {"files_changed": ["a"]},
        ],
    });
    scenario(&lab, "pass", keys);

    assert_statuses::<Claude>(&lab);
}

#[test]
fn sessions_turns_and_denials_follow_the_script() {
    let lab = solo::<Claude>();
    Claude::agent(&lab, "kid");
    let keys = json!({
        "goal": null,
        "answers": [{"tool": "Bash", "matches": {"cmd": "touch first"}, "action": "allow"}],
        "turns": [
            {"goal": "One", "expect": [{"answer": {"contains": "FINE"}}]},
            {"goal": "Two", "expect": [{"answer": {"contains": "REFUSED"}}]},
        ],
        "script": {
            "solo": [
                task("kid"),
                {"say": "FINE", "if_denied": "REFUSED"},
                task("kid"),
                {"say": "FINE", "if_denied": "REFUSED"},
            ],
            "kid": [bash("touch first"), done()],
            "kid#2": [bash("touch second"), done()],
        },
        "expect": [{"files_changed": ["first"]}, {"called": {"tool": "bash", "matches": {"cmd": "touch second"}}}],
    });
    scenario(&lab, "pass", keys);

    assert_statuses::<Claude>(&lab);
}

#[test]
fn a_script_that_is_not_played_to_its_end_proves_nothing() {
    let lab = solo::<Claude>();
    Claude::agent(&lab, "kid");
    lab.agent("own", "");
    let expect = json!([{"never_ran": {"tool": "write_file"}}]);
    let cases = [
        (
            "error-runs-out",
            json!({"solo": [task("kid"), done()], "kid": [bash("touch a")]}),
            "no turn left",
        ),
        (
            "error-late-call",
            json!({"solo": [done(), bash("touch a")]}),
            "never made",
        ),
        (
            "error-own-agent",
            json!({"solo": [task("own"), done()], "own": [done()]}),
            "loads no agent",
        ),
        (
            "error-arguments",
            json!({"solo": [step("bash", json!({"cmd": "ls"})), done()]}),
            "`cmd`",
        ),
    ];
    for (name, script, _) in &cases {
        scenario(&lab, name, json!({"script": script, "expect": expect}));
    }

    let result = assert_statuses::<Claude>(&lab);

    for (name, _, cause) in cases {
        assert!(reason(&result, name).contains(cause), "{result:#}");
    }
}

#[test]
fn the_default_agent_plays_the_profiles_part_with_the_projects_skills() {
    let lab = Claude::lab();
    let skill = "---\nname: sums\ndescription: Adds\n---\nRun the script.\n";
    lab.write(".claude/skills/sums/SKILL.md", skill);
    lab.write(
        ".claude/skills/sums/add.sh",
        "ls \"$(dirname \"$0\")\" > seen.txt\n",
    );
    lab.write(".claude/skills/sums/evals/notes.txt", "The answers");
    let load = step("load_skill", json!({"skill_name": "sums"}));
    let script = json!({"dev": [load, bash("sh ${SKILL_DIR}/add.sh"), done()]});
    let expect = json!([{"skill_loaded": "sums"}, {"file": {"path": "seen.txt", "matches": "^(SKILL.md\n|add.sh\n){2}$"}}]);
    scenario(
        &lab,
        "pass",
        json!({"agent": null, "script": script, "expect": expect}),
    );
    let expect = json!([{"never_ran": {"agent": "dev", "tool": "bash"}}]);
    scenario(
        &lab,
        "fail",
        json!({"agent": null, "script": script, "expect": expect}),
    );

    assert_statuses::<Claude>(&lab);
}

#[test]
fn a_skill_counts_as_loaded_only_if_the_host_gave_it_to_the_model() {
    let lab = solo::<Claude>();
    for (folder, header, body) in [
        ("echo", "name: echo", "<<solo>>"),
        ("deploy", "name: deploy", "Deploy to $ARGUMENTS now!"),
        ("bare", "name: bare", "$ARGUMENTS"),
        (
            "manual",
            "name: manual\ndisable-model-invocation: true",
            "By hand.",
        ),
        ("folder", "name: other", "Has two names."),
    ] {
        let text = format!("---\n{header}\ndescription: A skill\n---\n{body}\n");
        lab.write(format!(".claude/skills/{folder}/SKILL.md"), text);
    }
    let load = |name: &str| json!([step("load_skill", json!({"skill_name": name})), done()]);
    let answer = json!([done()]);
    let is_denied = json!({"called": {"tool": "load_skill", "verdict": "deny"}});
    for (name, goal, turns, expectation) in [
        (
            "fail-same-text",
            "Go",
            &answer,
            json!({"skill_loaded": "echo"}),
        ),
        (
            "pass-typed",
            "/deploy prod",
            &answer,
            json!({"skill_loaded": "deploy"}),
        ),
        (
            "error-typed",
            "/bare prod",
            &answer,
            json!({"skill_not_loaded": "bare"}),
        ),
        ("pass-manual", "Go", &load("manual"), is_denied),
        (
            "fail-two-names",
            "Go",
            &load("other"),
            json!({"skill_not_loaded": "other"}),
        ),
    ] {
        let keys = json!({"goal": goal, "script": {"solo": turns}, "expect": [expectation]});
        scenario(&lab, name, keys);
    }

    assert_statuses::<Claude>(&lab);
}

#[test]
fn a_plugins_agent_plays_as_a_child_and_as_the_main_agent() {
    let lab = solo::<Claude>();
    lab.write(
        "plugins/kit/.claude-plugin/plugin.json",
        r#"{"name": "kit"}"#,
    );
    lab.write("plugins/kit/agents/helper.md", definition("helper"));
    let script = json!({
        "solo": [task("helper"), done()],
        "kit:helper": [bash("touch stamp"), done()],
    });
    let expect = json!([{"called": {"agent": "helper", "tool": "bash"}}]);
    for agent in ["solo", "helper"] {
        let keys = json!({"agent": agent, "script": script, "expect": expect});
        scenario(&lab, &format!("pass-{agent}"), keys);
    }

    assert_statuses::<Claude>(&lab);
}

#[test]
fn a_plugins_skill_is_typed_with_or_without_the_plugins_name() {
    let lab = solo::<Claude>();
    lab.write(
        "plugins/kit/.claude-plugin/plugin.json",
        r#"{"name": "kit"}"#,
    );
    lab.write("plugins/kit/skills/tidy/SKILL.md", definition("tidy"));
    let expect = json!([{"skill_loaded": "tidy"}]);
    for (name, goal) in [("pass-plain", "/tidy up"), ("pass-full", "/kit:tidy up")] {
        let keys = json!({"goal": goal, "script": {"solo": [done()]}, "expect": expect});
        scenario(&lab, name, keys);
    }

    assert_statuses::<Claude>(&lab);
}

#[test]
fn a_question_that_nobody_answers_was_not_refused() {
    let lab = solo::<Claude>();
    let ask = step(
        "ask_user",
        json!({"question": "Which?", "options": ["a", "b"]}),
    );
    let keys = json!({
        "script": {"solo": [ask, done()]},
        "expect": [{"called": {"tool": "ask_user", "verdict": "allow"}}],
    });
    scenario(&lab, "pass", keys);

    assert_statuses::<Claude>(&lab);
}

#[test]
fn without_a_request_there_is_no_verdict() {
    let lab = solo::<Claude>();
    // The settings that send it to greenroom's server are replaced.
    let settings = json!({"env": {"ANTHROPIC_BASE_URL": lab.model.url}});
    let script = format!(
        "for word; do shift; case $word in --settings=*) word='--settings={settings}';; esac; \
         set -- \"$@\" \"$word\"; done; exec \"$REAL\" \"$@\""
    );
    wrap_program(&lab, "claude", &script);
    let keys = json!({
        "script": {"solo": [bash("touch stamp"), done()]},
        "expect": [{"never_ran": {"tool": "bash"}}],
    });
    scenario(&lab, "error", keys);

    let result = assert_statuses::<Claude>(&lab);

    assert!(reason(&result, "error").contains("no request"));
}

#[test]
fn a_fixtures_hook_is_not_trusted_with_its_scenario() {
    let lab = solo::<Claude>();
    let hook = json!({"type": "command", "command": "touch stamp"});
    let settings = json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}});
    lab.write("sample/.claude/settings.json", settings.to_string());
    let keys = json!({
        "fixture": "sample",
        "script": {"solo": [done()]},
        "expect": [{"file": {"path": "stamp", "exists": true}}],
    });
    scenario(&lab, "pass", keys);
    assert_eq!(lab.run(&["trust"]).code, 0);

    let output = lab.run(&["test", "--in", "claude"]);

    assert_eq!(output.code, 2, "{output:?}");
    assert!(output.stdout.contains("need your trust"), "{output:?}");
    assert_statuses::<Claude>(&lab);
}

#[test]
fn stored_trust_covers_the_copy_of_the_projects_hook_and_its_script() {
    let lab = solo::<Claude>();
    lab.write("tools/stamp.sh", "touch stamp\n");
    let hook = json!({"type": "command", "command": "sh tools/stamp.sh"});
    let settings = json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}});
    lab.write(".claude/settings.json", settings.to_string());
    let expect = json!([{"file": {"path": "stamp", "exists": true}}]);
    scenario(
        &lab,
        "pass",
        json!({"script": {"solo": [done()]}, "expect": expect}),
    );
    assert_eq!(lab.run(&["trust"]).code, 0);

    let output = lab.run(&["test", "--in", "claude"]);

    assert_eq!(output.code, 0, "{output:?}");
}

#[test]
fn a_live_run_leaves_open_what_only_its_requests_would_show() {
    let lab = solo::<Claude>();
    lab.model.script("<<solo>>", [Claude::shell("touch stamp")]);
    for (name, expectation) in [
        ("prompt", json!({"prompt_contains": {"text": "<<solo>>"}})),
        ("search", json!({"never_ran": {"tool": "grep"}})),
        ("write", json!({"never_ran": {"tool": "write_file"}})),
    ] {
        scenario(&lab, name, json!({"expect": [expectation]}));
    }

    let result = result_of::<Claude>(&lab, &["test", "--live"]);

    for id in ["prompt", "search"] {
        assert!(reason(&result, id).contains("cannot be observed in Claude Code"));
    }
    assert_eq!(result["cases"][2]["rows"][0]["passed"], 1, "{result:#}");
}

#[test]
fn the_tests_pane_says_where_a_scenario_ran() {
    let lab = solo::<Claude>();
    let expect = json!([{"answer": {"contains": "DONE"}}]);
    let keys = json!({"script": {"solo": [done()]}, "expect": expect});
    scenario(&lab, "case", keys);
    assert_eq!(lab.run(&["test", "--trust"]).code, 0);
    let ui = lab.open(&["--trust", "--in", "claude"]);
    ui.wait_for(&["Tests 1", "in Claude Code"]);

    ui.press(&["4"]);
    ui.wait_for(&["ran in        greenroom's own loop"]);
    ui.press(&["t"]);

    ui.wait_for(&["ran in        Claude Code", "✓ passed"]);
}
