//! What could complete the word before a field's cursor, in a box beside it.

use ratatui::layout::{Position, Rect};

use super::{Cursor, Field, Move, best_first};
use crate::text::one_line;
use crate::tui::canvas::{Canvas, inside, row_of};
use crate::tui::rich::paint::{MUTED, PLAIN, SELECTED};
use crate::tui::rich::{span, width};

const MOST: usize = 50;
const ROWS: u16 = 8;

#[derive(Default)]
pub struct Suggestions {
    /// Each with a note.
    items: Vec<(String, String)>,
    cursor: Cursor,
    /// How many characters the chosen one replaces.
    typed: usize,
    was_browsed: bool,
}

impl Suggestions {
    /// None, if what is typed is already the one candidate that fits.
    pub fn new(typed: &str, candidates: &[(String, &str)]) -> Self {
        let best = best_first(
            typed,
            candidates.iter().map(|(text, _)| (text.as_str(), "")),
        );
        let items = best
            .into_iter()
            .take(MOST)
            .map(|at| (candidates[at].0.clone(), one_line(candidates[at].1, 50)));
        let mut items: Vec<_> = items.collect();
        if items.first().is_some_and(|(text, _)| text == typed) {
            items.clear();
        }
        Self {
            items,
            cursor: Cursor::default(),
            typed: typed.chars().count(),
            was_browsed: false,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.items.is_empty()
    }

    /// Whether the cursor was moved in it, after which enter means its choice.
    pub fn was_browsed(&self) -> bool {
        self.was_browsed
    }

    pub fn step(&mut self, by: Move) {
        self.was_browsed = true;
        self.cursor.step(by, self.items.len());
    }

    pub fn accept(&mut self, field: &mut Field) {
        let Self {
            items,
            cursor,
            typed,
            ..
        } = std::mem::take(self);
        if let Some((text, _)) = items.get(cursor.at) {
            (0..typed).for_each(|_| _ = field.area.delete_char());
            field.insert(text);
        }
    }

    /// Below the cursor, or above it where there is no room.
    pub fn draw(&self, canvas: &mut Canvas) {
        let Some(Position { x, y }) = canvas.cursor.filter(|_| self.is_open()) else {
            return;
        };
        let screen = canvas.buffer.area;
        let spans =
            |(text, note): &(String, String)| [span(text, PLAIN), span(format!("  {note}"), MUTED)];
        let widest = self
            .items
            .iter()
            .map(|item| width(&spans(item)))
            .max()
            .unwrap_or(0)
            .clamp(16, 70) as u16;
        let height = (self.items.len() as u16).min(ROWS) + 2;
        let top = if y + height + 1 < screen.bottom() {
            y + 1
        } else {
            y.saturating_sub(height)
        };
        let frame = Rect::new(
            x.saturating_sub(self.typed.min(200) as u16 + 2),
            top,
            widest + 4,
            height,
        )
        .clamp(screen);
        canvas.clear(frame);
        canvas.frame(frame, false, PLAIN);
        let list = inside(frame);
        for (row, at) in self
            .cursor
            .window(list.height.into(), self.items.len())
            .enumerate()
        {
            canvas.write(row_of(list, row), &spans(&self.items[at]));
            canvas.wash(
                row_of(list, row),
                if at == self.cursor.at {
                    SELECTED
                } else {
                    PLAIN
                },
            );
        }
    }
}
