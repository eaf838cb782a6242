//! Draws one pane of the library.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use ratatui::layout::{Margin, Rect};

use super::items::Sources;
use super::list::List;
use super::row::RowView;
use crate::tui::actions::{Action, Context};
use crate::tui::canvas::{Canvas, inside, row_of, split_bottom};
use crate::tui::focus::Focus;
use crate::tui::keymap::Keymap;
use crate::tui::rich::paint::{
    ACCENT, FLASH, KEY, MUTED, PLAIN, RESTING, SELECTED, STRONG, WARNING,
};
use crate::tui::rich::{Line, Span, line, span, truncate, width};
use crate::tui::subject::Pane;
use crate::tui::widget::Pager;

/// A pane, with all that decides how it is drawn.
pub struct PaneView<'a> {
    pub pane: Pane,
    pub list: &'a List,
    pub is_current: bool,
    /// The focus, if it is in this pane.
    pub focus: Option<Focus>,
    /// The files whose rows are highlighted, because they have just changed.
    pub flashing: Option<&'a HashSet<Arc<Path>>>,
    pub sources: Sources<'a>,
    pub keys: &'a Keymap,
}

impl PaneView<'_> {
    pub fn draw(&self, frame: Rect, canvas: &mut Canvas) {
        let list = self.list;
        canvas.frame(frame, self.focus.is_some(), PLAIN);
        canvas.title(frame, &self.title(), &[]);

        let is_typing = self.focus == Some(Focus::Filter);
        let filter_rows = usize::from(list.has_query() || is_typing);
        let (rows, filter_row) = split_bottom(frame.inner(Margin::new(1, 1)), filter_rows);
        let filter_area = canvas.write(filter_row, &[span(" / ", ACCENT)]);
        let filter = list.filter();
        filter.draw(filter_area, is_typing, "name or description", canvas);

        let window = list.window(rows.height.into());
        let mut position = Vec::new();
        if window.len() < list.rows().len() {
            let text = format!("{}/{}", list.position() + 1, list.rows().len());
            position.push(span(text, MUTED));
        }
        let mut note = Vec::new();
        if list.shows_only_problems() {
            note.push(span("only problems", WARNING));
        } else if let Some(branch) = list.selected_group_above(window.start) {
            // The corners, and the spaces around the two texts, take the rest.
            let room = usize::from(frame.width).saturating_sub(width(&position) + 6);
            note = truncate(&[span(format!("in {}", branch.group.name), MUTED)], room);
        }
        canvas.footer(frame, &note, &position);
        for (offset, position) in window.enumerate() {
            self.draw_row(position, row_of(rows, offset), canvas);
        }
        if list.rows().is_empty() && self.is_current {
            let (area, _filter_row) = split_bottom(inside(frame), 1);
            Pager::new(self.empty_text()).draw(area, canvas);
        }
    }

    fn title(&self) -> [Span; 3] {
        let list = self.list;
        let item_count = list.tree().count();
        let count = if list.is_filtered() {
            format!(" {} of {item_count}", list.match_count())
        } else {
            format!(" {item_count}")
        };
        let paint = if self.focus.is_some() { ACCENT } else { STRONG };
        [
            span((self.pane as usize + 1).to_string(), KEY),
            span(format!(" {}", self.pane.title()), paint),
            span(count, MUTED),
        ]
    }

    fn empty_text(&self) -> Vec<Line> {
        let hint = |action, label| Line::new(self.keys.hints(Context::Browsing, [(action, label)]));
        if self.list.is_filtered() {
            let (text, label) = if self.list.has_query() {
                ("Nothing matches.", "clears the filter")
            } else {
                ("No problems here.", "shows all")
            };
            let mut lines = vec![line(text, MUTED)];
            if self.focus == Some(Focus::Library) {
                lines.push(hint(Action::Back, label));
            }
            return lines;
        }
        match self.pane {
            Pane::Tests => vec![
                line("No scenarios or evals yet.", MUTED),
                hint(Action::SaveScenario, "saves a run as one"),
            ],
            Pane::Runs => vec![
                line("No runs yet.", MUTED),
                hint(Action::Tour, "takes the tour"),
            ],
            _ => vec![
                line("None found.", MUTED),
                hint(Action::New, "creates one"),
                hint(Action::Scan, "scans the project"),
            ],
        }
    }

    fn draw_row(&self, position: usize, area: Rect, canvas: &mut Canvas) {
        let list = self.list;
        let is_selected = self.is_current && position == list.position();
        let pointer = span(if is_selected { "▸" } else { " " }, ACCENT);
        let rest = canvas.write(area, &[pointer]);
        let sources = self.sources;
        RowView {
            list,
            position,
            sources,
        }
        .draw(rest, canvas);

        let subject = list.tree().subject(list.rows()[position]);
        if let (Some(files), Some(path)) = (self.flashing, subject.path())
            && files.contains(path)
        {
            canvas.apply_paint(area, FLASH);
        } else if is_selected && self.focus.is_some() {
            canvas.apply_paint(area, SELECTED);
        } else if is_selected {
            canvas.apply_paint(area, RESTING);
        }
    }
}
