//! The one queue of things that wait for a person, and the standing answers that settle them.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::run::Shared;
use crate::definition::{Action, Builtin, Grant, Rule};
use crate::policy::{Call, Verdict, rule_covers};
use crate::protocol::*;
use crate::settings::Trust;
use crate::sync::Locked;
use crate::tool::FileChange;

/// The grants of a conversation, which its reruns share.
pub type Grants = Arc<Mutex<Vec<Grant>>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum OnAsk {
    /// The front end answers.
    Prompt,
    #[default]
    Deny,
    /// Settles what is not guarded.
    Allow,
    /// A scenario's stand-in for the person.
    Rules(Vec<Rule>),
}

pub struct Pending {
    id: RequestId,
    /// Agent, tool and verdict, for a call.
    call: Option<(String, String, Verdict)>,
    reply: oneshot::Sender<Answer>,
}

impl Shared {
    pub fn answer(&self, request: RequestId, answer: Answer) {
        let mut pending = self.pending.locked();
        let Some(answered) = pending.extract_if(.., |each| each.id == request).next() else {
            return;
        };
        if let (Answer::Grant { .. }, Some((agent, _, verdict))) = (&answer, &answered.call) {
            self.options
                .grants
                .locked()
                .extend(verdict.grants.iter().map(|scope| Grant {
                    agent: agent.clone(),
                    scope: scope.clone(),
                }));
        }
        _ = answered.reply.send(answer);
        let is_covered = |each: &mut Pending| {
            each.call
                .as_ref()
                .is_some_and(|(agent, tool, verdict)| self.is_granted(agent, tool, verdict))
        };
        pending
            .extract_if(.., is_covered)
            .for_each(|covered| _ = covered.reply.send(Answer::Settled));
    }

    fn is_granted(&self, agent: &str, tool: &str, verdict: &Verdict) -> bool {
        let (catalog, given) = (self.engine.library.current(), self.options.grants.locked());
        let saved = catalog
            .settings
            .trust
            .project
            .grants
            .iter()
            .filter(|_| !catalog.env().flags.isolated);
        verdict.is_settled_by(
            given
                .iter()
                .chain(saved)
                .filter(|grant| grant.agent == agent)
                .map(|grant| &grant.scope),
            tool,
            catalog.env().workspace(),
        )
    }
}

impl Session {
    pub(super) fn is_granted(&self, call: &Call, verdict: &Verdict) -> bool {
        self.run.is_granted(self.plan().name(), &call.tool, verdict)
    }

    pub(super) async fn ask_about(
        &self,
        call: &Call,
        verdict: &Verdict,
        change: Option<&FileChange>,
        id: &str,
        cancel: &CancellationToken,
    ) -> Answer {
        let (env, agent, named) = (
            &self.run.engine.library.env,
            self.plan().name().to_owned(),
            subject(&call.tool, &call.arguments),
        );
        let (title, detail) = match (change, call.tool.parse()) {
            (Some(change), _) => (
                format!(
                    "wants to {} {}",
                    if change.before.is_some() {
                        "edit"
                    } else {
                        "create"
                    },
                    env.show(&change.path)
                ),
                Detail::Diff(change.diff()),
            ),
            (_, Ok(Builtin::Bash)) if call.arguments["unsandboxed"] == true => (
                "wants to run a command outside the sandbox".to_owned(),
                Detail::Command(named),
            ),
            (_, Ok(Builtin::Bash)) => ("wants to run a command".to_owned(), Detail::Command(named)),
            (_, Ok(Builtin::ReadFile)) => (
                "wants to read a file".to_owned(),
                Detail::Text(
                    crate::disk::resolve(&env.spelled(&named, &env.cwd))
                        .display()
                        .to_string(),
                ),
            ),
            (_, Ok(Builtin::WebFetch)) => ("wants to fetch a page".to_owned(), Detail::Text(named)),
            _ => (
                format!("wants to call {}", call.tool),
                Detail::Text(format!("{:#}", call.arguments)),
            ),
        };
        let request = Request {
            call: Some(id.to_owned()),
            grant: (!verdict.grants.is_empty()).then(|| {
                verdict
                    .grants
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            }),
            ..self.request_for(
                if verdict.guarded {
                    RequestKind::GuardedCall
                } else {
                    RequestKind::Call
                },
                title,
                detail,
                verdict.reason.clone(),
            )
        };
        let standing = match &self.run.options.on_ask {
            OnAsk::Allow if !verdict.guarded => Answer::Settled,
            // A live model may ask for anything, and the folders outside a scenario's project are the real ones.
            OnAsk::Rules(_)
                if self.with_policy_context(|plan, now| plan.policy.reaches_outside(call, now)) =>
            {
                Answer::Deny {
                    note: Some("a scenario's answers do not reach outside its project".to_owned()),
                }
            }
            OnAsk::Rules(rules) => match self.with_policy_context(|plan, now| {
                rules
                    .iter()
                    .find(|rule| rule_covers(&plan.policy, rule, call, now))
            }) {
                Some(rule) if rule.action == Action::Allow => Answer::Settled,
                rule => Answer::Deny {
                    note: rule.and_then(|rule| rule.message.clone()),
                },
            },
            _ => Answer::Nobody,
        };
        let answer = self
            .ask(
                request,
                Some((agent.clone(), call.tool.clone(), verdict.clone())),
                standing,
                cancel,
            )
            .await;
        if answer == (Answer::Grant { saved: true }) {
            let grants = verdict.grants.iter().map(|scope| Grant {
                agent: agent.clone(),
                scope: scope.clone(),
            });
            Trust::change(env, |trust| trust.project.grants.extend(grants))
                .unwrap_or_else(|error| self.notice(Level::Warning, error.in_full()));
            self.run.engine.library.reload();
        }
        answer
    }

    pub(super) async fn ask_person(
        &self,
        question: String,
        options: Vec<String>,
        cancel: &CancellationToken,
    ) -> Option<String> {
        let request = Request {
            options,
            ..self.request_for(
                RequestKind::Question,
                "has a question".to_owned(),
                Detail::Text(question),
                String::new(),
            )
        };
        if let Answer::Text(text) = self.ask(request, None, Answer::Nobody, cancel).await {
            Some(text)
        } else {
            None
        }
    }

    pub(super) fn request_for(
        &self,
        kind: RequestKind,
        title: String,
        detail: Detail,
        reason: String,
    ) -> Request {
        let id = self.run.last_request.fetch_add(1, Ordering::Relaxed) + 1;
        Request {
            id,
            kind,
            chain: self.plan().chain.clone(),
            title,
            detail,
            reason,
            call: None,
            grant: None,
            options: Vec::new(),
        }
    }

    /// `standing` is the answer where no front end gives one.
    pub(super) async fn ask(
        &self,
        request: Request,
        call: Option<(String, String, Verdict)>,
        standing: Answer,
        cancel: &CancellationToken,
    ) -> Answer {
        let id = request.id;
        let answer = if self.run.options.on_ask == OnAsk::Prompt {
            let (reply, answer) = oneshot::channel();
            self.run.pending.locked().push(Pending { id, call, reply });
            self.record(Record::ApprovalRequested(request));
            let _pause = self.pause();
            self.leave_slot().await;
            let answer = cancel
                .run_until_cancelled(answer)
                .await
                .and_then(Result::ok);
            self.run.pending.locked().retain(|each| each.id != id);
            answer.unwrap_or(Answer::Cancelled)
        } else {
            self.record(Record::ApprovalRequested(request));
            standing
        };
        self.record(Record::ApprovalResolved {
            request: id,
            answer: answer.clone(),
        });
        answer
    }
}
