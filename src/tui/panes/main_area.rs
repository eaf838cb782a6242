//! The main area: one tab of one subject, which is a page of the inspector, a table of evals or a
//! conversation. [`MainArea`] owns those three parts, and hands each input to the one on screen.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ratatui::layout::Position;

use super::content::Content;
use super::layout::Layout;
use super::message::Message;
use super::selection::Selection;
use crate::definition::TrustItem;
use crate::error::Result;
use crate::eval::Kind;
use crate::protocol::SessionId;
use crate::scenario::Scenario;
use crate::text::pluralize;
use crate::tui::actions::Action;
use crate::tui::canvas::Canvas;
use crate::tui::cards::CardId;
use crate::tui::conversations::{
    self, Conversation, ConversationView, Conversations, OpenConversations,
};
use crate::tui::evals::{self, Evals, Owner};
use crate::tui::focus::Focus;
use crate::tui::input::{Handled, TextInput};
use crate::tui::inspector::Inspector;
use crate::tui::opening::Opening;
use crate::tui::outbox::Outbox;
use crate::tui::request::{Io, OpenedTrial};
use crate::tui::scenarios::Scenarios;
use crate::tui::shared::Shared;
use crate::tui::subject::{ConversationId, Subject};
use crate::tui::tab::Tab;
use crate::tui::widget::Move;

#[derive(Default)]
pub struct MainArea {
    subject: Subject,
    /// The tab that was chosen last. A subject that lacks it shows its first tab.
    chosen_tab: Tab,
    inspector: Inspector,
    conversations: Conversations,
    evals: Evals,
}

/// What is shown.
impl MainArea {
    pub fn selection(&self, focus: Focus) -> Selection<'_> {
        Selection::new(
            &self.subject,
            self.chosen_tab,
            focus,
            self.conversations.open(),
            &self.inspector,
        )
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn conversations(&self) -> &OpenConversations {
        self.conversations.open()
    }

    pub fn evals(&self) -> &Evals {
        &self.evals
    }

    /// Returns the text in the field of the Ranking and Triggers tabs.
    pub fn ranking_request(&self) -> String {
        self.inspector.field_text(Tab::Ranking)
    }

    /// Returns the items for which the X-ray on screen was not taken.
    pub fn untrusted(&self) -> &[TrustItem] {
        self.inspector.untrusted()
    }

    pub fn set_subject(&mut self, subject: Subject) {
        self.subject = subject;
    }

    pub fn select_tab(&mut self, tab: Tab) {
        self.chosen_tab = tab;
    }

    /// Switches to the Compare tab, if the main area shows this conversation.
    pub fn show_comparison(&mut self, id: ConversationId) {
        if self.shown_id() == Some(id) {
            self.chosen_tab = Tab::Compare;
        }
    }

    pub fn open_trial(&mut self, trial: OpenedTrial) {
        self.conversations.open_mut().open_trial(trial);
        self.chosen_tab = Tab::Trial;
    }

    /// Goes back from a trial to the tab that opened it, and returns whether one was shown.
    pub fn close_trial(&mut self) -> bool {
        let conversation = self.shown().conversation();
        let Some(tab) = conversation.and_then(Conversation::opened_from) else {
            return false;
        };
        self.conversations.open_mut().close_trial();
        self.chosen_tab = tab;
        true
    }

    /// Goes back from a linked file, and returns whether one was open.
    pub fn close_linked_file(&mut self) -> bool {
        self.inspector.close_file()
    }

    pub fn close_linked_files(&mut self) {
        self.inspector.close_all_files();
    }

    /// Turns the Prompt tab to the next host or, from another tab, makes sure that it shows one.
    pub fn turn_xray(&mut self, shared: &Shared) {
        if self.shown().tab() == Tab::Prompt || !self.inspector.is_turned_to_host(shared) {
            self.inspector.turn_xray(shared);
        }
    }

    /// Tells the inspector and the evals what they are to show, and releases the conversations
    /// that were left.
    pub fn refresh(&mut self, out: &mut Outbox<Message>) {
        self.inspector.set_subject(&self.subject);
        if let Some(scope) = self.shown().scope() {
            self.evals.show(scope);
        }
        let shown = self.shown_id();
        out.forward(Message::Conversations, |out| {
            self.conversations.release_left(shown, out);
        });
    }

    /// Brings the conversation or the page up to date.
    pub fn prepare_frame(
        &mut self,
        layout: &Layout,
        scenarios: &Scenarios,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        if let Some(id) = self.shown_id() {
            out.forward(Message::Conversations, |out| {
                self.conversations.prepare_frame(id, layout.panels(), out);
            });
            return;
        }
        if let Some(scope) = self.shown().scope() {
            out.forward(Message::Evals, |out| {
                self.evals.prepare_frame(&scope, shared, out);
            });
        }
        // The Triggers tab has a page too: the ranking of the request that is being typed.
        let tab = self.shown().tab();
        if tab == Tab::Evals {
            return;
        }
        let test = self.subject.path().and_then(|path| scenarios.get(path));
        let trial = test.and_then(|test| test.last_result());
        out.forward(Message::Inspector, |out| {
            self.inspector.prepare_frame(tab, trial, shared, out);
        });
    }

    /// Draws the tab, and its field unless the search has taken the place of that.
    pub fn draw(&self, layout: &Layout, focus: Focus, shared: &Shared, canvas: &mut Canvas) {
        let selection = self.selection(focus);
        let tab = selection.tab();
        let frame = layout.panels().root;
        let view = selection
            .conversation()
            .map(|conversation| ConversationView {
                conversation,
                tab,
                focus,
                shared,
            });
        if let Some(view) = &view {
            view.draw_panels(layout.panels(), canvas);
        } else if let Some(scope) = selection.scope() {
            if let Some(ranking) = self.evals.draw(&scope, frame, focus, shared, canvas) {
                self.inspector.draw_content(ranking, canvas);
            }
        } else {
            let is_focused = focus == Focus::Main;
            self.inspector.draw_page(frame, is_focused, shared, canvas);
        }
        selection.tab_bar().draw(frame, canvas);

        if focus == Focus::Search {
            return;
        }
        if let Some(view) = &view {
            view.draw_composer(layout.entry(), canvas);
        } else {
            let is_focused = focus == Focus::Entry;
            self.inspector
                .draw_field(tab, layout.entry(), is_focused, shared, canvas);
        }
    }

    /// Returns the selection, for a question that does not depend on the focus.
    fn shown(&self) -> Selection<'_> {
        self.selection(Focus::Main)
    }

    fn shown_id(&self) -> Option<ConversationId> {
        self.shown().conversation().map(Conversation::id)
    }

    pub fn shown_mut(&mut self) -> Option<&mut Conversation> {
        let id = self.shown_id()?;
        self.conversations.open_mut().get_mut(id)
    }
}

/// What the rest of the workbench asks of the three parts.
impl MainArea {
    /// Opens what the command line asks for.
    pub fn open(
        &mut self,
        opening: Opening,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) -> Result<()> {
        out.forward(Message::Conversations, |out| {
            self.conversations.open_at_startup(opening, shared, out)
        })
    }

    pub fn update(&mut self, message: Message, shared: &Shared, out: &mut Outbox<Message>) {
        match message {
            Message::Inspector(message) => out.forward(Message::Inspector, |out| {
                self.inspector.update(message, out);
            }),
            Message::Conversations(message) => out.forward(Message::Conversations, |out| {
                self.conversations.update(message, shared, out);
            }),
            Message::Evals(message) => out.forward(Message::Evals, |out| {
                self.evals.update(message, shared, out);
            }),
        }
    }

    /// Starts the jobs that do not depend on what is on screen.
    pub fn start_jobs(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        out.forward(Message::Evals, |out| self.evals.start_jobs(shared, out));
    }

    pub fn clear_ranking_request(&mut self) {
        self.inspector.clear_field(Tab::Ranking);
    }

    /// Tells the conversations which request's card is up.
    pub fn set_card(&mut self, card: Option<CardId>) {
        self.conversations.open_mut().set_card(card);
    }

    /// Points out the sessions whose definitions have changed.
    pub fn mark_outdated(&mut self, files: &HashSet<Arc<Path>>) {
        self.conversations.open_mut().mark_outdated(files);
    }

    /// Offers the composer's completions again, now that the project's files are known.
    pub fn on_project_files(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        if let Some(conversation) = self.shown_mut() {
            conversation.composer_mut().suggest(shared, out);
        }
    }

    /// Takes the text that a conversation's composer held back as a possible answer.
    pub fn take_held_back(&mut self, id: ConversationId) -> Option<String> {
        let conversation = self.conversations.open_mut().get_mut(id)?;
        conversation.composer_mut().take_held_back()
    }

    pub fn watch_scenario(
        &mut self,
        path: PathBuf,
        scenario: Scenario,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        out.forward(Message::Conversations, |out| {
            self.conversations
                .watch_scenario(path, scenario, shared, out);
        });
    }

    /// Runs all the evals of the subject and, if it has any, returns the tab that shows them.
    pub fn run_evals(&mut self, shared: &Shared, out: &mut Outbox<Message>) -> Option<Tab> {
        let owner = Owner::of(&self.subject)?;
        let tab = self.evals.first_tab(&owner)?;
        out.forward(Message::Evals, |out| self.evals.run_all(owner, shared, out));
        Some(tab)
    }

    /// Cancels the trials on screen, or a running turn, preferably the selection's, or else any
    /// trials. Returns whether anything was running.
    pub fn cancel_turn(&self, out: &mut Outbox<Message>) -> bool {
        if self.shown().scope().is_some() && self.evals.cancel() {
            return true;
        }
        let has_cancelled = self.conversations().cancel_turn(&self.subject, out);
        has_cancelled || self.evals.cancel()
    }
}

/// Input.
impl MainArea {
    pub fn content(&mut self, focus: Focus) -> Content<'_> {
        let tab = self.shown().tab();
        if let Some(scope) = self.shown().scope() {
            return Content::Table(&mut self.evals, scope);
        }
        let shown = self.shown_id();
        Content::Text(
            match shown.and_then(|id| self.conversations.open_mut().get_mut(id)) {
                Some(conversation) => conversation.pager_mut(tab, focus),
                None => self.inspector.pager_mut(),
            },
        )
    }

    /// Moves through the composer, if that has the focus, or else through the content.
    pub fn move_by(&mut self, by: Move, focus: Focus) {
        match (focus, by, self.shown_id()) {
            (Focus::Entry, Move::Rows(rows), Some(id)) => {
                self.conversations.move_in_composer(id, rows);
            }
            _ => self.content(focus).scroll(by),
        }
    }

    pub fn scroll_panel(&mut self, session: SessionId, by: Move, focus: Focus) {
        if self.shown().panels().is_some()
            && let Some(conversation) = self.shown_mut()
            && let Some(panel) = conversation.sessions_mut().get_mut(session)
        {
            panel.transcript_mut().pager_mut().scroll(by);
        } else {
            self.content(focus).scroll(by);
        }
    }

    pub fn focus_session(&mut self, session: SessionId) {
        if let Some(conversation) = self.shown_mut() {
            conversation.sessions_mut().select(session);
        }
    }

    /// Selects the row of a table, or follows the link of a page, that is at a cell.
    pub fn click(&mut self, position: Position, out: &mut Outbox<Message>) {
        if let Some(scope) = self.shown().scope() {
            self.evals.click(&scope, position);
        } else if self.shown_id().is_none() {
            out.forward(Message::Inspector, |out| {
                self.inspector.click(position, out);
            });
        }
    }

    /// Edits the composer, or the tab's field.
    pub fn edit_entry(&mut self, input: &TextInput, shared: &Shared, out: &mut Outbox<Message>) {
        match self.shown_mut() {
            Some(conversation) => conversation.composer_mut().on_text(input, shared, out),
            None => self.inspector.edit_field(self.shown().tab(), input),
        }
    }

    /// Takes the composer's suggestion, if it has one. Returns whether the field has any text.
    pub fn complete_entry(&mut self) -> bool {
        match self.shown_mut().map(Conversation::composer_mut) {
            Some(composer) => {
                composer.accept_suggestion() || !composer.field().text_area.is_empty()
            }
            None => !self.inspector.field_text(self.shown().tab()).is_empty(),
        }
    }

    /// Sends what is in the composer.
    pub fn submit(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        if let Some(id) = self.shown_id() {
            out.forward(Message::Conversations, |out| {
                self.conversations.submit(id, shared, out);
            });
        }
    }

    /// Opens the subject's conversation.
    pub fn run_subject(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        out.forward(Message::Conversations, |out| {
            self.conversations.run(&self.subject, shared, out);
        });
    }

    pub fn pick_link(&self, out: &mut Outbox<Message>) {
        out.forward(Message::Inspector, |out| self.inspector.pick_link(out));
    }

    /// Handles the actions that have a meaning of their own in a table, and the rest of the tour.
    pub fn on_evals_action(
        &mut self,
        action: Action,
        focus: Focus,
        shared: &Shared,
        out: &mut Outbox<evals::Message>,
    ) -> Handled {
        let selection = self.shown();
        let Some(scope) = selection.scope() else {
            let is_over = |shown: &Conversation| shown.is_tour() && !shown.is_busy();
            if action == Action::Tour && selection.conversation().is_some_and(is_over) {
                self.evals.show_in_tour(Kind::Trigger, shared, out);
                return Handled::Yes;
            }
            return Handled::No;
        };
        let is_focused = focus == Focus::Main;
        match action {
            Action::Left if is_focused && self.evals.step_trial(&scope, -1) => {}
            Action::Right if is_focused => _ = self.evals.step_trial(&scope, 1),
            Action::Open if is_focused => self.evals.open(&scope, &self.subject, shared, out),
            Action::Tour if self.evals.tour_goes_on_from(&scope) => {
                self.evals.show_in_tour(Kind::Case, shared, out);
            }
            Action::KeepShould | Action::KeepShouldNot => {
                if let Some(skill) = self.subject.skill_file() {
                    let should = action == Action::KeepShould;
                    self.evals.keep(skill, &self.ranking_request(), should, out);
                }
            }
            _ => return self.evals.on_action(action, &scope, shared, out),
        }
        Handled::Yes
    }

    /// Handles the actions on a page or a conversation that leave the focus where it is.
    pub fn on_action(
        &mut self,
        action: Action,
        focus: Focus,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) -> Handled {
        match action {
            Action::Links => self.pick_link(out),
            Action::RequestBody => self.inspector.toggle_request_body(),
            Action::Unfold if self.shown().tab() == Tab::Resolution => {
                self.inspector.toggle_folds()
            }
            Action::Copy => self.copy(focus, shared, out),
            _ => {
                return out.forward(Message::Conversations, |out| {
                    self.on_conversation_action(action, focus, shared, out)
                });
            }
        }
        Handled::Yes
    }

    fn on_conversation_action(
        &mut self,
        action: Action,
        focus: Focus,
        shared: &Shared,
        out: &mut Outbox<conversations::Message>,
    ) -> Handled {
        let shown = self.shown_id();
        match (action, shown) {
            (Action::NewConversation, _) => {
                self.conversations.start_new(&self.subject, shared, out)
            }
            (Action::Tour, _) => self.conversations.start_tour(shared, out),
            (Action::DeleteRun, _) => self.conversations.offer_delete(&self.subject, out),
            (Action::Compare, _) => self.conversations.pick_run(&self.subject, shared, out),
            (Action::Handoff, Some(id)) => self.conversations.pick_handoff(id, shared, out),
            (Action::UndoTurn, Some(id)) => self.conversations.offer_undo(id, shared, out),
            (Action::Rerun, Some(id)) => {
                let definition = self.selection(focus).definition(&shared.catalog);
                self.conversations.offer_rerun(id, definition, shared, out);
            }
            (Action::Cancel, _) if let Some(conversation) = self.shown_mut() => {
                conversation.cancel_current(out);
            }
            (Action::Unfold, _) if let Some(conversation) = self.shown_mut() => {
                let panel = conversation.sessions_mut().current_mut();
                panel.transcript_mut().toggle_folds();
            }
            _ => return Handled::No,
        }
        Handled::Yes
    }

    /// Copies the current panel's last reply, or else all the content.
    fn copy(&mut self, focus: Focus, shared: &Shared, out: &mut Outbox<Message>) {
        let conversation = self.shown().panels();
        let panel = conversation.map(|conversation| conversation.sessions().current());
        let text = match panel.and_then(|panel| panel.transcript().last_reply()) {
            Some(reply) if focus != Focus::Evidence => reply.to_owned(),
            _ => self.content(focus).text(shared),
        };
        let lines = pluralize(text.lines().count(), "line");
        out.show_status(format!("copied {lines}"));
        out.io(Io::Copy(text));
    }
}
