//! Tests of how definitions are read, resolved, merged and linted, and the helpers that they share.

mod commands;
mod files;
mod hosts;
mod instructions;
mod lint;
mod plugins;
mod profiles;
mod reload;

use serde_json::Value;

use crate::support::Lab;

/// What [`findings`] returns when there is nothing to report.
const NO_FINDINGS: [&str; 0] = [];

/// Returns the first entry called `name` in the output of `agents list` or `skills list`.
#[track_caller]
pub fn entry(lab: &Lab, command: &str, name: &str) -> Value {
    let list = lab.json(&[command, "list"]);
    match items(&list).iter().find(|entry| entry["name"] == name) {
        Some(entry) => entry.clone(),
        None => panic!("`{name}` is not in {list}"),
    }
}

/// Runs `check` on `paths`, or on the project if there are none. Returns each finding as
/// `code:line`.
pub fn findings(lab: &Lab, paths: &[&str]) -> Vec<String> {
    let report = lab.json(&[&["check"], paths].concat());
    let mut findings = Vec::new();
    for diagnostic in items(&report["diagnostics"]) {
        let code = diagnostic["code"].as_str().unwrap();
        findings.push(format!("{code}:{}", diagnostic["line"]));
    }
    findings
}

/// Returns the items of a JSON array.
#[track_caller]
fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// Returns the string under `key` in each object of a JSON array.
fn strings_at<'a>(array: &'a Value, key: &str) -> Vec<&'a str> {
    let objects = items(array).iter();
    objects
        .map(|object| object[key].as_str().unwrap())
        .collect()
}

/// Runs greenroom, and asserts its exit code and that its standard error contains `message`.
#[track_caller]
fn assert_exits_with(lab: &Lab, arguments: &[&str], code: i32, message: &str) {
    let output = lab.run(arguments);
    assert_eq!(output.code, code, "{output:?}");
    assert!(output.stderr.contains(message), "{output:?}");
}
