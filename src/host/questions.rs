//! Puts a host's questions to the user, or answers them from `--on-ask`, a scenario or a grant.
//!
//! The host's rules have decided that it asks, so none of greenroom's is applied. A policy without
//! rules serves only to read the call: which grant would cover it, and whether it leaves the project.

use std::future::pending;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::driver::Facts;
use super::event::{ChildId, HostCall, InputQuestion, Question, QuestionId, QuestionKind};
use super::file_write;
use super::launch::Launch;
use super::open_call::Decision;
use super::session::Session;
use crate::catalog::Catalog;
use crate::definition::{Action, ToolKind, ToolSet};
use crate::plan::Disk;
use crate::policy::{Call, Policy, Verdict};
use crate::protocol::{Answer, ApprovalRequest, CallId, Detail, RequestKind};
use crate::run::{OnAsk, PendingCall, Prompter, call_request};
use crate::sync::blocking;

const READ_ONLY: &str = "this session is read-only (--read-only)";

/// The questions that wait for an answer.
pub struct Questions {
    setting: Arc<Setting>,
    waiting: Vec<Waiting>,
    answers: FuturesUnordered<BoxFuture<'static, (u64, Decision)>>,
    last_number: u64,
}

pub struct Answered {
    /// `None` if the host has withdrawn the question.
    pub id: Option<QuestionId>,
    pub child: Option<ChildId>,
    /// The host's ids of the calls that it was about.
    pub calls: Vec<String>,
    pub decision: Decision,
}

struct Waiting {
    number: u64,
    id: Option<QuestionId>,
    child: Option<ChildId>,
    calls: Vec<String>,
    cancel: CancellationToken,
}

/// What is the same for all questions of a run.
struct Setting {
    facts: &'static Facts,
    catalog: Arc<Catalog>,
    policy: Policy,
    read_only: bool,
}

/// One question on its way to an answer.
struct Asker {
    setting: Arc<Setting>,
    prompter: Arc<Prompter>,
    agent: String,
    /// greenroom's id for the call that waits.
    call: Option<CallId>,
    cancel: CancellationToken,
}

impl Questions {
    pub fn new(launch: &Launch) -> Self {
        let catalog = launch.catalog.clone();
        let policy = Policy {
            tools: ToolSet::all(),
            lists: Vec::new(),
            read_only: None,
            mcp_asks: false,
            unconfined: false,
            never_asks: false,
            untrusted_hooks: Vec::new(),
            anchors: catalog.env().anchors(),
            cwd: launch.folder.clone(),
            loaded: catalog.loaded_paths(),
        };
        let setting = Setting {
            facts: launch.facts(),
            catalog,
            policy,
            read_only: launch.read_only,
        };
        Self {
            setting: Arc::new(setting),
            waiting: Vec::new(),
            answers: FuturesUnordered::new(),
            last_number: 0,
        }
    }

    /// Takes a question of `session`, whose answer comes from [`Self::next_answer`].
    pub fn ask(
        &mut self,
        question: Question,
        child: Option<ChildId>,
        call: Option<CallId>,
        session: &Session,
    ) {
        self.last_number += 1;
        let number = self.last_number;
        let asker = Asker {
            setting: self.setting.clone(),
            prompter: session.prompter().clone(),
            agent: session.identity().agent.clone(),
            call,
            cancel: CancellationToken::new(),
        };
        self.waiting.push(Waiting {
            number,
            id: Some(question.id),
            child,
            calls: question.kind.call_ids(),
            cancel: asker.cancel.clone(),
        });
        let answering = async move { (number, asker.decide(question.kind).await) };
        self.answers.push(Box::pin(answering));
    }

    /// Waits for the next answer. None is lost if the future is dropped.
    pub async fn next_answer(&mut self) -> Answered {
        while let Some((number, mut decision)) = self.answers.next().await {
            let mut found = self.waiting.extract_if(.., |each| each.number == number);
            let Some(waiting) = found.next() else {
                continue;
            };
            if waiting.cancel.is_cancelled() {
                decision = Decision::Cancelled;
            }
            return Answered {
                id: waiting.id,
                child: waiting.child,
                calls: waiting.calls,
                decision,
            };
        }
        pending().await
    }

    pub fn withdraw(&mut self, id: &QuestionId) {
        for waiting in &mut self.waiting {
            if waiting.id.as_ref() == Some(id) {
                waiting.id = None;
                waiting.cancel.cancel();
            }
        }
    }

    /// Cancels the questions of one child, or of the root.
    pub fn cancel_of(&self, child: Option<&ChildId>) {
        for waiting in &self.waiting {
            if waiting.child.as_ref() == child {
                waiting.cancel.cancel();
            }
        }
    }

    pub fn cancel_all(&self) {
        for waiting in &self.waiting {
            waiting.cancel.cancel();
        }
    }

    /// Whether [`Self::next_answer`] has yet to return a question that was cancelled.
    pub fn has_cancelled(&self) -> bool {
        let mut waiting = self.waiting.iter();
        waiting.any(|waiting| waiting.cancel.is_cancelled())
    }
}

impl Asker {
    async fn decide(self, question: QuestionKind) -> Decision {
        match question {
            QuestionKind::Approval {
                call,
                reason,
                diff,
                also,
            } => self.approve_call(call, also, &reason, diff).await,
            QuestionKind::Plan { text, .. } => self.approve_plan(text).await,
            QuestionKind::Input(questions) => self.answer_all(questions).await,
        }
    }

    async fn approve_call(
        &self,
        first: HostCall,
        also: Vec<HostCall>,
        reason: &str,
        diff: Option<String>,
    ) -> Decision {
        let all = std::iter::once(&first).chain(&also);
        let calls: Vec<_> = all.map(policy_call).collect();
        let changes = |call: &Call| matches!(call.kind, ToolKind::Write | ToolKind::Shell);
        if self.setting.read_only && calls.iter().any(changes) {
            return Decision::Forbidden(READ_ONLY.to_owned());
        }

        let reason = self.reason(reason);
        let mut verdict = self.setting.policy.judge(&calls[0], &Disk::AT_START);
        if verdict.action == Action::Ask && !verdict.guarded && also.is_empty() {
            verdict.reason.clone_from(&reason);
        } else {
            verdict = Verdict::asking(reason.clone(), false);
        }
        let pending = PendingCall {
            agent: self.agent.clone(),
            tool: first.tool.clone(),
            verdict,
        };
        if self.prompter.approvals().is_granted(&pending) {
            return Decision::Allowed;
        }

        let mut answers = calls.iter().map(|call| self.unattended_answer(call));
        let unattended = answers.find(|answer| !answer.allows());
        let unattended = unattended.unwrap_or(Answer::Settled);
        let request = self.request(first, &also, &pending.verdict, diff).await;
        let asking = self
            .prompter
            .ask_about_call(request, pending, unattended, &self.cancel);
        decision(asking.await, &reason)
    }

    /// The answer in a run where the front end gives none.
    fn unattended_answer(&self, call: &Call) -> Answer {
        let policy = &self.setting.policy;
        let context = &Disk::AT_START;
        let is_test = self.setting.catalog.env().scenario.is_some();
        match self.prompter.approvals().on_ask() {
            OnAsk::Allow => Answer::Settled,
            // Some hosts ask even before they read a file of the project, or load a skill.
            _ if is_test && is_harmless(call) && !policy.reaches_outside(call, context) => {
                Answer::Settled
            }
            on_ask => on_ask.unattended_answer(call, &policy.judge(call, context), policy, context),
        }
    }

    async fn request(
        &self,
        call: HostCall,
        also: &[HostCall],
        verdict: &Verdict,
        diff: Option<String>,
    ) -> ApprovalRequest {
        let env = self.setting.catalog.env();
        let mut change = None;
        if diff.is_none() {
            let catalog = self.setting.catalog.clone();
            let call = call.clone();
            change = blocking(move || file_write::predict(&call, catalog.env())).await;
        }
        let id = self.call.clone().unwrap_or_default();
        let judged = policy_call(&call);
        let change = change.as_ref();
        let mut request = call_request(&id, &judged, verdict, change, &self.prompter, env).await;
        if let Some(diff) = diff {
            let mut files = Vec::new();
            for each in std::iter::once(&call).chain(also) {
                let path = file_write::written_path(each, env);
                files.extend(path.map(|path| env.display_path(&path)));
            }
            if !files.is_empty() {
                request.title = format!("wants to change {}", files.join(", "));
            }
            request.detail = Detail::Diff(diff);
        }
        request
    }

    async fn approve_plan(&self, text: String) -> Decision {
        if self.setting.read_only {
            return Decision::Forbidden(READ_ONLY.to_owned());
        }
        let host = self.setting.facts.title();
        let reason = format!("{host} changes nothing until the plan is accepted");
        let title = "has a plan".to_owned();
        let detail = Detail::Text(text);
        let mut request = self
            .prompter
            .request(RequestKind::Plan, title, detail, reason.clone());
        request.call.clone_from(&self.call);
        let unattended = match self.prompter.approvals().on_ask() {
            OnAsk::Deny | OnAsk::Prompt => Answer::Nobody,
            _ => Answer::Settled,
        };
        let answer = self.prompter.ask(request, unattended, &self.cancel).await;
        decision(answer, &reason)
    }

    async fn answer_all(&self, questions: Vec<InputQuestion>) -> Decision {
        let mut answers = Vec::new();
        for InputQuestion { text, options } in questions {
            match self
                .prompter
                .ask_question(text, options, &self.cancel)
                .await
            {
                Some(answer) => answers.push(answer),
                None => {
                    let text = "the question got no answer; decide, and say what you assumed";
                    return Decision::Denied(text.to_owned());
                }
            }
        }
        Decision::Answered(answers)
    }

    /// Words why the user is asked, so that it is plain whose rules apply.
    fn reason(&self, given: &str) -> String {
        let title = self.setting.facts.title();
        match given.trim() {
            "" => format!("{title} does not allow it unasked"),
            given => format!("{title} does not allow it unasked ({given})"),
        }
    }
}

fn is_harmless(call: &Call) -> bool {
    matches!(call.kind, ToolKind::Read | ToolKind::Memory)
}

fn policy_call(call: &HostCall) -> Call {
    Call {
        tool: call.tool.clone(),
        kind: call.kind,
        arguments: call.arguments.clone(),
    }
}

fn decision(answer: Answer, reason: &str) -> Decision {
    match answer {
        Answer::Allow | Answer::Grant { .. } | Answer::Settled => Decision::Allowed,
        Answer::Cancelled => Decision::Cancelled,
        Answer::Nobody => Decision::Denied(format!(
            "it needs approval, and nobody is there to ask: {reason}"
        )),
        Answer::Deny { .. } | Answer::Text(_) => Decision::Denied(answer.to_string()),
    }
}
