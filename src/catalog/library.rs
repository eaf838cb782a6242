//! The shared handle that holds the current [`Catalog`] and builds the next one.
//!
//! Readers never wait for the disk. A reload builds its snapshot aside and swaps it in at the end,
//! and the only lock that it holds meanwhile is one that nothing but another reload takes.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tracing::debug;

use super::Catalog;
use super::additions::Additions;
use super::cache::ParseCache;
use super::load::load;
use crate::definition::{Agent, Dialect, Kind};
use crate::environment::Environment;
use crate::logging;
use crate::settings::{Models, Settings};
use crate::sync::{Locked, blocking};
use crate::trust::Rights;

/// The source of catalog snapshots for one project.
pub struct Library {
    pub env: Arc<Environment>,
    /// Models that replace those of the settings. A live scenario uses this to get the user's
    /// models into a library that has nothing else of theirs.
    models: Option<Models>,
    /// The model that overrides all others. It starts as that of `--model`.
    pinned_model: Mutex<Option<String>>,
    /// The view to take. It starts as that of `--host`.
    host: Mutex<Option<Dialect>>,
    additions: Mutex<Additions>,
    /// Locked for the whole of a reload, so that snapshots are published in order.
    cache: Mutex<ParseCache>,
    current: Mutex<Arc<Catalog>>,
    /// The rights of each agent file as a person last confirmed them, or saved them in the editor.
    confirmed: Mutex<HashMap<Arc<Path>, Rights>>,
}

impl Library {
    /// Creates a library and loads its first snapshot.
    pub fn open(env: Environment) -> Arc<Self> {
        Self::new(env, None, Additions::default())
    }

    /// Creates a library for another working folder or model, with the same agents defined in code.
    pub fn sibling(&self, env: Environment) -> Arc<Self> {
        let additions = Additions {
            agents: self.additions.locked().agents.clone(),
            ..Additions::default()
        };
        Self::new(env, None, additions)
    }

    /// Returns the latest snapshot, without waiting for a reload that is in progress.
    pub fn current(&self) -> Arc<Catalog> {
        self.current.locked().clone()
    }

    /// Reads the disk again, and returns the new snapshot. This blocks, so async code calls
    /// [`Self::reload_async`].
    pub fn reload(&self) -> Arc<Catalog> {
        let mut cache = self.cache.locked();
        let additions = self.additions.locked().clone();
        let settings = read_settings(self.current_env(), self.models.as_ref());
        let catalog = Arc::new(load(settings, &additions, &mut cache));
        debug!(definitions = catalog.listings().count(), "catalog reloaded");
        // Freeing a large snapshot takes time, so it happens after the lock is released.
        let previous = mem::replace(&mut *self.current.locked(), catalog.clone());
        drop(previous);
        catalog
    }

    /// Runs [`Self::reload`] on the blocking pool, which leaves the async worker free.
    pub async fn reload_async(self: &Arc<Self>) -> Arc<Catalog> {
        let library = self.clone();
        blocking(move || library.reload()).await
    }

    /// Sets or clears the model that overrides all others, from the next reload on.
    pub fn pin_model(&self, model: Option<String>) {
        *self.pinned_model.locked() = model;
    }

    /// Sets or clears the tool whose view to take, from the next reload on.
    pub fn set_host(&self, host: Option<Dialect>) {
        *self.host.locked() = host;
    }

    /// Adds files from outside the usual folders, and reloads.
    pub fn add_files(&self, files: Vec<(Kind, PathBuf)>) -> Arc<Catalog> {
        self.additions.locked().files.extend(files);
        self.reload()
    }

    /// Adds files that a scan of the project found, and reloads.
    pub fn add_scanned(&self, files: Vec<(Kind, PathBuf)>) {
        self.additions.locked().scanned.extend(files);
        self.reload();
    }

    /// Adds an agent that has no file, and reloads. It shadows an earlier one of the same name.
    pub fn define(&self, agent: Agent) {
        self.additions.locked().agents.insert(0, Arc::new(agent));
        self.reload();
    }

    /// Records that the user has agreed to these rights for the definition in the file at `path`.
    pub fn confirm(&self, path: &Path, rights: Rights) {
        self.confirmed.locked().insert(path.into(), rights);
    }

    /// Returns whether these are exactly the rights that were last confirmed for the file.
    pub fn is_confirmed(&self, path: &Path, rights: &Rights) -> bool {
        self.confirmed.locked().get(path) == Some(rights)
    }

    /// Creates a library for one trial of a test, with `models` in place of the settings' own. It
    /// parses only the files that this library has not. This blocks.
    pub fn for_trial(
        &self,
        env: Environment,
        models: Option<Models>,
        additions: Additions,
    ) -> Arc<Self> {
        let cache = self.cache.locked().clone();
        Self::with_cache(env, models, additions, cache)
    }

    fn new(env: Environment, models: Option<Models>, additions: Additions) -> Arc<Self> {
        Self::with_cache(env, models, additions, ParseCache::default())
    }

    fn with_cache(
        env: Environment,
        models: Option<Models>,
        additions: Additions,
        mut cache: ParseCache,
    ) -> Arc<Self> {
        let env = Arc::new(env);
        let settings = read_settings(env.clone(), models.as_ref());
        let catalog = load(settings, &additions, &mut cache);
        debug!(definitions = catalog.listings().count(), "catalog loaded");
        Arc::new(Self {
            host: Mutex::new(env.flags.host),
            pinned_model: Mutex::new(env.flags.model.clone()),
            env,
            models,
            additions: Mutex::new(additions),
            cache: Mutex::new(cache),
            current: Mutex::new(Arc::new(catalog)),
            confirmed: Mutex::default(),
        })
    }

    /// Returns the environment with the model and the view that the user picked since the start.
    fn current_env(&self) -> Arc<Environment> {
        let model = self.pinned_model.locked().clone();
        let host = *self.host.locked();
        if model == self.env.flags.model && host == self.env.flags.host {
            return self.env.clone();
        }
        let mut env = Environment::clone(&self.env);
        env.flags.model = model;
        env.flags.host = host;
        Arc::new(env)
    }
}

fn read_settings(env: Arc<Environment>, models: Option<&Models>) -> Arc<Settings> {
    let mut settings = Settings::read(env);
    if let Some(models) = models {
        settings.models = models.clone();
    }
    logging::redact_keys(&settings);
    Arc::new(settings)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::catalog::testing::TestProject;

    #[test]
    fn readers_do_not_wait_for_a_reload() {
        let project = TestProject::new();
        let library = project.library();
        let (done, finished) = mpsc::channel();

        let _reload_in_progress = library.cache.locked();
        let reader = library.clone();
        thread::spawn(move || {
            reader.current();
            reader.pin_model(None);
            reader.confirm(Path::new("agent.md"), Rights::default());
            reader.sibling(Environment::clone(&reader.env));
            done.send(()).unwrap();
        });

        assert_eq!(finished.recv_timeout(Duration::from_secs(60)), Ok(()));
    }

    #[tokio::test]
    async fn an_async_reload_publishes_a_new_snapshot() {
        let project = TestProject::new();
        let library = project.library();
        let before = library.current();
        project.agent("newcomer", "");

        let after = library.reload_async().await;

        assert!(before.agents.find("newcomer").is_none());
        assert!(after.agents.find("newcomer").is_some());
        assert!(Arc::ptr_eq(&after, &library.current()));
    }
}
