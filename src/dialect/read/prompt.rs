//! Reads Copilot's prompt files, and every tool's instruction files.

use std::path::Path;

use super::agent::read_common_keys;
use super::reader::Reader;
use super::rules::path_pattern;
use crate::definition::{Dialect, Instruction, Kind, Origin, PathPattern, Prompt};
use crate::dialect::classify::stem;
use crate::dialect::document::{Node, Read};
use crate::dialect::markdown::MarkdownFile;
use crate::dialect::tool_names::tool_names;
use crate::dialect::{DialectSpec, Parsed, copilot, search_locations};

/// Reads a `.prompt.md` file.
pub fn prompt(text: &str, origin: &Origin) -> Parsed<Prompt> {
    let file = MarkdownFile::parse(text, origin);
    let mut reader = Reader::for_file(&file, &[]);
    let mut overlay = read_common_keys(&mut reader, copilot::SPEC.dialect, file.body());
    overlay.name = stem(&origin.path);
    overlay.description = reader.text("description").unwrap_or_default();
    overlay.declared_name = reader.text("name");

    // `mode` is the older name of `agent`.
    let agent = reader.read("agent", Node::located_text);
    let agent = agent.or(reader.read("mode", Node::located_text));
    let mut prompt = Prompt {
        agent,
        overlay,
        command: None,
    };
    apply_builtin_mode(&mut prompt, &copilot::SPEC);
    reader.report_unsupported(&["hooks", "sandbox", "sandbox_mode"], "a prompt file");
    reader.finish(prompt)
}

/// If the prompt's agent is one of the tool's own modes, replaces it with that mode's tools.
pub fn apply_builtin_mode(prompt: &mut Prompt, spec: &DialectSpec) {
    let Some(name) = &prompt.agent else {
        return;
    };
    let Some(mode) = spec.mode(&name.value) else {
        return;
    };
    if let Some(sets) = mode.tools
        && prompt.overlay.tools.is_none()
    {
        let tools = sets.iter().flat_map(|set| tool_names(set)).collect();
        prompt.overlay.tools = Some(name.origin.locate(tools));
    }
    prompt.agent = None;
}

/// Reads an instruction file. `path_dialect` is the dialect that its path shows, if it shows one.
pub fn instruction(
    text: &str,
    origin: &Origin,
    path_dialect: Option<Dialect>,
) -> Parsed<Instruction> {
    if has_fixed_name(&origin.path) {
        return whole_file(text, origin);
    }
    let format = path_dialect
        .and_then(|dialect| DialectSpec::of(dialect).scoped_instructions.as_ref())
        .unwrap_or(&copilot::INSTRUCTION_FORMAT);
    let file = MarkdownFile::parse(text, origin);
    let mut reader = Reader::for_file(&file, &[]);
    let paths = reader.entry(format.paths_key);
    let has_paths = paths
        .as_ref()
        .is_some_and(|paths| !paths.items().is_empty());
    let mut apply_to = reader
        .read(format.paths_key, path_patterns)
        .unwrap_or_default();
    let is_always_on = format.always_key.and_then(|key| reader.flag(key)) == Some(true);
    if is_always_on || (format.applies_by_default && !has_paths) {
        apply_to = everywhere();
    }
    let description = reader.text("description").unwrap_or_default();
    reader.ignore("name");
    reader.ignore("excludeAgent");
    let mut parsed = reader.finish(Instruction {
        description,
        apply_to,
        body: file.body(),
    });
    if format.reads_unquoted_patterns
        && let Some(paths) = paths
    {
        parsed.forgive_unquoted(&paths);
    }
    parsed
}

/// Returns whether a tool reads this instruction file by its name, as it does `AGENTS.md`.
pub fn has_fixed_name(path: &Path) -> bool {
    let locations = search_locations(Kind::Instructions);
    let mut names = locations.iter().map(|location| Path::new(location.path));
    names.any(|name| name.file_name() == path.file_name())
}

/// Reads an instruction file that has no frontmatter, and applies everywhere.
fn whole_file(text: &str, origin: &Origin) -> Parsed<Instruction> {
    let text = text.trim_start_matches('\u{feff}').trim_end();
    let instruction = Instruction {
        description: "Always on".to_owned(),
        apply_to: everywhere(),
        body: origin.locate(text.replace("\r\n", "\n")),
    };
    Parsed {
        value: instruction,
        diagnostics: Vec::new(),
    }
}

fn everywhere() -> Vec<PathPattern> {
    PathPattern::new("**").into_iter().collect()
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
