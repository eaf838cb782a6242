//! Runs a suite or a tuning on a thread of its own, and passes its news to the interface.
//!
//! Setting up a trial reads every definition. On the async worker, that would hold up the runs that
//! are streaming.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::error::Result;
use crate::eval::{Progress, Suite, TuneProgress, Tuned, Tuning};
use crate::tui::outbox::Outbox;
use crate::tui::shared::Shared;

/// The most updates in one message, so that no message takes long to handle.
const MAX_BATCH: usize = 256;

#[derive(Default)]
pub struct Worker {
    /// Cancels the work that was started last.
    cancel: CancellationToken,
    running: TaskTracker,
}

pub enum Update {
    Trial(Progress),
    SuiteEnded(Result<()>),
    Tuning(TuneProgress),
    TuningEnded(Result<Box<Tuned>>),
}

pub enum Message {
    /// What has happened since the last message, and the channel for [`listen`].
    Updates(Vec<Update>, UnboundedReceiver<Update>),
    /// All updates have been delivered.
    Closed,
    /// A job ended and left nothing to do.
    Done,
}

impl Worker {
    pub fn run_suite(&mut self, suite: Box<Suite>, shared: &Shared, out: &mut Outbox<Message>) {
        let engine = shared.engine.clone();
        self.start(out, move |updates, cancel| async move {
            let report = |progress| _ = updates.send(Update::Trial(progress));
            let result = suite.run(&engine, &cancel, report).await;
            _ = updates.send(Update::SuiteEnded(result.map(drop)));
        });
    }

    pub fn run_tuning(&mut self, tuning: Box<Tuning>, shared: &Shared, out: &mut Outbox<Message>) {
        let engine = shared.engine.clone();
        self.start(out, move |updates, cancel| async move {
            let report = |progress| _ = updates.send(Update::Tuning(progress));
            let result = tuning.run(&engine, &cancel, report).await;
            _ = updates.send(Update::TuningEnded(result.map(Box::new)));
        });
    }

    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Cancels the work, and returns a future that waits until its finished trials are stored.
    pub fn shut_down(&self) -> impl Future<Output = ()> + use<> {
        self.cancel();
        self.running.close();
        let running = self.running.clone();
        async move { running.wait().await }
    }

    fn start<F: Future<Output = ()>>(
        &mut self,
        out: &mut Outbox<Message>,
        work: impl FnOnce(UnboundedSender<Update>, CancellationToken) -> F + Send + 'static,
    ) {
        self.cancel = CancellationToken::new();
        let cancel = self.cancel.clone();
        let token = self.running.token();
        let (sender, receiver) = unbounded_channel();
        out.spawn_blocking(move || {
            tokio::runtime::Handle::current().block_on(work(sender, cancel));
            drop(token);
            Message::Done
        });
        listen(receiver, out);
    }
}

/// Waits for the next updates.
pub fn listen(mut receiver: UnboundedReceiver<Update>, out: &mut Outbox<Message>) {
    out.spawn(async move {
        let mut updates = Vec::new();
        match receiver.recv_many(&mut updates, MAX_BATCH).await {
            0 => Message::Closed,
            _ => Message::Updates(updates, receiver),
        }
    });
}
