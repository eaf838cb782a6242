//! Separates the known keys of a settings map from the unknown ones, which get a warning.

use super::Settings;
use crate::definition::{Code, Diagnostic};
use crate::dialect::{Node, Read};
use crate::text::suggest;

/// Returns the entries of `map` that have one of the `known` keys and a value, and warns of the
/// other keys. A key may be written with `-` for `_`; it is returned as `known` spells it.
pub fn known_entries<'a>(
    settings: &mut Settings,
    map: &Node<'a>,
    known: &[&'static str],
) -> Read<Vec<Node<'a>>> {
    let mut entries = Vec::new();
    for mut entry in map.entries()? {
        let normalized = entry.key.replace('-', "_");
        let Some(key) = known.iter().find(|key| **key == normalized) else {
            report_unknown(settings, &entry, entry.key, known);
            continue;
        };
        if !entry.value.is_null() {
            entry.key = key;
            entries.push(entry);
        }
    }
    Ok(entries)
}

/// Warns that `name`, which is written at `node`, is not among the `known` names.
pub fn report_unknown(settings: &mut Settings, node: &Node, name: &str, known: &[&str]) {
    let message = format!("unknown setting `{name}`");
    let fallback_hint = "remove it; the manual lists the settings";
    let hint = suggest(name, known.iter().copied(), fallback_hint);
    let diagnostic = Diagnostic::new(Code::UnknownSetting, &node.origin(), message, hint);
    settings.diagnostics.push(diagnostic);
}
