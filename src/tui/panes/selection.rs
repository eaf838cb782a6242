//! What the main area shows: a subject, one of its tabs, and perhaps its conversation.

use std::path::Path;

use super::tab_bar::TabBar;
use crate::catalog::{Catalog, Listing};
use crate::definition::Kind;
use crate::protocol::ROOT;
use crate::tui::actions::Action;
use crate::tui::conversations::{Conversation, OpenConversations};
use crate::tui::evals::Scope;
use crate::tui::focus::Focus;
use crate::tui::inspector::Inspector;
use crate::tui::shipping;
use crate::tui::subject::Subject;
use crate::tui::tab::Tab;

/// A read-only view of the selection. It answers what commands act on, and whether they can.
pub struct Selection<'a> {
    subject: &'a Subject,
    focus: Focus,
    tab_bar: TabBar,
    /// The subject's latest conversation, whether or not its tab is shown.
    conversation: Option<&'a Conversation>,
    /// The subject's open trial, whether or not its tab is shown.
    trial: Option<&'a Conversation>,
    inspector: &'a Inspector,
}

impl<'a> Selection<'a> {
    pub fn new(
        subject: &'a Subject,
        chosen_tab: Tab,
        focus: Focus,
        conversations: &'a OpenConversations,
        inspector: &'a Inspector,
    ) -> Self {
        let conversation = conversations.about(subject);
        let trial = conversations.trial_of(subject);
        Self {
            subject,
            focus,
            tab_bar: TabBar::new(subject, conversation, trial.is_some(), chosen_tab),
            conversation,
            trial,
            inspector,
        }
    }

    pub fn subject(&self) -> &'a Subject {
        self.subject
    }

    pub fn focus(&self) -> Focus {
        self.focus
    }

    pub fn tab_bar(&self) -> &TabBar {
        &self.tab_bar
    }

    pub fn tab(&self) -> Tab {
        self.tab_bar.current()
    }

    /// Returns the conversation that the main area shows, if it does not show a page.
    pub fn conversation(&self) -> Option<&'a Conversation> {
        match self.tab() {
            Tab::Trial => self.trial,
            tab if tab.shows_conversation() => self.conversation,
            _ => None,
        }
    }

    /// Returns the cases that the main area shows, if it shows a table.
    pub fn scope(&self) -> Option<Scope> {
        Scope::of(self.subject, self.tab())
    }

    /// Returns the conversation whose panels the main area shows, as opposed to its comparison.
    pub fn panels(&self) -> Option<&'a Conversation> {
        match self.tab() {
            Tab::Conversation => self.conversation,
            Tab::Trial => self.trial,
            _ => None,
        }
    }

    /// Returns whether there is a field below the main area: the composer, or a tab's field.
    pub fn has_entry(&self) -> bool {
        match self.conversation() {
            Some(conversation) => conversation.accepts_messages(),
            None => self.tab().field_labels().is_some(),
        }
    }

    /// Returns whether the main area shows a page with links.
    pub fn has_links(&self) -> bool {
        self.conversation().is_none() && !self.tab().shows_table() && self.inspector.has_links()
    }

    /// Returns the definition that commands act on. That is the selected one, except that in a
    /// child's panel or in a stored run it is the agent of the focused session.
    pub fn definition<'c>(&self, catalog: &'c Catalog) -> Option<&'c Listing> {
        if let Some(conversation) = self.conversation()
            && !self.focus.is_in_library()
        {
            let sessions = conversation.sessions();
            if sessions.current_id() != ROOT || self.subject.path().is_none() {
                return sessions.definition(sessions.current_id(), catalog);
            }
        }
        self.subject.listing(catalog)
    }

    /// Returns the file that commands act on: a linked file that is open, or else the file of the
    /// definition or the scenario.
    pub fn file(&self, catalog: &'a Catalog) -> Option<&'a Path> {
        if self.conversation().is_none()
            && let Some(path) = self.inspector.open_file()
        {
            return Some(path);
        }
        match self.definition(catalog) {
            Some(listing) => Some(&listing.origin.path),
            None => self.subject.path(),
        }
    }

    /// Returns whether an action would do anything, or `None` if that does not depend on the
    /// selection alone.
    pub fn can(&self, action: Action, catalog: &Catalog) -> Option<bool> {
        let shown = self.conversation();
        let is_chat = shown.is_some_and(Conversation::accepts_messages);
        let has_run = shown.is_some_and(|shown| !shown.sessions().events().is_empty());
        Some(match action {
            Action::Newline => self.focus == Focus::Entry && shown.is_some(),
            Action::Write => {
                self.has_entry()
                    || self
                        .conversation
                        .is_some_and(Conversation::accepts_messages)
            }
            Action::Links => self.has_links(),
            Action::RequestBody => self.tab() == Tab::Prompt,
            Action::NewConversation => is_chat || self.subject.listing(catalog).is_some(),
            Action::Unfold => self.panels().is_some() || self.tab() == Tab::Resolution,
            Action::SkillFiles => self.subject.kind() == Some(Kind::Skill),
            Action::Cancel => shown.is_some_and(|shown| shown.sessions().current().is_running()),
            Action::Handoff => shown.is_some_and(|shown| !shown.handoffs(catalog).is_empty()),
            Action::Rerun | Action::UndoTurn => has_run && self.tab() != Tab::Trial,
            Action::Tune => false,
            Action::KeepShould | Action::KeepShouldNot => {
                self.tab() == Tab::Triggers
                    && self.subject.skill_file().is_some()
                    && !self.inspector.field_text(Tab::Triggers).trim().is_empty()
            }
            Action::SaveScenario => has_run && is_chat,
            Action::Compare => matches!(self.subject, Subject::Run(_)) || (has_run && is_chat),
            Action::DeleteRun => matches!(self.subject, Subject::Run(_)),
            Action::Edit | Action::EditOutside => self.file(catalog).is_some(),
            Action::Export => self.definition(catalog).is_some_and(shipping::can_export),
            Action::Override => self.definition(catalog).is_some(),
            _ => return None,
        })
    }
}
