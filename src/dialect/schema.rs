//! JSON schemas, as tools and MCP forms give them.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

const PLACE: &str = "urn:parameters";

pub struct Schema(Schemas, SchemaIndex);

impl Schema {
    /// A `$ref` reaches only into the schema itself.
    pub fn new(schema: &Value) -> Result<Self, String> {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler
            .add_resource(PLACE, schema.clone())
            .map_err(|error| error.to_string())?;
        let root = compiler.compile(PLACE, &mut schemas);
        root.map(|root| Self(schemas, root))
            .map_err(|error| match error {
                boon::CompileError::ValidationError { src, .. } => causes(&src).join("; "),
                _ => error.to_string(),
            })
    }

    /// Each says where and what.
    pub fn faults(&self, value: &Value) -> Vec<String> {
        self.0
            .validate(value, self.1)
            .err()
            .map(|error| causes(&error))
            .unwrap_or_default()
    }
}

fn causes(error: &ValidationError) -> Vec<String> {
    match (
        &error.causes[..],
        error.instance_location.to_string().strip_prefix('/'),
    ) {
        ([], None) => vec![error.kind.to_string()],
        ([], Some(place)) => vec![format!("{place}: {}", error.kind)],
        (below, _) => below.iter().flat_map(causes).collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn faults_name_their_place_and_no_reference_leads_outside() {
        let counted = json!({"$defs": {"n": {"type": "integer"}}, "properties": {"count": {"$ref": "#/$defs/n"}}, "required": ["name"]});
        let mut faults = Schema::new(&counted)
            .unwrap()
            .faults(&json!({"count": "two"}));
        faults.sort();
        assert_eq!(
            faults,
            [
                "count: want integer, but got string",
                "missing properties 'name'"
            ]
        );
        assert!(
            Schema::new(&json!({"type": "objekt"})).is_err_and(|cause| cause.starts_with("type: "))
        );

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        assert!(
            Schema::new(&json!({"$ref": format!("file://{}", file.path().display())})).is_err()
        );
    }
}
