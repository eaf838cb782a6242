//! Syntax colours. Grammars are slow to load and to run, so only work away from the interface asks for them.

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::paint::*;
use super::{Line, Span, span};
use crate::dialect;

/// What is left after this long, or is on a longer line, stays plain.
const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_LINE: usize = 2_000;

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that fits a token's scopes decides.
static PAINTS: LazyLock<Vec<(Scope, Paint)>> = LazyLock::new(|| {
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Colours {
    /// Quick, and so shown first.
    Without,
    With,
}

/// The paint of each byte of a text.
pub struct Painted<'t> {
    text: &'t str,
    paints: Vec<Paint>,
}

/// The name by which a file's grammar is found.
pub fn language_of(path: &Path) -> &str {
    path.extension()
        .or(path.file_name())
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

impl<'t> Painted<'t> {
    pub fn new(text: &'t str, language: &str, colours: Colours) -> Self {
        let mut painted = Self {
            text,
            paints: vec![PLAIN; text.len()],
        };
        match language {
            "md" | "markdown" | "mdc" => painted.markdown(colours),
            _ => painted.code(0..text.len(), language, colours),
        }
        painted
    }

    /// Each line, without its end, and the paints of its bytes.
    pub fn by_line(&self) -> impl Iterator<Item = (&'t str, &[Paint])> {
        self.text
            .lines()
            .map(|line| (line, &self.paints[self.place_of(line)]))
    }

    pub fn spans(&self) -> Vec<Vec<Span>> {
        let spans = |(mut line, paints): (&str, &[Paint])| {
            let runs = paints.chunk_by(Paint::eq).filter_map(|run| {
                let (text, rest) = line.split_at_checked(run.len())?;
                line = rest;
                Some(span(text, run[0]))
            });
            runs.collect()
        };
        self.by_line().map(spans).collect()
    }

    pub fn lines(&self) -> impl Iterator<Item = Line> + use<> {
        self.spans().into_iter().flat_map(Line::several)
    }

    fn place_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    fn add(&mut self, range: Range<usize>, paint: Paint) {
        self.paints[range]
            .iter_mut()
            .for_each(|known| *known = *known | paint);
    }

    /// The parser that renders Markdown also colours it, so that both agree on what is what.
    fn markdown(&mut self, colours: Colours) {
        let parts = dialect::split(self.text);
        let start = self.text.len() - parts.body.len();
        if let Some(head) = parts.head {
            let head = self.place_of(head);
            self.add(0..head.start, MUTED);
            self.add(head.end..start, MUTED);
            self.code(head, "yaml", colours);
        }
        let mut fence = None;
        for (event, range) in Parser::new(parts.body).into_offset_iter() {
            let range = start + range.start..start + range.end;
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    self.add(range, MUTED);
                    fence = Some((info, None::<Range<usize>>));
                }
                Event::Text(_) => {
                    if let Some((_, inside)) = &mut fence {
                        inside.get_or_insert(range.clone()).end = range.end;
                    }
                }
                Event::End(_) => {
                    if let Some((info, Some(inside))) = fence.take() {
                        self.paints[inside.clone()].fill(PLAIN);
                        self.code(inside, &info, colours);
                    }
                }
                // In a piece of a file, keys and the fence under them look like the other kind of heading.
                Event::Start(Tag::Heading { .. }) if self.text[range.clone()].starts_with('#') => {
                    self.add(range, HEADING)
                }
                Event::Start(Tag::Strong) => self.add(range, STRONG),
                Event::Start(Tag::Emphasis) => self.add(range, EMPHASIS),
                Event::Start(Tag::BlockQuote(_)) => self.add(range, QUOTE),
                Event::Start(Tag::Link { .. }) => self.add(range, LINK),
                Event::Code(_) => self.add(range, CODE),
                Event::InlineHtml(_) => self.add(range, KEYWORD),
                _ => {}
            }
        }
    }

    fn code(&mut self, range: Range<usize>, language: &str, colours: Colours) {
        let name = language.split([' ', ',', '{']).next().unwrap_or_default();
        if colours == Colours::Without || ["", "text", "txt"].contains(&name) {
            return;
        }
        let name = if ["shell", "console"].contains(&name) {
            "sh"
        } else {
            name
        };
        let Some(grammar) = GRAMMARS.find_syntax_by_token(name) else {
            return;
        };
        let (mut parser, mut scopes, started) =
            (ParseState::new(grammar), ScopeStack::new(), Instant::now());
        let lines = self.text[range]
            .split_inclusive('\n')
            .filter(|line| line.len() <= LONGEST_LINE);
        for line in lines.take_while(|_| started.elapsed() < PATIENCE) {
            let (start, Ok(steps)) = (
                self.place_of(line).start,
                parser.parse_line(line, &GRAMMARS),
            ) else {
                return;
            };
            for (token, step) in ScopeRangeIterator::new(&steps, line) {
                _ = scopes.apply(step);
                let fits = |(wanted, _): &&(Scope, Paint)| {
                    scopes.scopes.iter().any(|each| wanted.is_prefix_of(*each))
                };
                let paint = PAINTS.iter().find(fits).map_or(PLAIN, |(_, paint)| *paint);
                self.add(start + token.start..start + token.end, paint);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_has_its_keys_headings_and_code_coloured() {
        let text =
            "---\r\nname: é\r\n---\r\n# Title\r\n\r\n```rust\r\nfn main() {} // note\r\n```\r\n";
        let spans = Painted::new(text, "md", Colours::With).spans().concat();
        let paint = |text: &str| {
            spans
                .iter()
                .find(|span| span.text() == text)
                .map(|span| span.paint)
        };
        assert_eq!(
            ["name", "# Title", "fn", "main", "// note"].map(paint),
            [PROPERTY, HEADING, KEYWORD, FUNCTION, COMMENT].map(Some)
        );
    }
}
