//! Codex: one TOML file for each agent, and skills, in `.codex`.

use super::claude;
use super::hook_protocol::HookProtocol;
use super::spec::{
    AgentFormat, DialectSpec, Files, Inheritance, Keys, Location, SettingsFiles, TomlFormat,
};
use crate::definition::Kind::{Agent, Instructions, Skill};
use crate::definition::{Builtin, Dialect};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Codex,
    title: "Codex",
    files: Files {
        project_dir: ".codex",
        user_dir: ".codex",
        user_dir_variable: Some("CODEX_HOME"),
        locations: &[
            Location::project(Agent, ".codex/agents", 170),
            Location::user(Agent, ".codex/agents", 270),
            Location::project(Skill, ".codex/skills", 180),
            Location::user(Skill, ".codex/skills", 380),
            Location::user(Instructions, ".codex/AGENTS.md", 10).for_own_agents(),
            Location::user(Instructions, ".codex/AGENTS.override.md", 11).for_own_agents(),
            Location::project(Instructions, "AGENTS.override.md", 111)
                .for_own_agents()
                .also_in_subfolders(),
        ],
        settings: SettingsFiles::shared(".codex/config.toml", &[".codex/config.toml"]),
        hooks: SettingsFiles::shared(".codex/hooks.json", &[".codex/hooks.json"]),
        rules: SettingsFiles::shared(".codex/rules", &[".codex/rules"]),
        skill_policy: Some("agents/openai.yaml"),
        reads_shared_skills: true,
        ..Files::BASE
    },
    keys: Keys {
        restricting: &["sandbox_mode"],
        ..Keys::BASE
    },
    tool_names: &[
        ("apply_patch", &[Builtin::WriteFile, Builtin::EditFile]),
        ("shell", &[Builtin::Bash]),
    ],
    agents: AgentFormat {
        extension: "toml",
        template: TEMPLATE,
        toml: Some(TOML_FORMAT),
        named_in_config: true,
        ..AgentFormat::BASE
    },
    inheritance: Inheritance {
        settings_apply_once: true,
        settings_warn_own_agents_only: true,
        ..Inheritance::BASE
    },
    ..DialectSpec::BASE
};

pub const TOML_FORMAT: TomlFormat = TomlFormat {
    instruction_key: "developer_instructions",
    list_key: None,
    // Codex has a `[tools]` table and a `permissions` profile with other meanings.
    has_tool_rules: false,
    default_limits: None,
};

pub const HOOKS: HookProtocol = HookProtocol {
    tools: &[
        (Builtin::Bash, &["Bash"]),
        // A write is no patch here, so a hook is told the name that fits its arguments.
        (Builtin::WriteFile, &["Write", "Edit", "apply_patch"]),
        (Builtin::EditFile, &["Edit", "Write", "apply_patch"]),
        (Builtin::Task, &["spawn_agent", "Agent"]),
    ],
    arguments: &[],
    ..claude::HOOKS
};

const TEMPLATE: &str = r#"name = "{name}"
description = "{description}"
"#;
