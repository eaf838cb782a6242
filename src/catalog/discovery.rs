//! Finds the collections of a project: its plugins, bundles and other folders of definitions.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::additions::Additions;
use super::collection::{self, Collection};
use super::locate::Locator;
use super::plugins::{FoundPlugin, PluginFinder};
use super::roots::RootFinder;
use super::scan::Scanner;
use crate::definition::{Kind, Source};
use crate::dialect::PLUGINS;
use crate::disk;
use crate::settings::Settings;
use crate::trust::TrustChecker;

/// The collections that are there whichever profile is active.
pub struct Collections {
    /// All of them in order of precedence: the project itself, those that are installed, those
    /// that settings name, those around adopted files, and the bundled one.
    pub all: Vec<Arc<Collection>>,
    /// Those that contain adopted files, the innermost first.
    pub adopted: Vec<Arc<Collection>>,
    pub plugins: Vec<FoundPlugin>,
}

impl Collections {
    pub fn find(
        settings: &Settings,
        additions: &Additions,
        locator: &mut Locator,
        scanner: &mut Scanner,
    ) -> Self {
        let env = &settings.env;
        let mut all = Vec::new();
        for path in collection::manifest_paths(&env.project) {
            scanner.probe(path);
        }
        if let Some(project) = Collection::project(&env.project, env.project_owner()) {
            all.push(Arc::new(project));
        }
        let mut plugin_dirs = Vec::new();
        for install_dir in collection::install_dirs(env) {
            for dir in scanner.subdirs(&install_dir.path) {
                if install_dir.holds_plugins() {
                    plugin_dirs.push(dir);
                } else {
                    all.push(Arc::new(install_dir.collection_at(&dir)));
                }
            }
        }
        let checker = locator.checker();
        let plugins = find_plugins(&plugin_dirs, settings, additions, checker, scanner);
        all.extend(plugins.iter().map(|found| found.collection.clone()));
        all.sort_by_key(|collection| match collection.source {
            Source::Project => 0,
            Source::ProjectCollection => 1,
            _ => 2,
        });
        for location in &settings.bundles {
            let Some((path, owner)) = locator.locate(location, scanner) else {
                continue;
            };
            let dir = match path.parent() {
                Some(parent) if !disk::is_folder(&path) => parent,
                _ => &path,
            };
            all.push(Arc::new(Collection::bundle_at(dir, owner)));
        }
        let adopted = find_adopted(&all, settings, additions);
        all.extend(adopted.iter().cloned());
        all.push(Arc::new(Collection::bundled()));
        Self {
            all,
            adopted,
            plugins,
        }
    }
}

/// Finds the plugins. `usual_dirs` are the project's folders that are plugins by their place.
/// With `--plugin`, only that one is kept.
fn find_plugins(
    usual_dirs: &[PathBuf],
    settings: &Settings,
    additions: &Additions,
    checker: &mut TrustChecker,
    scanner: &mut Scanner,
) -> Vec<FoundPlugin> {
    let env = &settings.env;
    let owner = env.project_owner();
    let mut finder = PluginFinder::new(env);
    finder.search(&env.project, Source::ProjectCollection, &owner);
    for dir in usual_dirs {
        finder.add_folder(dir, Source::ProjectCollection, &owner);
    }
    finder.add_installed(checker);
    for dir in dirs_around(&additions.files) {
        let mut manifests = [PLUGINS.manifest, PLUGINS.marketplace].into_iter();
        if manifests.any(|manifest| disk::is_file(&dir.join(manifest))) {
            let root = RootFinder::new(settings).adopted(dir);
            finder.search(dir, root.source, &root.owner);
        }
    }
    for (kind, manifest) in additions.scanned_files(&env.flags) {
        if *kind == Kind::Plugin
            && let Some(dir) = manifest.ancestors().nth(2)
        {
            finder.search(dir, Source::Scanned, &owner);
        }
    }

    for path in finder.probed_paths {
        scanner.probe(path);
    }
    let mut plugins = finder.found;
    for path in plugins.iter().flat_map(|found| &found.plugin.value.files) {
        scanner.probe(path);
    }
    if let Some(name) = &env.flags.plugin
        && let Some(at) = plugins.iter().position(|found| found.is_named(name))
    {
        return vec![plugins.swap_remove(at)];
    }
    for problem in finder.problems {
        scanner.report(problem);
    }
    plugins
}

/// Returns the collections around the adopted files that are not `known` yet.
fn find_adopted(
    known: &[Arc<Collection>],
    settings: &Settings,
    additions: &Additions,
) -> Vec<Arc<Collection>> {
    let roots = RootFinder::new(settings);
    let mut collections = Vec::new();
    for dir in dirs_around(&additions.files).into_iter().rev() {
        let is_known = known.iter().any(|collection| collection.dir == dir);
        if !is_known && let Some(collection) = Collection::project(dir, roots.adopted(dir).owner) {
            collections.push(Arc::new(collection));
        }
    }
    collections
}

/// Returns the folders in which a manifest could make a collection around one of these files.
fn dirs_around(files: &[(Kind, PathBuf)]) -> BTreeSet<&Path> {
    /// How many folders above a file are searched for a manifest.
    const LEVELS: usize = 4;

    let mut dirs = BTreeSet::new();
    for (_, path) in files {
        dirs.extend(path.ancestors().skip(1).take(LEVELS));
    }
    dirs
}
