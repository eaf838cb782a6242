//! The scenario file: what it contains, and how it is read.
//!
//! Anything that is not understood is an error, since a misspelt key could otherwise look like a
//! check that passed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::expect::{self, Expected, exact_text, workspace_path};
use super::names::agent_of_script_key;
use crate::definition::{
    Code, Diagnostic, Located, Order, Origin, Rule, Script, TrustItem, TrustKind,
};
use crate::dialect::{self, Document, Node, Read};
use crate::environment::Environment;
use crate::trial::{origin_of, same_name};
use crate::{disk, text};

/// A test of an agent or a skill, as read from a `*.scenario.yaml` file.
#[derive(Debug, Clone)]
pub struct Scenario {
    /// The file's name without its extensions.
    pub name: String,
    pub origin: Origin,
    /// The agent to run. With none, the active profile runs.
    pub agent: Option<Located<String>>,
    /// The time limit for one trial.
    pub timeout: Duration,
    /// The digest of the whole file, to which trust is tied.
    pub digest: String,
    /// The user's messages. There is at least one.
    pub(super) turns: Vec<UserTurn>,
    /// Background information for the agent.
    pub(super) context: Option<String>,
    /// The paths and contents of the files to create in the temporary project.
    pub(super) files: Vec<(PathBuf, String)>,
    /// A folder or a git revision to copy into the temporary project before `files`.
    pub(super) fixture: Option<Located<String>>,
    /// The turns of the scripted model.
    pub(super) script: Option<Located<Script>>,
    /// The rules that answer approval requests in place of a user.
    pub(super) answers: Vec<Rule>,
    /// What must hold for the run as a whole.
    pub(super) expectations: Vec<Expected>,
    /// Whether the skill matcher is on.
    pub(super) auto_match: bool,
    /// The share of live trials that must pass.
    pub min_pass_rate: f64,
    /// Each agent's name, with the fingerprint that its prompt had when the scenario was saved.
    pub(super) fingerprints: Vec<(String, String)>,
    /// The same for each skill that the saved run loaded, with all its files.
    pub(super) skill_fingerprints: Vec<(String, String)>,
}

/// A message to the agent, and what must hold for the agent's work on it.
#[derive(Debug, Clone)]
pub(super) struct UserTurn {
    pub goal: String,
    pub expectations: Vec<Expected>,
}

/// The version of the file format.
pub const VERSION: u32 = 2;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

const KEYS: &[&str] = &[
    "agent",
    "goal",
    "turns",
    "context",
    "description",
    "files",
    "fixture",
    "script",
    "answers",
    "expect",
    "auto_match",
    "min_pass_rate",
    "timeout",
    "fingerprints",
    "skill_fingerprints",
    "version",
];

impl Scenario {
    /// Reads and parses a scenario file.
    pub fn read(path: &Path, env: &Environment) -> Result<Self, Diagnostic> {
        let origin = origin_of(path, env);
        Self::parse(&disk::read_text(&origin)?, &origin)
    }

    /// Parses the text of a scenario file.
    pub fn parse(source: &str, origin: &Origin) -> Result<Self, Diagnostic> {
        let normalized = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let digest = text::short_digest(normalized);
        let document = Document::parse(source, origin)?;
        parse_scenario(&document.root(), origin, digest)
            .map_err(|error| error.diagnostic(Code::Syntax))
    }

    /// Returns the first message to the agent.
    pub fn goal(&self) -> &str {
        self.turns.first().map_or("", |turn| &turn.goal)
    }

    /// Returns each expectation as the file has it, those of the turns first.
    pub fn checks(&self) -> Vec<String> {
        let expectations = self.all_expectations();
        expectations.map(|expected| expected.text.clone()).collect()
    }

    /// Returns whether a live trial needs a judge.
    pub fn needs_judge(&self) -> bool {
        self.all_expectations()
            .any(|expected| expected.for_judge().is_some())
    }

    pub(super) fn all_expectations(&self) -> impl Iterator<Item = &Expected> {
        let of_turns = self.turns.iter().flat_map(|turn| &turn.expectations);
        of_turns.chain(&self.expectations)
    }

    /// Returns the item that must be trusted before the scenario runs.
    pub fn trust_item(&self) -> TrustItem {
        let text = format!("{} ({})", self.name, self.digest);
        TrustItem::new(TrustKind::Scenario, text, &self.origin)
    }

    /// Returns whether the scenario runs, scripts or expects anything of this agent or skill.
    pub fn mentions(&self, name: &str) -> bool {
        let mut names = Vec::new();
        if let Some(agent) = &self.agent {
            names.push(agent.value.as_str());
        }
        for turn in &self.turns {
            if let Some(command) = turn.goal.strip_prefix('/') {
                names.extend(command.split_whitespace().next());
            }
        }
        if let Some(script) = &self.script {
            names.extend(script.value.keys().map(|key| agent_of_script_key(key)));
        }
        for expectation in self.all_expectations() {
            names.extend(expectation.value.subject());
        }
        names.iter().any(|mentioned| same_name(mentioned, name))
    }
}

fn parse_scenario(root: &Node, origin: &Origin, digest: String) -> Read<Scenario> {
    root.deny_unknown_keys(KEYS)?;
    check_version(root)?;
    let expectations = parse_expectations(root)?;
    let turns = parse_turns(root)?;
    if expectations.is_empty() && turns.iter().all(|turn| turn.expectations.is_empty()) {
        let location = root.entry("expect").unwrap_or_else(|| root.clone());
        return Err(location.error(
            "the scenario has no expectation, so it would test nothing",
            "list at least one under `expect`",
        ));
    }
    let script = root.optional("script", |node| Ok(node.locate(dialect::script(node)?)))?;
    let timeout = root.optional("timeout", Node::seconds)?;
    let min_pass_rate = root.optional("min_pass_rate", parse_pass_rate)?;
    let fingerprints = root.optional("fingerprints", parse_fingerprints)?;
    let skill_fingerprints = root.optional("skill_fingerprints", parse_fingerprints)?;
    Ok(Scenario {
        name: dialect::stem(&origin.path),
        origin: origin.clone(),
        agent: root.optional("agent", Node::located_text)?,
        turns,
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        digest,
        context: root.optional("context", Node::text)?,
        files: root.optional("files", parse_files)?.unwrap_or_default(),
        fixture: root.optional("fixture", Node::located_text)?,
        script,
        answers: root.optional("answers", parse_answers)?.unwrap_or_default(),
        expectations,
        auto_match: root.optional("auto_match", Node::flag)?.unwrap_or(false),
        min_pass_rate: min_pass_rate.unwrap_or(1.0),
        fingerprints: fingerprints.unwrap_or_default(),
        skill_fingerprints: skill_fingerprints.unwrap_or_default(),
    })
}

fn check_version(root: &Node) -> Read<()> {
    let Some(version) = root.get("version") else {
        return Ok(());
    };
    match version.count() {
        Ok(number) if number <= VERSION => Ok(()),
        _ => Err(version.error("this scenario is for a later greenroom", "update greenroom")),
    }
}

/// Reads `turns`, or else `goal` as the only turn.
fn parse_turns(root: &Node) -> Read<Vec<UserTurn>> {
    let Some(list) = root.get("turns") else {
        return Ok(vec![UserTurn {
            goal: root.require("goal")?.text()?,
            expectations: Vec::new(),
        }]);
    };
    if let Some(goal) = root.get("goal") {
        return Err(goal.error(
            "there are both `goal` and `turns`",
            "make the goal the first turn",
        ));
    }
    let turns = list.read_items(|turn| {
        turn.deny_unknown_keys(&["goal", "expect"])?;
        let goal = turn.require("goal")?;
        if goal.text()?.trim().is_empty() {
            return Err(goal.type_error("text that is not empty"));
        }
        Ok(UserTurn {
            goal: goal.text()?,
            expectations: parse_expectations(turn)?,
        })
    })?;
    if turns.is_empty() {
        return Err(list.type_error("a list with at least one `goal`"));
    }
    Ok(turns)
}

fn parse_expectations(owner: &Node) -> Read<Vec<Expected>> {
    match owner.get("expect") {
        Some(list) => list.read_items(expect::parse),
        None => Ok(Vec::new()),
    }
}

fn parse_answers(node: &Node) -> Read<Vec<Rule>> {
    let mut rules = Vec::new();
    for list in dialect::rule_lists(node)? {
        if list.order != Order::First {
            return Err(node.type_error("a list of rules such as { tool: Write, action: allow }"));
        }
        rules.extend(list.rules);
    }
    Ok(rules)
}

fn parse_files(node: &Node) -> Read<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for file in node.entries()? {
        let path = workspace_path(file.key, &file)?;
        let contents = if file.value.is_null() {
            String::new()
        } else {
            exact_text(&file)?
        };
        files.push((path, contents));
    }
    Ok(files)
}

fn parse_pass_rate(node: &Node) -> Read<f64> {
    match node.number() {
        Ok(rate) if rate > 0.0 && rate <= 1.0 => Ok(rate),
        _ => Err(node.type_error("above 0, and at most 1")),
    }
}

fn parse_fingerprints(node: &Node) -> Read<Vec<(String, String)>> {
    let mut fingerprints = Vec::new();
    for entry in node.entries()? {
        fingerprints.push((entry.key.to_owned(), entry.text()?));
    }
    Ok(fingerprints)
}
