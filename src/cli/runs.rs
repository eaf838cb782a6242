//! `runs`: the stored runs of this project.

use std::sync::Arc;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::arguments::Json;
use super::{Exit, output};
use crate::catalog::Library;
use crate::error::Result;
use crate::protocol::{Event, Record, subject};
use crate::scenario::{as_scenario, replay};
use crate::session::{Engine, RunResult, Summary, line};
use crate::settings::Environment;
use crate::store::Changes;
use crate::store::journal::{self, Stored};
use crate::store::undo::{Operation, Plan};
use crate::text::count;

#[derive(Subcommand)]
pub enum Runs {
    /// List the runs, the newest first
    List(Json),
    /// Show a run's transcript and result
    Show {
        #[command(flatten)]
        run: Id,
        #[command(flatten)]
        format: Json,
    },
    /// Print a run as a document or a scenario
    Export {
        #[command(flatten)]
        run: Id,
        /// What to print
        #[arg(long, default_value = "markdown")]
        format: Format,
    },
    /// Restore the files that a run's file tools wrote
    Undo(Undo),
    /// Put back what `undo` took away
    Redo(Undo),
    /// Delete a run, with what was kept for undo
    Delete(Id),
}

#[derive(Args)]
pub struct Id {
    /// The run's id, its start or end, or `last`
    id: String,
}

#[derive(Args)]
pub struct Undo {
    #[command(flatten)]
    run: Id,
    /// Also what changed while commands ran, which may be your own work
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Markdown,
    Json,
    Scenario,
}

impl Runs {
    pub(super) fn run(self, library: Arc<Library>) -> Result<Exit> {
        let env = &*library.env;
        match self {
            Self::List(format) => list(env, format.json),
            Self::Show { run, format } => show(env, &run.id, format.json),
            Self::Export { run, format } => export(&library, &run.id, format),
            Self::Undo(undo) if undo.all => restore(env, &undo.run.id, Operation::UndoAll),
            Self::Undo(undo) => restore(env, &undo.run.id, Operation::UndoFileTools),
            // A redo puts back whichever undo was made, so the flag makes no difference.
            Self::Redo(redo) => restore(env, &redo.run.id, Operation::Redo),
            Self::Delete(run) => journal::delete(env, &run.id).map(|()| Exit::Success),
        }
    }
}

fn list(env: &Environment, as_json: bool) -> Result<Exit> {
    let runs = journal::list(env).into_iter();
    if as_json {
        let entries = runs.map(|run| {
            json!({
                "runId": run.header.run_id,
                "agent": run.header.agent,
                "goal": run.header.goal,
                "startTime": format!("{:.3}", run.header.start_time),
                "status": run.standing.to_string(),
            })
        });
        return output::json(&entries.collect::<Vec<_>>());
    }
    let rows = runs.map(|run| {
        let status = run.standing.to_string();
        [run.header.run_id, run.header.agent, status, run.header.goal]
    });
    output::table(["ID", "AGENT", "STATUS", "GOAL"], rows);
    Ok(Exit::Success)
}

fn show(env: &Environment, id: &str, as_json: bool) -> Result<Exit> {
    let result = run_result(&Stored::named(env, id)?, env);
    if as_json {
        return output::json(&result);
    }
    let status = journal::list(env)
        .into_iter()
        .find(|run| run.header.run_id == result.metadata.run_id)
        .map_or(journal::Standing::Ended(result.status), |run| run.standing);
    let seconds = result.metadata.duration as f64 / 1e3;
    output::line(result.transcript.join("\n"));
    output::heading(&format!("\n{status}, {}, {seconds:.1} s", result.usage));
    for file in &result.files_changed {
        output::line(format!("changed {file}"));
    }
    Ok(Exit::Success)
}

fn export(library: &Arc<Library>, id: &str, format: Format) -> Result<Exit> {
    let stored = Stored::named(&library.env, id)?;
    match format {
        Format::Markdown => output::content(&markdown(&stored)),
        Format::Scenario => {
            let text = as_scenario(&stored.events, &stored.folder, &library.current())?;
            output::content(&text);
            let engine = Engine::new(library.clone());
            let fault = super::block_on(async |cancel| Ok(replay(&text, &engine, &cancel).await))?;
            if let Some(fault) = fault {
                output::note(format!(
                    "warning: played once as it stands, it does not pass\n{fault}"
                ));
            }
        }
        Format::Json => {
            let mut whole = json!(run_result(&stored, &library.env));
            whole["events"] = stored
                .events
                .iter()
                .filter_map(crate::json::event)
                .collect();
            output::json(&whole)?;
        }
    }
    Ok(Exit::Success)
}

fn run_result(stored: &Stored, env: &Environment) -> RunResult {
    Summary::of(&stored.events).finish(&stored.header.run_id, &env.project)
}

/// Undoes or redoes a run, prints a line for each path, and fails unless all of it was done.
fn restore(env: &Environment, id: &str, operation: Operation) -> Result<Exit> {
    let (_lock, stored) = journal::open_for_undo(env, &journal::find(env, id)?)?;
    let changes = Changes::of(&stored.events);
    let mut plan = Plan::new(&changes, operation, &stored.folder);
    plan.apply();

    let mut failed = false;
    for step in plan.steps() {
        let slash = if step.is_folder() { "/" } else { "" };
        output::line(format!("{}{slash}: {step}", env.show(step.path())));
        failed |= !step.is_complete();
    }
    if operation == Operation::UndoFileTools {
        for path in changes.by_commands_only() {
            output::line(format!(
                "{}: changed while commands ran; --all restores it too",
                env.show(path)
            ));
        }
    }
    if changes.unrecorded_turns() > 0 {
        output::note(format!(
            "warning: what commands changed in {} was not recorded, and cannot be undone",
            count(changes.unrecorded_turns(), "turn")
        ));
        failed |= operation == Operation::UndoAll;
    } else if changes.is_empty() {
        output::note("this run changed no file");
    }
    Ok(Exit::unless(failed))
}

fn markdown(stored: &Stored) -> String {
    let header = &stored.header;
    let summary = Summary::of(&stored.events);
    let parts: Vec<_> = stored
        .events
        .iter()
        .filter_map(|event| event_as_markdown(event, summary.agent(event.session)))
        .collect();
    format!(
        "# {}: {}\n\nRun {}, {:.0}\n\n{}\n",
        header.agent,
        header.goal,
        header.run_id,
        header.start_time,
        parts.join("\n\n")
    )
}

fn event_as_markdown(event: &Event, agent: &str) -> Option<String> {
    Some(match event.record()? {
        Record::User {
            typed: Some(typed), ..
        } => format!("**To {agent}:**\n\n> {}", typed.replace('\n', "\n> ")),
        Record::Assistant(message) if !message.text.trim().is_empty() => {
            format!("**{agent}:**\n\n{}", message.text.trim())
        }
        Record::ToolCall {
            tool, arguments, ..
        } => format!(
            "{agent} calls {tool}:\n\n{}",
            code_block(&subject(tool, arguments))
        ),
        Record::ToolResult(outcome) => match &outcome.diff {
            Some(diff) => code_block(diff),
            None => code_block(&outcome.result.for_model()),
        },
        other => format!("*{agent}: {}*", line(other)?),
    })
}

/// Puts text in a fence that is longer than any run of backticks in it.
fn code_block(text: &str) -> String {
    let backticks = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(backticks.unwrap_or(0).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
