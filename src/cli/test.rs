//! `test`: runs scenarios, and reports them for people and for CI.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tokio_util::sync::CancellationToken;

use super::{Exit, output};
use crate::catalog::{Library, Watcher, is_scenario};
use crate::definition::normalize;
use crate::disk;
use crate::error::{Error, Result};
use crate::scenario::{Case, Suite, Verdict};
use crate::session::Engine;
use crate::text::{count, xml};

#[derive(Args)]
pub struct Test {
    /// Scenario files or folders; with none, all of the project
    paths: Vec<PathBuf>,
    /// Use real models, and ignore the scripts
    #[arg(long)]
    live: bool,
    /// Play each scenario so many times
    #[arg(long, default_value = "1", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: u16,
    /// Also play the definitions of this git revision
    #[arg(long, value_name = "REV")]
    against: Option<String>,
    /// Play so many at once
    #[arg(long, default_value = "4", value_name = "N")]
    jobs: NonZeroUsize,
    /// Play only the I-th of N shares, from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// Play again whenever a definition or a scenario changes
    #[arg(long)]
    watch: bool,
    /// Fail a scenario whose prompt has changed since it was saved
    #[arg(long)]
    fail_on_stale: bool,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Test {
    pub(super) async fn run(
        self,
        library: Arc<Library>,
        models: Vec<String>,
        cancel: CancellationToken,
    ) -> Result<Exit> {
        let (engine, changed) = (
            Engine::new(library.clone()),
            Arc::new(tokio::sync::Notify::new()),
        );
        if !self.live && !models.is_empty() {
            output::note("warning: --model counts only with --live; the scripts are played");
        }
        let tell = changed.clone();
        let watcher = self
            .watch
            .then(|| Watcher::start(library.clone(), move |_| tell.notify_one()));
        loop {
            let exit = self.once(&engine, &models, &cancel).await;
            let Some(watcher) = watcher.as_ref().filter(|_| !cancel.is_cancelled()) else {
                return exit;
            };
            _ = exit.inspect_err(output::error);
            watcher.follow(self.files(&library).unwrap_or_default());
            output::note("waiting for a change");
            if cancel
                .run_until_cancelled(changed.notified())
                .await
                .is_none()
            {
                return Ok(Exit::Cancelled);
            }
        }
    }

    async fn once(
        &self,
        engine: &Engine,
        models: &[String],
        cancel: &CancellationToken,
    ) -> Result<Exit> {
        let env = &engine.library.env;
        let suite = Suite {
            files: self.files(&engine.library)?,
            live: self.live,
            runs: self.runs.into(),
            jobs: self.jobs.get(),
            models: models.to_vec(),
            against: self.against.clone(),
        };
        let spinner = output::spinner("playing".to_owned());
        let cases = suite
            .run(engine, cancel, |done, total| {
                spinner.set_message(format!("played {done} of {total}"))
            })
            .await?;
        drop(spinner);
        if cancel.is_cancelled() {
            return Ok(Exit::Cancelled);
        }
        self.report(&cases);
        if let Some(file) = self.junit.as_ref().map(|file| env.cwd.join(file)) {
            disk::write(&file, self.junit(&cases, &engine.library))
                .map_err(Error::io("write", &file))?;
        }
        let verdicts: Vec<_> = cases
            .iter()
            .filter(|case| case.revision.is_none())
            .map(|case| self.verdict(case))
            .collect();
        let (passed, errors) = (
            verdicts
                .iter()
                .filter(|each| **each == Verdict::Passed)
                .count(),
            verdicts
                .iter()
                .filter(|each| matches!(each, Verdict::Error(_)))
                .count(),
        );
        let proves = if self.live {
            ""
        } else {
            " The model was scripted: this proves tools, rules and hooks, not the quality of a prompt."
        };
        output::line(format!(
            "\n{passed} passed, {} failed, {}.{proves}",
            verdicts.len() - passed - errors,
            count(errors, "error")
        ));
        Ok(if errors > 0 {
            Exit::Unusable
        } else {
            Exit::unless(passed < verdicts.len())
        })
    }

    fn files(&self, library: &Library) -> Result<Vec<PathBuf>> {
        let mut files = if self.paths.is_empty() {
            library.current().scenarios()
        } else {
            Vec::new()
        };
        for path in self
            .paths
            .iter()
            .map(|path| normalize(&library.env.cwd.join(path)))
        {
            match path.metadata().map_err(Error::io("open", &path))?.is_dir() {
                true => files.extend(
                    disk::files_under(&path, 1_000_000)
                        .into_iter()
                        .filter(|file| is_scenario(file)),
                ),
                false => files.push(path),
            }
        }
        files.sort();
        files.dedup();
        if files.is_empty() {
            return Err(Error::new("there is no scenario")
                .hint("save a run with `S` in the workbench, or write .greenroom/scenarios/NAME.scenario.yaml"));
        }
        let (share, shares) = self.shard.unwrap_or((1, 1));
        Ok(files.into_iter().skip(share - 1).step_by(shares).collect())
    }

    fn verdict(&self, case: &Case) -> Verdict {
        match case.verdict() {
            Verdict::Passed if self.fail_on_stale && !case.stale_agents().is_empty() => {
                Verdict::Failed(vec![staleness(case)])
            }
            verdict => verdict,
        }
    }

    fn report(&self, cases: &[Case]) {
        let word = |case: &Case| match self.verdict(case) {
            Verdict::Passed => if case.stale_agents().is_empty() {
                "pass"
            } else {
                "stale"
            }
            .to_owned(),
            Verdict::Failed(_) => "FAIL".to_owned(),
            Verdict::Error(_) => "ERROR".to_owned(),
        };
        if self.live {
            let row = |case: &Case| {
                let ((low, high), (usage, time)) = (
                    case.confidence_interval(),
                    (case.total_usage(), case.total_time()),
                );
                let mean = time.as_secs_f64() / case.trials.len().max(1) as f64;
                [
                    word(case),
                    label(case),
                    format!("{}/{}", case.passes(), case.trials.len()),
                    format!("{:.0}-{:.0}%", low * 100.0, high * 100.0),
                    usage.to_string(),
                    format!("{mean:.1} s"),
                ]
            };
            output::table(
                [
                    "RESULT",
                    "SCENARIO",
                    "PASSED",
                    "95% INTERVAL",
                    "SPENT",
                    "MEAN TIME",
                ],
                cases.iter().map(row),
            );
        } else {
            output::table(
                ["RESULT", "SCENARIO", "TIME"],
                cases.iter().map(|case| {
                    [
                        word(case),
                        label(case),
                        format!("{} ms", case.total_time().as_millis()),
                    ]
                }),
            );
        }
        for case in cases {
            match self.verdict(case) {
                Verdict::Passed if case.stale_agents().is_empty() => {}
                Verdict::Passed => output::line(format!("\n{}: {}", label(case), staleness(case))),
                Verdict::Failed(faults) => {
                    output::line(format!("\n{} failed\n{}", label(case), faults.join("\n")))
                }
                Verdict::Error(cause) => {
                    output::line(format!("\n{} could not be played\n{cause}", label(case)))
                }
            }
        }
    }

    fn junit(&self, cases: &[Case], library: &Library) -> String {
        let (mut body, mut tests, mut failures, mut errors) = (String::new(), 0, 0, 0);
        for case in cases.iter().filter(|case| case.revision.is_none()) {
            let element = |name: &str, text: &str| {
                format!(
                    "<{name} message=\"{}\">{}</{name}>",
                    xml(&crate::text::one_line(text, 300)),
                    xml(text)
                )
            };
            let (inner, counter) = match self.verdict(case) {
                Verdict::Passed if case.stale_agents().is_empty() => (String::new(), &mut 0),
                Verdict::Passed => (
                    format!("<system-out>{}</system-out>", xml(&staleness(case))),
                    &mut 0,
                ),
                Verdict::Failed(faults) => (element("failure", &faults.join("\n")), &mut failures),
                Verdict::Error(cause) => (element("error", &cause), &mut errors),
            };
            (*counter, tests) = (*counter + 1, tests + 1);
            let (name, file, time) = (
                xml(&label(case)),
                xml(&library.env.show(&case.path)),
                case.total_time().as_secs_f64(),
            );
            _ = writeln!(
                body,
                "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" time=\"{time:.3}\">{inner}</testcase>"
            );
        }
        let name = if self.live {
            "greenroom (live)"
        } else {
            "greenroom (scripted model)"
        };
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"{name}\" tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\">\n{body}  </testsuite>\n</testsuites>\n"
        )
    }
}

fn label(case: &Case) -> String {
    let (model, revision) = (
        case.model.iter().map(|model| format!(" on {model}")),
        case.revision
            .iter()
            .map(|revision| format!(" at {revision}")),
    );
    std::iter::once(case.name.clone())
        .chain(model)
        .chain(revision)
        .collect()
}

fn staleness(case: &Case) -> String {
    format!(
        "stale: the prompt of {} has changed since the script was saved",
        case.stale_agents().join(", ")
    )
}

fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let parsed = text
        .split_once('/')
        .and_then(|(share, shares)| Some((share.parse().ok()?, shares.parse().ok()?)));
    parsed
        .filter(|(share, shares)| (1..=*shares).contains(share))
        .ok_or("write it as I/N, with I from 1 to N")
}
