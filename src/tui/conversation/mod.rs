//! A conversation: one run as the screen knows it, made from its events alone, with a panel for each session.

mod compare;
mod composer;
mod control;
mod entry;
mod panel;
mod rerun;
mod transcript;
mod undo;
mod view;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use panel::{Panel, end_mark};

use self::compare::Comparison;
use self::composer::Composer;
use super::app::App;
use super::inspector::Tab;
use super::library::Subject;
use super::rich::Span;
use super::rich::paint::Paint;
use super::widget::Pager;
use crate::protocol::{Event, Identity, News, ROOT, Record, SessionId};
use crate::scenario::Performance;
use crate::session::{Options, Run, Usage};

/// Later conversations have higher ones.
pub type TalkId = u32;

pub struct Conversation {
    /// The row under which it is a tab.
    pub home: Subject,
    pub run_id: Option<String>,
    pub panels: BTreeMap<SessionId, Panel>,
    /// The panel that has the focus, and to which the composer sends.
    pub current: SessionId,
    pub composer: Composer,
    /// Its records, without the deltas.
    pub events: Vec<Event>,
    pub comparison: Option<Comparison>,
    role: Role,
    link: Link,
    options: Options,
    /// Where its run keeps what undo needs.
    pub folder: PathBuf,
    turns: usize,
    /// A scenario's timer, which ends when this is dropped.
    deadline: Option<tokio_util::sync::DropGuard>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Chat,
    Scenario,
    Tour,
}

enum Link {
    /// A run starts, or is resumed, with the first message.
    Idle,
    /// With the messages that came meanwhile.
    Starting(Vec<crate::protocol::UserMessage>),
    Live(Arc<Run>),
    Staged(Arc<Performance>),
}

impl Conversation {
    fn new(home: Subject, name: &str, options: Options) -> Self {
        let path = home.path().map(Path::to_owned).unwrap_or_default();
        let identity = Identity {
            agent: name.to_owned(),
            path,
            ..Identity::default()
        };
        Self {
            run_id: None,
            panels: BTreeMap::from([(ROOT, Panel::new(identity, None))]),
            current: ROOT,
            composer: Composer::default(),
            events: Vec::new(),
            comparison: None,
            role: Role::Chat,
            link: Link::Idle,
            folder: PathBuf::new(),
            turns: 0,
            deadline: None,
            options,
            home,
        }
    }

    pub fn root(&self) -> &Panel {
        &self.panels[&ROOT]
    }

    pub fn panel(&self) -> &Panel {
        self.panels.get(&self.current).unwrap_or(self.root())
    }

    pub fn panel_mut(&mut self) -> &mut Panel {
        self.panel_or_root(self.current)
    }

    pub fn pager(&mut self, tab: Tab) -> &mut Pager {
        match (tab, self.comparison.is_some()) {
            (Tab::Compare, true) => &mut self.comparison.get_or_insert_default().pager,
            _ => &mut self.panel_mut().transcript.pager,
        }
    }

    pub fn name(&self) -> &str {
        &self.root().identity.agent
    }

    pub fn goal(&self) -> &str {
        self.messages(ROOT).next().map_or("", |(_, text)| text)
    }

    /// The session to which the composer sends. A child from before a restart is reached only through its parent.
    pub fn addressee(&self) -> SessionId {
        if self.panel().is_stored {
            ROOT
        } else {
            self.current
        }
    }

    pub fn first_snapshot(&self) -> Option<Arc<crate::catalog::Catalog>> {
        if let Link::Live(run) = &self.link {
            Some(run.first_snapshot())
        } else {
            None
        }
    }

    pub fn takes_messages(&self) -> bool {
        self.role == Role::Chat
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.link, Link::Starting(_)) || self.panels.values().any(Panel::is_running)
    }

    /// Whether any session is doing more than waiting for a person or for its children.
    pub fn is_working(&self) -> bool {
        let running = || self.panels.iter().filter(|(_, panel)| panel.is_running());
        let parents: HashSet<_> = running().filter_map(|(_, panel)| panel.parent).collect();
        running().any(|(id, panel)| panel.asks == 0 && !parents.contains(id))
    }

    /// That of the panel which most needs to be seen.
    pub fn mark(&self) -> Span {
        self.foremost().mark()
    }

    pub fn started(&self) -> Option<jiff::Timestamp> {
        self.events.first().map(|event| event.at)
    }

    pub fn is_tour(&self) -> bool {
        self.role == Role::Tour
    }

    pub fn first_of_latest_children(&self) -> SessionId {
        let children = self.panels.iter().skip(1);
        children
            .min_by_key(|(_, panel)| std::cmp::Reverse(panel.turn))
            .map_or(ROOT, |(id, _)| *id)
    }

    pub fn outdate(&mut self, changed: &HashSet<Arc<Path>>) {
        let started = self
            .panels
            .values_mut()
            .filter(|panel| !panel.identity.chain.is_empty());
        started
            .for_each(|panel| panel.is_outdated |= changed.contains(panel.identity.path.as_path()));
    }

    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        let (run, stage) = (self.run().cloned(), self.stage().cloned());
        async move {
            futures_util::future::OptionFuture::from(run.as_ref().map(|run| run.close())).await;
            futures_util::future::OptionFuture::from(
                stage.as_ref().map(|stage| stage.engine.hub.close()),
            )
            .await;
        }
    }

    fn run(&self) -> Option<&Arc<Run>> {
        match &self.link {
            Link::Live(run) => Some(run),
            Link::Staged(stage) => Some(&stage.run),
            Link::Idle | Link::Starting(_) => None,
        }
    }

    fn stage(&self) -> Option<&Arc<Performance>> {
        if let Link::Staged(stage) = &self.link {
            Some(stage)
        } else {
            None
        }
    }

    fn foremost(&self) -> &Panel {
        let running = self.panels.values().filter(|panel| panel.is_running());
        running
            .max_by_key(|panel| panel.asks)
            .unwrap_or(self.root())
    }

    fn panel_or_root(&mut self, session: SessionId) -> &mut Panel {
        let session = if self.panels.contains_key(&session) {
            session
        } else {
            ROOT
        };
        self.panels
            .get_mut(&session)
            .expect("a conversation has a root panel from the start")
    }

    /// What a person or a parent wrote to a session, each with its place among the events.
    fn messages(&self, session: SessionId) -> impl Iterator<Item = (usize, &str)> {
        self.events
            .iter()
            .enumerate()
            .filter_map(move |(at, event)| match event.record() {
                Some(Record::User {
                    typed: Some(typed), ..
                }) if event.session == session => Some((at, typed.as_str())),
                _ => None,
            })
    }

    /// A session and its ancestors.
    fn lineage(&self, session: SessionId) -> Vec<SessionId> {
        let parent = |id: &SessionId| self.panels.get(id)?.parent.filter(|parent| parent < id);
        std::iter::successors(Some(session), parent).collect()
    }

    fn note(&mut self, text: impl Into<String>, paint: Paint) {
        self.panel_or_root(ROOT).transcript.note(text.into(), paint);
    }

    fn apply(&mut self, mut event: Event) {
        let session = event.session;
        match event.record() {
            Some(Record::SessionStarted(identity)) => {
                let namesakes = self
                    .panels
                    .range(ROOT + 1..session.max(ROOT + 1))
                    .filter(|(_, each)| each.identity.agent == identity.agent)
                    .count();
                let panel = self
                    .panels
                    .entry(session)
                    .or_insert_with(|| Panel::new(identity.clone(), event.parent));
                (panel.identity, panel.turn, panel.namesakes) =
                    (identity.clone(), self.turns, namesakes);
                (panel.is_outdated, panel.is_stored) = (false, false);
            }
            Some(Record::TurnStarted) => {
                self.turns += usize::from(session == ROOT);
                self.panel_or_root(session).turn = self.turns;
            }
            Some(Record::Usage { tokens, cost }) => {
                for id in self.lineage(session) {
                    self.panel_or_root(id)
                        .subtree
                        .add(Usage::of(*tokens, *cost));
                }
            }
            _ => {}
        }
        let Some(panel) = self.panels.get_mut(&session) else {
            return;
        };
        panel.apply(&event);
        if matches!(event.news, News::Record(_) | News::Activity(_)) {
            self.show_in_parent(session);
        }
        // Only a provider needs these, and they are most of a short session.
        match &mut event.news {
            News::Record(Record::Opened { tools, .. }) => *tools = Vec::new(),
            News::Record(Record::Assistant(said)) => said.wire = None,
            _ => {}
        }
        self.events
            .extend(event.record().is_some().then_some(event));
    }

    /// The call that started a child says how the child is doing.
    fn show_in_parent(&mut self, session: SessionId) {
        let child = self.panel_or_root(session);
        if let Some((parent, call)) = child.parent.zip(child.identity.call.clone()) {
            let progress = child.progress();
            self.panel_or_root(parent)
                .transcript
                .show_child(&call, progress);
        }
    }
}

impl App {
    /// The latest conversation under a row.
    pub fn talk_about(&self, subject: &Subject) -> Option<TalkId> {
        let is_about = |talk: &Conversation| match subject {
            Subject::Run(id) => talk.run_id.as_ref() == Some(id),
            _ => talk.home == *subject,
        };
        self.talks
            .iter()
            .rfind(|(_, talk)| is_about(talk))
            .map(|(id, _)| *id)
    }

    /// The conversation in the middle.
    pub fn shown_talk(&self) -> Option<TalkId> {
        self.talk_about(&self.subject)
            .filter(|_| matches!(self.tab(), Tab::Conversation | Tab::Compare))
    }

    pub fn talk(&self) -> Option<&Conversation> {
        self.talks.get(&self.shown_talk()?)
    }

    pub fn talk_mut(&mut self) -> Option<&mut Conversation> {
        self.shown_talk().and_then(|id| self.talks.get_mut(&id))
    }
}
