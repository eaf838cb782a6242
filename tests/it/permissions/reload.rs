//! A file that changes during a run brings its new prose, and no new rights.

use super::*;
use crate::support::say;

/// A turn before which `file` is rewritten, as a program of the agent's could do.
fn after_changing(lab: &Lab, file: &str, text: String, turn: Answer) -> Answer {
    let path = lab.path(file);
    Answer::chosen(move |_| {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &text).unwrap();
        turn.clone()
    })
}

/// Makes `turn` once the change is loaded. Each call that can write makes the catalog look at the disk again.
fn turns(lab: &Lab, file: &str, text: String, turn: Answer) -> [Answer; 2] {
    [
        after_changing(lab, file, text, call("list_dir", json!({}))),
        turn,
    ]
}

fn worker(keys: &str) -> String {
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
        let turns = turns(
            &lab,
            ".greenroom/agents/worker.md",
            worker(after),
            task("worker"),
        );
        let (_, done) = play(&lab, "chief", &["--trust", "--on-ask", on_ask], turns);
        assert_holds(&lab.model.last("<<worker>>").system, "REVISED");
        assert_holds(&done.stderr, "the rights of worker changed during this run");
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
    play(
        &lab,
        "chief",
        &["--trust"],
        turns(
            &lab,
            ".greenroom/agents/worker.md",
            worker(""),
            task("worker"),
        ),
    );
    assert_holds(&lab.model.last("<<worker>>").system, "REVISED");
    assert_holds(&told(&lab, "worker")[0], "it needs approval");
}

#[test]
fn a_rule_that_tightens_holds_at_once() {
    let lab = Lab::new();
    lab.agent("chief", "");
    lab.agent("worker", "permissions: [{tool: Write, action: allow}]");
    lab.model.script("<<worker>>", [write("x.txt")]);
    let text = worker("permissions: [{tool: Write, action: deny}]");
    play(
        &lab,
        "chief",
        &["--trust"],
        turns(&lab, ".greenroom/agents/worker.md", text, task("worker")),
    );
    assert_holds(&told(&lab, "worker")[0], "denied by a rule");
}

#[test]
fn an_agent_made_during_a_run_starts_without_its_allow_rules() {
    let lab = Lab::new();
    lab.agent("chief", "");
    lab.model.script("<<worker>>", [write("x.txt")]);
    let text = worker("permissions: [{tool: Write, action: allow}]");
    play(
        &lab,
        "chief",
        &["--trust"],
        turns(&lab, ".greenroom/agents/worker.md", text, task("worker")),
    );
    assert_holds(&told(&lab, "worker")[0], "it needs approval");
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
    let (results, _) = play(&lab, "solo", &["--trust"], turns);
    assert_holds(&results[0], "REVISED");
    assert_holds(&results[1], "it needs approval");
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
        lab.write(".claude/agents/worker.md", worker(""));
        lab.model
            .script("<<worker>>", [write("x.txt"), say("Done")]);
        play(
            &lab,
            "chief",
            &["--trust", "--on-ask", "allow"],
            turns(&lab, file, "{}".to_owned(), task("worker")),
        );
        assert_holds(&told(&lab, "worker")[0], "denied by a rule");
    }
}
