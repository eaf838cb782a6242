//! Command tools and hooks, the ones in `examples/` among them.

use super::*;

fn install(lab: &Lab, example: &str, files: &[&str], to: &str) {
    for file in files {
        let from = format!("{}/examples/{example}/{file}", env!("CARGO_MANIFEST_DIR"));
        lab.write(format!("{to}/{file}"), std::fs::read(from).unwrap());
    }
}

fn tool(lab: &Lab, name: &str, keys: &str) {
    lab.write(
        format!("~/.config/greenroom/tools/{name}/tool.yaml"),
        format!("name: {name}\ndescription: A tool\n{keys}"),
    );
}

#[test]
fn the_example_tool_gets_checked_arguments_and_needs_trust_in_a_project() {
    let lab = Lab::new();
    install(
        &lab,
        "command-tool",
        &["tool.yaml", "commits.sh"],
        ".greenroom/tools/commits",
    );
    let commit = "git -c user.name=Ada -c user.email=ada@example.com commit -q --allow-empty -m";
    let mut setup = std::process::Command::new("sh");
    setup.args([
        "-c",
        &format!("git init -q && {commit} One && {commit} Two"),
    ]);
    assert!(
        setup
            .current_dir(&lab.project)
            .env_clear()
            .envs(&lab.env)
            .status()
            .unwrap()
            .success()
    );
    let made = [
        ("commits", json!({"count": "many"})),
        ("commits", json!({"count": 1})),
    ];
    assert!(run(&lab, &made).1[1].contains("does not have the tool `commits`"));
    lab.run(&["trust"]);
    let (_, results) = run(&lab, &made);
    assert!(
        results[0].starts_with("bad arguments: count: want integer, but got string"),
        "{results:?}"
    );
    assert_eq!(results[1], "Ada: Two");
}

#[test]
fn the_example_hook_blocks_an_edit_of_a_lock_file() {
    let lab = Lab::new();
    install(
        &lab,
        "hook",
        &["settings.yaml", "keep-lock-files.sh"],
        ".greenroom",
    );
    lab.run(&["trust"]);
    let write = |path, content| ("write_file", json!({"file_path": path, "content": content}));
    let (_, results) = run(
        &lab,
        &[
            write("Cargo.lock", ""),
            write("notes.md", r#""file_path":"Cargo.lock""#),
        ],
    );
    assert_eq!(
        results[0],
        "denied by a hook: a lock file is written by its package manager; run that instead"
    );
    assert_eq!(
        (
            lab.path("Cargo.lock").exists(),
            lab.path("notes.md").exists()
        ),
        (false, true)
    );
}

#[test]
fn a_tool_may_print_a_result_as_json_fail_or_time_out() {
    let lab = Lab::new();
    tool(
        &lab,
        "rich",
        r#"command: echo '{"output":"7","summary":"counted","next_actions":["order"]}'"#,
    );
    tool(&lab, "failing", "command: echo out; echo err >&2; exit 4");
    tool(&lab, "slow", "command: sleep 9999\ntimeout: 0.1");
    let (_, results) = run(
        &lab,
        &["rich", "failing", "slow"].map(|name| (name, json!({}))),
    );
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
    let keys = "meta: {name: clerk, description: Counts}\ntools: [{module: tool-stock, source: ./modules/stock}]";
    lab.write(
        ".amplifier/agents/clerk.md",
        format!("---\n{keys}\n---\nCount.\n"),
    );
    lab.model
        .script("", [call("stock", json!({"item": "pears"}))]);
    lab.run(&["run", "clerk", "go", "--trust", "--on-ask", "allow"]);
    assert_eq!(lab.model.last("").results(), [r#"{"item":"pears"}"#]);
}

#[test]
fn a_schema_with_a_choice_at_its_top_is_offered_without_it_and_still_holds() {
    let lab = Lab::new();
    tool(
        &lab,
        "either",
        "command: cat\nparameters: {type: object, anyOf: [{required: [url]}, {required: [file]}]}",
    );
    let (_, results) = run(
        &lab,
        &[("either", json!({})), ("either", json!({"url": "here"}))],
    );
    assert!(
        results[0].starts_with("bad arguments") && results[1] == r#"{"url":"here"}"#,
        "{results:?}"
    );
}
