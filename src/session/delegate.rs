//! Sub-sessions: starting one, waiting for it, and the one result that returns.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::gate::Caller;
use super::hooks::Moment;
use super::input::Input;
use super::{History, Session};
use crate::catalog::Catalog;
use crate::definition::{Agent, Trigger};
use crate::error::{Error, Result};
use crate::protocol::{Record, SessionId, Status};
use crate::store::journal::Stored;
use crate::sync::Locked;
use crate::tool::ToolResult;

#[derive(Deserialize, JsonSchema)]
pub struct Task {
    pub agent: String,
    pub instruction: String,
    pub context: Option<String>,
    /// Continues a finished child
    pub session_id: Option<String>,
}

impl Session {
    pub(super) async fn delegate(
        self: &Arc<Self>,
        task: Task,
        call: &str,
        caller: Caller,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        let (catalog, plan) = (self.run.engine.library.current(), self.plan());
        if task.instruction.trim().is_empty() {
            return Err(ToolResult::error("`instruction` is empty")
                .with_recovery_hint("say what the agent should do"));
        }
        let entry = match caller {
            Caller::Model => plan.callee(&task.agent, &catalog)?,
            Caller::Person => plan
                .callee(&task.agent, &catalog)
                .or_else(|_| catalog.agents.get(&task.agent))?,
        };
        entry.ensure_valid()?;
        let agent = self.confirmed(entry, cancel).await;
        let child = match task.session_id.as_deref().filter(|id| !id.is_empty()) {
            Some(id) => self.finished_child(id, agent, catalog.clone(), call)?,
            None => self.spawn_child(agent, catalog.clone(), Some(call), false)?,
        };
        // With `@agent !line`, an author plays the child's model too.
        let instruction = if caller == Caller::Person {
            Input::Typed(self.state.locked().latest_message.excerpt(task.instruction))
        } else {
            Input::Task(task.instruction)
        };
        let context = task
            .context
            .filter(|context| !context.trim().is_empty())
            .map(Input::Context);
        Ok(self
            .await_child(
                &child,
                context.into_iter().chain([instruction]).collect(),
                cancel,
            )
            .await)
    }

    pub(super) fn spawn_child(
        self: &Arc<Self>,
        agent: Agent,
        catalog: Arc<Catalog>,
        call: Option<&str>,
        is_fork: bool,
    ) -> Result<Arc<Self>> {
        let (plan, limits) = (self.plan(), self.run.first.settings.limits);
        if plan.chain.len() > limits.max_depth as usize {
            return Err(Error::new(format!(
                "delegation goes at most {} deep (`delegation.max_depth`)",
                limits.max_depth
            ))
            .hint("do the work yourself"));
        }
        if self.run.last_session.load(Ordering::Relaxed) >= limits.max_sessions {
            return Err(Error::new(format!(
                "a run has at most {} sessions (`delegation.max_sessions`)",
                limits.max_sessions
            ))
            .hint("do the rest yourself"));
        }
        let plan = plan.child(&agent, &catalog)?;
        let child = Self::new(
            self.run.fresh_session(),
            Some(self.clone()),
            self.run.clone(),
            Some(agent),
            plan,
            catalog,
        );
        Ok(Self {
            is_in_fork: is_fork || child.is_in_fork,
            ..child
        }
        .join(call.map(str::to_owned)))
    }

    pub(super) async fn await_child(
        self: &Arc<Self>,
        child: &Arc<Self>,
        inputs: Vec<Input>,
        cancel: &CancellationToken,
    ) -> ToolResult {
        let Some(token) = child.claim(cancel) else {
            return ToolResult::error("that session is still at work");
        };
        let moment = |response| Moment {
            subagent: Some(child.plan().name().to_owned()),
            response,
            ..Moment::default()
        };
        let said = self
            .run_hooks(Trigger::SubagentStart, moment(None), cancel)
            .await;
        child
            .state
            .locked()
            .inbox
            .extend(said.context.map(Input::Context).into_iter().chain(inputs));
        if said.block.is_some() {
            token.cancel();
        }
        self.leave_slot().await;
        let outcome = child.clone().turn(token).await;
        self.run_hooks(
            Trigger::SubagentStop,
            moment(Some(outcome.answer.clone())),
            cancel,
        )
        .await;
        let mut files: Vec<_> = std::mem::take(&mut child.state.locked().written);
        self.state.locked().written.extend(files.iter().cloned());
        files.sort();
        files.dedup();
        let error = said
            .block
            .map(|reason| format!("a hook blocked it: {reason}"))
            .or(outcome.error);
        ToolResult {
            artifacts: files
                .iter()
                .map(|path| self.run.engine.library.env.show(path))
                .collect(),
            ..result(child.id, outcome.status, &outcome.answer, error)
        }
    }

    fn finished_child(
        self: &Arc<Self>,
        id: &str,
        agent: Agent,
        catalog: Arc<Catalog>,
        call: &str,
    ) -> Result<Arc<Self>> {
        let unknown = || {
            Error::new(format!(
                "`{id}` is no session of {} that you started",
                agent.name
            ))
            .hint("leave `session_id` out to start a new one")
        };
        let number = session_number(id).ok_or_else(unknown)?;
        let live = self.run.sessions.locked().get(&number).cloned();
        if let Some(child) = live {
            return (child
                .parent
                .as_ref()
                .is_some_and(|parent| parent.id == self.id)
                && child.plan().name() == agent.name)
                .then_some(child)
                .ok_or_else(unknown);
        }
        let mut stored = self
            .run
            .stored
            .iter()
            .flat_map(|stored| &stored.events)
            .filter(|event| event.session == number && event.parent == Some(self.id));
        stored.find(|event| matches!(event.record(), Some(Record::SessionStarted(identity)) if identity.agent == agent.name)).ok_or_else(unknown)?;
        let plan = self.plan().child(&agent, &catalog)?;
        Ok(Self::new(
            number,
            Some(self.clone()),
            self.run.clone(),
            Some(agent),
            plan,
            catalog,
        )
        .join(Some(call.to_owned())))
    }
}

/// `s2` is 2.
pub fn session_number(id: &str) -> Option<SessionId> {
    id.trim().trim_start_matches('s').parse().ok()
}

/// What a child of a run that was killed had come to.
pub fn stored_result(stored: &Stored, child: SessionId) -> ToolResult {
    let mut history = History::default();
    stored
        .records(child)
        .for_each(|record| history.apply(record));
    let answer = history.answer().unwrap_or_default();
    match stored.records(child).last() {
        Some(Record::TurnEnded { status, error }) => result(child, *status, answer, error.clone()),
        _ => result(
            child,
            Status::Failed,
            answer,
            Some("interrupted, may have run in part; `session_id` continues it".to_owned()),
        ),
    }
}

fn result(child: SessionId, status: Status, answer: &str, error: Option<String>) -> ToolResult {
    let output = [Some(answer.trim()), error.as_deref()]
        .into_iter()
        .flatten()
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
    ToolResult {
        is_error: status != Status::Completed,
        ..ToolResult::new(output).with_summary(format!("status: {status}, session_id: s{child}"))
    }
}
