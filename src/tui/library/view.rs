//! Draws the panes.

use ratatui::layout::{Margin, Rect};

use super::{Item, Pane, Subject};
use crate::catalog::Health;
use crate::definition::Kind;
use crate::text::one_line;
use crate::tui::actions::{Action, Context};
use crate::tui::app::App;
use crate::tui::canvas::{Canvas, inside, row_of, split_bottom, split_left};
use crate::tui::focus::Focus;
use crate::tui::rich::paint::*;
use crate::tui::rich::{Line, Span, cut, line, span, width};
use crate::tui::widget::Pager;

/// From this width, rows also show their descriptions.
const ROOMY: u16 = 70;

impl App {
    pub fn draw_pane(&self, pane: Pane, frame: Rect, canvas: &mut Canvas) {
        let (list, is_current) = (&self.panes.lists[pane as usize], pane == self.panes.current);
        let is_focused = is_current && self.focus.is_in_library() && self.editor.is_none();
        let is_filtered = !list.filter.area.is_empty();
        let count = if is_filtered {
            format!(" {} of {}", list.shown.len(), list.items.len())
        } else {
            format!(" {}", list.items.len())
        };
        let name = span(
            format!(" {pane:?}"),
            if is_focused { ACCENT } else { STRONG },
        );
        canvas.frame(frame, is_focused, PLAIN);
        canvas.title(
            frame,
            &[
                span((pane as usize + 1).to_string(), KEY),
                name,
                span(count, MUTED),
            ],
            &[],
        );

        let is_typing = is_current && self.focus == Focus::Filter;
        let (rows, filter) = split_bottom(
            frame.inner(Margin::new(1, 1)),
            usize::from(is_filtered || is_typing),
        );
        let rest = canvas.write(filter, &[span(" / ", ACCENT)]);
        list.filter
            .draw(rest, is_typing, "name or description", canvas);
        let window = list.cursor.window(rows.height.into(), list.shown.len());
        let more = (window.len() < list.shown.len()).then(|| {
            span(
                format!("{}/{}", list.cursor.at + 1, list.shown.len()),
                MUTED,
            )
        });
        canvas.footing(frame, &[], more.as_slice());
        for (number, at) in window.enumerate() {
            let (item, row) = (&list.items[list.shown[at]], row_of(rows, number));
            let is_selected = is_current && at == list.cursor.at;
            self.draw_item(item, row, is_selected, canvas);
            let is_flashed = self.panes.flash_ends.is_some_and(|end| self.now < end)
                && item
                    .subject
                    .path()
                    .is_some_and(|path| self.panes.flashed.contains(path));
            match (is_flashed, is_selected) {
                (true, _) => canvas.wash(row, FLASH),
                (_, true) => canvas.wash(row, if is_focused { SELECTED } else { RESTING }),
                _ => {}
            }
        }
        if list.shown.is_empty() && is_current {
            Pager::new(self.emptiness(pane, is_filtered))
                .draw(split_bottom(inside(frame), 1).0, canvas);
        }
    }

    fn emptiness(&self, pane: Pane, is_filtered: bool) -> Vec<Line> {
        let hint = |action, label| Line::new(self.keys.hints(Context::Browsing, [(action, label)]));
        match pane {
            _ if is_filtered => vec![line("Nothing matches.", MUTED)],
            Pane::Tests => vec![
                line("No scenarios yet.", MUTED),
                hint(Action::Keep, "saves a run as one"),
            ],
            Pane::Runs => vec![
                line("No runs yet.", MUTED),
                hint(Action::Tour, "takes the tour"),
            ],
            _ => vec![
                line("None found.", MUTED),
                hint(Action::New, "makes one"),
                hint(Action::Scan, "scans the project"),
            ],
        }
    }

    fn draw_item(&self, item: &Item, row: Rect, is_selected: bool, canvas: &mut Canvas) {
        let row = canvas.write(
            row,
            &[
                span(if is_selected { "▸" } else { " " }, ACCENT),
                self.mark(item),
                span(" ", PLAIN),
            ],
        );
        let mut label = vec![span(&item.label, MUTED)];
        label.extend((item.shadows > 0).then(|| span(format!(" +{}", item.shadows), WARNING)));
        let paint = if item.is_shadowed { MUTED } else { PLAIN };
        let mut name = vec![span(if item.is_shadowed { "↳ " } else { "" }, MUTED)];
        let mut aside = String::new();
        match &item.subject {
            Subject::Definition {
                kind: Kind::Agent | Kind::Skill,
                name: whole,
                ..
            } => {
                let (collection, bare) = item.name.split_once(':').unwrap_or(("", &item.name));
                collection.clone_into(&mut aside);
                name.extend(
                    [span(bare, paint)]
                        .into_iter()
                        .chain(self.tests.mark_of(whole).filter(|_| !item.is_shadowed)),
                );
            }
            Subject::Definition {
                kind: Kind::Prompt, ..
            } => name.push(span(format!("/{}", item.name), paint)),
            Subject::Definition { kind, .. } => {
                (aside, name) = (
                    kind.to_string(),
                    [name, vec![span(&item.name, paint)]].concat(),
                )
            }
            _ => name.push(span(&item.name, paint)),
        }
        let is_roomy = row.width >= ROOMY && !matches!(item.subject, Subject::Run(_));
        let (front, rest) = split_left(
            row,
            usize::from(if is_roomy {
                row.width / 2 + 6
            } else {
                row.width.saturating_sub(1)
            }),
        );
        // A long label is cut alike in every row, to what still tells the source.
        let room = usize::from(front.width);
        label.splice(
            ..1,
            cut(&[label[0].clone()], if room >= 44 { 18 } else { 9 }),
        );
        let for_name = room.saturating_sub(width(&label) + 1);
        name.extend(
            (width(&name) + 1 + aside.len() <= for_name).then(|| span(format!(" {aside}"), MUTED)),
        );
        canvas.write(split_left(front, for_name).0, &name);
        canvas.write(split_left(front, for_name + 1).1, &label);
        if is_roomy {
            canvas.write(
                rest,
                &[span(
                    format!("  {}", one_line(&item.description, 200)),
                    MUTED,
                )],
            );
        }
    }

    fn mark(&self, item: &Item) -> Span {
        let talk = self
            .talk_about(&item.subject)
            .and_then(|id| self.talks.get(&id));
        match (
            &item.subject,
            item.health,
            talk.filter(|talk| talk.is_busy()),
        ) {
            (.., Some(talk)) => talk.mark(),
            _ if let Some(mark) = &item.mark => mark.clone(),
            (Subject::Scenario(path), ..) => self
                .tests
                .get(path)
                .map_or(span(" ", PLAIN), |test| test.standing().0),
            (_, Health::Broken, _) => span("✗", ERROR),
            (_, Health::Warning, _) => span("!", WARNING),
            _ if talk.is_some() => span("•", MUTED),
            _ => span(" ", PLAIN),
        }
    }
}
