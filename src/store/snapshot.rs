//! The project before a turn's first command, so that what commands changed can be listed and undone.
//!
//! What differs at the end of the turn is copied to the run, so a finished run does not need the cache.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Contents;
use super::cache::{self, Cache, Copies};
use super::contents::MAX_COPY_BYTES;
use super::listing::{self, Entry, Kind, Listing};
use crate::environment::Environment;
use crate::protocol::{FileState, FileVersion, PathChange};
use crate::{disk, text};

/// The folder of a run that holds the snapshot of its unfinished turn.
const LINK_FOLDER: &str = "snapshot";
/// How much a turn keeps of the old contents, and how much of the new.
const MAX_KEPT_BYTES: u64 = 64 << 20;

pub struct Snapshot {
    project: PathBuf,
    run_folder: PathBuf,
    listing: Listing,
    copies: Copies,
    /// Set if the copies came from the cache, which is cleared if one turns out to be damaged.
    cache: Option<Cache>,
}

impl Snapshot {
    /// Lists the project. That is enough to tell what changes, but not to undo it.
    pub fn list(project: &Path, run_folder: &Path) -> io::Result<Self> {
        // An earlier turn's snapshot must not pass for this one's.
        _ = fs::remove_dir_all(run_folder.join(LINK_FOLDER));
        Ok(Self {
            project: project.to_owned(),
            run_folder: run_folder.to_owned(),
            listing: listing::list(project)?,
            copies: Copies::default(),
            cache: None,
        })
    }

    /// Copies the listed files to the cache.
    pub fn copy_files(&mut self, env: &Environment) -> io::Result<()> {
        let cache = Cache::of_project(env);
        let links = self.run_folder.join(LINK_FOLDER);
        self.copies = cache.update(&self.project, &self.listing, &links)?;
        self.cache = Some(cache);
        Ok(())
    }

    /// Opens the snapshot that a killed turn left behind.
    pub(super) fn left_behind(project: &Path, run_folder: &Path) -> Option<Self> {
        let (listing, copies) = Copies::open(&run_folder.join(LINK_FOLDER))?;
        Some(Self {
            project: project.to_owned(),
            run_folder: run_folder.to_owned(),
            listing,
            copies,
            cache: None,
        })
    }

    /// Finds what differs now, and keeps both sides of it with the run.
    ///
    /// `written` has the paths that file tools wrote since the snapshot. They are reported even if
    /// they do not differ, as a command and a tool may have cancelled each other out.
    pub fn compare(&self, written: &BTreeSet<PathBuf>) -> io::Result<Vec<PathChange>> {
        let mut comparison = Comparison::new(self, written)?;
        let changes = comparison.changes();
        comparison.contents.sync(&comparison.old_copies)?;
        Ok(changes)
    }

    /// Frees the snapshot, once the result of [`Self::compare`] is in the journal.
    pub fn discard(self) {
        _ = fs::remove_dir_all(self.run_folder.join(LINK_FOLDER));
    }

    /// Lists the project as it is now, including what was in the snapshot and is now ignored.
    fn list_again(&self) -> io::Result<Listing> {
        let mut now = listing::list(&self.project)?;
        // Parents come first, so nothing is looked up through a folder that became a link.
        for (path, old) in listing::difference(&self.listing, &now) {
            let was_ignored = old.kind == Kind::Ignored;
            let is_listed = now
                .get(path)
                .is_some_and(|new| was_ignored || new.kind != Kind::Ignored);
            if is_listed {
                continue;
            }
            let absolute = self.project.join(path);
            let is_in_a_folder = match path.parent() {
                Some(parent) if parent != Path::new("") => {
                    now.contains_key(parent) && !self.project.join(parent).is_symlink()
                }
                _ => true,
            };
            if !is_in_a_folder {
                continue;
            }
            match Entry::read(&absolute) {
                Ok(entry) => _ = now.insert(path.clone(), entry),
                // It cannot be seen, which does not mean that it is gone.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    now.insert(path.clone(), old.clone());
                }
                Err(_) => {}
            }
        }
        Ok(now)
    }

    /// Whether the snapshot skipped this path or a folder above it.
    fn ignores(&self, path: &Path) -> bool {
        let nearest = path.ancestors().find_map(|path| self.listing.get(path));
        nearest.is_some_and(|entry| entry.kind == Kind::Ignored)
    }
}

struct Comparison<'a> {
    snapshot: &'a Snapshot,
    written: BTreeSet<&'a Path>,
    now: Listing,
    /// Where each file was in the snapshot, by its identity.
    old_paths: HashMap<(u64, Option<Timestamp>), &'a Path>,
    contents: Contents,
    old_copies: Vec<String>,
    old_bytes: u64,
    new_bytes: u64,
}

/// What is known of the files that were changed in place without a copy.
#[derive(Default)]
struct OverwrittenFiles {
    old_lengths: HashSet<u64>,
    any_shrank: bool,
}

impl<'a> Comparison<'a> {
    fn new(snapshot: &'a Snapshot, written: &'a BTreeSet<PathBuf>) -> io::Result<Self> {
        let written = written
            .iter()
            .filter_map(|path| path.strip_prefix(&snapshot.project).ok());
        let old_paths = snapshot
            .listing
            .iter()
            .map(|(path, entry)| (entry.inode.identity(), path.as_path()));
        Ok(Self {
            snapshot,
            written: written.collect(),
            now: snapshot.list_again()?,
            old_paths: old_paths.collect(),
            contents: Contents::of_run(&snapshot.run_folder),
            old_copies: Vec::new(),
            old_bytes: 0,
            new_bytes: 0,
        })
    }

    fn changes(&mut self) -> Vec<PathChange> {
        let mut paths = self.modified_paths();
        self.add_new_paths(&mut paths);
        self.add_written_paths(&mut paths);
        let lost = self.overwritten_files();
        let mut changes = Vec::new();
        for path in paths {
            changes.push(PathChange {
                may_be_backup: self.may_be_backup(&path, &lost),
                before: self.keep_old(&path),
                after: self.keep_new(&path),
                path: self.snapshot.project.join(path),
            });
        }
        changes
    }

    /// Returns the paths of the snapshot that have changed or are gone.
    fn modified_paths(&self) -> BTreeSet<PathBuf> {
        let mut paths = BTreeSet::new();
        let touched = listing::difference(&self.snapshot.listing, &self.now);
        let touched = touched.into_iter().map(|(path, _)| path);
        for path in touched.chain(self.snapshot.copies.recent_paths()) {
            if self.has_changed(path) {
                paths.insert(path.clone());
            }
        }
        paths
    }

    fn add_new_paths(&self, paths: &mut BTreeSet<PathBuf>) {
        for (path, entry) in listing::difference(&self.now, &self.snapshot.listing) {
            let is_new = !self.snapshot.listing.contains_key(path);
            if is_new && self.is_worth_reporting(path, entry) {
                paths.insert(path.clone());
            }
            // The other name of a new hard link shows that removing the link loses nothing.
            if let Some(source) = self.moved_from(path, entry)
                && paths.contains(path)
            {
                paths.insert(source.to_owned());
            }
        }
    }

    /// Adds what file tools wrote, which is kept even if it is ignored.
    fn add_written_paths(&mut self, paths: &mut BTreeSet<PathBuf>) {
        for &path in &self.written {
            if !self.snapshot.listing.contains_key(path) && self.snapshot.ignores(path) {
                continue;
            }
            let absolute = self.snapshot.project.join(path);
            let is_behind_a_link = absolute
                .parent()
                .is_some_and(|parent| disk::resolve(parent) != parent);
            if !is_behind_a_link && let Ok(entry) = Entry::read(&absolute) {
                self.now.insert(path.to_owned(), entry);
            }
            paths.insert(path.to_owned());
        }
    }

    /// Finds the files that were changed in place, and of which there is no copy.
    fn overwritten_files(&self) -> OverwrittenFiles {
        let mut files = OverwrittenFiles::default();
        for (path, old) in listing::difference(&self.snapshot.listing, &self.now) {
            if matches!(old.kind, Kind::File | Kind::Ignored)
                && old.length > 0
                && let Some(new) = self.now.get(path)
                && new.inode != old.inode
                && self.snapshot.copies.digest(path).is_none()
                && !self.written.contains(&**path)
                && !self.snapshot.project.join(path).is_dir()
            {
                files.old_lengths.insert(old.length);
                files.any_shrank |= new.length < old.length;
            }
        }
        files
    }

    /// Whether a command may have saved one of the overwritten files at `path`.
    fn may_be_backup(&self, path: &Path, overwritten: &OverwrittenFiles) -> bool {
        let Some(new) = self.now.get(path) else {
            return false;
        };
        if new.kind != Kind::File || self.written.contains(path) {
            return false;
        }
        // What was cut from a file may be in any new one, compressed or in part.
        let is_new = !self.snapshot.listing.contains_key(path);
        overwritten.old_lengths.contains(&new.length) || (overwritten.any_shrank && is_new)
    }

    /// Whether a path that is in the snapshot differs now.
    fn has_changed(&self, path: &Path) -> bool {
        let Some(old) = self.snapshot.listing.get(path) else {
            return false;
        };
        let Some(new) = self.now.get(path) else {
            // An ignored folder that is gone stands for all that it held.
            let parent = path.parent().unwrap_or(path);
            return !self.snapshot.ignores(parent) || self.now.contains_key(parent);
        };
        match old.kind {
            Kind::Ignored => {
                let absolute = self.snapshot.project.join(path);
                if old.inode.identity() == new.inode.identity() {
                    // A folder's time of change follows its entries.
                    return old.inode != new.inode && absolute.is_file();
                }
                let is_rebuilt =
                    !path.ends_with(".git") && listing::is_managed_by_a_tool(&absolute);
                !is_rebuilt
            }
            Kind::Folder | Kind::Link(_) => old.kind != new.kind || old.mode != new.mode,
            Kind::File if old == new && !self.snapshot.copies.is_recent(path) => false,
            Kind::File if new.kind != Kind::File || old.mode != new.mode => true,
            Kind::File => match self.snapshot.copies.digest(path) {
                Some(digest) => {
                    let absolute = self.snapshot.project.join(path);
                    let bytes = disk::read_bytes(&absolute, cache::MAX_FILE_BYTES);
                    !bytes.is_ok_and(|bytes| text::digest(bytes) == digest)
                }
                None => true,
            },
        }
    }

    /// Whether to report a new path. An ignored one counts only if it was moved here, or is `.git`.
    fn is_worth_reporting(&self, path: &Path, entry: &Entry) -> bool {
        if self.snapshot.ignores(path) {
            return false;
        }
        if entry.kind != Kind::Ignored {
            return true;
        }
        let is_moved_whole = self.moved_from(path, entry).is_some()
            && self
                .now
                .get(path.parent().unwrap_or(path))
                .is_none_or(|parent| parent.kind != Kind::Ignored);
        is_moved_whole || path.ends_with(".git")
    }

    /// The other path at which the snapshot has this same file.
    fn moved_from(&self, path: &Path, entry: &Entry) -> Option<&'a Path> {
        let source = *self.old_paths.get(&entry.inode.identity())?;
        (source != path).then_some(source)
    }

    fn keep_old(&mut self, path: &Path) -> FileVersion {
        let snapshot = self.snapshot;
        let entry = snapshot.listing.get(path);
        let mut digest = None;
        if let Some(entry) = entry
            && snapshot.copies.digest(path).is_some()
            && self.old_bytes + entry.length <= MAX_KEPT_BYTES
        {
            self.old_bytes += entry.length;
            match (snapshot.copies.read(path), &snapshot.cache) {
                (Some(bytes), _) => digest = self.contents.keep(&bytes).ok(),
                // The copy is damaged, so others in the cache may be too.
                (None, Some(cache)) => _ = cache.clear(),
                (None, None) => {}
            }
        }
        self.old_copies.extend(digest.clone());
        version(entry, digest)
    }

    fn keep_new(&mut self, path: &Path) -> FileVersion {
        let Some(entry) = self.now.get(path) else {
            return version(None, None);
        };
        // The old name is checked too, so that a renamed secret is not copied.
        let name = self.moved_from(path, entry).unwrap_or(path);
        let is_kept = cache::is_kept(path, entry) && cache::is_kept(name, entry);
        let is_affordable = self.new_bytes + entry.length <= MAX_KEPT_BYTES;
        let mut digest = None;
        if entry.kind == Kind::File && (self.written.contains(path) || (is_kept && is_affordable)) {
            self.new_bytes += entry.length;
            digest = disk::read_bytes(&self.snapshot.project.join(path), MAX_COPY_BYTES)
                .and_then(|bytes| self.contents.keep(&bytes))
                .ok();
        }
        let mut version = version(Some(entry), digest);
        if let Some(inode) = &mut version.inode {
            inode.changed = self.arrival_time(path).unwrap_or(inode.changed);
        }
        version
    }

    /// When a path last changed. Moving a folder changes the times of that folder alone, so what
    /// is inside it takes them over.
    fn arrival_time(&self, path: &Path) -> Option<Timestamp> {
        for ancestor in path.ancestors() {
            let entry = self.now.get(ancestor)?;
            let source = self.moved_from(ancestor, entry);
            let old = source.and_then(|source| self.snapshot.listing.get(source));
            if old.is_none_or(|old| old.inode != entry.inode) {
                return Some(entry.inode.changed);
            }
        }
        None
    }
}

fn version(entry: Option<&Entry>, digest: Option<String>) -> FileVersion {
    let Some(entry) = entry else {
        return FileVersion {
            state: FileState::Absent,
            inode: None,
        };
    };
    let state = match (&entry.kind, digest) {
        (Kind::File, Some(digest)) => FileState::File {
            digest,
            mode: Some(entry.mode),
        },
        (Kind::Link(target), _) => FileState::Link {
            target: target.clone(),
        },
        (Kind::Folder, _) => FileState::Folder { mode: entry.mode },
        (Kind::File | Kind::Ignored, _) => FileState::NotKept,
    };
    FileVersion {
        state,
        inode: Some(entry.inode),
    }
}
