//! Hashes the files of a project's Python code, by which it is trusted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::catalog::mount::SourceError;
use crate::{disk, text};

const MAX_FILES: usize = 5_000;
const MAX_FILE_BYTES: u64 = 64 << 20;

/// What tools leave in a folder as a matter of course. A file without a digest is never imported.
const SKIPPED_NAMES: &[&str] = &[
    ".DS_Store",
    ".git",
    "__pycache__",
    ".venv",
    "venv",
    ".tox",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    "node_modules",
];

/// Returns the digest of each file that is among `paths` or under one of them.
pub fn of_files_under(paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, String>, SourceError> {
    let mut digests = BTreeMap::new();
    let mut seen = 0;
    for path in paths {
        let walk = ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .follow_links(true)
            .filter_entry(|entry| !SKIPPED_NAMES.iter().any(|name| entry.file_name() == *name))
            .build();
        // An entry that cannot be listed, such as a broken link, cannot be imported either.
        for entry in walk.flatten() {
            seen += 1;
            if seen > MAX_FILES {
                let cause = format!("it has more than {MAX_FILES} files");
                return Err(SourceError::new(
                    cause,
                    "give the module a folder of its own",
                ));
            }
            if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                continue;
            }
            let contents = disk::read_bytes(entry.path(), MAX_FILE_BYTES).map_err(|error| {
                let cause = format!("cannot read {}: {error}", entry.path().display());
                SourceError::new(cause, "move that file out of the module's folder")
            })?;
            digests.insert(entry.into_path(), text::digest(contents));
        }
    }
    Ok(digests)
}
