//! What every run has, whatever does its work: commands in, events out, and the checks between.
//!
//! A front end holds a [`Run`]. The code that does the work, in `agent` or `host`, holds the other end (a
//! [`Worker`]) and the [`RunContext`], which all sessions of the run share. Each session also has
//! [`Services`] of its own:
//!
//! - a [`SessionLog`], through which its events reach the journal and the front end;
//! - a [`SessionPolicy`], which says what the rules make of a call right now;
//! - a [`Gate`], which each call passes, and which is the only source of a [`Permit`];
//! - a `HookRunner`, and a `Prompter` that puts requests to the user through `Approvals`;
//! - a `TrustPrompter`, which asks for trust when something first needs it;
//! - its `PythonModules`, whose hooks the `HookRunner` runs.
//!
//! Nothing here knows about models or their history.

mod approvals;
mod background_hooks;
mod call_request;
mod clock;
mod context;
mod event_log;
mod event_queue;
mod gate;
mod git_folders;
mod handle;
mod hooks;
mod log_file;
mod prompter;
mod python;
mod redact;
mod request_queue;
mod result;
mod rights_review;
mod sandbox;
mod services;
mod session_log;
mod session_plan;
mod session_policy;
mod slot;
mod summary;
#[cfg(test)]
mod testing;
mod transcript;
mod trust_prompter;
mod turn_snapshot;

pub use approvals::{Grants, OnAsk, PendingCall};
pub use call_request::call_request;
pub use context::{RunContext, RunSetup, Storage};
pub use gate::{CallTarget, Gate, GateRequest, Permit, Preview, Refusal};
pub use git_folders::main_checkout;
pub use handle::{Run, Worker};
pub use hooks::{HookInput, SessionSource};
pub use prompter::Prompter;
pub use python::Delegator;
pub use result::{Denial, Metadata, RunResult, Usage};
pub use rights_review::RightsReview;
pub use sandbox::{sandbox_caveat, writable_caches};
pub use services::Services;
pub use session_log::SessionLog;
pub use session_plan::SessionPlan;
pub use session_policy::SessionPolicy;
pub use summary::Summary;
pub use transcript::transcript_line;
