//! The one stream of a run's events. Each goes to the front end, and each record to the journal.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::Mutex;

use super::event_queue::EventQueue;
use super::redact::Redactor;
use crate::protocol::{CallId, Event, EventKind, Level, Record};
use crate::store::journal::Journal;
use crate::sync::Locked;

/// The events of all sessions of a run. Sessions write to it through a `SessionLog`.
#[derive(Default)]
pub struct EventLog {
    /// `None` in a run that is not stored, and after the run has closed.
    journal: Mutex<Option<JournalFile>>,
    queue: EventQueue,
    redactor: Redactor,
    warnings_given: Mutex<HashSet<String>>,
    call_ids: Mutex<HashSet<CallId>>,
}

struct JournalFile {
    folder: PathBuf,
    /// A run whose journal could not be created goes on, but without side effects.
    writer: io::Result<Journal>,
}

/// The error of a record that did not reach the journal. The user has been warned of it.
#[derive(Debug)]
pub struct NotJournalled;

impl EventLog {
    /// Starts a log that continues after the events of a resumed run.
    pub fn after(past: &[Event]) -> Self {
        let mut call_ids = HashSet::new();
        for event in past {
            if let Some(Record::ToolCall { call, .. }) = event.record() {
                call_ids.insert(call.clone());
            }
        }
        Self {
            call_ids: Mutex::new(call_ids),
            ..Self::default()
        }
    }

    /// Writes all later records to the journal of the run in `folder`.
    pub fn open_journal(&self, folder: PathBuf, writer: io::Result<Journal>) {
        *self.journal.locked() = Some(JournalFile { folder, writer });
    }

    /// Closes the journal, which releases the run's lock.
    pub fn close_journal(&self) {
        self.journal.locked().take();
    }

    pub fn queue(&self) -> &EventQueue {
        &self.queue
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// Passes on an event that is already redacted.
    pub fn publish(&self, event: Event) -> Result<(), NotJournalled> {
        // The lock is held to the end, so that the front end and the journal see one order.
        let mut journal = self.journal.locked();
        let written = match (&mut *journal, event.record()) {
            (Some(journal), Some(record)) => journal.write(&event, record),
            _ => Ok(()),
        };
        let Err(text) = written else {
            self.queue.push(event);
            return Ok(());
        };
        let is_new = self.is_new_warning(&text);
        let warning = Event {
            kind: EventKind::Record(Record::Notice {
                level: Level::Warning,
                text,
            }),
            ..event
        };
        self.queue.push(event);
        if is_new {
            self.queue.push(warning);
        }
        Err(NotJournalled)
    }

    /// Remembers a warning, and returns whether this is its first time in the run.
    pub fn is_new_warning(&self, text: &str) -> bool {
        self.warnings_given.locked().insert(text.to_owned())
    }

    /// Returns an id that no other call of the run has: `preferred` if that is free.
    pub fn new_call_id(&self, preferred: Option<&str>) -> CallId {
        let mut used = self.call_ids.locked();
        let mut id = preferred.map_or_else(CallId::random, CallId::from);
        while !used.insert(id.clone()) {
            id = CallId::random();
        }
        id
    }
}

impl JournalFile {
    /// Appends a record, or fails with the warning for the user.
    fn write(&mut self, event: &Event, record: &Record) -> Result<(), String> {
        let cause = match &mut self.writer {
            Ok(journal) => match journal.write(event, record) {
                Ok(()) => return Ok(()),
                Err(error) => error.to_string(),
            },
            Err(error) => error.to_string(),
        };
        Err(format!(
            "the journal in {} cannot be written: {cause}. Calls with side effects are refused \
             until it can",
            self.folder.display()
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::ROOT;

    fn turn_started() -> Event {
        Event {
            session: ROOT,
            parent: None,
            at: jiff::Timestamp::UNIX_EPOCH,
            kind: EventKind::Record(Record::TurnStarted),
        }
    }

    #[test]
    fn a_providers_id_is_used_only_once() {
        let log = EventLog::default();
        assert_eq!(log.new_call_id(Some("call_0")), CallId::from("call_0"));
        assert_ne!(log.new_call_id(Some("call_0")), CallId::from("call_0"));
    }

    #[test]
    fn a_journal_that_cannot_be_written_loses_no_event_and_warns_once() {
        let log = EventLog::default();
        log.open_journal("/runs/1".into(), Err(io::Error::other("disk full")));

        assert!(log.publish(turn_started()).is_err());
        assert!(log.publish(turn_started()).is_err());

        let events = log.queue().take();
        assert_eq!(events.len(), 3);
        assert!(matches!(
            events[1].record(),
            Some(Record::Notice { text, .. }) if text.contains("disk full")
        ));
    }
}
