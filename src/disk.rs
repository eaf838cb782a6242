//! Reading and writing files safely. The files compiled into the binary are read here too, as if they were on disk.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};

use crate::definition::{BUNDLED_ROOT, Code, Diagnostic, Origin, limits};

static AGENTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/agents");
static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");
static THEMES: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");
static OTHERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/catalog/bundled");

/// Which file it is, and enough to tell that it has changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub identity: Option<(u64, u64)>,
    pub length: u64,
    pub is_folder: bool,
    pub is_link: bool,
    changed: (i64, i64),
}

/// An item of a folder.
pub struct Child {
    pub path: PathBuf,
    pub is_link: bool,
    /// Of a link, whether it leads to one.
    pub is_folder: bool,
}

pub fn is_bundled(path: &Path) -> bool {
    path.starts_with(BUNDLED_ROOT)
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    if is_bundled(path) {
        let contents = bundled(path)?.file();
        return Some(Stamp {
            identity: None,
            length: contents.map_or(0, |bytes| bytes.len() as u64),
            is_folder: contents.is_none(),
            is_link: false,
            changed: (0, 0),
        });
    }
    let found = fs::symlink_metadata(path).ok()?;
    let is_link = found.is_symlink();
    let found = if is_link {
        fs::metadata(path).ok()?
    } else {
        found
    };
    let changed = (found.ctime(), found.ctime_nsec());
    Some(Stamp {
        identity: Some((found.dev(), found.ino())),
        length: found.len(),
        is_folder: found.is_dir(),
        is_link,
        changed,
    })
}

pub fn is_file(path: &Path) -> bool {
    stamp(path).is_some_and(|stamp| !stamp.is_folder)
}

pub fn is_folder(path: &Path) -> bool {
    stamp(path).is_some_and(|stamp| stamp.is_folder)
}

/// What a folder holds, in the order of the names. One that cannot be read holds nothing.
pub fn children(folder: &Path) -> Vec<Child> {
    let mut children: Vec<_> = match bundled(folder) {
        Some(Bundled::Folder(found)) => (found.entries().iter())
            .filter_map(|entry| {
                Some(Child {
                    path: folder.join(entry.path().file_name()?),
                    is_link: false,
                    is_folder: entry.as_dir().is_some(),
                })
            })
            .collect(),
        _ => (fs::read_dir(folder).into_iter().flatten().flatten())
            .filter_map(|entry| {
                let (path, kind) = (entry.path(), entry.file_type().ok()?);
                Some(Child {
                    is_link: kind.is_symlink(),
                    is_folder: kind.is_dir() || (kind.is_symlink() && path.is_dir()),
                    path,
                })
            })
            .collect(),
    };
    children.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
    children
}

/// Opens a regular file. A pipe or a device is refused, without waiting for it.
pub fn open(path: &Path) -> io::Result<(fs::File, u64)> {
    let file = fs::File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(path)?;
    let found = file.metadata()?;
    match found.is_file() {
        true => Ok((file, found.len())),
        false => Err(io::Error::other(if found.is_dir() {
            "it is a folder"
        } else {
            "it is not a regular file"
        })),
    }
}

/// A whole file of at most `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if is_bundled(path) {
        return bundled(path)
            .and_then(|found| found.file())
            .map(<[u8]>::to_vec)
            .ok_or_else(|| io::ErrorKind::NotFound.into());
    }
    let (mut file, length) = open(path)?;
    if length > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than {} MiB", limit >> 20),
        ));
    }
    let mut bytes = vec![0; length as usize + 1];
    let count = file.read(&mut bytes)?;
    bytes.truncate(count);
    // A read that had room for more and gave the stated length has met the end.
    if count as u64 != length {
        file.take(limit.saturating_sub(count as u64))
            .read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// The text of a definition, a settings file or a mentioned file.
pub fn read_text(origin: &Origin) -> Result<String, Diagnostic> {
    let bytes = read_bytes(&origin.path, limits::FILE_BYTES).map_err(|error| {
        let (code, hint) = match error.kind() {
            io::ErrorKind::FileTooLarge => (
                Code::TooLarge,
                "split it, or move the bulk into a file that is read when needed",
            ),
            _ => (Code::Unreadable, "check the path and its permissions"),
        };
        Diagnostic::new(
            code,
            origin,
            format!("the file cannot be read: {error}"),
            hint,
        )
    })?;
    String::from_utf8(bytes).map_err(|error| {
        let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = before.iter().filter(|byte| **byte == b'\n').count() as u32 + 1;
        Diagnostic::new(
            Code::NotUtf8,
            &origin.at(line),
            "the text is not UTF-8",
            "save the file as UTF-8",
        )
    })
}

/// Replaces a file in one step. Folders are made, and the mode and any link on the way stay.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> io::Result<()> {
    let target = resolve(path);
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder)?;
    let old = fs::metadata(&target).ok();
    if old
        .as_ref()
        .is_some_and(|old| !old.is_file() || old.permissions().readonly())
    {
        return Err(io::Error::other("it is read-only, or not a regular file"));
    }
    let mut file = tempfile::Builder::new()
        .prefix(".greenroom-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(contents.as_ref())?;
    file.persist(&target)
        .map(drop)
        .map_err(|failure| failure.error)
}

/// Makes a folder that only the user can enter.
pub fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Where an absolute path leads, through `..` and links, whether or not anything is there.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(mut resolved: PathBuf, rest: &Path, links_left: &mut u32) -> PathBuf {
        for component in rest.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = resolved.pop(),
                other => {
                    resolved.push(other);
                    if let Some(target) = fs::read_link(&resolved).ok().filter(|_| *links_left > 0)
                    {
                        *links_left -= 1;
                        resolved.pop();
                        resolved = follow(resolved, &target, links_left);
                    }
                }
            }
        }
        resolved
    }
    // The system gives up after as many.
    follow(PathBuf::new(), path, &mut 40)
}

/// The files under a folder, as far as a definition's may lie and at most `limit` of them.
pub fn files_under(folder: &Path, limit: usize) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![(folder.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop().filter(|_| files.len() < limit) {
        let (below, here): (Vec<_>, Vec<_>) = children(&folder)
            .into_iter()
            .partition(|child| child.is_folder);
        files.extend(here.into_iter().map(|child| child.path));
        let entered = below
            .into_iter()
            .rev()
            .filter(|child| !child.is_link && depth < limits::DEPTH && !is_skipped(&child.path));
        folders.extend(entered.map(|child| (child.path, depth + 1)));
    }
    files.truncate(limit);
    files
}

/// Folders that no scan enters.
pub fn is_skipped(folder: &Path) -> bool {
    folder
        .file_name()
        .is_some_and(|name| name == ".git" || name == "node_modules" || name == "target")
}

#[derive(Clone, Copy)]
enum Bundled {
    File(&'static [u8]),
    Folder(&'static Dir<'static>),
}

impl Bundled {
    fn file(self) -> Option<&'static [u8]> {
        if let Self::File(bytes) = self {
            Some(bytes)
        } else {
            None
        }
    }
}

fn bundled(path: &Path) -> Option<Bundled> {
    let path = path.strip_prefix(BUNDLED_ROOT).ok()?;
    let trees = [
        ("agents", &AGENTS),
        ("skills", &SKILLS),
        ("themes", &THEMES),
        ("", &OTHERS),
    ];
    let (rest, tree) = trees
        .into_iter()
        .find_map(|(name, tree)| Some((path.strip_prefix(name).ok()?, tree)))?;
    if rest.as_os_str().is_empty() {
        return Some(Bundled::Folder(tree));
    }
    Some(match tree.get_entry(rest)? {
        DirEntry::Dir(folder) => Bundled::Folder(folder),
        DirEntry::File(file) => Bundled::File(file.contents()),
    })
}
