//! Keeps undo from removing the last copy of a file that it cannot bring back.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::step::Step;

/// The files that a plan does not bring back.
pub struct Unrestored<'a> {
    paths: HashSet<&'a Path>,
    digests: HashSet<&'a str>,
    /// One of them went missing, and it is not known where to.
    any_is_missing: bool,
}

impl<'a> Unrestored<'a> {
    pub fn among(steps: &'a BTreeMap<PathBuf, Step>) -> Self {
        let sources = steps.values().flat_map(Step::sources);
        let moved: HashSet<_> = sources.map(PathBuf::as_path).collect();
        let mut unrestored = Self {
            paths: HashSet::new(),
            digests: HashSet::new(),
            any_is_missing: false,
        };
        for step in steps.values().filter(|step| !step.is_complete()) {
            unrestored.paths.insert(step.path());
            unrestored.digests.extend(step.target().digest());
            unrestored.any_is_missing |=
                step.restores_missing_file() && !moved.contains(step.path());
        }
        unrestored
    }

    /// Whether the step could take away the last copy of one of these files.
    pub fn may_survive_only_in(&self, step: &Step) -> bool {
        if !step.is_by_command() || !step.current().is_file_like() {
            return false;
        }
        let is_moved = step
            .sources()
            .iter()
            .any(|source| self.paths.contains(source.as_path()));
        let is_copy = step
            .current()
            .digest()
            .is_some_and(|digest| self.digests.contains(digest));
        // Any new or rewritten file may be the missing one in another form: compressed, converted
        // or edited.
        let may_be_derived = self.any_is_missing && step.is_rewritten();
        is_moved || is_copy || may_be_derived
    }
}
