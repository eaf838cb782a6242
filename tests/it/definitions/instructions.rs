//! Which instruction files an agent gets, their imports, and the folders of a monorepo.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{NO_FINDINGS, entry, findings};
use crate::support::{Lab, call};

const AGENT: &str = "---\nname: clerk\ndescription: Files\n---\nFile it.\n";

/// Returns the upper-case markers, such as `MARK-ONE`, in a text.
fn markers(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_ascii_uppercase() && c != '-');
    let markers = words.filter_map(|word| word.strip_prefix("MARK-"));
    markers.map(str::to_owned).collect()
}

fn prompt_markers(lab: &Lab, arguments: &[&str]) -> Vec<String> {
    markers(&lab.run(&[&["prompt"], arguments].concat()).stdout)
}

#[test]
fn an_agent_gets_the_shared_files_and_those_of_its_own_tool() {
    let lab = Lab::new();
    for tool in ["claude", "gemini", "cursor", "greenroom"] {
        lab.write(format!(".{tool}/agents/clerk.md"), AGENT);
    }
    lab.write("AGENTS.md", "MARK-ALL");
    let users = lab.write("~/.claude/CLAUDE.md", "MARK-USER");
    lab.write("~/.gemini/.keep", "");
    symlink(users, lab.path("~/.gemini/GEMINI.md")).unwrap();
    lab.write("CLAUDE.local.md", "MARK-LOCAL");
    lab.write(".claude/rules/deep/tone.md", "MARK-RULE");
    lab.write(
        ".claude/rules/sql.md",
        "---\npaths: **/*.sql\n---\nMARK-SQL",
    );
    lab.write("GEMINI.md", "MARK-GEMINI");
    lab.write(
        ".cursor/rules/on.mdc",
        "---\nglobs:\nalwaysApply: true\n---\nMARK-ON",
    );
    lab.write(
        ".cursor/rules/ts.mdc",
        "---\nglobs: *.ts,*.tsx\n---\nMARK-TS",
    );

    let of = |agent| prompt_markers(&lab, &[agent]);
    assert_eq!(of("clerk@claude"), ["USER", "ALL", "RULE", "LOCAL"]);
    assert_eq!(of("clerk@gemini"), ["USER", "ALL", "GEMINI"]);
    assert_eq!(of("clerk@cursor"), ["ALL", "ON"]);
    assert_eq!(of("clerk@greenroom"), ["ALL"]);
    assert_eq!(
        findings(&lab, &[".claude/rules", ".cursor/rules"]),
        NO_FINDINGS
    );
}

#[test]
fn a_path_brings_its_rules_and_its_folders_files_once() {
    let lab = Lab::new();
    lab.write(".claude/agents/clerk.md", AGENT);
    lab.write(
        ".claude/rules/sql.md",
        "---\npaths: ['*.sql']\n---\nMARK-SQL",
    );
    lab.write("db/AGENTS.md", "MARK-DB @style.md");
    lab.write("db/style.md", "MARK-STYLE");
    lab.write("style.md", "MARK-NAMESAKE");
    lab.write("db/GEMINI.md", "MARK-GEMINI");
    lab.write("db/old/CLAUDE.md", "MARK-OLD");
    lab.write("db/old/one.sql", "select 1;");
    let read = || call("read_file", json!({"file_path": "db/old/one.sql"}));
    lab.model.script("", [read(), read()]);

    lab.run(&["run", "clerk", "go"]);

    let request = lab.model.last_request("").body.to_string();
    assert_eq!(markers(&request), ["SQL", "STYLE", "DB", "OLD"]);
}

#[test]
fn a_subfolders_file_that_links_out_of_the_project_needs_trust() {
    let lab = Lab::new();
    lab.write("db/one.sql", "select 1;");
    symlink(
        lab.write("~/diary.md", "MARK-DIARY"),
        lab.path("db/AGENTS.md"),
    )
    .unwrap();
    lab.model
        .script("", [call("read_file", json!({"file_path": "db/one.sql"}))]);

    let output = lab.run(&["run", "go"]);

    assert!(!lab.model.last_request("").body.to_string().contains("MARK"));
    assert!(output.stderr.contains("trust"), "{output:?}");
}

#[test]
fn an_import_may_hold_a_space_and_end_at_any_punctuation() {
    let lab = Lab::new();
    let text =
        "见：@a.md，然后 @設計・方針.md。\n@my\\ notes/b.md\n@my\n@x/my notes/b.md\n@./gone.py";
    lab.write("CLAUDE.md", text);
    lab.write("a.md", "MARK-A");
    lab.write("設計・方針.md", "MARK-PLAN");
    lab.write("my notes/b.md", "MARK-B");

    assert_eq!(prompt_markers(&lab, &[]), ["A", "PLAN", "B"]);
    assert_eq!(
        findings(&lab, &[]),
        ["missing-mention:4", "missing-mention:5"]
    );
}

#[test]
fn the_folders_above_a_package_give_theirs_and_the_nearest_wins() {
    let lab = Lab::new();
    lab.write("CLAUDE.md", "MARK-ROOT @rules.md");
    lab.write("rules.md", "MARK-IMPORT");
    lab.write("web/CLAUDE.md", "MARK-WEB");
    lab.write("~/CLAUDE.md", "MARK-OUTSIDE");
    lab.agent("clerk", "");
    let porter = lab.agent("porter", "");
    lab.skill("audit", "", "Audit.");
    let nearest = lab.write("web/.claude/agents/clerk.md", AGENT);

    let path_of = |kind, name| lab.json(&[kind, "show", name, "-C", "web"])["path"].clone();
    assert_eq!(path_of("agents", "clerk"), json!(nearest));
    assert_eq!(path_of("agents", "porter"), json!(porter));
    assert!(path_of("skills", "audit").is_string());
    assert_eq!(
        prompt_markers(&lab, &["-C", "web"]),
        ["IMPORT", "ROOT", "WEB"]
    );
}

#[test]
fn variables_move_a_tools_user_folder() {
    let mut lab = Lab::new();
    lab.write("~/.claude/agents/left.md", AGENT.replace("clerk", "left"));
    let claude = lab.write("~/work/agents/clerk.md", AGENT);
    lab.write("~/work/CLAUDE.md", "MARK-WORK");
    let codex = lab.write("~/cx/agents/scout.toml", "developer_instructions = 'Look.'");
    lab.env.insert("CLAUDE_CONFIG_DIR".into(), "~/work".into());
    lab.env
        .insert("CODEX_HOME".into(), lab.path("~/cx").display().to_string());

    assert_eq!(entry(&lab, "agents", "clerk")["path"], json!(claude));
    assert_eq!(entry(&lab, "agents", "scout")["path"], json!(codex));
    assert_eq!(prompt_markers(&lab, &["clerk"]), ["WORK"]);
    assert_ne!(lab.run(&["agents", "show", "left"]).code, 0);
}

#[test]
fn cursors_readonly_denies_writing() {
    let lab = Lab::new();
    lab.write(
        ".cursor/agents/clerk.md",
        "---\ndescription: Files\nreadonly: true\n---\nGo.",
    );
    lab.write(
        ".cursor/agents/vague.md",
        "---\ndescription: Files\nreadonly: maybe\n---\nGo.",
    );

    assert_eq!(
        lab.json(&["explain", "clerk", "write_file", "a.txt"])["action"],
        "deny"
    );
    assert_eq!(entry(&lab, "agents", "vague")["status"], "broken");
}

#[test]
fn opencode_json_defines_agents_whose_prompt_may_be_a_file() {
    let lab = Lab::new();
    let clerk =
        json!({"description": "Files", "prompt": "{file:./p/clerk.txt}", "tools": {"bash": false}});
    let config = json!({"agent": {"clerk": clerk, "build": {"temperature": 0.1}}});
    lab.write("opencode.json", config.to_string());
    lab.write("p/clerk.txt", "MARK-CLERK");

    assert_eq!(prompt_markers(&lab, &["clerk"]), ["CLERK"]);
    assert_eq!(
        lab.json(&["explain", "clerk", "bash", "ls"])["action"],
        "deny"
    );
    assert_ne!(lab.run(&["agents", "show", "build"]).code, 0);
}
