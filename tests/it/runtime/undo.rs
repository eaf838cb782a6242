//! Undo and redo.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::*;
use crate::support::{CommandOutput, calls, wait_for};

/// A run that creates, edits through a child, and changes and deletes by a command.
fn worked() -> Lab {
    let lab = Lab::new();
    ["edited", "appended", "deleted", ".env"]
        .iter()
        .for_each(|name| _ = lab.write(name, "old\n"));
    lab.agent("child", "");
    let command = bash("echo new >> appended; rm deleted; echo new > made");
    lab.model.script(
        "",
        [write("created", "new\n"), calls(&[task("child")]), command],
    );
    lab.model.script("<<child>>", [write("edited", "new\n")]);
    assert_eq!(
        run(&lab, &["go"])["filesChanged"],
        json!(["appended", "created", "deleted", "edited", "made"])
    );
    lab
}

fn files(lab: &Lab) -> [String; 5] {
    ["created", "edited", "appended", "deleted", "made"]
        .map(|name| lab.read(name).replace('\n', ""))
}

#[test]
fn undo_restores_what_file_tools_wrote_and_lists_the_rest() {
    let lab = worked();
    let done = lab.run(&["runs", "undo", "last"]);
    assert_eq!(
        (done.code, files(&lab)),
        (0, ["", "old", "oldnew", "", "new"].map(String::from))
    );
    assert!(
        done.stdout
            .contains("made: changed while commands ran; --all restores it too"),
        "{done:?}"
    );
    assert!(!lab.path("created").exists());
}

#[test]
fn undo_of_all_and_redo_go_back_and_forth_without_the_cache_or_the_users_repository() {
    let lab = worked();
    std::fs::remove_dir_all(lab.path("~/.cache")).unwrap();
    for _ in 0..2 {
        assert_eq!(lab.run(&["runs", "undo", "last", "--all"]).code, 0);
        assert_eq!(files(&lab), ["", "old", "old", "old", ""]);
        assert_eq!(lab.run(&["runs", "redo", "last"]).code, 0);
        assert_eq!(files(&lab), ["new", "new", "oldnew", "", "new"]);
    }
    assert_eq!(lab.path(".git").read_dir().unwrap().count(), 0);
}

#[test]
fn a_file_changed_since_is_left_alone_and_named() {
    let lab = worked();
    lab.write("edited", "mine");
    let done = lab.run(&["runs", "undo", "last"]);
    assert!(
        done.code == 1
            && done
                .stdout
                .contains("edited: left alone, since it has changed since"),
        "{done:?}"
    );
    assert_eq!(files(&lab)[..2], ["", "mine"]);
}

#[test]
fn secret_files_are_not_kept() {
    let lab = Lab::new();
    lab.write(".env", "old");
    lab.write("rotate.sh", "echo new > .env");
    lab.model.script("", [bash("sh rotate.sh")]);
    run(&lab, &["go"]);
    let done = lab.run(&["runs", "undo", "last", "--all"]);
    assert!(
        done.code == 1
            && done
                .stdout
                .contains(".env: left alone, since its contents were not kept"),
        "{done:?}"
    );
    assert!(
        !journal_path(&lab)
            .unwrap()
            .with_file_name("contents")
            .exists()
    );
}

#[test]
fn a_file_that_the_run_created_is_said_to_be_removed() {
    let lab = Lab::new();
    lab.model.script("", [write("fresh", "text")]);
    run(&lab, &["go"]);
    assert_eq!(
        lab.run(&["runs", "undo", "last"]).stdout,
        "fresh: removed\n"
    );
    assert_eq!(
        lab.run(&["runs", "redo", "last"]).stdout,
        "fresh: restored\n"
    );
}

/// Longer than the lag of the clock that gives files their times, by which undo tells who changed them.
pub(super) fn let_the_file_clock_tick() {
    std::thread::sleep(std::time::Duration::from_millis(25));
}

/// Runs a shell script in a folder, as the user.
pub(super) fn by_hand(folder: &Path, script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(folder);
    shell.output().unwrap();
}

/// An answer that is given only after the user has run a script.
pub(super) fn after_user(lab: &Lab, script: &str, answer: Answer) -> Answer {
    let project = lab.project.clone();
    let script = script.to_owned();
    Answer::from_fn(move |_| {
        let_the_file_clock_tick();
        by_hand(&project, &script);
        let_the_file_clock_tick();
        answer.clone()
    })
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Node {
    File { contents: Vec<u8>, mode: u32 },
    Link(PathBuf),
    Folder { mode: u32 },
}

pub(super) type Tree = BTreeMap<PathBuf, Node>;

/// All that the project holds.
pub(super) fn tree(lab: &Lab) -> Tree {
    let mut tree = Tree::new();
    let mut folders = vec![lab.project.clone()];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let mode = metadata.mode() & 0o7777;
            let node = if metadata.is_symlink() {
                Node::Link(path.read_link().unwrap())
            } else if metadata.is_dir() {
                folders.push(path.clone());
                Node::Folder { mode }
            } else {
                let contents = std::fs::read(&path).unwrap();
                Node::File { contents, mode }
            };
            tree.insert(path.strip_prefix(&lab.project).unwrap().to_owned(), node);
        }
    }
    tree
}

/// A project made by a script, in which a run then gave these answers. Also returns it as it was.
fn played(setup: &str, answers: impl FnOnce(&Lab) -> Vec<Answer>) -> (Lab, Tree) {
    let lab = Lab::new();
    by_hand(&lab.project, setup);
    let_the_file_clock_tick();
    let before = tree(&lab);
    lab.model.script("", answers(&lab));
    run(&lab, &["go"]);
    (lab, before)
}

fn edit(old: &str, new: &str) -> Answer {
    let arguments = json!({"file_path": "a", "old_string": old, "new_string": new});
    call("edit_file", arguments)
}

fn undo_all(lab: &Lab) -> CommandOutput {
    lab.run(&["runs", "undo", "last", "--all"])
}

#[track_caller]
fn assert_fails_with(done: &CommandOutput, text: &str) {
    let output = format!("{}{}", done.stdout, done.stderr);
    assert!(done.code != 0 && output.contains(text), "{done:?}");
}

#[test]
fn links_folders_modes_and_odd_names_go_back_and_forth_exactly() {
    let setup = r#"echo one > a; echo two > b; ln -s a link; ln -s nowhere dangling; ln b hard
        mkdir -p empty d/e; echo deep > d/e/f; chmod 750 d; echo odd > "$(printf 'caf\351')""#;
    for command in [
        "sed -i s/one/ONE/ link",
        "ln -sf b link; rm dangling; ln -s a new",
        "mv a moved; ln b another",
        "mv a t; mv b a; mv t b",
        "mv d renamed",
        "mv d renamed; ln -s renamed d",
        "rm -r d; echo file > d",
        "mv a t; mkdir a; mv t a/a",
        "rmdir empty; mkdir -p new/er; chmod 700 d; chmod +x a",
        "echo more >> hard",
        "mv caf* plain; cp plain \"$(printf 'na\\357ve')\"",
        "echo a > .gitignore; echo more >> a",
    ] {
        let (lab, before) = played(setup, |_| vec![write("do.sh", command), bash("sh do.sh")]);
        let after = tree(&lab);
        assert!(
            after.len() != before.len() + 1
                || before
                    .iter()
                    .any(|(path, node)| after.get(path) != Some(node)),
            "{command} changed nothing"
        );
        for (verb, expected) in [("undo", &before), ("undo", &before), ("redo", &after)] {
            let done = lab.run(&["runs", verb, "last", "--all"]);
            assert_eq!(
                (done.code, &tree(&lab)),
                (0, expected),
                "{command}: {done:?}"
            );
        }
    }
}

#[test]
fn the_only_copy_of_a_file_is_never_removed() {
    let setup = "echo data/ > .gitignore; mkdir data; echo MINE > data/mine; echo a > a
        head -c 5000000 /dev/zero > large";
    for (command, survivor) in [
        ("mv data/mine mine", "mine"),
        ("mv data/mine a", "a"),
        ("mv data open", "open/mine"),
        ("cp data/mine copy; rm data/mine", "copy"),
        ("mv data/mine mine; sed -i s/E/e/ mine", "mine"),
        ("tar cf all.tar data; rm -r data", "all.tar"),
        ("cp data/mine backup; echo changed > data/mine", "backup"),
        (
            "gzip data/mine; mv data/mine.gz .; touch data/mine",
            "mine.gz",
        ),
        ("cp data/mine a; rm data/mine; echo more >> a", "a"),
        ("gzip -c data/mine > mine.gz; : > data/mine", "mine.gz"),
        ("head -c 3 data/mine > part; echo x > data/mine", "part"),
        ("gzip large", "large.gz"),
        ("mv large huge", "huge"),
    ] {
        let (lab, _) = played(setup, |_| vec![bash(command)]);
        let left = std::fs::read(lab.path(survivor)).unwrap();
        assert_fails_with(&undo_all(&lab), &format!("{survivor}: left alone"));
        assert!(
            std::fs::read(lab.path(survivor)).unwrap() == left,
            "{command}"
        );
    }
}

#[test]
fn an_ignored_file_that_was_overwritten_is_reported() {
    let setup = "printf '*.log\\ndata/\\n' > .gitignore; mkdir data; echo old | tee n.log data/n";
    let (lab, _) = played(setup, |_| vec![bash("echo new | tee n.log data/n")]);
    let lines = "data/n: left alone, since its contents were not kept\n\
        n.log: left alone, since its contents were not kept\n";
    assert_fails_with(&undo_all(&lab), lines);
    let listed = lab.run(&["runs", "undo", "last"]).stdout;
    assert!(
        listed.contains("n.log: changed while commands ran; its contents were not kept"),
        "{listed}"
    );
}

#[test]
fn a_file_that_is_no_longer_ignored_is_not_taken_for_new() {
    let setup = "echo data/ > .gitignore; mkdir data; echo MINE > data/mine";
    let (lab, before) = played(setup, |_| vec![bash("echo other > .gitignore")]);
    assert_eq!(undo_all(&lab).stdout, ".gitignore: restored\n");
    assert_eq!(tree(&lab), before);
}

#[test]
fn what_a_file_tool_writes_to_an_ignored_file_is_undone_around_commands() {
    let (lab, before) = played("echo a > .gitignore; echo one > a", |_| {
        vec![edit("one", "two"), bash("touch b"), edit("two", "three")]
    });
    assert_eq!(lab.run(&["runs", "undo", "last"]).code, 0);
    assert_eq!(lab.read("a"), "one\n");
    assert_eq!((undo_all(&lab).code, tree(&lab)), (0, before));
}

#[test]
fn a_moved_file_stays_if_its_old_place_is_taken() {
    let (lab, _) = played("echo OLD > a", |_| vec![bash("mv a b")]);
    lab.write("a", "MINE");
    assert_fails_with(
        &undo_all(&lab),
        "b: left alone, since it may be the only copy",
    );
    assert_eq!([lab.read("a"), lab.read("b")], ["MINE", "OLD\n"]);
}

#[test]
fn a_formatter_between_two_edits_needs_all() {
    let (lab, before) = played("echo one > a", |_| {
        let format = bash("sed -i s/two/TWO/ a");
        vec![edit("one", "two"), format, edit("TWO", "three")]
    });
    assert_fails_with(&lab.run(&["runs", "undo", "last"]), "a: only partly undone");
    assert_eq!(lab.read("a"), "TWO\n");
    assert_eq!(undo_all(&lab).stdout, "a: restored\n");
    assert_eq!(tree(&lab), before);
}

#[test]
fn what_the_user_writes_during_a_run_survives_all() {
    let (lab, _) = played("echo one > a; echo old > b", |lab| {
        vec![
            bash("echo new > made"),
            edit("one", "two"),
            after_user(lab, "echo MINE | tee -a a b c", edit("two", "three")),
        ]
    });
    assert_fails_with(&undo_all(&lab), "a: only partly undone");
    let left = ["a", "b", "c", "made"].map(|name| lab.read(name));
    assert_eq!(left, ["two\nMINE\n", "old\nMINE\n", "MINE\n", ""]);
}

#[test]
fn nothing_is_written_through_a_folder_that_became_a_link() {
    let (lab, _) = played("mkdir d; echo old > d/f", |_| vec![write("d/f", "new")]);
    by_hand(&lab.project, "mv d elsewhere; ln -s elsewhere d");
    assert_fails_with(&undo_all(&lab), "d/f: left alone");
    assert_eq!(lab.read("elsewhere/f"), "new");
}

#[test]
fn a_damaged_copy_is_never_written_and_redo_gets_a_good_one() {
    let (lab, _) = played("echo one > a", |_| {
        vec![edit("one", "two"), write("b", "new")]
    });
    let contents = journal_path(&lab).unwrap().with_file_name("contents");
    for copy in contents.read_dir().unwrap() {
        std::fs::write(copy.unwrap().path(), "").unwrap();
    }
    assert_fails_with(
        &undo_all(&lab),
        "a: left alone, since its stored copy is missing or damaged",
    );
    assert_eq!([lab.read("a"), lab.read("b")], ["two\n", ""]);
    assert_eq!(lab.run(&["runs", "redo", "last"]).code, 0);
    assert_eq!(lab.read("b"), "new");
}

/// Starts a run that removes `a` and creates `b`, and returns it while it waits for the model.
fn stalled(lab: &Lab) -> Child {
    lab.write("a", "MINE");
    lab.model
        .script("", [bash("rm a; echo new > b"), stall("Hm")]);
    let mut command = lab.command(&["run", "go", "--on-ask", "allow"]);
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    wait_for(|| lab.model.requests("").len() == 2);
    child.unwrap()
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_working_run_is_refused_and_a_killed_one_is_undone() {
    let lab = Lab::new();
    let child = stalled(&lab);
    let refused = undo_all(&lab);
    kill(child);
    assert_fails_with(&refused, "this run is still working");

    std::fs::remove_dir_all(lab.path("~/.cache")).unwrap();
    assert_eq!(undo_all(&lab).stdout, "a: restored\nb: removed\n");
    assert_eq!(lab.read("a"), "MINE");
    assert_eq!(lab.json(&["runs", "list"])[0]["status"], "interrupted");
}

#[test]
fn a_killed_turn_is_still_undone_after_a_resume() {
    let lab = Lab::new();
    kill(stalled(&lab));
    lab.model.script("", [say("-"), bash("echo more >> b")]);
    run(&lab, &["on", "--resume", "last"]);
    assert_eq!(lab.read("b"), "new\nmore\n");
    assert_eq!(undo_all(&lab).stdout, "a: restored\nb: removed\n");
}

#[test]
fn a_killed_turn_without_its_snapshot_says_so() {
    let lab = Lab::new();
    kill(stalled(&lab));
    std::fs::remove_dir_all(journal_path(&lab).unwrap().with_file_name("snapshot")).unwrap();
    assert_fails_with(&undo_all(&lab), "in 1 turn was not recorded");
}

#[test]
fn deleting_a_run_frees_the_snapshot_cache() {
    let (lab, _) = played("echo one > a", |_| vec![bash("rm a")]);
    let caches = || {
        lab.path("~/.cache/greenroom/snapshots")
            .read_dir()
            .unwrap()
            .count()
    };
    assert_eq!(caches(), 1);
    assert_eq!(lab.run(&["runs", "delete", "last"]).code, 0);
    assert_eq!(caches(), 0);
}

/// A lab with one run that has this journal, and copies of `old` and `new`.
fn stored(journal_text: &str) -> Lab {
    let (lab, _) = played("printf old > a", |_| vec![write("a", "new")]);
    let path = journal_path(&lab).unwrap();
    let id = path
        .parent()
        .unwrap()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap();
    let text = journal_text
        .replace("/home/ada/shop", lab.project.to_str().unwrap())
        .replace("20261201-090000-a1b2c3", id);
    lab.write(&path, text);
    lab
}

#[test]
fn journal_1_restores_files_but_does_not_prove_that_a_command_created_one() {
    let lab = stored(include_str!("../../fixtures/formats/journal-1-undo.jsonl"));
    lab.write("appeared", "new");
    let done = undo_all(&lab);
    assert_fails_with(
        &done,
        "appeared: left alone, since the run is not known to have created it",
    );
    let left = ["a", "appeared", "deleted"].map(|name| lab.read(name));
    assert_eq!(left, ["old", "new", "old"]);
    assert!(!lab.path("caf\u{fffd}").exists());
}

#[test]
fn journal_2_is_undone() {
    let lab = stored(include_str!("../../fixtures/formats/journal-2.jsonl"));
    by_hand(
        &lab.project,
        "mkdir made; printf new > made/file; ln -s odd link",
    );
    assert_fails_with(
        &undo_all(&lab),
        "large: left alone, since its contents were not kept",
    );
    assert_eq!(lab.read("a"), "old");
    assert!(!lab.path("made").exists());
    assert_eq!(
        lab.path("link")
            .read_link()
            .unwrap()
            .as_os_str()
            .as_encoded_bytes(),
        b"caf\xe9"
    );
}
