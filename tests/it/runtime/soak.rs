//! Kills a delegating run at seeded moments, and resumes it.

use std::process::Stdio;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;
use crate::support::{calls, wait_for};

const WORKERS: [&str; 3] = ["left", "right", "deep"];

fn staged() -> Lab {
    let lab = Lab::new();
    lab.agent("lead", "");
    let effect = |name: &str| bash(&format!("sleep 9999 & echo {name} >> log; echo RAN-{name}"));
    lab.model.script(
        "<<lead>>",
        [
            effect("first"),
            calls(&[task("left"), task("right")]),
            effect("last"),
        ],
    );
    for name in WORKERS {
        lab.agent(name, "");
        let more = if name == "right" {
            calls(&[task("deep")])
        } else {
            write(name, "written")
        };
        lab.model.script(
            &format!("<<{name}>>"),
            [effect(name), more, say(&format!("ANSWER-{name}"))],
        );
    }
    lab
}

fn whole_lines(lab: &Lab) -> Vec<Value> {
    let text = journal_path(lab)
        .map(|path| lab.read(path))
        .unwrap_or_default();
    json_lines(&text[..text.rfind('\n').unwrap_or(0)])
}

/// Kills the run once its journal has this many lines, and returns whether it was still running.
fn kill_and_resume(lines: usize, model: &str) -> bool {
    let lab = staged();
    let mut command = lab.command(&["run", "lead", "go", "--on-ask", "allow", "--model", model]);
    let mut running = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while journal_path(&lab).map_or(0, |path| lab.read(path).lines().count()) < lines
        && running.try_wait().unwrap().is_none()
    {
        std::thread::sleep(std::time::Duration::from_micros(300));
    }
    running.kill().and_then(|()| running.wait()).unwrap();
    wait_for(|| lab.processes().is_empty());

    let before = whole_lines(&lab);
    let result = run(&lab, &["go on", "--resume", "last", "--model", model]);
    assert_eq!(result["status"], "completed", "at {lines}: {result:#}");
    let after = whole_lines(&lab);
    assert_eq!(after[..before.len()], before, "at {lines}");

    let told = lab.model.last("<<lead>>").results().concat();
    for line in &before {
        let finished = match line["type"].as_str() {
            Some("tool_result") if line["session"] == 1 => &line["result"]["output"],
            Some("assistant") if line["parent"] == 1 => &line["text"],
            _ => continue,
        };
        assert!(
            told.contains(finished.as_str().unwrap().trim()),
            "at {lines}: {finished} is not in {told}"
        );
    }
    let log = lab.read("log");
    assert!(
        log.lines().all(|effect| log.matches(effect).count() == 1),
        "at {lines}: {log}"
    );
    let started = after
        .iter()
        .filter(|line| line["type"] == "tool_started")
        .map(|line| &line["call"]);
    let announced = |call: &Value| {
        after
            .iter()
            .find(|line| line["type"] == "tool_call" && line["call"] == *call)
    };
    let commands: String = started
        .filter_map(announced)
        .map(|line| line["arguments"].to_string())
        .collect();
    assert!(
        log.lines()
            .all(|effect| commands.contains(&format!("RAN-{effect}"))),
        "at {lines}: {log}"
    );
    wait_for(|| lab.processes().is_empty());
    before
        .last()
        .is_some_and(|last| last["type"] != "turn_ended" || last["session"] != 1)
}

#[test]
fn a_run_killed_at_any_of_100_moments_resumes_and_loses_repeats_and_leaves_nothing() {
    let lab = staged();
    run(&lab, &["lead", "go"]);
    let length = whole_lines(&lab).len();
    assert_eq!(lab.read("log").lines().count(), 5);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[6; 32]);
    let moments: Vec<_> = (0..100)
        .map(|at| {
            (
                2 + random.next_u32() as usize % (length - 2),
                MODELS[at % 3],
            )
        })
        .collect();
    let interrupted: usize = std::thread::scope(|scope| {
        let share = |moments: &[(usize, &str)]| {
            moments
                .iter()
                .filter(|(lines, model)| kill_and_resume(*lines, model))
                .count()
        };
        let threads: Vec<_> = moments
            .chunks(25)
            .map(|moments| scope.spawn(move || share(moments)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    println!("{interrupted} of 100 kills came before the end of a run of {length} lines");
    assert!(interrupted >= 25);
}
