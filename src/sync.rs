//! Locks a mutex even if another thread panicked while holding it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::task::JoinError;

/// An extension to [`Mutex`] that ignores poisoning.
pub trait Locked<T> {
    /// Locks the mutex. The data behind greenroom's locks is consistent between any two
    /// statements, so it is still usable after a panic.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Runs work that blocks, such as reading or hashing files, without holding up the async worker.
///
/// A panic in `work` goes on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    join(tokio::task::spawn_blocking(work)).await
}

/// Waits for a task that nobody else aborts. A panic in it goes on in the caller.
pub async fn join<T>(task: impl Future<Output = Result<T, JoinError>>) -> T {
    match task.await.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
