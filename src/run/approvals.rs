//! The requests of a run that wait for the user, and the grants that settle calls without asking.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::catalog::Library;
use crate::definition::{Action, Grant, Rule, ToolKind};
use crate::error::Result;
use crate::policy::{Call, Policy, PolicyContext, Verdict, rule_covers};
use crate::process::Sandbox;
use crate::protocol::{Answer, Event, Record, RequestId};
use crate::sync::{Locked, blocking};
use crate::trust::Trust;

/// The grants that the user gave in a conversation. Reruns of the conversation share them.
pub type Grants = Arc<Mutex<Vec<Grant>>>;

/// What happens to a call that needs approval.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum OnAsk {
    /// The front end answers.
    Prompt,
    #[default]
    Deny,
    /// The call is allowed, unless it is guarded.
    Allow,
    /// Writes and sandboxed commands inside the project are allowed, unless they are guarded.
    AllowInProject,
    /// A scenario's `answers` stand in for the user.
    Rules(Vec<Rule>),
}

/// A call that needs approval, as far as grants are concerned.
#[derive(Clone)]
pub struct PendingCall {
    pub agent: String,
    pub tool: String,
    pub verdict: Verdict,
}

pub struct Approvals {
    on_ask: OnAsk,
    grants: Grants,
    /// The source of the grants that the user saved for the project.
    library: Arc<Library>,
    last_id: AtomicU32,
    waiting: Mutex<Vec<Waiting>>,
}

struct Waiting {
    id: RequestId,
    /// `None` for a request that is not about a call.
    call: Option<PendingCall>,
    reply: oneshot::Sender<Answer>,
}

impl OnAsk {
    /// The answer to a call in a run where the front end gives none.
    pub fn unattended_answer(
        &self,
        call: &Call,
        verdict: &Verdict,
        policy: &Policy,
        context: &PolicyContext,
    ) -> Answer {
        match self {
            Self::Allow if !verdict.guarded => Answer::Settled,
            Self::AllowInProject if !verdict.guarded && !policy.reaches_outside(call, context) => {
                match call.kind {
                    ToolKind::Write => Answer::Settled,
                    ToolKind::Shell if Sandbox::is_available() => Answer::Settled,
                    _ => Answer::Nobody,
                }
            }
            Self::Rules(rules) => scenario_answer(rules, call, policy, context),
            _ => Answer::Nobody,
        }
    }
}

impl Approvals {
    /// `past` has the events of a resumed run, whose request ids are not used again.
    pub fn new(on_ask: OnAsk, grants: Grants, library: Arc<Library>, past: &[Event]) -> Self {
        let mut last_id = 0;
        for event in past {
            if let Some(Record::ApprovalRequested(request)) = event.record() {
                last_id = last_id.max(request.id);
            }
        }
        Self {
            on_ask,
            grants,
            library,
            last_id: AtomicU32::new(last_id),
            waiting: Mutex::default(),
        }
    }

    pub fn on_ask(&self) -> &OnAsk {
        &self.on_ask
    }

    pub fn next_id(&self) -> RequestId {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Adds a request to the queue, and returns where its answer will arrive.
    pub fn enqueue(&self, id: RequestId, call: Option<PendingCall>) -> oneshot::Receiver<Answer> {
        let (reply, answer) = oneshot::channel();
        self.waiting.locked().push(Waiting { id, call, reply });
        answer
    }

    /// Takes a request out of the queue unanswered.
    pub fn withdraw(&self, id: RequestId) {
        self.waiting.locked().retain(|request| request.id != id);
    }

    /// Answers a request. A grant also settles every other waiting call that it covers.
    pub fn answer(&self, id: RequestId, answer: Answer) {
        let mut waiting = self.waiting.locked();
        let Some(index) = waiting.iter().position(|request| request.id == id) else {
            return;
        };
        let answered = waiting.remove(index);
        if let (Answer::Grant { .. }, Some(call)) = (&answer, &answered.call) {
            self.grants.locked().extend(call.grants());
        }
        // Sending fails only if the session has stopped waiting.
        _ = answered.reply.send(answer);

        let is_settled = |request: &mut Waiting| match &request.call {
            Some(call) => self.is_granted(call),
            None => false,
        };
        for settled in waiting.extract_if(.., is_settled) {
            _ = settled.reply.send(Answer::Settled);
        }
    }

    /// Whether the conversation's grants and the saved ones cover all of a call.
    pub fn is_granted(&self, call: &PendingCall) -> bool {
        let catalog = self.library.current();
        let env = catalog.env();
        let saved: &[Grant] = if env.flags.isolated {
            &[]
        } else {
            &catalog.settings.trust.project.grants
        };
        let given = self.grants.locked();
        let scopes = given
            .iter()
            .chain(saved)
            .filter(|grant| grant.agent == call.agent)
            .map(|grant| &grant.scope);
        call.verdict
            .is_covered_by(scopes, &call.tool, env.workspace())
    }

    /// Stores the grants for a call, so that they hold in later runs too.
    pub async fn save_grants(&self, call: &PendingCall) -> Result<()> {
        let library = self.library.clone();
        let grants = call.grants();
        blocking(move || {
            Trust::update(&library.env, |trust| trust.project.grants.extend(grants))?;
            library.reload();
            Ok(())
        })
        .await
    }
}

impl PendingCall {
    fn grants(&self) -> Vec<Grant> {
        let scopes = self.verdict.grants.iter();
        scopes
            .map(|scope| Grant {
                agent: self.agent.clone(),
                scope: scope.clone(),
            })
            .collect()
    }
}

/// The first of a scenario's `answers` that covers the call decides. With none, it is denied.
fn scenario_answer(
    rules: &[Rule],
    call: &Call,
    policy: &Policy,
    context: &PolicyContext,
) -> Answer {
    // A live model may ask for anything, and what is outside a scenario's project is real.
    if policy.reaches_outside(call, context) {
        let note = "a scenario's answers do not reach outside its project";
        return Answer::Deny {
            note: Some(note.to_owned()),
        };
    }
    match rules
        .iter()
        .find(|rule| rule_covers(policy, rule, call, context))
    {
        Some(rule) if rule.action == Action::Allow => Answer::Settled,
        Some(rule) => Answer::Deny {
            note: rule.message.clone(),
        },
        None => Answer::Deny { note: None },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Disk;
    use crate::run::testing::{TestProject, bash};

    fn approvals(project: &TestProject) -> Approvals {
        Approvals::new(OnAsk::Prompt, Grants::default(), project.library(), &[])
    }

    fn pending(project: &TestProject, agent: &str, command: &str) -> PendingCall {
        let call = bash(command);
        PendingCall {
            agent: agent.to_owned(),
            verdict: project.plan().get().policy.judge(&call, &Disk::AT_START),
            tool: call.tool,
        }
    }

    #[test]
    fn a_grant_settles_the_waiting_calls_that_it_covers_and_no_others() {
        let project = TestProject::with_agent("");
        let approvals = approvals(&project);
        let enqueue = |id, agent, line| approvals.enqueue(id, Some(pending(&project, agent, line)));
        let mut answered = enqueue(1, "solo", "cargo test a");
        let mut covered = enqueue(2, "solo", "cargo test b");
        let mut other_command = enqueue(3, "solo", "cargo publish");
        let mut other_agent = enqueue(4, "helper", "cargo test a");

        approvals.answer(1, Answer::Grant { saved: false });

        assert_eq!(answered.try_recv(), Ok(Answer::Grant { saved: false }));
        assert_eq!(covered.try_recv(), Ok(Answer::Settled));
        assert!(other_command.try_recv().is_err());
        assert!(other_agent.try_recv().is_err());
    }

    #[test]
    fn an_answer_to_a_withdrawn_request_grants_nothing() {
        let project = TestProject::with_agent("");
        let approvals = approvals(&project);
        let call = pending(&project, "solo", "cargo test");
        let _answer = approvals.enqueue(1, Some(call.clone()));

        approvals.withdraw(1);
        approvals.answer(1, Answer::Grant { saved: false });

        assert!(!approvals.is_granted(&call));
    }

    #[tokio::test]
    async fn a_saved_grant_holds_in_another_run() {
        let project = TestProject::with_agent("");
        let call = pending(&project, "solo", "cargo test");

        approvals(&project).save_grants(&call).await.unwrap();

        assert!(approvals(&project).is_granted(&call));
    }
}
