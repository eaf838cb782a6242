//! Files as people write them.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{entry, findings};
use crate::support::Lab;

const SKILL: &str = ".agents/skills/ship/SKILL.md";

#[test]
fn a_manual_skill_with_invalid_yaml_stays_hidden_from_the_model() {
    let lab = Lab::new();
    lab.write(
        SKILL,
        "---\nname: ship\ndescription: Ships it\nto production\ndisable-model-invocation: true\n---\nGo\n",
    );
    let found = &lab.json(&["check"])["diagnostics"][0];
    assert_eq!(found["code"], "invalid-yaml");
    assert!(
        found["line"].as_u64() >= Some(4) && found["column"].as_u64() >= Some(1),
        "{found}"
    );
    assert_eq!(
        entry(&lab, "skills", "ship")["description"],
        "Ships it\nto production"
    );
    assert_eq!(lab.run(&["run", "hello there"]).code, 0);
    let system = lab.model.last("").system;
    assert!(
        system.contains("<available_skills>") && !system.contains("Ships it"),
        "{system}"
    );
}

#[test]
fn a_folded_description_is_joined() {
    let lab = Lab::new();
    lab.write(
        SKILL,
        "---\nname: ship\ndescription: >-\n  Ships it\n  at once\n---\nGo\n",
    );
    assert_eq!(
        entry(&lab, "skills", "ship")["description"],
        "Ships it at once"
    );
    assert_eq!(findings(&lab, &[]), [""; 0]);
}

#[test]
fn a_colon_in_a_description_is_recovered_and_the_fix_quotes_it() {
    let lab = Lab::new();
    lab.write(
        SKILL,
        "---\nname: ship\ndescription: Ship it. Use when: releasing\n---\nGo\n",
    );
    assert_eq!(
        entry(&lab, "skills", "ship")["description"],
        "Ship it. Use when: releasing"
    );
    assert_eq!(findings(&lab, &[]), ["invalid-yaml:3"]);
    assert_eq!(lab.run(&["skills", "validate"]).code, 1);
    assert_eq!(lab.run(&["check", "--fix", "--strict"]).code, 0);
    assert_eq!(
        lab.read(SKILL),
        "---\nname: ship\ndescription: \"Ship it. Use when: releasing\"\n---\nGo\n"
    );
}

#[test]
fn a_bracketed_argument_hint_is_text() {
    for (hint, code) in [
        ("[file] [mode]", "invalid-yaml:4"),
        ("[file]", "not-text:4"),
    ] {
        let lab = Lab::new();
        let path = lab.skill("ship", &format!("argument-hint: {hint}"), "Go");
        assert_eq!(findings(&lab, &[]), [code]);
        lab.run(&["check", "--fix"]);
        assert!(
            lab.read(path)
                .contains(&format!("argument-hint: \"{hint}\"\n"))
        );
    }
}

#[test]
fn line_ends_change_nothing_and_a_fix_keeps_them() {
    let lab = Lab::new();
    let lines = [
        "---",
        "name: a",
        "description: Use when: asked",
        "tools: Read",
        "---",
        "One",
        "Two",
    ];
    for ends in [["\n", "\n"], ["\r\n", "\r\n"], ["\r\n", "\n"]] {
        let text: String = lines
            .iter()
            .zip(ends.iter().cycle())
            .flat_map(|(line, end)| [*line, *end])
            .collect();
        let path = lab.write(".claude/agents/a.md", &text);
        let shown = lab.json(&["agents", "show", "a"]);
        assert_eq!(
            (&shown["tools"], &shown["instruction"]),
            (&json!(["read_file", "load_skill"]), &json!("One\nTwo"))
        );
        lab.run(&["check", "--fix"]);
        assert_eq!(
            lab.read(path),
            text.replace("Use when: asked", "\"Use when: asked\"")
        );
    }
}

#[test]
fn a_byte_order_mark_loads_with_a_warning() {
    let lab = Lab::new();
    lab.write(
        SKILL,
        "\u{feff}---\nname: ship\ndescription: Ships\n---\nGo\n",
    );
    assert_eq!(entry(&lab, "skills", "ship")["description"], "Ships");
    assert_eq!(findings(&lab, &[]), ["byte-order-mark:1"]);
}

#[test]
fn links_are_followed_dangling_ones_reported_and_cycles_left() {
    let lab = Lab::new();
    let target = lab.write("store/a.md", "---\nname: a\ndescription: Linked\n---\nGo\n");
    std::fs::create_dir_all(lab.path("skills/a")).unwrap();
    symlink("../../store/a.md", lab.path("skills/a/SKILL.md")).unwrap();
    symlink("nowhere", lab.path("skills/gone")).unwrap();
    symlink(".", lab.path("skills/loop")).unwrap();
    let report = lab.json(&["check"]);
    assert_eq!(report["files"].as_array().unwrap().len(), 1);
    assert_eq!(report["files"][0]["description"], "Linked");
    assert_eq!(findings(&lab, &[]), ["dangling-link:1"]);
    let shown = lab.run(&["skills", "show", "a"]).stderr;
    assert!(shown.contains(target.to_str().unwrap()), "{shown}");
}

#[test]
fn a_skill_in_a_grouping_folder_loads_and_claude_codes_limit_is_named() {
    let lab = Lab::new();
    lab.write(
        ".claude/skills/web/forms/SKILL.md",
        "---\nname: forms\ndescription: Forms\n---\nGo\n",
    );
    assert_eq!(entry(&lab, "skills", "forms")["status"], "warning");
    assert!(
        lab.run(&["check"])
            .stdout
            .contains("Claude Code would miss this skill")
    );
}

#[test]
fn a_foreign_or_broken_agent_costs_its_neighbours_nothing() {
    let lab = Lab::new();
    lab.agent("good", "");
    lab.agent("foreign", "color: green\ntools: Read, Grep");
    lab.agent("broken", "tools: [Read");
    let statuses =
        ["good", "foreign", "broken"].map(|name| entry(&lab, "agents", name)["status"].clone());
    assert_eq!(statuses, ["ok", "ok", "broken"]);
    assert_eq!(
        ["good", "foreign", "broken"].map(|name| lab.run(&["run", name, "go"]).code),
        [0, 0, 2]
    );
}

#[test]
fn a_personal_skill_that_replaces_the_projects_is_announced() {
    let lab = Lab::new();
    let text = |body| format!("---\nname: release\ndescription: Releases\n---\n{body}\n");
    let own = lab.write("~/.claude/skills/release/SKILL.md", text("Mine"));
    lab.write(".claude/skills/release/SKILL.md", text("Ours"));
    assert_eq!(
        lab.json(&["skills", "show", "release"])["instruction"],
        "Mine"
    );
    assert_eq!(
        lab.json(&["check"])["files"][0]["shadowedBy"],
        own.to_str().unwrap()
    );
    assert_eq!(findings(&lab, &[]), ["shadowed:1"]);
}

#[test]
fn frontmatter_under_a_heading_or_a_code_fence_keeps_its_restrictions() {
    let lab = Lab::new();
    for above in ["# Reviewer\n\n", "```chatagent\n"] {
        lab.write(
            ".github/agents/a.agent.md",
            format!("{above}---\ndescription: Reviews\ntools: [Grep]\n---\nGo\n"),
        );
        assert_eq!(
            entry(&lab, "agents", "a")["tools"],
            json!(["grep", "load_skill"])
        );
        assert_eq!(findings(&lab, &[]), ["host-refuses:1"]);
    }
}

#[test]
fn tool_lists_are_read_as_their_authors_mean_them() {
    let lab = Lab::new();
    lab.agent("heir", "tools: inherit");
    assert_eq!(entry(&lab, "agents", "heir")["tools"], json!(null));
    lab.agent("spaced", "tools: Read, Bash (git log:*)");
    assert_eq!(
        lab.json(&["explain", "spaced", "bash", "touch x"])["action"],
        "deny"
    );
    assert_ne!(
        lab.json(&["explain", "spaced", "bash", "git log"])["action"],
        "deny"
    );
}

#[test]
fn only_documentation_is_passed_over_among_agents() {
    let lab = Lab::new();
    for name in [
        "README.md",
        "readme.zh_CN.md",
        "pyproject.toml",
        "readme_writer.md",
        "readme.agent.md",
    ] {
        lab.write(
            format!("agents/{name}"),
            "---\ndescription: Writes\n---\nGo\n",
        );
    }
    let files = lab.json(&["check"])["files"].clone();
    let names: Vec<_> = files
        .as_array()
        .unwrap()
        .iter()
        .map(|file| file["name"].clone())
        .collect();
    assert_eq!(names, ["readme", "readme_writer"]);
}

#[test]
fn files_past_a_limit_are_refused_by_name() {
    let lab = Lab::new();
    let aliases: String = (1..40)
        .map(|level| format!("  - &a{level} [*a{0}, *a{0}]\n", level - 1))
        .collect();
    lab.agent("aliased", &format!("tools:\n  - &a0 Read\n{aliases}"));
    lab.agent("deep", &format!("tools: {}", "[".repeat(100_000)));
    lab.agent("large-head", &format!("# {}", "x".repeat(300_000)));
    lab.write(".greenroom/agents/large.md", "x".repeat(3 << 20));
    lab.write(
        ".greenroom/agents/latin.md",
        b"---\ndescription: caf\xe9\n---\n",
    );
    let codes: Vec<_> = findings(&lab, &[])
        .iter()
        .map(|found| found.split(':').next().unwrap().to_owned())
        .collect();
    assert_eq!(
        codes,
        [
            "unreadable-restriction",
            "unreadable-restriction",
            "too-large",
            "too-large",
            "not-utf8"
        ]
    );
}

#[test]
fn recovery_leaves_other_tools_keys_out_of_the_prose() {
    let lab = Lab::new();
    let text = "---\nname: ship\nicon: boat\ndescription:\u{a0}Use when: asked\nkeywords:\n  - sea\n---\nGo\n";
    lab.write(SKILL, text);
    assert_eq!(
        entry(&lab, "skills", "ship")["description"],
        "Use when: asked"
    );
    lab.run(&["check", "--fix"]);
    assert_eq!(
        lab.read(SKILL),
        text.replace("\u{a0}Use when: asked", " \"Use when: asked\"")
    );
}

#[test]
fn a_tool_is_taken_away_however_the_list_is_punctuated() {
    let lab = Lab::new();
    for list in [
        "Bash; Grep",
        "Bash | Grep",
        "Bash，Grep",
        "[“Bash”, “Grep”]",
        "Bash and Grep",
        ">\n  - Bash\n  - Grep",
    ] {
        lab.agent(
            "a",
            &format!("tools: Read, Bash, Grep\ndisallowedTools: {list}"),
        );
        assert_eq!(
            entry(&lab, "agents", "a")["tools"],
            json!(["read_file", "load_skill"]),
            "{list}"
        );
        assert_eq!(findings(&lab, &[]), [""; 0], "{list}");
    }
}

#[test]
fn bare_carriage_returns_break_the_file_instead_of_hiding_its_restrictions() {
    let lab = Lab::new();
    lab.write(
        ".claude/agents/a.md",
        "---\rname: a\rtools: Read\r---\rGo\r",
    );
    let done = lab.run(&["run", "a", "go"]);
    assert!(
        done.code == 2 && done.stderr.contains("carriage return"),
        "{done:?}"
    );
}

#[test]
fn another_frameworks_hook_scripts_break_nothing_unless_they_could_block() {
    let lab = Lab::new();
    lab.agent("flow", "hooks:\n  pre: echo a\n  on_error: echo b");
    lab.agent("guard", "hooks:\n  PreToolUse: ./guard.sh");
    assert_eq!(
        findings(&lab, &[]),
        ["unknown-key:5", "unknown-key:6", "unreadable-restriction:5"]
    );
}

#[test]
fn a_recovered_name_is_one_line() {
    let lab = Lab::new();
    lab.write(SKILL, "---\nname: ship\n* description: Ships it\n---\nGo\n");
    assert_eq!(entry(&lab, "skills", "ship")["status"], "warning");
}

#[test]
fn every_template_is_written_where_it_is_found_and_has_no_finding() {
    let lab = Lab::new();
    for dialect in [
        "greenroom",
        "claude",
        "copilot",
        "amplifier",
        "opencode",
        "gemini",
        "codex",
        "agentforge",
    ] {
        for shelf in ["agents", "skills"] {
            lab.run(&[shelf, "new", dialect, "--dialect", dialect]);
            lab.run(&[
                shelf,
                "new",
                &format!("{dialect}-own"),
                "--dialect",
                dialect,
                "--user",
            ]);
        }
    }
    for shelf in ["agents", "skills"] {
        let all = lab.json(&[shelf, "list"]);
        let made = all
            .as_array()
            .unwrap()
            .iter()
            .filter(|each| each["source"] != "bundled" && each["status"] == "ok");
        assert_eq!(made.count(), 16, "{all}");
    }
}

#[test]
fn an_override_that_names_no_file_names_its_variable() {
    let mut lab = Lab::new();
    lab.env.insert(
        "GREENROOM_AGENT_BUG_HUNTER".to_owned(),
        "gone.md".to_owned(),
    );
    let done = lab.run(&["run", "bug-hunter", "go on"]);
    assert!(
        done.code == 2 && done.stderr.contains("GREENROOM_AGENT_BUG_HUNTER"),
        "{done:?}"
    );
}
