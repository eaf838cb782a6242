//! Running an agent.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Catalog;
use crate::error::{Error, Result};
use crate::protocol::{self, Answer, Request, RequestKind};
use crate::session::{Engine, OnAsk, Options, RunResult, Target};
use crate::settings::Environment;

type Listener = Box<dyn FnMut(&Event) + Send>;
type Approver = Box<dyn Fn(Approval) -> BoxFuture<'static, bool> + Send + Sync>;

/// How to run an agent. By default there is no time limit, and what would ask is denied.
#[derive(Default)]
#[must_use]
pub struct RunOptions {
    context: Option<String>,
    cwd: Option<PathBuf>,
    timeout: Option<Duration>,
    model: Option<String>,
    cancel: CancellationToken,
    on_event: Option<Listener>,
    on_approval: Option<Approver>,
}

/// Something that happened in a run: one line of `greenroom run --events`.
#[derive(Debug, Clone, PartialEq)]
pub struct Event(Value);

/// A call that waits for leave.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approval {
    /// The agents from the root down to the one that asks.
    pub chain: Vec<String>,
    /// Such as "wants to edit src/cart.rs".
    pub title: String,
    /// The whole command, the diff, or the arguments.
    pub detail: String,
    /// Why it asks.
    pub reason: String,
    /// It touches a secret, leaves the project or the sandbox, or cannot be judged. Only a person should allow it.
    pub guarded: bool,
}

/// Runs an agent to the end of its turn, and returns what `greenroom run --json` prints. It needs a Tokio runtime.
///
/// ```no_run
/// # async fn review() -> Result<(), greenroom::Error> {
/// use greenroom::{Catalog, RunOptions, run_subagent};
///
/// let options = RunOptions::default()
///     .on_event(|event| print!("{}", event.text().filter(|_| event.kind() == "text_delta").unwrap_or_default()))
///     .on_approval(|approval| async move { !approval.guarded });
/// let result = run_subagent("code-reviewer", "Review the last commit", &Catalog::load(".")?, options).await?;
/// println!("{}", result.status);
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// If the run cannot start: the agent is unknown or broken, settings cannot be read, or there is no model.
/// A run that starts and then fails is no error; see [`RunResult::status`].
pub async fn run_subagent(
    name: &str,
    goal: &str,
    catalog: &Catalog,
    options: RunOptions,
) -> Result<RunResult> {
    let RunOptions {
        context,
        cwd,
        timeout,
        model,
        cancel,
        mut on_event,
        on_approval,
    } = options;
    let mut env = Environment::clone(&catalog.library.env);
    if let Some(cwd) = cwd {
        let inside = env
            .project
            .join(&cwd)
            .canonicalize()
            .ok()
            .filter(|cwd| cwd.is_dir() && cwd.starts_with(&env.project));
        env.cwd = inside
            .ok_or_else(|| Error::new(format!("{} is no folder of the project", cwd.display())))?;
    }
    env.flags.model = model;
    let engine = Engine::with_tools(catalog.library.sibling(env), catalog.tools.clone());
    let on_ask = if on_approval.is_some() {
        OnAsk::Prompt
    } else {
        OnAsk::Deny
    };
    let run = engine.start(
        Options {
            target: Target::Named(name.to_owned()),
            on_ask,
            context,
            ..Options::default()
        },
        &protocol::UserMessage::typed(goal),
    )?;
    let hear = move |event: &protocol::Event| {
        on_event
            .iter_mut()
            .zip(crate::json::EventJson::new(event).map(|event| serde_json::json!(event)))
            .for_each(|(tell, event)| tell(&Event(event)))
    };
    let ask = move |request: Request| -> BoxFuture<'static, Answer> {
        let Some(approve) = on_approval
            .as_ref()
            .filter(|_| request.kind != RequestKind::Question)
        else {
            return Box::pin(async { Answer::Nobody });
        };
        let guarded = !matches!(request.kind, RequestKind::Call | RequestKind::Plan);
        let allowed = approve(Approval {
            detail: request.detail.text().to_owned(),
            chain: request.chain,
            title: request.title,
            reason: request.reason,
            guarded,
        });
        Box::pin(async {
            if allowed.await {
                Answer::Allow
            } else {
                Answer::Deny { note: None }
            }
        })
    };
    // The run ends in good order also if this future is dropped.
    let cancel = cancel.child_token();
    let _guard = cancel.clone().drop_guard();
    let finished = tokio::spawn(async move {
        let result = run.finish(timeout, &cancel, hear, &ask).await;
        engine.hub.close().await;
        result
    });
    finished.await.map_err(Error::new)
}

impl RunOptions {
    /// What the agent should know besides the goal.
    pub fn context(self, text: impl Into<String>) -> Self {
        Self {
            context: Some(text.into()),
            ..self
        }
    }

    /// The working folder, within the project.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            cwd: Some(folder.into()),
            ..self
        }
    }

    /// Ends the run after so much wall time.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// Runs every session on this model, given as `provider/id`.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self {
            model: Some(model.into()),
            ..self
        }
    }

    /// Ends the run when the token is cancelled.
    pub fn cancel(self, cancel: CancellationToken) -> Self {
        Self { cancel, ..self }
    }

    /// Is told of each event, in order.
    pub fn on_event(self, tell: impl FnMut(&Event) + Send + 'static) -> Self {
        Self {
            on_event: Some(Box::new(tell)),
            ..self
        }
    }

    /// Decides each call that asks, one at a time. `true` allows it once.
    pub fn on_approval<F: Future<Output = bool> + Send + 'static>(
        self,
        approve: impl Fn(Approval) -> F + Send + Sync + 'static,
    ) -> Self {
        Self {
            on_approval: Some(Box::new(move |approval| Box::pin(approve(approval)))),
            ..self
        }
    }
}

impl Event {
    /// Its `type`, such as `text_delta` or `tool_call`. More may be added.
    pub fn kind(&self) -> &str {
        self.0["type"].as_str().unwrap_or_default()
    }

    /// The session in which it happened.
    pub fn session(&self) -> &str {
        self.0["session"].as_str().unwrap_or_default()
    }

    /// That session's parent, or `None` for the root.
    pub fn parent(&self) -> Option<&str> {
        self.0["parent"].as_str()
    }

    /// The text of a delta, a message or a notice.
    pub fn text(&self) -> Option<&str> {
        self.0["text"].as_str()
    }

    /// All of its fields.
    pub fn json(&self) -> &Value {
        &self.0
    }
}
