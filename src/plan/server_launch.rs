//! Turns the declaration of an MCP server into what is started: its variables are filled, in each
//! tool's spelling, and its `envFile` is read.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Note;
use super::variables::expand_variables;
use crate::definition::{McpServer, McpTransport, Origin};
use crate::dialect::{DialectSpec, dialect_of_folder};
use crate::disk;
use crate::environment::Environment;

/// Matches Copilot's `${{ secrets.NAME }}` and OpenCode's `{env:NAME}`.
static OTHER_SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{\{\s*(?:secrets|vars?)\.(\w+)\s*\}\}|\$?\{env:(\w+)\}")
        .expect("the pattern is valid")
});
static BARE_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$([A-Z_][A-Z0-9_]*)\b").expect("the pattern is valid"));

/// Returns how to reach `server`. What is missing for that is added to `notes`.
pub fn transport(server: &McpServer, env: &Environment, notes: &mut Vec<Note>) -> McpTransport {
    let name = &server.name;
    let mut note = |text| notes.push(Note::Unavailable(format!("the MCP server `{name}` {text}")));
    let mut transport = with_braced_variables(server).map_text(|text| {
        let expansion = expand_variables(text, env);
        for variable in expansion.unset {
            note(format!("uses `{variable}`, which is not set"));
        }
        if expansion.text.contains("{file:") {
            note("uses `{file:…}`, which greenroom does not fill".to_owned());
        }
        expansion.text
    });
    if let McpTransport::Stdio {
        env: variables,
        env_file: Some(file),
        ..
    } = &mut transport
    {
        let path = env.absolute_path(file, &env.project);
        match disk::read_text(&Origin::new(path, server.origin.owner.clone())) {
            Ok(text) => add_missing_variables(variables, &text),
            Err(error) => note(format!("lacks its `envFile`, {file}: {}", error.message)),
        }
    }
    transport
}

/// Returns the server's transport with every variable written as `${NAME}`.
fn with_braced_variables(server: &McpServer) -> McpTransport {
    let mut transport = server.transport.map_text(|text| {
        // Most texts have no variable, and this saves compiling the pattern.
        if !text.contains('{') {
            return text.to_owned();
        }
        OTHER_SPELLING
            .replace_all(text, "$${${1}${2}}")
            .into_owned()
    });
    let dialect = dialect_of_folder(&server.origin.path).unwrap_or_default();
    if DialectSpec::of(dialect).has_bare_variables {
        let (McpTransport::Stdio { env: values, .. }
        | McpTransport::Http {
            headers: values, ..
        }) = &mut transport;
        for value in values.values_mut() {
            *value = BARE_VARIABLE.replace_all(value, "$${${1}}").into_owned();
        }
    }
    transport
}

/// Adds the `NAME=value` lines of `text`, but for the names that are set already.
fn add_missing_variables(variables: &mut BTreeMap<String, String>, text: &str) {
    let mut from_file = BTreeMap::new();
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        let assignment = line.strip_prefix("export ").unwrap_or(line);
        if !line.starts_with('#')
            && let Some((name, value)) = assignment.split_once('=')
        {
            from_file.insert(name.trim().to_owned(), unquote(value.trim()).to_owned());
        }
    }
    from_file.append(variables);
    *variables = from_file;
}

/// Returns what is between quotes, or else what is before a comment.
fn unquote(value: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some((inside, _)) = value
            .strip_prefix(quote)
            .and_then(|rest| rest.rsplit_once(quote))
        {
            return inside;
        }
    }
    value.split(" #").next().unwrap_or(value).trim_end()
}
