//! Gemini CLI: Markdown agents and skills, and TOML commands, in `.gemini`.

use std::time::Duration;

use super::document::{Node, ValueError};
use super::hook_protocol::{Fields, HookProtocol};
use super::spec::{
    AgentFormat, CommandFormat, DialectSpec, Files, Inheritance, Keys, Location, SettingsFiles,
    Signature,
};
use super::substitution::{Arguments, Piece};
use crate::definition::Kind::{Agent, Instructions, Prompt, Skill};
use crate::definition::{Builtin, Dialect, Trigger};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Gemini,
    title: "Gemini CLI",
    files: Files {
        project_dir: ".gemini",
        user_dir: ".gemini",
        locations: &[
            Location::project(Agent, ".gemini/agents", 160),
            Location::user(Agent, ".gemini/agents", 260),
            Location::project(Skill, ".gemini/skills", 170),
            Location::user(Skill, ".gemini/skills", 370),
            Location::project(Prompt, ".gemini/commands", 160),
            Location::user(Prompt, ".gemini/commands", 260),
            Location::user(Instructions, ".gemini/GEMINI.md", 60).for_own_agents(),
            Location::project(Instructions, "GEMINI.md", 160)
                .for_own_agents()
                .also_in_subfolders(),
        ],
        settings: SettingsFiles::shared(".gemini/settings.json", &[".gemini/settings.json"]),
        rules: SettingsFiles::shared(".gemini/policies", &[".gemini/policies"]),
        reads_shared_skills: true,
        ..Files::BASE
    },
    keys: Keys {
        plain: &["timeout_mins"],
        ignored: &["kind"],
        ..Keys::BASE
    },
    tool_names: &[
        ("read_file", &[Builtin::ReadFile]),
        ("read_many_files", &[Builtin::ReadFile]),
        ("write_file", &[Builtin::WriteFile]),
        ("replace", &[Builtin::EditFile]),
        ("list_directory", &[Builtin::ListDir]),
        ("glob", &[Builtin::Glob]),
        ("grep_search", &[Builtin::Grep]),
        ("search_file_content", &[Builtin::Grep]),
        ("run_shell_command", &[Builtin::Bash]),
        ("web_fetch", &[Builtin::WebFetch]),
        ("google_web_search", &[Builtin::WebSearch]),
        ("write_todos", &[Builtin::Todo]),
        ("activate_skill", &[Builtin::LoadSkill]),
    ],
    agents: AgentFormat {
        template: TEMPLATE,
        signature: Some(Signature {
            rank: 30,
            matches: is_typical,
        }),
        requires_name: true,
        refusals,
        ..AgentFormat::BASE
    },
    has_bare_variables: true,
    commands: Some(CommandFormat {
        extension: "toml",
        text_key: "prompt",
        fill: Some(fill_command),
    }),
    inheritance: Inheritance {
        settings_apply_once: true,
        settings_warn_own_agents_only: true,
        nested_delegation: false,
        ..Inheritance::BASE
    },
    ..DialectSpec::BASE
};

pub const HOOKS: HookProtocol = HookProtocol {
    events: &[
        ("SessionStart", Trigger::SessionStart),
        ("BeforeAgent", Trigger::BeforeAgent),
        ("BeforeTool", Trigger::BeforeTool),
        ("AfterTool", Trigger::AfterTool),
        ("PreCompress", Trigger::BeforeCompact),
        ("AfterAgent", Trigger::AfterAgent),
        ("SessionEnd", Trigger::SessionEnd),
    ],
    unsupported_guards: &["BeforeToolSelection", "BeforeModel", "AfterModel"],
    tools: &[
        (Builtin::ReadFile, &["read_file", "read_many_files"]),
        (Builtin::EditFile, &["replace"]),
        (Builtin::ListDir, &["list_directory"]),
        (Builtin::Grep, &["grep_search", "search_file_content"]),
        (Builtin::Bash, &["run_shell_command"]),
        (Builtin::WebSearch, &["google_web_search"]),
        (Builtin::Todo, &["write_todos"]),
        (Builtin::LoadSkill, &["activate_skill"]),
    ],
    arguments: &[
        (Builtin::ListDir, "path", "dir_path"),
        (Builtin::Glob, "path", "dir_path"),
        (Builtin::Grep, "path", "dir_path"),
        (Builtin::LoadSkill, "skill_name", "name"),
    ],
    mcp_name: |server, tool| format!("mcp_{server}_{tool}"),
    shell_timeout_in_ms: false,
    hook_timeout_in_ms: true,
    default_timeout: Duration::from_secs(60),
    anchors_matchers: false,
    crash_denies: false,
    exit_2_continues: true,
    fields: Fields::Gemini,
};

const TEMPLATE: &str = "\
name: {name}
description: {description}
tools: [read_file, grep_search, glob]
";

fn is_typical(frontmatter: &Node) -> bool {
    let tools = frontmatter.value_of("tools").to_string();
    frontmatter.has_any(&["timeout_mins", "kind"]) || tools.contains("run_shell_command")
}

fn refusals(frontmatter: &Node) -> Vec<ValueError> {
    let Some(node) = frontmatter.get("name") else {
        return Vec::new();
    };
    let name = node.value.as_str().unwrap_or_default().trim();
    if !name.contains(|c: char| c.is_uppercase() || c == ' ') {
        return Vec::new();
    }
    let message = format!("Gemini CLI refuses the name `{name}`");
    vec![node.error(message, "use lower-case letters, digits, `-` and `_`")]
}

/// Fills `{{args}}`, and splits off each `!{shell command}`. In a shell command the arguments are a
/// variable, so that they stay text.
fn fill_command(text: &str, arguments: &Arguments) -> Vec<Piece> {
    const PLACEHOLDER: &str = "{{args}}";

    let mut pieces = Vec::new();
    let mut rest = text;
    let mut line = 0;
    while let Some((before, inside)) = rest.split_once("!{")
        && let Some((command, after)) = split_at_closing_brace(inside)
    {
        pieces.push(Piece::Text(before.replace(PLACEHOLDER, &arguments.whole)));
        line += before.matches('\n').count() as u32;
        let filled = command.trim().replace(PLACEHOLDER, "\"${ARGUMENTS}\"");
        pieces.push(Piece::Command(filled, line));
        line += command.matches('\n').count() as u32;
        rest = after;
    }
    pieces.push(Piece::Text(rest.replace(PLACEHOLDER, &arguments.whole)));
    if !text.contains(PLACEHOLDER) {
        pieces.extend(arguments.as_last_paragraph());
    }
    pieces
}

/// Splits `text` at the first `}` that closes no brace of its own.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    for (offset, character) in text.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth == 0 => return Some((&text[..offset], &text[offset + 1..])),
            '}' => depth -= 1,
            _ => {}
        }
    }
    None
}
