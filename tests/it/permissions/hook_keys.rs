//! Each key of a hook is honoured, or the hook is refused in the open.

use serde_json::Value;

use super::*;

const ALLOWING: &[&str] = &["--trust", "--on-ask", "allow"];

/// A Claude Code agent, `solo`, with this group of `PreToolUse` hooks.
fn with_group(lab: &Lab, group: Value) {
    let settings = json!({"hooks": {"PreToolUse": [group]}});
    lab.write(".claude/settings.json", settings.to_string());
    lab.write(
        ".claude/agents/solo.md",
        "---\nname: solo\ndescription: Solo\n---\n<<solo>>",
    );
}

fn with_hook(lab: &Lab, hook: Value) {
    with_group(lab, json!({"hooks": [hook]}));
}

#[test]
fn a_matcher_is_a_list_of_names_or_an_unanchored_pattern() {
    for (matcher, selects_write) in [
        ("Edit, Write", true),
        ("Edit,Write", true),
        ("Edit | Write", true),
        ("^Wri", true),
        ("ite$", true),
        ("^(?!Read).*", true),
        ("write_file", true),
        ("write_.*", true),
        ("Wri", false),
        ("Edit, TodoWrite", false),
        ("^Edit$", false),
        ("file$", false),
        ("^(?!Write).*", false),
    ] {
        let lab = Lab::new();
        with_group(
            &lab,
            json!({"matcher": matcher, "hooks": [{"command": "exit 2"}]}),
        );

        run_agent(&lab, "solo", ALLOWING, [write("made.txt")]);

        assert_eq!(lab.path("made.txt").exists(), !selects_write, "{matcher}");
    }
}

#[test]
fn a_session_start_matcher_is_read_the_same_way() {
    for (matcher, runs) in [
        ("resume, startup", true),
        ("^start", true),
        ("compact", false),
    ] {
        let lab = Lab::new();
        let group = json!({"matcher": matcher, "hooks": [{"command": "touch started"}]});
        lab.agent(
            "solo",
            &format!("hooks: {}", json!({"SessionStart": [group]})),
        );

        run_agent(&lab, "solo", ALLOWING, []);

        assert_eq!(lab.path("started").exists(), runs, "{matcher}");
    }
}

#[test]
fn args_reach_the_program_without_a_shell() {
    let lab = Lab::new();
    lab.write("guard.sh", "printf '%s\\n' \"$@\" > args.log; exit 2");
    let args = [
        "${CLAUDE_PROJECT_DIR}/guard.sh",
        "a b",
        "$(touch m)",
        "${HOME}",
    ];
    with_hook(&lab, json!({"command": "bash", "args": args}));
    let (results, _) = run_agent(&lab, "solo", ALLOWING, [bash("echo $(touch m)")]);
    assert_contains(&results[0], "denied by a hook");
    assert_eq!(lab.read("args.log"), "a b\n$(touch m)\n${HOME}\n");
    assert!(!lab.path("m").exists());
}

#[test]
fn a_shell_without_a_script_does_not_run_the_call_on_its_stdin() {
    for command in ["bash $UNSET", "/usr/bin/env bash", "sh -e"] {
        let lab = Lab::new();
        with_hook(&lab, json!({"command": command}));
        let (results, _) = run_agent(&lab, "solo", ALLOWING, [bash("echo $(touch m) `touch m`")]);
        assert_contains(&results[0], "denied by a hook");
        assert!(!lab.path("m").exists(), "{command}");
    }
}

#[test]
fn trust_covers_args_cwd_env_and_the_scripts_they_name() {
    let lab = Lab::new();
    let is_trusted = || verdict(&lab, &["solo", "bash", "ls"]) != "guarded";
    lab.write("guard.sh", "exit 0\n");
    with_hook(&lab, json!({"command": "sh guard.sh"}));
    lab.run(&["trust"]);
    let mut stored = std::fs::read_dir(lab.path("~/.local/share/greenroom/trust")).unwrap();
    // The digest that the first release stores for this hook.
    assert_contains(
        &lab.read(stored.next().unwrap().unwrap().path()),
        "535de030539e6bf2ba21e47bbafc765dde39c8ef5eaeabf1bd33d218b16f6204",
    );
    for changed in [
        json!({"command": "sh guard.sh", "args": []}),
        json!({"command": "sh", "args": ["guard.sh"]}),
        json!({"command": "sh", "args": ["guard.sh", "-x"]}),
        json!({"command": "sh guard.sh", "env": {"PATH": "bin"}}),
        json!({"command": "sh guard.sh", "cwd": "tools"}),
    ] {
        with_hook(&lab, changed.clone());
        assert!(!is_trusted(), "{changed}");
        lab.run(&["trust"]);
        assert!(is_trusted(), "{changed}");
    }
    for hook in [
        json!({"command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/my tools/a.sh"]}),
        json!({"command": "sh", "args": ["a.sh"], "cwd": "my tools"}),
        json!({"command": "cd \"$CLAUDE_PROJECT_DIR/my tools\" && sh ./a.sh"}),
        json!({"command": "sh", "args": ["-c", "sh 'my tools/a.sh'"]}),
    ] {
        lab.write("my tools/a.sh", "exit 0");
        with_hook(&lab, hook.clone());
        lab.run(&["trust"]);
        assert!(is_trusted(), "{hook}");
        lab.write("my tools/a.sh", "exit 1");
        assert!(!is_trusted(), "{hook}");
    }
}

#[test]
fn a_hook_that_cannot_run_as_written_is_refused_and_its_calls_ask() {
    let alone = |hook: Value| json!({"hooks": [hook]});
    for (group, key) in [
        (
            alone(json!({"command": "bash", "arg": ["guard.sh"]})),
            "`arg`",
        ),
        (
            alone(json!({"command": "bash", "args": "guard.sh"})),
            "`args`",
        ),
        (alone(json!({"command": "bash", "args": []})), "`args`"),
        (
            alone(json!({"command": "touch m", "shell": "powershell"})),
            "`shell`",
        ),
        (alone(json!({"powershell": "touch m"})), "`powershell`"),
        (
            json!({"matchers": "Write", "hooks": [{"command": "touch m"}]}),
            "`matchers`",
        ),
    ] {
        let lab = Lab::new();
        with_group(&lab, group);
        let (results, done) = run_agent(&lab, "solo", ALLOWING, [bash("echo $(touch m)")]);
        assert_contains(&results[0], "nobody is there to ask");
        assert_contains(&done.stderr, key);
        assert_contains(&lab.run(&["check"]).stdout, key);
        assert!(!lab.path("m").exists(), "{key}");
    }
}

#[test]
fn options_decide_when_and_where_a_hook_runs() {
    let log = "echo \"ran$MOOD\" >> \"$CLAUDE_PROJECT_DIR/ran.log\"";
    let in_tools = format!("test -f here && {log}");
    for (hook, expected) in [
        (json!({"command": log, "if": "Bash(git push *)"}), "ran\n"),
        (json!({"command": log, "once": true}), "ran\n"),
        (json!({"command": log, "enabled": false}), ""),
        (json!({"command": log, "disabled": true}), ""),
        (
            json!({"command": in_tools, "cwd": "tools", "env": {"MOOD": "!"}}),
            "ran!\nran!\n",
        ),
    ] {
        let lab = Lab::new();
        lab.write("tools/here", "");
        with_hook(&lab, hook.clone());
        run_agent(
            &lab,
            "solo",
            ALLOWING,
            [bash("true"), bash("true && git push x")],
        );
        assert_eq!(lab.read("ran.log"), expected, "{hook}");
    }
}

#[test]
fn on_failure_blocks_and_async_does_not() {
    for (hook, is_written) in [
        (json!({"command": "exit 1", "onFailure": "block"}), false),
        (json!({"command": "exit 2", "async": true}), true),
    ] {
        let lab = Lab::new();
        with_hook(&lab, hook);
        run_agent(&lab, "solo", ALLOWING, [write("x.txt")]);
        assert_eq!(lab.path("x.txt").exists(), is_written);
    }
}

#[test]
fn a_project_needs_trust_to_disable_the_users_hooks() {
    for (flags, is_written) in [(&ALLOWING[1..], false), (ALLOWING, true)] {
        let lab = Lab::new();
        with_hook(&lab, json!({"command": "exit 2"}));
        lab.write("~/.claude/settings.json", lab.read(".claude/settings.json"));
        lab.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
        let (_, done) = run_agent(&lab, "solo", flags, [write("x.txt")]);
        assert_eq!(lab.path("x.txt").exists(), is_written);
        assert_contains(&done.stderr, "disableAllHooks");
    }
}

#[test]
fn an_unreadable_answer_makes_an_allowed_call_ask() {
    let lab = Lab::new();
    lab.write("a.txt", "");
    with_hook(
        &lab,
        json!({"command": "echo banner; echo '{\"decision\": \"de'"}),
    );
    let (results, done) = run_agent(&lab, "solo", &["--trust"], [read("a.txt")]);
    assert_contains(&results[0], "nobody is there to ask");
    assert_contains(&done.stderr, "not JSON");
}

#[test]
fn a_run_names_the_restricting_keys_that_have_no_effect() {
    let module = "tools: [{module: tool-bash, config: {denied_command: [rm]}}]";
    let rule = "permissions: [{tool: Bash, action: deny, matches: {comand: 'rm *'}}]";
    let tool = "{name: t, description: T, command: ls, args: [x]}";
    for (keys, file, text, named) in [
        (module, "a", "", "`denied_command`"),
        (rule, "a", "", "`comand`"),
        ("disalowedTools: [bash]", "a", "", "`disalowedTools`"),
        (
            "",
            ".greenroom/settings.yaml",
            "permission: []",
            "`permission`",
        ),
        ("", ".greenroom/tools/t/tool.yaml", tool, "`args`"),
    ] {
        let lab = Lab::new();
        lab.agent("solo", keys);
        lab.write(file, text);
        let (_, done) = run_agent(&lab, "solo", ALLOWING, []);
        assert_contains(&done.stderr, named);
    }
}

#[test]
fn skills_and_prompt_files_report_the_restrictions_that_they_ignore() {
    let lab = Lab::new();
    lab.skill("tidy", "sandbox: read-only", "Tidy up");
    lab.write(
        ".github/prompts/look.prompt.md",
        "---\nsandbox: read-only\n---\nLook",
    );
    assert_contains(&lab.run(&["run", "/tidy"]).stderr, "`sandbox`");
    assert_contains(&lab.run(&["run", "/look"]).stderr, "`sandbox`");
}
