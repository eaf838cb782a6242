//! The tools that need a session: `task`, `load_skill`, `todo` and `ask_user`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::delegate::Task;
use super::gate::Caller;
use super::opening::Offered;
use super::skills::LoadSkill;
use crate::catalog::Catalog;
use crate::definition::Builtin;
use crate::plan::Plan;
use crate::policy::Call;
use crate::protocol::*;
use crate::provider::ToolSpec;
use crate::sync::Locked;
use crate::text::one_line;
use crate::tool::{ToolResult, parse, schema};

/// How many agents the description of `task` lists.
const LISTED_AGENTS: usize = 30;

#[derive(Deserialize, JsonSchema)]
struct Todos {
    todos: Vec<Todo>,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    question: String,
    options: Option<Vec<String>>,
}

pub fn spec(tool: Builtin, plan: &Plan, catalog: &Catalog) -> Option<ToolSpec> {
    let (description, parameters) = match tool {
        Builtin::Task => (roster(plan, catalog), schema::<Task>()),
        Builtin::LoadSkill => (
            "Loads a skill's instructions by skill_name. Or: list, search, info.".to_owned(),
            schema::<LoadSkill>(),
        ),
        Builtin::Todo => (
            "Replaces your to-do list, which the user sees.".to_owned(),
            schema::<Todos>(),
        ),
        Builtin::AskUser => (
            "Asks the user a question and waits for the answer.".to_owned(),
            schema::<Question>(),
        ),
        _ => return None,
    };
    Some(ToolSpec {
        name: tool.name().to_owned(),
        description,
        parameters,
    })
}

/// A person can delegate and start a fork from any conversation.
pub fn for_person(tool: Builtin, plan: &Plan, catalog: &Catalog) -> Option<Offered> {
    let spec =
        spec(tool, plan, catalog).filter(|_| matches!(tool, Builtin::Task | Builtin::LoadSkill))?;
    Some(Offered {
        name: spec.name.clone(),
        kind: tool.kind(),
        spec,
        is_builtin: true,
        tool: None,
    })
}

fn roster(plan: &Plan, catalog: &Catalog) -> String {
    let mut roster = plan.roster(catalog);
    roster.retain(|entry| entry.origin != plan.agent.origin);
    let lines = roster
        .iter()
        .take(LISTED_AGENTS)
        .map(|entry| format!("\n- {}: {}", entry.name, one_line(&entry.description, 240)));
    let rest = roster
        .len()
        .checked_sub(LISTED_AGENTS)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("\n{rest} more: give keywords as `agent` to be told the nearest."));
    format!(
        "Delegates to an agent, which sees only `instruction` and `context`. Several calls in one reply run at once. Agents:{}",
        lines.chain(rest).collect::<String>()
    )
}

impl Session {
    /// Puts the listed name in place of an alias or a glob, so that a rule about the name cannot be got round.
    pub(super) fn name_in_full(&self, call: &mut Call) {
        let library = &self.run.engine.library;
        let (key, name) = match call.tool.parse() {
            Ok(Builtin::Task) => (
                "agent",
                call.arguments["agent"].as_str().and_then(|name| {
                    Some(
                        self.plan()
                            .callee(name, &library.reload())
                            .ok()?
                            .name
                            .clone(),
                    )
                }),
            ),
            Ok(Builtin::LoadSkill) => (
                "skill_name",
                call.arguments["skill_name"]
                    .as_str()
                    .and_then(|name| Some(library.reload().skills.find(name)?.name.clone())),
            ),
            _ => return,
        };
        if let Some(name) = name.filter(|name| call.arguments[key] != **name) {
            call.arguments[format!("{key}_as_given")] =
                std::mem::replace(&mut call.arguments[key], name.into());
        }
    }

    pub(super) async fn serve_own(
        self: &Arc<Self>,
        call: &Call,
        id: &str,
        caller: Caller,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        match call.tool.parse() {
            Ok(Builtin::Task) => {
                let task = parse::<Task>(&call.arguments)?;
                let agent = call.arguments["agent_as_given"]
                    .as_str()
                    .map_or(task.agent.clone(), str::to_owned);
                let same = |name: &str| {
                    self.plan()
                        .callee(name, &self.run.engine.library.current())
                        .ok()
                        .map(|entry| entry.name.clone())
                };
                // Only the name that was judged counts; the spelling given may pick among its variants.
                self.delegate(
                    Task {
                        agent: if same(&agent) == same(&task.agent) {
                            agent
                        } else {
                            task.agent.clone()
                        },
                        ..task
                    },
                    id,
                    caller,
                    cancel,
                )
                .await
            }
            Ok(Builtin::LoadSkill) => {
                self.serve_skill(parse(&call.arguments)?, id, caller, cancel)
                    .await
            }
            Ok(Builtin::Todo) => {
                let items = parse::<Todos>(&call.arguments)?.todos;
                let summary = format!(
                    "{} of {} done",
                    items
                        .iter()
                        .filter(|item| item.status == TodoStatus::Completed)
                        .count(),
                    items.len()
                );
                let plan = items.iter().map(Todo::line).collect::<Vec<_>>().join("\n");
                self.record(Record::Todo { items });
                let is_planning = self.state.locked().is_planning;
                let verdict = if is_planning {
                    self.put_plan(plan, cancel).await
                } else {
                    String::new()
                };
                Ok(ToolResult::new(verdict).with_summary(summary))
            }
            _ => {
                let Question { question, options } = parse(&call.arguments)?;
                let answer = self
                    .ask_person(question, options.unwrap_or_default(), cancel)
                    .await;
                answer.map(ToolResult::new).ok_or_else(|| {
                    ToolResult::error("the question got no answer")
                        .with_recovery_hint("decide yourself, and say what you assumed")
                })
            }
        }
    }

    /// Puts a plan to the user, and says what the model is told. Where nobody can be asked, it is accepted.
    async fn put_plan(&self, plan: String, cancel: &CancellationToken) -> String {
        let request = self.request_for(
            RequestKind::Plan,
            "has a plan".to_owned(),
            Detail::Text(plan),
            "nothing is changed until you accept it".to_owned(),
        );
        match self.ask(request, None, Answer::Settled, cancel).await {
            Answer::Cancelled => "Cancelled.".to_owned(),
            refusal @ Answer::Deny { .. } => {
                format!("The plan was {refusal}. Revise it with `todo`, or stop.")
            }
            _ => {
                let mut state = self.state.locked();
                (state.is_planning, state.is_plan_fresh) = (false, true);
                "The plan is accepted. Carry it out now.".to_owned()
            }
        }
    }

    /// A model that stops right after its plan was accepted has taken the plan for the job. Says whether it is told to go on.
    pub(super) fn urge_on(&self) -> bool {
        let has_stopped_early = std::mem::take(&mut self.state.locked().is_plan_fresh);
        if has_stopped_early {
            self.record(Record::User {
                text: "Carry out the plan.".to_owned(),
                typed: None,
            });
        }
        has_stopped_early
    }
}
