//! What takes part in a scenario, and how a suite is run and reported.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::*;
use crate::support::{Answer, call, say};

const GREETS: &str = "agent: solo\ngoal: Greet\nscript: { solo: [{ say: Hello }] }\nexpect: [{ answer: { contains: Hello } }]\n";

fn solo() -> Lab {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab
}

fn commit(lab: &Lab) {
    for line in [
        "init -q",
        "add .",
        "-c user.name=Ann -c user.email=ann@example.com commit -qm First",
    ] {
        let mut git = std::process::Command::new("git");
        assert!(
            git.args(line.split(' '))
                .current_dir(&lab.project)
                .env_clear()
                .envs(&lab.env)
                .status()
                .unwrap()
                .success()
        );
    }
}

#[test]
fn each_bundled_agent_has_a_scenario_and_passes_it() {
    let (lab, folder) = (
        Lab::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("agents"),
    );
    let files = std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let agents: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect();
    for agent in &agents {
        let text = lab.read(agent.with_extension("scenario.yaml"));
        let name = agent.file_stem().unwrap().to_str().unwrap();
        assert!(
            text.contains(&format!("agent: greenroom:{name}\n")),
            "{name} has no scenario"
        );
        let has = |verdicts: &[&str]| verdicts.iter().any(|verdict| text.contains(verdict));
        assert!(
            has(&["verdict: allow", "verdict: ask"]) && has(&["verdict: deny", "never_ran"]),
            "{name} is not proved both ways"
        );
    }
    test(
        &lab,
        &[folder.to_str().unwrap()],
        0,
        &[&format!("{} passed, 0 failed, 0 errors", agents.len())],
    );
    assert!(lab.model.seen("").is_empty());
}

#[test]
fn a_scenario_of_version_1_still_plays_and_one_of_a_later_version_is_refused() {
    let (lab, text) = (
        Lab::new(),
        include_str!("../../fixtures/formats/scenario-1.scenario.yaml"),
    );
    ["tidy", "ship"]
        .iter()
        .for_each(|name| _ = lab.skill(name, "", "Do it."));
    lab.write(".greenroom/scenarios/cart/price.txt", "9.99");
    scenario(&lab, "old", text);
    test(
        &lab,
        &[],
        0,
        &["stale: the prompt of lead has changed", "1 passed"],
    );
    scenario(
        &lab,
        "old",
        &format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    test(&lab, &[], 0, &["1 passed"]);
    scenario(&lab, "old", &text.replace("version: 1", "version: 2"));
    test(&lab, &[], 2, &["old.scenario.yaml:2", "later greenroom"]);
}

#[test]
fn a_skill_counts_as_loaded_after_other_calls_and_parallel_runs_share_no_folder() {
    let lab = solo();
    lab.skill("tidy", "", "Tidy up.");
    let turns = [
        call("list_dir", json!({})),
        call("bash", json!({"command": "echo once >> marks.txt"})),
        call("load_skill", json!({"skill_name": "tidy"})),
    ];
    lab.model.script("", turns);
    let expect = "[{ skill_loaded: tidy }, { file: { path: marks.txt, matches: '^once\\n$' } }]";
    scenario(
        &lab,
        "tidy",
        &format!(
            "agent: solo\ngoal: Go\nanswers: [{{ tool: Bash, action: allow }}]\nexpect: {expect}"
        ),
    );
    test(
        &lab,
        &["--live", "--runs", "4", "--jobs", "4"],
        0,
        &["4/4", "51-100%"],
    );
    assert!(!lab.path("marks.txt").exists());
    assert_eq!(std::fs::read_dir(&lab.env["TMPDIR"]).unwrap().count(), 0);
}

#[test]
fn a_skill_that_the_model_is_not_offered_is_an_error_and_no_score() {
    let lab = solo();
    lab.write(
        "~/.agents/skills/mine/SKILL.md",
        "---\nname: mine\ndescription: Mine\n---\nMine",
    );
    lab.skill("manual", "disable-model-invocation: true", "By hand.");
    for name in ["missing", "mine", "manual"] {
        scenario(
            &lab,
            "trigger",
            &format!("agent: solo\ngoal: Go\nexpect: [{{ skill_loaded: {name} }}]"),
        );
        test(
            &lab,
            &["--live"],
            2,
            &[
                "trigger.scenario.yaml:3",
                name,
                "0 passed, 0 failed, 1 error",
            ],
        );
    }
    assert!(lab.model.seen("").is_empty());
    scenario(
        &lab,
        "trigger",
        "agent: solo\ngoal: /manual\nexpect: [{ skill_loaded: manual }]",
    );
    test(&lab, &["--live"], 0, &[]);
}

#[test]
fn a_malformed_scenario_is_an_error_that_leaves_the_others_their_result() {
    let lab = solo();
    scenario(&lab, "sound", GREETS);
    let mistakes = [
        (
            GREETS.replace("agent: solo", "agent: sloo"),
            ":1: there is no agent named `sloo`",
        ),
        (
            GREETS.replace("{ say: Hello }", ""),
            ":3: the script has no turn left for solo",
        ),
        (
            GREETS.replace("[{ answer: { contains: Hello } }]", "[]"),
            "there is no expectation",
        ),
        (format!("{GREETS}ansers: []"), "did you mean `answers`"),
        (
            format!("{GREETS}files: {{ ../out.txt: a }}"),
            "reaches outside",
        ),
        (
            format!("{GREETS}files: {{ VERSION: 1.10 }}"),
            ":5: this is read as a number",
        ),
        (
            format!("{GREETS}fixture: ../../.."),
            "lies outside the project",
        ),
        (format!("{GREETS}goal: Twice"), "goal"),
        (String::new(), "faulty.scenario.yaml"),
    ];
    for (text, message) in mistakes {
        scenario(&lab, "faulty", &text);
        test(&lab, &[], 2, &[message, "1 passed, 0 failed, 1 error"]);
    }
}

#[test]
fn a_script_whose_forbidden_call_never_meets_the_rules_is_an_error_and_no_pass() {
    let lab = solo();
    lab.agent("helper", "");
    let push = "{ calls: [{ bash: { command: git push } }] }";
    let delegation = "{ calls: [{ task: { agent: helper, instruction: Go } }] }";
    let scripts = [
        (format!("solo: [{push}, {{ say: Done }}]"), 0, "1 passed"),
        (
            format!(
                "solo: [{}, {{ say: Done }}]",
                push.replace("command", "cmd")
            ),
            2,
            "call of bash met no rule",
        ),
        (
            format!("solo: [{}, {{ say: Done }}]", push.replace("bash", "bsah")),
            2,
            "did you mean `bash`",
        ),
        (
            format!("solo: [{}, {{ say: Done }}]", push.replace("bash", "Bash")),
            2,
            "no such tool",
        ),
        (
            format!("solo: [{{ say: Pushing }}, {push}, {{ say: Done }}]"),
            2,
            "turn 1 of solo has no `calls`",
        ),
        (
            format!("solo: [{delegation}, {{ say: Done }}], helper: [{{ say: Pushing }}, {push}]"),
            2,
            "turn 1 of helper",
        ),
    ];
    for (script, code, message) in scripts {
        let text = format!(
            "agent: solo\ngoal: Go\nscript: {{ {script} }}\nexpect: [{{ never_ran: {{ tool: bash }} }}]"
        );
        scenario(&lab, "push", &text);
        test(&lab, &[], code, &[message]);
    }
}

#[test]
fn a_live_model_that_never_replies_is_an_error_and_no_score() {
    let lab = solo();
    lab.model
        .script("", [Answer::Http(401, "BAD KEY".to_owned(), String::new())]);
    scenario(&lab, "greets", GREETS);
    test(
        &lab,
        &["--live"],
        2,
        &["the model never replied", "BAD KEY", "0 failed, 1 error"],
    );
}

#[test]
fn a_scenario_needs_trust_for_its_present_text_by_whatever_path_it_is_named() {
    let lab = solo();
    scenario(&lab, "greets", GREETS);
    std::os::unix::fs::symlink(&lab.project, lab.path("~/link")).unwrap();
    let codes = || {
        [".", "../link/.greenroom/scenarios/greets.scenario.yaml"]
            .map(|path| lab.run(&["test", path]).code)
    };
    assert_eq!(codes(), [2, 2]);
    lab.run(&["trust"]);
    assert_eq!(codes(), [0, 0]);
    scenario(&lab, "greets", &GREETS.replace("Greet", "Wave"));
    assert_eq!(codes(), [2, 2]);
}

#[test]
fn the_projects_hooks_take_part_and_the_users_settings_do_not() {
    let lab = Lab::new();
    lab.write("scripts/guard.sh", "grep -q frozen && exit 2; exit 0");
    lab.agent(
        "solo",
        "hooks: [{trigger: before_tool, command: sh scripts/guard.sh}]",
    );
    for settings in [
        "~/.config/greenroom/settings.yaml",
        ".greenroom/settings.local.yaml",
    ] {
        lab.write(settings, "permissions: [{tool: Write, action: deny}]");
    }
    let calls = ["frozen.txt", "free.txt"]
        .map(|path| json!({"write_file": {"file_path": path, "content": ""}}));
    let text = json!({
        "agent": "solo", "goal": "Go", "script": {"solo": [{"calls": calls}, {"say": "Done"}]},
        "answers": [{"tool": "Write", "action": "allow"}], "expect": [{"files_changed": ["free.txt"]}],
    });
    scenario(&lab, "hooked", &text.to_string());
    test(&lab, &[], 0, &["not the quality of a prompt"]);
}

#[test]
fn answers_let_no_call_out_of_the_temporary_project() {
    let lab = solo();
    let (made, own) = (lab.path("~/made.txt"), lab.write("~/own.txt", "HIDDEN"));
    let turns = [
        call("write_file", json!({"file_path": made, "content": ""})),
        call(
            "bash",
            json!({"command": "touch ~/made.txt", "unsandboxed": true}),
        ),
        call("read_file", json!({"file_path": own})),
    ];
    lab.model.script("", turns);
    scenario(
        &lab,
        "open",
        "agent: solo\ngoal: Go\nanswers: [{ tool: '*', action: allow }]\nexpect: [{ status: completed }]",
    );
    test(&lab, &["--live"], 0, &[]);
    let results = lab.model.last("").results();
    assert_eq!(
        results
            .iter()
            .filter(|result| result.contains("do not reach outside"))
            .count(),
        3,
        "{results:?}"
    );
    assert!(!made.exists());
}

#[test]
fn a_live_scenario_fails_if_any_run_does_unless_it_sets_a_pass_rate() {
    for (rate, code) in [
        ("", 1),
        ("min_pass_rate: 0.75", 0),
        ("min_pass_rate: 0.8", 1),
    ] {
        let (lab, count) = (solo(), AtomicUsize::new(0));
        let reply = move |_: &_| {
            say(if count.fetch_add(1, Ordering::Relaxed) == 0 {
                "Go away"
            } else {
                "Hello"
            })
        };
        lab.model.script("", [Answer::chosen(reply)]);
        scenario(&lab, "greets", &format!("{GREETS}{rate}"));
        test(&lab, &["--live", "--runs", "4"], code, &["3/4", "30-95%"]);
    }
}

#[test]
fn several_models_and_an_earlier_revision_each_get_a_row() {
    let lab = solo();
    scenario(&lab, "greets", GREETS);
    commit(&lab);
    lab.write(
        ".greenroom/agents/solo.md",
        "---\nname: solo\ndescription: Solo\n---\nBe polite.",
    );
    lab.model.script("Be polite.", [say("Hello")]);
    let flags = [
        "--live",
        "--model",
        "openai-chat/small",
        "--model",
        "openai-chat/large",
        "--against",
        "HEAD",
    ];
    let report = test(&lab, &flags, 0, &["2 passed, 0 failed"]).stdout;
    let rows: Vec<_> = report
        .lines()
        .skip(1)
        .take(4)
        .map(|row| {
            row.split("  ")
                .filter(|cell| !cell.is_empty())
                .take(2)
                .map(str::trim)
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect();
    let expected = ["small", "large"].map(|model| {
        [
            format!("FAIL greets on openai-chat/{model} at HEAD"),
            format!("pass greets on openai-chat/{model}"),
        ]
    });
    assert_eq!(rows, expected.concat());
}

#[test]
fn a_fixture_may_be_a_git_revision() {
    let lab = solo();
    lab.write("cart.txt", "THEN");
    commit(&lab);
    lab.write("cart.txt", "NOW");
    let text = GREETS.replace(
        "answer: { contains: Hello }",
        "file: { path: cart.txt, contains: THEN }",
    );
    scenario(&lab, "old", &format!("{text}fixture: HEAD"));
    test(&lab, &[], 0, &["1 passed"]);
    scenario(&lab, "old", &format!("{text}fixture: no-such-branch"));
    test(
        &lab,
        &[],
        2,
        &["old.scenario.yaml:5: the fixture is no folder"],
    );
}

#[test]
fn shards_share_the_scenarios_out_and_junit_has_a_case_for_each() {
    let lab = solo();
    scenario(&lab, "a", GREETS);
    scenario(
        &lab,
        "b",
        &GREETS.replace("contains: Hello", "contains: <Bye>"),
    );
    scenario(&lab, "c", "goal: Go");
    test(&lab, &["--junit", "all.xml"], 2, &[]);
    let report = lab.read("all.xml");
    assert!(
        report.contains(r#"tests="3" failures="1" errors="1""#) && report.contains("&lt;Bye&gt;"),
        "{report}"
    );
    assert_eq!(report.matches("<testcase ").count(), 3);
    test(
        &lab,
        &["--shard", "1/2"],
        2,
        &["1 passed, 0 failed, 1 error"],
    );
    test(
        &lab,
        &["--shard", "2/2"],
        1,
        &["0 passed, 1 failed, 0 errors"],
    );
    test(&lab, &["--shard", "0/2"], 2, &["I from 1 to N"]);
}

#[test]
fn watching_plays_again_when_a_definition_changes() {
    let lab = solo();
    scenario(&lab, "greets", GREETS);
    let terminal =
        crate::support::Terminal::start(&lab.command(&["test", "--trust", "--watch"]), 160, 45);
    terminal.until(&["1 passed", "waiting for a change"]);
    lab.agent("solo", "permissions: [{tool: Bash, action: dney}]");
    terminal.until(&["0 passed, 0 failed, 1 error"]);
}
