//! Lists the files that a tool keeps its settings in, and parses them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Settings;
use super::enclosing::EnclosingFolder;
use crate::definition::{Code, Diagnostic, Origin, Owner};
use crate::dialect::{Document, Node, Read, Scope, SettingsFiles};
use crate::disk;
use crate::environment::Environment;

/// Where a tool keeps its settings.
pub struct Locations {
    /// The absolute path of the user's file.
    pub user: Option<PathBuf>,
    /// The files that a project shares, relative to the project.
    pub project: &'static [&'static str],
    /// The user's own file for one project, relative to the project.
    pub local: Option<&'static str>,
}

/// A settings file, which may not exist.
pub struct SettingsFile<'a> {
    pub origin: Origin,
    /// The file's folder, if that encloses the project. Only restrictions apply from such a file.
    pub enclosing: Option<&'a EnclosingFolder>,
}

/// What came of reading a settings file.
pub enum Outcome {
    Applied,
    /// The file does not exist, or has been read before.
    Skipped,
    /// The file cannot be read or has an invalid value. The keys before that value were applied.
    Failed(Diagnostic),
}

impl Locations {
    /// Resolves the paths that a dialect gives.
    pub fn of(files: &SettingsFiles, env: &Environment) -> Self {
        Self {
            user: files.user.map(|path| env.path_in(Scope::User, path)),
            project: files.project,
            local: files.local,
        }
    }

    /// Returns the files in the order in which they apply: the user's, those of the `enclosing`
    /// folders, and the project's. A scenario is isolated from the user's and the local files.
    pub fn files<'a>(
        &self,
        env: &Environment,
        enclosing: &'a [EnclosingFolder],
    ) -> Vec<SettingsFile<'a>> {
        let mut files = Vec::new();
        let mut names = self.project.to_vec();
        if !env.flags.isolated {
            names.extend(self.local);
            if let Some(path) = &self.user {
                files.push(SettingsFile {
                    origin: Origin::new(path, Owner::User),
                    enclosing: None,
                });
            }
        }
        for folder in enclosing {
            for name in &names {
                files.push(SettingsFile {
                    origin: folder.file(name),
                    enclosing: Some(folder),
                });
            }
        }
        for name in &names {
            files.push(SettingsFile {
                origin: Origin::new(env.project.join(name), env.project_owner()),
                enclosing: None,
            });
        }
        files
    }
}

/// Parses a file and passes its top-level map to `apply`. This records the file in
/// `settings.files`, and a failure in `settings.diagnostics`.
pub fn read(
    settings: &mut Settings,
    file: &Origin,
    apply: impl FnOnce(&mut Settings, &Node) -> Read<()>,
) -> Outcome {
    if settings.files.iter().any(|path| **path == *file.path) {
        return Outcome::Skipped;
    }
    settings.files.push(file.path.to_path_buf());
    if !may_exist(&file.path) {
        return Outcome::Skipped;
    }
    match parse_and_apply(file, |root| apply(settings, root)) {
        Ok(()) => Outcome::Applied,
        Err(diagnostic) => {
            settings.diagnostics.push(diagnostic.clone());
            Outcome::Failed(diagnostic)
        }
    }
}

/// Like [`read`], for a file that may restrict every agent. If it fails, no run can start.
pub fn read_or_block_runs(
    settings: &mut Settings,
    file: &Origin,
    apply: impl FnOnce(&mut Settings, &Node) -> Read<()>,
) {
    if let Outcome::Failed(diagnostic) = read(settings, file, apply) {
        settings.fatal_error.get_or_insert(diagnostic);
    }
}

/// Returns whether there may be a file at `path`. A dangling link and a folder that may not be
/// searched count, so that they are reported instead of their restrictions being lost.
fn may_exist(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::PermissionDenied,
    }
}

/// Parses a file, and passes its top-level map to `apply`.
pub fn parse_and_apply(
    file: &Origin,
    apply: impl FnOnce(&Node) -> Read<()>,
) -> Result<(), Diagnostic> {
    let text = disk::read_text(file)?;
    let document = Document::parse(&text, file)?;
    let root = document.root();
    // `entries` fails unless the top level is a map.
    let result = root.entries().and_then(|_| apply(&root));
    result.map_err(|error| error.diagnostic(Code::Syntax))
}
