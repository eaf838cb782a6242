//! Finds the files, decides which one wins a name, fetches git sources and watches. Yields immutable snapshots.

pub mod author;
mod chain;
mod collection;
mod git;
mod library;
mod load;
mod matcher;
mod mentions;
mod module;
mod read;
mod roots;
mod scan;
mod shelf;
mod watch;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use collection::Collection;
pub use git::GitSource;
pub use library::Library;
pub use matcher::{Match, Matcher};
pub use mentions::Mentions;
pub use module::Mount;
pub use read::Loadable;
pub use roots::Root;
pub use scan::definitions_under;
pub use shelf::{Entry, Health, Listing, Shelf};
pub use watch::{Watch, Watcher};

use crate::definition::{
    Agent, CustomTool, Diagnostic, Instruction, Located, Owner, Profile, Prompt, Skill,
};
use crate::error::{Error, Result};
use crate::settings::{Environment, Settings, Vetted};
use crate::{dialect, disk};

pub struct Catalog {
    pub settings: Arc<Settings>,
    pub agents: Shelf<Agent>,
    pub skills: Shelf<Skill>,
    pub prompts: Shelf<Prompt>,
    pub instructions: Shelf<Instruction>,
    /// Profiles and bundles.
    pub profiles: Shelf<Profile>,
    pub tools: Vec<CustomTool>,
    pub collections: Vec<Arc<Collection>>,
    /// The layers of the active profile, the farthest first.
    pub layers: Result<Vec<Arc<Profile>>>,
    /// The git sources that may be fetched.
    pub sources: Vec<GitSource>,
    /// What is wrong outside any definition.
    pub problems: Vec<Diagnostic>,
    pub vetted: Vec<Vetted>,
    /// The folders that were listed, and the other paths that were looked for.
    scanned: BTreeSet<PathBuf>,
    sought: BTreeSet<PathBuf>,
}

impl Catalog {
    pub fn env(&self) -> &Environment {
        &self.settings.env
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        (self
            .agents
            .listings()
            .chain(self.skills.listings())
            .chain(self.prompts.listings()))
        .chain(self.instructions.listings())
        .chain(self.profiles.listings())
    }

    /// The first definition in a file.
    pub fn listing_at(&self, path: &Path) -> Option<&Listing> {
        self.listings()
            .find(|listing| *listing.origin.path == *path)
    }

    pub fn profile_name(&self) -> &str {
        let last = self.layers.as_ref().ok().and_then(|layers| layers.last());
        last.map(|layer| layer.agent.name.as_str())
            .or(self
                .settings
                .profile
                .as_ref()
                .map(|name| name.value.as_str()))
            .unwrap_or("dev")
    }

    /// The git sources that are not in the cache yet.
    pub fn unfetched(&self) -> Vec<GitSource> {
        self.sources
            .iter()
            .filter(|source| source.fetched(self.env()).is_none())
            .cloned()
            .collect()
    }

    /// A skill as it is on disk now, with its body.
    pub fn open_skill(&self, entry: &Entry<Skill>) -> Result<(Skill, Located<String>)> {
        entry.ensure_valid()?;
        if let Some(boundary) = entry
            .boundary
            .as_ref()
            .filter(|boundary| !disk::resolve(&entry.origin.path).starts_with(boundary))
        {
            return Err(Error::new(format!(
                "{} leads out of {}",
                entry.origin.path.display(),
                boundary.display()
            )));
        }
        let text = disk::read_text(&entry.origin).map_err(|error| Error::from(&error))?;
        let parsed = dialect::skill(&text, &entry.origin);
        if let Some(error) = parsed.diagnostics.iter().find(|found| found.is_error()) {
            return Err(error.into());
        }
        Ok((parsed.value, dialect::body(&text, &entry.origin)))
    }

    /// The project's scenario files: in `.greenroom/scenarios`, and beside its agents and skills.
    pub fn scenarios(&self) -> Vec<PathBuf> {
        let is_own = |listing: &&Listing| {
            listing.origin.path.starts_with(&self.env().project)
                && !matches!(listing.origin.owner, Owner::Remote(_))
        };
        let beside: BTreeSet<_> = self
            .agents
            .listings()
            .chain(self.skills.listings())
            .filter(is_own)
            .map(|listing| listing.origin.folder())
            .collect();
        let beside = beside
            .into_iter()
            .flat_map(disk::children)
            .map(|child| child.path);
        let files = disk::files_under(&self.env().project.join(".greenroom/scenarios"), 100_000)
            .into_iter()
            .chain(beside);
        files
            .filter(|path| is_scenario(path))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The files and folders from which greenroom loads anything, whether or not they exist.
    pub fn loaded_paths(&self) -> Vec<PathBuf> {
        let env = self.env();
        let roots = [
            &self.agents.roots,
            &self.skills.roots,
            &self.prompts.roots,
            &self.instructions.roots,
            &self.profiles.roots,
        ];
        let own = [".greenroom", ".amplifier", "bundle.md", "bundle.yaml"]
            .map(|name| env.project.join(name));
        let layers = self
            .layers
            .iter()
            .flatten()
            .map(|layer| layer.agent.origin.path.to_path_buf());
        let mut paths: BTreeSet<_> = roots
            .into_iter()
            .flatten()
            .map(|root| root.path.clone())
            .chain(own)
            .chain(layers)
            .collect();
        paths.extend(self.settings.files.iter().cloned().chain([
            env.config(),
            env.data.clone(),
            env.cache.clone(),
        ]));
        paths.extend(self.listings().filter_map(|listing| listing.target.clone()));
        let staged = |path: PathBuf| {
            path.strip_prefix(&env.project)
                .map_or_else(|_| path.clone(), |inside| env.workspace().join(inside))
        };
        paths.into_iter().map(staged).collect()
    }
}

pub fn is_scenario(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        [".scenario.yaml", ".scenario.yml"]
            .iter()
            .any(|end| name.to_string_lossy().ends_with(end))
    })
}
