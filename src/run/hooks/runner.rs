//! Runs a session's hooks for one moment, in order, and combines their answers.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::answer::HookAnswer;
use super::input::HookInput;
use super::job::{HookSession, hook_job};
use super::python::PythonHooks;
use crate::definition::{Action, Builtin, Hook, Order, Rule, RuleList, ToolName, ToolSet, Trigger};
use crate::plan::Disk;
use crate::policy::{Call, Policy, RuleSource, SourcedRules};
use crate::process::JobStatus;
use crate::run::python::PythonModules;
use crate::run::session_log::SessionLog;
use crate::run::session_plan::SessionPlan;
use crate::sync::{Locked, blocking};
use crate::text::truncate_middle;

const STDOUT_BYTES: usize = 1 << 20;
const CONTEXT_BYTES: usize = 20_000;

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
}

/// What the hooks for one moment said together.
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
}

/// A demand that a call be approved.
pub struct HookAsk {
    pub reason: String,
    /// Whether only the user can approve it, and not `--on-ask allow`.
    pub is_guarded: bool,
}

impl HookRunner {
    pub fn new(
        run_id: &str,
        plan: Arc<SessionPlan>,
        log: Arc<SessionLog>,
        python: Arc<PythonModules>,
    ) -> Self {
        Self {
            session_id: format!("{run_id}-s{}", log.session()),
            python: PythonHooks::new(python, log.clone()),
            plan,
            log,
            skill_hooks: Mutex::default(),
            spent: Mutex::default(),
        }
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
                if hook.fail_closed {
                    outcome.block = Some(message.clone());
                }
                outcome.ask_the_user(message.clone());
                self.log.warn_once(message);
            } else if self.is_still_trusted(&hook).await {
                let Some(result) = cancel
                    .run_until_cancelled(self.execute(&hook, &input))
                    .await
                else {
                    break;
                };
                self.take_result(hook, result, &mut outcome);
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
        let reaches_descendants = matches!(
            trigger,
            Trigger::BeforeTool
                | Trigger::AfterTool
                | Trigger::SubagentStart
                | Trigger::SubagentStop
        );
        let skipped = if reaches_descendants {
            0
        } else {
            plan.inherited_hooks
        };
        let skill_hooks = self.skill_hooks.locked();
        let spent = self.spent.locked();

        let mut due = Vec::new();
        for hook in plan.hooks.iter().skip(skipped).chain(skill_hooks.iter()) {
            if hook.trigger == trigger && input.is_selected_by(hook) && !spent.contains(hook) {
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

    /// Runs one hook. Fails with the cause if it could not start, crashed or timed out.
    async fn execute(&self, hook: &Hook, input: &HookInput) -> Result<HookAnswer, String> {
        let plan = self.plan.get();
        let session = HookSession {
            id: &self.session_id,
            agent: plan.name(),
            catalog: &self.plan.catalog(),
        };
        let job = hook_job(hook, input, &session)?;
        let output = job
            .output(STDOUT_BYTES)
            .await
            .map_err(|error| error.to_string())?;
        match output.status {
            JobStatus::Exited(0) => Ok(HookAnswer::parse(&output.stdout, hook.trigger)),
            JobStatus::Exited(2) => Ok(HookAnswer {
                decision: Some(Action::Deny),
                reason: Some(output.stderr).filter(|reason| !reason.is_empty()),
                ..HookAnswer::default()
            }),
            failure => Err(format!("{failure} {}", output.stderr).trim_end().to_owned()),
        }
    }

    fn take_result(
        &self,
        hook: Hook,
        result: Result<HookAnswer, String>,
        outcome: &mut HookOutcome,
    ) {
        let failure = match &result {
            Ok(answer) => answer.fault.clone(),
            Err(failure) => Some(failure.clone()),
        };
        let mut answer = result.unwrap_or_default();
        let has_passed = failure.is_none() && answer.decision.is_none();
        if hook.is_async {
            answer.decision = None;
            answer.arguments = None;
            answer.fault = None;
        }
        outcome.add(answer);

        if let Some(failure) = failure {
            self.log
                .warn(format!("the hook at {} failed: {failure}", hook.origin));
            if hook.fail_closed && outcome.block.is_none() {
                outcome.block = Some(format!("it failed ({failure}), and fails closed"));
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
            let context = self.context.get_or_insert_default();
            if !context.is_empty() {
                context.push_str("\n\n");
            }
            context.push_str(&truncate_middle(&more, CONTEXT_BYTES));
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
