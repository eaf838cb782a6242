//! `agents` and `skills`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::arguments::Json;
use super::check::Check;
use super::{Exit, output, sources};
use crate::catalog::author::{self, Scope};
use crate::catalog::{Catalog, Health, Library, Listing, Matcher, Shelf};
use crate::definition::{Code, Dialect, Kind, Skill, Source};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::{dialect, disk, json, lint};

#[derive(Subcommand)]
pub enum Agents {
    /// List every agent with its source
    List(Json),
    /// Show an agent with its merged configuration; redirected, print its file
    Show(Named),
    /// Lint agents, and fail on warnings too
    Validate(Paths),
    /// List the places that are searched, in order
    Dirs(Json),
    /// Create an agent from a template
    New(New),
}

#[derive(Subcommand)]
pub enum Skills {
    /// List every skill with its source
    List(Json),
    /// Show a skill with its files; redirected, print its file
    Show(Named),
    /// Lint skills, and fail on warnings too
    Validate(Paths),
    /// Find skills by words of their name or description
    Search(Query),
    /// Rank skills for a request, and show which would be loaded
    Match(Query),
    /// List the places that are searched, in order
    Dirs(Json),
    /// Create a skill from a template
    New(New),
    /// Fetch git sources anew
    Update,
}

#[derive(Args)]
pub struct Named {
    /// The name, also as COLLECTION:NAME or NAME@DIALECT
    pub name: String,
    #[command(flatten)]
    pub format: Json,
}

#[derive(Args)]
pub struct Paths {
    /// Files or folders; with none, those of the project
    paths: Vec<PathBuf>,
    #[command(flatten)]
    format: Json,
}

#[derive(Args)]
pub struct Query {
    /// The words
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    format: Json,
}

#[derive(Args)]
pub struct New {
    /// Lower-case letters, digits and hyphens
    name: String,
    /// Write it in this tool's format and folder
    #[arg(long, default_value = "greenroom")]
    dialect: Dialect,
    /// Write it to your own folder, not to the project
    #[arg(long)]
    user: bool,
}

impl Agents {
    pub(super) fn run(self, library: &Library) -> Result<Exit> {
        let catalog = library.current();
        match self {
            Self::List(format) => list(catalog.agents.listings(), &catalog, format.json),
            Self::Show(named) => {
                let entry = catalog.agents.get(&named.name)?;
                let plan = entry.value().and_then(|agent| Plan::root(agent, &catalog));
                show(
                    entry,
                    &entry.parsed().instruction.value,
                    Some(plan),
                    &catalog.agents,
                    &catalog,
                    named.format.json,
                )
            }
            Self::Validate(given) => {
                Check::strict(given.paths, given.format.json).run(library, Some(Kind::Agent))
            }
            Self::Dirs(format) => dirs(&catalog.agents, &catalog, format.json),
            Self::New(new) => new.run(Kind::Agent, library),
        }
    }
}

impl Skills {
    pub(super) fn run(self, library: &Library) -> Result<Exit> {
        let catalog = library.current();
        match self {
            Self::List(format) => list(catalog.skills.listings(), &catalog, format.json),
            Self::Show(named) => {
                let entry = catalog.skills.get(&named.name)?;
                let body = catalog
                    .open_skill(entry)
                    .map(|(_, body)| body.value)
                    .unwrap_or_default();
                show(
                    entry,
                    &body,
                    None,
                    &catalog.skills,
                    &catalog,
                    named.format.json,
                )
            }
            Self::Validate(given) => {
                Check::strict(given.paths, given.format.json).run(library, Some(Kind::Skill))
            }
            Self::Search(query) => list(
                Matcher::new(catalog.skills.usable())
                    .search(&query.text.join(" "))
                    .into_iter()
                    .map(|entry| &entry.listing),
                &catalog,
                query.format.json,
            ),
            Self::Match(query) => {
                let ranking = Matcher::new(
                    catalog
                        .skills
                        .usable()
                        .filter(|skill| !skill.parsed().manual_only),
                )
                .rank(&query.text.join(" "));
                if query.format.json {
                    return output::json(
                        &ranking
                            .iter()
                            .map(
                                |each| json!({"name": each.entry.name, "score": each.score, "selected": each.selected}),
                            )
                            .collect::<Vec<_>>(),
                    );
                }
                let row = |each: &crate::catalog::Match| {
                    [
                        each.entry.name.clone(),
                        format!("{:.2}", each.score),
                        if each.selected { "yes" } else { "" }.to_owned(),
                        each.words.join(", "),
                    ]
                };
                output::table(
                    ["NAME", "SCORE", "LOADED", "WORDS"],
                    ranking.iter().take(20).map(row),
                );
                Ok(Exit::Success)
            }
            Self::Dirs(format) => dirs(&catalog.skills, &catalog, format.json),
            Self::New(new) => new.run(Kind::Skill, library),
            Self::Update => {
                super::block_on(|cancel| super::until(cancel, sources::update(library)))
            }
        }
    }
}

impl New {
    fn run(self, kind: Kind, library: &Library) -> Result<Exit> {
        let path = author::create(
            kind,
            &self.name,
            self.dialect,
            if self.user {
                Scope::User
            } else {
                Scope::Project
            },
            &library.env,
        )?;
        output::line(path.display());
        let catalog = library.reload();
        if let Some(winner) = catalog
            .listings()
            .find(|listing| *listing.origin.path == path)
            .and_then(|listing| listing.shadowed_by.as_ref())
        {
            output::note(format!(
                "warning: {} has this name, and comes first",
                winner.display()
            ));
        }
        Ok(Exit::Success)
    }
}

pub(super) fn list<'a>(
    listings: impl Iterator<Item = &'a Listing>,
    catalog: &Catalog,
    as_json: bool,
) -> Result<Exit> {
    let listings = listings.map(|listing| checked(listing, catalog));
    // What is wrong with a root or a settings file is why an entry may be absent.
    let hides_entries = [
        Code::MissingFolder,
        Code::SourceRefused,
        Code::NotInstalled,
        Code::DanglingLink,
        Code::TooDeep,
        Code::HostRefuses,
    ];
    for problem in catalog
        .problems
        .iter()
        .filter(|found| found.is_error() || hides_entries.contains(&found.code))
    {
        output::note(format!("warning: {}", Error::from(problem).message));
    }
    if as_json {
        return output::json(
            &listings
                .map(|listing| json::entry(&listing, catalog))
                .collect::<Vec<_>>(),
        );
    }
    let row = |listing: Listing| {
        let (state, about) = match (listing.ensure_valid(), &listing.shadowed_by) {
            (Err(error), _) => ("broken", error.message),
            (_, Some(winner)) => ("shadowed", format!("by {}", catalog.env().show(winner))),
            _ => (
                if listing.health() == Health::Warning {
                    "warning"
                } else {
                    ""
                },
                listing.description,
            ),
        };
        [
            listing.name,
            listing.source.to_string(),
            state.to_owned(),
            about,
        ]
    };
    output::table(
        ["NAME", "SOURCE", "STATUS", "DESCRIPTION"],
        listings.map(row),
    );
    Ok(Exit::Success)
}

pub(super) fn show<T>(
    listing: &Listing,
    instruction: &str,
    plan: Option<Result<Plan>>,
    shelf: &Shelf<T>,
    catalog: &Catalog,
    as_json: bool,
) -> Result<Exit> {
    let (listing, env) = (checked(listing, catalog), catalog.env());
    let files = if listing.kind == Kind::Skill {
        disk::files_under(listing.origin.folder(), 1_000)
    } else {
        Vec::new()
    };
    let merged = plan
        .as_ref()
        .and_then(|plan| plan.as_ref().ok())
        .map(|plan| json::plan(plan, catalog));
    let target = listing
        .target
        .as_ref()
        .map(|target| format!(", which leads to {}", target.display()));
    let path = if listing.source == Source::Bundled {
        env.show(&listing.origin.path)
    } else {
        listing.origin.path.display().to_string()
    };
    let resolved = format!(
        "Resolved from {path} ({}){}",
        listing.source,
        target.unwrap_or_default()
    );
    let details = catalog
        .skills
        .same_as(&listing)
        .map(|entry| details(entry.parsed()))
        .unwrap_or_default();
    if as_json {
        let mut entry = json::entry(&listing, catalog);
        entry["instruction"] = instruction.into();
        entry[if plan.is_some() { "plan" } else { "files" }] = if plan.is_some() {
            json!(merged)
        } else {
            files.iter().map(|file| file.to_string_lossy()).collect()
        };
        if listing.kind == Kind::Skill {
            entry["details"] = details.into_iter().collect();
        }
        output::json(&entry)?;
    } else if !output::is_terminal() {
        output::note(resolved);
        output::raw(
            disk::read_text(&listing.origin)
                .map_err(|error| Error::from(&error))?
                .as_bytes(),
        );
    } else {
        output::heading(&listing.name);
        let tools = json::tools(&listing, catalog)
            .map_or("no limit of its own".to_owned(), |tools| tools.join(", "));
        output::line(format!(
            "{}\n\n{resolved}\nDialect: {}\nTools: {tools}",
            listing.description, listing.dialect
        ));
        details
            .iter()
            .for_each(|(key, text)| output::line(format!("{key}: {text}")));
        shelf
            .rivals(&listing)
            .filter(|rival| rival.shadowed_by.as_ref() == Some(&listing.origin.path))
            .for_each(|rival| {
                output::line(format!(
                    "Shadows {} ({})",
                    env.show(&rival.origin.path),
                    rival.source
                ))
            });
        files
            .iter()
            .filter(|file| !dialect::is_skill_file(file))
            .for_each(|file| {
                output::line(format!(
                    "File: {}",
                    file.strip_prefix(listing.origin.folder())
                        .unwrap_or(file)
                        .display()
                ))
            });
        if let Some(mut merged) = merged {
            output::heading(&match listing.kind {
                Kind::Agent => format!("\nMerged with the profile {}", catalog.profile_name()),
                _ => "\nIts layers, merged".to_owned(),
            });
            drop_blanks(&mut merged);
            output::line(
                serde_yaml::to_string(&merged)
                    .map_err(Error::new)?
                    .trim_end(),
            );
        }
        output::heading("\nInstruction");
        output::line(format!("{instruction}\n"));
        output::styled(&lint::render(&listing.diagnostics, env, true));
    }
    listing
        .ensure_valid()
        .and(plan.transpose())
        .map(|_| Exit::Success)
}

fn details(skill: &Skill) -> Vec<(&'static str, String)> {
    let aliases = (!skill.aliases.is_empty()).then(|| ("aliases", skill.aliases.join(", ")));
    let hint = skill
        .argument_hint
        .clone()
        .map(|hint| ("argument-hint", hint));
    aliases
        .into_iter()
        .chain(hint)
        .chain(skill.details.iter().cloned())
        .collect()
}

/// Leaves out the `source` and `config` that a module does not have.
fn drop_blanks(value: &mut Value) {
    match value {
        Value::Object(module) if module.contains_key("module") => {
            module.retain(|_, value| !value.is_null() && *value != json!({}))
        }
        Value::Object(map) => map.values_mut().for_each(drop_blanks),
        Value::Array(items) => items.iter_mut().for_each(drop_blanks),
        _ => {}
    }
}

fn checked(listing: &Listing, catalog: &Catalog) -> Listing {
    Listing {
        diagnostics: lint::findings(catalog, listing, None),
        ..listing.clone()
    }
}

fn dirs<T>(shelf: &Shelf<T>, catalog: &Catalog, as_json: bool) -> Result<Exit> {
    let roots = shelf
        .roots
        .iter()
        .enumerate()
        .filter(|(_, root)| root.source != Source::Inline);
    let roots = roots.map(|(at, root)| {
        (
            root,
            disk::stamp(&root.path).is_some(),
            shelf
                .listings()
                .filter(|listing| listing.root == at)
                .count(),
        )
    });
    if as_json {
        return output::json(&roots.map(|(root, exists, count)| json!({"path": root.path.to_string_lossy(), "source": root.source, "exists": exists, "count": count})).collect::<Vec<_>>());
    }
    output::table(
        ["SOURCE", "FOUND", "PATH"],
        roots.map(|(root, exists, count)| {
            [
                root.source.to_string(),
                if exists {
                    count.to_string()
                } else {
                    "-".to_owned()
                },
                catalog.env().show(&root.path),
            ]
        }),
    );
    Ok(Exit::Success)
}
