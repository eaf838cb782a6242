//! Validates values against the JSON schemas that custom tools and MCP forms give.

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

/// The compiler wants an address for every schema.
const SCHEMA_URL: &str = "urn:parameters";

/// A compiled JSON schema.
pub struct Schema {
    schemas: Schemas,
    root: SchemaIndex,
}

impl Schema {
    /// Compiles a schema. A `$ref` can reach only into the schema itself.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let mut compiler = Compiler::new();
        // A loader without any URL scheme loads nothing.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler
            .add_resource(SCHEMA_URL, schema.clone())
            .map_err(|error| error.to_string())?;

        let mut schemas = Schemas::new();
        match compiler.compile(SCHEMA_URL, &mut schemas) {
            Ok(root) => Ok(Self { schemas, root }),
            Err(CompileError::ValidationError { src, .. }) => Err(root_causes(&src).join("; ")),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Returns a message for each way in which `value` violates the schema.
    pub fn faults(&self, value: &Value) -> Vec<String> {
        match self.schemas.validate(value, self.root) {
            Ok(()) => Vec::new(),
            Err(error) => root_causes(&error),
        }
    }
}

/// Returns the innermost causes of an error, each with the path of the value that it is about.
fn root_causes(error: &ValidationError) -> Vec<String> {
    if !error.causes.is_empty() {
        return error.causes.iter().flat_map(root_causes).collect();
    }
    match error.instance_location.to_string().strip_prefix('/') {
        Some(path) => vec![format!("{path}: {}", error.kind)],
        None => vec![error.kind.to_string()],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn violations_name_the_value() {
        let schema = json!({
            "$defs": {"n": {"type": "integer"}},
            "properties": {"count": {"$ref": "#/$defs/n"}},
            "required": ["name"],
        });
        let schema = Schema::new(&schema).unwrap();

        let mut violations = schema.faults(&json!({"count": "two"}));

        violations.sort();
        let expected = [
            "count: want integer, but got string",
            "missing properties 'name'",
        ];
        assert_eq!(violations, expected);
    }

    #[test]
    fn an_invalid_schema_names_the_key() {
        let result = Schema::new(&json!({"type": "objekt"}));
        assert!(result.is_err_and(|cause| cause.starts_with("type: ")));
    }

    #[test]
    fn a_reference_cannot_read_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        let url = format!("file://{}", file.path().display());
        assert!(Schema::new(&json!({"$ref": url})).is_err());
    }
}
