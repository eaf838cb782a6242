//! The sessions of one run, as the screen knows them.
//!
//! A run has a root session, which may delegate to children, which may delegate in turn. Each has
//! a [`Panel`]. Everything here is built from the run's events alone, so a stored run looks just as
//! it did live.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::panel::Panel;
use crate::agent::History;
use crate::catalog::{Catalog, Listing};
use crate::protocol::{Event, EventKind, ROOT, Record, RequestId, SessionId, SessionInfo};
use crate::run::Usage;
use crate::tui::rich::Span;

/// How much of each tool result a plain-text transcript keeps.
const TRANSCRIPT_RESULT_BYTES: usize = 2_000;

pub struct Sessions {
    root: Panel,
    /// All descendants of the root. Their ids rise in the order in which they started.
    children: BTreeMap<SessionId, Panel>,
    /// The session whose panel has the focus.
    current: SessionId,
    /// The run's records, without the streaming deltas.
    events: Vec<Event>,
    /// How many turns the root has started.
    root_turns: usize,
    card: Option<Card>,
}

/// The request of this run whose card is up.
struct Card {
    request: RequestId,
    session: SessionId,
    /// Whether it came up after the user last went to another panel.
    is_new: bool,
}

impl Sessions {
    /// Creates the sessions of a run that has not started. `identity` stands in until it does.
    pub fn new(identity: SessionInfo) -> Self {
        Self {
            root: Panel::new(identity, None),
            children: BTreeMap::new(),
            current: ROOT,
            events: Vec::new(),
            root_turns: 0,
            card: None,
        }
    }

    pub fn root(&self) -> &Panel {
        &self.root
    }

    pub fn root_mut(&mut self) -> &mut Panel {
        &mut self.root
    }

    pub fn get(&self, id: SessionId) -> Option<&Panel> {
        match id {
            ROOT => Some(&self.root),
            _ => self.children.get(&id),
        }
    }

    pub fn get_mut(&mut self, id: SessionId) -> Option<&mut Panel> {
        match id {
            ROOT => Some(&mut self.root),
            _ => self.children.get_mut(&id),
        }
    }

    /// Returns all descendants of the root, in the order in which they started.
    pub fn children(&self) -> impl ExactSizeIterator<Item = (SessionId, &Panel)> {
        self.children.iter().map(|(id, panel)| (*id, panel))
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    /// Returns the root and then its descendants.
    pub fn iter(&self) -> impl Iterator<Item = (SessionId, &Panel)> {
        std::iter::once((ROOT, &self.root)).chain(self.children())
    }

    pub fn ids(&self) -> Vec<SessionId> {
        self.iter().map(|(id, _)| id).collect()
    }

    pub fn running(&self) -> impl Iterator<Item = (SessionId, &Panel)> {
        self.iter().filter(|(_, panel)| panel.is_running())
    }

    /// Returns the session whose panel has the focus.
    pub fn current_id(&self) -> SessionId {
        self.current
    }

    pub fn current(&self) -> &Panel {
        self.children.get(&self.current).unwrap_or(&self.root)
    }

    pub fn current_mut(&mut self) -> &mut Panel {
        let child = self.children.get_mut(&self.current);
        child.unwrap_or(&mut self.root)
    }

    /// Gives the focus to a session's panel, if there is such a session.
    pub fn select(&mut self, id: SessionId) {
        if self.get(id).is_none() || id == self.current {
            return;
        }
        self.current = id;
        if let Some(card) = &mut self.card {
            card.is_new = false;
        }
    }

    /// Notes which of the run's requests has its card up, if any has.
    pub fn set_card(&mut self, request: Option<RequestId>) {
        if self.card.as_ref().map(|card| card.request) == request {
            return;
        }
        self.card = self
            .events
            .iter()
            .rev()
            .find_map(|event| match event.record() {
                Some(Record::ApprovalRequested(asked)) if Some(asked.id) == request => Some(Card {
                    request: asked.id,
                    session: event.session,
                    is_new: true,
                }),
                _ => None,
            });
    }

    /// Returns the session whose card is up.
    pub fn card_session(&self) -> Option<SessionId> {
        self.card.as_ref().map(|card| card.session)
    }

    /// Returns the session to show if there is room for only one: that whose card is up or, if the
    /// user has gone to another since, the current one.
    pub fn foremost(&self) -> SessionId {
        match &self.card {
            Some(card) if card.is_new => card.session,
            _ => self.current,
        }
    }

    /// Returns whether a child is running, or has run in a turn of the root that is still going.
    /// The second keeps the layout still between one child and the next.
    pub fn is_delegating(&self) -> bool {
        self.children.values().any(|child| {
            child.is_running() || (self.root.is_running() && child.root_turn() == self.root_turns)
        })
    }

    /// Gives the focus to the first of the children that ran in the latest turn.
    pub fn select_latest_child(&mut self) {
        let latest = self
            .children()
            .min_by_key(|(_, panel)| Reverse(panel.root_turn()));
        self.select(latest.map_or(ROOT, |(id, _)| id));
    }

    /// Returns the session to which the composer sends. That is the current one, except that a
    /// child from before a restart can be reached only through the root.
    pub fn recipient(&self) -> (SessionId, &Panel) {
        if self.current().is_stored() {
            (ROOT, &self.root)
        } else {
            (self.current, self.current())
        }
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Returns whether any session does more than wait for the user or for its children.
    pub fn is_active(&self) -> bool {
        !self.active().is_empty()
    }

    /// Returns the mark of the panel that most needs attention.
    pub fn mark(&self) -> Span {
        let running = self.running().map(|(_, panel)| panel);
        let most_urgent = running.max_by_key(|panel| panel.needs_user());
        most_urgent.unwrap_or(&self.root).mark()
    }

    /// Returns the messages to a session, each with its index among the events.
    pub fn messages(&self, id: SessionId) -> impl Iterator<Item = (usize, &str)> {
        let events = self.events.iter().enumerate();
        events.filter_map(move |(index, event)| match event.record() {
            Some(Record::User {
                typed: Some(text), ..
            }) if event.session == id => Some((index, text.as_str())),
            _ => None,
        })
    }

    /// Returns the events of a session and its descendants, from the event at index `start` on.
    pub fn subtree_events(&self, id: SessionId, start: usize) -> impl Iterator<Item = &Event> {
        let events = self.events.iter().skip(start);
        events.filter(move |event| self.lineage(event.session).contains(&id))
    }

    /// Returns a session's history before the event at index `end` as plain text, if it has any.
    pub fn plain_transcript(&self, id: SessionId, end: usize) -> Option<String> {
        let mut history = History::default();
        for event in self.events.iter().take(end) {
            if event.session == id
                && let Some(record) = event.record()
            {
                history.apply(record);
            }
        }
        let transcript = history.transcript(TRANSCRIPT_RESULT_BYTES);
        (!transcript.trim().is_empty()).then_some(transcript)
    }

    /// Returns the definition that a session runs.
    pub fn definition<'c>(&self, id: SessionId, catalog: &'c Catalog) -> Option<&'c Listing> {
        let identity = self.get(id)?.identity();
        catalog
            .listings()
            .filter(|listing| *listing.origin.path == identity.path)
            .min_by_key(|listing| !listing.name.ends_with(&identity.agent))
    }

    /// Marks the sessions whose agents are defined in the changed files.
    pub fn mark_outdated(&mut self, changed: &HashSet<Arc<Path>>) {
        // A host reads all its agents when it starts, so no later delegation gets a new one either.
        if self.root().identity().host.is_some() {
            self.root_mut().mark_outdated();
        }
        for panel in self.panels_mut() {
            if changed.contains(panel.identity().path.as_path()) {
                panel.mark_outdated();
            }
        }
    }

    /// Applies the events of a stored run. Afterwards, nothing is running.
    pub fn replay(&mut self, events: Vec<Event>) {
        for event in events {
            // The run was resumed here, so whatever had not ended was killed.
            if event.session == ROOT && matches!(event.record(), Some(Record::SessionStarted(_))) {
                self.mark_stored();
            }
            self.apply(event);
        }
        self.mark_stored();
    }

    /// Notes that the run is no longer live.
    pub fn mark_stored(&mut self) {
        for panel in self.panels_mut() {
            panel.mark_stored();
        }
        for id in self.ids() {
            self.show_progress_in_parent(id);
        }
    }

    pub fn apply(&mut self, mut event: Event) {
        let id = event.session;
        match event.record() {
            Some(Record::SessionStarted(identity)) => self.start(id, identity, event.parent),
            Some(Record::TurnStarted) => {
                if id == ROOT {
                    self.root_turns += 1;
                }
                self.note_turn(id);
            }
            Some(Record::Usage { tokens, cost }) => {
                for ancestor in self.lineage(id) {
                    if let Some(panel) = self.get_mut(ancestor) {
                        panel.add_to_total_usage(Usage::of(*tokens, *cost));
                    }
                }
            }
            _ => {}
        }

        let Some(panel) = self.get_mut(id) else {
            return;
        };
        panel.apply(&event);
        if let Some(
            Record::TurnStarted
            | Record::TurnEnded { .. }
            | Record::ApprovalRequested(_)
            | Record::ApprovalResolved { .. },
        ) = event.record()
        {
            self.update_clocks(id, event.at);
        }
        if matches!(event.kind, EventKind::Record(_) | EventKind::Activity(_)) {
            self.show_progress_in_parent(id);
        }
        if let EventKind::Record(record) = &mut event.kind {
            drop_provider_data(record);
            self.events.push(event);
        }
    }

    /// Returns the sessions that do more than wait for the user or for their children.
    fn active(&self) -> Vec<SessionId> {
        let parents: HashSet<_> = self
            .running()
            .filter_map(|(_, panel)| panel.parent())
            .collect();
        self.running()
            .filter(|(id, panel)| !panel.needs_user() && !parents.contains(id))
            .map(|(id, _)| id)
            .collect()
    }

    /// Starts or stops the clocks of a session and its ancestors. As in a comparison, a session
    /// works while it or any of its descendants is active.
    fn update_clocks(&mut self, id: SessionId, now: Timestamp) {
        let active = self.active().into_iter();
        let working: HashSet<_> = active.flat_map(|id| self.lineage(id)).collect();
        for id in self.lineage(id) {
            if let Some(panel) = self.get_mut(id) {
                panel.set_working(working.contains(&id), now);
            }
        }
    }

    fn panels_mut(&mut self) -> impl Iterator<Item = &mut Panel> {
        std::iter::once(&mut self.root).chain(self.children.values_mut())
    }

    fn start(&mut self, id: SessionId, identity: &SessionInfo, parent: Option<SessionId>) {
        let earlier_instances = self
            .children
            .range(..id)
            .filter(|(_, panel)| panel.identity().agent == identity.agent)
            .count();
        let panel = match id {
            ROOT => &mut self.root,
            _ => self
                .children
                .entry(id)
                .or_insert_with(|| Panel::new(identity.clone(), parent)),
        };
        panel.start(identity.clone(), earlier_instances);
        self.note_turn(id);
    }

    /// Records that a session runs in the root's present turn.
    fn note_turn(&mut self, id: SessionId) {
        let turn = self.root_turns;
        if let Some(panel) = self.get_mut(id) {
            panel.set_root_turn(turn);
        }
    }

    /// Returns a session and its ancestors. A parent always has a lower id than its child, which
    /// is checked so that a damaged journal cannot cause a loop.
    fn lineage(&self, id: SessionId) -> Vec<SessionId> {
        let parent_of = |id: &SessionId| self.get(*id)?.parent().filter(|parent| parent < id);
        std::iter::successors(Some(id), parent_of).collect()
    }

    fn show_progress_in_parent(&mut self, id: SessionId) {
        let Some(child) = self.children.get(&id) else {
            return;
        };
        let (Some(parent), Some(call)) = (child.parent(), child.identity().call.clone()) else {
            return;
        };
        let progress = child.progress();
        let is_cancelled = child.is_cancelled();
        if let Some(parent) = self.get_mut(parent) {
            let transcript = parent.transcript_mut();
            transcript.set_child_progress(&call, progress, is_cancelled);
        }
    }
}

/// Drops what only a provider needs. That is most of the memory of a short session.
fn drop_provider_data(record: &mut Record) {
    match record {
        Record::Opened { tools, .. } => {
            for tool in tools {
                tool.parameters = serde_json::Value::Null;
            }
        }
        Record::Assistant(message) => message.wire = None,
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Answer, Status};
    use crate::tui::testing::command_request;

    const CHILD: SessionId = ROOT + 1;

    fn event(second: i64, session: SessionId, record: Record) -> Event {
        Event {
            session,
            parent: (session != ROOT).then_some(ROOT),
            at: Timestamp::from_second(second).unwrap(),
            kind: EventKind::Record(record),
        }
    }

    fn started(second: i64, session: SessionId) -> Vec<Event> {
        let identity = SessionInfo::default();
        vec![
            event(second, session, Record::SessionStarted(identity)),
            event(second, session, Record::TurnStarted),
        ]
    }

    fn ended(second: i64, session: SessionId) -> Event {
        let status = Status::Completed;
        event(
            second,
            session,
            Record::TurnEnded {
                status,
                error: None,
            },
        )
    }

    /// Returns the events of a run whose child asks the user after five seconds.
    fn until_the_request() -> Vec<Event> {
        let request = Record::ApprovalRequested(command_request(1));
        [
            started(0, ROOT),
            started(2, CHILD),
            vec![event(5, CHILD, request)],
        ]
        .concat()
    }

    fn statuses(events: Vec<Event>) -> Vec<String> {
        let mut sessions = Sessions::new(SessionInfo::default());
        sessions.replay(events);
        let status = |panel: &Panel| panel.status(true).iter().map(Span::text).collect();
        sessions.iter().map(|(_, panel)| status(panel)).collect()
    }

    #[test]
    fn the_clocks_stand_still_while_a_child_waits_for_the_user() {
        let mut events = until_the_request();
        let answer = Record::ApprovalResolved {
            request: 1,
            answer: Answer::Allow,
        };
        events.extend([event(65, CHILD, answer), ended(66, CHILD), ended(68, ROOT)]);
        assert_eq!(statuses(events), ["✓ 0:08", "✓ 0:04"]);
    }

    #[test]
    fn a_request_from_before_a_kill_does_not_stop_the_clock_of_the_resumed_run() {
        let events = [
            until_the_request(),
            started(600, ROOT),
            vec![ended(610, ROOT)],
        ];
        assert_eq!(statuses(events.concat()), ["✓ 0:15", "■ interrupted"]);
    }
}
