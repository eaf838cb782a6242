//! Amplifier: agents, profiles and bundles in `.amplifier`, whose tools come as modules.

use super::document::Node;
use super::spec::{
    AgentFormat, DialectSpec, Files, Inheritance, Keys, Location, Scope, SettingsFiles, Signature,
};
use crate::definition::Builtin::{
    Bash, EditFile, Glob, Grep, ListDir, LoadSkill, ReadFile, Task, Todo, WebFetch, WebSearch,
    WriteFile,
};
use crate::definition::Dialect;
use crate::definition::Kind::{Agent, Profile, Skill};

pub const SPEC: DialectSpec = DialectSpec {
    dialect: Dialect::Amplifier,
    title: "Amplifier",
    files: Files {
        project_dir: ".amplifier",
        user_dir: ".amplifier",
        locations: &[
            Location::user(Agent, ".amplifier/agents", 20),
            Location::project(Agent, ".amplifier/agents", 120),
            Location::project(Skill, ".amplifier/skills", 120),
            Location::user(Skill, ".amplifier/skills", 320),
            Location::project(Profile, ".amplifier/profiles", 120),
            Location::project(Profile, ".amplifier/bundles", 121),
            Location::user(Profile, ".amplifier/profiles", 220),
            Location::user(Profile, ".amplifier/bundles", 221),
        ],
        collections: &[
            (Scope::Project, ".amplifier/collections"),
            (Scope::User, ".amplifier/collections"),
        ],
        settings: SettingsFiles {
            user: Some(".amplifier/settings.yaml"),
            project: &[".amplifier/settings.yaml"],
            local: Some(".amplifier/settings.local.yaml"),
        },
        mcp: SettingsFiles {
            user: Some(".amplifier/mcp.json"),
            project: &[],
            local: None,
        },
        reads_project_collection: true,
        skill_dirs_start_at_project: true,
        ..Files::BASE
    },
    keys: Keys {
        restricting: &["exclude", "extends", "includes"],
        plain: &[
            "model_role",
            "provider_preferences",
            "providers",
            "session",
            "system",
            "meta",
            "profile",
            "bundle",
        ],
        ..Keys::BASE
    },
    tool_names: &[
        ("tool-apply-patch", &[WriteFile, EditFile]),
        ("tool-search", &[Grep, Glob]),
        ("tool-bash", &[Bash]),
        ("tool-web", &[WebFetch, WebSearch]),
        ("tool-todo", &[Todo]),
        ("tool-task", &[Task]),
        ("tool-delegate", &[Task]),
        ("delegate", &[Task]),
        ("tool-skills", &[LoadSkill]),
        ("tool-filesystem", &[ReadFile, WriteFile, EditFile, ListDir]),
    ],
    agents: AgentFormat {
        template: TEMPLATE,
        signature: Some(Signature {
            rank: 10,
            matches: is_typical,
        }),
        named_by_file: true,
        requires_name: true,
        ..AgentFormat::BASE
    },
    inheritance: Inheritance {
        tools_from_ancestor: true,
        tools_are_modules: true,
        ..Inheritance::BASE
    },
    ..DialectSpec::BASE
};

const TEMPLATE: &str = "\
meta:
  name: {name}
  description: {description}
tools:
  - module: tool-filesystem
  - module: tool-search
";

fn is_typical(frontmatter: &Node) -> bool {
    frontmatter.has_any(&["meta", "providers", "session"])
        || frontmatter.value_of("tools")[0].is_object()
}
