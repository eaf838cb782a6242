//! Fills the placeholders in skills and prompt files.
//!
//! Each text is filled in one pass, so a value that looks like a placeholder or a command stays
//! text.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;

use super::markdown::{code_ranges, fence_ranges, is_in_ranges};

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
pub fn skill_pieces(body: &str, arguments: &Arguments, variables: &[(&str, &str)]) -> Vec<Piece> {
    let template = Template {
        body,
        code: code_ranges(body),
        fences: fence_ranges(body),
        arguments,
        variables,
    };
    let mut pieces = Vec::new();
    let mut text = String::new();
    let mut consumed = 0;
    let mut line = 0;
    let mut used_arguments = false;
    for (offset, _) in body.match_indices(['$', '!']) {
        if offset < consumed {
            continue;
        }
        let Some((length, placeholder)) = template.placeholder_at(offset) else {
            continue;
        };
        let before = &body[consumed..offset];
        text.push_str(before);
        line += before.matches('\n').count() as u32;
        consumed = offset + length;
        match placeholder {
            Placeholder::Command(command) => {
                pieces.push(Piece::Text(mem::take(&mut text)));
                pieces.push(Piece::Command(command.to_owned(), line));
            }
            Placeholder::Variable(value) => text.push_str(value),
            Placeholder::Argument(value) => {
                text.push_str(value);
                used_arguments = true;
            }
        }
    }
    text.push_str(&body[consumed..]);
    if !used_arguments && !arguments.whole.is_empty() {
        text.push_str(&format!("\n\nArguments: {}", arguments.whole));
    }
    pieces.push(Piece::Text(text));
    pieces
}

/// A skill's body, with the values that can fill it.
struct Template<'a> {
    body: &'a str,
    code: Vec<Range<usize>>,
    fences: Vec<Range<usize>>,
    arguments: &'a Arguments,
    variables: &'a [(&'a str, &'a str)],
}

/// What replaces a placeholder.
enum Placeholder<'a> {
    Command(&'a str),
    Variable(&'a str),
    Argument(&'a str),
}

impl<'a> Template<'a> {
    /// Returns the placeholder that starts at `offset`, with its length in the body.
    fn placeholder_at(&self, offset: usize) -> Option<(usize, Placeholder<'a>)> {
        let rest = &self.body[offset..];
        if rest.starts_with('!') {
            self.command_at(offset)
        } else if let Some(inside) = rest.strip_prefix("${") {
            let name = text_before(inside, '}', MAX_PLACEHOLDER_LENGTH)?;
            Some(("${}".len() + name.len(), self.braced(name)?))
        } else if let Some(after) = rest.strip_prefix("$ARGUMENTS") {
            let (length, value) = self.indexed(after).unwrap_or((0, &self.arguments.whole));
            Some(("$ARGUMENTS".len() + length, Placeholder::Argument(value)))
        } else {
            self.positional_at(offset)
        }
    }

    /// Matches ``!`command` ``, at the start of a word and outside code.
    fn command_at(&self, offset: usize) -> Option<(usize, Placeholder<'a>)> {
        let (command, _) = self.body[offset..].strip_prefix("!`")?.split_once('`')?;
        if command.trim().is_empty()
            || self.body[..offset].ends_with(char::is_alphanumeric)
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
            return Some(Placeholder::Variable(value));
        }
        let value = self.arguments.input(name.strip_prefix("input:")?)?;
        Some(Placeholder::Argument(value))
    }

    /// Matches the `[1]` after `$ARGUMENTS`. A word that was not given is empty.
    fn indexed(&self, text: &str) -> Option<(usize, &'a str)> {
        let digits = text_before(text.strip_prefix('[')?, ']', MAX_INDEX_LENGTH)?;
        let word = self.arguments.words.get(digits.parse::<usize>().ok()?);
        Some(("[]".len() + digits.len(), word.map_or("", String::as_str)))
    }

    /// Matches `$1` outside code, if there is such a word.
    fn positional_at(&self, offset: usize) -> Option<(usize, Placeholder<'a>)> {
        if is_in_ranges(&self.code, offset) {
            return None;
        }
        let after_dollar = &self.body[offset + 1..];
        let digits = after_dollar.split(|c: char| !c.is_ascii_digit()).next()?;
        let word = self.arguments.words.get(digits.parse::<usize>().ok()?)?;
        Some(("$".len() + digits.len(), Placeholder::Argument(word)))
    }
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
