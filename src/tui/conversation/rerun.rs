//! New conversations that come from one at hand: running it again, and handing it off.

use super::compare::Comparison;
use super::control::with_a_person;
use super::{Conversation, Role, TalkId};
use crate::definition::Handoff;
use crate::protocol::{Event, ROOT, SessionId, UserMessage};
use crate::session::{History, Options};
use crate::text::one_line;
use crate::tui::app::App;
use crate::tui::dialog::Dialog;
use crate::tui::focus::Focus;
use crate::tui::library::Subject;
use crate::tui::rich::paint::MUTED;

/// How much of each tool result the next session is told.
const RESULT_BYTES: usize = 2_000;

impl Conversation {
    /// What a session had said and been told before the event at `end`, as plain text.
    fn story(&self, session: SessionId, end: usize) -> Option<String> {
        let mut history = History::default();
        let own = self.events[..end]
            .iter()
            .filter(|event| event.session == session);
        own.filter_map(Event::record)
            .for_each(|record| history.apply(record));
        Some(history.transcript(RESULT_BYTES)).filter(|story| !story.trim().is_empty())
    }
}

impl App {
    pub fn run_again(&mut self) {
        let Some((id, talk)) = self.shown_talk().zip(self.talk()) else {
            return;
        };
        let (session, messages) = (
            talk.current,
            talk.messages(talk.current).collect::<Vec<_>>(),
        );
        match (talk.role, &messages[..]) {
            (Role::Tour, _) => self.start_tour(),
            (Role::Scenario, _) => {
                if let Some(path) = talk.home.path().map(ToOwned::to_owned) {
                    self.play_scenario(path);
                }
            }
            _ if talk.is_busy() => self.tell("it is still running; let it end or cancel it first"),
            _ if let Some(Err(error)) =
                self.listing_at_hand().map(|listing| listing.ensure_valid()) =>
            {
                self.complain(&error)
            }
            (_, []) => self.tell("there is no message to run again"),
            (_, &[(at, _)]) => self.undo_then_repeat(id, session, at),
            _ => {
                let from = |dialog: Dialog, &(at, text): &(usize, &str)| {
                    dialog.choice(&one_line(text, 200), "", move |app| {
                        app.undo_then_repeat(id, session, at)
                    })
                };
                self.dialog = Some(messages.iter().rev().fold(
                    Dialog::menu("Run again from which message?", Vec::new()),
                    from,
                ));
            }
        }
    }

    pub fn handoffs(&self) -> Vec<Handoff> {
        self.shown_talk()
            .map(|id| self.handoffs_of(id))
            .unwrap_or_default()
    }

    pub fn pick_handoff(&mut self) {
        let Some(id) = self.shown_talk() else { return };
        let offer = |dialog: Dialog, handoff: Handoff| {
            let (label, note) = (
                handoff.label.clone(),
                format!(
                    "{}: {}",
                    handoff.agent.value,
                    one_line(&handoff.prompt, 200)
                ),
            );
            dialog.choice(&label, &note, move |app| app.hand_off(id, handoff))
        };
        self.dialog = Some(
            self.handoffs()
                .into_iter()
                .fold(Dialog::menu("Hand off", Vec::new()), offer),
        );
    }

    pub(super) fn handoffs_of(&self, id: TalkId) -> Vec<Handoff> {
        let talk = self
            .talks
            .get(&id)
            .filter(|talk| talk.takes_messages() && talk.root().has_completed());
        let agent = talk
            .and_then(|talk| self.agent_of(talk, ROOT))
            .and_then(|home| self.catalog.agents.same_as(home.listing(&self.catalog)?));
        agent
            .map(|entry| entry.parsed().handoffs.clone())
            .unwrap_or_default()
    }

    /// The row of the definition that a session runs.
    pub fn agent_of(&self, talk: &Conversation, session: SessionId) -> Option<Subject> {
        let identity = &talk.panels.get(&session)?.identity;
        let in_file = self
            .catalog
            .listings()
            .filter(|listing| *listing.origin.path == identity.path);
        in_file
            .min_by_key(|listing| !listing.name.ends_with(&identity.agent))
            .map(Subject::of)
    }

    fn hand_off(&mut self, id: TalkId, handoff: Handoff) {
        let target = self
            .catalog
            .agents
            .get(&handoff.agent.value)
            .and_then(|entry| entry.ensure_valid().map(|()| Subject::of(entry)));
        let Some((target, talk)) = self.unless_failed(target).zip(self.talks.get(&id)) else {
            return;
        };
        let from = format!(
            "Handed off from {}, with a transcript of that conversation.",
            talk.name()
        );
        let next = self.open_talk(
            target,
            Options {
                context: talk.story(ROOT, talk.events.len()),
                ..with_a_person()
            },
        );
        self.talks
            .entry(next)
            .and_modify(|talk| talk.note(from, MUTED));
        self.focus = Focus::Entry;
        let waits = !handoff.send || handoff.prompt.trim().is_empty();
        let message = UserMessage::pasted(handoff.prompt);
        match self.talks.get_mut(&next) {
            Some(talk) if waits => talk.composer.set_draft(&message),
            _ => self.send(next, message),
        }
    }

    fn undo_then_repeat(&mut self, id: TalkId, session: SessionId, at: usize) {
        let Some(talk) = self.talks.get(&id) else {
            return;
        };
        let is_within = |event: &&Event| talk.lineage(event.session).contains(&session);
        let since: Vec<_> = talk.events[at..]
            .iter()
            .filter(is_within)
            .cloned()
            .collect();
        self.offer_undo_first(id, since, move |app| app.repeat(id, session, at));
    }

    /// A child runs alone, under the rules that its ancestors gave it.
    fn repeat(&mut self, id: TalkId, session: SessionId, at: usize) {
        let Some(talk) = self.talks.get(&id) else {
            return;
        };
        let Some((panel, (_, goal))) = talk
            .panels
            .get(&session)
            .zip(talk.messages(session).find(|(each, _)| *each == at))
        else {
            return;
        };
        let is_own_row = session == ROOT && matches!(talk.home, Subject::Definition { .. });
        let Some(home) = Some(talk.home.clone())
            .filter(|_| is_own_row)
            .or_else(|| self.agent_of(talk, session))
        else {
            return self.tell(format!(
                "the definition of `{}` is gone",
                panel.identity.agent
            ));
        };
        if session != ROOT
            && !matches!(
                home,
                Subject::Definition {
                    kind: crate::definition::Kind::Agent,
                    ..
                }
            )
        {
            return self.tell("only an agent runs alone; run its parent again");
        }
        let chain = &panel.identity.chain;
        let options = Options {
            via: chain[..chain.len().saturating_sub(1)].to_vec(),
            by_model: session != ROOT || talk.options.by_model,
            context: talk.story(session, at),
            grants: talk.options.grants.clone(),
            ..with_a_person()
        };
        let (comparison, goal) = (Comparison::with(talk.outcome(session, at)), goal.to_owned());
        let composer = self
            .talks
            .get_mut(&id)
            .map(|talk| std::mem::take(&mut talk.composer))
            .unwrap_or_default();
        let next = self.open_talk(home, options);
        self.talks
            .entry(next)
            .and_modify(|talk| (talk.comparison, talk.composer) = (Some(comparison), composer));
        // The journal does not say which parts were typed, so only this sitting's messages know.
        let sent = self.sent.iter().find(|message| message.text() == goal);
        let message = sent.cloned().unwrap_or_else(|| UserMessage::pasted(goal));
        self.send(next, message);
        self.focus = Focus::Main;
    }
}
