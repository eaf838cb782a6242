//! The `new` subcommand, which creates an agent or a skill from a template.

use clap::Args;

use crate::catalog::Library;
use crate::catalog::author;
use crate::cli::exit::Exit;
use crate::cli::output;
use crate::definition::{Dialect, Kind};
use crate::dialect::Scope;
use crate::error::Result;

#[derive(Args)]
pub struct New {
    /// The name, in lower-case letters, digits and hyphens
    name: String,
    /// Write it in this tool's format and folder
    #[arg(long, default_value = "greenroom")]
    dialect: Dialect,
    /// Write it to your user folder instead of the project
    #[arg(long)]
    user: bool,
}

impl New {
    /// Creates the file, and prints its path.
    pub fn run(self, kind: Kind, library: &Library) -> Result<Exit> {
        let scope = if self.user {
            Scope::User
        } else {
            Scope::Project
        };
        let path = author::create(kind, &self.name, self.dialect, scope, &library.env)?;
        output::line(path.display());

        let catalog = library.reload();
        let mut listings = catalog.listings();
        if let Some(created) = listings.find(|listing| *listing.origin.path == path)
            && let Some(winner) = &created.shadowed_by
        {
            let winner = winner.display();
            output::warning(format!("{winner} has the same name, and takes precedence"));
        }
        Ok(Exit::Success)
    }
}
