//! Reads commands: saved messages that a person runs as `/name`.
//!
//! A command is a Markdown file, a TOML file, or an entry under `command` in a tool's JSON
//! configuration. One in a file of its own has no name here, since its path names it.

use std::sync::Arc;

use super::models::read_models;
use super::prompt::apply_builtin_mode;
use super::reader::Reader;
use super::skill::read_skill_keys;
use crate::definition::{Agent, Code, Dialect, Located, Origin, Prompt, Skill};
use crate::dialect::document::{Document, Node};
use crate::dialect::markdown::MarkdownFile;
use crate::dialect::spec::CommandFormat;
use crate::dialect::{Arguments, DialectSpec, Parsed, Piece, is_json};
use crate::text::one_line;

/// How much of its first line describes a command that has no description.
const MAX_SUMMARY_LENGTH: usize = 100;
/// How far down a key may still be meant as frontmatter.
const HEAD_LINES: u32 = 10;

/// Reads the commands in a file of `dialect`. A tool without commands has none.
pub fn commands(text: &str, origin: &Origin, dialect: Dialect) -> Vec<Parsed<Prompt>> {
    let spec = DialectSpec::of(dialect);
    let Some(format) = &spec.commands else {
        return Vec::new();
    };
    if is_json(&origin.path) {
        return configured_commands(text, origin, spec, format);
    }
    if origin.path.extension().unwrap_or_default() == "toml" {
        return vec![match Document::parse(text, origin) {
            Ok(document) => table_command(document.root(), spec, format),
            Err(error) => Parsed {
                value: Prompt::default(),
                diagnostics: vec![error],
            },
        }];
    }
    let file = MarkdownFile::parse(text, origin);
    let mut parsed = read(Reader::for_file(&file, &[]), file.body(), spec, format);
    // The tools' own manuals write `argument-hint: [file] [line]`.
    if let Some(hint) = file.frontmatter().get("argument-hint") {
        parsed.forgive_unquoted(&hint);
    }
    // A command needs no frontmatter, and far down in one a key is part of an example.
    parsed.diagnostics.retain(|diagnostic| {
        diagnostic.code != Code::Misplaced
            || file.has_frontmatter()
            || diagnostic.line <= HEAD_LINES
    });
    vec![parsed]
}

/// Fills a command's text as its tool does. Returns `None` if that tool fills it like a skill.
pub fn fill_command(text: &str, arguments: &Arguments, dialect: Dialect) -> Option<Vec<Piece>> {
    let fill = DialectSpec::of(dialect).commands.as_ref()?.fill?;
    Some(fill(text, arguments))
}

/// Reads the commands in a tool's configuration. Its syntax errors are reported with the settings.
fn configured_commands(
    text: &str,
    origin: &Origin,
    spec: &DialectSpec,
    format: &CommandFormat,
) -> Vec<Parsed<Prompt>> {
    let Ok(document) = Document::parse(text, origin) else {
        return Vec::new();
    };
    let Some(tables) = document.root().get("command") else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    for table in tables.entries().unwrap_or_default() {
        let name = table.key.to_owned();
        let mut command = table_command(table, spec, format);
        command.value.overlay.name = name;
        commands.push(command);
    }
    commands
}

fn table_command(table: Node, spec: &DialectSpec, format: &CommandFormat) -> Parsed<Prompt> {
    let text = table.require(format.text_key);
    let mut reader = Reader::new(table);
    reader.ignore(format.text_key);
    let mut body = Located::default();
    match text.and_then(|text| text.located_text()) {
        Ok(text) => body = text.origin.locate(text.value.trim().replace("\r\n", "\n")),
        Err(error) => reader.report_error(Code::Syntax, error),
    }
    read(reader, body, spec, format)
}

fn read(
    mut reader: Reader,
    body: Located<String>,
    spec: &DialectSpec,
    format: &CommandFormat,
) -> Parsed<Prompt> {
    let mut skill = Skill {
        description: reader
            .text("description")
            .unwrap_or_else(|| summary(&body.value)),
        ..Skill::default()
    };
    reader.ignore("name");
    let mut agent = None;
    if format.fill.is_none() {
        read_skill_keys(&mut reader, &mut skill);
    } else {
        skill.manual_only = true;
        skill.argument_hint = reader.text("argument-hint");
        skill.models = read_models(&mut reader);
        skill.fork = reader.flag("subtask") == Some(true);
        skill.agent = reader.read("agent", Node::located_text);
        if !skill.fork {
            agent = skill.agent.take();
        }
        reader.report_unsupported(&["allowed-tools", "permission", "hooks"], "this command");
    }
    reader.report_unsupported(&["tools"], "a command");

    let overlay = Agent {
        description: skill.description.clone(),
        dialect: spec.dialect,
        origin: reader.origin().clone(),
        instruction: body,
        models: skill.models.clone(),
        argument_hint: skill.argument_hint.clone(),
        hidden: skill.hidden,
        ..Agent::default()
    };
    let mut prompt = Prompt {
        agent,
        overlay,
        command: Some(Arc::new(skill)),
    };
    apply_builtin_mode(&mut prompt, spec);
    reader.finish(prompt)
}

/// Returns the first line of a command's text, without the marks of a heading.
fn summary(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    one_line(line.trim_start_matches(['#', ' ']), MAX_SUMMARY_LENGTH)
}
