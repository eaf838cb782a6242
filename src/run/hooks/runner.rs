//! Runs a session's hooks for one event, in order, and combines their answers.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::answer::HookAnswer;
use super::input::HookInput;
use super::job::hook_job;
use super::payload::{HookSession, arguments_for};
use super::python::PythonHooks;
use crate::definition::{Action, Builtin, Hook, Order, Rule, RuleList, ToolName, ToolSet, Trigger};
use crate::dialect::HookProtocol;
use crate::plan::Disk;
use crate::policy::{Call, Policy, RuleSource, SourcedRules};
use crate::process::Job;
use crate::run::background_hooks::BackgroundHooks;
use crate::run::context::RunContext;
use crate::run::python::PythonModules;
use crate::run::session_log::SessionLog;
use crate::run::session_plan::SessionPlan;
use crate::store::journal;
use crate::sync::{Locked, blocking};
use crate::text::truncate_middle;

const STDOUT_BYTES: usize = 1 << 20;
const CONTEXT_BYTES: usize = 20_000;
/// How many times in a row hooks may keep an agent from stopping. Claude Code and Copilot agree.
const MAX_CONTINUATIONS: u32 = 8;

pub struct HookRunner {
    /// The session's id as hooks are told it.
    session_id: String,
    plan: Arc<SessionPlan>,
    log: Arc<SessionLog>,
    python: PythonHooks,
    /// The hooks that loaded skills have added.
    skill_hooks: Mutex<Vec<Hook>>,
    /// The hooks with `once` that have passed, and do not run again.
    spent: Mutex<Vec<Hook>>,
    journal: PathBuf,
    background: BackgroundHooks,
    /// What hooks in the background have left for the model.
    late_context: Arc<Mutex<Vec<String>>>,
    /// The reason, if a hook has told the agent to stop altogether.
    stop: Mutex<Option<String>>,
}

/// What the hooks for one event said together.
#[derive(Default)]
pub struct HookOutcome {
    /// The reason, if a hook blocks what is about to happen.
    pub block: Option<String>,
    pub ask: Option<HookAsk>,
    /// Text for the model.
    pub context: Option<String>,
    /// The call's new arguments, if a `before_tool` hook changed them.
    pub arguments: Option<Value>,
    /// The call's new output, if a hook changed it after the call.
    pub output: Option<String>,
    /// What the agent is told, if it was about to stop and a hook keeps it going.
    pub keep_going: Option<String>,
}

/// A demand that a call be approved.
pub struct HookAsk {
    pub reason: String,
    /// Whether only the user can approve it, and not `--on-ask allow`.
    pub is_guarded: bool,
}

impl HookRunner {
    pub fn new(
        run: &RunContext,
        plan: Arc<SessionPlan>,
        log: Arc<SessionLog>,
        python: Arc<PythonModules>,
    ) -> Self {
        Self {
            session_id: format!("{}-s{}", run.id(), log.session()),
            python: PythonHooks::new(python, log.clone()),
            plan,
            log,
            skill_hooks: Mutex::default(),
            spent: Mutex::default(),
            journal: run.folder().join(journal::FILE),
            background: run.background_hooks().clone(),
            late_context: Arc::default(),
            stop: Mutex::default(),
        }
    }

    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// Takes what hooks in the background have left for the model.
    pub fn take_late_context(&self) -> Vec<String> {
        std::mem::take(&mut self.late_context.locked())
    }

    /// Takes the reason why a hook has told the agent to stop, if one has.
    pub fn take_stop(&self) -> Option<String> {
        self.stop.locked().take()
    }

    /// Runs the hooks for an agent that is about to stop, and has been kept going `times` so far.
    pub async fn run_at_stop(
        &self,
        trigger: Trigger,
        mut input: HookInput,
        times: u32,
        cancel: &CancellationToken,
    ) -> HookOutcome {
        input.was_kept_going = times > 0;
        let mut outcome = self.run(trigger, input, cancel).await;
        if times >= MAX_CONTINUATIONS
            && let Some(reason) = outcome.keep_going.take()
        {
            self.log.warn(format!(
                "the agent stops after a hook kept it going {times} times: {reason}"
            ));
        }
        if let Some(reason) = &outcome.keep_going {
            self.log
                .info(format!("a hook keeps the agent going: {reason}"));
        }
        outcome
    }

    pub fn add_skill_hooks(&self, hooks: Vec<Hook>) {
        let mut known = self.skill_hooks.locked();
        for hook in hooks {
            if !known.contains(&hook) {
                known.push(hook);
            }
        }
    }

    /// Runs the hooks for `trigger` until one blocks. Each sees a call as those before it left it.
    pub async fn run(
        &self,
        trigger: Trigger,
        mut input: HookInput,
        cancel: &CancellationToken,
    ) -> HookOutcome {
        let mut outcome = HookOutcome::default();
        for answer in self.python.run(trigger, &input, cancel).await {
            outcome.add(answer);
        }
        if trigger == Trigger::BeforeTool
            && let Some(guard) = self.python.unmounted_guard().await
        {
            let reason = format!(
                "`{}` may be a guard, and is not mounted: {}",
                guard.name, guard.cause
            );
            outcome.ask = Some(HookAsk {
                reason,
                is_guarded: guard.has_changed,
            });
        }
        for hook in self.hooks_for(trigger, &input) {
            if outcome.block.is_some() {
                break;
            }
            if let (Trigger::BeforeTool, Some(call)) = (trigger, &mut input.call)
                && let Some(arguments) = &outcome.arguments
            {
                call.arguments.clone_from(arguments);
            }
            if let (Some(condition), Some(call)) = (&hook.condition, &input.call)
                && !may_match(condition, call, &self.plan.get().policy)
            {
                continue;
            }
            if let Some(reason) = &hook.refusal {
                let message = format!("the hook at {} does not run: {reason}", hook.origin);
                if !hook.is_command {
                    outcome.ask(message.clone());
                } else if hook.fail_closed {
                    outcome.block = Some(message.clone());
                } else {
                    outcome.ask_the_user(message.clone());
                }
                self.log.warn_once(message);
            } else if self.is_still_trusted(&hook).await {
                let job = self.job(&hook, &input);
                if hook.is_async {
                    self.start_in_background(hook, job);
                    continue;
                }
                let Some((mut answer, failure)) =
                    cancel.run_until_cancelled(execute(&hook, job)).await
                else {
                    break;
                };
                if let Some(call) = &input.call {
                    self.import_arguments(&hook, call, &mut answer);
                }
                self.take_result(hook, answer, failure, &mut outcome);
            } else {
                let origin = &hook.origin;
                outcome.ask_the_user(format!(
                    "the hook that checks such calls has changed, and is not trusted ({origin})"
                ));
                self.log.warn_once(format!(
                    "the hook at {origin} has changed, and is off until it is trusted again"
                ));
            }
        }
        outcome
    }

    /// Runs the hook modules before the `iteration`th request of a turn. No command runs then.
    pub async fn before_request(&self, iteration: u32, cancel: &CancellationToken) -> HookOutcome {
        let plan = self.plan.get();
        let provider = plan.model.as_ref().map_or("", |model| &model.provider.name);
        let mut outcome = HookOutcome::default();
        outcome.add(
            self.python
                .before_request(provider, iteration, cancel)
                .await,
        );
        outcome
    }

    /// Notes that what hook modules gave the model has left its history.
    pub fn forget_context(&self) {
        self.python.forget_context();
    }

    fn hooks_for(&self, trigger: Trigger, input: &HookInput) -> Vec<Hook> {
        let plan = self.plan.get();
        // The hooks of ancestors see a session's calls and children, but not its own turns.
        let reaches_descendants = trigger.is_for_call()
            || matches!(trigger, Trigger::SubagentStart | Trigger::SubagentStop);
        let skipped = if reaches_descendants {
            0
        } else {
            plan.inherited_hooks
        };
        let skill_hooks = self.skill_hooks.locked();
        let spent = self.spent.locked();

        let mut due = Vec::new();
        for hook in plan.hooks.iter().skip(skipped).chain(skill_hooks.iter()) {
            if input.is_event_of(hook, trigger)
                && input.is_selected_by(hook)
                && !spent.contains(hook)
            {
                due.push(hook.clone());
            }
        }
        due
    }

    /// Hashes the hook's scripts again, since they may have changed since the session began.
    async fn is_still_trusted(&self, hook: &Hook) -> bool {
        let catalog = self.plan.catalog();
        let hook = hook.clone();
        blocking(move || catalog.settings.trust_checker().is_hook_trusted(&hook)).await
    }

    fn job(&self, hook: &Hook, input: &HookInput) -> Result<Job, String> {
        let plan = self.plan.get();
        let session = HookSession {
            id: &self.session_id,
            number: self.log.session(),
            agent: &plan.agent,
            journal: &self.journal,
            catalog: &self.plan.catalog(),
        };
        hook_job(hook, input, &session)
    }

    fn start_in_background(&self, hook: Hook, job: Result<Job, String>) {
        if hook.once {
            self.spent.locked().push(hook.clone());
        }
        let log = self.log.clone();
        let late_context = self.late_context.clone();
        self.background.spawn(async move {
            let (answer, failure) = execute(&hook, job).await;
            if let Some(failure) = failure {
                log.warn(format!("the hook at {} failed: {failure}", hook.origin));
            }
            let mut texts = vec![answer.context, answer.notice];
            if hook.rewakes && answer.decision == Some(Action::Deny) {
                texts.push(answer.reason);
            }
            for text in texts.into_iter().flatten() {
                late_context
                    .locked()
                    .push(truncate_middle(&text, CONTEXT_BYTES).into_owned());
            }
        });
    }

    /// Puts the arguments that a hook gives a call in greenroom's names, unless they are no change.
    fn import_arguments(&self, hook: &Hook, call: &Call, answer: &mut HookAnswer) {
        let told = arguments_for(hook, call, &self.plan.catalog());
        if let (Some(overrides), Value::Object(mut merged)) =
            (answer.overrides.take(), told.clone())
        {
            merged.extend(overrides);
            answer.arguments = Some(merged.into());
        }
        answer.arguments.take_if(|arguments| *arguments == told);
        if let Some(arguments) = &mut answer.arguments
            && let (Some(protocol), Ok(builtin)) = (HookProtocol::of(hook.form), call.tool.parse())
        {
            protocol.import_arguments(builtin, arguments);
        }
    }

    fn take_result(
        &self,
        hook: Hook,
        mut answer: HookAnswer,
        failure: Option<String>,
        outcome: &mut HookOutcome,
    ) {
        let has_passed = failure.is_none() && answer.decision.is_none();
        if let Some(notice) = answer.notice.take() {
            self.log.warn(format!(
                "a hook says: {}",
                truncate_middle(&notice, CONTEXT_BYTES)
            ));
        }
        // In greenroom's own form, a hook cannot decide whether the agent goes on.
        if HookProtocol::of(hook.form).is_some() {
            let reason = answer.reason.as_deref().unwrap_or("it gave no reason");
            if answer.stops {
                *self.stop.locked() = Some(reason.to_owned());
                outcome.keep_going = None;
            } else if hook.trigger.is_stop() {
                let is_block = answer.decision.take() == Some(Action::Deny);
                let feedback = if is_block {
                    Some(reason)
                } else {
                    answer.context.as_deref()
                };
                if let Some(feedback) = feedback {
                    add_paragraph(&mut outcome.keep_going, feedback);
                }
            }
        }
        outcome.add(answer);

        if let Some(failure) = failure {
            self.log
                .warn(format!("the hook at {} failed: {failure}", hook.origin));
            let can_block = !hook.trigger.is_stop() && hook.trigger != Trigger::SessionStart;
            if hook.fail_closed && can_block && outcome.block.is_none() {
                outcome.add(HookAnswer::failed_closed(&failure));
            }
        }
        if hook.once && has_passed {
            self.spent.locked().push(hook);
        }
    }
}

impl HookOutcome {
    fn add(&mut self, answer: HookAnswer) {
        let reason = answer.reason.as_deref().unwrap_or("it gave no reason");
        match (answer.decision, answer.fault) {
            (Some(Action::Deny), _) => self.block = Some(reason.to_owned()),
            (Some(Action::Ask), _) => self.ask(format!("a hook asks: {reason}")),
            (_, Some(fault)) => self.ask(format!("a hook gave no usable answer: {fault}")),
            (_, None) => {}
        }
        if answer.arguments.is_some() {
            self.arguments = answer.arguments;
        }
        if answer.output.is_some() {
            self.output = answer.output;
        }
        if let Some(more) = answer.context {
            add_paragraph(&mut self.context, &more);
        }
    }

    /// Makes the call ask, unless an earlier hook already has.
    fn ask(&mut self, reason: String) {
        self.ask.get_or_insert(HookAsk {
            reason,
            is_guarded: false,
        });
    }

    /// Makes the call ask in a way that only the user can answer.
    fn ask_the_user(&mut self, reason: String) {
        self.ask = Some(HookAsk {
            reason,
            is_guarded: true,
        });
    }
}

/// Runs one hook. Also returns the cause if it could not start, crashed or timed out.
async fn execute(hook: &Hook, job: Result<Job, String>) -> (HookAnswer, Option<String>) {
    let output = match job {
        Ok(job) => job
            .output(STDOUT_BYTES)
            .await
            .map_err(|error| error.to_string()),
        Err(cause) => Err(cause),
    };
    match output {
        Ok(output) => HookAnswer::of_output(&output, hook),
        Err(cause) => (
            HookAnswer::of_crash(hook, &cause).unwrap_or_default(),
            Some(cause),
        ),
    }
}

fn add_paragraph(text: &mut Option<String>, more: &str) {
    let text = text.get_or_insert_default();
    if !text.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(&truncate_middle(more, CONTEXT_BYTES));
}

/// Whether a hook's `if` matches a call, or the call is too opaque to tell.
///
/// The condition is stored as a deny rule, so this asks a policy that has only that rule.
fn may_match(condition: &Rule, call: &Call, session_policy: &Policy) -> bool {
    let policy = Policy {
        tools: ToolSet {
            included: vec![ToolName::Other(call.tool.clone())],
            excluded: Vec::new(),
        },
        lists: vec![SourcedRules {
            list: RuleList::new(Order::First, vec![condition.clone()]),
            source: RuleSource::Settings,
        }],
        read_only: None,
        never_asks: false,
        untrusted_hooks: Vec::new(),
        ..session_policy.clone()
    };
    let verdict = policy.judge(call, &Disk::AT_START);
    let is_opaque_command = verdict.guarded && call.tool == Builtin::Bash.name();
    verdict.action == Action::Deny
        || (is_opaque_command && condition.tool.matches(&call.tool, call.kind))
}
