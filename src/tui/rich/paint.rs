//! What a piece of text is, for a theme to say how it looks.

use crate::definition::Severity;

/// A set of the styles below. Where two set the same thing, the later one wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Paint(u64);

pub const PLAIN: Paint = Paint(0);

macro_rules! paints {
    ($($paint:ident $name:literal)*) => {
        pub const NAMES: &[&str] = &[$($name),*];
        paints!(@from 0; $($paint)*);
    };
    (@from $bit:expr; $first:ident $($rest:ident)*) => {
        pub const $first: Paint = Paint(1 << $bit);
        paints!(@from $bit + 1; $($rest)*);
    };
    (@from $bit:expr;) => {};
}

paints! {
    TEXT "text" BAR "bar" BORDER "border" FOCUS "focus" MUTED "muted" QUOTE "quote"
    STRONG "strong" EMPHASIS "emphasis" STRUCK "struck" HEADING "heading" LINK "link" CODE "code"
    COMMENT "comment" STRING "string" CONSTANT "constant" KEYWORD "keyword" FUNCTION "function" TYPE "type"
    PROPERTY "property" ACCENT "accent" KEY "key" PERSON "person"
    GOOD "good" WARNING "warning" ERROR "error" WAITING "waiting"
    ADDED "added" REMOVED "removed" RESTING "resting" SELECTED "selected" FLASH "flash" FOUND "found"
}

impl Paint {
    /// The places in [`NAMES`] of its styles, in order.
    pub fn places(self) -> impl Iterator<Item = usize> {
        let rest = std::iter::successors(Some(self.0), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|bits| *bits != 0)
            .map(|bits| bits.trailing_zeros() as usize)
    }

    #[cfg(test)]
    pub fn all() -> impl Iterator<Item = Self> {
        (0..NAMES.len()).map(|place| Self(1 << place))
    }

    pub fn of_severity(severity: Severity) -> (&'static str, Self) {
        match severity {
            Severity::Error => ("✗", ERROR),
            Severity::Warning => ("!", WARNING),
            Severity::Note => ("·", MUTED),
        }
    }
}

impl std::ops::BitOr for Paint {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
