//! Replaces providers' keys with `[key]` in everything that a run shows or stores.

use std::sync::Mutex;

use crate::definition::model::Secret;
use crate::protocol::Record;
use crate::sync::Locked;

const REPLACEMENT: &str = "[key]";
/// A shorter key is a placeholder, such as `none` for a server that wants no key.
const SHORTEST_KEY: usize = 12;
/// A stream does not hold back the last few letters of a word just because a key starts so.
const LONGEST_COINCIDENCE: usize = 3;

/// The keys to hide.
#[derive(Default)]
pub struct Redactor {
    keys: Mutex<Vec<String>>,
}

/// Redacts text that arrives in pieces, where one key may be split over several of them.
#[derive(Default)]
pub struct StreamRedactor {
    /// The end of the text so far, which may turn out to be the start of a key.
    tail: String,
    /// How many bytes of `tail` were passed on already.
    released: usize,
}

impl Redactor {
    pub fn add(&self, secret: &Secret) {
        let mut keys = self.keys.locked();
        if secret.0.len() >= SHORTEST_KEY && !keys.contains(&secret.0) {
            keys.push(secret.0.clone());
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for key in self.keys.locked().iter() {
            if text.contains(key) {
                text = text.replace(key, REPLACEMENT);
            }
        }
        text
    }

    /// Redacts every string in a record.
    pub fn redact_record(&self, record: Record) -> Record {
        let Ok(json) = serde_json::to_string(&record) else {
            return record;
        };
        let redacted = self.redact(&json);
        if redacted == json {
            return record;
        }
        serde_json::from_str(&redacted).unwrap_or(record)
    }

    /// The offset of the longest end of `text` that a key starts with, or the length of `text`.
    fn partial_key_start(&self, text: &str) -> usize {
        let keys = self.keys.locked();
        let longest = keys.iter().map(String::len).max().unwrap_or(0);
        let first = text.len().saturating_sub(longest);
        let starts_a_key = |start: &usize| match text.get(*start..) {
            Some(end) => keys.iter().any(|key| key.starts_with(end)),
            None => false,
        };
        (first..text.len()).find(starts_a_key).unwrap_or(text.len())
    }
}

impl StreamRedactor {
    /// Takes the next piece, and returns the text that is now safe to pass on.
    pub fn push(&mut self, piece: &str, redactor: &Redactor) -> String {
        self.tail.push_str(piece);
        let text = redactor.redact(&self.tail);
        let is_start_intact = text.starts_with(&self.tail[..self.released]);
        let from = if is_start_intact { self.released } else { 0 };

        let tail_start = redactor.partial_key_start(&text);
        let (head, tail) = text.split_at(tail_start);
        let is_coincidence =
            tail.len() <= LONGEST_COINCIDENCE && head.ends_with(char::is_alphanumeric);
        let to = if is_coincidence {
            text.len()
        } else {
            tail_start.max(from)
        };
        self.tail = tail.to_owned();
        self.released = to - tail_start;
        text[from..to].to_owned()
    }

    /// Ends the stream, and returns what was held back.
    pub fn finish(mut self) -> String {
        self.tail.split_off(self.released)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-test-0123456789";

    fn redactor() -> Redactor {
        let redactor = Redactor::default();
        redactor.add(&Secret(KEY.to_owned()));
        redactor
    }

    fn stream<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
        let redactor = redactor();
        let mut stream = StreamRedactor::default();
        let mut output = String::new();
        for piece in pieces {
            output += &stream.push(piece, &redactor);
        }
        output + &stream.finish()
    }

    #[test]
    fn a_key_is_hidden_wherever_the_text_is_split() {
        let text = format!("é {KEY}, not sk-test, but {KEY} and sk-te");
        let expected = "é [key], not sk-test, but [key] and sk-te";
        for (at, _) in text.char_indices() {
            assert_eq!(
                stream([&text[..at], &text[at..]]),
                expected,
                "split at {at}"
            );
        }
        assert_eq!(stream(text.split_inclusive(|_| true)), expected);
    }

    #[test]
    fn the_end_of_a_word_is_not_held_back() {
        let mut stream = StreamRedactor::default();
        assert_eq!(stream.push("It works", &redactor()), "It works");
    }

    #[test]
    fn a_key_that_continues_a_word_shows_only_its_first_letters() {
        assert_eq!(stream(["xsk", &KEY[2..5], &KEY[5..], "!"]), "xsk[key]!");
    }
}
