//! Runs a command's async work, and turns SIGINT, SIGTERM and SIGHUP into cancellation.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use crate::error::{Error, Result};

/// Runs `work` to its end. A signal cancels the token that it is given, so that it can clean up.
pub fn block_on<T, F>(work: impl FnOnce(CancellationToken) -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::new)?;
    let result = runtime.block_on(async { work(cancel_on_signal()?).await });
    // A thread may still be waiting for a line of input, so do not wait for the threads.
    runtime.shutdown_background();
    result
}

/// Runs work that needs no cleaning up. A signal drops it.
pub fn block_on_interruptible(work: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    block_on(async |cancel| {
        let result = cancel.run_until_cancelled(work).await;
        result.unwrap_or(Ok(Exit::Cancelled))
    })
}

fn cancel_on_signal() -> Result<CancellationToken> {
    let cancel = CancellationToken::new();
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    for kind in kinds {
        let mut signals = signal(kind).map_err(Error::new)?;
        let cancel = cancel.clone();
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                cancel.cancel();
            }
        });
    }
    Ok(cancel)
}
