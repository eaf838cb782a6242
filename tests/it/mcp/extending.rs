//! Command tools and hooks, including the ones in `examples/`.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{assert_contains, assert_starts_with, call_tools, run_calls};
use crate::support::{Lab, call};

/// Copies `files` from a folder of `examples/` to `destination` in the project.
fn install_example(lab: &Lab, example: &str, files: &[&str], destination: &str) {
    for file in files {
        let source = format!("{}/examples/{example}/{file}", env!("CARGO_MANIFEST_DIR"));
        lab.write(format!("{destination}/{file}"), fs::read(source).unwrap());
    }
}

/// Defines a command tool of the user's. `keys` is the rest of its `tool.yaml`.
fn define_tool(lab: &Lab, name: &str, keys: &str) {
    let path = format!("~/.config/greenroom/tools/{name}/tool.yaml");
    lab.write(path, format!("name: {name}\ndescription: A tool\n{keys}"));
}

/// Makes the project a git repository with the commits "One" and "Two", by Ada.
fn create_two_commits(lab: &Lab) {
    let commit = "git -c user.name=Ada -c user.email=ada@example.com commit -q --allow-empty -m";
    let status = Command::new("sh")
        .args([
            "-c",
            &format!("git init -q && {commit} One && {commit} Two"),
        ])
        .current_dir(&lab.project)
        .env_clear()
        .envs(&lab.env)
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn the_example_tool_gets_validated_arguments_and_needs_trust_in_a_project() {
    let lab = Lab::new();
    let files = ["tool.yaml", "commits.sh"];
    install_example(&lab, "command-tool", &files, ".greenroom/tools/commits");
    create_two_commits(&lab);
    let tool_calls = [
        ("commits", json!({"count": "many"})),
        ("commits", json!({"count": 1})),
    ];

    let (_, untrusted) = run_calls(&lab, &tool_calls);
    lab.run(&["trust"]);
    let (_, trusted) = run_calls(&lab, &tool_calls);

    assert_contains(&untrusted[1], "does not have the tool `commits`");
    assert_starts_with(
        &trusted[0],
        "bad arguments: count: want integer, but got string",
    );
    assert_eq!(trusted[1], "Ada: Two");
}

#[test]
fn the_example_hook_blocks_an_edit_of_a_lock_file() {
    let lab = Lab::new();
    install_example(
        &lab,
        "hook",
        &["settings.yaml", "keep-lock-files.sh"],
        ".greenroom",
    );
    lab.run(&["trust"]);
    let write = |path, content| ("write_file", json!({"file_path": path, "content": content}));
    let lock_file = write("Cargo.lock", "");
    let lookalike = write("notes.md", r#""file_path":"Cargo.lock""#);

    let (_, results) = run_calls(&lab, &[lock_file, lookalike]);

    assert_eq!(
        results[0],
        "denied by a hook: a lock file is written by its package manager; run that instead"
    );
    assert!(!lab.path("Cargo.lock").exists());
    assert!(lab.path("notes.md").exists());
}

#[test]
fn a_tool_may_print_a_json_result_fail_or_time_out() {
    let lab = Lab::new();
    let json_result = r#"{"output":"7","summary":"counted","next_actions":["order"]}"#;
    define_tool(&lab, "rich", &format!("command: echo '{json_result}'"));
    define_tool(&lab, "failing", "command: echo out; echo err >&2; exit 4");
    define_tool(&lab, "slow", "command: sleep 9999\ntimeout: 0.1");

    let results = call_tools(&lab, &["rich", "failing", "slow"]);

    assert_eq!(
        results,
        [
            "7\n[counted]\nNext: order",
            "out\n\nerr\n[exit 4]",
            "[timed out]"
        ]
    );
}

#[test]
fn a_module_whose_source_holds_a_tool_is_mounted() {
    let lab = Lab::new();
    lab.write(
        "modules/stock/tool.yaml",
        "name: stock\ndescription: Counts\ncommand: cat",
    );
    lab.write(
        ".amplifier/agents/clerk.md",
        "---\n\
         meta: {name: clerk, description: Counts}\n\
         tools: [{module: tool-stock, source: ./modules/stock}]\n\
         ---\n\
         Count.\n",
    );
    lab.model
        .script("", [call("stock", json!({"item": "pears"}))]);

    lab.run(&["run", "clerk", "go", "--trust", "--on-ask", "allow"]);

    assert_eq!(
        lab.model.last_request("").results(),
        [r#"{"item":"pears"}"#]
    );
}

#[test]
fn a_schema_with_alternatives_at_its_top_is_offered_without_them_and_still_enforced() {
    let lab = Lab::new();
    let schema = "{type: object, anyOf: [{required: [url]}, {required: [file]}]}";
    define_tool(
        &lab,
        "either",
        &format!("command: cat\nparameters: {schema}"),
    );
    let tool_calls = [("either", json!({})), ("either", json!({"url": "here"}))];

    let (_, results) = run_calls(&lab, &tool_calls);

    assert_starts_with(&results[0], "bad arguments");
    assert_eq!(results[1], r#"{"url":"here"}"#);
}
