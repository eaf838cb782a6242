//! The verdict on a call: a pure function of the call, the rules, and where its paths lead.

mod act;
mod guard;
mod shell;
mod words;
mod wrappers;

#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use act::command_matches;
use act::{Act, Fit, Place, Role};
use guard::Guard;
use serde_json::Value;
use shell::Part;

use crate::definition::*;

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: String,
    pub kind: ToolKind,
    pub arguments: Value,
}

/// All that binds one session.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub tools: ToolSet,
    pub lists: Vec<Binding>,
    /// Why nothing may be written.
    pub read_only: Option<String>,
    /// `--read-only` cannot tell what an MCP tool does.
    pub mcp_asks: bool,
    /// It is read-only, and no sandbox holds its commands to that.
    pub unconfined: bool,
    pub never_asks: bool,
    /// The `before_tool` hooks that are off for want of trust.
    pub unwatched: Vec<Hook>,
    pub anchors: Anchors,
    pub cwd: PathBuf,
    /// What greenroom loads.
    pub loaded: Arc<[PathBuf]>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Binding {
    pub list: RuleList,
    pub holder: Holder,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Holder {
    Settings,
    Own,
    /// Its list counts only where it asks or denies.
    Ancestor(String),
}

/// The answers that only the disk has.
pub trait Paths: Sync {
    fn resolve(&self, path: &Path) -> PathBuf;
    fn exists(&self, path: &Path) -> bool;
    fn expand(&self, glob: &Path) -> Vec<PathBuf>;
}

/// What changes in the course of a session.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub paths: &'a dyn Paths,
    /// Loaded skills' folders and the run's overflow files, resolved.
    pub readable: &'a [PathBuf],
    /// What loaded skills allow.
    pub approvals: &'a [Rule],
    /// A plan is being written, and nothing may be changed yet.
    pub planning: bool,
    /// A trusted skill's own command, which asks only where a rule says so.
    pub approved: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub action: Action,
    pub reason: String,
    pub rule: Option<Rule>,
    /// Only a person's answer settles it.
    pub guarded: bool,
    /// The grants that would settle it, if there are such.
    pub grants: Vec<GrantScope>,
    /// Rules that would have allowed a part of it if they were trusted.
    pub untrusted: Vec<Rule>,
    asking: Vec<Act>,
}

/// The verdict on one act.
struct Finding<'a> {
    action: Action,
    rule: Option<&'a Rule>,
    guard: Option<Guard>,
    act: Act,
}

impl Policy {
    pub fn judge(&self, call: &Call, now: &Circumstances) -> Verdict {
        match self.tools.contains(&call.tool) || now.approved {
            true => self.judge_rules(call, now),
            false => Verdict::plain(
                Action::Deny,
                format!("this agent does not have the tool {}", call.tool),
            ),
        }
    }

    /// Whether a search that got the verdict `given` must leave `path` out.
    pub fn hides(&self, path: &Path, tool: &str, given: &Verdict, now: &Circumstances) -> bool {
        let place = self.place(path, false, Role::Subject, now);
        [tool, Builtin::ReadFile.name()].into_iter().any(|tool| {
            let call = Call {
                tool: tool.to_owned(),
                kind: ToolKind::Read,
                arguments: Value::Null,
            };
            let finding = self.find(Act::Path(place.clone()), &call, &[], now, &mut Vec::new());
            let was_answered = given.action == Action::Ask
                && finding.rule == given.rule.as_ref()
                && finding
                    .guard
                    .as_ref()
                    .is_none_or(|guard| given.reason.contains(&guard.to_string()));
            finding.action == Action::Deny || (finding.action == Action::Ask && !was_answered)
        })
    }

    /// Whether a call leaves the sandbox, or reads or writes outside the project and the folders opened to it.
    pub fn reaches_outside(&self, call: &Call, now: &Circumstances) -> bool {
        let is_meant = |place: &Place| {
            !matches!(place.role, Role::Argument { .. }) || secret_marker(&place.resolved).is_some()
        };
        let is_outside = |act: &Act| matches!(act, Act::Path(place) if is_meant(place) && !self.is_at_hand(place, now));
        call.arguments["unsandboxed"] == true || self.acts(call, now).0.iter().any(is_outside)
    }

    /// Whether a call names a file that may hold secrets.
    pub fn names_secret(&self, call: &Call, now: &Circumstances) -> bool {
        let is_secret = |place: &Place| {
            place
                .both()
                .into_iter()
                .any(|path| secret_marker(path).is_some())
        };
        self.acts(call, now)
            .0
            .iter()
            .any(|act| matches!(act, Act::Path(place) if is_secret(place)))
    }

    /// Whether a rule that counts names this address's host, so that it may be a private one.
    pub fn names_host(&self, url: &reqwest::Url) -> bool {
        let call = Call {
            tool: Builtin::WebFetch.name().to_owned(),
            kind: ToolKind::Network,
            arguments: Value::Null,
        };
        let host = url.host_str().unwrap_or_default();
        let spells = |condition: &Condition| match condition {
            Condition::Url(patterns) | Condition::Domain(patterns) => {
                patterns.iter().any(|pattern| {
                    pattern
                        .split_once("://")
                        .map_or(pattern.as_str(), |(_, rest)| rest)
                        .starts_with(host)
                })
            }
            _ => false,
        };
        let counts = |rule: &&Rule| {
            (rule.action == Action::Allow && !rule.inert)
                || (rule.action == Action::Ask && rule.origin.owner == Owner::User)
        };
        let own = self
            .lists
            .iter()
            .filter(|binding| !matches!(binding.holder, Holder::Ancestor(_)))
            .flat_map(|binding| &binding.list.rules);
        own.filter(counts).any(|rule| {
            rule.conditions.iter().any(spells)
                && Act::Url(url.clone()).fit(rule, &call, &self.anchors) == Fit::Yes
        })
    }

    fn judge_rules(&self, call: &Call, now: &Circumstances) -> Verdict {
        let (acts, mut guards) = self.acts(call, now);
        let unsandboxed = call.kind == ToolKind::Shell && call.arguments["unsandboxed"] == true;
        let writes = call.kind == ToolKind::Write
            || unsandboxed
            || acts
                .iter()
                .any(|act| matches!(act, Act::Path(place) if place.writes));
        guards.extend(unsandboxed.then_some(Guard::Unsandboxed));
        guards.extend(
            self.unwatched
                .iter()
                .filter(|hook| hook_sees(hook, &call.tool, call.kind))
                .map(|hook| Guard::Unwatched(hook.origin.to_string())),
        );

        let (mut findings, mut untrusted, mut allowing) = (Vec::new(), Vec::new(), Vec::new());
        for act in acts {
            let finding = self.find(act, call, &allowing, now, &mut untrusted);
            allowing.extend(finding.rule.filter(|rule| {
                rule.action == Action::Allow && matches!(finding.act, Act::Command(_))
            }));
            findings.push(finding);
        }
        let asking: Vec<_> = findings
            .iter()
            .filter(|finding| finding.action == Action::Ask)
            .map(|finding| finding.act.clone())
            .collect();
        let weight = |finding: &&Finding| {
            (
                finding.action,
                finding.guard.is_some(),
                finding.rule.is_some(),
            )
        };
        let worst = findings.iter().rev().max_by_key(weight);
        let (mut action, rule) =
            worst.map_or((Action::Ask, None), |worst| (worst.action, worst.rule));
        let guard = worst
            .and_then(|worst| worst.guard.as_ref())
            .or(guards.first());
        let mut reason = match (rule, worst.map(|worst| &worst.act)) {
            (Some(rule), _) => format!(
                "{}  {rule}{}",
                rule.origin,
                rule.message
                    .as_ref()
                    .map(|message| format!(": {message}"))
                    .unwrap_or_default()
            ),
            (None, _) if action == Action::Allow => {
                "it is allowed unless a rule says otherwise".to_owned()
            }
            (None, _) if !untrusted.is_empty() => {
                format!(
                    "the rule that allows it is not trusted ({})",
                    untrusted[0].origin
                )
            }
            (None, Some(Act::Command(simple))) if !simple.words.is_empty() => {
                let line = [&simple.variables[..], &simple.words].concat().join(" ");
                format!(
                    "no rule allows `{}`",
                    crate::text::one_line(&line.replace(words::HOLE, "…"), 60)
                )
            }
            (
                None,
                Some(Act::Path(
                    place @ Place {
                        role: Role::Redirection,
                        ..
                    },
                )),
            ) => {
                let path = place
                    .spelled
                    .strip_prefix(&self.anchors.project)
                    .unwrap_or(&place.spelled);
                format!(
                    "no rule allows {} {}",
                    if place.writes { "writing" } else { "reading" },
                    path.display()
                )
            }
            (None, _) => "no rule allows it".to_owned(),
        };
        if action == Action::Deny {
            return Verdict {
                rule: rule.cloned(),
                ..Verdict::plain(action, reason)
            };
        }
        if let Some(why) = self.read_only.as_ref().filter(|_| writes) {
            return Verdict::plain(Action::Deny, format!("this session is read-only ({why})"));
        }
        if now.planning && !matches!(call.kind, ToolKind::Read | ToolKind::Memory) {
            return Verdict::plain(
                Action::Deny,
                "only reading is allowed until the plan is written with `todo` and accepted"
                    .to_owned(),
            );
        }
        let forced = match call.kind {
            ToolKind::Mcp if self.mcp_asks => Some("under --read-only, every MCP call asks"),
            ToolKind::Shell if self.unconfined => {
                Some("the agent is read-only, and no sandbox holds its commands to that")
            }
            _ => None,
        };
        let rule = rule
            .filter(|rule| rule.action == Action::Ask || (guard.is_none() && forced.is_none()))
            .cloned();
        if let Some(why) = guard.map(Guard::to_string).or(forced.map(str::to_owned)) {
            reason = if rule.is_some() {
                format!("{reason}; and {why}")
            } else {
                why
            };
            action = Action::Ask;
        }
        if action == Action::Ask && self.never_asks {
            return Verdict::plain(Action::Deny, format!("this agent never asks, and {reason}"));
        }
        let asking = if guard.is_some() || forced.is_some() {
            Vec::new()
        } else {
            asking
        };
        let mut grants = asking
            .iter()
            .map(|act| act.grant(call, &self.anchors))
            .collect::<Option<Vec<_>>>()
            .unwrap_or_default();
        grants.dedup();
        Verdict {
            action,
            reason,
            rule,
            guarded: guard.is_some(),
            grants,
            untrusted,
            asking,
        }
    }

    /// Commands come first, so that what allows them is known when their arguments are judged.
    fn acts(&self, call: &Call, now: &Circumstances) -> (Vec<Act>, Vec<Guard>) {
        let text = |name: &str| call.arguments.get(name).and_then(Value::as_str);
        let path = |text: &str| {
            Path::new(text)
                .strip_prefix("~")
                .map_or_else(|_| self.cwd.join(text), |rest| self.anchors.home.join(rest))
        };
        let subject = |text: &str| {
            Act::Path(self.place(
                &path(text),
                call.kind == ToolKind::Write,
                Role::Subject,
                now,
            ))
        };
        let acts = match call.tool.parse() {
            Ok(Builtin::Bash) => return self.shell_acts(text("command").unwrap_or_default(), now),
            Ok(Builtin::ReadFile | Builtin::WriteFile | Builtin::EditFile) => {
                vec![subject(text("file_path").unwrap_or_default())]
            }
            Ok(Builtin::ListDir | Builtin::Glob | Builtin::Grep) => {
                vec![subject(text("path").unwrap_or_default())]
            }
            Ok(Builtin::Check) => call.arguments["paths"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .chain([""])
                .map(subject)
                .collect(),
            Ok(Builtin::WebFetch) => vec![
                text("url")
                    .and_then(|url| url.parse().ok())
                    .map_or(Act::Plain, Act::Url),
            ],
            Ok(_) => vec![Act::Plain],
            Err(_) => match text("file_path").or(text("path")) {
                Some(named) if call.kind == ToolKind::Write || self.has_path_rule(call) => {
                    vec![subject(named)]
                }
                _ => vec![Act::Plain],
            },
        };
        (acts, Vec::new())
    }

    fn has_path_rule(&self, call: &Call) -> bool {
        let mut rules = self
            .lists
            .iter()
            .flat_map(|binding| &binding.list.rules)
            .filter(|rule| rule.tool.covers(&call.tool, call.kind));
        rules.any(|rule| {
            rule.conditions
                .iter()
                .any(|condition| matches!(condition, Condition::Path(_)))
        })
    }

    fn shell_acts(&self, line: &str, now: &Circumstances) -> (Vec<Act>, Vec<Guard>) {
        let is_inside =
            |folder: &Path| now.paths.resolve(folder).starts_with(&self.anchors.project);
        let (mut commands, mut paths, mut guards) = (Vec::new(), Vec::new(), Vec::new());
        for part in shell::parts(line, &self.cwd, &self.anchors.home, &is_inside) {
            match part {
                Part::Command(simple) => commands.push(simple),
                Part::Opaque(why) => guards.push(Guard::Opaque(why)),
                Part::Redirection { writes, path } => {
                    paths.push(self.place(&path, writes, Role::Redirection, now))
                }
                Part::Argument { path, is_glob } => {
                    let expanded = if is_glob {
                        now.paths.expand(&path)
                    } else {
                        Vec::new()
                    };
                    for path in expanded.into_iter().chain([path]) {
                        paths.push(self.place(
                            &path,
                            false,
                            Role::Argument {
                                exists: now.paths.exists(&path),
                            },
                            now,
                        ));
                    }
                }
            }
        }
        if commands.iter().all(|simple| simple.is_companion) {
            commands
                .iter_mut()
                .for_each(|simple| simple.is_companion = false);
            commands.extend(commands.is_empty().then(shell::Simple::default));
        }
        (
            commands
                .into_iter()
                .map(Act::Command)
                .chain(paths.into_iter().map(Act::Path))
                .collect(),
            guards,
        )
    }

    fn place(&self, path: &Path, writes: bool, role: Role, now: &Circumstances) -> Place {
        Place {
            spelled: normalize(path),
            resolved: now.paths.resolve(path),
            writes,
            role,
        }
    }

    /// `commands` are the rules that allowed the commands of the same line.
    fn find<'a>(
        &'a self,
        act: Act,
        call: &Call,
        commands: &[&'a Rule],
        now: &Circumstances<'a>,
        untrusted: &mut Vec<Rule>,
    ) -> Finding<'a> {
        let (mut spoken, mut doubt) = (Vec::new(), None);
        for Binding { list, holder } in &self.lists {
            let is_ancestor = matches!(holder, Holder::Ancestor(_));
            for rule in list
                .by_precedence()
                .into_iter()
                .filter(|rule| rule.inherit || !is_ancestor)
            {
                match act.fit(rule, call, &self.anchors) {
                    Fit::No => continue,
                    Fit::Maybe if rule.action == Action::Deny => {
                        doubt = Some(Guard::CouldBeDenied(format!("{}  {rule}", rule.origin)));
                        continue;
                    }
                    Fit::Maybe => {
                        spoken.push(rule);
                        continue;
                    }
                    Fit::Yes if rule.action == Action::Allow && is_ancestor => {}
                    Fit::Yes if rule.inert => untrusted.extend(rule.withheld.then(|| rule.clone())),
                    Fit::Yes => spoken.push(rule),
                }
                break;
            }
        }
        let rule = spoken.iter().rev().copied().max_by_key(|rule| rule.action);
        let by_default = || match (&act, call.tool.parse()) {
            _ if now.approved
                || now
                    .approvals
                    .iter()
                    .any(|rule| act.fit(rule, call, &self.anchors) == Fit::Yes) =>
            {
                true
            }
            (
                Act::Path(Place {
                    role: Role::Argument { .. },
                    ..
                }),
                _,
            ) => true,
            (Act::Path(place), tool) => {
                tool.is_ok() && !place.writes && self.is_at_hand(place, now)
            }
            (Act::Command(simple), _) => simple.is_companion,
            (_, tool) => matches!(
                tool,
                Ok(Builtin::Task | Builtin::LoadSkill | Builtin::Todo | Builtin::AskUser)
            ),
        };
        let action = rule.map_or_else(
            || {
                if by_default() {
                    Action::Allow
                } else {
                    Action::Ask
                }
            },
            |rule| rule.action,
        );
        let guard = match &act {
            Act::Path(place) => {
                let counts =
                    |rule: &&Rule| rule.action == Action::Allow || rule.origin.owner == Owner::User;
                self.guard(
                    place,
                    &spoken
                        .iter()
                        .chain(commands)
                        .copied()
                        .filter(counts)
                        .collect::<Vec<_>>(),
                    now,
                )
            }
            _ => doubt,
        };
        Finding {
            action: if guard.is_some() {
                action.max(Action::Ask)
            } else {
                action
            },
            rule,
            guard,
            act,
        }
    }
}

impl Verdict {
    pub fn plain(action: Action, reason: String) -> Self {
        Self {
            action,
            reason,
            rule: None,
            guarded: false,
            grants: Vec::new(),
            untrusted: Vec::new(),
            asking: Vec::new(),
        }
    }

    /// An ask that no grant settles.
    pub fn asking(reason: String, guarded: bool) -> Self {
        Self {
            guarded,
            ..Self::plain(Action::Ask, reason)
        }
    }

    pub fn is_settled_by<'a>(
        &self,
        grants: impl Iterator<Item = &'a GrantScope> + Clone,
        tool: &str,
        project: &Path,
    ) -> bool {
        !self.asking.is_empty()
            && self.asking.iter().all(|act| {
                grants
                    .clone()
                    .any(|grant| act.is_granted(grant, tool, project))
            })
    }
}

/// Whether a hook is for calls of this tool.
pub fn hook_sees(hook: &Hook, tool: &str, kind: ToolKind) -> bool {
    match &hook.filter {
        HookFilter::Tools(selector) => selector.covers(tool, kind),
        HookFilter::Matcher(matcher) => {
            let names = [
                tool,
                tool.parse()
                    .map_or(tool, |builtin: Builtin| builtin.claude_name()),
                if tool == Builtin::Task.name() {
                    "Agent"
                } else {
                    tool
                },
            ];
            regex::Regex::new(&format!("^(?:{matcher})$"))
                .is_ok_and(|regex| names.iter().any(|name| regex.is_match(name)))
        }
    }
}

/// Whether a rule covers a call or any part of it. Scenarios match calls by this.
pub fn rule_covers(policy: &Policy, rule: &Rule, call: &Call, now: &Circumstances) -> bool {
    let line = call.arguments["command"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    // As a pattern, `a:*` is read as `a *`.
    let line = line
        .strip_suffix(":*")
        .map_or_else(|| line.clone(), |start| format!("{start} *"));
    let is_whole_line = |pattern: &String| {
        let spans = rule.action != Action::Allow && pattern.contains(['|', ';', '&', '>', '<']);
        *pattern == line || (spans && command_matches(pattern, &line))
    };
    if rule.tool.covers(&call.tool, call.kind)
        && matches!(&rule.conditions[..], [Condition::Command(patterns)] if patterns.iter().any(is_whole_line))
    {
        return true;
    }
    let (acts, _) = policy.acts(call, now);
    let is_argument = |act: &&Act| {
        matches!(
            act,
            Act::Path(Place {
                role: Role::Argument { .. },
                ..
            })
        )
    };
    let needs_rule = |act: &&Act| !matches!(act, Act::Command(simple) if simple.is_companion);
    let mut acts = acts.iter().filter(|act| !is_argument(act));
    let fits = |act: &Act| act.fit(rule, call, &policy.anchors) == Fit::Yes;
    if rule.action == Action::Allow {
        acts.filter(needs_rule)
            .filter(|act| call.kind != ToolKind::Shell || matches!(act, Act::Command(_)))
            .all(fits)
    } else {
        acts.any(fits)
    }
}
