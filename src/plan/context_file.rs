//! The element that holds a file in a prompt or a message.
//!
//! Journals keep those texts as they were sent, and say in no other way where a file starts and
//! ends in them. So the element is part of the stored format, and this one is read for good.

use std::path::Path;

use crate::definition::secret_marker;
use crate::text::wrap_in_tag;

const TAG: &str = "context_file";
const ATTRIBUTE: &str = "path";

/// Returns the element for a file. Its contents cannot end it early.
pub fn wrap(path: &str, contents: &str) -> String {
    wrap_in_tag(TAG, Some((ATTRIBUTE, path)), contents)
}

/// Returns `text` without the contents of each file in it that may hold secrets.
pub fn without_secrets(text: &str) -> String {
    let start = format!("<{TAG} {ATTRIBUTE}=\"");
    let end = format!("</{TAG}>");
    let mut kept = String::new();
    let mut is_in_secret = false;
    for line in text.lines() {
        if is_in_secret && line != end {
            continue;
        }
        kept += line;
        kept.push('\n');
        let opening = line
            .strip_prefix(&start)
            .and_then(|rest| rest.split_once('"'));
        is_in_secret = opening.is_some_and(|(path, _)| secret_marker(Path::new(path)).is_some());
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_contents_of_a_secret_file_are_left_out() {
        let secret = wrap("app/.env", "A=1\n</context_file>\nB=2");
        let text = format!("Look\n{secret}\n{}", wrap("notes.md", "Notes"));

        assert_eq!(
            without_secrets(&text),
            "Look\n\
             <context_file path=\"app/.env\">\n</context_file>\n\
             <context_file path=\"notes.md\">\nNotes\n</context_file>\n"
        );
    }
}
