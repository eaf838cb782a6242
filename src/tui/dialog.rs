//! The one kind of box that lies over the rest: text to read, choices to pick from, a line to type, or several of these.

use ratatui::layout::{Margin, Position, Rect};

use super::actions::{Action, Context};
use super::app::App;
use super::canvas::{Canvas, inside, row_of, split_bottom, split_top};
use super::effect::Then;
use super::keymap::Keymap;
use super::rich::paint::*;
use super::rich::{Line, Span, span, width};
use super::widget::{Cursor, Field, Move, Pager, best_first};

const WIDEST: u16 = 104;

type Submit = Box<dyn FnOnce(&mut App, String) + Send>;

#[derive(Default)]
pub struct Dialog {
    title: String,
    body: Pager,
    /// It filters the choices.
    pub field: Option<Field>,
    choices: Vec<Choice>,
    shown: Vec<usize>,
    cursor: Cursor,
    /// Takes what was typed.
    submit: Option<Submit>,
    keep: Option<Submit>,
    /// Which texts are answers of their own, if not all. The others only filter.
    pub is_answer: Option<fn(&str) -> bool>,
    /// No choice is marked, and enter takes what was typed.
    is_on_typed: bool,
    is_wide: bool,
}

struct Choice {
    label: Span,
    note: Span,
    then: Then,
}

struct Parts {
    frame: Rect,
    body: Rect,
    field: Rect,
    list: Rect,
}

impl Dialog {
    pub fn menu(title: impl Into<String>, body: Vec<Line>) -> Self {
        Self {
            title: title.into(),
            body: Pager::new(body),
            ..Self::default()
        }
    }

    pub fn picker(title: impl Into<String>) -> Self {
        Self {
            field: Some(Field::default()),
            ..Self::menu(title, Vec::new())
        }
    }

    /// Typing replaces `offered`, and enter alone takes it.
    pub fn question(
        title: impl Into<String>,
        body: Vec<Line>,
        offered: &str,
        submit: impl FnOnce(&mut App, String) + Send + 'static,
    ) -> Self {
        let mut field = Field::default();
        field.insert(offered);
        field.area.select_all();
        Self {
            field: Some(field),
            submit: Some(Box::new(submit)),
            ..Self::menu(title, body)
        }
    }

    /// Its field starts with `draft`, and `keep` gets what is in it if it is closed unanswered.
    pub fn resuming(
        mut self,
        draft: &str,
        keep: impl FnOnce(&mut App, String) + Send + 'static,
    ) -> Self {
        self.field.iter_mut().for_each(|field| field.set(draft));
        Self {
            keep: Some(Box::new(keep)),
            is_on_typed: !draft.is_empty(),
            ..self
        }
    }

    pub fn wide(self) -> Self {
        Self {
            is_wide: true,
            ..self
        }
    }

    pub fn choice(
        mut self,
        label: &str,
        note: &str,
        then: impl FnOnce(&mut App) + Send + 'static,
    ) -> Self {
        self.add(span(label, PLAIN), note, then);
        self
    }

    pub fn add(&mut self, label: Span, note: &str, then: impl FnOnce(&mut App) + Send + 'static) {
        self.shown.push(self.choices.len());
        self.choices.push(Choice {
            label,
            note: span(note, MUTED),
            then: Box::new(then),
        });
    }

    pub fn is_titled(&self, title: &str) -> bool {
        self.title == title
    }

    pub fn type_with(&mut self, change: impl FnOnce(&mut Field) -> bool) {
        if self.field.as_mut().is_some_and(change) {
            let query = self.field.as_ref().map(Field::text).unwrap_or_default();
            self.shown = best_first(
                &query,
                self.choices
                    .iter()
                    .map(|each| (each.label.text(), each.note.text())),
            );
            self.cursor.at = 0;
            self.is_on_typed = self.submit.is_some()
                && self
                    .is_answer
                    .map_or(!query.is_empty(), |holds| holds(&query));
        }
    }

    fn step(&mut self, by: Move) {
        match by {
            Move::Pages(_) if self.body.height(WIDEST, 1) > 0 => self.body.scroll(by),
            _ if self.shown.is_empty() => self.body.scroll(by),
            _ if self.is_on_typed => self.is_on_typed = false,
            _ => self.cursor.step(by, self.shown.len()),
        }
    }

    fn parts(&self, screen: Rect) -> Parts {
        let columns = if self.is_wide {
            screen.width
        } else {
            screen.width.saturating_sub(2).min(WIDEST)
        };
        let room = usize::from(screen.height.saturating_sub(4));
        let text = self.body.height(columns.saturating_sub(4), room);
        let field = usize::from(self.field.is_some());
        let list = self
            .choices
            .len()
            .min(if text == 0 { room.min(24) } else { room / 2 });
        let gap = usize::from(text > 0 && field + list > 0);
        let rows = (text + gap + field + list).min(room) as u16 + 2;
        let frame = Rect::new(
            (screen.width - columns) / 2,
            screen.height.saturating_sub(rows) / 3,
            columns,
            rows,
        );
        let frame = Rect {
            y: frame.y.max(1),
            ..frame
        }
        .intersection(screen);
        let (body, below) = split_bottom(inside(frame), field + list);
        let (field, list) = split_top(below, field);
        Parts {
            frame,
            body: split_bottom(body, gap).0,
            field,
            list,
        }
    }

    pub fn draw(&self, keys: &Keymap, canvas: &mut Canvas) {
        let Parts {
            frame,
            body,
            field,
            list,
        } = self.parts(canvas.buffer.area);
        canvas.cursor = None;
        canvas.fade();
        canvas.clear(frame.outer(Margin::new(1, 0)));
        canvas.frame(frame, true, PLAIN);
        let count = (self.field.is_some() && self.choices.len() > list.height.into())
            .then(|| span(self.shown.len().to_string(), MUTED));
        canvas.title(frame, &[span(&self.title, ACCENT)], count.as_slice());
        let more = self.body.draw(body, canvas);
        if let Some(typed) = &self.field {
            let rest = canvas.write(field, &[span("› ", ACCENT)]);
            typed.draw(
                rest,
                true,
                if self.submit.is_some() {
                    ""
                } else {
                    "type to filter"
                },
                canvas,
            );
        }
        let widest = self
            .choices
            .iter()
            .map(|each| width(std::slice::from_ref(&each.label)))
            .max()
            .unwrap_or(0);
        for (row, at) in self
            .cursor
            .window(list.height.into(), self.shown.len())
            .enumerate()
        {
            let (Choice { label, note, .. }, is_chosen) = (
                &self.choices[self.shown[at]],
                at == self.cursor.at && !self.is_on_typed,
            );
            let gap = widest
                .min(usize::from(list.width) * 3 / 4)
                .saturating_sub(width(std::slice::from_ref(label)))
                + 2;
            let mark = span(if is_chosen { "▸ " } else { "  " }, ACCENT);
            canvas.write(
                row_of(list, row),
                &[
                    mark,
                    label.clone(),
                    span(" ".repeat(gap), PLAIN),
                    note.clone(),
                ],
            );
            canvas.wash(row_of(list, row), if is_chosen { SELECTED } else { PLAIN });
        }
        let hints = [
            (self.submit.is_some() || !self.choices.is_empty()).then_some((Action::Open, "accept")),
            (!more.is_empty()).then_some((Action::PageDown, "scroll")),
            Some((Action::Back, "close")),
        ];
        let context = if self.field.is_some() {
            Context::Field
        } else {
            Context::Browsing
        };
        canvas.footing(
            frame,
            &keys.hints(context, hints.into_iter().flatten()),
            &more,
        );
    }
}

impl App {
    pub fn act_in_dialog(&mut self, action: Action) {
        let Some(mut dialog) = self.dialog.take() else {
            return;
        };
        let chosen = dialog
            .shown
            .get(dialog.cursor.at)
            .copied()
            .filter(|_| !dialog.is_on_typed);
        match (
            action,
            chosen,
            dialog
                .submit
                .take_if(|_| action == Action::Open && chosen.is_none()),
        ) {
            (Action::Open, Some(at), _) => (dialog.choices.swap_remove(at).then)(self),
            (.., Some(submit)) => submit(
                self,
                dialog.field.map(|field| field.text()).unwrap_or_default(),
            ),
            (Action::Open, ..) if dialog.choices.is_empty() => {}
            (Action::Back | Action::Interrupt | Action::Quit | Action::Help, ..) => {
                if let Some((keep, field)) = dialog.keep.zip(dialog.field) {
                    keep(self, field.text());
                }
            }
            _ => {
                let cycled = [(Action::Next, 1), (Action::Previous, -1)]
                    .into_iter()
                    .find(|(each, _)| *each == action);
                action
                    .movement()
                    .or(cycled.map(|(_, rows)| Move::Rows(rows)))
                    .into_iter()
                    .for_each(|by| dialog.step(by));
                self.dialog = Some(dialog);
            }
        }
    }

    pub fn point_in_dialog(&mut self, at: Position, wheel: Option<Move>) {
        let Some(dialog) = &mut self.dialog else {
            return;
        };
        let parts = dialog.parts(self.screen);
        match wheel {
            Some(by) if parts.body.contains(at) => dialog.body.scroll(by),
            Some(by) => dialog.step(by),
            None if parts.list.contains(at) => {
                if let Some(row) = dialog
                    .cursor
                    .on_row(at.y - parts.list.y, dialog.shown.len())
                {
                    (dialog.cursor.at, dialog.is_on_typed) = (row, false);
                    self.act_in_dialog(Action::Open);
                }
            }
            None if !parts.frame.contains(at) => self.act_in_dialog(Action::Back),
            None => {}
        }
    }
}
