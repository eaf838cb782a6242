//! Turns an expanded word into the paths that it names, as an argument, as the target of a
//! redirection or as that of a `cd`. A relative word gives one for each folder that the shell may
//! be in.

use std::path::{Component, Path, PathBuf};

use super::arguments::{self, Usage};
use super::folder_set::FolderSet;
use super::word::{NUMBER, Word};
use super::{Certainty, Folders, HOLE, PathArgument};
use crate::definition::normalize;

const MAX_PATH_BYTES: usize = 1024;
const STANDARD_DEVICES: &[&str] = &["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin"];

/// Finds paths at one point of a line.
pub struct PathFinder<'a> {
    folders: Folders<'a>,
    current: &'a FolderSet,
}

impl<'a> PathFinder<'a> {
    pub fn new(folders: Folders<'a>, current: &'a FolderSet) -> Self {
        Self { folders, current }
    }

    /// Returns the paths that an argument may name.
    pub fn of_argument(&self, word: &Word, usage: Usage) -> Vec<PathArgument> {
        let certainty = match usage {
            Usage::Text => return Vec::new(),
            Usage::ProbablyText => Certainty::IfExists,
            Usage::MaybePath => Certainty::Literal,
        };
        let mut found = Vec::new();
        for value in &word.values {
            if value.contains('\n') || value.len() > MAX_PATH_BYTES {
                continue;
            }
            let value = value.replace(NUMBER, &HOLE.to_string());
            for text in arguments::embedded_paths(&value) {
                for (path, certainty) in self.named_by(text, certainty) {
                    found.push(PathArgument {
                        path,
                        is_glob: word.is_glob,
                        certainty,
                    });
                }
            }
        }
        found
    }

    /// Returns the files that a redirection may open, with `None` for one that is computed.
    pub fn of_redirection(&self, target: &str) -> Vec<Option<PathBuf>> {
        if STANDARD_DEVICES.contains(&target) {
            return Vec::new();
        }
        let mut files = Vec::new();
        for path in self.current.resolve(&target.replace(NUMBER, "0")) {
            // In the temporary folder, it does not matter which number is in a file's name.
            let is_computed = target.contains(HOLE)
                || (target.contains(NUMBER) && !path.starts_with(self.folders.temp))
                || self.climbs_from_temp(&path);
            files.push(if is_computed { None } else { Some(path) });
        }
        files
    }

    /// Returns the folders that a `cd` may enter, or `None` if they are computed.
    pub fn of_cd(&self, target: &str) -> Option<Vec<PathBuf>> {
        let paths = self.current.resolve(target);
        let is_computed = target.contains([HOLE, NUMBER])
            || target.starts_with(['-', '+'])
            || paths.iter().any(|path| self.climbs_from_temp(path));
        if is_computed {
            return None;
        }
        Some(paths.iter().map(|path| normalize(path)).collect())
    }

    /// Returns the paths that a part of an argument names. `certainty` is for those it spells out.
    fn named_by(&self, text: &str, certainty: Certainty) -> Vec<(PathBuf, Certainty)> {
        if text.contains(HOLE) {
            return self.guess(text);
        }
        let mut paths = Vec::new();
        for path in self.current.resolve(text) {
            if self.climbs_from_temp(&path) {
                let tail = text.rsplit("..").next().unwrap_or(text);
                paths.extend(self.guess(&format!("{HOLE}{tail}")));
            }
            paths.push((path, certainty));
        }
        // Bash leaves the `~` in `--file=~/a`, and many programs expand it themselves.
        if let Some(rest) = text.strip_prefix("~/") {
            paths.push((self.folders.home.join(rest), certainty));
        }
        paths
    }

    /// Returns the paths that a partly computed word is likely to name, such as `$DIR/.env`.
    fn guess(&self, text: &str) -> Vec<(PathBuf, Certainty)> {
        let mut paths = Vec::new();
        let tail = text
            .rsplit(HOLE)
            .next()
            .unwrap_or_default()
            .trim_start_matches('/');
        if !tail.is_empty() && !tail.starts_with(' ') {
            let mut bases = self.current.as_slice().to_vec();
            bases.extend([
                self.folders.project.to_owned(),
                self.folders.home.to_owned(),
            ]);
            bases.dedup();
            for base in bases {
                paths.push((base.join(tail), Certainty::Guess));
            }
        }
        let rest = text.trim_start_matches(HOLE);
        let rest = if rest == text {
            text
        } else {
            rest.trim_start_matches('/')
        };
        if rest.contains(HOLE) {
            for path in self.current.resolve(&rest.replace(HOLE, "…")) {
                paths.push((path, Certainty::Guess));
            }
        }
        paths
    }

    /// Returns whether a path uses `..` from the temporary folder, whose parent may be unknown.
    fn climbs_from_temp(&self, path: &Path) -> bool {
        let temp = self.folders.temp.as_os_str().as_encoded_bytes();
        path.as_os_str().as_encoded_bytes().starts_with(temp)
            && path.components().any(|part| part == Component::ParentDir)
    }
}
