//! Reading, resolving, merging and linting definitions.

mod files;
mod lint;
mod profiles;
mod reload;

use serde_json::Value;

use crate::support::Lab;

/// The first entry of that name in `agents list` or `skills list`.
#[track_caller]
pub fn entry(lab: &Lab, shelf: &str, name: &str) -> Value {
    let all = lab.json(&[shelf, "list"]);
    all.as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == name)
        .unwrap_or_else(|| panic!("{all}"))
        .clone()
}

/// The code and line of each finding of `check`.
pub fn findings(lab: &Lab, paths: &[&str]) -> Vec<String> {
    let report = lab.json(&[&["check"], paths].concat());
    let brief = |found: &Value| format!("{}:{}", found["code"].as_str().unwrap(), found["line"]);
    report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .map(brief)
        .collect()
}
