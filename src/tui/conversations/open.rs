//! The conversations that are open: finding one, and closing those that the user has left.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::task::TaskTracker;

use super::conversation::Conversation;
use super::retention::{Closed, Recent};
use crate::tui::cards::CardId;
use crate::tui::outbox::Outbox;
use crate::tui::request::{OpenedTrial, Request};
use crate::tui::subject::{ConversationId, Subject};

#[derive(Default)]
pub struct OpenConversations {
    by_id: BTreeMap<ConversationId, Conversation>,
    last_id: ConversationId,
    recent: Recent,
    closed: Closed,
    /// The runs that are being ended, for which quitting must wait too.
    closing: TaskTracker,
}

impl OpenConversations {
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// Returns the conversations, the oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Conversation> {
        self.by_id.values()
    }

    pub fn get(&self, id: ConversationId) -> Option<&Conversation> {
        self.by_id.get(&id)
    }

    pub fn get_mut(&mut self, id: ConversationId) -> Option<&mut Conversation> {
        self.by_id.get_mut(&id)
    }

    /// Returns the latest conversation that belongs to a row of the library.
    pub fn about(&self, subject: &Subject) -> Option<&Conversation> {
        self.iter().rfind(|conversation| match subject {
            _ if conversation.opened_from().is_some() => false,
            Subject::Run(id) => conversation.run_id() == Some(id),
            _ => conversation.subject() == subject,
        })
    }

    /// Returns the trial that is open, if it was opened from this row of the library.
    pub fn trial_of(&self, subject: &Subject) -> Option<&Conversation> {
        let mut trials = self.iter().filter(|open| open.opened_from().is_some());
        trials.find(|trial| trial.subject() == subject)
    }

    /// Opens a trial, in place of any other.
    pub fn open_trial(&mut self, trial: OpenedTrial) {
        self.close_trial();
        let id = self.next_id();
        self.by_id.insert(id, Conversation::of_trial(id, trial));
    }

    pub fn close_trial(&mut self) {
        self.by_id.retain(|_, open| open.opened_from().is_none());
    }

    /// Returns whether any run is doing more than waiting for the user.
    pub fn is_active(&self) -> bool {
        let mut conversations = self.iter();
        conversations.any(|conversation| conversation.sessions().is_active())
    }

    /// Returns a sentence for each thing that quitting would lose.
    pub fn quit_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for conversation in self.iter() {
            if conversation.is_busy() {
                warnings.push(format!("{} is still running.", conversation.name()));
            }
            if conversation.composer().has_draft() {
                warnings.push(format!("A message to {} is not sent.", conversation.name()));
            }
        }
        warnings
    }

    /// Marks the sessions whose agents are defined in the changed files.
    pub fn mark_outdated(&mut self, changed: &HashSet<Arc<Path>>) {
        for conversation in self.by_id.values_mut() {
            conversation.sessions_mut().mark_outdated(changed);
        }
    }

    /// Tells each conversation whether the card that is up is one of its own, and which.
    pub fn set_card(&mut self, card: Option<CardId>) {
        for (id, conversation) in &mut self.by_id {
            let request = card.and_then(|(asker, request)| (asker == *id).then_some(request));
            conversation.sessions_mut().set_card(request);
        }
    }

    /// Cancels the turn of the selected row's conversation or, failing that, of the latest one that
    /// has a turn to cancel. Returns whether there was any.
    pub fn cancel_turn<M: Send + 'static>(&self, selected: &Subject, out: &mut Outbox<M>) -> bool {
        let preferred = self.about(selected).filter(|open| open.can_cancel());
        let latest = self.iter().rfind(|open| open.can_cancel());
        let Some(conversation) = preferred.or(latest) else {
            return false;
        };
        conversation.cancel_all(out);
        true
    }

    pub fn next_id(&mut self) -> ConversationId {
        self.last_id = self.last_id.next();
        self.last_id
    }

    pub fn insert(&mut self, conversation: Conversation) -> ConversationId {
        self.closed.take(conversation.subject());
        if let Some(run_id) = conversation.run_id() {
            self.closed.forget_run(run_id);
        }
        let id = conversation.id();
        self.by_id.insert(id, conversation);
        self.recent.touch(id);
        id
    }

    /// Returns the run of a definition's conversation that was released, and forgets it.
    pub fn take_closed_run(&mut self, subject: &Subject) -> Option<String> {
        self.closed.take(subject)
    }

    pub fn forget_closed_run(&mut self, run_id: &str) {
        self.closed.forget_run(run_id);
    }

    /// Removes a conversation and ends its run. The message `then` follows once the run has ended.
    pub fn close<M: Send + 'static>(&mut self, id: ConversationId, then: M, out: &mut Outbox<M>) {
        let Some(conversation) = self.by_id.remove(&id) else {
            return;
        };
        out.request(Request::RemoveAllCards(id));
        out.request(Request::RefreshLibrary);
        self.recent.forget(id);
        self.spawn_closing(conversation.close(), then, out);
    }

    /// Runs a future that ends a run or a server. Quitting waits for it.
    pub fn spawn_closing<M: Send + 'static>(
        &self,
        closing: impl Future<Output = ()> + Send + 'static,
        then: M,
        out: &mut Outbox<M>,
    ) {
        out.spawn(self.closing.track_future(async move {
            closing.await;
            then
        }));
    }

    /// Closes the conversations that the user has left, once they are idle. `shown` is on screen.
    /// The message that `released` makes follows the end of each run.
    pub fn release_left<M: Send + 'static>(
        &mut self,
        shown: Option<ConversationId>,
        released: impl Fn() -> M,
        out: &mut Outbox<M>,
    ) {
        if let Some(id) = shown {
            self.recent.touch(id);
        }
        let mut left = Vec::new();
        for conversation in self.iter() {
            if Some(conversation.id()) != shown
                && conversation.can_be_released()
                && self.recent.is_left(conversation, self.iter())
            {
                left.push((conversation.id(), conversation.composer().has_draft()));
            }
        }
        for (id, has_draft) in left {
            if !has_draft {
                self.remember_run(id);
                self.close(id, released(), out);
            } else if let Some(run) = self.get_mut(id).and_then(Conversation::disconnect) {
                // The draft is stored nowhere, so its conversation stays, without the run.
                self.spawn_closing(run.close(), released(), out);
            }
        }
    }

    /// Returns a future that ends all runs.
    pub fn shut_down(&self) -> impl Future<Output = ()> + use<> {
        let open = join_all(self.iter().map(Conversation::close));
        let closing = self.closing.clone();
        async move {
            open.await;
            closing.close();
            closing.wait().await;
        }
    }

    /// Notes the run of a definition's latest conversation, so that enter can go back to it.
    fn remember_run(&mut self, id: ConversationId) {
        if let Some(conversation) = self.get(id)
            && let Some(run_id) = conversation.run_id()
            && let subject @ Subject::Definition { .. } = conversation.subject()
            && conversation.accepts_messages()
            && self.about(subject).map(Conversation::id) == Some(id)
        {
            self.closed.insert(subject.clone(), run_id.to_owned());
        }
    }
}
