//! Kills a delegating run with `SIGKILL` at seeded random points, and resumes it.
//!
//! Wherever the kill falls, the resumed run must complete, keep the journal so far, give the model
//! every result that had been recorded, repeat no side effect, and leave no process behind.

use std::process::Stdio;
use std::thread;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use super::{MODELS, bash, journal_path, json_lines, run, task, write};
use crate::support::{Answer, Lab, calls, say, wait_for};

const KILLS: usize = 100;
const THREADS: usize = 4;

/// When to kill a run, and which model it uses.
struct Trial {
    journal_lines: usize,
    model: &'static str,
}

/// Returns a call that appends `name` to the file `log`, and leaves a background process.
fn side_effect(name: &str) -> Answer {
    bash(&format!("sleep 9999 & echo {name} >> log; echo RAN-{name}"))
}

/// Creates a lab in which `lead` delegates to `left` and `right`, and `right` delegates to `deep`.
/// A whole run has five side effects.
fn delegating_lab() -> Lab {
    let lab = Lab::new();
    lab.agent("lead", "");
    let delegate = calls(&[task("left"), task("right")]);
    lab.model.script(
        "<<lead>>",
        [side_effect("first"), delegate, side_effect("last")],
    );
    for (name, second_step) in [
        ("left", write("left", "written")),
        ("right", calls(&[task("deep")])),
        ("deep", write("deep", "written")),
    ] {
        lab.agent(name, "");
        let answers = [
            side_effect(name),
            second_step,
            say(&format!("ANSWER-{name}")),
        ];
        lab.model.script(&format!("<<{name}>>"), answers);
    }
    lab
}

fn journal_text(lab: &Lab) -> String {
    journal_path(lab)
        .map(|path| lab.read(path))
        .unwrap_or_default()
}

/// Returns the journal's records, without a last line that was only partly written.
fn journal_records(lab: &Lab) -> Vec<Value> {
    let text = journal_text(lab);
    let (complete_lines, _) = text.rsplit_once('\n').unwrap_or_default();
    json_lines(complete_lines)
}

/// Starts a run, and kills it as soon as its journal has the trial's number of lines.
fn run_until_killed(lab: &Lab, trial: &Trial) {
    let mut process = lab
        .command(&[
            "run",
            "lead",
            "go",
            "--on-ask",
            "allow",
            "--model",
            trial.model,
        ])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while journal_text(lab).lines().count() < trial.journal_lines
        && process.try_wait().unwrap().is_none()
    {
        thread::sleep(Duration::from_micros(300));
    }
    process.kill().unwrap();
    process.wait().unwrap();
}

/// Checks that the lead's model was given every result of its calls and subagents in `records`.
fn assert_no_result_lost(lab: &Lab, records: &[Value], label: &str) {
    let received = lab.model.last_request("<<lead>>").results().concat();
    for record in records {
        let result = match record["type"].as_str() {
            Some("tool_result") if record["session"] == 1 => &record["result"]["output"],
            Some("assistant") if record["parent"] == 1 => &record["text"],
            _ => continue,
        };
        let result = result.as_str().unwrap().trim();
        assert!(
            received.contains(result),
            "{label}: {result} is not in {received}"
        );
    }
}

/// Checks that each side effect happened only once, and that `records` has the start of its call.
fn assert_effects_unique_and_recorded(lab: &Lab, records: &[Value], label: &str) {
    let mut started_commands = String::new();
    for start in records
        .iter()
        .filter(|record| record["type"] == "tool_started")
    {
        let is_its_call =
            |record: &&Value| record["type"] == "tool_call" && record["call"] == start["call"];
        if let Some(call) = records.iter().find(is_its_call) {
            started_commands.push_str(&call["arguments"].to_string());
        }
    }
    let log = lab.read("log");
    for effect in log.lines() {
        assert_eq!(log.matches(effect).count(), 1, "{label}: {log}");
        assert!(
            started_commands.contains(&format!("RAN-{effect}")),
            "{label}: {log}"
        );
    }
}

/// Runs one trial. Returns whether the kill came before the run had ended.
fn kill_and_resume(trial: &Trial) -> bool {
    let label = format!("killed at line {}", trial.journal_lines);
    let lab = delegating_lab();
    run_until_killed(&lab, trial);
    wait_for(|| lab.processes().is_empty());
    let before = journal_records(&lab);

    let result = run(&lab, &["go on", "--resume", "last", "--model", trial.model]);

    assert_eq!(result["status"], "completed", "{label}: {result:#}");
    let after = journal_records(&lab);
    assert_eq!(after[..before.len()], before, "{label}");
    assert_no_result_lost(&lab, &before, &label);
    assert_effects_unique_and_recorded(&lab, &after, &label);
    wait_for(|| lab.processes().is_empty());

    let ends_run = |record: &Value| record["type"] == "turn_ended" && record["session"] == 1;
    before.last().is_some_and(|record| !ends_run(record))
}

fn count_interrupted(trials: &[Trial]) -> usize {
    let mut interrupted = 0;
    for trial in trials {
        if kill_and_resume(trial) {
            interrupted += 1;
        }
    }
    interrupted
}

#[test]
fn a_run_killed_at_any_of_100_points_resumes_with_nothing_lost_repeated_or_left_running() {
    let lab = delegating_lab();
    run(&lab, &["lead", "go"]);
    assert_eq!(lab.read("log").lines().count(), 5);
    let full_length = journal_records(&lab).len();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[6; 32]);
    let trials: Vec<Trial> = (0..KILLS)
        .map(|index| Trial {
            journal_lines: 2 + random.next_u32() as usize % (full_length - 2),
            model: MODELS[index % MODELS.len()],
        })
        .collect();

    let interrupted: usize = thread::scope(|scope| {
        let mut threads = Vec::new();
        for batch in trials.chunks(KILLS / THREADS) {
            threads.push(scope.spawn(|| count_interrupted(batch)));
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });

    println!("{interrupted} of {KILLS} kills came before the end of a run of {full_length} lines");
    assert!(interrupted >= 25);
}
