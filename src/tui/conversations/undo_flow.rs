//! The dialogs that lead to undoing a turn, or to running it again, which first offers to undo it.

use super::conversation::Conversation;
use super::open::OpenConversations;
use super::rerun::RerunPoint;
use super::undo::{Preview, Undo};
use crate::catalog::Listing;
use crate::text::one_line;
use crate::tui::dialog::Dialog;
use crate::tui::outbox::Outbox;
use crate::tui::shared::Shared;
use crate::tui::subject::ConversationId;

const STILL_RUNNING: &str = "the run is still going; wait for it to end, or cancel it";

/// Takes the user through the dialogs. All that it knows between two of them is in a [`Message`].
pub struct UndoFlow<'a> {
    open: &'a OpenConversations,
    shared: &'a Shared,
}

pub enum Message {
    UndoPreviewed(Result<Preview, &'static str>),
    RerunChosen(RerunPoint),
    RerunPreviewed(RerunPoint, Option<Preview>),
    Undo(Undo, Option<RerunPoint>),
    /// The files are restored. The text is the report.
    Undone(String, Option<RerunPoint>),
    KeepChanges(RerunPoint),
}

impl<'a> UndoFlow<'a> {
    pub fn new(open: &'a OpenConversations, shared: &'a Shared) -> Self {
        Self { open, shared }
    }

    /// Offers to undo the latest turn that has anything left to undo.
    pub fn offer_undo(&self, id: ConversationId, out: &mut Outbox<Message>) {
        let Some(conversation) = self.open.get(id) else {
            return;
        };
        if conversation.is_busy() {
            return out.show_status(STILL_RUNNING);
        }
        let events = conversation.sessions().events().to_vec();
        let folder = conversation.run_folder();
        let env = self.shared.env();
        out.wait_for(move || {
            let preview = Preview::of_latest_turn(&events, &folder, &env);
            Ok(Message::UndoPreviewed(preview))
        });
    }

    /// Offers to run a conversation's current session again. `definition` is what would be run.
    pub fn offer_rerun(
        &self,
        conversation: &Conversation,
        definition: Option<&Listing>,
        out: &mut Outbox<Message>,
    ) {
        if conversation.is_busy() {
            return out.show_status(STILL_RUNNING);
        }
        if let Some(Err(error)) = definition.map(Listing::ensure_valid) {
            return out.show_error(&error);
        }

        let session = conversation.sessions().current_id();
        let messages: Vec<_> = conversation.sessions().messages(session).collect();
        let point_at = |event| RerunPoint {
            conversation: conversation.id(),
            session,
            event,
        };
        match messages[..] {
            [] => out.show_status("there is no message to run again"),
            [(event, _)] => self.preview_rerun(point_at(event), out),
            _ => {
                let mut dialog = Dialog::menu("Run again from which message?", Vec::new());
                for (event, text) in messages.into_iter().rev() {
                    let message = Message::RerunChosen(point_at(event));
                    dialog.add_choice(&one_line(text, 200), "", message);
                }
                out.open_dialog(dialog);
            }
        }
    }

    /// Takes the next step. Returns the message to run again, once nothing is left to ask.
    pub fn update(&self, message: Message, out: &mut Outbox<Message>) -> Option<RerunPoint> {
        match message {
            Message::UndoPreviewed(Err(reason)) => out.show_status(reason),
            Message::UndoPreviewed(Ok(preview)) => {
                let title = "Undo this turn's changes?";
                let mut dialog = preview.into_dialog(title, |undo| Message::Undo(undo, None));
                dialog.add_cancel("Leave them");
                out.open_dialog(dialog);
            }
            Message::RerunChosen(point) => self.preview_rerun(point, out),
            Message::RerunPreviewed(point, Some(preview)) => {
                let title = "Undo the last run's changes before running again?";
                let mut dialog =
                    preview.into_dialog(title, |undo| Message::Undo(undo, Some(point)));
                dialog.add_choice("Keep the changes", "", Message::KeepChanges(point));
                out.open_dialog(dialog);
            }
            Message::Undo(undo, rerun) => out.change_files(move |catalog| {
                Ok(Message::Undone(undo.apply(catalog.env())?, rerun))
            }),
            Message::Undone(report, rerun) => {
                out.show_status(report);
                return rerun;
            }
            Message::RerunPreviewed(point, None) | Message::KeepChanges(point) => {
                return Some(point);
            }
        }
        None
    }

    /// Finds out what has changed in the files since the message that is to run again.
    fn preview_rerun(&self, point: RerunPoint, out: &mut Outbox<Message>) {
        let Some(conversation) = self.open.get(point.conversation) else {
            return;
        };
        let sessions = conversation.sessions();
        let events = sessions.subtree_events(point.session, point.event);
        let events: Vec<_> = events.cloned().collect();
        let folder = conversation.run_folder();
        let env = self.shared.env();
        out.wait_for(move || {
            let preview = Preview::of(&events, &folder, &env);
            Ok(Message::RerunPreviewed(point, preview))
        });
    }
}
