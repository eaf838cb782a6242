//! The gate that every call passes, at any depth and from any front end.
//!
//! A call passes in two steps. [`Gate::check_rules`] applies the [`SessionPolicy`].
//! [`Gate::admit`] then runs the `before_tool` hooks and, if the call needs approval, asks the
//! user. A call that a hook changed is judged by the rules again, as a new one. The result is a
//! [`Permit`], which nothing else can make, and which the code that runs a call requires. What runs
//! is [`Permit::call`].

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::approvals::PendingCall;
use super::call_request::call_request;
use super::hooks::{HookInput, HookRunner};
use super::prompter::Prompter;
use super::session_log::SessionLog;
use super::session_plan::SessionPlan;
use super::session_policy::SessionPolicy;
use super::trust_prompter::TrustPrompter;
use crate::definition::{Action, Trigger};
use crate::policy::{Call, Verdict};
use crate::protocol::{Answer, CallId, ToolResult, subject};
use crate::text::one_line;
use crate::tool::FileChange;

/// One session's gate.
pub struct Gate {
    policy: Arc<SessionPolicy>,
    plan: Arc<SessionPlan>,
    log: Arc<SessionLog>,
    hooks: Arc<HookRunner>,
    prompter: Arc<Prompter>,
    trust: Arc<TrustPrompter>,
    parent: Option<Arc<Gate>>,
    /// Whether a call of this session, or of one below it, has been denied.
    has_denied: AtomicBool,
}

/// A call that wants to pass the gate.
#[derive(Clone)]
pub struct GateRequest {
    pub id: CallId,
    pub call: Call,
    /// Whether the user, or a trusted skill, chose this very call. Such a call needs no rule that
    /// allows it, and asks only where a rule or a guard says so.
    pub is_preapproved: bool,
}

/// A call that no rule denies.
pub struct Checked {
    request: GateRequest,
    verdict: Verdict,
}

/// Proof that a call has passed the gate.
#[derive(Clone)]
pub struct Permit {
    request: GateRequest,
    verdict: Verdict,
    approved_change: Option<FileChange>,
    hook_context: Option<String>,
    is_changed: bool,
}

/// Why a call did not pass the gate.
pub struct Refusal {
    /// What the rules and the hooks said.
    pub action: Action,
    /// The reason, if the call was denied, as opposed to cancelled or found to be invalid.
    pub denial: Option<String>,
    /// What the model is told.
    pub result: ToolResult,
    /// What hooks want the model to know all the same.
    pub hook_context: Option<String>,
    /// The arguments that were refused, if a hook had changed them.
    pub changed_arguments: Option<Box<Value>>,
}

/// What the gate needs to know from the tool that a call is for.
pub trait CallTarget: Sync {
    /// Validates a call, and puts it in the form that rules see.
    fn normalize(&self, _call: &mut Call) -> Result<(), ToolResult> {
        Ok(())
    }

    /// Works out the change to a file that a call would make, if it makes one, without making it.
    fn preview<'a>(&'a self, _call: &'a Call, _verdict: &'a Verdict) -> Preview<'a> {
        Box::pin(async { Ok(None) })
    }
}

pub type Preview<'a> = BoxFuture<'a, Result<Option<FileChange>, ToolResult>>;

/// The target of a call that writes no file, and whose caller reads the arguments itself.
struct PlainTarget;

impl CallTarget for PlainTarget {}

impl Gate {
    pub fn new(
        policy: Arc<SessionPolicy>,
        plan: Arc<SessionPlan>,
        log: Arc<SessionLog>,
        hooks: Arc<HookRunner>,
        prompter: Arc<Prompter>,
        trust: Arc<TrustPrompter>,
        parent: Option<Arc<Self>>,
    ) -> Self {
        Self {
            policy,
            plan,
            log,
            hooks,
            prompter,
            trust,
            parent,
            has_denied: AtomicBool::new(false),
        }
    }

    /// The first step: applies the rules. If only trust is missing, the user is asked for it.
    pub async fn check_rules(
        &self,
        request: GateRequest,
        cancel: &CancellationToken,
    ) -> Result<Checked, Refusal> {
        let mut verdict = self.judge(&request);
        if verdict.action == Action::Ask
            && !verdict.untrusted.is_empty()
            && self.trust.offer_for_call(&request.call, cancel).await
        {
            verdict = self.judge(&request);
        }
        if verdict.action == Action::Deny {
            return Err(self.deny(format!("denied by a rule: {}", verdict.reason)));
        }
        Ok(Checked { request, verdict })
    }

    /// The second step: runs the hooks, and asks the user if need be.
    pub async fn admit(
        &self,
        checked: Checked,
        target: &dyn CallTarget,
        cancel: &CancellationToken,
    ) -> Result<Permit, Refusal> {
        let mut permit = self
            .run_hooks(Trigger::BeforeTool, checked, target, cancel)
            .await?;
        if permit.verdict.action == Action::Allow {
            return Ok(permit);
        }
        if self.prompter.approvals().is_granted(&self.pending(&permit)) {
            return Ok(permit);
        }
        permit = self.run_approval_hooks(permit, target, cancel).await?;
        let pending = self.pending(&permit);
        match self.ask_user(&permit, pending, target, cancel).await {
            Ok(change) => {
                permit.approved_change = change;
                Ok(permit)
            }
            Err(refusal) => Err(Refusal {
                action: Action::Ask,
                changed_arguments: permit.changed_arguments().cloned().map(Box::new),
                hook_context: permit.hook_context,
                ..refusal
            }),
        }
    }

    /// Takes a call that writes no file through both steps.
    pub async fn pass(
        &self,
        request: GateRequest,
        cancel: &CancellationToken,
    ) -> Result<Permit, Refusal> {
        let checked = self.check_rules(request, cancel).await?;
        self.admit(checked, &PlainTarget, cancel).await
    }

    /// Refuses a call outright.
    pub fn deny(&self, reason: String) -> Refusal {
        let mut next = Some(self);
        while let Some(gate) = next {
            gate.has_denied.store(true, Ordering::Relaxed);
            next = gate.parent.as_deref();
        }
        Refusal {
            action: Action::Deny,
            result: ToolResult::error(&reason),
            denial: Some(reason),
            hook_context: None,
            changed_arguments: None,
        }
    }

    /// Whether a call of this session, or of one below it, has been denied.
    pub fn has_denied(&self) -> bool {
        self.has_denied.load(Ordering::Relaxed)
    }

    fn judge(&self, request: &GateRequest) -> Verdict {
        self.policy.with_context(|policy, mut context| {
            context.approved = request.is_preapproved;
            policy.judge(&request.call, &context)
        })
    }

    fn pending(&self, permit: &Permit) -> PendingCall {
        PendingCall {
            agent: self.plan.get().name().to_owned(),
            tool: permit.call().tool.clone(),
            verdict: permit.verdict.clone(),
        }
    }

    /// Runs the hooks for a call that is about to ask. Unless they deny it, it still asks.
    async fn run_approval_hooks(
        &self,
        permit: Permit,
        target: &dyn CallTarget,
        cancel: &CancellationToken,
    ) -> Result<Permit, Refusal> {
        let checked = Checked {
            request: permit.request.clone(),
            verdict: permit.verdict.clone(),
        };
        let mut next = self
            .run_hooks(Trigger::BeforeApproval, checked, target, cancel)
            .await?;
        if next.verdict.action == Action::Allow || (permit.verdict.guarded && !next.verdict.guarded)
        {
            next.verdict = Verdict::asking(permit.verdict.reason, permit.verdict.guarded);
        }
        next.is_changed |= permit.is_changed;
        next.hook_context = permit.hook_context;
        Ok(next)
    }

    /// Hooks can deny a call, change it or make it ask, but never lift a rule.
    async fn run_hooks(
        &self,
        trigger: Trigger,
        mut checked: Checked,
        target: &dyn CallTarget,
        cancel: &CancellationToken,
    ) -> Result<Permit, Refusal> {
        let input = HookInput::for_call(&checked.request.id, &checked.request.call);
        let outcome = self.hooks.run(trigger, input, cancel).await;
        if let Some(reason) = outcome.block {
            return Err(self.deny(format!("denied by a hook: {reason}")));
        }
        let mut is_changed = false;
        if let Some(arguments) = outcome.arguments
            && arguments != checked.request.call.arguments
        {
            let rechecked = self.check_changed(checked.request, &arguments, target, cancel);
            checked = rechecked.await.map_err(|refusal| Refusal {
                changed_arguments: Some(Box::new(arguments.clone())),
                ..refusal
            })?;
            is_changed = true;
        }
        let Checked {
            request,
            mut verdict,
        } = checked;
        if let Some(ask) = outcome.ask {
            if self.plan.get().policy.never_asks {
                let reason = format!(
                    "denied by a hook: this agent never asks, and {}",
                    ask.reason
                );
                return Err(self.deny(reason));
            }
            verdict = Verdict::asking(ask.reason, ask.is_guarded || verdict.guarded);
        }
        Ok(Permit {
            request,
            verdict,
            approved_change: None,
            hook_context: outcome.context,
            is_changed,
        })
    }

    /// Applies the rules to a call with the `arguments` that a hook gave it, and tells the user.
    async fn check_changed(
        &self,
        mut request: GateRequest,
        arguments: &Value,
        target: &dyn CallTarget,
        cancel: &CancellationToken,
    ) -> Result<Checked, Refusal> {
        let call = &mut request.call;
        let mut shown = subject(&call.tool, arguments);
        if shown == subject(&call.tool, &call.arguments) {
            shown = arguments.to_string();
        }
        self.log.info(format!(
            "a hook changed the call to {}: {}",
            call.tool,
            one_line(&shown, 300)
        ));
        call.arguments.clone_from(arguments);
        target.normalize(call).map_err(Refusal::without_denial)?;
        // Whoever chose the call did not choose this one.
        request.is_preapproved = false;
        self.check_rules(request, cancel).await
    }

    /// Returns the change that the user saw and approved, if there was one.
    async fn ask_user(
        &self,
        permit: &Permit,
        pending: PendingCall,
        target: &dyn CallTarget,
        cancel: &CancellationToken,
    ) -> Result<Option<FileChange>, Refusal> {
        let call = permit.call();
        let verdict = &permit.verdict;
        let change = match target.preview(call, verdict).await {
            Ok(change) => change,
            // Even a failure would tell the model something about a guarded file.
            Err(_) if verdict.guarded => None,
            Err(failure) => return Err(Refusal::without_denial(failure)),
        };

        let prompter = &self.prompter;
        let catalog = self.plan.catalog();
        let shown = change.as_ref();
        let request =
            call_request(permit.id(), call, verdict, shown, prompter, catalog.env()).await;
        let unattended = self.policy.with_context(|policy, context| {
            let on_ask = prompter.approvals().on_ask();
            on_ask.unattended_answer(call, verdict, policy, &context)
        });
        match prompter
            .ask_about_call(request, pending, unattended, cancel)
            .await
        {
            Answer::Settled => Ok(None),
            Answer::Allow | Answer::Grant { .. } => Ok(change),
            Answer::Cancelled => {
                let result = ToolResult::error("cancelled while it waited for approval");
                Err(Refusal::without_denial(result))
            }
            Answer::Nobody => Err(self.deny(format!(
                "it needs approval, and nobody is there to ask: {}",
                verdict.reason
            ))),
            answer @ (Answer::Deny { .. } | Answer::Text(_)) => Err(self.deny(answer.to_string())),
        }
    }
}

impl Checked {
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }
}

impl Permit {
    pub fn id(&self) -> &CallId {
        &self.request.id
    }

    pub fn call(&self) -> &Call {
        &self.request.call
    }

    /// What the rules and the hooks said before the user was asked.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The change that the user was shown. If there is one, no other may be made.
    pub fn approved_change(&self) -> Option<&FileChange> {
        self.approved_change.as_ref()
    }

    /// The call's arguments, if a hook changed them.
    pub fn changed_arguments(&self) -> Option<&Value> {
        self.is_changed.then_some(&self.call().arguments)
    }

    /// What `before_tool` hooks want the model to know.
    pub fn hook_context(&self) -> Option<&str> {
        self.hook_context.as_deref()
    }
}

impl Refusal {
    fn without_denial(result: ToolResult) -> Self {
        Self {
            action: Action::Ask,
            denial: None,
            result,
            hook_context: None,
            changed_arguments: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::approvals::OnAsk;
    use crate::run::testing::{TestProject, bash};

    const RULES: &str = "permissions:\n\
        - {tool: Bash, action: deny, matches: {cmd: 'rm *'}}\n\
        - {tool: Bash, action: allow, matches: {cmd: 'make *'}}";

    fn gate(frontmatter: &str, on_ask: OnAsk) -> (Arc<Gate>, TestProject) {
        let project = TestProject::with_agent(frontmatter);
        (project.services(on_ask, None).gate, project)
    }

    async fn pass(gate: &Gate, command: &str) -> Result<Action, String> {
        let request = GateRequest {
            id: CallId::random(),
            call: bash(command),
            is_preapproved: false,
        };
        match gate.pass(request, &CancellationToken::new()).await {
            Ok(permit) => Ok(permit.verdict().action),
            Err(refusal) => Err(refusal.result.output),
        }
    }

    #[tokio::test]
    async fn a_denial_holds_even_if_every_request_is_allowed() {
        let (gate, _project) = gate(RULES, OnAsk::Allow);

        assert_eq!(pass(&gate, "make all").await, Ok(Action::Allow));
        assert_eq!(pass(&gate, "touch a").await, Ok(Action::Ask));
        assert!(!gate.has_denied());
        assert!(
            pass(&gate, "rm a")
                .await
                .unwrap_err()
                .starts_with("denied by a rule")
        );
        assert!(gate.has_denied());
    }

    #[tokio::test]
    async fn a_call_that_asks_is_denied_when_nobody_can_answer() {
        let (gate, _project) = gate(RULES, OnAsk::Deny);

        assert!(
            pass(&gate, "touch a")
                .await
                .unwrap_err()
                .contains("nobody is there to ask")
        );
    }

    #[tokio::test]
    async fn a_hook_blocks_a_call_that_a_rule_allows() {
        let hook = "hooks: [{trigger: before_tool, command: 'echo not today >&2; exit 2'}]";
        let (gate, _project) = gate(&format!("{RULES}\n{hook}"), OnAsk::Allow);

        assert_eq!(
            pass(&gate, "make all").await.unwrap_err(),
            "denied by a hook: not today"
        );
    }

    #[tokio::test]
    async fn a_call_that_a_hook_changed_is_judged_again() {
        for (changed, expected) in [
            ("make test", Ok(Action::Allow)),
            ("touch a", Err("it needs approval")),
            ("rm a", Err("denied by a rule")),
        ] {
            let answer = serde_json::json!({"updatedInput": {"command": changed}});
            let command = serde_json::json!(format!("echo '{answer}'"));
            let hook = format!("hooks: [{{trigger: before_tool, command: {command}}}]");
            let (gate, _project) = gate(&format!("{RULES}\n{hook}"), OnAsk::Deny);

            match (pass(&gate, "make all").await, expected) {
                (Err(refusal), Err(start)) => assert!(refusal.starts_with(start), "{refusal}"),
                (result, expected) => assert_eq!(result.ok(), expected.ok()),
            }
        }
    }

    #[tokio::test]
    async fn a_later_hook_sees_the_changed_call() {
        let hooks = r#"hooks:
- {trigger: before_tool, command: "echo '{\"updatedInput\": {\"command\": \"make clean\"}}'"}
- {trigger: before_tool, command: "if grep -q clean; then echo seen >&2; exit 2; fi"}"#;
        let (gate, _project) = gate(&format!("{RULES}\n{hooks}"), OnAsk::Allow);

        assert_eq!(
            pass(&gate, "make all").await.unwrap_err(),
            "denied by a hook: seen"
        );
    }

    #[tokio::test]
    async fn nothing_runs_until_the_plan_is_accepted() {
        let (gate, _project) = gate(RULES, OnAsk::Allow);

        gate.policy.set_planning(true);
        assert!(pass(&gate, "make all").await.is_err());
        gate.policy.set_planning(false);
        assert!(pass(&gate, "make all").await.is_ok());
    }

    #[tokio::test]
    async fn a_childs_denial_counts_for_its_parent() {
        let project = TestProject::with_agent(RULES);
        let parent = project.services(OnAsk::Deny, None);
        let child = project.services(OnAsk::Deny, Some(&parent));

        assert!(pass(&child.gate, "rm a").await.is_err());

        assert!(parent.gate.has_denied());
    }
}
