//! Names the key or the file that sets a restriction, so that an export can say what became of it.

use crate::catalog::Catalog;
use crate::definition::Origin;
use crate::dialect::write::SourceKey;
use crate::dialect::{is_restricting_key, same_key};

/// What sets a restriction.
#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    /// A key of the source, as it is spelt.
    Own(String),
    /// The active profile, or one that it extends or includes, by its file.
    Profile(String),
    /// Another file, such as a plugin's hooks.
    File(String),
}

/// Finds the [`Key`] behind a value of one agent's plan.
pub struct KeyFinder<'a> {
    /// The agent's own file.
    file: &'a Origin,
    keys: &'a [SourceKey],
    catalog: &'a Catalog,
}

impl Key {
    pub fn name(&self) -> &str {
        let (Self::Own(name) | Self::Profile(name) | Self::File(name)) = self;
        name
    }
}

impl<'a> KeyFinder<'a> {
    pub fn new(file: &'a Origin, keys: &'a [SourceKey], catalog: &'a Catalog) -> Self {
        Self {
            file,
            keys,
            catalog,
        }
    }

    /// Returns what sets the value at `origin`.
    pub fn at(&self, origin: &Origin) -> Key {
        if origin.path == self.file.path
            && let Some(name) = key_at(self.keys, origin)
        {
            return Key::Own(name.to_owned());
        }
        let file = self.catalog.env().display_path(&origin.path);
        let mut layers = self.catalog.layers.iter().flatten();
        if layers.any(|layer| layer.agent.origin.path == origin.path) {
            Key::Profile(file)
        } else {
            Key::File(file)
        }
    }

    /// Returns the first of these keys that the source has, as it spells it.
    pub fn first_of(&self, names: &[&str]) -> Key {
        let is_named = |name: &&str| self.keys.iter().find(|key| same_key(&key.name, name));
        match names.iter().find_map(is_named) {
            Some(key) => Key::Own(key.name.clone()),
            None => self.at(self.file),
        }
    }
}

/// Returns the top-level key under which a value of the definition's own file stands.
pub fn key_at<'k>(keys: &'k [SourceKey], origin: &Origin) -> Option<&'k str> {
    let above = keys.iter().filter(|key| key.line <= origin.line);
    // Several keys can share a line, as in JSON.
    let key = above.max_by_key(|key| (key.line, is_restricting_key(&key.name)))?;
    Some(&key.name)
}
