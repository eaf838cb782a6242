//! Digests of what a trial tested, by which a result or a saved script is later found to be stale.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::catalog::is_scenario;
use crate::definition::limits;
use crate::{dialect, disk, text};

/// The names of eval files without their extension, with `-` for `_`.
const EVAL_STEMS: &[&str] = &[
    "evals",
    "eval",
    "eval-queries",
    "trigger-eval",
    "trigger-evals",
    "trigger-queries",
    "trigger-tests",
];
/// What belongs to a skill that is a whole repository, where most files are about something else.
const PARTS_OF_A_SKILL: &[&str] = &["scripts", "references", "assets", "templates"];
const MAX_FILES: usize = 10_000;

/// Returns whether a file has one of the names that eval files have.
pub fn is_eval_file_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    ["json", "yaml", "yml"]
        .iter()
        .any(|known| extension == *known)
        && EVAL_STEMS.contains(&stem.replace('_', "-").as_str())
}

/// Returns whether a file or a folder in a skill tests the skill, and so is not part of it.
pub fn is_test_material(path: &Path) -> bool {
    path.ends_with("evals") || is_eval_file_name(path) || is_scenario(path)
}

/// Returns a digest of a file, or of a folder without its tests. It is the same on every machine,
/// and empty if nothing is there.
pub fn fingerprint(path: &Path, project: &Path) -> String {
    if !disk::is_folder(path) {
        return file_digest(path);
    }
    let mut listing = String::new();
    for file in files_of(path, project) {
        let relative = file.strip_prefix(path).unwrap_or(&file);
        listing += &format!("{} {}\n", relative.display(), file_digest(&file));
    }
    text::short_digest(listing)
}

/// Returns when any of the files that make up a folder's [`fingerprint`] was last written.
pub fn last_change(folder: &Path, project: &Path) -> Option<Timestamp> {
    let files = files_of(folder, project).into_iter();
    let newest = files
        .filter_map(|file| file.metadata().ok()?.modified().ok())
        .max()?;
    Timestamp::try_from(newest).ok()
}

fn files_of(folder: &Path, project: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if folder == project {
        let children = disk::list_folder(folder).into_iter();
        files.extend(
            children
                .map(|child| child.path)
                .filter(|path| dialect::is_skill_file(path)),
        );
        for part in PARTS_OF_A_SKILL {
            files.extend(disk::files_under(&folder.join(part), MAX_FILES));
        }
    } else {
        files = disk::files_under(folder, MAX_FILES);
    }
    files.retain(|file| {
        let mut parts = file.ancestors().take_while(|part| *part != folder);
        !parts.any(|part| is_test_material(part) || is_litter(part))
    });
    files
}

/// Returns whether an editor, a file manager or an interpreter leaves this behind by itself.
fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.ends_with('~') || name == "__pycache__"
}

fn file_digest(path: &Path) -> String {
    let Ok(bytes) = disk::read_bytes(path, limits::OVERFLOW_BYTES) else {
        // Of a file that is too large to read, the size must do.
        let size = disk::stamp(path).map(|stamp| stamp.size.to_string());
        return size.unwrap_or_default();
    };
    // Git may check the same text out with either line ending.
    match str::from_utf8(&bytes) {
        Ok(contents) => text::short_digest(contents.replace("\r\n", "\n")),
        Err(_) => text::short_digest(bytes),
    }
}
