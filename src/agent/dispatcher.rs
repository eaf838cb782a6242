//! The task that obeys a front end's commands for as long as a run is open, and then closes it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::inbox::Input;
use super::session::Session;
use crate::definition::Trigger;
use crate::protocol::Command;
use crate::run::{HookInput, Worker};

/// Starts the root's first turn, and the task that serves the run from then on.
pub fn spawn(root: Arc<Session>, first: Input, mut worker: Worker) {
    root.deliver(first);
    tokio::spawn(async move {
        while let Some(command) = worker.next_command().await {
            obey(command, &root);
        }
        close(&root).await;
        // Dropping the worker tells the front end that the run is closed, so it comes last.
        drop(root);
        drop(worker);
    });
}

fn obey(command: Command, root: &Arc<Session>) {
    match command {
        Command::Send { session, message } => {
            if let Some(session) = root.find(session) {
                session.deliver(Input::User(message));
            }
        }
        Command::Cancel { session } => {
            if let Some(session) = root.find(session) {
                session.inbox().cancel_turn();
            }
        }
        Command::Answer { request, answer } => root.run().approvals().answer(request, answer),
    }
}

/// Waits for the turns, which closing the run has cancelled, and runs the root's last hooks.
async fn close(root: &Session) {
    root.wait_for_turns().await;
    if root.has_started() {
        let never_cancelled = CancellationToken::new();
        let input = HookInput::default();
        root.services()
            .hooks
            .run(Trigger::SessionEnd, input, &never_cancelled)
            .await;
    }
    root.run().background_hooks().finish().await;
}
