//! Reads the agents under `agent` in OpenCode's JSON configuration.

use super::agent::read_common_keys;
use super::reader::Reader;
use crate::definition::{Agent, Origin};
use crate::dialect::document::{Document, Node};
use crate::dialect::{Parsed, opencode};

/// Reads the agents that a configuration defines. Its syntax errors are reported with the settings.
pub fn json_agents(text: &str, origin: &Origin) -> Vec<Parsed<Agent>> {
    let Ok(document) = Document::parse(text, origin) else {
        return Vec::new();
    };
    let Some(tables) = document.root().get("agent") else {
        return Vec::new();
    };
    let mut agents = Vec::new();
    for table in tables.entries().unwrap_or_default() {
        // Any other entry only configures an agent that is built in, or that has its own file.
        if table.has_any(&["prompt", "description"]) {
            agents.push(read_agent(table));
        }
    }
    agents
}

fn read_agent(table: Node) -> Parsed<Agent> {
    let name = table.key.to_owned();
    let mut reader = Reader::new(table);
    let mut prompt = reader
        .read("prompt", Node::located_text)
        .unwrap_or_else(|| reader.origin().locate(String::new()));
    // As a mention, a file that the prompt includes is watched, linted and checked for trust.
    prompt.value = prompt.value.trim().replace("{file:", "@{");

    let mut agent = read_common_keys(&mut reader, opencode::SPEC.dialect, prompt);
    agent.name = name;
    agent.description = reader.required_description();
    reader.finish(agent)
}
