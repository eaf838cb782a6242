//! Finds a project's eval files, and reads them into cases.
//!
//! `scan` finds the files and the skills, also outside the usual folders. `list` reads lists of
//! cases or of trigger queries, and `checks` what such a case expects. `plugin` and `grader` read
//! Claude Code's plugin cases. `skills` decides which skill a case is about.
//!
//! Reading never fails as a whole. What is not understood is an error about its own file.

mod checks;
mod grader;
mod list;
mod plugin;
mod scan;
mod skills;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

pub use list::{QueryList, is_trigger_set};
use scan::{Found, Scan};
use serde::{Deserialize, Serialize};
use skills::Skills;

use super::case::{Case, EvalFile, InputSource, Kind};
use crate::catalog::Catalog;
use crate::definition::{Code, Diagnostic, Origin, Owner, normalize};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::text::suggest;
use crate::trial::origin_of;

/// The cases of some eval files, and what is wrong with those files.
#[derive(Debug, Clone, Default)]
pub struct Evals {
    cases: Vec<Arc<Case>>,
    problems: Vec<Problem>,
    /// Whether any skill was found beside the files.
    has_skills: bool,
}

/// A file or a case that could not be read.
#[derive(Debug, Clone)]
pub struct Problem {
    pub diagnostic: Diagnostic,
    /// The `SKILL.md` of the skill in whose folder the file is, or that it is named after.
    pub skill: Option<Arc<Path>>,
    /// What the file would hold, going by its name.
    pub kind: Kind,
}

/// Why a file could not be run, as a result stores it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileError {
    pub file: String,
    pub message: String,
}

/// What was read from one file.
#[derive(Default)]
struct Contents {
    cases: Vec<Case>,
    errors: Vec<Diagnostic>,
}

impl Evals {
    /// Reads all of the project's eval files. This blocks.
    pub fn of_project(catalog: &Catalog) -> Self {
        let scan = Scan::of_project(catalog);
        Self::read(&scan, catalog)
    }

    /// Reads the eval files of the project, and those in the folders of all other skills of the
    /// catalog, such as the user's and the bundled ones. This blocks.
    pub fn of_catalog(catalog: &Catalog) -> Self {
        let mut scan = Scan::of_project(catalog);
        for skill in catalog.skills.listings() {
            scan.add_skill(&skill.origin.path);
        }
        Self::read(&scan, catalog)
    }

    /// Reads what `targets` name, each a skill, a file or a folder. With none, reads the project's.
    pub fn select(targets: &[String], catalog: &Catalog) -> Result<Self> {
        if targets.is_empty() {
            return Ok(Self::of_project(catalog));
        }
        let mut scan = Scan::of_project(catalog);
        let known = Skills::new(&scan.skills, catalog);
        let mut skill_files = Vec::new();
        let mut paths = Vec::new();
        for target in targets {
            let path = normalize(&catalog.env().cwd.join(target));
            if !target.contains('/')
                && let Some(skill) = known.named(target, None)
            {
                scan.add_skill(&skill.origin.path);
                skill_files.push(skill.origin.path.to_path_buf());
            } else if path.exists() {
                paths.push(scan.add_path(&path, catalog.env()));
            } else {
                let fallback = "`greenroom eval --list` shows what there is";
                let message = format!("there is no skill, file or folder `{target}`");
                return Err(Error::new(message).hint(suggest(target, known.names(), fallback)));
            }
        }
        // A skill's folder stands for the skill, whose evals may be elsewhere.
        for path in &paths {
            let inside = scan.skills.iter().filter(|file| file.starts_with(path));
            skill_files.extend(inside.cloned());
        }

        let mut evals = Self::read(&scan, catalog);
        let is_named = |file: &Path| paths.iter().any(|path| file.starts_with(path));
        evals.cases.retain(|case| {
            is_named(&case.file.origin.path) || skill_files.iter().any(|file| case.is_about(file))
        });
        evals.problems.retain(|problem| {
            let skill = problem.skill.as_deref();
            is_named(&problem.diagnostic.path)
                || skill_files.iter().any(|file| Some(&**file) == skill)
        });
        Ok(evals)
    }

    pub fn cases(&self) -> &[Arc<Case>] {
        &self.cases
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub fn is_empty(&self) -> bool {
        self.cases.is_empty() && self.problems.is_empty()
    }

    /// Returns the part that is about the skill whose `SKILL.md` is at `path`.
    pub fn of_skill(&self, path: &Path) -> Self {
        let mut evals = self.clone();
        evals.cases.retain(|case| case.is_about(path));
        evals
            .problems
            .retain(|problem| problem.skill.as_deref() == Some(path));
        evals
    }

    /// Returns the part that is in one file.
    pub fn of_file(&self, path: &Path) -> Self {
        let mut evals = self.clone();
        evals.cases.retain(|case| *case.file.origin.path == *path);
        evals
            .problems
            .retain(|problem| *problem.diagnostic.path == *path);
        evals
    }

    /// Leaves out all but the tasks, or all but the trigger queries.
    pub fn only(mut self, kind: Kind) -> Self {
        self.cases.retain(|case| case.kind() == kind);
        self.problems.retain(|problem| problem.kind == kind);
        self
    }

    /// Returns the files that have cases, each once.
    pub fn files(&self) -> Vec<&Arc<EvalFile>> {
        let mut seen = HashSet::new();
        let files = self.cases.iter().map(|case| &case.file);
        files
            .filter(|file| seen.insert(&file.origin.path))
            .collect()
    }

    /// Returns what could not be read.
    pub fn errors(&self, env: &Environment) -> Vec<FileError> {
        let problems = self.problems.iter();
        problems
            .map(|problem| FileError::of(&problem.diagnostic, env))
            .collect()
    }

    /// Returns what `check` reports: what could not be read, and the inputs that are missing.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut diagnostics = Vec::new();
        // Without a skill, files of these names are likely some other tool's.
        if !self.has_skills && self.cases.is_empty() {
            return diagnostics;
        }
        for problem in &self.problems {
            diagnostics.push(Diagnostic {
                code: Code::BadEval,
                ..problem.diagnostic.clone()
            });
        }
        let tasks = self.cases.iter().filter_map(|case| case.task());
        for input in tasks.flat_map(|task| &task.inputs) {
            if let InputSource::Unavailable(message) = &input.source {
                let hint = "give a path that starts at the skill, or at `evals/`";
                diagnostics.push(Diagnostic::new(Code::BadEval, &input.origin, message, hint));
            }
        }
        diagnostics
    }

    fn read(scan: &Scan, catalog: &Catalog) -> Self {
        let mut evals = Self {
            has_skills: !scan.skills.is_empty(),
            ..Self::default()
        };
        if scan.files.is_empty() {
            return evals;
        }
        let skills = &Skills::new(&scan.skills, catalog);
        for found in &scan.files {
            let (path, contents) = match found {
                Found::List(path) => (path, list::read(path, skills)),
                Found::PluginCase(folder) => (folder, plugin::read(folder, skills)),
            };
            let contents = contents.unwrap_or_else(|error| Contents {
                cases: Vec::new(),
                errors: vec![error],
            });
            evals.cases.extend(contents.cases.into_iter().map(Arc::new));
            for diagnostic in contents.errors {
                evals.problems.push(Problem {
                    diagnostic,
                    skill: skills
                        .owner(None, path)
                        .map(|skill| skill.origin.path.clone()),
                    kind: if list::is_trigger_set(path) {
                        Kind::Trigger
                    } else {
                        Kind::Case
                    },
                });
            }
        }
        evals.cases.sort_by_key(|case| case.kind());
        evals
    }
}

impl FileError {
    pub fn new(path: &Path, error: &Error, env: &Environment) -> Self {
        Self {
            file: env.display_path(path),
            message: error.message_with_hint(),
        }
    }

    fn of(diagnostic: &Diagnostic, env: &Environment) -> Self {
        let Diagnostic {
            line,
            message,
            hint,
            ..
        } = diagnostic;
        let error = Error::new(format!("line {line}: {message}")).hint(hint);
        Self::new(&diagnostic.path, &error, env)
    }
}

/// Returns the origin of an eval file. One in a skill from a git source is that source's.
fn origin_in(path: &Path, skills: &Skills) -> Origin {
    match skills.holder(path) {
        Some(skill) if matches!(skill.origin.owner, Owner::Remote(_)) => {
            Origin::new(path, skill.origin.owner.clone())
        }
        _ => origin_of(path, skills.env()),
    }
}

fn bad_eval(origin: &Origin, message: impl Into<String>, hint: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Code::BadEval, origin, message, hint)
}
