//! Reads a JSON or YAML file with a list of cases, or of trigger queries.
//!
//! Authors add keys of their own to these files, such as `notes`, so unknown keys are allowed. An
//! item that would test nothing is an error, and the file's other items still run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checks::{self, CHECK_KEYS};
use super::skills::Skills;
use super::{Contents, bad_eval, origin_in};
use crate::definition::{Code, Diagnostic, Origin, normalize};
use crate::dialect::{self, Document, Node, Read, is_yaml};
use crate::disk;
use crate::eval::case::{Case, EvalFile, Input, InputSource, SkillFile, Subject, Task, Test};
use crate::text::suggest;
use crate::trial::stays_inside;

const PROMPT_KEYS: &[&str] = &["prompt", "query"];
/// The keys that say whether a query should trigger, or which skill should win it.
const EXPECTATION_KEYS: &[&str] = &["should_trigger", "expected", "expect_skill"];
const SHOULD_KEYS: &[&str] = &["should_trigger_prompts", "should_trigger"];
const SHOULD_NOT_KEYS: &[&str] = &["should_not_trigger_prompts", "should_not_trigger"];

/// A list of a file.
pub struct QueryList<'a> {
    pub node: Node<'a>,
    /// Whether the list's queries should trigger, if its key says so.
    pub should_trigger: Option<bool>,
}

/// An item of a list, before it has a file.
struct Item<'s> {
    id: String,
    prompt: String,
    test: Test,
    /// The skill that it is about. A query that no skill should answer may have none.
    skill: Option<&'s SkillFile>,
    origin: Origin,
}

struct ListReader<'s> {
    path: &'s Path,
    skills: &'s Skills<'s>,
    owner: Option<&'s SkillFile>,
}

/// Returns whether a file's name says that it holds trigger queries.
pub fn is_trigger_set(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains("trigger") || name.contains("queries")
}

pub fn read(path: &Path, skills: &Skills) -> Result<Contents, Diagnostic> {
    let origin = origin_in(path, skills);
    let text = disk::read_text(&origin)?;
    let document = Document::parse(&text, &origin)?;
    let root = document.root();
    // Its lists can look like ours, but their setup and graders would be left out.
    if is_yaml(path)
        && dialect::stem(path) == "eval"
        && root.has_any(&["tasks", "scenarios", "stimuli", "graders"])
    {
        let hint = "greenroom reads evals.json, trigger sets and Claude Code's plugin cases";
        return Err(bad_eval(
            &origin,
            "this is another tool's format, which is not understood",
            hint,
        ));
    }
    let lists = QueryList::all(&root).map_err(|error| error.diagnostic(Code::BadEval))?;
    let declared = root
        .get_any(&["skill_name", "skill"])
        .and_then(|name| name.text().ok());
    let reader = ListReader {
        path,
        skills,
        owner: skills.owner(declared.as_deref(), path),
    };

    let mut contents = Contents::default();
    let mut items = Vec::new();
    let mut number = 0;
    for list in lists {
        for node in list.node.items() {
            number += 1;
            match reader.item(&node, number, list.should_trigger) {
                Ok(item) => items.push(item),
                Err(error) => contents.errors.push(error.diagnostic(Code::BadEval)),
            }
        }
    }
    // If no item can be read, the shape is the one thing that is wrong.
    if items.is_empty() {
        let empty = || bad_eval(&origin, "the list is empty", "add a case or a query");
        return Err(contents.errors.into_iter().next().unwrap_or_else(empty));
    }

    let mut named: Vec<&SkillFile> = Vec::new();
    for skill in items.iter().filter_map(|item| item.skill) {
        if !named.contains(&skill) {
            named.push(skill);
        }
    }
    if named.is_empty() {
        return Err(no_owner(&origin, declared.as_deref(), skills));
    }
    let has_tasks = items.iter().any(|item| matches!(item.test, Test::Task(_)));
    let with_scripts = if has_tasks { &named[..] } else { &[] };
    let file = EvalFile::new(origin, path, with_scripts, None, skills.env());
    let mut all_named: Option<Arc<Subject>> = None;
    let mut ids = HashSet::new();
    for mut item in items {
        let subject = match (item.skill, &item.test) {
            (Some(skill), _) => skills.subject(skill),
            (
                None,
                Test::Trigger {
                    should_trigger: false,
                },
            ) => all_named
                .get_or_insert_with(|| skills.group(None, &named))
                .clone(),
            (None, _) => {
                contents
                    .errors
                    .push(no_owner(&item.origin, declared.as_deref(), skills));
                continue;
            }
        };
        while !ids.insert(item.id.clone()) {
            item.id = format!("{}-{}", item.id, ids.len() + 1);
        }
        contents.cases.push(Case {
            id: item.id,
            prompt: item.prompt,
            subject,
            file: file.clone(),
            test: item.test,
        });
    }
    Ok(contents)
}

impl<'a> QueryList<'a> {
    /// Returns a file's lists: the file itself, the two lists of a trigger set, or the list under
    /// its one key that has a list of prompts.
    pub fn all(root: &Node<'a>) -> Read<Vec<Self>> {
        let plain = |node| Self {
            node,
            should_trigger: None,
        };
        if root.value.is_array() {
            return Ok(vec![plain(root.clone())]);
        }
        if root.value.is_null() {
            return Err(root.error("the file is empty", "add a list of cases or of queries"));
        }
        if !root.value.is_object() {
            return Err(root.type_error("a list of cases or of queries"));
        }
        let mut lists = Vec::new();
        for (keys, should_trigger) in [(SHOULD_KEYS, true), (SHOULD_NOT_KEYS, false)] {
            if let Some(node) = keys.iter().find_map(|key| root.entry(key)) {
                let should_trigger = Some(should_trigger);
                lists.push(Self {
                    node,
                    should_trigger,
                });
            }
        }
        if !lists.is_empty() {
            return Ok(lists);
        }

        let mut entries = root.entries()?;
        entries.retain(|entry| entry.value.is_array());
        let has_prompts = |list: &Node| list.items().iter().any(|item| item.has_any(PROMPT_KEYS));
        if entries.len() > 1 {
            entries.retain(has_prompts);
        }
        let keys: Vec<_> = entries
            .iter()
            .map(|entry| format!("`{}`", entry.key))
            .collect();
        let hint = "greenroom reads one list of cases with `prompt` and `expectations`, \
                    or of queries with `query` and `should_trigger`";
        match &entries[..] {
            [only] if only.items().is_empty() || has_prompts(only) => Ok(vec![plain(only.clone())]),
            [only] => Err(only.error(
                format!("no item of {} has a `prompt` or a `query`", keys[0]),
                hint,
            )),
            [] => Err(root.error(
                "there is no list of prompts, so this shape is not understood",
                hint,
            )),
            // Each of these says what it holds.
            _ if entries
                .iter()
                .all(|list| list.items().iter().all(is_understood)) =>
            {
                Ok(entries.into_iter().map(plain).collect())
            }
            _ => Err(root.error(
                format!(
                    "the lists {} are of a shape that is not understood",
                    keys.join(", ")
                ),
                hint,
            )),
        }
    }
}

impl<'s> ListReader<'s> {
    fn item(&self, node: &Node, number: usize, listed_as: Option<bool>) -> Read<Item<'s>> {
        let prompt = match node.get_any(PROMPT_KEYS) {
            Some(prompt) => prompt.text()?,
            None if listed_as.is_some() && node.value.is_string() => node.text()?,
            None => String::new(),
        };
        if prompt.trim().is_empty() {
            let message = format!("item {number} has no `prompt` or `query`");
            return Err(node.error(message, "give the request that a user would make"));
        }
        let id = node
            .get("id")
            .map_or(number.to_string(), |id| id.as_written());

        let checks = checks::read(node)?;
        let has_expectation = node.has_any(EXPECTATION_KEYS);
        let is_query = if is_trigger_set(self.path) {
            has_expectation || checks.is_empty()
        } else {
            checks.is_empty() && node.has_any(&["should_trigger", "expect_skill"])
        };
        let (test, skill) = if is_query || listed_as.is_some() {
            let (should_trigger, skill) = self.expectation(node, listed_as)?;
            (Test::Trigger { should_trigger }, skill)
        } else if checks.is_empty() {
            let message = format!("the case `{id}` has no check, so it would test nothing");
            return Err(node.error(message, "give it `expectations` or `expected_output`"));
        } else {
            let inputs =
                node.optional("files", |files| files.read_items(|file| self.input(file)))?;
            let task = Task {
                checks,
                inputs: inputs.unwrap_or_default(),
                ..Task::default()
            };
            (Test::Task(Arc::new(task)), self.owner)
        };
        Ok(Item {
            id,
            prompt,
            test,
            skill,
            origin: node.origin(),
        })
    }

    /// Returns whether a query should trigger, and the skill that this is said of.
    fn expectation(
        &self,
        node: &Node,
        listed_as: Option<bool>,
    ) -> Read<(bool, Option<&'s SkillFile>)> {
        let mut flag = listed_as;
        let mut winner = None;
        let mut names_none = false;
        for value in EXPECTATION_KEYS.iter().filter_map(|key| node.entry(key)) {
            if let Ok(given) = value.flag() {
                flag.get_or_insert(given);
            } else if value.value.is_null() || value.keyword() == "none" {
                names_none = true;
            } else {
                let name = value.text()?;
                match self.skills.named(&name, Some(self.path)) {
                    Some(skill) => winner = Some(skill),
                    // Beside a plain yes or no, `expected` is a note.
                    None if flag.is_some() && (value.key == "expected" || flag == Some(false)) => {}
                    None => {
                        let hint = suggest(
                            &name,
                            self.skills.names(),
                            "give true, false or a skill's name",
                        );
                        return Err(value.error(format!("there is no skill named `{name}`"), hint));
                    }
                }
            }
        }
        match (flag, winner) {
            (Some(false), Some(winner)) if self.owner.is_none() => Ok((true, Some(winner))),
            (Some(false), _) => Ok((false, self.owner)),
            (_, Some(winner)) => Ok((true, Some(winner))),
            (Some(true), None) => Ok((true, self.owner)),
            (None, None) if names_none => Ok((false, self.owner)),
            (None, None) => Err(node.error(
                "this query has no `should_trigger`",
                "give true, false or the name of the skill that should win",
            )),
        }
    }

    fn input(&self, node: &Node) -> Read<Input> {
        let origin = node.origin();
        let written = if node.value.is_object() {
            node.require("path")?.text()?
        } else {
            node.text()?
        };
        let path = PathBuf::from(&written);
        let source = if !stays_inside(&path) {
            InputSource::Unavailable(format!("`{written}` reaches outside the trial's project"))
        } else if let Some(text) = node.optional("content", Node::text)? {
            InputSource::Text(text)
        } else {
            self.find_input(&path)
        };
        Ok(Input {
            path,
            source,
            origin,
        })
    }

    fn find_input(&self, path: &Path) -> InputSource {
        let project = &self.skills.env().project;
        let folder = self.path.parent().unwrap_or(self.path);
        let evals = folder.ancestors().find(|folder| folder.ends_with("evals"));
        let mut bases = Vec::from_iter(self.owner.map(SkillFile::folder));
        bases.push(folder);
        bases.extend(evals);
        bases.extend(evals.and_then(Path::parent));
        if self.path.starts_with(project) {
            bases.push(project);
        }

        let mut candidates = bases.iter().map(|base| normalize(&base.join(path)));
        let Some(found) = candidates.find(|candidate| disk::stamp(candidate).is_some()) else {
            return InputSource::Unavailable(format!("the file `{}` is missing", path.display()));
        };
        let real = disk::resolve(&found);
        if !bases
            .iter()
            .any(|base| real.starts_with(disk::resolve(base)))
        {
            return InputSource::Unavailable(format!(
                "`{}` is a link out of the project",
                path.display()
            ));
        }
        InputSource::Copy(found)
    }
}

/// Returns whether an item is a case with a check, or a query that says whether it should trigger.
fn is_understood(item: &Node) -> bool {
    item.has_any(CHECK_KEYS) || item.has_any(&["expected_output", "should_trigger"])
}

fn no_owner(origin: &Origin, declared: Option<&str>, skills: &Skills) -> Diagnostic {
    let fallback = "move it into the skill's `evals/`, or name the skill as `skill_name`";
    match declared {
        Some(name) => {
            let hint = suggest(name, skills.names(), fallback);
            bad_eval(origin, format!("there is no skill named `{name}`"), hint)
        }
        None => bad_eval(origin, "it is not clear which skill this tests", fallback),
    }
}
