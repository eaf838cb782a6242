//! Scenarios of several turns, with a judge, and with skills' files.

use serde_json::json;

use super::{assert_report, write_scenario};
use crate::support::{Answer, Lab, call, say};

const VERSION_2: &str = include_str!("../../fixtures/formats/scenario-2.scenario.yaml");

fn lab() -> Lab {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.skill("tidy", "", "Do it.");
    lab.skill("ship", "", "Do it.");
    lab.write(".agents/skills/tidy/prices.txt", "9.99");
    lab
}

#[track_caller]
fn save_last_run(lab: &Lab) -> String {
    let done = lab.run(&["runs", "export", "last", "--format", "scenario", "--trust"]);
    assert_eq!(
        (done.code, done.stderr.as_str()),
        (0, ""),
        "{}",
        done.stdout
    );
    write_scenario(lab, "saved", &done.stdout);
    done.stdout
}

#[test]
fn a_scenario_of_version_2_plays_and_each_turn_is_checked_when_it_ends() {
    let lab = lab();
    write_scenario(&lab, "two", VERSION_2);
    assert_report(
        &lab,
        &[],
        0,
        &["stale: the skill tidy has changed", "skipped", "1 passed"],
    );

    write_scenario(&lab, "two", &VERSION_2.replace("never_ran:", "called:"));
    assert_report(
        &lab,
        &[],
        1,
        &["two.scenario.yaml:12", "expected: a call: load_skill"],
    );
}

#[test]
fn a_turn_that_does_not_complete_ends_the_scenario_and_fails_it() {
    let lab = lab();
    lab.agent("solo", "max_turns: 1");
    write_scenario(&lab, "two", VERSION_2);

    assert_report(
        &lab,
        &[],
        1,
        &["expected: turn 2 to be played", "max_turns"],
    );
}

#[test]
fn a_live_run_is_judged_and_a_scenario_without_a_script_is_skipped_otherwise() {
    let lab = lab();
    write_scenario(
        &lab,
        "live",
        "agent: solo\ngoal: Go\nexpect: [{judge: It is polite}]",
    );
    let verdicts = json!({"verdicts": [{"check": 1, "passed": false, "evidence": "RUDE"}]});
    lab.model
        .script("You grade the work", [say(&verdicts.to_string())]);

    assert_report(&lab, &[], 2, &["1 skipped", "nothing was tested"]);
    assert_report(
        &lab,
        &["--live"],
        1,
        &["It is polite (model-judged)", "RUDE"],
    );
}

#[test]
fn a_provider_that_fails_after_its_first_reply_gives_an_error_and_no_pass() {
    let lab = lab();
    write_scenario(
        &lab,
        "live",
        "agent: solo\ngoal: Go\nexpect: [{skill_not_loaded: tidy}]",
    );
    let rate_limit = Answer::Http(429, "slow".to_owned(), "retry-after: 600\r\n".to_owned());
    lab.model
        .script("<<solo>>", [call("list_dir", json!({})), rate_limit]);

    assert_report(
        &lab,
        &["--live"],
        2,
        &["could not go on", "0 failed, 1 error"],
    );
}

#[test]
fn a_saved_run_keeps_every_turn_and_no_path_of_this_machine() {
    let lab = lab();
    let prices = lab.path(".agents/skills/tidy/prices.txt");
    let load = |name| call("load_skill", json!({"skill_name": name}));
    let count = format!("cd {} && wc -c {}", lab.project.display(), prices.display());
    let replies = [
        load("tidy"),
        call(
            "read_file",
            json!({"file_path": ".agents/skills/tidy/prices.txt"}),
        ),
        say(&format!("It is in {}.", prices.display())),
        load("ship"),
        call("bash", json!({"command": count})),
        say("Counted."),
    ];
    lab.model.script("<<solo>>", replies);
    lab.run(&["run", "solo", "Find the prices", "--context", "BACKGROUND"]);
    for goal in ["Count them", "!echo by hand"] {
        lab.run(&["run", goal, "--resume", "last", "--on-ask", "allow"]);
    }

    let saved = save_last_run(&lab);

    let parts = [
        "goal: Count them",
        "echo by hand",
        "context: BACKGROUND",
        "${SKILL_DIR}/prices.txt",
        "${SKILL_DIR:tidy}/prices.txt",
    ];
    assert!(parts.iter().all(|part| saved.contains(part)), "{saved}");
    assert!(
        !saved.contains(lab.home.to_str().unwrap()) && !saved.contains("9.99"),
        "{saved}"
    );
    assert_report(&lab, &["--fail-on-stale"], 0, &["1 passed"]);

    lab.write(&prices, "10.99");
    assert_report(
        &lab,
        &["--fail-on-stale"],
        1,
        &["the skill tidy has changed"],
    );
    // Saving the old run again does not make it current.
    save_last_run(&lab);
    assert_report(
        &lab,
        &["--fail-on-stale"],
        1,
        &["the skill tidy has changed"],
    );
}
