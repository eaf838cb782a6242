//! Applies the `limits` and `delegation` settings. Any file may tighten a limit, but a project
//! needs the user's trust to loosen one.

use super::Settings;
use super::keys::known_entries;
use crate::definition::TrustKind;
use crate::dialect::{Node, Read};
use crate::trust::TrustChecker;

const LIMIT_KEYS: &[&str] = &[
    "max_turns",
    "shell_timeout",
    "hook_timeout",
    "stream_timeout",
];

const DELEGATION_KEYS: &[&str] = &["max_depth", "max_parallel", "max_sessions", "nested"];

/// Applies a `limits` or a `delegation` section. Without a `checker`, nothing can be loosened.
pub fn apply(
    settings: &mut Settings,
    section: &Node,
    mut checker: Option<&mut TrustChecker>,
) -> Read<()> {
    let keys = if section.key == "limits" {
        LIMIT_KEYS
    } else {
        DELEGATION_KEYS
    };
    for entry in known_entries(settings, section, keys)? {
        let is_trusted = || {
            let Some(checker) = &mut checker else {
                return false;
            };
            let description = format!("{}.{}: {}", section.key, entry.key, entry.value);
            checker.is_trusted(TrustKind::Setting, description, &entry.origin())
        };
        apply_entry(settings, &entry, is_trusted)?;
    }
    Ok(())
}

/// Applies one limit. `is_trusted` is called only if trust is needed, since a check that fails is
/// reported to the user.
fn apply_entry(
    settings: &mut Settings,
    entry: &Node,
    is_trusted: impl FnOnce() -> bool,
) -> Read<()> {
    let limits = &mut settings.limits;
    match entry.key {
        "max_turns" => set(&mut limits.max_turns, positive(entry)?, is_trusted),
        "shell_timeout" => set(&mut limits.shell_timeout, entry.seconds()?, is_trusted),
        "stream_timeout" => set(&mut limits.stream_timeout, entry.seconds()?, is_trusted),
        "max_depth" => set(&mut limits.max_depth, entry.count()?, is_trusted),
        "max_parallel" => set(&mut limits.max_parallel, positive(entry)?, is_trusted),
        "max_sessions" => set(&mut limits.max_sessions, positive(entry)?, is_trusted),
        "nested" => set(&mut settings.nested_delegation, entry.flag()?, is_trusted),
        "hook_timeout" => {
            // A hook that times out lets the call go on, so a shorter time needs trust too.
            let timeout = entry.seconds()?;
            if is_trusted() {
                limits.hook_timeout = timeout;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Changes `limit` if `value` does not raise it, or else if it is trusted.
fn set<T: PartialOrd>(limit: &mut T, value: T, is_trusted: impl FnOnce() -> bool) {
    if value <= *limit || is_trusted() {
        *limit = value;
    }
}

fn positive(node: &Node) -> Read<u32> {
    match node.count() {
        Ok(count) if count > 0 => Ok(count),
        _ => Err(node.type_error("a whole number above 0")),
    }
}
