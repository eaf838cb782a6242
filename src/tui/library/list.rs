//! The list in one pane of the library: its items, its filter and its cursor.

use std::ops::Range;

use crate::catalog::Health;
use crate::tui::input::TextInput;
use crate::tui::rich::Span;
use crate::tui::scenarios::TestStatus;
use crate::tui::subject::Subject;
use crate::tui::widget::{Cursor, Field, Move, fuzzy_filter};

#[derive(Default)]
pub struct List {
    items: Vec<Item>,
    /// The indices of the items that match the filter, the best first.
    matches: Vec<usize>,
    /// The selected position in `matches`.
    cursor: Cursor,
    filter: Field,
}

/// One row of a list.
pub struct Item {
    pub subject: Subject,
    pub name: String,
    /// The short text at the right: a definition's source, a test's status or a run's time.
    pub label: String,
    pub description: String,
    /// The mark at the left, for an item that has one of its own: a run or a test.
    pub mark: Option<Span>,
    /// How a skill's evals stand, once they have run.
    pub eval_status: Option<TestStatus>,
    pub health: Health,
    /// How many other definitions with the same name this one hides.
    pub shadow_count: usize,
    /// Whether another definition with the same name hides this one.
    pub is_shadowed: bool,
}

impl Item {
    pub fn new(subject: Subject, name: &str, label: &str, description: &str) -> Self {
        Self {
            subject,
            name: name.to_owned(),
            label: label.to_owned(),
            description: description.to_owned(),
            mark: None,
            eval_status: None,
            health: Health::Ok,
            shadow_count: 0,
            is_shadowed: false,
        }
    }
}

impl List {
    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    pub fn match_count(&self) -> usize {
        self.matches.len()
    }

    pub fn filter(&self) -> &Field {
        &self.filter
    }

    pub fn is_filtered(&self) -> bool {
        !self.filter.text_area.is_empty()
    }

    /// Returns the cursor's position among the matches.
    pub fn position(&self) -> usize {
        self.cursor.selected
    }

    /// Returns the item at a position among the matches.
    pub fn get(&self, position: usize) -> Option<&Item> {
        self.matches.get(position).map(|index| &self.items[*index])
    }

    pub fn selected(&self) -> Option<&Subject> {
        self.get(self.cursor.selected).map(|item| &item.subject)
    }

    /// Returns the positions that are in view in a window of so many rows.
    pub fn window(&self, rows: usize) -> Range<usize> {
        self.cursor.visible_range(rows, self.matches.len())
    }

    /// Replaces the items. The cursor stays on the same subject if that is still there.
    pub fn set_items(&mut self, items: Vec<Item>) {
        let selected = self.selected().cloned().unwrap_or_default();
        self.items = items;
        self.apply_filter();
        self.select(&selected);
    }

    pub fn move_by(&mut self, by: Move) {
        self.cursor.move_by(by, self.matches.len());
    }

    /// Selects the item that was drawn on a row, if any was.
    pub fn select_row(&mut self, row: u16) {
        if let Some(position) = self.cursor.index_at_row(row, self.matches.len()) {
            self.cursor.selected = position;
        }
    }

    /// Selects a subject or, failing that, another from the same file, as after a rename. Returns
    /// whether either is among the matches.
    pub fn select(&mut self, subject: &Subject) -> bool {
        let subjects = || self.matches.iter().map(|index| &self.items[*index].subject);
        let mut position = subjects().position(|other| other == subject);
        if position.is_none() && subject.path().is_some() {
            position = subjects().position(|other| other.path() == subject.path());
        }
        let last = self.matches.len().saturating_sub(1);
        self.cursor.selected = position.unwrap_or(self.cursor.selected).min(last);
        position.is_some()
    }

    /// Edits the filter, and selects the best match.
    pub fn edit_filter(&mut self, input: &TextInput) {
        if input.apply(&mut self.filter) {
            self.apply_filter();
            self.cursor.selected = 0;
        }
    }

    /// Clears the filter and keeps the selection. Returns whether there was a filter.
    pub fn clear_filter(&mut self) -> bool {
        let was_filtered = self.is_filtered();
        let selected = self.selected().cloned().unwrap_or_default();
        self.filter = Field::default();
        self.apply_filter();
        self.select(&selected);
        was_filtered
    }

    fn apply_filter(&mut self) {
        let items = self.items.iter();
        let candidates = items.map(|item| (item.name.as_str(), item.description.as_str()));
        self.matches = fuzzy_filter(&self.filter.text(), candidates);
    }
}
