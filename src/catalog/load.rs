//! Builds a snapshot: roots to files, files to entries. Only a file whose stamp has changed is read again.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::collection::{MANIFESTS, PLUGIN_MANIFEST};
use super::read::{Loadable, Read, entry, read_custom_tool, read_missing};
use super::roots::Root;
use super::scan::{Found, Scanner};
use super::{Catalog, Collection, Entry, GitSource, Shelf};
use crate::definition::*;
use crate::dialect::Parsed;
use crate::disk::{self, Stamp};
use crate::settings::{Environment, Settings, Vetter};

/// What the last snapshot read, and what a caller has added to those found.
#[derive(Default)]
pub struct Memory {
    agents: Cache<Agent>,
    skills: Cache<Skill>,
    prompts: Cache<Prompt>,
    instructions: Cache<Instruction>,
    profiles: Cache<Profile>,
    pub strays: Vec<(Kind, PathBuf)>,
    pub defined: Vec<Arc<Agent>>,
}

type Cache<T> = HashMap<PathBuf, (Option<Stamp>, Owner, Read<T>)>;

pub struct Loader<'a> {
    pub env: &'a Environment,
    pub settings: &'a Settings,
    vetter: Vetter<'a>,
    scanner: Scanner,
    sought: BTreeSet<PathBuf>,
    sources: Vec<GitSource>,
    /// The collections in which strays lie, the innermost first.
    around_strays: Vec<Arc<Collection>>,
}

pub fn load(settings: Arc<Settings>, memory: &mut Memory) -> Catalog {
    let mut loader = Loader {
        env: &settings.env,
        settings: &settings,
        vetter: settings.vetter(),
        scanner: Scanner::default(),
        sought: settings.files.iter().cloned().collect(),
        sources: Vec::new(),
        around_strays: Vec::new(),
    };
    let collections = loader.collections(&memory.strays);
    let roots = loader.with_strays(
        loader.profile_roots(&collections),
        &memory.strays,
        &[Kind::Profile, Kind::Bundle],
    );
    let mut catalog = Catalog {
        settings: settings.clone(),
        agents: Shelf::empty(Kind::Agent),
        skills: Shelf::empty(Kind::Skill),
        prompts: Shelf::empty(Kind::Prompt),
        instructions: Shelf::empty(Kind::Instructions),
        profiles: loader.shelf(roots, Vec::new(), &mut memory.profiles),
        tools: loader.custom_tools(),
        collections,
        layers: Ok(Vec::new()),
        sources: Vec::new(),
        problems: Vec::new(),
        vetted: Vec::new(),
        scanned: BTreeSet::new(),
        sought: BTreeSet::new(),
    };

    let chain = catalog.active_chain(&mut loader.vetter);
    loader.sources.extend(chain.sources.iter().cloned());
    loader.sought.extend(
        chain
            .layers
            .iter()
            .map(|layer| layer.agent.origin.path.to_path_buf()),
    );
    // The other gaps are findings of the profiles in which they stand.
    let is_choice = |gap: &&Diagnostic| {
        settings
            .profile
            .as_ref()
            .is_some_and(|name| name.origin.path == gap.path)
    };
    loader
        .scanner
        .problems
        .extend(chain.gaps.iter().filter(is_choice).cloned());
    let before_bundled = catalog.collections.len() - 1;
    catalog.collections.splice(
        before_bundled..before_bundled,
        chain.collections.iter().cloned(),
    );
    catalog.layers = chain.ensure_valid().map(|()| chain.layers.clone());

    let (mut roots, after) = loader.agent_roots(&chain.layers, &catalog.collections);
    let inline = memory.defined.iter().chain(
        chain
            .layers
            .iter()
            .rev()
            .flat_map(|layer| &layer.inline_agents),
    );
    let inline = inline
        .map(|agent| (roots.len(), agent.clone()))
        .collect::<Vec<_>>();
    roots.push(Root::new(PathBuf::new(), Source::Inline, Owner::User, None));
    roots.extend(after);
    catalog.agents = loader.shelf(
        loader.with_strays(roots, &memory.strays, &[Kind::Agent]),
        inline,
        &mut memory.agents,
    );
    let roots = loader.skill_roots(&chain.layers, &catalog.collections);
    catalog.skills = loader.shelf(
        loader.with_strays(roots, &memory.strays, &[Kind::Skill]),
        Vec::new(),
        &mut memory.skills,
    );
    let roots = loader.with_strays(loader.prompt_roots(), &memory.strays, &[Kind::Prompt]);
    catalog.prompts = loader.shelf(roots, Vec::new(), &mut memory.prompts);
    let roots = loader.with_strays(
        loader.instruction_roots(),
        &memory.strays,
        &[Kind::Instructions],
    );
    catalog.instructions = loader.shelf(roots, Vec::new(), &mut memory.instructions);

    loader.report_missing_folders();
    // These concern only the plans that have the module, and each of those vets its own.
    loader
        .sources
        .extend(catalog.module_sources(&mut settings.vetter()));
    for source in loader.sources {
        if !catalog
            .sources
            .iter()
            .any(|known| known.is_same_checkout(&source))
        {
            catalog.sources.push(source);
        }
    }
    catalog.problems = settings
        .diagnostics
        .iter()
        .cloned()
        .chain(loader.scanner.problems)
        .collect();
    catalog
        .problems
        .retain(|found| found.is_error() || !settings.ignored_codes.contains(&found.code));
    catalog.vetted = settings
        .vetted
        .iter()
        .cloned()
        .chain(loader.vetter.seen)
        .collect();
    (catalog.scanned, catalog.sought) = (loader.scanner.scanned, loader.sought);
    catalog
}

impl Loader<'_> {
    /// Where a folder or a git source that a file names is, if it may be used and is there.
    pub(super) fn locate(&mut self, named: &Located<String>) -> Option<(PathBuf, Owner)> {
        if !GitSource::is_meant(&named.value) {
            let path = self.path_of(named);
            return self
                .vetter
                .admits_path(&path, &named.origin)
                .then(|| (path, named.origin.owner.clone()));
        }
        let source = GitSource::vetted(named, &mut self.vetter)
            .map_err(|problem| self.scanner.problems.push(problem))
            .ok()??;
        self.sought.insert(source.cache(self.env));
        self.sources.push(source.clone());
        let fetched = source.fetched(self.env);
        if let Some((folder, _)) = fetched.as_ref().filter(|(folder, _)| !folder.exists()) {
            let message = format!(
                "{source} has no `{}`",
                folder
                    .strip_prefix(source.cache(self.env))
                    .unwrap_or(folder)
                    .display()
            );
            self.scanner.problems.push(Diagnostic::new(
                Code::SourceRefused,
                &named.origin,
                message,
                "correct `#subdirectory=`",
            ));
        } else if fetched.is_none() {
            let message = format!("{source} is not fetched yet");
            self.scanner.problems.push(Diagnostic::new(
                Code::NotInstalled,
                &named.origin,
                message,
                "run `greenroom skills update`",
            ));
        }
        fetched
    }

    fn collections(&mut self, strays: &[(Kind, PathBuf)]) -> Vec<Arc<Collection>> {
        let (env, owner) = (self.env, self.env.project_owner());
        let mut found: Vec<_> = Collection::project(&env.project, owner.clone())
            .into_iter()
            .collect();
        self.sought.extend(
            MANIFESTS
                .iter()
                .chain([&PLUGIN_MANIFEST])
                .map(|name| env.project.join(name)),
        );
        let places = [
            (
                env.project.join(".amplifier/collections"),
                Source::ProjectCollection,
                owner.clone(),
                Dialect::Amplifier,
            ),
            (
                env.project.join("plugins"),
                Source::ProjectCollection,
                owner,
                Dialect::Claude,
            ),
            (
                env.home.join(".amplifier/collections"),
                Source::UserCollection,
                Owner::User,
                Dialect::Amplifier,
            ),
        ];
        for (place, source, owner, dialect) in
            places
                .into_iter()
                .take(if env.flags.isolated { 2 } else { 3 })
        {
            let folders = disk::children(&place)
                .into_iter()
                .filter(|child| child.is_folder);
            found
                .extend(folders.map(|child| {
                    Collection::at(&child.path, source, owner.clone(), Some(dialect))
                }));
            self.sought.insert(place.clone());
            self.scanner
                .scanned
                .extend(disk::is_folder(&place).then_some(place));
        }
        for (path, owner) in self
            .settings
            .bundles
            .iter()
            .filter_map(|named| self.locate(named))
            .collect::<Vec<_>>()
        {
            let folder = if disk::is_folder(&path) {
                &path
            } else {
                path.parent().unwrap_or(&path)
            };
            let source = if owner == Owner::Project {
                Source::ProjectCollection
            } else {
                Source::UserCollection
            };
            found.push(Collection::at(
                folder,
                source,
                owner,
                Some(Dialect::Amplifier),
            ));
        }
        let above: BTreeSet<_> = strays
            .iter()
            .flat_map(|(_, path)| path.ancestors().skip(1).take(4))
            .collect();
        let unknown = above
            .into_iter()
            .rev()
            .filter(|folder| found.iter().all(|known| known.folder != *folder));
        self.around_strays = unknown
            .filter_map(|folder| Collection::project(folder, self.stray(folder).owner))
            .map(Arc::new)
            .collect();
        let found = found
            .into_iter()
            .map(Arc::new)
            .chain(self.around_strays.iter().cloned());
        found.chain([Arc::new(Collection::bundled())]).collect()
    }

    /// A slip in a flag or a setting would otherwise swap in another definition of the same name, unannounced.
    fn report_missing_folders(&mut self) {
        let (env, settings) = (self.env, self.settings);
        let flags = [
            ("--agents-dir", &env.flags.agent_dirs),
            ("--skills-dir", &env.flags.skill_dirs),
        ];
        let flagged: Vec<_> = flags
            .into_iter()
            .flat_map(|(flag, dirs)| dirs.iter().map(move |dir| env.flag(flag, dir)))
            .collect();
        let named = flagged
            .iter()
            .chain(&settings.agent_dirs)
            .chain(&settings.skill_dirs)
            .chain(&settings.bundles);
        for named in named.filter(|named| !GitSource::is_meant(&named.value)) {
            if disk::stamp(&self.path_of(named)).is_none() {
                let (message, hint) = (
                    format!("the folder {} does not exist", named.value),
                    "create it, or correct the path",
                );
                self.scanner.problems.push(Diagnostic::new(
                    Code::MissingFolder,
                    &named.origin,
                    message,
                    hint,
                ));
            }
        }
    }

    fn path_of(&self, named: &Located<String>) -> PathBuf {
        self.settings.path_of(
            &named
                .origin
                .holding(named.value.trim_start_matches("file://").to_owned()),
        )
    }

    fn custom_tools(&mut self) -> Vec<CustomTool> {
        let mut tools: Vec<CustomTool> = Vec::new();
        for root in self.tool_roots() {
            for child in disk::children(&root.path)
                .into_iter()
                .filter(|child| child.is_folder)
            {
                let origin = Origin::new(child.path.join("tool.yaml"), root.owner.clone());
                self.sought.insert(origin.path.to_path_buf());
                match disk::is_file(&origin.path).then(|| read_custom_tool(&origin)) {
                    Some(Ok(tool)) if tools.iter().all(|known| known.name != tool.name) => {
                        tools.push(tool)
                    }
                    Some(Err(problem)) => self.scanner.problems.push(problem),
                    _ => {}
                }
            }
            self.scanner
                .scanned
                .extend(disk::is_folder(&root.path).then(|| root.path.clone()));
            self.sought.insert(root.path);
        }
        tools
    }

    fn with_strays(
        &self,
        mut roots: Vec<Root>,
        strays: &[(Kind, PathBuf)],
        kinds: &[Kind],
    ) -> Vec<Root> {
        let at = roots
            .iter()
            .position(|root| root.source == Source::Bundled)
            .unwrap_or(roots.len());
        let root = |(_, path): &(Kind, PathBuf)| Root {
            collection: self
                .around_strays
                .iter()
                .find(|own| path.starts_with(&own.folder))
                .cloned(),
            ..self.stray(path)
        };
        roots.splice(
            at..at,
            strays
                .iter()
                .filter(|(kind, _)| kinds.contains(kind))
                .map(root),
        );
        roots
    }

    /// `inline` holds definitions that have no file of their own, each with the index of its root.
    fn shelf<T: Loadable>(
        &mut self,
        roots: Vec<Root>,
        inline: Vec<(usize, Arc<T>)>,
        cache: &mut Cache<T>,
    ) -> Shelf<T> {
        let (mut old, mut entries) = (std::mem::take(cache), Vec::new());
        for (index, root) in roots.iter().enumerate() {
            for (_, value) in inline.iter().filter(|(at, _)| *at == index) {
                let found = Found {
                    path: PathBuf::new(),
                    stamp: None,
                    link: None,
                };
                entries.push(entry(
                    Parsed {
                        value: value.clone(),
                        diagnostics: Vec::new(),
                    },
                    &found,
                    root,
                    index,
                ));
            }
            if root.source == Source::Inline {
                continue;
            }
            self.sought.insert(root.path.clone());
            let mut files = self.scanner.files(&root.path, T::KIND);
            if root.overrides.is_some() {
                files = vec![Found {
                    path: root.path.clone(),
                    stamp: disk::stamp(&root.path),
                    link: None,
                }];
            }
            if files.is_empty() {
                continue;
            }
            let mut known = |found: &Found| {
                old.remove(&found.path)
                    .filter(|(stamp, owner, _)| *stamp == found.stamp && *owner == root.owner)
            };
            let mut work: Vec<_> = files
                .iter()
                .map(|found| (found, known(found).map(|(.., read)| read)))
                .collect();
            read_missing(&mut work, root);
            let (real_root, boundary) = (disk::resolve(&root.path), self.boundary(root));
            for (found, read) in work {
                let read = read.unwrap_or_default();
                for parsed in &read {
                    let mut entry = entry(parsed.clone(), found, root, index);
                    entry.listing.target = (found.link.is_some() || real_root != root.path)
                        .then(|| disk::resolve(&found.path));
                    self.confine(&mut entry, found, root, &boundary);
                    entries.push(entry);
                }
                cache.insert(found.path.clone(), (found.stamp, root.owner.clone(), read));
            }
        }
        Shelf::new(T::KIND, roots, entries, &self.settings.ignored_codes)
    }

    /// The root's repository, or the root itself where there is none.
    fn boundary(&self, root: &Root) -> Arc<Path> {
        let real = disk::resolve(&root.path);
        match &root.owner {
            Owner::Remote(remote) => remote.checkout.as_path().into(),
            Owner::Project if root.path.starts_with(&self.env.project) => {
                let mut above = self
                    .env
                    .project
                    .ancestors()
                    .take_while(|folder| !self.env.home.starts_with(folder));
                above
                    .find(|folder| folder.join(".git").exists())
                    .unwrap_or(&self.env.project)
                    .into()
            }
            _ => real
                .ancestors()
                .find(|folder| folder.join(".git").exists())
                .unwrap_or(&real)
                .into(),
        }
    }

    /// Breaks an entry that a link has led to where its owner has no say.
    fn confine<T: Loadable>(
        &mut self,
        entry: &mut Entry<T>,
        found: &Found,
        root: &Root,
        boundary: &Arc<Path>,
    ) {
        let users_own_link = root.owner == Owner::User
            && (root.is_stray
                || found
                    .link
                    .as_ref()
                    .is_some_and(|link| link.parent() == Some(&root.path)));
        let is_skill = T::KIND == Kind::Skill && root.source != Source::Bundled;
        entry.listing.boundary = (is_skill && !users_own_link).then(|| boundary.clone());
        let Some(target) = &entry.target else { return };
        let stays = match is_skill {
            true => {
                users_own_link || (target.starts_with(boundary) && secret_marker(target).is_none())
            }
            false => self.vetter.admits_path(&found.path, &entry.origin),
        };
        if !stays {
            let hint = if is_skill {
                "copy the skill in, or add its folder to `skills.dirs`"
            } else {
                "run `greenroom trust` to allow it"
            };
            let message = format!(
                "a link leads out of {} to {}",
                self.env.show(boundary),
                target.display()
            );
            entry.reject(Diagnostic::new(Code::Escapes, &entry.origin, message, hint));
        }
    }
}
