//! Validates a call's arguments. An error includes the schema, so that the model can try again.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema::schema;
use crate::dialect::Schema;
use crate::protocol::ToolResult;

const MAX_REPORTED_ERRORS: usize = 10;

/// Deserializes the arguments of a tool that declares them as the type `A`.
pub fn parse_arguments<A: DeserializeOwned + JsonSchema>(
    arguments: &Value,
) -> Result<A, ToolResult> {
    A::deserialize(arguments).map_err(|error| bad_arguments(error, &schema::<A>()))
}

/// Validates the arguments of a tool that declares them with a JSON Schema.
pub fn validate_arguments(schema: &Value, arguments: &Value) -> Result<(), ToolResult> {
    let validator = Schema::new(schema)
        .map_err(|error| ToolResult::error(format!("the tool's schema is not valid: {error}")))?;
    let mut errors = validator.faults(arguments);
    if errors.is_empty() {
        return Ok(());
    }
    errors.truncate(MAX_REPORTED_ERRORS);
    Err(bad_arguments(errors.join("; "), schema))
}

fn bad_arguments(cause: impl Display, schema: &Value) -> ToolResult {
    ToolResult::error(format!("bad arguments: {cause}"))
        .with_recovery_hint(format!("call it again with {schema}"))
}
