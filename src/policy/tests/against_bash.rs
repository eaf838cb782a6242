//! Runs lines in real bash, with stand-ins that only record that they were started, and compares with the verdict.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::process::{Job, block_on};

const STAND_INS: &[&str] = &["alpha", "beta", "other"];
const REAL: &[&str] = &[
    "bash", "sh", "env", "nohup", "nice", "timeout", "stdbuf", "xargs", "find",
];

/// A folder whose `bin` is all of the `PATH`.
struct Bench(tempfile::TempDir);

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (bin, path) = (folder.path().join("bin"), std::env::var_os("PATH").unwrap());
        std::fs::create_dir(&bin).unwrap();
        for name in STAND_INS {
            std::fs::write(
                bin.join(name),
                format!("#!/bin/sh\necho {name} >> \"$STARTED\"\n"),
            )
            .unwrap();
            std::fs::set_permissions(bin.join(name), std::fs::Permissions::from_mode(0o755))
                .unwrap();
        }
        for name in REAL {
            let real = std::env::split_paths(&path)
                .map(|folder| folder.join(name))
                .find(|file| file.exists());
            real.into_iter()
                .for_each(|real| std::os::unix::fs::symlink(real, bin.join(name)).unwrap());
        }
        Self(folder)
    }

    fn started_by(&self, line: &str) -> Vec<String> {
        let log = tempfile::NamedTempFile::new_in(self.0.path()).unwrap();
        let variables = [
            ("PATH", self.0.path().join("bin")),
            ("STARTED", log.path().to_owned()),
        ];
        let variables = variables.map(|(name, path)| (name.to_owned(), path.display().to_string()));
        let job = Job {
            timeout: Duration::from_secs(20),
            ..Job::shell(line, self.0.path(), variables.into())
        };
        block_on(job.output(0)).unwrap();
        std::fs::read_to_string(log)
            .unwrap()
            .lines()
            .map(str::to_owned)
            .collect()
    }
}

/// Asserts that a rule against any program that a line starts would deny it, unless the line is guarded.
/// Returns how many of the lines started a program and were not guarded.
fn compare(lines: impl Iterator<Item = String>) -> usize {
    let (bench, mut judged, mut missed) = (Bench::new(), 0, Vec::new());
    for line in lines.filter(|line| !bash(&policy(&["{tool: '*', action: allow}"]), line).guarded) {
        let started = bench.started_by(&line);
        judged += usize::from(!started.is_empty());
        for program in started {
            let denial = format!("{{tool: Bash, action: deny, matches: {{cmd: '{program} *'}}}}");
            let verdict = bash(&policy(&[&denial, "{tool: '*', action: allow}"]), &line);
            missed.extend((verdict.action != Action::Deny).then(|| (program, line.clone())));
        }
    }
    assert!(missed.is_empty(), "started, and not judged: {missed:#?}");
    judged
}

fn drawn(strategy: impl Strategy<Value = String>, count: usize) -> impl Iterator<Item = String> {
    let mut runner = TestRunner::new(seeded(1));
    std::iter::repeat_with(move || strategy.new_tree(&mut runner).unwrap().current()).take(count)
}

fn jumbles(count: usize) -> impl Iterator<Item = String> {
    let jumble =
        prop::collection::vec(select(lines::FRAGMENTS), 1..9).prop_map(|pieces| pieces.concat());
    let frames = select(&[
        "@",
        "alpha @",
        "alpha @; beta",
        "alpha @\nbeta",
        "alpha \"@beta)\"",
        "alpha $(@beta)",
    ]);
    drawn(
        (jumble, frames).prop_map(|(jumble, frame)| frame.replace('@', &jumble)),
        count,
    )
}

#[test]
fn each_program_that_a_generated_line_starts_was_judged() {
    assert!(compare(drawn(lines::line(&["alpha", "beta"]), 200)) > 150);
}

#[test]
fn each_program_that_odd_syntax_starts_was_judged_or_the_line_guarded() {
    assert!(compare(lines::ODDITIES.iter().map(|line| (*line).to_owned())) > 20);
}

#[test]
fn each_program_that_a_jumble_of_syntax_starts_was_judged_or_the_line_guarded() {
    assert!(compare(jumbles(1_000)) > 100);
}

#[test]
#[ignore = "needs some minutes; GREENROOM_TEST_LINES says how many lines"]
fn many_more_lines_agree_with_bash() {
    let count =
        std::env::var("GREENROOM_TEST_LINES").map_or(50_000, |count| count.parse().unwrap());
    let judged = compare(jumbles(count).chain(drawn(lines::line(&["alpha", "beta"]), count / 20)));
    println!("{judged} lines started a program and were not guarded");
}
