//! A text field, for one line or a whole file. It holds any text without loss, and shows what a terminal would obey as symbols.

use std::cell::Cell;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::widgets::Widget;
use tui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};
use unicode_width::UnicodeWidthStr;

use crate::text::{is_unsafe, visible};
use crate::tui::canvas::Canvas;
use crate::tui::rich::paint::{ERROR, FOUND, MUTED, PLAIN};
use crate::tui::rich::{line, span};

/// The text area draws its cursor and its matches in these, by which they are found and given their real look.
const CURSOR: Modifier = Modifier::RAPID_BLINK;
const MATCH: Modifier = Modifier::SLOW_BLINK;
/// The last plane of Unicode is for private use. Here its characters stand in for those that cannot be drawn.
const STAND_INS: u32 = 0x10_0000;

pub struct Field {
    pub area: TextArea<'static>,
    /// The character for which each stand-in stands.
    hidden: Vec<char>,
    drawn: Cell<Rect>,
}

impl Default for Field {
    fn default() -> Self {
        Self::new("", WrapMode::None)
    }
}

impl Field {
    pub fn wrapping(text: &str) -> Self {
        Self::new(text, WrapMode::WordOrGlyph)
    }

    fn new(text: &str, wrap: WrapMode) -> Self {
        let mut field = Self {
            area: TextArea::default(),
            hidden: Vec::new(),
            drawn: Cell::default(),
        };
        field.area = TextArea::from(field.disguised(text).split('\n'));
        field.area.set_wrap_mode(wrap);
        field.area.set_tab_length(2);
        field.area.set_max_histories(10_000);
        field.area.set_cursor_line_style(Style::new());
        field.area.set_cursor_style(CURSOR.into());
        field.area.set_search_style(MATCH.into());
        field.area.set_selection_style(Modifier::REVERSED.into());
        field
    }

    pub fn text(&self) -> String {
        self.revealed(&self.area.lines().join("\n"))
    }

    pub fn line(&self, number: usize) -> String {
        self.area
            .lines()
            .get(number)
            .map(|line| self.revealed(line))
            .unwrap_or_default()
    }

    pub fn before_cursor(&self) -> String {
        let DataCursor(row, column) = self.area.cursor();
        self.line(row).chars().take(column).collect()
    }

    /// Replaces all, in a way that undo takes back.
    pub fn set(&mut self, text: &str) {
        self.area.select_all();
        let text = self.disguised(text);
        self.area.insert_str(text);
        self.area.cancel_selection();
    }

    /// Terminals paste line ends as they please.
    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let is_one_line = self.area.wrap_mode() == WrapMode::None;
        let text = self.disguised(&if is_one_line {
            text.trim_end_matches('\n').replace('\n', " ")
        } else {
            text
        });
        self.area.insert_str(text);
    }

    /// Says whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        let is_one_line = self.area.wrap_mode() == WrapMode::None;
        match (key.code, key.modifiers) {
            (KeyCode::Char(character), KeyModifiers::NONE | KeyModifiers::SHIFT)
                if !character.is_ascii() =>
            {
                self.insert(character.encode_utf8(&mut [0; 4]));
                true
            }
            (KeyCode::Home | KeyCode::End, KeyModifiers::CONTROL) => {
                let far = if key.code == KeyCode::End {
                    usize::MAX
                } else {
                    0
                };
                self.jump(far, far);
                false
            }
            (KeyCode::Char('u'), KeyModifiers::CONTROL) => self.area.delete_line_by_head(),
            (KeyCode::Enter | KeyCode::Tab, _) if is_one_line => false,
            _ => self.area.input(key),
        }
    }

    /// Takes back a word at a time. Replacing all is two steps for the text area, and one here.
    pub fn undo(&mut self) {
        let is_in_word = |field: &Self| field.before_cursor().ends_with(char::is_alphanumeric);
        let (mut size, row) = (self.size(), self.area.cursor().0);
        let was_in_word = is_in_word(self);
        while self.area.undo() {
            let took_a_letter =
                size.checked_sub(1) == Some(self.size()) && self.area.cursor().0 == row;
            size = self.size();
            let is_mid_word =
                took_a_letter && was_in_word && is_in_word(self) && self.typed_before();
            if !is_mid_word && !self.area.is_empty() {
                break;
            }
        }
    }

    pub fn redo(&mut self) {
        while self.area.redo() && self.area.is_empty() {}
    }

    /// The selected text.
    pub fn copy(&mut self) -> String {
        self.area.copy();
        self.revealed(&self.area.yank_text())
    }

    pub fn jump(&mut self, row: usize, column: usize) {
        let small = |number: usize| u16::try_from(number).unwrap_or(u16::MAX);
        self.area.cancel_selection();
        self.area
            .move_cursor(CursorMove::Jump(small(row), small(column)));
    }

    /// Moves the cursor by rows as they are drawn, and says whether it moved.
    pub fn step(&mut self, rows: isize) -> bool {
        let before = self.area.cursor();
        self.area.cancel_selection();
        (0..rows.abs()).for_each(|_| {
            self.area.move_cursor(if rows < 0 {
                CursorMove::Up
            } else {
                CursorMove::Down
            })
        });
        self.area.cursor() != before
    }

    pub fn click(&mut self, position: Position) {
        let area = self.drawn.get();
        if area.contains(position) {
            let DataCursor(row, column) = self.place(position.y - area.y, position.x - area.x);
            self.jump(row, column);
        }
    }

    /// The place in the text of a cell that was drawn, counted from the field's corner.
    pub fn place(&self, row: u16, column: u16) -> DataCursor {
        let (top, left) = self.area.scroll_offset();
        self.area.screen_to_data(
            usize::from(top) + usize::from(row),
            usize::from(left) + usize::from(column),
        )
    }

    /// About how many rows it needs, up to `limit`.
    pub fn height(&self, width: u16, limit: usize) -> usize {
        let rows = |text: &String| line(format!("{text}_"), PLAIN).rows(width.into()).len();
        self.area
            .lines()
            .iter()
            .take(limit)
            .map(rows)
            .sum::<usize>()
            .min(limit)
    }

    pub fn draw(&self, area: Rect, is_focused: bool, placeholder: &str, canvas: &mut Canvas) {
        let area = area.intersection(canvas.buffer.area);
        if area.is_empty() {
            return;
        }
        self.drawn.set(area);
        self.area.render(area, canvas.buffer);
        let (found, odd) = (canvas.theme.style(FOUND), canvas.theme.style(ERROR));
        let mut cursor = None;
        for position in area.positions() {
            let cell = &mut canvas.buffer[position];
            if cell.modifier.contains(CURSOR) {
                cursor.get_or_insert(position);
            }
            if cell.modifier.contains(MATCH) {
                cell.set_style(found);
            }
            cell.modifier.remove(CURSOR | MATCH);
            if let Some(original) = cell.symbol().chars().find_map(|each| self.original(each)) {
                let symbol = visible(&original.to_string()).into_owned();
                cell.set_symbol(if symbol.width() == 1 {
                    &symbol
                } else {
                    "\u{fffd}"
                })
                .set_style(odd);
            }
        }
        if self.area.is_empty() {
            canvas.write(area, &[span(placeholder, MUTED)]);
        }
        if is_focused {
            // At the end of a full row the cursor has no cell of its own.
            let row = self
                .area
                .screen_cursor()
                .row
                .saturating_sub(self.area.scroll_offset().0.into());
            let at_end = Position::new(
                area.right() - 1,
                area.y + row.min(usize::from(area.height - 1)) as u16,
            );
            canvas.cursor = cursor.or(Some(at_end));
        }
    }

    fn size(&self) -> usize {
        self.area
            .lines()
            .iter()
            .map(|line| line.chars().count() + 1)
            .sum()
    }

    /// Whether the step that undo would take back next typed the character before the cursor.
    fn typed_before(&mut self) -> bool {
        let (size, DataCursor(row, column)) = (self.size(), self.area.cursor());
        let has_step = self.area.undo();
        let was_typed = self.size() + 1 == size
            && self.area.cursor() == DataCursor(row, column.saturating_sub(1));
        if has_step {
            self.area.redo();
            self.jump(row, column);
        }
        was_typed
    }

    fn original(&self, character: char) -> Option<char> {
        self.hidden
            .get(u32::from(character).checked_sub(STAND_INS)? as usize)
            .copied()
    }

    fn revealed(&self, text: &str) -> String {
        text.chars()
            .map(|each| self.original(each).unwrap_or(each))
            .collect()
    }

    fn disguised(&mut self, text: &str) -> String {
        let disguise = |character: char| {
            if !is_unsafe(character) && u32::from(character) < STAND_INS {
                return character;
            }
            let place = self
                .hidden
                .iter()
                .position(|known| *known == character)
                .unwrap_or_else(|| {
                    self.hidden.push(character);
                    self.hidden.len() - 1
                });
            char::from_u32(STAND_INS + place as u32).unwrap_or(character)
        };
        text.chars().map(disguise).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_was() {
        let text = "a\x1b[31m\u{202e}\u{100000}\r\tb\n\u{100001}\u{f0001}👩\u{200d}💻\n";
        let field = Field::wrapping(text);
        assert!(
            !field
                .area
                .lines()
                .concat()
                .contains(['\x1b', '\u{202e}', '\r'])
        );
        assert_eq!(field.text(), text);
    }

    #[test]
    fn undo_takes_back_a_word_or_a_whole_replacement() {
        let mut field = Field::wrapping("kept");
        field.jump(0, 4);
        "ly so"
            .chars()
            .for_each(|letter| _ = field.press(KeyCode::Char(letter).into()));
        field.set("other");
        let undone = [(); 4].map(|()| (field.undo(), field.text()).1);
        assert_eq!(undone, ["keptly so", "keptly ", "keptly", "kept"]);
    }
}
