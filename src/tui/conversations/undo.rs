//! Undoing a run's changes to files. A [`Preview`] shows what would change and offers the ways to
//! do it, and an [`Undo`] carries out the one that the user chose. Making either blocks.

use std::path::PathBuf;
use std::sync::Arc;

use crate::environment::Environment;
use crate::error::Result;
use crate::protocol::{Event, ROOT, Record};
use crate::store::undo::{Operation, Plan, Step};
use crate::store::{Changes, journal};
use crate::text::pluralize;
use crate::tui::dialog::Dialog;
use crate::tui::rich::paint::{MUTED, WARNING};
use crate::tui::rich::syntax::{Highlighting, language_of};
use crate::tui::rich::{Line, diff, line, section};

/// How many files' diffs are shown. The others are only named.
const MAX_DIFFS: usize = 40;
const UNRECORDED: &str =
    "what commands changed was not recorded; `greenroom runs undo --all` may still recover it";
const NOTHING_TO_UNDO: &str =
    "there is nothing to undo: no file is as this run left it, or can safely be put back";

/// Where a conversation's run is stored.
#[derive(Clone)]
pub struct RunFolder {
    pub path: PathBuf,
    /// Whether this process does not have the run open, so that another one may be working on it.
    pub is_closed: bool,
}

/// What undoing some events would do.
pub struct Preview {
    lines: Vec<Line>,
    /// Each way to undo them, with the number of files that it changes.
    choices: Vec<(Operation, usize)>,
    changes: Arc<Changes>,
    folder: RunFolder,
}

/// One way to undo some changes.
pub struct Undo {
    operation: Operation,
    changes: Arc<Changes>,
    folder: RunFolder,
}

impl Preview {
    /// Previews undoing the events. Returns `None` if there is nothing that could be undone.
    pub fn of(events: &[Event], folder: &RunFolder, env: &Environment) -> Option<Self> {
        let changes = Changes::of(events);
        let tools_plan = Plan::new(&changes, Operation::UndoFileTools, &folder.path);
        let full_plan = Plan::new(&changes, Operation::UndoAll, &folder.path);
        let tool_steps = ready_files(&tools_plan);
        let all_steps = ready_files(&full_plan);

        let mut choices = Vec::new();
        if !tool_steps.is_empty() {
            choices.push((Operation::UndoFileTools, tool_steps.len()));
        }
        if !all_steps.is_empty() && !have_same_effect(&all_steps, &tool_steps) {
            choices.push((Operation::UndoAll, all_steps.len()));
        }
        if choices.is_empty() {
            return None;
        }

        let mut lines = describe(&tool_steps, &full_plan, env);
        if changes.unrecorded_turns() > 0 {
            lines.push(line(UNRECORDED, WARNING));
        }
        Some(Self {
            lines,
            choices,
            changes: Arc::new(changes),
            folder: folder.clone(),
        })
    }

    /// Previews the latest turn that has anything left to undo, or says why there is none.
    pub fn of_latest_turn(
        events: &[Event],
        folder: &RunFolder,
        env: &Environment,
    ) -> Result<Self, &'static str> {
        let starts_turn =
            |event: &Event| event.session == ROOT && event.record() == Some(&Record::TurnStarted);
        for turn in events.rsplit(starts_turn) {
            if let Some(preview) = Self::of(turn, folder, env) {
                return Ok(preview);
            }
        }
        if Changes::of(events).unrecorded_turns() > 0 {
            return Err(UNRECORDED);
        }
        Err(NOTHING_TO_UNDO)
    }

    /// Builds a dialog with a choice for each way to undo. `on_choice` makes each one's message.
    pub fn into_dialog<M: 'static>(self, title: &str, on_choice: impl Fn(Undo) -> M) -> Dialog<M> {
        let mut dialog = Dialog::menu(title, self.lines);
        for (operation, files) in self.choices {
            let label = format!("Undo {}", pluralize(files, "file"));
            let note = match operation {
                Operation::UndoFileTools => "that its file tools wrote",
                _ => "with those that changed while commands ran",
            };
            let undo = Undo {
                operation,
                changes: self.changes.clone(),
                folder: self.folder.clone(),
            };
            dialog.add_choice(&label, note, on_choice(undo));
        }
        dialog
    }
}

impl Undo {
    /// Restores the files. Returns a report that counts them, and names the first that is left.
    pub fn apply(&self, env: &Environment) -> Result<String> {
        let mut _lock = None;
        if self.folder.is_closed {
            (_lock, _) = journal::open_for_undo(env, &self.folder.path)?;
        }
        let mut plan = Plan::new(&self.changes, self.operation, &self.folder.path);
        plan.apply();

        let restored = files(&plan).filter(|step| step.is_complete()).count();
        let total = pluralize(files(&plan).count(), "file");
        let mut report = format!("{restored} of {total} restored");
        if let Some(step) = plan.steps().find(|step| !step.is_complete()) {
            report += &format!("; {}: {step}", env.display_path(step.path()));
        }
        Ok(report)
    }
}

/// Describes each file: first those that file tools wrote, and then the others of the full plan.
fn describe(tool_steps: &[&Step], full_plan: &Plan, env: &Environment) -> Vec<Line> {
    let is_tool_step = |step: &Step| tool_steps.iter().any(|known| known.has_effect_of(step));
    let mut steps = tool_steps.to_vec();
    steps.extend(files(full_plan).filter(|step| !is_tool_step(step)));

    let mut lines = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        let note = if index >= tool_steps.len() && step.is_by_command() {
            "changed while a command ran"
        } else {
            ""
        };
        let [blank, heading] = section(&env.display_path(step.path()), note);
        if index > 0 {
            lines.push(blank);
        }
        lines.push(heading);

        if !step.is_ready() {
            lines.push(line(step.to_string(), MUTED));
            continue;
        }
        if step.is_removal() {
            lines.push(line("is removed", WARNING));
        } else if index >= MAX_DIFFS {
            lines.push(line("is put back", MUTED));
        } else {
            let hunks = full_plan.diff(step);
            let language = language_of(step.path());
            lines.extend(diff::render(&hunks, language, Highlighting::Off));
        }
        if !step.is_complete() {
            lines.push(line("earlier changes to it stay", WARNING));
        }
    }
    lines
}

fn files(plan: &Plan) -> impl Iterator<Item = &Step> {
    plan.steps().filter(|step| !step.is_folder())
}

fn ready_files(plan: &Plan) -> Vec<&Step> {
    files(plan).filter(|step| step.is_ready()).collect()
}

fn have_same_effect(left: &[&Step], right: &[&Step]) -> bool {
    left.len() == right.len() && left.iter().zip(right).all(|(a, b)| a.has_effect_of(b))
}
