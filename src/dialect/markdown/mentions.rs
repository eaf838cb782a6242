//! Finds the references to other files in a Markdown body, and the parts of it that are code.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use crate::text::count_newlines;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

/// The characters, besides whitespace, after which a mention can start.
const OPENERS: &str = "([{\"'*_>";
/// The characters, besides whitespace, at which a mention ends.
const TERMINATORS: &str = "`\"'()[]<>,;*|";
const DOCUMENT_EXTENSIONS: &[&str] = &["md", "txt", "yaml", "yml", "json", "toml"];

/// Matches the punctuation of scripts other than ASCII.
static PUNCTUATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\p{P}--\p{ASCII}]").expect("the pattern is valid"));

/// A reference such as `@docs/style.md`.
#[derive(Debug, Clone, PartialEq)]
pub struct Mention<'t> {
    /// The path as it is written, without the `@`.
    pub target: &'t str,
    /// The bytes of the text that it takes up, with the `@`.
    pub span: Range<usize>,
    /// The line within the text, counted from 0.
    pub line: u32,
    /// The column, counted from 1.
    pub column: u32,
    /// Whether the target can only be a file. `@someone` and `@scope/package` need not be.
    pub surely_a_file: bool,
}

impl Mention<'_> {
    /// Returns the path, in which `\ ` has become a space.
    pub fn path(&self) -> String {
        self.target.replace("\\ ", " ")
    }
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
        let rest = &text[offset + marker.len()..];
        let target = leading_path(rest);
        if target.is_empty() {
            continue;
        }
        cursor.advance_to(offset);
        let looks_like_a_file = is_surely_a_file(marker, target)
            || (cursor.column == 1 && is_cut_at_a_space(target, rest));
        mentions.push(Mention {
            target,
            span: offset..offset + marker.len() + target.len(),
            line: cursor.line,
            column: cursor.column,
            surely_a_file: looks_like_a_file && !may_be_absent(&text[..offset], target, rest),
        });
    }
    mentions
}

/// Returns whether the words around a mention call it a package, or a file that is optional.
fn may_be_absent(before: &str, target: &str, rest: &str) -> bool {
    /// How many words before a mention are searched for its condition.
    const NEARBY_WORDS: usize = 8;

    let after = rest.strip_prefix(target).unwrap_or_default();
    if after.starts_with(" CLI") || after.starts_with(" package") {
        return true;
    }
    let nearby: Vec<_> = before.split_whitespace().rev().take(NEARBY_WORDS).collect();
    nearby
        .windows(2)
        .any(|pair| pair[0].starts_with("exists") && pair[1].trim_matches('`') == target)
}

/// Returns the relative targets of links, without any `#fragment`, each with its line from 0.
pub fn links(text: &str) -> Vec<(String, u32)> {
    // Parsing is slow, and most texts have no link that could be relative.
    let may_start_target = |offset: usize| {
        let rest = &text[offset + 1..];
        if rest.starts_with(':') {
            // A definition such as `[guide]: guide.md` starts its line, unlike `-> list[str]:`.
            let line = text[..offset].rsplit('\n').next().unwrap_or_default();
            return line.trim_start_matches([' ', '>']).starts_with('[');
        }
        rest.starts_with('(') && !rest.starts_with("(https://") && !rest.starts_with("(#")
    };
    if !memchr::memchr_iter(b']', text.as_bytes()).any(may_start_target) {
        return Vec::new();
    }
    let mut cursor = Cursor::new(text);
    let mut links = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        let Event::Start(Tag::Link { dest_url, .. }) = event else {
            continue;
        };
        let path = dest_url.split('#').next().unwrap_or_default();
        // As in `[title](<url>)`.
        if !path.contains(['.', '/']) && text[range.clone()].ends_with(">)") {
            continue;
        }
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
    let Some(last) = text.chars().next_back() else {
        return true;
    };
    if last.is_whitespace() || OPENERS.contains(last) {
        return true;
    }
    !last.is_ascii() && PUNCTUATION.is_match(last.encode_utf8(&mut [0; 4]))
}

/// Returns the path with which `text` starts, without the punctuation that ends a sentence.
fn leading_path(text: &str) -> &str {
    if let Some(path) = braced_path(text) {
        return path;
    }
    let mut end = text.len();
    for (offset, character) in text.char_indices() {
        let is_escaped_space = character == ' ' && text[..offset].ends_with('\\');
        if (character.is_whitespace() && !is_escaped_space) || TERMINATORS.contains(character) {
            end = offset;
            break;
        }
    }
    before_punctuation(&text[..end]).trim_end_matches(['.', ':', '!', '?', '_', '}'])
}

/// Returns the path in `{path}`, which is how Gemini CLI writes a mention. `{name}` is more likely
/// a placeholder.
fn braced_path(text: &str) -> Option<&str> {
    let inside = text.strip_prefix('{')?;
    let end = inside.find(['{', '}', '\n', '@'])?;
    let path = &inside[..end];
    (inside[end..].starts_with('}') && has_extension(path)).then_some(path)
}

/// Cuts a word at another script's punctuation. A file's name may hold such a mark itself, so the
/// first one that follows an extension is preferred.
fn before_punctuation(word: &str) -> &str {
    if word.is_ascii() {
        return word;
    }
    let marks = PUNCTUATION.find_iter(word);
    let mut prefixes: Vec<_> = marks.map(|mark| &word[..mark.start()]).collect();
    prefixes.push(word);
    let with_extension = prefixes.iter().find(|prefix| has_extension(prefix));
    with_extension.unwrap_or(&prefixes[0])
}

fn has_extension(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    let bytes = extension.as_encoded_bytes();
    !bytes.is_empty() && bytes.iter().all(u8::is_ascii_alphanumeric)
}

fn is_surely_a_file(marker: &str, target: &str) -> bool {
    if target.contains(['{', '$']) {
        return false;
    }
    let is_marked_as_path = marker != "@"
        || ["./", "../", "~/"]
            .iter()
            .any(|start| target.starts_with(start));
    is_document(target) || (is_marked_as_path && Path::new(target).extension().is_some())
}

/// Returns whether `target` is the start of a path with an unescaped space that fills the first
/// line of `rest`, as in `@docs/Team Notes/review.md`.
fn is_cut_at_a_space(target: &str, rest: &str) -> bool {
    let line = rest.lines().next().unwrap_or_default().trim_end();
    target.contains('/') && is_document(line) && !line.contains(['{', '$', '@'])
}

fn is_document(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    DOCUMENT_EXTENSIONS.iter().any(|known| extension == *known)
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
        let last_line = skipped.rsplit('\n').next().unwrap_or_default();
        if last_line.len() < skipped.len() {
            self.line += count_newlines(skipped);
            self.column = 1;
        }
        self.column += last_line.chars().count() as u32;
        self.offset = offset;
    }
}
