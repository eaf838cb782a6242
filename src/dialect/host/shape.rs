//! The values that a host accepts for a key.
//!
//! These are as strict as a host's schema: `"true"` is not a flag, and a key without a value is
//! not an absent key.

use serde_json::Value;

/// The values that a key may have.
#[derive(Clone, Copy)]
pub enum Shape {
    /// The host knows the key, and loads the file whatever its value is.
    Any,
    Text,
    /// Text of at least one character.
    FilledText,
    Flag,
    Number,
    /// A whole number above 0.
    Count,
    TextList,
    TextOrList,
    Map,
    OneOf(&'static [&'static str]),
    /// What the function accepts, which the text describes.
    Matching(fn(&Value) -> bool, &'static str),
}

impl Shape {
    pub fn accepts(self, value: &Value) -> bool {
        match self {
            Self::Any => true,
            Self::Text => value.is_string(),
            Self::FilledText => value.as_str().is_some_and(|text| !text.is_empty()),
            Self::Flag => value.is_boolean(),
            Self::Number => value.is_number(),
            Self::Count => value
                .as_f64()
                .is_some_and(|number| number > 0.0 && number.fract() == 0.0),
            Self::TextList => value
                .as_array()
                .is_some_and(|items| items.iter().all(Value::is_string)),
            Self::TextOrList => value.is_string() || Self::TextList.accepts(value),
            Self::Map => value.is_object(),
            Self::OneOf(words) => value.as_str().is_some_and(|word| words.contains(&word)),
            Self::Matching(accepts, _) => accepts(value),
        }
    }

    /// Describes the accepted values, to follow "must be".
    pub fn description(self) -> String {
        let description = match self {
            Self::Any => "any value",
            Self::Text => "text",
            Self::FilledText => "text that is not empty",
            Self::Flag => "true or false, without quotes",
            Self::Number => "a number",
            Self::Count => "a whole number above 0",
            Self::TextList => "a list of names",
            Self::TextOrList => "text or a list of names",
            Self::Map => "a map",
            Self::OneOf(words) => return format!("one of {}", words.join(", ")),
            Self::Matching(_, description) => description,
        };
        description.to_owned()
    }
}
