//! Lists a project's files, links and folders, without reading them.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::protocol::{Inode, exact_path};

const DEADLINE: Duration = Duration::from_secs(10);
const MAX_FILES: usize = 100_000;
/// How many entries inside ignored folders are listed, in order to notice if they disappear.
const MAX_IGNORED_ENTRIES: usize = 1_000;

/// Entries by their path within the project.
pub type Listing = BTreeMap<PathBuf, Entry>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub length: u64,
    pub mode: u32,
    pub inode: Inode,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Link(#[serde(with = "exact_path")] PathBuf),
    Folder,
    /// Known only to exist: it is ignored, a `.git`, a folder that cannot be read, or a special file.
    Ignored,
}

impl Entry {
    /// Describes what is at `path`, without following a link.
    pub fn read(path: &Path) -> io::Result<Self> {
        Self::new(path, &fs::symlink_metadata(path)?, false)
    }

    fn new(path: &Path, metadata: &Metadata, is_ignored: bool) -> io::Result<Self> {
        let kind = if is_ignored {
            Kind::Ignored
        } else if metadata.is_file() {
            Kind::File
        } else if metadata.is_dir() {
            Kind::Folder
        } else if metadata.is_symlink() {
            Kind::Link(fs::read_link(path)?)
        } else {
            Kind::Ignored
        };
        Ok(Self {
            kind,
            length: metadata.len(),
            mode: metadata.mode() & 0o7777,
            inode: inode(metadata),
        })
    }
}

/// Reads a file's identity and times from its metadata.
pub fn inode(metadata: &Metadata) -> Inode {
    let created = metadata.created().ok();
    let changed = Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32);
    Inode {
        number: metadata.ino(),
        created: created.and_then(|time| time.try_into().ok()),
        changed: changed.unwrap_or_default(),
    }
}

/// Lists what is not ignored, and up to [`MAX_IGNORED_ENTRIES`] entries inside ignored folders.
pub fn list(project: &Path) -> io::Result<Listing> {
    let mut walk = Walk {
        project,
        started: Instant::now(),
        files: 0,
        rules: Vec::new(),
        ignored_folders: VecDeque::new(),
        entries: Vec::new(),
    };
    walk.visit(Path::new(""), children(project)?)?;
    walk.visit_ignored_folders();
    Ok(walk.entries.into_iter().collect())
}

/// The entries of `listing` that `other` lacks or has differently, found in one pass over both.
pub fn difference<'a>(listing: &'a Listing, other: &Listing) -> Vec<(&'a PathBuf, &'a Entry)> {
    let mut others = other.iter().peekable();
    let mut different = Vec::new();
    for (path, entry) in listing {
        let is_this_path = |other: &PathBuf| other.as_os_str() == path.as_os_str();
        // Skip the entries that sort before `path`.
        while others
            .next_if(|(other, _)| !is_this_path(other) && *other < path)
            .is_some()
        {}
        let same_path = others.next_if(|(other, _)| is_this_path(other));
        if same_path.is_none_or(|(_, other)| other != entry) {
            different.push((path, entry));
        }
    }
    different
}

struct Walk<'a> {
    project: &'a Path,
    started: Instant,
    files: usize,
    /// The ignore rules of the folder being visited and of those above it, the innermost last.
    rules: Vec<Gitignore>,
    ignored_folders: VecDeque<PathBuf>,
    entries: Vec<(PathBuf, Entry)>,
}

impl Walk<'_> {
    fn visit(&mut self, folder: &Path, found: Vec<DirEntry>) -> io::Result<()> {
        let outer_rules = self.rules.len();
        let own_rules = ignore_rules(&self.project.join(folder), &found);
        self.rules.extend(own_rules);
        // Each entry holds its folder open, so they are all dropped before going deeper.
        let mut subfolders = Vec::new();
        for child in found {
            if self.files > MAX_FILES || self.started.elapsed() > DEADLINE {
                return Err(io::Error::other("the project has too many files"));
            }
            let Ok(metadata) = child.metadata() else {
                continue;
            };
            let absolute = child.path();
            let is_ignored = self.is_ignored(&absolute, metadata.is_dir());
            let Ok(entry) = Entry::new(&absolute, &metadata, is_ignored) else {
                continue;
            };
            let path = folder.join(child.file_name());
            if entry.kind == Kind::Folder {
                subfolders.push((path, entry));
                continue;
            }
            if metadata.is_dir() {
                self.ignored_folders.push_back(path.clone());
            } else if !is_ignored {
                self.files += 1;
            }
            self.entries.push((path, entry));
        }
        for (path, mut entry) in subfolders {
            match children(&self.project.join(&path)) {
                Ok(found) => self.visit(&path, found)?,
                Err(_) => entry.kind = Kind::Ignored,
            }
            self.entries.push((path, entry));
        }
        self.rules.truncate(outer_rules);
        Ok(())
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        if path.ends_with(".git") {
            return true;
        }
        for rules in self.rules.iter().rev() {
            let matched = rules.matched(path, is_folder);
            if !matched.is_none() {
                return matched.is_ignore();
            }
        }
        false
    }

    /// Lists ignored folders, the shallowest first, up to the limit.
    fn visit_ignored_folders(&mut self) {
        let limit = self.entries.len() + MAX_IGNORED_ENTRIES;
        while self.entries.len() < limit
            && let Some(folder) = self.ignored_folders.pop_front()
        {
            let absolute = self.project.join(&folder);
            if is_managed_by_a_tool(&absolute) {
                continue;
            }
            let Ok(found) = fs::read_dir(&absolute) else {
                continue;
            };
            for child in found.flatten().take(limit - self.entries.len()) {
                let path = folder.join(child.file_name());
                if let Ok(metadata) = child.metadata()
                    && let Ok(entry) = Entry::new(&child.path(), &metadata, true)
                {
                    if metadata.is_dir() {
                        self.ignored_folders.push_back(path.clone());
                    }
                    self.entries.push((path, entry));
                }
            }
        }
    }
}

fn children(folder: &Path) -> io::Result<Vec<DirEntry>> {
    fs::read_dir(folder)?.collect()
}

/// Whether files come and go in this folder as a matter of course, as in `.git` or a build's output.
pub fn is_managed_by_a_tool(folder: &Path) -> bool {
    disk::is_skipped(folder)
        || folder.ends_with("__pycache__")
        || folder.join("CACHEDIR.TAG").exists()
}

/// Reads the ignore files among a folder's entries, if it has any.
fn ignore_rules(folder: &Path, found: &[DirEntry]) -> Option<Gitignore> {
    // Later files take precedence.
    const SOURCES: [(&str, &str); 3] = [
        (".git", ".git/info/exclude"),
        (".gitignore", ".gitignore"),
        (".ignore", ".ignore"),
    ];
    let mut builder = None;
    for (name, file) in SOURCES {
        if found.iter().any(|child| child.file_name() == name) && folder.join(file).is_file() {
            // A line that cannot be read is skipped, so more is listed rather than less.
            builder
                .get_or_insert_with(|| GitignoreBuilder::new(folder))
                .add(folder.join(file));
        }
    }
    builder?.build().ok()
}
