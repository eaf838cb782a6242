//! Prints diagnostics as a compiler does: the message, the line that it is about, and a hint.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::definition::{Code, Diagnostic, Origin, Owner, Severity};
use crate::disk;
use crate::environment::Environment;
use crate::text::escape_control;

/// Renders diagnostics, which should be sorted by file. With `styled`, the text has ANSI colours.
pub fn render(diagnostics: &[Diagnostic], env: &Environment, styled: bool) -> String {
    let renderer = if styled {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    let mut output = String::new();
    for same_file in diagnostics.chunk_by(|a, b| a.path == b.path) {
        let path = &same_file[0].path;
        let text = disk::read_text(&Origin::new(path, Owner::User)).unwrap_or_default();
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let display_path = escape_control(&env.display_path(path)).into_owned();
        for diagnostic in same_file {
            let line = line_to_quote(diagnostic, &lines);
            output += &renderer.render(&[layout(diagnostic, &display_path, line)]);
            output += "\n\n";
        }
    }
    output
}

/// Returns the diagnostic's line, unless it holds a secret or its file must not be read.
fn line_to_quote<'a>(diagnostic: &Diagnostic, lines: &[&'a str]) -> Option<&'a str> {
    if matches!(diagnostic.code, Code::LiteralSecret | Code::Escapes) {
        return None;
    }
    let index = diagnostic.line.saturating_sub(1) as usize;
    lines.get(index).copied()
}

/// Lays out one diagnostic. Without a `line` to quote, only its position is shown.
fn layout<'a>(diagnostic: &'a Diagnostic, path: &'a str, line: Option<&str>) -> Group<'a> {
    let level = match diagnostic.severity() {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level
        .primary_title(escape_control(&diagnostic.message))
        .id(diagnostic.code.name());

    let group = if let Some(line) = line {
        let underline = AnnotationKind::Primary.span(word_at(line, diagnostic.column));
        let snippet = Snippet::source(escape_control(line).into_owned())
            .line_start(diagnostic.line as usize)
            .path(path)
            .annotation(underline);
        title.element(snippet)
    } else {
        let position = annotate_snippets::Origin::path(path)
            .line(diagnostic.line as usize)
            .char_column(diagnostic.column as usize);
        title.element(position)
    };

    let mut hint = escape_control(&diagnostic.hint).into_owned();
    if diagnostic.fix.is_some() {
        hint += " (`check --fix` can fix this)";
    }
    group.element(Level::HELP.with_name("hint").message(hint))
}

/// Returns the byte range of the first word at or after `column`, in the line as it is printed,
/// with its control characters escaped.
fn word_at(line: &str, column: u32) -> Range<usize> {
    let printed = escape_control(line);
    let skipped_characters = column.saturating_sub(1) as usize;
    let skipped: String = line.chars().take(skipped_characters).collect();
    let rest = printed[escape_control(&skipped).len()..].trim_start();
    let start = printed.len() - rest.len();
    let length = rest.find(' ').unwrap_or(rest.len());
    start..start + length
}
