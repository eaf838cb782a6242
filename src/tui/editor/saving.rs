//! The ways out of the editor. None of them loses the text in it, or what another program wrote meanwhile.

use std::path::PathBuf;

use super::vouch::write;
use super::{drafts, file};
use crate::disk;
use crate::error::Error;
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::rich::paint::{MUTED, PLAIN};
use crate::tui::rich::syntax::Colours;
use crate::tui::rich::{Line, diff, line};

enum Saving {
    Done(String),
    /// The file is no longer the one that was opened. This is what it holds now.
    Conflict(String),
    Gone,
}

impl App {
    /// Writes the draft, or removes it if nothing is unsaved.
    pub fn keep_draft(&mut self) {
        let Some(editor) = &self.editor else { return };
        let (env, path) = (self.engine.library.env.clone(), editor.path.clone());
        let unsaved = editor
            .is_dirty
            .then(|| (editor.saved.clone(), editor.field.text()));
        let work = move || match unsaved {
            Some((saved, text)) => drafts::keep(&env, &path, saved, text),
            None => drafts::discard(&env, &path),
        };
        self.store(work, |app, kept| _ = app.unless_failed(kept));
    }

    /// An editor with nothing unsaved follows the disk.
    pub fn compare_editor_with_disk(&mut self) {
        let Some(path) = self.editor.as_ref().map(|editor| editor.path.clone()) else {
            return;
        };
        self.store(
            move || (file::read(&path), path),
            |app, (on_disk, path)| {
                let Some((editor, on_disk)) = app
                    .editor
                    .as_mut()
                    .filter(|editor| editor.path == path)
                    .zip(on_disk.ok())
                else {
                    return;
                };
                editor.is_gone = on_disk.is_none() && editor.saved.is_some();
                let Some(on_disk) = on_disk else { return };
                editor.is_behind = editor.saved.as_ref() != Some(&on_disk);
                if editor.is_behind && !editor.is_dirty {
                    app.start_from(on_disk, |_, theirs| theirs);
                }
            },
        );
    }

    pub(super) fn save(&mut self, then: impl FnOnce(&mut Self) + Send + 'static) {
        let Some(editor) = &self.editor else { return };
        let (library, path, saved, text) = (
            self.engine.library.clone(),
            editor.path.clone(),
            editor.saved.clone(),
            editor.field.text(),
        );
        let running: Vec<_> = self
            .talks
            .values()
            .filter_map(|talk| talk.first_snapshot())
            .collect();
        let work = move || {
            let contents = file::for_saving(&text, saved.as_deref());
            match file::read(&path)? {
                Some(on_disk) if Some(&on_disk) != saved.as_ref() && on_disk != contents => {
                    Ok(Saving::Conflict(on_disk))
                }
                None if saved.is_some() => Ok(Saving::Gone),
                _ => write(
                    &path,
                    saved.as_deref().unwrap_or_default(),
                    &contents,
                    &library,
                    &running,
                )
                .map(|()| Saving::Done(contents)),
            }
        };
        self.work_in_turn(work, |app, saving| {
            match app.unless_failed(saving).zip(app.editor.as_mut()) {
                Some((Saving::Done(contents), editor)) => {
                    let name = editor.name.clone();
                    app.tests.approve_edit_of(&editor.path, &contents);
                    (editor.saved, editor.is_behind) = (Some(contents), false);
                    app.note_edit();
                    app.take_snapshot();
                    app.tell(format!("saved {name}"));
                    then(app);
                }
                Some((Saving::Conflict(on_disk), _)) => app.show_conflict(on_disk),
                Some((Saving::Gone, editor)) => {
                    let menu =
                        Dialog::menu(format!("{} was moved or deleted", editor.name), Vec::new())
                            .choice("Write it there again", "", |app| {
                                if let Some(editor) = &mut app.editor {
                                    editor.saved = None;
                                }
                                app.save(then);
                            });
                    app.dialog = Some(menu.choice("Go on editing", "", |_| {}));
                }
                None => {}
            }
        });
    }

    pub(super) fn close_editor(&mut self) {
        let Some(editor) = self.editor.as_ref().filter(|editor| editor.is_dirty) else {
            return self.leave_editor();
        };
        let changes = diff::between(
            &file::for_editing(editor.saved.as_deref()),
            &editor.field.text(),
        );
        let dialog = Dialog::menu(
            format!("{} is not saved", editor.name),
            diff::render(&changes, "", Colours::Without),
        )
        .choice("Save", "", |app| app.save(Self::close_editor))
        .choice(
            "Keep as a draft",
            "editing the file brings it back",
            Self::leave_editor,
        )
        .choice("Discard these changes", "", |app| {
            if let Some(editor) = &mut app.editor {
                editor.is_dirty = false;
            }
            app.leave_editor();
        });
        self.dialog = Some(dialog);
    }

    fn leave_editor(&mut self) {
        self.keep_draft();
        self.editor = None;
        self.cards.guard_anew();
        self.when_stored(|app| app.version += 1);
    }

    fn show_conflict(&mut self, on_disk: String) {
        let Some(editor) = &self.editor else { return };
        let (mine, path) = (editor.field.text(), editor.path.clone());
        let mut body = vec![
            line("Nothing was written.", PLAIN),
            line("- is on disk, + is yours", MUTED),
            Line::default(),
        ];
        body.extend(diff::render(
            &diff::between(&file::for_editing(Some(&on_disk)), &mine),
            "",
            Colours::Without,
        ));
        let (both, ours, theirs) = (on_disk.clone(), (path.clone(), on_disk.clone()), on_disk);
        let dialog = Dialog::menu(format!("{} has changed on disk", editor.name), body)
            .choice("Edit both together", "each difference is marked", |app| {
                app.start_from(both, |mine, theirs| file::with_both(&mine, &theirs))
            })
            .choice("Save yours", "the disk's is kept beside it", |app| {
                app.set_aside(ours.0, ours.1.clone(), |app| {
                    app.start_from(ours.1, |mine, _| mine);
                    app.save(|_| {});
                });
            })
            .choice("Take the disk's", "yours is kept beside it", |app| {
                app.set_aside(path, mine, |app| app.start_from(theirs, |_, theirs| theirs))
            });
        self.dialog = Some(dialog);
    }

    /// Takes `on_disk` as what is saved, and edits what `combine` makes of the present text and that.
    fn start_from(&mut self, on_disk: String, combine: impl FnOnce(String, String) -> String) {
        self.change_text(|editor| {
            editor.replace(&combine(
                editor.field.text(),
                file::for_editing(Some(&on_disk)),
            ));
            (editor.saved, editor.is_behind) = (Some(on_disk), false);
        });
    }

    fn set_aside(
        &mut self,
        path: PathBuf,
        contents: String,
        then: impl FnOnce(&mut Self) + Send + 'static,
    ) {
        let work = move || {
            let names = (1..).map(|number| path.with_added_extension(format!("{number}.bak")));
            let free = names
                .take(10_000)
                .find(|name| name.symlink_metadata().is_err())
                .ok_or_else(|| Error::new("no name is free for a copy"))?;
            // The copy brings the file's mode, which writing keeps.
            std::fs::copy(&path, &free)
                .and_then(|_| disk::write(&free, contents))
                .map_err(Error::io("write", &free))?;
            Ok(free)
        };
        self.work_in_turn(work, |app, copy| {
            if let Some(copy) = app.unless_failed(copy) {
                then(app);
                app.when_stored(move |app| {
                    app.tell(format!(
                        "the other version is in {}",
                        app.catalog.env().show(&copy)
                    ))
                });
            }
        });
    }
}
