//! Agents in TOML: AgentForge's `[[subagents]]`, and Codex's one file an agent.

use std::time::Duration;

use super::agent::{read_rules, read_tools};
use super::mcp::{refusals, servers};
use super::reader::Reader;
use super::sheet::{Node, Sheet};
use super::{Parsed, stem};
use crate::definition::{Agent, Code, Dialect, Origin};

/// The agents of a file. One that does not parse gives a broken agent for each name that can be seen in it.
pub fn toml_agents(text: &str, origin: &Origin, place: Option<Dialect>) -> Vec<Parsed<Agent>> {
    let is_config = origin.path.ends_with("config.toml");
    let sheet = match Sheet::parse(text, origin) {
        Ok(sheet) => sheet,
        Err(error) => {
            let dialect = place.unwrap_or(if text.contains("goal_prompt") {
                Dialect::AgentForge
            } else {
                Dialect::Codex
            });
            let blocks: Vec<_> = if text.contains("[[subagents]]") || is_config {
                text.split("[[subagents]]").skip(1).collect()
            } else {
                vec![text]
            };
            let broken = |block: &str| {
                let declared = block.lines().find_map(|line| {
                    line.trim()
                        .strip_prefix("name")?
                        .trim_start()
                        .strip_prefix('=')
                });
                let name = declared.map_or_else(
                    || stem(&origin.path),
                    |name| name.trim().trim_matches(['"', '\'']).to_owned(),
                );
                Parsed {
                    value: Agent {
                        name,
                        dialect,
                        origin: origin.clone(),
                        ..Agent::default()
                    },
                    diagnostics: vec![error.clone()],
                }
            };
            return blocks.into_iter().map(broken).collect();
        }
    };
    let root = sheet.root();
    match root.get("subagents") {
        Some(list) => list
            .items()
            .into_iter()
            .map(|item| table(item, Dialect::AgentForge))
            .collect(),
        None if is_config => Vec::new(),
        None if root.get("goal_prompt").is_some() => vec![table(root, Dialect::AgentForge)],
        None => vec![table(
            root,
            place
                .filter(|place| *place == Dialect::AgentForge)
                .unwrap_or(Dialect::Codex),
        )],
    }
}

fn table(node: Node, dialect: Dialect) -> Parsed<Agent> {
    let origin = node.origin();
    let mut reader = Reader::new(node, origin.clone());
    let mut agent = Agent {
        dialect,
        origin: origin.clone(),
        ..Agent::default()
    };
    agent.name = reader.text("name").unwrap_or_else(|| {
        let name = stem(&origin.path);
        reader.report(
            Code::MissingName,
            &origin,
            format!("there is no `name`, which {dialect} requires"),
            format!("add `name = \"{name}\"`"),
        );
        name
    });
    agent.description = reader.description(true);
    let key = if dialect == Dialect::Codex {
        "developer_instructions"
    } else {
        "goal_prompt"
    };
    match reader.take(key, Node::located_text) {
        Some(text) => {
            agent.instruction = text.origin.locate(text.value.trim().replace("\r\n", "\n"))
        }
        None => reader.report(
            Code::HostRefuses,
            &origin,
            format!("there is no `{key}`, which {dialect} requires"),
            format!("put the instruction in `{key}`"),
        ),
    }
    // Codex has a `[tools]` table and a `permissions` profile of other meanings than an agent file's.
    if dialect == Dialect::Codex {
        agent.sandbox = reader
            .take("sandbox_mode", super::sandbox)
            .unwrap_or_default();
    } else {
        read_tools(&mut reader, &mut agent);
        read_rules(&mut reader, &mut agent);
        agent.tools = agent.tools.filter(|tools| !tools.value.is_empty());
        agent.max_turns = Some(reader.take("max_turns", Node::count).unwrap_or(20).max(1));
        agent.timeout = Some(
            reader
                .take("timeout_seconds", Node::seconds)
                .unwrap_or(Duration::from_secs(600)),
        );
    }
    agent.models = reader.wishes();
    agent.parameters.effort = reader.text("model_reasoning_effort");
    agent.mcp = reader.take("mcp_servers", servers).unwrap_or_default();
    reader.found.extend(refusals(&agent.mcp));
    reader.finish(agent)
}
