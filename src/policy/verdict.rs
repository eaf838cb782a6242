//! Combines the decisions on a call's operations into one verdict, and words its reason.

use std::path::Path;

use super::decision::{Decision, Judge};
use super::guard::Guard;
use super::operation::{Operation, Operations, PathRole};
use super::shell::HOLE;
use super::{Call, Policy, PolicyContext, grant, hook_matches};
use crate::definition::{Action, GrantScope, Rule, ToolKind};
use crate::text::one_line;

/// What happens to a call, and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub action: Action,
    /// The explanation for a person or the model. No decision may depend on its wording.
    pub reason: String,
    /// The rule that decided, if one did.
    pub rule: Option<Rule>,
    /// Whether only a person can approve the call: no grant can, and `--on-ask allow` cannot.
    pub guarded: bool,
    /// The grants to offer, which together would approve the call.
    pub grants: Vec<GrantScope>,
    /// The rules that would have allowed a part of the call if they were trusted.
    pub untrusted: Vec<Rule>,
    /// The guard that `reason` describes.
    guard: Option<Guard>,
    /// The operations that ask, if grants may approve them.
    grantable: Vec<Operation>,
}

impl Verdict {
    /// Creates a verdict that no rule is behind.
    pub fn plain(action: Action, reason: String) -> Self {
        Self {
            action,
            reason,
            rule: None,
            guarded: false,
            grants: Vec::new(),
            untrusted: Vec::new(),
            guard: None,
            grantable: Vec::new(),
        }
    }

    /// Creates an `ask` that no grant approves.
    pub fn asking(reason: String, guarded: bool) -> Self {
        Self {
            guarded,
            ..Self::plain(Action::Ask, reason)
        }
    }

    /// Returns whether `grants` cover everything that this verdict on a call of `tool` asks about.
    pub fn is_covered_by<'a>(
        &self,
        grants: impl Iterator<Item = &'a GrantScope> + Clone,
        tool: &str,
        project: &Path,
    ) -> bool {
        let is_granted = |operation| {
            grants
                .clone()
                .any(|scope| grant::covers(scope, operation, tool, project))
        };
        !self.grantable.is_empty() && self.grantable.iter().all(is_granted)
    }

    /// Returns whether approving this verdict also answered what `decision` asks.
    pub(super) fn asked_the_same_as(&self, decision: &Decision) -> bool {
        // Where a guard overrides an allow rule, the verdict does not name that rule.
        let asking_rule = decision.rule.filter(|rule| rule.action == Action::Ask);
        self.action == Action::Ask
            && asking_rule == self.rule.as_ref()
            && (decision.guard.is_none() || decision.guard == self.guard)
    }

    pub(super) fn of_call(policy: &Policy, call: &Call, context: &PolicyContext) -> Self {
        let operations = Operations::of(policy, call, context);
        let session_denial = session_denial(policy, call, &operations, context);
        let call_guard = call_guard(policy, call, &operations);

        let mut judge = Judge::new(policy, call, context);
        let decisions: Vec<_> = operations
            .list
            .into_iter()
            .map(|each| judge.decide(each))
            .collect();
        let mut verdict =
            Self::of_decisions(&decisions, judge.into_untrusted_rules(), policy, context);
        if verdict.action == Action::Deny {
            return Self {
                rule: verdict.rule,
                ..Self::plain(Action::Deny, verdict.reason)
            };
        }
        if let Some(reason) = session_denial {
            return Self::plain(Action::Deny, reason);
        }

        verdict.guard = verdict.guard.or(call_guard);
        if let Some(guard) = &verdict.guard {
            verdict.guarded = true;
            verdict.require_approval(guard.to_string());
        } else if let Some(reason) = session_ask(policy, call) {
            verdict.require_approval(reason.to_owned());
        } else {
            verdict.offer_grants(decisions, &call.tool, &policy.anchors.project);
        }
        if verdict.action == Action::Ask && policy.never_asks {
            let reason = format!("this agent never asks, and {}", verdict.reason);
            return Self::plain(Action::Deny, reason);
        }
        verdict
    }

    /// Creates the verdict of the strictest decision. Of equally strict ones, the first counts.
    fn of_decisions(
        decisions: &[Decision],
        untrusted: Vec<Rule>,
        policy: &Policy,
        context: &PolicyContext,
    ) -> Self {
        let strictness =
            |each: &&Decision| (each.action, each.guard.is_some(), each.rule.is_some());
        let Some(strictest) = decisions.iter().rev().max_by_key(strictness) else {
            return Self::plain(Action::Ask, "no rule allows it".to_owned());
        };
        let reason = if let Some(rule) = strictest.rule {
            match &strictest.operation {
                Operation::Path(access) if access.writes && rule.covers_writes => {
                    format!("{}, which also stops writing", describe_rule(rule))
                }
                _ => describe_rule(rule),
            }
        } else if strictest.action == Action::Allow {
            "it is allowed unless a rule says otherwise".to_owned()
        } else if let Some(rule) = untrusted.first() {
            format!("the rule that allows it is not trusted ({})", rule.origin)
        } else {
            format!(
                "no rule allows {}",
                describe_operation(&strictest.operation, policy, context)
            )
        };
        Self {
            rule: strictest.rule.cloned(),
            guard: strictest.guard.clone(),
            untrusted,
            ..Self::plain(strictest.action, reason)
        }
    }

    /// Turns the verdict into an `ask` for `reason`, which is added to that of an `ask` rule.
    fn require_approval(&mut self, reason: String) {
        self.action = Action::Ask;
        self.rule.take_if(|rule| rule.action != Action::Ask);
        if self.rule.is_some() {
            self.reason = format!("{}; and {reason}", self.reason);
        } else {
            self.reason = reason;
        }
    }

    fn offer_grants(&mut self, decisions: Vec<Decision>, tool: &str, project: &Path) {
        for decision in decisions {
            if decision.action == Action::Ask {
                self.grantable.push(decision.operation);
            }
        }
        // Grants are offered only if together they cover the whole call.
        let proposals = self
            .grantable
            .iter()
            .map(|each| grant::propose(each, tool, project));
        self.grants = proposals.collect::<Option<_>>().unwrap_or_default();
        self.grants.dedup();
    }
}

/// Returns why the session's mode denies the call whatever the rules say, if it does.
fn session_denial(
    policy: &Policy,
    call: &Call,
    operations: &Operations,
    context: &PolicyContext,
) -> Option<String> {
    let writes = call.kind == ToolKind::Write
        || (call.kind == ToolKind::Shell && call.is_unsandboxed())
        || operations.paths().any(|access| access.writes);
    if writes && let Some(cause) = &policy.read_only {
        return Some(format!("this session is read-only ({cause})"));
    }
    if context.planning && !matches!(call.kind, ToolKind::Read | ToolKind::Memory) {
        let reason = "only reading is allowed until the plan is written with `todo` and accepted";
        return Some(reason.to_owned());
    }
    None
}

/// Returns why the session's mode makes the call ask whatever the rules say, if it does.
fn session_ask(policy: &Policy, call: &Call) -> Option<&'static str> {
    match call.kind {
        ToolKind::Mcp if policy.mcp_asks => Some("under --read-only, every MCP call asks"),
        ToolKind::Shell if policy.unconfined => {
            Some("the agent is read-only, and no sandbox holds its commands to that")
        }
        _ => None,
    }
}

/// Returns the guard on the call as a whole, as opposed to one of its operations.
fn call_guard(policy: &Policy, call: &Call, operations: &Operations) -> Option<Guard> {
    if let Some(reason) = operations.opaque {
        return Some(Guard::Opaque(reason));
    }
    if call.kind == ToolKind::Shell && call.is_unsandboxed() {
        return Some(Guard::Unsandboxed);
    }
    let hook = policy
        .untrusted_hooks
        .iter()
        .find(|hook| hook_matches(hook, &call.tool, call.kind))?;
    Some(Guard::UntrustedHook(hook.origin.to_string()))
}

pub(super) fn describe_rule(rule: &Rule) -> String {
    match &rule.message {
        Some(message) => format!("{}  {rule}: {message}", rule.origin),
        None => format!("{}  {rule}", rule.origin),
    }
}

fn describe_operation(operation: &Operation, policy: &Policy, context: &PolicyContext) -> String {
    match operation {
        Operation::Command(command) if !command.words.is_empty() => {
            let line = [&command.variables[..], &command.words].concat().join(" ");
            format!("`{}`", one_line(&line.replace(HOLE, "…"), 60))
        }
        Operation::Path(access) if access.role == PathRole::Redirection => {
            let verb = if access.writes { "writing" } else { "reading" };
            if let Ok(name) = access.lexical.strip_prefix(context.temp_path()) {
                return format!("{verb} $TMPDIR/{}", name.display());
            }
            let path = access.lexical.strip_prefix(&policy.anchors.project);
            format!("{verb} {}", path.unwrap_or(&access.lexical).display())
        }
        _ => "it".to_owned(),
    }
}
