//! The completion popup, which offers replacements for the word before a field's cursor.

use ratatui::layout::{Position, Rect};

use super::cursor::{Cursor, Move};
use super::field::Field;
use super::fuzzy::fuzzy_filter;
use crate::text::one_line;
use crate::tui::canvas::{Canvas, inside, row_of};
use crate::tui::rich::paint::{MUTED, PLAIN, SELECTED};
use crate::tui::rich::{Span, span, width};

const MAX_ITEMS: usize = 50;
const MAX_NOTE_LENGTH: usize = 50;
// The size of the list inside the popup's frame.
const MAX_ROWS: usize = 8;
const MIN_WIDTH: usize = 16;
const MAX_WIDTH: usize = 70;

/// The popup's items and selection. Without items, which is the default, it is closed.
#[derive(Default)]
pub struct Suggestions {
    items: Vec<Item>,
    cursor: Cursor,
    /// The number of characters before the field's cursor that the accepted item replaces.
    typed_length: usize,
    was_browsed: bool,
}

struct Item {
    text: String,
    note: String,
}

impl Suggestions {
    /// Offers the candidates, each a text and a note, that match `typed`. The popup stays closed
    /// if the best match is exactly what is typed.
    pub fn new(typed: &str, candidates: &[(String, &str)]) -> Self {
        let texts = candidates.iter().map(|(text, _)| (text.as_str(), ""));
        let mut items = Vec::new();
        for index in fuzzy_filter(typed, texts).into_iter().take(MAX_ITEMS) {
            let (text, note) = &candidates[index];
            items.push(Item {
                text: text.clone(),
                note: one_line(note, MAX_NOTE_LENGTH),
            });
        }
        if items.first().is_some_and(|best| best.text == typed) {
            items.clear();
        }
        Self {
            items,
            cursor: Cursor::default(),
            typed_length: typed.chars().count(),
            was_browsed: false,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.items.is_empty()
    }

    /// Returns whether the user has moved the selection. Only then does enter accept it.
    pub fn was_browsed(&self) -> bool {
        self.was_browsed
    }

    /// Moves the selection.
    pub fn move_by(&mut self, movement: Move) {
        self.was_browsed = true;
        self.cursor.move_by(movement, self.items.len());
    }

    /// Replaces the typed word in `field` with the selected item, and closes the popup.
    pub fn accept(&mut self, field: &mut Field) {
        if let Some(item) = self.items.get(self.cursor.selected) {
            for _ in 0..self.typed_length {
                field.text_area.delete_char();
            }
            field.insert(&item.text);
        }
        *self = Self::default();
    }

    /// Draws the popup at the canvas's cursor, so the field must be drawn first.
    pub fn draw(&self, canvas: &mut Canvas) {
        if !self.is_open() {
            return;
        }
        let Some(text_cursor) = canvas.cursor else {
            return;
        };
        let frame = self.frame_area(text_cursor, canvas.buffer.area);
        canvas.clear(frame);
        canvas.frame(frame, false, PLAIN);

        let list = inside(frame);
        let visible = self
            .cursor
            .visible_range(list.height.into(), self.items.len());
        for (row, index) in visible.enumerate() {
            let row_area = row_of(list, row);
            canvas.write(row_area, &self.items[index].spans());
            if index == self.cursor.selected {
                canvas.apply_paint(row_area, SELECTED);
            }
        }
    }

    /// Places the frame below the cursor, or above it if there is no room, so that the items line
    /// up with the typed word.
    fn frame_area(&self, text_cursor: Position, screen: Rect) -> Rect {
        let widest = self.items.iter().map(|item| width(&item.spans())).max();
        // The frame adds two columns on each side, and a row above and below.
        let frame_width = widest.unwrap_or(0).clamp(MIN_WIDTH, MAX_WIDTH) as u16 + 4;
        let frame_height = self.items.len().min(MAX_ROWS) as u16 + 2;

        let typed_width = self.typed_length.min(200) as u16;
        let left = text_cursor.x.saturating_sub(typed_width + 2);
        let below = text_cursor.y + 1;
        let top = if below + frame_height < screen.bottom() {
            below
        } else {
            text_cursor.y.saturating_sub(frame_height)
        };
        Rect::new(left, top, frame_width, frame_height).clamp(screen)
    }
}

impl Item {
    fn spans(&self) -> [Span; 2] {
        [
            span(&self.text, PLAIN),
            span(format!("  {}", self.note), MUTED),
        ]
    }
}
