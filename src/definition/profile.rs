//! Profiles and bundles: the configuration that every root session starts from.
//!
//! A profile has all the keys of an agent. It can also extend other profiles, and is then one layer
//! in a list that `plan` folds into a single agent.

use std::sync::Arc;

use super::{Agent, Located};

/// A profile or a bundle: one layer of the root session's configuration.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profile {
    /// The keys that a profile has in common with an agent.
    pub agent: Agent,
    pub is_bundle: bool,
    /// The values of `extends` and `includes`, in the order in which they are folded.
    pub parents: Vec<Located<String>>,
    /// The parents that were skipped because a git source is not fetched. It is filled in when the
    /// profile becomes a layer.
    pub missing_parents: Vec<Located<String>>,
    pub exclusions: Vec<Exclusion>,
    /// The files that are added to the system prompt.
    pub context: Vec<Located<String>>,
    /// The agents that are defined in the profile's own file.
    pub inline_agents: Vec<Arc<Agent>>,
    /// More folders in which to look for agents.
    pub agent_dirs: Vec<Located<String>>,
}

/// Removes what earlier layers added: the items with these names or, with `None`, all of them.
#[derive(Debug, Clone, PartialEq)]
pub enum Exclusion {
    Tools(Option<Vec<String>>),
    Hooks(Option<Vec<String>>),
    Providers(Option<Vec<String>>),
    Agents(Option<Vec<String>>),
}
