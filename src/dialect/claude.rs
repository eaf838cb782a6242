//! Claude Code: Markdown agents and skills in `.claude`, and plugins.

use super::document::Node;
use super::spec::{
    AgentFormat, DialectSpec, Files, Inheritance, Keys, Location, Scope, SettingsFiles, Signature,
};
use crate::definition::Kind::{Agent, Instructions, Skill};
use crate::definition::{Builtin, Dialect};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Claude,
    title: "Claude Code",
    files: Files {
        project_dir: ".claude",
        user_dir: ".claude",
        locations: &[
            Location::project(Agent, ".claude/agents", 140),
            Location::user(Agent, ".claude/agents", 240),
            // In Claude Code, the user's skill beats the project's.
            Location::user(Skill, ".claude/skills", 200),
            Location::project(Skill, ".claude/skills", 210),
            Location::project(Instructions, "CLAUDE.md", 120),
        ],
        collections: &[(Scope::Project, "plugins")],
        collections_have_profiles: false,
        settings: SettingsFiles {
            user: Some(".claude/settings.json"),
            project: &[".claude/settings.json"],
            local: Some(".claude/settings.local.json"),
        },
        mcp: SettingsFiles {
            user: None,
            project: &[".mcp.json"],
            local: None,
        },
        ..Files::BASE
    },
    keys: Keys {
        restricting: &["allowed-tools", "disallowedTools", "permissionMode"],
        plain: &["mcpServers", "effort", "color"],
        ignored: &["memory", "isolation", "background"],
    },
    tool_names: &[
        ("Read", &[Builtin::ReadFile]),
        ("NotebookRead", &[Builtin::ReadFile]),
        ("Write", &[Builtin::WriteFile]),
        ("Edit", &[Builtin::EditFile]),
        ("MultiEdit", &[Builtin::EditFile]),
        ("LS", &[Builtin::ListDir]),
        ("Glob", &[Builtin::Glob]),
        ("Grep", &[Builtin::Grep]),
        ("Bash", &[Builtin::Bash]),
        ("WebFetch", &[Builtin::WebFetch]),
        ("WebSearch", &[Builtin::WebSearch]),
        ("TodoWrite", &[Builtin::Todo]),
        ("TodoRead", &[Builtin::Todo]),
        ("AskUserQuestion", &[Builtin::AskUser]),
        ("Task", &[Builtin::Task]),
        ("Skill", &[Builtin::LoadSkill]),
    ],
    agents: AgentFormat {
        template: TEMPLATE,
        signature: Some(Signature {
            rank: 40,
            matches: is_typical,
        }),
        requires_name: true,
        builtin_agents: &["explore", "plan", "general-purpose"],
        ..AgentFormat::BASE
    },
    inheritance: Inheritance {
        settings_apply_once: true,
        settings_warn_own_agents_only: true,
        ..Inheritance::BASE
    },
    finds_grouped_skills: false,
    ..DialectSpec::BASE
};

const TEMPLATE: &str = "\
name: {name}
description: {description}
tools: Read, Grep, Glob
";

const MODEL_ALIASES: &[&str] = &["sonnet", "opus", "haiku", "fable", "inherit"];

fn is_typical(frontmatter: &Node) -> bool {
    let tools = frontmatter.value_of("tools");
    let first_tool = tools.as_str().or(tools[0].as_str()).unwrap_or_default();
    let model = frontmatter.value_of("model").as_str().unwrap_or_default();
    frontmatter.has_any(&["color", "disallowedTools", "permissionMode"])
        || first_tool.starts_with(char::is_uppercase)
        || MODEL_ALIASES.contains(&model)
}
