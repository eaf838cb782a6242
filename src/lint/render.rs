//! Findings as text, each with the line that it is about.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::definition::{Code, Diagnostic, Origin, Owner, Severity};
use crate::disk;
use crate::settings::Environment;
use crate::text::visible;

pub fn render(diagnostics: &[Diagnostic], env: &Environment, styled: bool) -> String {
    let renderer = if styled {
        Renderer::styled()
    } else {
        Renderer::plain()
    };
    let mut rendered = String::new();
    for same_file in diagnostics.chunk_by(|one, other| one.path == other.path) {
        let text =
            disk::read_text(&Origin::new(&same_file[0].path, Owner::User)).unwrap_or_default();
        let (lines, path) = (
            text.trim_start_matches('\u{feff}')
                .lines()
                .collect::<Vec<_>>(),
            visible(&env.show(&same_file[0].path)).into_owned(),
        );
        for found in same_file {
            let level = match found.severity() {
                Severity::Error => Level::ERROR,
                Severity::Warning => Level::WARNING,
                Severity::Note => Level::NOTE,
            };
            let title = level
                .primary_title(visible(&found.message))
                .id(found.code.name());
            let line = lines
                .get(found.line.max(1) as usize - 1)
                .filter(|_| ![Code::LiteralSecret, Code::Escapes].contains(&found.code));
            let group = match line {
                Some(line) => {
                    let before: String = line
                        .chars()
                        .take(found.column.max(1) as usize - 1)
                        .collect();
                    let (shown, start) = (visible(line).into_owned(), visible(&before).len());
                    let start = shown.len() - shown[start..].trim_start().len();
                    let end = shown[start..]
                        .find(' ')
                        .map_or(shown.len(), |length| start + length);
                    title.element(
                        Snippet::source(shown)
                            .line_start(found.line as usize)
                            .path(&path)
                            .annotation(AnnotationKind::Primary.span(start..end)),
                    )
                }
                None => title.element(
                    annotate_snippets::Origin::path(&path)
                        .line(found.line as usize)
                        .char_column(found.column as usize),
                ),
            };
            let fixable = if found.fix.is_some() {
                " (`check --fix` does it)"
            } else {
                ""
            };
            rendered += &renderer.render(&[group.element(
                Level::HELP
                    .with_name("hint")
                    .message(format!("{}{fixable}", visible(&found.hint))),
            )]);
            rendered += "\n\n";
        }
    }
    rendered
}
