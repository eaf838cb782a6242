//! Expands `${VAR}` in the settings of MCP servers and modules.
//!
//! Each tool's spelling is accepted: `${VAR}`, `${env:VAR}`, `${VAR:default}` and
//! `${VAR:-default}`.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::environment::Environment;

/// Matches a variable. Group 1 is its name, and group 2 its default.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-?([^}]*))?\}")
        .expect("the pattern is valid")
});

/// A text with its variables replaced.
pub struct Expansion {
    pub text: String,
    /// The variables that have no value and no default. They were replaced with nothing.
    pub unset: Vec<String>,
}

/// Replaces each variable in `text` with its value in `env`, or else with its default.
pub fn expand_variables(text: &str, env: &Environment) -> Expansion {
    let mut unset = Vec::new();
    // Most texts have no variable, and this saves compiling the pattern.
    if !text.contains("${") {
        let text = text.to_owned();
        return Expansion { text, unset };
    }
    let expanded = VARIABLE.replace_all(text, |captures: &Captures| {
        let name = &captures[1];
        let default = captures.get(2).map(|default| default.as_str());
        if let Some(value) = predefined(name, env) {
            return value;
        }
        // For `${input:ID}`, VS Code asks the user. The part after the colon is not a default.
        if let ("input", Some(id)) = (name, default) {
            unset.push(format!("input:{id}"));
            return String::new();
        }
        let Some(value) = env.var(name).or(default) else {
            unset.push(name.to_owned());
            return String::new();
        };
        value.to_owned()
    });
    let text = expanded.into_owned();
    Expansion { text, unset }
}

/// Expands the variables in every string of a JSON value.
pub fn expand_in_json(value: &mut Value, env: &Environment) {
    match value {
        Value::String(text) => *text = expand_variables(text, env).text,
        Value::Array(items) => {
            for item in items {
                expand_in_json(item, env);
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                expand_in_json(item, env);
            }
        }
        _ => {}
    }
}

/// Returns the value of one of VS Code's or Claude Code's own variables.
fn predefined(name: &str, env: &Environment) -> Option<String> {
    let value = match name {
        "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" => env.project.as_os_str(),
        "workspaceFolderBasename" => env.project.file_name()?,
        "userHome" => env.home.as_os_str(),
        "pathSeparator" => "/".as_ref(),
        _ => return None,
    };
    Some(value.display().to_string())
}
