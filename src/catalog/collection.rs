//! Collections: folders of definitions that have a name, so that `name:item` can refer into them.
//!
//! Amplifier's collections and bundles and Claude Code's plugins are all collections here. So is
//! the content compiled into greenroom, and so is the project itself if it has a manifest.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::definition::{BUNDLED_ROOT, Dialect, Origin, Owner, Plugin, Source, name_key};
use crate::dialect::{self, PLUGINS, SPECS, Scope};
use crate::disk;
use crate::environment::Environment;

/// The name of the collection that is compiled into greenroom.
pub const BUNDLED_NAME: &str = "greenroom";
/// The files in which an Amplifier collection or bundle declares its name.
const BUNDLE_MANIFESTS: &[&str] = &["bundle.md", "bundle.yaml", "pyproject.toml"];

/// A named folder of definitions.
#[derive(Debug, Clone, PartialEq)]
pub struct Collection {
    /// The names that refer to the collection. Lists show the first.
    names: Vec<String>,
    pub dir: PathBuf,
    pub source: Source,
    pub owner: Owner,
    /// The dialect of its files, where the kind of collection implies one.
    pub dialect: Option<Dialect>,
    /// Whether this is the project itself, whose agents are listed without a prefix.
    pub is_project: bool,
    /// The plugin that this is, if it is one.
    pub plugin: Option<Arc<Plugin>>,
}

/// A folder in which every subfolder is an installed collection.
pub struct InstallDir {
    pub path: PathBuf,
    source: Source,
    owner: Owner,
    dialect: Dialect,
}

impl Collection {
    /// Returns the collection that is compiled into greenroom.
    pub fn bundled() -> Self {
        Self {
            names: vec![BUNDLED_NAME.to_owned()],
            dir: BUNDLED_ROOT.into(),
            source: Source::Bundled,
            owner: Owner::User,
            dialect: Some(Dialect::Greenroom),
            is_project: false,
            plugin: None,
        }
    }

    /// Returns the project in `dir` as a collection, if it has a bundle's manifest.
    pub fn project(dir: &Path, owner: Owner) -> Option<Self> {
        bundle_name(dir)?;
        Some(Self {
            is_project: true,
            ..Self::new(dir, Source::Project, owner, None)
        })
    }

    /// Returns a plugin as a collection. It answers to the declared `names`, and to its folder's.
    pub fn of_plugin(
        plugin: &Arc<Plugin>,
        names: Vec<String>,
        source: Source,
        owner: Owner,
    ) -> Self {
        let mut collection = Self::new(&plugin.dir, source, owner, Some(PLUGINS.dialect));
        collection.names.splice(..0, names);
        collection.plugin = Some(plugin.clone());
        collection
    }

    /// Returns the Amplifier bundle in `dir`.
    pub fn bundle_at(dir: &Path, owner: Owner) -> Self {
        let source = match owner {
            Owner::Project => Source::ProjectCollection,
            Owner::User | Owner::Remote(_) => Source::UserCollection,
        };
        Self::new(dir, source, owner, Some(Dialect::Amplifier))
    }

    /// Returns the nearest folder above `file` that has a manifest, looking no higher than `limit`.
    pub fn enclosing(file: &Origin, limit: &Path) -> Option<Self> {
        let dir = file
            .path
            .ancestors()
            .skip(1)
            .take_while(|dir| dir.starts_with(limit))
            .find(|dir| bundle_name(dir).is_some())?;
        Some(Self::bundle_at(dir, file.owner.clone()))
    }

    /// Returns the folder of a bundle file as a collection, if it has content beside that file.
    /// This covers a bundle whose file is not called `bundle.md`.
    pub fn beside(file: &Origin) -> Option<Self> {
        let dir = file.dir();
        if !has_bundle_content(dir) {
            return None;
        }
        let text = disk::read_text(file).ok()?;
        let profile = dialect::profile(&text, file).value;
        if !profile.is_bundle {
            return None;
        }
        Some(Self {
            names: vec![profile.agent.declared_name?],
            ..Self::bundle_at(dir, file.owner.clone())
        })
    }

    /// Returns the bundle that contains `file`, if it is called `name`. This lets a file refer to
    /// its own bundle when that is neither installed nor active.
    pub fn containing(file: &Origin, name: &str) -> Option<Self> {
        let limit = file.path.ancestors().take(4).last()?;
        let candidates = [Self::enclosing(file, limit), Self::beside(file)];
        let mut bundle = candidates
            .into_iter()
            .flatten()
            .find(|bundle| bundle.has_name(name))?;
        bundle.is_project = true;
        Some(bundle)
    }

    /// Finds the collection called `name`, or the bundled one if that substitutes for it.
    pub fn find<'a>(collections: &'a [Arc<Self>], name: &str) -> Option<&'a Self> {
        let find = |name: &str| {
            collections
                .iter()
                .find(|collection| collection.has_name(name))
        };
        match find(name) {
            Some(collection) => Some(collection),
            None if has_bundled_substitute(name) => find(BUNDLED_NAME).map(Arc::as_ref),
            None => None,
        }
    }

    /// Returns the name that lists show.
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    /// Returns whether `name` refers to this collection.
    pub fn has_name(&self, name: &str) -> bool {
        let key = name_key(name);
        let wanted = strip_package_prefix(&key);
        self.names
            .iter()
            .any(|name| strip_package_prefix(&name_key(name)) == wanted)
    }

    /// Returns whether its agents and profiles are listed as `collection:name`.
    pub fn prefixes_names(&self) -> bool {
        !self.is_project && self.source != Source::Bundled
    }

    /// Creates a collection that is named by its manifest, if it has one, and by its folder.
    fn new(dir: &Path, source: Source, owner: Owner, dialect: Option<Dialect>) -> Self {
        let mut names = Vec::new();
        if let Some(declared) = bundle_name(dir) {
            names.push(strip_package_prefix(&declared).to_owned());
        }
        let dir_name = dir.file_name().unwrap_or_default().to_string_lossy();
        names.push(strip_package_prefix(&dir_name).to_owned());
        Self {
            names,
            dir: dir.to_owned(),
            source,
            owner,
            dialect,
            is_project: false,
            plugin: None,
        }
    }
}

impl InstallDir {
    /// Returns whether the subfolders are plugins.
    pub fn holds_plugins(&self) -> bool {
        self.dialect == PLUGINS.dialect
    }

    /// Returns the collection that is installed in the subfolder `dir`.
    pub fn collection_at(&self, dir: &Path) -> Collection {
        Collection::new(dir, self.source, self.owner.clone(), Some(self.dialect))
    }
}

/// Returns the folders in which collections are installed, in order of precedence.
pub fn install_dirs(env: &Environment) -> Vec<InstallDir> {
    let mut dirs = Vec::new();
    for spec in SPECS {
        for &(scope, path) in spec.files.collections {
            let (source, owner) = match scope {
                Scope::Project => (Source::ProjectCollection, env.project_owner()),
                Scope::User if env.flags.isolated => continue,
                Scope::User => (Source::UserCollection, Owner::User),
            };
            dirs.push(InstallDir {
                path: env.path_in(scope, path),
                source,
                owner,
                dialect: spec.dialect,
            });
        }
    }
    // The project's come first. Within a scope, the order is that in which dialects are declared.
    dirs.sort_by_key(|dir| (dir.source, dir.dialect));
    dirs
}

/// Returns the paths of the files that would make `dir` a collection.
pub fn manifest_paths(dir: &Path) -> Vec<PathBuf> {
    BUNDLE_MANIFESTS.iter().map(|name| dir.join(name)).collect()
}

/// Returns whether `name` is one of Amplifier's standard collections, for which the bundled one
/// substitutes when it is not installed.
pub fn has_bundled_substitute(name: &str) -> bool {
    matches!(name, "foundation" | "developer-expertise")
}

/// Removes the prefix that Amplifier's repositories and packages put before a collection's name.
fn strip_package_prefix(name: &str) -> &str {
    name.trim_start_matches("amplifier-collection-")
        .trim_start_matches("amplifier-bundle-")
}

fn has_bundle_content(dir: &Path) -> bool {
    disk::is_folder(&dir.join("agents")) || disk::is_folder(&dir.join("context"))
}

/// Returns the name that an Amplifier manifest in `dir` declares.
fn bundle_name(dir: &Path) -> Option<String> {
    BUNDLE_MANIFESTS.iter().find_map(|manifest| {
        let origin = Origin::new(dir.join(manifest), Owner::Project);
        let text = disk::read_text(&origin).ok()?;
        dialect::collection_name(&text, &origin)
    })
}
