//! The results of `greenroom test`, and how they are printed: a table, the details of each case
//! that did not simply pass, and the totals.

use crate::cli::output;
use crate::scenario::{Case, Verdict};
use crate::text::pluralize;

pub struct Report<'a> {
    pub rows: Vec<Row<'a>>,
    /// Whether real models replied in place of the scripts.
    pub live: bool,
}

/// One case of the report.
pub struct Row<'a> {
    pub case: &'a Case,
    /// The scenario's name, with the model and the revision if they were chosen.
    pub label: String,
    pub verdict: Verdict,
    /// A note that a prompt has changed since the script was saved.
    pub stale_note: Option<String>,
}

/// How many of the rows that count have each verdict.
#[derive(Default)]
pub struct Totals {
    pub passed: usize,
    pub failed: usize,
    pub errors: usize,
}

impl<'a> Report<'a> {
    /// Returns the rows that decide the exit code. Those of `--against` are only for comparison.
    pub fn counted_rows(&self) -> impl Iterator<Item = &Row<'a>> {
        self.rows.iter().filter(|row| row.case.revision.is_none())
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for row in self.counted_rows() {
            match row.verdict {
                Verdict::Passed => totals.passed += 1,
                Verdict::Failed(_) => totals.failed += 1,
                Verdict::Error(_) => totals.errors += 1,
            }
        }
        totals
    }

    /// Prints the table and the details.
    pub fn print_results(&self) {
        if self.live {
            let header = [
                "RESULT",
                "SCENARIO",
                "PASSED",
                "95% INTERVAL",
                "SPENT",
                "MEAN TIME",
            ];
            output::table(header, self.rows.iter().map(Row::live_cells));
        } else {
            let header = ["RESULT", "SCENARIO", "TIME"];
            output::table(header, self.rows.iter().map(Row::scripted_cells));
        }
        for row in &self.rows {
            if let Some(details) = row.details() {
                output::line(format!("\n{details}"));
            }
        }
    }

    pub fn print_totals(&self) {
        let totals = self.totals();
        let errors = pluralize(totals.errors, "error");
        let mut line = format!(
            "{} passed, {} failed, {errors}.",
            totals.passed, totals.failed
        );
        if !self.live {
            line.push_str(
                " The model was scripted: this proves tools, rules and hooks, \
                 not the quality of a prompt.",
            );
        }
        output::line(format!("\n{line}"));
    }
}

impl<'a> Row<'a> {
    pub fn new(case: &'a Case, fail_on_stale: bool) -> Self {
        let mut label = case.name.clone();
        if let Some(model) = &case.model {
            label.push_str(&format!(" on {model}"));
        }
        if let Some(revision) = &case.revision {
            label.push_str(&format!(" at {revision}"));
        }

        let stale_note = stale_note(case.stale_agents());
        let verdict = match (case.verdict(), &stale_note) {
            (Verdict::Passed, Some(note)) if fail_on_stale => Verdict::Failed(vec![note.clone()]),
            (verdict, _) => verdict,
        };
        Self {
            case,
            label,
            verdict,
            stale_note,
        }
    }

    fn result_word(&self) -> &'static str {
        match self.verdict {
            Verdict::Passed if self.stale_note.is_some() => "stale",
            Verdict::Passed => "pass",
            Verdict::Failed(_) => "FAIL",
            Verdict::Error(_) => "ERROR",
        }
    }

    fn scripted_cells(&self) -> [String; 3] {
        let time = format!("{} ms", self.case.total_time().as_millis());
        [self.result_word().to_owned(), self.label.clone(), time]
    }

    fn live_cells(&self) -> [String; 6] {
        let case = self.case;
        let (low, high) = case.confidence_interval();
        let mean_seconds = case.total_time().as_secs_f64() / case.trials.len().max(1) as f64;
        [
            self.result_word().to_owned(),
            self.label.clone(),
            format!("{}/{}", case.passes(), case.trials.len()),
            format!("{:.0}-{:.0}%", low * 100.0, high * 100.0),
            case.total_usage().to_string(),
            format!("{mean_seconds:.1} s"),
        ]
    }

    fn details(&self) -> Option<String> {
        let label = &self.label;
        Some(match &self.verdict {
            Verdict::Passed => format!("{label}: {}", self.stale_note.as_ref()?),
            Verdict::Failed(failures) => format!("{label} failed\n{}", failures.join("\n")),
            Verdict::Error(cause) => format!("{label} could not be run\n{cause}"),
        })
    }
}

fn stale_note(agents: &[String]) -> Option<String> {
    if agents.is_empty() {
        return None;
    }
    let agents = agents.join(", ");
    Some(format!(
        "stale: the prompt of {agents} has changed since the script was saved"
    ))
}
