//! Undo and redo.

use super::*;
use crate::support::calls;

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
    assert!(!journal(&lab).unwrap().with_file_name("contents").exists());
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
