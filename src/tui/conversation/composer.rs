//! The composer: a draft, the way back through what was sent, and completion of commands, agents and files.

use crate::definition::Builtin;
use crate::protocol::UserMessage;
use crate::tui::actions::{Action, Context};
use crate::tui::app::App;
use crate::tui::widget::{Field, Move, Suggestions};

pub struct Composer {
    pub field: Field,
    pub suggestions: Suggestions,
    /// How many messages back it is, and the draft that waits meanwhile.
    recalled: Option<(usize, String)>,
    /// It was not sent, since it may be meant as the answer to a question.
    is_held_back: bool,
    /// All that was put into the draft in any other way than by typing.
    pastes: Vec<String>,
}

impl Default for Composer {
    fn default() -> Self {
        Self {
            field: Field::wrapping(""),
            suggestions: Suggestions::default(),
            recalled: None,
            is_held_back: false,
            pastes: Vec::new(),
        }
    }
}

impl Composer {
    /// Remembers that `text` was pasted into the draft.
    pub fn note_paste(&mut self, text: &str) {
        self.pastes.push(text.to_owned());
    }

    /// Replaces the draft.
    pub fn set_draft(&mut self, message: &UserMessage) {
        self.field.set(message.text());
        self.pastes.extend_from_slice(message.pastes());
    }

    pub fn draft(&self) -> UserMessage {
        UserMessage::new(self.field.text(), self.pastes.clone())
    }

    /// These two say whether there were suggestions.
    pub fn accept(&mut self) -> bool {
        let was_open = self.suggestions.is_open();
        self.suggestions.accept(&mut self.field);
        was_open
    }

    pub fn dismiss(&mut self) -> bool {
        std::mem::take(&mut self.suggestions).is_open()
    }

    /// Whether it holds more than the name of a command.
    pub fn has_draft(&self) -> bool {
        let text = self.field.text();
        text.split_whitespace().count() > usize::from(text.starts_with('/'))
    }

    pub fn take_if_held_back(&mut self) -> Option<String> {
        self.is_held_back.then(|| std::mem::take(self).field.text())
    }

    fn recall(&mut self, step: isize, sent: &[UserMessage]) {
        let (back, draft) = self
            .recalled
            .take()
            .unwrap_or_else(|| (0, self.field.text()));
        let wanted = back.saturating_add_signed(-step).min(sent.len());
        if wanted != back {
            match sent.get(sent.len() - wanted) {
                Some(message) => self.set_draft(message),
                None => self.field.set(&draft),
            }
        }
        self.recalled = (wanted > 0).then_some((wanted, draft));
    }
}

impl App {
    pub fn submit(&mut self) {
        let Some(id) = self.shown_talk() else { return };
        let Some(composer) = self.talks.get_mut(&id).map(|talk| &mut talk.composer) else {
            return;
        };
        let text = composer.field.text();
        // A command that is still being chosen is no message yet.
        if text.trim().is_empty()
            || ((!text.contains(' ') || composer.suggestions.was_browsed()) && composer.accept())
        {
            return;
        }
        if self.cards.has_question_from(id) && !std::mem::replace(&mut composer.is_held_back, true)
        {
            let [answer, send] = [Action::Allow, Action::Open]
                .map(|action| self.keys.name_in(Context::Field, action));
            return self.tell(format!(
                "a question waits: {answer} takes this as the answer, and {send} sends it as a message"
            ));
        }
        let (_, waiting) = composer.recalled.take().unwrap_or_default();
        let message = composer.draft();
        *composer = Composer::default();
        if !waiting.is_empty() {
            composer.set_draft(&UserMessage::new(waiting, message.pastes().to_vec()));
        }
        self.sent.retain(|earlier| earlier.text() != text);
        self.sent.push(message.clone());
        self.inspector.tab = crate::tui::inspector::Tab::Conversation;
        self.send(id, message);
    }

    /// Through the suggestions, else the draft's rows, and past its edge through what was sent.
    pub fn move_in_composer(&mut self, step: isize) {
        let Some(talk) = self.shown_talk().and_then(|id| self.talks.get_mut(&id)) else {
            return;
        };
        let composer = &mut talk.composer;
        if composer.suggestions.is_open() {
            composer.suggestions.step(Move::Rows(step));
        } else if !composer.field.step(step) {
            composer.recall(step, &self.sent);
        }
    }

    pub fn suggest_in_composer(&mut self, has_changed: bool) {
        let Some(before) = self.talk().map(|talk| talk.composer.field.before_cursor()) else {
            return;
        };
        let word = before
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default();
        if word.starts_with('@') {
            self.want_files();
        }
        let (catalog, is_first) = (&self.catalog, word == before);
        let mut candidates: Vec<(String, &str)> = Vec::new();
        match word.chars().next().filter(|_| has_changed) {
            Some('/') if is_first => {
                let skills = catalog
                    .skills
                    .usable()
                    .filter(|skill| !skill.parsed().hidden)
                    .map(|skill| &skill.listing);
                let commands = catalog
                    .prompts
                    .usable()
                    .map(|prompt| &prompt.listing)
                    .chain(skills);
                candidates.extend(
                    commands.map(|each| (format!("/{}", each.name), each.description.as_str())),
                );
                candidates.push(("/call".to_owned(), "TOOL JSON: make a call as the agent"));
            }
            Some('@') => {
                let agents = catalog
                    .agents
                    .usable()
                    .filter(|agent| is_first && !agent.parsed().hidden && !agent.parsed().disabled);

                candidates.extend(agents.map(|agent| {
                    (
                        format!("@{}", agent.name.replace(' ', "-")),
                        agent.description.as_str(),
                    )
                }));
                candidates.extend(
                    self.survey
                        .files
                        .iter()
                        .map(|file| (format!("@{file}"), "")),
                );
            }
            _ if has_changed && before.strip_suffix(word) == Some("/call ") => {
                let custom = catalog.tools.iter().map(|tool| tool.name.as_str());
                candidates.extend(
                    Builtin::ALL
                        .iter()
                        .map(|tool| tool.name())
                        .chain(custom)
                        .map(|name| (name.to_owned(), "")),
                );
            }
            _ => {}
        }
        let suggestions = Suggestions::new(word, &candidates);
        if let Some(talk) = self.talk_mut() {
            talk.composer.suggestions = suggestions;
        }
    }
}
