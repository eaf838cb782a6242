//! The panel of one session: who it is, its state, what it has spent, and its transcript.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::stopwatch::{Stopwatch, time_between};
use super::transcript::Transcript;
use crate::protocol::{Activity, Event, EventKind, Record, SessionId, SessionInfo, Status};
use crate::run::Usage;
use crate::text::pluralize;
use crate::tui::canvas::{Canvas, inside};
use crate::tui::rich::paint::{ACCENT, ERROR, GOOD, MUTED, PLAIN, Paint, STRONG, WAITING, WARNING};
use crate::tui::rich::{Span, span, spinner, width};

#[derive(Default)]
pub struct Panel {
    identity: SessionInfo,
    parent: Option<SessionId>,
    /// How many earlier children of the run have the same agent.
    earlier_instances: usize,
    /// The root's turn in which the session last ran.
    root_turn: usize,
    state: State,
    /// What the session is waiting for, such as a retry.
    delay: Option<Delay>,
    /// How many of its requests wait for the user.
    pending_approvals: usize,
    /// Whether its agent's file has changed since it started.
    is_outdated: bool,
    /// Whether it is known only from a journal.
    is_stored: bool,
    transcript: Transcript,
    call_count: usize,
    usage: Usage,
    /// The usage of the session and all its descendants.
    total_usage: Usage,
    /// The time in its turns, without that in which it could only wait for the user.
    working_time: Stopwatch,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Ready,
    RunningSince(Timestamp),
    Ended(Status),
    /// The program stopped during the session's turn.
    Interrupted,
}

struct Delay {
    reason: String,
    until: Option<Timestamp>,
}

impl Panel {
    pub fn new(identity: SessionInfo, parent: Option<SessionId>) -> Self {
        Self {
            identity,
            parent,
            transcript: Transcript::new(parent.is_some()),
            ..Self::default()
        }
    }

    pub fn identity(&self) -> &SessionInfo {
        &self.identity
    }

    pub fn parent(&self) -> Option<SessionId> {
        self.parent
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn transcript_mut(&mut self) -> &mut Transcript {
        &mut self.transcript
    }

    /// Returns the root's turn in which the session last ran.
    pub fn root_turn(&self) -> usize {
        self.root_turn
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::RunningSince(_))
    }

    pub fn has_completed(&self) -> bool {
        self.state == State::Ended(Status::Completed)
    }

    pub fn is_cancelled(&self) -> bool {
        self.state == State::Ended(Status::Cancelled)
    }

    /// Returns whether any of the session's requests waits for the user.
    pub fn needs_user(&self) -> bool {
        self.pending_approvals > 0
    }

    /// Returns whether the session is known only from a journal.
    pub fn is_stored(&self) -> bool {
        self.is_stored
    }

    /// Returns `worker`, or `worker#2` for that agent's second session, as in a scenario's script.
    pub fn label(&self) -> String {
        format!("{}{}", self.identity.agent, self.instance_suffix())
    }

    /// Records that the session has started, or has been resumed.
    pub fn start(&mut self, identity: SessionInfo, earlier_instances: usize) {
        self.identity = identity;
        self.earlier_instances = earlier_instances;
        self.is_outdated = false;
        self.is_stored = false;
    }

    pub fn set_root_turn(&mut self, turn: usize) {
        self.root_turn = turn;
    }

    /// Starts or stops the clock. It only runs during a turn.
    pub fn set_working(&mut self, is_working: bool, now: Timestamp) {
        let is_working = is_working && self.is_running();
        self.working_time.set_running(is_working, now);
    }

    /// Counts usage by the session itself or by one of its descendants.
    pub fn add_to_total_usage(&mut self, usage: Usage) {
        self.total_usage.add(usage);
    }

    /// Notes that the agent's file has changed. That matters only if the session has started.
    pub fn mark_outdated(&mut self) {
        if !self.identity.chain.is_empty() {
            self.is_outdated = true;
        }
    }

    /// Notes that the events so far came from a journal, so that nothing is running any more.
    pub fn mark_stored(&mut self) {
        self.is_stored = true;
        if self.is_running() {
            self.state = State::Interrupted;
            self.working_time.interrupt();
            self.pending_approvals = 0;
            self.transcript.add_note("The run stopped here.", WARNING);
        }
    }

    pub fn apply(&mut self, event: &Event) {
        self.delay = None;
        match &event.kind {
            EventKind::Activity(Activity::Waiting(reason, wait)) => {
                self.delay = Some(Delay {
                    reason: reason.clone(),
                    until: wait.and_then(|wait| event.at.checked_add(wait).ok()),
                });
            }
            EventKind::Record(Record::TurnStarted) => self.state = State::RunningSince(event.at),
            EventKind::Record(Record::TurnEnded { status, .. }) => {
                self.state = State::Ended(*status);
                self.pending_approvals = 0;
            }
            EventKind::Record(Record::ModelChanged { model }) => {
                self.identity.model = Some(model.clone());
            }
            EventKind::Record(Record::ToolCall { .. }) => self.call_count += 1,
            EventKind::Record(Record::ApprovalRequested(_)) => self.pending_approvals += 1,
            EventKind::Record(Record::ApprovalResolved { .. }) => {
                self.pending_approvals = self.pending_approvals.saturating_sub(1);
            }
            EventKind::Record(Record::Usage { tokens, cost }) => {
                self.usage.add(Usage::of(*tokens, *cost));
            }
            _ => {}
        }
        self.transcript.apply(&event.kind);
    }

    /// Returns the one character that stands for the session's state.
    pub fn mark(&self) -> Span {
        if self.needs_user() {
            return span("◆", WAITING);
        }
        match self.state {
            State::Ready => span("·", MUTED),
            State::RunningSince(start) => spinner(time_between(start, Timestamp::now())),
            State::Ended(status) => status_mark(status),
            State::Interrupted => status_mark(Status::Cancelled),
        }
    }

    /// Describes the session's progress, for its parent's transcript.
    pub fn progress(&self) -> Vec<Span> {
        let paint = if self.is_running() && !self.needs_user() {
            MUTED
        } else {
            self.mark().paint
        };
        let state = match &self.delay {
            Some(delay) => &delay.reason,
            None => self.state_name(),
        };
        let mut spans = Vec::new();
        if self.earlier_instances > 0 {
            spans.push(span(self.instance_suffix() + " ", PLAIN));
        }
        spans.push(span(state, paint));
        spans.push(span(
            format!("  {}", pluralize(self.call_count, "call")),
            MUTED,
        ));
        spans
    }

    /// Describes the session's state and time. While the whole run waits for the user,
    /// `is_run_active` is false, and nothing here moves, so that the screen needs no redrawing.
    pub fn status(&self, is_run_active: bool) -> Vec<Span> {
        let mut spans = if self.needs_user() {
            vec![self.mark(), span(" needs you", WAITING)]
        } else if self.is_running() && !is_run_active {
            vec![span("◦", MUTED), span(" waiting", MUTED)]
        } else {
            vec![self.mark(), span(format!(" {}", self.activity()), MUTED)]
        };
        if self.is_outdated {
            spans.push(span(" outdated", WARNING));
        }
        spans
    }

    /// Describes the session's tokens and cost, and the total with its descendants if that is more.
    pub fn usage_summary(&self) -> String {
        if self.total_usage.tokens() == 0 {
            String::new()
        } else if self.total_usage.tokens() == self.usage.tokens() {
            self.usage.to_string()
        } else {
            format!("{} · {} in all", self.usage, self.total_usage)
        }
    }

    pub fn frame_paint(&self) -> Paint {
        if self.needs_user() { WAITING } else { PLAIN }
    }

    /// Draws the session as a side panel. In an area of one row, that is only its title.
    pub fn draw(&self, frame: Rect, is_focused: bool, is_run_active: bool, canvas: &mut Canvas) {
        // The chain runs from the root to this session. Neither end counts as a caller here.
        let chain = &self.identity.chain;
        let callers = chain.get(1..chain.len().saturating_sub(1));
        let callers = callers.unwrap_or_default();

        let mut title = Vec::new();
        for caller in callers {
            title.push(span(format!("{caller} › "), MUTED));
        }
        let name_paint = if is_focused { ACCENT } else { STRONG };
        title.push(span(format!("{} ", self.label()), name_paint));
        title.extend(self.status(is_run_active));
        if !callers.is_empty() && width(&title) + 4 > frame.width.into() {
            title.splice(..callers.len(), [span("… › ", MUTED)]);
        }

        canvas.frame(frame, is_focused, self.frame_paint());
        canvas.title(frame, &title, &[span(self.usage_summary(), MUTED)]);
        if frame.height > 2 {
            let scroll_note = self.transcript.pager().draw(inside(frame), canvas);
            canvas.footer(frame, &[], &scroll_note);
        }
    }

    fn instance_suffix(&self) -> String {
        match self.earlier_instances {
            0 => String::new(),
            earlier => format!("#{}", earlier + 1),
        }
    }

    fn state_name(&self) -> &'static str {
        if self.needs_user() {
            return "needs you";
        }
        match self.state {
            State::Ready => "ready",
            State::RunningSince(_) => "running",
            State::Ended(status) => status.name(),
            State::Interrupted => "interrupted",
        }
    }

    /// Returns the delay if there is one, else the working time, else the name of the state.
    fn activity(&self) -> String {
        let now = Timestamp::now();
        if let Some(Delay { reason, until }) = &self.delay {
            let Some(until) = until else {
                return reason.clone();
            };
            let seconds = time_between(now, *until).as_secs_f64().ceil();
            return format!("{reason} ({seconds} s)");
        }
        match self.state {
            State::RunningSince(_) | State::Ended(Status::Completed) => {
                format_clock(self.working_time.elapsed(now))
            }
            _ => self.state_name().to_owned(),
        }
    }
}

/// Returns the one character that stands for how a turn ended.
pub fn status_mark(status: Status) -> Span {
    match status {
        Status::Completed => span("✓", GOOD),
        Status::Cancelled => span("■", WARNING),
        Status::Failed | Status::Timeout | Status::MaxTurns => span("✗", ERROR),
    }
}

/// Formats a duration as `0:07` or `1:02:03`.
fn format_clock(time: Duration) -> String {
    let hours = time.as_secs() / 3600;
    let minutes = time.as_secs() / 60 % 60;
    let seconds = time.as_secs() % 60;
    if hours == 0 {
        format!("{minutes}:{seconds:02}")
    } else {
        format!("{hours}:{minutes:02}:{seconds:02}")
    }
}
