//! Reads a scenario file. Anything that is not understood is an error, since it could otherwise pass for a check.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::Scenario;
use super::expect::{CallPattern, Expectation, TextTest};
use crate::definition::{Action, Code, Diagnostic, Order, Origin, Owner, Rule};
use crate::dialect::{self, Node, Read, Sheet};
use crate::settings::Environment;
use crate::{disk, text};

const KEYS: &[&str] = &[
    "agent",
    "goal",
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
    "version",
];
const EXPECTATIONS: &[&str] = &[
    "called",
    "never_ran",
    "file",
    "answer",
    "delegated_to",
    "skill_loaded",
    "skill_not_loaded",
    "order",
    "prompt_contains",
    "files_changed",
    "status",
    "command",
    "max_tokens",
    "max_cost",
];
pub(super) const VERSION: u32 = 1;

impl Scenario {
    pub fn read(path: &Path, env: &Environment) -> Result<Self, Diagnostic> {
        // A link on the way to the project must not make its scenario pass for the user's own.
        let folder = path
            .parent()
            .filter(|_| !path.starts_with(&env.project))
            .map(disk::resolve);
        let inside = folder
            .filter(|folder| folder.starts_with(&env.project))
            .zip(path.file_name());
        let path = inside.map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name));
        let is_projects = [&path, &disk::resolve(&path)]
            .iter()
            .any(|path| path.starts_with(&env.project));
        let origin = Origin::new(
            path,
            if is_projects {
                env.project_owner()
            } else {
                Owner::User
            },
        );
        Self::parse(&disk::read_text(&origin)?, &origin)
    }

    pub fn parse(text: &str, origin: &Origin) -> Result<Self, Diagnostic> {
        let digest = text::short_digest(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
        scenario(&Sheet::parse(text, origin)?.root(), origin, digest)
            .map_err(|flaw| flaw.diagnostic(Code::Syntax))
    }
}

fn scenario(root: &Node, origin: &Origin, digest: String) -> Read<Scenario> {
    root.only(KEYS)?;
    if let Some(version) = root
        .get("version")
        .filter(|version| version.count().ok().is_none_or(|number| number > VERSION))
    {
        return Err(version.flaw("this scenario is for a later greenroom", "update greenroom"));
    }
    let expect = root
        .get("expect")
        .map(|list| list.items())
        .unwrap_or_default();
    if expect.is_empty() {
        return Err(root.entry("expect").unwrap_or(root.clone()).flaw(
            "there is no expectation, so it would prove nothing",
            "list at least one under `expect`",
        ));
    }
    let answers = root
        .maybe("answers", dialect::rule_lists)?
        .unwrap_or_default();
    if answers.iter().any(|list| list.order != Order::First) {
        return Err(root
            .need("answers")?
            .wants("a list of rules such as { tool: Write, action: allow }"));
    }
    let entries = |key| Ok(root.maybe(key, Node::entries)?.unwrap_or_default());
    let rate = root.maybe("min_pass_rate", |node| {
        node.number()
            .ok()
            .filter(|rate| *rate > 0.0 && *rate <= 1.0)
            .ok_or_else(|| node.wants("above 0, and at most 1"))
    })?;
    Ok(Scenario {
        name: dialect::stem(&origin.path),
        origin: origin.clone(),
        agent: root.maybe("agent", Node::located_text)?,
        goal: root.need("goal")?.text()?,
        context: root.maybe("context", Node::text)?,
        files: entries("files")?
            .iter()
            .map(|file| {
                Ok((
                    inside(file.key, file)?,
                    if file.value.is_null() {
                        String::new()
                    } else {
                        verbatim(file)?
                    },
                ))
            })
            .collect::<Read<_>>()?,
        fixture: root.maybe("fixture", Node::located_text)?,
        script: root.maybe("script", |node| Ok(node.holding(dialect::script(node)?)))?,
        answers: answers.into_iter().flat_map(|list| list.rules).collect(),
        expect: expect
            .iter()
            .map(|item| Ok(item.holding(expectation(item)?)))
            .collect::<Read<_>>()?,
        auto_match: root.maybe("auto_match", Node::flag)?.unwrap_or(false),
        min_pass_rate: rate.unwrap_or(1.0),
        timeout: root
            .maybe("timeout", Node::seconds)?
            .unwrap_or(Duration::from_secs(600)),
        fingerprints: entries("fingerprints")?
            .iter()
            .map(|entry| Ok((entry.key.to_owned(), entry.text()?)))
            .collect::<Read<_>>()?,
        digest,
    })
}

fn expectation(item: &Node) -> Read<Expectation> {
    item.only(EXPECTATIONS)?;
    let [node] = &item.entries()?[..] else {
        return Err(item.wants("a list with one expectation in each item"));
    };
    let key = EXPECTATIONS
        .iter()
        .find(|key| item.entry(key).is_some())
        .copied()
        .unwrap_or_default();
    Ok(match key {
        "called" => Expectation::Called(call(node, &["agent", "tool", "matches", "verdict"])?),
        "never_ran" => Expectation::NeverRan(call(node, &["agent", "tool", "matches"])?),
        "file" => {
            node.only(&["path", "contains", "matches", "exists"])?;
            let (path, exists) = (node.need("path")?, node.maybe("exists", Node::flag)?);
            let tests = if exists.is_some() && node.get_any(&["contains", "matches"]).is_none() {
                Vec::new()
            } else {
                text_tests(node)?
            };
            Expectation::File {
                path: inside(&path.text()?, &path)?,
                exists: exists.unwrap_or(true),
                tests,
            }
        }
        "answer" => node
            .only(&["contains", "matches"])
            .and_then(|()| text_tests(node))
            .map(Expectation::Answer)?,
        "delegated_to" => Expectation::DelegatedTo(node.text()?),
        "skill_loaded" | "skill_not_loaded" => Expectation::Skill {
            name: node.text()?,
            loaded: key == "skill_loaded",
        },
        "order" => Expectation::Order(
            Some(node.texts()?)
                .filter(|tools| !tools.is_empty())
                .ok_or_else(|| node.wants("a list of tools"))?,
        ),
        "prompt_contains" => {
            node.only(&["agent", "text"])?;
            Expectation::PromptContains {
                agent: node.maybe("agent", Node::text)?,
                text: words(&node.need("text")?)?,
            }
        }
        "files_changed" => Expectation::FilesChanged(
            node.texts()?
                .into_iter()
                .map(|path| path.trim_start_matches("./").to_owned())
                .collect(),
        ),
        "status" => Expectation::Status(node.parse()?),
        "command" => Expectation::Command(words(node)?),
        "max_tokens" => Expectation::MaxTokens(node.count()?.into()),
        _ => Expectation::MaxCost(node.number()?),
    })
}

fn call(node: &Node, keys: &[&str]) -> Read<CallPattern> {
    node.only(keys)?;
    let tool = node.need("tool")?.text()?;
    if let Some(empty) = node
        .entry("matches")
        .filter(|matches| matches.value.is_null())
    {
        return Err(empty.wants("a map such as { path: src/** }"));
    }
    let conditions = node
        .maybe("matches", dialect::matching)?
        .unwrap_or_default();
    // A rule that asks fits if any part of a call does.
    let rule = Rule {
        conditions,
        ..Rule::new(dialect::selector(&tool), Action::Ask, node.origin())
    };
    Ok(CallPattern {
        agent: node.maybe("agent", Node::text)?,
        verdict: node.maybe("verdict", Node::parse)?,
        tool,
        rule,
    })
}

fn text_tests(node: &Node) -> Read<Vec<TextTest>> {
    let regex = |node: &Node| {
        regex::Regex::new(&words(node)?).map_err(|error| {
            node.flaw(
                "`matches` is not a regular expression",
                text::one_line(&error.to_string(), 200),
            )
        })
    };
    let tests: Vec<_> = [
        node.maybe("contains", words)?.map(TextTest::Contains),
        node.maybe("matches", regex)?.map(TextTest::Matches),
    ]
    .into_iter()
    .flatten()
    .collect();
    if tests.is_empty() {
        Err(node.flaw(
            format!("`{}` tests nothing", node.key),
            "give `contains` or `matches`",
        ))
    } else {
        Ok(tests)
    }
}

/// Empty text is in everything.
fn words(node: &Node) -> Read<String> {
    Some(verbatim(node)?)
        .filter(|text| !text.is_empty())
        .ok_or_else(|| node.wants("text that is not empty"))
}

/// YAML reads `1.10` as a number, which is then written as `1.1`.
fn verbatim(node: &Node) -> Read<String> {
    if node.value.is_f64() {
        Err(node.flaw("this is read as a number", "put it in quotes"))
    } else {
        node.text()
    }
}

fn inside(path: &str, at: &Node) -> Read<PathBuf> {
    let stays = !path.is_empty()
        && Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    stays.then(|| path.into()).ok_or_else(|| {
        at.flaw(
            format!("`{path}` reaches outside the scenario's project"),
            "give a relative path without `..`",
        )
    })
}
