//! The facts about other tools that checks depend on.

use std::path::Path;

use crate::catalog::Listing;
use crate::definition::{Dialect, Origin};
use crate::dialect::Sheet;
use crate::disk;

/// Tells whether a handoff may have `name` as its target though no agent has that name. VS Code
/// lets a handoff name one of its own modes.
pub fn is_builtin_handoff_target(dialect: Dialect, name: &str) -> bool {
    const VS_CODE_MODES: [&str; 4] = ["agent", "ask", "edit", "plan"];
    dialect == Dialect::Copilot && VS_CODE_MODES.contains(&name.to_lowercase().as_str())
}

/// Tells whether `name` is one of Claude Code's built-in subagents, which a skill may run in.
pub fn is_builtin_subagent(name: &str) -> bool {
    ["explore", "plan", "general-purpose"].contains(&name.to_lowercase().as_str())
}

/// Tells whether a Markdown link includes its target, as a mention does. That is so in VS Code.
/// In other dialects, links are mostly examples of what the agent should write.
pub fn follows_links(dialect: Dialect) -> bool {
    dialect == Dialect::Copilot
}

/// Tells whether, by the dialect's convention, an agent that only a person can start and that
/// lists its subagents is meant to do nothing but delegate.
pub fn has_orchestrators(dialect: Dialect) -> bool {
    dialect == Dialect::Copilot
}

/// Returns the name of the dialect's tool if that finds only the skills directly under `skills/`.
pub fn tool_that_misses_nested_skills(dialect: Dialect) -> Option<&'static str> {
    (dialect == Dialect::Claude).then_some("Claude Code")
}

/// Returns the output limit, in tokens, to assume for a provider's models that are not known.
pub fn default_output_limit(provider: &str) -> Option<u64> {
    (provider == "anthropic").then_some(128_000)
}

/// Tells whether the tool's configuration gives an agent its name and description, so that the
/// agent's file needs neither. Codex's `config.toml` does that under `[agents.NAME]`.
pub fn is_named_in_config(listing: &Listing) -> bool {
    if listing.dialect != Dialect::Codex {
        return false;
    }
    let file = &listing.origin;
    let config_path = file.dir().with_file_name("config.toml");
    let config = Origin::new(config_path, file.owner.clone());
    let text = disk::read_text(&config).unwrap_or_default();
    let Ok(document) = Sheet::parse(&text, &config) else {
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
