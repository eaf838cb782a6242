//! The Source tab, and files that are opened through a link.

use std::path::Path;

use super::builder::{PageBuilder, diagnostic_lines, read_file};
use crate::definition::Diagnostic;
use crate::dialect;
use crate::error::Result;
use crate::tui::rich::paint::{MUTED, Paint, RESTING};
use crate::tui::rich::syntax::{HighlightedText, language_of};
use crate::tui::rich::{Line, span};

/// Writes a file with line numbers, and each of its diagnostics below the line that it is about.
pub fn write(page: &mut PageBuilder, path: &Path, diagnostics: &[Diagnostic]) -> Result<()> {
    let text = read_file(path)?;
    let content = text.trim_start_matches('\u{feff}');
    let mut source_lines = HighlightedText::new(content, language_of(path), page.colours()).spans();
    if text.is_empty() {
        source_lines.push(Vec::new());
    }
    let last_number = source_lines.len().max(1) as u32;
    let digits = last_number.to_string().len().max(2);

    for (number, spans) in (1..).zip(source_lines) {
        let on_this_line: Vec<_> = diagnostics
            .iter()
            .filter(|diagnostic| *diagnostic.path == *path)
            .filter(|diagnostic| diagnostic.line.clamp(1, last_number) == number)
            .collect();
        let gutter = span(format!("{number:>digits$}  "), gutter_paint(&on_this_line));
        for line in Line::split_long(spans) {
            page.push(line.with_hanging_indent().with_prefix(gutter.clone()));
        }
        for diagnostic in on_this_line {
            for line in diagnostic_lines(diagnostic, "") {
                page.push(line.indented(digits + 2).with_background(RESTING));
            }
        }
    }
    Ok(())
}

/// Writes a file that a page linked to. Markdown is rendered, and its own links can be followed
/// as far as `boundary`. Any other file is shown as source.
pub fn write_linked_file(
    page: &mut PageBuilder,
    path: &Path,
    boundary: Option<&Path>,
) -> Result<()> {
    page.depend_on(path);
    if language_of(path) != "md" {
        return write(page, path, &[]);
    }
    let text = read_file(path)?;
    let parts = dialect::split(&text);
    let mut body = text.as_str();
    if let Some(frontmatter) = parts.head
        && parts.closed
    {
        for spans in HighlightedText::new(frontmatter, "yaml", page.colours()).spans() {
            page.push(Line::new(spans).with_bar());
        }
        body = parts.body;
    }
    page.markdown(body, path.parent().unwrap_or(path), boundary);
    Ok(())
}

/// Returns the paint for a line's number: that of its most severe diagnostic, if it has any.
fn gutter_paint(diagnostics: &[&Diagnostic]) -> Paint {
    let severities = diagnostics.iter().map(|diagnostic| diagnostic.severity());
    let Some(severity) = severities.max() else {
        return MUTED;
    };
    let (_, paint) = Paint::of_severity(severity);
    paint
}
