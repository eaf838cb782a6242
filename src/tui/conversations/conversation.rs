//! One conversation: a run, the panels of its sessions, and a composer.
//!
//! A conversation passes the user's messages and commands to its [`RunHandle`], and shows the
//! events that come back.

use std::path::Path;
use std::sync::Arc;

use super::compare::{self, CompareTab};
use super::composer::Composer;
use super::connection::Connection;
use super::placement::PanelAreas;
use super::run_handle::{self, RunHandle};
use super::sessions::Sessions;
use super::transcript::HighlightJob;
use super::undo::RunFolder;
use crate::backend::Options;
use crate::catalog::Catalog;
use crate::compare::{Journal, Side};
use crate::definition::{Dialect, Handoff};
use crate::protocol::{Command, Event, ROOT, Record, SessionId, SessionInfo, UserMessage};
use crate::scenario::{RunMode, Scenario, default_name};
use crate::store::journal::StoredRun;
use crate::tui::actions::Action;
use crate::tui::focus::Focus;
use crate::tui::keymap::Keymap;
use crate::tui::outbox::Outbox;
use crate::tui::request::{Io, OpenedTrial, Request};
use crate::tui::rich::Line;
use crate::tui::rich::paint::{ERROR, MUTED, Paint};
use crate::tui::scenarios::{Recording, verdict};
use crate::tui::shared::Shared;
use crate::tui::subject::{ConversationId, Subject};
use crate::tui::tab::Tab;
use crate::tui::widget::{Move, Pager};

pub struct Conversation {
    id: ConversationId,
    /// The row of the library under which the conversation is a tab.
    subject: Subject,
    role: Role,
    run: RunHandle,
    sessions: Sessions,
    composer: Composer,
    /// Present if the run repeats an earlier turn, or the user has compared it with another.
    comparison: Option<CompareTab>,
    /// Present if the run is that of a trial.
    evidence: Option<Pager>,
    /// Whether a job is highlighting an entry. One runs at a time.
    is_highlighting: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// The user writes the messages and answers the requests.
    Chat,
    /// A scenario does both.
    Scenario,
    /// A scenario writes the messages, and the user answers the requests.
    Tour,
    /// The run is that of an eval's trial, which was opened from this tab and can only be read.
    Trial(Tab),
}

pub enum Message {
    Run(run_handle::Message),
    Highlighted(SessionId, Box<HighlightJob>, Vec<Line>),
    /// The first turn has been compared with the one that it repeats.
    Compared(Vec<Line>),
}

impl Conversation {
    /// Creates a conversation with the agent called `name`. The first message starts its run.
    pub fn new(id: ConversationId, subject: Subject, name: &str, options: Options) -> Self {
        let identity = SessionInfo {
            agent: name.to_owned(),
            path: subject.path().map(Path::to_owned).unwrap_or_default(),
            ..SessionInfo::default()
        };
        Self {
            id,
            subject,
            role: Role::Chat,
            run: RunHandle::new(options),
            sessions: Sessions::new(identity),
            composer: Composer::default(),
            comparison: None,
            evidence: None,
            is_highlighting: false,
        }
    }

    /// Creates a conversation that shows a stored run. The first message resumes that run.
    pub fn from_stored(id: ConversationId, stored: StoredRun) -> Self {
        let run_id = stored.header.run_id;
        let subject = Subject::Run(run_id.clone());
        let mut conversation = Self::new(id, subject, &stored.header.agent, Options::default());
        conversation.run = RunHandle::of_stored(run_id, stored.folder);
        conversation.sessions.replay(stored.events);
        conversation
    }

    /// Creates a conversation that shows the stored run of a trial, beside its evidence.
    pub fn of_trial(id: ConversationId, trial: OpenedTrial) -> Self {
        let name = &trial.run.header.agent;
        let mut conversation = Self::new(id, trial.subject, name, Options::default());
        conversation.role = Role::Trial(trial.from);
        conversation.sessions.replay(trial.run.events);
        conversation.evidence = Some(Pager::new(trial.evidence));
        conversation
    }

    /// Makes the conversation a tab of another row of the library.
    pub fn with_subject(mut self, subject: Subject) -> Self {
        self.subject = subject;
        self
    }

    pub fn id(&self) -> ConversationId {
        self.id
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn is_tour(&self) -> bool {
        self.role == Role::Tour
    }

    /// Returns the tab from which the conversation was opened, if it is a trial's.
    pub fn opened_from(&self) -> Option<Tab> {
        match self.role {
            Role::Trial(tab) => Some(tab),
            _ => None,
        }
    }

    pub fn evidence(&self) -> Option<&Pager> {
        self.evidence.as_ref()
    }

    pub fn accepts_messages(&self) -> bool {
        self.role == Role::Chat
    }

    pub fn options(&self) -> &Options {
        self.run.options()
    }

    /// Returns where the run works: in a host, or in the own loop for `Greenroom`. That is open
    /// until the run has started.
    pub fn place(&self) -> Option<Dialect> {
        if self.sessions.events().is_empty() {
            return None;
        }
        let host = self.sessions.root().identity().host;
        Some(host.unwrap_or(Dialect::Greenroom))
    }

    pub fn run_id(&self) -> Option<&str> {
        self.run.id()
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn sessions_mut(&mut self) -> &mut Sessions {
        &mut self.sessions
    }

    pub fn composer(&self) -> &Composer {
        &self.composer
    }

    pub fn composer_mut(&mut self) -> &mut Composer {
        &mut self.composer
    }

    pub fn comparison(&self) -> Option<&CompareTab> {
        self.comparison.as_ref()
    }

    pub fn set_comparison(&mut self, comparison: CompareTab) {
        self.comparison = Some(comparison);
    }

    /// Reads, for a comparison, the turn of a session that has the event at `index`.
    pub fn turn(&self, session: SessionId, index: usize, catalog: &Catalog) -> Side {
        let journal = Journal {
            run_id: self.run_id().unwrap_or_default(),
            events: self.sessions.events(),
            project: &catalog.env().project,
            folder: self.run.folder(),
        };
        Side::of_turn(journal, session, index)
    }

    /// Returns the pager that scrolls and is searched while `tab` is shown.
    pub fn pager_mut(&mut self, tab: Tab, focus: Focus) -> &mut Pager {
        match (&mut self.comparison, &mut self.evidence) {
            (Some(comparison), _) if tab == Tab::Compare => comparison.pager_mut(),
            (_, Some(evidence)) if focus == Focus::Evidence => evidence,
            _ => self.sessions.current_mut().transcript_mut().pager_mut(),
        }
    }

    /// Returns the name of the root's agent.
    pub fn name(&self) -> &str {
        &self.sessions.root().identity().agent
    }

    /// Returns the first message.
    pub fn goal(&self) -> &str {
        let first = self.sessions.messages(ROOT).next();
        first.map_or("", |(_, text)| text)
    }

    /// Returns whether the run is starting, or is in the middle of a turn.
    pub fn is_busy(&self) -> bool {
        self.run.is_starting() || self.sessions.running().next().is_some()
    }

    /// Returns whether there is a turn that [`Self::cancel_all`] would cancel.
    pub fn can_cancel(&self) -> bool {
        self.is_busy() && self.run.is_connected()
    }

    /// Returns the snapshot with which the run started, if it is live in the user's project.
    pub fn first_snapshot(&self) -> Option<Arc<Catalog>> {
        self.run.first_snapshot()
    }

    pub fn run_folder(&self) -> RunFolder {
        self.run.run_folder()
    }

    /// Returns what is needed to save the run as a scenario, unless it is still going.
    pub fn recording(&self) -> Option<Recording> {
        if self.is_busy() {
            return None;
        }
        Some(Recording {
            events: self.sessions.events().to_vec(),
            folder: self.run.folder().to_owned(),
            default_name: default_name(self.name(), self.goal()),
        })
    }

    /// Returns the handoffs that the root's agent offers, once it has completed a turn.
    pub fn handoffs<'c>(&self, catalog: &'c Catalog) -> &'c [Handoff] {
        if self.accepts_messages()
            && self.sessions.root().has_completed()
            && let Some(listing) = self.sessions.definition(ROOT, catalog)
            && let Some(agent) = catalog.agents.entry_for(listing)
        {
            return &agent.parsed().handoffs;
        }
        &[]
    }

    /// Adds a note to the root's transcript.
    pub fn add_note(&mut self, text: impl Into<String>, paint: Paint) {
        let transcript = self.sessions.root_mut().transcript_mut();
        transcript.add_note(text, paint);
    }

    /// Starts a scenario as this conversation's run.
    pub fn play(
        &mut self,
        scenario: Scenario,
        role: Role,
        mode: RunMode,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        self.role = role;
        out.forward(Message::Run, |out| {
            self.run.play(scenario, mode, shared, out)
        });
    }

    /// Sends a message to the current session, and starts the run if there is none.
    pub fn send(&mut self, message: UserMessage, shared: &Shared, out: &mut Outbox<Message>) {
        let (session, _) = self.sessions.recipient();
        self.sessions.select(session);
        let transcript = self.sessions.current_mut().transcript_mut();
        transcript.add_undelivered(message.text());
        transcript.pager_mut().scroll(Move::End);

        if self.run.is_connected() && self.sessions.current().is_running() {
            out.show_status("the agent gets this before its next model call");
        }
        out.forward(Message::Run, |out| {
            self.run.send(session, message, &self.subject, shared, out);
        });
    }

    /// Sends a command to the run, if there is one.
    pub fn command<M: Send + 'static>(&self, command: Command, out: &mut Outbox<M>) {
        self.run.command(command, out);
    }

    /// Cancels the current session and its descendants.
    pub fn cancel_current<M: Send + 'static>(&self, out: &mut Outbox<M>) {
        let session = self.sessions.current_id();
        self.command(Command::Cancel { session }, out);
    }

    pub fn cancel_all<M: Send + 'static>(&self, out: &mut Outbox<M>) {
        for (session, _) in self.sessions.running() {
            self.command(Command::Cancel { session }, out);
        }
    }

    /// Returns whether ending the run would lose no work. A trial has none, and closes with its tab.
    pub fn can_be_released(&self) -> bool {
        let mut panels = self.sessions.iter();
        let has_undelivered = panels.any(|(_, panel)| panel.transcript().has_undelivered());
        let awaits_verdict = self.run.has_timeout();
        !(self.is_busy() || has_undelivered || awaits_verdict || self.opened_from().is_some())
    }

    /// Gives up the connection to a live run, for the caller to close. The next message resumes it.
    pub fn disconnect(&mut self) -> Option<Connection> {
        let connection = self.run.disconnect()?;
        self.sessions.mark_stored();
        Some(connection)
    }

    /// Returns a future that ends the run.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.run.close()
    }

    pub fn update(&mut self, message: Message, shared: &Shared, out: &mut Outbox<Message>) {
        match message {
            Message::Run(message) => self.on_run_message(message, shared, out),
            Message::Highlighted(session, job, lines) => {
                self.is_highlighting = false;
                if let Some(panel) = self.sessions.get_mut(session) {
                    panel.transcript_mut().finish_highlight_job(&job, lines);
                }
            }
            Message::Compared(lines) => {
                self.set_comparison(CompareTab::new(lines));
                if self.sessions.current_id() == ROOT {
                    out.request(Request::ShowComparison(self.id));
                }
            }
        }
    }

    /// Renders the open panels, frees the lines of finished closed ones, and starts highlighting.
    pub fn prepare_frame(&mut self, areas: &PanelAreas, out: &mut Outbox<Message>) {
        for session in self.sessions.ids() {
            let Some(panel) = self.sessions.get_mut(session) else {
                continue;
            };
            if !areas.is_open(session) {
                if !panel.is_running() {
                    panel.transcript_mut().free_lines();
                }
                continue;
            }
            let transcript = panel.transcript_mut();
            transcript.render();
            if !self.is_highlighting
                && let Some(job) = transcript.next_highlight_job()
            {
                self.is_highlighting = true;
                out.spawn_blocking(move || {
                    let lines = job.run();
                    Message::Highlighted(session, Box::new(job), lines)
                });
            }
        }
    }

    fn on_run_message(
        &mut self,
        message: run_handle::Message,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        match message {
            run_handle::Message::Started(Ok(connection)) => {
                out.forward(Message::Run, |out| {
                    self.run.connect(connection, out);
                    if self.role == Role::Scenario {
                        self.run.start_timeout(out);
                    }
                });
                self.take_events(shared, out);
            }
            run_handle::Message::Started(Err(error)) => {
                self.add_note(format!("✗ {}", error.message_with_hint()), ERROR);
                let transcript = self.sessions.root_mut().transcript_mut();
                transcript.clear_undelivered();
                self.composer.restore(self.run.abandon_start());
            }
            run_handle::Message::EventsArrived => self.take_events(shared, out),
            run_handle::Message::Judged(played) => {
                self.run.cancel_timeout();
                let (text, paint) = verdict(&played.played.trial, true);
                self.add_note(text, paint);
                out.request(Request::RecordTrial(played));
            }
            run_handle::Message::Done => {}
        }
    }

    /// Takes all of the run's new events, and only then waits for more. While the screen is busy,
    /// the run therefore merges its deltas, and they do not pile up here.
    fn take_events(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        for event in self.run.take_events() {
            self.announce(&event, out);
            let ends_turn = event.ends_turn();
            self.sessions.apply(event);
            if ends_turn {
                self.on_turn_ended(shared, out);
            }
        }
        out.forward(Message::Run, |out| self.run.wait_for_events(out));
    }

    /// Tells the cards and the library of the events that concern them.
    fn announce(&self, event: &Event, out: &mut Outbox<Message>) {
        match event.record() {
            Some(Record::ApprovalRequested(request)) if self.role != Role::Scenario => {
                let mut request = request.clone();
                if let Some(asker) = request.chain.last_mut()
                    && let Some(panel) = self.sessions.get(event.session)
                {
                    *asker = panel.label();
                }
                out.request(Request::AddCard(self.id, Box::new(request)));
                out.io(Io::Bell);
            }
            Some(Record::ApprovalResolved { request, .. }) => {
                out.request(Request::RemoveCard(self.id, *request));
            }
            Some(Record::ApprovalRequested(_) | Record::User { .. } | Record::TurnEnded { .. }) => {
            }
            _ => return,
        }
        out.request(Request::RefreshLibrary);
    }

    fn on_turn_ended(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        out.request(Request::Invalidate);

        let handoffs = self.handoffs(&shared.catalog);
        if !handoffs.is_empty() {
            self.add_note(handoff_note(handoffs, shared), MUTED);
        }
        if self.role == Role::Tour {
            self.add_note(end_of_tour_note(&shared.keys), MUTED);
        }
        if let Some(earlier) = self.comparison.as_mut().and_then(CompareTab::take_earlier) {
            let later = self.turn(ROOT, 0, &shared.catalog);
            out.spawn_blocking(move || Message::Compared(compare::render(*earlier, later)));
        }
        if self.role == Role::Scenario
            && let Subject::Scenario(path) = &self.subject
        {
            let events = self.sessions.events().to_vec();
            out.forward(Message::Run, |out| {
                self.run.judge(path.clone(), events, out)
            });
        }
    }
}

fn handoff_note(handoffs: &[Handoff], shared: &Shared) -> String {
    let mut note = format!(
        "Press {} to hand off:",
        shared.keys.key_name(Action::Handoff)
    );
    for handoff in handoffs {
        let agent = &handoff.agent.value;
        let warning = match shared.catalog.agents.find(agent) {
            Some(_) => "",
            None => ", which does not exist",
        };
        note += &format!("\n→ {} ({agent}{warning})", handoff.label);
    }
    note
}

fn end_of_tour_note(keys: &Keymap) -> String {
    format!(
        "That was the tour of agents. {} visits the panels and {} zooms one; {} undoes the edit; \
         {} shows what this agent really gets. {} goes to your own agents, and {} picks a real \
         model.\n{} goes on to the evals of a skill.",
        keys.key_name(Action::Next),
        keys.key_name(Action::Zoom),
        keys.key_name(Action::UndoTurn),
        keys.key_name(Action::NextTab),
        keys.key_name(Action::Agents),
        keys.key_name(Action::Model),
        keys.key_name(Action::Tour),
    )
}
