//! Reads one of Claude Code's graders, from a file's frontmatter or from an item of `case.yaml`.

use std::path::PathBuf;

use fancy_regex::Regex;
use globset::GlobBuilder;

use crate::definition::{Builtin, ToolName};
use crate::dialect::{Node, Read, known_tool_names, tool_names};
use crate::eval::grade::{CallFilter, Check, Grader, MatchCount, Target};
use crate::eval::js_regex;
use crate::text::{nearest, one_line};
use crate::trial::stays_inside;

/// The keys of every grader. `weight` has no effect, since a trial must pass all its checks.
const COMMON_KEYS: &[&str] = &["type", "name", "description", "weight", "arm"];

/// Returns a grader with the text that describes it. `body` is what follows the frontmatter.
type Parser = fn(&Node, body: &str) -> Read<(Grader, String)>;

/// Each type of grader, with its options and the function that reads them.
const TYPES: &[(&str, &[&str], Parser)] = &[
    ("regex", &["pattern", "flags", "match", "target"], regex),
    (
        "tool_used",
        &["tool", "input_match", "min", "max"],
        tool_used,
    ),
    ("tool_order", &["before", "after"], tool_order),
    ("file_exists", &["path", "exists"], file_exists),
    ("llm", &["criteria", "focus"], llm),
];

pub fn read(keys: &Node, name: &str, body: &str) -> Read<Check> {
    let type_node = keys.require("type")?;
    let type_name = type_node.keyword();
    let Some((_, options, parser)) = TYPES.iter().find(|(known, ..)| *known == type_name) else {
        let known: Vec<_> = TYPES.iter().map(|(name, ..)| *name).collect();
        let message = format!(
            "the grader type `{}` is not understood",
            type_node.as_written()
        );
        return Err(type_node.error(message, format!("the types are {}", known.join(", "))));
    };
    keys.deny_unknown_keys(&[COMMON_KEYS, options].concat())?;
    let (grader, mut text) = parser(keys, body)?;

    let in_baseline = match keys.get("arm") {
        Some(arm) if arm.keyword() == "both" => true,
        Some(arm) if arm.keyword() == "with-only" => false,
        Some(arm) => return Err(arm.type_error("`both` or `with-only`")),
        None => !matches!(&grader, Grader::ToolUsed { calls, .. } if loads_skills(calls)),
    };
    if !name.is_empty() && !matches!(grader, Grader::Judge { .. }) {
        text = format!("{name}: {text}");
    }
    Ok(Check {
        text,
        grader,
        in_baseline,
    })
}

fn regex(keys: &Node, body: &str) -> Read<(Grader, String)> {
    let pattern = keys
        .optional("pattern", Node::text)?
        .unwrap_or_else(|| body.to_owned());
    let flags = keys.optional("flags", Node::text)?.unwrap_or_default();
    let regex = compile(
        &pattern,
        &flags,
        &keys.get("pattern").unwrap_or_else(|| keys.clone()),
    )?;
    let count = keys
        .optional("match", match_count)?
        .unwrap_or(MatchCount::AtLeastOne);
    let target = keys.optional("target", target)?.unwrap_or(Target::Answer);

    let subject = match &target {
        Target::Answer => "the answer".to_owned(),
        Target::Trace => "the trace".to_owned(),
        Target::CreatedFiles => "the list of created files".to_owned(),
        Target::File(path) => path.display().to_string(),
    };
    let text = match count {
        MatchCount::AtLeastOne => format!("{subject} matches /{pattern}/{flags}"),
        MatchCount::Exactly(0) => format!("{subject} does not match /{pattern}/{flags}"),
        MatchCount::Exactly(count) => {
            format!("{subject} matches /{pattern}/{flags} {}", times(count))
        }
    };
    Ok((
        Grader::Regex {
            regex,
            count,
            target,
        },
        text,
    ))
}

fn tool_used(keys: &Node, _: &str) -> Read<(Grader, String)> {
    let (calls, subject) = call_filter(&keys.require("tool")?, keys.get("input_match"))?;
    let min = keys.optional("min", Node::count)?.unwrap_or(1) as usize;
    let max = keys.optional("max", Node::count)?.map(|max| max as usize);
    let text = match (min, max) {
        (0, None) => {
            return Err(keys.error(
                "with `min: 0` and no `max`, this can never fail",
                "add `max`",
            ));
        }
        (_, Some(max)) if max < min => {
            let message = format!("`max` is below `min`, which is {min}, so this can never pass");
            return Err(keys.error(message, "for a tool that must not be called, set both to 0"));
        }
        (_, Some(0)) => format!("{subject} is never called"),
        (1, None) => format!("{subject} is called"),
        (_, None) => format!("{subject} is called at least {}", times(min)),
        (_, Some(max)) if max == min => format!("{subject} is called {}", times(min)),
        (_, Some(max)) => format!("{subject} is called {min} to {max} times"),
    };
    Ok((Grader::ToolUsed { calls, min, max }, text))
}

fn tool_order(keys: &Node, _: &str) -> Read<(Grader, String)> {
    let read = |key| {
        let node = keys.require(key)?;
        if !node.value.is_object() {
            return call_filter(&node, None);
        }
        node.deny_unknown_keys(&["tool", "input_match"])?;
        call_filter(&node.require("tool")?, node.get("input_match"))
    };
    let (before, first) = read("before")?;
    let (after, second) = read("after")?;
    Ok((
        Grader::ToolOrder { before, after },
        format!("{first} is called before {second}"),
    ))
}

fn file_exists(keys: &Node, _: &str) -> Read<(Grader, String)> {
    let node = keys.require("path")?;
    let path = relative_path(&node)?.display().to_string();
    let glob = GlobBuilder::new(path.trim_start_matches("./"))
        .literal_separator(true)
        .build();
    let glob = glob.map_err(|error| node.error("`path` is not a valid glob", error.to_string()))?;
    let exists = keys.optional("exists", Node::flag)?.unwrap_or(true);
    let text = format!("{path} is {}created", if exists { "" } else { "not " });
    Ok((
        Grader::FileExists {
            glob: glob.compile_matcher(),
            exists,
        },
        text,
    ))
}

fn llm(keys: &Node, body: &str) -> Read<(Grader, String)> {
    let criteria = keys
        .optional("criteria", Node::text)?
        .unwrap_or_else(|| body.to_owned());
    if criteria.trim().is_empty() {
        let hint = "write them below the frontmatter, or as `criteria`";
        return Err(keys.error("the grader has no criteria", hint));
    }
    // The judge always gets the calls, the answer and the changed files.
    let (file, text) = match keys.optional("focus", target)? {
        Some(Target::File(path)) => {
            let text = format!("Of the file {}: {}", path.display(), criteria.trim());
            (Some(path), text)
        }
        _ => (None, criteria.trim().to_owned()),
    };
    Ok((Grader::Judge { file }, text))
}

/// Returns the filter for a tool's calls, and the words for those calls.
fn call_filter(tool: &Node, input_match: Option<Node>) -> Read<(CallFilter, String)> {
    let name = tool.text()?;
    // Claude Code has renamed `Task` to `Agent`.
    let tools = match name.as_str() {
        "Agent" => vec![ToolName::Builtin(Builtin::Task)],
        _ => tool_names(&name),
    };
    // A misspelt tool would never be called, and so would pass a grader with `max: 0`.
    if let [ToolName::Other(_)] = tools[..]
        && let Some(meant) = nearest(&name, known_tool_names())
    {
        return Err(tool.error(
            format!("there is no tool `{name}`"),
            format!("did you mean `{meant}`?"),
        ));
    }
    let mut text = name.clone();
    let mut input = None;
    if let Some(node) = input_match {
        let pattern = node.text()?;
        input = Some(compile(&pattern, "", &node)?);
        text += &format!(" with /{pattern}/");
    }
    Ok((CallFilter { name, tools, input }, text))
}

fn loads_skills(calls: &CallFilter) -> bool {
    calls.tools == [ToolName::Builtin(Builtin::LoadSkill)]
}

fn compile(pattern: &str, flags: &str, node: &Node) -> Read<Regex> {
    if pattern.is_empty() {
        return Err(node.error(
            "the pattern is empty, so it matches anything",
            "give `pattern`",
        ));
    }
    js_regex::compile(pattern, flags).map_err(|cause| {
        let message = format!(
            "/{}/{flags} is not a valid regular expression",
            one_line(pattern, 60)
        );
        node.error(message, one_line(&cause, 200))
    })
}

fn match_count(node: &Node) -> Read<MatchCount> {
    let keyword = node.keyword();
    let count = keyword
        .strip_prefix("count:")
        .and_then(|count| count.trim().parse().ok());
    match (keyword.as_str(), count) {
        ("contains", _) => Ok(MatchCount::AtLeastOne),
        ("not_contains", _) => Ok(MatchCount::Exactly(0)),
        (_, Some(count)) => Ok(MatchCount::Exactly(count)),
        _ => Err(node.type_error("`contains`, `not_contains` or `count:N`")),
    }
}

fn target(node: &Node) -> Read<Target> {
    if node.value_of("source") == "file" {
        node.deny_unknown_keys(&["source", "path"])?;
        return relative_path(&node.require("path")?).map(Target::File);
    }
    match node.keyword().as_str() {
        "last_message" => Ok(Target::Answer),
        "trace" => Ok(Target::Trace),
        "files" => Ok(Target::CreatedFiles),
        _ => {
            Err(node.type_error("`last_message`, `trace`, `files` or `{ source: file, path: … }`"))
        }
    }
}

fn relative_path(node: &Node) -> Read<PathBuf> {
    let path = PathBuf::from(node.text()?);
    if !stays_inside(&path) {
        return Err(node.type_error("a relative path without `..`"));
    }
    Ok(path)
}

fn times(count: usize) -> String {
    match count {
        1 => "once".to_owned(),
        _ => format!("{count} times"),
    }
}
