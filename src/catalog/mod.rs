//! Finds definitions on disk, and decides which file a name refers to.
//!
//! A [`Catalog`] is an immutable snapshot of every agent, skill, prompt, instruction file and
//! profile. The [`Library`] holds the current snapshot and builds the next one, and a [`Watcher`]
//! asks it to when files change.
//!
//! `load` builds a snapshot in steps. `discovery` finds the collections, and `roots` lists the
//! folders to search. For each kind, `indexer` has `scan` find their files and `read` parse each
//! into an [`Entry`], and `index` decides which entry wins each name. A broken file stays in the
//! snapshot with its diagnostics, so that it can be shown and fixed.

mod additions;
pub mod author;
mod cache;
mod chain;
mod change;
mod collection;
mod delegation;
mod discovery;
mod entry;
mod exports;
mod git;
mod index;
mod indexer;
pub mod instructions;
mod library;
mod links;
mod load;
mod loadable;
mod locate;
mod matcher;
mod mentions;
mod mount;
mod parallel;
mod plugins;
mod prediction;
mod python;
mod read;
mod roots;
mod scan;
mod skill_folder;
mod skill_policy;
mod template;
#[cfg(test)]
pub mod testing;
mod unsearched;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use additions::Additions;
use chain::Chain;
pub use change::Change;
pub use collection::Collection;
use delegation::DelegationGraph;
pub use entry::{Entry, Health, Listing};
pub use exports::source_path as export_source_path;
pub use git::GitSource;
pub use index::Index;
pub use library::Library;
pub use loadable::Loadable;
pub use matcher::{Match, Matcher};
pub use mentions::Mentions;
pub use mount::{Mount, Resolution, SourceError};
pub use prediction::{Judge, Prediction, declaration_of};
pub use python::{EntryPoint, FOUNDATION_SOURCE, LastMount, PythonCode, foundation_dir};
pub use roots::Root;
pub use scan::{definitions_among, definitions_under, files_at};
pub use skill_folder::SkillFolder;
pub use unsearched::Unsearched;
pub use watch::{WatchEvent, Watcher};

use crate::definition::{
    Agent, CustomTool, Diagnostic, ExportMarker, Instruction, Kind, Located, Module, Origin, Owner,
    Plugin, Profile, Prompt, Skill, Source,
};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::trust::{TrustCheck, TrustChecker};
use crate::{dialect, disk};

/// The folder of a project that holds its scenario files.
const SCENARIOS_DIR: &str = ".greenroom/scenarios";
/// The most files that are looked at in [`SCENARIOS_DIR`].
const MAX_SCENARIO_FILES: usize = 100_000;

/// An immutable snapshot of the settings and of every definition that was found.
pub struct Catalog {
    pub settings: Arc<Settings>,
    pub agents: Index<Agent>,
    pub skills: Index<Skill>,
    /// Prompt files and commands.
    pub prompts: Index<Prompt>,
    /// The commands among `prompts`, as the skills that running them loads.
    pub commands: Vec<Entry<Skill>>,
    pub instructions: Index<Instruction>,
    /// Profiles and bundles.
    pub profiles: Index<Profile>,
    pub plugins: Index<Plugin>,
    pub tools: Vec<CustomTool>,
    /// The Python files in AgentForge's tool folders, the user's first.
    pub tool_files: Vec<Origin>,
    /// The collections in order of precedence. The bundled one is last.
    pub collections: Vec<Arc<Collection>>,
    /// The active profile, preceded by all that it extends or includes.
    pub layers: Result<Vec<Arc<Profile>>>,
    /// The git sources that are trusted, and so may be fetched.
    pub git_sources: Vec<GitSource>,
    /// The diagnostics that belong to no definition, such as those of settings.
    pub problems: Vec<Diagnostic>,
    /// The trust checks that were made while loading, each with its result.
    pub trust_checks: Vec<TrustCheck>,
    /// The folders whose contents were listed. The watcher follows everything in them.
    scanned_dirs: BTreeSet<PathBuf>,
    /// The other paths that were looked for, whether or not they exist.
    probed_paths: BTreeSet<PathBuf>,
    delegation: OnceLock<DelegationGraph>,
    loaded_paths: OnceLock<Arc<[PathBuf]>>,
}

impl Catalog {
    pub fn env(&self) -> &Environment {
        &self.settings.env
    }

    /// Returns the graph of which agent lists which. It is built on first use.
    pub fn delegation(&self) -> &DelegationGraph {
        self.delegation
            .get_or_init(|| DelegationGraph::new(&self.agents))
    }

    /// Returns the listings of all kinds of definition.
    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.agents
            .listings()
            .chain(self.skills.listings())
            .chain(self.prompts.listings())
            .chain(self.instructions.listings())
            .chain(self.profiles.listings())
            .chain(self.plugins.listings())
    }

    /// Returns the agents, skills and commands that a plugin ships.
    pub fn parts_of<'a>(&'a self, plugin: &'a Plugin) -> impl Iterator<Item = &'a Listing> {
        let parts = self.agents.listings().chain(self.skills.listings());
        let parts = parts.chain(self.prompts.listings());
        parts.filter(|listing| plugin.ships(&listing.origin.path))
    }

    /// Returns the name by which the host of this view knows a definition. For a plugin's part,
    /// that usually starts with the plugin's.
    pub fn name_in_host(&self, listing: &Listing) -> String {
        let name = listing.name_in_plugin();
        match (listing.plugin(), self.env().predicted_host()) {
            (Some(plugin), Some(host))
                if host.reads_in_plugin(plugin, listing.kind, &listing.origin.path)
                    && host.prefixes_parts_of(plugin) =>
            {
                format!("{}:{name}", plugin.name)
            }
            _ => name.to_owned(),
        }
    }

    /// Returns the name under which the host of this view offers a definition to its model.
    pub fn name_for_hosts_model(&self, listing: &Listing) -> String {
        let host = self.env().predicted_host();
        if listing.kind != Kind::Agent && host.is_some_and(|it| !it.skill_list.names_plugins) {
            return listing.name_in_plugin().to_owned();
        }
        self.name_in_host(listing)
    }

    /// Returns the plugin to which the definition in this file belongs.
    pub fn plugin_of(&self, file: &Path) -> Option<&Entry<Plugin>> {
        let mut plugins = self.plugins.entries.iter();
        plugins.find(|plugin| plugin.parsed().contains(file))
    }

    /// Returns whether `path` is one of the files that were looked for, such as a marketplace.
    pub fn has_probed(&self, path: &Path) -> bool {
        self.probed_paths.contains(path) && disk::is_file(path)
    }

    /// Returns the agents, skills, prompts and profiles that `name` could refer to.
    pub fn listings_named(&self, name: &str) -> Vec<&Listing> {
        fn of<'c, T>(index: &'c Index<T>, name: &str) -> Vec<&'c Listing> {
            let candidates = index.candidates(name).into_iter();
            candidates.map(|entry| &entry.listing).collect()
        }
        [
            of(&self.agents, name),
            of(&self.skills, name),
            of(&self.prompts, name),
            of(&self.profiles, name),
        ]
        .concat()
    }

    /// Returns the first definition in the file at `path`.
    pub fn listing_at(&self, path: &Path) -> Option<&Listing> {
        self.listings()
            .find(|listing| *listing.origin.path == *path)
    }

    /// Returns the agent or the skill that an export's marker names as its source.
    pub fn source_of(&self, kind: Kind, marker: &ExportMarker) -> Option<&Listing> {
        fn find<'c, T>(
            index: &'c Index<T>,
            path: &Path,
            marker: &ExportMarker,
        ) -> Option<&'c Listing> {
            let mut entries = index.in_file(path);
            let entry = entries.find(|entry| exports::is_named_by(entry, marker))?;
            Some(&entry.listing)
        }
        let path = exports::source_path(marker, self.env());
        match kind {
            Kind::Skill => find(&self.skills, &path, marker),
            _ => find(&self.agents, &path, marker),
        }
    }

    /// Returns the source of a definition that is an export, and any other definition itself.
    pub fn original<'c>(&'c self, listing: &'c Listing) -> &'c Listing {
        let marker = listing.export.as_ref();
        let source = marker.and_then(|marker| self.source_of(listing.kind, marker));
        source.unwrap_or(listing)
    }

    /// Returns the exports of an agent or a skill.
    pub fn exports_of(&self, source: &Listing) -> Vec<&Listing> {
        let listings = self.agents.listings().chain(self.skills.listings());
        let from_source = listings.skip_while(|listing| !listing.is_same_as(source));
        let after_source = from_source.skip(1);
        after_source
            .take_while(|listing| listing.follows_source)
            .collect()
    }

    /// Returns the root under which a definition was found.
    pub fn root_of(&self, listing: &Listing) -> Option<&Root> {
        let roots = match listing.kind {
            Kind::Agent => &self.agents.roots,
            Kind::Skill => &self.skills.roots,
            Kind::Prompt => &self.prompts.roots,
            Kind::Instructions => &self.instructions.roots,
            Kind::Profile | Kind::Bundle => &self.profiles.roots,
            Kind::Plugin => &self.plugins.roots,
        };
        roots.get(listing.root_index)
    }

    /// Returns the name of the active profile, even if that profile could not be loaded.
    pub fn profile_name(&self) -> &str {
        if let Ok(layers) = &self.layers
            && let Some(active) = layers.last()
        {
            return &active.agent.name;
        }
        match &self.settings.profile {
            Some(name) => &name.value,
            None => chain::DEFAULT_PROFILE,
        }
    }

    /// Returns whether the active profile loaded with all that it extends or includes.
    pub fn has_whole_profile(&self) -> bool {
        match &self.layers {
            Ok(layers) => layers.iter().all(|layer| layer.missing_parents.is_empty()),
            Err(_) => false,
        }
    }

    /// Returns the layers of the profile that `name` refers to.
    pub fn chain_by_name(&self, name: &Located<String>, checker: &mut TrustChecker) -> Chain {
        Chain::from_name(name, self, checker)
    }

    /// Returns the layers of a profile that is already loaded.
    pub fn chain_of(&self, profile: &Arc<Profile>, checker: &mut TrustChecker) -> Chain {
        Chain::from_profile(profile, self, checker)
    }

    /// Returns what a tool or hook module provides.
    pub fn resolve_module(&self, module: &Module, checker: &mut TrustChecker) -> Resolution {
        Resolution::of(module, self, checker)
    }

    /// Returns the code of one of [`Self::tool_files`], if that is trusted.
    pub fn tool_file_code(
        &self,
        file: &Origin,
        checker: &mut TrustChecker,
    ) -> Result<PythonCode, SourceError> {
        PythonCode::of_tool_file(file, self.env(), checker)
    }

    /// Returns whether one of [`Self::tool_files`] seems to define a tool called `name`.
    pub fn tool_file_may_define(&self, name: &str) -> bool {
        let mut files = self.tool_files.iter();
        files.any(|file| python::may_define_tool(&file.path, name))
    }

    /// Returns whether a tool file or a trusted Python module seems to define a tool called `name`.
    pub fn python_may_define(&self, name: &str) -> bool {
        let agents = self.agents.usable().map(|entry| &**entry.parsed());
        let layers = self.layers.iter().flatten().map(|layer| &layer.agent);
        let mut modules = agents.chain(layers).flat_map(|agent| &agent.tool_modules);
        let mut checker = self.settings.trust_checker();
        self.tool_file_may_define(name)
            || modules.any(
                |module| match self.resolve_module(module, &mut checker).mount {
                    Mount::Python(code) => python::may_define_tool(&code.path, name),
                    _ => false,
                },
            )
    }

    /// Returns the folders in which `@name:path` is looked for, by name, as far as they are on disk.
    pub fn mention_namespaces(&self) -> BTreeMap<String, Vec<PathBuf>> {
        mentions::namespaces(self)
    }

    /// Returns what differs between the snapshot `old` and this one.
    pub fn changes_since(&self, old: &Self) -> Vec<Change> {
        change::between(old, self)
    }

    /// Returns the git sources that are not in the cache yet.
    pub fn unfetched_sources(&self) -> Vec<GitSource> {
        self.git_sources
            .iter()
            .filter(|source| source.locate(self.env()).is_none())
            .cloned()
            .collect()
    }

    /// Returns the prompt file or command that `/name` runs, unless that runs a skill.
    ///
    /// A prompt file beats a skill. A command loses to one, unless the skill is bundled, or is a
    /// plugin's and the command is not.
    pub fn find_prompt(&self, name: &str) -> Option<&Entry<Prompt>> {
        let prompt = self.prompts.find(name)?;
        if prompt.parsed().command.is_some()
            && let Some(skill) = self.skills.find(name)
            && skill.source != Source::Bundled
            && (skill.collection.is_none() || prompt.collection.is_some())
        {
            return None;
        }
        Some(prompt)
    }

    /// Returns the skill or command that `name` loads.
    pub fn find_skill(&self, name: &str) -> Option<&Entry<Skill>> {
        let command = self
            .find_prompt(name)
            .and_then(|prompt| self.command_for(prompt));
        command.or_else(|| self.skills.find(name))
    }

    /// Returns the command that `listing` lists, as a skill.
    pub fn command_for(&self, listing: &Listing) -> Option<&Entry<Skill>> {
        self.commands
            .iter()
            .find(|command| command.is_same_as(listing))
    }

    /// Returns a skill with its body, as it is on disk now. A command is returned as it was loaded.
    pub fn open_skill(&self, entry: &Entry<Skill>) -> Result<(Skill, Located<String>)> {
        entry.ensure_valid()?;
        if let Some(command) = self.prompts.entry_for(entry) {
            let body = command.parsed().overlay.instruction.clone();
            return Ok((Skill::clone(entry.parsed()), body));
        }
        let origin = &entry.origin;
        // The file may have been replaced by a link since the snapshot was made.
        if let Some(boundary) = &entry.boundary
            && !disk::resolve(&origin.path).starts_with(boundary)
        {
            let message = format!(
                "{} leads out of {}",
                origin.path.display(),
                boundary.display()
            );
            return Err(Error::new(message));
        }
        let text = disk::read_text(origin).map_err(|error| Error::from(&error))?;
        let parsed = dialect::skill(&text, origin);
        if let Some(error) = entry::first_error(&parsed.diagnostics) {
            return Err(error.into());
        }
        Ok((parsed.value, dialect::body(&text, origin)))
    }

    /// Returns the project's scenario files, sorted: those in `.greenroom/scenarios`, and those
    /// beside its agents and skills.
    pub fn scenarios(&self) -> Vec<PathBuf> {
        let project = &self.env().project;
        let mut definition_dirs = BTreeSet::new();
        for listing in self.agents.listings().chain(self.skills.listings()) {
            let origin = &listing.origin;
            if origin.path.starts_with(project) && !matches!(origin.owner, Owner::Remote(_)) {
                definition_dirs.insert(origin.dir());
            }
        }

        let mut files = disk::files_under(&project.join(SCENARIOS_DIR), MAX_SCENARIO_FILES);
        for dir in definition_dirs {
            files.extend(disk::list_folder(dir).into_iter().map(|child| child.path));
        }
        files.retain(|path| is_scenario(path));
        files.sort();
        files.dedup();
        files
    }

    /// Returns the files and folders from which greenroom loads anything, whether or not they
    /// exist. The policy guards writes to them.
    pub fn loaded_paths(&self) -> Arc<[PathBuf]> {
        let paths = self.loaded_paths.get_or_init(|| self.list_loaded_paths());
        paths.clone()
    }

    fn list_loaded_paths(&self) -> Arc<[PathBuf]> {
        let env = self.env();
        let mut paths = BTreeSet::from([
            env.config_dir(),
            env.data_dir.clone(),
            env.cache_dir.clone(),
        ]);
        paths.extend(project_config_paths(env));
        let tool_file_roots = roots::RootFinder::new(&self.settings).tool_files();
        paths.extend(tool_file_roots.into_iter().map(|root| root.path));
        paths.extend(self.settings.files.iter().cloned());
        for roots in [
            &self.agents.roots,
            &self.skills.roots,
            &self.prompts.roots,
            &self.instructions.roots,
            &self.profiles.roots,
        ] {
            paths.extend(roots.iter().map(|root| root.path.clone()));
        }
        for plugin in &self.plugins.entries {
            paths.extend(plugin.parsed().files.iter().cloned());
        }
        for layer in self.layers.iter().flatten() {
            paths.insert(layer.agent.origin.path.to_path_buf());
        }
        paths.extend(
            self.listings()
                .filter_map(|listing| listing.link_target.clone()),
        );

        // A scenario's tools work in a copy of the project, so that is where to guard.
        paths
            .into_iter()
            .map(|path| match path.strip_prefix(&env.project) {
                Ok(relative) => env.workspace().join(relative),
                Err(_) => path,
            })
            .collect()
    }
}

/// Returns whether a file's name marks it as a scenario.
pub fn is_scenario(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".scenario.yaml") || name.ends_with(".scenario.yml")
}

/// Returns the paths in a project that configure greenroom as a whole.
fn project_config_paths(env: &Environment) -> [PathBuf; 5] {
    [
        ".greenroom",
        ".amplifier",
        ".claude-plugin",
        "bundle.md",
        "bundle.yaml",
    ]
    .map(|name| env.project.join(name))
}
