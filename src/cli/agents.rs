//! `greenroom agents`.

use clap::Subcommand;

use super::check::Validate;
use super::definitions::{self, Content, New, Show};
use super::exit::Exit;
use super::output::OutputFormat;
use crate::catalog::Library;
use crate::definition::Kind;
use crate::error::Result;
use crate::plan::Plan;

#[derive(Subcommand)]
pub enum Agents {
    /// List every agent with its source
    List(OutputFormat),
    /// Show an agent with its merged configuration; when redirected, print its file
    Show(Show),
    /// Lint agents, and fail on warnings too
    Validate(Validate),
    /// List the folders that are searched, in order
    Dirs(OutputFormat),
    /// Create an agent from a template
    New(New),
}

impl Agents {
    pub fn run(self, library: &Library) -> Result<Exit> {
        let catalog = library.current();
        match self {
            Self::List(format) => {
                let exit = definitions::list(catalog.agents.listings(), &catalog, format)?;
                definitions::count_unsearched(&catalog, Some(Kind::Agent));
                Ok(exit)
            }
            Self::Show(show) => {
                let entry = catalog.agents.get(&show.name)?;
                let content = Content::Agent {
                    instruction: &entry.parsed().instruction.value,
                    plan: &entry.value().and_then(|agent| Plan::root(agent, &catalog)),
                };
                show.run(entry, content, &catalog.agents, &catalog)
            }
            Self::Validate(validate) => validate.run(Kind::Agent, library),
            Self::Dirs(format) => definitions::dirs(&catalog.agents, &catalog, format),
            Self::New(new) => new.run(Kind::Agent, library),
        }
    }
}
