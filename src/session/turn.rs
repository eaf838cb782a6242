//! The loop: send the history, stream the reply, run its calls, and repeat until there are none.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio_util::sync::CancellationToken;

use super::Session;
use super::hooks::Moment;
use super::input::Input;
use crate::definition::{LoopModule, ToolKind, Trigger};
use crate::error::{Error, Result};
use crate::protocol::*;
use crate::provider::{self, Progress, Reply, Said, Scripted, Sink, Stop, ToolCall};
use crate::sync::Locked;
use crate::tool::ToolResult;

/// So many times the same call may fail in a row.
const SAME_FAILURES: u32 = 3;

#[derive(Debug, Clone)]
pub struct Outcome {
    pub status: Status,
    pub answer: String,
    pub error: Option<String>,
}

/// What the loop keeps from one model call to the next.
#[derive(Default)]
struct Course {
    answer: String,
    model_calls: u32,
    has_overflowed: bool,
    failures: HashMap<(String, String), u32>,
}

impl Session {
    /// Hands over input: during a turn it is taken before the next model call, and otherwise it starts one.
    pub(super) fn deliver(self: &Arc<Self>, input: Input) {
        {
            let mut state = self.state.locked();
            state.inbox.push_back(input);
            state.is_restarted = state
                .cancel
                .as_ref()
                .is_some_and(CancellationToken::is_cancelled);
        }
        if let Some(cancel) = self.claim(&self.run.closing) {
            self.run.tasks.spawn(self.clone().turn(cancel));
        }
    }

    /// The token of a new turn, unless one is under way.
    pub(super) fn claim(&self, above: &CancellationToken) -> Option<CancellationToken> {
        let mut state = self.state.locked();
        state
            .cancel
            .is_none()
            .then(|| state.cancel.insert(above.child_token()).clone())
    }

    pub(super) fn turn(self: Arc<Self>, cancel: CancellationToken) -> BoxFuture<'static, Outcome> {
        Box::pin(async move {
            self.record(Record::TurnStarted);
            let (mut course, limit) = (Course::default(), self.plan().agent.timeout);
            let (ended, timed_out) = {
                // A turn that never ended would leave its reader waiting for ever.
                let work = AssertUnwindSafe(self.converse(&mut course, &cancel)).catch_unwind();
                let mut work = std::pin::pin!(
                    work.map(|ended| ended.unwrap_or_else(|_| Err(self.after_panic())))
                );
                tokio::select! {
                    ended = &mut work => (ended, false),
                    () = self.clock.run_down(limit.unwrap_or_default()), if limit.is_some() => {
                        cancel.cancel();
                        (work.await, true)
                    }
                }
            };
            let (status, error) = match ended {
                Ok(Status::Cancelled)
                    if timed_out
                        || self
                            .run
                            .has_timed_out
                            .load(std::sync::atomic::Ordering::Relaxed) =>
                {
                    (Status::Timeout, None)
                }
                Ok(status) => (status, None),
                Err(error) => (Status::Failed, Some(error.in_full())),
            };
            let outcome = Outcome {
                status,
                answer: course.answer,
                error,
            };
            self.end_turn(&outcome, &cancel).await;
            outcome
        })
    }

    async fn converse(
        self: &Arc<Self>,
        course: &mut Course,
        cancel: &CancellationToken,
    ) -> Result<Status> {
        self.begin(cancel).await?;
        let mut wants_reply = false;
        loop {
            if self.take_inbox(cancel).await? {
                (wants_reply, course.model_calls) = (true, 0);
            }
            match () {
                () if cancel.is_cancelled() => return Ok(Status::Cancelled),
                () if !wants_reply => return Ok(Status::Completed),
                () if course.model_calls >= self.plan().max_turns => return Ok(Status::MaxTurns),
                () => course.model_calls += 1,
            }
            let (said, stop) = self.ask_model(cancel).await?;
            if !said.text.trim().is_empty() {
                course.answer.clone_from(&said.text);
            }
            let had_overflowed = std::mem::replace(
                &mut course.has_overflowed,
                matches!(stop, Some(Stop::Overflow(_))),
            );
            match stop {
                None => return Ok(Status::Cancelled),
                Some(Stop::Done) if said.calls.is_empty() => {
                    wants_reply = self.urge_on();
                    if !wants_reply && course.answer.is_empty() && !self.is_scripted() {
                        self.notice(Level::Warning, "the model ended its turn without an answer");
                    }
                }
                Some(Stop::Done) => self.run_calls(&said.calls, course, cancel).await?,
                Some(Stop::Overflow(_)) if !had_overflowed => self.compact(cancel).await,
                Some(Stop::Overflow(cause)) => {
                    return Err(Error::new(cause).hint("it does not fit even after compacting"));
                }
                Some(Stop::Length) => {
                    return Err(Error::new(
                        "the reply was cut at the limit on output, and none of its calls ran",
                    )
                    .hint("raise `max_tokens`, or ask for less at once"));
                }
                Some(Stop::Refused) => return Err(Error::new("the model refused to go on")),
                Some(Stop::Failed(cause)) => return Err(Error::new(cause)),
            }
        }
    }

    /// Neighbouring reads and delegations run side by side. Any other call runs alone.
    async fn run_calls(
        self: &Arc<Self>,
        calls: &[ToolCall],
        course: &mut Course,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let toolbox = self.toolbox(cancel).await;
        let shares = |call: &ToolCall| {
            toolbox.find(&call.name).is_some_and(|offered| {
                offered.is_builtin && matches!(offered.kind, ToolKind::Read | ToolKind::Delegate)
            })
        };
        let (mut failures, mut any_succeeded) = (HashMap::new(), false);
        for group in calls.chunk_by(|one, next| shares(one) && shares(next)) {
            let results = join_all(
                group
                    .iter()
                    .map(|call| self.call(call, super::gate::Caller::Model, cancel)),
            )
            .await;
            any_succeeded |= results.iter().any(|finished| !finished.result.is_error);
            for (call, _) in group
                .iter()
                .zip(results)
                .filter(|(_, finished)| finished.result.is_error)
            {
                let key = (call.name.clone(), call.arguments.clone());
                failures.insert(key.clone(), course.failures.get(&key).unwrap_or(&0) + 1);
            }
        }
        // A call that fails again after others have succeeded, as tests do between edits, is no loop.
        course.failures = if any_succeeded {
            HashMap::new()
        } else {
            failures
        };
        match course
            .failures
            .iter()
            .find(|(_, count)| **count >= SAME_FAILURES)
            .filter(|_| !cancel.is_cancelled())
        {
            Some(((tool, _), _)) => Err(Error::new(format!(
                "the same call to {tool} failed {SAME_FAILURES} times in a row"
            ))),
            None => Ok(()),
        }
    }

    /// One model call. With no stop it was cancelled, and what had arrived is kept.
    async fn ask_model(
        self: &Arc<Self>,
        cancel: &CancellationToken,
    ) -> Result<(Said, Option<Stop>)> {
        cancel.run_until_cancelled(self.take_slot()).await;
        let opening = self.open(cancel).await?;
        self.announce_news();
        if self.is_nearly_full(&opening) {
            self.compact(cancel).await;
        }
        let (history, streams) = (
            self.state.locked().history.items.clone(),
            self.plan().loop_module() != LoopModule::Basic,
        );
        let mut so_far = Said::default();
        let mut sink = |progress: Progress| match progress {
            Progress::Text(text) | Progress::Thinking(text) if text.is_empty() => {}
            Progress::Text(text) => {
                so_far.text.push_str(text);
                streams.then(|| self.tell(News::Text(self.run.redact(text))));
            }
            Progress::Thinking(text) => {
                _ = streams.then(|| self.tell(News::Thinking(self.run.redact(text))))
            }
            Progress::Warning(text) => self.warn_once(text),
            Progress::Waiting(what, wait) => {
                self.tell(News::Activity(Activity::Waiting(what, wait)))
            }
        };
        let reply = cancel
            .run_until_cancelled(self.request(&opening.0, &opening.1, &history, &mut sink))
            .await
            .transpose()?;
        let (said, stop, tokens) = reply.map_or((so_far, None, None), |reply| {
            (reply.said, Some(reply.stop), reply.tokens)
        });
        if said != Said::default() {
            self.record(Record::Assistant(said.clone()));
        }
        self.count(tokens);
        Ok((said, stop))
    }

    pub(super) async fn request(
        &self,
        system: &str,
        tools: &[provider::ToolSpec],
        history: &[provider::Item],
        sink: Sink<'_>,
    ) -> Result<Reply> {
        let plan = self.plan();
        if self.is_scripted() {
            let env = &self.run.engine.library.env;
            let known = self.run.script.locked().clone();
            let script = known.map_or_else(
                || Scripted::read(&env.path(&plan.model.clone()?.id.id, &env.cwd)).map(Arc::new),
                Ok,
            )?;
            let script = self.run.script.locked().get_or_insert(script).clone();
            let any_denied = self.state.locked().any_denied;
            return Ok(script
                .play(
                    self.role
                        .get_or_init(|| Mutex::new(script.cast(plan.name()))),
                    any_denied,
                    sink,
                )
                .await);
        }
        let (choice, patience) = (
            plan.model.as_ref().map_err(Clone::clone)?,
            self.catalog().settings.limits.stream_timeout,
        );
        Ok(self
            .run
            .engine
            .gateway
            .stream(
                provider::Request {
                    choice,
                    system,
                    tools,
                    history,
                    patience,
                },
                sink,
            )
            .await)
    }

    pub(super) fn count(&self, tokens: Option<provider::Tokens>) {
        let price = self
            .plan()
            .model
            .as_ref()
            .ok()
            .and_then(|choice| choice.facts.price);
        tokens.map(|tokens| {
            self.record(Record::Usage {
                tokens,
                cost: price.map(|price| tokens.cost(price)),
            })
        });
    }

    /// What happens before a session's first message.
    async fn begin(self: &Arc<Self>, cancel: &CancellationToken) -> Result<()> {
        let plans_first = self.plan().loop_module() == LoopModule::WithPlanning;
        let has_started = {
            let mut state = self.state.locked();
            (state.is_planning, state.is_plan_fresh) = (plans_first, false);
            std::mem::replace(&mut state.has_started, true)
        };
        if !has_started {
            self.settle_trust(cancel).await?;
            self.plan()
                .notes
                .iter()
                .filter(|note| *note != crate::plan::Plan::EXACT_TOOLS)
                .for_each(|note| self.warn_once(note.clone()));
            self.warn_of_dropped_keys();
            self.recall();
            let said = self
                .run_hooks(Trigger::SessionStart, Moment::default(), cancel)
                .await;
            said.context
                .map(|text| self.record(Record::User { text, typed: None }));
        }
        Ok(())
    }

    fn after_panic(&self) -> Error {
        self.answer_open_calls(|_| ToolResult::error("interrupted, may have run"));
        Error::new("the turn was ended by a panic")
    }

    /// Gives each call of the last reply that has no result one, without making it.
    pub(super) fn answer_open_calls(&self, result: impl Fn(&ToolCall) -> ToolResult) {
        let open = self.state.locked().history.open_calls();
        for call in open {
            self.record(Record::ToolResult(Finished {
                result: result(&call),
                call: call.id,
                tool: call.name,
                verdict: None,
                denial: None,
                ran: false,
                diff: None,
                addition: None,
            }));
        }
    }

    async fn end_turn(self: &Arc<Self>, outcome: &Outcome, cancel: &CancellationToken) {
        self.leave_slot().await;
        let moment = || Moment {
            response: Some(outcome.answer.clone()),
            error: outcome.error.clone(),
            ..Moment::default()
        };
        let triggers = [
            (outcome.status == Status::Failed).then_some(Trigger::OnError),
            (outcome.status != Status::Cancelled).then_some(Trigger::AfterAgent),
            self.parent.is_some().then_some(Trigger::SessionEnd),
        ];
        for trigger in triggers.into_iter().flatten() {
            self.run_hooks(trigger, moment(), &self.run.closing).await;
        }
        if self.parent.is_none() {
            self.finish_snapshot().await;
        }
        self.record(Record::TurnEnded {
            status: outcome.status,
            error: outcome.error.clone(),
        });
        let has_more = {
            let mut state = self.state.locked();
            state.approvals.clear();
            state.cancel = None;
            // What a person typed before the cancellation waits for their next message. A task ends with its turn.
            state
                .inbox
                .retain(|input| !cancel.is_cancelled() || matches!(input, Input::Typed(_)));
            let goes_on = std::mem::take(&mut state.is_restarted) || !cancel.is_cancelled();
            !state.inbox.is_empty() && goes_on && !self.run.closing.is_cancelled()
        };
        if let Some(cancel) = has_more.then(|| self.claim(&self.run.closing)).flatten() {
            self.run.tasks.spawn(self.clone().turn(cancel));
        }
    }
}
