//! Tools that an embedding program implements.

use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;

use crate::definition::ToolKind;
use crate::provider::ToolSpec;
use crate::tool::{Context, ToolResult, Work, check_arguments};

/// What [`Tool::call`] returns. It is dropped if the run is cancelled.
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
///         json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})
///     }
///     fn call(&self, arguments: Value) -> ToolFuture<'_> {
///         Box::pin(async move { ToolResult::new(arguments["text"].as_str().unwrap_or_default().to_uppercase()) })
///     }
/// }
/// ```
pub trait Tool: Send + Sync {
    /// At most 64 letters, digits, `-` and `_`.
    fn name(&self) -> &str;

    /// What the model is told of it.
    fn description(&self) -> &str;

    /// What it does to the world. Rules for `Read` and `Write` go by this.
    fn kind(&self) -> ToolKind;

    /// The JSON schema of its arguments.
    fn parameters(&self) -> Value;

    /// Carries out a call whose arguments fit the schema.
    fn call(&self, arguments: Value) -> ToolFuture<'_>;
}

pub struct Adapter(pub Arc<dyn Tool>);

impl crate::tool::Tool for Adapter {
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

    fn check(&self, arguments: &Value) -> Result<(), ToolResult> {
        check_arguments(&self.0.parameters(), arguments)
    }

    fn prepare(&self, arguments: Value, _: Context) -> Result<Work, ToolResult> {
        let tool = self.0.clone();
        Ok(Work::run(async move { Ok(tool.call(arguments).await) }))
    }
}
