//! The one table of frontmatter keys.

use crate::definition::Kind;
use crate::text::nearest;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    /// If it is not valid YAML, it can be taken as plain text.
    Prose,
    /// If it cannot be read, the file must not run.
    Restricts,
    Plain,
}

const PROSE: &[&str] = &["name", "description", "argument-hint"];
const RESTRICTING: &[&str] = &[
    "tools",
    "allowed-tools",
    "disallowedTools",
    "permissions",
    "permission",
    "permissionMode",
    "mode",
    "sandbox",
    "sandbox_mode",
    "hooks",
    "agents",
    "disable-model-invocation",
    "user-invocable",
    "user-invokable",
    "infer",
    "disable",
    "exclude",
    "extends",
    "includes",
];
const PLAIN: &[&str] = &[
    "model",
    "model_role",
    "provider_preferences",
    "providers",
    "session",
    "system",
    "meta",
    "skills",
    "handoffs",
    "mcp",
    "mcpServers",
    "max_turns",
    "steps",
    "maxSteps",
    "timeout",
    "timeout_mins",
    "temperature",
    "effort",
    "reasoningEffort",
    "color",
    "hidden",
    "agent",
    "applyTo",
    "context",
    "aliases",
    "auto-load",
    "version",
    "license",
    "compatibility",
    "metadata",
    "profile",
    "bundle",
];
/// Common in real files, and without effect here. They end a recovered description, and are no misspelling.
const FOREIGN: &[&str] = &[
    "author",
    "category",
    "tags",
    "target",
    "kind",
    "priority",
    "memory",
    "isolation",
    "background",
    "top_p",
    "title",
    "models",
    "provider",
    "modes",
];

/// Whether two spellings are one key: letter case, `-` and `_` do not count.
pub fn same_key(one: &str, other: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        key.bytes()
            .filter(|byte| !matches!(byte, b'-' | b'_'))
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

pub fn class(key: &str) -> Option<Class> {
    let tables = [
        (PROSE, Class::Prose),
        (RESTRICTING, Class::Restricts),
        (PLAIN, Class::Plain),
        (FOREIGN, Class::Plain),
    ];
    tables
        .iter()
        .find(|(keys, _)| keys.iter().any(|known| same_key(known, key)))
        .map(|(_, class)| *class)
}

/// The known key of which an unknown one is a misspelling.
pub fn near_miss(key: &str) -> Option<&'static str> {
    let found = nearest(key, PROSE.iter().chain(RESTRICTING).chain(PLAIN).copied())
        .filter(|_| class(key).is_none());
    // Among words of four letters, too many are one letter apart.
    found.filter(|known| {
        key.len().max(known.len()) > 4
            || key.starts_with(&known[..1]) && key.len() == 4 && *known == "name"
    })
}

/// The keys that the editor offers.
pub fn offered_keys(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Agent => &[
            "name",
            "description",
            "tools",
            "model",
            "agents",
            "skills",
            "handoffs",
            "permissions",
            "sandbox",
            "mcp",
            "hooks",
            "max_turns",
            "timeout",
            "temperature",
            "user-invocable",
            "disable-model-invocation",
        ],
        Kind::Skill => &[
            "name",
            "description",
            "argument-hint",
            "aliases",
            "allowed-tools",
            "context",
            "agent",
            "model",
            "model_role",
            "auto-load",
            "hooks",
            "user-invocable",
            "disable-model-invocation",
            "version",
            "license",
        ],
        Kind::Prompt => &["description", "agent", "tools", "model", "argument-hint"],
        Kind::Instructions => &["description", "applyTo"],
        Kind::Profile => &[
            "profile",
            "session",
            "providers",
            "tools",
            "hooks",
            "agents",
            "exclude",
        ],
        Kind::Bundle => &[
            "bundle",
            "includes",
            "context",
            "session",
            "providers",
            "tools",
            "hooks",
            "agents",
        ],
    }
}
