//! Reads Amplifier's profiles and bundles.
//!
//! Both are the same thing here: a layer of the root session's configuration.

use std::sync::Arc;

use super::agent::{read_common_keys, roster};
use super::reader::Reader;
use crate::definition::{Agent, Dialect, Exclusion, Located, Origin, Profile};
use crate::dialect::Parsed;
use crate::dialect::classify::stem;
use crate::dialect::document::{Document, Node, Read};
use crate::dialect::markdown::MarkdownFile;

/// Reads a profile or a bundle, from a Markdown or a YAML file.
pub fn profile(text: &str, origin: &Origin) -> Parsed<Profile> {
    let file = MarkdownFile::parse(text, origin);
    let mut reader = Reader::for_file(&file, &["profile", "bundle"]);
    let mut profile = Profile {
        agent: read_common_keys(&mut reader, Dialect::Amplifier, file.body()),
        is_bundle: is_bundle(&file),
        ..Profile::default()
    };
    profile.agent.declared_name = reader.text("name");
    profile.agent.name = match &profile.agent.declared_name {
        Some(name) if profile.is_bundle => name.clone(),
        _ => name_from_path(origin),
    };
    profile.agent.description = reader.text("description").unwrap_or_default();

    let extends = reader.read("extends", Node::located_texts);
    let includes = reader.read("includes", |list| list.read_items(included_bundle));
    profile.parents = extends.unwrap_or_default();
    profile.parents.extend(includes.unwrap_or_default());
    profile.exclusions = reader.read("exclude", exclusions).unwrap_or_default();
    profile.context = reader.read("context", context_files).unwrap_or_default();
    if let Some(node) = reader.entry("agents")
        && !node.value.is_null()
    {
        let result = read_agents(&node, &mut profile, &mut reader);
        reader.ok_or_report("agents", result);
    }
    reader.ignore("version");
    reader.finish(profile)
}

/// Returns the name that a bundle file or a `pyproject.toml` gives its folder, if the file makes
/// that folder a collection.
pub fn collection_name(text: &str, origin: &Origin) -> Option<String> {
    if !origin.path.ends_with("pyproject.toml") {
        return Some(profile(text, origin).value.agent.name);
    }
    let document = Document::parse(text, origin).ok()?;
    let root = document.root();
    let name = root.get("project")?.get("name")?.text().ok()?;
    let is_collection =
        root.value["tool"]["amplifier"].is_object() || name.starts_with("amplifier-collection-");
    is_collection.then_some(name)
}

fn is_bundle(file: &MarkdownFile) -> bool {
    let has = |key| file.frontmatter().get(key).is_some();
    has("bundle") || !(has("profile") || file.origin().dir().ends_with("profiles"))
}

/// Returns the file's stem or, for `bundle.md`, the name of its folder.
fn name_from_path(origin: &Origin) -> String {
    let stem = stem(&origin.path);
    if stem != "bundle" {
        return stem;
    }
    let dir_name = origin.dir().file_name().unwrap_or_default();
    dir_name.to_string_lossy().into_owned()
}

/// Reads a name, or `{bundle: name}`.
fn included_bundle(item: &Node) -> Read<Located<String>> {
    match item.get("bundle") {
        Some(name) => name.located_text(),
        None => item.located_text(),
    }
}

fn context_files(node: &Node) -> Read<Vec<Located<String>>> {
    let files = node.optional("include", Node::located_texts)?;
    Ok(files.unwrap_or_default())
}

/// Reads `agents`: a roster, or a map with a roster, folders, and agents that are defined in place.
fn read_agents(node: &Node, profile: &mut Profile, reader: &mut Reader) -> Read<()> {
    if !node.value.is_object() {
        profile.agent.roster = roster(node)?;
        return Ok(());
    }
    for entry in node.entries()? {
        match entry.key {
            "include" | "active" => profile.agent.roster = roster(&entry)?,
            "dirs" => profile.agent_dirs = entry.located_texts()?,
            "inline" => {
                for definition in entry.entries()? {
                    profile
                        .inline_agents
                        .push(inline_agent(definition, reader)?);
                }
            }
            _ => profile.inline_agents.push(inline_agent(entry, reader)?),
        }
    }
    Ok(())
}

/// Reads an agent that is named by its key. Its diagnostics go to the profile's reader.
fn inline_agent(definition: Node, profile_reader: &mut Reader) -> Read<Arc<Agent>> {
    if !definition.value.is_object() && !definition.value.is_null() {
        return Err(definition.type_error("a map"));
    }
    let mut reader = Reader::with_header(definition.clone(), &["meta"]);
    let instruction = reader.read("instruction", Node::located_text);
    let instruction = instruction.unwrap_or_else(|| definition.locate(String::new()));
    let mut agent = read_common_keys(&mut reader, Dialect::Amplifier, instruction);
    if let Some(roster) = reader.read("agents", roster) {
        agent.roster = roster;
    }
    agent.name = definition.key.to_owned();
    agent.description = reader.text("description").unwrap_or_default();
    reader.ignore("name");

    let parsed = reader.finish(agent);
    profile_reader.report_all(parsed.diagnostics);
    Ok(Arc::new(parsed.value))
}

/// Reads `exclude`, which names what a layer does not inherit.
fn exclusions(node: &Node) -> Read<Vec<Exclusion>> {
    node.deny_unknown_keys(&["tools", "hooks", "providers", "agents"])?;
    let mut exclusions = Vec::new();
    for entry in node.entries()? {
        let names = entry.texts()?;
        let names = if names == ["all"] { None } else { Some(names) };
        exclusions.push(match entry.key {
            "tools" => Exclusion::Tools(names),
            "hooks" => Exclusion::Hooks(names),
            "providers" => Exclusion::Providers(names),
            _ => Exclusion::Agents(names),
        });
    }
    Ok(exclusions)
}
