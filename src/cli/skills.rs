//! `greenroom skills`.

use std::sync::Arc;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::check::Validate;
use super::definitions::{self, Content, New, Show};
use super::exit::Exit;
use super::output::{self, OutputFormat};
use super::runtime::{block_on, block_on_interruptible};
use super::sources;
use super::tune::Tune;
use crate::catalog::{Catalog, Library, Matcher};
use crate::definition::Kind;
use crate::error::Result;

/// The number of rows in the table of `skills match`. The JSON has all the matches.
const MAX_MATCH_ROWS: usize = 20;

#[derive(Subcommand)]
pub enum Skills {
    /// List every skill with its source
    List(OutputFormat),
    /// Show a skill with its files; when redirected, print its file
    Show(Show),
    /// Lint skills, and fail on warnings too
    Validate(Validate),
    /// Find skills by words in their name or description
    Search(Query),
    /// Rank skills for a request, and show which would be loaded
    Match(Query),
    /// List the folders that are searched, in order
    Dirs(OutputFormat),
    /// Create a skill from a template
    New(New),
    /// Propose a better description, and prove it on held-out queries
    Tune(Tune),
    /// Fetch git sources again
    Update,
}

#[derive(Args)]
pub struct Query {
    /// The words to look for
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    format: OutputFormat,
}

#[derive(Serialize)]
struct MatchJson<'a> {
    name: &'a str,
    score: f64,
    selected: bool,
}

impl Skills {
    pub fn run(self, library: &Arc<Library>) -> Result<Exit> {
        if self.needs_missing_sources(&library.current()) {
            let exit = block_on_interruptible(async {
                sources::wait_for_missing(library).await;
                Ok(Exit::Success)
            })?;
            if exit != Exit::Success {
                return Ok(exit);
            }
        }
        let catalog = library.current();
        match self {
            Self::List(format) => {
                let exit = definitions::list(catalog.skills.listings(), &catalog, format)?;
                definitions::count_unsearched(&catalog, Some(Kind::Skill));
                Ok(exit)
            }
            Self::Show(show) => {
                let entry = catalog.skills.get(&show.name)?;
                let body = match catalog.open_skill(entry) {
                    Ok((_, body)) => body.value,
                    // A broken skill is still shown, and its error is reported after that.
                    Err(_) => String::new(),
                };
                let content = Content::Skill {
                    skill: entry.parsed(),
                    body: &body,
                };
                show.run(entry, content, &catalog.skills, &catalog)
            }
            Self::Validate(validate) => validate.run(Kind::Skill, library),
            Self::Search(query) => search(&query, &catalog),
            Self::Match(query) => rank(&query, &catalog),
            Self::Dirs(format) => definitions::dirs(&catalog.skills, &catalog, format),
            Self::New(new) => new.run(Kind::Skill, library),
            Self::Tune(tune) => block_on(|cancel| tune.run(library.clone(), cancel)),
            Self::Update => block_on_interruptible(sources::update(library)),
        }
    }

    /// Returns whether a git source that was never fetched could change the command's answer.
    fn needs_missing_sources(&self, catalog: &Catalog) -> bool {
        let needs_all_skills = match self {
            Self::List(_) | Self::Search(_) | Self::Match(_) => true,
            Self::Show(show) => catalog.skills.find(&show.name).is_none(),
            _ => false,
        };
        needs_all_skills && !catalog.unfetched_sources().is_empty()
    }
}

fn search(query: &Query, catalog: &Catalog) -> Result<Exit> {
    let entries = Matcher::new(catalog.skills.usable()).search(&query.text.join(" "));
    let listings = entries.into_iter().map(|entry| &entry.listing);
    definitions::list(listings, catalog, query.format)
}

fn rank(query: &Query, catalog: &Catalog) -> Result<Exit> {
    let skills = catalog.skills.usable();
    let candidates = skills.filter(|skill| !skill.parsed().manual_only);
    let ranking = Matcher::new(candidates).rank(&query.text.join(" "));
    if query.format.json {
        let matches = ranking.iter().map(|ranked| MatchJson {
            name: &ranked.entry.name,
            score: ranked.score,
            selected: ranked.selected,
        });
        output::json(&matches.collect::<Vec<_>>())?;
    } else {
        let rows = ranking.iter().take(MAX_MATCH_ROWS).map(|ranked| {
            let loaded = if ranked.selected { "yes" } else { "" };
            [
                ranked.entry.name.clone(),
                format!("{:.2}", ranked.score),
                loaded.to_owned(),
                ranked.evidence(),
            ]
        });
        output::table(["NAME", "SCORE", "LOADED", "WORDS"], rows);
    }
    Ok(Exit::Success)
}
