//! A definition that is to be exported, with all that does not depend on the target.

use serde_json::Value;

use super::inline::Instruction;
use super::rights::Rights;
use super::skill_files::File;
use super::{Exporter, skill};
use crate::catalog::{Catalog, Listing};
use crate::definition::{self, Agent, Code, Kind, Origin, Plugin, Skill};
use crate::dialect::write::{SourceKey, source_keys};
use crate::error::{Error, Result};
use crate::{dialect, disk};

/// An agent or a skill, read for export.
pub struct Source<'c> {
    listing: &'c Listing,
    keys: Vec<SourceKey>,
    content: Content<'c>,
}

pub enum Content<'c> {
    Agent(Box<AgentContent<'c>>),
    Skill(SkillContent<'c>),
}

pub struct AgentContent<'c> {
    pub agent: &'c Agent,
    pub rights: Rights,
    pub instruction: Instruction,
}

pub struct SkillContent<'c> {
    pub skill: &'c Skill,
    pub body: String,
    pub files: Vec<File>,
    pub notes: Vec<String>,
}

impl<'c> Source<'c> {
    pub(super) fn read(listing: &'c Listing, exporter: &Exporter<'c>) -> Result<Self> {
        let catalog = exporter.catalog;
        listing.ensure_valid()?;
        let text = disk::read_text(&listing.origin).map_err(|error| Error::from(&error))?;
        let mut keys = source_keys(&text, &listing.origin, name_in_file(listing));
        for key in &mut keys {
            fill_plugin_root(&mut key.value, listing, catalog);
        }
        let content = if let Some(entry) = catalog.agents.entry_for(listing)
            && listing.kind == Kind::Agent
        {
            let agent = entry.parsed();
            let plan = exporter
                .planner
                .as_ref()
                .map_err(Clone::clone)?
                .root(agent)?;
            let body = with_plugin_root(&agent.instruction.value, listing, catalog);
            Content::Agent(Box::new(AgentContent {
                agent,
                rights: Rights::of(listing, agent, &keys, &plan, catalog),
                instruction: Instruction::gather(&body, agent, &plan, catalog),
            }))
        } else if let Some(entry) = catalog.skills.entry_for(listing) {
            let body = dialect::body(&text, &listing.origin).value;
            let mut notes = Vec::new();
            Content::Skill(SkillContent {
                skill: entry.parsed(),
                body: with_plugin_root(&body, listing, catalog),
                files: skill::read_files(listing, exporter, &mut notes)?,
                notes,
            })
        } else {
            return Err(Error::new("only agents and skills are exported"));
        };
        Ok(Self {
            listing,
            keys,
            content,
        })
    }

    pub(super) fn listing(&self) -> &'c Listing {
        self.listing
    }

    pub(super) fn keys(&self) -> &[SourceKey] {
        &self.keys
    }

    pub(super) fn content(&self) -> &Content<'c> {
        &self.content
    }

    pub(super) fn name_in_file(&self) -> Option<&str> {
        name_in_file(self.listing)
    }
}

/// Returns the name that tells a definition from the others in its file, if that can hold several.
fn name_in_file(listing: &Listing) -> Option<&str> {
    let path = &listing.origin.path;
    let is_nested = listing.source == definition::Source::Inline
        || dialect::is_json(path)
        || listing.origin.line > 1
        || path.ends_with("config.toml");
    is_nested.then_some(&listing.name)
}

/// Replaces the variable for a plugin's folder, which only the plugin's own files have.
fn with_plugin_root(text: &str, listing: &Listing, catalog: &Catalog) -> String {
    let Some(plugin) = listing.plugin() else {
        return text.to_owned();
    };
    let folder = if plugin.dir == catalog.env().project {
        ".".to_owned()
    } else {
        catalog.env().display_path(&plugin.dir)
    };
    text.replace(&format!("${{{}}}", Plugin::ROOT_VARIABLE), &folder)
}

fn fill_plugin_root(value: &mut Value, listing: &Listing, catalog: &Catalog) {
    let inner: Vec<_> = match value {
        Value::String(text) => {
            *text = with_plugin_root(text, listing, catalog);
            return;
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(map) => map.values_mut().collect(),
        _ => return,
    };
    for value in inner {
        fill_plugin_root(value, listing, catalog);
    }
}

/// Returns the places in a file that seem to restrict, and that greenroom itself cannot honour.
pub fn unknown_restrictions(listing: &Listing) -> impl Iterator<Item = Origin> {
    let diagnostics = listing.diagnostics.iter();
    let unsupported = diagnostics.filter(|diagnostic| diagnostic.code == Code::Unsupported);
    unsupported.map(|diagnostic| listing.origin.at_line(diagnostic.line))
}
