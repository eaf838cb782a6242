//! Expansion of one shell word, as far as that is possible without running anything.
//!
//! Command rules see a word's `text`, where nearly every expansion is a [`HOLE`]. Path rules see
//! its `values`, where known variables such as `$PWD` are filled in. Knowing more about a path
//! therefore never makes an allow rule match more commands.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use brush_parser::ast::IoHereDocument;
use brush_parser::word::{
    self, BraceExpressionMember, BraceExpressionOrText, TildeExpr, WordPiece, WordPieceWithSource,
};
use regex::Regex;

use super::variables::Overrides;
use super::{Folders, HOLE, Opaque, parser_options};

/// Stands, in a word's values, for a number that is computed at run time, such as `$$`.
pub const NUMBER: char = '\u{1}';
const MAX_BRACE_WORDS: usize = 256;
const MAX_VALUES: usize = 64;

/// A word without its quotes.
#[derive(Debug, Clone)]
pub struct Word {
    pub text: String,
    /// Every value that the word can have. Unknown text in a value is a [`HOLE`] or a [`NUMBER`].
    pub values: Vec<String>,
    pub is_glob: bool,
    /// Whether it has an unquoted expansion whose value is unknown.
    pub may_split: bool,
}

/// Something that happens while a word is expanded.
pub enum Effect {
    /// A command substitution runs this line.
    Run(String),
    UsesLastArgument,
    Opaque(Opaque),
}

/// Expands words at one point of a line, and collects their effects.
pub struct Expander<'a> {
    folders: Folders<'a>,
    /// The folders that the shell may be in.
    current: &'a [PathBuf],
    /// The folders that the shell may have been in before a `cd`.
    previous: &'a [PathBuf],
    overrides: &'a Overrides,
    effects: Vec<Effect>,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            values: vec![text.to_owned()],
            is_glob: false,
            may_split: false,
        }
    }

    /// Returns the text that command rules see. A glob is a hole, since it depends on the disk.
    pub fn command_text(&self) -> String {
        self.mask_glob(&self.text)
    }

    /// Returns the word's values, with a hole in place of a glob.
    pub fn masked_values(&self) -> Vec<String> {
        self.values
            .iter()
            .map(|value| self.mask_glob(value))
            .collect()
    }

    fn mask_glob(&self, text: &str) -> String {
        match (text.find(['*', '?', '[']), text.rfind(['*', '?', ']'])) {
            (Some(first), Some(last)) if self.is_glob && first <= last => {
                format!("{}{HOLE}{}", &text[..first], &text[last + 1..])
            }
            _ => text.to_owned(),
        }
    }

    fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
        for value in &mut self.values {
            value.push_str(text);
        }
    }

    /// Appends computed text that is one of `choices`.
    fn push_computed(&mut self, choices: &[String], is_quoted: bool) {
        self.text.push(HOLE);
        self.may_split |= !is_quoted && choices.iter().any(|choice| choice.contains([HOLE, ' ']));
        if choices.len() == 1 || self.values.len() * choices.len() > MAX_VALUES {
            let only = match choices {
                [only] => only.clone(),
                _ => unknown(),
            };
            for value in &mut self.values {
                value.push_str(&only);
            }
        } else {
            self.values = product(&self.values, choices);
        }
    }
}

impl<'a> Expander<'a> {
    pub fn new(
        folders: Folders<'a>,
        current: &'a [PathBuf],
        previous: &'a [PathBuf],
        overrides: &'a Overrides,
    ) -> Self {
        Self {
            folders,
            current,
            previous,
            overrides,
            effects: Vec::new(),
        }
    }

    pub fn into_effects(self) -> Vec<Effect> {
        self.effects
    }

    /// Returns the words that `source` expands to. Braces can make several of one.
    pub fn expand(&mut self, source: &str) -> Vec<Word> {
        let mut alternatives = vec![source.to_owned()];
        if source.contains('{')
            && let Ok(Some(pieces)) = word::parse_brace_expansions(source, &parser_options())
        {
            let Some(expanded) = expand_braces(&pieces) else {
                self.opaque(Opaque::TooManyBraceWords);
                return vec![Word::literal(&unknown())];
            };
            alternatives = expanded;
        }
        let mut words = Vec::new();
        for source in alternatives.iter().filter(|source| !source.is_empty()) {
            let mut word = Word::literal("");
            match word::parse(source, &parser_options()) {
                Ok(pieces) => self.append_pieces(&pieces, source, false, &mut word),
                Err(_) => self.opaque(Opaque::Syntax),
            }
            words.push(word);
        }
        words
    }

    /// Collects the effects of a here-document's body.
    pub fn here_document(&mut self, document: &IoHereDocument) {
        let delimiter = &document.here_end.value;
        let body = document.doc.value.replace("\\\n", "");
        // Bash joins continued lines before it looks for the delimiter, and the parser does not.
        let ends_elsewhere = document.doc.value.ends_with("\\\n")
            || body
                .lines()
                .any(|line| line.trim_start_matches('\t') == delimiter);
        if (document.requires_expansion && ends_elsewhere) || !is_plain_delimiter(delimiter) {
            self.opaque(Opaque::HereDocumentEnd);
        }
        if !document.requires_expansion {
            return;
        }
        match word::parse_heredoc(&body, &parser_options()) {
            Ok(pieces) => self.append_pieces(&pieces, &body, true, &mut Word::literal("")),
            Err(_) => self.opaque(Opaque::Syntax),
        }
    }

    fn opaque(&mut self, reason: Opaque) {
        self.effects.push(Effect::Opaque(reason));
    }

    fn append_pieces(
        &mut self,
        pieces: &[WordPieceWithSource],
        source: &str,
        is_quoted: bool,
        word: &mut Word,
    ) {
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(text) => {
                    // The parser leaves as text an expansion that it cannot read. Bash may read it.
                    if ["$(", "${", "$[", "`"]
                        .iter()
                        .any(|start| text.contains(start))
                    {
                        self.opaque(Opaque::Syntax);
                    }
                    let has_class = text.contains('[') && source.contains(']');
                    word.is_glob |= !is_quoted && (text.contains(['*', '?']) || has_class);
                    word.push_text(text);
                }
                WordPiece::SingleQuotedText(text) => word.push_text(text),
                WordPiece::AnsiCQuotedText(text) if !text.contains('\\') => word.push_text(text),
                WordPiece::EscapeSequence(text) => {
                    let escaped = text.get(1..).unwrap_or_default();
                    if escaped != "\n" {
                        word.push_text(escaped);
                    }
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.append_pieces(inner, source, true, word);
                }
                expansion => {
                    let own_source = source.get(piece.start_index..piece.end_index);
                    self.append_expansion(expansion, own_source.unwrap_or(source), is_quoted, word);
                }
            }
        }
    }

    fn append_expansion(
        &mut self,
        piece: &WordPiece,
        source: &str,
        is_quoted: bool,
        word: &mut Word,
    ) {
        let is_home = matches!(piece, WordPiece::TildeExpansion(TildeExpr::Home))
            || matches!(source, "$HOME" | "${HOME}");
        if is_home && !self.overrides.changes("HOME") {
            return word.push_text(&text_of(self.folders.home));
        }
        let choices = match piece {
            WordPiece::TildeExpansion(tilde) => self.tilde_values(tilde),
            WordPiece::CommandSubstitution(line) => self.substitution_values(line),
            WordPiece::BackquotedCommandSubstitution(line) => {
                // Between backquotes, bash removes one layer of backslashes before it parses.
                if source.contains('\\') {
                    self.opaque(Opaque::EscapedBackquotes);
                }
                self.substitution_values(line)
            }
            WordPiece::ArithmeticExpression(expression) => {
                if !is_constant_arithmetic(&expression.value) {
                    self.opaque(Opaque::Arithmetic);
                }
                vec![NUMBER.to_string()]
            }
            WordPiece::ParameterExpansion(_) => self.parameter_values(source, word),
            _ => vec![unknown()],
        };
        word.push_computed(&choices, is_quoted);
    }

    fn tilde_values(&self, tilde: &TildeExpr) -> Vec<String> {
        match tilde {
            TildeExpr::Home => self.variable_values("HOME"),
            TildeExpr::WorkingDir => self.variable_values("PWD"),
            TildeExpr::OldWorkingDir => self.variable_values("OLDPWD"),
            TildeExpr::UserHome(user) if self.folders.home.ends_with(user) => {
                vec![text_of(self.folders.home), unknown()]
            }
            _ => vec![unknown()],
        }
    }

    fn substitution_values(&mut self, line: &str) -> Vec<String> {
        self.effects.push(Effect::Run(line.to_owned()));
        match line.trim_matches(' ') {
            "pwd" | "pwd -L" => self.variable_values("PWD"),
            "pwd -P" | "/bin/pwd" | "realpath ." | "readlink -f ." => {
                let mut values = self.variable_values("PWD");
                values.push(unknown());
                values
            }
            // The repository's root is usually the project's, but need not be.
            "git rev-parse --show-toplevel" => vec![text_of(self.folders.project), unknown()],
            _ => vec![unknown()],
        }
    }

    /// Returns the values of `$name` or `${…}`, which follows the text that is in `word` so far.
    fn parameter_values(&mut self, source: &str, word: &Word) -> Vec<String> {
        let Some(parameter) = Parameter::parse(source) else {
            self.opaque(Opaque::EvaluatedExpansion);
            return vec![unknown()];
        };
        let Parameter {
            name,
            index,
            operation,
            is_length,
        } = parameter;
        if name == "_" {
            self.effects.push(Effect::UsesLastArgument);
        }
        let is_number = match name {
            "?" | "$" | "#" | "RANDOM" => index.is_empty(),
            "PIPESTATUS" => !index.contains(['@', '*']),
            _ => false,
        };
        if operation.is_empty() && (is_length || (is_number && !self.overrides.changes(name))) {
            return vec![NUMBER.to_string()];
        }
        let default = operation.strip_prefix(":-").or(operation.strip_prefix('-'));
        let keeps_value =
            matches!(operation, "" | "%/") || default.is_some() || operation.starts_with(":?");
        // The temporary folder may not have its real name yet, so it is only known as a prefix.
        let is_misplaced = name == "TMPDIR" && !word.text.is_empty() && !word.text.ends_with('=');
        if !keeps_value || !index.is_empty() || is_length || is_misplaced {
            return vec![unknown()];
        }
        let mut values = self.variable_values(name);
        if let Some(default) = default
            && values.contains(&unknown())
            && !default.contains('$')
        {
            values.push(default.replace(['"', '\''], ""));
        }
        values
    }

    fn variable_values(&self, name: &str) -> Vec<String> {
        let mut values = match name {
            "HOME" => vec![text_of(self.folders.home)],
            "TMPDIR" => vec![text_of(self.folders.temp)],
            "PWD" => self.current.iter().map(|folder| text_of(folder)).collect(),
            "OLDPWD" => self.previous.iter().map(|folder| text_of(folder)).collect(),
            _ => Vec::new(),
        };
        if values.is_empty() || name == "OLDPWD" || self.overrides.changes(name) {
            values.push(unknown());
        }
        values
    }
}

/// A parameter expansion that can neither run a command nor assign to a variable.
struct Parameter<'a> {
    name: &'a str,
    /// `[0]`, `[@]` or nothing.
    index: &'a str,
    /// What follows the name and the index, such as `:-default` or `%.rs`.
    operation: &'a str,
    /// Whether it is `${#name}`.
    is_length: bool,
}

impl<'a> Parameter<'a> {
    /// Returns `None` for every form that is not known to be inert, such as `${a[i]}` or `${a@P}`.
    fn parse(source: &'a str) -> Option<Self> {
        static INERT: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?x) ^\$\{
                (?<length> \#? )
                (?<name> [A-Za-z0-9_]+ | [?$\#@*-] )
                (?<index> (?: \[ (?: -?[0-9]+ | [@*] ) \] )? )
                (?<operation>
                    | : [0-9\x20] [0-9\x20:-]*
                    | (?: :?[-+?] | [\#%/^,] ) (?: [^$`(] | \$[A-Za-z0-9_]+ | \$\{[A-Za-z0-9_]+\} )*
                ) \}$";
            Regex::new(pattern).expect("the pattern is valid")
        });
        if !source.starts_with("${") {
            return Some(Self {
                name: source.strip_prefix('$')?,
                index: "",
                operation: "",
                is_length: false,
            });
        }
        let captures = INERT.captures(source)?;
        Some(Self {
            name: captures.name("name")?.as_str(),
            index: captures.name("index")?.as_str(),
            operation: captures.name("operation")?.as_str(),
            is_length: !captures.name("length")?.is_empty(),
        })
    }
}

/// Returns whether an arithmetic expression holds only numbers and operators.
///
/// Bash evaluates a variable's content as arithmetic too, and that can run commands.
pub fn is_constant_arithmetic(expression: &str) -> bool {
    let is_constant = |c: char| {
        c.is_ascii_digit() || c.is_whitespace() || c == NUMBER || "+-*/%()<>=!&|^,?:".contains(c)
    };
    expression
        .replace("$?", "0")
        .replace("$#", "0")
        .chars()
        .all(is_constant)
}

/// Returns whether bash and the parser are sure to unquote a here-document's delimiter alike.
fn is_plain_delimiter(delimiter: &str) -> bool {
    let unquoted = ["'", "\""]
        .iter()
        .find_map(|quote| delimiter.strip_prefix(quote)?.strip_suffix(quote))
        .or(delimiter.strip_prefix('\\'))
        .unwrap_or(delimiter);
    unquoted
        .chars()
        .all(|c| c.is_alphanumeric() || "_-. ".contains(c))
}

/// Expands `a{b,c}` to `ab` and `ac`. Returns `None` if that makes too many words.
fn expand_braces(pieces: &[BraceExpressionOrText]) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    for piece in pieces {
        let mut endings = Vec::new();
        match piece {
            BraceExpressionOrText::Text(text) => endings.push(text.clone()),
            BraceExpressionOrText::Expr(members) => {
                for member in members {
                    match member {
                        BraceExpressionMember::Child(child) => {
                            endings.extend(expand_braces(child)?)
                        }
                        // A sequence such as `{1..9}` is treated as an unknown variable.
                        _ => endings.push("$sequence\"\"".to_owned()),
                    }
                }
            }
        }
        if words.len() * endings.len() > MAX_BRACE_WORDS {
            return None;
        }
        words = product(&words, &endings);
    }
    Some(words)
}

fn product(starts: &[String], endings: &[String]) -> Vec<String> {
    let mut joined = Vec::new();
    for start in starts {
        for ending in endings {
            joined.push(format!("{start}{ending}"));
        }
    }
    joined
}

fn unknown() -> String {
    HOLE.to_string()
}

fn text_of(folder: &Path) -> String {
    folder.to_string_lossy().into_owned()
}
