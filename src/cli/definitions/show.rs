//! The `show` subcommand, which prints one definition in one of three forms: JSON, a page for a
//! terminal, or, when stdout is redirected, the file itself.

use std::borrow::Cow;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::linted;
use crate::catalog::{Catalog, Index, Listing};
use crate::cli::exit::Exit;
use crate::cli::output::{self, OutputFormat};
use crate::definition::{Kind, Skill, Source};
use crate::error::{Error, Result};
use crate::json::{EntryJson, PlanJson, declared_tools};
use crate::plan::Plan;
use crate::{dialect, disk, lint};

const MAX_SKILL_FILES: usize = 1_000;

#[derive(Args)]
pub struct Show {
    /// The name, which may be written COLLECTION:NAME or NAME@DIALECT
    pub name: String,
    #[command(flatten)]
    format: OutputFormat,
}

/// The part of a definition that depends on its kind.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// An agent, a profile or a bundle.
    Agent {
        instruction: &'a str,
        /// The merged configuration, or why there is none.
        plan: &'a Result<Plan>,
    },
    Skill {
        skill: &'a Skill,
        body: &'a str,
    },
}

#[derive(Serialize)]
struct AgentJson<'a> {
    #[serde(flatten)]
    entry: EntryJson<'a>,
    instruction: &'a str,
    plan: Option<PlanJson<'a>>,
}

#[derive(Serialize)]
struct SkillJson<'a> {
    #[serde(flatten)]
    entry: EntryJson<'a>,
    instruction: &'a str,
    files: Vec<Cow<'a, str>>,
    details: Value,
}

impl Show {
    /// Prints a definition from `index`. A broken one is printed too, and then is an error.
    pub fn run<T>(
        &self,
        listing: &Listing,
        content: Content,
        index: &Index<T>,
        catalog: &Catalog,
    ) -> Result<Exit> {
        let listing = linted(listing, catalog);
        if self.format.json {
            print_json(&listing, content, catalog)?;
        } else if output::is_terminal() {
            print_page(&listing, content, index, catalog)?;
        } else {
            output::note(location(&listing, catalog));
            let text = disk::read_text(&listing.origin).map_err(|error| Error::from(&error))?;
            output::raw(text.as_bytes());
        }

        listing.ensure_valid()?;
        match content {
            Content::Agent {
                plan: Err(error), ..
            } => Err(error.clone()),
            _ => Ok(Exit::Success),
        }
    }
}

fn print_json(listing: &Listing, content: Content, catalog: &Catalog) -> Result<()> {
    let entry = EntryJson::new(listing, catalog);
    match content {
        Content::Agent { instruction, plan } => output::json(&AgentJson {
            entry,
            instruction,
            plan: plan.as_ref().ok().map(|plan| PlanJson::new(plan, catalog)),
        }),
        Content::Skill { skill, body } => {
            let files = skill_files(listing);
            output::json(&SkillJson {
                entry,
                instruction: body,
                files: files.iter().map(|file| file.to_string_lossy()).collect(),
                details: skill_details(skill).into_iter().collect(),
            })
        }
    }
}

fn print_page<T>(
    listing: &Listing,
    content: Content,
    index: &Index<T>,
    catalog: &Catalog,
) -> Result<()> {
    output::heading(&listing.name);
    output::line(format!("{}\n", listing.description));
    output::line(location(listing, catalog));
    output::line(format!("Dialect: {}", listing.dialect));
    match declared_tools(listing, catalog) {
        Some(tools) => output::line(format!("Tools: {}", tools.join(", "))),
        None => output::line("Tools: not limited by this file"),
    }
    if let Content::Skill { skill, .. } = content {
        for (key, value) in skill_details(skill) {
            output::line(format!("{key}: {value}"));
        }
    }
    for rival in index.with_same_name(listing) {
        if rival.shadowed_by.as_ref() == Some(&listing.origin.path) {
            let path = catalog.env().display_path(&rival.origin.path);
            output::line(format!("Shadows {path} ({})", rival.source));
        }
    }

    let instruction = match content {
        Content::Agent { instruction, plan } => {
            if let Ok(plan) = plan {
                print_plan(plan, listing.kind, catalog)?;
            }
            instruction
        }
        Content::Skill { body, .. } => {
            print_supporting_files(listing);
            body
        }
    };
    output::heading("\nInstruction");
    output::line(format!("{instruction}\n"));
    output::styled(&lint::render(&listing.diagnostics, catalog.env(), true));
    Ok(())
}

/// Says which file the name was resolved to.
fn location(listing: &Listing, catalog: &Catalog) -> String {
    let path = if listing.source == Source::Bundled {
        catalog.env().display_path(&listing.origin.path)
    } else {
        listing.origin.path.display().to_string()
    };
    let mut text = format!("Resolved from {path} ({})", listing.source);
    if let Some(target) = &listing.link_target {
        text.push_str(&format!(", which links to {}", target.display()));
    }
    text
}

fn print_plan(plan: &Plan, kind: Kind, catalog: &Catalog) -> Result<()> {
    if kind == Kind::Agent {
        let profile = catalog.profile_name();
        output::heading(&format!("\nMerged with the profile {profile}"));
    } else {
        output::heading("\nMerged from its layers");
    }
    let mut value = json!(PlanJson::new(plan, catalog));
    remove_empty_module_fields(&mut value);
    let yaml = serde_yaml::to_string(&value).map_err(Error::new)?;
    output::line(yaml.trim_end());
    Ok(())
}

/// Removes `source: null` and `config: {}` from each module in a plan.
fn remove_empty_module_fields(value: &mut Value) {
    match value {
        Value::Object(module) if module.contains_key("module") => {
            module.retain(|_, field| !field.is_null() && *field != json!({}));
        }
        Value::Object(map) => {
            for child in map.values_mut() {
                remove_empty_module_fields(child);
            }
        }
        Value::Array(items) => {
            for child in items {
                remove_empty_module_fields(child);
            }
        }
        _ => {}
    }
}

fn print_supporting_files(listing: &Listing) {
    for file in skill_files(listing) {
        if !dialect::is_skill_file(&file) {
            let relative = file.strip_prefix(listing.origin.dir()).unwrap_or(&file);
            output::line(format!("File: {}", relative.display()));
        }
    }
}

fn skill_files(listing: &Listing) -> Vec<PathBuf> {
    disk::files_under(listing.origin.dir(), MAX_SKILL_FILES)
}

/// Returns the optional keys of a skill's frontmatter, with their values.
fn skill_details(skill: &Skill) -> Vec<(&'static str, String)> {
    let mut details = Vec::new();
    if !skill.aliases.is_empty() {
        details.push(("aliases", skill.aliases.join(", ")));
    }
    if let Some(hint) = &skill.argument_hint {
        details.push(("argument-hint", hint.clone()));
    }
    details.extend(skill.details.iter().cloned());
    details
}
