//! Follows a run on behalf of one `tools/call` request, and builds the response.
//!
//! There are two ways to ask the client's user. A client that keeps a session is sent a request
//! while the call stays open. For a stateless client the call ends as "input required", and the run
//! is parked until the client calls again with the answer.

use rmcp::model::{
    CallToolResponse, CallToolResult, ProgressNotificationParam, ProtocolVersion, ServerRequest,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::json;

use super::delegation::{Delegation, PendingRequest, Update};
use super::parked::ParkedRuns;
use super::{elicitation, from_json};
use crate::error::Error;
use crate::protocol::{Answer, Status};
use crate::run::RunResult;
use crate::text::one_line;

type Context = RequestContext<RoleServer>;

/// The result goes into the calling model's context, so only the end of the transcript is sent.
const MAX_TRANSCRIPT_LINES: usize = 40;

/// Relays updates until the run finishes, is parked, or the client cancels the call.
pub async fn follow(
    mut delegation: Delegation,
    context: &Context,
    parked: &ParkedRuns,
) -> Result<CallToolResponse, ErrorData> {
    let version = context.protocol_version();
    let is_stateless = version.is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
    for step in 1u32.. {
        let update = context.ct.run_until_cancelled(delegation.next_update());
        match update.await.flatten() {
            Some(Update::Progress(line)) => notify_progress(step, line, context).await,
            Some(Update::Asking(pending)) if is_stateless => {
                return parked.park(delegation, pending);
            }
            Some(Update::Asking(pending)) => ask_client(pending, context).await?,
            Some(Update::Finished(result)) => return Ok(result_response(*result)),
            None => break,
        }
    }
    error_response(&Error::new("the call was cancelled"))
}

/// Returns an error as a tool result, which the calling model can read, unlike a protocol error.
pub fn error_response(error: &Error) -> Result<CallToolResponse, ErrorData> {
    let content = from_json(json!([{"type": "text", "text": error.message_with_hint()}]))?;
    Ok(CallToolResult::error(content).into())
}

async fn notify_progress(step: u32, line: String, context: &Context) {
    if let Some(token) = context.meta.get_progress_token() {
        let progress = ProgressNotificationParam::new(token, step.into()).with_message(line);
        _ = context.peer.notify_progress(progress).await;
    }
}

/// Asks the client's user, and gives up if the run stops waiting or the call is cancelled.
async fn ask_client(mut pending: PendingRequest, context: &Context) -> Result<(), ErrorData> {
    let request = ServerRequest::ElicitRequest(from_json(elicitation::request(&pending.request))?);
    let response = tokio::select! {
        response = context.peer.send_request(request) => response,
        () = pending.reply.closed() => return Ok(()),
        () = context.ct.cancelled() => return Ok(()),
    };
    let answer = match response {
        Ok(response) => elicitation::answer(&pending.request, &json!(response)),
        Err(_) => Answer::Nobody,
    };
    _ = pending.reply.send(answer);
    Ok(())
}

fn result_response(mut result: RunResult) -> CallToolResponse {
    result.transcript = shorten_transcript(&result.transcript, &result.metadata.run_id);
    if result.status == Status::Completed {
        CallToolResult::structured(json!(result)).into()
    } else {
        CallToolResult::structured_error(json!(result)).into()
    }
}

fn shorten_transcript(transcript: &[String], run_id: &str) -> Vec<String> {
    let omitted = transcript.len().saturating_sub(MAX_TRANSCRIPT_LINES);
    let mut lines = Vec::new();
    if omitted > 0 {
        lines.push(format!(
            "[{omitted} earlier lines; `greenroom runs show {run_id}` has them all]"
        ));
    }
    for line in &transcript[omitted..] {
        lines.push(one_line(line, 300));
    }
    lines
}
