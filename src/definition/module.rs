//! Modules: the named, configured parts of which a plan is merged.

use std::collections::BTreeMap;

use serde_json::Value;

use super::origin::named;
use super::{Located, Origin};

named! {
    /// The built-in agent loops, which `session.orchestrator` chooses from.
    LoopModule {
        /// Shows a reply while it arrives. This is the default.
        Streaming = "loop-streaming",
        /// Shows a reply once it is complete.
        Basic = "loop-basic",
        /// Asks for a plan before it allows any change.
        WithPlanning = "loop-with-planning",
    }
}

named! {
    /// The built-in ways to keep a history, which `session.context` chooses from.
    ContextModule {
        /// Starts every session with an empty history. This is the default.
        Simple = "context-simple",
        /// Starts from a transcript of the agent's last session in the project.
        Persistent = "context-persistent",
    }
}

named! {
    /// The built-in modules that can be listed under `hooks`.
    HookModule {
        /// Appends the session's events to a log file.
        Logging = "hooks-logging",
        /// Turns its configuration into permission rules.
        Approval = "hooks-approval",
        /// Shows a child session's progress.
        StreamingUi = "hooks-streaming-ui",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Module {
    pub id: String,
    pub source: Option<Located<String>>,
    pub config: BTreeMap<String, Setting>,
    pub origin: Origin,
}

/// One key of a module's configuration. Its shape is the module's business, so it stays JSON.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub value: Value,
    /// As written, with `${VAR}` unexpanded: the form that may be shown.
    pub shown: Value,
    pub origin: Origin,
    /// Where the value that this one replaced was set.
    pub overrides: Option<Origin>,
}

impl Module {
    pub fn new(id: impl Into<String>, origin: Origin) -> Self {
        Self {
            id: id.into(),
            source: None,
            config: BTreeMap::new(),
            origin,
        }
    }

    /// Returns whether this is the given built-in hook module.
    pub fn is_hook(&self, hook: HookModule) -> bool {
        self.id == hook.name()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.config.get(key).map(|setting| &setting.value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str().filter(|text| !text.is_empty())
    }

    /// A number, also when a variable made it text.
    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?
            .as_f64()
            .or_else(|| self.text(key)?.parse().ok())
    }

    pub fn texts(&self, key: &str) -> Option<Located<Vec<String>>> {
        let setting = self.config.get(key)?;
        Some(
            setting.origin.holding(match &setting.value {
                Value::String(one) => vec![one.clone()],
                other => other
                    .as_array()?
                    .iter()
                    .filter_map(Value::as_str)
                    .map(str::to_owned)
                    .collect(),
            }),
        )
    }

    /// This module with `child`'s values over its own, key by key at every level.
    pub fn overlaid(&self, child: &Self) -> Self {
        let mut config = self.config.clone();
        for (key, setting) in &child.config {
            let merged = match config.remove(key) {
                Some(old) => Setting {
                    value: overlay(old.value, &setting.value),
                    shown: overlay(old.shown, &setting.shown),
                    origin: setting.origin.clone(),
                    overrides: Some(old.origin),
                },
                None => setting.clone(),
            };
            config.insert(key.clone(), merged);
        }
        let source = child.source.clone().or_else(|| self.source.clone());
        Self {
            id: self.id.clone(),
            source,
            config,
            origin: child.origin.clone(),
        }
    }

    /// This module over its namesake among `parents`, if it has one.
    pub fn over(&self, parents: &[Self]) -> Self {
        parents
            .iter()
            .find(|parent| parent.id == self.id)
            .map_or_else(|| self.clone(), |parent| parent.overlaid(self))
    }
}

/// Both lists together, paired by id.
pub fn merge_modules(parents: &[Module], children: &[Module]) -> Vec<Module> {
    let mut merged = parents.to_vec();
    for child in children {
        match merged.iter_mut().find(|parent| parent.id == child.id) {
            Some(parent) => *parent = parent.overlaid(child),
            None => merged.push(child.clone()),
        }
    }
    merged
}

fn overlay(parent: Value, child: &Value) -> Value {
    let (Value::Object(mut merged), Value::Object(child)) = (parent, child) else {
        return child.clone();
    };
    for (key, value) in child {
        let slot = merged.entry(key).or_insert(Value::Null);
        *slot = overlay(slot.take(), value);
    }
    Value::Object(merged)
}

impl Setting {
    /// As written, unless `key` says that what is written is itself a secret.
    pub fn shown(&self, key: &str) -> Value {
        let is_literal_key = key == "api_key" && !self.shown.to_string().contains("${");
        if is_literal_key {
            "[key]".into()
        } else {
            self.shown.clone()
        }
    }
}
