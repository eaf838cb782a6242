//! A value in a document, with methods that read it as a given type or say what is wrong with it.
//!
//! The methods are lenient where the meaning is clear: a key matches in any spelling, a single
//! value counts as a list of one, and `yes` is true.

use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;

use super::Document;
use super::spans::Step;
use crate::definition::{Code, Diagnostic, Located, Origin, limits};
use crate::dialect::keys::{contains_key, same_key};
use crate::text::{one_line, suggest};

/// A value that knows where it is in its document.
#[derive(Clone)]
pub struct Node<'a> {
    pub value: &'a Value,
    /// The value's key. An item has the key of its list, and the root's is empty.
    pub key: &'a str,
    document: &'a Document<'a>,
    path: Vec<Step<'a>>,
}

/// An error about a value that is not what its key needs.
#[derive(Debug, Clone)]
pub struct ValueError {
    pub origin: Origin,
    pub message: String,
    pub hint: String,
}

/// The result of reading a value.
pub type Read<T> = Result<T, ValueError>;

impl ValueError {
    /// Converts the error into a diagnostic. The code decides how severe it is.
    pub fn diagnostic(self, code: Code) -> Diagnostic {
        Diagnostic::new(code, &self.origin, self.message, self.hint)
    }
}

impl<'a> Node<'a> {
    /// Returns the line of the value's key, or of the value itself if it is an item of a list.
    pub fn origin(&self) -> Origin {
        if self.path.is_empty() || self.starts_the_text() {
            return self.document.origin.clone();
        }
        let span = self.document.spans().find(&self.path);
        self.document.origin_at(span.start())
    }

    /// Returns whether this is a top-level key with which the text begins, as `name` usually is.
    /// Its line is then known without a second parse for the positions.
    fn starts_the_text(&self) -> bool {
        let [Step::Key(key)] = self.path[..] else {
            return false;
        };
        let after_key = self.document.text.strip_prefix(key);
        after_key.is_some_and(|rest| rest.starts_with(": "))
    }

    /// Pairs `value` with this node's origin.
    pub fn locate<T>(&self, value: T) -> Located<T> {
        Located {
            value,
            origin: self.origin(),
        }
    }

    /// Returns an error at this node.
    pub fn error(&self, message: impl Into<String>, hint: impl Into<String>) -> ValueError {
        ValueError {
            origin: self.origin(),
            message: message.into(),
            hint: hint.into(),
        }
    }

    /// Returns the error "`key` must be `expected`".
    pub fn type_error(&self, expected: &str) -> ValueError {
        let message = if self.key.is_empty() {
            format!("the file must be {expected}")
        } else {
            format!("`{}` must be {expected}", self.key)
        };
        let actual = one_line(&self.value.to_string(), 60);
        self.error(message, format!("found {actual}"))
    }

    /// Returns the value of a key, even if it is null.
    pub fn entry(&self, name: &str) -> Option<Self> {
        let map = self.value.as_object()?;
        let (key, value) = map.iter().find(|(key, _)| same_key(key, name))?;
        Some(self.child(Step::Key(key), value))
    }

    /// Returns the value of a key, unless it is null.
    pub fn get(&self, name: &str) -> Option<Self> {
        self.entry(name).filter(|node| !node.value.is_null())
    }

    /// Returns the value of the first of these keys that has one.
    pub fn get_any(&self, names: &[&str]) -> Option<Self> {
        names.iter().find_map(|name| self.get(name))
    }

    /// Returns whether any of these keys is present, even without a value.
    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.entry(name).is_some())
    }

    /// Returns the bare value of a key, which is null if the key is missing.
    pub fn value_of(&self, name: &str) -> &'a Value {
        self.entry(name).map_or(&Value::Null, |node| node.value)
    }

    /// Returns the value of a key that is required.
    pub fn require(&self, name: &str) -> Read<Self> {
        self.get(name)
            .ok_or_else(|| self.error(format!("`{name}` is missing"), format!("add `{name}`")))
    }

    /// Reads the value of an optional key with `read`.
    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&Self) -> Read<T>) -> Read<Option<T>> {
        self.get(name).as_ref().map(read).transpose()
    }

    /// Returns the entries of a map, in order. Null is an empty map.
    pub fn entries(&self) -> Read<Vec<Self>> {
        match self.value {
            Value::Null => Ok(Vec::new()),
            Value::Object(map) => {
                let entries = map.iter();
                let nodes = entries.map(|(key, value)| self.child(Step::Key(key), value));
                Ok(nodes.collect())
            }
            _ => Err(self.type_error("a map")),
        }
    }

    /// Fails unless this is a map whose keys are all among `known`.
    pub fn deny_unknown_keys(&self, known: &[&str]) -> Read<()> {
        for entry in self.entries()? {
            if !contains_key(known, entry.key) {
                let fallback = format!("the keys here are {}", known.join(", "));
                let hint = suggest(entry.key, known.iter().copied(), &fallback);
                return Err(entry.error(format!("unknown key `{}`", entry.key), hint));
            }
        }
        Ok(())
    }

    /// Returns the items of a list. Null is an empty list, and any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            Value::Null => Vec::new(),
            Value::Array(values) => {
                let items = values.iter().enumerate();
                let nodes = items.map(|(index, value)| self.child(Step::Index(index), value));
                nodes.collect()
            }
            _ => vec![self.clone()],
        }
    }

    /// Reads every item of a list with `read`.
    pub fn read_items<T>(&self, read: impl FnMut(&Self) -> Read<T>) -> Read<Vec<T>> {
        self.items().iter().map(read).collect()
    }

    /// Reads a string, a number or a boolean as text.
    pub fn text(&self) -> Read<String> {
        match self.value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.value.to_string()),
            _ => Err(self.type_error("text")),
        }
    }

    /// Returns any value as text. A number keeps its spelling, so version `1.10` is not `1.1`.
    pub fn as_written(&self) -> String {
        if let Some(number) = self.value.as_f64()
            && let Some(spelling) = self.last_word_in_source()
            && spelling.parse() == Ok(number)
        {
            return spelling.to_owned();
        }
        match self.value {
            Value::String(text) => text.clone(),
            value => value.to_string(),
        }
    }

    pub fn located_text(&self) -> Read<Located<String>> {
        Ok(self.locate(self.text()?))
    }

    /// Reads a list of texts.
    pub fn texts(&self) -> Read<Vec<String>> {
        self.read_items(Self::text)
    }

    pub fn located_texts(&self) -> Read<Vec<Located<String>>> {
        self.read_items(Self::located_text)
    }

    /// Reads a list of names, or one string of names separated by commas.
    pub fn names(&self) -> Read<Vec<Located<String>>> {
        let Some(text) = self.value.as_str() else {
            return self.located_texts();
        };
        let names = text
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty());
        Ok(names.map(|name| self.locate(name.to_owned())).collect())
    }

    /// Returns the value's text, trimmed and in lower case. It is empty for a list or a map.
    pub fn keyword(&self) -> String {
        self.text().unwrap_or_default().trim().to_lowercase()
    }

    /// Reads a boolean, which may also be `yes`, `no`, `on` or `off`.
    pub fn flag(&self) -> Read<bool> {
        match self.keyword().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.type_error("true or false")),
        }
    }

    /// Reads a number that is not negative. It may be in quotes.
    pub fn number(&self) -> Read<f64> {
        let number = match self.value {
            Value::String(text) => text.trim().parse().ok(),
            value => value.as_f64(),
        };
        match number {
            Some(number) if number.is_finite() && number >= 0.0 => Ok(number),
            _ => Err(self.type_error("a number, 0 or more")),
        }
    }

    /// Reads a whole number that is not negative.
    pub fn count(&self) -> Read<u32> {
        match self.number() {
            Ok(number) if number.fract() == 0.0 => Ok(number as u32),
            _ => Err(self.type_error("a whole number")),
        }
    }

    /// Reads a duration that is given in seconds.
    pub fn seconds(&self) -> Read<Duration> {
        let duration = self.number().ok().and_then(limits::seconds);
        duration.ok_or_else(|| self.type_error("a number of seconds above 0"))
    }

    /// Reads the name of one of an enum's variants, in any letter case.
    pub fn parse<T: FromStr<Err = String>>(&self) -> Read<T> {
        let name = self.text()?.trim().to_lowercase();
        name.parse()
            .map_err(|message| self.error(message, format!("correct `{}`", self.key)))
    }

    pub(super) fn root(document: &'a Document<'a>) -> Self {
        Self {
            value: &document.value,
            key: "",
            document,
            path: Vec::new(),
        }
    }

    fn child(&self, step: Step<'a>, value: &'a Value) -> Self {
        let key = match step {
            Step::Key(key) => key,
            Step::Index(_) => self.key,
        };
        Self {
            value,
            key,
            document: self.document,
            path: [&self.path[..], &[step]].concat(),
        }
    }

    /// Returns the end of the value's source text, which leaves out a YAML anchor or tag.
    fn last_word_in_source(&self) -> Option<&'a str> {
        let range = self.document.spans().find(&self.path).range();
        let source = self.document.text.get(range)?;
        source.split_whitespace().next_back()
    }
}
