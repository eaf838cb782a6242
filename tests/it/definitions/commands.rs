//! Commands of every tool, run as `/name`.

use serde_json::json;

use super::{NO_FINDINGS, assert_exits_with, findings};
use crate::support::{Lab, call};

/// Runs a goal with trust, and returns the message that the model got.
#[track_caller]
fn sent(lab: &Lab, goal: &str) -> String {
    let output = lab.run(&["run", goal, "--trust", "--on-ask", "allow"]);
    assert_eq!(output.code, 0, "{output:?}");
    lab.model.last_request("").user_text().trim().to_owned()
}

#[test]
fn each_tool_fills_its_own_placeholders() {
    let lab = Lab::new();
    lab.write(".claude/commands/sweep.md", "Sweep $ARGUMENTS.");
    lab.write(".opencode/commands/move.md", "Move $1 to $2.");
    lab.write(".gemini/commands/pay.toml", "prompt = 'Pay {{args}} $1.'");
    lab.write(".cursor/commands/tidy.md", "Tidy $1.");
    let config = json!({"command": {"count": {"template": "Count."}}});
    lab.write("opencode.json", config.to_string());

    assert_eq!(sent(&lab, "/sweep the yard"), "Sweep the yard.");
    assert_eq!(sent(&lab, "/move it New York"), "Move it to New York.");
    assert_eq!(sent(&lab, "/pay Ann Lee"), "Pay Ann Lee $1.");
    assert_eq!(sent(&lab, "/tidy up"), "Tidy $1.\n\nup");
    assert_eq!(sent(&lab, "/count sheep"), "Count.\n\nsheep");
}

#[test]
fn a_subfolder_is_a_namespace() {
    let lab = Lab::new();
    lab.write(".claude/commands/git/push.md", "Push the branch.");
    lab.write(".claude/commands/docs/push.md", "Push the docs.");

    assert_eq!(sent(&lab, "/git:push"), "Push the branch.");
    assert_eq!(sent(&lab, "/docs:push"), "Push the docs.");
    assert_eq!(findings(&lab, &[]), NO_FINDINGS);
}

#[test]
fn a_skill_beats_a_command_of_its_name() {
    let lab = Lab::new();
    lab.write(".claude/commands/ship.md", "The command.");
    lab.skill("ship", "", "The skill.");

    assert!(sent(&lab, "/ship").contains("The skill."));
}

#[test]
fn a_shell_command_needs_trust_and_its_arguments_stay_text() {
    let lab = Lab::new();
    let command = "prompt = 'Saw !{echo {{args}} > seen; echo done}'";
    lab.write(".gemini/commands/look.toml", command);

    lab.run(&["run", "/look x"]);
    assert!(!lab.path("seen").exists());
    assert!(lab.run(&["trust"]).stdout.contains("> seen"));

    assert!(sent(&lab, "/look a; touch made").contains("done"));
    assert_eq!(lab.read("seen"), "a; touch made\n");
    assert!(!lab.path("made").exists());
}

#[test]
fn a_command_attaches_the_files_that_it_names() {
    let lab = Lab::new();
    lab.write("notes.txt", "THE-NOTES");
    lab.write(".claude/commands/one.md", "Read @notes.txt");
    lab.write(".gemini/commands/two.toml", "prompt = 'Read @{notes.txt}'");

    assert!(sent(&lab, "/one").contains("THE-NOTES"));
    assert!(sent(&lab, "/two").contains("THE-NOTES"));
}

#[test]
fn allowed_tools_approves_calls_and_takes_no_tool_away() {
    let lab = Lab::new();
    let head = "allowed-tools: Bash(touch *)\nargument-hint: [file] [mode]";
    lab.write(
        ".claude/commands/stamp.md",
        format!("---\n{head}\n---\nGo."),
    );
    lab.model
        .script("", [call("bash", json!({"command": "touch made"}))]);

    lab.run(&["run", "/stamp", "--trust", "--on-ask", "deny"]);

    assert!(lab.path("made").exists());
    assert!(
        lab.model
            .last_request("")
            .body
            .to_string()
            .contains("write_file")
    );
    assert_eq!(findings(&lab, &[]), NO_FINDINGS);
}

#[test]
fn a_command_runs_as_its_agent_or_in_a_fork() {
    let lab = Lab::new();
    lab.agent("clerk", "");
    lab.write(
        ".opencode/commands/file.md",
        "---\nagent: clerk\n---\nFile it.",
    );
    let fork = "---\ncontext: fork\nagent: clerk\n---\nSort $ARGUMENTS.";
    lab.write(".claude/commands/sort.md", fork);

    lab.run(&["run", "/file"]);
    assert!(
        lab.model
            .last_request("<<clerk>>")
            .user_text()
            .contains("File it.")
    );
    lab.run(&["run", "/sort post"]);
    assert!(
        lab.model
            .last_request("<<clerk>>")
            .user_text()
            .contains("Sort post.")
    );
}

#[test]
fn a_broken_command_is_an_error_and_does_not_run() {
    let lab = Lab::new();
    lab.write(
        ".gemini/commands/one.toml",
        "description = 'One'\nprompt = ",
    );
    lab.write(".gemini/commands/two.toml", "description = 'Two'");

    assert_eq!(findings(&lab, &[]), ["syntax:2", "syntax:1"]);
    assert_exits_with(&lab, &["run", "/two"], 2, "`prompt` is missing");
}
