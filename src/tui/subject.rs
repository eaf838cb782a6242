//! Identifiers for the things that the workbench shows. Parts refer to each other's contents by
//! these, and never by reference.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Catalog, Listing};
use crate::definition::Kind;
use crate::eval;

/// One of the library's lists.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Pane {
    #[default]
    Agents,
    Skills,
    Prompts,
    Tests,
    Runs,
}

/// What a row of the library stands for. A subject stays valid when the catalog is reloaded.
#[derive(Debug, Clone, PartialEq)]
pub enum Subject {
    Definition {
        kind: Kind,
        path: Arc<Path>,
        name: String,
    },
    /// A collection or a scanned folder in one pane, by its folder. A plugin is a definition.
    Group(Pane, PathBuf),
    /// A scenario, by its file.
    Scenario(PathBuf),
    /// The tasks or the trigger queries of an eval file.
    EvalFile {
        path: Arc<Path>,
        kind: eval::Kind,
        /// The `SKILL.md` of the skill that they are about, if that is one skill.
        skill: Option<Arc<Path>>,
    },
    /// A run, by its id.
    Run(String),
    /// The selection of a pane that has no rows.
    Nothing(Pane),
}

/// Identifies an open conversation. A later conversation has a higher id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConversationId(u32);

impl Pane {
    /// The panes, from the top of the screen down.
    pub const ALL: [Self; 5] = [
        Self::Agents,
        Self::Skills,
        Self::Prompts,
        Self::Tests,
        Self::Runs,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Agents => "Agents",
            Self::Skills => "Skills",
            Self::Prompts => "Prompts",
            Self::Tests => "Tests",
            Self::Runs => "Runs",
        }
    }
}

impl Default for Subject {
    fn default() -> Self {
        Self::Nothing(Pane::Agents)
    }
}

impl Subject {
    pub fn of(listing: &Listing) -> Self {
        Self::Definition {
            kind: listing.kind,
            path: listing.origin.path.clone(),
            name: listing.name.clone(),
        }
    }

    /// Returns the active profile, which gets the messages that are for no particular agent.
    pub fn active_profile(catalog: &Catalog) -> Self {
        let top_layer = catalog.layers.iter().flatten().last();
        let path = top_layer.map(|layer| &layer.agent.origin.path);
        let mut profiles = catalog.profiles.listings();
        match profiles.find(|listing| Some(&listing.origin.path) == path) {
            Some(listing) => Self::of(listing),
            None => Self::Nothing(Pane::Prompts),
        }
    }

    /// Looks a definition up in the catalog. It is still found after its `name` was edited, since
    /// the name only decides between definitions in the same file.
    pub fn listing<'c>(&self, catalog: &'c Catalog) -> Option<&'c Listing> {
        let Self::Definition { kind, path, name } = self else {
            return None;
        };
        catalog
            .listings()
            .filter(|listing| listing.kind == *kind)
            .filter(|listing| listing.origin.path.as_os_str() == path.as_os_str())
            .min_by_key(|listing| listing.name != *name)
    }

    /// Returns the file of a definition, a scenario or evals.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Definition { path, .. } | Self::EvalFile { path, .. } => Some(path),
            Self::Scenario(path) => Some(path),
            Self::Group(..) | Self::Run(_) | Self::Nothing(_) => None,
        }
    }

    /// Returns the `SKILL.md` of a skill, or of the skill that an eval file is about.
    pub fn skill_file(&self) -> Option<&Path> {
        match self {
            Self::EvalFile { skill, .. } => skill.as_deref(),
            _ if self.kind() == Some(Kind::Skill) => self.path(),
            _ => None,
        }
    }

    /// Returns the kind of a definition.
    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::Definition { kind, .. } => Some(*kind),
            _ => None,
        }
    }

    /// Returns whether both are definitions, of the same kind and name.
    pub fn has_name_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Definition { name: ours, .. }, Self::Definition { name: theirs, .. }) => {
                ours == theirs && self.kind() == other.kind()
            }
            _ => false,
        }
    }

    /// Returns the pane that lists this subject.
    pub fn pane(&self) -> Pane {
        match self {
            Self::Definition { kind, .. } => match kind {
                Kind::Agent => Pane::Agents,
                Kind::Skill => Pane::Skills,
                _ => Pane::Prompts,
            },
            Self::Scenario(_) | Self::EvalFile { .. } => Pane::Tests,
            Self::Run(_) => Pane::Runs,
            Self::Group(pane, _) | Self::Nothing(pane) => *pane,
        }
    }
}

impl ConversationId {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
