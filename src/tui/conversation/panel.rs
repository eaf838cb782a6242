//! One session's panel: its state, what it has spent, and its transcript.

use std::time::Duration;

use jiff::Timestamp;

use super::transcript::Transcript;
use crate::protocol::{Activity, Event, Identity, News, Record, SessionId, Status};
use crate::session::Usage;
use crate::text::count;
use crate::tui::rich::paint::*;
use crate::tui::rich::{Span, span};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

#[derive(Default)]
pub struct Panel {
    pub identity: Identity,
    pub parent: Option<SessionId>,
    /// How many earlier children of the run have the same agent.
    pub namesakes: usize,
    /// How many of its requests wait for a person.
    pub asks: usize,
    /// The root's turn in which it last worked.
    pub turn: usize,
    /// Its file has changed since it started.
    pub is_outdated: bool,
    /// It is known only from a journal.
    pub is_stored: bool,
    pub transcript: Transcript,
    pub subtree: Usage,
    own: Usage,
    state: State,
    /// What it is held up by, and until when.
    delay: Option<(String, Option<Timestamp>)>,
    calls: usize,
    /// In the turns that have ended.
    spent: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ready,
    RunningSince(Timestamp),
    Ended(Status),
    /// The program stopped during its turn.
    Interrupted,
}

/// `0:07`, `1:02:03`.
pub fn clock(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!(
            "{}:{:02}:{:02}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ),
    }
}

pub fn end_mark(status: Status) -> Span {
    match status {
        Status::Completed => span("✓", GOOD),
        Status::Cancelled => span("■", WARNING),
        Status::Failed | Status::Timeout | Status::MaxTurns => span("✗", ERROR),
    }
}

pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

impl Panel {
    pub fn new(identity: Identity, parent: Option<SessionId>) -> Self {
        Self {
            identity,
            parent,
            transcript: Transcript::new(parent.is_some()),
            ..Self::default()
        }
    }

    /// `worker`, and for the next of that agent `worker#2`, as in a script.
    pub fn label(&self) -> String {
        format!("{}{}", self.identity.agent, self.number())
    }

    fn number(&self) -> String {
        if self.namesakes == 0 {
            String::new()
        } else {
            format!("#{}", self.namesakes + 1)
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::RunningSince(_))
    }

    pub fn has_completed(&self) -> bool {
        self.state == State::Ended(Status::Completed)
    }

    pub fn apply(&mut self, event: &Event) {
        self.delay = None;
        match &event.news {
            News::Activity(Activity::Waiting(what, wait)) => {
                self.delay = Some((
                    what.clone(),
                    wait.and_then(|wait| event.at.checked_add(wait).ok()),
                ));
            }
            News::Record(Record::TurnStarted) => self.state = State::RunningSince(event.at),
            News::Record(Record::TurnEnded { status, .. }) => {
                if let State::RunningSince(start) = self.state {
                    self.spent += between(start, event.at);
                }
                (self.state, self.asks) = (State::Ended(*status), 0);
            }
            News::Record(Record::ToolCall { .. }) => self.calls += 1,
            News::Record(Record::ApprovalRequested(_)) => self.asks += 1,
            News::Record(Record::ApprovalResolved { .. }) => {
                self.asks = self.asks.saturating_sub(1)
            }
            News::Record(Record::Usage { tokens, cost }) => self.own.add(Usage::of(*tokens, *cost)),
            _ => {}
        }
        self.transcript.apply(&event.news);
    }

    /// For a stored run, in which nothing is running any more.
    pub fn interrupt(&mut self) {
        self.is_stored = true;
        if self.is_running() {
            (self.state, self.asks) = (State::Interrupted, 0);
            self.transcript
                .note("The run stopped here.".to_owned(), WARNING);
        }
    }

    pub fn state_name(&self) -> &'static str {
        match self.state {
            _ if self.asks > 0 => "needs you",
            State::Ready => "ready",
            State::RunningSince(_) => "running",
            State::Ended(status) => status.name(),
            State::Interrupted => "interrupted",
        }
    }

    pub fn mark(&self) -> Span {
        match self.state {
            _ if self.asks > 0 => span("◆", WAITING),
            State::Ready => span("·", MUTED),
            State::RunningSince(start) => span(
                SPINNER[(between(start, Timestamp::now()).as_millis() / 100 % 10) as usize],
                GOOD,
            ),
            State::Ended(status) => end_mark(status),
            State::Interrupted => end_mark(Status::Cancelled),
        }
    }

    /// For its parent's transcript.
    pub fn progress(&self) -> Vec<Span> {
        let paint = if self.is_running() && self.asks == 0 {
            MUTED
        } else {
            self.mark().paint
        };
        let state = self
            .delay
            .as_ref()
            .map_or(self.state_name(), |(what, _)| what);
        let number = (self.namesakes > 0).then(|| span(self.number() + " ", PLAIN));
        number
            .into_iter()
            .chain([
                span(state, paint),
                span(format!("  {}", count(self.calls, "call")), MUTED),
            ])
            .collect()
    }

    /// Its state and its time. While its whole run waits for a person, nothing in it moves.
    pub fn status(&self, is_moving: bool) -> Vec<Span> {
        let is_held = self.is_running() && self.asks == 0 && !is_moving;
        let (mark, now) = (
            if is_held {
                span("◦", MUTED)
            } else {
                self.mark()
            },
            Timestamp::now(),
        );
        let said = match (&self.delay, self.state) {
            _ if self.asks > 0 => self.state_name().to_owned(),
            _ if is_held => "waiting".to_owned(),
            (Some((what, Some(until))), _) => {
                format!("{what} ({} s)", between(now, *until).as_secs_f64().ceil())
            }
            (Some((what, None)), _) => what.clone(),
            (_, State::RunningSince(start)) => clock(self.spent + between(start, now)),
            (_, State::Ended(Status::Completed)) => clock(self.spent),
            _ => self.state_name().to_owned(),
        };
        let paint = if self.asks > 0 { WAITING } else { MUTED };
        let outdated = self.is_outdated.then(|| span(" outdated", WARNING));
        [mark, span(format!(" {said}"), paint)]
            .into_iter()
            .chain(outdated)
            .collect()
    }

    /// Its own tokens and cost, and those with its descendants' where they differ.
    pub fn spending(&self) -> String {
        match (self.own.tokens(), self.subtree.tokens()) {
            (_, 0) => String::new(),
            (own, all) if own == all => self.own.to_string(),
            _ => format!("{} · {} in all", self.own, self.subtree),
        }
    }
}
