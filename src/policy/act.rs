//! The things that a call does, each of which is judged alone, and whether a rule or a grant covers one.

use std::path::{Path, PathBuf};

use reqwest::Url;
use serde_json::Value;

use super::Call;
use super::shell::Simple;
use super::words::HOLE;
use crate::definition::{
    Action, Anchors, Condition, GrantScope, PathPattern, Rule, ToolKind, ToolSelector,
};
use crate::text::wildcard;

#[derive(Debug, Clone, PartialEq)]
pub enum Act {
    /// A call of which nothing more is known.
    Plain,
    Path(Place),
    Command(Simple),
    Url(Url),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub spelled: PathBuf,
    pub resolved: PathBuf,
    pub writes: bool,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// What a file tool is given.
    Subject,
    Redirection,
    /// A word of a command, which may not be meant as a path at all.
    Argument {
        exists: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// Depending on text that is computed.
    Maybe,
    Yes,
}

impl Place {
    pub fn both(&self) -> [&Path; 2] {
        [&self.spelled, &self.resolved]
    }
}

impl Act {
    /// A rule that allows must fit in every reading of the act; one that asks or denies, in any.
    pub fn fit(&self, rule: &Rule, call: &Call, anchors: &Anchors) -> Fit {
        let (tool, kind) = match self {
            Self::Path(Place {
                role: Role::Redirection,
                writes: true,
                ..
            }) => ("write_file", ToolKind::Write),
            Self::Path(Place {
                role: Role::Redirection | Role::Argument { .. },
                ..
            }) => ("read_file", ToolKind::Read),
            _ => (call.tool.as_str(), call.kind),
        };
        let is_specific = |condition: &Condition| match condition {
            Condition::Path(patterns) => !patterns.iter().any(PathPattern::is_blanket),
            Condition::Command(patterns) => !patterns.iter().any(|pattern| pattern == "*"),
            _ => false,
        };
        let is_meant = match self {
            Self::Path(Place {
                role: Role::Argument { exists },
                ..
            }) => {
                rule.conditions.iter().any(is_specific)
                    || (*exists && rule.tool != ToolSelector::Any)
            }
            Self::Command(simple) if simple.is_companion => rule.conditions.iter().any(is_specific),
            _ => true,
        };
        if !is_meant || !rule.tool.covers(tool, kind) {
            return Fit::No;
        }
        rule.conditions
            .iter()
            .map(|condition| self.holds(condition, rule.action == Action::Allow, call, anchors))
            .min()
            .unwrap_or(Fit::Yes)
    }

    fn holds(&self, condition: &Condition, strictly: bool, call: &Call, anchors: &Anchors) -> Fit {
        let of_paths = |place: &Place, test: &dyn Fn(&Path) -> bool| {
            if strictly {
                place.both().into_iter().all(test)
            } else {
                place.both().into_iter().any(test)
            }
        };
        let holds = match (condition, self) {
            (Condition::Command(patterns), Self::Command(simple)) => {
                return patterns
                    .iter()
                    .map(|pattern| command_fit(pattern, simple, strictly))
                    .max()
                    .unwrap_or(Fit::No);
            }
            (Condition::Path(patterns), Self::Path(place)) => of_paths(place, &|path| {
                PathPattern::any_matches(patterns, path, anchors)
            }),
            (Condition::Outside, Self::Path(place)) => {
                !place.resolved.starts_with(&anchors.project)
            }
            (Condition::Url(patterns), Self::Url(url)) => patterns
                .iter()
                .any(|pattern| url_fits(pattern, url, strictly)),
            (Condition::Domain(domains), Self::Url(url)) => {
                let host = url.host_str().unwrap_or_default().trim_end_matches('.');
                domains
                    .iter()
                    .map(|domain| domain.to_lowercase())
                    .any(|domain| wildcard(&domain, host) || host.ends_with(&format!(".{domain}")))
            }
            (Condition::Argument(name, patterns), _) => argument_fits(call, name, patterns),
            // For a custom or MCP tool, these are arguments like any other.
            (Condition::Command(patterns), Self::Plain) => ["cmd", "command"]
                .iter()
                .any(|name| argument_fits(call, name, patterns)),
            (Condition::Url(patterns), Self::Plain) => argument_fits(call, "url", patterns),
            (Condition::Word(words), _) => {
                let mut texts = texts_in(&call.arguments);
                texts.extend(if let Self::Command(simple) = self {
                    Some(simple.words.join(" "))
                } else {
                    None
                });
                words
                    .iter()
                    .any(|word| texts.iter().any(|text| has_word(text, word)))
            }
            _ => false,
        };
        if holds { Fit::Yes } else { Fit::No }
    }

    /// The narrowest grant that is of use.
    pub fn grant(&self, call: &Call, anchors: &Anchors) -> Option<GrantScope> {
        Some(match self {
            Self::Plain => GrantScope::Tool(call.tool.clone()),
            Self::Url(url) => GrantScope::Host(url.host_str()?.to_owned()),
            Self::Command(simple) => command_grant(simple)?,
            Self::Path(place) => {
                let relative = place.resolved.strip_prefix(&anchors.project).ok()?;
                let folder = relative.parent().filter(|folder| *folder != Path::new(""));
                let text = folder.map_or_else(
                    || relative.display().to_string(),
                    |folder| format!("{}/", folder.display()),
                );
                if place.writes {
                    GrantScope::Writing(text)
                } else {
                    GrantScope::Reading(text)
                }
            }
        })
    }

    pub fn is_granted(&self, grant: &GrantScope, tool: &str, project: &Path) -> bool {
        let within = |place: &Place, text: &str| {
            let granted = project.join(text);
            if text.ends_with('/') {
                place.resolved.starts_with(granted)
            } else {
                place.resolved == granted
            }
        };
        match (self, grant) {
            (Self::Plain, GrantScope::Tool(granted)) => granted == tool,
            (Self::Url(url), GrantScope::Host(host)) => url.host_str() == Some(host),
            (Self::Command(simple), GrantScope::Command(_)) => {
                exact_line(simple).is_some_and(|line| GrantScope::Command(line) == *grant)
            }
            (Self::Command(simple), GrantScope::CommandsStarting(start)) => {
                simple.variables.is_empty()
                    && simple
                        .words
                        .starts_with(&start.split(' ').map(str::to_owned).collect::<Vec<_>>())
            }
            (Self::Path(place), GrantScope::Writing(text)) => place.writes && within(place, text),
            (Self::Path(place), GrantScope::Reading(text)) => !place.writes && within(place, text),
            _ => false,
        }
    }
}

/// Whether a pattern of a rule covers a line as it is written.
pub fn command_matches(pattern: &str, line: &str) -> bool {
    wildcard(pattern, line)
        || pattern
            .strip_suffix(" *")
            .is_some_and(|bare| wildcard(bare, line))
}

fn command_fit(pattern: &str, simple: &Simple, strictly: bool) -> Fit {
    let Some((program, arguments)) = simple.words.split_first() else {
        return Fit::No;
    };
    let line = |start: &str, skip_holes: bool| {
        let kept = arguments
            .iter()
            .map(String::as_str)
            .filter(|word| !skip_holes || !word.chars().all(|c| c == HOLE));
        std::iter::once(start)
            .chain(kept)
            .collect::<Vec<_>>()
            .join(" ")
    };
    // A space inside a name or a value must not pass for the space between two words.
    let whole = simple
        .variables
        .iter()
        .chain([program])
        .map(|word| word.replace(' ', "\u{1}"))
        .collect::<Vec<_>>()
        .join(" ");
    if strictly {
        let names_variables = simple.variables.is_empty()
            || pattern == "*"
            || simple
                .variables
                .iter()
                .all(|each| pattern.contains(each.split_inclusive('=').next().unwrap_or(each)));
        return if names_variables && command_matches(pattern, &line(&whole, false)) {
            Fit::Yes
        } else {
            Fit::No
        };
    }
    let starts = [
        whole.as_str(),
        program,
        program.rsplit('/').next().unwrap_or(program),
    ];
    if starts
        .iter()
        .any(|start| command_matches(pattern, &line(start, false)))
    {
        return Fit::Yes;
    }
    let patterns = [pattern, pattern.strip_suffix(" *").unwrap_or(pattern)];
    let mut lines = starts
        .iter()
        .flat_map(|start| [line(start, false), line(start, true)])
        .filter(|_| simple.words.iter().any(|word| word.contains(HOLE)));
    if lines.any(|line| patterns.iter().any(|pattern| could_match(pattern, &line))) {
        Fit::Maybe
    } else {
        Fit::No
    }
}

/// Whether the holes of `line` can be filled so that it matches.
fn could_match(pattern: &str, line: &str) -> bool {
    let (Some((line_start, _)), Some((_, line_end))) =
        (line.split_once(HOLE), line.rsplit_once(HOLE))
    else {
        return wildcard(pattern, line);
    };
    let (Some((start, _)), Some((_, end))) = (pattern.split_once('*'), pattern.rsplit_once('*'))
    else {
        return wildcard(&line.replace(HOLE, "*"), pattern);
    };
    (start.starts_with(line_start) || line_start.starts_with(start))
        && (end.ends_with(line_end) || line_end.ends_with(end))
}

/// A `*` in a pattern's host stays in the host.
fn url_fits(pattern: &str, url: &Url, strictly: bool) -> bool {
    let port = url
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let path = format!(
        "{}{}",
        url.path(),
        url.query()
            .map(|query| format!("?{query}"))
            .unwrap_or_default()
    );
    let (scheme, rest) = pattern.split_once("://").unwrap_or(("*", pattern));
    let (authority, wanted) = rest.find('/').map_or((rest, "*"), |at| rest.split_at(at));
    let authority = authority.to_lowercase();
    let by_parts = wildcard(scheme, url.scheme())
        && wildcard(wanted, &path)
        && (wildcard(&authority, &format!("{host}{port}"))
            || (!strictly && wildcard(&authority, host)));
    by_parts || (!strictly && wildcard(pattern, url.as_str()))
}

fn argument_fits(call: &Call, name: &str, patterns: &[String]) -> bool {
    let given = call.arguments.get(name).map(texts_in).unwrap_or_default();
    let is_name = ["agent", "skill_name"].contains(&name);
    let key = |text: &str| {
        if is_name {
            crate::definition::name_key(text)
        } else {
            text.to_owned()
        }
    };
    let spellings = |text: &'_ String| {
        [
            key(text),
            key(text.rsplit(':').next().filter(|_| is_name).unwrap_or(text)),
        ]
    };
    let fits = |pattern: &String, text: &String| {
        spellings(text)
            .iter()
            .any(|text| wildcard(&key(pattern.trim_start_matches("greenroom:")), text))
    };
    given
        .iter()
        .any(|text| patterns.iter().any(|pattern| fits(pattern, text)))
}

fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(map) => map.values().flat_map(texts_in).collect(),
        other => vec![other.to_string()],
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.to_lowercase(), word.to_lowercase());
    let joins = |inner: Option<char>, outer: Option<char>| {
        inner.zip(outer).is_some_and(|pair| {
            <[char; 2]>::from(pair)
                .iter()
                .all(|c| c.is_alphanumeric() || *c == '_')
        })
    };
    text.match_indices(&word).any(|(at, _)| {
        !joins(word.chars().next(), text[..at].chars().next_back())
            && !joins(
                word.chars().next_back(),
                text[at + word.len()..].chars().next(),
            )
    })
}

fn exact_line(simple: &Simple) -> Option<String> {
    let quoted: Option<Vec<_>> = simple
        .words
        .iter()
        .map(|word| shlex::try_quote(word).ok())
        .collect();
    Some(
        simple
            .variables
            .iter()
            .map(|each| each.into())
            .chain(quoted?)
            .collect::<Vec<_>>()
            .join(" "),
    )
    .filter(|line| !line.contains(HOLE))
}

/// A program with a subcommand is granted with any arguments. Any other is granted as it stands, unless it only looks.
fn command_grant(simple: &Simple) -> Option<GrantScope> {
    const WITH_SUBCOMMANDS: &[&str] = &[
        "cargo", "git", "npm", "pnpm", "yarn", "bun", "go", "make", "just", "gh", "docker",
        "dotnet", "mvn", "gradle", "uv", "poetry",
    ];
    const RUN_ANYTHING: &[&str] = &["run", "exec", "x", "dlx", "api", "config"];
    const PLAIN: &[&str] = &[
        "ls", "cat", "head", "tail", "wc", "grep", "echo", "pwd", "diff", "pytest", "mkdir",
        "touch", "stat", "which",
    ];
    let is_word = |word: &String| {
        word.starts_with(char::is_alphabetic)
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || "-_:".contains(c))
    };
    let length = match &simple.words[..] {
        _ if !simple.variables.is_empty() => 0,
        [program, ..] if PLAIN.contains(&program.as_str()) => 1,
        [program, verb, ..]
            if WITH_SUBCOMMANDS.contains(&program.as_str())
                && is_word(verb)
                && !RUN_ANYTHING.contains(&verb.as_str()) =>
        {
            2
        }
        _ => 0,
    };
    if length == 0 {
        exact_line(simple).map(GrantScope::Command)
    } else {
        Some(GrantScope::CommandsStarting(
            simple.words[..length].join(" "),
        ))
    }
}
