//! Reads and sets the state of one path on disk. No link is followed, at the path or above it.

use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::protocol::FileState;
use crate::store::contents::{Contents, MAX_COPY_BYTES};
use crate::store::listing::{Entry, Kind};
use crate::{disk, text};

/// What is at a path now.
pub fn current_state(path: &Path) -> FileState {
    if blocking_parent(path).is_some() {
        return FileState::Absent;
    }
    let entry = match Entry::read(path) {
        Ok(entry) => entry,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return FileState::Absent,
        Err(_) => return FileState::NotKept,
    };
    match entry.kind {
        Kind::File => match disk::read_bytes(path, MAX_COPY_BYTES) {
            Ok(bytes) => FileState::File {
                digest: text::digest(bytes),
                mode: Some(entry.mode),
            },
            Err(_) => FileState::NotKept,
        },
        Kind::Link(target) => FileState::Link { target },
        Kind::Folder => FileState::Folder { mode: entry.mode },
        Kind::Ignored => FileState::NotKept,
    }
}

/// The outermost of a path's parents that is a file or a link instead of a folder.
pub fn blocking_parent(path: &Path) -> Option<&Path> {
    path.ancestors()
        .skip(1)
        .filter(|parent| parent.symlink_metadata().is_ok_and(|found| !found.is_dir()))
        .last()
}

/// Puts `target` in the place of `current`. A link or a hard link at the path is replaced, never
/// written through. A folder stays writable until [`set_mode`].
pub fn replace(
    path: &Path,
    current: &FileState,
    target: &FileState,
    contents: &Contents,
) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    if current.is_folder() && !target.is_folder() {
        fs::remove_dir(path)?;
    } else if current.is_file_like() && !target.is_file_like() {
        fs::remove_file(path)?;
    }
    let mut temporary = tempfile::Builder::new();
    temporary.prefix(".greenroom-");
    match target {
        FileState::Absent | FileState::NotKept => {}
        FileState::Folder { mode } => {
            fs::create_dir_all(path)?;
            set_mode(path, mode | 0o700)?;
        }
        FileState::Link { target } => {
            fs::create_dir_all(folder)?;
            temporary
                .make_in(folder, |link| symlink(target, link))?
                .persist(path)?;
        }
        FileState::File { digest, mode } => {
            let bytes = contents.read(digest)?;
            fs::create_dir_all(folder)?;
            temporary.permissions(Permissions::from_mode(mode.unwrap_or(0o666)));
            let mut file = temporary.tempfile_in(folder)?;
            file.write_all(&bytes)?;
            if let Some(mode) = mode {
                file.as_file()
                    .set_permissions(Permissions::from_mode(*mode))?;
            }
            file.persist(path)?;
        }
    }
    Ok(())
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Whether the file at `path` has any line of `state`, other than a short one such as a brace.
pub fn shares_a_line(path: &Path, state: &FileState, contents: &Contents) -> bool {
    let Some(Ok(stored)) = state.digest().map(|digest| contents.read(digest)) else {
        return false;
    };
    let Ok(current) = disk::read_bytes(path, MAX_COPY_BYTES) else {
        return false;
    };
    let lines: HashSet<_> = stored
        .split(|byte| *byte == b'\n')
        .filter(|line| line.trim_ascii().len() > 3)
        .collect();
    stored == current
        || current
            .split(|byte| *byte == b'\n')
            .any(|line| lines.contains(line))
}
