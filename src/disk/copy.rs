//! Copies a folder, so that programs find in the copy what they would find in the original.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::{is_bundled, is_skipped, list_folder, read_bytes, resolve, stamp, write};
use crate::definition::limits;

/// The most that one folder's copy may take.
const MAX_COPY_BYTES: u64 = 512 << 20;

/// Copies one file with its permissions, and creates its folder if needed.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    if is_bundled(from) {
        return write(to, read_bytes(from, u64::MAX)?);
    }
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::copy(from, to).map(drop)
}

/// Copies what `keeps` accepts of a folder, apart from `.git`.
///
/// A link is replaced by a copy of its target if that is inside `boundary`, and is otherwise left
/// out. A folder of dependencies, such as `node_modules`, is linked to and not copied.
pub fn copy_folder(
    from: &Path,
    to: &Path,
    boundary: &Path,
    keeps: &dyn Fn(&Path) -> bool,
) -> io::Result<()> {
    let mut pending = vec![(resolve(from), to.to_owned(), 0)];
    let mut bytes = 0;
    while let Some((folder, copy, depth)) = pending.pop() {
        fs::create_dir_all(&copy)?;
        for entry in list_folder(&folder) {
            let target = copy.join(entry.path.file_name().unwrap_or_default());
            let mut source = entry.path;
            if !keeps(&source) || source.ends_with(".git") || to.starts_with(&source) {
                continue;
            }
            if entry.is_link {
                source = resolve(&source);
                let is_cycle = folder.starts_with(&source);
                if is_cycle || !source.starts_with(boundary) || !keeps(&source) {
                    continue;
                }
            }
            if !entry.is_folder {
                bytes += stamp(&source).map_or(0, |stamp| stamp.size);
                if bytes > MAX_COPY_BYTES {
                    return Err(io::Error::other("it is larger than 512 MiB"));
                }
                if is_bundled(&source) || source.is_file() {
                    copy_file(&source, &target)?;
                }
            } else if is_skipped(&source) || source.ends_with(".venv") {
                symlink(&source, &target)?;
            } else if depth < 2 * limits::DEPTH {
                pending.push((source, target, depth + 1));
            }
        }
    }
    Ok(())
}
