//! Syntax highlighting for code and for Markdown source.
//!
//! Grammars are slow to load and to run. So the interface thread builds text with highlighting
//! off, and a background job builds it again with highlighting on.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use pulldown_cmark::{CodeBlockKind, CowStr, Event, Parser, Tag};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::line::Line;
use super::paint::{
    CODE, COMMENT, CONSTANT, EMPHASIS, ERROR, FUNCTION, GOOD, HEADING, KEYWORD, LINK, MUTED, PLAIN,
    PROPERTY, Paint, QUOTE, STRING, STRONG, TYPE,
};
use super::span::{Span, span};
use crate::dialect;

/// Code that is not highlighted after this long stays plain.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// A line of more bytes than this stays plain.
const MAX_LINE_LENGTH: usize = 2_000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The paint for each TextMate scope. The first entry that matches any scope of a token wins.
static SCOPE_PAINTS: LazyLock<Vec<(Scope, Paint)>> = LazyLock::new(|| {
    let table = [
        ("comment", COMMENT),
        ("entity.name.tag", PROPERTY),
        ("meta.mapping.key", PROPERTY),
        ("constant", CONSTANT),
        ("variable.other.readwrite.shell", PROPERTY),
        ("string", STRING),
        ("keyword.operator", PLAIN),
        ("keyword", KEYWORD),
        ("storage", KEYWORD),
        ("entity.name.function", FUNCTION),
        ("variable.function", FUNCTION),
        ("support.function", FUNCTION),
        ("support.macro", FUNCTION),
        ("entity", TYPE),
        ("support", TYPE),
        ("variable.parameter", PROPERTY),
        ("markup.inserted", GOOD),
        ("markup.deleted", ERROR),
    ];
    table
        .into_iter()
        .filter_map(|(scope, paint)| Some((Scope::new(scope).ok()?, paint)))
        .collect()
});

/// Whether code is highlighted. Markdown's own markup needs no grammar, so it always is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Highlighting {
    /// Code stays plain. This is fast, so it is shown first.
    Off,
    /// Code is highlighted. This is too slow for the interface thread.
    On,
}

/// A highlighted text: the text, and a paint for each of its bytes.
pub struct HighlightedText<'t> {
    text: &'t str,
    paints: Vec<Paint>,
}

/// A fenced code block in Markdown that is being parsed.
struct FencedBlock<'t> {
    language: CowStr<'t>,
    /// The bytes between the fences that have been seen so far.
    code: Option<Range<usize>>,
}

/// Returns the name by which a file's grammar is looked up: its extension, or else its name.
pub fn language_of(path: &Path) -> &str {
    path.extension()
        .or(path.file_name())
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

impl<'t> HighlightedText<'t> {
    /// Highlights `text`. `language` is an extension or a name; an unknown one leaves it plain.
    pub fn new(text: &'t str, language: &str, colours: Highlighting) -> Self {
        let mut highlighted = Self {
            text,
            paints: vec![PLAIN; text.len()],
        };
        match language {
            "md" | "markdown" | "mdc" => highlighted.highlight_markdown(colours),
            _ => highlighted.highlight_code(0..text.len(), language, colours),
        }
        highlighted
    }

    /// Returns each line, without its line ending, and the paints of its bytes.
    pub fn by_line(&self) -> impl Iterator<Item = (&'t str, &[Paint])> {
        self.text
            .lines()
            .map(|line| (line, &self.paints[self.range_of(line)]))
    }

    /// Returns the spans of each line.
    pub fn spans(&self) -> Vec<Vec<Span>> {
        self.by_line()
            .map(|(line, paints)| to_spans(line, paints))
            .collect()
    }

    pub fn lines(&self) -> impl Iterator<Item = Line> + use<> {
        self.spans().into_iter().flat_map(Line::split_long)
    }

    /// Returns the byte range of `slice`, which must be a slice of the text.
    fn range_of(&self, slice: &str) -> Range<usize> {
        let start = slice.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + slice.len()
    }

    fn add_paint(&mut self, range: Range<usize>, paint: Paint) {
        for byte_paint in &mut self.paints[range] {
            *byte_paint = *byte_paint | paint;
        }
    }

    /// Highlights frontmatter, markup and fenced code. It uses the parser that also renders
    /// Markdown, so that the source and the rendered text agree.
    fn highlight_markdown(&mut self, colours: Highlighting) {
        let parts = dialect::split(self.text);
        let body_start = self.text.len() - parts.body.len();
        if let Some(frontmatter) = parts.head {
            let frontmatter = self.range_of(frontmatter);
            self.add_paint(0..frontmatter.start, MUTED);
            self.add_paint(frontmatter.end..body_start, MUTED);
            self.highlight_code(frontmatter, "yaml", colours);
        }

        let mut open_block = None;
        for (event, range) in Parser::new(parts.body).into_offset_iter() {
            let range = body_start + range.start..body_start + range.end;
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    self.add_paint(range, MUTED);
                    open_block = Some(FencedBlock {
                        language,
                        code: None,
                    });
                }
                Event::Text(_) => {
                    if let Some(block) = &mut open_block {
                        let code = block.code.get_or_insert(range.clone());
                        code.end = range.end;
                    }
                }
                Event::End(_) => {
                    if let Some(block) = open_block.take()
                        && let Some(code) = block.code
                    {
                        // Only the fences stay muted.
                        self.paints[code.clone()].fill(PLAIN);
                        self.highlight_code(code, &block.language, colours);
                    }
                }
                _ => {
                    if let Some(paint) = markup_paint(&event, &self.text[range.clone()]) {
                        self.add_paint(range, paint);
                    }
                }
            }
        }
    }

    fn highlight_code(&mut self, range: Range<usize>, language: &str, colours: Highlighting) {
        if colours == Highlighting::Off {
            return;
        }
        let Some(grammar) = find_grammar(language) else {
            return;
        };
        let mut parser = ParseState::new(grammar);
        let mut scopes = ScopeStack::new();
        let started = Instant::now();
        for line in self.text[range].split_inclusive('\n') {
            if line.len() > MAX_LINE_LENGTH {
                continue;
            }
            if started.elapsed() >= TIME_LIMIT {
                return;
            }
            let Ok(operations) = parser.parse_line(line, &GRAMMARS) else {
                return;
            };
            let start = self.range_of(line).start;
            for (token, operation) in ScopeRangeIterator::new(&operations, line) {
                _ = scopes.apply(operation);
                self.add_paint(start + token.start..start + token.end, scope_paint(&scopes));
            }
        }
    }
}

/// Splits a line into a span for each run of bytes with the same paint.
fn to_spans(line: &str, paints: &[Paint]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut remaining = line;
    for run in paints.chunk_by(Paint::eq) {
        if let Some((text, rest)) = remaining.split_at_checked(run.len()) {
            spans.push(span(text, run[0]));
            remaining = rest;
        }
    }
    spans
}

/// Returns the paint for the Markdown element that `event` starts. `source` is the element's text.
fn markup_paint(event: &Event, source: &str) -> Option<Paint> {
    match event {
        // Underlined headings stay plain: in an excerpt of a file, the last keys of the
        // frontmatter and the `---` below them look like one.
        Event::Start(Tag::Heading { .. }) if source.starts_with('#') => Some(HEADING),
        Event::Start(Tag::Strong) => Some(STRONG),
        Event::Start(Tag::Emphasis) => Some(EMPHASIS),
        Event::Start(Tag::BlockQuote(_)) => Some(QUOTE),
        Event::Start(Tag::Link { .. }) => Some(LINK),
        Event::Code(_) => Some(CODE),
        Event::InlineHtml(_) => Some(KEYWORD),
        _ => None,
    }
}

/// Finds the grammar for an extension, or for the text after a code fence, such as `rust,ignore`.
fn find_grammar(language: &str) -> Option<&'static SyntaxReference> {
    let name = language.split([' ', ',', '{']).next()?;
    match name {
        "" | "text" | "txt" => None,
        "shell" | "console" => GRAMMARS.find_syntax_by_token("sh"),
        _ => GRAMMARS.find_syntax_by_token(name),
    }
}

/// Returns the paint for a token that is inside the scopes of `stack`.
fn scope_paint(stack: &ScopeStack) -> Paint {
    for (prefix, paint) in SCOPE_PAINTS.iter() {
        if stack.scopes.iter().any(|scope| prefix.is_prefix_of(*scope)) {
            return *paint;
        }
    }
    PLAIN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_headings_and_code_in_a_definition_are_highlighted() {
        let text =
            "---\r\nname: é\r\n---\r\n# Title\r\n\r\n```rust\r\nfn main() {} // note\r\n```\r\n";

        let spans = HighlightedText::new(text, "md", Highlighting::On)
            .spans()
            .concat();

        for (token, paint) in [
            ("name", PROPERTY),
            ("# Title", HEADING),
            ("fn", KEYWORD),
            ("main", FUNCTION),
            ("// note", COMMENT),
        ] {
            let span = spans.iter().find(|span| span.text() == token);
            assert_eq!(span.map(|span| span.paint), Some(paint), "{token}");
        }
    }
}
