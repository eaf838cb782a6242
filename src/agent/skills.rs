//! Loads a skill into a session.
//!
//! Loading gives the model the skill's text, with the output of its commands. From then on the
//! session may read the skill's files and has its hooks, and for the rest of the turn its rules.

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::active_call::ActiveCall;
use super::session::Session;
use super::skill_text::SkillText;
use super::{skill_commands, skill_folder, warnings};
use crate::catalog::{Catalog, Entry, Matcher};
use crate::definition::{Action, Builtin, Hook, Origin, Rule, Skill, TrustKind};
use crate::dialect::Piece;
use crate::disk;
use crate::error::Result;
use crate::plan::{plugins, trusted_skill_approvals};
use crate::policy::Call;
use crate::protocol::{CallOrigin, Record, ToolResult};
use crate::run::{GateRequest, Permit, RightsReview};
use crate::trust::{TrustCheck, TrustChecker};

/// Why a skill may be loaded. Unless the user or the agent's author chose it, that takes a permit.
pub enum Reason<'a> {
    /// A `load_skill` call has passed the gate.
    Call(
        #[expect(dead_code, reason = "holding it is the proof")] &'a Permit,
        CallOrigin,
    ),
    /// The user typed `/name`.
    Command,
    /// The agent lists the skill, or the skill is loaded automatically.
    Preload,
}

/// The parts of a skill that the user trusts.
struct TrustedParts {
    /// For each piece of the body, whether it is a command that may run.
    may_run: Vec<bool>,
    hooks: Vec<Hook>,
    rules: Vec<Rule>,
    /// Everything that needed trust, whether or not it has it.
    checked: Vec<TrustCheck>,
}

/// Loads a skill, and returns its text for the model.
pub async fn load(
    session: &Session,
    entry: &Entry<Skill>,
    arguments: &str,
    reason: Reason<'_>,
    catalog: &Catalog,
    cancel: &CancellationToken,
) -> Result<String> {
    let services = session.services();
    let (skill, body) = catalog.open_skill(entry)?;
    let origin = match reason {
        Reason::Call(_, origin) => Some(origin),
        Reason::Command => Some(CallOrigin::User),
        Reason::Preload => None,
    };
    let loaded = Record::SkillLoaded {
        name: entry.name.clone(),
        origin,
    };
    let cutoff = &session.shared().cutoff;
    if origin.is_some() && cutoff.ends_at_first_skill() {
        if cutoff.choose_skill() {
            session.record(loaded);
        }
        return Ok("[the trial ends here, since it only asks which skill is chosen]".to_owned());
    }

    warnings::warn_of_findings(&entry.diagnostics, catalog, session.log());
    let skill = RightsReview::new(services, cancel)
        .skill(entry, skill)
        .await;
    let skill = with_plugin_hooks(skill, entry, session);
    let folder = skill_folder::path(session, entry);
    skill_folder::prepare(session, entry).await?;
    let skill_text = SkillText::new(entry, &folder, catalog).in_session(services);
    let pieces = skill_text.pieces(&body.value, arguments);

    let mut trusted = TrustedParts::of(&skill, &pieces, &body.origin, catalog);
    let untrusted = trusted.checked.iter().filter(|checked| !checked.trusted);
    let untrusted: Vec<_> = untrusted.map(|checked| checked.item.clone()).collect();
    if !untrusted.is_empty() && services.trust.offer_items(untrusted, cancel).await {
        trusted = TrustedParts::of(&skill, &pieces, &body.origin, &services.plan.catalog());
    }
    services.trust.report_untrusted(&trusted.checked);
    session.record(loaded);
    session.loaded_skills().add(&entry.name, folder.clone());
    session.script_variables().add_skill(&entry.name, &folder);

    let mut rules = trusted.rules;
    // A fork's denials bind its own session.
    if !skill.fork {
        rules.extend(skill.denials.iter().cloned());
    }
    skill_text.fill_rules(&mut rules);
    let (approvals, denials) = rules
        .into_iter()
        .partition(|rule| rule.action == Action::Allow);
    session.policy().add_skill_rules(approvals);

    let own_tool = catalog.settings.foreign.get(&entry.dialect);
    let commands_disabled_at = own_tool.and_then(|tool| tool.skill_commands_disabled_at.as_ref());
    let mut text = String::new();
    for (piece, may_run) in pieces.iter().zip(trusted.may_run) {
        match piece {
            Piece::Text(part) => text += part,
            Piece::Command(command, _) if may_run => {
                text += &match commands_disabled_at {
                    Some(origin) => format!("[blocked: {origin} disables `{command}`]"),
                    None => {
                        skill_commands::run(session, command, arguments, &skill_text, cancel).await
                    }
                };
            }
            Piece::Command(command, _) => {
                text +=
                    &format!("[blocked: `{command}` did not run, since this skill is not trusted]");
            }
        }
    }
    session.policy().allow_reading(disk::resolve(&folder));
    session.policy().add_skill_rules(denials);
    services.hooks.add_skill_hooks(trusted.hooks);
    Ok(skill_text.wrap(&text))
}

/// Loads the skill that the matcher picks for a message, if it picks one that may be loaded.
pub async fn load_matching(
    session: &Session,
    message: &str,
    catalog: &Catalog,
    cancel: &CancellationToken,
) -> Option<String> {
    if !catalog.settings.auto_match {
        return None;
    }
    let is_loaded = |entry| {
        session
            .policy()
            .allows_reading(&disk::resolve(&skill_folder::path(session, entry)))
    };
    let plan = session.plan();
    let chosen = Matcher::new(plan.skills(catalog)).choose(message)?;
    let is_wanted = chosen.named || plan.is_meant_to_have(chosen.entry);
    if !is_wanted || is_loaded(chosen.entry) {
        return None;
    }
    let call = Call {
        tool: Builtin::LoadSkill.name().to_owned(),
        kind: Builtin::LoadSkill.kind(),
        arguments: json!({"skill_name": chosen.entry.name}),
    };
    // Nobody asked for the skill, so a rule against it is no reason to ask or to report a denial.
    if session.policy().judge(&call).action != Action::Allow {
        return None;
    }

    session.log().info(format!(
        "loading the skill {}: {}",
        chosen.entry.name,
        chosen.reason()
    ));
    let origin = CallOrigin::Matcher;
    let mut active = ActiveCall::begin(session, &call.tool, call.arguments.clone(), origin, None);
    let request = GateRequest {
        id: active.id().clone(),
        call,
        is_preapproved: false,
    };
    let loaded = match active.accept(session.gate().pass(request, cancel).await) {
        Ok(permit) if permit.changed_arguments().is_some() => Err(ToolResult::error(
            "a hook changed the call, so the matched skill was not loaded",
        )),
        Ok(permit) => {
            let loading = load(
                session,
                chosen.entry,
                "",
                Reason::Call(&permit, origin),
                catalog,
                cancel,
            );
            loading.await.map_err(ToolResult::from)
        }
        Err(refusal) => Err(refusal),
    };
    match loaded {
        Ok(text) => {
            active.mark_ran(None);
            active.finish(Ok(ToolResult::default().with_summary("loaded")));
            Some(text)
        }
        Err(failure) => {
            active.finish(Err(failure));
            None
        }
    }
}

/// Lets a resumed session read the files of a skill that it had loaded, and restores its hooks.
pub fn restore(session: &Session, name: &str) {
    let catalog = session.services().plan.catalog();
    let Some(entry) = catalog.find_skill(name) else {
        return;
    };
    let Ok(skill) = entry.value() else { return };
    let folder = skill_folder::path(session, entry);
    session.policy().allow_reading(disk::resolve(&folder));
    session.loaded_skills().add(&entry.name, folder);
    let skill = with_plugin_hooks(Skill::clone(skill), entry, session);
    let hooks = trusted_hooks(&skill, &mut catalog.settings.trust_checker());
    session.services().hooks.add_skill_hooks(hooks);
}

/// Adds to a plugin's skill those of the plugin's hooks that the session does not have yet. The
/// session's tools are fixed, so of servers that it lacks the user can only be told.
fn with_plugin_hooks(mut skill: Skill, entry: &Entry<Skill>, session: &Session) -> Skill {
    let plan = session.plan();
    let Some(plugin) = plugins::plugin_of(&entry.origin.path, &plan) else {
        return skill;
    };
    skill.hooks.extend(plugins::missing_hooks(plugin, &plan));
    if !skill.fork && !plugins::missing_servers(plugin, &plan).is_empty() {
        let name = &plugin.name;
        session.log().warn_once(format!(
            "the MCP servers of the plugin {name} are not in this session; start with /{} or with \
             --plugin {name} to have them",
            entry.name
        ));
    }
    skill
}

impl TrustedParts {
    /// `body` is the origin of the first line of the text that `pieces` come from.
    fn of(skill: &Skill, pieces: &[Piece], body: &Origin, catalog: &Catalog) -> Self {
        let mut checker = catalog.settings.trust_checker();
        let mut may_run = Vec::new();
        for piece in pieces {
            may_run.push(match piece {
                Piece::Text(_) => false,
                Piece::Command(command, line) => {
                    let origin = body.at_line(body.line + line);
                    checker.is_command_trusted(TrustKind::SkillCommand, command, command, &origin)
                }
            });
        }
        Self {
            may_run,
            hooks: trusted_hooks(skill, &mut checker),
            rules: trusted_skill_approvals(skill, &mut checker),
            checked: checker.checks,
        }
    }
}

/// The hooks that loading adds. An auto-loaded skill's are in the plan, and a fork's in its child's.
fn trusted_hooks(skill: &Skill, checker: &mut TrustChecker) -> Vec<Hook> {
    if skill.auto_load || skill.fork {
        return Vec::new();
    }
    skill
        .hooks
        .iter()
        .filter(|hook| checker.is_hook_trusted(hook))
        .cloned()
        .collect()
}
