//! Keeps the results of a project's suites, with the run of each trial.
//!
//! ```text
//! results/PROJECT/live/ID/result.json
//!                         runs/ID-1/journal.jsonl
//!                 scripted/ID/…
//! ```
//!
//! Trials are not among the project's runs, which they would crowd out. A trial's run id starts
//! with the id of its result, by which it is found. All functions here block.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::result::{SuiteResult, VERSION};
use crate::disk;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::protocol::Event;
use crate::store::journal::{self, StoredRun};
use crate::text::suggest;

const FILE: &str = "result.json";
const LIVE: &str = "live";
const SCRIPTED: &str = "scripted";

#[derive(Debug, Clone)]
pub struct ResultStore {
    folder: PathBuf,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

impl ResultStore {
    pub fn of_project(env: &Environment) -> Self {
        Self {
            folder: env.data_dir.join("results").join(env.project_key()),
        }
    }

    /// Returns the results, the newest first. Each is read only when the iterator gets to it.
    pub fn all(&self) -> impl Iterator<Item = Result<SuiteResult>> + use<> {
        self.folders().into_iter().map(|folder| read(&folder))
    }

    /// Returns a value that changes whenever a result is stored or deleted. It reads no result.
    pub fn stamps(&self) -> Vec<disk::Stamp> {
        let folders = self.folders().into_iter();
        folders
            .filter_map(|folder| disk::stamp(&folder.join(FILE)))
            .collect()
    }

    /// Reads the result with this id, or with an id that starts or ends so, or the `last`.
    pub fn find(&self, id: &str) -> Result<SuiteResult> {
        read(&self.find_folder(id)?)
    }

    /// Deletes the result that [`Self::find`] takes `id` to mean, with the runs of its trials.
    pub fn delete(&self, id: &str) -> Result<()> {
        let folder = self.find_folder(id)?;
        fs::remove_dir_all(&folder).map_err(Error::io("delete", &folder))
    }

    /// Reads the run of a trial. Returns `None` if no trial has this id.
    pub fn trial_run(&self, run_id: &str) -> Option<Result<StoredRun>> {
        let (result_id, _) = run_id.rsplit_once('-')?;
        let folders = self.folders();
        let result = folders.iter().find(|folder| id_of(folder) == result_id)?;
        let folder = result.join("runs").join(run_id);
        folder.is_dir().then(|| StoredRun::read(&folder))
    }

    /// Stores a result, or replaces an earlier state of it. A scripted one takes the place of the
    /// earlier scripted results of its cases.
    pub fn save(&self, result: &SuiteResult) -> Result<()> {
        self.write(result)?;
        if result.scripted {
            self.drop_superseded(result)?;
        }
        Ok(())
    }

    /// Stores the run of a trial that ran in `workspace`. `folder` is from [`Self::run_folder`].
    pub(super) fn save_run(folder: &Path, workspace: &Path, events: &[Event]) -> Result<()> {
        journal::write_finished(folder, id_of(folder), workspace, events)
            .map_err(Error::io("write to", folder))
    }

    pub(super) fn run_folder(&self, result: &SuiteResult, run_id: &str) -> PathBuf {
        self.folder_of(result).join("runs").join(run_id)
    }

    fn write(&self, result: &SuiteResult) -> Result<()> {
        let folder = self.folder_of(result);
        disk::create_private_folder(&folder).map_err(Error::io("create", &folder))?;
        let path = folder.join(FILE);
        let json = serde_json::to_vec(&result.as_json()).map_err(Error::io("write", &path))?;
        disk::write(&path, json).map_err(Error::io("write", &path))
    }

    fn drop_superseded(&self, latest: &SuiteResult) -> Result<()> {
        let mut replaced = HashSet::new();
        for (case, row) in latest.rows() {
            if !row.trials().is_empty() {
                replaced.insert((case.file.clone(), case.id.clone()));
            }
        }
        for child in disk::list_folder(&self.folder.join(SCRIPTED)) {
            if *id_of(&child.path) >= *latest.id {
                continue;
            }
            // One that cannot be read may be a later greenroom's, and is left alone.
            let Ok(mut earlier) = read(&child.path) else {
                continue;
            };
            let before = earlier.clone();
            earlier
                .cases
                .retain(|case| !replaced.contains(&(case.file.clone(), case.id.clone())));
            if earlier.cases.is_empty() {
                // Another process may be deleting the same folder.
                _ = fs::remove_dir_all(&child.path);
            } else if earlier.cases.len() < before.cases.len() {
                let tested: HashSet<_> = earlier
                    .cases
                    .iter()
                    .flat_map(|case| case.tested.clone())
                    .collect();
                earlier.digests.retain(|path, _| tested.contains(path));
                self.write(&earlier)?;
                for run_id in run_ids(&before).difference(&run_ids(&earlier)) {
                    _ = fs::remove_dir_all(self.run_folder(&earlier, run_id));
                }
            }
        }
        Ok(())
    }

    fn folder_of(&self, result: &SuiteResult) -> PathBuf {
        let kind = if result.scripted { SCRIPTED } else { LIVE };
        self.folder.join(kind).join(&result.id)
    }

    /// Returns the folder of each result, the newest first.
    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for kind in [LIVE, SCRIPTED] {
            let children = disk::list_folder(&self.folder.join(kind)).into_iter();
            folders.extend(
                children
                    .map(|child| child.path)
                    .filter(|path| path.join(FILE).exists()),
            );
        }
        folders.sort_by(|left, right| id_of(right).cmp(id_of(left)));
        folders
    }

    fn find_folder(&self, id: &str) -> Result<PathBuf> {
        let folders = self.folders();
        if id == "last"
            && let Some(newest) = folders.first()
        {
            return Ok(newest.clone());
        }
        let fits = |known: &str| !id.is_empty() && (known.starts_with(id) || known.ends_with(id));
        let matching: Vec<_> = folders
            .iter()
            .filter(|folder| fits(id_of(folder)))
            .collect();
        match matching[..] {
            [only] => Ok(only.clone()),
            [] => {
                let known = folders.iter().map(|folder| id_of(folder));
                let hint = suggest(id, known, "`greenroom results list` shows them");
                Err(Error::new(format!("this project has no result `{id}`")).hint(hint))
            }
            _ => Err(
                Error::new(format!("`{id}` fits {} results", matching.len()))
                    .hint("give more of the id"),
            ),
        }
    }
}

fn id_of(folder: &Path) -> &str {
    folder
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

fn run_ids(result: &SuiteResult) -> HashSet<&str> {
    let trials = result.rows().flat_map(|(_, row)| row.trials());
    trials.filter_map(|trial| trial.run_id.as_deref()).collect()
}

fn read(folder: &Path) -> Result<SuiteResult> {
    let path = folder.join(FILE);
    let bytes = fs::read(&path).map_err(Error::io("read", &path))?;
    let damaged = |error| {
        let hint = format!(
            "remove it with `greenroom results delete {}`",
            id_of(folder)
        );
        Error::io("read", &path)(error).hint(hint)
    };
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > VERSION {
        let message = format!(
            "the result {} was stored by a later greenroom",
            id_of(folder)
        );
        return Err(Error::new(message).hint("update greenroom"));
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}
