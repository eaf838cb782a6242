//! The agents, skills and themes that are compiled into the binary.
//!
//! They appear under the virtual folder [`BUNDLED_ROOT`], so that other code can treat them like
//! files on disk.

use std::path::Path;

use include_dir::{Dir, DirEntry, include_dir};

use crate::definition::BUNDLED_ROOT;

static AGENTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/agents");
static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");
static THEMES: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");
static OTHERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/catalog/bundled");

/// Where each tree appears under the root. The first entry that matches a path is used.
static MOUNTS: [(&str, &Dir); 4] = [
    ("agents", &AGENTS),
    ("skills", &SKILLS),
    ("themes", &THEMES),
    ("", &OTHERS),
];

/// A bundled file with its contents, or a bundled folder.
pub enum Bundled {
    File(&'static [u8]),
    Folder(&'static Dir<'static>),
}

/// Returns whether `path` is under the virtual folder, whether or not anything is there.
pub fn is_bundled(path: &Path) -> bool {
    path.starts_with(BUNDLED_ROOT)
}

/// Returns the bundled file or folder at `path`.
pub fn lookup(path: &Path) -> Option<Bundled> {
    let path = path.strip_prefix(BUNDLED_ROOT).ok()?;
    for (mount_point, tree) in MOUNTS {
        let Ok(relative) = path.strip_prefix(mount_point) else {
            continue;
        };
        if relative.as_os_str().is_empty() {
            return Some(Bundled::Folder(tree));
        }
        return match tree.get_entry(relative)? {
            DirEntry::Dir(folder) => Some(Bundled::Folder(folder)),
            DirEntry::File(file) => Some(Bundled::File(file.contents())),
        };
    }
    None
}
