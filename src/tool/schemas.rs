//! The schemas of arguments, in the form in which models are given them.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

/// The schema of an argument type, without what only costs tokens.
pub fn schema<A: JsonSchema>() -> Value {
    fn trim(schema: &mut Value) {
        let Some(map) = schema.as_object_mut() else {
            return;
        };
        map.retain(|key, _| {
            ![
                "$schema",
                "title",
                "format",
                "minimum",
                "default",
                "additionalProperties",
            ]
            .contains(&key.as_str())
        });
        if let Some(optional) = map.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            map.insert("type".to_owned(), optional);
        }
        map.get_mut("items").into_iter().for_each(trim);
        map.get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|properties| properties.values_mut())
            .for_each(trim);
    }
    let settings = schemars::generate::SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true);
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<A>()
        .to_value();
    trim(&mut schema);
    schema
}

/// Another author's schema in a form that every provider takes: an object with properties, and no choice at its top.
/// One tool with such a choice would make them refuse the whole request. Calls are still checked against the original.
pub fn portable(schema: &Value) -> Value {
    let mut top = schema.as_object().cloned().unwrap_or_default();
    let mut properties = top
        .get("properties")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    let mut about: Vec<_> = top
        .get("description")
        .and_then(Value::as_str)
        .map(str::to_owned)
        .into_iter()
        .collect();
    for key in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(branches)) = top.shift_remove(key) else {
            continue;
        };
        let mut choices = Vec::new();
        for branch in &branches {
            let target = branch["$ref"]
                .as_str()
                .and_then(|name| schema.pointer(name.strip_prefix('#')?));
            let branch = target.unwrap_or(branch);
            add_properties(&mut properties, branch);
            choices.push(required(branch));
        }
        if key == "allOf" {
            let mut names = [required(schema), choices.concat()].concat();
            names.sort_unstable();
            names.dedup();
            top.insert("required".to_owned(), names.into());
        } else if choices.iter().all(|names| !names.is_empty()) {
            let choices: Vec<_> = choices.iter().map(|names| names.join(" and ")).collect();
            about.push(format!("Give {}.", choices.join(", or ")));
        }
    }
    top.retain(|key, _| !["not", "enum"].contains(&key.as_str()));
    top.extend([
        ("type".to_owned(), "object".into()),
        ("properties".to_owned(), properties.into()),
    ]);
    top.extend((!about.is_empty()).then(|| ("description".to_owned(), about.join(" ").into())));
    top.into()
}

/// A property that branches define differently, as they do the one that tells them apart, may be any of those.
fn add_properties(properties: &mut Map<String, Value>, branch: &Value) {
    for (name, property) in branch["properties"].as_object().into_iter().flatten() {
        let known = properties.entry(name).or_insert_with(|| property.clone());
        if known != property {
            match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                Some(others) => {
                    others.extend((!others.contains(property)).then(|| property.clone()))
                }
                None => *known = json!({"anyOf": [known, property]}),
            }
        }
    }
}

fn required(schema: &Value) -> Vec<&str> {
    schema["required"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn choices_at_the_top_of_a_schema_are_folded_into_its_properties() {
        let branch = |kind: &str| json!({"properties": {"kind": {"const": kind}, kind: {}}, "required": [kind]});
        let given = json!({
            "oneOf": [branch("url"), {"$ref": "#/$defs/file"}],
            "allOf": [{"properties": {"name": {}}, "required": ["name"]}],
            "$defs": {"file": branch("file")},
        });
        let expected = json!({
            "type": "object",
            "description": "Give url, or file.",
            "properties": {"name": {}, "kind": {"anyOf": [{"const": "url"}, {"const": "file"}]}, "url": {}, "file": {}},
            "required": ["name"],
            "$defs": given["$defs"],
        });
        assert_eq!(portable(&given), expected);
        assert_eq!(
            portable(&json!(true)),
            json!({"type": "object", "properties": {}})
        );
    }
}
