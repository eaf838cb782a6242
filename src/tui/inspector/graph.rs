//! The Graph tab: whom an agent may delegate and hand off to, and who may call it.

use super::page::{Link, Maker};
use crate::catalog::Listing;
use crate::definition::{Agent, Builtin, Located, Roster};
use crate::error::Result;
use crate::plan::Plan;
use crate::text::{count, one_line};
use crate::tui::library::Subject;
use crate::tui::rich::paint::*;
use crate::tui::rich::{Line, line, span};

fn named(agent: &Agent) -> &[Located<String>] {
    if let Roster::Only(names) = &agent.roster {
        names
    } else {
        &[]
    }
}

impl Maker<'_> {
    pub fn graph(&mut self, listing: &Listing) -> Result<()> {
        let (plan, catalog) = (self.plan(listing)?, self.catalog);
        self.section("May delegate to", "");
        let before = self.page.lines.len();
        self.callees(&plan, "", &mut Vec::new());
        let reason = if plan.policy.tools.has(Builtin::Task) {
            "nobody"
        } else {
            "nobody: it does not have the tool task"
        };
        self.add((self.page.lines.len() == before).then(|| line(reason, MUTED)));

        if !plan.agent.handoffs.is_empty() {
            self.section("Hands off to", "");
        }
        for handoff in &plan.agent.handoffs {
            self.node(
                "→ ",
                &handoff.agent.value,
                catalog
                    .agents
                    .find(&handoff.agent.value)
                    .map(|entry| &entry.listing),
                &handoff.label,
            );
        }

        self.section("Called by", "");
        let means_it = |name: &Located<String>| {
            catalog
                .agents
                .candidates(&name.value)
                .first()
                .is_some_and(|entry| entry.is(listing))
        };
        let mut others = 0;
        for caller in catalog.agents.usable().filter(|caller| !caller.is(listing)) {
            let may_call = || {
                Plan::root(caller.parsed(), catalog).is_ok_and(|plan| {
                    plan.policy.tools.has(Builtin::Task)
                        && plan.roster(catalog).iter().any(|entry| entry.is(listing))
                })
            };
            if caller
                .parsed()
                .handoffs
                .iter()
                .any(|handoff| means_it(&handoff.agent))
            {
                self.node("← ", &caller.name, Some(caller), "hands off to it");
            }
            match named(caller.parsed()) {
                [] => others += usize::from(may_call()),
                _ if may_call() => {
                    self.node("← ", &caller.name, Some(caller), "names it in `agents`")
                }
                _ => {}
            }
        }
        for prompt in catalog
            .prompts
            .usable()
            .filter(|prompt| prompt.parsed().agent.iter().any(means_it))
        {
            self.node(
                "← ",
                &format!("/{}", prompt.name),
                Some(prompt),
                "runs as it",
            );
        }
        for skill in catalog
            .skills
            .usable()
            .filter(|skill| skill.parsed().agent.iter().any(means_it))
        {
            self.node(
                "← ",
                &format!("/{}", skill.name),
                Some(skill),
                "forks as it",
            );
        }
        self.add([line(
            format!("{} may call it without naming it.", count(others, "agent")),
            MUTED,
        )]);
        Ok(())
    }

    /// An agent that picks its own callees is unfolded, the first time that it is met.
    fn callees(&mut self, plan: &Plan, stem: &str, unfolded: &mut Vec<String>) {
        let catalog = self.catalog;
        let roster = if plan.policy.tools.has(Builtin::Task) {
            plan.roster(catalog)
        } else {
            Vec::new()
        };
        let dangling = named(&plan.agent).iter().filter(|name| {
            catalog.agents.candidates(&name.value).is_empty() && !name.value.contains('*')
        });
        let nodes: Vec<_> = roster
            .into_iter()
            .map(|entry| (&entry.name, Some(entry)))
            .chain(dangling.map(|name| (&name.value, None)))
            .collect();
        for (at, (name, entry)) in nodes.iter().enumerate() {
            let (branch, below) = if at + 1 == nodes.len() {
                ("└ ", "  ")
            } else {
                ("├ ", "│ ")
            };
            let about = entry
                .map(|entry| one_line(&entry.description, 200))
                .unwrap_or_default();
            self.node(
                &format!("{stem}{branch}"),
                name,
                entry.map(|entry| &entry.listing),
                &about,
            );
            let picks =
                entry.filter(|entry| !named(entry.parsed()).is_empty() && !unfolded.contains(name));
            if let Some(child) = picks.and_then(|entry| plan.child(entry.parsed(), catalog).ok()) {
                unfolded.push((*name).clone());
                self.callees(&child, &format!("{stem}{below}"), unfolded);
            }
        }
    }

    fn node(&mut self, lead: &str, name: &str, listing: Option<&Listing>, note: &str) {
        match listing {
            Some(listing) => {
                let said = Line::clipped(vec![span(name, LINK), span(format!("  {note}"), MUTED)])
                    .after(span(lead, MUTED));
                self.link(
                    said,
                    name.to_owned(),
                    Link::Definition(Subject::of(listing)),
                );
            }
            None => self
                .add([line(format!("{name}  ✗ there is no such agent"), ERROR)
                    .after(span(lead, MUTED))]),
        }
    }
}
