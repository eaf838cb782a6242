//! Tracks the tool calls that are running on one MCP server.
//!
//! While a call runs, the server may report progress or ask the user a question. Those arrive as
//! separate messages, so [`ActiveCalls`] finds the call that they belong to. Both also keep that
//! call from timing out.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::ProgressToken;
use serde_json::Value;
use tokio::sync::watch;

use super::elicitation::elicit;
use crate::sync::Locked;
use crate::timer;
use crate::tool::Context;

/// The running calls, oldest first.
#[derive(Default)]
pub struct ActiveCalls(Mutex<Vec<Arc<ActiveCall>>>);

/// A running call.
pub struct ActiveCall {
    context: Context,
    /// The token by which the server refers to the call. It is known once the request is sent.
    progress_token: Mutex<Option<ProgressToken>>,
    /// The number of questions that await the user. Any activity marks the value as changed.
    open_questions: watch::Sender<u32>,
}

impl ActiveCalls {
    pub fn add(&self, context: Context) -> Arc<ActiveCall> {
        let call = Arc::new(ActiveCall {
            context,
            progress_token: Mutex::default(),
            open_questions: watch::Sender::new(0),
        });
        self.0.locked().push(call.clone());
        call
    }

    pub fn remove(&self, call: &Arc<ActiveCall>) {
        self.0.locked().retain(|other| !Arc::ptr_eq(other, call));
    }

    /// Returns the call that started last.
    pub fn latest(&self) -> Option<Arc<ActiveCall>> {
        self.0.locked().last().cloned()
    }

    /// Returns the latest call that has `token`, or whose token is not known yet.
    pub fn find(&self, token: &ProgressToken) -> Option<Arc<ActiveCall>> {
        let calls = self.0.locked();
        let call = calls.iter().rfind(|call| {
            let own_token = call.progress_token.locked();
            own_token.is_none() || own_token.as_ref() == Some(token)
        });
        call.cloned()
    }
}

impl ActiveCall {
    pub fn set_progress_token(&self, token: ProgressToken) {
        *self.progress_token.locked() = Some(token);
    }

    /// Shows a progress report to the user, and restarts the idle timeout.
    pub fn report_progress(&self, text: &str) {
        self.open_questions.send_modify(|_| {});
        (self.context.on_output)(text);
    }

    /// Puts the server's elicitation request to the user, and returns the response to send.
    pub async fn ask_user(&self, server_name: &str, request: &Value) -> Value {
        self.open_questions.send_modify(|count| *count += 1);
        let response = elicit(server_name, request, &self.context.ask_user).await;
        self.open_questions.send_modify(|count| *count -= 1);
        response
    }

    /// Waits until the call has had no activity for `timeout`. The time that the user takes to
    /// answer a question does not count.
    pub async fn idle_for(&self, timeout: Duration) {
        let mut open_questions = self.open_questions.subscribe();
        loop {
            _ = open_questions.wait_for(|count| *count == 0).await;
            if timer::timeout(timeout, open_questions.changed())
                .await
                .is_err()
            {
                return;
            }
        }
    }
}
