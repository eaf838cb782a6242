//! Builds the JSON Schemas of tool arguments, in the form in which models are given them.
//!
//! [`schema`] derives one from a Rust type. [`portable`] rewrites one that somebody else wrote, for
//! a command tool or an MCP server, so that every provider accepts it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// Keywords of a derived schema that cost tokens in every request without helping the model.
const UNNEEDED_KEYWORDS: &[&str] = &[
    "$schema",
    "title",
    "format",
    "minimum",
    "default",
    "additionalProperties",
];

/// Returns a compact schema for the argument type `A`.
pub fn schema<A: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::default();
    settings.inline_subschemas = true;
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<A>()
        .to_value();
    simplify(&mut schema);
    schema
}

/// Rewrites `schema` as an object with properties, and no `allOf`, `anyOf` or `oneOf` at the top.
///
/// Providers refuse a whole request if one tool has those there. The result accepts more than the
/// original does, so calls are still validated against the original.
pub fn portable_schema(schema: &Value) -> Value {
    let mut result = schema.as_object().cloned().unwrap_or_default();
    let mut properties = schema["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    let mut description = Vec::new();
    if let Some(original) = schema["description"].as_str() {
        description.push(original.to_owned());
    }

    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = result.shift_remove(keyword) else {
            continue;
        };
        let mut required_by_branch = Vec::new();
        for branch in &branches {
            let branch = follow_reference(branch, schema);
            merge_properties(&mut properties, branch);
            required_by_branch.push(required_names(branch));
        }
        if keyword == "allOf" {
            let mut names = required_names(schema);
            names.extend(required_by_branch.concat());
            names.sort_unstable();
            names.dedup();
            result.insert("required".to_owned(), names.into());
        } else if let Some(sentence) = describe_alternatives(&required_by_branch) {
            description.push(sentence);
        }
    }

    result.shift_remove("not");
    result.shift_remove("enum");
    result.insert("type".to_owned(), "object".into());
    result.insert("properties".to_owned(), properties.into());
    if !description.is_empty() {
        result.insert("description".to_owned(), description.join(" ").into());
    }
    result.into()
}

/// Removes [`UNNEEDED_KEYWORDS`] and nullable types from a derived schema, at every level.
fn simplify(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    keywords.retain(|keyword, _| !UNNEEDED_KEYWORDS.contains(&keyword.as_str()));
    // An `Option<T>` has the type `[T, "null"]`. Leaving it out of `required` says enough.
    if let Some(types) = keywords.get_mut("type")
        && let Some(first_type) = types.get(0)
    {
        *types = first_type.clone();
    }
    if let Some(items) = keywords.get_mut("items") {
        simplify(items);
    }
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        for property in properties.values_mut() {
            simplify(property);
        }
    }
}

/// Returns the part of `root` that the `$ref` of `branch` points to, or else `branch` itself.
fn follow_reference<'a>(branch: &'a Value, root: &'a Value) -> &'a Value {
    let pointer = branch["$ref"]
        .as_str()
        .and_then(|reference| reference.strip_prefix('#'));
    pointer
        .and_then(|pointer| root.pointer(pointer))
        .unwrap_or(branch)
}

/// Adds the properties of `branch`. One that branches define differently, such as the tag that
/// tells them apart, becomes an `anyOf` of those definitions.
fn merge_properties(properties: &mut Map<String, Value>, branch: &Value) {
    for (name, definition) in branch["properties"].as_object().into_iter().flatten() {
        let merged = properties.entry(name).or_insert_with(|| definition.clone());
        if merged == definition {
            continue;
        }
        if let Some(Value::Array(alternatives)) = merged.get_mut("anyOf") {
            if !alternatives.contains(definition) {
                alternatives.push(definition.clone());
            }
        } else {
            *merged = json!({"anyOf": [merged, definition]});
        }
    }
}

/// Says in words which properties each branch requires, unless a branch requires none.
fn describe_alternatives(required_by_branch: &[Vec<&str>]) -> Option<String> {
    if required_by_branch.iter().any(Vec::is_empty) {
        return None;
    }
    let alternatives: Vec<String> = required_by_branch
        .iter()
        .map(|names| names.join(" and "))
        .collect();
    Some(format!("Give {}.", alternatives.join(", or ")))
}

fn required_names(schema: &Value) -> Vec<&str> {
    let names = schema["required"].as_array().into_iter().flatten();
    names.filter_map(Value::as_str).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branch(kind: &str) -> Value {
        json!({"properties": {"kind": {"const": kind}, kind: {}}, "required": [kind]})
    }

    #[test]
    fn alternatives_at_the_top_of_a_schema_are_merged_into_its_properties() {
        let original = json!({
            "oneOf": [branch("url"), {"$ref": "#/$defs/file"}],
            "allOf": [{"properties": {"name": {}}, "required": ["name"]}],
            "$defs": {"file": branch("file")},
        });
        let expected = json!({
            "type": "object",
            "description": "Give url, or file.",
            "properties": {
                "name": {},
                "kind": {"anyOf": [{"const": "url"}, {"const": "file"}]},
                "url": {},
                "file": {},
            },
            "required": ["name"],
            "$defs": original["$defs"],
        });
        assert_eq!(portable_schema(&original), expected);
    }

    #[test]
    fn a_schema_that_is_not_an_object_becomes_one() {
        let expected = json!({"type": "object", "properties": {}});
        assert_eq!(portable_schema(&json!(true)), expected);
    }
}
