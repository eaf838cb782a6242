//! The rules of one session as they stand right now.
//!
//! The plan's policy is fixed, but what it yields also depends on what the session has done: which
//! skills it has loaded, and whether it is still planning. Asking here permits nothing; only the
//! gate does that.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::context::RunContext;
use super::session_plan::SessionPlan;
use crate::definition::{Action, Rule};
use crate::plan::Disk;
use crate::policy::{Call, Policy, PolicyContext, Verdict};
use crate::sync::Locked;

pub struct SessionPolicy {
    run: Arc<RunContext>,
    plan: Arc<SessionPlan>,
    parent: Option<Arc<SessionPolicy>>,
    access: Mutex<Access>,
}

/// The part of a session's permissions that changes while it runs.
#[derive(Clone, Default)]
struct Access {
    /// Folders outside the project that may be read, such as those of loaded skills.
    readable: Vec<PathBuf>,
    /// What loaded skills allow and deny, until the turn ends.
    skill_rules: Vec<Rule>,
    /// The tools that Python modules have mounted, which no plan can know of.
    python_tools: Vec<String>,
    /// Whether the agent must have a plan accepted before it changes anything.
    is_planning: bool,
}

impl SessionPolicy {
    pub fn new(run: Arc<RunContext>, plan: Arc<SessionPlan>, parent: Option<Arc<Self>>) -> Self {
        let access = Access {
            readable: vec![run.overflow_folder()],
            ..Access::default()
        };
        Self {
            run,
            plan,
            parent,
            access: Mutex::new(access),
        }
    }

    /// What the rules say of a call right now.
    pub fn judge(&self, call: &Call) -> Verdict {
        self.with_context(|policy, context| policy.judge(call, &context))
    }

    /// Calls `query` with the session's policy, and the context in which that applies right now.
    pub fn with_context<T>(&self, query: impl FnOnce(&Policy, PolicyContext) -> T) -> T {
        let mut access = self.access.locked().clone();
        // What a skill denies cannot be handed to a child instead.
        let mut next = self.parent.as_deref();
        while let Some(ancestor) = next {
            next = ancestor.parent.as_deref();
            let rules = &ancestor.access.locked().skill_rules;
            let denials = rules.iter().filter(|rule| rule.action == Action::Deny);
            access.skill_rules.extend(denials.cloned());
        }
        let temp_dir = self.run.sandboxes().existing_temp_folder();
        let context = PolicyContext {
            temp_dir: temp_dir.as_deref(),
            readable: &access.readable,
            approvals: &access.skill_rules,
            python_tools: &access.python_tools,
            planning: access.is_planning,
            ..Disk::AT_START
        };
        query(&self.plan.get().policy, context)
    }

    /// Lets the session read what is under `folder`, a path without links.
    pub fn allow_reading(&self, folder: PathBuf) {
        self.access.locked().readable.push(folder);
    }

    pub fn allows_reading(&self, folder: &Path) -> bool {
        self.access
            .locked()
            .readable
            .iter()
            .any(|path| path == folder)
    }

    /// Notes which of the session's tools are Python's.
    pub fn set_python_tools(&self, names: Vec<String>) {
        self.access.locked().python_tools = names;
    }

    /// Adds what a loaded skill allows or denies.
    pub fn add_skill_rules(&self, rules: Vec<Rule>) {
        self.access.locked().skill_rules.extend(rules);
    }

    pub fn clear_skill_rules(&self) {
        self.access.locked().skill_rules.clear();
    }

    /// While the agent is planning, every call that could change something is denied.
    pub fn set_planning(&self, is_planning: bool) {
        self.access.locked().is_planning = is_planning;
    }

    pub fn is_planning(&self) -> bool {
        self.access.locked().is_planning
    }
}
