//! `greenroom test`: finds scenarios and runs them, once or after every change.
//!
//! `report` prints the results for people, and `junit` writes them for CI.

mod junit;
mod report;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, value_parser};
use report::{Report, Row};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use super::output;
use crate::agent::Engine;
use crate::catalog::{Library, Watcher, is_scenario};
use crate::definition::normalize;
use crate::disk;
use crate::error::{Error, Result};
use crate::scenario::Suite;

const MAX_FILES_PER_FOLDER: usize = 1_000_000;

#[derive(Args)]
pub struct Test {
    /// Scenario files or folders; by default, all those of the project
    paths: Vec<PathBuf>,
    /// Use real models, and ignore the scripts
    #[arg(long)]
    live: bool,
    /// Run each scenario N times
    #[arg(long, default_value = "1", value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// Also run with the definitions of this git revision
    #[arg(long, value_name = "REV")]
    against: Option<String>,
    /// Run N scenarios at once
    #[arg(long, default_value = "4", value_name = "N")]
    jobs: NonZeroUsize,
    /// Split the scenarios into N shards, and run only shard I, counted from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// Run again whenever a definition or a scenario changes
    #[arg(long)]
    watch: bool,
    /// Fail a scenario whose prompt has changed since it was saved
    #[arg(long)]
    fail_on_stale: bool,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// One of `count` equal parts of the scenarios. `number` is from 1 to `count`.
#[derive(Clone, Copy)]
struct Shard {
    number: usize,
    count: usize,
}

impl Test {
    /// `models` are the values of the global `--model`.
    pub async fn run(
        self,
        library: Arc<Library>,
        models: Vec<String>,
        cancel: CancellationToken,
    ) -> Result<Exit> {
        if !self.live && !models.is_empty() {
            output::warning("--model has no effect without --live; the scripts are used");
        }
        let engine = Engine::new(library);
        if self.watch {
            self.watch(&engine, &models, &cancel).await
        } else {
            self.run_once(&engine, &models, &cancel).await
        }
    }

    async fn watch(
        &self,
        engine: &Engine,
        models: &[String],
        cancel: &CancellationToken,
    ) -> Result<Exit> {
        let changed = Arc::new(Notify::new());
        let notifier = changed.clone();
        let watcher = Watcher::start(engine.library.clone(), move |_| notifier.notify_one());
        loop {
            let result = self.run_once(engine, models, cancel).await;
            if cancel.is_cancelled() {
                return result;
            }
            if let Err(error) = result {
                output::error(&error);
            }
            watcher.follow(self.files(&engine.library).unwrap_or_default());
            output::note("waiting for a change");
            tokio::select! {
                () = changed.notified() => {}
                () = cancel.cancelled() => return Ok(Exit::Cancelled),
            }
        }
    }

    async fn run_once(
        &self,
        engine: &Engine,
        models: &[String],
        cancel: &CancellationToken,
    ) -> Result<Exit> {
        let suite = Suite {
            files: self.files(&engine.library)?,
            live: self.live,
            runs: self.runs.into(),
            jobs: self.jobs.get(),
            models: models.to_vec(),
            against: self.against.clone(),
        };
        let spinner = output::spinner("running scenarios");
        let on_progress = |done, total| spinner.set_message(format!("ran {done} of {total}"));
        let cases = suite.run(engine, cancel, on_progress).await?;
        drop(spinner);
        if cancel.is_cancelled() {
            return Ok(Exit::Cancelled);
        }

        let rows = cases.iter().map(|case| Row::new(case, self.fail_on_stale));
        let report = Report {
            rows: rows.collect(),
            live: self.live,
        };
        report.print_results();
        if let Some(file) = &self.junit {
            let env = &engine.library.env;
            let path = env.cwd.join(file);
            disk::write(&path, junit::render(&report, env)).map_err(Error::io("write", &path))?;
        }
        report.print_totals();

        let totals = report.totals();
        if totals.errors > 0 {
            return Ok(Exit::Error);
        }
        Ok(Exit::failure_if(totals.failed > 0))
    }

    /// Returns the scenario files of this shard, sorted so that every machine agrees on the shards.
    fn files(&self, library: &Library) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        if self.paths.is_empty() {
            files = library.current().scenarios();
        }
        for path in &self.paths {
            let path = normalize(&library.env.cwd.join(path));
            if path.metadata().map_err(Error::io("open", &path))?.is_dir() {
                let contents = disk::files_under(&path, MAX_FILES_PER_FOLDER);
                files.extend(contents.into_iter().filter(|file| is_scenario(file)));
            } else {
                files.push(path);
            }
        }
        if files.is_empty() {
            return Err(Error::new("there is no scenario").hint(
                "save a run with `S` in the workbench, \
                 or write .greenroom/scenarios/NAME.scenario.yaml",
            ));
        }
        files.sort();
        files.dedup();
        if let Some(Shard { number, count }) = self.shard {
            files = files.into_iter().skip(number - 1).step_by(count).collect();
        }
        Ok(files)
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    if let Some((number, count)) = text.split_once('/')
        && let Ok(number) = number.parse()
        && let Ok(count) = count.parse()
        && (1..=count).contains(&number)
    {
        return Ok(Shard { number, count });
    }
    Err("write it as I/N, with I from 1 to N")
}
