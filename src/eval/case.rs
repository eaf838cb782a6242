//! What eval files hold, whatever their shape.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::grade::Check;
use crate::catalog::Catalog;
use crate::definition::{Origin, Script, TrustItem, TrustKind, named};
use crate::disk;
use crate::environment::Environment;
use crate::trial::{fingerprint, same_name};

named! {
    /// What a case tests.
    Kind { Case = "case", Trigger = "trigger", Scenario = "scenario" }
}

/// A task with checks, or a trigger query.
#[derive(Debug, Clone)]
pub struct Case {
    /// Unique among the file's cases of the same kind.
    pub id: String,
    pub prompt: String,
    pub subject: Arc<Subject>,
    pub file: Arc<EvalFile>,
    pub(super) test: Test,
}

#[derive(Debug, Clone)]
pub(super) enum Test {
    Trigger { should_trigger: bool },
    Task(Arc<Task>),
}

/// What a task starts with, and what must come of it.
#[derive(Debug, Default)]
pub(super) struct Task {
    pub checks: Vec<Check>,
    pub inputs: Vec<Input>,
    /// A script that fills the project before the agent starts.
    pub scaffold: Option<PathBuf>,
    /// What the agent is told before the prompt.
    pub context: Option<String>,
    pub variables: BTreeMap<String, String>,
    pub max_turns: Option<u32>,
    pub timeout: Option<Duration>,
    /// How many trials a row has, unless the user says.
    pub runs: Option<usize>,
    /// The replies of the scripted model, by variant.
    pub script: Option<Script>,
}

/// A file or a folder that is put into a trial's project.
#[derive(Debug)]
pub(super) struct Input {
    /// The path as the case gives it.
    pub path: PathBuf,
    pub source: InputSource,
    pub origin: Origin,
}

#[derive(Debug)]
pub(super) enum InputSource {
    Copy(PathBuf),
    Text(String),
    /// It cannot be had, for this reason. The case is listed, and is an error when it is run.
    Unavailable(String),
}

/// An eval file, or the main file of a plugin case.
#[derive(Debug)]
pub struct EvalFile {
    pub origin: Origin,
    /// The file itself, or the folder of a plugin case.
    pub extent: PathBuf,
    /// What must be trusted before the file's cases run.
    pub trust_item: TrustItem,
}

/// The skills that a case is about. Mostly that is one.
///
/// A plugin's case may be about all the skills of its plugin. A query that no skill should answer,
/// in a set for several skills, is about all of those, and has no name.
#[derive(Debug)]
pub struct Subject {
    pub name: Option<String>,
    pub skills: Vec<SkillFile>,
    /// The skills beside these that the usual folders do not hold.
    pub(super) neighbours: Vec<PathBuf>,
    /// The other files that have the name of one of these skills.
    pub(super) namesakes: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SkillFile {
    pub name: String,
    /// The skill's `SKILL.md`.
    pub origin: Origin,
}

impl Case {
    pub fn kind(&self) -> Kind {
        match self.test {
            Test::Trigger { .. } => Kind::Trigger,
            Test::Task(_) => Kind::Case,
        }
    }

    /// Returns whether a trigger query should load the skill, or `None` for a task.
    pub fn should_trigger(&self) -> Option<bool> {
        match self.test {
            Test::Trigger { should_trigger } => Some(should_trigger),
            Test::Task(_) => None,
        }
    }

    /// Returns the text of each check. A trigger query has none.
    pub fn checks(&self) -> Vec<String> {
        let checks = self.task().into_iter().flat_map(|task| &task.checks);
        checks.map(|check| check.text.clone()).collect()
    }

    /// Returns whether the case tests the skill whose `SKILL.md` is at `path`.
    pub fn is_about(&self, path: &Path) -> bool {
        let mut skills = self.subject.skills.iter();
        skills.any(|skill| *skill.origin.path == *path)
    }

    /// Returns the files and folders on which the case's result depends.
    pub(super) fn sources(&self) -> Vec<&Path> {
        let mut paths = vec![self.file.extent.as_path()];
        paths.extend(self.subject.skills.iter().map(SkillFile::folder));
        for input in self.task().iter().flat_map(|task| &task.inputs) {
            if let InputSource::Copy(path) = &input.source {
                paths.push(path);
            }
        }
        paths
    }

    pub(super) fn task(&self) -> Option<&Task> {
        match &self.test {
            Test::Task(task) => Some(task),
            Test::Trigger { .. } => None,
        }
    }
}

impl EvalFile {
    /// Describes the file at `origin`. Trust in it also ends when `scaffold` or a script of one of
    /// `skills` changes, since a case runs those unasked.
    pub(super) fn new(
        origin: Origin,
        extent: &Path,
        skills: &[&SkillFile],
        scaffold: Option<&Path>,
        env: &Environment,
    ) -> Arc<Self> {
        let text = format!(
            "{} ({})",
            env.display_path(extent),
            fingerprint(extent, &env.project)
        );
        let mut trust_item = TrustItem::new(TrustKind::Eval, text, &origin);
        let scripts = skills.iter().map(|skill| skill.folder().join("scripts"));
        for path in scripts.chain(scaffold.map(Path::to_owned)) {
            if disk::stamp(&path).is_some() {
                let shown = PathBuf::from(env.display_path(&path));
                trust_item
                    .files
                    .push((shown, fingerprint(&path, &env.project)));
            }
        }
        Arc::new(Self {
            origin,
            extent: extent.to_owned(),
            trust_item,
        })
    }

    pub fn is_trusted(&self, catalog: &Catalog) -> bool {
        let mut checker = catalog.settings.trust_checker();
        checker.is_item_trusted(self.trust_item.clone())
    }
}

impl Subject {
    /// Returns whether a skill that a run loaded under `name` is one of these.
    pub fn includes(&self, name: &str) -> bool {
        self.skills.iter().any(|skill| same_name(&skill.name, name))
    }
}

impl SkillFile {
    pub fn folder(&self) -> &Path {
        self.origin.dir()
    }
}
