//! Builds the library's rows from the catalog and from the other parts of the workbench.

use std::collections::HashMap;

use jiff::Timestamp;

use super::tree::{Item, Nesting, Tree};
use crate::catalog::{Catalog, Health, Listing};
use crate::protocol::Status;
use crate::store::journal::{ListedRun, RunState, short_id};
use crate::text::one_line;
use crate::tui::conversations::{OpenConversations, status_mark};
use crate::tui::evals::{Evals, FileRow};
use crate::tui::group::{Group, source_label};
use crate::tui::project::ProjectStatus;
use crate::tui::rich::paint::MUTED;
use crate::tui::rich::span;
use crate::tui::scenarios::{Scenarios, Test, TestStatus};
use crate::tui::subject::{Pane, Subject};

/// A read-only view of everything that the library lists.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub catalog: &'a Catalog,
    pub project: &'a ProjectStatus,
    pub scenarios: &'a Scenarios,
    pub evals: &'a Evals,
    pub conversations: &'a OpenConversations,
}

impl Sources<'_> {
    /// Returns a pane's tree. Shadowed definitions are left out unless `with_shadowed`, or broken.
    pub fn tree(self, pane: Pane, with_shadowed: bool) -> Tree {
        let mut plugins = HashMap::new();
        for plugin in &self.catalog.plugins.entries {
            plugins.insert(plugin.parsed().dir.as_path(), &plugin.listing);
        }
        Tree::new(pane, self.items(pane, with_shadowed), |folder| {
            Some(self.definition(plugins.get(folder)?))
        })
    }

    fn items(self, pane: Pane, with_shadowed: bool) -> Vec<Item> {
        let catalog = self.catalog;
        let mut items = Vec::new();
        match pane {
            Pane::Agents => items = self.definitions(catalog.agents.listings(), with_shadowed),
            Pane::Skills => items = self.definitions(catalog.skills.listings(), with_shadowed),
            Pane::Prompts => {
                items.extend(self.definitions(catalog.prompts.listings(), with_shadowed));
                items.extend(self.definitions(catalog.instructions.listings(), with_shadowed));
                items.extend(self.definitions(catalog.plugins.listings(), with_shadowed));
                items.extend(self.definitions(catalog.profiles.listings(), with_shadowed));
            }
            Pane::Tests => {
                items.extend(self.scenarios.tests().iter().map(test_item));
                items.extend(self.evals.files().map(eval_item));
            }
            Pane::Runs => items = self.runs(),
        }
        items
    }

    /// Lists definitions of one kind by folder and name. An export is below its source and a
    /// shadowed definition below its winner, and both are in the group of that.
    fn definitions<'l>(
        self,
        listings: impl Iterator<Item = &'l Listing>,
        with_shadowed: bool,
    ) -> Vec<Item> {
        let listings: Vec<_> = listings.collect();
        let parent_of = |listing: &Listing| listings.get(listing.winner_index?).copied();
        let mut listed = Vec::with_capacity(listings.len());
        for &listing in &listings {
            let mut original = listing;
            if listing.follows_source {
                original = parent_of(listing).unwrap_or(listing);
            }
            let winner = parent_of(original);
            let is_hidden =
                winner.is_some() && !with_shadowed && listing.health() != Health::Broken;
            if listing.is_listed() && !is_hidden {
                listed.push((winner.unwrap_or(original), listing));
            }
        }
        listed.sort_by_key(|(top, listing)| {
            let is_nested = listing.winner_index.is_some();
            (top.root_index, top.keys.first(), is_nested)
        });

        let mut items = Vec::with_capacity(listed.len());
        for (top, listing) in listed {
            let mut item = self.definition(listing);
            item.group = Group::of(top, self.catalog);
            items.push(item);
        }
        items
    }

    fn definition(self, listing: &Listing) -> Item {
        let source = source_label(listing.source, listing.plugin().is_some());
        let (nesting, label) = match listing.winner_index {
            None => (None, source),
            Some(_) if listing.follows_source => (Some(Nesting::Export), listing.dialect.name()),
            Some(_) => (Some(Nesting::Shadowed), source),
        };
        let subject = Subject::of(listing);
        let lint_health = self.project.health(&listing.origin.path);
        Item {
            health: listing.health().max(lint_health),
            shadow_count: listing.shadow_count,
            nesting,
            ..Item::new(subject, &listing.name, label, &listing.description)
        }
    }

    /// Lists the open conversations' runs and the other stored runs, the newest first.
    fn runs(self) -> Vec<Item> {
        let zone = self.project.time_zone();
        let today = zone.to_datetime(Timestamp::now()).date();
        let run_item = |id: &str, agent: &str, goal: &str, start: Timestamp| {
            let start = zone.to_datetime(start);
            let is_today = start.date() == today;
            let time = start.strftime(if is_today { "%H:%M" } else { "%b %d" });
            let label = format!("{time} {}", short_id(id));
            let name = format!("{agent}  {}", one_line(goal, 200));
            Item::new(Subject::Run(id.to_owned()), &name, &label, id)
        };

        let mut items = Vec::new();
        for open in self.conversations.iter().rev() {
            if let Some(id) = open.run_id()
                && let Some(first_event) = open.sessions().events().first()
            {
                let mut item = run_item(id, open.name(), open.goal(), first_event.at);
                item.mark = Some(open.sessions().mark());
                items.push((first_event.at, item));
            }
        }
        for ListedRun { header, state, .. } in self.project.runs() {
            let id = &header.run_id;
            let mut item = run_item(id, &header.agent, &header.goal, header.start_time);
            if self.conversations.about(&item.subject).is_some() {
                continue;
            }
            item.mark = Some(match state {
                RunState::Running => span("◦", MUTED),
                RunState::Ended(status) => status_mark(*status),
                RunState::Interrupted => status_mark(Status::Cancelled),
            });
            items.push((header.start_time, item));
        }
        items.sort_by_key(|(start, _)| std::cmp::Reverse(*start));
        items.into_iter().map(|(_, item)| item).collect()
    }
}

fn eval_item(file: FileRow) -> Item {
    Item {
        mark: Some(file.status.mark()),
        health: test_health(file.status),
        ..Item::new(
            file.subject.clone(),
            file.name,
            &file.label,
            file.description,
        )
    }
}

fn test_item(test: &Test) -> Item {
    let subject = Subject::Scenario(test.path().to_owned());
    let status = test.status();
    Item {
        mark: Some(status.mark()),
        health: test_health(status),
        ..Item::new(subject, test.name(), status.label(), test.description())
    }
}

fn test_health(status: TestStatus) -> Health {
    match status {
        TestStatus::Broken | TestStatus::Failed | TestStatus::Error => Health::Broken,
        _ => Health::Ok,
    }
}
