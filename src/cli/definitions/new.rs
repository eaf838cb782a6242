//! The `new` subcommand, which creates an agent or a skill from a template.

use clap::Args;

use crate::catalog::author::{self, Destination};
use crate::catalog::{Catalog, Library};
use crate::cli::exit::Exit;
use crate::cli::output;
use crate::definition::{Dialect, Kind, Owner};
use crate::dialect::{PLUGINS, Scope};
use crate::error::Result;
use crate::host::project_plugins;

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
        let path = author::create(kind, &self.name, &self.destination(&library.current())?)?;
        output::line(path.display());

        let catalog = library.reload();
        let mut listings = catalog.listings();
        if let Some(created) = listings.find(|listing| *listing.origin.path == path)
            && let Some(winner) = &created.shadowed_by
        {
            let winner = winner.display();
            output::warning(format!("{winner} has the same name, and takes precedence"));
        }
        if let Some(plugin) = project_plugins(&catalog).find(|it| it.dir == library.env.project)
            && !self.user
            && !plugin.contains(&path)
        {
            let name = &plugin.name;
            output::note(format!(
                "note: that is outside the plugin; `--plugin {name}` creates it inside"
            ));
        }
        Ok(Exit::Success)
    }

    /// Returns the plugin that `--plugin` names, unless the other flags ask for a tool's folder.
    fn destination(&self, catalog: &Catalog) -> Result<Destination> {
        let env = catalog.env();
        if self.user {
            return Ok(Destination::of_tool(self.dialect, Scope::User, env));
        }
        let fits_plugin = [Dialect::Greenroom, PLUGINS.dialect].contains(&self.dialect);
        if fits_plugin && let Some(name) = &env.flags.plugin {
            let plugin = catalog.plugins.get(name)?;
            if plugin.origin.owner == Owner::Project {
                return Ok(Destination::in_plugin(plugin.parsed()));
            }
        }
        Ok(Destination::of_tool(self.dialect, Scope::Project, env))
    }
}
