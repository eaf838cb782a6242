//! The selected case of a table, and the selected trial of that case.

use std::cell::Cell;
use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::table::{Table, TableRow};
use crate::tui::widget::{Cursor, Move};

#[derive(Default)]
pub struct TableCursor {
    cases: Cursor,
    /// A position among [`TableRow::trials`]. A case that has fewer has its last one selected.
    trial: usize,
    /// Where the cases were last drawn.
    area: Cell<Rect>,
}

impl TableCursor {
    pub fn position(&self) -> usize {
        self.cases.selected
    }

    pub fn trial(&self) -> usize {
        self.trial
    }

    pub fn row<'t, 'a>(&self, table: &'t Table<'a>) -> Option<&'t TableRow<'a>> {
        table.rows.get(self.cases.selected)
    }

    /// Returns the positions of the cases to draw in `area`.
    pub fn window(&self, area: Rect, length: usize) -> Range<usize> {
        self.area.set(area);
        self.cases.visible_range(area.height.into(), length)
    }

    pub fn move_by(&mut self, by: Move, length: usize) {
        let before = self.cases.selected;
        self.cases.move_by(by, length);
        if self.cases.selected != before {
            self.trial = 0;
        }
    }

    pub fn select(&mut self, position: usize) {
        self.cases.selected = position;
        self.trial = 0;
    }

    pub fn click(&mut self, position: Position, length: usize) {
        let area = self.area.get();
        if area.contains(position)
            && let Some(index) = self.cases.index_at_row(position.y - area.y, length)
        {
            self.select(index);
        }
    }

    /// Selects a neighbouring one of `count` trials, and returns whether there is one.
    pub fn step_trial(&mut self, step: isize, count: usize) -> bool {
        let current = self.trial.min(count.saturating_sub(1));
        match current.checked_add_signed(step) {
            Some(next) if next < count => {
                self.trial = next;
                true
            }
            _ => false,
        }
    }
}
