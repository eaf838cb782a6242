//! The results of running scenarios: one [`Trial`] for each execution, grouped into a [`Case`].

use std::path::PathBuf;
use std::time::Duration;

use crate::run::Usage;

/// The result of running a scenario once.
#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    pub verdict: Verdict,
    /// The agents whose prompt has changed since the script was saved.
    pub stale_agents: Vec<String>,
    pub usage: Usage,
    pub time: Duration,
}

/// Whether a trial or a case passed.
#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Passed,
    /// Some expectations did not hold. Each text says where, what was expected and what happened.
    Failed(Vec<String>),
    /// The scenario could not be run or judged, which says nothing about the agent.
    Error(String),
}

/// The trials of one scenario on one model and one revision: a row of the report.
#[derive(Debug, Clone)]
pub struct Case {
    /// The scenario's file.
    pub path: PathBuf,
    pub name: String,
    /// The model that `--model` chose.
    pub model: Option<String>,
    /// The revision that `--against` chose. Such a case is for comparison, and fails nothing.
    pub revision: Option<String>,
    pub trials: Vec<Trial>,
    /// The share of the trials that must pass.
    pub min_pass_rate: f64,
}

impl Trial {
    /// Returns a trial that could not be run.
    pub fn error(cause: String) -> Self {
        Self {
            verdict: Verdict::Error(cause),
            stale_agents: Vec::new(),
            usage: Usage::default(),
            time: Duration::ZERO,
        }
    }
}

impl Case {
    /// Returns how many trials passed.
    pub fn passes(&self) -> usize {
        self.verdicts()
            .filter(|verdict| **verdict == Verdict::Passed)
            .count()
    }

    /// Returns the first error if there is one, and else the first failure if too few passed.
    pub fn verdict(&self) -> Verdict {
        let error = self
            .verdicts()
            .find(|verdict| matches!(verdict, Verdict::Error(_)));
        if let Some(error) = error {
            return error.clone();
        }
        // The tolerance keeps rounding from failing a rate that is exactly at the minimum.
        let required = self.min_pass_rate * self.trials.len() as f64 - 1e-9;
        let passes = self.passes();
        if passes > 0 && passes as f64 >= required {
            return Verdict::Passed;
        }
        match self.verdicts().find(|verdict| **verdict != Verdict::Passed) {
            Some(failure) => failure.clone(),
            None => Verdict::Error("it was not run".to_owned()),
        }
    }

    /// Returns the agents whose prompt has changed since the script was saved.
    pub fn stale_agents(&self) -> &[String] {
        self.trials.first().map_or(&[], |trial| &trial.stale_agents)
    }

    /// Returns the low and high ends of the 95% Wilson score interval for the pass rate.
    pub fn confidence_interval(&self) -> (f64, f64) {
        const Z: f64 = 1.96;
        let count = self.trials.len().max(1) as f64;
        let rate = self.passes() as f64 / count;
        let correction = Z * Z / count;
        let centre = rate + correction / 2.0;
        let margin = Z * (rate * (1.0 - rate) / count + correction / (4.0 * count)).sqrt();
        let low = (centre - margin) / (1.0 + correction);
        let high = (centre + margin) / (1.0 + correction);
        (low.max(0.0), high.min(1.0))
    }

    /// Returns the tokens and the cost of all the trials together.
    pub fn total_usage(&self) -> Usage {
        let mut usage = Usage::default();
        for trial in &self.trials {
            usage.add(trial.usage);
        }
        usage
    }

    /// Returns the time of all the trials together.
    pub fn total_time(&self) -> Duration {
        self.trials.iter().map(|trial| trial.time).sum()
    }

    fn verdicts(&self) -> impl Iterator<Item = &Verdict> {
        self.trials.iter().map(|trial| &trial.verdict)
    }
}
