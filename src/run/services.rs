//! Builds the parts that each session of a run has, and wires them to each other.

use std::sync::Arc;

use super::clock::Clock;
use super::context::RunContext;
use super::gate::Gate;
use super::hooks::HookRunner;
use super::log_file::LogFile;
use super::prompter::Prompter;
use super::python::PythonModules;
use super::session_log::SessionLog;
use super::session_plan::SessionPlan;
use super::session_policy::SessionPolicy;
use super::slot::Slot;
use super::trust_prompter::TrustPrompter;
use crate::protocol::SessionId;

/// One session's parts. Each owns its state, and a clone shares them.
#[derive(Clone)]
pub struct Services {
    pub run: Arc<RunContext>,
    pub plan: Arc<SessionPlan>,
    pub log: Arc<SessionLog>,
    pub clock: Clock,
    pub slot: Arc<Slot>,
    pub prompter: Arc<Prompter>,
    pub trust: Arc<TrustPrompter>,
    pub python: Arc<PythonModules>,
    pub hooks: Arc<HookRunner>,
    pub policy: Arc<SessionPolicy>,
    pub gate: Arc<Gate>,
}

impl Services {
    pub fn new(
        run: &Arc<RunContext>,
        id: SessionId,
        plan: SessionPlan,
        parent: Option<&Self>,
    ) -> Self {
        // An agent may name a key of its own, which the run has not seen yet.
        if let Ok(model) = &plan.get().model {
            for choice in model.with_fallbacks() {
                if let Some(key) = &choice.provider.key {
                    run.events().redactor().add(key);
                }
            }
        }

        let plan = Arc::new(plan);
        let log = Arc::new(SessionLog::new(
            run.events().clone(),
            id,
            parent.map(|parent| parent.log.session()),
            Some(LogFile::new(plan.clone(), run.id(), run.folder())),
        ));
        let clock = Clock::new(parent.map(|parent| &parent.clock));
        let slots = parent.map(|_| run.slots().clone());
        let slot = Arc::new(Slot::new(slots, clock.clone(), log.clone()));
        let prompter = Arc::new(Prompter::new(
            run.approvals().clone(),
            plan.get().chain.clone(),
            log.clone(),
            clock.clone(),
            slot.clone(),
        ));
        let trust = Arc::new(TrustPrompter::new(
            run.clone(),
            plan.clone(),
            prompter.clone(),
            log.clone(),
        ));
        let python = Arc::new(PythonModules::new(
            run.clone(),
            plan.clone(),
            log.clone(),
            prompter.clone(),
        ));
        let hooks = Arc::new(HookRunner::new(
            run,
            plan.clone(),
            log.clone(),
            python.clone(),
        ));
        let policy = Arc::new(SessionPolicy::new(
            run.clone(),
            plan.clone(),
            parent.map(|parent| parent.policy.clone()),
        ));
        let gate = Arc::new(Gate::new(
            policy.clone(),
            plan.clone(),
            log.clone(),
            hooks.clone(),
            prompter.clone(),
            trust.clone(),
            parent.map(|parent| parent.gate.clone()),
        ));
        Self {
            run: run.clone(),
            plan,
            log,
            clock,
            slot,
            prompter,
            trust,
            python,
            hooks,
            policy,
            gate,
        }
    }
}
