//! Spreads work on many files over the processor's cores.

use std::sync::{LazyLock, Mutex};
use std::{iter, thread};

use crate::environment::Flags;
use crate::sync::Locked;

/// With fewer files than this, starting threads costs more than it saves.
const MIN_FILES_FOR_THREADS: usize = 100;
const MAX_THREADS: usize = 4;
const FILES_PER_BATCH: usize = 16;

/// Finding this out reads several files.
static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Returns how many threads should work on so many files.
pub fn thread_count(file_count: usize, flags: &Flags) -> usize {
    if flags.single_threaded || file_count < MIN_FILES_FOR_THREADS {
        return 1;
    }
    MAX_THREADS.min(*CORES)
}

/// Does `work` on this thread, and meanwhile `other_work` on another.
pub fn join(flags: &Flags, work: impl FnOnce(), other_work: impl FnOnce() + Send) {
    if flags.single_threaded {
        other_work();
        return work();
    }
    thread::scope(|scope| {
        scope.spawn(other_work);
        work();
    });
}

/// Calls `work` on each of `files`. This thread is one of the `thread_count`.
pub fn for_each<T: Send>(files: &mut [T], thread_count: usize, work: impl Fn(&mut T) + Sync) {
    // The threads take a few files at a time, so that none waits for another that got no core.
    let batches = Mutex::new(files.chunks_mut(FILES_PER_BATCH));
    let next_batch = || batches.locked().next();
    let take_batches = || {
        for file in iter::from_fn(next_batch).flatten() {
            work(file);
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread_count {
            scope.spawn(take_batches);
        }
        take_batches();
    });
}
