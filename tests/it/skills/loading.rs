//! What the model sees of skills, level by level.

use serde_json::json;

use crate::support::{Lab, call, say};

#[test]
fn with_a_thousand_skills_the_first_request_is_small_and_the_last_skill_loads() {
    let lab = Lab::new();
    for number in 0..1_000 {
        // Each letter of this filler takes three bytes.
        let description = format!("Handles topic{number}. {}", "処理".repeat(400));
        lab.write(
            format!("skills/skill-{number:03}/SKILL.md"),
            format!(
                "---\nname: skill-{number:03}\ndescription: {description}\n---\nBody {number}\n"
            ),
        );
    }
    let load = |arguments| call("load_skill", arguments);
    lab.model.script(
        "",
        [
            load(json!({"search": "topic999"})),
            load(json!({"skill_name": "skill-999"})),
        ],
    );
    assert_eq!(lab.run(&["run", "go on"]).code, 0);
    let first = &lab.model.seen("")[0];
    assert!(
        first.body.to_string().len() < 30_000,
        "{}",
        first.body.to_string().len()
    );
    assert!(first.system.contains("**skill-049**: Handles") && !first.system.contains("skill-050"));
    let results = lab.model.last("").results();
    assert!(
        results[0].starts_with("- skill-999:") && results[1].contains("Body 999"),
        "{results:?}"
    );
}

#[test]
fn a_skills_other_files_are_read_unasked_once_it_is_loaded() {
    let lab = Lab::new();
    lab.write(
        "~/.agents/skills/style/SKILL.md",
        "---\nname: style\ndescription: Style\n---\nSee notes.md\n",
    );
    let read = call(
        "read_file",
        json!({"file_path": lab.write("~/.agents/skills/style/notes.md", "Short lines")}),
    );
    lab.model.script(
        "",
        [call("load_skill", json!({"skill_name": "style"})), read],
    );
    assert_eq!(lab.json(&["run", "go on"])["denied"], json!([]));
    assert!(
        !lab.model.seen("")[0]
            .body
            .to_string()
            .contains("See notes.md")
    );
    let results = lab.model.last("").results();
    assert!(
        results[0].contains("See notes.md") && results[1].contains("Short lines"),
        "{results:?}"
    );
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
    assert!(
        lab.model
            .last("")
            .user()
            .contains("For one of one two: [blocked")
    );
    lab.run(&["run", "/show one two", "--trust"]);
    let message = lab.model.last("").user();
    assert!(message.contains("<shell-output>\n[]\n"), "{message}");
}

#[test]
fn a_fork_has_only_its_allowed_tools_and_returns_only_its_answer() {
    let lab = Lab::new();
    lab.agent("host", "");
    lab.skill(
        "scan",
        "context: fork\nallowed-tools: Grep",
        "Scan everything",
    );
    lab.model.script(
        "<<host>>",
        [call("load_skill", json!({"skill_name": "scan"}))],
    );
    lab.model
        .script("Carry out the task", [say("Nothing found")]);
    assert_eq!(lab.run(&["run", "host", "go on"]).code, 0);
    let fork = lab.model.last("Carry out the task");
    assert!(fork.user().contains("Scan everything"));
    assert_eq!(fork.tools, ["grep", "load_skill"]);
    let result = &lab.model.last("<<host>>").results()[0];
    assert!(
        result.contains("Nothing found") && !result.contains("Scan everything"),
        "{result}"
    );
}

#[test]
fn a_link_out_of_the_repository_breaks_the_skill() {
    let lab = Lab::new();
    let outside = lab.write(
        "~/elsewhere/SKILL.md",
        "---\nname: out\ndescription: Private words\n---\nGo\n",
    );
    std::fs::create_dir_all(lab.path("skills")).unwrap();
    std::os::unix::fs::symlink(outside.parent().unwrap(), lab.path("skills/out")).unwrap();
    let listed = lab.run(&["skills", "list"]).stdout;
    assert!(
        listed.contains("broken") && !listed.contains("Private words"),
        "{listed}"
    );
    assert_eq!(lab.run(&["run", "/out"]).code, 2);
}

#[test]
fn the_bundled_skills_have_no_findings() {
    let lab = Lab::new();
    assert_eq!(
        crate::definitions::findings(&lab, &[concat!(env!("CARGO_MANIFEST_DIR"), "/skills")]),
        [""; 0]
    );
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
    assert!(lab.model.last("").user().contains("<b c> <> <a 'b c'[x]>"));
}

#[test]
fn show_gives_the_details_as_they_are_written() {
    let lab = Lab::new();
    lab.skill(
        "pick",
        "version: 1.10\naliases: [choose]\nlicense: MIT",
        "Go",
    );
    let details = &lab.json(&["skills", "show", "choose"])["details"];
    assert_eq!(
        *details,
        json!({"aliases": "choose", "version": "1.10", "license": "MIT"})
    );
}

#[test]
fn a_resumed_run_keeps_a_loaded_skills_files_and_hooks() {
    let lab = Lab::new();
    let hooks = "hooks: {PreToolUse: [{matcher: Glob, hooks: [{type: command, command: 'echo Held >&2; exit 2'}]}]}";
    lab.write(
        "~/.agents/skills/style/SKILL.md",
        format!("---\nname: style\ndescription: Style\n{hooks}\n---\nGo\n"),
    );
    let read = call(
        "read_file",
        json!({"file_path": lab.write("~/.agents/skills/style/notes.md", "Short lines")}),
    );
    lab.model.script(
        "",
        [say("Loaded"), read, call("glob", json!({"pattern": "*"}))],
    );
    let first = lab.json(&["run", "/style"]);
    lab.run(&[
        "run",
        "--resume",
        first["metadata"]["runId"].as_str().unwrap(),
        "go on",
    ]);
    let results = lab.model.last("").results();
    assert!(
        results[0].contains("Short lines") && results[1].contains("Held"),
        "{results:?}"
    );
}

#[test]
fn a_project_that_is_a_plugin_knows_its_root_and_its_name() {
    let lab = Lab::new();
    lab.write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    lab.write(
        "skills/go/SKILL.md",
        "---\nname: go\ndescription: Goes\n---\nRun ${CLAUDE_PLUGIN_ROOT}/go.sh\n",
    );
    assert_eq!(lab.run(&["run", "/kit:go", "--host", "claude"]).code, 0);
    assert!(
        lab.model
            .last("")
            .user()
            .contains(&format!("Run {}/go.sh", lab.project.display()))
    );
}
