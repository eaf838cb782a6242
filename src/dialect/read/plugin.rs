//! Reads the JSON files of plugins: manifests, marketplaces, hook files and lists of servers.
//!
//! What cannot be read is an error. What can be read, and the host still refuses, is a warning.
//! Paths are returned as they are written, for the catalog to resolve.

use serde::de::IgnoredAny;

use super::hooks::hooks;
use super::mcp::{refusals, servers};
use crate::definition::{Code, Diagnostic, Hook, Kind, Located, McpServer, Origin};
use crate::dialect::document::{Document, Node, Read, ValueError};
use crate::dialect::spec::PluginPart;
use crate::dialect::{DialectSpec, PLUGINS, Parsed};
use crate::text::nearest;

/// What one file, or one entry of a marketplace, says about a plugin.
#[derive(Debug, Clone, Default)]
pub struct Declaration {
    pub name: Option<String>,
    pub description: Option<String>,
    pub version: Option<String>,
    /// The places that it names for each kind of definition. A kind that it leaves out is absent.
    pub places: Vec<(Kind, Vec<Located<String>>)>,
    pub hook_files: Vec<Located<String>>,
    pub server_files: Vec<Located<String>>,
    pub hooks: Vec<Hook>,
    /// The events that have hooks, as they are written.
    pub events: Vec<String>,
    pub servers: Vec<McpServer>,
    /// The options under `userConfig` that have a default, each with that value.
    pub options: Vec<(String, String)>,
    /// The place at which hooks may be written that could not be read.
    pub lost_hooks: Option<Origin>,
    /// The first value for which the host refuses the whole plugin.
    pub refused_at: Option<Origin>,
    pub diagnostics: Vec<Diagnostic>,
}

/// One plugin in a marketplace.
#[derive(Debug, Clone)]
pub struct MarketplaceEntry {
    pub origin: Origin,
    /// The plugin's folder, relative to the marketplace. `None` for a plugin that is elsewhere.
    pub source: Option<Located<String>>,
    pub declaration: Declaration,
}

/// Reads a `plugin.json`.
pub fn manifest(text: &str, origin: &Origin) -> Declaration {
    let mut manifest = Declaration::default();
    let Some(document) = parse(text, origin, &mut manifest.diagnostics) else {
        manifest.lost_hooks = Some(origin.clone());
        return manifest;
    };
    let root = document.root();
    manifest.read_manifest_keys(&root);
    for entry in root.entries().unwrap_or_default() {
        if !PLUGINS.manifest_keys.contains(&entry.key)
            && let Some(intended) = nearest(entry.key, PLUGINS.manifest_keys.iter().copied())
        {
            let message = format!("{} does not know the key `{}`", host(), entry.key);
            let error = entry.error(message, format!("did you mean `{intended}`?"));
            manifest.report(Code::MisspeltKey, error);
        }
    }
    manifest
}

/// Reads a `marketplace.json`. A fault in one entry is that entry's alone.
pub fn marketplace(text: &str, origin: &Origin) -> Parsed<Vec<MarketplaceEntry>> {
    let mut parsed = Parsed {
        value: Vec::new(),
        diagnostics: Vec::new(),
    };
    let Some(document) = parse(text, origin, &mut parsed.diagnostics) else {
        return parsed;
    };
    let root = document.root();
    for key in ["name", "owner"] {
        if root.get(key).is_none() {
            let message = format!("{} refuses a marketplace without `{key}`", host());
            let error = root.error(message, format!("add `{key}`"));
            parsed.diagnostics.push(error.diagnostic(Code::HostRefuses));
        }
    }
    let items = root.require("plugins").and_then(|list| list_of_maps(&list));
    let items = items.unwrap_or_else(|error| {
        parsed.diagnostics.push(error.diagnostic(Code::Syntax));
        Vec::new()
    });
    let plugin_root = root.value_of("metadata")["pluginRoot"].as_str();
    for item in items {
        let mut entry = marketplace_entry(&item, plugin_root);
        if let Some(name) = &entry.declaration.name
            && parsed
                .value
                .iter()
                .any(|earlier| earlier.declaration.name.as_ref() == Some(name))
        {
            let message = format!("the marketplace already has a plugin named `{name}`");
            let error = item.error(message, "rename or remove one of the two");
            entry.declaration.report(Code::HostRefuses, error);
        }
        parsed.value.push(entry);
    }
    parsed
}

/// Reads a `hooks.json`.
pub fn hook_file(text: &str, origin: &Origin) -> Declaration {
    let mut file = Declaration::default();
    let Some(document) = parse(text, origin, &mut file.diagnostics) else {
        file.lost_hooks = Some(origin.clone());
        return file;
    };
    let root = document.root();
    if let Some(events) = root.entry("hooks") {
        file.read_hooks(&events);
        return file;
    }
    let message = format!("{} refuses a hook file without `hooks`", host());
    let error = root.error(message, "put the events under a `hooks` key");
    file.report(Code::HostRefuses, error);
    let entries = root.entries().unwrap_or_default();
    if entries.iter().any(|entry| entry.value.is_array()) {
        file.read_hooks(&root);
    }
    file
}

/// Reads a `.mcp.json`, whose servers may be under `mcpServers` or at the top.
pub fn server_file(text: &str, origin: &Origin) -> Declaration {
    let mut file = Declaration::default();
    if let Some(document) = parse(text, origin, &mut file.diagnostics) {
        file.read_servers(&document.root());
    }
    file
}

impl Declaration {
    /// Returns the declaration of a file that could not be read at all.
    pub fn unreadable(error: Diagnostic, origin: &Origin) -> Self {
        Self {
            lost_hooks: Some(origin.clone()),
            diagnostics: vec![error],
            ..Self::default()
        }
    }

    /// Reads the keys that a manifest and a marketplace's entry share.
    fn read_manifest_keys(&mut self, root: &Node) {
        self.name = self.ok_or_report(root.require("name").and_then(|node| self::name(&node)));
        if let Some(node) = root.get("name")
            && node
                .value
                .as_str()
                .is_some_and(|name| name.contains(char::is_whitespace))
        {
            self.report_refusal(&node, "a name with a space", "join its words with `-`");
        }
        self.description = self
            .ok_or_report(root.optional("description", Node::text))
            .flatten();
        self.version = root.get("version").map(|node| node.as_written());
        self.check_metadata(root);
        for part in PLUGINS.parts {
            if let Some(node) = root.get(part.name) {
                let paths = self.read_places(&node, part);
                self.places.push((part.kind, paths));
            }
        }
        for item in root.get("hooks").iter().flat_map(Node::items) {
            if item.value.is_string() {
                let path = self.read_path(&item);
                self.hook_files.extend(path);
            } else {
                self.read_hooks(&item.get("hooks").unwrap_or(item));
            }
        }
        for item in root.get("mcpServers").iter().flat_map(Node::items) {
            if item.value.is_string() {
                self.read_server_path(&item);
            } else {
                self.read_servers(&item);
            }
        }
        let options = root.optional("userConfig", Node::entries);
        for option in self.ok_or_report(options).flatten().unwrap_or_default() {
            if let Some(default) = option.get("default") {
                self.options
                    .push((option.key.to_owned(), default.as_written()));
            }
        }
    }

    /// Warns of the keys that mean nothing here, and for whose type the host refuses the plugin.
    fn check_metadata(&mut self, root: &Node) {
        for key in ["version", "homepage", "repository", "license"] {
            if let Some(node) = root.get(key).filter(|node| !node.value.is_string()) {
                self.report_refusal(
                    &node,
                    &format!("this `{key}`"),
                    "write it as text, in quotes",
                );
            }
        }
        if let Some(node) = root.get("author").filter(|node| !node.value.is_object()) {
            self.report_refusal(&node, "this `author`", r#"write it as {"name": "…"}"#);
        }
        if let Some(node) = root.get("keywords").filter(|node| !node.value.is_array()) {
            self.report_refusal(&node, "these `keywords`", "write them as a list");
        }
    }

    fn read_places(&mut self, node: &Node, part: &PluginPart) -> Vec<Located<String>> {
        let mut items = node.items();
        if part.kind == Kind::Prompt && node.value.is_object() {
            items = self.command_sources(node);
        }
        let mut paths = Vec::new();
        for item in items {
            let Some(path) = self.read_path(&item) else {
                continue;
            };
            if part.takes_only_files && !path.value.ends_with(".md") {
                let hint = format!(
                    "list each `.md` file, or remove the key to use the folder `{}`",
                    part.name
                );
                self.report_refusal(&item, &format!("a folder under `{}`", part.name), &hint);
            }
            paths.push(path);
        }
        paths
    }

    /// Returns the `source` of each command in a map from names to commands.
    fn command_sources<'a>(&mut self, map: &Node<'a>) -> Vec<Node<'a>> {
        let mut sources = Vec::new();
        for command in map.entries().unwrap_or_default() {
            if let Some(source) = command.get("source") {
                sources.push(source);
                continue;
            }
            let message = format!(
                "greenroom does not load `{}`, which has no file",
                command.key
            );
            let error = command.error(message, "put its text in a file, and name that in `source`");
            self.report(Code::Unsupported, error);
        }
        sources
    }

    fn read_path(&mut self, item: &Node) -> Option<Located<String>> {
        let Some(path) = item.value.as_str() else {
            return self.ok_or_report(Err(item.type_error("a path, or a list of paths")));
        };
        // The catalog reports a path that leads out of the folder.
        if !path.starts_with("./") && path != "." && !path.starts_with("../") {
            let hint = "write it relative to the plugin's folder, starting with `./`";
            self.report_refusal(item, &format!("the path `{path}`"), hint);
        }
        Some(item.locate(path.to_owned()))
    }

    fn read_server_path(&mut self, item: &Node) {
        let path = item.value.as_str().unwrap_or_default();
        if path.ends_with(".mcpb") || path.ends_with(".dxt") {
            let message = "greenroom does not start the server in an MCP bundle";
            self.report(
                Code::Unsupported,
                item.error(message, "declare its command"),
            );
        } else {
            let path = self.read_path(item);
            self.server_files.extend(path);
        }
    }

    /// Reads a map from events to their groups of hooks.
    fn read_hooks(&mut self, events: &Node) {
        let Some(list) = self.ok_or_report(ensure_events(events).and_then(|()| hooks(events)))
        else {
            self.lost_hooks = Some(events.origin());
            return;
        };
        for event in events.entries().unwrap_or_default() {
            self.events.push(event.key.to_owned());
        }
        self.hooks.extend(list.commands);
        self.diagnostics.extend(list.notes);
    }

    fn read_servers(&mut self, node: &Node) {
        let list = self.ok_or_report(servers(node)).unwrap_or_default();
        self.diagnostics.extend(refusals(&list));
        self.servers.extend(list);
    }

    fn ok_or_report<T>(&mut self, result: Read<T>) -> Option<T> {
        result
            .map_err(|error| self.report(Code::Syntax, error))
            .ok()
    }

    fn report_refusal(&mut self, node: &Node, what: &str, hint: &str) {
        self.refused_at.get_or_insert(node.origin());
        let message = format!("{} refuses the plugin for {what}", host());
        self.report(Code::HostRefuses, node.error(message, hint));
    }

    fn report(&mut self, code: Code, error: ValueError) {
        self.diagnostics.push(error.diagnostic(code));
    }
}

/// Reads one entry. A `source` that is a bare name starts at `plugin_root`.
fn marketplace_entry(item: &Node, plugin_root: Option<&str>) -> MarketplaceEntry {
    let mut declaration = Declaration::default();
    declaration.read_manifest_keys(item);
    let mut source = None;
    if let Some(node) = declaration.ok_or_report(item.require("source"))
        && !node.value.is_object()
    {
        source = match (node.value.as_str(), plugin_root) {
            (Some(name), Some(root)) if !name.contains('/') && name != "." => {
                Some(node.locate(format!("{root}/{name}")))
            }
            _ => declaration.read_path(&node),
        };
    }
    MarketplaceEntry {
        origin: item.origin(),
        source,
        declaration,
    }
}

/// Parses a file whose top level must be a map. The host reads strict JSON, so a comment or a
/// trailing comma is an error, though the document is still returned.
fn parse<'t>(
    text: &'t str,
    origin: &Origin,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Document<'t>> {
    let document = Document::parse(text, origin)
        .map_err(|error| diagnostics.push(error))
        .ok()?;
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{feff}')) {
        let origin = origin.at_line(error.line().max(1) as u32);
        let message = format!("this is not strict JSON: {error}");
        let hint = format!("{} takes no comments and no trailing commas", host());
        let diagnostic = Diagnostic::new(Code::Syntax, &origin, message, hint);
        diagnostics.push(diagnostic.column(error.column().max(1) as u32));
    } else if !document.root().value.is_object() {
        diagnostics.push(document.root().type_error("a map").diagnostic(Code::Syntax));
    }
    let is_map = document.root().value.is_object();
    is_map.then_some(document)
}

fn name(node: &Node) -> Read<String> {
    match node.value.as_str().map(str::trim) {
        Some(name) if !name.is_empty() => Ok(name.to_owned()),
        _ => Err(node.type_error("text that is not empty")),
    }
}

fn ensure_events(events: &Node) -> Read<()> {
    if !events.value.is_object() {
        return Err(events.type_error("a map from events to lists of hooks"));
    }
    for event in events.entries()? {
        list_of_maps(&event)?;
    }
    Ok(())
}

fn list_of_maps<'a>(node: &Node<'a>) -> Read<Vec<Node<'a>>> {
    let items = node.items();
    if !node.value.is_array() {
        return Err(node.type_error("a list of maps"));
    }
    match items.iter().find(|item| !item.value.is_object()) {
        Some(item) => Err(item.type_error("a list of maps")),
        None => Ok(items),
    }
}

/// Returns the name of the tool whose plugins these are.
fn host() -> &'static str {
    DialectSpec::of(PLUGINS.dialect).title
}
