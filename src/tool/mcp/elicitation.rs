//! Puts an MCP server's question, which the protocol calls an elicitation, to the user.
//!
//! A request has a message, and either a flat form described by a JSON Schema or a URL to visit.
//! A form is asked one field at a time, and each answer is converted to the field's type. A URL is
//! shown in full, and is never opened.

use serde_json::{Map, Value, json};

use crate::dialect::Schema;
use crate::tool::AskUser;

/// After this many invalid answers for one field, the form is cancelled.
const MAX_ATTEMPTS: usize = 3;

/// Asks the user for what `request` needs, and returns the response for the server.
pub async fn elicit(server_name: &str, request: &Value, ask: &AskUser) -> Value {
    let message = request["message"].as_str().unwrap_or_default();
    let url = request["url"].as_str().unwrap_or_default();
    let heading = format!("The MCP server `{server_name}` asks: {message}\n{url}");
    let fields = Field::list(&request["requestedSchema"]);
    if fields.is_empty() {
        return confirm(heading, ask).await;
    }

    let mut content = Map::new();
    for field in fields {
        match field.ask(heading.trim_end(), ask).await {
            FieldOutcome::Value(Value::Null) => {}
            FieldOutcome::Value(value) => {
                content.insert(field.name.to_owned(), value);
            }
            FieldOutcome::Declined => return json!({"action": "decline"}),
            FieldOutcome::TooManyAttempts => return json!({"action": "cancel"}),
        }
    }
    json!({"action": "accept", "content": content})
}

/// Asks a question that has no form. Anything but `accept` or `cancel` declines it.
async fn confirm(question: String, ask: &AskUser) -> Value {
    let options = ["accept", "decline", "cancel"].map(str::to_owned);
    let answer = ask(question, options.into()).await;
    let action = match answer.as_deref() {
        Some("accept") => "accept",
        Some("cancel") => "cancel",
        _ => "decline",
    };
    json!({"action": action, "content": {}})
}

/// One field of a form.
struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

enum FieldOutcome {
    /// A valid answer. It is null for an optional field that was left empty.
    Value(Value),
    Declined,
    TooManyAttempts,
}

/// One of the answers that a field offers.
struct Choice {
    title: String,
    value: Value,
}

impl<'a> Field<'a> {
    /// Returns the fields that the schema of a form describes.
    fn list(form: &'a Value) -> Vec<Self> {
        let required = items(&form["required"]);
        let properties = form["properties"].as_object().into_iter().flatten();
        properties
            .map(|(name, schema)| Self {
                name,
                schema,
                is_required: required.contains(&json!(name)),
            })
            .collect()
    }

    /// Asks for this field until the answer is valid.
    async fn ask(&self, heading: &str, ask: &AskUser) -> FieldOutcome {
        let mut question = format!("{heading}\n\n{}", self.label());
        let titles: Vec<String> = self
            .choices()
            .into_iter()
            .map(|choice| choice.title)
            .collect();
        for _ in 0..MAX_ATTEMPTS {
            let Some(answer) = ask(question.clone(), titles.clone()).await else {
                return FieldOutcome::Declined;
            };
            match self.parse(answer.trim()) {
                Some(Value::Null) if self.is_required => {
                    question.push_str("\nAn answer is required.");
                }
                Some(value) => return FieldOutcome::Value(value),
                None => question.push_str(&format!("\n`{answer}` is not a valid answer.")),
            }
        }
        FieldOutcome::TooManyAttempts
    }

    /// Describes the field, for example as `age (integer, minimum 0, optional) Your age`.
    fn label(&self) -> String {
        let kind = match self.schema["type"].as_str() {
            Some("array") => "any of these, separated by commas",
            Some(kind) => kind,
            None => "string",
        };
        let mut details = vec![kind.to_owned()];
        for keyword in ["format", "minimum", "maximum", "default"] {
            if let Some(value) = self.schema.get(keyword) {
                details.push(format!("{keyword} {value}"));
            }
        }
        if !self.is_required {
            details.push("optional".to_owned());
        }
        let title = self.schema["title"].as_str().unwrap_or_default();
        let description = self.schema["description"].as_str().unwrap_or(title);
        format!("{} ({}) {description}", self.name, details.join(", "))
    }

    /// Returns the answers on offer. There are none if the field takes free text or a number.
    fn choices(&self) -> Vec<Choice> {
        let mut titled_values = Vec::new();
        if self.schema["type"] == "boolean" {
            titled_values.push((Some("yes"), &Value::Bool(true)));
            titled_values.push((Some("no"), &Value::Bool(false)));
        } else {
            let schema = self.schema.get("items").unwrap_or(self.schema);
            for (index, value) in items(&schema["enum"]).iter().enumerate() {
                titled_values.push((schema["enumNames"][index].as_str(), value));
            }
            for option in items(&schema["oneOf"])
                .iter()
                .chain(items(&schema["anyOf"]))
            {
                titled_values.push((option["title"].as_str(), &option["const"]));
            }
        }
        titled_values
            .into_iter()
            .filter_map(|(title, value)| Choice::new(title, value))
            .collect()
    }

    /// Converts an answer to the field's type, or returns `None` if it is invalid. An empty answer
    /// gives the field's default, or null.
    fn parse(&self, answer: &str) -> Option<Value> {
        if answer.is_empty() {
            return Some(self.schema["default"].clone());
        }
        let choices = self.choices();
        let choose = |text: &str| {
            let choice = choices.iter().find(|choice| choice.matches(text.trim()))?;
            Some(choice.value.clone())
        };
        let kind = &self.schema["type"];
        let value = if kind == "array" {
            answer.split(',').map(choose).collect::<Option<Value>>()?
        } else if !choices.is_empty() {
            choose(answer)?
        } else if kind == "number" || kind == "integer" {
            serde_json::from_str(answer).ok()?
        } else {
            answer.into()
        };
        // If the server's schema is itself invalid, the server is left to judge the answer.
        match Schema::new(self.schema) {
            Ok(validator) if !validator.faults(&value).is_empty() => None,
            _ => Some(value),
        }
    }
}

impl Choice {
    /// Creates a choice, unless it has no title and its value is not a string to use as one.
    fn new(title: Option<&str>, value: &Value) -> Option<Self> {
        Some(Self {
            title: title.or(value.as_str())?.to_owned(),
            value: value.clone(),
        })
    }

    /// Returns whether `answer` is this choice's title, in any case, or its value.
    fn matches(&self, answer: &str) -> bool {
        self.title.eq_ignore_ascii_case(answer)
            || self.value.to_string().trim_matches('"') == answer
    }
}

/// Returns the items of the array in `value`, or none.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use std::future::ready;
    use std::sync::{Arc, Mutex};

    use futures_util::FutureExt;

    use super::*;

    /// Returns the response to a sample form when the user types `answers`, and then leaves.
    fn fill_form(answers: &'static [&str]) -> Value {
        let fields = json!({
            "age": {"type": "integer", "minimum": 0},
            "hero": {"type": "string", "oneOf": [{"const": "h1", "title": "Ada"}]},
            "tools": {"type": "array", "items": {"type": "string", "enum": ["saw", "axe"]}},
            "agrees": {"type": "boolean"},
            "town": {"type": "string", "default": "Bath"},
            "note": {"type": "string"},
        });
        let request = json!({
            "message": "Who?",
            "requestedSchema": {"properties": fields, "required": ["age"]},
        });
        let answers = Mutex::new(answers.iter().map(ToString::to_string));
        let ask: AskUser = Arc::new(move |_, _| ready(answers.lock().unwrap().next()).boxed());
        elicit("notes", &request, &ask).now_or_never().unwrap()
    }

    #[test]
    fn answers_are_converted_and_an_invalid_one_is_asked_again() {
        let response = fill_form(&["", "-1", "36", "Bob", "ada", "saw, axe", "yes", "", ""]);

        let content = json!({
            "age": 36,
            "hero": "h1",
            "tools": ["saw", "axe"],
            "agrees": true,
            "town": "Bath",
        });
        assert_eq!(response, json!({"action": "accept", "content": content}));
    }

    #[test]
    fn three_invalid_answers_cancel_the_form() {
        let response = fill_form(&["old", "very old", "1.5"]);
        assert_eq!(response, json!({"action": "cancel"}));
    }

    #[test]
    fn a_form_that_is_left_unfinished_is_declined() {
        assert_eq!(fill_form(&["36"]), json!({"action": "decline"}));
    }
}
