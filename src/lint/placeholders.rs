//! Finds text in a skill that its host takes for a placeholder: the `$1` of `$1.50`, or of awk.

use super::linter::Linter;
use crate::catalog::Listing;
use crate::definition::Code;
use crate::dialect::host::Host;
use crate::dialect::{self, code_ranges, is_in_ranges};
use crate::text::count_newlines;

/// What follows a price, and not a placeholder.
const PRICE_ENDINGS: &[&str] = &[
    " per ", " each", " million", " billion", "/mo", "/day", "/hour",
];

/// Reports the first such text. In a skill that `takes_arguments`, a bare `$1` is meant as one.
pub fn check(
    linter: &mut Linter,
    host: &Host,
    listing: &Listing,
    text: &str,
    takes_arguments: bool,
) {
    if numbered(text).next().is_none() {
        return;
    }
    let body = dialect::body(text, &listing.origin);
    let code = code_ranges(&body.value);
    let mut accidents = numbered(&body.value).filter(|&offset| {
        let after_digit = &body.value[offset + 2..];
        is_price(after_digit) || (!takes_arguments && is_in_ranges(&code, offset))
    });
    let Some(offset) = accidents.next() else {
        return;
    };

    let (before, rest) = body.value.split_at(offset);
    let placeholder = &rest[..2];
    let is_amount = |c: char| c.is_ascii_alphanumeric() || "$.,".contains(c);
    let word = rest.split(|c| !is_amount(c)).next().unwrap_or(placeholder);
    let word = word.trim_end_matches(['.', ',']);
    let mut message = format!(
        "when this is called with arguments, {} puts one in place of ",
        host.title
    );
    if word == placeholder {
        message += &format!("`{placeholder}`");
    } else {
        message += &format!("the `{placeholder}` in `{word}`");
    }
    match accidents.count() {
        0 => {}
        others => message += &format!(", and of {others} more"),
    }
    let origin = body
        .origin
        .at_line(body.origin.line + count_newlines(before));
    let hint = format!("write `\\{word}`, or move the text to a file that the skill names");
    linter.report(Code::HostReplaces, &origin, message, hint);
}

/// Returns the offset of each unescaped `$` that is followed by one digit, and no letter. Hardly
/// any call has the ten arguments that a higher number needs.
fn numbered(text: &str) -> impl Iterator<Item = usize> {
    let offsets = text.match_indices('$').map(|(offset, _)| offset);
    offsets.filter(|&offset| {
        let after_digit = text[offset + 1..].strip_prefix(|c: char| c.is_ascii_digit());
        let continues =
            |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        after_digit.is_some_and(|rest| !continues(rest)) && !text[..offset].ends_with('\\')
    })
}

fn is_price(after_digit: &str) -> bool {
    let more_digits = after_digit.strip_prefix(['.', ',']);
    more_digits.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        || PRICE_ENDINGS
            .iter()
            .any(|ending| after_digit.starts_with(ending))
}
