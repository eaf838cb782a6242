//! Undo and redo.
//!
//! Neither keeps any state. A path is changed only if it is now in one of the states that the run
//! gave it, and only after its present contents are stored, so the opposite command brings them
//! back. A [`Plan`] first decides about every path, because one file that cannot be restored may
//! make another the only copy of its contents.
//!
//! A plan has a [`Step`] for each path, which gets its target from a `route` and reaches the disk
//! through `files`. The plan orders the steps, and skips those that are obstructed or that
//! `unrestored` finds unsafe.

mod files;
mod route;
mod step;
mod unrestored;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use files::blocking_parent;
pub use route::Operation;
use step::Reason;
pub use step::Step;
use unrestored::Unrestored;

use super::changes::Changes;
use super::contents::{Contents, MAX_COPY_BYTES};
use super::observations::Author;
use crate::protocol::FileState;
use crate::tool::FileChange;
use crate::{disk, text};

/// What an operation will do, or has done, to each path.
pub struct Plan {
    steps: BTreeMap<PathBuf, Step>,
    contents: Contents,
}

impl Plan {
    /// Decides what to do, and changes nothing.
    pub fn new(changes: &Changes, operation: Operation, run_folder: &Path) -> Self {
        let contents = Contents::of_run(run_folder);
        let mut steps = BTreeMap::new();
        for (path, history) in changes.histories() {
            let is_included = match operation {
                Operation::UndoFileTools => history.has_author(Author::FileTool),
                Operation::UndoAll => true,
                // Undo cannot have touched the others.
                Operation::Redo => {
                    history.own_states().len() > 1 && *history.latest() != FileState::NotKept
                }
            };
            if is_included {
                let step = Step::new(path, history, changes, operation, &contents);
                steps.insert(path.to_owned(), step);
            }
        }
        let mut plan = Self { steps, contents };
        plan.skip_unsafe_steps();
        plan
    }

    /// The steps worth showing, in the order of their paths.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.values().filter(|step| step.is_shown())
    }

    /// What a step would change, as a unified diff.
    pub fn diff(&self, step: &Step) -> String {
        let read = |state: &FileState| match state {
            FileState::File { digest, .. } => self.contents.read(digest).ok(),
            FileState::Link { target } => Some(format!("link to {}\n", target.display()).into()),
            _ => None,
        };
        FileChange {
            path: step.path().to_owned(),
            before: read(step.current()),
            after: read(step.target()).unwrap_or_default(),
        }
        .diff()
    }

    /// Carries out the steps that are ready. A failure is recorded in its step, and stops no other.
    pub fn apply(&mut self) {
        if let Err(error) = self.keep_current_contents() {
            for step in self.steps.values_mut().filter(|step| step.is_ready()) {
                step.fail(format!("cannot store a copy for redo: {error}"));
            }
        }
        // Files come back before anything goes, so that a failure can still keep their other copy.
        self.apply_where(|step| step.only_adds() && blocking_parent(step.path()).is_none());
        self.skip_unsafe_steps();
        self.apply_where(|step| step.current().is_file_like() && step.target().is_file_like());
        self.skip_unsafe_steps();
        for step in self.steps.values_mut().rev() {
            if step.is_ready() && step.is_removal() {
                step.apply(&self.contents);
            }
        }
        self.apply_where(|_| true);
        // A folder's permissions come last, as they may forbid writing in it.
        for step in self.steps.values_mut().rev() {
            step.set_folder_mode();
        }
    }

    fn apply_where(&mut self, is_wanted: impl Fn(&Step) -> bool) {
        for step in self.steps.values_mut() {
            if step.is_ready() && is_wanted(step) {
                step.apply(&self.contents);
            }
        }
    }

    /// Makes sure that every file which will be replaced or removed has an intact, synced copy.
    fn keep_current_contents(&mut self) -> io::Result<()> {
        let mut digests = Vec::new();
        for step in self.steps.values_mut().filter(|step| step.is_ready()) {
            let Some(digest) = step.current().digest() else {
                continue;
            };
            match disk::read_bytes(step.path(), MAX_COPY_BYTES) {
                Ok(bytes) if text::digest(&bytes) == digest => {
                    digests.push(self.contents.keep(&bytes)?);
                }
                _ => step.skip(Reason::ChangedSince),
            }
        }
        self.contents.sync(&digests)
    }

    /// Skips the steps that depend on a step that will not be made, until none is left.
    fn skip_unsafe_steps(&mut self) {
        loop {
            let unrestored = Unrestored::among(&self.steps);
            let mut skipped = Vec::new();
            for step in self.steps.values().filter(|step| step.is_ready()) {
                if unrestored.may_survive_only_in(step) {
                    skipped.push((step.path().to_owned(), Reason::OnlyCopy));
                } else if self.is_obstructed(step) {
                    skipped.push((step.path().to_owned(), Reason::Obstructed));
                }
            }
            if skipped.is_empty() {
                return;
            }
            for (path, reason) in skipped {
                if let Some(step) = self.steps.get_mut(&path) {
                    step.skip(reason);
                }
            }
        }
    }

    /// Whether something that no step removes is in the way of this one.
    fn is_obstructed(&self, step: &Step) -> bool {
        if let Some(parent) = blocking_parent(step.path()) {
            let clearing = self.steps.get(parent);
            return !clearing.is_some_and(|step| step.is_ready() && !step.target().is_file_like());
        }
        step.current().is_folder() && !step.target().is_folder() && !self.will_be_empty(step.path())
    }

    fn will_be_empty(&self, folder: &Path) -> bool {
        disk::list_all(folder).iter().all(|child| {
            let step = self.steps.get(&child.path);
            step.is_some_and(|step| step.is_ready() && step.is_removal())
        })
    }
}
