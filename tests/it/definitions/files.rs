//! Agent and skill files as people really write them: with invalid YAML, odd line endings, links
//! and other tools' keys. Each either loads as its author meant it, or is reported with the cause.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{NO_FINDINGS, assert_exits_with, entry, findings, items, strings_at};
use crate::support::Lab;

const SKILL_PATH: &str = ".agents/skills/ship/SKILL.md";

/// Returns the text of the skill `ship`, with `keys` from line 3 on.
fn skill_file(keys: &str) -> String {
    format!("---\nname: ship\n{keys}\n---\nGo\n")
}

#[test]
fn a_manual_skill_with_invalid_yaml_stays_hidden_from_the_model() {
    let lab = Lab::new();
    let keys = "description: Ships it\nto production\ndisable-model-invocation: true";
    lab.write(SKILL_PATH, skill_file(keys));

    let diagnostic = &lab.json(&["check"])["diagnostics"][0];
    assert_eq!(diagnostic["code"], "invalid-yaml");
    assert!(diagnostic["line"].as_u64() >= Some(4), "{diagnostic}");
    assert!(diagnostic["column"].as_u64() >= Some(1), "{diagnostic}");
    let skill = entry(&lab, "skills", "ship");
    assert_eq!(skill["description"], "Ships it\nto production");

    assert_eq!(lab.run(&["run", "hello there"]).code, 0);
    let system_prompt = lab.model.last_request("").system;
    assert!(
        system_prompt.contains("<available_skills>"),
        "{system_prompt}"
    );
    assert!(!system_prompt.contains("Ships it"), "{system_prompt}");
}

#[test]
fn a_folded_description_is_joined() {
    let lab = Lab::new();
    let keys = "description: >-\n  Ships it\n  at once";
    lab.write(SKILL_PATH, skill_file(keys));

    let skill = entry(&lab, "skills", "ship");
    assert_eq!(skill["description"], "Ships it at once");
    assert_eq!(findings(&lab, &[]), NO_FINDINGS);
}

#[test]
fn a_colon_in_a_description_is_recovered_and_the_fix_quotes_it() {
    let lab = Lab::new();
    let description = "Ship it. Use when: releasing";
    let unquoted = skill_file(&format!("description: {description}"));
    let quoted = skill_file(&format!("description: \"{description}\""));
    lab.write(SKILL_PATH, unquoted);

    assert_eq!(entry(&lab, "skills", "ship")["description"], description);
    assert_eq!(findings(&lab, &[]), ["invalid-yaml:3"]);
    assert_eq!(lab.run(&["skills", "validate"]).code, 1);

    assert_eq!(lab.run(&["check", "--fix", "--strict"]).code, 0);
    assert_eq!(lab.read(SKILL_PATH), quoted);
}

#[test]
fn a_bracketed_argument_hint_is_text() {
    for (hint, finding) in [
        ("[file] [mode]", "invalid-yaml:4"),
        ("[file]", "not-text:4"),
    ] {
        let lab = Lab::new();
        let path = lab.skill("ship", &format!("argument-hint: {hint}"), "Go");
        assert_eq!(findings(&lab, &[]), [finding]);

        lab.run(&["check", "--fix"]);

        let quoted = format!("argument-hint: \"{hint}\"\n");
        assert!(lab.read(path).contains(&quoted));
    }
}

#[test]
fn line_endings_change_nothing_and_a_fix_keeps_them() {
    let lab = Lab::new();
    let unix = "---\nname: a\ndescription: Use when: asked\ntools: Read\n---\nOne\nTwo\n";
    let windows = unix.replace('\n', "\r\n");
    let mixed = "---\r\nname: a\ndescription: Use when: asked\r\ntools: Read\n---\r\nOne\nTwo\r\n";
    for text in [unix, &windows, mixed] {
        let path = lab.write(".claude/agents/a.md", text);
        let agent = lab.json(&["agents", "show", "a"]);
        assert_eq!(agent["tools"], json!(["read_file", "load_skill"]));
        assert_eq!(agent["instruction"], "One\nTwo");

        lab.run(&["check", "--fix"]);

        let quoted = text.replace("Use when: asked", "\"Use when: asked\"");
        assert_eq!(lab.read(path), quoted);
    }
}

#[test]
fn a_byte_order_mark_loads_with_a_warning() {
    let lab = Lab::new();
    let text = skill_file("description: Ships");
    lab.write(SKILL_PATH, format!("\u{feff}{text}"));

    assert_eq!(entry(&lab, "skills", "ship")["description"], "Ships");
    assert_eq!(findings(&lab, &[]), ["byte-order-mark:1"]);
}

#[test]
fn links_are_followed_dangling_ones_reported_and_cycles_skipped() {
    let lab = Lab::new();
    let target = lab.write("store/a.md", "---\nname: a\ndescription: Linked\n---\nGo\n");
    std::fs::create_dir_all(lab.path("skills/a")).unwrap();
    symlink("../../store/a.md", lab.path("skills/a/SKILL.md")).unwrap();
    symlink("nowhere", lab.path("skills/gone")).unwrap();
    symlink(".", lab.path("skills/loop")).unwrap();

    let report = lab.json(&["check"]);

    assert_eq!(strings_at(&report["files"], "description"), ["Linked"]);
    assert_eq!(findings(&lab, &[]), ["dangling-link:1"]);
    assert_exits_with(&lab, &["skills", "show", "a"], 0, target.to_str().unwrap());
}

#[test]
fn a_skill_in_a_grouping_folder_loads_with_a_warning_about_claude_code() {
    let lab = Lab::new();
    let skill = "---\nname: forms\ndescription: Forms\n---\nGo\n";
    lab.write(".claude/skills/web/forms/SKILL.md", skill);

    let report = lab.run(&["check"]).stdout;

    assert!(report.contains("Claude Code does not load this file: it is in a grouping folder"));
    assert_eq!(entry(&lab, "skills", "forms")["status"], "warning");
}

#[test]
fn a_foreign_or_broken_agent_does_not_affect_the_others() {
    let lab = Lab::new();
    lab.agent("good", "");
    lab.agent("foreign", "color: green\ntools: Read, Grep");
    lab.agent("broken", "tools: [Read");

    for (name, status, exit_code) in [
        ("good", "ok", 0),
        ("foreign", "ok", 0),
        ("broken", "broken", 2),
    ] {
        assert_eq!(entry(&lab, "agents", name)["status"], status, "{name}");
        assert_eq!(lab.run(&["run", name, "go"]).code, exit_code, "{name}");
    }
}

#[test]
fn a_personal_skill_that_shadows_the_projects_is_reported() {
    let lab = Lab::new();
    let skill = |body| format!("---\nname: release\ndescription: Releases\n---\n{body}\n");
    let personal = lab.write("~/.claude/skills/release/SKILL.md", skill("Mine"));
    lab.write(".claude/skills/release/SKILL.md", skill("Ours"));

    let selected = lab.json(&["skills", "show", "release"]);
    let report = lab.json(&["check"]);

    assert_eq!(selected["instruction"], "Mine");
    assert_eq!(report["files"][0]["shadowedBy"], personal.to_str().unwrap());
    assert_eq!(findings(&lab, &[]), ["shadowed:1"]);
}

#[test]
fn frontmatter_under_a_heading_or_a_code_fence_keeps_its_restrictions() {
    let lab = Lab::new();
    for prefix in ["# Reviewer\n\n", "```chatagent\n"] {
        let text = format!("{prefix}---\ndescription: Reviews\ntools: [Grep]\n---\nGo\n");
        lab.write(".github/agents/a.agent.md", text);

        let agent = entry(&lab, "agents", "a");
        assert_eq!(agent["tools"], json!(["grep", "load_skill"]));
        assert_eq!(findings(&lab, &[]), ["host-refuses:1"]);
    }
}

#[test]
fn tool_lists_are_read_as_their_authors_mean_them() {
    let lab = Lab::new();
    lab.agent("inheriting", "tools: inherit");
    lab.agent("spaced", "tools: Read, Bash (git log:*)");
    let explain = |command| lab.json(&["explain", "spaced", "bash", command]);

    assert_eq!(entry(&lab, "agents", "inheriting")["tools"], json!(null));
    assert_eq!(explain("touch x")["action"], "deny");
    assert_ne!(explain("git log")["action"], "deny");
}

#[test]
fn only_documentation_and_manifests_are_skipped_in_an_agents_folder() {
    let lab = Lab::new();
    let agent = "---\ndescription: Writes\n---\nGo\n";
    for file_name in [
        "README.md",
        "readme.zh_CN.md",
        "pyproject.toml",
        "readme_writer.md",
        "readme.agent.md",
    ] {
        lab.write(format!("agents/{file_name}"), agent);
    }

    let report = lab.json(&["check"]);

    let names = strings_at(&report["files"], "name");
    assert_eq!(names, ["readme", "readme_writer"]);
}

#[test]
fn files_past_a_limit_are_refused_with_the_cause() {
    let lab = Lab::new();
    // Each level refers twice to the one before, so the list expands to 2^39 items.
    let mut aliases = String::from("tools:\n  - &a0 Read\n");
    for level in 1..40 {
        let previous = level - 1;
        aliases += &format!("  - &a{level} [*a{previous}, *a{previous}]\n");
    }
    lab.agent("aliased", &aliases);
    lab.agent("deep", &format!("tools: {}", "[".repeat(100_000)));
    lab.agent("large-head", &format!("# {}", "x".repeat(300_000)));
    lab.write(".greenroom/agents/large.md", "x".repeat(3 << 20));
    let latin_1 = b"---\ndescription: caf\xe9\n---\n";
    lab.write(".greenroom/agents/latin.md", latin_1);

    let report = lab.json(&["check"]);

    let expected = [
        "unreadable-restriction",
        "unreadable-restriction",
        "too-large",
        "too-large",
        "not-utf8",
    ];
    assert_eq!(strings_at(&report["diagnostics"], "code"), expected);
}

#[test]
fn recovery_keeps_other_tools_keys_out_of_the_description() {
    let lab = Lab::new();
    let text = skill_file("icon: boat\ndescription:\u{a0}Use when: asked\nkeywords:\n  - sea");
    lab.write(SKILL_PATH, &text);
    let skill = entry(&lab, "skills", "ship");
    assert_eq!(skill["description"], "Use when: asked");

    lab.run(&["check", "--fix"]);

    let quoted = text.replace("\u{a0}Use when: asked", " \"Use when: asked\"");
    assert_eq!(lab.read(SKILL_PATH), quoted);
}

#[test]
fn a_tool_is_removed_however_the_list_is_punctuated() {
    let lab = Lab::new();
    for list in [
        "Bash; Grep",
        "Bash | Grep",
        "Bash，Grep",
        "[“Bash”, “Grep”]",
        "Bash and Grep",
        ">\n  - Bash\n  - Grep",
    ] {
        let keys = format!("tools: Read, Bash, Grep\ndisallowedTools: {list}");
        lab.agent("a", &keys);

        let agent = entry(&lab, "agents", "a");
        assert_eq!(agent["tools"], json!(["read_file", "load_skill"]), "{list}");
        assert_eq!(findings(&lab, &[]), NO_FINDINGS, "{list}");
    }
}

#[test]
fn bare_carriage_returns_break_the_file_instead_of_hiding_its_restrictions() {
    let lab = Lab::new();
    let agent = "---\rname: a\rtools: Read\r---\rGo\r";
    lab.write(".claude/agents/a.md", agent);

    assert_exits_with(&lab, &["run", "a", "go"], 2, "carriage return");
}

#[test]
fn another_frameworks_hook_scripts_break_nothing_unless_they_could_block() {
    let lab = Lab::new();
    lab.agent("flow", "hooks:\n  pre: echo a\n  on_error: echo b");
    lab.agent("guard", "hooks:\n  PreToolUse: ./guard.sh");

    let expected = ["unknown-key:5", "unknown-key:6", "unreadable-restriction:5"];
    assert_eq!(findings(&lab, &[]), expected);
}

#[test]
fn a_recovered_name_is_one_line() {
    let lab = Lab::new();
    lab.write(SKILL_PATH, skill_file("* description: Ships it"));

    assert_eq!(entry(&lab, "skills", "ship")["status"], "warning");
}

#[test]
fn every_template_is_written_where_it_loads_and_has_no_findings() {
    let lab = Lab::new();
    let dialects = [
        "greenroom",
        "claude",
        "copilot",
        "amplifier",
        "opencode",
        "gemini",
        "codex",
        "agentforge",
    ];
    for command in ["agents", "skills"] {
        for dialect in dialects {
            let personal = format!("{dialect}-personal");
            lab.run(&[command, "new", dialect, "--dialect", dialect]);
            lab.run(&[command, "new", &personal, "--dialect", dialect, "--user"]);
        }

        let list = lab.json(&[command, "list"]);
        let created = items(&list)
            .iter()
            .filter(|entry| entry["source"] != "bundled" && entry["status"] == "ok");
        assert_eq!(created.count(), 2 * dialects.len(), "{list}");
    }
}

#[test]
fn the_error_for_a_missing_override_file_names_its_variable() {
    let mut lab = Lab::new();
    let variable = "GREENROOM_AGENT_BUG_HUNTER";
    lab.env.insert(variable.to_owned(), "gone.md".to_owned());

    assert_exits_with(&lab, &["run", "bug-hunter", "go on"], 2, variable);
}
