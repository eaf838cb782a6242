//! The user's input in the form in which parts receive it.
//!
//! A key that is bound in the current context arrives as an `Action`. Other keys and pastes arrive
//! as a [`TextInput`], and the mouse as a [`Mouse`].

use crossterm::event::{KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::actions::Action;
use super::widget::{Field, Move};

/// How many rows one step of the mouse wheel scrolls.
const WHEEL_ROWS: isize = 3;

/// An edit to whichever text field has the focus.
pub enum TextInput {
    Key(KeyEvent),
    Paste(String),
    Newline,
    Undo,
    /// A click, which moves the cursor.
    Click(Position),
}

/// A use of the mouse, with the cell that it points at.
#[derive(Clone, Copy)]
pub enum Mouse {
    Click(Position),
    Wheel(Position, Move),
}

/// Whether a layer used an action. An action that the top layer ignores goes on to `App`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Handled {
    Yes,
    No,
}

/// An action to name in the footer, with its label. An empty label stands for the default one.
pub type Hint = (Action, &'static str);

impl TextInput {
    /// Applies the edit to a field, and returns whether its text changed.
    pub fn apply(&self, field: &mut Field) -> bool {
        match self {
            Self::Key(key) => field.handle_key(*key),
            Self::Paste(text) => {
                field.insert(text);
                true
            }
            Self::Newline => field.text_area.insert_str("\n"),
            Self::Undo => {
                field.undo();
                true
            }
            Self::Click(position) => {
                field.click(*position);
                false
            }
        }
    }
}

impl Mouse {
    /// Returns `None` for the events that the workbench ignores, such as drags.
    pub fn from_event(event: MouseEvent) -> Option<Self> {
        let position = Position::new(event.column, event.row);
        match event.kind {
            MouseEventKind::ScrollDown => Some(Self::Wheel(position, Move::Rows(WHEEL_ROWS))),
            MouseEventKind::ScrollUp => Some(Self::Wheel(position, Move::Rows(-WHEEL_ROWS))),
            MouseEventKind::Down(MouseButton::Left) => Some(Self::Click(position)),
            _ => None,
        }
    }

    pub fn position(self) -> Position {
        match self {
            Self::Click(position) | Self::Wheel(position, _) => position,
        }
    }
}

/// Returns how an action moves a cursor or scrolls a text, if it does.
pub fn movement(action: Action) -> Option<Move> {
    match action {
        Action::Down => Some(Move::Rows(1)),
        Action::Up => Some(Move::Rows(-1)),
        Action::PageDown => Some(Move::Pages(1)),
        Action::PageUp => Some(Move::Pages(-1)),
        Action::Top => Some(Move::Start),
        Action::Bottom => Some(Move::End),
        _ => None,
    }
}

/// Returns the item that is `step` places from `current`, wrapping around at both ends. If
/// `current` is not in the list, counting starts at the first item.
pub fn cycle<T: Copy + PartialEq>(items: &[T], current: T, step: isize) -> T {
    let index = items.iter().position(|item| *item == current).unwrap_or(0);
    match (index.cast_signed() + step).checked_rem_euclid(items.len().cast_signed()) {
        Some(next) => items[next.cast_unsigned()],
        None => current,
    }
}
