//! Serves what a module asks of its session: the user's approval, or a child's turn.

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::protocol::{Answer, Detail, RequestKind};
use crate::python::Responder;
use crate::python::messages::{Callback, Delegated, Delegation};
use crate::run::approvals::OnAsk;
use crate::run::prompter::Prompter;
use crate::run::session_plan::SessionPlan;
use crate::text::truncate_middle;

const PROMPT_BYTES: usize = 20_000;

/// Runs a child's turn for a module, as a call to `task`.
pub trait Delegator: Sync {
    fn delegate<'a>(
        &'a self,
        delegation: Delegation,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Delegated, String>>;
}

#[derive(Clone, Copy)]
pub struct SessionResponder<'a> {
    pub plan: &'a SessionPlan,
    pub prompter: &'a Prompter,
    /// There is one only during a tool call.
    pub delegator: Option<&'a dyn Delegator>,
}

impl SessionResponder<'_> {
    async fn approve(&self, module: &str, prompt: &str, cancel: &CancellationToken) -> bool {
        if self.plan.get().policy.never_asks {
            return false;
        }
        let title = "needs your approval".to_owned();
        let detail = Detail::Text(truncate_middle(prompt, PROMPT_BYTES).into_owned());
        let reason = format!("the module `{module}` asks");
        let request = self
            .prompter
            .request(RequestKind::Call, title, detail, reason);
        let unattended = match self.prompter.approvals().on_ask() {
            OnAsk::Allow => Answer::Settled,
            OnAsk::Prompt | OnAsk::Deny | OnAsk::AllowInProject | OnAsk::Rules(_) => Answer::Nobody,
        };
        let answer = self.prompter.ask(request, unattended, cancel).await;
        answer.allows()
    }
}

impl Responder for SessionResponder<'_> {
    fn respond<'a>(
        &'a self,
        callback: Callback,
        cancel: &'a CancellationToken,
    ) -> BoxFuture<'a, Result<Value, String>> {
        Box::pin(async move {
            match callback {
                Callback::Approve { module, prompt } => {
                    Ok(self.approve(&module, &prompt, cancel).await.into())
                }
                Callback::Delegate(delegation) => {
                    let delegator = self.delegator.ok_or("only a tool can start a session")?;
                    Ok(json!(delegator.delegate(delegation, cancel).await?))
                }
            }
        })
    }
}
