//! One delegation by a host: its run, its progress, and the requests that go back to the host's user.

use std::path::Path;
use std::sync::Arc;

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;

use super::{Server, typed};
use crate::catalog::Library;
use crate::error::{Error, Result};
use crate::protocol::{Answer, Event, Request, RequestKind, Status};
use crate::session::{self, Engine, OnAsk, Options, RunResult, Target};
use crate::settings::{Environment, Flags, Trust};
use crate::sync::Locked;
use crate::text::{one_line, visible};

const TRANSCRIPT_LINES: usize = 40;
/// How many runs may wait for clients that have not come back. Past that, the one that has waited longest is cancelled.
const MOST_PARKED: usize = 32;

#[derive(Deserialize, JsonSchema)]
pub struct Delegation {
    /// What the agent should do
    goal: String,
    /// What it should know besides
    context: Option<String>,
    /// The working folder, within the project
    cwd: Option<String>,
    /// Continues that run
    run_id: Option<String>,
}

/// A run under way. Dropping this cancels it.
pub struct Underway {
    news: mpsc::UnboundedReceiver<Happening>,
    _cancel: DropGuard,
}

pub struct Parked {
    underway: Underway,
    request: Request,
    reply: oneshot::Sender<Answer>,
    since: std::time::Instant,
}

enum Happening {
    Progress(String),
    Asks(Request, oneshot::Sender<Answer>),
    Ended(Box<RunResult>),
}

impl Server {
    pub(super) async fn call(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let failure = |error: Error| {
            Ok(
                CallToolResult::error(typed(json!([{"type": "text", "text": error.in_full()}]))?)
                    .into(),
            )
        };
        let mut underway = match params
            .request_state
            .as_ref()
            .map(|state| self.parked.locked().remove(state))
        {
            Some(None) => return failure(Error::new("that run no longer waits for an answer")),
            Some(Some(Parked {
                underway,
                request,
                reply,
                ..
            })) => {
                _ = reply.send(answer(&request, &json!(params.input_responses)["answer"]));
                underway
            }
            None => match self.start(
                &params,
                context
                    .client_capabilities()
                    .is_some_and(|able| able.elicitation.is_some()),
            ) {
                Ok(underway) => underway,
                Err(error) => return failure(error),
            },
        };
        let is_stateless = context
            .protocol_version()
            .is_some_and(|version| version >= ProtocolVersion::V_2026_07_28);
        for step in 1u32.. {
            match context
                .ct
                .run_until_cancelled(underway.news.recv())
                .await
                .flatten()
            {
                None => break,
                Some(Happening::Ended(result)) => return Ok(reply(*result).into()),
                Some(Happening::Progress(line)) => {
                    let Some(token) = context.meta.get_progress_token() else {
                        continue;
                    };
                    _ = context
                        .peer
                        .notify_progress(
                            ProgressNotificationParam::new(token, step.into()).with_message(line),
                        )
                        .await;
                }
                Some(Happening::Asks(request, reply)) if is_stateless => {
                    let (state, requests) = (
                        crate::text::unique(),
                        typed(json!({"answer": elicitation(&request)}))?,
                    );
                    let mut parked = self.parked.locked();
                    let oldest = parked
                        .iter()
                        .min_by_key(|(_, each)| each.since)
                        .map(|(state, _)| state.clone());
                    oldest
                        .filter(|_| parked.len() >= MOST_PARKED)
                        .map(|state| parked.remove(&state));
                    parked.insert(
                        state.clone(),
                        Parked {
                            underway,
                            request,
                            reply,
                            since: std::time::Instant::now(),
                        },
                    );
                    return Ok(CallToolResponse::InputRequired(InputRequiredResult::new(
                        Some(requests),
                        Some(state),
                    )));
                }
                Some(Happening::Asks(request, mut reply)) => tokio::select! {
                    given = context.peer.send_request(ServerRequest::ElicitRequest(typed(elicitation(&request))?)) => {
                        _ = reply.send(given.map_or(Answer::Nobody, |given| answer(&request, &json!(given))));
                    }
                    () = reply.closed() => {}
                    () = context.ct.cancelled() => break,
                },
            }
        }
        failure(Error::new("the call was cancelled"))
    }

    fn start(&self, params: &CallToolRequestParams, can_ask: bool) -> Result<Underway> {
        let delegation: Delegation =
            serde_json::from_value(json!(params.arguments.clone().unwrap_or_default()))
                .map_err(|error| Error::new(format!("bad arguments: {error}")))?;
        let catalog = self.engine.library.reload();
        let offered = self.offered(&catalog);
        let (_, entry) = offered
            .iter()
            .find(|(name, _)| *name == params.name)
            .ok_or_else(|| Error::new(format!("there is no tool `{}`", params.name)))?;
        let elsewhere = delegation
            .cwd
            .as_deref()
            .filter(|cwd| !cwd.is_empty())
            .map(|cwd| self.engine_at(Path::new(cwd)))
            .transpose()?;
        let options = Options {
            target: if elsewhere.is_some() {
                Target::Named(entry.name.clone())
            } else {
                Target::Given(entry.value()?.clone())
            },
            on_ask: if self.on_ask == OnAsk::Prompt && !can_ask {
                OnAsk::Deny
            } else {
                self.on_ask.clone()
            },
            resume: delegation.run_id.filter(|id| !id.is_empty()),
            context: delegation.context,
            by_model: true,
            ..Options::default()
        };
        let run = elsewhere.as_ref().unwrap_or(&self.engine).start(
            options,
            &crate::protocol::UserMessage::pasted(&delegation.goal),
        )?;
        let ((tell, news), cancel) = (mpsc::unbounded_channel(), self.closing.child_token());
        let guard = cancel.clone().drop_guard();
        self.runs.spawn(async move {
            let hear = |event: &Event| {
                event
                    .record()
                    .and_then(session::line)
                    .into_iter()
                    .for_each(|line| _ = tell.send(Happening::Progress(one_line(&line, 200))))
            };
            let ask = |request| -> futures_util::future::BoxFuture<'static, Answer> {
                let (reply, answer) = oneshot::channel();
                _ = tell.send(Happening::Asks(request, reply));
                Box::pin(async { answer.await.unwrap_or(Answer::Nobody) })
            };
            let result = run.finish(None, &cancel, hear, &ask).await;
            if let Some(engine) = elsewhere {
                engine.hub.close().await;
            }
            _ = tell.send(Happening::Ended(Box::new(result)));
        });
        Ok(Underway {
            news,
            _cancel: guard,
        })
    }

    fn engine_at(&self, cwd: &Path) -> Result<Arc<Engine>> {
        let served = &self.engine.library.env;
        let cwd = served
            .cwd
            .join(cwd)
            .canonicalize()
            .ok()
            .filter(|cwd| cwd.is_dir())
            .ok_or_else(|| Error::new(format!("{} is no folder", cwd.display())))?;
        // `--trust` was given for the served project alone.
        let at = |project: &Path| Environment {
            project: project.to_owned(),
            cwd: cwd.clone(),
            flags: Flags {
                trust: served.flags.trust && project == served.project,
                ..served.flags.clone()
            },
            ..Environment::clone(served)
        };
        let is_open = |env: &Environment| {
            env.project == served.project
                || Trust::read(env).is_ok_and(|trust| trust.project.trusted)
        };
        let refusal = || {
            Error::new(format!(
                "{} lies neither in the served project nor in a trusted one",
                cwd.display()
            ))
            .hint("run `greenroom trust` there")
        };
        Ok(self.engine.beside(Library::open(
            cwd.ancestors().map(at).find(is_open).ok_or_else(refusal)?,
        )))
    }
}

/// An approval has no required field, and only `accept` allows.
fn elicitation(request: &Request) -> Value {
    let properties = if request.kind == RequestKind::Question {
        json!({"answer": {"type": "string", "description": request.options.join(" / ")}})
    } else {
        json!({})
    };
    let message = format!(
        "{}\n\n{}\n\n{}",
        request.headline(),
        request.detail.text().trim_end(),
        request.reason
    );
    json!({"method": "elicitation/create", "params": {"mode": "form", "message": visible(message.trim_end()), "requestedSchema": {"type": "object", "properties": properties}}})
}

fn answer(request: &Request, given: &Value) -> Answer {
    match (given["action"] == "accept", request.kind) {
        (true, RequestKind::Question) => Answer::Text(
            given["content"]["answer"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
        ),
        (true, _) => Answer::Allow,
        (false, _) => Answer::Deny { note: None },
    }
}

fn reply(mut result: RunResult) -> CallToolResult {
    let left_out = result.transcript.len().saturating_sub(TRANSCRIPT_LINES);
    let kept = result
        .transcript
        .iter()
        .skip(left_out)
        .map(|line| one_line(line, 300));
    result.transcript = (left_out > 0)
        .then(|| {
            format!(
                "[{left_out} earlier lines; `greenroom runs show {}` has all]",
                result.metadata.run_id
            )
        })
        .into_iter()
        .chain(kept)
        .collect();
    if result.status == Status::Completed {
        CallToolResult::structured(json!(result))
    } else {
        CallToolResult::structured_error(json!(result))
    }
}
