//! The snapshot cache: a copy of each project's files, so that a snapshot reads only what changed.
//!
//! A project's cache is a *pack*, to which contents are only ever appended, and an *index*, which
//! says where in the pack each file is. A turn keeps its pack open and links both into its run's
//! folder, so the cache can be replaced or deleted at any moment.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::listing::{Entry, Kind, Listing};
use super::sync;
use crate::definition::secret_marker;
use crate::environment::Environment;
use crate::protocol::exact_path;
use crate::{disk, text};

const VERSION: u32 = 1;
const INDEX: &str = "index.json";
const LOCK: &str = "lock";
const DEADLINE: Duration = Duration::from_secs(10);
pub const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_PROJECT_BYTES: u64 = 512 << 20;
const MAX_CACHE_BYTES: u64 = 2 << 30;
/// Outdated contents may take this much of a pack, or as much as the current ones.
const MAX_OUTDATED_BYTES: u64 = 8 << 20;
/// The coarsest step of a file's times. Two changes within it may look like one.
const TIME_RESOLUTION: SignedDuration = SignedDuration::from_secs(2);

/// One project's part of the cache.
pub struct Cache {
    folder: PathBuf,
}

/// The copies of a project's files as they were at one moment.
#[derive(Default)]
pub struct Copies {
    pack: Option<File>,
    locations: BTreeMap<PathBuf, Location>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Location {
    digest: String,
    offset: u64,
    length: u64,
    /// The file was copied so soon after a change that its times may not show the next one.
    is_recent: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Index {
    version: u32,
    pack: String,
    /// In the order of the paths.
    entries: Vec<IndexEntry>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct IndexEntry {
    #[serde(with = "exact_path")]
    path: PathBuf,
    entry: Entry,
    copy: Option<Location>,
}

/// Whether a file's contents are kept. Secrets and large files are not.
pub fn is_kept(path: &Path, entry: &Entry) -> bool {
    entry.length <= MAX_FILE_BYTES && secret_marker(path).is_none()
}

impl Cache {
    pub fn of_project(env: &Environment) -> Self {
        Self {
            folder: env.cache_dir.join("snapshots").join(env.project_key()),
        }
    }

    /// Copies what the cache lacks of the listed files, syncs it, and links it into `link_folder`.
    pub fn update(
        &self,
        project: &Path,
        listing: &Listing,
        link_folder: &Path,
    ) -> io::Result<Copies> {
        disk::create_private_folder(&self.folder)?;
        let lock = File::create(self.folder.join(LOCK))?;
        lock.lock()?;
        lock.set_modified(SystemTime::now())?;

        let old = Index::read(&self.folder).filter(|index| index.is_reusable(&self.folder));
        let old = match old {
            Some(index) => index,
            None => self.start_afresh()?,
        };
        let mut pack = File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.folder.join(&old.pack))?;
        let old_length = pack.metadata()?.len();
        let index = old.updated(project, listing, &mut pack)?;
        if pack.metadata()?.len() > old_length {
            pack.sync_data()?;
            self.evict_others(MAX_CACHE_BYTES);
        }
        if index != old {
            index.write(&self.folder)?;
        }
        // The links serve only a turn that is killed, and undo says so if they are missing.
        _ = self.link(&index, link_folder);
        Ok(index.into_parts(pack).1)
    }

    /// Deletes the project's cache. The next snapshot builds it again.
    pub fn clear(&self) -> io::Result<()> {
        match fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    /// Deletes everything but the lock, and returns an empty index.
    fn start_afresh(&self) -> io::Result<Index> {
        for child in disk::list_folder(&self.folder) {
            if child.is_folder {
                fs::remove_dir_all(&child.path)?;
            } else if !child.path.ends_with(LOCK) {
                fs::remove_file(&child.path)?;
            }
        }
        Ok(Index {
            version: VERSION,
            pack: format!("pack-{}", text::random_id()),
            entries: Vec::new(),
        })
    }

    fn link(&self, index: &Index, link_folder: &Path) -> io::Result<()> {
        fs::create_dir(link_folder)?;
        for name in [&index.pack, INDEX] {
            fs::hard_link(self.folder.join(name), link_folder.join(name))?;
        }
        sync(link_folder)
    }

    /// Deletes the caches of the projects used longest ago, until all of them fit in `limit`.
    fn evict_others(&self, limit: u64) {
        let Some(all) = self.folder.parent() else {
            return;
        };
        let mut others = Vec::new();
        for child in disk::list_folder(all) {
            if child.path == self.folder {
                continue;
            }
            // Version 0.1 kept a git directory here, which nothing reads any more.
            if child.path.join("HEAD").exists() {
                _ = fs::remove_dir_all(&child.path);
                continue;
            }
            let used = fs::metadata(child.path.join(LOCK)).and_then(|lock| lock.modified());
            others.push((used.ok(), child.path));
        }
        others.sort();
        let mut total = folder_size(&self.folder);
        for (_, folder) in others.iter().rev() {
            total += folder_size(folder);
            if total > limit {
                _ = fs::remove_dir_all(folder);
            }
        }
    }
}

impl Copies {
    /// Opens what [`Cache::update`] linked into a folder, with the listing that it was given.
    pub fn open(link_folder: &Path) -> Option<(Listing, Self)> {
        let index = Index::read(link_folder)?;
        let pack = File::open(link_folder.join(&index.pack)).ok()?;
        Some(index.into_parts(pack))
    }

    pub fn digest(&self, path: &Path) -> Option<&str> {
        Some(&self.locations.get(path)?.digest)
    }

    /// Whether the file may have changed even though its entry has not.
    pub fn is_recent(&self, path: &Path) -> bool {
        self.locations.get(path).is_some_and(|copy| copy.is_recent)
    }

    /// The files for which [`Self::is_recent`] holds.
    pub fn recent_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let recent = self.locations.iter().filter(|(_, copy)| copy.is_recent);
        recent.map(|(path, _)| path)
    }

    /// Reads a file's copy. `None` if there is none, or it is damaged.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let copy = self.locations.get(path)?;
        let mut bytes = vec![0; copy.length.min(MAX_FILE_BYTES) as usize];
        let pack = self.pack.as_ref()?;
        pack.read_exact_at(&mut bytes, copy.offset).ok()?;
        (text::digest(&bytes) == copy.digest).then_some(bytes)
    }
}

impl Index {
    fn read(folder: &Path) -> Option<Self> {
        let index: Self = serde_json::from_slice(&fs::read(folder.join(INDEX)).ok()?).ok()?;
        (index.version == VERSION).then_some(index)
    }

    fn write(&self, folder: &Path) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.as_file().sync_data()?;
        file.persist(folder.join(INDEX))?;
        Ok(())
    }

    /// Whether the pack has all that the index names, and is not mostly outdated contents.
    fn is_reusable(&self, folder: &Path) -> bool {
        let Ok(pack) = fs::metadata(folder.join(&self.pack)) else {
            return false;
        };
        let mut current = 0;
        for copy in self.entries.iter().filter_map(|known| known.copy.as_ref()) {
            if copy.length > MAX_FILE_BYTES || copy.offset.saturating_add(copy.length) > pack.len()
            {
                return false;
            }
            current += copy.length;
        }
        pack.len() <= current + current.max(MAX_OUTDATED_BYTES)
    }

    /// Makes the index of `listing`, and appends the contents that are new to the pack.
    fn updated(&self, project: &Path, listing: &Listing, pack: &mut File) -> io::Result<Self> {
        let started = Instant::now();
        let recent = Timestamp::now() - TIME_RESOLUTION;
        let mut end = pack.metadata()?.len();
        let mut total = 0;
        let mut old = self.entries.iter().peekable();
        let mut entries = Vec::with_capacity(listing.len());
        for (path, entry) in listing {
            while old.next_if(|known| known.path < *path).is_some() {}
            let known = old.next_if(|known| known.path == *path);
            let old_copy = known.and_then(|known| known.copy.as_ref());
            let is_unchanged = known.is_some_and(|known| known.entry == *entry);
            let is_wanted = entry.kind == Kind::File
                && is_kept(path, entry)
                && total + entry.length <= MAX_PROJECT_BYTES;

            let mut copy = None;
            if is_wanted && is_unchanged && old_copy.is_some_and(|copy| !copy.is_recent) {
                copy = old_copy.cloned();
            } else if is_wanted
                && started.elapsed() < DEADLINE
                && let Ok(bytes) = disk::read_bytes(&project.join(path), MAX_FILE_BYTES)
            {
                let mut location = Location {
                    digest: text::digest(&bytes),
                    offset: end,
                    length: bytes.len() as u64,
                    is_recent: entry.inode.changed >= recent,
                };
                match old_copy {
                    Some(same) if same.digest == location.digest => location.offset = same.offset,
                    _ => {
                        pack.write_all(&bytes)?;
                        end += location.length;
                    }
                }
                copy = Some(location);
            }
            total += copy.as_ref().map_or(0, |copy| copy.length);
            entries.push(IndexEntry {
                path: path.clone(),
                entry: entry.clone(),
                copy,
            });
        }
        Ok(Self {
            version: VERSION,
            pack: self.pack.clone(),
            entries,
        })
    }

    fn into_parts(self, pack: File) -> (Listing, Copies) {
        let mut listing = Vec::new();
        let mut locations = Vec::new();
        for IndexEntry { path, entry, copy } in self.entries {
            if let Some(copy) = copy {
                locations.push((path.clone(), copy));
            }
            listing.push((path, entry));
        }
        let copies = Copies {
            pack: Some(pack),
            locations: locations.into_iter().collect(),
        };
        (listing.into_iter().collect(), copies)
    }
}

fn folder_size(folder: &Path) -> u64 {
    disk::list_folder(folder)
        .iter()
        .filter_map(|child| child.path.metadata().ok())
        .map(|file| file.len())
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::listing::list;

    fn update(root: &Path, project: &str, contents: &[u8]) -> (Cache, Copies) {
        let cache = Cache {
            folder: root.join("cache").join(project),
        };
        let project = root.join(project);
        disk::write(&project.join("file"), contents).unwrap();
        let listing = list(&project).unwrap();
        let copies = cache.update(&project, &listing, &root.join("links"));
        (cache, copies.unwrap())
    }

    #[test]
    fn outdated_contents_are_dropped_and_a_turn_in_progress_keeps_its_copies() {
        let root = tempfile::tempdir().unwrap();
        let (cache, first) = update(root.path(), "a", b"first");
        let pack = cache.folder.join(Index::read(&cache.folder).unwrap().pack);
        let outdated = File::options().append(true).open(pack).unwrap();
        outdated.set_len(MAX_OUTDATED_BYTES + 6).unwrap();

        let (_, second) = update(root.path(), "a", b"second");

        assert!(folder_size(&cache.folder) < 1_000);
        assert_eq!(first.read(Path::new("file")).unwrap(), b"first");
        assert_eq!(second.read(Path::new("file")).unwrap(), b"second");
    }

    #[test]
    fn the_project_used_longest_ago_is_evicted_first() {
        let root = tempfile::tempdir().unwrap();
        let caches = ["c", "b", "a"].map(|name| update(root.path(), name, &[0; 10_000]).0);
        caches[2].evict_others(25_000);
        assert_eq!(
            caches.map(|cache| cache.folder.exists()),
            [false, true, true]
        );
    }

    #[test]
    fn a_damaged_copy_is_not_returned() {
        let root = tempfile::tempdir().unwrap();
        let (cache, copies) = update(root.path(), "a", b"first");
        let pack = cache.folder.join(Index::read(&cache.folder).unwrap().pack);
        fs::write(pack, b"wrong").unwrap();
        assert_eq!(copies.read(Path::new("file")), None);
    }
}
