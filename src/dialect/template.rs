//! The blanks in skills and prompt files. Each text is filled in one pass, so nothing that is put in is read again.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{code_ranges, fence_ranges};

/// What follows `/name`.
#[derive(Debug, Default)]
pub struct Arguments {
    pub whole: String,
    words: Vec<String>,
    named: BTreeMap<String, String>,
    /// The words that are not `key=value`.
    pub free: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Text(String),
    /// With its line, from 0.
    Command(String, u32),
}

impl Arguments {
    pub fn parse(text: &str) -> Self {
        let mut arguments = Self {
            whole: text.trim().to_owned(),
            ..Self::default()
        };
        let mut rest = text.trim();
        while !rest.is_empty() {
            let is_key = |key: &&str| {
                !key.is_empty()
                    && key
                        .chars()
                        .all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
            };
            let key = rest.split_once('=').map(|(key, _)| key).filter(is_key);
            let start = key.map_or(0, |key| key.len() + 1);
            // An apostrophe in free text opens nothing: a quote counts only at the start of a value.
            let quoted = ['"', '\'']
                .iter()
                .find_map(|quote| rest[start..].strip_prefix(*quote)?.split_once(*quote));
            let (value, after) = quoted
                .or_else(|| rest[start..].split_once(char::is_whitespace))
                .unwrap_or((&rest[start..], ""));
            match key {
                Some(key) => _ = arguments.named.insert(key.to_owned(), value.to_owned()),
                None => arguments
                    .free
                    .push_str(&rest[..rest.len() - after.trim_start().len()]),
            }
            arguments.words.push(format!("{}{value}", &rest[..start]));
            rest = after.trim_start();
        }
        arguments.free.truncate(arguments.free.trim_end().len());
        arguments
    }

    pub fn set(&mut self, key: &str, value: String) {
        self.named.insert(key.to_owned(), value);
    }

    /// `key` or `key:default`.
    fn input<'a>(&'a self, blank: &'a str) -> Option<&'a str> {
        let (key, default) = blank
            .split_once(':')
            .map_or((blank, None), |(key, default)| (key, Some(default)));
        self.named.get(key).map(String::as_str).or(default)
    }
}

/// Fills `${input:key}` and `${input:key:default}`. Also returns the keys that got no value.
pub fn fill_inputs(text: &str, arguments: &Arguments) -> (String, Vec<String>) {
    let (mut filled, mut missing, mut rest) = (String::new(), Vec::new(), text);
    while let Some((before, (blank, after))) = rest
        .split_once("${input:")
        .and_then(|(before, open)| Some((before, open.split_once('}')?)))
    {
        filled.push_str(before);
        match arguments.input(blank) {
            Some(value) => filled.push_str(value),
            None => {
                filled.push_str(&format!("<{blank}: not given>"));
                missing.extend(
                    (!missing.iter().any(|known| known == blank)).then(|| blank.to_owned()),
                );
            }
        }
        rest = after;
    }
    (filled + rest, missing)
}

/// A skill's body as text and commands. `variables` are the `${NAME}` that it may use.
pub fn skill_pieces(body: &str, arguments: &Arguments, variables: &[(&str, &str)]) -> Vec<Piece> {
    let (code, fences) = (code_ranges(body), fence_ranges(body));
    let within = |ranges: &[Range<usize>], at: usize| {
        ranges
            .get(ranges.partition_point(|range| range.end <= at))
            .is_some_and(|range| range.start <= at)
    };
    let (mut pieces, mut text, mut done, mut line) = (Vec::new(), String::new(), 0, 0);
    let mut used_arguments = false;
    for (at, _) in body.match_indices(['$', '!']) {
        let Some(before) = body.get(done..at) else {
            continue;
        };
        let rest = &body[at..];
        let braced = rest
            .strip_prefix("${")
            .and_then(|open| open[..open.floor_char_boundary(500)].split_once('}'))
            .map(|(name, _)| name);
        let digits = rest[1..]
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .unwrap_or_default();
        let command = rest
            .strip_prefix("!`")
            .and_then(|open| open.split_once('`'))
            .map(|(command, _)| command);
        let (length, value) = if let Some(command) = command {
            let starts_word = !body[..at].ends_with(char::is_alphanumeric);
            if command.trim().is_empty() || !starts_word || within(&fences, at) || within(&code, at)
            {
                continue;
            }
            line += before.matches('\n').count() as u32;
            pieces.extend([
                Piece::Text(std::mem::take(&mut text) + before),
                Piece::Command(command.to_owned(), line),
            ]);
            done = at + command.len() + 3;
            continue;
        } else if let Some((name, value)) = variables.iter().find(|(name, _)| braced == Some(name))
        {
            (name.len() + 3, *value)
        } else {
            let input = braced.and_then(|name| {
                Some((
                    name.len() + 3,
                    arguments.input(name.strip_prefix("input:")?)?,
                ))
            });
            let word = digits
                .parse()
                .ok()
                .filter(|_| rest.starts_with('$') && !within(&code, at))
                .and_then(|index: usize| arguments.words.get(index));
            let indexed = rest.strip_prefix("$ARGUMENTS[").and_then(|open| {
                let (index, _) = open[..open.floor_char_boundary(8)].split_once(']')?;
                let word = arguments
                    .words
                    .get(index.parse::<usize>().ok()?)
                    .map_or("", String::as_str);
                Some(("$ARGUMENTS[]".len() + index.len(), word))
            });
            let whole = rest
                .starts_with("$ARGUMENTS")
                .then_some(("$ARGUMENTS".len(), arguments.whole.as_str()));
            let Some(found) = input
                .or(indexed)
                .or(whole)
                .or(word.map(|word| (digits.len() + 1, word.as_str())))
            else {
                continue;
            };
            used_arguments = true;
            found
        };
        line += before.matches('\n').count() as u32;
        text.extend([before, value]);
        done = at + length;
    }
    text.push_str(&body[done..]);
    if !used_arguments && !arguments.whole.is_empty() {
        text.push_str(&format!("\n\nArguments: {}", arguments.whole));
    }
    pieces.push(Piece::Text(text));
    pieces
}
