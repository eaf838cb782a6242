//! Checks the raw text of a file for API keys, and for characters that hide or reorder text.

use std::sync::LazyLock;

use regex::Regex;

use crate::definition::{Code, Diagnostic, Origin};
use crate::text::is_invisible;

/// The check of a file stops once it has this many diagnostics.
const MAX_DIAGNOSTICS: usize = 20;

/// The formats of well-known API keys and tokens.
const KEY_FORMATS: &[&str] = &[
    "sk-[A-Za-z0-9_-]{32,}",        // OpenAI, Anthropic
    "gh[pousr]_[A-Za-z0-9]{36}",    // GitHub
    "github_pat_[A-Za-z0-9_]{40,}", // GitHub, fine-grained
    "xox[bap]-[A-Za-z0-9-]{24,}",   // Slack
    "AKIA[0-9A-Z]{16}",             // AWS
    "AIza[A-Za-z0-9_-]{35}",        // Google
];

/// Text that shows a key to be an example.
const PLACEHOLDER_MARKERS: &[&str] = &["xxxx", "1234", "abcd", "example", "0000"];

const BYTE_ORDER_MARK: char = '\u{feff}';
const ZERO_WIDTH_SPACE: char = '\u{200b}';
const BLACK_FLAG: char = '\u{1f3f4}';

static KEY_REGEX: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"(?-u:\b)(?:{})", KEY_FORMATS.join("|"));
    Regex::new(&pattern).expect("the key formats are valid patterns")
});

/// Returns the diagnostics for `text`, which is the whole of `file`.
pub fn check(text: &str, file: &Origin) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let has_key = KEY_REGEX.is_match(text);
    if !has_key && !has_invisible(text) {
        return diagnostics;
    }
    for (line, line_number) in text.trim_start_matches(BYTE_ORDER_MARK).lines().zip(1..) {
        if has_key && let Some(offset) = find_key(line) {
            let diagnostic = Diagnostic::new(
                Code::LiteralSecret,
                &file.at_line(line_number),
                "this looks like a real key or token",
                "revoke it, and use ${VARIABLE} in its place",
            );
            diagnostics.push(diagnostic.column(column_at(line, offset)));
        }
        if let Some((offset, character)) = find_invisible(line) {
            let code_point = u32::from(character);
            let diagnostic = Diagnostic::new(
                Code::Invisible,
                &file.at_line(line_number),
                format!(
                    "U+{code_point:04X} is invisible, so a model may read text here that a \
                     person does not see"
                ),
                "remove it, unless the text's language needs it",
            );
            diagnostics.push(diagnostic.column(column_at(line, offset)));
        }
        if diagnostics.len() >= MAX_DIAGNOSTICS {
            break;
        }
    }
    diagnostics
}

/// Returns the byte offset of the first key in `line`, unless that key is a placeholder.
fn find_key(line: &str) -> Option<usize> {
    let key = KEY_REGEX.find(line)?;
    let lowercase = key.as_str().to_lowercase();
    let has_marker = PLACEHOLDER_MARKERS
        .iter()
        .any(|marker| lowercase.contains(marker));
    if has_marker || !lowercase.contains(char::is_numeric) {
        return None;
    }
    Some(key.start())
}

/// Returns whether `text` has an invisible character. It skips ASCII a block at a time.
fn has_invisible(mut text: &str) -> bool {
    const BLOCK_BYTES: usize = 64;
    while !text.is_empty() {
        let (block, rest) = text.split_at(text.ceil_char_boundary(BLOCK_BYTES));
        if !block.is_ascii() && block.chars().any(is_invisible) {
            return true;
        }
        text = rest;
    }
    false
}

/// Returns the first invisible character in `line` that has no harmless use, and its byte offset.
fn find_invisible(line: &str) -> Option<(usize, char)> {
    if line.is_ascii() {
        return None;
    }
    for (offset, character) in line.char_indices() {
        if !is_invisible(character) {
            continue;
        }
        // A flag emoji such as Scotland's is a black flag followed by invisible tag characters.
        if line.contains(BLACK_FLAG) {
            return None;
        }
        // A zero-width space is the usual way to quote a code fence.
        let quotes_fence = character == ZERO_WIDTH_SPACE && line.contains("``");
        if !quotes_fence {
            return Some((offset, character));
        }
    }
    None
}

/// Converts a byte offset to a column, which counts characters from 1.
fn column_at(line: &str, offset: usize) -> u32 {
    line[..offset].chars().count() as u32 + 1
}
