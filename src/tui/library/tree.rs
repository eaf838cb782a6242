//! The items of one pane as a tree, and the rows that a filter and the folds leave of it.
//!
//! The tree has at most three levels: a group, its items, and the items that belong below one of
//! those, such as a shadowed definition below its winner.

use std::collections::HashMap;
use std::path::Path;

use super::namesakes::distinguish;
use crate::catalog::Health;
use crate::definition::{Kind, Source};
use crate::tui::group::{Group, unqualified};
use crate::tui::rich::Span;
use crate::tui::subject::{Pane, Subject};
use crate::tui::widget::fuzzy_filter;

#[derive(Default)]
pub struct Tree {
    /// The items without a group, and then those of each group.
    items: Vec<Item>,
    /// For each item, the index of its branch.
    branch_indices: Vec<Option<usize>>,
    branches: Vec<Branch>,
}

/// Something that a pane lists.
pub struct Item {
    pub subject: Subject,
    pub name: String,
    /// The short text at the right: a definition's source, a test's status or a run's time.
    pub label: String,
    pub description: String,
    /// The mark at the left, for an item that has one of its own: a run or a test.
    pub mark: Option<Span>,
    pub health: Health,
    /// How many other definitions with the same name this one hides.
    pub shadow_count: usize,
    pub group: Option<Group>,
    /// Why the item is listed below the one before it, if it is.
    pub nesting: Option<Nesting>,
    /// The part of its path that tells it from a row that reads the same. Empty if there is none.
    pub distinction: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nesting {
    Shadowed,
    Export,
}

/// A group, with what its row shows.
pub struct Branch {
    pub group: Group,
    /// The plugin, or else the group as such.
    pub subject: Subject,
    pub description: String,
    /// As [`Item::distinction`].
    pub distinction: String,
    pub item_count: usize,
    /// The worst health among the plugin and the items.
    pub health: Health,
    /// The health of the plugin's own files. Only the pane that lists plugins has it.
    own_health: Option<Health>,
}

/// A row on screen, with an index into the tree's branches or items.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Row {
    Branch { index: usize, match_count: usize },
    Item(usize),
}

/// The rows that pass a filter, with every branch unfolded.
#[derive(Default)]
pub struct Matches {
    pub rows: Vec<Row>,
    /// How many of the rows count, as in [`Tree::count`].
    pub count: usize,
    /// The subject that matches best.
    pub best: Option<Subject>,
}

impl Item {
    pub fn new(subject: Subject, name: &str, label: &str, description: &str) -> Self {
        Self {
            subject,
            name: name.to_owned(),
            label: label.to_owned(),
            description: description.to_owned(),
            mark: None,
            health: Health::Ok,
            shadow_count: 0,
            group: None,
            nesting: None,
            distinction: String::new(),
        }
    }

    /// Returns the name that the row shows. In a group, that is without the group's prefix.
    pub fn shown_name(&self) -> &str {
        match &self.group {
            Some(_) if self.nesting.is_none() => unqualified(&self.name),
            _ => &self.name,
        }
    }
}

impl Tree {
    /// Sorts items into their groups. A plugin's own item becomes the row of its group. In other
    /// panes, `plugin_at` gives that item for a plugin's folder.
    pub fn new(
        pane: Pane,
        mut items: Vec<Item>,
        plugin_at: impl Fn(&Path) -> Option<Item>,
    ) -> Self {
        items.sort_by_cached_key(|item| {
            let group = item.group.as_ref()?;
            let is_bundled = group.source == Source::Bundled;
            let name = group.name.to_lowercase();
            Some((is_bundled, group.label(), name, group.folder.clone()))
        });

        let mut tree = Self::default();
        tree.items.reserve(items.len());
        for item in items {
            let Some(group) = &item.group else {
                tree.items.push(item);
                tree.branch_indices.push(None);
                continue;
            };
            let last_folder = tree.branches.last().map(|last| &last.group.folder);
            if last_folder != Some(&group.folder) {
                let plugin = plugin_at(&group.folder);
                tree.branches.push(Branch::new(pane, group, plugin));
            }
            let index = tree.branches.len() - 1;
            let branch = &mut tree.branches[index];
            branch.health = branch.health.max(item.health);
            if item.subject.kind() == Some(Kind::Plugin) && item.subject == branch.subject {
                branch.own_health = Some(item.health);
            } else {
                branch.item_count += 1;
                tree.items.push(item);
                tree.branch_indices.push(Some(index));
            }
        }
        tree.distinguish_namesakes();
        tree
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// Returns how many things the pane lists: its items and, in the pane for them, the plugins.
    pub fn count(&self) -> usize {
        let plugins = self
            .branches
            .iter()
            .filter(|branch| branch.own_health.is_some());
        self.items.len() + plugins.count()
    }

    /// Returns the branch that a row is, or is in.
    pub fn branch_of(&self, row: Row) -> Option<&Branch> {
        self.branches.get(self.branch_index(row)?)
    }

    pub fn subject(&self, row: Row) -> &Subject {
        match row {
            Row::Branch { index, .. } => &self.branches[index].subject,
            Row::Item(index) => &self.items[index].subject,
        }
    }

    /// Returns the rows that match a query, each branch where its best match would be. A branch
    /// whose name contains the query matches with all its items.
    pub fn matches(&self, query: &str, only_problems: bool) -> Matches {
        let query = query.trim();
        let passes = |health: Health| !only_problems || health != Health::Ok;
        let mut ranked = self.rank(query);
        ranked.retain(|row| match *row {
            Row::Branch { index, .. } => {
                passes(self.branches[index].own_health.unwrap_or(Health::Ok))
            }
            Row::Item(index) => passes(self.items[index].health),
        });

        // Each entry is a row of the top level. The items of the branches are collected apart.
        let mut top_level = Vec::new();
        let mut members: HashMap<usize, Vec<Row>> = HashMap::new();
        for &row in &ranked {
            let Some(index) = self.branch_index(row) else {
                top_level.push(row);
                continue;
            };
            let members = members.entry(index).or_insert_with(|| {
                top_level.push(Row::branch(index));
                Vec::new()
            });
            if matches!(row, Row::Item(_)) {
                members.push(row);
            }
        }

        let mut rows = Vec::new();
        for row in top_level {
            let Row::Branch { index, .. } = row else {
                rows.push(row);
                continue;
            };
            let members = members.remove(&index).unwrap_or_default();
            let match_count = members.len();
            rows.push(Row::Branch { index, match_count });
            rows.extend(members);
        }
        let best = ranked.first().map(|row| self.subject(*row).clone());
        let counts = |row: &&Row| match **row {
            Row::Branch { index, .. } => self.branches[index].own_health.is_some(),
            Row::Item(_) => true,
        };
        let count = ranked.iter().filter(counts).count();
        Matches { rows, count, best }
    }

    fn distinguish_namesakes(&mut self) {
        let items = self.items.iter().enumerate().filter_map(|(index, item)| {
            // A definition's label is its source. That of a test changes with each result.
            let kind_and_source = item.subject.kind().map(|kind| (kind, &item.label));
            let key = (
                self.branch_indices[index],
                item.shown_name(),
                kind_and_source,
            );
            Some((index, key, item.subject.path()?))
        });
        for (index, text) in distinguish(items) {
            self.items[index].distinction = text;
        }
        let groups = self.branches.iter().map(|branch| &branch.group).enumerate();
        let groups =
            groups.map(|(index, group)| (index, (&group.name, group.label()), &*group.folder));
        for (index, text) in distinguish(groups) {
            self.branches[index].distinction = text;
        }
    }

    fn branch_index(&self, row: Row) -> Option<usize> {
        match row {
            Row::Branch { index, .. } => Some(index),
            Row::Item(index) => self.branch_indices[index],
        }
    }

    /// Returns the items and the branches that match a query, the best first.
    fn rank(&self, query: &str) -> Vec<Row> {
        let mut all = Vec::new();
        let mut next_item = 0;
        while self.branch_indices.get(next_item) == Some(&None) {
            all.push(Row::Item(next_item));
            next_item += 1;
        }
        for (index, branch) in self.branches.iter().enumerate() {
            all.push(Row::branch(index));
            all.extend((next_item..next_item + branch.item_count).map(Row::Item));
            next_item += branch.item_count;
        }
        if query.is_empty() {
            return all;
        }

        let lower_case = query.to_lowercase();
        let mut is_named = Vec::new();
        for branch in &self.branches {
            is_named.push(branch.group.name.to_lowercase().contains(&lower_case));
        }
        let candidates = all.iter().map(|row| match *row {
            Row::Item(index) => (&*self.items[index].name, &*self.items[index].description),
            Row::Branch { index, .. } if is_named[index] => (&*self.branches[index].group.name, ""),
            Row::Branch { .. } => ("", ""),
        });
        let mut positions = fuzzy_filter(query, candidates);
        let mut is_ranked = vec![false; all.len()];
        for &position in &positions {
            is_ranked[position] = true;
        }
        for (position, row) in all.iter().enumerate() {
            if !is_ranked[position] && self.branch_index(*row).is_some_and(|index| is_named[index])
            {
                positions.push(position);
            }
        }
        positions.iter().map(|position| all[*position]).collect()
    }
}

impl Branch {
    fn new(pane: Pane, group: &Group, plugin: Option<Item>) -> Self {
        let (subject, description) = match plugin {
            Some(plugin) => (plugin.subject, plugin.description),
            None => (Subject::Group(pane, group.folder.clone()), String::new()),
        };
        Self {
            group: group.clone(),
            subject,
            description,
            distinction: String::new(),
            item_count: 0,
            health: Health::Ok,
            own_health: None,
        }
    }
}

impl Row {
    fn branch(index: usize) -> Self {
        let match_count = 0;
        Self::Branch { index, match_count }
    }
}
