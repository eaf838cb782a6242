//! Decides which skill an eval file or a case is about.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::{Catalog, Collection};
use crate::definition::Source;
use crate::environment::Environment;
use crate::eval::case::{SkillFile, Subject};
use crate::trial::{origin_of, same_name};
use crate::{dialect, disk};

/// All skills that an eval file could be about.
pub struct Skills<'a> {
    env: &'a Environment,
    collections: &'a [Arc<Collection>],
    /// The project's first, and the bundled ones last.
    all: Vec<Candidate>,
    /// The subject of each single skill that has been asked for, by its file.
    subjects: RefCell<HashMap<Arc<Path>, Arc<Subject>>>,
}

struct Candidate {
    file: SkillFile,
    is_in_project: bool,
    /// Whether a trial's catalog finds the skill without being told where it is.
    is_found_by_trials: bool,
}

impl<'a> Skills<'a> {
    /// `scanned` has the `SKILL.md` files that a scan found, in the catalog or not.
    pub fn new(scanned: &BTreeSet<PathBuf>, catalog: &'a Catalog) -> Self {
        let env = catalog.env();
        let mut all = Vec::new();
        let mut listed = BTreeSet::new();
        for listing in catalog.skills.listings() {
            listed.insert(&*listing.origin.path);
            all.push(Candidate {
                file: SkillFile {
                    name: listing.name.clone(),
                    origin: listing.origin.clone(),
                },
                is_in_project: listing.origin.path.starts_with(&env.project),
                is_found_by_trials: matches!(
                    listing.source,
                    Source::Project | Source::ProjectCollection | Source::Remote | Source::Bundled
                ),
            });
        }
        for path in scanned
            .iter()
            .filter(|path| !listed.contains(path.as_path()))
        {
            let origin = origin_of(path, env);
            let text = disk::read_text(&origin).unwrap_or_default();
            let name = dialect::skill(&text, &origin).value.name;
            all.push(Candidate {
                is_in_project: path.starts_with(&env.project),
                file: SkillFile { name, origin },
                is_found_by_trials: false,
            });
        }
        all.sort_by_key(|skill| (!skill.is_in_project, disk::is_bundled(skill.file.folder())));
        Self {
            env,
            collections: &catalog.collections,
            all,
            subjects: RefCell::default(),
        }
    }

    pub fn env(&self) -> &Environment {
        self.env
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|skill| skill.file.name.as_str())
    }

    /// Returns the skill of this name, or else in a folder of this name. Of several, it is the one
    /// that is nearest to the file `near`.
    pub fn named(&self, name: &str, near: Option<&Path>) -> Option<&SkillFile> {
        let shared_depth = |skill: &SkillFile| {
            let parts = skill.folder().iter().zip(near.unwrap_or(Path::new("")));
            parts.take_while(|(left, right)| left == right).count()
        };
        let by_name = self.files().filter(|skill| same_name(&skill.name, name));
        let by_folder = self.files().filter(|skill| skill.folder().ends_with(name));
        let mut candidates: Vec<_> = by_name.chain(by_folder).collect();
        candidates.sort_by_key(|skill| std::cmp::Reverse(shared_depth(skill)));
        candidates.first().copied()
    }

    /// Returns the innermost skill whose folder holds `path`.
    pub fn holder(&self, path: &Path) -> Option<&SkillFile> {
        let holders = self
            .files()
            .filter(|skill| path.starts_with(skill.folder()));
        holders.max_by_key(|skill| skill.folder().iter().count())
    }

    /// Returns the skill that a file belongs to: the one that it names, else the one whose folder
    /// holds it or that its folder is named after, else the project's only one.
    pub fn owner(&self, declared: Option<&str>, path: &Path) -> Option<&SkillFile> {
        let mut project = self.of_project();
        let only = match (project.next(), project.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        };
        let by_folder = || {
            let name = path.parent()?.file_name()?.to_str()?;
            let skill = self.named(name, Some(path))?;
            skill
                .folder()
                .starts_with(&self.env.project)
                .then_some(skill)
        };
        // A repository that is a skill holds everything, so a folder's name says more.
        let holder = self.holder(path);
        let inner_holder = holder.filter(|skill| skill.folder() != self.env.project);
        declared
            .and_then(|name| self.named(name, Some(path)))
            .or(inner_holder)
            .or_else(by_folder)
            .or(holder)
            .or(only)
    }

    /// Returns the name and the skills of the innermost plugin or bundle that holds `path`.
    pub fn plugin_of(&self, path: &Path) -> Option<(String, Vec<&SkillFile>)> {
        let mut folders = path
            .ancestors()
            .skip(1)
            .take_while(|dir| *dir != self.env.home);
        let (dir, name) = folders.find_map(|dir| Some((dir, self.plugin_name(dir)?)))?;
        let skills = self.files().filter(|skill| skill.folder().starts_with(dir));
        Some((name, skills.collect()))
    }

    /// Returns the name of the plugin or bundle in `dir`, if there is one.
    fn plugin_name(&self, dir: &Path) -> Option<String> {
        if let Some(loaded) = self.collections.iter().find(|loaded| loaded.dir == dir) {
            return Some(loaded.name().to_owned());
        }
        if disk::is_file(&dir.join(dialect::PLUGINS.manifest)) {
            return Some(dir.file_name()?.to_string_lossy().into_owned());
        }
        let bundle = Collection::project(dir, self.env.project_owner())?;
        Some(bundle.name().to_owned())
    }

    pub fn subject(&self, skill: &SkillFile) -> Arc<Subject> {
        let mut subjects = self.subjects.borrow_mut();
        let subject = subjects.entry(skill.origin.path.clone());
        subject
            .or_insert_with(|| self.group(Some(skill.name.clone()), &[skill]))
            .clone()
    }

    /// Returns the subject that is made of several skills.
    pub fn group(&self, name: Option<String>, skills: &[&SkillFile]) -> Arc<Subject> {
        let mut subject = Subject {
            name,
            skills: skills.iter().copied().cloned().collect(),
            neighbours: Vec::new(),
            namesakes: Vec::new(),
        };
        for other in self
            .all
            .iter()
            .filter(|other| !skills.contains(&&other.file))
        {
            let path = other.file.origin.path.to_path_buf();
            let parent = other.file.folder().parent();
            if subject.includes(&other.file.name) {
                subject.namesakes.push(path);
            } else if !other.is_found_by_trials
                && skills.iter().any(|skill| skill.folder().parent() == parent)
            {
                subject.neighbours.push(path);
            }
        }
        Arc::new(subject)
    }

    fn of_project(&self) -> impl Iterator<Item = &SkillFile> {
        let in_project = self.all.iter().filter(|skill| skill.is_in_project);
        in_project.map(|skill| &skill.file)
    }

    fn files(&self) -> impl Iterator<Item = &SkillFile> {
        self.all.iter().map(|skill| &skill.file)
    }
}
