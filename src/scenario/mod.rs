//! Tests for agents: reading a scenario, playing it in a project of its own, and judging the trace.

mod expect;
mod parse;
mod save;
mod slips;
mod stage;
mod suite;

use std::path::PathBuf;
use std::time::Duration;

use expect::Expectation;
pub use save::{as_scenario, default_name, replay};
pub use stage::{Mode, Performance};
pub use suite::{Case, Suite, play};

use crate::definition::{Located, Origin, Rule, Script, TrustItem, TrustKind};
use crate::session::Usage;

#[derive(Debug, Clone)]
pub struct Scenario {
    pub name: String,
    pub origin: Origin,
    /// With none, the profile.
    pub agent: Option<Located<String>>,
    pub goal: String,
    context: Option<String>,
    files: Vec<(PathBuf, String)>,
    fixture: Option<Located<String>>,
    script: Option<Located<Script>>,
    answers: Vec<Rule>,
    expect: Vec<Located<Expectation>>,
    auto_match: bool,
    min_pass_rate: f64,
    pub timeout: Duration,
    /// Of each agent's prompt, when the scenario was saved.
    fingerprints: Vec<(String, String)>,
    /// Of the whole file.
    pub digest: String,
}

/// What came of one playing.
#[derive(Debug, Clone, PartialEq)]
pub struct Trial {
    pub verdict: Verdict,
    /// The agents whose prompt is no longer the one for which the script was recorded.
    pub stale: Vec<String>,
    pub usage: Usage,
    pub time: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Passed,
    /// Each says where, what was expected and what happened.
    Failed(Vec<String>),
    /// The scenario itself is at fault.
    Error(String),
}

impl Scenario {
    pub fn trust_item(&self) -> TrustItem {
        TrustItem::new(
            TrustKind::Scenario,
            format!("{} ({})", self.name, self.digest),
            &self.origin,
        )
    }

    /// Whether it runs, scripts or expects anything of this agent or skill.
    pub fn concerns(&self, name: &str) -> bool {
        let command = self
            .goal
            .strip_prefix('/')
            .and_then(|goal| goal.split_whitespace().next());
        let scripted = self
            .script
            .iter()
            .flat_map(|script| script.value.keys())
            .map(|key| key.split('#').next().unwrap_or(key));
        let mut names = self
            .agent
            .iter()
            .map(|agent| agent.value.as_str())
            .chain(command)
            .chain(scripted)
            .chain(self.expect.iter().filter_map(|each| each.value.subject()));
        names.any(|known| same_name(known, name))
    }
}

impl Trial {
    pub fn error(cause: String) -> Self {
        Self {
            verdict: Verdict::Error(cause),
            stale: Vec::new(),
            usage: Usage::default(),
            time: Duration::ZERO,
        }
    }
}

/// A collection and a dialect do not count.
fn same_name(one: &str, other: &str) -> bool {
    let bare = |name: &str| {
        crate::definition::name_key(
            name.rsplit(':')
                .next()
                .and_then(|name| name.split('@').next())
                .unwrap_or(name),
        )
    };
    bare(one) == bare(other)
}
