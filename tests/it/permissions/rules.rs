//! Tests of which calls the rules allow, and of what the model is told about the others.

use std::os::unix::fs::symlink;

use serde_json::Value;

use super::*;

#[test]
fn a_read_only_session_gets_nothing_written_through_a_child() {
    let lab = Lab::new();
    lab.agent("chief", "");
    lab.agent("worker", "permissions: [{tool: '*', action: allow}]");
    lab.model
        .script("<<worker>>", [write("x.txt"), bash("echo a > x.txt")]);
    run_agent(
        &lab,
        "chief",
        &["--trust", "--read-only", "--on-ask", "allow"],
        [task("worker")],
    );
    assert!(!lab.path("x.txt").exists());
    let results = tool_results(&lab, "worker");
    assert_eq!(results.len(), 2);
    for result in &results {
        assert_contains(result, "this session is read-only (--read-only)");
    }
}

#[test]
fn a_coordinator_that_may_only_delegate_leaves_its_workers_their_tools() {
    let lab = Lab::new();
    lab.write("a.txt", "CONTENT");
    lab.agent(
        "chief",
        "tools: [task]\npermissions: [{tool: task, action: allow}, {tool: '*', action: deny}]",
    );
    lab.agent("worker", "tools: [read_file]");
    lab.model.script("<<worker>>", [read("a.txt")]);
    let (results, _) = run_agent(&lab, "chief", &["--trust"], [read("a.txt"), task("worker")]);
    assert_contains(&results[0], "chief does not have the tool `read_file`");
    assert_contains(&tool_results(&lab, "worker")[0], "CONTENT");
}

#[test]
fn a_denied_command_stops_its_whole_line_wherever_it_stands() {
    let lab = Lab::new();
    let rules = "[{tool: Bash, action: deny, matches: {cmd: 'touch *'}, message: Hands off}, \
                 {tool: '*', action: allow}]";
    lab.agent("solo", &format!("permissions: {rules}"));
    let lines = [
        "true && touch m",
        "mkdir m; touch n",
        "PATH=/bin NO_COLOR=1 touch m",
    ];
    let (results, _) = run_agent(
        &lab,
        "solo",
        &["--trust", "--on-ask", "allow"],
        lines.map(bash),
    );
    assert_eq!(results.len(), 3);
    for result in &results {
        assert_contains(result, "Hands off");
    }
    assert!(!lab.path("m").exists());
}

#[test]
fn a_line_runs_unasked_only_if_every_part_is_allowed() {
    let lab = Lab::new();
    lab.write("src/a.txt", "");
    lab.agent(
        "solo",
        "permissions: [{tool: Bash, action: allow, matches: {cmd: ['echo *', 'ls *', 'wc *']}}]",
    );
    let lines = [
        "echo a; touch m",
        "echo $(touch m)",
        "echo 'a; touch m",
        "ls src | wc -l",
    ];
    let (results, _) = run_agent(&lab, "solo", &["--trust"], lines.map(bash));
    for result in &results[..3] {
        assert_contains(result, "it needs approval");
    }
    assert!(
        results[3].lines().any(|line| line.trim() == "1"),
        "{}",
        results[3]
    );
    assert!(!lab.path("m").exists());
}

#[test]
fn an_allow_rule_looks_past_harmless_variables_only() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "permissions: [{tool: Bash, action: allow, matches: {cmd: 'cargo test *'}}]",
    );
    let lines = [
        "NO_COLOR=1 cargo test",
        "PATH=. cargo test",
        "LD_PRELOAD=./a.so cargo test",
        "PATH=.; cargo test",
    ];
    assert_eq!(
        lines.map(|line| verdict(&lab, &["--trust", "solo", "bash", line])),
        ["allow", "ask", "ask", "ask"]
    );
}

#[test]
fn the_reason_names_the_part_of_a_line_that_no_rule_allows() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "permissions: [{tool: Bash, action: allow, matches: {cmd: 'ls *'}}]",
    );
    for (line, part) in [
        ("ls; rm a", "`rm a`"),
        ("PATH=. ls", "`PATH=. ls`"),
        ("ls > out.txt", "writing out.txt"),
    ] {
        assert_eq!(
            lab.json(&["explain", "--trust", "solo", "bash", line])["reason"],
            format!("no rule allows {part}")
        );
    }
}

#[test]
fn a_denied_path_is_denied_however_it_is_spelled() {
    let lab = Lab::new();
    let file = lab.write("private/plan.txt", "HIDDEN");
    lab.write("a/keep", "");
    symlink(&file, lab.path("link.txt")).unwrap();
    symlink("private", lab.path("door")).unwrap();
    lab.agent(
        "solo",
        "permissions: [{tool: Read, action: deny, matches: {path: 'private/*'}}, \
         {tool: Bash, action: allow}]",
    );
    let reads = [
        file.to_str().unwrap(),
        "a/../private/plan.txt",
        "link.txt",
        "door/plan.txt",
    ]
    .map(read);
    let lines = [
        "cat link.txt",
        "cat pri*/*",
        "cd a && cat < ../door/plan.txt",
    ]
    .map(bash);
    let search = call("grep", json!({"pattern": "HID"}));
    let (results, _) = run_agent(
        &lab,
        "solo",
        &["--trust"],
        reads.into_iter().chain(lines).chain([search]),
    );
    for result in &results[..7] {
        assert_contains(result, "Read deny private/*");
    }
    assert!(!results[7].contains("HIDDEN"), "{}", results[7]);
}

#[test]
fn a_grandchilds_request_shows_its_chain_and_a_piped_run_refuses_it_at_once() {
    let lab = Lab::new();
    for name in ["chief", "middle"] {
        lab.agent(name, "agents: all");
    }
    lab.agent("worker", "");
    lab.model.script("<<middle>>", [task("worker")]);
    lab.model.script("<<worker>>", [write("x.txt")]);
    let (_, done) = run_agent(&lab, "chief", &["--events"], [task("middle")]);
    let events = done
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let requests: Vec<_> = events
        .filter(|event| event["type"] == "approval_requested")
        .collect();
    assert_eq!(requests.len(), 1);
    assert_eq!(requests[0]["chain"], json!(["chief", "middle", "worker"]));
    assert_contains(&tool_results(&lab, "worker")[0], "nobody is there to ask");
    assert!(!lab.path("x.txt").exists());
}

#[test]
fn a_request_that_nobody_saw_is_not_reported_as_the_users_refusal() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "permissions: [{tool: Bash, action: deny, message: No shell}]",
    );
    let (results, _) = run_agent(&lab, "solo", &[], [write("x.txt"), bash("ls")]);
    assert_contains(&results[0], "nobody is there to ask");
    assert_contains(&results[1], "denied by a rule");
    assert!(
        !results.concat().contains("the user") && !results[0].contains("denied by"),
        "{results:?}"
    );
}

#[test]
fn on_ask_allow_approves_no_guarded_call() {
    let lab = Lab::new();
    lab.write(".env", "HIDDEN");
    lab.agent("solo", "");
    let loaded = [
        ".git/config",
        ".greenroom/settings.yaml",
        ".claude/settings.json",
        ".mcp.json",
        "a.scenario.yaml",
    ];
    let others = [
        read(".env"),
        write("../beside.txt"),
        call("bash", json!({"command": "true", "unsandboxed": true})),
    ];
    let turns = loaded
        .map(write)
        .into_iter()
        .chain(others)
        .chain([write("plain.txt")]);
    let (results, _) = run_agent(&lab, "solo", &["--on-ask", "allow"], turns);
    for result in &results[..8] {
        assert_contains(result, "it needs approval");
    }
    assert_eq!(lab.read("plain.txt"), "written\n");
}

#[test]
fn each_form_of_list_is_read_in_its_own_order() {
    let lab = Lab::new();
    let rule = |action, pattern| {
        format!("{{tool: Bash, action: {action}, matches: {{cmd: '{pattern}'}}}}")
    };
    lab.agent(
        "first",
        &format!(
            "permissions: [{}, {}]",
            rule("allow", "git *"),
            rule("deny", "git push *")
        ),
    );
    lab.write(
        ".opencode/agent/last.md",
        "---\ndescription: L\npermission: {bash: {'git *': allow, 'git push *': ask}}\n---\nL",
    );
    lab.write(
        ".claude/agents/strictest.md",
        "---\nname: strictest\ndescription: S\n---\nS",
    );
    lab.write(
        ".claude/settings.json",
        r#"{"permissions": {"allow": ["Bash(git push:*)"], "deny": ["Bash(git:*)"]}}"#,
    );
    let verdicts = ["first", "last", "strictest"]
        .map(|agent| verdict(&lab, &["--trust", agent, "bash", "git push"]));
    assert_eq!(verdicts, ["allow", "ask", "deny"]);
}

#[test]
fn an_ancestor_passes_on_what_it_denies_and_nothing_that_it_allows() {
    let lab = Lab::new();
    let rules = "[{tool: web_fetch, action: deny}, {tool: Bash, action: allow}, \
                 {tool: Read, action: deny, inherit: false}]";
    lab.agent("chief", &format!("permissions: {rules}"));
    lab.agent("worker", "permissions: [{tool: web_fetch, action: allow}]");
    let calls = [
        ["web_fetch", "https://example.com"],
        ["bash", "ls"],
        ["read_file", "a.txt"],
    ];
    let verdicts = calls.map(|[tool, subject]| {
        verdict(
            &lab,
            &["--trust", "worker", tool, subject, "--via", "chief"],
        )
    });
    assert_eq!(verdicts, ["deny", "ask", "allow"]);
}

#[test]
fn the_approval_module_asks_about_its_words_only() {
    let lab = Lab::new();
    lab.write(
        "~/.config/greenroom/settings.yaml",
        "permissions: [{tool: Bash, action: allow}]",
    );
    lab.agent(
        "solo",
        "hooks: [{module: hooks-approval, config: {patterns: [rm]}}]",
    );
    assert_eq!(
        ["rm a", "cargo fmt; confirm"].map(|line| verdict(&lab, &["solo", "bash", line])),
        ["ask", "allow"]
    );
}

#[test]
fn a_rule_or_hook_that_cannot_be_read_stops_the_run_at_its_line() {
    for keys in [
        "permissions: [{tool: Bash, action: dney}]",
        "permissions: [{tool: Bash, action: deny, match: {cmd: rm}}]",
        "hooks: [{trigger: before_tol, command: 'exit 2'}]",
        "sandbox: {mode: readonly-ish}",
    ] {
        for (agent_keys, settings, place) in [
            (keys, "", "agents/solo.md:4"),
            ("", keys, "settings.yaml:1"),
        ] {
            let lab = Lab::new();
            lab.agent("solo", agent_keys);
            lab.write(".greenroom/settings.yaml", settings);
            let done = lab.run(&["run", "solo", "Go"]);
            assert_eq!(done.code, 2, "{keys}: {done:?}");
            assert_eq!(lab.model.requests("").len(), 0, "{keys}: {done:?}");
            assert_contains(&done.stderr, place);
        }
    }
}

#[test]
fn a_command_can_write_to_its_tmpdir_but_not_through_a_link_in_it() {
    let lab = Lab::new();
    lab.agent("solo", "permissions: [{tool: '*', action: allow}]");
    let lines = [
        "echo KEPT > $TMPDIR/a; ln -s \"$PWD/.greenroom\" $TMPDIR/link",
        "cat < $TMPDIR/a",
        "echo a > $TMPDIR/link/settings.yaml",
    ];
    let (results, _) = run_agent(&lab, "solo", &["--trust"], lines.map(bash));
    assert_contains(&results[1], "KEPT");
    assert_contains(&results[2], "it needs approval");
    assert!(!lab.path(".greenroom/settings.yaml").exists());
}
