//! A simple document, and how it is printed to a terminal or written as Markdown.
//!
//! What comes from a file or a model is kept apart from greenroom's own words, so that in Markdown
//! it can go into code spans, where no markup, link or mention takes effect.

use crate::cli::output;
use crate::text::{escape_control, one_line};

/// In Markdown, no terminal's width cuts a long cell.
const MAX_CELL_LENGTH: usize = 120;

pub enum Block {
    Heading(Text),
    Table {
        header: Vec<Text>,
        rows: Vec<Vec<Text>>,
    },
    Lines(Vec<Text>),
    /// A line, and below it text from files and models, as it is.
    Details(Text, String),
}

/// One line.
#[derive(Default)]
pub struct Text(Vec<Piece>);

enum Piece {
    Own(String),
    Quoted(String),
}

/// Starts a line with greenroom's own words.
pub fn own(text: impl ToString) -> Text {
    Text::default().own(text)
}

/// Starts a line with text from a file, a flag or a model.
pub fn quoted(text: impl ToString) -> Text {
    Text::default().quoted(text)
}

impl Text {
    pub fn own(mut self, text: impl ToString) -> Self {
        self.0.push(Piece::Own(text.to_string()));
        self
    }

    pub fn quoted(mut self, text: impl ToString) -> Self {
        self.0.push(Piece::Quoted(text.to_string()));
        self
    }

    fn plain(&self) -> String {
        let mut line = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Own(text) => line += text,
                Piece::Quoted(text) => line += &one_line(text, usize::MAX),
            }
        }
        escape_workflow_commands(&line)
    }

    fn markdown(&self, max_length: usize) -> String {
        let mut line = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Own(text) => line += text,
                Piece::Quoted(text) => line += &code_span(&one_line(text, max_length)),
            }
        }
        line
    }
}

pub fn print(blocks: &[Block]) {
    let mut previous = None;
    for block in blocks {
        if !matches!(previous, None | Some(&Block::Heading(_))) {
            output::line("");
        }
        previous = Some(block);
        match block {
            Block::Heading(text) => output::heading(&text.plain()),
            Block::Table { header, rows } => {
                let cells = |row: &Vec<Text>| row.iter().map(Text::plain).collect();
                output::grid(cells(header), rows.iter().map(cells));
            }
            Block::Lines(lines) => {
                for line in lines {
                    output::line(line.plain());
                }
            }
            Block::Details(title, body) => {
                output::line(title.plain());
                output::line(escape_workflow_commands(body));
            }
        }
    }
}

/// Puts a backslash before a `::` that starts a line, which GitHub Actions would obey in a log.
fn escape_workflow_commands(text: &str) -> String {
    let mut escaped = String::new();
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with("::") {
            escaped += &line.replacen("::", "\\::", 1);
        } else {
            escaped += line;
        }
    }
    escaped
}

pub fn markdown(blocks: &[Block]) -> String {
    let mut parts = Vec::new();
    for block in blocks {
        parts.push(match block {
            Block::Heading(text) => format!("### {}", text.markdown(usize::MAX)),
            Block::Table { header, rows } => {
                let mut lines = vec![
                    table_row(header),
                    format!("{}|", "|---".repeat(header.len())),
                ];
                lines.extend(rows.iter().map(|row| table_row(row)));
                lines.join("\n")
            }
            Block::Lines(lines) => {
                let lines: Vec<_> = lines.iter().map(|line| line.markdown(usize::MAX)).collect();
                lines.join("\\\n")
            }
            Block::Details(title, body) => {
                let fence = backticks_around(body, 3);
                let body = escape_control(body);
                format!(
                    "{}\n\n{fence}text\n{body}\n{fence}",
                    title.markdown(usize::MAX)
                )
            }
        });
    }
    parts.join("\n\n") + "\n"
}

fn table_row(cells: &[Text]) -> String {
    let mut line = "|".to_owned();
    for cell in cells {
        // A bar ends a cell even inside a code span.
        line += &format!(" {} |", cell.markdown(MAX_CELL_LENGTH).replace('|', "\\|"));
    }
    line
}

fn code_span(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let ticks = backticks_around(text, 1);
    let padding = if text.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{}{padding}{ticks}", escape_control(text))
}

/// Returns a run of backticks that is longer than any in `text`.
fn backticks_around(text: &str, at_least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    #[test]
    fn no_markup_in_quoted_text_takes_effect() {
        let awkward = "`a` | \\| <img src=x> **b** [c](d)\n```\n# e \x1b[5m";
        let document = markdown(&[
            Block::Heading(quoted(awkward)),
            Block::Table {
                header: vec![own("A"), quoted(awkward)],
                rows: vec![vec![quoted(awkward), own("last")]],
            },
            Block::Details(quoted(awkward).own(" failed"), awkward.to_owned()),
        ]);

        let events: Vec<_> = Parser::new_ext(&document, Options::ENABLE_TABLES).collect();
        let count =
            |is_wanted: fn(&Event) -> bool| events.iter().filter(|event| is_wanted(event)).count();
        assert_eq!(
            count(|event| matches!(event, Event::Code(_))),
            4,
            "{document}"
        );
        assert_eq!(
            count(|event| matches!(event, Event::Start(Tag::Heading { .. }))),
            1
        );
        assert_eq!(
            count(|event| matches!(
                event,
                Event::InlineHtml(_) | Event::Start(Tag::Strong | Tag::Link { .. })
            )),
            0
        );
        assert!(events.contains(&Event::Text("last".into())) && !document.contains('\x1b'));
    }

    #[test]
    fn a_line_of_a_report_is_no_workflow_command() {
        let escaped = escape_workflow_commands("std::fs\n  ::error::x");
        assert_eq!(escaped, "std::fs\n  \\::error::x");
        assert_eq!(quoted("::error::x").plain(), "\\::error::x");
    }
}
