//! Builds a snapshot of the catalog.
//!
//! The order of the steps matters. Collections come first, since they hold profiles. Profiles come
//! next, since the active one can add collections, agent folders and skill folders. Then the other
//! kinds are indexed, the skills beside the rest, since a project often has many more of them.

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::additions::Additions;
use super::cache::{FileCache, ParseCache};
use super::chain::Chain;
use super::discovery::Collections;
use super::indexer::Indexer;
use super::locate::Locator;
use super::read::{entry, read_custom_tool};
use super::roots::{Root, RootFinder};
use super::scan::{ScannedFile, Scanner};
use super::{Catalog, Entry, Index, mount, parallel};
use crate::definition::{CustomTool, Kind, Origin, Plugin, Profile, Prompt, Skill};
use crate::disk;
use crate::settings::Settings;

/// The state of one load.
struct Loader<'a> {
    settings: &'a Settings,
    additions: &'a Additions,
    roots: RootFinder<'a>,
    locator: Locator<'a>,
    scanner: Scanner<'a>,
    collections: Collections,
}

/// Builds a snapshot, and leaves in `cache` the files that it used.
pub fn load(settings: Arc<Settings>, additions: &Additions, cache: &mut ParseCache) -> Catalog {
    let mut loader = Loader::new(&settings, additions);
    let collections = loader.collections.all.clone();
    let mut catalog = Catalog {
        settings: settings.clone(),
        agents: Index::empty(Kind::Agent),
        skills: Index::empty(Kind::Skill),
        prompts: Index::empty(Kind::Prompt),
        commands: Vec::new(),
        instructions: Index::empty(Kind::Instructions),
        profiles: loader.index_profiles(&mut cache.profiles),
        plugins: Index::empty(Kind::Plugin),
        tools: loader.read_custom_tools(),
        tool_files: loader.find_tool_files(),
        collections,
        layers: Ok(Vec::new()),
        git_sources: Vec::new(),
        problems: Vec::new(),
        trust_checks: Vec::new(),
        scanned_dirs: BTreeSet::new(),
        probed_paths: BTreeSet::new(),
        delegation: OnceLock::new(),
        loaded_paths: OnceLock::new(),
    };

    let layers = loader.activate_profile(&mut catalog);
    loader.index_definitions(&layers, &mut catalog, cache);
    if let Some((path, description)) = &additions.description {
        reword(&mut catalog.skills.entries, path, description);
    }
    catalog.commands = commands_as_skills(&catalog.prompts);
    catalog.plugins = loader.index_plugins(&catalog);

    loader.locator.report_missing_dirs(&mut loader.scanner);
    loader.finish(catalog)
}

impl<'a> Loader<'a> {
    fn new(settings: &'a Settings, additions: &'a Additions) -> Self {
        let mut locator = Locator::new(settings);
        let mut scanner = Scanner::new(&settings.env);
        for path in &settings.files {
            scanner.probe(path);
        }
        let collections = Collections::find(settings, additions, &mut locator, &mut scanner);
        Self {
            settings,
            additions,
            roots: RootFinder::new(settings),
            locator,
            scanner,
            collections,
        }
    }

    fn index_profiles(&mut self, cache: &mut FileCache<Profile>) -> Index<Profile> {
        let mut indexer = Indexer::new(self.settings, self.additions, &self.collections);
        let index = indexer.index(self.roots.profiles(&self.collections.all), &[], cache);
        indexer.finish(&mut self.scanner, self.locator.checker());
        index
    }

    /// Lists the plugins. A mere folder in the usual place is one only if it has a definition.
    fn index_plugins(&mut self, catalog: &Catalog) -> Index<Plugin> {
        let mut roots = Vec::new();
        let mut entries = Vec::new();
        for found in mem::take(&mut self.collections.plugins) {
            let plugin = &found.plugin.value;
            if !found.is_listed && catalog.parts_of(plugin).next().is_none() {
                continue;
            }
            let root = Root::in_collection(&found.collection, &plugin.dir);
            let file = ScannedFile {
                path: found.origin.path.to_path_buf(),
                stamp: disk::stamp(&found.origin.path),
                link: None,
            };
            let mut entry = entry(found.plugin, &file, &root, roots.len());
            entry.listing.origin = found.origin;
            entries.push(entry);
            roots.push(root);
        }
        Index::new(Kind::Plugin, roots, entries, &self.settings.ignored_codes)
    }

    /// Reads every `tool.yaml`. Of two tools with the same name, the first is kept.
    fn read_custom_tools(&mut self) -> Vec<CustomTool> {
        let mut tools: Vec<CustomTool> = Vec::new();
        for root in self.roots.tools() {
            for dir in self.scanner.subdirs(&root.path) {
                let origin = Origin::new(dir.join("tool.yaml"), root.owner.clone());
                self.scanner.probe(&*origin.path);
                if !disk::is_file(&origin.path) {
                    continue;
                }
                match read_custom_tool(&origin) {
                    Ok(tool) if tools.iter().any(|earlier| earlier.name == tool.name) => {}
                    Ok(tool) => tools.push(tool),
                    Err(problem) => self.scanner.report(problem),
                }
            }
        }
        tools
    }

    /// Lists the files that AgentForge would load tools from.
    fn find_tool_files(&mut self) -> Vec<Origin> {
        let mut files = Vec::new();
        for root in self.roots.tool_files() {
            for child in self.scanner.list(&root.path) {
                let name = child.path.file_name().unwrap_or_default().to_string_lossy();
                let is_ignored = name.starts_with("__") || name.starts_with('.');
                if name.ends_with(".py") && !is_ignored && !child.is_folder {
                    files.push(Origin::new(&child.path, root.owner.clone()));
                }
            }
        }
        files
    }

    /// Resolves the active profile, and gives `catalog` its layers and the collections that they
    /// bring. Returns the layers that could be loaded, even if others could not.
    fn activate_profile(&mut self, catalog: &mut Catalog) -> Vec<Arc<Profile>> {
        let chain = Chain::active(catalog, self.locator.checker());
        catalog.layers = chain.ensure_valid().map(|()| chain.layers.clone());

        // An error in a profile's own file is reported with that profile. Only one in the setting
        // that selects the profile has no other place.
        if let Some(selected) = &self.settings.profile {
            for error in chain.errors {
                if error.path == selected.origin.path {
                    self.scanner.report(error);
                }
            }
        }
        for layer in &chain.layers {
            self.scanner.probe(&*layer.agent.origin.path);
        }
        for source in chain.sources {
            self.locator.add_git_source(source);
        }
        let bundled = catalog.collections.len() - 1;
        catalog
            .collections
            .splice(bundled..bundled, chain.collections);
        chain.layers
    }

    /// Gives `catalog` its agents, skills, prompts and instructions.
    fn index_definitions(
        &mut self,
        layers: &[Arc<Profile>],
        catalog: &mut Catalog,
        cache: &mut ParseCache,
    ) {
        let mut inline_agents = self.additions.agents.clone();
        for layer in layers.iter().rev() {
            inline_agents.extend(layer.inline_agents.iter().cloned());
        }
        let collections = &catalog.collections;
        let agent_roots = self.roots.agents(layers, collections, &mut |dir| {
            self.locator.locate(dir, &mut self.scanner)
        });
        let skill_roots = self.roots.skills(layers, collections, &mut |dir| {
            self.locator.locate_skill_dir(dir, &mut self.scanner)
        });

        let mut for_skills = Indexer::new(self.settings, self.additions, &self.collections);
        let mut for_others = Indexer::new(self.settings, self.additions, &self.collections);
        let index_skills = || {
            catalog.skills = for_skills.index(skill_roots, &[], &mut cache.skills);
        };
        let index_others = || {
            catalog.agents = for_others.index(agent_roots, &inline_agents, &mut cache.agents);
            let roots = self.roots.prompts(collections);
            catalog.prompts = for_others.index(roots, &[], &mut cache.prompts);
            let roots = self.roots.instructions();
            catalog.instructions = for_others.index(roots, &[], &mut cache.instructions);
        };
        parallel::join(&self.settings.env.flags, index_skills, index_others);
        for_others.finish(&mut self.scanner, self.locator.checker());
        for_skills.finish(&mut self.scanner, self.locator.checker());
    }

    /// Moves into `catalog` what was recorded along the way.
    fn finish(mut self, mut catalog: Catalog) -> Catalog {
        let settings = self.settings;
        // The trust checks of a module's source concern only the plans that use the module. Each
        // of those repeats them, so this checker's record is discarded.
        for source in mount::git_sources(&catalog, &mut settings.trust_checker()) {
            self.locator.add_git_source(source);
        }
        let (git_sources, trust_checks) = self.locator.finish();
        catalog.git_sources = git_sources;
        catalog.trust_checks = settings.trust_checks.clone();
        catalog.trust_checks.extend(trust_checks);

        let log = self.scanner.into_log();
        let ignored = &settings.ignored_codes;
        catalog.problems = settings.diagnostics.clone();
        catalog.problems.extend(log.problems);
        catalog
            .problems
            .retain(|problem| problem.is_error() || !ignored.contains(&problem.code));
        catalog.scanned_dirs = log.scanned_dirs;
        catalog.probed_paths = log.probed_paths;
        catalog
    }
}

/// Gives the skill at `path` another description, both as it is listed and as a model gets it.
fn reword(skills: &mut [Entry<Skill>], path: &Path, description: &str) {
    for entry in skills.iter_mut().filter(|it| *it.origin.path == *path) {
        let mut listing = entry.listing.clone();
        let mut skill = Skill::clone(entry.parsed());
        listing.description = description.to_owned();
        skill.description = description.to_owned();
        *entry = Entry::new(listing, Arc::new(skill));
    }
}

fn commands_as_skills(prompts: &Index<Prompt>) -> Vec<Entry<Skill>> {
    let mut commands = Vec::new();
    for prompt in &prompts.entries {
        if let Some(command) = &prompt.parsed().command {
            let skill = Skill {
                name: prompt.name.clone(),
                ..Skill::clone(command)
            };
            commands.push(Entry::new(prompt.listing.clone(), Arc::new(skill)));
        }
    }
    commands
}
