//! Changes one key of a settings file, and keeps the rest as its author wrote it.

use std::path::Path;

use serde_json::Value;

use crate::definition::{Fix, Origin, Owner};
use crate::dialect::{Sheet, apply_fixes};
use crate::disk;
use crate::error::{Error, Result};

/// Sets a top-level key to what `change` makes of its present value.
pub fn set_key(path: &Path, key: &str, change: impl FnOnce(&Value) -> Value) -> Result<()> {
    let origin = Origin::new(path, Owner::User);
    let text = if path.exists() {
        disk::read_text(&origin).map_err(|error| Error::from(&error))?
    } else {
        String::new()
    };
    let sheet = Sheet::parse(&text, &origin).map_err(|error| Error::from(&error))?;
    let root = sheet.root();
    let entries = root
        .entries()
        .map_err(|flaw| Error::new(format!("{}: {}", path.display(), flaw.message)))?;
    let value = change(&root.value[key]);
    let mut wanted = root.value.as_object().cloned().unwrap_or_default();
    wanted.insert(key.to_owned(), value.clone());
    let wanted = Value::from(wanted);

    let line = format!("{key}: {value}");
    let edited = match entries.iter().position(|entry| entry.key == key) {
        Some(at) => {
            let first = entries[at].origin().line;
            let end = entries
                .get(at + 1)
                .map_or(u32::MAX, |next| next.origin().line);
            let own = text
                .lines()
                .zip(1..end)
                .filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'));
            apply_fixes(
                &text,
                [&Fix {
                    lines: first..=own.last().map_or(first, |(_, last)| last),
                    replacement: line,
                }],
            )
        }
        None => {
            let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
            format!(
                "{text}{}{line}{ending}",
                if text.is_empty() || text.ends_with('\n') {
                    ""
                } else {
                    ending
                }
            )
        }
    };
    // A file in flow style cannot be changed line by line.
    let is_right = Sheet::parse(&edited, &origin).is_ok_and(|sheet| *sheet.root().value == wanted);
    let edited = if is_right {
        edited
    } else {
        serde_yaml::to_string(&wanted).map_err(Error::io("write", path))?
    };
    disk::write(path, edited).map_err(Error::io("write", path))
}
