//! What the model sees of a skill: first its description, then its body, then its other files.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::definitions::findings;
use crate::support::{Lab, call, say};

#[track_caller]
fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "no `{expected}` in: {text}");
}

#[track_caller]
fn assert_lacks(text: &str, unexpected: &str) {
    assert!(!text.contains(unexpected), "`{unexpected}` in: {text}");
}

fn skill_text(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n")
}

#[test]
fn with_a_thousand_skills_the_first_request_is_small_and_the_last_skill_loads() {
    let lab = Lab::new();
    // Each character of the filler takes three bytes.
    let filler = "処理".repeat(400);
    for number in 0..1_000 {
        let name = format!("skill-{number:03}");
        let description = format!("Handles topic{number}. {filler}");
        let text = skill_text(&name, &description, &format!("Body {number}"));
        lab.write(format!("skills/{name}/SKILL.md"), text);
    }
    let search = call("load_skill", json!({"search": "topic999"}));
    let load = call("load_skill", json!({"skill_name": "skill-999"}));
    lab.model.script("", [search, load]);

    assert_eq!(lab.run(&["run", "go on"]).code, 0);

    let first_request = &lab.model.requests("")[0];
    let size = first_request.body.to_string().len();
    assert!(size < 30_000, "{size}");
    assert_contains(&first_request.system, "**skill-049**: Handles");
    assert_lacks(&first_request.system, "skill-050");
    let results = lab.model.last_request("").results();
    assert!(results[0].starts_with("- skill-999:"), "{results:?}");
    assert_contains(&results[1], "Body 999");
}

#[test]
fn a_loaded_skills_other_files_are_read_without_asking() {
    let lab = Lab::new();
    lab.write(
        "~/.agents/skills/style/SKILL.md",
        skill_text("style", "Style", "See notes.md"),
    );
    let notes = lab.write("~/.agents/skills/style/notes.md", "Short lines");
    let load = call("load_skill", json!({"skill_name": "style"}));
    let read = call("read_file", json!({"file_path": notes}));
    lab.model.script("", [load, read]);

    let report = lab.json(&["run", "go on"]);

    assert_eq!(report["denied"], json!([]));
    assert_lacks(&lab.model.requests("")[0].body.to_string(), "See notes.md");
    let results = lab.model.last_request("").results();
    assert_contains(&results[0], "See notes.md");
    assert_contains(&results[1], "Short lines");
}

#[test]
fn commands_need_trust_and_get_neither_arguments_nor_keys() {
    let lab = Lab::new();
    lab.skill(
        "show",
        "",
        "For $0 of $ARGUMENTS: !`echo \"[$1$ARGUMENTS$OPENAI_API_KEY]\"`",
    );

    lab.run(&["run", "/show one two"]);
    assert_contains(
        &lab.model.last_request("").user_text(),
        "For one of one two: [blocked",
    );

    lab.run(&["run", "/show one two", "--trust"]);
    assert_contains(
        &lab.model.last_request("").user_text(),
        "<shell-output>\n[]\n",
    );
}

#[test]
fn a_fork_has_only_its_allowed_tools_and_returns_only_its_answer() {
    const HOST: &str = "<<host>>";
    const FORK: &str = "Carry out the task";
    let lab = Lab::new();
    lab.agent("host", "");
    lab.skill(
        "scan",
        "context: fork\nallowed-tools: Grep",
        "Scan everything",
    );
    let load = call("load_skill", json!({"skill_name": "scan"}));
    lab.model.script(HOST, [load]);
    lab.model.script(FORK, [say("Nothing found")]);

    assert_eq!(lab.run(&["run", "host", "go on"]).code, 0);

    let fork_request = lab.model.last_request(FORK);
    assert_contains(&fork_request.user_text(), "Scan everything");
    assert_eq!(fork_request.tools, ["grep", "load_skill"]);
    let result = &lab.model.last_request(HOST).results()[0];
    assert_contains(result, "Nothing found");
    assert_lacks(result, "Scan everything");
}

#[test]
fn a_link_out_of_the_repository_breaks_the_skill() {
    let lab = Lab::new();
    lab.write(
        "~/elsewhere/SKILL.md",
        skill_text("out", "Private words", "Go"),
    );
    fs::create_dir_all(lab.path("skills")).unwrap();
    symlink(lab.path("~/elsewhere"), lab.path("skills/out")).unwrap();

    let list = lab.run(&["skills", "list"]).stdout;

    assert_contains(&list, "broken");
    assert_lacks(&list, "Private words");
    assert_eq!(lab.run(&["run", "/out"]).code, 2);
}

#[test]
fn the_bundled_skills_have_no_findings() {
    let lab = Lab::new();
    let skills_dir = concat!(env!("CARGO_MANIFEST_DIR"), "/skills");

    let findings = findings(&lab, &[skills_dir]);

    assert!(findings.is_empty(), "{findings:?}");
}

#[test]
fn an_indexed_argument_is_one_word_or_nothing() {
    let lab = Lab::new();
    lab.skill(
        "pick",
        "",
        "<$ARGUMENTS[1]> <$ARGUMENTS[2]> <$ARGUMENTS[x]>",
    );

    lab.run(&["run", "/pick a 'b c'"]);

    assert_contains(
        &lab.model.last_request("").user_text(),
        "<b c> <> <a 'b c'[x]>",
    );
}

#[test]
fn show_gives_the_details_as_they_are_written() {
    let lab = Lab::new();
    lab.skill(
        "pick",
        "version: 1.10\naliases: [choose]\nlicense: MIT",
        "Go",
    );

    let skill = lab.json(&["skills", "show", "choose"]);

    let expected = json!({"aliases": "choose", "version": "1.10", "license": "MIT"});
    assert_eq!(skill["details"], expected);
}

#[test]
fn a_resumed_run_keeps_a_loaded_skills_files_and_hooks() {
    const SKILL: &str = "\
---
name: style
description: Style
hooks: {PreToolUse: [{matcher: Glob, hooks: [{type: command, command: 'echo Held >&2; exit 2'}]}]}
---
Go
";
    let lab = Lab::new();
    lab.write("~/.agents/skills/style/SKILL.md", SKILL);
    let notes = lab.write("~/.agents/skills/style/notes.md", "Short lines");
    let read = call("read_file", json!({"file_path": notes}));
    let glob = call("glob", json!({"pattern": "*"}));
    lab.model.script("", [say("Loaded"), read, glob]);
    let first_run = lab.json(&["run", "/style"]);
    let run_id = first_run["metadata"]["runId"].as_str().unwrap();

    lab.run(&["run", "--resume", run_id, "go on"]);

    let results = lab.model.last_request("").results();
    assert_contains(&results[0], "Short lines");
    assert_contains(&results[1], "Held");
}

#[test]
fn a_project_that_is_a_plugin_knows_its_root_and_its_name() {
    let lab = Lab::new();
    lab.write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    let skill = skill_text("go", "Goes", "Run ${CLAUDE_PLUGIN_ROOT}/go.sh");
    lab.write("skills/go/SKILL.md", skill);

    assert_eq!(lab.run(&["run", "/kit:go", "--host", "claude"]).code, 0);

    let expected = format!("Run {}/go.sh", lab.project.display());
    assert_contains(&lab.model.last_request("").user_text(), &expected);
}
