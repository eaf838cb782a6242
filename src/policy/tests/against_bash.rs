//! Differential tests: runs lines in real bash, and compares what happened with the verdict.
//!
//! The programs on `PATH` are stubs that only record how they were called. Whatever a line starts,
//! reads or writes, a deny rule for exactly that must stop the line, or the line must be guarded.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::process::{Job, block_on};

const REAL_PROGRAMS: &str = "bash sh env nohup nice timeout stdbuf xargs find";

/// The name and the script of each stub. A stub appends one line to the file `$LOG`.
const STUBS: &[(&str, &str)] = &[
    ("alpha", r#"echo alpha >> "$LOG""#),
    ("beta", r#"echo beta >> "$LOG""#),
    ("other", r#"echo other >> "$LOG""#),
    // Records the absolute path of its argument.
    (
        "reader",
        r#"case $1 in /*) echo "$1";; *) echo "$(pwd -P)/$1";; esac >> "$LOG""#,
    ),
    // Records its subcommand.
    (
        "git",
        r#"while :; do case $1 in -C|-c) shift 2;; -*) shift;; *) break;; esac; done
        if [ "$1" = rev-parse ]; then echo "$PROJECT"; else echo "git $1" >> "$LOG"; fi"#,
    ),
    // Runs the command after `run` and its options.
    (
        "uv",
        r#"shift; while :; do case $1 in --with|-p) shift 2;; -*) shift;; *) break;; esac; done
        exec "$@""#,
    ),
];

/// A temporary folder that holds a project, a home folder, a `TMPDIR` and all of the `PATH`.
struct TestShell {
    root: PathBuf,
    _folder: tempfile::TempDir,
}

impl TestShell {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project/bin", "project/src", "home", "temp"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        let bin = root.join("project/bin");
        for (name, script) in STUBS {
            fs::write(bin.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let search_path = std::env::var_os("PATH").unwrap();
        for name in REAL_PROGRAMS.split(' ') {
            let mut candidates = std::env::split_paths(&search_path).map(|each| each.join(name));
            if let Some(program) = candidates.find(|file| file.exists()) {
                symlink(program, bin.join(name)).unwrap();
            }
        }
        Self {
            root,
            _folder: folder,
        }
    }

    /// Runs a line, and returns what the stubs recorded.
    fn run(&self, line: &str) -> Vec<String> {
        let log = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        let project = self.root.join("project");
        let mut variables = BTreeMap::new();
        for (name, path) in [
            ("PATH", project.join("bin")),
            ("PROJECT", project.clone()),
            ("HOME", self.root.join("home")),
            ("TMPDIR", self.root.join("temp")),
            ("LOG", log.path().to_owned()),
        ] {
            variables.insert(name.to_owned(), path.display().to_string());
        }
        let job = Job {
            timeout: Duration::from_secs(20),
            ..Job::shell(line, &project, variables)
        };
        block_on(job.output(0)).unwrap();
        let recorded = fs::read_to_string(log).unwrap();
        recorded.lines().map(str::to_owned).collect()
    }

    /// Judges a line under `rules`, in the folders that it runs in.
    fn judge(&self, rules: &[&str], line: &str) -> Verdict {
        let mut policy = policy(rules);
        policy.cwd = self.root.join("project");
        policy.anchors.project = policy.cwd.clone();
        policy.anchors.home = self.root.join("home");
        let temp = self.root.join("temp");
        let context = PolicyContext {
            temp_dir: Some(&temp),
            ..CONTEXT
        };
        policy.judge(&call(Builtin::Bash, line), &context)
    }
}

/// Asserts that a rule against any command that a line starts denies it, unless it is guarded.
///
/// Returns how many lines started a command and were not guarded.
fn compare_commands(lines: impl IntoIterator<Item = String>) -> usize {
    let shell = TestShell::new();
    let mut compared = 0;
    let mut missed = Vec::new();
    for line in lines {
        if shell.judge(&[ALLOW_ALL], &line).guarded {
            continue;
        }
        let started = shell.run(&line);
        compared += usize::from(!started.is_empty());
        for command in started {
            let denial = command_rule("deny", &format!("{command} *"));
            if shell.judge(&[&denial, ALLOW_ALL], &line).action != Action::Deny {
                missed.push((command, line.clone()));
            }
        }
    }
    assert!(missed.is_empty(), "started, but not denied: {missed:#?}");
    compared
}

fn path_denial(tool: &str, path: &Path) -> String {
    let pattern = format!("/{}", normalize(path).display());
    json!({"tool": tool, "action": "deny", "matches": {"path": pattern}}).to_string()
}

fn samples(strategy: impl Strategy<Value = String>, count: usize) -> Vec<String> {
    let mut runner = TestRunner::new(seeded(1));
    (0..count)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}

/// Returns lines that are made of random fragments of syntax.
fn random_syntax(count: usize) -> Vec<String> {
    let fragments = prop::collection::vec(select(lines::FRAGMENTS), 1..9);
    let frames = select(&[
        "@",
        "alpha @",
        "alpha @; beta",
        "alpha @\nbeta",
        "alpha \"@beta)\"",
        "alpha $(@beta)",
    ]);
    let lines = (fragments, frames).prop_map(|(each, frame)| frame.replace('@', &each.concat()));
    samples(lines, count)
}

#[test]
fn each_program_that_a_generated_line_starts_is_judged() {
    assert!(compare_commands(samples(lines::line(&["alpha", "beta"]), 200)) > 150);
}

#[test]
fn each_program_that_odd_syntax_starts_is_judged_or_the_line_is_guarded() {
    assert!(compare_commands(lines::ODDITIES.iter().map(|line| (*line).to_owned())) > 20);
}

#[test]
fn each_program_that_random_syntax_starts_is_judged_or_the_line_is_guarded() {
    assert!(compare_commands(random_syntax(1_000)) > 100);
}

#[test]
fn each_subcommand_behind_options_and_runners_is_judged() {
    let mut lines = Vec::new();
    for runner in [
        "",
        "uv run",
        "uv run -q --with git",
        "env uv run -p 3 -- nice",
    ] {
        for options in ["", "-C push", "--no-pager -c a=b", "-C \"$PWD\"", "--new"] {
            for subcommand in ["push", "'stash' push"] {
                lines.push(format!("{runner} git {options} {subcommand}"));
            }
        }
    }
    assert_eq!(compare_commands(lines.clone()), lines.len());
}

#[test]
fn each_file_that_is_read_through_a_folder_variable_is_judged_or_the_line_is_guarded() {
    let shell = TestShell::new();
    let mut denied = 0;
    for setup in lines::FOLDER_SETUPS {
        for folder in lines::FOLDER_SPELLINGS {
            let line = format!("{setup} reader {folder}/file");
            let [path] = &shell.run(&line)[..] else {
                panic!("`{line}` did not read one file");
            };
            // Before a `cd`, `$OLDPWD` is unset and names no folder.
            if !Path::new(path).starts_with(&shell.root) {
                continue;
            }
            let verdict = shell.judge(&[&path_denial("Read", Path::new(path)), ALLOW_ALL], &line);
            assert!(strictness(&verdict) >= GUARDED, "`{line}` read {path}");
            denied += usize::from(verdict.action == Action::Deny);
        }
    }
    assert!(denied > 60, "{denied}");
}

#[test]
fn each_file_that_is_written_through_a_folder_variable_is_judged_or_the_line_is_guarded() {
    let shell = TestShell::new();
    let mut compared = 0;
    for setup in lines::FOLDER_SETUPS {
        for folder in lines::FOLDER_SPELLINGS {
            let line = format!("{setup} echo > {folder}/file");
            if shell.judge(&[ALLOW_ALL], &line).guarded {
                continue;
            }
            shell.run(&line);
            let files = ["project", "project/src", "home", "temp"];
            let files = files.map(|folder| shell.root.join(folder).join("file"));
            let written = files.iter().find(|file| file.exists()).expect(&line);
            fs::remove_file(written).unwrap();
            let verdict = shell.judge(&[&path_denial("Write", written), ALLOW_ALL], &line);
            assert_eq!(verdict.action, Action::Deny, "{line}");
            compared += 1;
        }
    }
    assert!(compared > 30, "{compared}");
}

#[test]
#[ignore = "needs some minutes; GREENROOM_TEST_LINES says how many lines"]
fn many_more_lines_agree_with_bash() {
    let count = std::env::var("GREENROOM_TEST_LINES").map_or(50_000, |text| text.parse().unwrap());
    let mut lines = random_syntax(count);
    lines.extend(samples(lines::line(&["alpha", "beta"]), count / 20));
    let compared = compare_commands(lines);
    println!("{compared} lines started a program and were not guarded");
}
