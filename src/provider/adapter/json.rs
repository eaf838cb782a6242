//! Lenient access to a server's JSON: a value that is missing or of the wrong type reads as empty.

use serde_json::Value;

/// Returns the string in `value`, or an empty one.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items of the array in `value`, or none.
pub fn array(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the number in `value`, or 0. The number is capped so that sums cannot overflow.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// Appends `text` to the string at `object[key]`, or sets that field if it holds no string.
pub fn append(object: &mut Value, key: &str, text: &str) {
    let Some(fields) = object.as_object_mut() else {
        return;
    };
    match fields.entry(key).or_insert(Value::Null) {
        Value::String(existing) => existing.push_str(text),
        field => *field = text.into(),
    }
}
