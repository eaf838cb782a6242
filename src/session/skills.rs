//! Loading a skill into a session: its arguments, its commands, its files, and forks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::gate::Caller;
use super::input::Input;
use crate::catalog::{Catalog, Entry, Matcher};
use crate::definition::{Builtin, Hook, Origin, Skill, Source, ToolKind, TrustKind, limits};
use crate::dialect::{Arguments, Piece, skill_pieces};
use crate::disk;
use crate::error::{Error, Result};
use crate::plan::{fork_agent, vet_skill_approvals};
use crate::policy::Call;
use crate::process::Job;
use crate::protocol::Record;
use crate::provider::ToolCall;
use crate::settings::Vetter;
use crate::sync::Locked;
use crate::text::{count, one_line, tagged};
use crate::tool::{ToolResult, run_line};

const BARE_VARIABLES: &[&str] = &[
    "PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "TERM", "USER", "SHELL",
];

#[derive(Deserialize, JsonSchema)]
pub struct LoadSkill {
    skill_name: Option<String>,
    arguments: Option<String>,
    list: Option<bool>,
    search: Option<String>,
    info: Option<String>,
}

/// A skill's body with placeholders for its commands. Nothing runs.
pub fn unrun(entry: &Entry<Skill>, arguments: &str, catalog: &Catalog) -> Result<String> {
    let (_, body) = catalog.open_skill(entry)?;
    let folder = entry.origin.folder().display().to_string();
    let piece = |piece| match piece {
        Piece::Text(text) => text,
        Piece::Command(command, _) => {
            format!("[placeholder: the output of `{command}`, which only a session runs]")
        }
    };
    let pieces = skill_pieces(
        &body.value,
        &Arguments::parse(arguments),
        &variables(entry, &folder)
            .each_ref()
            .map(|(name, value)| (*name, value.as_str())),
    );
    Ok(wrapped(
        entry,
        &folder,
        &pieces.into_iter().map(piece).collect::<String>(),
    ))
}

impl Session {
    pub(super) async fn serve_skill(
        self: &Arc<Self>,
        asked: LoadSkill,
        call: &str,
        caller: Caller,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        let (catalog, plan) = (self.run.engine.library.current(), self.plan());
        let (offered, given) = (plan.skills(&catalog), |text: Option<String>| {
            text.filter(|text| !text.trim().is_empty())
        });
        let find = |name: &str| {
            let unknown = || {
                Error::new(format!("there is no skill named `{name}`")).hint(crate::text::suggest(
                    name,
                    offered.iter().map(|skill| skill.name.as_str()),
                    "`search` finds one by keywords",
                ))
            };
            match catalog.skills.find(name) {
                Some(entry) if entry.parsed().manual_only && caller == Caller::Model => Err(
                    Error::new(format!("only the user can start the skill `{name}`")),
                ),
                found => found.ok_or_else(unknown),
            }
        };
        let listing = |skills: Vec<&Entry<Skill>>| {
            let lines: Vec<_> = skills
                .iter()
                .map(|skill| format!("- {}: {}", skill.name, one_line(&skill.description, 1024)))
                .collect();
            ToolResult::new(crate::text::abridge(
                &lines.join("\n"),
                limits::RESULT_BYTES,
            ))
            .with_summary(count(lines.len(), "skill"))
        };
        match (
            given(asked.skill_name),
            given(asked.info),
            given(asked.search),
        ) {
            (Some(name), ..) => {
                let (entry, arguments) = (find(&name)?, asked.arguments.unwrap_or_default());
                match entry.parsed().fork {
                    true => self.fork(entry, &arguments, &catalog, call, cancel).await,
                    false => Ok(ToolResult::new(
                        self.load_skill(entry, &arguments, &catalog, cancel).await?,
                    )
                    .with_summary("loaded")),
                }
            }
            (_, Some(name), _) => {
                let entry = find(&name)?;
                entry.ensure_valid()?;
                let text = disk::read_text(&entry.origin).map_err(|error| Error::from(&error))?;
                Ok(ToolResult::new(format!(
                    "{}path: {}",
                    crate::dialect::split(&text).head.unwrap_or_default(),
                    entry.origin.path.display()
                )))
            }
            (.., Some(words)) => Ok(listing(
                Matcher::new(offered)
                    .search(&words)
                    .into_iter()
                    .take(20)
                    .collect(),
            )),
            _ if asked.list == Some(true) => Ok(listing(offered)),
            _ => Err(ToolResult::error("nothing was asked for")
                .with_recovery_hint("give `skill_name`, `list`, `search` or `info`")),
        }
    }

    pub(super) fn has_loaded(&self, entry: &Entry<Skill>) -> bool {
        self.state
            .locked()
            .readable
            .contains(&disk::resolve(&self.place_of(entry)))
    }

    /// For a resumed session: the files of a skill that it loaded may still be read, and its hooks still run.
    pub(super) fn recall_skill(&self, name: &str) {
        let catalog = self.catalog();
        let Some(entry) = catalog
            .skills
            .find(name)
            .filter(|entry| entry.ensure_valid().is_ok())
        else {
            return;
        };
        self.take_on(
            &self.place_of(entry),
            own_hooks(entry.parsed(), &mut catalog.settings.vetter()),
        );
    }

    fn take_on(&self, folder: &Path, hooks: Vec<Hook>) {
        let mut state = self.state.locked();
        state.readable.push(disk::resolve(folder));
        let fresh: Vec<_> = hooks
            .into_iter()
            .filter(|hook| !state.skill_hooks.contains(hook))
            .collect();
        state.skill_hooks.extend(fresh);
    }

    /// The skill's text for the model. From now on its files may be read, and what it allows holds.
    pub(super) async fn load_skill(
        self: &Arc<Self>,
        entry: &Entry<Skill>,
        arguments: &str,
        catalog: &Catalog,
        cancel: &CancellationToken,
    ) -> Result<String> {
        let (skill, body) = catalog.open_skill(entry)?;
        self.warn_of_findings(&entry.diagnostics);
        let skill = self.confirmed_skill(entry, skill, cancel).await;
        let folder = self.folder_of(entry)?;
        let shown = folder.display().to_string();
        let variables = variables(entry, &shown);
        let pieces = skill_pieces(
            &body.value,
            &Arguments::parse(arguments),
            &variables
                .each_ref()
                .map(|(name, value)| (*name, value.as_str())),
        );
        let vet = |catalog: &Catalog| {
            let mut vetter = catalog.settings.vetter();
            let admits = |piece: &Piece| matches!(piece, Piece::Command(command, line) if vetter.admits_command(TrustKind::SkillCommand, command, command, &body.origin.at(body.origin.line + line)));
            let admitted: Vec<_> = pieces.iter().map(admits).collect();
            let hooks = own_hooks(&skill, &mut vetter);
            (
                admitted,
                hooks,
                vet_skill_approvals(&skill, &mut vetter),
                vetter.seen,
            )
        };
        let mut vetted = vet(catalog);
        let withheld: Vec<_> = vetted
            .3
            .iter()
            .filter(|each| !each.trusted)
            .map(|each| each.item.clone())
            .collect();
        if !withheld.is_empty() && self.offer_trust(None, withheld, cancel).await {
            vetted = vet(&self.catalog());
        }
        let (admitted, hooks, approvals, seen) = vetted;
        self.report_withheld(&seen);
        self.record(Record::SkillLoaded {
            name: entry.name.clone(),
        });
        let mut text = String::new();
        for (piece, is_trusted) in pieces.iter().zip(admitted) {
            match piece {
                Piece::Text(part) => text.push_str(part),
                Piece::Command(command, _) if !is_trusted => text.push_str(&format!(
                    "[blocked: `{command}` did not run, since this skill is not trusted]"
                )),
                Piece::Command(command, _) => {
                    text.push_str(&self.run_skill_command(command, &variables, cancel).await)
                }
            }
        }
        self.take_on(&folder, hooks);
        self.state.locked().approvals.extend(approvals);
        Ok(wrapped(entry, &shown, &text))
    }

    async fn fork(
        self: &Arc<Self>,
        entry: &Entry<Skill>,
        arguments: &str,
        catalog: &Arc<Catalog>,
        call: &str,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        if self.is_in_fork {
            return Err(ToolResult::error(format!(
                "`{}` runs as a fork, and a fork cannot start another",
                entry.name
            )));
        }
        let skill = self
            .confirmed_skill(entry, catalog.open_skill(entry)?.0, cancel)
            .await;
        let base = match skill
            .agent
            .as_ref()
            .and_then(|name| catalog.agents.find(&name.value))
        {
            Some(named) => Some(
                named
                    .ensure_valid()
                    .map(|()| self.confirmed(named, cancel))?
                    .await,
            ),
            None => None,
        };
        let task = self.load_skill(entry, arguments, catalog, cancel).await?;
        let child = self.spawn_child(
            fork_agent(&skill, &entry.origin, base),
            catalog.clone(),
            Some(call),
            true,
        )?;
        child
            .state
            .locked()
            .readable
            .push(disk::resolve(&self.folder_of(entry)?));
        Ok(self
            .await_child(&child, vec![Input::Task(task)], cancel)
            .await)
    }

    async fn run_skill_command(
        self: &Arc<Self>,
        command: &str,
        variables: &[(&str, String)],
        cancel: &CancellationToken,
    ) -> String {
        // It is judged with the folder spelled out, since a variable could not be.
        let quoted = |value: &str| {
            value
                .chars()
                .all(|c| c.is_alphanumeric() || "/._-+@".contains(c))
        };
        let judged = variables.iter().filter(|(_, value)| quoted(value)).fold(
            command.to_owned(),
            |line, (name, value)| {
                line.replace(&format!("${{{name}}}"), value)
                    .replace(&format!("${name}/"), &format!("{value}/"))
            },
        );
        let call = Call {
            tool: Builtin::Bash.name().to_owned(),
            kind: ToolKind::Shell,
            arguments: json!({"command": judged}),
        };
        let mut finished = self.begin_call(
            &ToolCall::fresh_id(),
            &call.tool,
            call.arguments.clone(),
            true,
        );
        let result = async {
            let passed = self
                .pass(&call, true, &|_| Ok(None), &mut finished, cancel)
                .await?;
            self.begin_effects(&finished.call, true, cancel).await?;
            let mut shell = self.shell().map_err(ToolResult::error)?;
            shell
                .variables
                .retain(|name, _| BARE_VARIABLES.contains(&name.as_str()));
            shell.variables.extend(
                variables
                    .iter()
                    .filter(|(name, _)| *name == "SKILL_DIR" || judged.contains(name))
                    .map(|(name, value)| ((*name).to_owned(), value.clone())),
            );
            let job = Job::shell(
                &judged,
                self.run.engine.library.env.workspace(),
                shell.variables,
            );
            let job = Job {
                timeout: limits::SKILL_COMMAND_TIMEOUT,
                jail: shell.jail,
                marked: false,
                ..job
            };
            finished.ran = true;
            cancel
                .run_until_cancelled(run_line(
                    &job,
                    &self.context(&finished.call, &call, &passed.verdict, cancel),
                ))
                .await
                .ok_or_else(|| ToolResult::error("cancelled"))
        };
        let result = result.await.unwrap_or_else(|failure| failure);
        match self.end_call(finished, result).result {
            failed if failed.is_error => {
                format!(
                    "[`{command}` failed: {}]",
                    one_line(&format!("{} {}", failed.summary, failed.output), 300)
                )
            }
            result => tagged("shell-output", None, &result.output),
        }
    }

    fn place_of(&self, entry: &Entry<Skill>) -> PathBuf {
        match entry.source {
            Source::Bundled => self.run.folder.join("skills").join(&entry.name),
            _ => entry.origin.folder().to_owned(),
        }
    }

    /// A bundled skill is written out, so that tools and commands can reach its files.
    fn folder_of(&self, entry: &Entry<Skill>) -> Result<PathBuf> {
        let (source, folder) = (entry.origin.folder(), self.place_of(entry));
        if entry.source != Source::Bundled {
            return Ok(folder);
        }
        for file in disk::files_under(source, usize::MAX) {
            let text = disk::read_text(&Origin::new(&file, entry.origin.owner.clone()))
                .map_err(|error| Error::from(&error))?;
            disk::write(
                &folder.join(file.strip_prefix(source).unwrap_or(&file)),
                text,
            )
            .map_err(Error::io("write to", &folder))?;
        }
        Ok(folder)
    }
}

/// The hooks that loading brings. An auto-loaded skill's are in the plan, and a fork's are its child's.
fn own_hooks(skill: &Skill, vetter: &mut Vetter) -> Vec<Hook> {
    skill
        .hooks
        .iter()
        .filter(|hook| !skill.auto_load && !skill.fork && vetter.admits_hook(hook))
        .cloned()
        .collect()
}

fn variables(entry: &Entry<Skill>, folder: &str) -> [(&'static str, String); 3] {
    let plugin = entry.collection.as_ref().map_or_else(
        || "${CLAUDE_PLUGIN_ROOT}".to_owned(),
        |collection| collection.folder.display().to_string(),
    );
    [
        ("SKILL_DIR", folder.to_owned()),
        ("CLAUDE_SKILL_DIR", folder.to_owned()),
        ("CLAUDE_PLUGIN_ROOT", plugin),
    ]
}

fn wrapped(entry: &Entry<Skill>, folder: &str, body: &str) -> String {
    tagged(
        "skill",
        Some(("name", &entry.name)),
        &format!("skill_directory: {folder}\n\n{body}"),
    )
}
