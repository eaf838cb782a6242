//! Keeps an agent from widening rights by editing definitions during a run.
//!
//! Definitions reload while a run works, and prose always takes effect. Rights that differ from
//! those at the run's start take effect only if the user saved them in the editor or confirms
//! them now. Until then the earlier rights hold, together with any new restrictions.

use tokio_util::sync::CancellationToken;

use super::services::Services;
use crate::catalog::Entry;
use crate::definition::{Agent, Origin, Skill};
use crate::error::Result;
use crate::protocol::{Answer, Detail, RequestKind};
use crate::trust::{Rights, without_wider_rights};

pub struct RightsReview<'a> {
    services: &'a Services,
    cancel: &'a CancellationToken,
}

/// The rights of one definition, now and at the run's start.
struct Change<'a> {
    name: &'a str,
    origin: &'a Origin,
    /// What the session is doing with the definition, as in "calls reviewer".
    action: String,
    current: Rights,
    /// `None` for a definition that is new.
    initial: Option<Rights>,
}

impl<'a> RightsReview<'a> {
    pub fn new(services: &'a Services, cancel: &'a CancellationToken) -> Self {
        Self { services, cancel }
    }

    /// Returns an agent as it may run. Fails if its file is broken.
    pub async fn agent(&self, entry: &Entry<Agent>) -> Result<Agent> {
        let current = &**entry.value()?;
        let agents = &self.services.run.initial_catalog().agents;
        let initial = agents.entry_for(entry).or_else(|| agents.find(&entry.name));
        let initial = initial.and_then(|entry| entry.value().ok());
        let change = Change {
            name: &current.name,
            origin: &current.origin,
            action: format!("calls {}", entry.name),
            current: Rights::of_agent(current),
            initial: initial.map(|agent| Rights::of_agent(agent)),
        };
        if self.is_accepted(change).await {
            return Ok(current.clone());
        }
        Ok(without_wider_rights(current, initial.map(|agent| &**agent)))
    }

    /// Returns a skill, just read from `entry`'s file, with the rules and hooks that it may bring.
    pub async fn skill(&self, entry: &Entry<Skill>, mut current: Skill) -> Skill {
        let catalog = self.services.run.initial_catalog();
        let same_file = catalog
            .skills
            .entry_for(entry)
            .or_else(|| catalog.command_for(entry));
        let initial = same_file.or_else(|| catalog.find_skill(&entry.name));
        let initial = initial.map(|entry| &**entry.parsed());
        let change = Change {
            name: &current.name,
            origin: &entry.origin,
            action: format!("loads the skill {}", entry.name),
            current: Rights::of_skill(&current),
            initial: initial.map(Rights::of_skill),
        };
        if !self.is_accepted(change).await {
            let initial = initial.cloned().unwrap_or_default();
            current.approvals = initial.approvals;
            current.denials.extend(initial.denials);
            current.hooks = initial.hooks;
        }
        current
    }

    async fn is_accepted(&self, change: Change<'_>) -> bool {
        let library = self.services.run.library();
        let path = &change.origin.path;
        if !change.current.widens(change.initial.as_ref())
            || library.is_confirmed(path, &change.current)
        {
            return true;
        }
        if self.ask(&change).await {
            library.confirm(path, change.current);
            return true;
        }
        self.services.log.warn_once(format!(
            "the rights of {} changed during this run and are not confirmed, so the earlier \
             ones hold",
            change.name
        ));
        false
    }

    async fn ask(&self, change: &Change<'_>) -> bool {
        let Services { run, prompter, .. } = self.services;
        let diff = change.current.diff_from(change.initial.as_ref());
        if run.was_declined(&diff) {
            return false;
        }
        let request = prompter.request(
            RequestKind::Rights,
            format!("{}, whose rights changed during this run", change.action),
            Detail::Diff(diff.clone()),
            format!("{} was changed outside the editor", change.origin),
        );
        let is_confirmed = prompter
            .ask(request, Answer::Nobody, self.cancel)
            .await
            .allows();
        if !is_confirmed && !self.cancel.is_cancelled() {
            run.decline(diff);
        }
        is_confirmed
    }
}
