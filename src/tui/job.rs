//! Background jobs. The interface's thread never reads or writes the disk, so a part describes
//! such work as a [`Job`], and later gets the result back as a message of its own type, `M`.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::catalog::Catalog;
use crate::error::Result;

/// Code that may block, and that runs on another thread.
pub type Work<T> = Box<dyn FnOnce() -> T + Send>;

/// Code that changes files, given the latest snapshot.
pub type FileChange<M> = Box<dyn FnOnce(&Catalog) -> Result<M> + Send>;

/// Work to do in the background.
///
/// All but the first two kinds share one queue: they run one at a time, in order, and all finish
/// before the program exits. Where a job can fail, `App` shows the error and sends no message.
pub enum Job<M> {
    /// Blocking work, on a thread pool.
    Blocking(Work<M>),
    /// A future, on the async runtime.
    Async(BoxFuture<'static, M>),
    /// Work that must see the effect of all earlier writes.
    Queued(Work<M>),
    /// A write that nobody waits for.
    Write(Work<Result<()>>),
    /// Work whose result decides where keys go, such as opening a dialog. Keys that are typed in
    /// the meantime are held, so that they do what they would have done had it taken no time.
    Awaited(Work<Result<M>>),
    /// Like `Awaited`, and the catalog is reloaded before the message is delivered.
    ChangeFiles(FileChange<M>),
}

/// A function that wraps a part's message in the message type of the part's owner.
pub trait Wrap<M, N>: Fn(M) -> N + Copy + Send + 'static {}

impl<M, N, F: Fn(M) -> N + Copy + Send + 'static> Wrap<M, N> for F {}

impl<M: 'static> Job<M> {
    /// Returns whether the user's keys are held until the job is done.
    pub fn holds_keys(&self) -> bool {
        matches!(self, Self::Awaited(_) | Self::ChangeFiles(_))
    }

    /// Converts the job's message.
    pub fn map<N>(self, wrap: impl Wrap<M, N>) -> Job<N> {
        match self {
            Self::Blocking(work) => Job::Blocking(Box::new(move || wrap(work()))),
            Self::Async(future) => Job::Async(future.map(wrap).boxed()),
            Self::Queued(work) => Job::Queued(Box::new(move || wrap(work()))),
            Self::Write(work) => Job::Write(work),
            Self::Awaited(work) => Job::Awaited(Box::new(move || work().map(wrap))),
            Self::ChangeFiles(change) => {
                Job::ChangeFiles(Box::new(move |catalog| change(catalog).map(wrap)))
            }
        }
    }
}

/// Tracks a job that keeps a derived value up to date with an input `K`.
///
/// One such job runs at a time. Inputs that come and go while it runs are skipped, and the next
/// job is for the latest input.
pub struct LatestJob<K> {
    /// The input of the job that was started last.
    input: Option<K>,
    is_running: bool,
}

impl<K> Default for LatestJob<K> {
    fn default() -> Self {
        Self {
            input: None,
            is_running: false,
        }
    }
}

impl<K: PartialEq + Clone> LatestJob<K> {
    /// Returns whether a job for `input` is due. If so, the caller must start it, and call
    /// [`Self::finish`] when its result arrives.
    pub fn try_start(&mut self, input: &K) -> bool {
        if self.is_running || self.input.as_ref() == Some(input) {
            return false;
        }
        self.input = Some(input.clone());
        self.is_running = true;
        true
    }

    pub fn finish(&mut self) {
        self.is_running = false;
    }

    /// Makes a job due again even if the input is the same, because the last result was discarded.
    pub fn invalidate(&mut self) {
        self.input = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_job_runs_at_a_time_and_each_input_is_done_once() {
        let mut job = LatestJob::default();
        assert!(job.try_start(&1));
        assert!(!job.try_start(&2), "the first is still running");

        job.finish();
        assert!(!job.try_start(&1), "its result is current");
        assert!(job.try_start(&3));
    }
}
