//! One session's way into the run's event log. Everything that passes through it is redacted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::event_log::{EventLog, NotJournalled};
use super::log_file::LogFile;
use super::redact::StreamRedactor;
use crate::protocol::{Activity, CallId, Event, EventKind, Level, Record, SessionId};
use crate::sync::Locked;

pub struct SessionLog {
    events: Arc<EventLog>,
    session: SessionId,
    parent: Option<SessionId>,
    /// A second copy of the records, for agents that ask for one.
    file: Option<LogFile>,
    /// The stream that had the latest delta, and what is held back of it.
    stream: Mutex<Option<(Stream, StreamRedactor)>>,
}

/// A text that arrives in deltas.
#[derive(Clone, PartialEq)]
enum Stream {
    Text,
    Thinking,
    Output(CallId),
}

impl SessionLog {
    pub fn new(
        events: Arc<EventLog>,
        session: SessionId,
        parent: Option<SessionId>,
        file: Option<LogFile>,
    ) -> Self {
        Self {
            events,
            session,
            parent,
            file,
            stream: Mutex::default(),
        }
    }

    pub fn session(&self) -> SessionId {
        self.session
    }

    pub fn parent(&self) -> Option<SessionId> {
        self.parent
    }

    /// Emits a record. If the journal cannot take it, the user is warned and the run goes on.
    pub fn record(&self, record: Record) {
        self.record_with(record, |_| {});
    }

    /// Emits a record, after showing `inspect` the redacted form in which it is stored.
    pub fn record_with(&self, record: Record, inspect: impl FnOnce(&Record)) {
        let record = self.events.redactor().redact_record(record);
        inspect(&record);
        _ = self.publish_record(record);
    }

    /// Emits a record that must be in the journal before the caller goes on.
    pub fn try_record(&self, record: Record) -> Result<(), NotJournalled> {
        self.publish_record(self.events.redactor().redact_record(record))
    }

    pub fn info(&self, text: impl Into<String>) {
        self.notice(Level::Info, text.into());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.notice(Level::Warning, text.into());
    }

    /// Gives a warning once in a run, however many sessions it holds for.
    pub fn warn_once(&self, text: String) {
        if self.is_new_warning(&text) {
            self.warn(text);
        }
    }

    /// Remembers a warning, and returns whether this is its first time in the run.
    pub fn is_new_warning(&self, text: &str) -> bool {
        self.events.is_new_warning(text)
    }

    /// Emits the next piece of the model's reply.
    pub fn text_delta(&self, text: &str) {
        self.delta(Stream::Text, text);
    }

    pub fn thinking_delta(&self, text: &str) {
        self.delta(Stream::Thinking, text);
    }

    /// Emits the next piece of a running call's output.
    pub fn output_delta(&self, call: &CallId, text: &str) {
        self.delta(Stream::Output(call.clone()), text);
    }

    /// Says what the session is waiting for, and for how long if that is known.
    pub fn waiting(&self, what: impl Into<String>, duration: Option<Duration>) {
        let what = self.redact(&what.into());
        self.emit(EventKind::Activity(Activity::Waiting(what, duration)));
    }

    /// Says that the session has stopped waiting.
    pub fn working(&self) {
        self.emit(EventKind::Activity(Activity::Working));
    }

    pub fn redact(&self, text: &str) -> String {
        self.events.redactor().redact(text)
    }

    fn notice(&self, level: Level, text: String) {
        self.record(Record::Notice { level, text });
    }

    fn publish_record(&self, record: Record) -> Result<(), NotJournalled> {
        let ends_stream = matches!(
            record,
            Record::Assistant(_) | Record::ToolResult(_) | Record::TurnEnded { .. }
        );
        if ends_stream {
            self.end_stream(self.stream.locked().take());
        }
        let event = self.event(EventKind::Record(record));
        if let Some(file) = &self.file
            && let Err(warning) = file.append(&event)
        {
            self.warn_once(warning);
        }
        self.events.publish(event)
    }

    fn delta(&self, stream: Stream, text: &str) {
        // Some servers send an empty piece of one stream with each piece of another.
        if text.is_empty() {
            return;
        }
        let mut current = self.stream.locked();
        self.end_stream(current.take_if(|(previous, _)| *previous != stream));
        let (stream, redactor) = current.get_or_insert((stream, StreamRedactor::default()));
        self.emit_delta(stream, redactor.push(text, self.events.redactor()));
    }

    fn end_stream(&self, ended: Option<(Stream, StreamRedactor)>) {
        if let Some((stream, redactor)) = ended {
            self.emit_delta(&stream, redactor.finish());
        }
    }

    fn emit_delta(&self, stream: &Stream, text: String) {
        if text.is_empty() {
            return;
        }
        self.emit(match stream {
            Stream::Text => EventKind::Text(text),
            Stream::Thinking => EventKind::Thinking(text),
            Stream::Output(call) => EventKind::Output {
                call: call.clone(),
                text,
            },
        });
    }

    /// Emits an event that is not journalled.
    fn emit(&self, kind: EventKind) {
        self.events.queue().push(self.event(kind));
    }

    fn event(&self, kind: EventKind) -> Event {
        Event {
            session: self.session,
            parent: self.parent,
            at: jiff::Timestamp::now(),
            kind,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::model::Secret;
    use crate::protocol::{AssistantMessage, ROOT};

    #[test]
    fn text_that_was_held_back_comes_before_the_record_that_ends_it() {
        let events = Arc::new(EventLog::default());
        events
            .redactor()
            .add(&Secret("sk-test-0123456789".to_owned()));
        let log = SessionLog::new(events.clone(), ROOT, None, None);

        log.text_delta("It is sk-test-01");
        log.thinking_delta("");
        log.text_delta("23456789, not sk-");
        log.record(Record::Assistant(AssistantMessage::default()));

        let emitted = events.queue().take();
        assert_eq!(
            emitted[0].kind,
            EventKind::Text("It is [key], not sk-".to_owned())
        );
        assert_eq!(emitted.len(), 2);
    }
}
