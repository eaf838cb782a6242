//! What becomes of each key of a source in one target.

use serde::Serialize;
use serde_json::Value;

use super::key::Key;
use crate::definition::named;
use crate::dialect::write::{KeyMap, SourceKey};
use crate::dialect::{DialectSpec, contains_key, same_key, synonyms};
use crate::text::one_line;

/// The keys that hold an agent's instruction, which every target has.
const INSTRUCTION_KEYS: &[&str] = &["developer_instructions", "goal_prompt", "prompt", "system"];

named! {
    /// What an export does with a key, from the best to the worst.
    Fate {
        /// The target has it.
        Kept = "kept",
        /// The target has it in another form.
        Rewritten = "rewritten",
        /// The target lacks it, and it restricts nothing.
        Dropped = "dropped",
        /// The target cannot limit a tool, so the tool is left out.
        Narrowed = "narrowed",
        /// It restricts, and the target does not enforce it.
        Lost = "lost",
    }
}

/// One key of a source, and its fate.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct KeyFate {
    /// The key as the source spells it. For a restriction from another file, that file.
    pub key: String,
    pub fate: Fate,
    pub detail: String,
}

/// The fates that cannot be told from the written keys alone. Of several for a key, the worst counts.
#[derive(Default)]
pub struct Outcomes(Vec<KeyFate>);

impl Outcomes {
    pub fn add(&mut self, key: &Key, fate: Fate, detail: impl Into<String>) {
        let detail = detail.into();
        let Some(known) = self.0.iter_mut().find(|known| known.key == key.name()) else {
            let key = key.name().to_owned();
            self.0.push(KeyFate { key, fate, detail });
            return;
        };
        if fate > known.fate || (fate == known.fate && known.detail.is_empty()) {
            known.fate = fate;
            known.detail = detail;
        } else if fate == known.fate && !known.detail.contains(&detail) {
            known.detail += &format!("; {detail}");
        }
    }

    /// Records that a restriction holds in the target, in one form or another.
    pub fn held(&mut self, key: &Key, detail: &str) {
        self.add(key, Fate::Rewritten, detail);
    }

    /// Returns the fate of each of the source's keys, and then of the other files that restrict it.
    pub fn into_fates(
        mut self,
        source: &[SourceKey],
        written: &KeyMap,
        target: &DialectSpec,
    ) -> Vec<KeyFate> {
        let mut fates = Vec::new();
        for key in source {
            let position = self.0.iter().position(|known| known.key == key.name);
            let outcome = position.map(|position| self.0.remove(position));
            let (fate, detail) = match (outcome, compare(key, written, target)) {
                (None, plain) => plain,
                (Some(outcome), _) if outcome.fate > Fate::Rewritten => {
                    (outcome.fate, outcome.detail)
                }
                (Some(_), (Fate::Kept, detail)) => (Fate::Kept, detail),
                (Some(outcome), (Fate::Rewritten, detail)) if outcome.detail.is_empty() => {
                    (Fate::Rewritten, detail)
                }
                (Some(outcome), _) => (Fate::Rewritten, or_rights(outcome.detail)),
            };
            let key = key.name.clone();
            fates.push(KeyFate { key, fate, detail });
        }
        for mut outcome in self.0 {
            outcome.detail = or_rights(outcome.detail);
            fates.push(outcome);
        }
        fates
    }
}

fn or_rights(detail: String) -> String {
    if detail.is_empty() {
        "as part of the export's rights".to_owned()
    } else {
        detail
    }
}

/// Returns the fate that the written keys show.
fn compare(key: &SourceKey, written: &KeyMap, target: &DialectSpec) -> (Fate, String) {
    let written = written.as_map();
    let header = written.get("meta").and_then(Value::as_object);
    let mut all_keys = written.iter().chain(header.into_iter().flatten());
    if let Some((name, value)) = all_keys.find(|(name, _)| same_key(name, &key.name)) {
        if *name != key.name {
            return (Fate::Rewritten, format!("as `{name}`"));
        }
        if is_same(value, &key.value) {
            return (Fate::Kept, String::new());
        }
        return (Fate::Rewritten, format!("as {}", shown(value)));
    }
    if contains_key(INSTRUCTION_KEYS, &key.name) {
        return (Fate::Rewritten, "as the instruction".to_owned());
    }
    if same_key(&key.name, "name") {
        return (Fate::Rewritten, "as the name of the file".to_owned());
    }
    let others = synonyms(&key.name);
    match written.keys().find(|name| contains_key(others, name)) {
        Some(name) => (Fate::Rewritten, format!("as `{name}`")),
        None if others.contains(&"model") => (
            Fate::Dropped,
            format!("{} has no name for this model", target.title),
        ),
        None => (Fate::Dropped, format!("{} has no use for it", target.title)),
    }
}

fn is_same(left: &Value, right: &Value) -> bool {
    let text = |value: &Value| match value {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    left == right
        || text(left) == text(right)
        || left.as_f64().is_some_and(|n| Some(n) == right.as_f64())
}

fn shown(value: &Value) -> String {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_string) => {
            let names: Vec<_> = items.iter().filter_map(Value::as_str).collect();
            names.join(", ")
        }
        other => other.to_string(),
    };
    format!("`{}`", one_line(&text, 100))
}
