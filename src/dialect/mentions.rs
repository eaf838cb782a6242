//! What in a Markdown body refers to another file, and which of its parts are code.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

#[derive(Debug, Clone, PartialEq)]
pub struct Mention<'t> {
    pub target: &'t str,
    /// Counted from 0, within the text.
    pub line: u32,
    pub column: u32,
    /// Whether it can hardly be anything but a file: `@someone` and `@scope/package` can.
    pub surely_a_file: bool,
}

/// `@path`, and with `copilot` also `#file:path`, outside code.
pub fn mentions(text: &str, copilot: bool) -> Vec<Mention<'_>> {
    let marks: &[&str] = if copilot { &["@", "#file:"] } else { &["@"] };
    let mut starts: Vec<_> = marks
        .iter()
        .flat_map(|mark| text.match_indices(mark))
        .collect();
    starts.retain(|(at, _)| {
        text[..*at]
            .chars()
            .next_back()
            .is_none_or(|before| before.is_whitespace() || "([{\"'*_>".contains(before))
    });
    if starts.is_empty() {
        return Vec::new();
    }
    starts.sort_unstable();
    let (code, mut places) = (code_ranges(text), Places::new(text));
    starts.retain(|(at, _)| {
        !code
            .get(code.partition_point(|range| range.end <= *at))
            .is_some_and(|range| range.contains(at))
    });
    let mention = |(at, mark): (usize, &str)| {
        let rest = &text[at + mark.len()..];
        let word = rest
            .split(|c: char| c.is_whitespace() || "`\"'()[]<>,;*|".contains(c))
            .next()
            .unwrap_or_default();
        let target = word.trim_end_matches(['.', ':', '!', '?', '_', '}']);
        let (line, column) = places.of(at);
        let ending = std::path::Path::new(target)
            .extension()
            .and_then(|ending| ending.to_str())
            .unwrap_or_default();
        let is_document = ["md", "txt", "yaml", "yml", "json", "toml"].contains(&ending);
        let surely_a_file =
            !target.contains(['{', '$']) && (is_document || (mark != "@" && !ending.is_empty()));
        (!target.is_empty()).then_some(Mention {
            target,
            line,
            column,
            surely_a_file,
        })
    };
    starts.into_iter().filter_map(mention).collect()
}

/// The relative targets of links, without their `#fragment`, each with its line from 0.
pub fn links(text: &str) -> Vec<(String, u32)> {
    if !text.contains("](") && !text.contains("]:") {
        return Vec::new();
    }
    let mut places = Places::new(text);
    let link = |(event, range): (Event, Range<usize>)| {
        let Event::Start(Tag::Link { dest_url, .. }) = event else {
            return None;
        };
        let target = dest_url
            .split('#')
            .next()
            .unwrap_or_default()
            .replace("%20", " ");
        let is_relative = !target.is_empty()
            && !target.contains([':', '{', '$', '@'])
            && !target.starts_with('/');
        is_relative.then(|| (target, places.of(range.start).0))
    };
    Parser::new(text)
        .into_offset_iter()
        .filter_map(link)
        .collect()
}

/// Code spans and fenced blocks, in order.
pub fn code_ranges(text: &str) -> Vec<Range<usize>> {
    ranges(text, |event| {
        matches!(event, Event::Code(_)) || is_fence(event)
    })
}

pub fn fence_ranges(text: &str) -> Vec<Range<usize>> {
    ranges(text, is_fence)
}

fn is_fence(event: &Event) -> bool {
    matches!(
        event,
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
    )
}

fn ranges(text: &str, wanted: impl Fn(&Event) -> bool) -> Vec<Range<usize>> {
    // Prompts wrap Markdown in tags such as `<example>`, which CommonMark would take for raw HTML up to the next blank line.
    let untagged = text.replace('<', "(");
    Parser::new(&untagged)
        .into_offset_iter()
        .filter(|(event, _)| wanted(event))
        .map(|(_, range)| range)
        .collect()
}

/// Turns rising offsets into lines and columns, in one pass.
struct Places<'t> {
    text: &'t str,
    offset: usize,
    line: u32,
    column: u32,
}

impl<'t> Places<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            text,
            offset: 0,
            line: 0,
            column: 1,
        }
    }

    fn of(&mut self, offset: usize) -> (u32, u32) {
        for character in self
            .text
            .get(self.offset..offset)
            .unwrap_or_default()
            .chars()
        {
            (self.line, self.column) = if character == '\n' {
                (self.line + 1, 1)
            } else {
                (self.line, self.column + 1)
            };
        }
        self.offset = offset;
        (self.line, self.column)
    }
}
