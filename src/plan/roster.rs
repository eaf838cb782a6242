//! Works out the roster: the agents that a session may delegate to.
//!
//! A plan holds only filters, which are lists of names, and an agent must pass all of them. They
//! are applied to the catalog at the time of each call, so an agent written during a run counts.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use super::{Note, Plan};
use crate::catalog::{Catalog, Entry};
use crate::definition::{Agent, Builtin, Roster, ToolName};
use crate::dialect::DialectSpec;
use crate::error::{Error, Result};
use crate::text;

/// How many agents are offered to a model that named one it cannot call.
const MAX_SUGGESTIONS: usize = 10;

/// One limit on delegation, set by the session's agent or by one above it.
#[derive(Debug, Clone)]
pub enum Filter {
    Only(Vec<String>),
    Except(Vec<String>),
}

/// Adds the agent's own filter to `plan`, and removes the `task` tool if it can call nobody.
pub fn merge(plan: &mut Plan, parent: &Plan, catalog: &Catalog) {
    let dialect = plan.agent.dialect;
    let inheritance = &DialectSpec::of(dialect).inheritance;
    if let Roster::Only(names) = &plan.agent.roster {
        if inheritance.roster_from_profile
            && let Some(profile) = &plan.inherited.profile
        {
            plan.filters.clone_from(&profile.filters);
        }
        let names = names.iter().map(|name| name.value.clone()).collect();
        plan.filters.push(Filter::Only(names));
    }

    let settings = &catalog.settings;
    let is_nested = plan.chain.len() > 1 && parent.agent.dialect == dialect;
    let forbids_nesting =
        is_nested && !inheritance.nested_delegation && !settings.nested_delegation;
    let is_too_deep = plan.chain.len() > settings.limits.max_depth as usize;
    if forbids_nesting || is_too_deep {
        remove_task_tool(plan);
    } else if plan.policy.tools.has(Builtin::Task) && !has_callee(plan, catalog) {
        remove_task_tool(plan);
        if matches!(&plan.agent.roster, Roster::Only(names) if !names.is_empty()) {
            let name = plan.name();
            let note = format!("{name} has no `task` tool: no agent that it lists is available");
            plan.notes.push(Note::Unavailable(note));
        }
    }
}

fn remove_task_tool(plan: &mut Plan) {
    let task = ToolName::Builtin(Builtin::Task);
    plan.policy.tools.excluded.push(task);
}

/// Returns whether the filters leave an agent to call. The session's own counts only if it names
/// itself.
fn has_callee(plan: &Plan, catalog: &Catalog) -> bool {
    let access = Access::new(plan, catalog);
    catalog.agents.entries.iter().any(|entry| {
        let is_offered = if access.allowlists.is_empty() {
            entry.is_usable()
        } else {
            entry.ensure_valid().is_ok()
        };
        let is_own = entry.origin == plan.agent.origin && entry.parsed().name == plan.name();
        is_offered && access.allows(entry) && (!is_own || access.named.contains(&id(entry)))
    })
}

/// Returns the agents that `plan` may delegate to, in the order of its innermost list if any.
pub fn list<'c>(plan: &Plan, catalog: &'c Catalog) -> Vec<&'c Entry<Agent>> {
    if !plan.policy.tools.has(Builtin::Task) {
        return Vec::new();
    }
    let mut roster: Vec<_> = match allowlists(plan).last() {
        Some(names) => names
            .iter()
            .filter_map(|name| catalog.agents.find(name))
            .filter(|entry| entry.ensure_valid().is_ok())
            .collect(),
        None => catalog
            .agents
            .usable()
            .filter(|entry| entry.is_listed())
            .collect(),
    };
    let access = Access::new(plan, catalog);
    roster.retain(|entry| access.allows(entry));
    roster
}

/// Returns the agent that the model means by `name`, or an error that offers it others.
pub fn resolve<'c>(plan: &Plan, name: &str, catalog: &'c Catalog) -> Result<&'c Entry<Agent>> {
    let roster = list(plan, catalog);
    let mut entry = catalog.agents.find(name);
    // A list can select a shadowed agent, as in `reviewer@claude`. Its plain name then means it.
    if allowlists(plan).next().is_some() {
        let mut candidates = catalog.agents.candidates(name).into_iter();
        let listed =
            candidates.find(|candidate| roster.iter().any(|agent| agent.is_same_as(candidate)));
        entry = listed.or(entry);
    }

    let message = match entry {
        Some(entry) if Access::new(plan, catalog).allows(entry) => {
            entry.ensure_valid()?;
            return Ok(entry);
        }
        Some(_) => format!("{} may not delegate to `{name}`", plan.name()),
        None => format!("there is no agent named `{name}`"),
    };
    Err(Error::new(message).hint(suggestions(name, roster)))
}

/// Returns the names of each [`Filter::Only`], the outermost first.
fn allowlists(plan: &Plan) -> impl Iterator<Item = &Vec<String>> {
    plan.filters.iter().filter_map(|filter| match filter {
        Filter::Only(names) => Some(names),
        Filter::Except(_) => None,
    })
}

/// Returns a hint that lists the agents of `roster` that share the most words with `name`.
fn suggestions(name: &str, mut roster: Vec<&Entry<Agent>>) -> String {
    let spelling = text::suggest(name, roster.iter().map(|entry| entry.name.as_str()), "");
    let words: Vec<_> = name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 2)
        .map(str::to_lowercase)
        .collect();
    roster.sort_by_cached_key(|entry| {
        let about = format!("{} {}", entry.name, entry.description).to_lowercase();
        Reverse(words.iter().filter(|word| about.contains(*word)).count())
    });

    let mut hint = format!("{spelling} The closest agents that it may call:");
    for entry in roster.iter().take(MAX_SUGGESTIONS) {
        let description = text::one_line(&entry.description, 120);
        hint.push_str(&format!("\n- {}: {description}", entry.name));
    }
    hint.trim().to_owned()
}

/// Identifies an agent by its file and its name.
type AgentId<'c> = (&'c Path, &'c str);

fn id(entry: &Entry<Agent>) -> AgentId<'_> {
    (&entry.origin.path, &entry.name)
}

/// A plan's filters with their names looked up once, since a roster may hold a thousand agents.
#[derive(Default)]
struct Access<'c> {
    /// An agent must be in every one of these.
    allowlists: Vec<HashSet<AgentId<'c>>>,
    excluded: HashSet<AgentId<'c>>,
    /// The agents in the session's own list, which it may call even if they are manual-only.
    named: HashSet<AgentId<'c>>,
}

impl<'c> Access<'c> {
    fn new(plan: &Plan, catalog: &'c Catalog) -> Self {
        let find = |name: &str| catalog.agents.find(name).map(id);
        let mut access = Self::default();
        if let Roster::Only(names) = &plan.agent.roster {
            access.named = names.iter().filter_map(|name| find(&name.value)).collect();
        }
        for filter in &plan.filters {
            match filter {
                Filter::Only(names) => {
                    let allowed = names.iter().filter_map(|name| find(name)).collect();
                    access.allowlists.push(allowed);
                }
                Filter::Except(names) => {
                    let excluded = names
                        .iter()
                        .flat_map(|name| catalog.agents.candidates(name));
                    access.excluded.extend(excluded.map(id));
                }
            }
        }
        access
    }

    fn allows(&self, entry: &'c Entry<Agent>) -> bool {
        let agent = entry.parsed();
        let id = id(entry);
        !agent.disabled
            && (!agent.manual_only || self.named.contains(&id))
            && !self.excluded.contains(&id)
            && self.allowlists.iter().all(|allowed| allowed.contains(&id))
    }
}
