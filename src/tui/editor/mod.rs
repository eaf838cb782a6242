//! The editor: one file, checked and coloured as it is typed, with its unsaved text kept on disk.

mod complete;
pub mod drafts;
mod file;
mod saving;
mod view;
mod vouch;

use std::path::{Path, PathBuf};

use ratatui::layout::Position;

use super::actions::Action;
use super::app::App;
use super::effect::{Effect, Lane};
use super::rich::paint::Paint;
use super::rich::syntax::{Colours, Painted, language_of};
use super::widget::{Field, Move, Suggestions};
use crate::catalog::{Catalog, Entry, Listing, Matcher, is_scenario};
use crate::definition::{Diagnostic, Origin, Owner};
use crate::scenario::Scenario;
use crate::{dialect, lint};

#[derive(Default)]
pub struct Editor {
    pub path: PathBuf,
    pub name: String,
    pub suggestions: Suggestions,
    field: Field,
    /// The file as it was read or last written, with its line ends and byte-order mark. `None` if there was none.
    saved: Option<String>,
    is_dirty: bool,
    /// The file has changed on disk while there was unsaved text here.
    is_behind: bool,
    search: Option<Field>,
    findings: Vec<Diagnostic>,
    /// For a skill: its place for the request of the Ranking tab.
    rank: Option<String>,
    /// Each line as it was last coloured, with a paint for each character.
    paints: Vec<(String, Vec<Paint>)>,
    /// Goes up with each change. No two editors share a number, so late work for one cannot land in the next.
    edits: u64,
    /// The edit for which `findings` holds. `None` for a file that cannot be judged as it is typed.
    checked: Option<u64>,
    /// The file was there, and is not now.
    is_gone: bool,
}

/// The work that follows the editor's text.
#[derive(Default)]
pub struct Editing {
    edits: u64,
    checking: Lane<(u64, u64)>,
    colouring: Lane<u64>,
    drafting: Lane<u64>,
}

impl Editor {
    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    pub fn fixes(&self) -> Vec<Diagnostic> {
        self.findings
            .iter()
            .filter(|found| found.fix.is_some() && self.checked == Some(self.edits))
            .cloned()
            .collect()
    }

    pub fn point(&mut self, at: Position, wheel: Option<Move>) {
        self.suggestions = Suggestions::default();
        match wheel {
            Some(by) => _ = self.field.step(by.rows(0)),
            None => self.field.click(at),
        }
    }

    /// Keeps the cursor where it was.
    fn replace(&mut self, text: &str) {
        let cursor = self.field.area.cursor();
        self.field.set(text);
        self.field.jump(cursor.0, cursor.1);
    }

    fn find(&mut self, step: isize) -> bool {
        let query = self.search.as_ref().map(Field::text).unwrap_or_default();
        if let Some(line) = query
            .strip_prefix(':')
            .and_then(|number| number.parse::<usize>().ok())
        {
            self.field.jump(line.saturating_sub(1), 0);
            return true;
        }
        let area = &mut self.field.area;
        _ = area.set_search_pattern(if query.is_empty() {
            String::new()
        } else {
            format!("(?i){}", regex::escape(&query))
        });
        query.is_empty()
            || if step < 0 {
                area.search_back(false)
            } else {
                area.search_forward(step == 0)
            }
    }
}

impl App {
    /// At a line, counted from 1.
    pub fn open_editor(&mut self, path: PathBuf, line: u32) {
        let (env, wanted) = (self.engine.library.env.clone(), path.clone());
        let read = move || Ok((file::read(&wanted)?, drafts::read(&env, &wanted)?));
        self.work_in_turn(read, move |app, found| {
            let Some((on_disk, draft)) = app.unless_failed(found).filter(|_| app.editor.is_none())
            else {
                return;
            };
            let draft = draft.filter(|draft| draft.text != file::for_editing(on_disk.as_deref()));
            let is_behind = draft.as_ref().is_some_and(|draft| draft.saved != on_disk);
            let (saved, unsaved) =
                draft.map_or((on_disk, None), |draft| (draft.saved, Some(draft.text)));
            let mut field = Field::wrapping(&file::for_editing(saved.as_deref()));
            if let Some(text) = &unsaved {
                field.set(text);
                app.tell("your unsaved text is back");
            }
            field.jump(line.saturating_sub(1) as usize, 0);
            let name = app.catalog.env().show(&path);
            app.editor = Some(Editor {
                path,
                name,
                field,
                saved,
                is_behind,
                ..Editor::default()
            });
            app.note_edit();
        });
    }

    pub fn type_in_editor(&mut self, change: impl FnOnce(&mut Field) -> bool) {
        let Some(editor) = &mut self.editor else {
            return;
        };
        editor.suggestions = Suggestions::default();
        let has_changed = change(editor.search.as_mut().unwrap_or(&mut editor.field));
        if has_changed && editor.search.is_none() {
            self.note_edit();
            self.suggest_in_editor(false);
        } else if has_changed && !editor.find(0) {
            self.tell("not in this file");
        }
    }

    pub fn act_in_editor(&mut self, action: Action) {
        let Some(editor) = &mut self.editor else {
            return;
        };
        let rows = action
            .movement()
            .map(|by| by.rows(self.layout.main.height.saturating_sub(4).into()));
        match (action, rows) {
            (_, Some(rows)) if editor.suggestions.is_open() => {
                editor.suggestions.step(Move::Rows(rows))
            }
            (_, Some(rows)) if editor.search.is_some() => _ = editor.find(rows),
            (_, Some(rows)) => _ = editor.field.step(rows),
            (Action::Open | Action::Find, _) if editor.search.is_some() => _ = editor.find(1),
            (Action::Find, _) => editor.search = Some(Field::default()),
            (Action::Back, _) if editor.suggestions.is_open() => {
                editor.suggestions = Suggestions::default()
            }
            (Action::Back, _) if editor.search.take().is_some() => _ = editor.find(0),
            (Action::Back, _) => self.close_editor(),
            (Action::Open, _) if editor.suggestions.was_browsed() => {
                self.change_text(|editor| editor.suggestions.accept(&mut editor.field))
            }
            (Action::Open, _) => self.change_text(|editor| {
                let indent: String = editor
                    .field
                    .before_cursor()
                    .chars()
                    .take_while(|each| *each == ' ')
                    .collect();
                let cursor = editor.field.area.cursor();
                let is_before_fence = editor
                    .field
                    .line(cursor.0)
                    .chars()
                    .skip(cursor.1)
                    .eq("---".chars());
                editor
                    .field
                    .insert(&format!("\n{}", if is_before_fence { "" } else { &indent }));
            }),
            (Action::Next, _) if editor.suggestions.is_open() => {
                self.change_text(|editor| editor.suggestions.accept(&mut editor.field))
            }
            (Action::Next, _) => self.change_text(|editor| _ = editor.field.area.insert_tab()),
            (Action::Undo, _) => self.change_text(|editor| editor.field.undo()),
            (Action::Redo, _) => self.change_text(|editor| editor.field.redo()),
            (Action::Fix, _) => self.change_text(|editor| {
                editor.replace(&dialect::apply_fixes(
                    &editor.field.text(),
                    editor.fixes().iter().flat_map(|found| &found.fix),
                ));
            }),
            (Action::Complete, _) => self.suggest_in_editor(true),
            (Action::Save, _) => self.save(|_| {}),
            (Action::Interrupt, _) if editor.field.area.is_selecting() => {
                self.effects.push(Effect::Copy(editor.field.copy()))
            }
            (Action::Interrupt, _) => self.interrupt(),
            _ => {}
        }
    }

    pub fn settle_editor(&mut self) {
        let Some((edits, path)) = self
            .editor
            .as_ref()
            .map(|editor| (editor.edits, editor.path.clone()))
        else {
            return;
        };
        let text = |app: &Self| {
            app.editor
                .as_ref()
                .map(|editor| editor.field.text())
                .unwrap_or_default()
        };
        if self.editing.checking.claim(&(edits, self.version)) {
            let (text, path, catalog, request) = (
                text(self),
                path.clone(),
                self.catalog.clone(),
                self.inspector.request.text(),
            );
            self.work(
                move || {
                    (
                        check(&path, &text, &catalog),
                        rank(&path, &text, &request, &catalog),
                        path,
                    )
                },
                move |app, ((findings, is_as_typed), rank, path)| {
                    app.editing.checking.release();
                    if let Some(editor) = app.editor.as_mut().filter(|editor| editor.path == path) {
                        (editor.findings, editor.rank, editor.checked) =
                            (findings, rank, is_as_typed.then_some(edits));
                    }
                },
            );
        }
        if self.editing.colouring.claim(&edits) {
            let text = text(self);
            let colour = move || {
                let by_character = |(line, paints): (&str, &[Paint])| {
                    (
                        line.to_owned(),
                        line.char_indices().map(|(at, _)| paints[at]).collect(),
                    )
                };
                (
                    Painted::new(&text, language_of(&path), Colours::With)
                        .by_line()
                        .map(by_character)
                        .collect(),
                    path,
                )
            };
            self.work(colour, |app, (paints, path)| {
                app.editing.colouring.release();
                if let Some(editor) = app.editor.as_mut().filter(|editor| editor.path == path) {
                    editor.paints = paints;
                }
            });
        }
        if self.editing.drafting.claim(&edits) {
            self.keep_draft();
            self.when_stored(|app| app.editing.drafting.release());
        }
    }

    fn change_text(&mut self, change: impl FnOnce(&mut Editor)) {
        if let Some(editor) = &mut self.editor {
            change(editor);
            editor.suggestions = Suggestions::default();
        }
        self.note_edit();
    }

    fn note_edit(&mut self) {
        self.editing.edits += 1;
        if let Some(editor) = &mut self.editor {
            editor.edits = self.editing.edits;
            editor.is_dirty = editor.field.text() != file::for_editing(editor.saved.as_deref());
        }
    }
}

/// Definitions and scenarios are judged as typed; any other file as it was last saved. Says which it was.
fn check(path: &Path, text: &str, catalog: &Catalog) -> (Vec<Diagnostic>, bool) {
    let listing = catalog.listing_at(path);
    let mut found = match listing {
        Some(listing) => lint::findings(catalog, listing, Some(text)),
        None if is_scenario(path) => {
            Vec::from_iter(Scenario::parse(text, &Origin::new(path, Owner::User)).err())
        }
        None => catalog.problems.clone(),
    };
    found.retain(|each| *each.path == *path);
    (found, is_scenario(path) || listing.is_some())
}

fn rank(path: &Path, text: &str, request: &str, catalog: &Catalog) -> Option<String> {
    let saved = catalog
        .skills
        .same_as(catalog.listing_at(path)?)
        .filter(|_| !request.trim().is_empty())?;
    let skill = dialect::skill(text, &saved.origin).value;
    let listing = Listing {
        description: skill.description.clone(),
        ..saved.listing.clone()
    };
    let draft = Entry::new(listing, skill.into());
    let others = catalog
        .skills
        .usable()
        .filter(|other| !other.is(saved) && !other.parsed().manual_only);
    let ranked = Matcher::new(others.chain([&draft])).rank(request);
    let place = ranked
        .iter()
        .zip(1..)
        .find(|(each, _)| each.entry.is(saved));
    let said = place.map_or("no word in common".to_owned(), |(own, place)| {
        format!(
            "place {place} of {}, score {:.1}, {}",
            ranked.len(),
            own.score,
            if own.selected { "chosen" } else { "not chosen" }
        )
    });
    Some(format!("For “{request}”: {said}"))
}
