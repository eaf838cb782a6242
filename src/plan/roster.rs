//! Who a session may delegate to. It is worked out against the catalog of the moment, so new agents count.

use std::collections::HashSet;

use super::Plan;
use crate::catalog::{Catalog, Entry};
use crate::definition::{Agent, Builtin, Roster, ToolName};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub enum Filter {
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Plan {
    pub fn roster<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Entry<Agent>> {
        let narrowest = self.filters.iter().rev().find_map(|filter| {
            if let Filter::Only(names) = filter {
                Some(names)
            } else {
                None
            }
        });
        let mut roster: Vec<_> = match narrowest {
            _ if !self.policy.tools.has(Builtin::Task) => Vec::new(),
            Some(names) => names
                .iter()
                .filter_map(|name| catalog.agents.find(name))
                .filter(|entry| entry.ensure_valid().is_ok())
                .collect(),
            None => catalog.agents.usable().collect(),
        };
        let may_call = self.may_call(catalog);
        roster.retain(|entry| may_call(entry));
        roster
    }

    /// The agent that the model means by `name`.
    pub fn callee<'c>(&self, name: &str, catalog: &'c Catalog) -> Result<&'c Entry<Agent>> {
        let roster = self.roster(catalog);
        let listed = catalog
            .agents
            .candidates(name)
            .into_iter()
            .find(|entry| roster.iter().any(|each| each.is(entry)));
        let is_narrowed = self
            .filters
            .iter()
            .any(|filter| matches!(filter, Filter::Only(_)));
        let entry = listed.filter(|_| is_narrowed).or(catalog.agents.find(name));
        if let Some(entry) = entry.filter(|entry| self.may_call(catalog)(entry)) {
            return entry.ensure_valid().map(|()| entry);
        }
        let words: Vec<_> = name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 2)
            .map(str::to_lowercase)
            .collect();
        let shared = |entry: &&Entry<Agent>| {
            words
                .iter()
                .filter(|word| {
                    format!("{} {}", entry.name, entry.description)
                        .to_lowercase()
                        .contains(*word)
                })
                .count()
        };
        let mut nearest = roster.clone();
        nearest.sort_by_cached_key(|entry| std::cmp::Reverse(shared(entry)));
        let lines: Vec<_> = nearest
            .iter()
            .take(10)
            .map(|entry| {
                format!(
                    "- {}: {}",
                    entry.name,
                    crate::text::one_line(&entry.description, 120)
                )
            })
            .collect();
        let spelling =
            crate::text::suggest(name, roster.iter().map(|entry| entry.name.as_str()), "");
        let cause = if entry.is_some() {
            format!("{} may not delegate to `{name}`", self.name())
        } else {
            format!("there is no agent named `{name}`")
        };
        Err(Error::new(cause).hint(
            format!(
                "{spelling} The nearest that it may call:\n{}",
                lines.join("\n")
            )
            .trim()
            .to_owned(),
        ))
    }

    pub(super) fn merge_roster(&mut self, parent: &Self, catalog: &Catalog) {
        let dialect = self.agent.dialect;
        if let Roster::Only(names) = &self.agent.roster {
            if let Some(profile) = self
                .heritage
                .profile
                .as_ref()
                .filter(|_| dialect.picks_from_profile())
            {
                self.filters.clone_from(&profile.filters);
            }
            self.filters.push(Filter::Only(
                names.iter().map(|name| name.value.clone()).collect(),
            ));
        }
        let is_nested = self.chain.len() > 1
            && parent.agent.dialect == dialect
            && !dialect.nests()
            && !catalog.settings.nested_delegation;
        let has_nobody = self
            .filters
            .iter()
            .any(|filter| matches!(filter, Filter::Only(names) if names.is_empty()));
        if is_nested || has_nobody || self.chain.len() > catalog.settings.limits.max_depth as usize
        {
            self.policy
                .tools
                .without
                .push(ToolName::Builtin(Builtin::Task));
        }
    }

    /// Names are looked up once, since a roster may hold a thousand.
    fn may_call<'c>(&self, catalog: &'c Catalog) -> impl Fn(&'c Entry<Agent>) -> bool + use<'c> {
        let id = |entry: &'c Entry<Agent>| (&*entry.origin.path, entry.name.as_str());
        let find = |name: &String| catalog.agents.find(name).map(id);
        let own = if let Roster::Only(names) = &self.agent.roster {
            &names[..]
        } else {
            &[]
        };
        let named: HashSet<_> = own.iter().filter_map(|name| find(&name.value)).collect();
        let resolve = |filter: &Filter| match filter {
            Filter::Only(names) => (true, names.iter().filter_map(find).collect()),
            Filter::Except(names) => (
                false,
                names
                    .iter()
                    .flat_map(|name| catalog.agents.candidates(name))
                    .map(id)
                    .collect(),
            ),
        };
        let filters: Vec<(bool, HashSet<_>)> = self.filters.iter().map(resolve).collect();
        move |entry| {
            !entry.parsed().disabled
                && (!entry.parsed().manual_only || named.contains(&id(entry)))
                && filters
                    .iter()
                    .all(|(wanted, listed)| listed.contains(&id(entry)) == *wanted)
        }
    }
}
