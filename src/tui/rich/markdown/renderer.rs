//! Turns the events of the Markdown parser into lines.
//!
//! Unlike in a browser, a line break in the source stays a line break, and HTML tags stay visible,
//! because that is how a model reads the text.

use std::mem;
use std::sync::Arc;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::tui::rich::line::Line;
use crate::tui::rich::paint::{
    BORDER, CODE, EMPHASIS, HEADING, KEYWORD, LINK, MUTED, PLAIN, Paint, QUOTE, STRONG, STRUCK,
};
use crate::tui::rich::span::{Span, span, width};
use crate::tui::rich::syntax::{HighlightedText, Highlighting};

pub(super) const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS);
/// Quotes and lists that are nested deeper than this are not indented further.
const MAX_DEPTH: usize = 12;

pub fn render(text: &str, colours: Highlighting) -> Vec<Line> {
    let mut lines = Vec::new();
    append(text, colours, &mut lines);
    lines
}

/// Renders `text` at the end of `lines`, with a blank line between it and any text before it.
pub fn append(text: &str, colours: Highlighting, lines: &mut Vec<Line>) {
    let mut renderer = Renderer::new(lines, colours);
    for event in Parser::new_ext(text, EXTENSIONS) {
        renderer.handle(event);
    }
}

/// The output so far, and the elements that are open. Each stack has its innermost element last.
struct Renderer<'a> {
    lines: &'a mut Vec<Line>,
    colours: Highlighting,
    /// The text of the current line or table cell.
    spans: Vec<Span>,
    /// The paints of the open elements, such as emphasis inside a heading.
    paints: Vec<Paint>,
    containers: Vec<Container>,
    /// The next number of each open list, or `None` for a list with bullets.
    list_numbers: Vec<Option<u64>>,
    code_block: Option<CodeBlock>,
    /// The rows of the open table. A row is a list of cells, and a cell a list of spans.
    table: Vec<Vec<Vec<Span>>>,
    link_targets: Vec<String>,
}

/// An open quote or list item, which puts a prefix before each line inside it.
struct Container {
    /// The bullet or number of a list item, until its first line has been written.
    marker: Option<Span>,
    /// The prefix of all other lines.
    indent: Span,
}

/// An open code block. It is collected whole, because highlighting needs all of it.
#[derive(Default)]
struct CodeBlock {
    language: String,
    code: String,
}

impl<'a> Renderer<'a> {
    fn new(lines: &'a mut Vec<Line>, colours: Highlighting) -> Self {
        Self {
            lines,
            colours,
            spans: Vec::new(),
            paints: Vec::new(),
            containers: Vec::new(),
            list_numbers: Vec::new(),
            code_block: None,
            table: Vec::new(),
            link_targets: Vec::new(),
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) => match &mut self.code_block {
                Some(block) => block.code.push_str(&text),
                None => self.write(&text, PLAIN),
            },
            Event::Code(text) => self.write(&text, CODE),
            // Prompts use tags for structure, and their authors want to see them.
            Event::Html(text) | Event::InlineHtml(text) => {
                let is_tag = text.trim().starts_with('<') && text.trim().ends_with('>');
                self.write(&text, if is_tag { KEYWORD } else { PLAIN });
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.start_block();
                self.push_line(Line::rule(Vec::new()));
            }
            Event::TaskListMarker(true) => self.write("[x] ", MUTED),
            Event::TaskListMarker(false) => self.write("[ ] ", MUTED),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.start_block(),
            Tag::Heading { level, .. } => {
                self.start_block();
                let is_major = level <= HeadingLevel::H2;
                self.paints.push(if is_major { HEADING } else { STRONG });
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                self.paints.push(QUOTE);
                self.containers.push(Container {
                    marker: None,
                    indent: span("▎ ", BORDER),
                });
            }
            Tag::CodeBlock(kind) => self.start_code_block(kind),
            Tag::List(first_number) => {
                self.start_block();
                self.list_numbers.push(first_number);
            }
            Tag::Item => self.start_list_item(),
            Tag::TableHead => {
                self.paints.push(STRONG);
                self.table.push(Vec::new());
            }
            Tag::TableRow => self.table.push(Vec::new()),
            Tag::Emphasis => self.paints.push(EMPHASIS),
            Tag::Strong => self.paints.push(STRONG),
            Tag::Strikethrough => self.paints.push(STRUCK),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.paints.push(LINK);
                self.link_targets.push(dest_url.into_string());
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.flush(),
            TagEnd::Heading(_) => {
                self.flush();
                self.paints.pop();
            }
            TagEnd::BlockQuote(_) => {
                self.containers.pop();
                self.paints.pop();
            }
            TagEnd::CodeBlock => self.end_code_block(),
            TagEnd::List(_) => {
                self.list_numbers.pop();
            }
            TagEnd::Item => {
                // An empty item still shows its marker.
                if !self.spans.is_empty() || self.has_pending_marker() {
                    self.end_line();
                }
                self.containers.pop();
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(mem::take(&mut self.spans));
                }
            }
            TagEnd::Table => self.end_table(),
            TagEnd::TableHead | TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {
                self.paints.pop();
            }
            TagEnd::Link | TagEnd::Image => self.end_link(),
            _ => {}
        }
    }

    /// Ends the current line, and adds a blank one if the new block needs it.
    fn start_block(&mut self) {
        self.flush();
        let Some(previous) = self.lines.last() else {
            return;
        };
        let is_in_list = !self.list_numbers.is_empty();
        let is_first_in_quote = !self.containers.is_empty() && !previous.has_prefix();
        if !is_in_list && !is_first_in_quote && !previous.is_blank() {
            self.push_line(Line::default());
        }
    }

    fn start_code_block(&mut self, kind: CodeBlockKind) {
        self.start_block();
        let mut block = CodeBlock::default();
        if let CodeBlockKind::Fenced(language) = kind {
            block.language = language.into_string();
        }
        self.code_block = Some(block);
    }

    fn end_code_block(&mut self) {
        let block = self.code_block.take().unwrap_or_default();
        for line in HighlightedText::new(&block.code, &block.language, self.colours).lines() {
            self.push_line(line.with_bar());
        }
    }

    fn start_list_item(&mut self) {
        let marker = match self.list_numbers.last_mut() {
            Some(Some(number)) => {
                let marker = span(format!("{number}. "), MUTED);
                *number += 1;
                marker
            }
            _ => span("• ", MUTED),
        };
        self.containers.push(Container {
            indent: Span::blank(marker.width()),
            marker: Some(marker),
        });
    }

    fn has_pending_marker(&self) -> bool {
        let innermost = self.containers.last();
        innermost.is_some_and(|container| container.marker.is_some())
    }

    /// Writes a link's target after its text, unless the target is an anchor or is the text.
    fn end_link(&mut self) {
        self.paints.pop();
        let Some(target) = self.link_targets.pop() else {
            return;
        };
        let is_shown = self.spans.last().is_some_and(|span| span.text() == target);
        if !is_shown && !target.starts_with('#') {
            self.write(&format!(" ({target})"), MUTED);
        }
    }

    /// Writes the table that has been collected, with a rule below its header.
    fn end_table(&mut self) {
        let rows = mem::take(&mut self.table);
        let widths = column_widths(&rows);
        for (index, row) in rows.into_iter().enumerate() {
            let cells = row.into_iter().map(Line::split_long).collect();
            self.push_line(Line::cells(cells, widths.clone()));
            if index == 0 {
                let rules = vec![vec![Line::rule(Vec::new())]; widths.len()];
                self.push_line(Line::cells(rules, widths.clone()));
            }
        }
    }

    /// Adds text to the current line, in `paint` and the paints of the open elements.
    fn write(&mut self, text: &str, mut paint: Paint) {
        for outer in self.paints.iter().rev().take(MAX_DEPTH) {
            paint = paint | *outer;
        }
        for piece in text.split_inclusive('\n') {
            let content = piece.trim_end_matches(['\r', '\n']);
            self.spans.push(span(content, paint));
            if piece.ends_with('\n') && self.table.is_empty() {
                self.end_line();
            }
        }
    }

    /// Ends the current line if it has any text.
    fn flush(&mut self) {
        if !self.spans.is_empty() {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        for line in Line::split_long(mem::take(&mut self.spans)) {
            self.push_line(line);
        }
    }

    /// Adds a line to the output, with the prefixes of the open containers.
    fn push_line(&mut self, mut line: Line) {
        for container in self.containers.iter_mut().take(MAX_DEPTH).rev() {
            let indent = container.indent.clone();
            let first = container.marker.take().unwrap_or_else(|| indent.clone());
            line = line.with_prefixes(first, indent);
        }
        self.lines.push(line);
    }
}

/// Returns the width of the widest cell in each column, and at least 1.
fn column_widths(rows: &[Vec<Vec<Span>>]) -> Arc<[usize]> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![1; columns];
    for row in rows {
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = width(cell).max(*widest);
        }
    }
    widths.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_block_is_rendered() {
        let text = "# Title\nSome **bold** [site](https://a.example)\n\n\
                    1. one\n   - inner\n2. two\n\n\
                    > quoted\n\n\
                    ```\ncode\n```\n\
                    <example>\nkept\n</example>\n\n\
                    | a | bb |\n|---|---|\n| c | d |\n";

        let lines = render(text, Highlighting::Off);

        let rows: Vec<String> = lines
            .iter()
            .flat_map(|line| line.rows(40))
            .map(|row| row.spans.iter().map(Span::text).collect())
            .collect();
        let expected = "Title\n\nSome bold site (https://a.example)\n\n\
                        1. one\n   • inner\n2. two\n\n\
                        ▎ quoted\n\n\
                        │ code\n\n\
                        <example>\nkept\n</example>\n\n\
                        a │ bb\n─ │ ──\nc │ d ";
        assert_eq!(rows.join("\n"), expected);
    }
}
