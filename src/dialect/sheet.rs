//! A parsed document whose values know their lines.
//!
//! The parsers give no positions for values that they accept, so lines are found again in the text, by indentation
//! and key. Where that fails, a value gets its parent's line.

use std::ops::Range;
use std::time::Duration;

use serde_json::Value;

use super::keys::same_key;
use super::syntax::{self, SyntaxError};
use crate::definition::{Code, Diagnostic, Located, Origin, limits};
use crate::text::suggest;

pub struct Sheet<'t> {
    value: Value,
    lines: Vec<&'t str>,
    /// Its line is that of `lines[0]`.
    origin: Origin,
    is_toml: bool,
}

#[derive(Clone)]
pub struct Node<'a> {
    pub value: &'a Value,
    /// The key under which it stands; for an item, that of its list.
    pub key: &'a str,
    sheet: &'a Sheet<'a>,
    lines: Range<usize>,
}

/// A value that is not what its key needs.
#[derive(Debug, Clone)]
pub struct Flaw {
    pub origin: Origin,
    pub message: String,
    pub hint: String,
}

pub type Read<T> = Result<T, Flaw>;

impl<'t> Sheet<'t> {
    /// Reads a whole file, in the syntax that its ending names; YAML unless that is TOML or JSON.
    pub fn parse(text: &'t str, origin: &Origin) -> Result<Self, Diagnostic> {
        let text = text.trim_start_matches('\u{feff}');
        let ending = origin.path.extension().and_then(|ending| ending.to_str());
        let parsed = match ending {
            Some("toml") => syntax::toml(text),
            Some("json" | "jsonc") => syntax::json(text),
            _ => syntax::yaml(text),
        };
        let failure = |SyntaxError {
                           line,
                           column,
                           message,
                       }| {
            Diagnostic::new(
                Code::Syntax,
                &origin.at_line(line),
                message,
                "mend the syntax at this place",
            )
            .column(column)
        };
        Ok(Self {
            is_toml: ending == Some("toml"),
            ..Self::new(parsed.map_err(failure)?, text, origin.at_line(1))
        })
    }

    pub(super) fn new(value: Value, text: &'t str, origin: Origin) -> Self {
        Self {
            value,
            lines: text.lines().collect(),
            origin,
            is_toml: false,
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node {
            value: &self.value,
            key: "",
            sheet: self,
            lines: 0..self.lines.len(),
        }
    }
}

impl Flaw {
    pub fn diagnostic(self, code: Code) -> Diagnostic {
        Diagnostic::new(code, &self.origin, self.message, self.hint)
    }
}

impl<'a> Node<'a> {
    pub fn origin(&self) -> Origin {
        self.sheet
            .origin
            .at_line(self.sheet.origin.line + self.lines.start as u32)
    }

    pub fn holding<T>(&self, value: T) -> Located<T> {
        Located {
            value,
            origin: self.origin(),
        }
    }

    pub fn flaw(&self, message: impl Into<String>, hint: impl Into<String>) -> Flaw {
        Flaw {
            origin: self.origin(),
            message: message.into(),
            hint: hint.into(),
        }
    }

    /// "`key` must be `wanted`".
    pub fn wants(&self, wanted: &str) -> Flaw {
        let subject = if self.key.is_empty() {
            "the file".to_owned()
        } else {
            format!("`{}`", self.key)
        };
        let found = crate::text::one_line(&self.value.to_string(), 60);
        self.flaw(
            format!("{subject} must be {wanted}"),
            format!("found {found}"),
        )
    }

    /// The value of a key, in any of its spellings, even if it is empty.
    pub fn entry(&self, name: &str) -> Option<Self> {
        let (key, value) = self
            .value
            .as_object()?
            .iter()
            .find(|(key, _)| same_key(key, name))?;
        Some(self.child(key, value, self.lines.start))
    }

    /// The value of a key, unless it is empty.
    pub fn get(&self, name: &str) -> Option<Self> {
        self.entry(name).filter(|node| !node.value.is_null())
    }

    pub fn get_any(&self, names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn need(&self, name: &str) -> Read<Self> {
        self.get(name)
            .ok_or_else(|| self.flaw(format!("`{name}` is missing"), format!("add `{name}`")))
    }

    /// Reads the value of a key, if it has one.
    pub fn maybe<T>(&self, name: &str, read: impl FnOnce(&Self) -> Read<T>) -> Read<Option<T>> {
        self.get(name).as_ref().map(read).transpose()
    }

    pub fn entries(&self) -> Read<Vec<Self>> {
        if self.value.is_null() {
            return Ok(Vec::new());
        }
        let mut from = self.lines.start;
        let entries = self
            .value
            .as_object()
            .ok_or_else(|| self.wants("a map"))?
            .iter()
            .map(|(key, value)| {
                let node = self.child(key, value, from);
                from = from.max(node.lines.start);
                node
            });
        Ok(entries.collect())
    }

    /// Fails on a key that is not one of `known`.
    pub fn only(&self, known: &[&str]) -> Read<()> {
        match self
            .entries()?
            .iter()
            .find(|entry| !known.iter().any(|key| same_key(key, entry.key)))
        {
            Some(stranger) => Err(stranger.flaw(
                format!("unknown key `{}`", stranger.key),
                suggest(
                    stranger.key,
                    known.iter().copied(),
                    &format!("the keys here are {}", known.join(", ")),
                ),
            )),
            None => Ok(()),
        }
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let values = match self.value {
            Value::Array(values) => values,
            Value::Null => return Vec::new(),
            _ => return vec![self.clone()],
        };
        let line = |at: usize| self.sheet.lines[at];
        let opener = if self.sheet.is_toml {
            self.lines.clone().next().map_or("[[", |at| line(at).trim())
        } else {
            "-"
        };
        let mut starts: Vec<_> = self
            .lines
            .clone()
            .filter(|at| line(*at).trim_start().starts_with(opener))
            .collect();
        let outermost = starts.first().map(|at| indent(line(*at)));
        starts.retain(|at| Some(indent(line(*at))) == outermost);
        let item = |(index, value): (usize, &'a Value)| {
            let lines = if starts.len() == values.len() {
                starts[index]..starts.get(index + 1).copied().unwrap_or(self.lines.end)
            } else {
                let holds =
                    |at: &usize| value.as_str().is_some_and(|text| line(*at).contains(text));
                self.lines
                    .clone()
                    .take(NEARBY)
                    .find(holds)
                    .unwrap_or(self.lines.start)..self.lines.end
            };
            Self {
                value,
                lines,
                ..self.clone()
            }
        };
        values.iter().enumerate().map(item).collect()
    }

    pub fn text(&self) -> Read<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.wants("text")),
        }
    }

    /// Any value as text. A number stays as it is spelled, so that the version `1.10` is not `1.1`.
    pub fn as_written(&self) -> String {
        let spelled = || {
            self.sheet
                .lines
                .get(self.lines.start)?
                .split_once(':')?
                .1
                .split_whitespace()
                .next()
        };
        let number = self
            .value
            .as_f64()
            .and_then(|number| spelled().filter(|text| text.parse() == Ok(number)));
        number
            .map(str::to_owned)
            .or(self.text().ok())
            .unwrap_or_else(|| self.value.to_string())
    }

    pub fn located_text(&self) -> Read<Located<String>> {
        Ok(self.holding(self.text()?))
    }

    pub fn texts(&self) -> Read<Vec<String>> {
        self.items().iter().map(Self::text).collect()
    }

    pub fn located_texts(&self) -> Read<Vec<Located<String>>> {
        self.items().iter().map(Self::located_text).collect()
    }

    /// A list of names, or one text in which commas part them.
    pub fn names(&self) -> Read<Vec<Located<String>>> {
        match self.value.as_str() {
            Some(text) => {
                let names = text
                    .split(',')
                    .map(str::trim)
                    .filter(|name| !name.is_empty());
                Ok(names.map(|name| self.holding(name.to_owned())).collect())
            }
            None => self.located_texts(),
        }
    }

    pub fn flag(&self) -> Read<bool> {
        match self
            .text()
            .unwrap_or_default()
            .trim()
            .to_lowercase()
            .as_str()
        {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.wants("true or false")),
        }
    }

    pub fn number(&self) -> Read<f64> {
        let number = self
            .value
            .as_f64()
            .or_else(|| self.value.as_str()?.trim().parse().ok());
        number
            .filter(|number| number.is_finite() && *number >= 0.0)
            .ok_or_else(|| self.wants("a number, 0 or more"))
    }

    pub fn count(&self) -> Read<u32> {
        let whole = self.number().ok().filter(|number| number.fract() == 0.0);
        whole
            .map(|number| number as u32)
            .ok_or_else(|| self.wants("a whole number"))
    }

    pub fn seconds(&self) -> Read<Duration> {
        self.number()
            .ok()
            .and_then(limits::seconds)
            .ok_or_else(|| self.wants("a number of seconds above 0"))
    }

    pub fn parse<T: std::str::FromStr<Err = String>>(&self) -> Read<T> {
        let hint = format!("correct `{}`", self.key);
        self.text()?
            .trim()
            .to_lowercase()
            .parse()
            .map_err(|message| self.flaw(message, hint))
    }

    fn child(&self, key: &'a str, value: &'a Value, from: usize) -> Self {
        let lines = &self.sheet.lines;
        let opens = |at: &usize| {
            let line = lines[*at].trim_start_matches([' ', '\t', '-', '{', '[', '"', '\'']);
            let rest = line
                .strip_prefix(key)
                .map(|rest| rest.trim_start_matches(['"', '\'', ' ']));
            rest.is_some_and(|rest| rest.starts_with([':', '=', ']', '.']))
        };
        let mut candidates = (from..self.lines.end).filter(opens);
        let exact = if self.key.is_empty() && !self.sheet.is_toml {
            candidates.clone().find(|at| indent(lines[*at]) == 0)
        } else {
            None
        };
        let within = || {
            (from..self.lines.end)
                .take(NEARBY)
                .find(|at| lines[*at].contains(key))
        };
        let Some(start) = exact.or_else(|| candidates.next()).or_else(within) else {
            return Self {
                value,
                key,
                ..self.clone()
            };
        };
        let depth = lines[start].len() - lines[start].trim_start_matches([' ', '-']).len();
        let ends = |at: &usize| {
            let (text, own) = (lines[*at].trim_start(), indent(lines[*at]));
            !(self.sheet.is_toml
                || text.is_empty()
                || text.starts_with('#')
                || own > depth
                || (own == depth && text.starts_with('-')))
        };
        Self {
            value,
            key,
            sheet: self.sheet,
            lines: start
                ..(start + 1..self.lines.end)
                    .find(ends)
                    .unwrap_or(self.lines.end),
        }
    }
}

/// How many lines a search that may well fail looks at, so that long documents stay linear.
const NEARBY: usize = 200;

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}
