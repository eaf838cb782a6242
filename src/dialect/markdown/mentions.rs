//! Finds the references to other files in a Markdown body, and the parts of it that are code.

use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// The characters, besides whitespace, after which a mention can start.
const OPENERS: &str = "([{\"'*_>";
/// The characters, besides whitespace, at which a mention ends.
const TERMINATORS: &str = "`\"'()[]<>,;*|";
const DOCUMENT_EXTENSIONS: &[&str] = &["md", "txt", "yaml", "yml", "json", "toml"];

/// A reference such as `@docs/style.md`.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention<'t> {
    /// The path, without the `@`.
    pub target: &'t str,
    /// The line within the text, counted from 0.
    pub line: u32,
    /// The column, counted from 1.
    pub column: u32,
    /// Whether the target can only be a file. `@someone` and `@scope/package` need not be.
    pub surely_a_file: bool,
}

/// Returns the `@path` mentions outside code and, with `file_links`, also those as `#file:path`.
pub fn mentions(text: &str, file_links: bool) -> Vec<Mention<'_>> {
    let mut markers: Vec<_> = text.match_indices('@').collect();
    if file_links {
        markers.extend(text.match_indices("#file:"));
    }
    markers.retain(|(offset, _)| can_precede_mention(&text[..*offset]));
    if markers.is_empty() {
        return Vec::new();
    }
    markers.sort_unstable();

    let code = code_ranges(text);
    let mut cursor = Cursor::new(text);
    let mut mentions = Vec::new();
    for (offset, marker) in markers {
        if is_in_ranges(&code, offset) {
            continue;
        }
        let target = leading_path(&text[offset + marker.len()..]);
        if target.is_empty() {
            continue;
        }
        cursor.advance_to(offset);
        mentions.push(Mention {
            target,
            line: cursor.line,
            column: cursor.column,
            surely_a_file: is_surely_a_file(marker, target),
        });
    }
    mentions
}

/// Returns the relative targets of links, without any `#fragment`, each with its line from 0.
pub fn links(text: &str) -> Vec<(String, u32)> {
    if !text.contains("](") && !text.contains("]:") {
        return Vec::new();
    }
    let mut cursor = Cursor::new(text);
    let mut links = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        let Event::Start(Tag::Link { dest_url, .. }) = event else {
            continue;
        };
        let path = dest_url.split('#').next().unwrap_or_default();
        if !path.is_empty() && !path.starts_with('/') && !path.contains([':', '{', '$', '@']) {
            cursor.advance_to(range.start);
            links.push((path.replace("%20", " "), cursor.line));
        }
    }
    links
}

/// Returns the ranges of code spans and fenced blocks, in order.
pub fn code_ranges(text: &str) -> Vec<Range<usize>> {
    event_ranges(text, |event| {
        matches!(event, Event::Code(_)) || is_fenced_block(event)
    })
}

/// Returns the ranges of fenced blocks, in order.
pub fn fence_ranges(text: &str) -> Vec<Range<usize>> {
    event_ranges(text, is_fenced_block)
}

/// Returns whether `offset` is in one of `ranges`, which must be in order.
pub fn is_in_ranges(ranges: &[Range<usize>], offset: usize) -> bool {
    let index = ranges.partition_point(|range| range.end <= offset);
    ranges.get(index).is_some_and(|range| range.start <= offset)
}

fn can_precede_mention(text: &str) -> bool {
    text.is_empty() || text.ends_with(|c: char| c.is_whitespace() || OPENERS.contains(c))
}

/// Returns the path with which `text` starts, without the punctuation that ends a sentence.
fn leading_path(text: &str) -> &str {
    let end = text.find(|c: char| c.is_whitespace() || TERMINATORS.contains(c));
    text[..end.unwrap_or(text.len())].trim_end_matches(['.', ':', '!', '?', '_', '}'])
}

fn is_surely_a_file(marker: &str, target: &str) -> bool {
    let has_placeholder = target.contains(['{', '$']);
    let extension = Path::new(target).extension().unwrap_or_default();
    let is_document = DOCUMENT_EXTENSIONS.iter().any(|known| extension == *known);
    !has_placeholder && (is_document || (marker != "@" && !extension.is_empty()))
}

fn is_fenced_block(event: &Event) -> bool {
    matches!(
        event,
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
    )
}

fn event_ranges(text: &str, is_wanted: impl Fn(&Event) -> bool) -> Vec<Range<usize>> {
    // Prompts wrap Markdown in tags such as `<example>`, which CommonMark would take for raw HTML
    // up to the next blank line.
    let without_tags = text.replace('<', "(");
    Parser::new(&without_tags)
        .into_offset_iter()
        .filter(|(event, _)| is_wanted(event))
        .map(|(_, range)| range)
        .collect()
}

/// Tracks the line and column while moving forward through a text.
struct Cursor<'t> {
    text: &'t str,
    offset: usize,
    line: u32,
    column: u32,
}

impl<'t> Cursor<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            text,
            offset: 0,
            line: 0,
            column: 1,
        }
    }

    fn advance_to(&mut self, offset: usize) {
        let skipped = self.text.get(self.offset..offset).unwrap_or_default();
        for character in skipped.chars() {
            if character == '\n' {
                self.line += 1;
                self.column = 1;
            } else {
                self.column += 1;
            }
        }
        self.offset = offset;
    }
}
