//! The agent loop and its gate, the delegation tree, hooks and compaction.

mod approval;
mod attachments;
mod clock;
mod compact;
mod delegate;
mod events;
mod gate;
mod headless;
mod history;
mod hook_answer;
mod hooks;
mod input;
#[cfg(test)]
#[path = "tests/live.rs"]
mod live_tests;
mod opening;
mod own_tools;
mod run;
mod sandbox;
mod skills;
mod snapshot;
mod summary;
mod trust;
mod turn;
mod warnings;

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use approval::OnAsk;
use clock::Clock;
pub use history::History;
use input::Input;
pub use opening::{Preview, preview};
pub use run::{Engine, Options, Run, Target};
pub use sandbox::{caches, sandbox_caveat};
pub use skills::unrun;
pub use summary::{Denial, Metadata, RunResult, Summary, Usage, line};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
pub use trust::{skill_rights, trust_items};

use crate::catalog::{Catalog, Mentions};
use crate::definition::{Agent, Hook, Rule};
use crate::error::Result;
use crate::plan::Plan;
use crate::protocol::{Event, Level, News, Record, SessionId, UserMessage};
use crate::provider::{Role, ToolSpec};
use crate::sync::Locked;

/// One agent with one history. A child is the same engine as the root.
struct Session {
    id: SessionId,
    parent: Option<Arc<Session>>,
    run: Arc<run::Shared>,
    /// As it was when the session began. `None` is the profile.
    agent: Option<Agent>,
    is_in_fork: bool,
    clock: Clock,
    role: std::sync::OnceLock<Mutex<Role>>,
    slot: tokio::sync::Mutex<Option<OwnedSemaphorePermit>>,
    /// The digest of each file as it was last seen.
    seen: Arc<Mutex<HashMap<PathBuf, String>>>,
    /// The plan, and the snapshot from which it was made. Both change only when a person gives trust.
    planned: Mutex<(Arc<Plan>, Arc<Catalog>)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    history: History,
    opening: Option<Arc<(String, Vec<ToolSpec>)>>,
    toolbox: Option<Arc<opening::Toolbox>>,
    inbox: VecDeque<Input>,
    /// The user's latest message, from which the calls that the user makes by hand come.
    latest_message: UserMessage,
    /// Set while a turn is under way.
    cancel: Option<CancellationToken>,
    /// Input came after the turn was cancelled, and so calls for another.
    is_restarted: bool,
    has_started: bool,
    mentions: Mentions,
    /// The agents and skills of which the model has been told, and the snapshot in which they were.
    known: Option<(HashSet<String>, Arc<Catalog>)>,
    readable: Vec<PathBuf>,
    /// What loaded skills allow, until the turn ends, and the hooks that they brought.
    approvals: Vec<Rule>,
    skill_hooks: Vec<Hook>,
    /// The hooks with `once` that have passed.
    spent_hooks: Vec<Hook>,
    is_planning: bool,
    /// A plan has been accepted, and no call made since.
    is_plan_fresh: bool,
    any_denied: bool,
    written: Vec<PathBuf>,
}

impl Session {
    fn new(
        id: SessionId,
        parent: Option<Arc<Self>>,
        run: Arc<run::Shared>,
        agent: Option<Agent>,
        plan: Plan,
        catalog: Arc<Catalog>,
    ) -> Self {
        let is_in_fork = parent.as_ref().is_some_and(|parent| parent.is_in_fork);
        let (clock, role, slot, seen, state) = Default::default();
        Self {
            id,
            parent,
            run,
            agent,
            is_in_fork,
            clock,
            role,
            slot,
            seen,
            planned: Mutex::new((Arc::new(plan), catalog)),
            state,
        }
    }

    fn plan(&self) -> Arc<Plan> {
        self.planned.locked().0.clone()
    }

    fn catalog(&self) -> Arc<Catalog> {
        self.planned.locked().1.clone()
    }

    /// The same agents' plan under another snapshot.
    fn plan_under(&self, catalog: &Catalog) -> Result<Plan> {
        match (&self.parent, &self.agent) {
            (Some(parent), Some(agent)) => parent.plan_under(catalog)?.child(agent, catalog),
            (None, agent) => run::root_plan(agent.as_ref(), &self.run.via, catalog),
            (Some(_), None) => Plan::profile(catalog),
        }
    }

    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |session| session.parent.as_deref())
    }

    fn tell(&self, news: News) {
        self.run.publish(self.event(news));
    }

    fn event(&self, news: News) -> Event {
        Event {
            session: self.id,
            parent: self.parent.as_ref().map(|parent| parent.id),
            at: jiff::Timestamp::now(),
            news,
        }
    }

    /// Says whether the record is safely in the journal.
    fn record(&self, record: Record) -> bool {
        let record = self.run.redacted(record);
        self.state.locked().history.apply(&record);
        let event = self.event(News::Record(record));
        self.log(&event);
        self.run.publish(event)
    }

    fn notice(&self, level: Level, text: impl Into<String>) {
        self.record(Record::Notice {
            level,
            text: text.into(),
        });
    }

    /// A warning that is given once in a run, however many sessions it holds for.
    fn warn_once(&self, text: String) {
        let is_new = self.run.warned.locked().insert(text.clone());
        if is_new {
            self.notice(Level::Warning, text);
        }
    }
}
