//! A tool of an MCP server, and how it is called.
//!
//! A call is usually one request. A stateless server that needs something from the user answers
//! with `input_required` instead of a result, and the request is then sent again with the answers.
//! A call that fails is never repeated, because it may have had its effect.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CancelledNotificationParam, ClientRequest, RequestId, Tool as ToolDefinition,
};
use rmcp::service::PeerRequestOptions;
use serde_json::{Map, Value, json};
use tokio::runtime::Handle;
use tracing::{debug, warn};

use super::calls::ActiveCall;
use super::client::Client;
use super::server_log::ServerLog;
use crate::definition::ToolKind;
use crate::protocol::{ToolResult, ToolSpec};
use crate::text::short_digest;
use crate::timer;
use crate::tool::{Context, Tool, Work};

/// Progress reports and questions restart a request's timeout, but only up to this total.
const MAX_REQUEST_TIME: Duration = Duration::from_secs(3_600);
const MAX_INPUT_ROUNDS: usize = 10;
/// The longest tool name that every provider accepts.
const MAX_NAME_BYTES: usize = 64;
const NAME_DIGEST_BYTES: usize = 8;

#[derive(Clone)]
pub struct RemoteTool {
    definition: ToolDefinition,
    client: Arc<Client>,
    log: Arc<ServerLog>,
}

impl RemoteTool {
    pub fn new(definition: ToolDefinition, client: Arc<Client>, log: Arc<ServerLog>) -> Self {
        Self {
            definition,
            client,
            log,
        }
    }

    /// Returns the name that permission rules match. The model may be given an alias of it.
    pub fn full_name(&self) -> String {
        format!("mcp__{}__{}", self.log.server_name(), self.definition.name)
    }

    async fn call(&self, arguments: Value, context: Context) -> Result<ToolResult, String> {
        let idle_timeout = context.library.current().settings.limits.shell_timeout;
        let mut pending = PendingCall::new(&self.client, context);
        let mut params = json!({"name": self.definition.name, "arguments": arguments});
        for _ in 0..MAX_INPUT_ROUNDS {
            let response = pending.send(params.clone(), idle_timeout).await?;
            if response["resultType"] != "input_required" {
                return Ok(parse_result(&response));
            }
            let mut answers = Map::new();
            for (key, request) in response["inputRequests"].as_object().into_iter().flatten() {
                let answer = pending
                    .call
                    .ask_user(self.log.server_name(), &request["params"]);
                answers.insert(key.clone(), answer.await);
            }
            params["inputResponses"] = answers.into();
            params["requestState"] = response["requestState"].clone();
        }
        Err(format!(
            "it still needs input after {MAX_INPUT_ROUNDS} rounds"
        ))
    }
}

impl Tool for RemoteTool {
    fn spec(&self) -> ToolSpec {
        let description = self.definition.description.as_deref();
        ToolSpec {
            name: name_for_model(&self.full_name()),
            description: description.unwrap_or_default().to_owned(),
            parameters: Map::clone(&self.definition.input_schema).into(),
        }
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Mcp
    }

    /// Accepts any arguments, because the server validates them itself.
    fn validate(&self, _: &Value) -> Result<(), ToolResult> {
        Ok(())
    }

    fn prepare(&self, arguments: Value, context: Context) -> Result<Work, ToolResult> {
        let tool = self.clone();
        Ok(Work::run(async move {
            let name = tool.full_name();
            debug!(tool = name, "MCP call started");
            let result = tool.call(arguments, context).await.map_err(|cause| {
                warn!(
                    tool = name,
                    cause = tool.log.mask(&cause),
                    "MCP call failed"
                );
                ToolResult::error(tool.log.describe_failure(&cause))
                    .with_recovery_hint("the call may have taken effect; it was not repeated")
            })?;
            debug!(tool = name, is_error = result.is_error, "MCP call ended");
            Ok(result)
        }))
    }
}

/// A call that is registered with its client. Dropping it cancels any unanswered request.
struct PendingCall<'a> {
    client: &'a Client,
    call: Arc<ActiveCall>,
    unanswered_request: Option<RequestId>,
}

impl<'a> PendingCall<'a> {
    fn new(client: &'a Client, context: Context) -> Self {
        Self {
            client,
            call: client.calls().add(context),
            unanswered_request: None,
        }
    }

    /// Sends one `tools/call` request, and returns the response as JSON.
    async fn send(&mut self, params: Value, idle_timeout: Duration) -> Result<Value, String> {
        let params = serde_json::from_value(params).map_err(|error| error.to_string())?;
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let peer = self.client.peer();
        let handle = peer
            .send_cancellable_request(request, PeerRequestOptions::no_options())
            .await
            .map_err(|error| error.to_string())?;
        self.unanswered_request = Some(handle.id.clone());
        self.call.set_progress_token(handle.progress_token.clone());

        let total_timeout = MAX_REQUEST_TIME.max(idle_timeout);
        let timed_out = timer::timeout(total_timeout, self.call.idle_for(idle_timeout));
        let response = tokio::select! {
            response = handle.await_response() => response,
            _ = timed_out => {
                return Err("it did not answer the call in time (`limits.shell_timeout`)".into());
            }
        };
        self.unanswered_request = None;
        let response = response.map_err(|error| error.to_string())?;
        Ok(json!(response))
    }
}

impl Drop for PendingCall<'_> {
    fn drop(&mut self) {
        self.client.calls().remove(&self.call);
        if let Some(request) = self.unanswered_request.take()
            && let Ok(runtime) = Handle::try_current()
        {
            let peer = self.client.peer().clone();
            let cancellation = CancelledNotificationParam::new(Some(request), None);
            runtime.spawn(async move { peer.notify_cancelled(cancellation).await });
        }
    }
}

/// Converts the response to `tools/call`. Structured content is used only if there is no other.
fn parse_result(response: &Value) -> ToolResult {
    let content = response["content"].as_array().into_iter().flatten();
    let parts: Vec<String> = content.map(content_text).collect();
    let structured = &response["structuredContent"];
    let mut result = if parts.is_empty() && !structured.is_null() {
        ToolResult::new(structured.to_string())
    } else {
        ToolResult::new(parts.join("\n"))
    };
    result.is_error = response["isError"] == true;
    result
}

/// Returns the text of a content block, the URI of a link, or a note for media such as an image.
fn content_text(block: &Value) -> String {
    for field in [&block["text"], &block["resource"]["text"], &block["uri"]] {
        if let Some(text) = field.as_str() {
            return text.to_owned();
        }
    }
    let kind = block["type"].as_str().unwrap_or("other");
    format!("[{kind} content, which is not passed on]")
}

/// Returns `name` if every provider accepts it. Otherwise returns a valid prefix of it, with a
/// digest of the whole name to keep it distinct.
fn name_for_model(name: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if name.len() <= MAX_NAME_BYTES && name.chars().all(is_allowed) {
        return name.to_owned();
    }
    let mut prefix = name.replace(|c| !is_allowed(c), "_");
    prefix.truncate(MAX_NAME_BYTES - NAME_DIGEST_BYTES - 1);
    format!("{prefix}_{}", &short_digest(name)[..NAME_DIGEST_BYTES])
}
