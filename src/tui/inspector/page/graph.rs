//! The Graph tab: the agents that an agent may delegate or hand off to, and what may call it.

use super::builder::{Link, PageBuilder, root_plan};
use crate::catalog::{Catalog, Listing};
use crate::definition::{Agent, Builtin, Located, Roster};
use crate::error::Result;
use crate::plan::Plan;
use crate::text::{one_line, pluralize};
use crate::tui::rich::paint::{ERROR, LINK, MUTED};
use crate::tui::rich::{Line, line, span};
use crate::tui::subject::Subject;

const MAX_DESCRIPTION_LENGTH: usize = 200;

pub fn write(page: &mut PageBuilder, listing: &Listing) -> Result<()> {
    let plan = root_plan(listing, page.catalog())?;
    page.section("May delegate to", "");
    let delegate_count = write_delegates(page, &plan, "", &mut Vec::new());
    if delegate_count == 0 {
        let text = if can_delegate(&plan) {
            "nobody"
        } else {
            "nobody: it does not have the task tool"
        };
        page.push(line(text, MUTED));
    }
    write_handoffs(page, &plan.agent);
    write_callers(page, listing);
    Ok(())
}

/// Writes the agents that `plan` may delegate to as a tree, and returns how many there are at
/// this level. Names that match no agent are included, as errors.
///
/// An agent that lists delegates of its own is expanded the first time that it appears, and is
/// then added to `expanded`. `indent` is the part of the tree that is left of this level.
fn write_delegates(
    page: &mut PageBuilder,
    plan: &Plan,
    indent: &str,
    expanded: &mut Vec<String>,
) -> usize {
    let catalog = page.catalog();
    let mut nodes = Vec::new();
    if can_delegate(plan) {
        for entry in plan.roster(catalog) {
            nodes.push((&entry.name, Some(entry)));
        }
    }
    for name in listed_delegates(&plan.agent) {
        let is_pattern = name.value.contains('*');
        if !is_pattern && catalog.agents.candidates(&name.value).is_empty() {
            nodes.push((&name.value, None));
        }
    }

    for (index, &(name, entry)) in nodes.iter().enumerate() {
        let is_last = index + 1 == nodes.len();
        let prefix = format!("{indent}{}", if is_last { "└ " } else { "├ " });
        let Some(entry) = entry else {
            write_missing_agent(page, &prefix, name);
            continue;
        };
        let description = one_line(&entry.description, MAX_DESCRIPTION_LENGTH);
        write_node(page, &prefix, name, entry, &description);

        if listed_delegates(entry.parsed()).is_empty() || expanded.contains(name) {
            continue;
        }
        if let Ok(child_plan) = plan.child(entry.parsed(), catalog) {
            expanded.push(name.clone());
            let child_indent = format!("{indent}{}", if is_last { "  " } else { "│ " });
            write_delegates(page, &child_plan, &child_indent, expanded);
        }
    }
    nodes.len()
}

fn write_handoffs(page: &mut PageBuilder, agent: &Agent) {
    if agent.handoffs.is_empty() {
        return;
    }
    page.section("Hands off to", "");
    for handoff in &agent.handoffs {
        let name = &handoff.agent.value;
        match page.catalog().agents.find(name) {
            Some(target) => write_node(page, "→ ", name, target, &handoff.label),
            None => write_missing_agent(page, "→ ", name),
        }
    }
}

/// Lists the agents, prompt files and skills that name `target`. Agents that may delegate to it
/// without naming it are only counted.
fn write_callers(page: &mut PageBuilder, target: &Listing) {
    let catalog = page.catalog();
    let is_target = |name: &Located<String>| {
        let candidates = catalog.agents.candidates(&name.value);
        candidates
            .first()
            .is_some_and(|entry| entry.is_same_as(target))
    };
    page.section("Called by", "");

    let mut implicit_callers = 0;
    for caller in catalog.agents.usable() {
        if caller.is_same_as(target) {
            continue;
        }
        let agent = caller.parsed();
        if agent
            .handoffs
            .iter()
            .any(|handoff| is_target(&handoff.agent))
        {
            write_node(page, "← ", &caller.name, caller, "hands off to it");
        }
        let may_delegate =
            Plan::root(agent, catalog).is_ok_and(|plan| can_delegate_to(&plan, target, catalog));
        if !may_delegate {
            continue;
        }
        if listed_delegates(agent).is_empty() {
            implicit_callers += 1;
        } else {
            write_node(page, "← ", &caller.name, caller, "lists it in `agents`");
        }
    }
    for prompt in catalog.prompts.usable() {
        if prompt.parsed().agent.iter().any(is_target) {
            let command = format!("/{}", prompt.name);
            write_node(page, "← ", &command, prompt, "runs as this agent");
        }
    }
    for skill in catalog.skills.usable() {
        if skill.parsed().agent.iter().any(is_target) {
            let command = format!("/{}", skill.name);
            write_node(page, "← ", &command, skill, "forks as this agent");
        }
    }
    let agents = pluralize(implicit_callers, "agent");
    page.push(line(
        format!("{agents} may call it without naming it."),
        MUTED,
    ));
}

/// Writes one row of the graph, as a link to the definition `target`.
fn write_node(page: &mut PageBuilder, prefix: &str, name: &str, target: &Listing, note: &str) {
    let line = Line::clipped(vec![span(name, LINK), span(format!("  {note}"), MUTED)]);
    let link = Link::Definition(Subject::of(target));
    page.link(line.with_prefix(span(prefix, MUTED)), name.to_owned(), link);
}

fn write_missing_agent(page: &mut PageBuilder, prefix: &str, name: &str) {
    let line = line(format!("{name}  ✗ there is no such agent"), ERROR);
    page.push(line.with_prefix(span(prefix, MUTED)));
}

fn can_delegate(plan: &Plan) -> bool {
    plan.policy.tools.has(Builtin::Task)
}

fn can_delegate_to(plan: &Plan, target: &Listing, catalog: &Catalog) -> bool {
    can_delegate(plan)
        && plan
            .roster(catalog)
            .iter()
            .any(|entry| entry.is_same_as(target))
}

/// Returns the names in an agent's `agents` key, if that key is a list.
fn listed_delegates(agent: &Agent) -> &[Located<String>] {
    match &agent.roster {
        Roster::Only(names) => names,
        _ => &[],
    }
}
