//! Prints a run as it goes: the root agent's text or JSON to stdout, and progress to stderr.

use std::collections::{HashMap, HashSet};
use std::io::{self, IsTerminal};

use crate::cli::output;
use crate::error::{Error, Result};
use crate::json::EventJson;
use crate::protocol::{Activity, Event, EventKind, ROOT, Record, SessionId};
use crate::run::RunResult;

/// What goes to stdout.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The root agent's replies.
    Text,
    /// The result as one JSON object, at the end.
    Json,
    /// A line of JSON for each event, with no progress on stderr.
    Events,
}

pub struct Printer {
    style: Style,
    /// The agent of each session, for the prefix of progress lines.
    agents: HashMap<SessionId, String>,
    /// The sessions whose agent turns live output off, and their descendants.
    quiet_sessions: HashSet<SessionId>,
    /// Whether the present reply has been printed piece by piece.
    is_streaming: bool,
    /// Whether the last piece left its line unfinished.
    is_mid_line: bool,
    /// The last reply that was printed, so that the final answer is not printed twice.
    last_reply: String,
}

impl Printer {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            agents: HashMap::new(),
            quiet_sessions: HashSet::new(),
            is_streaming: false,
            is_mid_line: false,
            last_reply: String::new(),
        }
    }

    pub fn on_event(&mut self, event: &Event) {
        if self.style == Style::Events {
            print_as_json(event);
            return;
        }
        if let Some(Record::SessionStarted(identity)) = event.record() {
            self.agents.insert(event.session, identity.agent.clone());
            let is_quiet = |session| self.quiet_sessions.contains(&session);
            if identity.quiet || event.parent.is_some_and(is_quiet) {
                self.quiet_sessions.insert(event.session);
            }
        }
        if event.session == ROOT && self.shows_live_output(ROOT) {
            match &event.kind {
                EventKind::Text(text) => self.print_delta(text),
                EventKind::Record(Record::Assistant(reply)) => self.finish_reply(&reply.text),
                _ => {}
            }
        }
        if let Some(line) = self.progress_line(event) {
            let agent = self.agents.get(&event.session).map_or("", String::as_str);
            output::note(format!("[{agent}] {line}"));
        }
    }

    /// Prints what is left once the run has ended: the result or the answer, and any error.
    pub fn finish(self, result: &RunResult) -> Result<()> {
        let answer = &result.summary;
        match self.style {
            Style::Json => output::json(result)?,
            Style::Text if !answer.is_empty() && *answer != self.last_reply => {
                output::content(&format!("{}\n", answer.trim_end()));
            }
            Style::Text | Style::Events => {}
        }
        if let Some(cause) = &result.error {
            output::error(&Error::new(cause));
        }
        Ok(())
    }

    fn shows_live_output(&self, session: SessionId) -> bool {
        self.style == Style::Text && !self.quiet_sessions.contains(&session)
    }

    fn print_delta(&mut self, text: &str) {
        self.is_streaming = true;
        self.is_mid_line = !text.ends_with('\n');
        output::content(text);
    }

    /// Prints a whole reply, or only ends its line if it was streamed.
    fn finish_reply(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        if !self.is_streaming {
            output::content(&format!("{text}\n"));
        } else if self.is_mid_line {
            output::content("\n");
        }
        self.is_streaming = false;
        self.last_reply = text.to_owned();
    }

    fn progress_line(&self, event: &Event) -> Option<String> {
        match &event.kind {
            EventKind::Record(record) if self.is_progress(record, event.session) => {
                crate::run::transcript_line(record)
            }
            EventKind::Activity(Activity::Waiting(reason, Some(delay))) => {
                Some(format!("{reason} in {:.1} s", delay.as_secs_f32()))
            }
            EventKind::Activity(Activity::Waiting(reason, None)) if io::stderr().is_terminal() => {
                Some(reason.clone())
            }
            _ => None,
        }
    }

    fn is_progress(&self, record: &Record, session: SessionId) -> bool {
        match record {
            Record::User { .. } | Record::Assistant(_) => false,
            // `finish` prints the root's error.
            Record::TurnEnded { error: Some(_), .. } => session != ROOT,
            Record::ToolCall { .. } => self.shows_live_output(session),
            Record::ToolResult(outcome) => {
                self.shows_live_output(session) || outcome.denial.is_some()
            }
            _ => true,
        }
    }
}

fn print_as_json(event: &Event) {
    if let Some(json) = EventJson::new(event)
        && let Ok(line) = serde_json::to_string(&json)
    {
        output::content(&(line + "\n"));
    }
}
