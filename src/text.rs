//! String functions that every layer needs.
//!
//! They cover matching ([`wildcard`], [`nearest`]), shortening ([`one_line`], [`abridge`]),
//! escaping ([`visible`], [`xml`], [`tagged`]), formatting numbers, and hashing ([`digest`]).

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::iter;
use std::time::SystemTime;

use serde_json::Value;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

/// The start of Unicode's Control Pictures block, which has a symbol for each ASCII control code.
const CONTROL_PICTURES: u32 = 0x2400;

/// Returns whether `text` matches `pattern`, in which `*` stands for any run of characters.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(after_prefix) = text.strip_prefix(prefix) else {
        return false;
    };
    let Some(mut remaining) = after_prefix.strip_suffix(suffix) else {
        return false;
    };
    for literal in middle.split('*') {
        let Some((_, after)) = remaining.split_once(literal) else {
            return false;
        };
        remaining = after;
    }
    true
}

/// Returns the one form of all the names that a disk which ignores letter case and Unicode
/// normalisation, as macOS's does, takes for the same.
pub fn fold_case(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    // The way through upper case joins the letters that have two lower cases, such as `σ` and `ς`.
    let lower = name.nfd().flat_map(char::to_lowercase);
    let upper = lower.flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).nfc().collect()
}

/// Returns the candidate that `word` is most likely a misspelling of, if any is close enough.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let length = word.chars().count();
    let max_distance = (length / 4).clamp(1, 3);
    let mut best = None;
    let mut best_distance = max_distance + 1;
    for candidate in candidates {
        if candidate.chars().count().abs_diff(length) > max_distance {
            continue;
        }
        let distance = strsim::osa_distance(&word, &candidate.to_lowercase());
        if distance < best_distance {
            best = Some(candidate);
            best_distance = distance;
        }
    }
    best
}

/// Returns how many line feeds `text` has, which is how many lines below its start it ends.
pub fn count_newlines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

/// Returns a "did you mean" hint with the nearest candidate, or `fallback` if none is close.
pub fn suggest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    fallback: &str,
) -> String {
    match nearest(word, candidates) {
        Some(name) => format!("did you mean `{name}`?"),
        None => fallback.to_owned(),
    }
}

/// Estimates the number of tokens in `text`. Exact counts come only from a provider.
pub fn estimate_tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}

/// Collapses the whitespace in `text` to single spaces, and cuts it to `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    // The iterator is lazy, so a long text is not read past the limit.
    let mut characters = text
        .split_whitespace()
        .flat_map(|word| iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Replaces the middle of `text` with a note, if it is longer than `limit` bytes.
pub fn truncate_middle(text: &str, limit: usize) -> Cow<'_, str> {
    let Some((head, tail)) = head_and_tail(text, limit) else {
        return text.into();
    };
    let omitted = text.len() - limit;
    format!("{head}\n[… {omitted} bytes left out …]\n{tail}").into()
}

/// Returns the start and the end of `text`, together at most `limit` bytes, or `None` if it fits.
fn head_and_tail(text: &str, limit: usize) -> Option<(&str, &str)> {
    if text.len() <= limit {
        return None;
    }
    let head_end = text.floor_char_boundary(limit / 2);
    let tail_start = text.ceil_char_boundary(text.len() - limit / 2);
    Some((&text[..head_end], &text[tail_start..]))
}

/// Returns whether a character cannot be seen, but hides text or changes how it reads.
pub fn is_invisible(character: char) -> bool {
    matches!(
        character,
        // Direction marks.
        '\u{61c}' | '\u{200e}' | '\u{200f}'
        // Zero-width spaces.
        | '\u{200b}' | '\u{feff}'
        // Line and paragraph separators, and direction overrides.
        | '\u{2028}'..='\u{202e}'
        // The word joiner, invisible operators and direction isolates.
        | '\u{2060}'..='\u{2069}'
        // Tags, which can spell out hidden ASCII text.
        | '\u{e0000}'..='\u{e007f}'
    )
}

/// Returns whether [`visible`] replaces a character with a symbol.
pub fn needs_escaping(character: char) -> bool {
    (character.is_control() && character != '\n' && character != '\t') || is_invisible(character)
}

/// Replaces control and invisible characters with symbols, so that a terminal displays them
/// instead of obeying them. Line breaks and tabs are kept.
pub fn escape_control(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escaping) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        let code = u32::from(character);
        if !needs_escaping(character) {
            escaped.push(character);
        } else if character < ' '
            && let Some(picture) = char::from_u32(CONTROL_PICTURES + code)
        {
            escaped.push(picture);
        } else {
            escaped.push_str(&format!("<U+{code:04X}>"));
        }
    }
    escaped.into()
}

/// Escapes `text` for use as XML character data or as the value of an attribute.
pub fn escape_xml(text: &str) -> String {
    escape_control(text)
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// Wraps `body` in `<name>` and `</name>` for a prompt. The body cannot close the element early.
pub fn wrap_in_tag(name: &str, attribute: Option<(&str, &str)>, body: &str) -> String {
    let opening = match attribute {
        Some((key, value)) => format!("<{name} {key}=\"{}\">", escape_xml(value)),
        None => format!("<{name}>"),
    };
    let body = body
        .trim_end()
        .replace(&format!("</{name}"), &format!("&lt;/{name}"));
    format!("{opening}\n{body}\n</{name}>")
}

/// Replaces each string in a JSON value, at any depth, with what `replace` makes of it.
pub fn replace_in_strings(value: &mut Value, replace: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = replace(text),
        Value::Array(items) => {
            for item in items {
                replace_in_strings(item, replace);
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                replace_in_strings(item, replace);
            }
        }
        _ => {}
    }
}

/// Formats a number with a noun in the singular or plural: `1 file`, `2 files`, `3 matches`.
pub fn pluralize(number: usize, noun: &str) -> String {
    if number == 1 {
        format!("1 {noun}")
    } else if noun.ends_with("ch") || noun.ends_with('x') {
        format!("{number} {noun}es")
    } else if let Some(stem) = noun.strip_suffix("ry") {
        format!("{number} {stem}ries")
    } else {
        format!("{number} {noun}s")
    }
}

/// Formats a number in a few characters: `950`, `4.1k`, `1.2M`.
pub fn compact_number(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// Returns the SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Returns the first 16 digits of the [`digest`], enough to name a folder or tell versions apart.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    digest(bytes)[..16].to_owned()
}

/// Returns 16 random hexadecimal digits, for use as an id. They are not suitable as a secret.
pub fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(SystemTime::now()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_matches_anything_and_the_rest_is_literal() {
        for (pattern, text) in [
            ("a*c", "abc"),
            ("a*c", "ac"),
            ("*", ""),
            ("a*b*c", "a b b c"),
            ("é*", "été"),
        ] {
            assert!(matches_wildcard(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [
            ("a*a", "a"),
            ("a?c", "abc"),
            ("a*b*b", "ab"),
            ("abc", "abcd"),
        ] {
            assert!(!matches_wildcard(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn escapes_and_direction_marks_become_symbols() {
        assert_eq!(
            escape_control("a\x1b[0m\r\u{9b}\u{202e}\r\nb\t"),
            "a␛[0m␍<U+009B><U+202E>\nb\t"
        );
    }

    #[test]
    fn shortening_never_splits_a_character() {
        assert_eq!(head_and_tail("ééééé", 7), Some(("é", "é")));
        assert_eq!(one_line(" one\n two  three", 8), "one two…");
    }

    #[test]
    fn a_body_cannot_close_its_element() {
        assert_eq!(
            wrap_in_tag("a", Some(("p", "\">")), "x</a>"),
            "<a p=\"&quot;&gt;\">\nx&lt;/a>\n</a>"
        );
    }
}
