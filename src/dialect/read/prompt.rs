//! Reads Copilot's prompt files and instruction files.

use super::agent::read_common_keys;
use super::reader::Reader;
use super::rules::path_pattern;
use crate::definition::{Instruction, Origin, PathPattern, Prompt};
use crate::dialect::classify::stem;
use crate::dialect::document::{Node, Read};
use crate::dialect::markdown::MarkdownFile;
use crate::dialect::tool_names::tool_names;
use crate::dialect::{Parsed, copilot};

/// Reads a `.prompt.md` file.
pub fn prompt(text: &str, origin: &Origin) -> Parsed<Prompt> {
    let file = MarkdownFile::parse(text, origin);
    let mut reader = Reader::for_file(&file, &[]);
    let mut overlay = read_common_keys(&mut reader, copilot::SPEC.dialect, file.body());
    overlay.name = stem(&origin.path);
    overlay.description = reader.text("description").unwrap_or_default();

    // `mode` is the older name of `agent`.
    let agent = reader.read("agent", Node::located_text);
    let mut agent = agent.or(reader.read("mode", Node::located_text));
    // One of VS Code's own modes is not an agent of the project, but may limit the tools.
    if let Some(name) = &agent
        && let Some(mode) = copilot::SPEC.mode(&name.value)
    {
        if let Some(sets) = mode.tools
            && overlay.tools.is_none()
        {
            let tools = sets.iter().flat_map(|set| tool_names(set)).collect();
            overlay.tools = Some(name.origin.locate(tools));
        }
        agent = None;
    }
    reader.report_unsupported(&["hooks", "sandbox", "sandbox_mode"], "a prompt file");
    reader.ignore("name");
    reader.finish(Prompt { agent, overlay })
}

/// Reads an `.instructions.md` file.
pub fn instruction(text: &str, origin: &Origin) -> Parsed<Instruction> {
    let file = MarkdownFile::parse(text, origin);
    let mut reader = Reader::for_file(&file, &[]);
    let apply_to = reader.read("applyTo", path_patterns).unwrap_or_default();
    let description = reader.text("description").unwrap_or_default();
    reader.ignore("name");
    reader.finish(Instruction {
        description,
        apply_to,
        body: file.body(),
    })
}

/// Reads a list of globs, or one string in which commas outside braces separate them.
fn path_patterns(node: &Node) -> Read<Vec<PathPattern>> {
    let text = node.texts()?.join(",");
    let mut depth = 0_usize;
    let is_separator = |character| {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    text.split(is_separator)
        .filter(|glob| !glob.trim().is_empty())
        .map(|glob| path_pattern(glob, node))
        .collect()
}
