//! A plugin as JSON.

use std::borrow::Cow;

use serde::Serialize;

use crate::catalog::{Catalog, Entry, Health};
use crate::definition::{Diagnostic, Kind, Plugin, Source};

/// A plugin with the names of its parts, as `plugins list` and `plugins show` print it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginJson<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub version: Option<&'a str>,
    pub source: Source,
    /// The plugin's folder.
    pub path: Cow<'a, str>,
    pub status: Health,
    pub shadowed_by: Option<Cow<'a, str>>,
    pub agents: Vec<&'a str>,
    pub skills: Vec<&'a str>,
    pub commands: Vec<&'a str>,
    /// The events for which it has hooks.
    pub hooks: Vec<&'a str>,
    pub mcp: Vec<&'a str>,
}

impl<'a> PluginJson<'a> {
    /// The status is worked out from `diagnostics`, which must include the linter's.
    pub fn new(entry: &'a Entry<Plugin>, diagnostics: &[Diagnostic], catalog: &'a Catalog) -> Self {
        let plugin = entry.parsed();
        let parts: Vec<_> = catalog.parts_of(plugin).collect();
        let names_of = |kind| {
            let parts = parts.iter().filter(|part| part.kind == kind);
            parts.map(|part| part.name.as_str()).collect()
        };
        Self {
            name: &entry.name,
            description: &entry.description,
            version: plugin.version.as_deref(),
            source: entry.source,
            path: plugin.dir.to_string_lossy(),
            status: Health::of(diagnostics),
            shadowed_by: entry
                .shadowed_by
                .as_ref()
                .map(|path| path.to_string_lossy()),
            agents: names_of(Kind::Agent),
            skills: names_of(Kind::Skill),
            commands: names_of(Kind::Prompt),
            hooks: plugin.events.iter().map(String::as_str).collect(),
            mcp: plugin
                .servers
                .iter()
                .map(|server| server.name.as_str())
                .collect(),
        }
    }
}
