//! Describes a call on the card that asks the user to approve it.

use super::prompter::Prompter;
use crate::definition::Builtin;
use crate::disk;
use crate::environment::Environment;
use crate::policy::{Call, Verdict};
use crate::protocol::{ApprovalRequest, CallId, Detail, RequestKind, subject};
use crate::sync::blocking;
use crate::tool::FileChange;

/// Makes the request for a call. `change` is what it would write, if it is a file tool's.
pub async fn call_request(
    id: &CallId,
    call: &Call,
    verdict: &Verdict,
    change: Option<&FileChange>,
    prompter: &Prompter,
    env: &Environment,
) -> ApprovalRequest {
    let (title, detail) = match change {
        Some(change) => describe_change(change.clone(), env).await,
        None => describe_call(call, env),
    };
    let kind = if verdict.guarded {
        RequestKind::GuardedCall
    } else {
        RequestKind::Call
    };
    let mut request = prompter.request(kind, title, detail, verdict.reason.clone());
    request.call = Some(id.clone());
    if !verdict.grants.is_empty() {
        let grants: Vec<_> = verdict.grants.iter().map(ToString::to_string).collect();
        request.grant = Some(grants.join(", "));
    }
    request
}

async fn describe_change(change: FileChange, env: &Environment) -> (String, Detail) {
    let verb = if change.before.is_some() {
        "edit"
    } else {
        "create"
    };
    let title = format!("wants to {verb} {}", env.display_path(&change.path));
    (title, Detail::Diff(blocking(move || change.diff()).await))
}

fn describe_call(call: &Call, env: &Environment) -> (String, Detail) {
    let subject = subject(&call.tool, &call.arguments);
    let (action, detail) = match call.tool.parse() {
        Ok(Builtin::Bash) if call.arguments["unsandboxed"] == true => (
            "run a command outside the sandbox",
            Detail::Command(subject),
        ),
        Ok(Builtin::Bash) => ("run a command", Detail::Command(subject)),
        Ok(Builtin::ReadFile) => {
            let path = disk::resolve(&env.expand_path(&subject, &env.cwd));
            ("read a file", Detail::Text(path.display().to_string()))
        }
        Ok(Builtin::WebFetch) => ("fetch a page", Detail::Text(subject)),
        _ => {
            let arguments = format!("{:#}", call.arguments);
            return (
                format!("wants to call {}", call.tool),
                Detail::Text(arguments),
            );
        }
    };
    (format!("wants to {action}"), detail)
}
