//! A file's bytes and the editor's text. What the editor does not show, line ends and a byte-order mark, is kept.

use std::io::ErrorKind;
use std::path::Path;

use similar::{Algorithm, DiffTag};

use crate::definition::limits;
use crate::disk;
use crate::error::{Error, Result};

const MARK: &str = "\u{feff}";

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let bytes = match disk::read_bytes(path, limits::FILE_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(Error::io("read", path))?,
    };
    let refusal = || Error::new(format!("{} is not UTF-8", path.display())).hint("convert it in an editor of your own");
    String::from_utf8(bytes).map(Some).map_err(|_| refusal())
}

pub fn for_editing(saved: Option<&str>) -> String {
    let saved = saved.unwrap_or_default();
    saved.strip_prefix(MARK).unwrap_or(saved).replace("\r\n", "\n")
}

/// A line that is unchanged keeps its end, and another takes that of the line in its place.
pub fn for_saving(text: &str, saved: Option<&str>) -> String {
    let (before, saved) = (for_editing(saved), saved.unwrap_or_default());
    let ends: Vec<_> =
        saved.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(|line| line.ends_with("\r\n")).collect();
    let (old, new): (Vec<_>, Vec<_>) = (before.split('\n').collect(), text.split('\n').collect());
    let mut out = String::from(if saved.starts_with(MARK) { MARK } else { "" });
    for step in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
        for (offset, at) in step.new_range().enumerate() {
            let was = step.old_range().start + if step.tag() == DiffTag::Equal { offset } else { 0 };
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
    let (mine, theirs): (Vec<_>, Vec<_>) = (mine.split('\n').collect(), theirs.split('\n').collect());
    let steps = similar::capture_diff_slices(Algorithm::Myers, &mine, &theirs).into_iter().flat_map(|step| {
        let (own, other) = (&mine[step.old_range()], &theirs[step.new_range()]);
        if step.tag() == DiffTag::Equal {
            own.to_vec()
        } else {
            [&["<<<<<<< mine"], own, &["======="], other, &[">>>>>>> on disk"]].concat()
        }
    });
    steps.collect::<Vec<_>>().join("\n")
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
