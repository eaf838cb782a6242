//! Random mixes of file-tool edits, commands and the user's own edits, undone and redone.
//!
//! Each piece of text that is written is unique, so it can be looked for wherever it ended up.
//! `GREENROOM_TEST_UNDO_SEEDS=30..1000` plays other seeds than usual.

use std::collections::BTreeSet;
use std::path::Path;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::undo::{Node, Tree, after_user, by_hand, let_the_file_clock_tick, tree};
use super::*;
use crate::support::CommandOutput;

const SETUP: &str = "mkdir d ignored empty; echo ignored/ > .gitignore; ln -s a link
    for file in a b c d/a d/b ignored/a ignored/b; do echo \"old-$file;\" > $file; done";
const PATHS: [&str; 12] = [
    "a",
    "b",
    "c",
    "d",
    "d/a",
    "d/b",
    "ignored",
    "ignored/a",
    "ignored/b",
    "link",
    "new",
    "new/a",
];
/// What the user edits while the run works. A command's change to the same file would hide theirs.
const USER_PATHS: [&str; 2] = ["mine", "shared"];

struct Generator {
    random: TestRng,
    texts: usize,
    /// What was played, for the message of a failure.
    log: Vec<String>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&seed.to_le_bytes());
        Self {
            random: TestRng::from_seed(RngAlgorithm::ChaCha, &bytes),
            texts: 0,
            log: vec![format!("seed {seed}")],
        }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.random.next_u32() as usize % limit
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn text(&mut self, author: &str) -> String {
        self.texts += 1;
        format!("{author}-{};", self.texts)
    }

    fn command(&mut self) -> String {
        let from = self.pick(&PATHS);
        let to = self.pick(&PATHS);
        let text = self.text("run");
        match self.below(13) {
            0..=2 => format!("mv {from} {to}"),
            3 => format!("rm -r {from}"),
            4 => format!("ln -sfn {from} {to}"),
            5 => format!("ln {from} {to}"),
            6 => format!("echo {from} > .gitignore"),
            7 => format!("echo '{text}' >> {to}"),
            8 => format!("sed -i '$a {text}' {to}"),
            9 => format!("cp -r {from} {to} && rm -r {from}"),
            10 => format!("chmod u+x,o-r {to}"),
            11 => format!("rm -r {to}; mkdir {to}"),
            _ => format!("echo '{text}' > {to}"),
        }
    }

    fn user_edit(&mut self, paths: &[&'static str]) -> String {
        let script = format!("echo '{}' >> {}", self.text("user"), self.pick(paths));
        self.log.push(format!("user: {script}"));
        script
    }

    fn call(&mut self, lab: &Lab) -> Answer {
        let user_edit = (self.below(6) == 0).then(|| self.user_edit(&USER_PATHS));
        let answer = if self.below(3) == 0 {
            let path = if self.below(4) == 0 {
                "shared"
            } else {
                self.pick(&PATHS)
            };
            let text = self.text("run");
            self.log.push(format!("write_file: {path} {text}"));
            write(path, &format!("{text}\n"))
        } else {
            let command = self.command();
            self.log.push(format!("bash: {command}"));
            // As a script, so that the permission rules let every one of them through.
            let script = lab.write(format!("~/script-{}", self.texts), command);
            bash(&format!("sh {}", script.display()))
        };
        match user_edit {
            Some(script) => after_user(lab, &script, answer),
            None => answer,
        }
    }
}

/// The pieces of text in a tree that were there before the run, or that the user wrote.
fn precious(tree: &Tree) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    for node in tree.values() {
        if let Node::File { contents, .. } = node {
            let contents = String::from_utf8_lossy(contents);
            let lines = contents.lines();
            let wanted = lines.filter(|line| line.starts_with("old-") || line.starts_with("user-"));
            texts.extend(wanted.map(str::to_owned));
        }
    }
    texts
}

/// Checks that each path which is said to be done is exactly as in `goal`, and the exit status.
fn check_claims(done: &CommandOutput, now: &Tree, goal: &Tree, context: &str) -> usize {
    let mut claims = 0;
    let mut is_incomplete = false;
    for line in done.stdout.lines() {
        let (path, outcome) = line.split_once(": ").unwrap();
        let path = Path::new(path);
        if ["restored", "removed", "already as it was"].contains(&outcome) {
            // If the user wrote to it before the run did, their version is the one to go back to.
            if context.contains(&format!(";' >> {}\n", path.display()))
                && USER_PATHS.iter().any(|own| path == *own)
            {
                continue;
            }
            assert_eq!(now.get(path), goal.get(path), "{line}\n{context}");
            claims += 1;
        } else {
            is_incomplete |= !outcome.starts_with("changed while commands ran");
        }
    }
    assert_eq!(done.code, i32::from(is_incomplete), "{context}");
    claims
}

/// Plays one seed, and returns how many paths undo and redo claimed to have put back.
fn play(seed: u64) -> usize {
    let lab = Lab::new();
    let mut generator = Generator::new(seed);
    by_hand(&lab.project, SETUP);
    let_the_file_clock_tick();
    let before = tree(&lab);

    let mut answers = Vec::new();
    let turns = 1 + generator.below(2);
    for _ in 0..turns {
        for _ in 0..1 + generator.below(5) {
            answers.push(generator.call(&lab));
        }
        answers.push(say("DONE"));
        generator.log.push("end of turn".to_owned());
    }
    lab.model.script("", answers);
    run(&lab, &["go"]);
    if turns == 2 {
        run(&lab, &["on", "--resume", "last"]);
    }
    let after = tree(&lab);
    if generator.below(3) == 0 {
        by_hand(&lab.project, &generator.user_edit(&PATHS));
    }

    let mut claims = 0;
    let untouched = tree(&lab);
    let mut operations = vec![&["undo", "last", "--all"][..], &["redo", "last"]];
    if generator.below(2) == 0 {
        operations.insert(0, &["undo", "last"]);
    }
    for operation in operations {
        let done = lab.run(&[&["runs"], operation].concat());
        generator
            .log
            .push(format!("{operation:?}\n{}{}", done.stdout, done.stderr));
        let context = generator.log.join("\n");
        let now = tree(&lab);
        let found = precious(&now);
        let lost: Vec<_> = precious(&untouched)
            .into_iter()
            .filter(|text| !found.contains(text))
            .collect();
        assert!(lost.is_empty(), "lost {lost:?}\n{context}");
        let goal = if operation[0] == "undo" {
            &before
        } else {
            &after
        };
        let may_be_ignored = context.contains("o-r ignored") || context.contains("> .gitignore");
        if operation != ["undo", "last"] && !may_be_ignored {
            claims += check_claims(&done, &now, goal, &context);
        } else {
            // A command's change of permissions stays without `--all`, and on an ignored file.
            claims += check_claims(&done, &without_modes(&now), &without_modes(goal), &context);
        }
        if operation.len() == 3 && done.code == 0 {
            // What is ignored is not covered, unless it was taken away.
            let tracked = before
                .iter()
                .filter(|(path, _)| !path.starts_with("ignored"));
            for (path, node) in tracked.filter(|(path, _)| untouched.get(*path) == after.get(*path))
            {
                let was_ignored = turns == 2 && context.contains("> .gitignore");
                assert!(
                    was_ignored || now.get(path) == Some(node),
                    "{path:?}\n{context}"
                );
            }
        }
    }
    claims
}

fn without_modes(tree: &Tree) -> Tree {
    let mut tree = tree.clone();
    for node in tree.values_mut() {
        if let Node::File { mode, .. } | Node::Folder { mode } = node {
            *mode = 0;
        }
    }
    tree
}

#[test]
fn nothing_precious_is_lost_and_restored_means_identical() {
    let seeds = std::env::var("GREENROOM_TEST_UNDO_SEEDS").unwrap_or("0..30".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let claims: usize = seeds.map(play).sum();
    assert!(claims > 0, "nothing was ever put back");
}
