//! Claude Code: Markdown agents and skills in `.claude`, and plugins.

use std::time::Duration;

use super::document::Node;
use super::hook_protocol::{Fields, HookProtocol};
use super::spec::{
    AgentFormat, CommandFormat, DialectSpec, Files, Inheritance, InstructionFormat, Keys, Location,
    PluginFormat, PluginPart, Scope, SettingsFiles, Signature,
};
use super::substitution::Substitution;
use crate::definition::Kind::{Agent, Instructions, Prompt, Skill};
use crate::definition::{Builtin, Dialect, Trigger};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Claude,
    title: "Claude Code",
    files: Files {
        project_dir: ".claude",
        user_dir: ".claude",
        user_dir_variable: Some("CLAUDE_CONFIG_DIR"),
        locations: &[
            Location::project(Agent, ".claude/agents", 140),
            Location::user(Agent, ".claude/agents", 240),
            // In Claude Code, the user's skill beats the project's.
            Location::user(Skill, ".claude/skills", 200),
            Location::project(Skill, ".claude/skills", 210),
            Location::user(Prompt, ".claude/commands", 120),
            Location::project(Prompt, ".claude/commands", 121),
            Location::user(Instructions, ".claude/CLAUDE.md", 20).for_own_agents(),
            Location::user(Instructions, ".claude/rules", 21).for_own_agents(),
            Location::project(Instructions, "CLAUDE.md", 120).also_in_subfolders(),
            Location::project(Instructions, ".claude/CLAUDE.md", 121).for_own_agents(),
            Location::project(Instructions, ".claude/rules", 122).for_own_agents(),
            Location::project(Instructions, "CLAUDE.local.md", 123)
                .for_own_agents()
                .also_in_subfolders(),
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
    substitution: Substitution::Claude,
    commands: Some(CommandFormat {
        extension: "md",
        text_key: "",
        fill: None,
    }),
    scoped_instructions: Some(InstructionFormat {
        suffix: ".md",
        paths_key: "paths",
        always_key: None,
        applies_by_default: true,
        reads_unquoted_patterns: true,
    }),
    inheritance: Inheritance {
        settings_apply_once: true,
        settings_warn_own_agents_only: true,
        ..Inheritance::BASE
    },
    finds_grouped_skills: false,
    ..DialectSpec::BASE
};

pub const HOOKS: HookProtocol = HookProtocol {
    events: &[
        ("SessionStart", Trigger::SessionStart),
        ("UserPromptSubmit", Trigger::BeforeAgent),
        ("UserPromptExpansion", Trigger::BeforeCommand),
        ("PreToolUse", Trigger::BeforeTool),
        ("PermissionRequest", Trigger::BeforeApproval),
        ("PostToolUse", Trigger::AfterTool),
        ("PostToolUseFailure", Trigger::ToolFailed),
        ("SubagentStart", Trigger::SubagentStart),
        ("SubagentStop", Trigger::SubagentStop),
        ("PreCompact", Trigger::BeforeCompact),
        ("PostCompact", Trigger::AfterCompact),
        ("Stop", Trigger::AfterAgent),
        ("StopFailure", Trigger::OnError),
        ("SessionEnd", Trigger::SessionEnd),
    ],
    unsupported_guards: &["PostToolBatch", "PreSkillShellCommand", "Elicitation"],
    tools: &[
        (Builtin::ReadFile, &["Read"]),
        (Builtin::WriteFile, &["Write"]),
        (Builtin::EditFile, &["Edit"]),
        (Builtin::ListDir, &["LS"]),
        (Builtin::Glob, &["Glob"]),
        (Builtin::Grep, &["Grep"]),
        (Builtin::Bash, &["Bash"]),
        (Builtin::WebFetch, &["WebFetch"]),
        (Builtin::WebSearch, &["WebSearch"]),
        (Builtin::Todo, &["TodoWrite"]),
        (Builtin::AskUser, &["AskUserQuestion"]),
        (Builtin::Task, &["Agent", "Task"]),
        (Builtin::LoadSkill, &["Skill"]),
    ],
    arguments: &[
        (Builtin::Bash, "unsandboxed", "dangerouslyDisableSandbox"),
        (Builtin::Task, "agent", "subagent_type"),
        (Builtin::Task, "instruction", "prompt"),
        (Builtin::LoadSkill, "skill_name", "skill"),
        (Builtin::LoadSkill, "arguments", "args"),
    ],
    mcp_name: |server, tool| format!("mcp__{server}__{tool}"),
    shell_timeout_in_ms: true,
    hook_timeout_in_ms: false,
    default_timeout: Duration::from_secs(600),
    anchors_matchers: false,
    crash_denies: false,
    exit_2_continues: true,
    fields: Fields::Claude,
};

pub const PLUGINS: PluginFormat = PluginFormat {
    dialect: Dialect::Claude,
    manifest: ".claude-plugin/plugin.json",
    marketplace: ".claude-plugin/marketplace.json",
    hook_file: "hooks/hooks.json",
    server_file: ".mcp.json",
    parts: &[
        PluginPart {
            kind: Agent,
            name: "agents",
            replaces_folder: true,
            takes_only_files: true,
        },
        PluginPart {
            kind: Skill,
            name: "skills",
            replaces_folder: false,
            takes_only_files: false,
        },
        PluginPart {
            kind: Prompt,
            name: "commands",
            replaces_folder: true,
            takes_only_files: false,
        },
    ],
    manifest_keys: &[
        "name",
        "displayName",
        "version",
        "description",
        "author",
        "homepage",
        "repository",
        "license",
        "keywords",
        "agents",
        "skills",
        "commands",
        "hooks",
        "mcpServers",
        "lspServers",
        "outputStyles",
        "userConfig",
        "dependencies",
    ],
    installed: ".claude/plugins/installed_plugins.json",
    known_marketplaces: ".claude/plugins/known_marketplaces.json",
    enabled_key: "enabledPlugins",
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
