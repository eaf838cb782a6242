//! The result of a tool call. The type is part of the public API, and is stored in journals.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// The outcome of a tool call. The model is given the fields that are set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ToolResult {
    /// The tool's output, or the error message if the call failed.
    pub output: String,
    /// A few words about the output, which the screen shows while the call is folded.
    pub summary: String,
    /// The files or URLs that the call produced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    /// Suggestions for what the model could do next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub next_actions: Vec<String>,
    /// How the model can recover from a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery_hint: Option<String>,
    /// Whether the call failed.
    pub is_error: bool,
}

impl ToolResult {
    /// Creates a successful result.
    pub fn new(output: impl Into<String>) -> Self {
        Self {
            output: output.into(),
            ..Self::default()
        }
    }

    /// Creates a failed result. The model sees the cause and can react to it.
    pub fn error(cause: impl Display) -> Self {
        Self {
            is_error: true,
            ..Self::new(cause.to_string())
        }
    }

    /// Sets [`summary`](Self::summary).
    #[must_use]
    pub fn with_summary(mut self, summary: impl Into<String>) -> Self {
        self.summary = summary.into();
        self
    }

    /// Sets [`recovery_hint`](Self::recovery_hint).
    #[must_use]
    pub fn with_recovery_hint(mut self, hint: impl Into<String>) -> Self {
        self.recovery_hint = Some(hint.into());
        self
    }

    /// Returns the text that the model is given: the output, then a line for each other field.
    pub(crate) fn text_for_model(&self) -> String {
        let mut lines = Vec::new();
        let output = self.output.trim_end();
        if !output.is_empty() {
            lines.push(output.to_owned());
        }
        if !self.summary.is_empty() {
            lines.push(format!("[{}]", self.summary));
        }
        if !self.artifacts.is_empty() {
            lines.push(format!("Artifacts: {}", self.artifacts.join("; ")));
        }
        if !self.next_actions.is_empty() {
            lines.push(format!("Next: {}", self.next_actions.join("; ")));
        }
        if let Some(hint) = &self.recovery_hint {
            lines.push(format!("Hint: {hint}"));
        }
        if lines.is_empty() {
            return "[no output]".to_owned();
        }
        lines.join("\n")
    }
}

impl From<Error> for ToolResult {
    fn from(error: Error) -> Self {
        Self {
            recovery_hint: error.hint,
            ..Self::error(error.message)
        }
    }
}
