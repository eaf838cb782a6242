//! Finds the folders and git sources that settings and profiles name, as far as they are trusted.

use std::path::PathBuf;

use super::GitSource;
use super::scan::Scanner;
use crate::definition::{Code, Diagnostic, Located, Origin, Owner};
use crate::dialect::{DialectSpec, dialect_of_folder};
use crate::disk;
use crate::environment::Environment;
use crate::settings::Settings;
use crate::trust::{TrustCheck, TrustChecker};

/// Locates the sources of one load, and records the trust checks that it makes.
pub struct Locator<'a> {
    env: &'a Environment,
    settings: &'a Settings,
    checker: TrustChecker<'a>,
    /// The trusted git sources that were met, each checkout once.
    git_sources: Vec<GitSource>,
}

impl<'a> Locator<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            env: &settings.env,
            settings,
            checker: settings.trust_checker(),
            git_sources: Vec::new(),
        }
    }

    /// Returns the checker, for the load's other trust checks.
    pub fn checker(&mut self) -> &mut TrustChecker<'a> {
        &mut self.checker
    }

    /// Records a trusted git source, unless one with the same checkout was met before.
    pub fn add_git_source(&mut self, source: GitSource) {
        let mut earlier = self.git_sources.iter();
        if !earlier.any(|other| other.is_same_checkout(&source)) {
            self.git_sources.push(source);
        }
    }

    /// Returns the git sources that were met and the trust checks that were made.
    pub fn finish(self) -> (Vec<GitSource>, Vec<TrustCheck>) {
        (self.git_sources, self.checker.checks)
    }

    /// Returns the path and owner of a folder or git source that a file names. Returns `None` if
    /// it is not trusted, or is a source that has not been fetched.
    pub fn locate(
        &mut self,
        location: &Located<String>,
        scanner: &mut Scanner,
    ) -> Option<(PathBuf, Owner)> {
        if GitSource::is_address(&location.value) {
            return self.locate_git_source(location, scanner);
        }
        let path = self.local_path(location);
        if !self.checker.is_path_trusted(&path, &location.origin) {
            return None;
        }
        Some((path, location.origin.owner.clone()))
    }

    /// Like [`Self::locate`], for a folder of skills.
    pub fn locate_skill_dir(
        &mut self,
        dir: &Located<String>,
        scanner: &mut Scanner,
    ) -> Option<(PathBuf, Owner)> {
        let in_project = self.skill_dir_in_project(dir);
        self.locate(in_project.as_ref().unwrap_or(dir), scanner)
    }

    /// Returns the project's folder, if that is what one of the user's files means by `dir`. What
    /// it holds is the project's, and needs trust.
    fn skill_dir_in_project(&self, dir: &Located<String>) -> Option<Located<String>> {
        let file = &dir.origin;
        let is_relative = !dir.value.starts_with(['/', '~']) && !dir.value.contains(['@', ':']);
        if file.owner != Owner::User || !is_relative {
            return None;
        }
        let spec = DialectSpec::of(dialect_of_folder(&file.path)?);
        // A profile or a bundle may bring a folder of its own.
        let is_settings = self.settings.files.iter().any(|path| **path == *file.path);
        let is_beside_file = !is_settings && disk::is_folder(&self.local_path(dir));
        if !spec.files.skill_dirs_start_at_project || is_beside_file {
            return None;
        }
        let origin = Origin {
            owner: self.env.project_owner(),
            ..file.clone()
        };
        let path = self.env.project.join(&dir.value);
        Some(origin.locate(path.display().to_string()))
    }

    fn locate_git_source(
        &mut self,
        location: &Located<String>,
        scanner: &mut Scanner,
    ) -> Option<(PathBuf, Owner)> {
        let source = match GitSource::if_trusted(location, &mut self.checker) {
            Ok(source) => source?,
            Err(problem) => {
                scanner.report(problem);
                return None;
            }
        };
        let checkout = source.checkout_dir(self.env);
        scanner.probe(&checkout);
        self.add_git_source(source.clone());

        let Some((dir, owner)) = source.locate(self.env) else {
            let message = format!("{source} is not fetched yet");
            let hint = "run `greenroom skills update`";
            scanner.report(Diagnostic::new(
                Code::NotInstalled,
                &location.origin,
                message,
                hint,
            ));
            return None;
        };
        if !dir.exists() {
            let subdirectory = dir.strip_prefix(&checkout).unwrap_or(&dir);
            let message = format!("{source} has no `{}`", subdirectory.display());
            let hint = "correct `#subdirectory=`";
            scanner.report(Diagnostic::new(
                Code::SourceRefused,
                &location.origin,
                message,
                hint,
            ));
        }
        Some((dir, owner))
    }

    fn local_path(&self, location: &Located<String>) -> PathBuf {
        let path = location.value.trim_start_matches("file://").to_owned();
        self.settings.absolute_path(&location.origin.locate(path))
    }

    /// Reports the folders that flags or settings name and that do not exist. Such a typo would
    /// otherwise silently select another definition of the same name.
    pub fn report_missing_dirs(&self, scanner: &mut Scanner) {
        let mut dirs = Vec::new();
        for dir in &self.env.flags.agent_dirs {
            dirs.push(self.env.flag_value("--agents-dir", dir));
        }
        for dir in &self.env.flags.skill_dirs {
            dirs.push(self.env.flag_value("--skills-dir", dir));
        }
        dirs.extend_from_slice(&self.settings.agent_dirs);
        for dir in &self.settings.skill_dirs {
            // Not every project has the folder that the user's settings name for all of them.
            if self.skill_dir_in_project(dir).is_none() {
                dirs.push(dir.clone());
            }
        }
        dirs.extend_from_slice(&self.settings.bundles);

        for dir in dirs {
            if !GitSource::is_address(&dir.value) && disk::stamp(&self.local_path(&dir)).is_none() {
                let message = format!("the folder {} does not exist", dir.value);
                let hint = "create it, or correct the path";
                scanner.report(Diagnostic::new(
                    Code::MissingFolder,
                    &dir.origin,
                    message,
                    hint,
                ));
            }
        }
    }
}
