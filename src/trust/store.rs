//! The files that keep what the user has trusted and granted.
//!
//! There is one file for each project, and one for all git sources. Both are stored formats, which
//! `docs/security.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::definition::{Grant, Owner, TrustItem};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::{disk, text};

const VERSION: u32 = 1;

/// All that is stored for one project.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trust {
    pub project: ProjectTrust,
    pub sources: SourceTrust,
}

/// The contents of a project's file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectTrust {
    pub project: PathBuf,
    /// Whether `greenroom trust` was run in the project, even if that had no items.
    pub trusted: bool,
    /// The digest of each trusted item.
    pub items: BTreeSet<String>,
    pub grants: Vec<Grant>,
}

/// The contents of the file for git sources.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceTrust {
    /// The trusted commits of each repository, by its address.
    pub commits: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Trust {
    pub fn read(env: &Environment) -> Result<Self> {
        let [project_file, sources_file] = Self::files(env);
        Ok(Self {
            project: load(&project_file)?,
            sources: load(&sources_file)?,
        })
    }

    /// The paths of the project's file and of the file for git sources.
    pub fn files(env: &Environment) -> [PathBuf; 2] {
        let project_file = format!("{}.json", env.project_key());
        [
            folder(env).join(project_file),
            folder(env).join("sources.json"),
        ]
    }

    /// Changes what is stored, under a lock, so that two processes lose nothing of each other's.
    pub fn update(env: &Environment, change: impl FnOnce(&mut Self)) -> Result<()> {
        let folder = folder(env);
        disk::create_private_folder(&folder).map_err(Error::io("create", &folder))?;
        let lock = File::open(&folder).map_err(Error::io("open", &folder))?;
        lock.lock().map_err(Error::io("lock", &folder))?;

        let before = Self::read(env)?;
        let mut after = before.clone();
        change(&mut after);
        let [project_file, sources_file] = Self::files(env);
        if after.project != before.project {
            after.project.project.clone_from(&env.project);
            save(&project_file, after.project)?;
        }
        if after.sources != before.sources {
            save(&sources_file, after.sources)?;
        }
        Ok(())
    }

    /// Stores trust in these items.
    pub fn store_items<'a>(
        env: &Environment,
        items: impl IntoIterator<Item = &'a TrustItem>,
    ) -> Result<()> {
        Self::update(env, |trust| {
            for item in items {
                trust.add(item, env);
            }
        })
    }

    /// Trusts an item. For one from a git source, that trusts the whole commit.
    pub fn add(&mut self, item: &TrustItem, env: &Environment) {
        match &item.origin.owner {
            Owner::User => {}
            Owner::Project => {
                self.project.items.insert(digest(item, env));
            }
            Owner::Remote(remote) => {
                let commits = self.sources.commits.entry(remote.url.clone()).or_default();
                commits.insert(remote.commit.clone());
            }
        }
    }

    /// Whether an item is trusted. The user's own files always are.
    pub fn covers(&self, item: &TrustItem, env: &Environment) -> bool {
        match &item.origin.owner {
            Owner::User => true,
            Owner::Project => env.flags.trust || self.project.items.contains(&digest(item, env)),
            Owner::Remote(remote) => {
                let commits = self.sources.commits.get(&remote.url);
                commits.is_some_and(|commits| commits.contains(&remote.commit))
            }
        }
    }
}

fn folder(env: &Environment) -> PathBuf {
    env.data_dir.join("trust")
}

/// The digest under which an item is stored. It leaves out the line, so that editing prose keeps
/// the trust. What goes into it must never change, or stored trust would be lost.
fn digest(item: &TrustItem, env: &Environment) -> String {
    let path = &item.origin.path;
    let file = path.strip_prefix(&env.project).unwrap_or(path);
    let mut scripts = Vec::new();
    for (script, digest) in &item.files {
        scripts.push((script.to_string_lossy(), digest));
    }
    text::digest(json!([item.kind, file.to_string_lossy(), item.text, scripts]).to_string())
}

fn load<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        Err(error) => return Err(Error::io("read", path)(error)),
    };
    let damaged = |error| Error::io("read", path)(error).hint("delete the file and trust again");
    let stored: Versioned<Value> = serde_json::from_slice(&bytes).map_err(damaged)?;
    if stored.version > VERSION {
        let message = format!("{} was written by a later greenroom", path.display());
        return Err(Error::new(message).hint("update greenroom"));
    }
    serde_json::from_value(stored.content).map_err(damaged)
}

fn save(path: &Path, content: impl Serialize) -> Result<()> {
    let stored = Versioned {
        version: VERSION,
        content,
    };
    let text = serde_json::to_string_pretty(&stored).map_err(Error::io("write", path))?;
    disk::write(path, text + "\n").map_err(Error::io("write", path))
}
