//! The comment that marks a file as an export.
//!
//! It is one line, in the frontmatter or atop a TOML file: a sentence for people, and then an
//! [`ExportMarker`] as JSON.

use std::ops::Range;

use super::write::YamlStyle;
use crate::definition::ExportMarker;

const PREFIX: &str = "# Written by `greenroom export`; edit the source. ";

/// Returns the marker in the text of an agent or a skill.
pub fn export_marker(text: &str) -> Option<ExportMarker> {
    let line = &text[marker_line(text)?];
    serde_json::from_str(line.strip_prefix(PREFIX)?).ok()
}

/// Returns `text` with a marker on the first line that can hold a comment.
pub fn with_marker(text: &str, marker: &ExportMarker) -> String {
    let record =
        YamlStyle::Portable.escape_json(&serde_json::to_string(marker).unwrap_or_default());
    match text.strip_prefix("---\n") {
        Some(rest) => format!("---\n{PREFIX}{record}\n{rest}"),
        None => format!("{PREFIX}{record}\n{text}"),
    }
}

/// Returns `text` as it was before [`with_marker`].
pub fn without_marker(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(line) = marker_line(&text) {
        text.replace_range(line, "");
    }
    text
}

/// Finds the marker's line. The search ends where the keys do, so that a body may quote a marker.
fn marker_line(text: &str) -> Option<Range<usize>> {
    let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
    let has_frontmatter = text[start..].starts_with("---");
    for (number, line) in text[start..].split_inclusive('\n').enumerate() {
        if line.starts_with(PREFIX) {
            return Some(start..start + line.len());
        }
        let is_past_keys = if has_frontmatter {
            number > 0 && line.starts_with("---")
        } else {
            !line.starts_with('#')
        };
        if is_past_keys {
            break;
        }
        start += line.len();
    }
    None
}
