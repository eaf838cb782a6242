//! Splits text into the terms that are compared.
//!
//! Where words are written apart, a term is a word's stem. Chinese and Japanese have no spaces, so
//! there each pair of neighbouring characters is a term, which needs no dictionary.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Words that are too common to say anything about a request.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after all also an and any are as ask asks at be been before but by can could do does \
     for from get give has have help how i if in into is it its just like make me more my need \
     needs new no not now of on one or our out over please says should skill so some such than \
     that the their them then there these they this those to up us use used user users using via \
     want wants was we what when where whether which while who why will with without would you your"
        .split_whitespace()
        .collect()
});

/// Chinese particles and pronouns. They separate words, as a space does.
const CHINESE_STOP_CHARACTERS: &str = "了吗呢吧啊把这那我你他她它们帮请";

#[derive(Clone, Copy, PartialEq)]
enum Script {
    /// Any script that puts spaces between words.
    Spaced,
    Han,
    Hiragana,
    Katakana,
}

impl Script {
    /// Returns `None` for a character that is not part of a word.
    fn of(character: char) -> Option<Self> {
        if character.is_ascii() {
            return character.is_ascii_alphanumeric().then_some(Self::Spaced);
        }
        if !character.is_alphanumeric() || CHINESE_STOP_CHARACTERS.contains(character) {
            return None;
        }
        Some(match character {
            '\u{3040}'..='\u{309f}' => Self::Hiragana,
            '\u{30a0}'..='\u{30ff}' | '\u{ff66}'..='\u{ff9f}' => Self::Katakana,
            '々' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' => Self::Han,
            _ => Self::Spaced,
        })
    }
}

/// Returns the words of a lower-case text that count in the ranking.
pub fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut current = None;
    for (position, character) in text.char_indices().chain([(text.len(), ' ')]) {
        let script = Script::of(character);
        if script == current {
            continue;
        }
        let run = &text[start..position];
        match current {
            Some(Script::Spaced) if run.len() > 1 && !STOP_WORDS.contains(run) => words.push(run),
            Some(Script::Spaced) | None => {}
            // One kanji between kana is a word, but one kana is a particle.
            Some(Script::Han) if run.chars().count() == 1 => words.push(run),
            Some(_) => push_pairs(run, &mut words),
        }
        start = position;
        current = script;
    }
    words
}

/// Returns how much of a word one of [`words`] is, from 0 to 1.
pub fn size(word: &str) -> f64 {
    match word.chars().next().and_then(Script::of) {
        Some(Script::Spaced) | None => 1.0,
        // Most words have two characters, but some pairs straddle two words.
        Some(Script::Han) => 0.75,
        // A loanword has about three pairs.
        Some(Script::Katakana) => 0.35,
        // These are mostly endings and particles.
        Some(Script::Hiragana) => 0.1,
    }
}

/// Strips common suffixes, so that "reviews", "reviewed" and "reviewing" are one term.
pub fn stem(mut word: &str) -> &str {
    if !word.ends_with("ss") {
        word = strip_first_suffix(word, &["ies", "ing", "ed", "s"]);
    }
    strip_first_suffix(word, &["ion", "e", "y"])
}

/// Strips the first of `suffixes` that leaves at least three bytes.
fn strip_first_suffix<'w>(word: &'w str, suffixes: &[&str]) -> &'w str {
    suffixes
        .iter()
        .filter_map(|suffix| word.strip_suffix(suffix))
        .find(|rest| rest.len() >= 3)
        .unwrap_or(word)
}

fn push_pairs<'t>(run: &'t str, words: &mut Vec<&'t str>) {
    let mut previous = None;
    for (position, character) in run.char_indices() {
        if let Some(start) = previous {
            words.push(&run[start..position + character.len_utf8()]);
        }
        previous = Some(position);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_without_spaces_is_split_into_pairs_within_each_script() {
        for (text, expected) in [
            ("fill the pdf-forms, a b", "fill pdf forms"),
            ("帮我生成团队周报", "生成 成团 团队 队周 周报"),
            ("把pdf转成word文档。", "pdf 转成 word 文档"),
            ("夕食のレシピを作る", "夕食 レシ シピ 作"),
            ("コード・レビュー", "コー ード レビ ビュ ュー"),
            ("найди связи", "найди связи"),
        ] {
            assert_eq!(words(text).join(" "), expected);
        }
    }
}
