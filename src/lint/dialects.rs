//! The facts about other tools that checks depend on.

use std::path::Path;

use crate::catalog::Listing;
use crate::definition::{Dialect, Origin};
use crate::dialect::{DialectSpec, Document, SPECS};
use crate::disk;

/// Tells whether a handoff may have `name` as its target though no agent has that name. VS Code
/// lets a handoff name one of its own modes.
pub fn is_builtin_handoff_target(dialect: Dialect, name: &str) -> bool {
    DialectSpec::of(dialect).mode(name).is_some()
}

/// Tells whether `name` is one of some tool's built-in subagents, which a skill may run in.
pub fn is_builtin_subagent(name: &str) -> bool {
    let mut builtins = SPECS.iter().flat_map(|spec| spec.agents.builtin_agents);
    builtins.any(|builtin| builtin.eq_ignore_ascii_case(name))
}

/// Tells whether a Markdown link includes its target, as a mention does. That is so in VS Code.
/// In other dialects, links are mostly examples of what the agent should write.
pub fn follows_links(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).follows_file_links
}

/// Tells whether, by the dialect's convention, an agent that only a person can start and that
/// lists its subagents is meant to do nothing but delegate.
pub fn has_orchestrators(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).agents.has_orchestrators
}

/// Returns the name of the dialect's tool if that finds only the skills directly under `skills/`.
pub fn tool_that_misses_nested_skills(dialect: Dialect) -> Option<&'static str> {
    let spec = DialectSpec::of(dialect);
    (!spec.finds_grouped_skills).then_some(spec.title)
}

/// Tells whether the tool's configuration gives an agent its name and description, so that the
/// agent's file needs neither. Codex's `config.toml` does that under `[agents.NAME]`.
pub fn is_named_in_config(listing: &Listing) -> bool {
    if !DialectSpec::of(listing.dialect).agents.named_in_config {
        return false;
    }
    let file = &listing.origin;
    let config_path = file.dir().with_file_name("config.toml");
    let config = Origin::new(config_path, file.owner.clone());
    let text = disk::read_text(&config).unwrap_or_default();
    let Ok(document) = Document::parse(&text, &config) else {
        return false;
    };
    let Some(agents) = document.root().get("agents") else {
        return false;
    };
    agents.entries().unwrap_or_default().iter().any(|agent| {
        let path = agent.value["config_file"].as_str();
        path.is_some_and(|path| Path::new(path).file_name() == file.path.file_name())
    })
}
