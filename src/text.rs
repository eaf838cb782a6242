//! String functions that every layer needs: wildcards, suggestions, cutting, and making text safe to show.

use std::borrow::Cow;
use std::fmt::Write;

use sha2::{Digest, Sha256};

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text
        .strip_prefix(first)
        .and_then(|text| text.strip_suffix(last))
    else {
        return false;
    };
    middle.split('*').all(|piece| {
        text.find(piece)
            .map(|at| text = &text[at + piece.len()..])
            .is_some()
    })
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let tolerance = (word.chars().count() / 4).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= 4 * tolerance)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A hint that names the nearest candidate, or else `otherwise`.
pub fn suggest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    nearest(word, candidates).map_or_else(
        || otherwise.to_owned(),
        |name| format!("did you mean `{name}`?"),
    )
}

/// An estimate of the tokens in `text`. Exact counts come only from a provider.
pub fn tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}

/// `text` on one line, cut to at most `limit` characters.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut characters = text
        .split_whitespace()
        .flat_map(|word| std::iter::once(' ').chain(word.chars()))
        .skip(1);
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The start and the end of `text`, together at most `limit` bytes, or `None` if all of it fits.
pub fn head_and_tail(text: &str, limit: usize) -> Option<(&str, &str)> {
    let half = limit / 2;
    (text.len() > limit).then(|| {
        (
            &text[..text.floor_char_boundary(half)],
            &text[text.ceil_char_boundary(text.len() - half)..],
        )
    })
}

/// `text` with its middle left out if it is longer than `limit` bytes.
pub fn abridge(text: &str, limit: usize) -> Cow<'_, str> {
    match head_and_tail(text, limit) {
        Some((head, tail)) => format!(
            "{head}\n[… {} bytes left out …]\n{tail}",
            text.len() - limit
        )
        .into(),
        None => text.into(),
    }
}

/// Whether a character changes how the text around it reads, or hides text, without being seen itself.
pub fn is_invisible(character: char) -> bool {
    matches!(character,
        '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
        | '\u{e0000}'..='\u{e007f}')
}

/// Whether [`visible`] shows a character as a symbol.
pub fn is_unsafe(character: char) -> bool {
    (character.is_control() && character != '\n' && character != '\t') || is_invisible(character)
}

/// `text` with control and invisible characters as symbols, so that a terminal shows them and does not obey them.
/// Line breaks and tabs stay.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match u32::from(character) {
            _ if !is_unsafe(character) => shown.push(character),
            code @ ..0x20 => shown.extend(char::from_u32(0x2400 + code)),
            code => _ = write!(shown, "<U+{code:04X}>"),
        }
    }
    shown.into()
}

/// `text` as XML character data or as the value of an attribute.
pub fn xml(text: &str) -> String {
    let text = visible(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// `body` between `<name …>` and `</name>`, in such a way that it cannot close the element early.
pub fn tagged(name: &str, attribute: Option<(&str, &str)>, body: &str) -> String {
    let attribute = attribute
        .map(|(key, value)| format!(" {key}=\"{}\"", xml(value)))
        .unwrap_or_default();
    let body = body
        .trim_end()
        .replace(&format!("</{name}"), &format!("&lt;/{name}"));
    format!("<{name}{attribute}>\n{body}\n</{name}>")
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    match number {
        1 => format!("1 {noun}"),
        _ if noun.ends_with("ch") || noun.ends_with('x') => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// `950`, `4.1k`, `1.2M`.
pub fn compact_number(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Enough of a [`digest`] to name a folder or tell versions apart.
pub fn short_digest(bytes: impl AsRef<[u8]>) -> String {
    digest(bytes)[..16].to_owned()
}

/// Sixteen hexadecimal digits that differ from call to call.
pub fn unique() -> String {
    use std::hash::BuildHasher;
    format!(
        "{:016x}",
        std::hash::RandomState::new().hash_one(std::time::SystemTime::now())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_spans_anything_and_the_rest_is_literal() {
        for (pattern, text) in [
            ("a*c", "abc"),
            ("a*c", "ac"),
            ("*", ""),
            ("a*b*c", "a b b c"),
            ("é*", "été"),
        ] {
            assert!(wildcard(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [
            ("a*a", "a"),
            ("a?c", "abc"),
            ("a*b*b", "ab"),
            ("abc", "abcd"),
        ] {
            assert!(!wildcard(pattern, text), "{pattern} {text}");
        }
    }

    #[test]
    fn escapes_and_direction_marks_become_symbols() {
        assert_eq!(
            visible("a\x1b[0m\r\u{9b}\u{202e}\r\nb\t"),
            "a␛[0m␍<U+009B><U+202E>\nb\t"
        );
    }

    #[test]
    fn cutting_respects_characters() {
        assert_eq!(head_and_tail("ééééé", 7), Some(("é", "é")));
        assert_eq!(one_line(" one\n two  three", 8), "one two…");
    }

    #[test]
    fn a_body_cannot_close_its_element() {
        assert_eq!(
            tagged("a", Some(("p", "\">")), "x</a>"),
            "<a p=\"&quot;&gt;\">\nx&lt;/a>\n</a>"
        );
    }
}
