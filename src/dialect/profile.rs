//! Amplifier's profiles and bundles, which are one thing here: a layer of the root session's configuration.

use std::sync::Arc;

use super::agent::{read_agent, roster};
use super::reader::{Document, Reader};
use super::sheet::{Node, Read, Sheet};
use super::{Parsed, stem};
use crate::definition::{Dialect, Exclusion, Origin, Profile};

pub fn profile(text: &str, origin: &Origin) -> Parsed<Profile> {
    let document = Document::new(text, origin);
    let mut reader = document.reader(&["profile", "bundle"]);
    let mut profile = Profile {
        agent: read_agent(&mut reader, Dialect::Amplifier, document.body()),
        ..Profile::default()
    };
    let by_path = match stem(&origin.path) {
        name if name == "bundle" => origin
            .dir()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        name => name,
    };
    profile.is_bundle = reader.root.get("bundle").is_some()
        || (reader.root.get("profile").is_none() && !origin.dir().ends_with("profiles"));
    profile.agent.declared_name = reader.text("name");
    profile.agent.name = profile
        .agent
        .declared_name
        .clone()
        .filter(|_| profile.is_bundle)
        .unwrap_or(by_path);
    profile.agent.description = reader.text("description").unwrap_or_default();
    profile.parents.extend(
        reader
            .take("extends", Node::located_texts)
            .into_iter()
            .flatten(),
    );
    let include = |item: &Node| item.get("bundle").unwrap_or(item.clone()).located_text();
    let includes: Option<Vec<_>> = reader.take("includes", |node| {
        node.items().iter().map(include).collect()
    });
    profile.parents.extend(includes.into_iter().flatten());
    profile.exclusions = reader.take("exclude", exclusions).unwrap_or_default();
    profile.context = reader
        .take("context", |node| node.maybe("include", Node::located_texts))
        .flatten()
        .unwrap_or_default();
    if let Some(node) = reader.entry("agents").filter(|node| !node.value.is_null()) {
        let read = agents(&node, &mut profile, &mut reader);
        reader.settle("agents", read);
    }
    reader.pass(&["version"]);
    reader.finish(profile)
}

/// The name that a `pyproject.toml` or a bundle file gives its collection, if the file makes its folder one.
pub fn collection_name(text: &str, origin: &Origin) -> Option<String> {
    if origin.path.ends_with("pyproject.toml") {
        let sheet = Sheet::parse(text, origin).ok()?;
        let name = sheet.root().get("project")?.get("name")?.text().ok()?;
        let is_collection = sheet.root().value["tool"]["amplifier"].is_object()
            || name.starts_with("amplifier-collection-");
        return is_collection.then_some(name);
    }
    Some(profile(text, origin).value.agent.name)
}

fn agents(node: &Node, profile: &mut Profile, reader: &mut Reader) -> Read<()> {
    if !node.value.is_object() {
        profile.agent.roster = roster(node)?;
        return Ok(());
    }
    for entry in node.entries()? {
        let inline = match entry.key {
            "include" | "active" => {
                profile.agent.roster = roster(&entry)?;
                continue;
            }
            "dirs" => {
                profile.agent_dirs = entry.located_texts()?;
                continue;
            }
            "inline" => entry.entries()?,
            _ => vec![entry],
        };
        for definition in inline {
            definition.entries()?;
            let (name, origin) = (definition.key.to_owned(), definition.origin());
            let mut inner = Reader::new(definition, origin.clone());
            let instruction = inner
                .take("instruction", Node::located_text)
                .unwrap_or_else(|| origin.locate(String::new()));
            let mut agent = read_agent(&mut inner, Dialect::Amplifier, instruction);
            agent.roster = inner.take("agents", roster).unwrap_or(agent.roster);
            (agent.name, agent.description) = (name, inner.text("description").unwrap_or_default());
            inner.pass(&["name"]);
            let parsed = inner.finish(agent);
            reader.found.extend(parsed.diagnostics);
            profile.inline_agents.push(Arc::new(parsed.value));
        }
    }
    Ok(())
}

fn exclusions(node: &Node) -> Read<Vec<Exclusion>> {
    node.only(&["tools", "hooks", "providers", "agents"])?;
    let exclusion = |entry: &Node| {
        let names = Some(entry.texts()?).filter(|names| names != &["all"]);
        Ok(match entry.key {
            "tools" => Exclusion::Tools(names),
            "hooks" => Exclusion::Hooks(names),
            "providers" => Exclusion::Providers(names),
            _ => Exclusion::Agents(names),
        })
    };
    node.entries()?.iter().map(exclusion).collect()
}
