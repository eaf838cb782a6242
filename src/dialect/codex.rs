//! Codex: one TOML file for each agent, and skills, in `.codex`.

use super::spec::{AgentFormat, DialectSpec, Files, Keys, Location, TomlFormat};
use crate::definition::Kind::{Agent, Skill};
use crate::definition::{Builtin, Dialect};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Codex,
    title: "Codex",
    files: Files {
        project_dir: ".codex",
        user_dir: ".codex",
        locations: &[
            Location::project(Agent, ".codex/agents", 170),
            Location::user(Agent, ".codex/agents", 270),
            Location::project(Skill, ".codex/skills", 180),
            Location::user(Skill, ".codex/skills", 380),
        ],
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
    ..DialectSpec::BASE
};

pub const TOML_FORMAT: TomlFormat = TomlFormat {
    instruction_key: "developer_instructions",
    list_key: None,
    // Codex has a `[tools]` table and a `permissions` profile with other meanings.
    has_tool_rules: false,
    default_limits: None,
};

const TEMPLATE: &str = r#"name = "{name}"
description = "{description}"
"#;
