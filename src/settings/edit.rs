//! Changes one key of a settings file, and keeps its comments and layout where it can.

use std::ops::RangeInclusive;
use std::path::Path;

use serde_json::Value;

use crate::definition::{Fix, Origin, Owner};
use crate::dialect::{Document, Node, apply_fixes};
use crate::disk;
use crate::error::{Error, Result};

/// Sets a top-level key, and creates the file if it does not exist. `change` gets the current
/// value, or null, and returns the new one.
pub fn set_key(path: &Path, key: &str, change: impl FnOnce(&Value) -> Value) -> Result<()> {
    let origin = Origin::new(path, Owner::User);
    let text = if path.exists() {
        disk::read_text(&origin).map_err(|diagnostic| Error::from(&diagnostic))?
    } else {
        String::new()
    };
    let document =
        Document::parse(&text, &origin).map_err(|diagnostic| Error::from(&diagnostic))?;
    let root = document.root();
    let entries = root
        .entries()
        .map_err(|error| Error::new(format!("{}: {}", path.display(), error.message)))?;

    let value = change(&root.value[key]);
    // JSON is valid YAML, and fits on one line.
    let replacement = format!("{key}: {value}");
    let mut edited = match lines_of_key(&text, &entries, key) {
        Some(lines) => apply_fixes(&text, [&Fix { lines, replacement }]),
        None => append_line(&text, &replacement),
    };

    // A file in flow style (`{a: 1}`) cannot be changed line by line, so it is written anew.
    let mut expected = root.value.as_object().cloned().unwrap_or_default();
    expected.insert(key.to_owned(), value);
    let expected = Value::Object(expected);
    if !parses_to(&edited, &origin, &expected) {
        edited = serde_yaml::to_string(&expected).map_err(Error::io("write", path))?;
    }
    disk::write(path, edited).map_err(Error::io("write", path))
}

/// Returns the lines of a top-level entry, without the blank lines and comments that follow it.
fn lines_of_key(text: &str, entries: &[Node], key: &str) -> Option<RangeInclusive<u32>> {
    let index = entries.iter().position(|entry| entry.key == key)?;
    let first = entries[index].origin().line;
    let next_entry_line = match entries.get(index + 1) {
        Some(next) => next.origin().line,
        None => u32::MAX,
    };
    let mut last = first;
    for (line, line_number) in text.lines().zip(1..next_entry_line) {
        if !line.trim().is_empty() && !line.starts_with('#') {
            last = line_number;
        }
    }
    Some(first..=last)
}

/// Returns `text` with one more line, in the line endings that it already uses.
fn append_line(text: &str, line: &str) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if text.is_empty() || text.ends_with('\n') {
        format!("{text}{line}{newline}")
    } else {
        format!("{text}{newline}{line}{newline}")
    }
}

fn parses_to(text: &str, origin: &Origin, expected: &Value) -> bool {
    Document::parse(text, origin).is_ok_and(|document| document.root().value == expected)
}
