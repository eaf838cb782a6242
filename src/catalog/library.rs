//! The handle that yields snapshots.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::load::{Memory, load};
use super::{Catalog, Listing};
use crate::definition::{Agent, Kind};
use crate::settings::{Environment, Flags, Models, Settings};
use crate::sync::Locked;

pub struct Library {
    pub env: Arc<Environment>,
    /// For live scenarios: the user's models, in a library that has nothing else of theirs.
    models: Option<Models>,
    /// A model that was picked since the start, which counts as `--model` does.
    pinned: Mutex<Option<String>>,
    memory: Mutex<Memory>,
    current: Mutex<Arc<Catalog>>,
    /// The rights of each agent as the workbench's editor last saved it, or a person confirmed it.
    confirmed: Mutex<HashMap<Arc<Path>, Vec<String>>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub path: Arc<Path>,
    pub name: String,
    pub verb: &'static str,
}

impl Library {
    pub fn open(env: Environment) -> Arc<Self> {
        Self::with_models(env, None)
    }

    pub fn with_models(env: Environment, models: Option<Models>) -> Arc<Self> {
        let (env, mut memory) = (Arc::new(env), Memory::default());
        let current = Mutex::new(snapshot(&env, models.as_ref(), &mut memory));
        Arc::new(Self {
            env,
            models,
            pinned: Mutex::default(),
            memory: Mutex::new(memory),
            current,
            confirmed: Mutex::default(),
        })
    }

    /// A library for another working folder or model, with the same agents defined in code.
    pub fn sibling(&self, env: Environment) -> Arc<Self> {
        let sibling = Self::open(env);
        self.memory
            .locked()
            .defined
            .iter()
            .rev()
            .for_each(|agent| sibling.define(Agent::clone(agent)));
        sibling
    }

    pub fn current(&self) -> Arc<Catalog> {
        self.current.locked().clone()
    }

    /// Looks at the disk again.
    pub fn reload(&self) -> Arc<Catalog> {
        let mut memory = self.memory.locked();
        let pinned = self.pinned.locked().clone().map(|model| {
            let flags = Flags {
                model: Some(model),
                ..self.env.flags.clone()
            };
            Arc::new(Environment {
                flags,
                ..Environment::clone(&self.env)
            })
        });
        let catalog = snapshot(
            pinned.as_ref().unwrap_or(&self.env),
            self.models.as_ref(),
            &mut memory,
        );
        *self.current.locked() = catalog.clone();
        catalog
    }

    /// From the next reload on.
    pub fn pin_model(&self, model: Option<String>) {
        *self.pinned.locked() = model;
    }

    /// Takes in files from outside the usual folders.
    pub fn adopt(&self, files: Vec<(Kind, PathBuf)>) -> Arc<Catalog> {
        self.memory.locked().strays.extend(files);
        self.reload()
    }

    /// Adds an agent that has no file.
    pub fn define(&self, agent: Agent) {
        self.memory.locked().defined.insert(0, Arc::new(agent));
        self.reload();
    }

    pub fn confirm(&self, agent: &Agent) {
        self.confirmed
            .locked()
            .insert(agent.origin.path.clone(), agent.rights());
    }

    pub fn is_confirmed(&self, agent: &Agent) -> bool {
        self.confirmed.locked().get(&agent.origin.path) == Some(&agent.rights())
    }
}

fn snapshot(env: &Arc<Environment>, models: Option<&Models>, memory: &mut Memory) -> Arc<Catalog> {
    let mut settings = Settings::read(env.clone());
    settings.models = models.cloned().unwrap_or(settings.models);
    Arc::new(load(Arc::new(settings), memory))
}

impl Catalog {
    pub fn changes_since(&self, old: &Self) -> Vec<Change> {
        let index = |catalog: &'_ Self| -> HashMap<_, _> {
            catalog
                .listings()
                .map(|each| ((each.origin.path.clone(), each.name.clone()), each.stamp))
                .collect()
        };
        let (before, after) = (index(old), index(self));
        let change = |listing: &Listing, verb| Change {
            path: listing.origin.path.clone(),
            name: listing.name.clone(),
            verb,
        };
        let key = |listing: &Listing| (listing.origin.path.clone(), listing.name.clone());
        let present = self
            .listings()
            .filter_map(|listing| match before.get(&key(listing)) {
                None => Some(change(listing, "added")),
                Some(stamp) => (*stamp != listing.stamp).then(|| change(listing, "changed")),
            });
        let removed = old
            .listings()
            .filter(|listing| !after.contains_key(&key(listing)))
            .map(|listing| change(listing, "removed"));
        let settings = (self.settings != old.settings).then(|| Change {
            path: Path::new("").into(),
            name: "settings".to_owned(),
            verb: "changed",
        });
        present.chain(removed).chain(settings).collect()
    }
}
