//! Keeps the runs that wait for a stateless MCP client to call again with its user's answer.

use std::collections::VecDeque;
use std::sync::Mutex;

use rmcp::ErrorData;
use rmcp::model::{CallToolResponse, InputRequiredResult};
use serde_json::{Value, json};

use super::delegation::{Delegation, PendingRequest};
use super::{elicitation, from_json};
use crate::error::{Error, Result};
use crate::sync::Locked;
use crate::text::random_id;

/// A client may never come back, so beyond this many the run that has waited longest is cancelled.
const MAX_PARKED: usize = 32;

/// The name of the one input that is requested, under which the client sends the answer.
const INPUT_NAME: &str = "answer";

/// The waiting runs, the oldest first.
#[derive(Default)]
pub struct ParkedRuns(Mutex<VecDeque<ParkedRun>>);

struct ParkedRun {
    /// The `requestState` that the client was given.
    key: String,
    delegation: Delegation,
    pending: PendingRequest,
}

impl ParkedRuns {
    /// Parks a run, and returns the response that asks the client for the answer.
    pub fn park(
        &self,
        delegation: Delegation,
        pending: PendingRequest,
    ) -> Result<CallToolResponse, ErrorData> {
        let inputs = from_json(json!({INPUT_NAME: elicitation::request(&pending.request)}))?;
        let key = random_id();
        let mut runs = self.0.locked();
        if runs.len() >= MAX_PARKED {
            runs.pop_front();
        }
        runs.push_back(ParkedRun {
            key: key.clone(),
            delegation,
            pending,
        });
        let result = InputRequiredResult::new(Some(inputs), Some(key));
        Ok(CallToolResponse::InputRequired(result))
    }

    /// Gives the run that is parked under `key` its answer, and returns the run.
    pub fn resume(&self, key: &str, input_responses: &Value) -> Result<Delegation> {
        let mut runs = self.0.locked();
        let index = runs.iter().position(|run| run.key == key);
        let Some(run) = index.and_then(|index| runs.remove(index)) else {
            return Err(Error::new("that run is no longer waiting for an answer"));
        };
        let answer = elicitation::answer(&run.pending.request, &input_responses[INPUT_NAME]);
        _ = run.pending.reply.send(answer);
        Ok(run.delegation)
    }
}
