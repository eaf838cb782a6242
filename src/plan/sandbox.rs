//! Decides a session's sandbox, and whether the session is read-only.
//!
//! A session is read-only if the `--read-only` flag or a `read-only` sandbox says so, or if a rule
//! denies all writing. That rule must then hold for shell commands too, which only the sandbox can
//! ensure. Descendants stay read-only, unless the cause is a rule that is not inherited.

use super::Plan;
use crate::catalog::Catalog;
use crate::definition::{Sandbox, SandboxMode};
use crate::disk;
use crate::policy::RuleSource;
use crate::process;

/// Sets the sandbox of `plan`, which still has its parent's. Its rules must be merged already.
pub fn merge(plan: &mut Plan, catalog: &Catalog) {
    // Whether the parent's being read-only carries over is decided below.
    if plan.sandbox == SandboxMode::ReadOnly {
        plan.sandbox = SandboxMode::Workspace;
    }
    let agent = plan.agent.clone();
    apply(plan, &agent.sandbox, catalog);

    let mut first_denial = None;
    for sourced in &plan.policy.lists {
        if !matches!(sourced.source, RuleSource::Ancestor(_))
            && let Some(rule) = sourced.list.deny_all_writes_rule()
        {
            first_denial.get_or_insert_with(|| rule.origin.to_string());
            if rule.inherit {
                plan.inherited
                    .read_only
                    .get_or_insert_with(|| rule.origin.to_string());
            }
        }
    }
    plan.policy.read_only = plan.inherited.read_only.clone().or(first_denial);
    if plan.policy.read_only.is_some() {
        plan.sandbox = SandboxMode::ReadOnly;
        plan.policy.unconfined = !process::Sandbox::is_available();
    }
}

/// Applies the `sandbox` key of a settings file or a definition.
pub fn apply(plan: &mut Plan, sandbox: &Sandbox, catalog: &Catalog) {
    for dir in &sandbox.write {
        plan.writable
            .push(disk::resolve(&catalog.settings.absolute_path(dir)));
    }
    let Some(mode) = &sandbox.mode else {
        return;
    };
    if mode.value == SandboxMode::ReadOnly {
        plan.inherited
            .read_only
            .get_or_insert_with(|| mode.origin.to_string());
    } else {
        plan.sandbox = mode.value;
    }
}
