//! The `todo` tool, and Amplifier's `loop-with-planning`.
//!
//! Under that loop each turn begins with a planning phase, in which the gate denies every change.
//! The phase ends when the user accepts the to-do list that the model writes.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio_util::sync::CancellationToken;

use crate::definition::LoopModule;
use crate::protocol::{Answer, Detail, Record, RequestKind, Todo, TodoStatus, ToolResult};
use crate::run::Services;

pub struct Planning {
    services: Services,
    /// Whether a plan has been accepted, and no call has been made since.
    is_plan_unstarted: AtomicBool,
}

impl Planning {
    pub fn new(services: Services) -> Self {
        Self {
            services,
            is_plan_unstarted: AtomicBool::new(false),
        }
    }

    pub fn begin_turn(&self) {
        let plans_first = self.services.plan.get().loop_module() == LoopModule::WithPlanning;
        self.services.policy.set_planning(plans_first);
        self.is_plan_unstarted.store(false, Ordering::Relaxed);
    }

    /// What is added to the user's message during the planning phase.
    pub fn instruction(&self) -> Option<String> {
        let text = "First read what you need, and write your plan with `todo`. Nothing can be \
                    changed until the plan is accepted.";
        self.services.policy.is_planning().then(|| text.to_owned())
    }

    /// Serves the `todo` tool. During the planning phase the list is put to the user.
    pub async fn write_todos(&self, items: Vec<Todo>, cancel: &CancellationToken) -> ToolResult {
        let done = items
            .iter()
            .filter(|item| item.status == TodoStatus::Completed);
        let summary = format!("{} of {} done", done.count(), items.len());
        let lines: Vec<_> = items.iter().map(Todo::line).collect();
        self.services.log.record(Record::Todo { items });
        let mut output = String::new();
        if self.services.policy.is_planning() {
            output = self.propose(lines.join("\n"), cancel).await;
        }
        ToolResult::new(output).with_summary(summary)
    }

    /// Notes that a call other than `todo` has run.
    pub fn note_work(&self) {
        self.is_plan_unstarted.store(false, Ordering::Relaxed);
    }

    /// What to tell a model that stops right after its plan was accepted, as if that were the job.
    pub fn nudge_after_plan(&self) -> Option<String> {
        let has_stopped_early = self.is_plan_unstarted.swap(false, Ordering::Relaxed);
        has_stopped_early.then(|| "Carry out the plan.".to_owned())
    }

    /// Asks the user to accept a plan, and returns what the model is told. With no user, it is.
    async fn propose(&self, plan: String, cancel: &CancellationToken) -> String {
        let prompter = &self.services.prompter;
        let request = prompter.request(
            RequestKind::Plan,
            "has a plan".to_owned(),
            Detail::Text(plan),
            "nothing is changed until you accept it".to_owned(),
        );
        match prompter.ask(request, Answer::Settled, cancel).await {
            Answer::Cancelled => "Cancelled.".to_owned(),
            denial @ Answer::Deny { .. } => {
                format!("The plan was {denial}. Revise it with `todo`, or stop.")
            }
            _ => {
                self.services.policy.set_planning(false);
                self.is_plan_unstarted.store(true, Ordering::Relaxed);
                "The plan is accepted. Carry it out now.".to_owned()
            }
        }
    }
}
