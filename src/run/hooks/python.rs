//! Sends the events of a session to its Python modules, as Amplifier's events.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::answer::HookAnswer;
use super::input::HookInput;
use crate::definition::{Action, Trigger};
use crate::python::Failure;
use crate::python::messages::Emitted;
use crate::run::python::{PythonModules, UnmountedGuard};
use crate::run::session_log::SessionLog;
use crate::sync::Locked;

pub struct PythonHooks {
    modules: Arc<PythonModules>,
    log: Arc<SessionLog>,
    /// The text that each handler last gave the model.
    injected: Mutex<HashMap<String, String>>,
}

impl PythonHooks {
    pub fn new(modules: Arc<PythonModules>, log: Arc<SessionLog>) -> Self {
        Self {
            modules,
            log,
            injected: Mutex::default(),
        }
    }

    /// Returns what the modules say about this event.
    pub async fn run(
        &self,
        trigger: Trigger,
        input: &HookInput,
        cancel: &CancellationToken,
    ) -> Vec<HookAnswer> {
        let mut answers = Vec::new();
        if self.modules.is_empty() {
            return answers;
        }
        let event = match trigger {
            Trigger::SessionStart => PythonModules::SESSION_START,
            Trigger::BeforeAgent => {
                // A child's session ends with its turn, and starts again if it is continued.
                if !self.modules.is_started().await {
                    let start = PythonModules::SESSION_START;
                    answers.push(self.emit(start, || json!({}), cancel).await);
                }
                "prompt:submit"
            }
            Trigger::BeforeTool => PythonModules::TOOL_PRE,
            Trigger::AfterTool => "tool:post",
            Trigger::AfterAgent => "prompt:complete",
            Trigger::SessionEnd => {
                self.end_session().await;
                return answers;
            }
            _ => return answers,
        };
        answers.push(self.emit(event, || event_data(input), cancel).await);
        answers
    }

    pub async fn unmounted_guard(&self) -> Option<UnmountedGuard> {
        self.modules.unmounted_guard().await
    }

    /// Returns what the modules say before the `iteration`th request of a turn.
    pub async fn before_request(
        &self,
        provider: &str,
        iteration: u32,
        cancel: &CancellationToken,
    ) -> HookAnswer {
        if self.modules.is_empty() {
            return HookAnswer::default();
        }
        let data = || json!({"provider": provider, "iteration": iteration});
        self.emit("provider:request", data, cancel).await
    }

    /// Lets each handler give the model its text again, after that has left the history.
    pub fn forget_context(&self) {
        self.injected.locked().clear();
    }

    async fn end_session(&self) {
        if self.modules.is_started().await {
            let never_cancelled = CancellationToken::new();
            self.emit("session:end", || json!({}), &never_cancelled)
                .await;
            self.modules.stop().await;
        }
    }

    async fn emit(
        &self,
        event: &str,
        data: impl FnOnce() -> Value,
        cancel: &CancellationToken,
    ) -> HookAnswer {
        match self.modules.emit(event, data, cancel).await {
            Ok(emitted) => self.answer_of(emitted),
            Err(Failure::Cancelled) => HookAnswer::default(),
            Err(failure) => {
                self.log
                    .warn(format!("the hook modules failed at {event}: {failure}"));
                HookAnswer {
                    fault: Some(failure.to_string()),
                    ..HookAnswer::default()
                }
            }
        }
    }

    fn answer_of(&self, emitted: Emitted) -> HookAnswer {
        let (decision, reason) = match (emitted.denial, emitted.question) {
            (Some(reason), _) => (Some(Action::Deny), Some(reason)),
            (None, Some(question)) => (Some(Action::Ask), Some(question)),
            (None, None) => (None, None),
        };
        HookAnswer {
            decision,
            reason,
            context: self.changed_context(emitted.injections),
            arguments: emitted.arguments,
            output: emitted.output,
            fault: emitted.fault,
            ..HookAnswer::default()
        }
    }

    /// Amplifier shows most injected text for one request only, so modules repeat it for each. A
    /// history here only grows, and so takes a handler's text only when that has changed.
    fn changed_context(&self, injections: Vec<(String, Option<String>)>) -> Option<String> {
        let mut injected = self.injected.locked();
        let mut paragraphs = Vec::new();
        for (handler, text) in injections {
            let previous = injected.remove(&handler);
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                if previous.as_ref() != Some(&text) {
                    paragraphs.push(text.clone());
                }
                injected.insert(handler, text);
            }
        }
        (!paragraphs.is_empty()).then(|| paragraphs.join("\n\n"))
    }
}

/// Returns the data of an event, under Amplifier's names.
fn event_data(input: &HookInput) -> Value {
    let mut data = json!({});
    if let Some(prompt) = &input.prompt {
        data["prompt"] = prompt.as_str().into();
    }
    if let Some(response) = &input.response {
        data["response"] = response.as_str().into();
    }
    if let Some(call) = &input.call {
        data["tool_name"] = call.tool.as_str().into();
        data["tool_input"] = call.arguments.clone();
    }
    if let Some(result) = &input.result {
        let error = result.is_error.then(|| json!({"message": result.output}));
        data["result"] =
            json!({"success": !result.is_error, "output": result.output, "error": error});
    }
    data
}
