//! Fills the placeholders in skills and prompt files.
//!
//! Each text is filled in one pass, so a value that looks like a placeholder or a command stays
//! text.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use super::markdown::{code_ranges, fence_ranges, is_in_ranges};
use crate::text::count_newlines;

/// How far the closing brace of `${...}` is looked for, so that filling stays linear.
const MAX_PLACEHOLDER_LENGTH: usize = 500;
/// How far the closing bracket of `$ARGUMENTS[...]` is looked for.
const MAX_INDEX_LENGTH: usize = 8;

/// The text that follows `/name`.
#[derive(Debug, Default)]
pub struct Arguments {
    /// The text as it was typed.
    pub whole: String,
    /// The words that are not `key=value`.
    pub free: String,
    /// All words, without their quotes.
    words: Vec<String>,
    /// The values of the `key=value` words.
    named: BTreeMap<String, String>,
    /// The names that the skill's `arguments` key gives to the first words.
    names: Vec<String>,
}

/// How a tool fills the body of a skill or a command.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Substitution {
    /// `$1` is an argument only where it cannot be code, a price or a spreadsheet's cell.
    Cautious,
    /// As Claude Code does it. `$1` and `$name` are arguments everywhere unless a backslash escapes
    /// them, and a fence that opens with `!` is a command.
    Claude,
}

/// A part of a skill's body, after its placeholders were filled.
#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(String),
    /// A command whose output goes here, and its line in the body, counted from 0.
    Command(String, u32),
}

impl Arguments {
    pub fn parse(text: &str) -> Self {
        let mut rest = text.trim();
        let mut arguments = Self {
            whole: rest.to_owned(),
            ..Self::default()
        };
        while !rest.is_empty() {
            let key = leading_key(rest);
            let (prefix, value_onwards) = rest.split_at(key.map_or(0, |key| key.len() + 1));
            let (value, after) = split_value(value_onwards);
            let after = after.trim_start();
            match key {
                Some(key) => arguments.set(key, value.to_owned()),
                None => arguments.free.push_str(&rest[..rest.len() - after.len()]),
            }
            arguments.words.push(format!("{prefix}{value}"));
            rest = after;
        }
        arguments.free.truncate(arguments.free.trim_end().len());
        arguments
    }

    /// Makes `$name` stand for the word at the position of each of these names.
    pub fn with_names(mut self, names: &[String]) -> Self {
        self.names = names.to_vec();
        self
    }

    /// Returns all words, without their quotes.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// Returns the arguments as a paragraph, to follow a text that has no place for them.
    pub fn as_last_paragraph(&self) -> Option<Piece> {
        if self.whole.is_empty() {
            return None;
        }
        Some(Piece::Text(format!("\n\n{}", self.whole)))
    }

    /// Sets the value of `${input:key}`.
    pub fn set(&mut self, key: &str, value: String) {
        self.named.insert(key.to_owned(), value);
    }

    /// Returns the value for `key` or `key:default`.
    fn input<'a>(&'a self, input: &'a str) -> Option<&'a str> {
        let named = |key| self.named.get(key).map(String::as_str);
        match input.split_once(':') {
            Some((key, default)) => named(key).or(Some(default)),
            None => named(input),
        }
    }
}

/// Fills `${input:key}` and `${input:key:default}`. Also returns the keys that got no value.
pub fn fill_inputs(text: &str, arguments: &Arguments) -> (String, Vec<String>) {
    let mut filled = String::new();
    let mut missing = Vec::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once("${input:")
        && let Some((input, after)) = inside.split_once('}')
    {
        filled.push_str(before);
        if let Some(value) = arguments.input(input) {
            filled.push_str(value);
        } else {
            filled.push_str(&format!("<{input}: not given>"));
            if !missing.iter().any(|key| key == input) {
                missing.push(input.to_owned());
            }
        }
        rest = after;
    }
    (filled + rest, missing)
}

/// Fills a skill's body, and splits it into text and ``!`command` `` pieces.
///
/// `variables` are the names and values for `${NAME}`. If the body uses none of the arguments,
/// they are appended.
pub fn skill_pieces(
    body: &str,
    arguments: &Arguments,
    variables: &[(&str, &str)],
    style: Substitution,
) -> Vec<Piece> {
    let template = Template {
        body,
        code: code_ranges(body),
        fences: fence_ranges(body),
        arguments,
        variables,
        style,
    };
    let mut pieces = Vec::new();
    let mut text = String::new();
    let mut consumed = 0;
    let mut line = 0;
    let mut used_arguments = false;
    for (offset, _) in body.match_indices(['$', '!', '\\', '`']) {
        if offset < consumed {
            continue;
        }
        let Some((length, placeholder)) = template.placeholder_at(offset) else {
            continue;
        };
        let before = &body[consumed..offset];
        text.push_str(before);
        line += count_newlines(before);
        consumed = offset + length;
        match placeholder {
            Placeholder::Command(command) => {
                pieces.push(Piece::Text(mem::take(&mut text)));
                pieces.push(Piece::Command(command.to_owned(), line));
                line += count_newlines(&body[offset..consumed]);
            }
            Placeholder::Text(value) => text.push_str(value),
            Placeholder::Argument(value) => {
                text.push_str(value);
                used_arguments = true;
            }
        }
    }
    text.push_str(&body[consumed..]);
    if !used_arguments && !arguments.whole.is_empty() {
        let label = match style {
            Substitution::Cautious => "Arguments",
            Substitution::Claude => "ARGUMENTS",
        };
        text.push_str(&format!("\n\n{label}: {}", arguments.whole));
    }
    pieces.push(Piece::Text(text));
    pieces
}

/// Fills the arguments into one of a skill's commands, where the style does that.
///
/// Returns `None` if an argument has a character that the shell would not take as text.
pub fn fill_shell_arguments(
    command: &str,
    arguments: &Arguments,
    style: Substitution,
) -> Option<String> {
    if style == Substitution::Cautious {
        return Some(command.to_owned());
    }
    let template = Template {
        body: command,
        code: Vec::new(),
        fences: Vec::new(),
        arguments,
        variables: &[],
        style,
    };
    let is_plain = |c: char| c.is_alphanumeric() || " /._-+@:,".contains(c);
    let mut filled = String::new();
    let mut consumed = 0;
    for (offset, _) in command.match_indices('$') {
        if let Some((length, value)) = template.argument_at(offset) {
            if !value.chars().all(is_plain) {
                return None;
            }
            filled.push_str(&command[consumed..offset]);
            filled.push_str(value);
            consumed = offset + length;
        }
    }
    Some(filled + &command[consumed..])
}

/// A skill's body, with the values that can fill it.
struct Template<'a> {
    body: &'a str,
    code: Vec<Range<usize>>,
    fences: Vec<Range<usize>>,
    arguments: &'a Arguments,
    variables: &'a [(&'a str, &'a str)],
    style: Substitution,
}

/// What replaces a placeholder.
enum Placeholder<'a> {
    Command(&'a str),
    Text(&'a str),
    Argument(&'a str),
}

impl<'a> Template<'a> {
    /// Returns the placeholder that starts at `offset`, with its length in the body.
    fn placeholder_at(&self, offset: usize) -> Option<(usize, Placeholder<'a>)> {
        let rest = &self.body[offset..];
        if rest.starts_with('!') {
            self.command_at(offset)
        } else if rest.starts_with('`') {
            self.command_block_at(offset)
        } else if rest.starts_with('\\') {
            self.is_escape(offset).then_some((1, Placeholder::Text("")))
        } else if let Some(inside) = rest.strip_prefix("${") {
            let name = text_before(inside, '}', MAX_PLACEHOLDER_LENGTH)?;
            Some(("${}".len() + name.len(), self.braced(name)?))
        } else {
            let (length, value) = self.argument_at(offset)?;
            Some((length, Placeholder::Argument(value)))
        }
    }

    /// Matches a fenced block that opens with `!`.
    fn command_block_at(&self, offset: usize) -> Option<(usize, Placeholder<'a>)> {
        if self.style != Substitution::Claude {
            return None;
        }
        let index = self
            .fences
            .binary_search_by_key(&offset, |fence| fence.start);
        let block = self.body[self.fences[index.ok()?].clone()].trim_end();
        let command = block.strip_prefix("```!")?.strip_suffix("```")?.trim();
        (!command.is_empty()).then_some((block.len(), Placeholder::Command(command)))
    }

    /// Returns whether there is a single backslash at `offset` that keeps an argument's `$` as text.
    fn is_escape(&self, offset: usize) -> bool {
        let Some(after) = self
            .body
            .get(offset..)
            .and_then(|rest| rest.strip_prefix("\\$"))
        else {
            return false;
        };
        let word = leading_word(after);
        let is_argument = word.starts_with(|c: char| c.is_ascii_digit())
            || word.starts_with("ARGUMENTS")
            || self.arguments.names.iter().any(|name| name == word);
        self.style == Substitution::Claude && is_argument && !self.body[..offset].ends_with('\\')
    }

    /// Matches `$ARGUMENTS`, `$ARGUMENTS[1]`, `$1` or `$name`.
    fn argument_at(&self, offset: usize) -> Option<(usize, &'a str)> {
        if offset > 0 && self.is_escape(offset - 1) {
            return None;
        }
        let after_dollar = &self.body[offset + 1..];
        let words = &self.arguments.words;
        if let Some(after) = after_dollar.strip_prefix("ARGUMENTS") {
            let Some((length, index)) = leading_index(after) else {
                return Some(("$ARGUMENTS".len(), &self.arguments.whole));
            };
            let word = match (words.get(index), self.style) {
                (Some(word), _) => word,
                (None, Substitution::Cautious) => "",
                (None, Substitution::Claude) => return None,
            };
            return Some(("$ARGUMENTS".len() + length, word));
        }
        let word = leading_word(after_dollar);
        let length = "$".len() + word.len();
        if let Some(index) = self.arguments.names.iter().position(|name| name == word) {
            return Some((length, words.get(index).map_or("", String::as_str)));
        }
        let value = words.get(word.parse::<usize>().ok()?)?;
        if self.style == Substitution::Cautious && self.looks_like_text(offset, length) {
            return None;
        }
        Some((length, value))
    }

    /// Returns whether the `$1` at `offset` is code, or part of something like `$1,500` or `$C$1`.
    fn looks_like_text(&self, offset: usize, length: usize) -> bool {
        let fraction = self.body[offset + length..].strip_prefix([',', '.']);
        let before = &self.body[..offset];
        let before_column = before.trim_end_matches(|c: char| c.is_ascii_uppercase());
        is_in_ranges(&self.code, offset)
            || fraction.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            || before.ends_with('\\')
            || before_column.len() < before.len()
    }

    /// Matches ``!`command` ``, at the start of a word and outside code.
    fn command_at(&self, offset: usize) -> Option<(usize, Placeholder<'a>)> {
        let (command, _) = self.body[offset..].strip_prefix("!`")?.split_once('`')?;
        let continues_word = |before: char| match self.style {
            Substitution::Cautious => before.is_alphanumeric(),
            Substitution::Claude => !before.is_whitespace(),
        };
        if command.trim().is_empty()
            || self.body[..offset].ends_with(continues_word)
            || is_in_ranges(&self.fences, offset)
            || is_in_ranges(&self.code, offset)
        {
            return None;
        }
        Some(("!``".len() + command.len(), Placeholder::Command(command)))
    }

    /// Looks up the name in `${name}`.
    fn braced(&self, name: &'a str) -> Option<Placeholder<'a>> {
        if let Some((_, value)) = self.variables.iter().find(|(known, _)| *known == name) {
            return Some(Placeholder::Text(value));
        }
        let value = self.arguments.input(name.strip_prefix("input:")?)?;
        Some(Placeholder::Argument(value))
    }
}

/// Matches the `[1]` after `$ARGUMENTS`, and returns its length and its number.
fn leading_index(text: &str) -> Option<(usize, usize)> {
    let digits = text_before(text.strip_prefix('[')?, ']', MAX_INDEX_LENGTH)?;
    Some(("[]".len() + digits.len(), digits.parse().ok()?))
}

/// Returns the ASCII letters, digits and underscores with which `text` starts.
fn leading_word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}

/// Returns the text before `delimiter`, if that comes within `limit` bytes.
fn text_before(text: &str, delimiter: char, limit: usize) -> Option<&str> {
    let (before, _) = text[..text.floor_char_boundary(limit)].split_once(delimiter)?;
    Some(before)
}

/// Returns the key, if `text` starts with `key=`.
fn leading_key(text: &str) -> Option<&str> {
    let (key, _) = text.split_once('=')?;
    let is_key_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    (!key.is_empty() && key.chars().all(is_key_char)).then_some(key)
}

/// Splits off the first word or quoted value. A quote counts only at the very start, so an
/// apostrophe in free text opens nothing.
fn split_value(text: &str) -> (&str, &str) {
    for quote in ['"', '\''] {
        if let Some(inside) = text.strip_prefix(quote)
            && let Some(parts) = inside.split_once(quote)
        {
            return parts;
        }
    }
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments() -> Arguments {
        let names = ["parcel", "depot", "van"].map(str::to_owned);
        Arguments::parse("p7 'north leeds'").with_names(&names)
    }

    fn filled(body: &str, style: Substitution) -> String {
        let mut text = String::new();
        for piece in skill_pieces(body, &arguments(), &[], style) {
            match piece {
                Piece::Text(part) => text += &part,
                Piece::Command(command, line) => text += &format!("<{line}:{command}>"),
            }
        }
        text
    }

    #[test]
    fn prices_cells_and_code_are_text_in_other_tools_skills() {
        let text = r"$1,500 $0.20 $1k $C$1 B$1 \$1 `cut $1`";
        let body = format!("{text} for $0, in $1.");
        let expected = format!("{text} for p7, in north leeds.");
        assert_eq!(filled(&body, Substitution::Cautious), expected);
    }

    #[test]
    fn claude_codes_skills_are_filled_everywhere_unless_escaped() {
        for (body, expected) in [
            ("`cut $0` $0.20 $0k é$0", "`cut p7` p7.20 $0k ép7"),
            ("$parcel/$depot/$van/$parcels", "p7/north leeds//$parcels"),
            (r"\$1.50 \$parcel \$HOME \\$0", r"$1.50 $parcel \$HOME \\p7"),
            ("$0 $2 $ARGUMENTS[2]", "p7 $2 $ARGUMENTS[2]"),
            (r"\$ARGUMENTS", "$ARGUMENTS\n\nARGUMENTS: p7 'north leeds'"),
            (
                "$0\n```!\na\nb\n```\n!`c` K=!`d`",
                "p7\n<1:a\nb>\n<5:c> K=!`d`",
            ),
        ] {
            assert_eq!(filled(body, Substitution::Claude), expected);
        }
    }

    #[test]
    fn only_plain_arguments_reach_a_command() {
        let fill = |command, style| fill_shell_arguments(command, &arguments(), style);
        assert_eq!(fill("ls $0", Substitution::Claude).unwrap(), "ls p7");
        assert_eq!(fill("ls $0", Substitution::Cautious).unwrap(), "ls $0");
        assert_eq!(fill("ls $ARGUMENTS", Substitution::Claude), None);
    }
}
