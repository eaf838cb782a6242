//! The entry point for model requests, and the retry loop.
//!
//! A failed attempt is repeated in two cases: with different parameters if the server refused one
//! of them, or after a delay if the failure is temporary. Neither happens once part of the reply's
//! text has been shown.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tracing::{debug, info, warn};

use super::capabilities::Capabilities;
use super::failure::Failure;
use super::local::LocalServers;
use super::{Progress, ProgressSink, Reply, Request, StopReason, stream};
use crate::definition::limits::MODEL_ATTEMPTS;
use crate::definition::model::{ModelId, Provider};
use crate::environment::Environment;
use crate::logging;
use crate::plan::ModelChoice;
use crate::protocol::Message;
use crate::sync::Locked;

/// Sends requests to models. One gateway is shared by all sessions.
pub struct Gateway {
    env: Arc<Environment>,
    local_servers: LocalServers,
    /// What each model is known to accept, so that a parameter is refused only once.
    capabilities: Mutex<HashMap<ModelId, Capabilities>>,
}

impl Gateway {
    pub fn new(env: Arc<Environment>) -> Self {
        Self {
            env,
            local_servers: LocalServers::default(),
            capabilities: Mutex::default(),
        }
    }

    /// Sends `request`, retrying where that helps, and reports progress to `sink`.
    ///
    /// Errors are returned in [`Reply::stop`]. Dropping the future closes the connection.
    pub async fn stream(&self, request: Request<'_>, sink: ProgressSink<'_>) -> Reply {
        let choice = request.model;
        if let Some(key) = &choice.provider.key {
            logging::redact(&key.0);
        }
        if choice.provider.name != "local" {
            return self.send(&request, &choice.provider.base_url, sink).await;
        }
        let servers = &self.local_servers;
        match servers.base_url(&choice.id.id, &self.env, sink).await {
            Ok(base_url) => self.send(&request, &base_url, sink).await,
            Err(error) => Reply::failed(error.message_with_hint()),
        }
    }

    async fn send(&self, request: &Request<'_>, base_url: &str, sink: ProgressSink<'_>) -> Reply {
        let choice = request.model;
        let model = &choice.display_name;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let capabilities = self.capabilities_of(choice, sink);
            info!(%model, attempt, messages = request.history.len(), "model request started");
            let (mut reply, failure) =
                stream::attempt(request, &capabilities, base_url, sink).await;
            let Some(failure) = failure else {
                info!(%model, stop = ?reply.stop, tokens = ?reply.tokens, "model request ended");
                return reply;
            };
            let cause = describe(&failure, &choice.provider);
            warn!(%model, attempt, cause, "model request failed");

            if reply.message.text.is_empty() && attempt < MODEL_ATTEMPTS {
                if let Some((adjusted, change)) = capabilities.after_refusal(&failure, choice) {
                    debug!(%model, ?adjusted, "retrying with other parameters");
                    sink(Progress::Warning(format!("{model} {change}")));
                    let mut known = self.capabilities.locked();
                    known.insert(choice.id.clone(), adjusted);
                    continue;
                }
                if let Some(delay) = failure.retry_delay(attempt) {
                    debug!(%model, ?delay, "retrying after a delay");
                    let reason = format!("{cause}; attempt {} of {MODEL_ATTEMPTS}", attempt + 1);
                    sink(Progress::Waiting(reason, Some(delay)));
                    tokio::time::sleep(delay).await;
                    continue;
                }
            }

            // Rejected signatures lead to compaction only at a new user message. Otherwise a
            // server that rejects its own signatures would have every round of calls compacted.
            let is_new_message = matches!(request.history, [_, .., Message::User(_)]);
            reply.stop = if failure.is_signature_error() && is_new_message {
                let warning = format!("{model} does not accept the history's signed thinking");
                sink(Progress::Warning(warning));
                StopReason::Overflow(cause)
            } else if failure.is_overflow() {
                StopReason::Overflow(cause)
            } else {
                StopReason::Failed(cause + &failure.advice(choice, attempt))
            };
            return reply;
        }
    }

    /// Returns what the model accepts. Warns, once per model, if that changes the request.
    fn capabilities_of(&self, choice: &ModelChoice, sink: ProgressSink) -> Capabilities {
        let mut known = self.capabilities.locked();
        let capabilities = known
            .entry(choice.id.clone())
            .or_insert_with(|| Capabilities::initial(choice));
        if let Some(warning) = capabilities.take_warning(choice) {
            sink(Progress::Warning(format!(
                "{} {warning}",
                choice.display_name
            )));
        }
        capabilities.clone()
    }
}

/// Describes a failure for the user, without the API key, which some servers echo.
fn describe(failure: &Failure, provider: &Provider) -> String {
    let description = format!("{}: {}", provider.name, failure.message());
    match &provider.key {
        Some(key) => description.replace(&key.0, "[key]"),
        None => description,
    }
}
