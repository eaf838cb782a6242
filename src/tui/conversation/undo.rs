//! Undoing a run's changes to files, after showing them.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Conversation, Link, TalkId};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::protocol::{Event, ROOT, Record};
use crate::settings::Environment;
use crate::store::undo::{Operation, Plan, Step};
use crate::store::{Changes, journal};
use crate::text::count;
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::rich::paint::{MUTED, WARNING};
use crate::tui::rich::syntax::{Colours, language_of};
use crate::tui::rich::{Line, diff, line, section};

/// How many files' diffs are shown. The others are named.
const MAX_DIFFS: usize = 40;
const UNRECORDED: &str =
    "what commands changed was not recorded; `greenroom runs undo --all` may still recover it";

/// Where a conversation's run is stored.
#[derive(Clone)]
struct RunFolder {
    path: PathBuf,
    /// This process does not have the run open, so another one may be working on it.
    is_closed: bool,
}

/// What undoing some events would do.
struct Preview {
    lines: Vec<Line>,
    /// Each way to undo them, with the number of files that it changes.
    choices: Vec<(Operation, usize)>,
    changes: Arc<Changes>,
    folder: RunFolder,
}

impl RunFolder {
    fn of(talk: &Conversation) -> Self {
        Self {
            path: talk.folder.clone(),
            is_closed: matches!(talk.link, Link::Idle),
        }
    }

    fn undo(&self, changes: &Changes, operation: Operation, env: &Environment) -> Result<Plan> {
        let mut _lock = None;
        if self.is_closed {
            (_lock, _) = journal::open_for_undo(env, &self.path)?;
        }
        let mut plan = Plan::new(changes, operation, &self.path);
        plan.apply();
        Ok(plan)
    }
}

impl Preview {
    /// Returns `None` if there is nothing that could be undone.
    fn of(events: &[Event], folder: &RunFolder, env: &Environment) -> Option<Self> {
        let changes = Changes::of(events);
        let by_tools = Plan::new(&changes, Operation::UndoFileTools, &folder.path);
        let all = Plan::new(&changes, Operation::UndoAll, &folder.path);
        let tool_steps = ready_files(&by_tools);
        let all_steps = ready_files(&all);
        let mut choices = Vec::new();
        if !tool_steps.is_empty() {
            choices.push((Operation::UndoFileTools, tool_steps.len()));
        }
        let is_the_same = all_steps.len() == tool_steps.len()
            && all_steps
                .iter()
                .zip(&tool_steps)
                .all(|(one, other)| one.has_effect_of(other));
        if !all_steps.is_empty() && !is_the_same {
            choices.push((Operation::UndoAll, all_steps.len()));
        }
        if choices.is_empty() {
            return None;
        }

        let mut lines = Vec::new();
        let others =
            files(&all).filter(|step| !tool_steps.iter().any(|own| own.has_effect_of(step)));
        for (number, step) in tool_steps.iter().copied().chain(others).enumerate() {
            let note = if number >= tool_steps.len() && step.is_by_command() {
                "changed while a command ran"
            } else {
                ""
            };
            let heading = section(&env.show(step.path()), note);
            lines.extend(heading.into_iter().skip(usize::from(number == 0)));
            if !step.is_ready() {
                lines.push(line(step.to_string(), MUTED));
            } else if step.is_removal() {
                lines.push(line("is removed", WARNING));
            } else if number >= MAX_DIFFS {
                lines.push(line("is put back", MUTED));
            } else {
                let language = language_of(step.path());
                lines.extend(diff::render(&all.diff(step), language, Colours::Without));
            }
            if step.is_ready() && !step.is_complete() {
                lines.push(line("earlier changes to it stay", WARNING));
            }
        }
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

    fn dialog(self, title: &str, then: impl FnOnce(&mut App) + Clone + Send + 'static) -> Dialog {
        let mut dialog = Dialog::menu(title, self.lines);
        for (operation, files) in self.choices {
            let label = format!("Undo {}", count(files, "file"));
            let which = match operation {
                Operation::UndoFileTools => "that its file tools wrote",
                _ => "with those that changed while commands ran",
            };
            let changes = self.changes.clone();
            let folder = self.folder.clone();
            let then = then.clone();
            dialog = dialog.choice(&label, which, move |app| {
                let undo = move |catalog: &Catalog| {
                    let plan = folder.undo(&changes, operation, catalog.env())?;
                    Ok(report(&plan, catalog.env()))
                };
                app.change_files(undo, |app, report| {
                    app.tell(report);
                    then(app);
                });
            });
        }
        dialog
    }
}

fn files(plan: &Plan) -> impl Iterator<Item = &Step> {
    plan.steps().filter(|step| !step.is_folder())
}

fn ready_files(plan: &Plan) -> Vec<&Step> {
    files(plan).filter(|step| step.is_ready()).collect()
}

/// Says how many files are as they were, and names the first that is not.
fn report(plan: &Plan, env: &Environment) -> String {
    let restored = files(plan).filter(|step| step.is_complete()).count();
    let total = count(files(plan).count(), "file");
    match plan.steps().find(|step| !step.is_complete()) {
        Some(step) => format!(
            "{restored} of {total} restored; {}: {step}",
            env.show(step.path())
        ),
        None => format!("{restored} of {total} restored"),
    }
}

/// Previews the latest turn that has anything left to undo, or says why there is none.
fn latest_turn(
    events: &[Event],
    folder: &RunFolder,
    env: &Environment,
) -> Result<Preview, &'static str> {
    let starts_turn =
        |event: &Event| event.session == ROOT && event.record() == Some(&Record::TurnStarted);
    for turn in events.rsplit(starts_turn) {
        if let Some(preview) = Preview::of(turn, folder, env) {
            return Ok(preview);
        }
    }
    if Changes::of(events).unrecorded_turns() > 0 {
        return Err(UNRECORDED);
    }
    Err("there is nothing to undo: no file is as this run left it, or can safely be put back")
}

impl App {
    /// Offers to undo the latest turn that has anything left to undo.
    pub fn undo_turn(&mut self) {
        let Some(talk) = self.talk() else { return };
        if talk.is_busy() {
            return self.tell("it is still running; let it end or cancel it first");
        }
        let events = talk.events.clone();
        let folder = RunFolder::of(talk);
        let env = self.engine.library.env.clone();
        self.work_in_turn(
            move || latest_turn(&events, &folder, &env),
            |app, preview| match preview {
                Ok(preview) => {
                    let dialog = preview.dialog("Undo this turn's changes?", |_| {});
                    app.dialog = Some(dialog.choice("Leave them", "", |_| {}));
                }
                Err(reason) => app.tell(reason),
            },
        );
    }

    /// Offers to undo the events before `then` runs. If they changed nothing, it runs at once.
    pub(super) fn offer_undo_first(
        &mut self,
        id: TalkId,
        events: Vec<Event>,
        then: impl FnOnce(&mut Self) + Clone + Send + 'static,
    ) {
        let Some(folder) = self.talks.get(&id).map(RunFolder::of) else {
            return;
        };
        let env = self.engine.library.env.clone();
        self.work_in_turn(
            move || Preview::of(&events, &folder, &env),
            |app, preview| match preview {
                Some(preview) => {
                    let dialog = preview.dialog(
                        "Undo the last run's changes before running again?",
                        then.clone(),
                    );
                    app.dialog = Some(dialog.choice("Keep the changes", "", then));
                }
                None => then(app),
            },
        );
    }
}
