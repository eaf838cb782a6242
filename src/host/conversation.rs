//! The task that serves a run in a host: it obeys the front end's commands, passes the host's events
//! to their sessions, and decides when a turn has ended.

use std::collections::VecDeque;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::driver::{Channel, Facts};
use super::event::{ChildId, HostEvent, HostEventKind, Question, Reply};
use super::questions::{Answered, Questions};
use super::sessions::Sessions;
use super::starter::Starter;
use crate::error::{Error, Result};
use crate::protocol::{Command, ROOT, Record, SessionId, Status, UserMessage};
use crate::run::{RunContext, Worker};
use crate::text::wrap_in_tag;
use crate::timer::{self, Stopwatch};

/// How long a host gets to stop a turn, before it is killed. The next message starts it again.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Conversation {
    run: Arc<RunContext>,
    worker: Worker,
    starter: Starter,
    sessions: Sessions,
    questions: Questions,
    /// `None` until the first message, and after the host has stopped.
    channel: Option<Box<dyn Channel>>,
    /// The messages that wait for a turn of their own.
    inbox: VecDeque<UserMessage>,
    /// What goes before the first message.
    context: Option<String>,
    turn: Option<Turn>,
}

/// A turn of the run, which lasts until the root and all children are idle.
#[derive(Default)]
struct Turn {
    /// The root's status and error, while it is idle.
    ending: Option<(Status, Option<String>)>,
    /// The time since the turn was cancelled.
    stopping: Option<Stopwatch>,
}

/// Fails on a message that a host cannot take.
pub fn check_message(text: &str, facts: &Facts) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::new("the message is empty"));
    }
    if text.starts_with('!') || text.split_whitespace().next() == Some("/call") {
        let message = format!("a call cannot be made by hand in {}", facts.title());
        return Err(Error::new(message).hint("ask the agent to make it"));
    }
    Ok(())
}

impl Conversation {
    pub fn new(
        run: Arc<RunContext>,
        worker: Worker,
        starter: Starter,
        sessions: Sessions,
        questions: Questions,
    ) -> Self {
        Self {
            run,
            worker,
            starter,
            sessions,
            questions,
            channel: None,
            inbox: VecDeque::new(),
            context: None,
            turn: None,
        }
    }

    /// Serves the run until it is closed.
    pub async fn serve(mut self, context: Option<String>, first: UserMessage) {
        self.context = context.filter(|text| !text.trim().is_empty());
        self.send(first).await;
        let mut is_open = true;
        while is_open || self.turn.is_some() {
            if self.turn.is_none()
                && !self.run.closing().is_cancelled()
                && let Some(message) = self.inbox.pop_front()
            {
                self.send(message).await;
                continue;
            }
            let stopping = self.turn.as_mut().and_then(|turn| turn.stopping.as_mut());
            tokio::select! {
                biased;
                () = timer::until(stopping, STOP_TIMEOUT) => self.lose_host(None).await,
                command = self.worker.next_command(), if is_open => match command {
                    Some(command) => self.obey(command),
                    None => {
                        is_open = false;
                        self.cancel(ROOT);
                    }
                },
                answered = self.questions.next_answer() => self.reply(answered).await,
                events = next_events(&mut self.channel) => match events {
                    Ok(events) => self.apply_all(events).await,
                    Err(error) => self.lose_host(Some(error)).await,
                },
            }
        }
        if let Some(channel) = self.channel.take() {
            channel.close().await;
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Send { session, message } if session == ROOT => self.inbox.push_back(message),
            Command::Send { session, .. } => {
                let title = self.starter.facts().title();
                let cause = format!("{title} takes messages only for the main agent");
                self.sessions.refuse_message(session, cause);
            }
            Command::Answer { request, answer } => self.run.approvals().answer(request, answer),
            Command::Cancel { session } => self.cancel(session),
        }
    }

    /// Starts a turn with a message of the user's.
    async fn send(&mut self, message: UserMessage) {
        self.begin_turn();
        let mut text = message.text().to_owned();
        if let Err(error) = check_message(&text, self.starter.facts()) {
            return self.fail_turn(&error).await;
        }
        let log = self.sessions.root().log().clone();
        if let Some(context) = self.context.take() {
            // The message stays first, since the host looks there for a `/command`.
            text = format!("{text}\n\n{}", wrap_in_tag("context", None, &context));
            log.record(Record::ContextGiven { text: context });
        }
        log.record(Record::User {
            text: text.clone(),
            typed: Some(message.text().to_owned()),
        });
        match self.prepare().await {
            Ok(Some(mut channel)) => {
                channel.send(&text);
                self.channel = Some(channel);
            }
            Ok(None) => self.end_turn(self.cancelled_status(), None).await,
            Err(error) => self.fail_turn(&error).await,
        }
    }

    /// Returns the channel once the host runs and the project has a snapshot, or `None` if the turn
    /// is cancelled first. Commands are obeyed meanwhile, as the user may be asked for trust.
    async fn prepare(&mut self) -> Result<Option<Box<dyn Channel>>> {
        let cancel = self.run.closing().child_token();
        let root = self.sessions.root();
        let mut preparing = pin!(async {
            let library = self.run.library();
            if self.channel.is_some()
                && !self.starter.is_still_trusted(library).await
                && let Some(channel) = self.channel.take()
            {
                channel.close().await;
            }
            let channel = match self.channel.take() {
                Some(channel) => Some(channel),
                None => {
                    let connected = self.starter.connect(root, library, &cancel).await;
                    if let Err(error) = &connected {
                        self.run.set_start_error(error.clone());
                    }
                    connected?
                }
            };
            // A host does not wait before every command, so the snapshot cannot wait for one.
            let snapshot = self.run.snapshot().take(root.log());
            cancel.run_until_cancelled(snapshot).await;
            if cancel.is_cancelled() {
                self.channel = channel;
                return Ok(None);
            }
            Ok(channel)
        });
        loop {
            tokio::select! {
                prepared = &mut preparing => return prepared,
                Some(command) = self.worker.next_command() => match command {
                    Command::Send { message, .. } => self.inbox.push_back(message),
                    Command::Cancel { .. } => cancel.cancel(),
                    Command::Answer { request, answer } => {
                        self.run.approvals().answer(request, answer);
                    }
                },
            }
        }
    }

    fn cancel(&mut self, session: SessionId) {
        let (Some(turn), Some(channel)) = (&mut self.turn, &mut self.channel) else {
            return;
        };
        if turn.stopping.is_some() {
            return;
        }
        for child in self.sessions.working_from(session) {
            channel.interrupt(Some(&child));
            self.questions.cancel_of(Some(&child));
        }
        if session == ROOT {
            channel.interrupt(None);
            self.questions.cancel_all();
            turn.stopping = Some(Stopwatch::start());
        }
    }

    async fn apply_all(&mut self, events: Vec<HostEvent>) {
        for event in events {
            self.apply(event).await;
        }
        if !self.sessions.has_working_child()
            && let Some(turn) = &mut self.turn
            && let Some((status, error)) = turn.ending.take()
        {
            self.end_turn(status, error).await;
        }
    }

    async fn apply(&mut self, HostEvent { child, kind }: HostEvent) {
        match kind {
            HostEventKind::Working => self.on_working(child.as_ref()).await,
            HostEventKind::Question(question) => self.ask(child, question).await,
            HostEventKind::QuestionWithdrawn(id) => self.questions.withdraw(&id),
            HostEventKind::Usage { .. } | HostEventKind::Notice(..) => {
                self.sessions.apply(child.as_ref(), kind).await;
            }
            // What is left of a turn that was stopped.
            _ if self.turn.is_none() => {}
            HostEventKind::ChildStarted(start) => {
                self.interrupt_if_stopping(Some(&start.id));
                self.sessions.start_child(child.as_ref(), start);
            }
            HostEventKind::Idle { status, error } => self.on_idle(child, status, error).await,
            kind => self.sessions.apply(child.as_ref(), kind).await,
        }
    }

    /// A session works without a message, as when a command in the background has ended.
    async fn on_working(&mut self, child: Option<&ChildId>) {
        if self.turn.is_none() {
            self.begin_turn();
            if let Some(turn) = &mut self.turn {
                turn.ending = Some((Status::Completed, None));
            }
            let log = self.sessions.root().log().clone();
            self.run.snapshot().take(&log).await;
        }
        match (child, &mut self.turn) {
            (Some(child), _) => self.sessions.wake_child(child),
            (None, Some(turn)) => turn.ending = None,
            (None, None) => {}
        }
        self.interrupt_if_stopping(child);
    }

    async fn on_idle(&mut self, child: Option<ChildId>, status: Status, error: Option<String>) {
        self.questions.cancel_of(child.as_ref());
        self.settle_cancelled().await;
        if let Some(child) = child {
            self.sessions.end_child(&child, status, error).await;
        } else if let Some(turn) = &mut self.turn {
            turn.ending = Some((status, error));
            self.sessions.apply(None, HostEventKind::ReplyEnded).await;
        }
    }

    async fn ask(&mut self, child: Option<ChildId>, question: Question) {
        if self.turn.is_none() || self.is_stopping() {
            if let Some(channel) = &mut self.channel {
                channel.answer(&question.id, Reply::Deny("the turn was cancelled".into()));
            }
            return;
        }
        let session = self.sessions.for_call(child.as_ref());
        let call = session.note_question(&question.kind).await;
        self.questions.ask(question, child, call, session);
    }

    async fn reply(&mut self, answered: Answered) {
        let session = self.sessions.for_call(answered.child.as_ref());
        for call in &answered.calls {
            session.note_decision(call, &answered.decision).await;
        }
        if let (Some(id), Some(channel)) = (&answered.id, &mut self.channel) {
            channel.answer(id, answered.decision.into_reply());
        }
    }

    /// Waits until each cancelled question is recorded as such, which takes no answer.
    async fn settle_cancelled(&mut self) {
        while self.questions.has_cancelled() {
            let answered = self.questions.next_answer().await;
            self.reply(answered).await;
        }
    }

    /// Kills what is left of a host that has died with `error`, or that does not stop.
    async fn lose_host(&mut self, error: Option<Error>) {
        self.channel = None;
        match error {
            Some(error) if self.turn.is_some() => self.fail_turn(&error).await,
            Some(error) => self.sessions.root().log().warn(error.message_with_hint()),
            None => self.end_turn(Status::Cancelled, None).await,
        }
    }

    fn begin_turn(&mut self) {
        self.turn = Some(Turn::default());
        self.sessions.root().log().record(Record::TurnStarted);
    }

    async fn fail_turn(&mut self, error: &Error) {
        let cause = error.message_with_hint();
        self.end_turn(Status::Failed, Some(cause)).await;
    }

    async fn end_turn(&mut self, mut status: Status, mut error: Option<String>) {
        if self.is_stopping() {
            status = self.cancelled_status();
            error = None;
        }
        self.turn = None;
        self.questions.cancel_all();
        self.settle_cancelled().await;
        self.sessions.end_all(status).await;
        let log = self.sessions.root().log().clone();
        self.run.snapshot().finish(&log).await;
        log.record(Record::TurnEnded { status, error });
    }

    fn interrupt_if_stopping(&mut self, child: Option<&ChildId>) {
        if self.is_stopping()
            && let Some(channel) = &mut self.channel
        {
            channel.interrupt(child);
        }
    }

    fn is_stopping(&self) -> bool {
        let turn = self.turn.as_ref();
        turn.is_some_and(|turn| turn.stopping.is_some())
    }

    fn cancelled_status(&self) -> Status {
        if self.run.has_timed_out() {
            Status::Timeout
        } else {
            Status::Cancelled
        }
    }
}

async fn next_events(channel: &mut Option<Box<dyn Channel>>) -> Result<Vec<HostEvent>> {
    match channel {
        Some(channel) => channel.next().await,
        None => pending().await,
    }
}
