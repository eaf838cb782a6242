//! The Overview tab, for each kind of row that can be selected in the library.
//!
//! Scenarios, stored runs and empty panes are written here. Definitions and groups have their own
//! modules.

mod definition;
mod group;
mod plugin;
mod skill;

use std::path::Path;

use jiff::tz::TimeZone;

pub use self::definition::write as write_definition;
pub use self::group::write as write_group;
use super::builder::PageBuilder;
use super::resolution::root_name;
use crate::error::{Error, Result};
use crate::run::Summary;
use crate::scenario::Scenario;
use crate::store::journal::StoredRun;
use crate::tui::request::StoredTrial;
use crate::tui::rich::paint::{HEADING, MUTED, PLAIN, WARNING};
use crate::tui::rich::{line, lines};
use crate::tui::scenarios::verdict;
use crate::tui::subject::Pane;
use crate::tui::view_picker;

const MAX_GOAL_LINES: usize = 20;

/// Writes a scenario's agent and goal, and its last result if it has been run.
pub fn write_scenario(
    page: &mut PageBuilder,
    path: &Path,
    result: Option<&StoredTrial>,
) -> Result<()> {
    let env = page.catalog().env();
    let scenario = Scenario::read(path, env).map_err(|error| Error::from(&error))?;
    page.push(line(&scenario.name, HEADING));
    page.blank_line();
    match &scenario.agent {
        Some(agent) => page.field("agent", &agent.value),
        None => page.field("agent", "the active profile"),
    }
    page.field("goal", scenario.goal());

    page.section("Last result", "");
    match result {
        Some(result) => {
            if !result.changed.is_empty() {
                let changed = result.changed.join(", ");
                page.push(line(format!("~ stale: {changed} changed since"), WARNING));
            }
            // Beside a host's view, a result from the own loop must not pass for the host's.
            if result.host.is_some() {
                page.field("ran in", view_picker::title(result.host));
            } else if page.catalog().env().flags.host.is_some() {
                page.field("ran in", "greenroom's own loop");
            }
            let (text, paint) = verdict(&result.trial, result.is_scripted);
            page.extend(lines(&text, paint));
        }
        None => page.push(line("It has not been run here yet.", MUTED)),
    }
    let caveat = "With a scripted model, a scenario tests tools, rules, hooks and delegation, not \
                  the quality of a prompt. `greenroom test --live` runs it on a real model.";
    page.blank_line();
    page.push(line(caveat, MUTED));
    Ok(())
}

/// Writes the summary and the final answer of a stored run.
pub fn write_run(page: &mut PageBuilder, id: &str) -> Result<()> {
    let env = page.catalog().env();
    let stored = StoredRun::find(env, id)?;
    let run = Summary::of(&stored.events).finish(id, &env.project);
    page.push(line(&run.metadata.subagent_name, HEADING));
    let goal = lines(&run.metadata.goal, PLAIN);
    page.extend(goal.into_iter().take(MAX_GOAL_LINES));
    page.blank_line();

    page.field("run", id);
    let started = TimeZone::system().to_datetime(stored.header.start_time);
    let started = started.strftime("%a %b %d %Y, %H:%M:%S");
    page.field("started", started.to_string());
    match &run.error {
        Some(error) => page.field("status", format!("{}: {error}", run.status)),
        None => page.field("status", run.status.to_string()),
    }
    if let Some(host) = stored.root().and_then(|root| root.host) {
        page.field("ran in", view_picker::title(Some(host)));
    }
    if run.metadata.scripted {
        page.field("model", "scripted");
    }
    let seconds = run.metadata.duration as f64 / 1000.0;
    page.field("time", format!("{seconds:.1} s"));
    if run.usage.tokens() > 0 {
        page.field("usage", run.usage.to_string());
    }
    page.list("changed", &run.files_changed);
    let denials = run.denied.iter();
    let denials = denials.map(|denial| format!("{}'s {}", denial.agent, denial.tool));
    page.list("denied", denials);

    page.section("Answer", "");
    page.markdown(&run.summary, &env.project, Some(&env.project));
    Ok(())
}

/// Explains what an empty pane would list, and which folders are searched for it.
pub fn write_empty_pane(page: &mut PageBuilder, pane: Pane) {
    let explanation = match pane {
        Pane::Agents => "Agents are loaded from these places.",
        Pane::Skills => "Skills are loaded from these places.",
        Pane::Prompts => {
            "Commands, prompt files, instruction files and profiles are loaded from these places."
        }
        Pane::Tests => {
            "A scenario is a *.scenario.yaml in .greenroom/scenarios, or beside the agent or \
             skill that it tests. A skill's evals are in the folder `evals` beside its SKILL.md."
        }
        Pane::Runs => "This project's runs are saved. Here you can open, resume and undo them.",
    };
    page.push(line(explanation, PLAIN));
    page.blank_line();

    let catalog = page.catalog();
    let root_lists = match pane {
        Pane::Agents => vec![&catalog.agents.roots],
        Pane::Skills => vec![&catalog.skills.roots],
        Pane::Prompts => vec![
            &catalog.prompts.roots,
            &catalog.instructions.roots,
            &catalog.profiles.roots,
        ],
        Pane::Tests | Pane::Runs => Vec::new(),
    };
    for root in root_lists.into_iter().flatten() {
        page.push(line(root_name(page, root), MUTED).indented(2));
    }
}
