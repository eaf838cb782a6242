//! Copilot's prompt files and instruction files.

use super::agent::read_agent;
use super::reader::Document;
use super::sheet::{Node, Read};
use super::{Parsed, stem};
use crate::definition::{Dialect, Instruction, Origin, PathPattern, Prompt};

pub fn prompt(text: &str, origin: &Origin) -> Parsed<Prompt> {
    let document = Document::new(text, origin);
    let mut reader = document.reader(&[]);
    let mut overlay = read_agent(&mut reader, Dialect::Copilot, document.body());
    overlay.name = stem(&origin.path);
    overlay.description = reader.text("description").unwrap_or_default();
    let named = [
        reader.take("agent", Node::located_text),
        reader.take("mode", Node::located_text),
    ];
    let agent = named.into_iter().flatten().next();
    // These are VS Code's own modes, not agents of the project.
    let (builtin, agent) = match agent {
        Some(mode)
            if ["agent", "ask", "edit", "plan"].contains(&mode.value.to_lowercase().as_str()) =>
        {
            (Some(mode), None)
        }
        agent => (None, agent),
    };
    if let Some(mode) =
        builtin.filter(|mode| overlay.tools.is_none() && !mode.value.eq_ignore_ascii_case("agent"))
    {
        let sets: &[_] = if mode.value.eq_ignore_ascii_case("edit") {
            &["read", "search", "edit"]
        } else {
            &["read", "search", "web"]
        };
        overlay.tools = Some(
            mode.origin
                .locate(sets.iter().flat_map(|set| super::tool_names(set)).collect()),
        );
    }
    reader.unsupported(&["hooks", "sandbox", "sandbox_mode"], "a prompt file");
    reader.pass(&["name"]);
    reader.finish(Prompt { agent, overlay })
}

pub fn instruction(text: &str, origin: &Origin) -> Parsed<Instruction> {
    let document = Document::new(text, origin);
    let mut reader = document.reader(&[]);
    let apply_to = reader.take("applyTo", patterns).unwrap_or_default();
    let description = reader.text("description").unwrap_or_default();
    reader.pass(&["name"]);
    reader.finish(Instruction {
        description,
        apply_to,
        body: document.body(),
    })
}

/// Globs, split at commas outside braces.
fn patterns(node: &Node) -> Read<Vec<PathPattern>> {
    let (text, mut depth) = (node.texts()?.join(","), 0usize);
    let globs = text.split(|character| {
        depth = if character == '{' {
            depth + 1
        } else {
            depth.saturating_sub(usize::from(character == '}'))
        };
        character == ',' && depth == 0
    });
    let globs = globs.filter(|glob| !glob.trim().is_empty());
    globs
        .map(|glob| {
            PathPattern::new(glob).map_err(|message| node.flaw(message, "correct the pattern"))
        })
        .collect()
}
