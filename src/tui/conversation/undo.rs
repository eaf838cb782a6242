//! Undoing a run's changes to files, after showing them.

use std::path::{Path, PathBuf};

use super::TalkId;
use crate::error::Error;
use crate::protocol::{Event, ROOT, Record};
use crate::settings::Environment;
use crate::store::undo::{Fate, Step, steps};
use crate::text::count;
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::rich::paint::{MUTED, WARNING};
use crate::tui::rich::syntax::{Colours, language_of};
use crate::tui::rich::{Line, diff, line, section};

/// How many files' diffs are shown. The others are named.
const MOST_DIFFS: usize = 40;

struct Preview {
    lines: Vec<Line>,
    by_tools: Vec<Step>,
    /// With what changed while commands ran, which may be the user's own work.
    all: Vec<Step>,
    folder: PathBuf,
}

impl Preview {
    /// `None` if there is nothing that could be undone.
    fn of(events: &[Event], folder: &Path, env: &Environment) -> Option<Self> {
        let ready = |steps: Vec<Step>| {
            steps
                .into_iter()
                .filter(|step| step.fate() == Fate::Ready)
                .collect::<Vec<_>>()
        };
        let (by_tools, changes) = (ready(steps(events, false)), steps(events, true));
        let others = changes.iter().filter(|step| !by_tools.contains(step));
        let mut lines = Vec::new();
        for (number, step) in by_tools.iter().chain(others).enumerate() {
            let note = if step.by_tool {
                ""
            } else {
                "changed while a command ran"
            };
            lines.extend(
                section(&env.show(&step.delta.path), note)
                    .into_iter()
                    .skip(usize::from(number == 0)),
            );
            match step.fate() {
                Fate::Ready if step.delta.before.is_none() => {
                    lines.push(line("is removed", WARNING))
                }
                Fate::Ready if number >= MOST_DIFFS => lines.push(line("is restored", MUTED)),
                Fate::Ready => lines.extend(diff::render(
                    &step.diff(folder),
                    language_of(&step.delta.path),
                    Colours::Without,
                )),
                fate => lines.push(line(fate.to_string(), MUTED)),
            }
        }
        let all = ready(changes);
        (!all.is_empty() || !by_tools.is_empty()).then(|| Self {
            lines,
            by_tools,
            all,
            folder: folder.to_owned(),
        })
    }

    fn dialog(self, title: &str, then: impl FnOnce(&mut App) + Clone + Send + 'static) -> Dialog {
        let has_more = self.all != self.by_tools;
        let ways = [
            (self.by_tools, "that its file tools wrote"),
            (
                if has_more { self.all } else { Vec::new() },
                "with those that changed while commands ran",
            ),
        ];
        ways.into_iter()
            .filter(|(steps, _)| !steps.is_empty())
            .fold(Dialog::menu(title, self.lines), |dialog, (steps, which)| {
                let (folder, then) = (self.folder.clone(), then.clone());
                dialog.choice(
                    &format!("Undo {}", count(steps.len(), "file")),
                    which,
                    move |app| {
                        let undo = move |step: &Step| {
                            step.undo(&folder)
                                .map_err(Error::io("restore", &step.delta.path))
                        };
                        let undo_all =
                            move |_: &_| steps.iter().map(undo).collect::<Result<Vec<_>, _>>();
                        app.change_files(undo_all, |app, fates| {
                            let done = fates.iter().filter(|fate| **fate == Fate::Ready).count();
                            app.tell(format!("{done} of {} restored", count(fates.len(), "file")));
                            then(app);
                        });
                    },
                )
            })
    }
}

impl App {
    /// The latest turn that has anything left to undo.
    pub fn undo_turn(&mut self) {
        let Some(talk) = self.talk() else { return };
        if talk.is_busy() {
            return self.tell("it is still running; let it end or cancel it first");
        }
        let (events, folder, env) = (
            talk.events.clone(),
            talk.folder.clone(),
            self.engine.library.env.clone(),
        );
        let starts_turn =
            |event: &Event| event.session == ROOT && event.record() == Some(&Record::TurnStarted);
        self.work_in_turn(
            move || {
                events
                    .rsplit(starts_turn)
                    .find_map(|turn| Preview::of(turn, &folder, &env))
            },
            |app, preview| match preview {
                Some(preview) => {
                    app.dialog = Some(preview.dialog("Undo this turn's changes?", |_| {}).choice(
                        "Leave them",
                        "",
                        |_| {},
                    ))
                }
                None => app.tell("no file is as this run left it, so there is nothing to undo"),
            },
        );
    }

    /// Goes on at once where the events changed nothing.
    pub(super) fn offer_undo_first(
        &mut self,
        id: TalkId,
        events: Vec<Event>,
        then: impl FnOnce(&mut Self) + Clone + Send + 'static,
    ) {
        let Some(folder) = self.talks.get(&id).map(|talk| talk.folder.clone()) else {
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
