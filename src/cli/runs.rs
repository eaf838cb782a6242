//! `runs`: the stored runs of this project.

use std::sync::Arc;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::arguments::Json;
use super::{Exit, output};
use crate::catalog::{Catalog, Library};
use crate::error::{Error, Result};
use crate::protocol::{Record, subject};
use crate::scenario::{as_scenario, replay};
use crate::session::{Engine, Summary, line};
use crate::store::journal::{self, Stored};
use crate::store::undo::{Fate, Step, steps};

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
        let catalog = &*library.current();
        let env = catalog.env();
        let read = |run: &Id| Stored::named(env, &run.id);
        let result = |stored: &Stored| {
            Summary::of(&stored.events).finish(&stored.header.run_id, &env.project)
        };
        match self {
            Self::List(Json { json: true }) => {
                let entry = |journal::Listed { header, standing }| json!({"runId": header.run_id, "agent": header.agent, "goal": header.goal, "startTime": format!("{:.3}", header.start_time), "status": standing.to_string()});
                return output::json(
                    &journal::list(env)
                        .into_iter()
                        .map(entry)
                        .collect::<Vec<_>>(),
                );
            }
            Self::List(_) => output::table(
                ["ID", "AGENT", "STATUS", "GOAL"],
                journal::list(env).into_iter().map(|run| {
                    [
                        run.header.run_id,
                        run.header.agent,
                        run.standing.to_string(),
                        run.header.goal,
                    ]
                }),
            ),
            Self::Show {
                run,
                format: Json { json: true },
            } => return output::json(&result(&read(&run)?)),
            Self::Show { run, .. } => {
                let result = result(&read(&run)?);
                let listed = journal::list(env)
                    .into_iter()
                    .find(|run| run.header.run_id == result.metadata.run_id);
                output::line(result.transcript.join("\n"));
                output::heading(&format!(
                    "\n{}, {}, {:.1} s",
                    listed.map_or(journal::Standing::Ended(result.status), |run| run.standing),
                    result.usage,
                    result.metadata.duration as f64 / 1e3
                ));
                result
                    .files_changed
                    .iter()
                    .for_each(|file| output::line(format!("changed {file}")));
            }
            Self::Export { run, format } => {
                let stored = read(&run)?;
                match format {
                    Format::Markdown => output::content(&markdown(&stored)),
                    Format::Scenario => {
                        let text = as_scenario(&stored.events, &stored.folder, catalog)?;
                        output::content(&text);
                        let engine = Engine::new(library.clone());
                        let fault = super::block_on(async |cancel| {
                            Ok(replay(&text, &engine, &cancel).await)
                        })?;
                        fault.iter().for_each(|fault| {
                            output::note(format!(
                                "warning: played once as it stands, it does not pass\n{fault}"
                            ))
                        });
                    }
                    Format::Json => {
                        let mut whole = json!(result(&stored));
                        whole["events"] = stored
                            .events
                            .iter()
                            .filter_map(crate::printed::event)
                            .collect();
                        output::json(&whole)?;
                    }
                }
            }
            Self::Undo(undo) => return restore(&read(&undo.run)?, undo.all, false, catalog),
            Self::Redo(undo) => return restore(&read(&undo.run)?, undo.all, true, catalog),
            Self::Delete(run) => journal::delete(&journal::find(env, &run.id)?)?,
        }
        Ok(Exit::Success)
    }
}

fn restore(stored: &Stored, all: bool, is_redo: bool, catalog: &Catalog) -> Result<Exit> {
    let (by_tools, whole) = (steps(&stored.events, false), steps(&stored.events, true));
    let mut failed = false;
    for step in if all || is_redo { &whole } else { &by_tools } {
        // A redo puts back whichever undo was made, so it needs no flag.
        let narrow = by_tools
            .iter()
            .find(|own| own.delta.path == step.delta.path)
            .cloned()
            .map(Step::reversed)
            .filter(|own| own.fate() == Fate::Ready);
        let step = if is_redo {
            narrow.unwrap_or_else(|| step.clone().reversed())
        } else {
            step.clone()
        };
        if is_redo && !step.by_tool && !all && step.fate() != Fate::Ready {
            continue;
        }
        let fate = step
            .undo(&stored.folder)
            .map_err(Error::io("restore", &step.delta.path))
            .inspect_err(output::error);
        failed |= !matches!(fate, Ok(Fate::Ready | Fate::AlreadyDone));
        let shown = catalog.env().show(&step.delta.path);
        match fate {
            Ok(Fate::Ready) if step.delta.before.is_none() => {
                output::line(format!("{shown}: removed"))
            }
            Ok(fate) => output::line(format!("{shown}: {fate}")),
            Err(_) => {}
        }
    }
    for other in whole.iter().filter(|step| {
        !all && !is_redo && by_tools.iter().all(|own| own.delta.path != step.delta.path)
    }) {
        output::line(format!(
            "{}: changed while commands ran; --all restores it too",
            catalog.env().show(&other.delta.path)
        ));
    }
    if whole.is_empty() {
        output::note("this run changed no file");
    }
    Ok(Exit::unless(failed))
}

fn markdown(stored: &Stored) -> String {
    let (summary, header) = (Summary::of(&stored.events), &stored.header);
    let fenced = |text: &str| {
        let fence = "`".repeat(
            text.split(|character| character != '`')
                .map(str::len)
                .max()
                .unwrap_or(0)
                .max(2)
                + 1,
        );
        format!("{fence}\n{}\n{fence}", text.trim_end())
    };
    let part = |event: &crate::protocol::Event| {
        let agent = summary.agent(event.session);
        Some(match event.record()? {
            Record::User {
                typed: Some(typed), ..
            } => format!("**To {agent}:**\n\n> {}", typed.replace('\n', "\n> ")),
            Record::Assistant(said) if !said.text.trim().is_empty() => {
                format!("**{agent}:**\n\n{}", said.text.trim())
            }
            Record::ToolCall {
                tool, arguments, ..
            } => {
                format!(
                    "{agent} calls {tool}:\n\n{}",
                    fenced(&subject(tool, arguments))
                )
            }
            Record::ToolResult(finished) => fenced(
                &finished
                    .diff
                    .clone()
                    .unwrap_or_else(|| finished.result.for_model()),
            ),
            other => format!("*{agent}: {}*", line(other)?),
        })
    };
    format!(
        "# {}: {}\n\nRun {}, {:.0}\n\n{}\n",
        header.agent,
        header.goal,
        header.run_id,
        header.start_time,
        stored
            .events
            .iter()
            .filter_map(part)
            .collect::<Vec<_>>()
            .join("\n\n")
    )
}
