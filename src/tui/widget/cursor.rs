//! A place in a list, and the part of the list that is in view.

use std::cell::Cell;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Move {
    Rows(isize),
    Pages(isize),
    Start,
    End,
}

#[derive(Default)]
pub struct Cursor {
    pub at: usize,
    /// The first row and the number of rows of the last frame.
    window: Cell<(usize, usize)>,
}

impl Move {
    pub fn rows(self, page: usize) -> isize {
        match self {
            Self::Rows(rows) => rows,
            Self::Pages(pages) => pages * page.saturating_sub(1).max(1).cast_signed(),
            Self::Start => isize::MIN,
            Self::End => isize::MAX,
        }
    }
}

impl Cursor {
    pub fn step(&mut self, by: Move, length: usize) {
        self.at = self
            .at
            .saturating_add_signed(by.rows(self.window.get().1))
            .min(length.saturating_sub(1));
    }

    /// The rows to draw. They change only as far as the cursor needs.
    pub fn window(&self, height: usize, length: usize) -> Range<usize> {
        let top = self
            .window
            .get()
            .0
            .max((self.at + 1).saturating_sub(height))
            .min(self.at);
        let top = top.min(length.saturating_sub(height));
        self.window.set((top, height));
        top..length.min(top + height)
    }

    /// The item that was drawn on a row.
    pub fn on_row(&self, row: u16, length: usize) -> Option<usize> {
        Some(self.window.get().0 + usize::from(row)).filter(|at| *at < length)
    }
}
