//! A shell word without its quotes, with a hole wherever its text is computed.

use brush_parser::ast::IoHereDocument;
use brush_parser::word::{
    self, BraceExpressionMember, BraceExpressionOrText, Parameter, ParameterExpr, TildeExpr,
    WordPiece, WordPieceWithSource,
};

use super::shell::{Walk, options};

/// No argument of a program can hold this character.
pub const HOLE: char = '\0';
const MOST_ALTERNATIVES: usize = 256;

#[derive(Debug, Default)]
pub struct Spelled {
    pub text: String,
    pub is_glob: bool,
}

impl Spelled {
    pub fn literal(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            is_glob: false,
        }
    }

    /// What a glob becomes depends on the files that are there when it runs.
    pub fn judged(&self) -> String {
        match self
            .text
            .find(['*', '?', '['])
            .zip(self.text.rfind(['*', '?', ']']))
            .filter(|(first, last)| self.is_glob && first <= last)
        {
            Some((first, last)) => {
                format!("{}{HOLE}{}", &self.text[..first], &self.text[last + 1..])
            }
            None => self.text.clone(),
        }
    }
}

impl Walk<'_> {
    /// The words that one word becomes. The commands in it are walked.
    pub fn spell(&mut self, raw: &str) -> Vec<Spelled> {
        let braces = raw
            .contains('{')
            .then(|| word::parse_brace_expansions(raw, &options()).ok().flatten())
            .flatten();
        let Some(alternatives) = braces.map_or_else(
            || Some(vec![raw.to_owned()]),
            |pieces| alternatives(&pieces),
        ) else {
            self.opaque("its braces expand to too many words");
            return vec![Spelled::literal(&HOLE.to_string())];
        };
        let mut words = Vec::new();
        for raw in alternatives.iter().filter(|raw| !raw.is_empty()) {
            let mut spelled = Spelled::default();
            match word::parse(raw, &options()) {
                Ok(pieces) => self.pieces(&pieces, raw, false, &mut spelled),
                Err(_) => self.opaque("it does not parse, or is computed"),
            }
            words.push(spelled);
        }
        words
    }

    pub fn here_document(&mut self, document: &IoHereDocument) {
        let (end, written) = (&document.here_end.value, &document.doc.value);
        let text = written.replace("\\\n", "");
        // Bash joins continued lines before it looks for the end, and unquotes the end's name in its own way.
        let ends_elsewhere = written.ends_with("\\\n")
            || text
                .lines()
                .any(|line| line.trim_start_matches('\t') == end);
        let is_plain = |c: char| c.is_alphanumeric() || "_-. ".contains(c);
        let name = ["'", "\""]
            .iter()
            .find_map(|quote| end.strip_prefix(quote)?.strip_suffix(quote));
        if (document.requires_expansion && ends_elsewhere)
            || !name
                .or(end.strip_prefix('\\'))
                .unwrap_or(end)
                .chars()
                .all(is_plain)
        {
            self.opaque("it is not clear where its here-document ends");
        }
        if !document.requires_expansion {
            return;
        }
        match word::parse_heredoc(&text, &options()) {
            Ok(pieces) => self.pieces(&pieces, &text, true, &mut Spelled::default()),
            Err(_) => self.opaque("it does not parse, or is computed"),
        }
    }

    fn pieces(
        &mut self,
        pieces: &[WordPieceWithSource],
        raw: &str,
        quoted: bool,
        word: &mut Spelled,
    ) {
        for WordPieceWithSource {
            piece,
            start_index,
            end_index,
        } in pieces
        {
            match piece {
                WordPiece::Text(text) => {
                    // The parser leaves as text what it cannot read as an expansion, and bash may read it as one.
                    if ["$(", "${", "$[", "`"]
                        .iter()
                        .any(|opening| text.contains(opening))
                    {
                        self.opaque("it does not parse, or is computed");
                    }
                    word.is_glob |= !quoted
                        && (text.contains(['*', '?']) || (text.contains('[') && raw.contains(']')));
                    word.text.push_str(text);
                }
                WordPiece::SingleQuotedText(text) => word.text.push_str(text),
                WordPiece::AnsiCQuotedText(text) if !text.contains('\\') => {
                    word.text.push_str(text)
                }
                WordPiece::EscapeSequence(text) => word.text.push_str(
                    text.get(1..)
                        .filter(|escaped| *escaped != "\n")
                        .unwrap_or_default(),
                ),
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner, raw, true, word)
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => {
                    word.text.push_str(&self.home.to_string_lossy())
                }
                WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                    parameter: Parameter::Named(name),
                    indirect: false,
                }) if name == "HOME" => {
                    word.text.push_str(&self.home.to_string_lossy());
                }
                computed => {
                    word.text.push(HOLE);
                    self.computed(computed, raw.get(*start_index..*end_index).unwrap_or(raw));
                }
            }
        }
    }

    fn computed(&mut self, piece: &WordPiece, source: &str) {
        match piece {
            WordPiece::CommandSubstitution(line) => self.subshell(|walk| walk.line(line)),
            WordPiece::BackquotedCommandSubstitution(line) => {
                // Between backquotes, bash takes one layer of backslashes away before it parses.
                if source.contains('\\') {
                    self.opaque("it has backslashes between backquotes");
                }
                self.subshell(|walk| walk.line(line));
            }
            WordPiece::ArithmeticExpression(expression) => self.arithmetic(&expression.value),
            WordPiece::ParameterExpansion(expression) => {
                let inside = source.strip_prefix("${").unwrap_or_default();
                let evaluates = inside.contains(['$', '`', '[', '@', '(', '='])
                    || inside.starts_with('!')
                    || matches!(expression, ParameterExpr::Substring { .. });
                if evaluates {
                    self.opaque("a variable in it is expanded in a way that can run commands");
                }
            }
            _ => {}
        }
    }
}

/// `a{b,c}` is `ab` and `ac`. `None` if there are too many.
fn alternatives(pieces: &[BraceExpressionOrText]) -> Option<Vec<String>> {
    pieces
        .iter()
        .try_fold(vec![String::new()], |starts, piece| {
            let mut ends = Vec::new();
            match piece {
                BraceExpressionOrText::Text(text) => ends.push(text.clone()),
                BraceExpressionOrText::Expr(members) => {
                    for member in members {
                        match member {
                            BraceExpressionMember::Child(child) => {
                                ends.extend(alternatives(child)?)
                            }
                            _ => ends.push("$sequence\"\"".to_owned()),
                        }
                    }
                }
            }
            let fits = starts.len() * ends.len() <= MOST_ALTERNATIVES;
            fits.then(|| {
                starts
                    .iter()
                    .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                    .collect()
            })
        })
}
