//! The five panes on the left: what each lists, its filter and its cursor.

mod view;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use ratatui::layout::{Position, Rect};

use super::app::App;
use super::canvas::inside;
use super::conversation::end_mark;
use super::focus::Focus;
use super::rich::paint::MUTED;
use super::rich::{Span, span};
use super::widget::{Cursor, Field, Move, best_first};
use crate::catalog::{Catalog, Health, Listing};
use crate::definition::Kind;
use crate::protocol::Status;
use crate::store::journal::{Listed, Standing};
use crate::text::one_line;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Pane {
    #[default]
    Agents,
    Skills,
    Prompts,
    Tests,
    Runs,
}

/// What a row stands for. It means the same thing in the next snapshot.
#[derive(Debug, Clone, PartialEq)]
pub enum Subject {
    Definition {
        kind: Kind,
        path: Arc<Path>,
        name: String,
    },
    Scenario(PathBuf),
    Run(String),
    /// The pane has no row.
    Nothing(Pane),
}

#[derive(Default)]
pub struct Panes {
    pub current: Pane,
    lists: [List; 5],
    shows_shadowed: bool,
    /// Whether the lists still say what the catalog, the tests and the runs do.
    pub are_fresh: bool,
    /// The files that have just changed.
    pub flashed: HashSet<Arc<Path>>,
    pub flash_ends: Option<Instant>,
}

#[derive(Default)]
pub struct List {
    items: Vec<Item>,
    /// Those that pass the filter, the best first.
    shown: Vec<usize>,
    cursor: Cursor,
    pub filter: Field,
}

struct Item {
    subject: Subject,
    name: String,
    label: String,
    description: String,
    /// For a run: how it ended.
    mark: Option<Span>,
    health: Health,
    shadows: usize,
    is_shadowed: bool,
}

impl Pane {
    pub const ALL: [Self; 5] = [
        Self::Agents,
        Self::Skills,
        Self::Prompts,
        Self::Tests,
        Self::Runs,
    ];
}

impl Default for Subject {
    fn default() -> Self {
        Self::Nothing(Pane::Agents)
    }
}

impl Subject {
    pub fn of(listing: &Listing) -> Self {
        Self::Definition {
            kind: listing.kind,
            path: listing.origin.path.clone(),
            name: listing.name.clone(),
        }
    }

    /// A file whose `name` was edited is still the same definition.
    pub fn listing<'c>(&self, catalog: &'c Catalog) -> Option<&'c Listing> {
        let Self::Definition { kind, path, name } = self else {
            return None;
        };
        let in_file = catalog
            .listings()
            .filter(|each| each.kind == *kind && each.origin.path.as_os_str() == path.as_os_str());
        in_file.min_by_key(|each| each.name != *name)
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Definition { path, .. } => Some(path),
            Self::Scenario(path) => Some(path),
            Self::Run(_) | Self::Nothing(_) => None,
        }
    }

    fn pane(&self) -> Pane {
        match self {
            Self::Definition {
                kind: Kind::Agent, ..
            } => Pane::Agents,
            Self::Definition {
                kind: Kind::Skill, ..
            } => Pane::Skills,
            Self::Definition { .. } => Pane::Prompts,
            Self::Scenario(_) => Pane::Tests,
            Self::Run(_) => Pane::Runs,
            Self::Nothing(pane) => *pane,
        }
    }
}

impl Panes {
    pub fn list_mut(&mut self) -> &mut List {
        &mut self.lists[self.current as usize]
    }

    pub fn selected(&self) -> Subject {
        let item = self.lists[self.current as usize].selected();
        item.map_or(Subject::Nothing(self.current), |item| item.subject.clone())
    }

    /// The rows that a pane could fill, with that of its filter.
    pub fn rows(&self, pane: Pane) -> usize {
        let list = &self.lists[pane as usize];
        list.shown.len() + usize::from(!list.filter.area.is_empty())
    }

    pub fn step(&mut self, by: Move) {
        let list = self.list_mut();
        list.cursor.step(by, list.shown.len());
    }

    pub fn click(&mut self, frame: Rect, at: Position) {
        let list = self.list_mut();
        let row =
            at.y.checked_sub(inside(frame).y)
                .filter(|row| *row < inside(frame).height);
        list.cursor.at = row
            .and_then(|row| list.cursor.on_row(row, list.shown.len()))
            .unwrap_or(list.cursor.at);
    }

    /// The best match is selected.
    pub fn refilter(&mut self) {
        let list = self.list_mut();
        list.sift();
        list.cursor.at = 0;
    }

    /// Says whether there was one.
    pub fn clear_filter(&mut self) -> bool {
        let (selected, list) = (self.selected(), self.list_mut());
        let had_one = !std::mem::take(&mut list.filter).area.is_empty();
        list.sift();
        list.point_at(&selected);
        had_one
    }
}

impl List {
    fn selected(&self) -> Option<&Item> {
        self.shown.get(self.cursor.at).map(|at| &self.items[*at])
    }

    fn sift(&mut self) {
        let items = self
            .items
            .iter()
            .map(|item| (item.name.as_str(), item.description.as_str()));
        self.shown = best_first(&self.filter.text(), items);
    }

    /// Says whether it is there.
    fn point_at(&mut self, subject: &Subject) -> bool {
        let find = |fits: &dyn Fn(&Subject) -> bool| {
            self.shown
                .iter()
                .position(|at| fits(&self.items[*at].subject))
        };
        let found = find(&|each| each == subject)
            .or_else(|| find(&|each| each.path().is_some() && each.path() == subject.path()));
        self.cursor.at = found
            .unwrap_or(self.cursor.at)
            .min(self.shown.len().saturating_sub(1));
        found.is_some()
    }

    fn refill(&mut self, items: Vec<Item>) {
        let selected = self
            .selected()
            .map(|item| item.subject.clone())
            .unwrap_or_default();
        self.items = items;
        self.sift();
        self.point_at(&selected);
    }
}

impl App {
    pub fn refill_panes(&mut self) {
        if !std::mem::replace(&mut self.panes.are_fresh, true) {
            for pane in Pane::ALL {
                let items = self.items(pane);
                self.panes.lists[pane as usize].refill(items);
            }
            // Whoever comes to the runs wants the newest.
            if self.panes.current != Pane::Runs {
                self.panes.lists[Pane::Runs as usize].cursor.at = 0;
            }
        }
    }

    /// Shows a subject, and puts its pane's cursor on it whatever hid it.
    pub fn select(&mut self, subject: Subject) {
        if subject
            .listing(&self.catalog)
            .is_some_and(|listing| listing.winner.is_some())
        {
            (self.panes.shows_shadowed, self.panes.are_fresh) = (true, false);
        }
        self.refill_panes();
        self.panes.current = subject.pane();
        if !self.panes.list_mut().point_at(&subject) {
            self.panes.clear_filter();
            self.panes.list_mut().point_at(&subject);
        }
        self.subject = subject;
    }

    pub fn toggle_shadowed(&mut self) {
        (self.panes.shows_shadowed, self.panes.are_fresh) = (!self.panes.shows_shadowed, false);
        let number = self
            .catalog
            .listings()
            .filter(|listing| listing.winner.is_some())
            .count();
        let verb = if self.panes.shows_shadowed {
            "shown, marked ↳"
        } else {
            "hidden"
        };
        self.tell(format!(
            "{} {verb}",
            crate::text::count(number, "shadowed file")
        ));
        self.focus = Focus::Library;
    }

    /// The active profile's row. Messages for no agent in particular go to it.
    pub fn profile_subject(&self) -> Subject {
        let active = self
            .catalog
            .layers
            .iter()
            .flatten()
            .last()
            .map(|layer| &layer.agent.origin.path);
        let listing = self
            .catalog
            .profiles
            .listings()
            .find(|listing| Some(&listing.origin.path) == active);
        listing.map_or(Subject::Nothing(Pane::Prompts), Subject::of)
    }

    fn items(&self, pane: Pane) -> Vec<Item> {
        let catalog = &self.catalog;
        let plain = |subject, name: &str, label: &str, description: &str| Item {
            subject,
            name: name.to_owned(),
            label: label.to_owned(),
            description: description.to_owned(),
            mark: None,
            health: Health::Ok,
            shadows: 0,
            is_shadowed: false,
        };
        let definitions = |listings: &mut dyn Iterator<Item = &Listing>| {
            let listings: Vec<_> = listings.collect();
            // By place and name, and each shadowed file under the one that has its name.
            let mut sorted = listings.clone();
            sorted.sort_by_key(|own| {
                let first = own.winner.and_then(|at| listings.get(at)).unwrap_or(own);
                (first.root, first.keys.first())
            });
            let shown = sorted.into_iter();
            let shown = shown.filter(|each| {
                self.panes.shows_shadowed
                    || each.winner.is_none()
                    || each.health() == Health::Broken
            });
            let item = |listing: &Listing| Item {
                health: listing
                    .health()
                    .max(self.survey.health(&listing.origin.path)),
                shadows: listing.shadows,
                is_shadowed: listing.winner.is_some(),
                ..plain(
                    Subject::of(listing),
                    &listing.name,
                    listing.source.name(),
                    &listing.description,
                )
            };
            shown.map(item).collect::<Vec<_>>()
        };
        match pane {
            Pane::Agents => definitions(&mut catalog.agents.listings()),
            Pane::Skills => definitions(&mut catalog.skills.listings()),
            Pane::Prompts => {
                let mut items = definitions(&mut catalog.prompts.listings());
                items.extend(definitions(&mut catalog.instructions.listings()));
                items.extend(definitions(&mut catalog.profiles.listings()));
                items
            }
            Pane::Tests => {
                let tests = self.tests.all.iter();
                tests
                    .map(|test| {
                        plain(
                            Subject::Scenario(test.path.clone()),
                            &test.name,
                            test.standing().1,
                            test.goal(),
                        )
                    })
                    .collect()
            }
            Pane::Runs => {
                let zone = self.survey.zone.clone().unwrap_or(jiff::tz::TimeZone::UTC);
                let today = zone.to_datetime(Timestamp::now()).date();
                let run = |id: &str, agent: &str, goal: &str, start: Timestamp, mark: Span| {
                    let start = zone.to_datetime(start);
                    let when = start
                        .strftime(if start.date() == today {
                            "%H:%M"
                        } else {
                            "%b %d"
                        })
                        .to_string();
                    let name = format!("{agent}  {}", one_line(goal, 200));
                    Item {
                        mark: Some(mark),
                        ..plain(Subject::Run(id.to_owned()), &name, &when, id)
                    }
                };
                let live = self.talks.values().rev().filter_map(|talk| {
                    Some(run(
                        talk.run_id.as_ref()?,
                        talk.name(),
                        talk.goal(),
                        talk.started()?,
                        talk.mark(),
                    ))
                });
                let is_closed = |each: &&Listed| {
                    self.talk_about(&Subject::Run(each.header.run_id.clone()))
                        .is_none()
                };
                let stored =
                    self.survey
                        .runs
                        .iter()
                        .filter(is_closed)
                        .map(|Listed { header, standing }| {
                            let mark = match standing {
                                Standing::Running => span("◦", MUTED),
                                Standing::Ended(status) => end_mark(*status),
                                Standing::Interrupted => end_mark(Status::Cancelled),
                            };
                            run(
                                &header.run_id,
                                &header.agent,
                                &header.goal,
                                header.start_time,
                                mark,
                            )
                        });
                let mut runs: Vec<_> = live.chain(stored).collect();
                // An id starts with the time, so this puts the newest first.
                runs.sort_by(|one, other| other.description.cmp(&one.description));
                runs
            }
        }
    }
}
