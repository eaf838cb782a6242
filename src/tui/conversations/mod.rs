//! The conversations, and the commands that start and continue them.
//!
//! A [`Conversation`] is one run on screen. Its `Sessions` hold a `Panel` for each session, whose
//! `Transcript` lists what the session did. Below the panels is its `Composer`. [`Conversations`]
//! opens a conversation for a definition, a stored run, a scenario, a handoff or a rerun, and
//! passes each one its messages. [`OpenConversations`] holds them until they are left.

mod compare;
mod composer;
mod connection;
mod conversation;
mod entry;
mod open;
mod panel;
mod placement;
mod rerun;
mod retention;
mod run_handle;
mod run_picker;
mod sessions;
mod stopwatch;
mod transcript;
mod undo;
mod undo_flow;
mod view;

use std::path::{Path, PathBuf};
use std::time::Duration;

use self::compare::CompareTab;
use self::connection::interactive_options;
pub use self::conversation::Conversation;
use self::conversation::Role;
pub use self::open::OpenConversations;
pub use self::panel::status_mark;
pub use self::placement::PanelAreas;
use self::rerun::{Rerun, RerunPoint};
use self::run_picker::{RunPair, RunPicker};
use self::undo_flow::UndoFlow;
pub use self::view::ConversationView;
use super::actions::{Action, Context};
use super::dialog::Dialog;
use super::focus::Focus;
use super::opening::Opening;
use super::outbox::Outbox;
use super::request::Request;
use super::rich::line;
use super::rich::paint::{MUTED, PLAIN};
use super::shared::Shared;
use super::subject::{ConversationId, Subject};
use super::tab::Tab;
use crate::backend::Options;
use crate::catalog::Listing;
use crate::definition::{BUNDLED_ROOT, Handoff, Kind, Source};
use crate::error::{Error, Result};
use crate::protocol::{ROOT, UserMessage};
use crate::scenario::{RunMode, Scenario};
use crate::store::journal::{self, StoredRun};
use crate::text::one_line;

/// The pause after each scripted word while a scenario is watched, and during the tour.
const SCENARIO_PACE: Duration = Duration::from_millis(15);
const TOUR_PACE: Duration = Duration::from_millis(45);
const TOUR_INTRODUCTION: &str = "The tour. Its model is a script; its tools, panels and \
                                 approvals are real, in a scratch project.";

#[derive(Default)]
pub struct Conversations {
    open: OpenConversations,
    /// The messages sent from any composer, the oldest first.
    history: Vec<UserMessage>,
}

pub enum Message {
    /// A message for one conversation.
    For(ConversationId, conversation::Message),
    /// A stored run has been read, for this row of the library.
    Loaded(Subject, Box<StoredRun>),
    HandOff(ConversationId, Box<Handoff>),
    UndoFlow(undo_flow::Message),

    // Comparing two stored runs.
    RunsListed(RunPicker),
    RunPicked(RunPair),
    /// The selected run, and the tab to show with it.
    Compared(Box<(StoredRun, CompareTab)>),

    // Deleting a run, by its id: first its conversation is closed, and then its journal goes.
    DeleteRun(String),
    DeleteJournal(String),
    Deleted,

    /// The run of a conversation that was left has ended.
    Released,
    /// A job ended and left nothing to do.
    Done,
}

impl Conversations {
    pub fn open(&self) -> &OpenConversations {
        &self.open
    }

    pub fn open_mut(&mut self) -> &mut OpenConversations {
        &mut self.open
    }

    /// Opens what the command line asks for. An agent or a run that it names must exist.
    pub fn open_at_startup(
        &mut self,
        opening: Opening,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) -> Result<()> {
        let catalog = &shared.catalog;
        let agent = match &opening.agent {
            Some(name) => Some(Subject::of(catalog.agents.get(name)?)),
            None => None,
        };
        if opening.tour {
            self.start_tour(shared, out);
            return Ok(());
        }
        let conversation = if let Some(run_id) = &opening.resume {
            Conversation::from_stored(self.open.next_id(), StoredRun::find(catalog.env(), run_id)?)
        } else if agent.is_some() || opening.goal.is_some() {
            let subject = agent.unwrap_or_else(|| Subject::active_profile(catalog));
            self.create(subject, interactive_options(), shared)
        } else {
            return Ok(());
        };

        let id = self.add(conversation, out);
        match opening.goal {
            Some(goal) => {
                self.send_and_remember(id, UserMessage::typed(goal), shared, out);
                out.request(Request::Focus(Focus::Main));
            }
            None => out.request(Request::Focus(Focus::Entry)),
        }
        Ok(())
    }

    /// Handles enter on a row of the library: plays its scenario, or goes to its conversation,
    /// which is opened if there is none.
    pub fn run(&mut self, selected: &Subject, shared: &Shared, out: &mut Outbox<Message>) {
        let listing = selected.listing(&shared.catalog);
        // The tour takes no messages, so its agent gets a conversation of its own once it is over.
        let is_over = |open: &Conversation| open.is_tour() && !open.is_busy() && listing.is_some();
        if let Some(Err(error)) = listing.map(Listing::ensure_valid) {
            out.show_error(&error);
        } else if selected.kind() == Some(Kind::Instructions) {
            out.show_status("instructions are not run: sessions include them when they apply");
        } else if selected.kind() == Some(Kind::Plugin) {
            out.show_status("a plugin is not run: open one of its agents, skills or commands");
        } else if let Subject::Scenario(path) = selected {
            out.request(Request::PlayScenario(path.clone()));
        } else if self.open.about(selected).is_some_and(|open| !is_over(open)) {
            out.request(Request::SelectTab(Tab::Conversation));
            out.request(Request::Focus(Focus::Entry));
        } else if let Subject::Run(run_id) = selected {
            load(selected.clone(), run_id.clone(), shared, out);
            out.request(Request::Focus(Focus::Main));
        } else if let Some(run_id) = self.open.take_closed_run(selected) {
            load(selected.clone(), run_id, shared, out);
        } else if listing.is_some() {
            self.start_new(selected, shared, out);
        }
    }

    /// Opens a new conversation for the selected row, ready for typing. For a skill or a prompt,
    /// the composer starts with its command.
    pub fn start_new(&mut self, selected: &Subject, shared: &Shared, out: &mut Outbox<Message>) {
        let subject = self
            .open
            .about(selected)
            .map_or(selected, Conversation::subject);
        let subject = subject.clone();
        let listing = subject.listing(&shared.catalog);
        let mut conversation = self.create(subject, interactive_options(), shared);
        if let Some(listing) = listing
            && is_command(listing)
        {
            let command = UserMessage::typed(format!("/{} ", listing.name));
            conversation.composer_mut().set_draft(&command);
        }
        self.add(conversation, out);
        out.request(Request::Focus(Focus::Entry));
    }

    /// Plays a scenario in the panels, slowly enough to follow.
    pub fn watch_scenario(
        &mut self,
        path: PathBuf,
        scenario: Scenario,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let mode = RunMode {
            host: shared.host_dialect(),
            word_delay: SCENARIO_PACE,
            ..RunMode::default()
        };
        let subject = Subject::Scenario(path);
        self.play(scenario, subject, Role::Scenario, mode, shared, out);
    }

    /// Plays the tour. It uses only the bundled definitions, whatever the project has.
    pub fn start_tour(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        let catalog = &shared.catalog;
        let bundled = Path::new(BUNDLED_ROOT);
        let scenario = match Scenario::read(&bundled.join("tour.scenario.yaml"), catalog.env()) {
            Ok(scenario) => scenario,
            Err(diagnostic) => return out.show_error(&Error::from(&diagnostic)),
        };
        let mut subject = Subject::default();
        if let Some(agent) = &scenario.agent {
            let mut candidates = catalog.agents.candidates(&agent.value).into_iter();
            if let Some(entry) = candidates.find(|entry| entry.source == Source::Bundled) {
                subject = Subject::of(entry);
            }
        }
        let mode = RunMode {
            word_delay: TOUR_PACE,
            interactive: true,
            definitions: Some(bundled.join("tour")),
            ..RunMode::default()
        };
        self.play(scenario, subject, Role::Tour, mode, shared, out);
    }

    /// Handles enter in a conversation's composer.
    pub fn submit(&mut self, id: ConversationId, shared: &Shared, out: &mut Outbox<Message>) {
        let Some(composer) = self.open.get_mut(id).map(Conversation::composer_mut) else {
            return;
        };
        if !composer.complete_or_confirm() {
            return;
        }
        if shared.question_from == Some(id) && composer.hold_back_once() {
            out.show_status(format!(
                "a question waits: {} takes this as the answer, and {} sends it as a message",
                shared.keys.key_name_in(Context::Field, Action::Allow),
                shared.keys.key_name_in(Context::Field, Action::Open),
            ));
            return;
        }
        let message = composer.take_message();
        out.request(Request::SelectTab(Tab::Conversation));
        self.send_and_remember(id, message, shared, out);
    }

    /// Sends a message from the user, and adds it to the composers' history.
    fn send_and_remember(
        &mut self,
        id: ConversationId,
        message: UserMessage,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        self.history.retain(|sent| sent.text() != message.text());
        self.history.push(message.clone());
        self.send(id, message, shared, out);
    }

    /// Handles the up and down keys in a conversation's composer.
    pub fn move_in_composer(&mut self, id: ConversationId, rows: isize) {
        if let Some(conversation) = self.open.get_mut(id) {
            conversation.composer_mut().move_by(rows, &self.history);
        }
    }

    /// Lists a conversation's handoffs.
    pub fn pick_handoff(&self, id: ConversationId, shared: &Shared, out: &mut Outbox<Message>) {
        let Some(conversation) = self.open.get(id) else {
            return;
        };
        let mut dialog = Dialog::menu("Hand off", Vec::new());
        for handoff in conversation.handoffs(&shared.catalog) {
            let prompt = one_line(&handoff.prompt, 200);
            let note = format!("{}: {prompt}", handoff.agent.value);
            let message = Message::HandOff(id, Box::new(handoff.clone()));
            dialog.add_choice(&handoff.label, &note, message);
        }
        out.open_dialog(dialog);
    }

    /// Offers to undo the latest turn that has anything left to undo.
    pub fn offer_undo(&self, id: ConversationId, shared: &Shared, out: &mut Outbox<Message>) {
        let flow = UndoFlow::new(&self.open, shared);
        out.forward(Message::UndoFlow, |out| flow.offer_undo(id, out));
    }

    /// Runs a conversation's current session again. `definition` is what would be run.
    pub fn offer_rerun(
        &mut self,
        id: ConversationId,
        definition: Option<&Listing>,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let Some(conversation) = self.open.get(id) else {
            return;
        };
        match (conversation.role(), conversation.subject()) {
            (Role::Tour, _) => self.start_tour(shared, out),
            (Role::Scenario, Subject::Scenario(path)) => {
                out.request(Request::PlayScenario(path.clone()));
            }
            _ => out.forward(Message::UndoFlow, |out| {
                UndoFlow::new(&self.open, shared).offer_rerun(conversation, definition, out);
            }),
        }
    }

    /// Lists the stored runs with which to compare the selected run, or the selected row's.
    pub fn pick_run(&self, selected: &Subject, shared: &Shared, out: &mut Outbox<Message>) {
        let run_id = match selected {
            Subject::Run(run_id) => Some(run_id.as_str()),
            _ => self.open.about(selected).and_then(Conversation::run_id),
        };
        if let Some(run_id) = run_id.map(str::to_owned) {
            let env = shared.env();
            out.wait_for(move || Ok(Message::RunsListed(RunPicker::read(run_id, &env)?)));
        }
    }

    /// Asks whether to delete the selected run.
    pub fn offer_delete(&self, selected: &Subject, out: &mut Outbox<Message>) {
        let Subject::Run(run_id) = selected.clone() else {
            return;
        };
        let warning = "Its journal is deleted, so it can no longer be resumed or undone.";
        let mut dialog = Dialog::menu("Delete this run?", vec![line(warning, PLAIN)]);
        dialog.add_cancel("Keep it");
        dialog.add_choice("Delete it", "", Message::DeleteRun(run_id));
        out.open_dialog(dialog);
    }

    pub fn update(&mut self, message: Message, shared: &Shared, out: &mut Outbox<Message>) {
        match message {
            Message::For(id, message) => self.with(id, out, |conversation, out| {
                conversation.update(message, shared, out);
            }),
            Message::Loaded(subject, stored) => {
                let is_for_definition = subject.kind().is_some();
                let conversation = Conversation::from_stored(self.open.next_id(), *stored);
                self.add(conversation.with_subject(subject), out);
                if is_for_definition {
                    out.request(Request::Focus(Focus::Entry));
                }
            }
            Message::HandOff(id, handoff) => self.hand_off(id, *handoff, shared, out),
            Message::UndoFlow(message) => {
                let flow = UndoFlow::new(&self.open, shared);
                if let Some(point) = out.forward(Message::UndoFlow, |out| flow.update(message, out))
                {
                    self.rerun(point, shared, out);
                }
            }
            Message::RunsListed(picker) => out.open_dialog(picker.into_dialog(Message::RunPicked)),
            Message::RunPicked(pair) => {
                let env = shared.env();
                out.wait_for(move || Ok(Message::Compared(Box::new(pair.compare(&env)?))));
            }
            Message::Compared(compared) => self.show_comparison(compared.0, compared.1, out),
            Message::DeleteRun(run_id) => self.delete_run(run_id, out),
            Message::DeleteJournal(run_id) => delete_journal(run_id, out),
            Message::Deleted => out.show_status("the run is deleted"),
            Message::Released => {
                out.request(Request::Invalidate);
                let engine = shared.engine.clone();
                let closing = async move { engine.mcp.close_unused().await };
                self.open.spawn_closing(closing, Message::Done, out);
            }
            Message::Done => {}
        }
    }

    /// Prepares the panels of the conversation that is on screen.
    pub fn prepare_frame(
        &mut self,
        id: ConversationId,
        areas: &PanelAreas,
        out: &mut Outbox<Message>,
    ) {
        self.with(id, out, |conversation, out| {
            conversation.prepare_frame(areas, out);
        });
    }

    /// Closes the conversations that the user has left, once they are idle. `shown` is on screen.
    pub fn release_left(&mut self, shown: Option<ConversationId>, out: &mut Outbox<Message>) {
        self.open.release_left(shown, || Message::Released, out);
    }

    /// Calls a conversation, if it is still open, with an outbox that routes its messages to it.
    fn with(
        &mut self,
        id: ConversationId,
        out: &mut Outbox<Message>,
        call: impl FnOnce(&mut Conversation, &mut Outbox<conversation::Message>),
    ) {
        if let Some(conversation) = self.open.get_mut(id) {
            let wrap = move |message| Message::For(id, message);
            out.forward(wrap, |out| call(conversation, out));
        }
    }

    /// Creates a conversation with a definition. Skills and prompts run in the active profile.
    fn create(&mut self, subject: Subject, options: Options, shared: &Shared) -> Conversation {
        let name = match subject.listing(&shared.catalog) {
            Some(listing) if !is_command(listing) => &listing.name,
            _ => shared.catalog.profile_name(),
        };
        Conversation::new(self.open.next_id(), subject, name, options)
    }

    /// Adds a conversation, and shows it.
    fn add(&mut self, conversation: Conversation, out: &mut Outbox<Message>) -> ConversationId {
        out.request(Request::RefreshLibrary);
        out.request(Request::Select(conversation.subject().clone()));
        out.request(Request::SelectTab(Tab::Conversation));
        self.open.insert(conversation)
    }

    fn send(
        &mut self,
        id: ConversationId,
        message: UserMessage,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        self.with(id, out, |conversation, out| {
            conversation.send(message, shared, out);
        });
    }

    /// Plays a scenario in a new conversation, which replaces that of an earlier play.
    fn play(
        &mut self,
        scenario: Scenario,
        subject: Subject,
        role: Role,
        mode: RunMode,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let is_earlier = |open: &&Conversation| *open.subject() == subject && open.role() == role;
        let earlier = self.open.iter().find(is_earlier).map(Conversation::id);
        if let Some(id) = earlier {
            self.open.close(id, Message::Done, out);
        }

        let name = match &scenario.agent {
            Some(agent) => &agent.value,
            None => shared.catalog.profile_name(),
        };
        let mut conversation =
            Conversation::new(self.open.next_id(), subject, name, Options::default());
        if role == Role::Tour {
            conversation.add_note(TOUR_INTRODUCTION, MUTED);
        }
        let id = self.add(conversation, out);
        out.request(Request::Focus(Focus::Main));
        self.with(id, out, |conversation, out| {
            conversation.play(scenario, role, mode, shared, out);
        });
    }

    /// Opens a conversation with the handoff's agent, which gets a transcript of the old one.
    fn hand_off(
        &mut self,
        from: ConversationId,
        handoff: Handoff,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        let Some(source) = self.open.get(from) else {
            return;
        };
        let agent = shared.catalog.agents.get(&handoff.agent.value);
        let subject = match agent.and_then(|agent| agent.ensure_valid().map(|()| agent)) {
            Ok(agent) => Subject::of(agent),
            Err(error) => return out.show_error(&error),
        };
        let note = format!(
            "Handed off from {}, with a transcript of that conversation.",
            source.name()
        );
        let options = Options {
            host: source.place(),
            context: source.sessions().plain_transcript(ROOT, usize::MAX),
            ..interactive_options()
        };
        let should_send = handoff.send && !handoff.prompt.trim().is_empty();
        let prompt = UserMessage::pasted(handoff.prompt);

        let mut conversation = self.create(subject, options, shared);
        conversation.add_note(note, MUTED);
        if !should_send {
            conversation.composer_mut().set_draft(&prompt);
        }
        let id = self.add(conversation, out);
        out.request(Request::Focus(Focus::Entry));
        if should_send {
            self.send(id, prompt, shared, out);
        }
    }

    /// Shows a comparison in a run's conversation, which is opened if there is none.
    fn show_comparison(&mut self, run: StoredRun, tab: CompareTab, out: &mut Outbox<Message>) {
        let open = self.open.about(&Subject::Run(run.header.run_id.clone()));
        let id = open.map(Conversation::id).unwrap_or_else(|| {
            let conversation = Conversation::from_stored(self.open.next_id(), run);
            self.add(conversation, out)
        });
        if let Some(conversation) = self.open.get_mut(id) {
            conversation.set_comparison(tab);
        }
        out.request(Request::SelectTab(Tab::Compare));
        out.request(Request::Focus(Focus::Main));
    }

    /// Runs a message again in a new conversation, which takes over the composer's draft.
    fn rerun(&mut self, point: RerunPoint, shared: &Shared, out: &mut Outbox<Message>) {
        let Some(source) = self.open.get_mut(point.conversation) else {
            return;
        };
        let rerun = match Rerun::plan(source, point, &shared.catalog) {
            Ok(rerun) => rerun,
            Err(reason) => return out.show_status(reason),
        };
        let composer = std::mem::take(source.composer_mut());
        // The journal does not say which parts of a message were typed. Only the history does.
        let remembered = self
            .history
            .iter()
            .find(|sent| sent.text() == rerun.message);
        let message = match remembered {
            Some(sent) => sent.clone(),
            None => UserMessage::pasted(rerun.message),
        };

        let mut conversation = self.create(rerun.subject, rerun.options, shared);
        conversation.set_comparison(rerun.comparison);
        *conversation.composer_mut() = composer;
        let id = self.add(conversation, out);
        self.send(id, message, shared, out);
        out.request(Request::Focus(Focus::Main));
    }

    fn delete_run(&mut self, run_id: String, out: &mut Outbox<Message>) {
        out.request(Request::Focus(Focus::Library));
        self.open.forget_closed_run(&run_id);
        let Some(conversation) = self.open.about(&Subject::Run(run_id.clone())) else {
            return delete_journal(run_id, out);
        };
        // A scenario's run has no journal in this project.
        let then = match conversation.role() {
            Role::Chat => Message::DeleteJournal(run_id),
            Role::Scenario | Role::Tour | Role::Trial(_) => Message::Done,
        };
        self.open.close(conversation.id(), then, out);
    }
}

/// Reads a stored run, to show it under a row of the library.
fn load(subject: Subject, run_id: String, shared: &Shared, out: &mut Outbox<Message>) {
    let env = shared.env();
    out.wait_for(move || {
        let stored = StoredRun::find(&env, &run_id)?;
        Ok(Message::Loaded(subject, Box::new(stored)))
    });
}

fn delete_journal(run_id: String, out: &mut Outbox<Message>) {
    out.change_files(move |catalog| {
        journal::delete(catalog.env(), &run_id)?;
        Ok(Message::Deleted)
    });
}

/// Returns whether a definition is run by typing `/name`, as opposed to being talked to.
fn is_command(listing: &Listing) -> bool {
    matches!(listing.kind, Kind::Skill | Kind::Prompt)
}
