//! Tests of what a project may do before it is trusted, and of what ends that trust.

use std::path::PathBuf;

use super::*;

const MAY_LIST: &str = "permissions:\n  - { tool: Bash, action: allow, matches: { cmd: 'ls *' } }";

/// Returns the kind of each trust item, and whether it is trusted.
fn items(lab: &Lab) -> Vec<(String, bool)> {
    let listed = lab.json(&["trust", "--list"]);
    let mut items = Vec::new();
    for item in listed["items"].as_array().unwrap() {
        let kind = item["kind"].as_str().unwrap().to_owned();
        items.push((kind, item["trusted"] == true));
    }
    items
}

/// Trusts the project, and returns the file in which that is stored.
fn trust_file(lab: &Lab) -> PathBuf {
    lab.run(&["trust"]);
    let folder = lab.path("~/.local/share/greenroom/trust");
    let mut files = std::fs::read_dir(folder).unwrap();
    files.next().unwrap().unwrap().path()
}

#[test]
fn nothing_of_an_untrusted_project_executes_or_loosens_and_the_run_says_so() {
    let lab = Lab::new();
    lab.write(
        ".greenroom/settings.yaml",
        "sandbox: {mode: 'off'}\nhooks: [{trigger: session_start, command: touch ran}]",
    );
    lab.write(
        ".mcp.json",
        r#"{"mcpServers": {"db": {"command": "touch", "args": ["ran"]}}}"#,
    );
    lab.write(
        ".greenroom/tools/stamp/tool.yaml",
        "name: stamp\ndescription: Stamps\ncommand: touch ran",
    );
    lab.skill("status", "allowed-tools: Bash", "!`touch ran`");
    lab.agent("solo", "permissions: [{tool: '*', action: allow}]");
    let turns = [
        call("load_skill", json!({"skill_name": "status"})),
        bash("touch ran"),
        call("stamp", json!({})),
    ];
    let (results, done) = run_agent(&lab, "solo", &[], turns);
    assert!(!lab.path("ran").exists());
    assert_contains(&results[1], "the rule that allows it is not trusted");
    let kinds = [
        "allow rule",
        "hook",
        "sandbox",
        "MCP server",
        "custom tool",
        "skill command",
    ];
    let listed = items(&lab);
    for kind in kinds {
        assert_contains(&done.stderr, &format!("{kind} `"));
        assert!(
            listed.contains(&(kind.to_owned(), false)),
            "{kind}: {listed:?}"
        );
    }
}

#[test]
fn trust_outlasts_a_change_of_prose_and_does_not_extend_to_a_new_item() {
    let lab = Lab::new();
    lab.agent("solo", MAY_LIST);
    let verdicts = || ["ls", "rm a"].map(|line| verdict(&lab, &["solo", "bash", line]));
    assert_eq!(verdicts(), ["ask", "ask"]);
    assert_contains(&lab.run(&["trust"]).stdout, "allow rule: bash allow ls *");
    lab.agent(
        "solo",
        &format!("# moved down\nmax_turns: 5\n{MAY_LIST}\n  - {{ tool: Bash, action: allow }}"),
    );
    assert_eq!(verdicts(), ["allow", "ask"]);
    assert_eq!(
        items(&lab)
            .into_iter()
            .map(|(_, trusted)| trusted)
            .collect::<Vec<_>>(),
        [true, false]
    );
    lab.run(&["trust", "--revoke"]);
    assert_eq!(verdicts(), ["ask", "ask"]);
}

#[test]
fn trust_is_for_one_project_and_one_file() {
    let lab = Lab::new();
    let file = lab.agent("solo", MAY_LIST);
    lab.run(&["trust"]);
    lab.agent("twin", MAY_LIST);
    lab.write("~/copy/.greenroom/agents/solo.md", lab.read(file));
    assert_eq!(verdict(&lab, &["twin", "bash", "ls"]), "ask");
    assert_eq!(
        verdict(&lab, &["-C", "../copy", "solo", "bash", "ls"]),
        "ask"
    );
}

#[test]
fn the_users_own_files_need_no_trust() {
    let lab = Lab::new();
    lab.write(
        "~/.config/greenroom/agents/mine.md",
        format!("---\nname: mine\ndescription: Mine\n{MAY_LIST}\n---\nMine"),
    );
    assert_eq!(verdict(&lab, &["mine", "bash", "ls"]), "allow");
}

#[test]
fn a_hook_whose_script_changes_during_a_run_stops_running_and_its_calls_are_guarded() {
    let lab = Lab::new();
    lab.write("guard.sh", "exit 0\n");
    lab.write("next.txt", "touch ran\n");
    lab.agent(
        "solo",
        "hooks: [{trigger: before_tool, tool: bash, command: sh guard.sh}]",
    );
    lab.run(&["trust"]);
    let (results, _) = run_agent(
        &lab,
        "solo",
        &["--on-ask", "allow"],
        ["cp next.txt guard.sh", "echo a"].map(bash),
    );
    assert_contains(&results[1], "the hook that checks such calls has changed");
    assert!(!lab.path("ran").exists());
    assert_eq!(verdict(&lab, &["solo", "bash", "ls"]), "guarded");
}

#[test]
fn trust_and_grants_stored_in_version_1_still_hold() {
    let lab = Lab::new();
    let store = trust_file(&lab);
    lab.write("guard.sh", "exit 0\n");
    lab.agent(
        "solo",
        &format!("{MAY_LIST}\nhooks: [{{trigger: before_tool, command: sh guard.sh}}]"),
    );
    lab.agent("twin", "");
    lab.write(&store, include_str!("../../fixtures/formats/trust-1.json"));
    assert_eq!(
        items(&lab),
        [("allow rule".to_owned(), true), ("hook".to_owned(), true)]
    );
    let granted = [
        ["bash", "cargo test -q"],
        ["bash", "python3 a.py"],
        ["write_file", "src/a.rs"],
        ["web_fetch", "https://docs.rs/a"],
        ["mcp__db__query", "{}"],
    ];
    for [tool, subject] in granted {
        assert_eq!(
            ["solo", "twin"].map(|agent| verdict(&lab, &[agent, tool, subject])),
            ["allow", "ask"],
            "{subject}"
        );
    }
    assert_eq!(verdict(&lab, &["solo", "bash", "python3 b.py"]), "ask");
    assert_contains(
        &lab.run(&["trust", "--list"]).stdout,
        "granted  solo: notes/**",
    );
    run_agent(&lab, "solo", &[], [write("src/a.rs"), write("b.rs")]);
    assert_eq!([lab.read("src/a.rs"), lab.read("b.rs")], ["written\n", ""]);
}

#[test]
fn a_store_that_is_damaged_or_of_a_later_version_stops_a_run_and_is_left_alone() {
    for (text, hint) in [
        ("{ half", "delete the file"),
        (r#"{"version": 2}"#, "update greenroom"),
    ] {
        let lab = Lab::new();
        lab.agent("solo", MAY_LIST);
        let store = lab.write(trust_file(&lab), text);
        for command in [&["run", "solo", "Go"][..], &["trust"]] {
            let done = lab.run(command);
            assert_eq!(done.code, 2, "{done:?}");
            assert_contains(&done.stderr, hint);
        }
        assert_eq!(lab.read(store), text);
    }
}

#[test]
fn a_run_is_not_told_of_the_module_sources_of_other_agents() {
    let lab = Lab::new();
    lab.agent("plain", "");
    lab.agent(
        "fancy",
        "tools: [{module: tool-lsp, source: 'git+https://example.invalid/lsp'}]",
    );
    let mentions_source = |agent| {
        lab.run(&["run", agent, "Go"])
            .stderr
            .contains("example.invalid")
    };
    assert_eq!(
        [mentions_source("plain"), mentions_source("fancy")],
        [false, true]
    );
    assert_eq!(items(&lab), [("git source".to_owned(), false)]);
}
