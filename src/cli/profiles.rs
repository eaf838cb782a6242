//! `profile` and `bundle`. They write only greenroom's own settings.

use clap::Subcommand;
use serde_json::json;

use super::arguments::Json;
use super::definitions::{Named, list, show};
use super::{Exit, output, sources};
use crate::catalog::{GitSource, Library};
use crate::definition::{Kind, Owner};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::settings::set_key;

#[derive(Subcommand)]
pub enum Profile {
    /// List the profiles
    List(Json),
    /// Show a profile with its layers merged; redirected, print its file
    Show(Named),
    /// Make a profile this project's, in .greenroom/settings.local.yaml
    Use {
        /// The profile's name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum Bundle {
    /// List the bundles
    List(Json),
    /// Add a bundle's agents, skills and profiles to your own settings
    Add {
        /// A folder, or git+https://HOST/REPOSITORY@REF#subdirectory=FOLDER
        source: String,
    },
    /// Make a bundle this project's profile, in .greenroom/settings.local.yaml
    Use {
        /// The bundle's name, or its file
        #[arg(value_name = "NAME-OR-FILE")]
        name: String,
    },
}

impl Profile {
    pub(super) fn run(self, library: &Library) -> Result<Exit> {
        let catalog = library.current();
        match self {
            Self::List(format) => {
                output::note(format!("active: {}", catalog.profile_name()));
                list(
                    catalog
                        .profiles
                        .listings()
                        .filter(|listing| listing.kind == Kind::Profile),
                    &catalog,
                    format.json,
                )
            }
            Self::Show(named) => {
                let entry = catalog.profiles.get(&named.name)?;
                let chain = catalog.chain_of(entry.parsed(), &mut catalog.settings.vetter());
                let plan = entry
                    .ensure_valid()
                    .and(chain.ensure_valid())
                    .and_then(|()| Plan::of_layers(&chain.layers, &catalog));
                let instruction = plan
                    .as_ref()
                    .map_or(&entry.parsed().agent, |plan| &plan.agent)
                    .instruction
                    .value
                    .clone();
                show(
                    entry,
                    &instruction,
                    Some(plan),
                    &catalog.profiles,
                    &catalog,
                    named.format.json,
                )
            }
            Self::Use { name } => choose(&name, library),
        }
    }
}

impl Bundle {
    pub(super) fn run(self, library: &Library) -> Result<Exit> {
        let (catalog, env) = (library.current(), &library.env);
        match self {
            Self::List(format) => list(
                catalog
                    .profiles
                    .listings()
                    .filter(|listing| listing.kind == Kind::Bundle),
                &catalog,
                format.json,
            ),
            Self::Use { name } => choose(&name, library),
            Self::Add { source } => {
                let (stored, place) = if GitSource::is_meant(&source) {
                    let git = GitSource::parse(&source, &Owner::User)?;
                    let fetch = async {
                        Ok(
                            sources::fetch(&git, library, &indicatif::MultiProgress::new())
                                .await
                                .inspect_err(output::error)
                                .map_or(Exit::Failure, |()| Exit::Success),
                        )
                    };
                    match super::block_on(|cancel| super::until(cancel, fetch))? {
                        Exit::Success => (
                            source.clone(),
                            git.fetched(env).map(|(path, _)| path).unwrap_or_default(),
                        ),
                        other => return Ok(other),
                    }
                } else {
                    let path = env.path(source.trim_start_matches("file://"), &env.cwd);
                    (path.display().to_string(), path)
                };
                let content = [
                    "bundle.md",
                    "bundle.yaml",
                    "agents",
                    "skills",
                    "profiles",
                    "bundles",
                    "behaviors",
                    "context",
                ];
                if !place.is_file() && !content.iter().any(|name| place.join(name).exists()) {
                    return Err(Error::new(format!("there is no bundle at {source}"))
                        .hint("give a folder that holds a bundle.md, or agents/ and skills/"));
                }
                let file = env.config().join("settings.yaml");
                let others = |known: &serde_json::Value| {
                    known.as_array().cloned().unwrap_or_else(|| {
                        known.as_str().map(|one| json!(one)).into_iter().collect()
                    })
                };
                set_key(&file, "bundles", |known| {
                    others(known)
                        .into_iter()
                        .filter(|each| *each != stored)
                        .chain([json!(stored)])
                        .collect()
                })?;
                output::note(format!("added {source} to {}", env.show(&file)));
                Ok(Exit::Success)
            }
        }
    }
}

fn choose(name: &str, library: &Library) -> Result<Exit> {
    let (catalog, env) = (library.current(), &library.env);
    let path = env.path(name, &env.cwd);
    // Under its name, a file keeps the owner of the folder in which it was found.
    let files = [
        path.clone(),
        path.join("bundle.md"),
        path.join("bundle.yaml"),
    ];
    let name = match catalog
        .profiles
        .usable()
        .find(|entry| files.iter().any(|file| *entry.origin.path == *file))
    {
        Some(entry)
            if catalog
                .profiles
                .find(name)
                .is_none_or(|named| named.is(entry)) =>
        {
            entry.name.clone()
        }
        _ if catalog.profiles.find(name).is_none() && path.exists() => env.show(&path),
        _ => name.to_owned(),
    };
    let chain = catalog.chain(
        &env.flag("--profile", &name),
        &mut catalog.settings.vetter(),
    );
    // What is only not fetched yet is fetched by the first run.
    chain
        .gaps
        .iter()
        .find(|gap| gap.is_error() || chain.sources.is_empty())
        .map_or(Ok(()), |gap| Err(Error::new(&gap.message).hint(&gap.hint)))?;
    let file = env.project.join(".greenroom/settings.local.yaml");
    set_key(&file, "profile", |_| json!(name))?;
    // The choice is the user's own, though it stands in a file of the project.
    let chosen = library.reload();
    let own = chosen.vetted.iter().filter(|each| {
        *each.item.origin.path == file
            && !each.trusted
            && each.item.text.ends_with(name.trim_start_matches('~'))
    });
    crate::settings::Trust::change(env, |trust| own.for_each(|each| trust.add(&each.item, env)))?;
    output::note(format!("the profile is now {name}, in {}", env.show(&file)));
    Ok(Exit::Success)
}
