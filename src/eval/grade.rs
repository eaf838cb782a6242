//! A task's checks, and how they are applied to a finished run.
//!
//! A check in plain words goes to the judge. The others are Claude Code's graders, which see calls
//! under Claude Code's names for tools and arguments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fancy_regex::Regex;
use globset::GlobMatcher;
use serde_json::{Value, json};

use crate::definition::{Builtin, ToolName, limits};
use crate::dialect::claude_tool_name;
use crate::disk;
use crate::error::{Error, Result};
use crate::protocol::{CallOrigin, Record};
use crate::text::{one_line, pluralize};
use crate::trial::{CheckResult, HostLimits, Trace, TracedCall};

const MAX_QUOTE_LENGTH: usize = 200;

#[derive(Debug)]
pub struct Check {
    pub text: String,
    pub grader: Grader,
    /// Whether the check also applies to a run without the skill.
    pub in_baseline: bool,
}

#[derive(Debug)]
pub enum Grader {
    /// The judge decides whether the check's text holds. It is also shown `file`.
    Judge { file: Option<PathBuf> },
    Regex {
        regex: Regex,
        count: MatchCount,
        target: Target,
    },
    ToolUsed {
        calls: CallFilter,
        min: usize,
        max: Option<usize>,
    },
    ToolOrder {
        before: CallFilter,
        after: CallFilter,
    },
    /// The run created a file that matches, or none.
    FileExists { glob: GlobMatcher, exists: bool },
}

#[derive(Debug, Clone, Copy)]
pub enum MatchCount {
    AtLeastOne,
    Exactly(usize),
}

/// The text that a regular expression is applied to.
#[derive(Debug)]
pub enum Target {
    Answer,
    /// The messages, as one line of JSON each.
    Trace,
    /// The paths of the files that the run created, one a line.
    CreatedFiles,
    File(PathBuf),
}

/// Selects the model's calls by their tool and their arguments.
#[derive(Debug)]
pub struct CallFilter {
    /// The tool as the grader names it.
    pub name: String,
    pub tools: Vec<ToolName>,
    pub input: Option<Regex>,
}

/// A finished run, as graders see it.
pub struct Work<'a> {
    pub trace: &'a Trace<'a>,
    pub answer: &'a str,
    pub workspace: &'a Path,
    /// The files that did not exist before the run, relative to the workspace.
    pub created: BTreeSet<PathBuf>,
    /// `None` in the own loop.
    pub host_limits: Option<HostLimits>,
}

impl Check {
    pub fn for_judge(text: String) -> Self {
        Self {
            text,
            grader: Grader::Judge { file: None },
            in_baseline: true,
        }
    }

    pub fn needs_judge(&self) -> bool {
        matches!(self.grader, Grader::Judge { .. })
    }

    /// Applies the check. One that needs the judge is skipped. An error is not a verdict.
    pub fn apply(&self, work: &Work) -> Result<CheckResult> {
        let (passed, evidence) = match &self.grader {
            Grader::Judge { .. } => {
                return Ok(CheckResult::skipped(
                    &self.text,
                    "only a live run is judged",
                ));
            }
            Grader::Regex {
                regex,
                count,
                target,
            } => match work.text_of(target) {
                Ok(text) => count_matches(regex, *count, &text)?,
                Err(missing) => (false, missing.message),
            },
            Grader::ToolUsed { calls, min, max } => {
                let count = work.positions_of(calls)?.len();
                let passed = count >= *min && max.is_none_or(|max| count <= max);
                (
                    passed,
                    format!("{} of {}", pluralize(count, "such call"), calls.name),
                )
            }
            Grader::ToolOrder { before, after } => work.order_of(before, after)?,
            Grader::FileExists { glob, exists } => {
                match work.created.iter().find(|path| glob.is_match(path)) {
                    Some(path) => (*exists, format!("{} was created", path.display())),
                    None => (!exists, "no such file was created".to_owned()),
                }
            }
        };
        Ok(CheckResult::new(&self.text, passed, evidence))
    }
}

impl Work<'_> {
    fn text_of(&self, target: &Target) -> Result<String> {
        Ok(match target {
            Target::Answer => self.answer.to_owned(),
            Target::Trace => self.trace_as_json(),
            Target::CreatedFiles => {
                let paths: Vec<_> = self
                    .created
                    .iter()
                    .map(|path| path.to_string_lossy())
                    .collect();
                paths.join("\n")
            }
            Target::File(path) => {
                let resolved = disk::resolve(&self.workspace.join(path));
                if !resolved.starts_with(self.workspace) {
                    return Err(Error::io("read", path)("it leads out of the project"));
                }
                let bytes = disk::read_bytes(&resolved, limits::OVERFLOW_BYTES)
                    .map_err(Error::io("read", path))?;
                String::from_utf8_lossy(&bytes).into_owned()
            }
        })
    }

    /// Returns the position, among all calls, of each that the filter selects.
    fn positions_of(&self, filter: &CallFilter) -> Result<Vec<usize>> {
        let is_meant = |builtin: Builtin| {
            let mut tools = filter.tools.iter();
            tools.any(|tool| tool.matches(builtin.name()))
        };
        let mut positions = Vec::new();
        for (position, traced) in self.trace.calls().iter().enumerate() {
            let mut tools = filter.tools.iter();
            if traced.origin == CallOrigin::Skill
                || !tools.any(|tool| tool.matches(&traced.call.tool))
            {
                continue;
            }
            let is_selected = match &filter.input {
                Some(regex) => regex
                    .is_match(&self.input_of(traced).to_string())
                    .map_err(regex_error)?,
                None => true,
            };
            if is_selected {
                positions.push(position);
            }
        }
        if positions.is_empty()
            && let Some(limits) = self.host_limits
            && let Some(reason) = limits.unseen_use(self.trace, is_meant)
        {
            return Err(Error::new(limits.describe(&filter.name, &reason)));
        }
        Ok(positions)
    }

    fn order_of(&self, before: &CallFilter, after: &CallFilter) -> Result<(bool, String)> {
        let first_before = self.positions_of(before)?.first().copied();
        let first_after = self.positions_of(after)?.first().copied();
        Ok(match (first_before, first_after) {
            (None, _) => (false, format!("no such call of {}", before.name)),
            (_, None) => (false, format!("no such call of {}", after.name)),
            (Some(first), Some(second)) if first < second => {
                (true, format!("{} came first", before.name))
            }
            _ => (false, format!("{} came first", after.name)),
        })
    }

    /// Returns a call's arguments as Claude Code's tool of the same purpose would have them.
    fn input_of(&self, traced: &TracedCall) -> Value {
        let mut input = traced.call.arguments.clone();
        let renames: &[_] = match traced.call.tool.parse() {
            Ok(Builtin::LoadSkill) => &[("skill_name", "skill"), ("arguments", "args")],
            Ok(Builtin::Task) => &[("agent", "subagent_type"), ("instruction", "prompt")],
            _ => &[],
        };
        if let Some(map) = input.as_object_mut() {
            for (ours, theirs) in renames {
                if let Some(value) = map.shift_remove(*ours) {
                    map.insert((*theirs).to_owned(), value);
                }
            }
            if let Some(Value::String(path)) = map.get_mut("file_path") {
                let absolute: PathBuf = self.workspace.join(&path).components().collect();
                *path = absolute.display().to_string();
            }
        }
        input
    }

    fn trace_as_json(&self) -> String {
        let message = |role: &str, block: Value| {
            json!({"type": role, "message": {"role": role, "content": [block]}}).to_string() + "\n"
        };
        let mut calls = self.trace.calls().iter();
        let mut lines = String::new();
        for (_, record) in self.trace.records() {
            match record {
                Record::Assistant(reply) if !reply.text.is_empty() => {
                    lines += &message("assistant", json!({"type": "text", "text": reply.text}));
                }
                Record::ToolCall { .. } => {
                    let Some(traced) = calls.next() else { continue };
                    let tool = traced.call.tool.as_str();
                    let name = tool
                        .parse()
                        .map_or(tool, |builtin| claude_tool_name(builtin));
                    let input = self.input_of(traced);
                    lines += &message(
                        "assistant",
                        json!({"type": "tool_use", "name": name, "input": input}),
                    );
                }
                Record::ToolResult(outcome) => {
                    let content = outcome.result.text_for_model();
                    lines += &message("user", json!({"type": "tool_result", "content": content}));
                }
                _ => {}
            }
        }
        lines
    }
}

fn count_matches(regex: &Regex, wanted: MatchCount, text: &str) -> Result<(bool, String)> {
    let mut count = 0;
    let mut first = None;
    for found in regex.find_iter(text) {
        let found = found.map_err(regex_error)?;
        first.get_or_insert(found.as_str());
        count += 1;
    }
    let passed = match wanted {
        MatchCount::AtLeastOne => count > 0,
        MatchCount::Exactly(wanted) => count == wanted,
    };
    let evidence = match first {
        Some(first) => format!(
            "{}: {}",
            pluralize(count, "match"),
            one_line(first, MAX_QUOTE_LENGTH)
        ),
        None if text.trim().is_empty() => "no match: the text is empty".to_owned(),
        None => format!("no match in: {}", one_line(text, MAX_QUOTE_LENGTH)),
    };
    Ok((passed, evidence))
}

fn regex_error(error: fancy_regex::Error) -> Error {
    Error::new(format!("a grader's pattern could not be applied: {error}"))
}
