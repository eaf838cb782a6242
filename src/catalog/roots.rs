//! Lists the places that are searched for definitions, in the order in which they take names.
//!
//! The tools' usual folders, and their order, come from the dialects. This module puts around them
//! the places that variables, flags, settings, profiles and collections add, and applies `--host`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Collection, prediction};
use crate::definition::{Dialect, Kind, Located, Owner, Plugin, Profile, Source};
use crate::dialect::host::Host;
use crate::dialect::{DialectSpec, Location, Scope, dialect_of_folder, search_locations};
use crate::environment::Environment;
use crate::settings::Settings;

/// The prefixes of the variables that put a file in place of the agent that they name.
const OVERRIDE_PREFIXES: &[&str] = &["GREENROOM_AGENT_", "AMPLIFIER_AGENT_"];
/// The files and folders in which a collection keeps its profiles and bundles.
const COLLECTION_PROFILES: &[&str] = &[
    "bundle.md",
    "bundle.yaml",
    "profiles",
    "bundles",
    "behaviors",
];

/// A folder to scan, or a single file.
#[derive(Debug, Clone, PartialEq)]
pub struct Root {
    pub path: PathBuf,
    pub source: Source,
    pub owner: Owner,
    /// The dialect of the tool whose folder this is.
    pub dialect: Option<Dialect>,
    /// The collection that this is part of.
    pub collection: Option<Arc<Collection>>,
    /// For a file that a variable names, the name of the agent that it replaces.
    pub overrides: Option<String>,
    /// Whether this is a file outside the usual folders that was asked for by its path.
    pub is_stray: bool,
    /// The tool's location that this is, if it is one.
    pub location: Option<Location>,
    /// The folder of a monorepo that has this location, where that is not the project.
    pub base: Option<PathBuf>,
    /// Whether the predicted host does not read this, so that it is there only to be called by name.
    pub is_unread_by_host: bool,
}

impl Root {
    fn new(path: PathBuf, source: Source, owner: Owner, dialect: Option<Dialect>) -> Self {
        Self {
            path,
            source,
            owner,
            dialect,
            collection: None,
            overrides: None,
            is_stray: false,
            location: None,
            base: None,
            is_unread_by_host: false,
        }
    }

    /// Returns whether this is one of a plugin's places.
    pub fn is_plugins(&self) -> bool {
        let collection = self.collection.as_ref();
        collection.is_some_and(|collection| collection.plugin.is_some())
    }

    /// Returns the dialect whose agents alone get the instruction files here, if not all do.
    pub fn audience(&self) -> Option<Dialect> {
        self.location
            .filter(|location| location.is_for_own_agents)?
            .dialect
    }

    pub(super) fn in_collection(collection: &Arc<Collection>, name: impl AsRef<Path>) -> Self {
        let path = collection.dir.join(name);
        let owner = collection.owner.clone();
        Self {
            collection: Some(collection.clone()),
            ..Self::new(path, collection.source, owner, collection.dialect)
        }
    }

    /// Returns whether the tool `host` would load the agents, skills or prompts here.
    fn is_read_by(&self, host: &DialectSpec) -> bool {
        // For a host that is predicted, only its own locations are searched.
        if host.host.is_some() && self.location.is_some_and(|at| !is_collection_folder(&at)) {
            return true;
        }
        if self.dialect == Some(host.dialect)
            || matches!(self.source, Source::Configured | Source::Remote)
            || (host.files.reads_shared_skills && self.path.ends_with(".agents/skills"))
        {
            return true;
        }
        match (&self.collection, self.dialect) {
            (Some(collection), _) => match collection.dialect {
                Some(dialect) => dialect == host.dialect,
                None => collection.is_project && host.files.reads_project_collection,
            },
            (None, Some(dialect)) => {
                self.path.ends_with("skills") && host.files.reads_skills_of.contains(&dialect)
            }
            (None, None) => false,
        }
    }

    /// Returns the plugin that this is a place of, if that is written in the project.
    fn project_plugin(&self) -> Option<&Plugin> {
        let plugin = self.collection.as_ref()?.plugin.as_deref()?;
        matches!(self.source, Source::Project | Source::ProjectCollection).then_some(plugin)
    }

    /// Returns whether `host` loads the definitions of `kind` here because it is given the plugin.
    fn is_given_to(&self, host: &Host, kind: Kind, env: &Environment) -> bool {
        let is_installed = env.flags.installs_plugins || env.flags.plugin.is_some();
        let plugin = self.project_plugin();
        is_installed && plugin.is_some_and(|plugin| host.reads_in_plugin(plugin, kind, &self.path))
    }

    /// Returns whether this is written for `host`, which still does not load it from here.
    fn is_unread_by(&self, host: &Host, kind: Kind, env: &Environment) -> bool {
        let is_uninstalled_plugin =
            self.project_plugin().is_some() && !self.is_given_to(host, kind, env);
        is_uninstalled_plugin
            || self
                .location
                .is_some_and(|at| host.unread_folders.contains(&at.path))
    }
}

/// Resolves a folder or git source that a file names to its path and owner. Returns `None` if it
/// may not be used.
pub type Locate<'l> = dyn FnMut(&Located<String>) -> Option<(PathBuf, Owner)> + 'l;

/// Lists the roots for each kind of definition.
#[derive(Clone, Copy)]
pub struct RootFinder<'a> {
    env: &'a Environment,
    settings: &'a Settings,
}

impl<'a> RootFinder<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            env: &settings.env,
            settings,
        }
    }

    /// Returns the roots of agents. The one whose source is [`Source::Inline`] has no path, and
    /// marks the rank of the agents that profiles or code define.
    pub fn agents(
        self,
        layers: &[Arc<Profile>],
        collections: &[Arc<Collection>],
        locate: &mut Locate,
    ) -> Vec<Root> {
        let mut roots = self.agent_overrides();
        for dir in &self.env.flags.agent_dirs {
            roots.push(self.named_by_user(dir, Source::Configured));
        }
        roots.extend(self.configured(&self.settings.agent_dirs, locate));
        for layer in layers.iter().rev() {
            roots.extend(self.configured(&layer.agent_dirs, locate));
        }
        roots.push(Root::new(PathBuf::new(), Source::Inline, Owner::User, None));

        let mut usual = self.usual(&self.locations(Kind::Agent), collections);
        for collection in collections {
            usual.extend(self.of_collection(collection, Kind::Agent, Some("agents")));
        }
        usual.extend(self.declared_agents());
        roots.extend(self.read_by_host(Kind::Agent, usual));
        roots
    }

    pub fn skills(
        self,
        layers: &[Arc<Profile>],
        collections: &[Arc<Collection>],
        locate: &mut Locate,
    ) -> Vec<Root> {
        let mut named_dirs = Vec::new();
        for dir in &self.env.flags.skill_dirs {
            named_dirs.push(self.env.flag_value("--skills-dir", dir));
        }
        // A profile's `skills_dirs` replaces the usual folders, and its `skills` adds to them.
        let replacement = skill_module_lists(layers, "skills_dirs").into_iter().next();
        let uses_usual_dirs = replacement.is_none();
        named_dirs.extend(replacement.unwrap_or_default());
        named_dirs.extend(skill_module_lists(layers, "skills").concat());

        let mut roots = self.configured(&named_dirs, locate);
        if uses_usual_dirs {
            roots.extend(self.configured(&self.settings.skill_dirs, locate));
            roots.extend(self.usual(&self.locations(Kind::Skill), collections));
            if !self.env.flags.isolated
                && let Some(dir) = self.env.var("AMPLIFIER_SKILLS_DIR")
            {
                roots.push(self.named_by_user(dir, Source::Configured));
            }
            roots.extend(self.configured(&self.settings.skill_roots, locate));
        }
        for collection in collections {
            let is_bundled = collection.source == Source::Bundled;
            if uses_usual_dirs || is_bundled {
                roots.extend(self.of_collection(collection, Kind::Skill, Some("skills")));
            }
        }
        self.read_by_host(Kind::Skill, roots)
    }

    /// Returns the roots of profiles and bundles: first the project's, then all others.
    pub fn profiles(self, collections: &[Arc<Collection>]) -> Vec<Root> {
        let mut roots = Vec::new();
        for scope in [Scope::Project, Scope::User] {
            let mut locations = search_locations(Kind::Profile);
            locations.retain(|location| location.scope == scope);
            roots.extend(self.usual(&locations, &[]));

            for collection in collections {
                let is_in_scope = collection.is_project == (scope == Scope::Project);
                let format = DialectSpec::of(collection.dialect.unwrap_or_default());
                if is_in_scope && format.files.collections_have_profiles {
                    let names = COLLECTION_PROFILES.iter();
                    roots.extend(names.map(|name| Root::in_collection(collection, name)));
                }
            }
        }
        roots
    }

    pub fn prompts(self, collections: &[Arc<Collection>]) -> Vec<Root> {
        let mut roots = self.usual(&self.locations(Kind::Prompt), &[]);
        for collection in collections {
            roots.extend(self.of_collection(collection, Kind::Prompt, None));
        }
        self.read_by_host(Kind::Prompt, roots)
    }

    /// Returns the roots of instruction files, from the general to the specific: the user's, those
    /// above the project, the project's, and those on the way down to the working folder.
    pub fn instructions(self) -> Vec<Root> {
        let (user, mut project): (Vec<_>, Vec<_>) = self
            .locations(Kind::Instructions)
            .into_iter()
            .partition(|location| location.scope == Scope::User);
        let mut roots: Vec<_> = user.iter().filter_map(|at| self.at_location(at)).collect();
        for folder in self.folders_above().into_iter().rev() {
            roots.extend(self.in_folder(folder, &project));
        }
        roots.extend(project.iter().filter_map(|at| self.at_location(at)));
        project.retain(|location| location.is_in_subfolders);
        for folder in folders_between(&self.env.project, &self.env.cwd) {
            roots.extend(self.in_folder(folder, &project));
        }
        if let Some(host) = self.host()
            && host.host.is_none()
        {
            roots.retain(|root| root.dialect.is_none_or(|dialect| dialect == host.dialect));
        }
        roots
    }

    /// Returns the folders of custom tools.
    pub fn tools(self) -> Vec<Root> {
        let mut roots = Vec::new();
        roots.extend(self.in_scope(Scope::User, ".config/greenroom/tools"));
        roots.extend(self.in_scope(Scope::Project, ".greenroom/tools"));
        roots
    }

    /// Returns the folders of AgentForge's Python tools.
    pub fn tool_files(self) -> Vec<Root> {
        let mut roots = Vec::new();
        roots.extend(self.in_scope(Scope::User, ".config/agentforge/.agentforge/tools"));
        roots.extend(self.in_scope(Scope::Project, ".agentforge/tools"));
        roots
    }

    /// Returns the root for a file outside the usual folders that was asked for by its path.
    pub fn adopted(self, path: &Path) -> Root {
        let mut root = self.at_path(path.to_owned(), Source::Configured, Owner::User);
        root.is_stray = true;
        if path.starts_with(&self.env.project) {
            root.source = Source::Project;
            root.owner = self.env.project_owner();
        }
        root
    }

    /// Returns the agents' files that the predicted host's settings name, inside its own folders.
    fn declared_agents(self) -> Vec<Root> {
        let mut roots = Vec::new();
        let Some(host) = self.host().filter(|host| host.agents.named_in_config) else {
            return roots;
        };
        for scope in [Scope::Project, Scope::User] {
            let Some(folder) = self.in_scope(scope, host.files.dir(scope)) else {
                continue;
            };
            for (path, _) in prediction::declared_agents(&folder.path) {
                if path.starts_with(&folder.path) {
                    roots.push(Root {
                        path,
                        ..folder.clone()
                    });
                }
            }
        }
        roots
    }

    /// Returns the files that variables such as `GREENROOM_AGENT_REVIEWER` name.
    fn agent_overrides(self) -> Vec<Root> {
        let mut roots = Vec::new();
        if self.env.flags.isolated {
            return roots;
        }
        for prefix in OVERRIDE_PREFIXES {
            for (variable, path) in &self.env.variables {
                if let Some(name) = variable.strip_prefix(prefix)
                    && !path.is_empty()
                {
                    let mut root = self.named_by_user(path, Source::Env);
                    root.overrides = Some(name.to_lowercase().replace('_', "-"));
                    roots.push(root);
                }
            }
        }
        roots
    }

    /// Returns the roots of the tools' usual locations. If the project is itself one of
    /// `collections`, its visible folders, such as `agents`, are part of that.
    fn usual(self, locations: &[Location], collections: &[Arc<Collection>]) -> Vec<Root> {
        let project_collection = collections
            .iter()
            .find(|collection| collection.is_project && collection.dir == self.env.project);
        let mut roots = Vec::new();
        for location in locations {
            let Some(mut root) = self.at_location(location) else {
                continue;
            };
            if location.dialect.is_none() && !location.path.starts_with('.') {
                root.collection = project_collection.cloned();
                root.dialect = project_collection.and_then(|collection| collection.dialect);
            }
            roots.push(root);
        }

        // No tool looks for a plain `agents` or `skills` folder above the project.
        let mut of_tools = locations.to_vec();
        of_tools.retain(|location| {
            location.scope == Scope::Project
                && (location.dialect.is_some() || location.path.starts_with('.'))
        });
        let mut above = Vec::new();
        for folder in self.folders_above() {
            above.extend(self.in_folder(folder, &of_tools));
        }
        let last_of_project = roots
            .iter()
            .rposition(|root| root.source == Source::Project);
        let position = last_of_project.map_or(0, |last| last + 1);
        roots.splice(position..position, above);
        roots
    }

    /// Returns the roots of one kind in a collection: a plugin's places, or else its `folder`.
    /// The project's own folder is among the usual ones.
    fn of_collection(
        self,
        collection: &Arc<Collection>,
        kind: Kind,
        folder: Option<&str>,
    ) -> Vec<Root> {
        let Some(plugin) = &collection.plugin else {
            if let Some(name) = folder
                && !collection.is_project
            {
                return vec![Root::in_collection(collection, name)];
            }
            return Vec::new();
        };
        let mut roots = Vec::new();
        for place in plugin.places.iter().filter(|place| place.kind == kind) {
            let is_usual = collection.is_project
                && folder.is_some_and(|name| place.path == plugin.dir.join(name));
            if !is_usual {
                roots.push(Root::in_collection(collection, &place.path));
            }
        }
        roots
    }

    /// Returns the folders above the project, up to its repository's root, the nearest first.
    fn folders_above(self) -> Vec<&'a Path> {
        let repository = self.env.repository();
        let above = self.env.project.ancestors().skip(1);
        above
            .take_while(|folder| folder.starts_with(repository))
            .collect()
    }

    /// Returns the roots of a project's `locations` in another folder of the monorepo.
    fn in_folder(self, folder: &Path, locations: &[Location]) -> Vec<Root> {
        let mut roots = Vec::new();
        for location in locations {
            if let Some(mut root) = self.at_location(location) {
                root.path = folder.join(location.path);
                root.base = Some(folder.to_owned());
                roots.push(root);
            }
        }
        roots
    }

    fn at_location(self, location: &Location) -> Option<Root> {
        let mut root = self.in_scope(location.scope, location.path)?;
        root.dialect = location.dialect.or(root.dialect);
        root.location = Some(*location);
        Some(root)
    }

    /// Returns the root at a path in the project or, unless that is left out, the home folder.
    fn in_scope(self, scope: Scope, path: &str) -> Option<Root> {
        let (source, owner) = match scope {
            Scope::Project => (Source::Project, self.env.project_owner()),
            Scope::User if self.env.flags.isolated => return None,
            Scope::User => (Source::User, Owner::User),
        };
        let dialect = dialect_of_folder(Path::new(path));
        let path = self.env.path_in(scope, path);
        Some(Root::new(path, source, owner, dialect))
    }

    /// Returns the root that a flag or a variable names.
    fn named_by_user(self, path: &str, source: Source) -> Root {
        self.at_path(
            self.env.absolute_path(path, &self.env.cwd),
            source,
            Owner::User,
        )
    }

    /// Returns the roots for those of these folders and git sources that may be used.
    fn configured(self, locations: &[Located<String>], locate: &mut Locate) -> Vec<Root> {
        let mut roots = Vec::new();
        for (path, owner) in locations.iter().filter_map(locate) {
            let source = match owner {
                Owner::Remote(_) => Source::Remote,
                _ => Source::Configured,
            };
            roots.push(self.at_path(path, source, owner));
        }
        roots
    }

    fn at_path(self, path: PathBuf, source: Source, owner: Owner) -> Root {
        // A tool's folder above the project says nothing about the project's files.
        let dialect = dialect_of_folder(path.strip_prefix(&self.env.project).unwrap_or(&path));
        Root::new(path, source, owner, dialect)
    }

    /// Returns the tool that `--host` names, unless it reads every folder anyway.
    fn host(self) -> Option<&'static DialectSpec> {
        let host = DialectSpec::of(self.env.flags.host?);
        (!host.files.reads_everything).then_some(host)
    }

    fn read_by_host(self, kind: Kind, mut roots: Vec<Root>) -> Vec<Root> {
        if let Some(spec) = self.host() {
            roots.retain(|root| {
                let is_given = |host| root.is_given_to(host, kind, self.env);
                root.is_read_by(spec) || spec.host.is_some_and(is_given)
            });
        }
        if let Some(host) = self.env.predicted_host() {
            for root in &mut roots {
                root.is_unread_by_host = root.is_unread_by(host, kind, self.env);
            }
        }
        roots
    }

    /// Returns the usual locations of one kind. For a predicted host, those are its own, in its
    /// own order, and then the folders that the project has if it is a plugin.
    fn locations(self, kind: Kind) -> Vec<Location> {
        let mut all = search_locations(kind);
        let Some(host) = self.env.predicted_host() else {
            return all;
        };
        let mut locations = host.locations(kind);
        if kind != Kind::Instructions {
            all.retain(is_collection_folder);
            locations.extend(all);
        }
        locations
    }
}

/// Returns whether this is a folder such as `agents`, which belongs to no tool.
fn is_collection_folder(location: &Location) -> bool {
    location.dialect.is_none() && !location.path.starts_with('.')
}

/// Returns the folders below `outer` on the way to `inner`, the outermost first.
pub fn folders_between<'p>(outer: &Path, inner: &'p Path) -> Vec<&'p Path> {
    let folders = inner.ancestors();
    let mut folders: Vec<_> = folders
        .take_while(|folder| folder.starts_with(outer) && *folder != outer)
        .collect();
    folders.reverse();
    folders
}

/// Returns the lists under `key` in the profiles' `tool-skills` modules, the last layer's first.
fn skill_module_lists(layers: &[Arc<Profile>], key: &str) -> Vec<Vec<Located<String>>> {
    let mut lists = Vec::new();
    for layer in layers.iter().rev() {
        for module in &layer.agent.tool_modules {
            if module.id == "tool-skills"
                && let Some(Located { value, origin }) = module.texts(key)
            {
                lists.push(value.into_iter().map(|dir| origin.locate(dir)).collect());
            }
        }
    }
    lists
}
