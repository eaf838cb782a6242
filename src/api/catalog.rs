//! The definitions of a project.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tool::Adapter;
use super::{AgentSpec, Tool};
use crate::catalog::{Library, Listing, Matcher};
use crate::error::Result;
use crate::settings::{Environment, Flags};

/// The agents and skills that a project sees, found as the command line finds them.
///
/// ```no_run
/// let catalog = greenroom::Catalog::load(".")?;
/// for agent in catalog.agents() {
///     println!("{} ({})", agent.name, agent.source);
/// }
/// println!("{}", catalog.load_skill("commit-message")?);
/// # Ok::<(), greenroom::Error>(())
/// ```
pub struct Catalog {
    pub(super) library: Arc<Library>,
    pub(super) tools: Vec<Arc<dyn crate::tool::Tool>>,
}

/// An agent or a skill, and where it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// The name under which it is listed.
    pub name: String,
    /// What it says of itself.
    pub description: String,
    /// The kind of place that it was found in, such as `project` or `user`.
    pub source: String,
    /// Its file.
    pub path: PathBuf,
}

impl Catalog {
    /// Loads the project in this folder, with the user's own definitions, settings and stored trust. Nothing is run.
    ///
    /// # Errors
    /// If the folder cannot be opened. A bad definition is no error here.
    pub fn load(project: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            library: Library::open(Environment::read(Some(project.as_ref()), Flags::default())?),
            tools: Vec::new(),
        })
    }

    /// The agents that have their name and can run.
    pub fn agents(&self) -> Vec<Definition> {
        self.library
            .current()
            .agents
            .usable()
            .map(|entry| definition(entry))
            .collect()
    }

    /// The agent that a name means.
    ///
    /// # Errors
    /// If there is none, or if its file is broken.
    pub fn agent(&self, name: &str) -> Result<Definition> {
        self.library
            .current()
            .agents
            .get(name)
            .and_then(|entry| entry.ensure_valid().map(|()| definition(entry)))
    }

    /// The skills that have their name and can be loaded.
    pub fn skills(&self) -> Vec<Definition> {
        self.library
            .current()
            .skills
            .usable()
            .map(|entry| definition(entry))
            .collect()
    }

    /// The skill that a name means.
    ///
    /// # Errors
    /// If there is none, or if its file is broken.
    pub fn skill(&self, name: &str) -> Result<Definition> {
        self.library
            .current()
            .skills
            .get(name)
            .and_then(|entry| entry.ensure_valid().map(|()| definition(entry)))
    }

    /// The skills whose name or description fits the text, the best first.
    pub fn search_skills(&self, text: &str) -> Vec<Definition> {
        Matcher::new(self.library.current().skills.usable())
            .search(text)
            .into_iter()
            .map(|entry| definition(entry))
            .collect()
    }

    /// A skill's body as it is written. Its commands are not run.
    ///
    /// # Errors
    /// If there is no such skill, or if its file cannot be read.
    pub fn load_skill(&self, name: &str) -> Result<String> {
        let catalog = self.library.current();
        Ok(catalog.open_skill(catalog.skills.get(name)?)?.1.value)
    }

    /// Adds an agent, ahead of the user's and the project's of that name. It is trusted.
    ///
    /// # Errors
    /// If one of its rules cannot be read.
    pub fn add_agent(&mut self, agent: &AgentSpec) -> Result<()> {
        agent.build().map(|agent| self.library.define(agent))
    }

    /// Adds a tool. Agents that name it, and those that set no limit, are offered it. Its calls ask unless a rule allows them.
    pub fn add_tool(&mut self, tool: impl Tool + 'static) {
        self.tools.push(Arc::new(Adapter(Arc::new(tool))));
    }
}

fn definition(listing: &Listing) -> Definition {
    Definition {
        name: listing.name.clone(),
        description: listing.description.clone(),
        source: listing.source.to_string(),
        path: listing.origin.path.to_path_buf(),
    }
}
