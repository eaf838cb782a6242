//! Markdown as lines, at once or as it arrives. A line break in the source stays one, as a model would read it.

use std::sync::Arc;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::paint::*;
use super::syntax::{Colours, Painted};
use super::{Line, Span, span, width};

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS);
/// Quotes and lists inside more than this many others are not indented further.
const DEEPEST: usize = 12;
/// While it streams, a longer block is rendered in parts, so that a frame costs no more as it grows. A list or a table
/// may then show a seam, until the reply ends and is rendered whole.
pub const LONGEST_BLOCK: usize = 8_000;

/// How much of a growing text has lines that will not change.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stream {
    bytes: usize,
    lines: usize,
    /// If they end inside a block, what has to stand before the rest of it: a fence, or nothing.
    resumes: Option<String>,
}

struct Writer<'a> {
    out: &'a mut Vec<Line>,
    colours: Colours,
    spans: Vec<Span>,
    paints: Vec<Paint>,
    /// The open quotes and list items: what leads the next line in each, and what leads those after it.
    containers: Vec<(Span, Span)>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    code: Option<(String, String)>,
    table: Vec<Vec<Vec<Span>>>,
    links: Vec<String>,
}

pub fn render(text: &str, colours: Colours) -> Vec<Line> {
    let mut out = Vec::new();
    append(text, colours, &mut out);
    out
}

pub fn append(text: &str, colours: Colours, out: &mut Vec<Line>) {
    let (spans, paints, containers, lists, code, table, links) = Default::default();
    let mut writer = Writer {
        out,
        colours,
        spans,
        paints,
        containers,
        lists,
        code,
        table,
        links,
    };
    Parser::new_ext(text, EXTENSIONS).for_each(|event| writer.take(event));
}

impl Stream {
    /// The first `kept` lines are not the text's.
    pub fn after(kept: usize) -> Self {
        Self {
            bytes: 0,
            lines: kept,
            resumes: None,
        }
    }

    /// Brings `out` up to date with `text`, which has only grown. Just its last block is rendered again.
    pub fn update(&mut self, text: &str, kept: usize, out: &mut Vec<Line>) {
        // The definition of a link changes the text before it, and after.
        let is_entangled = text.len() <= LONGEST_BLOCK && text.contains("]:");
        if is_entangled {
            *self = Self::after(kept);
        }
        out.truncate(self.lines);
        let prefix = self.resumes.clone().unwrap_or_default();
        let rest = [&prefix, &text[self.bytes..]].concat();
        let firm = if is_entangled {
            0
        } else {
            last_firm_start(&rest)
        };
        let cut = rest
            .rfind('\n')
            .map(|end| end + 1)
            .filter(|end| *end > firm + LONGEST_BLOCK);
        let (settled, open) = rest.split_at(cut.unwrap_or(firm));
        if settled.len() > prefix.len() {
            self.render(settled, out);
            let resumes = cut.and_then(|_| open_block(settled)).map(str::to_owned);
            *self = Self {
                bytes: self.bytes + settled.len() - prefix.len(),
                lines: out.len(),
                resumes,
            };
            return self.render(
                &[self.resumes.as_deref().unwrap_or_default(), open].concat(),
                out,
            );
        }
        self.render(&rest, out);
    }

    fn render(&self, text: &str, out: &mut Vec<Line>) {
        match self.resumes {
            Some(_) if !text.starts_with('\n') => out.extend(render(text, Colours::Without)),
            _ => append(text, Colours::Without, out),
        }
    }
}

/// If the next line could go on with the block in which `text` ends: the fence that opened it, or else nothing.
fn open_block(text: &str) -> Option<&str> {
    let longer = format!("{text}more");
    let spans_end = |(_, range): &(Event, std::ops::Range<usize>)| {
        range.start < text.len() && range.end > text.len()
    };
    Parser::new(&longer)
        .into_offset_iter()
        .find(spans_end)
        .map(|(event, range)| match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => text[range.start..]
                .split_inclusive('\n')
                .next()
                .unwrap_or_default(),
            _ => "",
        })
}

/// Where the last block starts that follows a blank line and whose first line is whole. Nothing can join it to those before.
fn last_firm_start(text: &str) -> usize {
    let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
    if !whole_lines.contains("\n\n") {
        return 0;
    }
    let (mut depth, mut firm) = (0, 0);
    for (event, range) in Parser::new_ext(whole_lines, EXTENSIONS).into_offset_iter() {
        if depth == 0 && text[..range.start].ends_with("\n\n") {
            firm = range.start;
        }
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    firm
}

impl Writer<'_> {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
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
                self.push(Line::rule(Vec::new()));
            }
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, MUTED),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.start_block(),
            Tag::Heading { level, .. } => {
                self.start_block();
                self.paints.push(if level <= HeadingLevel::H2 {
                    HEADING
                } else {
                    STRONG
                });
            }
            Tag::BlockQuote(_) => {
                self.start_block();
                self.paints.push(QUOTE);
                self.containers
                    .push((span("▎ ", BORDER), span("▎ ", BORDER)));
            }
            Tag::CodeBlock(kind) => {
                self.start_block();
                let language = if let CodeBlockKind::Fenced(info) = kind {
                    info.into_string()
                } else {
                    String::new()
                };
                self.code = Some((language, String::new()));
            }
            Tag::List(first) => {
                self.start_block();
                self.lists.push(first);
            }
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(|next| next.replace((*next)? + 1));
                let mark = span(
                    number.map_or("• ".to_owned(), |number| format!("{number}. ")),
                    MUTED,
                );
                let indent = span(" ".repeat(width(std::slice::from_ref(&mark))), PLAIN);
                self.containers.push((mark, indent));
            }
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
                self.links.push(dest_url.into_string());
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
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
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                let lines = Painted::new(&code, &language, self.colours).lines();
                lines.for_each(|line| self.push(line.barred()));
            }
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::Item => {
                if !self.spans.is_empty()
                    || self
                        .containers
                        .last()
                        .is_some_and(|(first, later)| first != later)
                {
                    self.end_line();
                }
                self.containers.pop();
            }
            TagEnd::TableCell => {
                if let Some(row) = self.table.last_mut() {
                    row.push(std::mem::take(&mut self.spans));
                }
            }
            TagEnd::Table => self.end_table(),
            TagEnd::TableHead | TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough => {
                _ = self.paints.pop()
            }
            TagEnd::Link | TagEnd::Image => {
                self.paints.pop();
                let is_news = |to: &String| {
                    !to.starts_with('#') && self.spans.last().is_none_or(|s| s.text() != to)
                };
                if let Some(target) = self.links.pop().filter(is_news) {
                    self.write(&format!(" ({target})"), MUTED);
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, text: &str, paint: Paint) {
        let paint = self
            .paints
            .iter()
            .rev()
            .take(DEEPEST)
            .fold(paint, |all, each| all | *each);
        for piece in text.split_inclusive('\n') {
            self.spans
                .push(span(piece.trim_end_matches(['\r', '\n']), paint));
            if piece.ends_with('\n') && self.table.is_empty() {
                self.end_line();
            }
        }
    }

    fn start_block(&mut self) {
        self.flush();
        let follows_text = self
            .containers
            .last()
            .is_none_or(|(first, later)| first == later);
        if self.lists.is_empty()
            && follows_text
            && self.out.last().is_some_and(|last| !last.is_blank())
        {
            let is_new_quote = |last: &Line| !self.containers.is_empty() && last.lead.is_empty();
            if !self.out.last().is_some_and(is_new_quote) {
                self.push(Line::default());
            }
        }
    }

    fn flush(&mut self) {
        if !self.spans.is_empty() {
            self.end_line();
        }
    }

    fn end_line(&mut self) {
        Line::several(std::mem::take(&mut self.spans))
            .into_iter()
            .for_each(|line| self.push(line));
    }

    fn push(&mut self, line: Line) {
        let lead = |line: Line, (first, later): &mut (Span, Span)| {
            line.hanging(std::mem::replace(first, later.clone()), later.clone())
        };
        self.out.push(
            self.containers
                .iter_mut()
                .take(DEEPEST)
                .rev()
                .fold(line, lead),
        );
    }

    fn end_table(&mut self) {
        let rows = std::mem::take(&mut self.table);
        let widest = |column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &Vec<_>| width(cell))
                .max()
        };
        let widths: Arc<[usize]> = (0..).map_while(widest).map(|width| width.max(1)).collect();
        for (number, row) in rows.into_iter().enumerate() {
            self.push(Line::cells(
                row.into_iter().map(Line::several).collect(),
                widths.clone(),
            ));
            if number == 0 {
                self.push(Line::cells(
                    widths
                        .iter()
                        .map(|_| vec![Line::rule(Vec::new())])
                        .collect(),
                    widths.clone(),
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_kind_of_block_is_rendered() {
        let text = "# Title\nSome **bold** [site](https://a.example)\n\n1. one\n   - inner\n2. two\n\n> said\n\n\
                    ```\ncode\n```\n<example>\nkept\n</example>\n\n| a | bb |\n|---|---|\n| c | d |\n";
        let rows = render(text, Colours::Without)
            .into_iter()
            .flat_map(|line| line.rows(40));
        let shown: Vec<String> = rows
            .map(|row| row.spans.iter().map(Span::text).collect())
            .collect();
        let expected = "Title\n\nSome bold site (https://a.example)\n\n1. one\n   • inner\n2. two\n\n▎ said\n\n│ code\n\n\
                        <example>\nkept\n</example>\n\na │ bb\n─ │ ──\nc │ d ";
        assert_eq!(shown.join("\n"), expected);
    }

    #[test]
    fn very_long_blocks_settle_as_they_stream() {
        let long = "a line of it\n".repeat(2_000);
        let text = format!("{long}\n```py\n{long}x[0]: **1**\n```\nThe end.");
        let (mut stream, mut lines) = (Stream::default(), Vec::new());
        for end in (0..text.len()).step_by(997).chain([text.len()]) {
            stream.update(&text[..end], 0, &mut lines);
            assert!(end - stream.bytes <= LONGEST_BLOCK + 13);
        }
        assert_eq!(lines, render(&text, Colours::Without));
    }

    const PIECES: &[&str] = &[
        "word",
        " ",
        "\n",
        "\n\n",
        "\n\n",
        "\r\n",
        "# ",
        "- ",
        "1. ",
        "2",
        "> ",
        "```",
        "~~~",
        "    ",
        "**",
        "`",
        "---",
        "===",
        "| a | b |\n",
        "|---|---|\n",
        "<x>",
        "<!--",
        "-->",
        "[a]",
        "[a]: b\n",
        "日",
    ];

    proptest! {
        #![proptest_config(crate::tui::tests::seeded())]

        #[test]
        fn streamed_text_looks_at_every_moment_as_if_rendered_at_once(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40),
            step in 1..6_usize,
        ) {
            let (text, mut stream, mut lines) = (pieces.concat(), Stream::default(), Vec::new());
            for end in text.char_indices().map(|(at, _)| at).step_by(step).chain([text.len()]) {
                stream.update(&text[..end], 0, &mut lines);
                prop_assert_eq!(&lines, &render(&text[..end], Colours::Without));
            }
        }
    }
}
