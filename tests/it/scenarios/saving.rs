//! Tests of `runs export ID --format scenario`.

use serde_json::json;

use super::{assert_report, bash_as_call_0, write_scenario};
use crate::support::{Lab, call, say};

/// Runs `solo`, and saves the run as the project's scenario.
#[track_caller]
fn save(lab: &Lab, goal: &str) -> String {
    let run = lab.json(&["run", "solo", goal, "--trust", "--on-ask", "allow"]);
    let done = lab.run(&[
        "runs",
        "export",
        run["metadata"]["runId"].as_str().unwrap(),
        "--format",
        "scenario",
        "--trust",
    ]);
    assert_eq!(done.code, 0, "{done:?}");
    assert_eq!(done.stderr.as_str(), "", "{done:?}");
    write_scenario(lab, "saved", &done.stdout);
    done.stdout
}

#[test]
fn an_exported_run_replays_alone_goes_stale_with_the_prompt_and_fails_with_the_rules() {
    let lab = Lab::new();
    let no_push = "{tool: Bash, action: deny, matches: {cmd: 'git push *'}}";
    lab.agent("solo", &format!("permissions: [{no_push}]"));
    let helper = lab.agent("helper", "");
    let cart = lab.write("src/cart.txt", "total = 1\ntax = 0\n");
    let task = |instruction| {
        call(
            "task",
            json!({"agent": "helper", "instruction": instruction}),
        )
    };
    let turns = [
        call("read_file", json!({"file_path": cart})),
        task("Look"),
        task("Look again"),
        call(
            "edit_file",
            json!({"file_path": "src/cart.txt", "old_string": "1", "new_string": "2"}),
        ),
        call("bash", json!({"command": "git push"})),
        say("Fixed:\n- the total\n"),
    ];
    lab.model.script("<<solo>>", turns);
    lab.model.script(
        "<<helper>>",
        [
            call("bash", json!({"command": "echo TALLIED | tr T t"})),
            say("no"),
        ],
    );
    let text = save(&lab, "Fix the total: it is \"1\"");
    assert!(
        text.contains("tALLIED")
            && text.contains("total = 1")
            && !text.contains(lab.home.to_str().unwrap()),
        "{text}"
    );
    std::fs::remove_file(cart).unwrap();
    let requests = lab.model.requests("").len();

    assert_report(&lab, &["--fail-on-stale"], 0, &["1 passed"]);
    lab.write(&helper, lab.read(&helper) + "Be brief.\n");
    assert_report(&lab, &[], 0, &["stale: the prompt of helper has changed"]);
    assert_report(&lab, &["--fail-on-stale"], 1, &[]);
    lab.agent("solo", "");
    assert_report(&lab, &[], 1, &["git push by solo, with the verdict deny"]);
    lab.agent(
        "solo",
        &format!("permissions: [{no_push}, {{tool: edit_file, action: deny}}]"),
    );
    assert_report(&lab, &[], 1, &["expected: changed files: src/cart.txt"]);
    assert_eq!(lab.model.requests("").len(), requests);
}

#[test]
fn a_replay_repeats_no_side_effect() {
    let touch = "touch ~/out/made.txt";
    let write = json!({"file_path": "~/out/made.txt", "content": ""});
    let cases = [
        ("Go".to_owned(), call("bash", json!({"command": touch}))),
        ("Go".to_owned(), call("write_file", write)),
        (format!("!{touch}"), say("")),
        (format!("@helper !{touch}"), say("")),
    ];
    let keys = "permissions: [{tool: Bash, action: allow}, \
                {tool: Write, action: allow, matches: {path: '~/out/**'}}]\n\
                sandbox: {write: ['~/out']}";
    for (goal, turn) in cases {
        let lab = Lab::new();
        lab.write("~/out/keep", "");
        lab.agent("solo", keys);
        lab.agent("helper", "permissions: [{tool: Bash, action: allow}]");
        lab.model.script("", [turn]);
        let text = save(&lab, &goal);
        std::fs::remove_file(lab.path("~/out/made.txt")).unwrap();

        assert_report(&lab, &[], 0, &["1 passed"]);

        assert!(!lab.path("~/out/made.txt").exists(), "{text}");
    }
}

#[test]
fn a_secret_file_is_not_saved_even_if_the_run_read_it() {
    let lab = Lab::new();
    lab.write(".env", "PASSWORD=HIDDEN\n");
    let rules = "[{tool: Read, action: allow, matches: {path: .env}}, {tool: Bash, action: allow}]";
    lab.agent("solo", &format!("permissions: {rules}"));
    lab.model.script(
        "",
        [
            call("read_file", json!({"file_path": ".env"})),
            call("bash", json!({"command": "cat .env"})),
        ],
    );
    let text = save(&lab, "Go");
    assert!(
        lab.model
            .last_request("")
            .results()
            .iter()
            .all(|result| result.contains("HIDDEN"))
    );
    assert!(!text.contains("HIDDEN"), "{text}");
    assert_report(&lab, &[], 0, &["1 passed"]);
}

#[test]
fn awkward_names_and_text_survive_saving() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.skill("tidy", "", "Tidy up.");
    let texts = [
        ("app/[id] {a}.txt", "  indented\r\n\ttab\r\n"),
        ("#no: yes", "null"),
        ("é.txt", "a\n\n\n"),
        ("!1", "\u{1b}[0m\n- b"),
    ];
    let mut turns = vec![
        call("load_skill", json!({"skill_name": "tidy"})),
        call("no_such_tool", json!({})),
        call("bash", json!({"cmd": "ls"})),
    ];
    for (path, text) in texts {
        lab.write(path, text);
        turns.push(call("read_file", json!({"file_path": path})));
        turns.push(call(
            "write_file",
            json!({"file_path": path, "content": format!("{text}more")}),
        ));
    }
    let lines = [
        "echo 'a  b' > out.txt; ls *.txt",
        "cat <<'E'\n  a\nE",
        "echo note:*",
    ];
    for command in lines {
        turns.push(call("bash", json!({"command": command})));
    }
    lab.model.script("", turns);
    save(&lab, "first:\n  - second");
    assert_report(&lab, &["--fail-on-stale"], 0, &["1 passed"]);
}

#[test]
fn an_export_keeps_the_context_and_says_so_if_it_does_not_replay() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let edit = call(
        "edit_file",
        json!({"file_path": "made.txt", "old_string": "1", "new_string": "2"}),
    );
    lab.model.script(
        "",
        [call("bash", json!({"command": "echo 1 > made.txt"})), edit],
    );
    lab.run(&[
        "run",
        "solo",
        "Go",
        "--context",
        "It is Monday",
        "--on-ask",
        "allow",
    ]);
    let export = || lab.run(&["runs", "export", "last", "--format", "scenario"]);
    let done = export();
    assert!(
        done.stdout.contains("\ncontext: It is Monday\n") && done.stderr.is_empty(),
        "{done:?}"
    );
    lab.agent("solo", "permissions: [{tool: Bash, action: deny}]");
    let done = export();
    assert!(
        done.code == 0 && done.stderr.contains("it does not pass") && done.stderr.contains("(deny"),
        "{done:?}"
    );
}

#[test]
fn calls_that_share_an_id_are_saved_with_their_own_results() {
    let lab = Lab::new();
    lab.agent("solo", "permissions: [{tool: Bash, action: allow}]");
    lab.write("one.txt", "FIRST");
    lab.write("two.txt", "SECOND");
    let turns = ["cat one.txt", "cat two.txt"].map(bash_as_call_0);
    lab.model.script("", turns);

    let text = save(&lab, "Go");

    let first = text.find("FIRST").expect(&text);
    let second = text.find("SECOND").expect(&text);
    assert!(first < second, "{text}");
}
