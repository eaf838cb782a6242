//! How a part says what it wants done.
//!
//! A part changes only itself. Everything else goes into the [`Outbox`] that it is handed, as an
//! [`Effect`]. `M` is the part's own message type, in which jobs and dialogs report back to it.
//! A unit test can hand a part an empty outbox, and look at what is in it afterwards.

use super::dialog::Dialog;
use super::job::{Job, Wrap};
use super::request::{Io, Request};
use super::rich::paint::{ERROR, PLAIN};
use super::rich::span;
use crate::catalog::Catalog;
use crate::error::{Error, Result};

/// One thing that a part wants done.
pub enum Effect<M> {
    Request(Request),
    Io(Io),
    Job(Job<M>),
    /// Deliver a message at once.
    Message(M),
    /// Open a dialog, in place of any that is open.
    OpenDialog(Box<Dialog<M>>),
    /// Replace the open dialog if it is still a loading one. If the user closed it, do nothing.
    FinishLoading(Box<Dialog<M>>),
}

/// Collects a part's effects, in order.
pub struct Outbox<M> {
    effects: Vec<Effect<M>>,
}

impl<M> Default for Outbox<M> {
    fn default() -> Self {
        Self {
            effects: Vec::new(),
        }
    }
}

impl<M: Send + 'static> Outbox<M> {
    pub fn request(&mut self, request: Request) {
        self.effects.push(Effect::Request(request));
    }

    pub fn io(&mut self, io: Io) {
        self.effects.push(Effect::Io(io));
    }

    pub fn send(&mut self, message: M) {
        self.effects.push(Effect::Message(message));
    }

    /// Shows a message in the footer.
    pub fn show_status(&mut self, text: impl AsRef<str>) {
        self.request(Request::ShowStatus(span(text, PLAIN)));
    }

    /// Shows an error and its hint in the footer.
    pub fn show_error(&mut self, error: &Error) {
        let text = format!("✗ {}", error.message_with_hint());
        self.request(Request::ShowStatus(span(text, ERROR)));
    }

    pub fn open_dialog(&mut self, dialog: Dialog<M>) {
        self.effects.push(Effect::OpenDialog(Box::new(dialog)));
    }

    /// See [`Effect::FinishLoading`].
    pub fn finish_loading(&mut self, dialog: Dialog<M>) {
        self.effects.push(Effect::FinishLoading(Box::new(dialog)));
    }

    /// Runs blocking work on a thread pool.
    pub fn spawn_blocking(&mut self, work: impl FnOnce() -> M + Send + 'static) {
        self.job(Job::Blocking(Box::new(work)));
    }

    /// Runs a future on the async runtime.
    pub fn spawn(&mut self, future: impl Future<Output = M> + Send + 'static) {
        self.job(Job::Async(Box::pin(future)));
    }

    /// Runs work once all earlier writes are done.
    pub fn after_writes(&mut self, work: impl FnOnce() -> M + Send + 'static) {
        self.job(Job::Queued(Box::new(work)));
    }

    /// Queues a write. Only its failure is reported.
    pub fn write(&mut self, work: impl FnOnce() -> Result<()> + Send + 'static) {
        self.job(Job::Write(Box::new(work)));
    }

    /// Queues work, and holds the user's keys until it is done.
    pub fn wait_for(&mut self, work: impl FnOnce() -> Result<M> + Send + 'static) {
        self.job(Job::Awaited(Box::new(work)));
    }

    /// Queues work that changes files, and holds the user's keys until the catalog is reloaded.
    pub fn change_files(&mut self, change: impl FnOnce(&Catalog) -> Result<M> + Send + 'static) {
        self.job(Job::ChangeFiles(Box::new(change)));
    }

    /// Calls a child part with an outbox of the child's message type, and moves its effects into
    /// this one. `wrap` turns the child's messages into ours, so that they find their way back.
    pub fn forward<C: Send + 'static, R>(
        &mut self,
        wrap: impl Wrap<C, M>,
        call: impl FnOnce(&mut Outbox<C>) -> R,
    ) -> R {
        let mut child = Outbox::default();
        let result = call(&mut child);
        for effect in child.effects {
            self.effects.push(match effect {
                Effect::Request(request) => Effect::Request(request),
                Effect::Io(io) => Effect::Io(io),
                Effect::Job(job) => Effect::Job(job.map(wrap)),
                Effect::Message(message) => Effect::Message(wrap(message)),
                Effect::OpenDialog(dialog) => Effect::OpenDialog(Box::new(dialog.map(wrap))),
                Effect::FinishLoading(dialog) => Effect::FinishLoading(Box::new(dialog.map(wrap))),
            });
        }
        result
    }

    /// Removes and returns all effects.
    pub fn take(&mut self) -> Vec<Effect<M>> {
        std::mem::take(&mut self.effects)
    }

    fn job(&mut self, job: Job<M>) {
        self.effects.push(Effect::Job(job));
    }
}
