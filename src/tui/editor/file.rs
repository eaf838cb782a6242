//! Converts between a file's contents and the editor's text.
//!
//! The editor shows neither line endings nor a byte-order mark. Both are put back on saving, so
//! that lines that were not edited stay byte for byte as they were.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::definition::limits;
use crate::disk;
use crate::error::{Error, Result};

/// The text area counts its rows in 16 bits, and a line may wrap into several rows.
const MAX_LINES: usize = 20_000;
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// After this long, a diff settles for a result that is not the shortest.
const DIFF_TIME_LIMIT: Duration = Duration::from_millis(500);

/// Reads a file that the editor can handle. Returns `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let bytes = match disk::read_bytes(path, limits::FILE_BYTES) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Error::io("read", path)(error)),
    };
    if bytes.iter().filter(|byte| **byte == b'\n').count() > MAX_LINES {
        let message = format!("{} has more than {MAX_LINES} lines", path.display());
        return Err(Error::new(message).hint("use an external editor"));
    }
    let Ok(contents) = String::from_utf8(bytes) else {
        let message = format!("{} is not UTF-8", path.display());
        return Err(Error::new(message).hint("convert it in an external editor"));
    };
    Ok(Some(contents))
}

/// Returns the editor's text for a file's contents.
pub fn for_editing(contents: Option<&str>) -> String {
    let contents = contents.unwrap_or_default();
    let without_mark = contents.strip_prefix(BYTE_ORDER_MARK).unwrap_or(contents);
    without_mark.replace("\r\n", "\n")
}

/// Returns the contents to write for the editor's text, given the contents that were `saved`.
/// An unchanged line keeps its line ending. Any other takes that of the line that was in its place.
pub fn for_saving(text: &str, saved: Option<&str>) -> String {
    let old_text = for_editing(saved);
    let old_lines: Vec<_> = old_text.split('\n').collect();
    let new_lines: Vec<_> = text.split('\n').collect();
    let saved = saved.unwrap_or_default();
    let old_endings: Vec<_> = saved.split_inclusive('\n').filter_map(ending).collect();

    let mut contents = String::new();
    if saved.starts_with(BYTE_ORDER_MARK) {
        contents.push_str(BYTE_ORDER_MARK);
    }
    for change in diff(&old_lines, &new_lines) {
        let mut old_index = change.old_range().start;
        for new_index in change.new_range() {
            contents.push_str(new_lines[new_index]);
            if new_index + 1 < new_lines.len() {
                let old_ending = old_endings.get(old_index).or(old_endings.last());
                contents.push_str(old_ending.unwrap_or(&"\n"));
            }
            if change.tag() == DiffTag::Equal {
                old_index += 1;
            }
        }
    }
    contents
}

/// Merges two texts, with git's conflict markers around each place where they differ.
pub fn merge_with_markers(edited: &str, on_disk: &str) -> String {
    let edited: Vec<_> = edited.split('\n').collect();
    let on_disk: Vec<_> = on_disk.split('\n').collect();
    let mut merged = Vec::new();
    for change in diff(&edited, &on_disk) {
        if change.tag() == DiffTag::Equal {
            merged.extend_from_slice(&edited[change.old_range()]);
            continue;
        }
        merged.push("<<<<<<< mine");
        merged.extend_from_slice(&edited[change.old_range()]);
        merged.push("=======");
        merged.extend_from_slice(&on_disk[change.new_range()]);
        merged.push(">>>>>>> on disk");
    }
    merged.join("\n")
}

/// Returns whether the YAML node that starts at `line` of `after`, counted from 1, has any line
/// that `before` did not have. The node ends where the indentation returns to its own.
pub fn node_was_edited(line: u32, before: &str, after: &str) -> bool {
    let old_lines: Vec<_> = before.lines().collect();
    let new_lines: Vec<_> = after.lines().collect();
    let start = line.saturating_sub(1) as usize;
    let depth = new_lines.get(start).map_or(0, |line| indentation(line));
    let following = new_lines.iter().skip(start + 1);
    let nested = following.take_while(|line| indentation(line) > depth);
    let node = start..=start + nested.count();

    diff(&old_lines, &new_lines)
        .into_iter()
        .filter(|change| change.tag() != DiffTag::Equal)
        .flat_map(|change| change.new_range())
        .any(|index| node.contains(&index))
}

fn ending(line: &str) -> Option<&'static str> {
    ["\r\n", "\n"].into_iter().find(|end| line.ends_with(end))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn diff(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let deadline = Instant::now() + DIFF_TIME_LIMIT;
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(deadline))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn new_lines_end_as_their_neighbours_do() {
        let saved = "\u{feff}one\r\ntwo\nthree\r\n";
        assert_eq!(
            for_saving("zero\none\ntwo!\nthree\nfour\n", Some(saved)),
            "\u{feff}zero\r\none\r\ntwo!\nthree\r\nfour\r\n"
        );
    }

    proptest! {
        #![proptest_config(crate::tui::testing::seeded())]

        #[test]
        fn saving_changes_nothing_that_was_not_edited(
            saved in "\u{feff}?[ab\r\n]{0,30}",
            typed in "[abc\n]{0,30}",
        ) {
            let unedited = for_editing(Some(&saved));
            prop_assert_eq!(for_saving(&unedited, Some(&saved)), saved.clone());

            let written = for_saving(&typed, Some(&saved));
            prop_assert_eq!(for_editing(Some(&written)), typed);
        }
    }
}
