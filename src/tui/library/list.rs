//! The state of one pane of the library: its filters, its folds and its cursor.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use super::tree::{Branch, Matches, Row, Tree};
use crate::tui::input::TextInput;
use crate::tui::subject::Subject;
use crate::tui::widget::{Cursor, Field, Move};

#[derive(Default)]
pub struct List {
    tree: Tree,
    filter: Field,
    only_problems: bool,
    matches: Matches,
    /// The matches that are not folded away.
    rows: Vec<Row>,
    /// The selected position in `rows`.
    cursor: Cursor,
    /// Whether each group is folded, by its folder. A group that goes and comes back keeps this.
    folds: HashMap<PathBuf, bool>,
    /// The groups that were folded since a filter last changed. A filter unfolds all the others.
    filtered_folds: HashSet<PathBuf>,
    /// What was selected before the filters. The cursor goes back there if they find nothing.
    before_filters: Subject,
}

impl List {
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Returns how many items pass the filters, whether or not they are folded away.
    pub fn match_count(&self) -> usize {
        self.matches.count
    }

    pub fn filter(&self) -> &Field {
        &self.filter
    }

    pub fn has_query(&self) -> bool {
        !self.filter.text_area.is_empty()
    }

    pub fn shows_only_problems(&self) -> bool {
        self.only_problems
    }

    pub fn is_filtered(&self) -> bool {
        self.has_query() || self.only_problems
    }

    /// Returns the cursor's position among the rows.
    pub fn position(&self) -> usize {
        self.cursor.selected
    }

    pub fn selected(&self) -> Option<&Subject> {
        Some(self.tree.subject(self.selected_row()?))
    }

    /// Returns the branch whose own row is selected, if it has items to fold.
    pub fn selected_branch(&self) -> Option<&Branch> {
        match self.selected_row()? {
            Row::Branch { index, match_count } if match_count > 0 => {
                self.tree.branches().get(index)
            }
            _ => None,
        }
    }

    /// Returns the group that the cursor is in, if that group's row is above `position`.
    pub fn selected_group_above(&self, position: usize) -> Option<&Branch> {
        let row = self.selected_top_level_row()?;
        if !self.rows.get(..position)?.contains(&row) {
            return None;
        }
        self.tree.branch_of(row)
    }

    pub fn is_folded(&self, branch: &Branch) -> bool {
        let folder = &branch.group.folder;
        if self.is_filtered() {
            return self.filtered_folds.contains(folder);
        }
        self.folds.get(folder) == Some(&true)
    }

    /// Returns the positions that are in view in a window of so many rows.
    pub fn window(&self, rows: usize) -> Range<usize> {
        self.cursor.visible_range(rows, self.rows.len())
    }

    /// Replaces the tree. The cursor stays on the same subject if that is still there.
    ///
    /// New groups start folded if the whole tree needs more than `height` rows. An only group
    /// does not, since folding it would bring nothing else into view.
    pub fn set_tree(&mut self, tree: Tree, height: usize) {
        let selected = self.selected().cloned();
        let branches = tree.branches();
        let starts_folded = branches.len() > 1 && branches.len() + tree.items().len() > height;
        for branch in branches {
            let folder = branch.group.folder.clone();
            self.folds.entry(folder).or_insert(starts_folded);
        }
        self.tree = tree;
        self.apply_filters();
        match selected {
            Some(subject) => self.follow(&subject),
            None => self.select_first(),
        }
    }

    pub fn move_by(&mut self, by: Move) {
        self.cursor.move_by(by, self.rows.len());
    }

    /// Selects what was drawn on a row, if anything was. A group is also folded or unfolded.
    pub fn click_row(&mut self, row: u16) {
        if let Some(position) = self.cursor.index_at_row(row, self.rows.len()) {
            self.cursor.selected = position;
            self.toggle_fold();
        }
    }

    /// Selects a subject or, failing that, another from the same file, as after a rename. Its
    /// group is unfolded. Returns whether either passes the filters.
    pub fn select(&mut self, subject: &Subject) -> bool {
        let rows = || self.matches.rows.iter().copied();
        let mut found = rows().find(|row| self.tree.subject(*row) == subject);
        if found.is_none() && subject.path().is_some() {
            found = rows().find(|row| self.tree.subject(*row).path() == subject.path());
        }
        let Some(row) = found else {
            self.move_by(Move::Rows(0));
            return false;
        };
        if !self.rows.contains(&row) {
            self.set_folded(row, false);
        }
        self.move_to(row);
        true
    }

    /// Folds or unfolds the group whose row is selected, and returns whether one is.
    pub fn toggle_fold(&mut self) -> bool {
        let (Some(row), Some(branch)) = (self.selected_row(), self.selected_branch()) else {
            return false;
        };
        self.set_folded(row, !self.is_folded(branch));
        true
    }

    /// Unfolds the group whose row is selected, and returns whether it was folded.
    pub fn unfold(&mut self) -> bool {
        let branch = self.selected_branch();
        branch.is_some_and(|branch| self.is_folded(branch)) && self.toggle_fold()
    }

    /// Folds the group that the cursor is in, and selects its row.
    pub fn fold(&mut self) {
        if let Some(row) = self.selected_top_level_row() {
            self.set_folded(row, true);
            self.move_to(row);
        }
    }

    /// Folds all groups or, if they all are folded, unfolds them.
    pub fn toggle_all_folds(&mut self) {
        let Some(row) = self.selected_top_level_row() else {
            return;
        };
        let branches = self.tree.branches();
        let is_in_group =
            |row: &Row| matches!(row, Row::Item(_)) && self.tree.branch_of(*row).is_some();
        let folds = self.rows.iter().any(is_in_group);
        let folders: Vec<_> = branches
            .iter()
            .map(|branch| branch.group.folder.clone())
            .collect();
        for folder in folders {
            self.store_fold(folder, folds);
        }
        self.apply_folds();
        self.move_to(row);
    }

    /// Edits the filter, and selects the best match or, once the filter is empty, what was selected.
    pub fn edit_filter(&mut self, input: &TextInput) {
        self.remember_selection();
        if !input.apply(&mut self.filter) {
            return;
        }
        self.filtered_folds.clear();
        self.apply_filters();
        let wanted = match &self.matches.best {
            Some(best) if self.has_query() => best.clone(),
            _ => self.before_filters.clone(),
        };
        self.select_or_first(&wanted);
    }

    /// Shows only what has problems, or everything. The selection stays if it is still shown.
    pub fn set_only_problems(&mut self, only_problems: bool) {
        self.change_filters(|list| list.only_problems = only_problems);
    }

    /// Clears the typed filter and keeps the selection. Returns whether there was one.
    pub fn clear_query(&mut self) -> bool {
        let had_query = self.has_query();
        self.change_filters(|list| list.filter = Field::default());
        had_query
    }

    fn change_filters(&mut self, change: impl FnOnce(&mut Self)) {
        self.remember_selection();
        let selected = self.selected().unwrap_or(&self.before_filters).clone();
        change(self);
        self.filtered_folds.clear();
        self.apply_filters();
        self.select_or_first(&selected);
    }

    fn remember_selection(&mut self) {
        if !self.is_filtered() {
            self.before_filters = self.selected().cloned().unwrap_or_default();
        }
    }

    fn select_or_first(&mut self, subject: &Subject) {
        if !self.select(subject) {
            self.select_first();
        }
    }

    /// Selects a subject again in a new tree or, if its file has moved, the one with its name.
    fn follow(&mut self, subject: &Subject) {
        if self.select(subject) {
            return;
        }
        let mut others = self.matches.rows.iter().map(|row| self.tree.subject(*row));
        if let Some(moved) = others.find(|other| other.has_name_of(subject)).cloned() {
            self.select(&moved);
        }
    }

    fn selected_row(&self) -> Option<Row> {
        self.rows.get(self.cursor.selected).copied()
    }

    /// Returns the row of the group that the cursor is in, or else the selected row.
    fn selected_top_level_row(&self) -> Option<Row> {
        let mut upwards = self
            .rows
            .get(..=self.cursor.selected)?
            .iter()
            .rev()
            .copied();
        upwards.find(|row| matches!(row, Row::Branch { .. }) || self.tree.branch_of(*row).is_none())
    }

    /// Selects the first row or, if that is an unfolded group, its first item.
    fn select_first(&mut self) {
        self.cursor.selected = 0;
        if self
            .selected_branch()
            .is_some_and(|branch| !self.is_folded(branch))
        {
            self.cursor.selected = 1;
        }
    }

    fn move_to(&mut self, row: Row) {
        let position = self.rows.iter().position(|other| *other == row);
        self.cursor.selected = position.unwrap_or(0);
    }

    fn set_folded(&mut self, row: Row, is_folded: bool) {
        if let Some(branch) = self.tree.branch_of(row) {
            self.store_fold(branch.group.folder.clone(), is_folded);
            self.apply_folds();
        }
    }

    fn store_fold(&mut self, folder: PathBuf, is_folded: bool) {
        if !self.is_filtered() {
            self.folds.insert(folder, is_folded);
        } else if is_folded {
            self.filtered_folds.insert(folder);
        } else {
            self.filtered_folds.remove(&folder);
        }
    }

    fn apply_filters(&mut self) {
        self.matches = self.tree.matches(&self.filter.text(), self.only_problems);
        self.apply_folds();
    }

    fn apply_folds(&mut self) {
        let mut rows = Vec::with_capacity(self.matches.rows.len());
        let mut rest = self.matches.rows.iter().copied();
        while let Some(row) = rest.next() {
            rows.push(row);
            if let Row::Branch { index, match_count } = row
                && match_count > 0
                && self.is_folded(&self.tree.branches()[index])
            {
                rest.nth(match_count - 1);
            }
        }
        self.rows = rows;
    }
}
