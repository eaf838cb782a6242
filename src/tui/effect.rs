//! What an update asks to have done elsewhere, and how the result finds its way back.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::app::App;
use crate::protocol::Command;
use crate::session::Run;

/// The next step, to be taken on the interface's thread.
pub type Then = Box<dyn FnOnce(&mut App) + Send>;
pub type Work = Box<dyn FnOnce() -> Then + Send>;

pub enum Effect {
    /// It may block.
    Work(Work),
    /// Writes to the user's files. These are done in order, and all of them before the program ends.
    Store(Work),
    Task(BoxFuture<'static, Then>),
    Command(Arc<Run>, Command),
    /// Watch the library, and these paths too.
    Follow(Vec<PathBuf>),
    Copy(String),
    Bell,
    Title(String),
    /// Hand the terminal to this editor, for this file.
    Edit(String, PathBuf),
    Suspend,
}

/// Work that keeps something up to date. One piece runs at a time, and the next is for the state at its start.
pub struct Lane<K> {
    started: Option<K>,
    is_busy: bool,
}

impl<K> Default for Lane<K> {
    fn default() -> Self {
        Self {
            started: None,
            is_busy: false,
        }
    }
}

impl<K: PartialEq + Clone> Lane<K> {
    /// Whether to start work for `wanted` now.
    pub fn claim(&mut self, wanted: &K) -> bool {
        let is_due = !self.is_busy && self.started.as_ref() != Some(wanted);
        if is_due {
            *self = Self {
                started: Some(wanted.clone()),
                is_busy: true,
            };
        }
        is_due
    }

    pub fn release(&mut self) {
        self.is_busy = false;
    }

    /// What the last piece made is gone, and is to be made again.
    pub fn forget(&mut self) {
        self.started = None;
    }
}

impl App {
    pub fn work<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.effects
            .push(Effect::Work(Box::new(move || given(work(), then))));
    }

    pub fn store<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.effects
            .push(Effect::Store(Box::new(move || given(work(), then))));
    }

    /// For work whose result decides where keys go, such as opening a dialog. Keys typed meanwhile wait for it, so that
    /// they do what they would have done had it taken no time.
    pub fn work_in_turn<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.awaited += 1;
        self.store(work, |app, result| {
            app.awaited = app.awaited.saturating_sub(1);
            then(app, result);
        });
    }

    /// Goes on once all that is being stored has been.
    pub fn when_stored(&mut self, then: impl FnOnce(&mut Self) + Send + 'static) {
        self.store(|| (), |app, ()| then(app));
    }

    pub fn task<T: Send + 'static>(
        &mut self,
        task: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.effects.push(Effect::Task(Box::pin(
            async move { given(task.await, then) },
        )));
    }
}

fn given<T: Send + 'static>(result: T, then: impl FnOnce(&mut App, T) + Send + 'static) -> Then {
    Box::new(move |app| then(app, result))
}
