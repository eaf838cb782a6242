//! Gemini CLI: Markdown agents and skills, and TOML commands, in `.gemini`.

mod writer;

use std::time::Duration;

use serde_json::Value;

use super::document::{Node, YamlLeniency};
use super::hook_protocol::{Fields, HookProtocol};
use super::host::{
    AgentSkills, Fault, Format, Host, InstructionSource, Keys as HostKeys, Parts, Shape, SkillList,
    Tools, YamlParser, between_fence_lines,
};
use super::spec::{
    AgentFormat, CommandFormat, DialectSpec, Files, Inheritance, Keys, Location, Scope,
    SettingsFiles, Signature,
};
use super::substitution::{Arguments, Piece};
use crate::definition::Kind::{Agent, Instructions, Prompt, Skill};
use crate::definition::{Builtin, Dialect, Trigger};
use crate::text::count_newlines;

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
        signature: Some(Signature {
            rank: 30,
            matches: is_typical,
        }),
        requires_name: true,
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
    host: Some(&HOST),
    writer: writer::WRITER,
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
        (Builtin::Task, &["invoke_agent"]),
    ],
    arguments: &[
        (Builtin::ListDir, "path", "dir_path"),
        (Builtin::Glob, "path", "dir_path"),
        (Builtin::Grep, "path", "dir_path"),
        (Builtin::LoadSkill, "skill_name", "name"),
        (Builtin::Task, "agent", "agent_name"),
        (Builtin::Task, "instruction", "prompt"),
    ],
    mcp_name: |server, tool| format!("mcp_{server}_{tool}"),
    shell_timeout_in_ms: false,
    hook_timeout_in_ms: true,
    default_timeout: Duration::from_secs(60),
    anchors_matchers: false,
    crash_denies: false,
    exit_above_2_denies: true,
    exit_2_continues: true,
    fields: Fields::Gemini,
};

fn is_typical(frontmatter: &Node) -> bool {
    let tools = frontmatter.value_of("tools").to_string();
    frontmatter.has_any(&["timeout_mins", "kind"]) || tools.contains("run_shell_command")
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
        line += count_newlines(before);
        let filled = command.trim().replace(PLACEHOLDER, "\"${ARGUMENTS}\"");
        pieces.push(Piece::Command(filled, line));
        line += count_newlines(command);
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

const HOST: Host = Host {
    dialect: Dialect::Gemini,
    title: "Gemini CLI",
    version: Some("0.72.0"),
    agents: Format {
        folders: &[
            (Scope::Project, ".gemini/agents"),
            (Scope::User, ".gemini/agents"),
        ],
        max_depth: 0,
        skipped_prefix: Some('_'),
        follows_file_links: false,
        split: split_agent,
        keys: &[
            (
                Shape::Matching(is_slug, "lower-case letters, digits, `-` and `_`"),
                &["name"],
            ),
            (Shape::FilledText, &["description"]),
            (Shape::OneOf(&["local"]), &["kind"]),
            (Shape::Text, &["display_name", "model"]),
            (Shape::Number, &["temperature"]),
            (Shape::Count, &["max_turns", "timeout_mins"]),
            (Shape::Map, &["mcp_servers"]),
            (
                Shape::Matching(
                    is_tool_list,
                    "a list of its own tools, such as [read_file, grep_search]",
                ),
                &["tools"],
            ),
        ],
        required_keys: &["name", "description"],
        refuses_unknown_keys: true,
        check_name: |name| match name {
            "generalist" | "codebase_investigator" | "cli_help" => {
                Err("a built-in agent has that name; choose another")
            }
            _ => Ok(()),
        },
        ..Format::AGENTS
    },
    skills: Format {
        folders: &[
            (Scope::Project, ".agents/skills"),
            (Scope::Project, ".gemini/skills"),
            (Scope::User, ".agents/skills"),
            (Scope::User, ".gemini/skills"),
        ],
        max_depth: 1,
        split: split_skill,
        keys: &[(Shape::Text, &["name", "description"])],
        required_keys: &["name", "description"],
        ..Format::SKILLS
    },
    project_agents_need: Some("once you acknowledge it there"),
    tools: Tools {
        has: has_tool,
        ..Tools::BASE
    },
    skill_list: SkillList {
        for_agents: AgentSkills::Never,
        ..SkillList::BASE
    },
    instructions: &[
        InstructionSource::new(Scope::User, ".gemini/GEMINI.md").with_imports(),
        InstructionSource::new(Scope::Project, "GEMINI.md").with_imports(),
    ],
    ..Host::BASE
};

/// Its tools that greenroom has nothing like.
const OTHER_TOOLS: &[&str] = &[
    "ask_user",
    "invoke_agent",
    "complete_task",
    "update_topic",
    "get_internal_docs",
    "enter_plan_mode",
    "exit_plan_mode",
    "read_mcp_resource",
    "list_mcp_resources",
    "tracker_create_task",
    "tracker_update_task",
    "tracker_get_task",
    "tracker_list_tasks",
    "tracker_add_dependency",
    "tracker_visualize",
];

const YAML: YamlParser = YamlParser {
    leniency: YamlLeniency::NONE,
    joins_surrogates: true,
};

fn fences(text: &str) -> Result<(&str, &str), Fault> {
    let text = text.trim_start_matches('\u{feff}');
    let parts = between_fence_lines(text, |line| line.trim_end() == "---");
    parts.ok_or_else(|| Fault::no_frontmatter(text))
}

fn split_agent(text: &str) -> Parts<'_> {
    match fences(text) {
        Ok((yaml, body)) => Parts::strict(YAML.parse(yaml).map(without_remote_keys), body),
        Err(fault) => Parts::strict(Err(fault), text),
    }
}

/// An agent on another machine has an address in place of the usual keys, and needs only a name.
fn without_remote_keys(mut keys: HostKeys) -> HostKeys {
    if keys.contains_key("agent_card_url") || keys.contains_key("agent_card_json") {
        keys.retain(|key, value| {
            let is_remote_kind = key == "kind" && value == "remote";
            !is_remote_kind
                && !matches!(key.as_str(), "agent_card_url" | "agent_card_json" | "auth")
        });
        keys.entry("description").or_insert("A remote agent".into());
    }
    keys
}

/// If YAML gives it no name and description, it looks for lines that start with them.
fn split_skill(text: &str) -> Parts<'_> {
    let (yaml, body) = match fences(text) {
        Ok(parts) => parts,
        Err(fault) => return Parts::strict(Err(fault), text),
    };
    let mut keys = YAML.parse(yaml).unwrap_or_default();
    for key in ["name", "description"] {
        if keys.get(key).is_some_and(Value::is_string) {
            continue;
        }
        if let Some(text) = text_after_key(yaml, key) {
            keys.insert(key.to_owned(), text.into());
        }
    }
    Parts::strict(Ok(keys), body)
}

/// Returns the rest of the line that starts with `key:`, and the indented lines below it.
fn text_after_key(yaml: &str, key: &str) -> Option<String> {
    let mut lines = yaml.lines();
    let (start, first) = lines.find_map(|line| {
        let pair = line.split_once(':');
        pair.filter(|(start, _)| start.trim().eq_ignore_ascii_case(key))
    })?;
    let mut text = first.trim().trim_start_matches(['|', '>', '-']).to_owned();
    if key == "description" && start == start.trim_start() {
        for line in lines.take_while(|line| line.starts_with([' ', '\t'])) {
            text = format!("{text} {}", line.trim());
        }
    }
    Some(text.trim().trim_matches(['"', '\'']).to_owned())
}

fn is_slug(value: &Value) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    let name = value.as_str().unwrap_or_default();
    !name.is_empty() && name.chars().all(is_allowed)
}

fn is_tool_list(value: &Value) -> bool {
    let is_tool = |item: &Value| item.as_str().is_some_and(has_tool);
    value
        .as_array()
        .is_some_and(|items| items.iter().all(is_tool))
}

/// A server's tool is `mcp_SERVER_TOOL`.
fn has_tool(name: &str) -> bool {
    let is_part = |part: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c);
        !part.trim_matches('_').is_empty() && part.chars().all(is_allowed)
    };
    if let Some((server, tool)) = name
        .strip_prefix("mcp_")
        .and_then(|rest| rest.split_once('_'))
    {
        return is_part(server) && (tool == "*" || is_part(tool));
    }
    matches!(name, "*" | "mcp_*")
        || name.starts_with("discovered_tool_")
        || OTHER_TOOLS.contains(&name)
        || SPEC.tool_names.iter().any(|(known, _)| *known == name)
}
