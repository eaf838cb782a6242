//! `greenroom results`: lists, shows and deletes the stored results of `eval` and `test`.

use std::collections::BTreeSet;

use clap::{Args, Subcommand};
use serde::Serialize;

use super::exit::Exit;
use super::output::{self, OutputFormat};
use super::report::Report;
use crate::environment::Environment;
use crate::error::Result;
use crate::eval::{Kind, ResultStore, SuiteResult};
use crate::text::pluralize;

#[derive(Subcommand)]
pub enum Results {
    /// List the results, newest first
    List(OutputFormat),
    /// Show a result's report, and whether it is stale
    Show {
        #[command(flatten)]
        result: ResultId,
        #[command(flatten)]
        format: OutputFormat,
    },
    /// Delete a result, with the runs of its trials
    Delete(ResultId),
}

#[derive(Args)]
pub struct ResultId {
    /// The result's id, a prefix or suffix of it, or `last`
    id: String,
}

#[derive(Serialize)]
struct ListedJson {
    id: String,
    time: jiff::Timestamp,
    scripted: bool,
    stale: bool,
    skills: BTreeSet<String>,
    scenarios: usize,
    #[serde(skip)]
    counts: String,
}

impl Results {
    pub fn run(self, env: &Environment) -> Result<Exit> {
        let store = ResultStore::of_project(env);
        match self {
            Self::List(format) => list(&store, env, format)?,
            Self::Show { result, format } => show(&store.find(&result.id)?, env, format)?,
            Self::Delete(result) => store.delete(&result.id)?,
        }
        Ok(Exit::Success)
    }
}

fn list(store: &ResultStore, env: &Environment, format: OutputFormat) -> Result<()> {
    let mut listed = Vec::new();
    for result in store.all() {
        match result {
            Ok(result) => listed.push(ListedJson::new(&result, env)),
            Err(error) => output::warning(error.message_with_hint()),
        }
    }
    if format.json {
        return output::json(&listed);
    }
    let rows = listed.into_iter().map(|result| {
        let mut tested = Vec::from_iter(result.skills);
        if result.scenarios > 0 {
            tested.push(pluralize(result.scenarios, "scenario"));
        }
        let model = if result.scripted { "scripted" } else { "live" };
        let state = if result.stale { "stale" } else { "current" };
        [
            result.id,
            model.to_owned(),
            state.to_owned(),
            result.counts,
            tested.join(", "),
        ]
    });
    output::table(["ID", "MODEL", "STATE", "OUTCOME", "TESTED"], rows);
    Ok(())
}

fn show(result: &SuiteResult, env: &Environment, format: OutputFormat) -> Result<()> {
    let changed = Vec::from_iter(result.changed_files(env));
    let stale_note = format!(
        "This result is stale. Changed since: {}",
        changed.join(", ")
    );
    if format.json {
        output::json(&result.as_json())?;
    } else {
        Report::new(result).print();
    }
    match (changed.is_empty(), format.json) {
        (true, _) => {}
        (false, true) => output::note(stale_note),
        (false, false) => output::line(stale_note),
    }
    Ok(())
}

impl ListedJson {
    fn new(result: &SuiteResult, env: &Environment) -> Self {
        let cases = result.cases.iter();
        Self {
            id: result.id.clone(),
            time: result.time,
            scripted: result.scripted,
            stale: !result.changed_files(env).is_empty(),
            skills: cases
                .clone()
                .filter_map(|case| case.skill.clone())
                .collect(),
            scenarios: cases.filter(|case| case.kind == Kind::Scenario).count(),
            counts: Report::new(result).counts(),
        }
    }
}
