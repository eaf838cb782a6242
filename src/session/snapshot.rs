//! The project before a turn's first command, so that what commands changed can be listed and undone.
//!
//! Contents go into a private git directory in the cache, whose index spares hashing what has not changed. What
//! differs at the end is copied to the run, so the cache can be deleted at any time.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Session;
use crate::definition::secret_marker;
use crate::disk;
use crate::process::Job;
use crate::protocol::{FileDelta, Level, Record};
use crate::settings::Environment;
use crate::store::{journal, undo::UNKNOWN};

const DEADLINE: Duration = Duration::from_secs(10);
const LARGEST_FILE: u64 = 4 << 20;
const MOST_FILES: usize = 100_000;
const MOST_KEPT_BYTES: u64 = 64 << 20;

/// Length, mode and time of change, by path within the project.
type Files = BTreeMap<PathBuf, (u64, u32, i64, i64)>;

pub struct Snapshot {
    files: io::Result<Files>,
    git_files: Files,
    /// This turn's own copy of the index.
    index: Option<tempfile::TempPath>,
}

impl Session {
    pub(super) async fn take_snapshot(&self) {
        let mut snapshot = self.run.snapshot.lock().await;
        if snapshot.is_some() {
            return;
        }
        let env = self.run.engine.library.env.clone();
        let files = listed(env.workspace()).await;
        let index = match &files {
            Ok(files) if self.run.options.is_passing || files.is_empty() => Ok(None),
            Ok(files) => store(files, &env).await.map(Some),
            Err(error) => Err(io::Error::other(error.to_string())),
        };
        let index = index.inspect_err(|error| {
            self.warn_once(format!(
                "there is no snapshot of the project, so what commands change cannot be undone: {error}"
            ))
        });
        *snapshot = Some(Snapshot {
            files,
            git_files: git_files(env.workspace()),
            index: index.ok().flatten(),
        });
    }

    pub(super) async fn finish_snapshot(&self) {
        let Some(Snapshot {
            files,
            git_files: git_before,
            index,
        }) = self.run.snapshot.lock().await.take()
        else {
            return;
        };
        let env = &self.run.engine.library.env;
        let project = env.workspace();
        if git_files(project) != git_before {
            self.notice(
                Level::Warning,
                "this turn changed .git/config or .git/hooks; look at them before you run git",
            );
        }
        let (Ok(before), Ok(after)) = (files, listed(project).await) else {
            return;
        };
        // A file may also be missing from the list because it has come to be ignored.
        let differs = |path: &&PathBuf| {
            before.get(*path) != after.get(*path)
                && (after.contains_key(*path) || !project.join(path).exists())
        };
        let changed: Vec<_> = before
            .keys()
            .chain(after.keys().filter(|path| !before.contains_key(*path)))
            .filter(differs)
            .collect();
        let mut budget = MOST_KEPT_BYTES;
        let mut is_affordable = |path: &Path, length: u64| {
            is_kept(path, length)
                && budget
                    .checked_sub(length)
                    .inspect(|left| budget = *left)
                    .is_some()
        };
        let wanted: Vec<_> = changed
            .iter()
            .copied()
            .filter(|path| {
                before
                    .get(*path)
                    .is_some_and(|(length, ..)| is_affordable(path, *length))
            })
            .collect();
        let mut earlier = match &index {
            Some(index) if !wanted.is_empty() => self
                .restore_contents(&wanted, index, env)
                .await
                .unwrap_or_default(),
            _ => BTreeMap::new(),
        };
        let mut files = Vec::new();
        for path in changed {
            let mut now = |length| {
                is_affordable(path, length)
                    .then(|| {
                        journal::keep(
                            &self.run.folder,
                            &disk::read_bytes(&project.join(path), LARGEST_FILE).ok()?,
                        )
                        .ok()
                    })
                    .flatten()
            };
            let delta = FileDelta {
                path: project.join(path).to_string_lossy().into_owned().into(),
                before: before
                    .get(path)
                    .map(|_| earlier.remove(path).unwrap_or_else(|| UNKNOWN.to_owned())),
                after: after
                    .get(path)
                    .map(|(length, ..)| now(*length).unwrap_or_else(|| UNKNOWN.to_owned())),
                mode: before.get(path).map(|(_, mode, ..)| *mode),
            };
            files.extend(
                (delta.before != delta.after || delta.after.as_deref() == Some(UNKNOWN))
                    .then_some(delta),
            );
        }
        if !files.is_empty() {
            self.record(Record::ProjectChanged { files });
        }
        index.map(|index| index.persist(git_folder(env).join("index")));
    }

    async fn restore_contents(
        &self,
        paths: &[&PathBuf],
        index: &Path,
        env: &Environment,
    ) -> io::Result<BTreeMap<PathBuf, String>> {
        let out = tempfile::tempdir_in(git_folder(env))?;
        git(
            &[
                "checkout-index",
                &format!("--prefix={}/", out.path().display()),
                "-z",
                "--stdin",
            ],
            paths.iter().copied(),
            index,
            env,
        )
        .await?;
        let keep = |path: &&PathBuf| {
            Some((
                (*path).clone(),
                journal::keep(
                    &self.run.folder,
                    &std::fs::read(out.path().join(path)).ok()?,
                )
                .ok()?,
            ))
        };
        Ok(paths.iter().filter_map(keep).collect())
    }
}

fn is_kept(path: &Path, length: u64) -> bool {
    length <= LARGEST_FILE && secret_marker(path).is_none()
}

async fn listed(project: &Path) -> io::Result<Files> {
    let project = project.to_owned();
    tokio::task::spawn_blocking(move || {
        let (mut walk, mut files, start) = (
            ignore::WalkBuilder::new(&project),
            Files::new(),
            Instant::now(),
        );
        walk.hidden(false)
            .require_git(false)
            .git_global(false)
            .parents(false)
            .filter_entry(|entry| entry.file_name() != ".git");
        for entry in walk.build().flatten() {
            if files.len() > MOST_FILES || start.elapsed() > DEADLINE {
                return Err(io::Error::other("the project has too many files"));
            }
            if let (Some(found), Ok(path)) = (
                entry.metadata().ok().filter(std::fs::Metadata::is_file),
                entry.path().strip_prefix(&project),
            ) {
                files.insert(
                    path.to_owned(),
                    (found.len(), found.mode(), found.ctime(), found.ctime_nsec()),
                );
            }
        }
        Ok(files)
    })
    .await?
}

/// What makes git run things.
fn git_files(project: &Path) -> Files {
    let paths = disk::children(&project.join(".git/hooks"))
        .into_iter()
        .map(|child| child.path)
        .chain([project.join(".git/config")]);
    paths
        .filter_map(|path| {
            path.metadata().ok().map(|found| {
                (
                    path,
                    (found.len(), found.mode(), found.ctime(), found.ctime_nsec()),
                )
            })
        })
        .collect()
}

fn git_folder(env: &Environment) -> PathBuf {
    env.cache.join("snapshots").join(env.project_key())
}

async fn store(files: &Files, env: &Environment) -> io::Result<tempfile::TempPath> {
    let folder = git_folder(env);
    if !folder.join("HEAD").exists() {
        ["objects", "refs", "info"]
            .iter()
            .try_for_each(|name| disk::make_private(&folder.join(name)))?;
        disk::write(
            &folder.join("info/attributes"),
            "* -text -filter -ident -working-tree-encoding\n",
        )?;
        disk::write(&folder.join("HEAD"), "ref: refs/heads/main\n")?;
    }
    let index =
        tempfile::TempPath::try_from_path(folder.join(format!("index-{}", crate::text::unique())))?;
    // A link keeps the time of the index, by which git tells which entries it may believe.
    _ = std::fs::hard_link(folder.join("index"), &index);
    let kept = files
        .iter()
        .filter(|(path, (length, ..))| is_kept(path, *length))
        .map(|(path, _)| path);
    git(
        &[
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
        ],
        kept,
        &index,
        env,
    )
    .await
    .map(|()| index)
}

async fn git(
    arguments: &[&str],
    paths: impl Iterator<Item = &PathBuf>,
    index: &Path,
    env: &Environment,
) -> io::Result<()> {
    let variables = [
        ("PATH", env.get("PATH").unwrap_or_default().to_owned()),
        ("GIT_DIR", git_folder(env).display().to_string()),
        ("GIT_WORK_TREE", env.workspace().display().to_string()),
        ("GIT_INDEX_FILE", index.display().to_string()),
        ("GIT_CONFIG_GLOBAL", "/dev/null".to_owned()),
        ("GIT_CONFIG_NOSYSTEM", "1".to_owned()),
    ];
    let words = ["git", "-c", "core.compression=1", "-c", "core.fsync=none"]
        .iter()
        .chain(arguments);
    let input = paths
        .flat_map(|path| {
            path.as_os_str()
                .as_encoded_bytes()
                .iter()
                .copied()
                .chain([0])
        })
        .collect();
    let job = Job {
        input,
        timeout: DEADLINE,
        ..Job::new(
            words,
            env.workspace(),
            variables
                .map(|(name, value)| (name.to_owned(), value))
                .into(),
        )
    };
    let output = job.output(0).await?;
    if output.ending.is_success() {
        Ok(())
    } else {
        Err(io::Error::other(format!(
            "git {}: {}",
            output.ending, output.stderr
        )))
    }
}
