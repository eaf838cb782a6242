//! A piece of styled text, and the one place where text is made safe for a terminal.

use std::time::Duration;

use unicode_width::UnicodeWidthStr;

use super::paint::{GOOD, PLAIN, Paint};
use crate::text::escape_control;

/// The spinner's frames, each shown for a tenth of a second.
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

/// Styled text without control characters, so a terminal can only display it, never obey it.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    text: String,
    pub paint: Paint,
}

/// Makes a span of any text. Control characters and line breaks become visible symbols, and tabs
/// become spaces.
pub fn span(text: impl AsRef<str>, paint: Paint) -> Span {
    let text = escape_control(text.as_ref());
    let text = if text.contains(['\t', '\n']) {
        text.replace('\t', "    ").replace('\n', "↵")
    } else {
        text.into()
    };
    Span { text, paint }
}

/// Returns the frame of a spinner that has been turning for `elapsed`.
pub fn spinner(elapsed: Duration) -> Span {
    let tenths = elapsed.as_millis() / 100;
    span(SPINNER[tenths as usize % SPINNER.len()], GOOD)
}

/// Returns the number of columns that the spans take on screen.
pub fn width(spans: &[Span]) -> usize {
    spans.iter().map(Span::width).sum()
}

impl Span {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn width(&self) -> usize {
        self.text.width()
    }

    /// Makes a span of `columns` spaces.
    pub(super) fn blank(columns: usize) -> Self {
        Self::from_escaped(" ".repeat(columns), PLAIN)
    }

    /// Makes a span of text that was taken from other spans, and so needs no escaping.
    pub(super) fn from_escaped(text: String, paint: Paint) -> Self {
        Self { text, paint }
    }
}
