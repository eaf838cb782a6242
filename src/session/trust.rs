//! Asking for trust when an item is first needed, and for leave when an agent's rights change during a run.

use tokio_util::sync::CancellationToken;

use super::Session;
use crate::catalog::{Catalog, Entry, is_scenario};
use crate::definition::*;
use crate::dialect::{Arguments, Piece, skill_pieces};
use crate::error::Result;
use crate::plan::{Plan, vet_skill_approvals};
use crate::policy::Call;
use crate::protocol::*;
use crate::settings::{Trust, Vetted};
use crate::sync::Locked;
use crate::text::{count, one_line};

/// Every trust item of a catalog but its scenarios, found by planning all that it defines.
pub fn trust_items(catalog: &Catalog) -> Vec<Vetted> {
    let (mut vetter, mut all) = (catalog.settings.vetter(), catalog.vetted.clone());
    let profile = Plan::profile(catalog);
    let is_foreign = |origin: &Origin| origin.owner != Owner::User;
    let agents = catalog
        .agents
        .entries
        .iter()
        .filter_map(|entry| Some(&**entry.value().ok()?));
    let prompts = catalog
        .prompts
        .usable()
        .map(|entry| &entry.parsed().overlay);
    let mut plans: Vec<_> = agents
        .chain(prompts)
        .filter_map(|agent| profile.as_ref().ok()?.child(agent, catalog).ok())
        .collect();
    for entry in catalog
        .profiles
        .usable()
        .filter(|entry| is_foreign(&entry.origin))
    {
        plans.extend(Plan::of_layers(
            std::slice::from_ref(entry.parsed()),
            catalog,
        ));
    }
    for entry in catalog
        .skills
        .usable()
        .filter(|entry| is_foreign(&entry.origin))
    {
        let Ok((skill, body)) = catalog.open_skill(entry) else {
            continue;
        };
        vet_skill_approvals(&skill, &mut vetter);
        skill
            .hooks
            .iter()
            .for_each(|hook| _ = vetter.admits_hook(hook));
        for piece in skill_pieces(&body.value, &Arguments::default(), &[]) {
            if let Piece::Command(command, line) = piece {
                vetter.admits_command(
                    TrustKind::SkillCommand,
                    &command,
                    &command,
                    &body.origin.at(body.origin.line + line),
                );
            }
        }
        plans.extend(
            skill
                .fork
                .then(|| {
                    profile
                        .as_ref()
                        .ok()?
                        .child(
                            &crate::plan::fork_agent(&skill, &entry.origin, None),
                            catalog,
                        )
                        .ok()
                })
                .flatten(),
        );
    }
    catalog.instructions.usable().for_each(|entry| {
        crate::catalog::Mentions::default().gather(&entry.parsed().body, true, catalog, &mut vetter)
    });
    for plan in plans.into_iter().chain(profile) {
        all.extend(plan.preface(catalog).vetted.into_iter().chain(plan.vetted));
    }
    all.extend(vetter.seen);
    all.sort_by(|one, other| {
        (&one.item.origin.path, one.item.origin.line, &one.item.text).cmp(&(
            &other.item.origin.path,
            other.item.origin.line,
            &other.item.text,
        ))
    });
    all.dedup();
    all.retain(|each| !is_scenario(&each.item.origin.path));
    all
}

impl Session {
    /// At a session's start: asks for what it would use at once, and says what stays off. Allow rules wait for a call that needs them.
    pub(super) async fn settle_trust(&self, cancel: &CancellationToken) -> Result<()> {
        let (plan, catalog) = (self.plan(), self.catalog());
        let mentions = if self.run.options.offers_trust {
            plan.preface(&catalog).vetted
        } else {
            Vec::new()
        };
        let mentions: Vec<_> = mentions
            .into_iter()
            .filter(|each| !each.trusted)
            .map(|each| each.item)
            .collect();
        if !mentions.is_empty()
            || plan
                .withheld()
                .any(|item| item.kind != TrustKind::AllowRule)
        {
            self.offer_trust(None, mentions, cancel).await;
        }
        let is_asked_later = |each: &&Vetted| {
            self.run.options.offers_trust && each.item.kind == TrustKind::AllowRule
        };
        self.report_withheld(
            &self
                .plan()
                .vetted
                .iter()
                .filter(|each| !is_asked_later(each))
                .cloned()
                .collect::<Vec<_>>(),
        );
        Ok(())
    }

    pub(super) fn report_withheld(&self, vetted: &[Vetted]) {
        let off: Vec<_> = vetted
            .iter()
            .filter(|each| !each.trusted)
            .map(|each| one_line(&each.item.to_string(), 140))
            .filter(|line| self.run.warned.locked().insert(line.clone()))
            .collect();
        if !off.is_empty() {
            let more = if off.len() > 8 {
                format!("\n  and {} more", off.len() - 8)
            } else {
                String::new()
            };
            self.notice(
                Level::Warning,
                format!(
                    "left off, since not trusted (see `greenroom trust`):\n  {}{more}",
                    off[..off.len().min(8)].join("\n  ")
                ),
            );
        }
    }

    /// Lists the plan's untrusted items and `others`. If they are trusted, the session is planned anew.
    pub(super) async fn offer_trust(
        &self,
        call: Option<&Call>,
        others: Vec<TrustItem>,
        cancel: &CancellationToken,
    ) -> bool {
        let library = &self.run.engine.library;
        let (trust, mut items) = (library.current().settings.trust.clone(), others);
        items.extend(self.plan().withheld().cloned());
        items.retain(|item| !self.run.declined.locked().contains(&item.to_string()));
        if items.is_empty() || !self.run.options.offers_trust {
            return false;
        }
        // Another session may have asked meanwhile.
        items.retain(|item| !trust.covers(item, &library.env));
        if !items.is_empty() {
            let line = |item: &TrustItem| {
                format!(
                    "{}  {}  ({}:{})",
                    item.kind,
                    item.text,
                    library.env.show(&item.origin.path),
                    item.origin.line
                )
            };
            let reason = call.map_or_else(
                || "they stay off until you trust them".to_owned(),
                |call| {
                    format!(
                        "one of them would allow: {} {}",
                        call.tool,
                        subject(&call.tool, &call.arguments)
                    )
                },
            );
            let detail = Detail::Text(items.iter().map(line).collect::<Vec<_>>().join("\n"));
            let request = self.request_for(
                RequestKind::Trust,
                format!("needs your trust for {}", count(items.len(), "item")),
                detail,
                reason,
            );
            if !self
                .ask(request, None, Answer::Nobody, cancel)
                .await
                .allows()
            {
                self.run.declined.locked().extend(
                    items
                        .iter()
                        .filter(|_| !cancel.is_cancelled())
                        .map(ToString::to_string),
                );
                return false;
            }
        }
        let replanned = Trust::give(&library.env, &items).and_then(|()| {
            let catalog = library.reload();
            Ok((self.plan_under(&catalog)?, catalog))
        });
        match replanned {
            Ok((mut plan, catalog)) => {
                plan.keep_restrictions(&self.plan());
                *self.planned.locked() = (plan.into(), catalog);
                true
            }
            Err(error) => {
                self.notice(Level::Warning, error.in_full());
                false
            }
        }
    }

    /// The agent as it may run: today's prose, with today's rights only if they are those of the run's start or a person confirms them.
    pub(super) async fn confirmed(
        &self,
        entry: &Entry<Agent>,
        cancel: &CancellationToken,
    ) -> Agent {
        let (now, first) = (entry.parsed().as_ref(), &self.run.first.agents);
        let before = first
            .same_as(entry)
            .or_else(|| first.find(&entry.name))
            .and_then(|before| Some(&**before.value().ok()?));
        if self
            .may_use(now, before, &format!("calls {}", entry.name), cancel)
            .await
        {
            return now.clone();
        }
        let mut held = before.cloned().unwrap_or_else(|| Agent {
            rules: Vec::new(),
            hooks: Vec::new(),
            mcp: Vec::new(),
            sandbox: Sandbox::default(),
            ..now.clone()
        });
        // What the change tightens needs nobody's leave.
        held.rules.extend(now.rules.iter().cloned().map(|mut list| {
            list.rules
                .iter_mut()
                .for_each(|rule| rule.inert |= rule.action == Action::Allow);
            list
        }));
        held.sandbox.mode = now
            .sandbox
            .mode
            .clone()
            .filter(|mode| mode.value == SandboxMode::ReadOnly)
            .or(held.sandbox.mode);
        Agent {
            instruction: now.instruction.clone(),
            description: now.description.clone(),
            ..held
        }
    }

    /// The same for what a skill allows, and for its hooks.
    pub(super) async fn confirmed_skill(
        &self,
        entry: &Entry<Skill>,
        now: Skill,
        cancel: &CancellationToken,
    ) -> Skill {
        let first = &self.run.first.skills;
        let before = first
            .same_as(entry)
            .or_else(|| first.find(&entry.name))
            .map(|before| before.parsed().as_ref());
        let [rights, earlier] =
            [Some(&now), before].map(|skill| skill.map(|skill| skill_rights(skill, &entry.origin)));
        let deed = format!("loads the skill {}", entry.name);
        if self
            .may_use(&rights.unwrap_or_default(), earlier.as_ref(), &deed, cancel)
            .await
        {
            return now;
        }
        let Skill {
            approvals, hooks, ..
        } = before.cloned().unwrap_or_default();
        Skill {
            approvals,
            hooks,
            ..now
        }
    }

    async fn may_use(
        &self,
        now: &Agent,
        before: Option<&Agent>,
        deed: &str,
        cancel: &CancellationToken,
    ) -> bool {
        let library = &self.run.engine.library;
        if library.is_confirmed(now)
            || before.map_or(!now.loosens(), |before| before.rights() == now.rights())
        {
            return true;
        }
        let lines = |agent: Option<&Agent>| {
            agent
                .iter()
                .flat_map(|agent| agent.rights())
                .map(|line| line + "\n")
                .collect::<String>()
        };
        let diff = similar::TextDiff::from_lines(&lines(before), &lines(Some(now)))
            .unified_diff()
            .to_string();
        if !self.run.declined.locked().contains(&diff) {
            let request = self.request_for(
                RequestKind::Rights,
                format!("{deed}, whose rights changed during this run"),
                Detail::Diff(diff.clone()),
                format!("{} was changed outside the editor", now.origin),
            );
            if self
                .ask(request, None, Answer::Nobody, cancel)
                .await
                .allows()
            {
                library.confirm(now);
                return true;
            }
            self.run
                .declined
                .locked()
                .extend((!cancel.is_cancelled()).then_some(diff));
        }
        self.warn_once(format!(
            "the rights of {} changed during this run and are not confirmed, so the earlier ones hold",
            now.name
        ));
        false
    }
}

/// What a skill allows and its hooks, in the form that `Library::confirm` takes.
pub fn skill_rights(skill: &Skill, origin: &Origin) -> Agent {
    Agent {
        name: skill.name.clone(),
        origin: origin.clone(),
        rules: vec![RuleList::new(
            Order::First,
            if skill.fork {
                Vec::new()
            } else {
                skill.approvals.clone()
            },
        )],
        hooks: skill.hooks.clone(),
        ..Agent::default()
    }
}
