//! The selected item of a list, and the part of the list that is in view.

use std::cell::Cell;
use std::ops::Range;

/// A vertical movement through a list or a text. Negative amounts move up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Move {
    Rows(isize),
    Pages(isize),
    Start,
    End,
}

/// The selection and the scroll position of a list. The list itself is kept by the caller, which
/// passes its length to each method.
#[derive(Default)]
pub struct Cursor {
    /// The index of the selected item.
    pub selected: usize,
    /// The index of the first item that was in view in the last frame.
    top: Cell<usize>,
    /// The number of rows that the list had in the last frame.
    height: Cell<usize>,
}

impl Move {
    /// Returns the movement in rows, in a view of `height` rows. Pages overlap by one row.
    pub fn rows(self, height: usize) -> isize {
        match self {
            Self::Rows(rows) => rows,
            Self::Pages(pages) => pages * height.saturating_sub(1).max(1).cast_signed(),
            Self::Start => isize::MIN,
            Self::End => isize::MAX,
        }
    }
}

impl Cursor {
    /// Moves the selection, stopping at the ends of the list.
    pub fn move_by(&mut self, movement: Move, length: usize) {
        let rows = movement.rows(self.height.get());
        let last = length.saturating_sub(1);
        self.selected = self.selected.saturating_add_signed(rows).min(last);
    }

    /// Scrolls just enough to show the selection in `height` rows, and returns the items to draw.
    pub fn visible_range(&self, height: usize, length: usize) -> Range<usize> {
        let min_top = (self.selected + 1).saturating_sub(height);
        let max_top = self.selected.min(length.saturating_sub(height));
        let top = self.top.get().max(min_top).min(max_top);
        self.top.set(top);
        self.height.set(height);
        top..length.min(top + height)
    }

    /// Returns the index of the item that was drawn on `row` of the view.
    pub fn index_at_row(&self, row: u16, length: usize) -> Option<usize> {
        let index = self.top.get() + usize::from(row);
        (index < length).then_some(index)
    }
}
