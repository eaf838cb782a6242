//! The loop: send the history, stream the reply, run its calls, and repeat until there are none.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio_util::sync::CancellationToken;

use super::calls::{self, Caller};
use super::history::History;
use super::repetition::Repetition;
use super::session::{Session, TurnOutcome};
use super::toolbox::OfferedTool;
use super::{compaction, messages, opening, persistent_context, resume, server_changes, warnings};
use crate::definition::{LoopModule, Trigger};
use crate::error::{Error, Result};
use crate::protocol::{AssistantMessage, ROOT, Record, Status, ToolCall};
use crate::provider::{Progress, StopReason};
use crate::run::{HookInput, SessionSource};
use crate::text::{one_line, wrap_in_tag};

/// One turn of one session.
struct Turn<'a> {
    session: &'a Arc<Session>,
    cancel: &'a CancellationToken,
    /// The last text that the model wrote.
    answer: String,
    /// How many model calls were made since the last message.
    model_calls: u32,
    /// Whether the last request was too large, so that compacting has been tried.
    has_overflowed: bool,
    repetition: Repetition,
    /// How many times a hook has kept the agent from stopping.
    continuations: u32,
    /// Whether the `after_agent` hooks have run since the model's last reply.
    has_run_stop_hooks: bool,
}

/// Runs a turn to its end. However it ends, that is recorded.
pub fn run(session: Arc<Session>, cancel: CancellationToken) -> BoxFuture<'static, TurnOutcome> {
    Box::pin(async move {
        session.record(Record::TurnStarted);
        let mut turn = Turn {
            session: &session,
            cancel: &cancel,
            answer: String::new(),
            model_calls: 0,
            has_overflowed: false,
            repetition: Repetition::default(),
            continuations: 0,
            has_run_stop_hooks: false,
        };
        let (status, error) = match turn.run_with_timeout().await {
            Ok(status) => (status, None),
            Err(error) => (Status::Failed, Some(error.message_with_hint())),
        };
        let outcome = TurnOutcome {
            status,
            answer: turn.answer,
            error,
        };
        end_turn(&session, &outcome, turn.has_run_stop_hooks).await;
        outcome
    })
}

impl Turn<'_> {
    async fn run_with_timeout(&mut self) -> Result<Status> {
        let session = self.session;
        let cancel = self.cancel;
        let timeout = session.plan().agent.timeout;
        let expired = session.services().clock.sleep(timeout.unwrap_or_default());
        // A turn that panicked and never ended would leave its reader waiting forever.
        let mut work = pin!(AssertUnwindSafe(self.run_loop()).catch_unwind());
        let mut has_timed_out = false;
        let result = tokio::select! {
            result = &mut work => result,
            () = expired, if timeout.is_some() => {
                has_timed_out = true;
                cancel.cancel();
                work.await
            }
        };
        has_timed_out |= session.run().has_timed_out();
        match result {
            Ok(Ok(Status::Cancelled)) if has_timed_out => Ok(Status::Timeout),
            Ok(result) => result,
            Err(_panic) => {
                resume::interrupt_open_calls(session);
                Err(Error::new("the turn was ended by a panic"))
            }
        }
    }

    async fn run_loop(&mut self) -> Result<Status> {
        self.session.planning().begin_turn();
        if self.session.mark_started() {
            self.start_session().await;
        }
        let mut wants_reply = false;
        loop {
            if messages::take_inbox(self.session, self.cancel).await? {
                wants_reply = true;
                self.model_calls = 0;
                self.repetition = Repetition::default();
            }
            if self.cancel.is_cancelled() {
                return Ok(Status::Cancelled);
            }
            if let Some(reason) = self.session.services().hooks.take_stop() {
                self.session
                    .log()
                    .warn(format!("a hook stopped the agent: {reason}"));
                self.has_run_stop_hooks = true;
                return Ok(Status::Completed);
            }
            if !wants_reply && self.model_calls > 0 && !self.has_run_stop_hooks {
                wants_reply = self.run_stop_hooks().await;
                continue;
            }
            let cutoff = &self.session.shared().cutoff;
            if !wants_reply || cutoff.has_chosen_skill() {
                return Ok(Status::Completed);
            }
            if self.model_calls >= self.session.plan().max_turns
                || !cutoff.allows_call(self.session.id() == ROOT)
            {
                return Ok(Status::MaxTurns);
            }
            self.model_calls += 1;
            self.has_run_stop_hooks = false;
            let Some((reply, stop)) = self.call_model().await? else {
                return Ok(Status::Cancelled);
            };
            wants_reply = self.handle_reply(&reply, stop).await?;
        }
    }

    /// What happens once, before a session's first message.
    async fn start_session(&self) {
        let session = self.session;
        let services = session.services();
        services.trust.offer_at_start(self.cancel).await;
        warnings::warn_at_start(&session.plan(), &services.plan.catalog(), session.log());
        persistent_context::recall(session).await;
        let mut input = HookInput::default();
        if !session.with_history(History::is_empty) {
            input.source = SessionSource::Resume;
        }
        let outcome = services
            .hooks
            .run(Trigger::SessionStart, input, self.cancel)
            .await;
        if let Some(context) = outcome.context {
            session.tell_model(context);
        }
    }

    /// Runs the hooks for an agent that is done, and returns whether one keeps it going.
    async fn run_stop_hooks(&mut self) -> bool {
        self.has_run_stop_hooks = true;
        let input = HookInput {
            response: Some(self.answer.clone()),
            ..HookInput::default()
        };
        let hooks = &self.session.services().hooks;
        let outcome = hooks
            .run_at_stop(Trigger::AfterAgent, input, self.continuations, self.cancel)
            .await;
        let Some(feedback) = outcome.keep_going else {
            return false;
        };
        self.continuations += 1;
        self.session
            .tell_model(wrap_in_tag("hook_feedback", None, &feedback));
        true
    }

    /// Makes one model call. Returns `None` if it is cancelled; the text so far is kept.
    async fn call_model(&mut self) -> Result<Option<(AssistantMessage, StopReason)>> {
        let session = self.session;
        self.cancel
            .run_until_cancelled(session.services().slot.acquire())
            .await;
        let Some(opening) = opening::open(session, self.cancel).await? else {
            return Ok(None);
        };
        let catalog = session.run().library().current();
        if let Some(text) = session.announcements().update(&session.plan(), catalog) {
            session.tell_model(text);
        }
        for text in session.services().hooks.take_late_context() {
            session.tell_model(wrap_in_tag("hook_feedback", None, &text));
        }
        if compaction::is_due(session, &opening) {
            self.compact().await;
        }
        let toolbox = session.refresh_toolbox(self.cancel).await;
        if self.cancel.is_cancelled() {
            return Ok(None);
        }
        let opening = server_changes::apply(session, opening, &toolbox);
        let hooks = &session.services().hooks;
        let outcome = hooks.before_request(self.model_calls, self.cancel).await;
        if let Some(reason) = outcome.block {
            return Err(Error::new(format!("a hook blocked the request: {reason}")));
        }
        if let Some(context) = outcome.context {
            session.tell_model(context);
        }

        let log = session.log();
        let streams = session.plan().loop_module() != LoopModule::Basic;
        let mut partial = AssistantMessage::default();
        let mut sink = |progress: Progress| match progress {
            Progress::Text(text) => {
                partial.text.push_str(text);
                if streams {
                    log.text_delta(text);
                }
            }
            Progress::Thinking(text) => {
                if streams {
                    log.thinking_delta(text);
                }
            }
            Progress::Warning(text) => log.warn_once(text),
            Progress::Waiting(what, duration) => log.waiting(what, duration),
        };
        let history = session.with_history(|history| history.messages().to_vec());
        let request = session.model().request(&opening, &history, &mut sink);
        let Some(reply) = self.cancel.run_until_cancelled(request).await else {
            self.record_reply(&partial);
            return Ok(None);
        };
        let reply = reply?;
        self.record_reply(&reply.message);
        if let Some(tokens) = reply.tokens {
            let cost = reply.cost;
            session.record(Record::Usage { tokens, cost });
        }
        Ok(Some((reply.message, reply.stop)))
    }

    async fn compact(&mut self) {
        if compaction::compact(self.session, self.cancel).await {
            self.repetition.forget_results();
        }
    }

    fn record_reply(&mut self, reply: &AssistantMessage) {
        if *reply != AssistantMessage::default() {
            self.session.record(Record::Assistant(reply.clone()));
        }
        if !reply.text.trim().is_empty() {
            self.answer.clone_from(&reply.text);
        }
    }

    /// Acts on a reply, and returns whether the model is to be called again.
    async fn handle_reply(&mut self, reply: &AssistantMessage, stop: StopReason) -> Result<bool> {
        let was_compacted = self.has_overflowed;
        self.has_overflowed = matches!(stop, StopReason::Overflow(_));
        match stop {
            StopReason::Done if reply.calls.is_empty() => return Ok(self.handle_final_reply()),
            StopReason::Done => self.run_calls(&reply.calls).await?,
            StopReason::Overflow(cause) if was_compacted => {
                return Err(Error::new(cause).hint("it does not fit even after compacting"));
            }
            StopReason::Overflow(_) => self.compact().await,
            StopReason::Length => {
                let message = "the reply was cut at the limit on output, and none of its calls ran";
                return Err(Error::new(message).hint("raise `max_tokens`, or ask for less at once"));
            }
            StopReason::Refused(explanation) => {
                let mut message = "the model refused to go on".to_owned();
                // OpenAI gives the explanation as the reply's text, which has been shown.
                let shown = one_line(&reply.text, usize::MAX);
                if !shown.contains(explanation.trim_end_matches('…')) {
                    message = format!("{message}: {explanation}");
                }
                return Err(Error::new(message));
            }
            StopReason::UnknownModel(cause) | StopReason::Failed(cause) => {
                let error = Error::new(&cause);
                if !self.session.model().is_scripted() {
                    self.session.record(Record::ProviderFailed { cause });
                }
                return Err(error);
            }
        }
        Ok(true)
    }

    /// Handles a reply without calls, and returns whether the model is to be called again.
    fn handle_final_reply(&self) -> bool {
        if let Some(nudge) = self.session.planning().nudge_after_plan() {
            self.session.tell_model(nudge);
            return true;
        }
        if self.answer.is_empty() && !self.session.model().is_scripted() {
            self.session
                .log()
                .warn("the model ended its turn without an answer");
        }
        false
    }

    /// Runs a reply's calls. Neighbouring reads and delegations run side by side, any other alone.
    async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<()> {
        let toolbox = self.session.toolbox(self.cancel).await;
        let can_overlap = |call: &ToolCall| {
            toolbox
                .resolve(&call.name)
                .is_some_and(|tool| tool.can_overlap())
        };
        let mut outcomes = Vec::new();
        for group in calls.chunk_by(|call, next| can_overlap(call) && can_overlap(next)) {
            // An earlier call may have written a definition. Reloading once, here, also keeps
            // children starting in the order of their calls.
            let mut tools = group.iter().filter_map(|call| toolbox.resolve(&call.name));
            if tools.any(OfferedTool::uses_definitions) {
                self.session.run().library().reload_async().await;
            }
            let running = group
                .iter()
                .map(|call| calls::run(self.session, call, Caller::Model, self.cancel));
            outcomes.extend(join_all(running).await);
        }
        if !self.cancel.is_cancelled()
            && let Some(repeated) = self.repetition.check(calls, &outcomes)?
        {
            self.session.log().info(repeated.notice_for_user());
            self.session.tell_model(repeated.warning_for_model());
        }
        Ok(())
    }
}

/// Runs the closing hooks, records the turn's end, and starts the next turn if input is waiting.
async fn end_turn(session: &Arc<Session>, outcome: &TurnOutcome, has_run_stop_hooks: bool) {
    let services = session.services();
    let closing = session.run().closing();
    let is_root = session.id() == ROOT;
    services.slot.release().await;

    let mut triggers = Vec::new();
    if outcome.status == Status::Failed {
        triggers.push(Trigger::OnError);
    }
    if outcome.status != Status::Cancelled && !has_run_stop_hooks {
        triggers.push(Trigger::AfterAgent);
    }
    // The root's session ends with the run.
    if !is_root {
        triggers.push(Trigger::SessionEnd);
    }
    for trigger in triggers {
        let input = HookInput {
            response: Some(outcome.answer.clone()),
            error: outcome.error.clone(),
            ..HookInput::default()
        };
        services.hooks.run(trigger, input, closing).await;
    }
    // A demand to stop does not outlast its turn.
    services.hooks.take_stop();

    if is_root {
        session.run().snapshot().finish(session.log()).await;
    }
    session.record(Record::TurnEnded {
        status: outcome.status,
        error: outcome.error.clone(),
    });
    session.policy().clear_skill_rules();
    if session.inbox().end_turn() && !closing.is_cancelled() {
        session.spawn_turn();
    }
}
