//! A run's first turn as a scenario that a person would want to edit.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::expect::{Made, Trace};
use super::parse::VERSION;
use super::slips::misfire;
use super::{Mode, Scenario, Verdict, play};
use crate::catalog::Catalog;
use crate::definition::{Action, Builtin, Origin, ToolKind, secret_marker};
use crate::disk;
use crate::error::{Error, Result};
use crate::plan::{Disk, Plan};
use crate::protocol::*;
use crate::provider::{Said, ToolCall};
use crate::session::Engine;
use crate::store::Contents;

const LARGEST_FILE: u64 = 200_000;

/// The agent and the first words of the goal.
pub fn default_name(agent: &str, goal: &str) -> String {
    let words = agent.split(|c: char| !c.is_alphanumeric()).chain(
        goal.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(4),
    );
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.chars().take(20).collect::<String>().to_lowercase())
        .collect::<Vec<_>>()
        .join("-")
}

/// `folder` is the run's, where earlier contents are kept.
pub fn as_scenario(events: &[Event], folder: &Path, catalog: &Catalog) -> Result<String> {
    let end = events.iter().position(Event::ends_turn).ok_or_else(|| {
        Error::new("the run's first turn has not ended").hint("wait for it, or cancel it")
    })?;
    let trace = Trace::new(&events[..=end], catalog);
    let mut lines = vec![
        "# Saved from a run. Played from its script, it proves tools and rules; `--live` tries the prompt.".to_owned(),
        format!("version: {VERSION}"),
    ];
    if events[end + 1..].iter().any(Event::ends_turn) {
        lines.insert(
            1,
            "# The conversation went on; this is its first turn.".to_owned(),
        );
    }
    let root = || {
        trace
            .records()
            .filter(|(event, ..)| event.session == ROOT)
            .map(|(.., record)| record)
    };
    let goal = root()
        .find_map(|record| {
            if let Record::User {
                typed: Some(typed), ..
            } = record
            {
                Some(typed)
            } else {
                None
            }
        })
        .ok_or_else(|| Error::new("the run has no message"))?;
    lines.extend(root().find_map(|record| {
        if let Record::SessionStarted(Identity {
            agent,
            is_profile: false,
            ..
        }) = record
        {
            Some(format!("agent: {}", flow(&json!(agent))))
        } else {
            None
        }
    }));
    // As a goal, a call made by hand would be made again. It becomes the script's first turn.
    let goal = if by_hand(&trace, ROOT).is_some() {
        format!("Make this call: {goal}")
    } else {
        goal.clone()
    };
    lines.push(format!("goal: {}", block(&goal, 2)));
    let context = root()
        .take_while(|record| !matches!(record, Record::User { typed: Some(_), .. }))
        .find_map(|record| {
            let Record::User { text, .. } = record else {
                return None;
            };
            text.strip_prefix("<context>\n")?
                .strip_suffix("\n</context>")
        });
    lines.extend(context.map(|context| format!("context: {}", block(context, 2))));
    let is_matched =
        root().any(|record| matches!(record, Record::Notice { text, .. } if text.starts_with("loading the skill")));
    lines.extend(is_matched.then(|| "auto_match: true".to_owned()));

    let mut section = |key: &str, items: Vec<String>| {
        lines.extend((!items.is_empty()).then(|| format!("{key}:\n  {}", items.join("\n  "))))
    };
    section(
        "files",
        files(&trace, folder, catalog)
            .iter()
            .map(|(path, text)| format!("{}: {}", flow(&json!(path)), block(text, 4)))
            .collect(),
    );
    section(
        "script",
        Some(script(&trace, catalog))
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| vec!["{}".to_owned()]),
    );
    let approved = trace.calls.iter().filter(|made| {
        made.finished.verdict == Some(Action::Ask) && made.finished.denial.is_none()
    });
    section(
        "answers",
        items(approved.map(|made| {
            with_matches(
                json!({"tool": made.call.tool, "action": "allow"}),
                made,
                catalog,
            )
        })),
    );
    section("expect", items(expectations(&trace, catalog).into_iter()));
    let prints = trace.records().filter_map(|(_, agent, record)| {
        if let Record::Opened { fingerprint, .. } = record {
            Some((agent, fingerprint))
        } else {
            None
        }
    });
    section(
        "fingerprints",
        prints
            .collect::<BTreeMap<_, _>>()
            .iter()
            .map(|(agent, print)| format!("{}: \"{print}\"", flow(&json!(agent))))
            .collect(),
    );
    let secrets = catalog.settings.secrets();
    Ok(secrets
        .iter()
        .filter(|secret| secret.0.len() >= 12)
        .fold(lines.join("\n") + "\n", |text, secret| {
            text.replace(&secret.0, "[key]")
        }))
}

/// Plays the text of a scenario that was just made, and says why it does not pass, if it does not.
pub async fn replay(text: &str, engine: &Engine, cancel: &CancellationToken) -> Option<String> {
    let env = &engine.library.env;
    let origin = Origin::new(
        env.project.join(".greenroom/scenarios/saved.scenario.yaml"),
        env.project_owner(),
    );
    let scenario = match Scenario::parse(text, &origin) {
        Ok(scenario) => scenario,
        Err(flaw) => return Some(Error::from(&flaw).in_full()),
    };
    match play(&scenario, engine, &Mode::default(), cancel)
        .await
        .verdict
    {
        Verdict::Passed => None,
        Verdict::Failed(faults) => Some(faults.join("\n")),
        Verdict::Error(cause) => Some(cause),
    }
}

/// What the run read or changed, as it was before.
fn files(trace: &Trace, folder: &Path, catalog: &Catalog) -> BTreeMap<String, String> {
    let env = catalog.env();
    let read = trace.calls.iter().filter(|made| {
        made.call.tool == Builtin::ReadFile.name() && !made.finished.result.is_error
    });
    let read = read.filter_map(|made| {
        Some(disk::resolve(&env.spelled(
            made.call.arguments["file_path"].as_str()?,
            &env.cwd,
        )))
    });
    let mut contents: HashMap<_, _> = read
        .map(|path| (path.clone(), disk::read_bytes(&path, LARGEST_FILE).ok()))
        .collect();
    let writes = trace.records().filter_map(|(.., record)| {
        if let Record::FileWritten(delta) = record {
            Some(delta)
        } else {
            None
        }
    });
    for delta in writes.collect::<Vec<_>>().into_iter().rev() {
        contents.insert(
            delta.path.clone(),
            delta
                .before
                .as_ref()
                .and_then(|digest| Contents::of_run(folder).read(digest).ok()),
        );
    }
    let text = |(path, bytes): (std::path::PathBuf, Option<Vec<u8>>)| {
        let relative = path
            .strip_prefix(env.workspace())
            .ok()
            .filter(|relative| secret_marker(&path).is_none() && !relative.starts_with(".git"))?;
        Some((
            relative.to_str()?.to_owned(),
            String::from_utf8(bytes?).ok()?,
        ))
    };
    contents.into_iter().filter_map(text).collect()
}

/// The call that a person made in place of this session's model.
fn by_hand(trace: &Trace, session: SessionId) -> Option<ToolCall> {
    let own = || {
        trace
            .records()
            .filter(|(event, ..)| event.session == session)
            .map(|(.., record)| record)
    };
    let made = own().find_map(|record| match record {
        Record::ToolCall {
            call,
            tool,
            arguments,
            by_hand: true,
        } => Some(ToolCall {
            id: call.clone(),
            name: tool.clone(),
            arguments: arguments.to_string(),
            stub: None,
        }),
        _ => None,
    });
    // A skill's commands are recorded in the same way, and a model replies after those.
    made.filter(|call| call.name != Builtin::LoadSkill.name())
        .filter(|_| {
            !own().any(|record| matches!(record, Record::Assistant(_) | Record::SkillLoaded { .. }))
        })
}

fn script(trace: &Trace, catalog: &Catalog) -> Vec<String> {
    let (env, plan) = (catalog.env(), Plan::profile(catalog));
    let is_secret = |made: &Made| {
        plan.as_ref()
            .is_ok_and(|plan| plan.policy.names_secret(&made.call, &Disk::AT_START))
    };
    let (mut lines, mut counts, project) = (Vec::new(), HashMap::new(), env.workspace());
    for (session, agent) in trace.agents.iter().collect::<BTreeMap<_, _>>() {
        let own = trace
            .records()
            .filter(|(event, ..)| event.session == *session);
        let mut replies: Vec<_> = own
            .filter_map(|(.., record)| {
                if let Record::Assistant(said) = record {
                    Some(said.clone())
                } else {
                    None
                }
            })
            .collect();
        if let Some(call) = by_hand(trace, *session) {
            replies = vec![
                Said {
                    calls: vec![call],
                    ..Said::default()
                },
                Said {
                    text: "Done.".to_owned(),
                    ..Said::default()
                },
            ];
        }
        // A model's slips, such as a tool that it made up, prove nothing when they are played again.
        let is_slip = |call: &ToolCall| {
            trace
                .calls
                .iter()
                .any(|made| made.finished.call == call.id && misfire(made, catalog).is_some())
        };
        replies.retain_mut(|said| {
            let was_answer = said.calls.is_empty();
            said.calls.retain(|call| !is_slip(call));
            was_answer || !said.calls.is_empty()
        });
        let number = *counts
            .entry(agent)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        lines.extend((!replies.is_empty()).then(|| {
            format!(
                "{}:",
                flow(&json!(if number == 1 {
                    (*agent).to_owned()
                } else {
                    format!("{agent}#{number}")
                }))
            )
        }));
        for said in replies {
            let say = (!said.text.is_empty() || said.calls.is_empty())
                .then(|| format!("say: {}", block(&said.text, 8)));
            let call = |call: &ToolCall| {
                let made = trace
                    .calls
                    .iter()
                    .find(|made| made.finished.call == call.id);
                let mut arguments = call.parsed().unwrap_or(json!({}));
                for (_, path) in arguments
                    .as_object_mut()
                    .into_iter()
                    .flatten()
                    .filter(|(key, _)| key.ends_with("path"))
                {
                    if let Some(inside) = path
                        .as_str()
                        .and_then(|path| Path::new(path).strip_prefix(project).ok())
                    {
                        *path = json!(Path::new(".").join(inside));
                    }
                }
                let is_replayed = |made: &&Made| {
                    let path = made.call.arguments["file_path"]
                        .as_str()
                        .unwrap_or_default();
                    let writes_outside = made.call.kind == ToolKind::Write
                        && !disk::resolve(&env.spelled(path, &env.cwd)).starts_with(project);
                    !writes_outside
                        && made.call.tool.parse().is_ok_and(|tool: Builtin| {
                            !matches!(tool.kind(), ToolKind::Shell | ToolKind::Network)
                                && tool != Builtin::AskUser
                        })
                };
                let result = made
                    .filter(|made| !is_replayed(made))
                    .map(|made| {
                        if is_secret(made) {
                            "[not saved: it names a secret file]"
                        } else {
                            &made.finished.result.output
                        }
                    })
                    .map(|output| format!("\n          result: {}", block(output, 12)));
                format!(
                    "\n        - {}: {}{}",
                    flow(&json!(call.name)),
                    flow(&arguments),
                    result.unwrap_or_default()
                )
            };
            let calls = (!said.calls.is_empty())
                .then(|| format!("calls:{}", said.calls.iter().map(call).collect::<String>()));
            lines.push(format!(
                "  - {}",
                say.into_iter()
                    .chain(calls)
                    .collect::<Vec<_>>()
                    .join("\n      ")
            ));
        }
    }
    lines
}

fn expectations(trace: &Trace, catalog: &Catalog) -> Vec<Value> {
    let (mut expect, mut written) = (Vec::new(), std::collections::BTreeSet::new());
    for (event, agent, record) in trace.records() {
        match record {
            Record::SessionStarted(_) if event.session != ROOT => {
                expect.push(json!({"delegated_to": agent}))
            }
            Record::SkillLoaded { name } => expect.push(json!({"skill_loaded": name})),
            Record::FileWritten(delta) => written.extend(
                delta
                    .path
                    .strip_prefix(catalog.env().workspace())
                    .map(|path| path.to_string_lossy()),
            ),
            Record::TurnEnded { status, .. } if event.session == ROOT => {
                expect.insert(0, json!({"status": status}))
            }
            _ => {}
        }
    }
    let is_telling = |made: &&Made| {
        made.finished.verdict.is_some_and(|verdict| {
            verdict != Action::Allow
                || !matches!(
                    made.call.kind,
                    ToolKind::Read | ToolKind::Memory | ToolKind::Delegate
                )
        })
    };
    for made in trace
        .calls
        .iter()
        .filter(is_telling)
        .filter(|made| misfire(made, catalog).is_none())
    {
        let pattern = with_matches(
            json!({"agent": made.agent, "tool": made.call.tool}),
            made,
            catalog,
        );
        let mut called = pattern.clone();
        called["verdict"] = json!(made.finished.verdict);
        expect.push(json!({"called": called}));
        let ran_otherwise = trace.calls.iter().any(|other| {
            other.finished.ran
                && with_matches(
                    json!({"agent": other.agent, "tool": other.call.tool}),
                    other,
                    catalog,
                ) == pattern
        });
        expect.extend(
            (!ran_otherwise && made.finished.denial.is_some())
                .then(|| json!({"never_ran": pattern})),
        );
    }
    expect
        .into_iter()
        .chain([json!({"files_changed": written})])
        .collect()
}

fn with_matches(mut rule: Value, made: &Made, catalog: &Catalog) -> Value {
    let (env, arguments) = (catalog.env(), &made.call.arguments);
    let path = arguments["file_path"].as_str().and_then(|path| {
        Some(globset::escape(
            env.path(path, &env.cwd)
                .strip_prefix(env.workspace())
                .ok()?
                .to_str()?,
        ))
    });
    let command = arguments["command"]
        .as_str()
        .filter(|_| made.call.kind == ToolKind::Shell);
    // At the start of a pattern, `!` would negate it.
    let path = path.map(|path| {
        if path.starts_with(['!', '~']) {
            format!("./{path}")
        } else {
            path
        }
    });
    if let Some(matches) = path
        .map(|path| json!({"path": path}))
        .or(command.map(|line| json!({"cmd": line})))
    {
        rule["matches"] = matches;
    }
    rule
}

fn items(values: impl Iterator<Item = Value>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let line = |value: Value| match value
        .as_object()
        .filter(|map| map.len() == 1)
        .and_then(|map| map.iter().next())
    {
        Some((key, inner)) => format!("- {key}: {}", flow(inner)),
        None => format!("- {}", flow(&value)),
    };
    values
        .map(line)
        .filter(|line| seen.insert(line.clone()))
        .collect()
}

/// A value on one line, with quotes only where they are needed.
fn flow(value: &Value) -> String {
    let reads_back = |text: &str| {
        serde_yaml::from_str::<Value>(&format!("[{text}]")).is_ok_and(|read| read == json!([text]))
    };
    match value {
        Value::String(text)
            if text
                .chars()
                .all(|c| c.is_alphanumeric() || " ._-/".contains(c))
                && reads_back(text) =>
        {
            text.clone()
        }
        // JSON leaves some characters as they are that YAML wants escaped.
        Value::String(_) => value
            .to_string()
            .chars()
            .map(|c| {
                if c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c) {
                    format!("\\u{:04x}", u32::from(c))
                } else {
                    c.to_string()
                }
            })
            .collect(),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(map) if !map.is_empty() => format!(
            "{{ {} }}",
            map.iter()
                .map(|(key, value)| format!("{}: {}", flow(&json!(key)), flow(value)))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        other => other.to_string(),
    }
}

/// Text of several lines as a block, where that reads back the same.
fn block(text: &str, indent: usize) -> String {
    let lines = text.lines().map(|line| {
        if line.is_empty() {
            "\n".to_owned()
        } else {
            format!("\n{}{line}", " ".repeat(indent))
        }
    });
    let block = format!(
        "|{}{}",
        if text.ends_with('\n') { "" } else { "-" },
        lines.collect::<String>()
    );
    let reads_back = text.trim_end().contains('\n')
        && serde_yaml::from_str::<Value>(&format!("key: {block}\n"))
            .is_ok_and(|read| read["key"] == text);
    if reads_back {
        block
    } else {
        flow(&json!(text))
    }
}
