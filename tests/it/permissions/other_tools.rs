//! Other tools' rules, modes and lists of servers mean what they mean there.

use serde_json::Value;

use super::*;

fn claude(keys: &str, settings: Value) -> Lab {
    let lab = Lab::new();
    solo_in(&lab, ".claude", keys);
    lab.write(".claude/settings.json", settings.to_string());
    lab
}

/// Checks the verdict, with trust, on each tool and input.
#[track_caller]
fn assert_verdicts(lab: &Lab, cases: &[(&str, &str, &str)]) {
    for (tool, input, expected) in cases {
        let actual = verdict(lab, &["solo", tool, input, "--trust"]);
        assert_eq!(actual, *expected, "{tool} {input}");
    }
}

#[test]
fn claude_codes_restrictions_reach_further_than_its_allow_rules() {
    let allow = [
        "Edit(src/**)",
        "*",
        "mcp__*",
        "mcp__db__*",
        "WebFetch(domain:a.test)",
        "WebFetch(domain:b.*)",
    ];
    let deny = [
        "Read(pay/**)",
        "Read(a/b/**)",
        "Read(*.log)",
        "Read(!ok.log)",
        "*Search",
        "Agent(subagent_type:rogue)",
        "Bash(command:rm *)",
        "Skill(ship *)",
        "mcp__db__drop(scope : all)",
    ];
    let lab = claude("", json!({"permissions": {"allow": allow, "deny": deny}}));
    lab.agent("rogue", "");
    assert_verdicts(
        &lab,
        &[
            ("read_file", "x/pay/june", "deny"),
            ("write_file", "src/pay/june", "deny"),
            ("bash", "echo > pay/june", "deny"),
            ("read_file", "x/a/b/c", "allow"),
            ("read_file", "bad.log", "deny"),
            ("read_file", "ok.log", "allow"),
            ("write_file", "src/a", "allow"),
            ("write_file", "x/src/a", "ask"),
            ("web_search", "x", "deny"),
            ("task", "rogue", "deny"),
            ("bash", "true; rm a", "deny"),
            ("load_skill", "ship", "deny"),
            ("mcp__db__drop", r#"{"scope": "all"}"#, "deny"),
            ("mcp__db__drop", r#"{"scope": "one"}"#, "allow"),
            ("mcp__mail__send", "{}", "ask"),
            ("web_fetch", "https://a.test/", "allow"),
            ("web_fetch", "https://x.a.test/", "ask"),
            ("web_fetch", "https://b.test/", "allow"),
            ("web_fetch", "https://b.c.test/", "ask"),
        ],
    );
    assert_contains(&lab.run(&["check"]).stdout, "Claude Code skips `*`");
}

#[test]
fn the_default_mode_holds_unless_the_agent_has_its_own() {
    for (default, keys, expected) in [
        ("plan", "", "deny"),
        ("dontAsk", "", "deny"),
        ("acceptEdits", "", "allow"),
        ("bypassPermissions", "", "ask"),
        ("plan", "permissionMode: acceptEdits", "allow"),
    ] {
        let lab = claude(keys, json!({"permissions": {"defaultMode": default}}));
        assert_verdicts(&lab, &[("write_file", "a", expected)]);
    }
}

#[test]
fn lifting_the_users_own_restriction_takes_trust() {
    let plan = json!({"permissions": {"defaultMode": "plan"}}).to_string();
    let by_agent = claude("permissionMode: default", json!({}));
    let by_settings = claude("", json!({"permissions": {"defaultMode": "default"}}));
    by_agent.write("~/.claude/settings.json", &plan);
    by_settings.write("~/.claude/settings.json", &plan);
    let opencode = Lab::new();
    solo_in(&opencode, ".opencode", "permission: {edit: ask}");
    opencode.write(
        "~/.config/opencode/opencode.jsonc",
        r#"{"permission": {"edit": "deny"}}"#,
    );

    for lab in [by_agent, by_settings, opencode] {
        assert_eq!(verdict(&lab, &["solo", "write_file", "a"]), "deny");
        assert_verdicts(&lab, &[("write_file", "a", "ask")]);
    }
}

#[test]
fn bypass_mode_can_be_forbidden() {
    let settings = json!({"permissions": {"disableBypassPermissionsMode": "disable"}});
    let lab = claude("permissionMode: bypassPermissions", settings);
    let (results, done) = run_agent(&lab, "solo", &["--trust"], [write("a")]);
    assert_contains(&results[0], "nobody is there to ask");
    assert_contains(&done.stderr, "disables `bypassPermissions`");
}

#[test]
fn a_limit_that_the_sandbox_lacks_makes_commands_ask() {
    let sandbox = json!({"enabled": true, "filesystem": {"denyRead": ["~/notes"]}});
    let lab = claude(
        "",
        json!({"permissions": {"allow": ["Bash"]}, "sandbox": sandbox}),
    );
    let (results, done) = run_agent(&lab, "solo", &["--trust"], [bash("ls")]);
    assert_contains(&results[0], "nobody is there to ask");
    assert_contains(&done.stderr, "`denyRead`");
}

#[test]
fn a_forbidden_server_does_not_start() {
    let name = json!({"serverName": "db"});
    for (settings, starts) in [
        (json!({"deniedMcpServers": [name]}), false),
        (
            json!({"deniedMcpServers": [{"serverCommand": ["touch", "started"]}]}),
            false,
        ),
        (json!({"allowedMcpServers": []}), false),
        (
            json!({"allowedMcpServers": [name, {"serverCommand": ["other"]}]}),
            false,
        ),
        (json!({"allowedMcpServers": [name]}), true),
    ] {
        let lab = claude("", settings.clone());
        let servers = json!({"mcpServers": {"db": {"command": "touch", "args": ["started"]}}});
        lab.write(".mcp.json", servers.to_string());
        let (_, done) = run_agent(&lab, "solo", &["--trust"], []);
        assert_eq!(lab.path("started").exists(), starts, "{settings}");
        assert_eq!(done.stderr.contains("forbids it"), !starts);
    }
}

#[test]
fn an_agent_gets_its_own_tools_servers_with_their_variables() {
    let script = "printenv SEEN > seen";
    let server =
        |value| json!({"db": {"command": "sh", "args": ["-c", script], "env": {"SEEN": value}}});
    let for_opencode = json!({"type": "local", "command": ["sh", "-c", script], "environment": {"SEEN": "{env:HOME}"}});
    let with_file =
        json!({"command": "sh", "args": ["-c", script], "envFile": "${workspaceFolder}/vars"});
    for (folder, file, contents) in [
        (
            ".github",
            ".github/mcp.json",
            json!({"mcpServers": server("${{ secrets.HOME }}")}),
        ),
        (
            ".gemini",
            ".gemini/settings.json",
            json!({"mcpServers": server("$HOME")}),
        ),
        (
            ".opencode",
            "opencode.json",
            json!({"mcp": {"db": for_opencode}}),
        ),
        (
            ".github",
            ".vscode/mcp.json",
            json!({"servers": {"db": with_file}}),
        ),
    ] {
        let lab = Lab::new();
        let home = lab.home.display().to_string();
        solo_in(&lab, folder, "");
        lab.write(file, contents.to_string());
        lab.write("vars", format!("# Note\r\nexport SEEN=\"{home}\"\r\n"));
        run_agent(&lab, "solo", &["--trust"], []);
        assert_eq!(lab.read("seen").trim(), home, "{file}");
    }
}

#[test]
fn opencodes_layers_apply_from_the_users_to_the_agents() {
    let lab = Lab::new();
    let keys = "tools: {db_*: true}\npermission: {edit: {'db/*.sql': deny}, webfetch: deny}";
    solo_in(&lab, ".opencode", keys);
    let user = json!({"permission": {"bash": "deny"}, "tools": {"db_*": false, "mail_*": false}});
    lab.write("~/.config/opencode/opencode.json", user.to_string());
    let for_agent = json!({"permission": {"bash": {"git push *": "deny"}}});
    let project = json!({"permission": {"bash": {"git *": "allow"}}, "agent": {"solo": for_agent}});
    lab.write("opencode.json", project.to_string());
    assert_verdicts(
        &lab,
        &[
            ("bash", "make", "deny"),
            ("bash", "git log", "allow"),
            ("bash", "git push", "deny"),
            ("write_file", "db/old/a.sql", "deny"),
            ("mcp__db__query", "{}", "ask"),
            ("mcp__mail__send", "{}", "deny"),
        ],
    );
    let tools = lab.json(&["agents", "show", "solo"])["tools"].to_string();
    assert!(
        tools.contains("grep") && !tools.contains("web_fetch"),
        "{tools}"
    );
}

#[test]
fn opencodes_write_false_takes_away_editing() {
    let lab = Lab::new();
    solo_in(&lab, ".opencode", "tools: {write: false}");
    assert_verdicts(&lab, &[("edit_file", "a", "deny")]);
}

#[test]
fn edit_is_a_set_in_copilots_agents_and_one_tool_in_claude_codes() {
    for (folder, expected) in [(".github", "ask"), (".claude", "deny")] {
        let lab = Lab::new();
        solo_in(&lab, folder, "tools: [Read, Edit]");
        assert_verdicts(&lab, &[("write_file", "a", expected)]);
    }
}

#[test]
fn geminis_settings_and_policies_restrict() {
    let lab = Lab::new();
    solo_in(&lab, ".gemini", "");
    let settings = json!({"tools": {"exclude": ["run_shell_command(rm)", "WriteFileTool"]}});
    lab.write(".gemini/settings.json", settings.to_string());
    let policy = "[[rule]]\ncommandPrefix = 'git'\ndecision = 'deny'\npriority = 1\n\
        [[rule]]\ncommandPrefix = 'git log'\ndecision = 'allow'\npriority = 2\n\
        [[rule]]\ntoolName = 'read_file'\nargsPattern = 'x'\ndecision = 'deny'\n";
    lab.write("~/.gemini/policies/own.toml", policy);
    assert_verdicts(
        &lab,
        &[
            ("bash", "rm a", "deny"),
            ("write_file", "a", "deny"),
            ("bash", "git push", "deny"),
            ("bash", "git log", "ask"),
            ("read_file", "a", "ask"),
        ],
    );
}

#[test]
fn codexs_sandbox_and_rules_restrict() {
    let lab = Lab::new();
    let agent = "name = 'solo'\ndescription = 'Solo'\ndeveloper_instructions = 'Go'";
    lab.write(".codex/agents/solo.toml", agent);
    lab.write(".codex/config.toml", "sandbox_mode = 'read-only'");
    let rules = "# prefix_rule(pattern=['ls'], decision='forbidden')\n\
        prefix_rule(\n  pattern = [\"git\", [\"push\", \"reset\"]],\n  decision = \"forbidden\",\n)\n\
        prefix_rule(pattern=[\"ls\"], decision=\"allow\")\n\
        prefix_rule(pattern=[tool], decision=\"forbidden\")\n";
    lab.write(".codex/rules/team.rules", rules);
    assert_verdicts(
        &lab,
        &[
            ("write_file", "a", "deny"),
            ("bash", "git reset -q", "deny"),
        ],
    );
    let reason = lab.json(&["explain", "solo", "bash", "ls"])["reason"].to_string();
    assert_contains(&reason, "team.rules:7");
}

#[test]
fn a_skills_variables_and_denials_hold_for_the_turn_and_for_children() {
    let lab = claude("", json!({}));
    let keys = "allowed-tools: Bash(sh ${CLAUDE_SKILL_DIR}/go.sh *)\ndisallowed-tools: Read";
    lab.write(
        ".claude/skills/go/SKILL.md",
        format!("---\ndescription: Go\n{keys}\n---\nGo"),
    );
    let script = lab.write(".claude/skills/go/go.sh", "echo WENT");
    lab.agent("worker", "");
    lab.write("a", "");
    lab.model.script("<<worker>>", [read("a")]);
    let load = call("load_skill", json!({"skill_name": "go"}));
    let run = bash(&format!("sh {}", script.display()));

    let (results, _) = run_agent(
        &lab,
        "solo",
        &["--trust"],
        [load, read("a"), task("worker"), run],
    );

    assert_contains(&results[1], "denied by a rule");
    assert_contains(&tool_results(&lab, "worker")[0], "denied by a rule");
    assert_contains(&results[3], "WENT");
}

#[test]
fn arguments_in_a_skills_command_need_a_rule_and_must_be_plain() {
    for (keys, argument, runs) in [
        ("allowed-tools: Bash(touch *)", "made", true),
        ("", "made", false),
        ("allowed-tools: Bash(touch *)", "x; touch made", false),
    ] {
        let lab = Lab::new();
        let text = format!("---\ndescription: Go\n{keys}\n---\n!`touch $ARGUMENTS`");
        lab.write(".claude/skills/go/SKILL.md", text);
        lab.run(&["run", &format!("/go {argument}"), "--trust"]);
        assert_eq!(lab.path("made").exists(), runs, "{keys} {argument}");
    }
}

#[test]
fn the_model_is_told_when_to_use_a_skill_unless_codex_keeps_it_manual() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let skill = lab.skill("shred", "when_to_use: WHEN-FULL", "Shred");
    assert_contains(&lab.run(&["prompt", "solo"]).stdout, "WHEN-FULL");
    let policy = "policy:\n  allow_implicit_invocation: false\n";
    lab.write(skill.with_file_name("agents/openai.yaml"), policy);
    assert!(!lab.run(&["prompt", "solo"]).stdout.contains("shred"));
}

#[test]
fn a_denial_holds_under_a_capitalised_key_and_beside_another_in_one_string() {
    for permissions in [
        json!({"Deny": ["Bash(touch:*)"]}),
        json!({"deny": ["Bash(rm:*), Bash(touch:*)"]}),
    ] {
        let lab = Lab::new();
        lab.write(
            ".claude/agents/solo.md",
            "---\nname: solo\ndescription: Solo\n---\nWork",
        );
        lab.write(
            ".claude/settings.json",
            json!({"permissions": permissions}).to_string(),
        );
        assert_eq!(
            verdict(&lab, &["solo", "bash", "touch m"]),
            "deny",
            "{permissions}"
        );
    }
}

#[test]
fn each_of_geminis_lists_restricts() {
    let allowed = json!({"tools": {"allowed": ["run_shell_command(git)", "read_file"]}});
    for (settings, tool, input, expected) in [
        (
            json!({"tools": {"confirmationRequired": ["read_file"]}}),
            "read_file",
            "a",
            "ask",
        ),
        (allowed.clone(), "bash", "make", "deny"),
        (allowed.clone(), "bash", "git push", "ask"),
        (allowed, "write_file", "a", "ask"),
        (
            json!({"tools": {"allowed": ["read_file"]}}),
            "bash",
            "make",
            "ask",
        ),
        (
            json!({"tools": {"core": ["read_file"]}}),
            "mcp__db__drop",
            "{}",
            "deny",
        ),
        (
            json!({"tools": {"exclude": ["invoke_agent"]}}),
            "task",
            "solo",
            "deny",
        ),
        (
            json!({"skills": {"disabled": ["ship"]}}),
            "load_skill",
            "ship",
            "deny",
        ),
        (
            json!({"skills": {"enabled": false}}),
            "load_skill",
            "ship",
            "deny",
        ),
    ] {
        let lab = Lab::new();
        solo_in(&lab, ".gemini", "");
        lab.write(".gemini/settings.json", settings.to_string());
        assert_verdicts(&lab, &[(tool, input, expected)]);
    }
}

#[test]
fn geminis_safety_checker_asks_and_its_disabled_agent_does_not_run() {
    let lab = Lab::new();
    solo_in(&lab, ".gemini", "");
    let policy = "[[safety_checker]]\ntoolName = 'read_file'\n\
        [[rule]]\nmcpName = 'db'\ntoolName = 'mcp_db_drop'\ndecision = 'deny'\n";
    lab.write("~/.gemini/policies/own.toml", policy);
    assert_verdicts(
        &lab,
        &[("read_file", "a", "ask"), ("mcp__db__drop", "{}", "deny")],
    );

    let settings = json!({"agents": {"overrides": {"solo": {"enabled": false}}}});
    lab.write(".gemini/settings.json", settings.to_string());
    assert_contains(
        &lab.run(&["run", "solo", "go"]).stderr,
        "disables the agent",
    );
}

#[test]
fn a_gemini_hook_denies_with_text_and_a_status_above_2() {
    for (command, is_written) in [
        ("echo no >&2; exit 3", false),
        ("echo no >&2; exit 1", true),
    ] {
        let lab = Lab::new();
        solo_in(&lab, ".gemini", "");
        let group = json!({"hooks": [{"type": "command", "command": command}]});
        let settings = json!({"hooks": {"BeforeTool": [group]}});
        lab.write(".gemini/settings.json", settings.to_string());
        run_agent(
            &lab,
            "solo",
            &["--trust", "--on-ask", "allow"],
            [write("a")],
        );
        assert_eq!(lab.path("a").exists(), is_written, "{command}");
    }
}

const CODEX_AGENT: &str = "name = 'solo'\ndescription = 'Solo'\ndeveloper_instructions = 'Go'\n";

#[test]
fn codexs_keys_restrict_in_its_configuration_and_in_an_agent() {
    for (keys, tool, expected) in [
        ("web_search = 'disabled'", "web_search", "deny"),
        ("features.shell_tool = false", "bash", "deny"),
        ("default_permissions = ':read-only'", "write_file", "deny"),
        ("default_permissions = ':workspace'", "read_file", "allow"),
        ("default_permissions = 'team'", "read_file", "ask"),
    ] {
        for (in_agent, in_config) in [(keys, ""), ("", keys)] {
            let lab = Lab::new();
            lab.write(
                ".codex/agents/solo.toml",
                format!("{CODEX_AGENT}{in_agent}"),
            );
            lab.write(".codex/config.toml", in_config);
            assert_verdicts(&lab, &[(tool, "a", expected)]);
        }
    }
}

#[test]
fn a_codex_rule_holds_however_its_call_is_written() {
    for (rules, expected) in [
        ("prefix_rule(['rm'], 'forbidden')", "deny"),
        ("prefix_rule(['rm'], decision='forbidden')", "deny"),
        (
            "prefix_rule(pattern=['rm'], justification='See #4', decision='forbidden')",
            "deny",
        ),
        ("prefix_rule(decision='forbidden',pattern=['rm'])", "deny"),
        (
            "prefix_rule(['rm'], 'forbidden'); prefix_rule(['ls'])",
            "deny",
        ),
        (
            "prefix_rule(\n  ['rm'], # it's risky\n  'forbidden',\n)",
            "deny",
        ),
        ("prefix_rule(words, 'forbidden')", "ask"),
        ("prefix_rule(**rule)", "ask"),
        (
            "network_rule(host='a.test', protocol='https', decision='deny')",
            "ask",
        ),
    ] {
        let lab = Lab::new();
        lab.write(".codex/agents/solo.toml", CODEX_AGENT);
        lab.write(".codex/rules/team.rules", rules);
        assert_eq!(
            verdict(&lab, &["solo", "bash", "rm a"]),
            expected,
            "{rules}"
        );
        let reason = lab.json(&["explain", "solo", "bash", "rm a"])["reason"].to_string();
        assert_contains(&reason, "team.rules:1");
    }
}

#[test]
fn the_profile_that_codex_selects_restricts() {
    let profiles = "[profiles.safe]\nsandbox_mode = 'read-only'\n";
    for (selection, expected) in [("profile = 'safe'\n", "deny"), ("", "ask")] {
        let lab = Lab::new();
        lab.write(".codex/agents/solo.toml", CODEX_AGENT);
        lab.write(".codex/config.toml", format!("{selection}{profiles}"));
        assert_verdicts(&lab, &[("write_file", "a", expected)]);
    }
}
