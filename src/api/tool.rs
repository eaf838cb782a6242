//! Tools that an embedding program implements.

use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;

use crate::definition::ToolKind;
use crate::protocol::{ToolResult, ToolSpec};
use crate::tool::{self, Context, Work, validate_arguments};

/// The future that [`Tool::call`] returns. It is dropped if the run is cancelled.
pub type ToolFuture<'a> = Pin<Box<dyn Future<Output = ToolResult> + Send + 'a>>;

/// A tool of your own. Its calls pass the same rules, hooks and approvals as any other.
///
/// ```
/// use greenroom::{Tool, ToolFuture, ToolKind, ToolResult};
/// use serde_json::{Value, json};
///
/// struct Shout;
///
/// impl Tool for Shout {
///     fn name(&self) -> &str { "shout" }
///     fn description(&self) -> &str { "Returns the text in capitals" }
///     fn kind(&self) -> ToolKind { ToolKind::Read }
///     fn parameters(&self) -> Value {
///         json!({
///             "type": "object",
///             "properties": {"text": {"type": "string"}},
///             "required": ["text"],
///         })
///     }
///     fn call(&self, arguments: Value) -> ToolFuture<'_> {
///         Box::pin(async move {
///             let text = arguments["text"].as_str().unwrap_or_default();
///             ToolResult::new(text.to_uppercase())
///         })
///     }
/// }
/// ```
pub trait Tool: Send + Sync {
    /// Returns the tool's name: at most 64 letters, digits, `-` and `_`.
    fn name(&self) -> &str;

    /// Returns the description that the model sees.
    fn description(&self) -> &str;

    /// Returns what kind of effect the tool has. Rules for `Read` and `Write` match by this.
    fn kind(&self) -> ToolKind;

    /// Returns the JSON schema of the tool's arguments.
    fn parameters(&self) -> Value;

    /// Runs a call. Its arguments have been checked against the schema.
    fn call(&self, arguments: Value) -> ToolFuture<'_>;
}

/// Makes a public [`Tool`] usable as an internal one.
pub struct Adapter(Arc<dyn Tool>);

impl Adapter {
    pub fn new(tool: impl Tool + 'static) -> Self {
        Self(Arc::new(tool))
    }
}

impl tool::Tool for Adapter {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.0.name().to_owned(),
            description: self.0.description().to_owned(),
            parameters: self.0.parameters(),
        }
    }

    fn kind(&self) -> ToolKind {
        self.0.kind()
    }

    fn validate(&self, arguments: &Value) -> Result<(), ToolResult> {
        validate_arguments(&self.0.parameters(), arguments)
    }

    fn prepare(&self, arguments: Value, _: Context) -> Result<Work, ToolResult> {
        let tool = self.0.clone();
        Ok(Work::run(async move { Ok(tool.call(arguments).await) }))
    }
}
