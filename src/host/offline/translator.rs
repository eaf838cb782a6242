//! What a host's folder supplies so that a script can be played in that host.
//!
//! A script's calls are played one at a time, with one call of the host's in each reply. One
//! scripted call may take several replies: Codex spawns a child and then waits for it.

use std::path::Path;

use super::reply::ModelCall;
use super::request::ModelRequest;
use super::scripted_tool::ScriptedTool;
use crate::definition::Builtin;
use crate::error::Result;

/// Turns scripted calls into calls of one host's tools.
pub trait CallTranslator: Sync {
    /// Returns on whose behalf the host made a request.
    fn requester(&self, request: &ModelRequest) -> Requester;

    /// Returns the tools that a request only names, and that the model must fetch before it calls.
    fn deferred_tools(&self, _request: &ModelRequest) -> Vec<String> {
        Vec::new()
    }

    /// Returns the next step towards `tool`. It is asked again after each call that it returns,
    /// until it says [`Step::Done`]. One of its steps must be a [`Step::Call`], or else the call
    /// counts as held back, with no verdict.
    ///
    /// A tool that the request does not offer is called all the same, under its usual name, so
    /// that the host's refusal is what a scenario tests. What the host has no tool for at all, or
    /// an argument that its tool has no place for, is an error: see [`ScriptedTool::unsupported`].
    fn next_step(&self, tool: &ScriptedTool, context: &CallContext) -> Result<Step>;

    /// Returns whether a call's result, as the model gets it, says that the host refused the call.
    /// It is asked only about calls that the host's channel never reported.
    fn is_refusal(&self, _result: &str) -> bool {
        false
    }

    /// Returns whether a request that follows a session's answer only reports that work in
    /// the background has ended. The answer is then given again, and no turn is used up.
    fn is_notification(&self, _request: &ModelRequest) -> bool {
        false
    }

    /// Returns the tools whose work a real model does with commands in this host. A live run
    /// cannot show whether they were used.
    fn tools_replaced_by_commands(&self) -> &'static [Builtin] {
        &[]
    }

    /// Returns the agents that a request offers, for a host whose channel can only predict them.
    fn listed_agents(&self, _request: &ModelRequest) -> Option<Vec<String>> {
        None
    }
}

/// The conversation that a request belongs to.
#[derive(Debug, Clone, PartialEq)]
pub enum Requester {
    /// The agent that the run started with.
    Root,
    /// A child. Its agent is the one whose body the request holds. Where a host gives its children
    /// no id, they are told apart by the calls in their history.
    Child { id: Option<String> },
    /// The host itself, which wants a title or a summary. That uses up no turn of the script.
    Host,
}

/// What a translation may depend on.
pub struct CallContext<'a> {
    /// The request that is being answered, with the tools that it offers.
    pub request: &'a ModelRequest,
    /// The results of the steps that were already taken for this scripted call, in order.
    pub results: &'a [String],
    /// The temporary project, in which the host runs.
    pub project: &'a Path,
}

/// One step of playing a scripted call.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// The call that stands for the scripted one. Its verdict is the scripted call's.
    Call(ModelCall),
    /// A call that the host needs before or after that one. Expectations do not see it.
    Auxiliary(ModelCall),
    Done,
}
