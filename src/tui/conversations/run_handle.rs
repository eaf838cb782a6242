//! A conversation's run through its life: started by the first message, given commands, given up
//! when the conversation is left, and resumed by the next message. Nothing here is drawn.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::{Connection, interactive_options};
use super::undo::RunFolder;
use crate::backend::Options;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::protocol::{Command, Event, ROOT, SessionId, UserMessage};
use crate::scenario::{RunMode, Scenario, ScenarioRun};
use crate::timer;
use crate::tui::outbox::Outbox;
use crate::tui::request::{Io, PlayedScenario};
use crate::tui::shared::Shared;
use crate::tui::subject::Subject;

pub struct RunHandle {
    connection: Connection,
    /// The options with which the first message starts the run.
    options: Options,
    /// The run's id, once it has started.
    id: Option<String>,
    /// The folder in which the run is stored, once it has started.
    folder: PathBuf,
    /// Cancels a scenario's timeout when it is dropped.
    timeout: Option<DropGuard>,
}

pub enum Message {
    Started(Result<Connection>),
    /// The run may have new events.
    EventsArrived,
    /// The scenario's expectations have been checked.
    Judged(Box<PlayedScenario>),
    /// A job ended and left nothing to do.
    Done,
}

impl RunHandle {
    pub fn new(options: Options) -> Self {
        Self {
            connection: Connection::Idle,
            options,
            id: None,
            folder: PathBuf::new(),
            timeout: None,
        }
    }

    /// Creates a handle whose first message resumes a stored run.
    pub fn of_stored(id: String, folder: PathBuf) -> Self {
        let options = Options {
            resume: Some(id.clone()),
            ..interactive_options()
        };
        Self {
            id: Some(id),
            folder,
            ..Self::new(options)
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn run_folder(&self) -> RunFolder {
        RunFolder {
            path: self.folder.clone(),
            is_closed: matches!(self.connection, Connection::Idle),
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.connection, Connection::Starting { .. })
    }

    pub fn is_connected(&self) -> bool {
        self.connection.run().is_some()
    }

    pub fn has_timeout(&self) -> bool {
        self.timeout.is_some()
    }

    /// Returns the snapshot with which the run started, if it is live in the user's project.
    pub fn first_snapshot(&self) -> Option<Arc<Catalog>> {
        match &self.connection {
            Connection::Live(run) => Some(run.initial_catalog()),
            _ => None,
        }
    }

    /// Starts a scenario as the run.
    pub fn play(
        &mut self,
        scenario: Scenario,
        mode: RunMode,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        self.connection = Connection::starting(UserMessage::default());
        let engine = shared.engine.clone();
        // Setting up a scenario reads every definition. On the async worker, that would hold up
        // the runs that are streaming.
        let runtime = tokio::runtime::Handle::current();
        out.spawn_blocking(move || {
            let started = runtime.block_on(ScenarioRun::start(&scenario, &engine, &mode));
            Message::Started(started.map(|run| Connection::Scenario(Arc::new(run))))
        });
    }

    /// Sends a message to a session. If there is no run, the message starts one of `subject`.
    pub fn send(
        &mut self,
        session: SessionId,
        message: UserMessage,
        subject: &Subject,
        shared: &Shared,
        out: &mut Outbox<Message>,
    ) {
        match &mut self.connection {
            Connection::Idle => {
                self.connection = Connection::starting(message.clone());
                let engine = shared.engine.clone();
                let subject = subject.clone();
                let mut options = self.options.clone();
                // A resumed run stays where it was.
                if options.resume.is_none() {
                    options.host = shared.place.or(options.host);
                }
                out.spawn_blocking(move || {
                    Message::Started(Connection::start(&engine, &subject, options, &message))
                });
            }
            Connection::Starting { later, .. } => later.push(message),
            Connection::Live(_) | Connection::Scenario(_) => {
                self.command(Command::Send { session, message }, out);
            }
        }
    }

    /// Sends a command to the run, if there is one.
    pub fn command<M: Send + 'static>(&self, command: Command, out: &mut Outbox<M>) {
        if let Some(run) = self.connection.run() {
            out.io(Io::Command(run.clone(), command));
        }
    }

    /// Takes over the run that has started, and sends it the messages that were typed meanwhile.
    pub fn connect(&mut self, connection: Connection, out: &mut Outbox<Message>) {
        if let Some(run) = connection.run() {
            self.id = Some(run.id.clone());
            self.folder = run.folder().to_owned();
        }
        let previous = std::mem::replace(&mut self.connection, connection);
        if let Connection::Starting { later, .. } = previous {
            for message in later {
                let session = ROOT;
                self.command(Command::Send { session, message }, out);
            }
        }
    }

    /// Notes that the run did not start, and returns the messages that it never got.
    pub fn abandon_start(&mut self) -> Vec<UserMessage> {
        match std::mem::replace(&mut self.connection, Connection::Idle) {
            Connection::Starting { first, later } => std::iter::once(first).chain(later).collect(),
            _ => Vec::new(),
        }
    }

    /// Gives up the connection to a live run, for the caller to close. The next message resumes it.
    pub fn disconnect(&mut self) -> Option<Connection> {
        if !matches!(self.connection, Connection::Live(_)) {
            return None;
        }
        self.options.resume.clone_from(&self.id);
        self.options.context = None;
        Some(std::mem::replace(&mut self.connection, Connection::Idle))
    }

    /// Returns a future that ends the run.
    pub fn close(&self) -> impl Future<Output = ()> + use<> {
        self.connection.clone().close()
    }

    pub fn take_events(&self) -> Vec<Event> {
        match self.connection.run() {
            Some(run) => run.take_events(),
            None => Vec::new(),
        }
    }

    pub fn wait_for_events(&self, out: &mut Outbox<Message>) {
        let Some(run) = self.connection.run().cloned() else {
            return;
        };
        out.spawn(async move {
            if run.wait_for_events().await {
                Message::EventsArrived
            } else {
                Message::Done
            }
        });
    }

    /// Ends a scenario's run once its time is up, unless [`Self::cancel_timeout`] comes first.
    pub fn start_timeout(&mut self, out: &mut Outbox<Message>) {
        let Connection::Scenario(scenario_run) = &self.connection else {
            return;
        };
        let limit = scenario_run.scenario.timeout;
        let run = scenario_run.run.clone();
        let cancel = CancellationToken::new();
        self.timeout = Some(cancel.clone().drop_guard());
        out.spawn(async move {
            let elapsed = cancel.run_until_cancelled(timer::sleep(limit)).await;
            if elapsed.is_some() {
                run.time_out();
            }
            Message::Done
        });
    }

    pub fn cancel_timeout(&mut self) {
        self.timeout = None;
    }

    /// Checks the scenario at `path` against the run's events, or starts its next turn.
    pub fn judge(&self, path: PathBuf, events: Vec<Event>, out: &mut Outbox<Message>) {
        let Connection::Scenario(scenario_run) = &self.connection else {
            return;
        };
        let scenario_run = scenario_run.clone();
        out.spawn(async move {
            if scenario_run.start_next_turn(&events).await {
                return Message::Done;
            }
            let trial = scenario_run.judge(&events).await;
            Message::Judged(Box::new(PlayedScenario {
                path,
                digest: scenario_run.scenario.digest.clone(),
                played: scenario_run.played(trial, events),
            }))
        });
    }
}
