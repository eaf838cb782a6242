//! A file's bytes and the editor's text. What the editor does not show, line ends and a byte-order mark, is kept.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::definition::limits;
use crate::disk;
use crate::error::{Error, Result};

/// The text area counts its rows in 16 bits, and a line may wrap into several.
const MOST_LINES: usize = 20_000;
const MARK: &str = "\u{feff}";

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let bytes = match disk::read_bytes(path, limits::FILE_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(Error::io("read", path))?,
    };
    if bytes.iter().filter(|byte| **byte == b'\n').count() > MOST_LINES {
        return Err(Error::new(format!(
            "{} has more than {MOST_LINES} lines",
            path.display()
        ))
        .hint("use an editor of your own"));
    }
    let refusal = || {
        Error::new(format!("{} is not UTF-8", path.display()))
            .hint("convert it in an editor of your own")
    };
    String::from_utf8(bytes).map(Some).map_err(|_| refusal())
}

pub fn for_editing(saved: Option<&str>) -> String {
    let saved = saved.unwrap_or_default();
    saved
        .strip_prefix(MARK)
        .unwrap_or(saved)
        .replace("\r\n", "\n")
}

/// A line that is unchanged keeps its end, and another takes that of the line in its place.
pub fn for_saving(text: &str, saved: Option<&str>) -> String {
    let (before, saved) = (for_editing(saved), saved.unwrap_or_default());
    let ends: Vec<_> = saved
        .split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| line.ends_with("\r\n"))
        .collect();
    let (old, new): (Vec<_>, Vec<_>) = (before.split('\n').collect(), text.split('\n').collect());
    let mut out = String::from(if saved.starts_with(MARK) { MARK } else { "" });
    for step in differences(&old, &new) {
        for (offset, at) in step.new_range().enumerate() {
            let was = step.old_range().start
                + if step.tag() == DiffTag::Equal {
                    offset
                } else {
                    0
                };
            let is_crlf = ends.get(was).or(ends.last()) == Some(&true);
            out.push_str(new[at]);
            out.push_str(if at + 1 == new.len() {
                ""
            } else if is_crlf {
                "\r\n"
            } else {
                "\n"
            });
        }
    }
    out
}

/// Both texts in one, with git's marks around each place where they differ.
pub fn with_both(mine: &str, theirs: &str) -> String {
    let (mine, theirs): (Vec<_>, Vec<_>) =
        (mine.split('\n').collect(), theirs.split('\n').collect());
    let steps = differences(&mine, &theirs).into_iter().flat_map(|step| {
        let (own, other) = (&mine[step.old_range()], &theirs[step.new_range()]);
        if step.tag() == DiffTag::Equal {
            own.to_vec()
        } else {
            [
                &["<<<<<<< mine"],
                own,
                &["======="],
                other,
                &[">>>>>>> on disk"],
            ]
            .concat()
        }
    });
    steps.collect::<Vec<_>>().join("\n")
}

/// Whether the YAML node that starts at a line, counted from 1, has any line that `before` did not.
pub fn was_typed(line: u32, before: &str, after: &str) -> bool {
    let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let (first, indent) = (line.saturating_sub(1) as usize, |line: &str| {
        line.len() - line.trim_start().len()
    });
    let depth = new.get(first).map_or(0, |line| indent(line));
    let end = first
        + 1
        + new
            .iter()
            .skip(first + 1)
            .take_while(|line| indent(line) > depth)
            .count();
    let changes = differences(&old, &new)
        .into_iter()
        .filter(|step| step.tag() != DiffTag::Equal);
    changes
        .flat_map(|step| step.new_range())
        .any(|at| (first..end).contains(&at))
}

fn differences(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + Duration::from_millis(500)),
    )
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
        #![proptest_config(crate::tui::tests::seeded())]

        #[test]
        fn saving_changes_nothing_that_was_not_edited(saved in "\u{feff}?[ab\r\n]{0,30}", typed in "[abc\n]{0,30}") {
            prop_assert_eq!(for_saving(&for_editing(Some(&saved)), Some(&saved)), saved.clone());
            prop_assert_eq!(for_editing(Some(&for_saving(&typed, Some(&saved)))), typed);
        }
    }
}
