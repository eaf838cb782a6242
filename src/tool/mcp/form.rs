//! A server's question to a person: a flat form, put a field at a time.

use serde_json::{Map, Value, json};

use crate::tool::Asker;

/// After so many answers that do not fit a field, the form is cancelled.
const TRIES: usize = 3;

/// An address is shown whole, and never opened.
pub async fn elicit(server: &str, request: &Value, ask: &Asker) -> Value {
    let text = |key: &str| request[key].as_str().unwrap_or_default();
    let opening = format!(
        "The MCP server `{server}` asks: {}\n{}",
        text("message"),
        text("url")
    );
    let form = &request["requestedSchema"];
    let Some(fields) = form["properties"]
        .as_object()
        .filter(|fields| !fields.is_empty())
    else {
        let action = ask(
            opening,
            ["accept", "decline", "cancel"].map(str::to_owned).into(),
        )
        .await;
        let action = action
            .as_deref()
            .filter(|action| ["accept", "cancel"].contains(action))
            .unwrap_or("decline");
        return json!({"action": action, "content": {}});
    };
    let mut content = Map::new();
    'fields: for (name, field) in fields {
        let is_required = form["required"]
            .as_array()
            .is_some_and(|names| names.contains(&json!(name)));
        let mut question = format!(
            "{}\n\n{}",
            opening.trim_end(),
            label(name, field, is_required)
        );
        for _ in 0..TRIES {
            let options = choices(field).into_iter().map(|(title, _)| title).collect();
            let Some(answer) = ask(question.clone(), options).await else {
                return json!({"action": "decline"});
            };
            match value(answer.trim(), field) {
                Some(Value::Null) if is_required => question.push_str("\nIt needs an answer."),
                Some(value) => {
                    content.extend((!value.is_null()).then(|| (name.clone(), value)));
                    continue 'fields;
                }
                None => question.push_str(&format!("\n`{answer}` does not fit.")),
            }
        }
        return json!({"action": "cancel"});
    }
    json!({"action": "accept", "content": content})
}

fn label(name: &str, field: &Value, is_required: bool) -> String {
    let kind = field["type"].as_str().unwrap_or("string");
    let mut traits = vec![
        if kind == "array" {
            "any of these, with commas"
        } else {
            kind
        }
        .to_owned(),
    ];
    let given = |key: &&str| field.get(*key).map(|value| format!("{key} {value}"));
    traits.extend(
        ["format", "minimum", "maximum", "default"]
            .iter()
            .filter_map(given),
    );
    traits.extend((!is_required).then(|| "optional".to_owned()));
    let about = field["description"]
        .as_str()
        .or(field["title"].as_str())
        .unwrap_or_default();
    format!("{name} ({}) {about}", traits.join(", "))
}

/// What a person is offered, each with the value that it stands for.
fn choices(field: &Value) -> Vec<(String, Value)> {
    if field["type"] == "boolean" {
        return vec![
            ("yes".to_owned(), true.into()),
            ("no".to_owned(), false.into()),
        ];
    }
    let field = field.get("items").unwrap_or(field);
    let list = |key: &str| field[key].as_array().into_iter().flatten();
    let plain = list("enum")
        .enumerate()
        .map(|(at, value)| (&field["enumNames"][at], value));
    let titled = list("oneOf")
        .chain(list("anyOf"))
        .map(|each| (&each["title"], &each["const"]));
    let choice = |(title, value): (&Value, &Value)| {
        Some((title.as_str().or(value.as_str())?.to_owned(), value.clone()))
    };
    plain.chain(titled).filter_map(choice).collect()
}

/// `None` if the answer does not fit. No answer is the default, or null.
fn value(answer: &str, field: &Value) -> Option<Value> {
    let choices = choices(field);
    let chosen = |answer: &str| {
        let is_meant = |(title, value): &&(String, Value)| {
            title.eq_ignore_ascii_case(answer) || value.to_string().trim_matches('"') == answer
        };
        choices
            .iter()
            .find(is_meant)
            .map(|(_, value)| value.clone())
    };
    let value = match field["type"].as_str() {
        _ if answer.is_empty() => return Some(field["default"].clone()),
        Some("array") => answer
            .split(',')
            .map(str::trim)
            .map(chosen)
            .collect::<Option<_>>()?,
        _ if !choices.is_empty() => chosen(answer)?,
        Some("number" | "integer") => serde_json::from_str(answer).ok()?,
        _ => answer.into(),
    };
    crate::dialect::Schema::new(field)
        .ok()
        .is_none_or(|schema| schema.faults(&value).is_empty())
        .then_some(value)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use futures_util::FutureExt;

    use super::*;

    fn filled(answers: &'static [&str]) -> Value {
        let fields = json!({
            "age": {"type": "integer", "minimum": 0},
            "hero": {"type": "string", "oneOf": [{"const": "h1", "title": "Ada"}]},
            "tools": {"type": "array", "items": {"type": "string", "enum": ["saw", "axe"]}},
            "agrees": {"type": "boolean"},
            "town": {"type": "string", "default": "Bath"},
            "note": {"type": "string"},
        });
        let request = json!({"message": "Who?", "requestedSchema": {"properties": fields, "required": ["age"]}});
        let answers = Mutex::new(answers.iter().map(ToString::to_string));
        let ask: Asker =
            Arc::new(move |_, _| std::future::ready(answers.lock().unwrap().next()).boxed());
        elicit("notes", &request, &ask).now_or_never().unwrap()
    }

    #[test]
    fn answers_become_values_of_their_fields_and_one_that_does_not_fit_is_asked_again() {
        let content = json!({"age": 36, "hero": "h1", "tools": ["saw", "axe"], "agrees": true, "town": "Bath"});
        let answers = &["", "-1", "36", "Bob", "ada", "saw, axe", "yes", "", ""];
        assert_eq!(
            filled(answers),
            json!({"action": "accept", "content": content})
        );
        assert_eq!(
            filled(&["old", "very old", "1.5"]),
            json!({"action": "cancel"})
        );
        assert_eq!(filled(&["36"]), json!({"action": "decline"}));
    }
}
