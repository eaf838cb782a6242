//! Calling a server's tool.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest,
    ProgressToken, RequestId,
};
use rmcp::service::PeerRequestOptions;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use super::form::elicit;
use super::{Connection, Link};
use crate::definition::ToolKind;
use crate::provider::ToolSpec;
use crate::sync::Locked;
use crate::tool::{Context, Tool, ToolResult, Work};

/// Progress and questions renew a call's time, up to this.
const LONGEST_CALL: Duration = Duration::from_secs(3_600);
const MOST_ROUNDS: usize = 10;

#[derive(Clone)]
pub struct Remote {
    pub alias: String,
    pub tool: rmcp::model::Tool,
    pub connection: Arc<Connection>,
    pub link: Arc<Link>,
}

/// A call, as the server's progress and questions find it.
pub struct Caller {
    pub context: Context,
    pub token: Mutex<Option<ProgressToken>>,
    /// How many of its questions wait for a person. Every sign of life marks it as changed.
    pub questions: watch::Sender<u32>,
}

/// A call under way. If it is dropped before its answer, the server is told.
struct Underway<'a> {
    remote: &'a Remote,
    caller: Arc<Caller>,
    request: Option<RequestId>,
}

impl Tool for Remote {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.alias.clone(),
            description: self
                .tool
                .description
                .as_deref()
                .unwrap_or_default()
                .to_owned(),
            parameters: Map::clone(&self.tool.input_schema).into(),
        }
    }

    fn kind(&self) -> ToolKind {
        ToolKind::Mcp
    }

    /// The server checks them itself.
    fn check(&self, _: &Value) -> Result<(), ToolResult> {
        Ok(())
    }

    fn prepare(&self, arguments: Value, context: Context) -> Result<Work, ToolResult> {
        let remote = self.clone();
        Ok(Work::run(async move {
            let failure = |cause: String| {
                ToolResult::error(remote.connection.explain(&cause))
                    .with_recovery_hint("the call may have had its effect; it was not repeated")
            };
            remote.call(arguments, context).await.map_err(failure)
        }))
    }
}

impl Remote {
    async fn call(&self, arguments: Value, context: Context) -> Result<ToolResult, String> {
        let caller = Arc::new(Caller {
            context: context.clone(),
            token: Mutex::default(),
            questions: Default::default(),
        });
        let mut underway = Underway {
            remote: self,
            caller: caller.clone(),
            request: None,
        };
        self.connection.callers.locked().push(caller.clone());
        let patience = context.library.current().settings.limits.shell_timeout;
        let mut params = json!({"name": self.tool.name, "arguments": arguments});
        for _ in 0..MOST_ROUNDS {
            let typed: CallToolRequestParams =
                serde_json::from_value(params.clone()).map_err(|error| error.to_string())?;
            let options = PeerRequestOptions::no_options();
            let handle = self
                .link
                .service
                .send_cancellable_request(
                    ClientRequest::CallToolRequest(CallToolRequest::new(typed)),
                    options,
                )
                .await
                .map_err(|error| error.to_string())?;
            underway.request = Some(handle.id.clone());
            *caller.token.locked() = Some(handle.progress_token.clone());
            let answer = tokio::select! {
                answer = handle.await_response() => answer,
                _ = crate::timer::timeout(LONGEST_CALL.max(patience), caller.silence(patience)) => {
                    return Err("it did not answer the call in time (`limits.shell_timeout`)".to_owned());
                }
            };
            underway.request = None;
            let answer = json!(answer.map_err(|error| error.to_string())?);
            if answer["resultType"] != "input_required" {
                return Ok(result(&answer));
            }
            let mut responses = Map::new();
            for (key, request) in answer["inputRequests"].as_object().into_iter().flatten() {
                responses.insert(
                    key.clone(),
                    elicit(
                        &self.connection.server.name,
                        &request["params"],
                        &context.ask,
                    )
                    .await,
                );
            }
            (params["inputResponses"], params["requestState"]) =
                (responses.into(), answer["requestState"].clone());
        }
        Err(format!("it still wants input after {MOST_ROUNDS} rounds"))
    }
}

impl Caller {
    /// Returns when the server has been silent for so long. The time in which a person is asked does not count.
    async fn silence(&self, patience: Duration) {
        let mut questions = self.questions.subscribe();
        loop {
            _ = questions.wait_for(|open| *open == 0).await;
            if crate::timer::timeout(patience, questions.changed())
                .await
                .is_err()
            {
                return;
            }
        }
    }
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        self.remote
            .connection
            .callers
            .locked()
            .retain(|caller| !Arc::ptr_eq(caller, &self.caller));
        if let Some((request, runtime)) = self
            .request
            .take()
            .zip(tokio::runtime::Handle::try_current().ok())
        {
            let link = self.remote.link.clone();
            runtime.spawn(async move {
                link.service
                    .notify_cancelled(CancelledNotificationParam::new(Some(request), None))
                    .await
            });
        }
    }
}

fn result(answer: &Value) -> ToolResult {
    let part = |part: &Value| {
        let text = [&part["text"], &part["resource"]["text"], &part["uri"]]
            .into_iter()
            .find_map(Value::as_str);
        text.map_or_else(
            || {
                format!(
                    "[{} content, which is not passed on]",
                    part["type"].as_str().unwrap_or("other")
                )
            },
            str::to_owned,
        )
    };
    let parts: Vec<_> = answer["content"]
        .as_array()
        .into_iter()
        .flatten()
        .map(part)
        .collect();
    let output = if parts.is_empty() && !answer["structuredContent"].is_null() {
        answer["structuredContent"].to_string()
    } else {
        parts.join("\n")
    };
    ToolResult {
        is_error: answer["isError"] == true,
        ..ToolResult::new(output)
    }
}
