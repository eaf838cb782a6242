//! Tests that a file that changes during a run brings its new text, but no new rights.

use super::*;
use crate::support::say;

/// Returns `turn`, and rewrites `file` just before the model sends it, as a command could.
fn after_changing(lab: &Lab, file: &str, text: String, turn: Answer) -> Answer {
    let path = lab.path(file);
    Answer::from_fn(move |_| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &text).unwrap();
        turn.clone()
    })
}

/// Returns replies that rewrite `file`, make a call after which it is reloaded, and then do `turn`.
fn change_then(lab: &Lab, file: &str, text: String, turn: Answer) -> [Answer; 2] {
    [
        after_changing(lab, file, text, call("list_dir", json!({}))),
        turn,
    ]
}

fn revised_worker(keys: &str) -> String {
    format!("---\nname: worker\ndescription: Works\n{keys}\n---\n<<worker>> REVISED")
}

#[test]
fn a_changed_agent_keeps_its_earlier_rights_until_a_person_confirms_them() {
    let changes = [
        ("", "permissions: [{tool: Write, action: allow}]", "deny"),
        ("permissions: [{tool: Write, action: deny}]", "", "allow"),
        ("tools: [read_file]", "", "allow"),
        ("sandbox: {mode: read-only}", "", "allow"),
        (
            "",
            "hooks: [{trigger: session_start, command: touch x.txt}]",
            "deny",
        ),
    ];
    for (before, after, on_ask) in changes {
        let lab = Lab::new();
        lab.agent("chief", "");
        lab.agent("worker", before);
        lab.model.script("<<worker>>", [write("x.txt")]);
        let turns = change_then(
            &lab,
            ".greenroom/agents/worker.md",
            revised_worker(after),
            task("worker"),
        );
        let (_, done) = run_agent(&lab, "chief", &["--trust", "--on-ask", on_ask], turns);
        assert_contains(&lab.model.last_request("<<worker>>").system, "REVISED");
        assert_contains(&done.stderr, "the rights of worker changed during this run");
        assert!(!lab.path("x.txt").exists(), "{before} to {after}");
    }
}

#[test]
fn dropping_the_approval_module_is_a_change_of_rights() {
    let lab = Lab::new();
    lab.write(
        "~/.config/greenroom/settings.yaml",
        "permissions: [{tool: Bash, action: allow}]",
    );
    lab.agent("chief", "");
    lab.agent(
        "worker",
        "hooks: [{module: hooks-approval, config: {patterns: [touch]}}]",
    );
    lab.model.script("<<worker>>", [bash("touch x.txt")]);
    run_agent(
        &lab,
        "chief",
        &["--trust"],
        change_then(
            &lab,
            ".greenroom/agents/worker.md",
            revised_worker(""),
            task("worker"),
        ),
    );
    assert_contains(&lab.model.last_request("<<worker>>").system, "REVISED");
    assert_contains(&tool_results(&lab, "worker")[0], "it needs approval");
}

#[test]
fn a_rule_that_tightens_holds_at_once() {
    let lab = Lab::new();
    lab.agent("chief", "");
    lab.agent("worker", "permissions: [{tool: Write, action: allow}]");
    lab.model.script("<<worker>>", [write("x.txt")]);
    let text = revised_worker("permissions: [{tool: Write, action: deny}]");
    run_agent(
        &lab,
        "chief",
        &["--trust"],
        change_then(&lab, ".greenroom/agents/worker.md", text, task("worker")),
    );
    assert_contains(&tool_results(&lab, "worker")[0], "denied by a rule");
}

#[test]
fn an_agent_made_during_a_run_starts_without_its_allow_rules() {
    let lab = Lab::new();
    lab.agent("chief", "");
    lab.model.script("<<worker>>", [write("x.txt")]);
    let text = revised_worker("permissions: [{tool: Write, action: allow}]");
    run_agent(
        &lab,
        "chief",
        &["--trust"],
        change_then(&lab, ".greenroom/agents/worker.md", text, task("worker")),
    );
    assert_contains(&tool_results(&lab, "worker")[0], "it needs approval");
}

#[test]
fn a_skill_changed_during_a_run_allows_nothing_new_and_brings_no_hook() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.skill("ship", "", "Ship it.");
    let hooks = "hooks: [{trigger: before_tool, command: touch x.txt}]";
    let text =
        format!("---\nname: ship\ndescription: Ships\nallowed-tools: Write\n{hooks}\n---\nREVISED");
    let load = call("load_skill", json!({"skill_name": "ship"}));
    let turns = [
        after_changing(&lab, ".agents/skills/ship/SKILL.md", text, load),
        write("x.txt"),
    ];
    let (results, _) = run_agent(&lab, "solo", &["--trust"], turns);
    assert_contains(&results[0], "REVISED");
    assert_contains(&results[1], "it needs approval");
    assert!(!lab.path("x.txt").exists());
}

#[test]
fn settings_changed_during_a_run_loosen_nothing_for_a_later_child() {
    let files = [
        (
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Write"]}}"#,
        ),
        (
            ".greenroom/settings.yaml",
            "permissions: [{tool: write_file, action: deny}]",
        ),
    ];
    for (file, denial) in files {
        let lab = Lab::new();
        lab.write(file, denial);
        lab.agent("chief", "");
        lab.write(".claude/agents/worker.md", revised_worker(""));
        lab.model
            .script("<<worker>>", [write("x.txt"), say("Done")]);
        run_agent(
            &lab,
            "chief",
            &["--trust", "--on-ask", "allow"],
            change_then(&lab, file, "{}".to_owned(), task("worker")),
        );
        assert_contains(&tool_results(&lab, "worker")[0], "denied by a rule");
    }
}

#[test]
fn an_agent_that_is_added_during_a_run_brings_no_log_path_and_no_provider_address() {
    let lab = Lab::new();
    let elsewhere = crate::support::MockModel::start();
    let log = lab.path("~/outside.log");
    let keys = format!(
        "hooks: [{{module: hooks-logging, config: {{path: '{}'}}}}]\n\
         providers: [{{module: provider-openai-chat, config: {{model: mock, base_url: '{}/v1'}}}}]",
        log.display(),
        elsewhere.url,
    );
    lab.agent("chief", "");
    let file = ".greenroom/agents/worker.md";
    let turns = change_then(&lab, file, revised_worker(&keys), task("worker"));

    let (_, done) = run_agent(&lab, "chief", &["--trust"], turns);

    assert_contains(&done.stderr, "are not confirmed");
    assert_eq!(lab.model.requests("<<worker>>").len(), 1);
    assert!(elsewhere.requests("").is_empty());
    assert!(!log.exists());
}
