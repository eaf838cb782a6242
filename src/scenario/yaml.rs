//! Formats values as YAML the way that a person would write them: short maps on one line, long
//! text as a block, and quotes only where they are needed.
//!
//! `serde_yaml` offers no control over style. A plain form is used here only if `serde_yaml` reads
//! it back as the same value.

use std::collections::HashSet;

use serde_json::{Value, json};

/// Formats a string on one line.
pub fn scalar(text: &str) -> String {
    let is_simple = text
        .chars()
        .all(|c| c.is_alphanumeric() || " ._-/".contains(c));
    if is_simple && parses_as(&format!("[{text}]"), &json!([text])) {
        return text.to_owned();
    }

    // A JSON string is valid YAML, apart from a few characters that YAML wants escaped.
    let mut quoted = String::new();
    for c in json!(text).to_string().chars() {
        if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) {
            quoted.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            quoted.push(c);
        }
    }
    quoted
}

/// Formats any value on one line, such as `{ path: src/a.rs }`.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(flow).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(map) if !map.is_empty() => {
            let entries: Vec<_> = map
                .iter()
                .map(|(key, value)| format!("{}: {}", scalar(key), flow(value)))
                .collect();
            format!("{{ {} }}", entries.join(", "))
        }
        _ => value.to_string(),
    }
}

/// Formats text of several lines as a block that is indented by `indent` spaces, and other text as
/// a [`scalar`].
pub fn block(text: &str, indent: usize) -> String {
    if !text.trim_end().contains('\n') {
        return scalar(text);
    }
    let mut block = if text.ends_with('\n') { "|" } else { "|-" }.to_owned();
    for line in text.lines() {
        block.push('\n');
        if !line.is_empty() {
            block.push_str(&" ".repeat(indent));
            block.push_str(line);
        }
    }
    if parses_as(&format!("key: {block}\n"), &json!({"key": text})) {
        block
    } else {
        scalar(text)
    }
}

/// Formats each value as an item of a list, and leaves out repeats.
pub fn unique_list_items(values: &[Value]) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut lines = Vec::new();
    for value in values {
        let line = list_item(value);
        if seen.insert(line.clone()) {
            lines.push(line);
        }
    }
    lines
}

fn list_item(value: &Value) -> String {
    // A map with one key needs no braces.
    if let Value::Object(map) = value
        && map.len() == 1
        && let Some((key, inner)) = map.iter().next()
    {
        return format!("- {key}: {}", flow(inner));
    }
    format!("- {}", flow(value))
}

fn parses_as(yaml: &str, expected: &Value) -> bool {
    serde_yaml::from_str::<Value>(yaml).is_ok_and(|parsed| parsed == *expected)
}
