//! Lets a text field hold control characters without sending them to the terminal.
//!
//! The text area library draws whatever it holds. So each unsafe character is replaced by a
//! placeholder on its way in, and restored on its way out. One character always replaces one, so
//! cursor positions are the same in both forms.

use crate::text::needs_escaping;

/// The first code point of Unicode's last plane, which is for private use.
const FIRST_PLACEHOLDER: u32 = 0x10_0000;

/// The characters that have been replaced in one field.
#[derive(Default)]
pub struct Placeholders {
    /// The placeholder of the character at index `n` is `FIRST_PLACEHOLDER + n`.
    originals: Vec<char>,
}

impl Placeholders {
    /// Replaces unsafe characters, and also those that could be mistaken for a placeholder.
    pub fn encode(&mut self, text: &str) -> String {
        let mut encoded = String::with_capacity(text.len());
        for character in text.chars() {
            if needs_escaping(character) || u32::from(character) >= FIRST_PLACEHOLDER {
                encoded.push(self.placeholder_for(character));
            } else {
                encoded.push(character);
            }
        }
        encoded
    }

    /// Restores the text that was passed to [`Self::encode`].
    pub fn decode(&self, text: &str) -> String {
        text.chars()
            .map(|character| self.original(character).unwrap_or(character))
            .collect()
    }

    /// Returns the character that `placeholder` replaced, or `None` if it is not a placeholder.
    pub fn original(&self, placeholder: char) -> Option<char> {
        let index = u32::from(placeholder).checked_sub(FIRST_PLACEHOLDER)?;
        self.originals.get(index as usize).copied()
    }

    fn placeholder_for(&mut self, character: char) -> char {
        let known = self.originals.iter().position(|known| *known == character);
        let index = known.unwrap_or(self.originals.len());
        if known.is_none() {
            self.originals.push(character);
        }
        char::from_u32(FIRST_PLACEHOLDER + index as u32).unwrap_or(character)
    }
}
