//! Tests of a user's answers to `run --on-ask prompt`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

/// Runs `solo`, and types what `answer` returns for each request, which it gets by number. Returns
/// the number of requests.
fn run_answering(
    lab: &Lab,
    turns: impl IntoIterator<Item = Answer>,
    answer: impl Fn(usize, &Child) -> &'static str,
) -> usize {
    lab.agent("solo", "");
    lab.model.script("<<solo>>", turns);
    let mut command = lab.command(&["run", "solo", "Go", "--on-ask", "prompt"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let mut count = 0;
    for line in lines {
        if line.unwrap().starts_with("asks because") {
            stdin.write_all(answer(count, &child).as_bytes()).unwrap();
            count += 1;
        }
    }
    child.wait().unwrap();
    count
}

#[test]
fn a_refusal_reaches_the_model_as_the_users_with_their_note() {
    let lab = Lab::new();
    run_answering(&lab, ["a", "b", "c"].map(write), |number, _| {
        ["n\n", "Not there\n", "y\n"][number]
    });
    assert_contains(&tool_results(&lab, "solo")[0], "denied by the user");
    assert_contains(
        &tool_results(&lab, "solo")[1],
        "denied by the user: Not there",
    );
    assert_eq!(
        ["a", "b", "c"].map(|path| lab.path(path).exists()),
        [false, false, true]
    );
}

#[test]
fn a_request_that_is_cancelled_is_not_a_refusal() {
    let lab = Lab::new();
    run_answering(&lab, [write("a")], |_, child| {
        kill_process(Pid::from_child(child), Signal::INT).unwrap();
        ""
    });
    let run = lab.json(&["runs", "show", "last"]);
    assert_eq!(run["status"], "cancelled");
    assert_eq!(run["denied"], json!([]));
    assert_contains(
        &run["transcript"].to_string(),
        "cancelled while it waited for approval",
    );
}

#[test]
fn a_grant_covers_its_folder_and_no_guarded_call_in_it() {
    let lab = Lab::new();
    let paths = ["src/a", "src/deep/b", "src/c.scenario.yaml", "d"];
    let answers = ["a\n", "n\n", "n\n"];

    let requests = run_answering(&lab, paths.map(write), |number, _| answers[number]);

    assert_eq!(requests, 3);
    assert_eq!(
        paths.map(|path| lab.path(path).exists()),
        [true, true, false, false]
    );
}

#[test]
fn a_file_that_changed_after_its_diff_was_shown_is_left_alone() {
    let lab = Lab::new();
    lab.write("a", "total = 1\n");
    let edit = call(
        "edit_file",
        json!({"file_path": "a", "old_string": "1", "new_string": "2"}),
    );
    run_answering(&lab, [edit], |_, _| {
        lab.write("a", "tax = 1\n");
        "y\n"
    });
    assert_contains(
        &tool_results(&lab, "solo")[0],
        "changed after its diff was shown",
    );
    assert_eq!(lab.read("a"), "tax = 1\n");
}

#[test]
fn a_grant_for_one_nested_subcommand_does_not_cover_the_others() {
    let lab = Lab::new();
    let lines = ["git stash list", "git stash list -1", "git stash clear"];
    let requests = run_answering(&lab, lines.map(bash), |number, _| ["a\n", "n\n"][number]);
    assert_eq!(requests, 2);
    assert_contains(&tool_results(&lab, "solo")[2], "denied by the user");
}
