//! Paints say what a piece of text is, such as a heading or an error. The theme says how it looks.
//!
//! Each constant here names one style of a theme file. Paints combine with `|`, as in
//! `ERROR | STRONG`.

use std::ops::BitOr;

use crate::definition::Severity;

/// A set of named styles, one bit for each. If two styles set the same attribute, the one that is
/// declared later in this file wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Paint(u64);

/// The empty set, which changes nothing.
pub const PLAIN: Paint = Paint(0);

/// Declares a constant for each style, with the next free bit, and lists the names in [`NAMES`].
macro_rules! paints {
    ($($paint:ident = $name:literal,)*) => {
        /// The name of each style in theme files, in the order of their bits.
        pub const NAMES: &[&str] = &[$($name),*];
        paints!(@bit 0; $($paint)*);
    };
    (@bit $bit:expr; $first:ident $($rest:ident)*) => {
        pub const $first: Paint = Paint(1 << $bit);
        paints!(@bit $bit + 1; $($rest)*);
    };
    (@bit $bit:expr;) => {};
}

// themes/dark.toml explains the styles whose names are not obvious.
paints! {
    // The base of the screen.
    TEXT = "text",
    BAR = "bar",
    BORDER = "border",
    FOCUS = "focus",
    MUTED = "muted",
    // Markdown.
    QUOTE = "quote",
    STRONG = "strong",
    EMPHASIS = "emphasis",
    STRUCK = "struck",
    HEADING = "heading",
    LINK = "link",
    CODE = "code",
    // Syntax highlighting.
    COMMENT = "comment",
    STRING = "string",
    CONSTANT = "constant",
    KEYWORD = "keyword",
    FUNCTION = "function",
    TYPE = "type",
    PROPERTY = "property",
    // Labels and statuses.
    ACCENT = "accent",
    KEY = "key",
    PERSON = "person",
    GOOD = "good",
    WARNING = "warning",
    ERROR = "error",
    WAITING = "waiting",
    // Backgrounds.
    ADDED = "added",
    REMOVED = "removed",
    RESTING = "resting",
    SELECTED = "selected",
    FLASH = "flash",
    FOUND = "found",
}

impl Paint {
    /// Returns the index in [`NAMES`] of each style in the set, in ascending order.
    pub fn indices(self) -> impl Iterator<Item = usize> {
        let mut remaining = self.0;
        std::iter::from_fn(move || {
            if remaining == 0 {
                return None;
            }
            let index = remaining.trailing_zeros() as usize;
            remaining &= !(1 << index);
            Some(index)
        })
    }

    /// Returns a paint for each style, in the order of [`NAMES`].
    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        (0..NAMES.len()).map(|index| Self(1 << index))
    }

    /// Returns the symbol and the paint that mark a diagnostic of this severity.
    pub fn of_severity(severity: Severity) -> (&'static str, Self) {
        match severity {
            Severity::Error => ("✗", ERROR),
            Severity::Warning => ("!", WARNING),
            Severity::Note => ("·", MUTED),
        }
    }
}

impl BitOr for Paint {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
