//! The input that waits for a session, and whether a turn is there to take it.
//!
//! Input that arrives during a turn is taken before the next model call. Otherwise it starts a
//! turn. Both are kept under one lock, so that nothing is left waiting as a turn ends.

use std::collections::VecDeque;
use std::sync::Mutex;

use tokio_util::sync::CancellationToken;

use crate::protocol::UserMessage;
use crate::sync::Locked;

#[derive(Debug, Clone)]
pub enum Input {
    /// The user's message, in which commands and mentions count.
    User(UserMessage),
    /// The `/command` of the prompt file with whose agent and tools the session was started.
    StartingPrompt(UserMessage),
    /// A task from a model. Its text is never searched for commands or mentions.
    Task(String),
    /// Background for the model, which calls for no reply.
    Context(String),
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Input>,
    /// The token of the turn under way.
    turn: Option<CancellationToken>,
    /// Whether input arrived after that turn was cancelled, and so calls for another.
    arrived_after_cancel: bool,
}

impl Inbox {
    pub fn push(&self, input: Input) {
        let mut state = self.state.locked();
        state.waiting.push_back(input);
        state.arrived_after_cancel = state.is_cancelled();
    }

    /// Adds input that is for the turn under way alone, and so never calls for another.
    pub fn push_for_turn(&self, input: Input) {
        self.state.locked().waiting.push_back(input);
    }

    pub fn pop(&self) -> Option<Input> {
        self.state.locked().waiting.pop_front()
    }

    /// Begins a turn that is cancelled along with `parent`. Returns `None` if one is under way.
    pub fn begin_turn(&self, parent: &CancellationToken) -> Option<CancellationToken> {
        let mut state = self.state.locked();
        if state.turn.is_some() {
            return None;
        }
        Some(state.turn.insert(parent.child_token()).clone())
    }

    pub fn cancel_turn(&self) {
        if let Some(turn) = &self.state.locked().turn {
            turn.cancel();
        }
    }

    /// Ends the turn, and returns whether what is waiting calls for another.
    ///
    /// What the user sent before a cancellation waits for their next message. Any other input
    /// belongs to the cancelled turn, and is dropped.
    pub fn end_turn(&self) -> bool {
        let mut state = self.state.locked();
        let was_cancelled = state.is_cancelled();
        let arrived_after_cancel = std::mem::take(&mut state.arrived_after_cancel);
        state.turn = None;
        if was_cancelled {
            state
                .waiting
                .retain(|input| matches!(input, Input::User(_)));
        }
        !state.waiting.is_empty() && (!was_cancelled || arrived_after_cancel)
    }
}

impl State {
    fn is_cancelled(&self) -> bool {
        self.turn
            .as_ref()
            .is_some_and(CancellationToken::is_cancelled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inbox_in_a_turn() -> Inbox {
        let inbox = Inbox::default();
        assert!(inbox.begin_turn(&CancellationToken::new()).is_some());
        inbox
    }

    fn message() -> Input {
        Input::User(UserMessage::typed("more"))
    }

    #[test]
    fn input_that_a_turn_did_not_take_starts_another() {
        let inbox = inbox_in_a_turn();
        inbox.push(message());
        assert!(inbox.begin_turn(&CancellationToken::new()).is_none());
        assert!(inbox.end_turn());
    }

    #[test]
    fn cancelling_drops_a_task_and_keeps_a_message_for_later() {
        let inbox = inbox_in_a_turn();
        inbox.push(Input::Task("job".to_owned()));
        inbox.push(message());
        inbox.cancel_turn();

        assert!(!inbox.end_turn());
        assert!(matches!(inbox.pop(), Some(Input::User(_))));
    }

    #[test]
    fn a_message_after_cancelling_starts_another_turn() {
        let inbox = inbox_in_a_turn();
        inbox.cancel_turn();
        inbox.push(message());
        assert!(inbox.end_turn());
    }
}
