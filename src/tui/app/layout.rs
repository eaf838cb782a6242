//! Divides the screen between its parts.
//!
//! ```text
//! header
//! library | main area, or the editor
//!         | approval card, or the welcome box
//! footer
//! ```

use ratatui::layout::Rect;

use crate::tui::canvas::{split_bottom, split_left, split_top};
use crate::tui::cards::Cards;
use crate::tui::keymap::Keymap;
use crate::tui::welcome::Welcome;

/// The area of each part. A part that is not shown has an empty one.
#[derive(Default)]
pub struct Layout {
    pub header: Rect,
    pub library: Rect,
    pub main: Rect,
    pub card: Rect,
    pub welcome: Rect,
    pub footer: Rect,
    /// The most rows for a box that grows with its text, such as the card or the composer.
    pub max_box_rows: usize,
}

impl Layout {
    pub fn new(
        screen: Rect,
        library_width: u16,
        cards: &Cards,
        welcome: &Welcome,
        keys: &Keymap,
    ) -> Self {
        let (header, rest) = split_top(screen, 1);
        let (body, footer) = split_bottom(rest, 1);
        let (library, column) = split_left(body, library_width.into());

        let max_box_rows = (usize::from(body.height) / 2).max(4);
        let (column, card) = split_bottom(column, cards.height(column.width, max_box_rows, keys));
        let welcome_rows = if card.is_empty() {
            welcome.height(column.width, max_box_rows)
        } else {
            0
        };
        let (main, welcome) = split_bottom(column, welcome_rows);
        Self {
            header,
            library,
            main,
            card,
            welcome,
            footer,
            max_box_rows,
        }
    }
}
