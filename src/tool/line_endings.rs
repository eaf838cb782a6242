//! Keeps a file's line endings and byte-order mark when a model rewrites it.
//!
//! `read_file` shows neither, so the text that a model writes back has lost both.

use std::collections::{HashMap, VecDeque};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Returns `new` with the byte-order mark and the line endings of `old`.
///
/// A line that `old` has too keeps its ending, and a new line gets the commoner one. Text that
/// holds a CRLF of its own was written with its endings in mind, and keeps them.
pub fn restore(old: &str, new: &str) -> String {
    let mut restored = String::with_capacity(new.len());
    if old.starts_with(BYTE_ORDER_MARK) && !new.starts_with(BYTE_ORDER_MARK) {
        restored.push(BYTE_ORDER_MARK);
    }
    let crlf_count = old.matches("\r\n").count();
    if crlf_count == 0 || new.contains("\r\n") {
        restored.push_str(new);
        return restored;
    }

    let is_mostly_crlf = 2 * crlf_count >= old.matches('\n').count();
    let usual_ending = if is_mostly_crlf { "\r\n" } else { "\n" };
    let mut old_endings: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in old
        .trim_start_matches(BYTE_ORDER_MARK)
        .split_inclusive('\n')
    {
        if line.ends_with('\n') {
            let (text, ending) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
            old_endings.entry(text).or_default().push_back(ending);
        }
    }
    for line in new.split_inclusive('\n') {
        let Some(text) = line.strip_suffix('\n') else {
            restored.push_str(line);
            break;
        };
        let old_ending = old_endings.get_mut(text).and_then(VecDeque::pop_front);
        restored.push_str(text);
        restored.push_str(old_ending.unwrap_or(usual_ending));
    }
    restored
}

#[cfg(test)]
mod tests {
    use super::restore;

    #[test]
    fn endings_and_the_mark_come_back() {
        for (old, new, expected) in [
            ("a\r\nb\r\n", "a\nB\nc", "a\r\nB\r\nc"),
            ("\u{feff}a\n", "b\n", "\u{feff}b\n"),
            ("\u{feff}a\r\n", "\u{feff}a\n", "\u{feff}a\r\n"),
            ("a\r\nb\nc\r\n", "a\nb\nnew\nc\n", "a\r\nb\nnew\r\nc\r\n"),
            ("a\nb\r\nc\n", "new\nb\n", "new\nb\r\n"),
            ("a\r\n", "a\nb\r\n", "a\nb\r\n"),
            ("a\n", "b\r\n", "b\r\n"),
        ] {
            assert_eq!(restore(old, new), expected, "{old:?} rewritten as {new:?}");
        }
    }
}
