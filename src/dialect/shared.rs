//! The folders, keys and tool names that belong to no single dialect.

use super::spec::{Keys, Location};
use crate::definition::Builtin::{self, Bash, EditFile, Glob, ListDir, ReadFile, Todo, WriteFile};
use crate::definition::Kind::{Agent, Instructions, Skill};

/// The folders that, besides those of the dialects, make the folder around them a project.
pub const PROJECT_DIRS: &[&str] = &[".agents"];

pub const LOCATIONS: &[Location] = &[
    Location::project(Agent, "agents", 190),
    Location::project(Skill, ".agents/skills", 140),
    Location::project(Skill, ".agent/skills", 141),
    Location::project(Skill, "skills", 190),
    Location::user(Skill, ".agents/skills", 330),
    Location::project(Instructions, "AGENTS.md", 110).also_in_subfolders(),
];

pub const KEYS: Keys = Keys {
    restricting: &[],
    // These are from the Agent Skills format.
    plain: &["version", "license", "compatibility", "metadata"],
    // These are common in real files.
    ignored: &[
        "author", "category", "tags", "priority", "title", "models", "provider", "modes",
    ],
};

/// The keys that describe a definition to people, and are not meant to do anything.
pub const DESCRIPTIVE_KEYS: &[&str] = &[
    "version", "license", "metadata", "author", "category", "tags", "title",
];

/// Tool names that are seen in real files.
pub const TOOL_NAMES: &[(&str, &[Builtin])] = &[
    ("find_files", &[Glob]),
    ("str_replace", &[EditFile]),
    ("terminal", &[Bash]),
    ("todos", &[Todo]),
    ("filesystem", &[ReadFile, WriteFile, EditFile, ListDir]),
];
