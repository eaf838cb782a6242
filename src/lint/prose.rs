//! What no file should hold: keys, and characters that hide or reorder text.

use std::sync::LazyLock;

use regex::Regex;

use crate::definition::{Code, Diagnostic, Origin};
use crate::text::is_invisible;

const MOST: usize = 20;

pub fn check(text: &str, origin: &Origin) -> Vec<Diagnostic> {
    static KEY: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?-u:\b)(?:sk-[A-Za-z0-9_-]{32,}|gh[pousr]_[A-Za-z0-9]{36}|github_pat_[A-Za-z0-9_]{40,}|xox[bap]-[A-Za-z0-9-]{24,}|AKIA[0-9A-Z]{16}|AIza[A-Za-z0-9_-]{35})").ok()
    });
    let is_placeholder = |key: &str| {
        !key.contains(char::is_numeric)
            || ["xxxx", "1234", "abcd", "example", "0000"]
                .iter()
                .any(|sign| key.to_lowercase().contains(sign))
    };
    let mut found = Vec::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        let column = |at: usize| line[..at].chars().count() as u32 + 1;
        if let Some(key) = KEY
            .as_ref()
            .and_then(|key| key.find(line))
            .filter(|key| !is_placeholder(key.as_str()))
        {
            let (message, hint) = (
                "this looks like a real key or token",
                "revoke it, and use ${VARIABLE} in its place",
            );
            found.push(
                Diagnostic::new(Code::LiteralSecret, &origin.at(number), message, hint)
                    .column(column(key.start())),
            );
        }
        // A flag such as Scotland's is spelled with tag characters, and a zero-width space is the usual way to quote a fence.
        let hides = |character: char| {
            is_invisible(character)
                && !line.contains('\u{1f3f4}')
                && !(character == '\u{200b}' && line.contains("``"))
        };
        if let Some((at, character)) = line.char_indices().find(|(_, character)| hides(*character))
        {
            let message = format!(
                "U+{:04X} is invisible, and a model may read other text here than a person sees",
                u32::from(character)
            );
            found.push(
                Diagnostic::new(
                    Code::Invisible,
                    &origin.at(number),
                    message,
                    "remove it, unless the script needs it",
                )
                .column(column(at)),
            );
        }
        if found.len() >= MOST {
            break;
        }
    }
    found
}
