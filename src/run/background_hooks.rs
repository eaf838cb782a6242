//! The `async` hooks of a run, which nobody waits for.

use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long the hooks that are still running when a run ends get to finish.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct BackgroundHooks {
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl BackgroundHooks {
    pub fn spawn(&self, hook: impl Future<Output = ()> + Send + 'static) {
        self.tasks
            .spawn(self.stop.clone().run_until_cancelled_owned(hook));
    }

    /// Gives the hooks a moment, and then kills those that remain.
    pub async fn finish(&self) {
        self.tasks.close();
        if tokio::time::timeout(GRACE_PERIOD, self.tasks.wait())
            .await
            .is_err()
        {
            self.stop.cancel();
            self.tasks.wait().await;
        }
    }
}
