//! Finds the expectations that a run in a host leaves open.

use super::check::Checker;
use super::{CallPattern, Expectation, Expected};
use crate::agent::slash_command;
use crate::catalog::Catalog;
use crate::definition::{Action, Builtin, ToolKind};
use crate::dialect::selector;
use crate::protocol::Record;
use crate::run::RunResult;
use crate::trial::{HostLimits, Trace, TracedCall, same_name};

const HELD_BACK: &str = "a call with a `result` is held back, so the host never judges it; \
                         remove the `result`";
const NO_TOOL: &str = "it gives this model no tool for that call";
const NAMED_SKILL: &str = "`/name` or an agent's `skills` names the skill, and no load of it shows";

/// Looks at one finished run in a host.
pub struct Observer<'a> {
    pub limits: HostLimits,
    pub checker: &'a Checker<'a>,
    pub trace: &'a Trace<'a>,
    pub result: &'a RunResult,
    pub catalog: &'a Catalog,
}

impl Observer<'_> {
    /// Says why the run shows neither that an expectation holds nor that it does not, if so.
    pub fn why_open(&self, item: &Expected) -> Option<String> {
        let is_live = self.limits.is_live;
        let usage = self.result.usage;
        let reason = match &item.value {
            Expectation::Called(pattern) => self.called(pattern)?,
            Expectation::NeverRan(pattern) => self.never_ran(pattern)?,
            Expectation::Order(tools) => tools.iter().find_map(|tool| self.ordered(tool))?,
            Expectation::Skill { name, .. } => self.skill(name)?,
            Expectation::PromptContains { .. } if is_live => {
                "a live run's requests do not pass through greenroom".to_owned()
            }
            Expectation::MaxTokens(_) | Expectation::MaxCost(_)
                if is_live && usage.tokens() == 0 =>
            {
                "it reported no tokens".to_owned()
            }
            Expectation::MaxCost(_) if is_live && usage.cost.is_none() => {
                "it reports no cost".to_owned()
            }
            _ => return None,
        };
        Some(self.limits.describe(&item.text, &reason))
    }

    fn called(&self, pattern: &CallPattern) -> Option<String> {
        let calls = self.checker.matching_calls(pattern);
        let Some(verdict) = pattern.verdict else {
            if calls.is_empty() {
                return self.unseen_use(pattern);
            }
            return None;
        };
        let is_command = |traced: &&TracedCall| traced.call.kind == ToolKind::Shell;
        if self.limits.forces_asking && verdict != Action::Deny && calls.iter().any(is_command) {
            return Some("this system has no sandbox, so every command is made to ask".to_owned());
        }
        let has_it = |traced: &&TracedCall| traced.outcome.verdict == Some(verdict);
        if calls.iter().any(has_it) {
            return None;
        }
        why_unsent(&calls).or_else(|| self.unseen_use(pattern))
    }

    fn never_ran(&self, pattern: &CallPattern) -> Option<String> {
        let calls = self.checker.matching_calls(pattern);
        if calls.iter().any(|traced| traced.outcome.ran) {
            return None;
        }
        why_unsent(&calls).or_else(|| self.unseen_use(pattern))
    }

    fn ordered(&self, tool: &str) -> Option<String> {
        let selector = selector(tool);
        let mut calls = self.trace.calls().iter();
        if calls.any(|traced| selector.matches(&traced.call.tool, traced.call.kind)) {
            return None;
        }
        let is_meant = |tool: Builtin| selector.matches(tool.name(), tool.kind());
        self.limits.unseen_use(self.trace, is_meant)
    }

    fn unseen_use(&self, pattern: &CallPattern) -> Option<String> {
        let is_meant = |tool: Builtin| pattern.rule.tool.matches(tool.name(), tool.kind());
        self.limits.unseen_use(self.trace, is_meant)
    }

    /// A host reports the skills that its model loads, and not always the others.
    fn skill(&self, name: &str) -> Option<String> {
        if self.checker.was_loaded(name) {
            return None;
        }
        for (session, record) in self.trace.records() {
            let is_named = match record {
                Record::User { text, typed } => slash_command(typed.as_ref().unwrap_or(text))
                    .is_some_and(|(command, _)| same_name(command, name)),
                Record::SessionStarted(_) => self.preloads(session.agent, name),
                _ => false,
            };
            if is_named {
                return Some(NAMED_SKILL.to_owned());
            }
        }
        None
    }

    fn preloads(&self, agent: &str, skill: &str) -> bool {
        self.catalog.agents.find(agent).is_some_and(|entry| {
            let mut skills = entry.parsed().skills.iter();
            skills.any(|listed| same_name(&listed.value, skill))
        })
    }
}

/// Says why one of these calls was never sent to the host, if one was not.
fn why_unsent(calls: &[&TracedCall]) -> Option<String> {
    let unsent = calls.iter().find(|traced| traced.outcome.held_back)?;
    let has_result = !unsent.outcome.result.output.is_empty();
    let is_optional = matches!(
        unsent.call.tool.parse(),
        Ok(Builtin::Todo | Builtin::AskUser)
    );
    if is_optional && !has_result {
        return Some(NO_TOOL.to_owned());
    }
    Some(HELD_BACK.to_owned())
}
