//! A run: one tree of sessions, with what they share. Front ends hold it, send it commands and read its events.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::approval::{Grants, OnAsk, Pending};
use super::delegate::{session_number, stored_result};
use super::events::Events;
use super::input::{Input, slash_command};
use super::sandbox::Jails;
use super::snapshot::TurnSnapshot;
use super::{History, Session};
use crate::catalog::{Catalog, Library};
use crate::definition::model::Secret;
use crate::definition::{Agent, HookModule, Trigger};
use crate::error::{Error, Result};
use crate::plan::{Plan, with_prompt};
use crate::protocol::*;
use crate::provider::{Gateway, Scripted};
use crate::store::journal::{self, Journal, Stored};
use crate::sync::Locked;
use crate::tool::{Tool, ToolResult, mcp};

/// What the runs of one process share.
pub struct Engine {
    pub library: Arc<Library>,
    pub hub: mcp::Hub,
    pub(super) gateway: Arc<Gateway>,
    /// Tools that an embedding program adds.
    pub(super) tools: Vec<Arc<dyn Tool>>,
}

#[derive(Clone, Default)]
pub enum Target {
    /// The resumed run's agent, else the active profile.
    #[default]
    Default,
    Named(String),
    /// One file, also if it is shadowed.
    Given(Arc<Agent>),
}

#[derive(Clone, Default)]
pub struct Options {
    pub target: Target,
    /// The ancestors under which the root is planned, root first.
    pub via: Vec<String>,
    pub on_ask: OnAsk,
    /// Whether a person can be asked to trust.
    pub offers_trust: bool,
    pub resume: Option<String>,
    /// What the root knows before its first message.
    pub context: Option<String>,
    /// The goal is a model's text, in which commands and mentions do not count.
    pub by_model: bool,
    pub grants: Grants,
    pub script: Option<Arc<Scripted>>,
    /// Keeps the run out of the data folder.
    pub is_passing: bool,
}

pub struct Run {
    pub id: String,
    pub(super) shared: Arc<Shared>,
}

pub(super) struct Shared {
    pub id: String,
    pub engine: Arc<Engine>,
    pub options: Options,
    pub via: Vec<Agent>,
    /// The snapshot at the start, against which a change of rights is told.
    pub first: Arc<Catalog>,
    pub folder: PathBuf,
    pub events: Events,
    pub sessions: Mutex<BTreeMap<SessionId, Arc<Session>>>,
    pub stored: Option<Stored>,
    pub slots: Arc<Semaphore>,
    pub pending: Mutex<Vec<Pending>>,
    pub last_session: AtomicU32,
    pub last_request: AtomicU32,
    pub warned: Mutex<HashSet<String>>,
    /// What a person has refused to trust or confirm in this run.
    pub declined: Mutex<HashSet<String>>,
    pub jails: Jails,
    pub snapshot: TurnSnapshot,
    pub script: Mutex<Option<Arc<Scripted>>>,
    /// The run's own time is up, which is why it is being cancelled.
    pub has_timed_out: AtomicBool,
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
    pub secrets: Mutex<Vec<Secret>>,
    journal: Mutex<Option<std::io::Result<Journal>>>,
    /// Holds the folder of a passing run.
    _scratch: Option<tempfile::TempDir>,
}

impl Engine {
    pub fn new(library: Arc<Library>) -> Arc<Self> {
        Self::with_tools(library, Vec::new())
    }

    pub fn with_tools(library: Arc<Library>, tools: Vec<Arc<dyn Tool>>) -> Arc<Self> {
        Arc::new(Self {
            gateway: Arc::new(Gateway::new(library.env.clone())),
            hub: mcp::Hub::default(),
            library,
            tools,
        })
    }

    /// An engine for another library that shares this one's local models.
    pub fn beside(&self, library: Arc<Library>) -> Arc<Self> {
        Arc::new(Self {
            gateway: self.gateway.clone(),
            hub: mcp::Hub::default(),
            library,
            tools: self.tools.clone(),
        })
    }

    /// Starts a run with its first message. Whatever keeps it from starting is an error here, before anything is stored.
    pub fn start(self: &Arc<Self>, options: Options, message: &UserMessage) -> Result<Run> {
        let first = message.text();
        let (catalog, env) = (self.library.current(), &self.library.env);
        catalog.settings.sound()?;
        let resumed = options
            .resume
            .as_ref()
            .map(|id| Journal::reopen(env, id))
            .transpose()?;
        let (journal, stored) = resumed.unzip();
        let mut agent = target(&options.target, stored.as_ref(), &catalog)?;
        let mut input = if options.by_model {
            Input::Task(first.to_owned())
        } else {
            Input::Typed(message.clone())
        };
        if let Some((prompt, _)) = slash_command(first)
            .and_then(|(name, rest)| Some((catalog.prompts.find(name)?, rest)))
            .filter(|_| stored.is_none() && !options.by_model)
        {
            let named = prompt
                .value()?
                .agent
                .as_ref()
                .map(|name| target(&Target::Named(name.value.clone()), None, &catalog))
                .transpose()?;
            let base = named.flatten().or(agent).map_or_else(
                || Plan::profile(&catalog).map(|plan| Agent::clone(&plan.agent)),
                Ok,
            )?;
            (agent, input) = (
                Some(with_prompt(&base, prompt.value()?)),
                Input::Prompt(first.to_owned()),
            );
        }
        let via = options
            .via
            .iter()
            .filter_map(|name| catalog.agents.find(name))
            .map(|entry| Ok(Agent::clone(entry.value()?)))
            .collect::<Result<Vec<_>>>()?;
        let plan = root_plan(agent.as_ref(), &via, &catalog)?;
        input.check(
            &plan,
            &catalog,
            options.script.is_some() || options.offers_trust,
        )?;

        let id = stored
            .as_ref()
            .map_or_else(journal::fresh_id, |stored| stored.header.run_id.clone());
        let scratch = options
            .is_passing
            .then(|| {
                tempfile::Builder::new()
                    .prefix("greenroom-run-")
                    .tempdir_in(&env.temp)
            })
            .transpose()
            .map_err(Error::io("write to", &env.temp))?;
        let folder = scratch.as_ref().map_or_else(
            || journal::runs_folder(env).join(&id),
            |scratch| scratch.path().to_owned(),
        );
        let past = stored.as_ref().map_or(&[][..], |stored| &stored.events);
        let last_request = past
            .iter()
            .filter_map(|event| {
                if let Some(Record::ApprovalRequested(request)) = event.record() {
                    Some(request.id)
                } else {
                    None
                }
            })
            .max();
        let shared = Arc::new(Shared {
            id: id.clone(),
            engine: self.clone(),
            via,
            first: catalog.clone(),
            events: Events::default(),
            sessions: Mutex::default(),
            slots: Arc::new(Semaphore::new(
                catalog.settings.limits.max_parallel as usize,
            )),
            pending: Mutex::default(),
            last_session: AtomicU32::new(
                past.iter().map(|event| event.session).max().unwrap_or(ROOT),
            ),
            last_request: AtomicU32::new(last_request.unwrap_or(0)),
            warned: Mutex::default(),
            declined: Mutex::default(),
            jails: Jails::default(),
            snapshot: TurnSnapshot::default(),
            script: Mutex::new(options.script.clone()),
            has_timed_out: AtomicBool::new(false),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
            secrets: Mutex::new(catalog.settings.secrets()),
            journal: Mutex::new(journal.map(Ok)),
            _scratch: scratch,
            options,
            stored,
            folder,
        });
        if shared.stored.is_none() && !shared.options.is_passing {
            *shared.journal.locked() = Some(Journal::create(
                &shared.folder,
                &id,
                &env.project,
                plan.name(),
                &shared.redact(first),
            ));
        }
        let root = Session::new(ROOT, None, shared.clone(), agent, plan, catalog).join(None);
        if let Some(context) = shared
            .options
            .context
            .as_ref()
            .filter(|context| !context.trim().is_empty())
        {
            root.state
                .locked()
                .inbox
                .push_back(Input::Context(context.clone()));
        }
        root.deliver(input);
        Ok(Run { id, shared })
    }
}

impl Run {
    /// Must be called within the runtime.
    pub fn send(&self, command: Command) {
        let session = |id| self.shared.sessions.locked().get(&id).cloned();
        match command {
            Command::Send {
                session: id,
                message,
            } => {
                if let Some(session) = session(id) {
                    session.deliver(Input::Typed(message));
                }
            }
            Command::Answer { request, answer } => self.shared.answer(request, answer),
            Command::Cancel { session: id } => session(id)
                .and_then(|session| session.state.locked().cancel.clone())
                .iter()
                .for_each(CancellationToken::cancel),
        }
    }

    pub fn take_events(&self) -> Vec<Event> {
        self.shared.events.take()
    }

    /// Returns when there may be events to take, or with `false` when the run is closed.
    pub async fn arrival(&self) -> bool {
        self.shared
            .closing
            .run_until_cancelled(self.shared.events.arrival())
            .await
            .is_some()
    }

    /// Ends the turn as timed out.
    pub fn time_out(&self) {
        self.shared.has_timed_out.store(true, Ordering::Relaxed);
        self.send(Command::Cancel { session: ROOT });
    }

    /// The definitions as they were at its start.
    pub fn first_snapshot(&self) -> Arc<Catalog> {
        self.shared.first.clone()
    }

    pub fn folder(&self) -> &std::path::Path {
        &self.shared.folder
    }

    /// Cancels what is at work, runs the last hooks, and lets go of the journal and the temporary folder.
    pub async fn close(&self) {
        let shared = &self.shared;
        shared.closing.cancel();
        shared.tasks.close();
        shared.tasks.wait().await;
        let root = std::mem::take(&mut *shared.sessions.locked()).remove(&ROOT);
        if let Some(root) = root.filter(|root| root.state.locked().has_started) {
            root.run_hooks(
                Trigger::SessionEnd,
                super::hooks::Moment::default(),
                &CancellationToken::new(),
            )
            .await;
        }
        shared.jails.clear();
        shared.journal.locked().take();
    }
}

impl Drop for Run {
    /// Sessions and what they share hold each other, so one that was never closed would keep its folders for ever.
    fn drop(&mut self) {
        self.shared.closing.cancel();
        let sessions = std::mem::take(&mut *self.shared.sessions.locked());
        drop(sessions);
    }
}

impl Shared {
    /// Says whether a record is safely in the journal, or needs none.
    pub fn publish(&self, event: Event) -> bool {
        // The lock is held to the end, so that readers and the journal see one order.
        let mut journal = self.journal.locked();
        let failure = match (event.record(), &mut *journal) {
            (Some(record), Some(Ok(journal))) => journal
                .write(&event, record)
                .err()
                .map(|error| error.to_string()),
            (Some(_), Some(Err(error))) => Some(error.to_string()),
            _ => None,
        };
        let (session, parent, at) = (event.session, event.parent, event.at);
        self.events.push(event);
        if let Some(cause) = failure
            .as_ref()
            .filter(|cause| self.warned.locked().insert((*cause).clone()))
        {
            let text = format!(
                "the journal in {} cannot be written: {cause}. Calls with side effects are refused until it can",
                self.folder.display()
            );
            self.events.push(Event {
                news: News::Record(Record::Notice {
                    level: Level::Warning,
                    text,
                }),
                session,
                parent,
                at,
            });
        }
        failure.is_none()
    }

    pub fn redact(&self, text: &str) -> String {
        // A short one is a stand-in, such as `none` for a server that wants no key.
        self.secrets
            .locked()
            .iter()
            .filter(|secret| secret.0.len() >= 12)
            .fold(text.to_owned(), |text, secret| {
                text.replace(&secret.0, "[key]")
            })
    }

    pub fn redacted(&self, record: Record) -> Record {
        let Ok(text) = serde_json::to_string(&record) else {
            return record;
        };
        let clean = self.redact(&text);
        if clean == text {
            record
        } else {
            serde_json::from_str(&clean).unwrap_or(record)
        }
    }

    pub fn fresh_session(&self) -> SessionId {
        self.last_session.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl Session {
    /// Makes the session part of its run. One that the journal knows gets its past back.
    pub(super) fn join(self, call: Option<String>) -> Arc<Self> {
        let session = Arc::new(self);
        let plan = session.plan();
        session.run.secrets.locked().extend(
            plan.model
                .iter()
                .filter_map(|choice| choice.provider.key.clone())
                .filter(|key| !session.run.first.settings.secrets().contains(key)),
        );
        session
            .run
            .sessions
            .locked()
            .insert(session.id, session.clone());
        session.record(Record::SessionStarted(Identity {
            agent: plan.name().to_owned(),
            path: plan.agent.origin.path.to_string_lossy().into_owned().into(),
            is_profile: plan.is_profile,
            chain: plan.chain.clone(),
            model: plan
                .model
                .as_ref()
                .ok()
                .filter(|_| session.run.options.script.is_none())
                .map(|choice| choice.shown.clone()),
            scripted: session.is_scripted(),
            call,
            quiet: plan.agent.hook_modules.is_some()
                && !plan.is_profile
                && plan.hook_module(HookModule::StreamingUi).is_none(),
        }));
        session
            .run
            .stored
            .iter()
            .for_each(|stored| session.restore(stored));
        session
    }

    pub(super) fn is_scripted(&self) -> bool {
        self.run.options.script.is_some()
            || self
                .plan()
                .model
                .as_ref()
                .is_ok_and(|choice| choice.id.is_scripted())
    }

    /// Replays the records, and answers the calls that were open when the run stopped. None is repeated.
    fn restore(&self, stored: &Stored) {
        let mut history = History::default();
        for record in stored.records(self.id) {
            history.apply(record);
            if let Record::SkillLoaded { name } = record {
                self.recall_skill(name);
            }
            if let Record::Opened { system, tools, .. } = record {
                self.state.locked().opening = Some(Arc::new((system.clone(), tools.clone())));
            }
        }
        self.state.locked().history = history;
        // Some servers use the same ids in every reply, so only what followed the last one counts.
        let is_reply = |event: &Event| {
            event.session == self.id && matches!(event.record(), Some(Record::Assistant(_)))
        };
        let since = stored.events.rsplit(is_reply).next().unwrap_or_default();
        self.answer_open_calls(|call| {
            let continued = call
                .parsed()
                .ok()
                .and_then(|given| session_number(given["session_id"].as_str()?));
            let is_child = |event: &&Event| match event.record() {
                Some(Record::SessionStarted(identity)) => identity.call.as_ref() == Some(&call.id),
                Some(Record::TurnStarted) => continued == Some(event.session),
                _ => false,
            };
            match since
                .iter()
                .filter(|event| event.parent == Some(self.id))
                .rfind(is_child)
            {
                Some(child) => stored_result(stored, child.session),
                None => ToolResult::error("interrupted, may have run")
                    .with_recovery_hint("look at what it would have changed before you repeat it"),
            }
        });
    }
}

pub(super) fn root_plan(agent: Option<&Agent>, via: &[Agent], catalog: &Catalog) -> Result<Plan> {
    let mut agents = via.iter().chain(agent);
    let root = agents.next().map_or_else(
        || Plan::profile(catalog),
        |first| Plan::root(first, catalog),
    )?;
    agents.try_fold(root, |parent, agent| parent.child(agent, catalog))
}

fn target(target: &Target, stored: Option<&Stored>, catalog: &Catalog) -> Result<Option<Agent>> {
    let was = stored.and_then(|stored| {
        stored.records(ROOT).find_map(|record| {
            if let Record::SessionStarted(identity) = record {
                Some(identity)
            } else {
                None
            }
        })
    });
    let entry = match (target, was.filter(|was| !was.is_profile)) {
        (Target::Given(agent), _) => return Ok(Some(Agent::clone(agent))),
        (Target::Named(name), _) => catalog.agents.get(name)?,
        (Target::Default, Some(was)) => {
            match catalog
                .agents
                .candidates(&was.agent)
                .into_iter()
                .find(|entry| *entry.origin.path == was.path)
            {
                None if catalog
                    .profiles
                    .listings()
                    .any(|profile| *profile.origin.path == was.path) =>
                {
                    return Ok(None);
                }
                same => same.map_or_else(|| catalog.agents.get(&was.agent), Ok)?,
            }
        }
        (Target::Default, None) => return Ok(None),
    };
    let agent = entry.value()?;
    match was.filter(|was| was.agent != agent.name) {
        _ if agent.disabled => Err(
            Error::new(format!("the agent `{}` is disabled", entry.name)).hint(format!(
                "remove `disable` from {}",
                entry.origin.path.display()
            )),
        ),
        Some(was) => Err(Error::new(format!(
            "that run belongs to `{}`, not to `{}`",
            was.agent, entry.name
        ))
        .hint("leave the agent out to resume it")),
        None => Ok(Some(Agent::clone(agent))),
    }
}
