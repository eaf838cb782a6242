//! The files beside a `SKILL.md` that belong in its export: listing them, and reading them.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::catalog::is_scenario;
use crate::definition::limits;
use crate::disk;
use crate::error::{Error, Result};

const MAX_SKILL_FILES: usize = 10_000;
const MAX_SKILL_BYTES: u64 = 256 << 20;
/// What running a skill's scripts leaves behind.
const LEFTOVERS: &[&str] = &["__pycache__", ".venv"];

/// One of a skill's files.
#[derive(Clone)]
pub struct File {
    path: PathBuf,
    contents: Arc<[u8]>,
    mode: Option<u32>,
}

impl File {
    pub fn new(path: PathBuf, text: String) -> Self {
        Self {
            path,
            contents: text.into_bytes().into(),
            mode: None,
        }
    }

    /// Reads the files at these `paths` in `folder`.
    pub fn read_all(folder: &Path, paths: Vec<PathBuf>) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        let mut bytes = 0;
        for path in paths {
            let whole = folder.join(&path);
            let contents =
                disk::read_bytes(&whole, MAX_SKILL_BYTES).map_err(Error::io("read", &whole))?;
            bytes += contents.len() as u64;
            if bytes > MAX_SKILL_BYTES {
                let message = format!("{} holds more than 256 MiB", folder.display());
                return Err(Error::new(message).hint("move the large files out of the skill"));
            }
            let metadata = whole.metadata().ok();
            files.push(Self {
                path,
                contents: contents.into(),
                mode: metadata.map(|metadata| metadata.permissions().mode() & 0o777),
            });
        }
        Ok(files)
    }

    /// The path in the skill's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn contents(&self) -> &[u8] {
        &self.contents
    }

    /// The permission bits, unless the file is made up or bundled.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }

    pub fn is_executable(&self) -> bool {
        self.mode.is_some_and(|mode| mode & 0o100 != 0)
    }
}

/// Lists a skill's files by their paths in its folder, without its evals. A link to a folder is
/// entered only if it stays inside `boundary`, and is otherwise listed like a file.
pub fn list(folder: &Path, boundary: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(inner) = pending.pop() {
        for entry in disk::list_folder(&folder.join(&inner)) {
            let name = entry.path.file_name().unwrap_or_default();
            let path = inner.join(name);
            let is_leftover = LEFTOVERS.iter().any(|leftover| name == *leftover);
            let is_skipped = is_leftover || name == ".git" || name == "node_modules";
            if is_skipped || path == Path::new("evals") || is_scenario(&path) {
                continue;
            }
            let may_enter = !entry.is_link
                || boundary.is_some_and(|boundary| {
                    let real = disk::resolve(&entry.path);
                    real.starts_with(boundary)
                        && !disk::resolve(&folder.join(&inner)).starts_with(&real)
                });
            if entry.is_folder && may_enter {
                pending.push(path);
            } else {
                files.push(path);
            }
        }
        if files.len() + pending.len() > MAX_SKILL_FILES || inner.iter().count() > 2 * limits::DEPTH
        {
            let message = format!(
                "{} has too many files, or too many levels",
                folder.display()
            );
            return Err(Error::new(message).hint("a skill can have 10,000 files, 16 folders deep"));
        }
    }
    Ok(files)
}
