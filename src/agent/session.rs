//! One agent with one history, and its place in the tree of sessions.
//!
//! A session holds parts that each own their state, and does no work itself. The work is done in
//! `turn` and the modules that it calls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::announcements::Announcements;
use super::denials::Denials;
use super::executor::Executor;
use super::history::History;
use super::inbox::{Inbox, Input};
use super::instruction_files::InstructionFiles;
use super::loaded_skills::LoadedSkills;
use super::model::{Model, Opening};
use super::planning::Planning;
use super::shared::Shared;
use super::toolbox::{LazyToolbox, Toolbox};
use crate::definition::HookModule;
use crate::plan::Plan;
use crate::protocol::{CallId, ROOT, Record, SessionId, SessionInfo, Status};
use crate::provider::ScriptVariables;
use crate::run::{Gate, RunContext, Services, SessionLog, SessionPlan, SessionPolicy};
use crate::sync::{Locked, join};

pub struct Session {
    services: Services,
    shared: Arc<Shared>,
    turns: Turns,
    children: Mutex<Vec<Arc<Session>>>,
    /// Whether this session or one above it runs a forked skill.
    is_in_fork: bool,
    has_started: AtomicBool,
    inbox: Inbox,
    history: Mutex<History>,
    loaded_skills: Mutex<LoadedSkills>,
    denials: Mutex<Denials>,
    /// Made at the first model call and then kept, so that providers can cache it.
    opening: Mutex<Option<Arc<Opening>>>,
    model: Model,
    toolbox: LazyToolbox,
    executor: Executor,
    planning: Planning,
    instruction_files: InstructionFiles,
    announcements: Announcements,
    script_variables: ScriptVariables,
}

/// How a turn ended.
pub struct TurnOutcome {
    pub status: Status,
    /// The last text that the model wrote.
    pub answer: String,
    pub error: Option<String>,
}

/// The function that runs one turn. It is passed in because a turn starts the turns of children,
/// so the modules would otherwise depend on each other in a circle.
pub type RunTurn = fn(Arc<Session>, CancellationToken) -> BoxFuture<'static, TurnOutcome>;

/// What a parent decides about a new child.
pub struct ChildSetup {
    pub id: SessionId,
    pub plan: SessionPlan,
    /// The parent's call that starts the child.
    pub call: Option<CallId>,
    pub is_fork: bool,
}

/// How the sessions of a run start turns, and the tasks of the turns that no parent awaits.
#[derive(Clone)]
struct Turns {
    run: RunTurn,
    tasks: TaskTracker,
    /// Held from before a child's task is spawned until it has run for the first time. The runtime
    /// may run tasks in any order, and children are to start in that of their calls.
    start_order: Arc<tokio::sync::Mutex<()>>,
}

impl Session {
    /// Creates a run's root session, and records its start.
    pub fn root(
        run: &Arc<RunContext>,
        shared: Arc<Shared>,
        plan: SessionPlan,
        run_turn: RunTurn,
    ) -> Arc<Self> {
        let turns = Turns {
            run: run_turn,
            tasks: TaskTracker::new(),
            start_order: Arc::default(),
        };
        let root = Self::new(Services::new(run, ROOT, plan, None), shared, turns, false);
        root.record_start(None);
        Arc::new(root)
    }

    /// Creates a child of this session, and records its start.
    pub fn add_child(&self, setup: ChildSetup) -> Arc<Self> {
        let services = Services::new(self.run(), setup.id, setup.plan, Some(&self.services));
        let is_in_fork = self.is_in_fork || setup.is_fork;
        let child = Arc::new(Self::new(
            services,
            self.shared.clone(),
            self.turns.clone(),
            is_in_fork,
        ));
        child.script_variables.inherit(&self.script_variables);
        self.children.locked().push(child.clone());
        child.record_start(setup.call);
        child
    }

    pub fn child(&self, id: SessionId) -> Option<Arc<Self>> {
        self.children
            .locked()
            .iter()
            .find(|child| child.id() == id)
            .cloned()
    }

    /// Finds a session among this one and its descendants.
    pub fn find(self: &Arc<Self>, id: SessionId) -> Option<Arc<Self>> {
        if self.id() == id {
            return Some(self.clone());
        }
        self.children
            .locked()
            .iter()
            .find_map(|child| child.find(id))
    }

    /// Hands over input, and starts a turn for it unless one is under way.
    pub fn deliver(self: &Arc<Self>, input: Input) {
        self.inbox.push(input);
        self.spawn_turn();
    }

    /// Starts a turn in a task of its own, unless one is under way.
    pub fn spawn_turn(self: &Arc<Self>) {
        if let Some(cancel) = self.inbox.begin_turn(self.run().closing()) {
            self.turns
                .tasks
                .spawn((self.turns.run)(self.clone(), cancel));
        }
    }

    /// Runs the turn that [`Inbox::begin_turn`] gave the token `cancel` to, and waits for it.
    ///
    /// The turn has a task of its own, so that deep delegation needs no deep stack.
    pub async fn run_turn(self: &Arc<Self>, cancel: CancellationToken) -> TurnOutcome {
        let mut turn = (self.turns.run)(self.clone(), cancel);
        let start_order = self.turns.start_order.clone().lock_owned().await;
        let task = tokio::spawn(async move {
            let outcome = (&mut turn).now_or_never();
            drop(start_order);
            match outcome {
                Some(outcome) => outcome,
                None => turn.await,
            }
        });
        join(AbortOnDropHandle::new(task)).await
    }

    /// Waits until no session of the run has a turn under way.
    pub async fn wait_for_turns(&self) {
        self.turns.tasks.close();
        self.turns.tasks.wait().await;
    }

    /// Emits a record, and adds to the history what the model is to see of it.
    pub fn record(&self, record: Record) {
        self.log().record_with(record, |record| {
            self.history.locked().apply(record);
            self.loaded_skills().apply(record);
            self.denials().apply(record);
        });
    }

    /// Adds a message that is greenroom's, and not the user's, to the history.
    pub fn tell_model(&self, text: String) {
        self.record(Record::User { text, typed: None });
    }

    pub fn with_history<T>(&self, query: impl FnOnce(&History) -> T) -> T {
        query(&self.history.locked())
    }

    /// Gives a resumed session its history back.
    pub fn restore_history(&self, history: History) {
        *self.history.locked() = history;
    }

    pub fn opening(&self) -> Option<Arc<Opening>> {
        self.opening.locked().clone()
    }

    /// Gives a resumed session its opening back.
    pub fn restore_opening(&self, opening: Opening) {
        *self.opening.locked() = Some(Arc::new(opening));
    }

    /// Records the opening of the requests from now on, and returns it.
    pub fn record_opening(&self, opening: Opening) -> Arc<Opening> {
        self.record(Record::Opened {
            system: opening.system.clone(),
            tools: opening.tools.clone(),
            fingerprint: opening.fingerprint.clone(),
        });
        self.opening.locked().insert(Arc::new(opening)).clone()
    }

    /// Notes that a turn has begun, and returns whether it is the session's first.
    pub fn mark_started(&self) -> bool {
        !self.has_started.swap(true, Ordering::Relaxed)
    }

    pub fn has_started(&self) -> bool {
        self.has_started.load(Ordering::Relaxed)
    }

    /// The session's tools. The first call starts its MCP servers.
    pub async fn toolbox(&self, cancel: &CancellationToken) -> Arc<Toolbox> {
        self.toolbox.get(&self.services, &self.shared, cancel).await
    }

    /// Like [`Self::toolbox`], after asking the MCP servers for what may have changed.
    pub async fn refresh_toolbox(&self, cancel: &CancellationToken) -> Arc<Toolbox> {
        cancel
            .run_until_cancelled(self.toolbox.refresh(&self.plan()))
            .await;
        self.toolbox(cancel).await
    }

    pub fn loaded_skills(&self) -> MutexGuard<'_, LoadedSkills> {
        self.loaded_skills.locked()
    }

    pub fn denials(&self) -> MutexGuard<'_, Denials> {
        self.denials.locked()
    }

    pub fn id(&self) -> SessionId {
        self.log().session()
    }

    pub fn is_in_fork(&self) -> bool {
        self.is_in_fork
    }

    pub fn plan(&self) -> Arc<Plan> {
        self.services.plan.get()
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn run(&self) -> &Arc<RunContext> {
        &self.services.run
    }

    pub fn log(&self) -> &SessionLog {
        &self.services.log
    }

    pub fn policy(&self) -> &SessionPolicy {
        &self.services.policy
    }

    pub fn gate(&self) -> &Gate {
        &self.services.gate
    }

    pub fn shared(&self) -> &Shared {
        &self.shared
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn executor(&self) -> &Executor {
        &self.executor
    }

    pub fn planning(&self) -> &Planning {
        &self.planning
    }

    pub fn instruction_files(&self) -> &InstructionFiles {
        &self.instruction_files
    }

    pub fn announcements(&self) -> &Announcements {
        &self.announcements
    }

    pub fn script_variables(&self) -> &ScriptVariables {
        &self.script_variables
    }

    fn new(services: Services, shared: Arc<Shared>, turns: Turns, is_in_fork: bool) -> Self {
        let model = Model::new(services.clone(), shared.clone());
        Self {
            executor: Executor::new(services.clone(), model.clone()),
            planning: Planning::new(services.clone()),
            model,
            services,
            shared,
            turns,
            children: Mutex::default(),
            is_in_fork,
            has_started: AtomicBool::new(false),
            inbox: Inbox::default(),
            history: Mutex::default(),
            loaded_skills: Mutex::default(),
            denials: Mutex::default(),
            opening: Mutex::default(),
            toolbox: LazyToolbox::default(),
            instruction_files: InstructionFiles::default(),
            announcements: Announcements::default(),
            script_variables: ScriptVariables::default(),
        }
    }

    fn record_start(&self, call: Option<CallId>) {
        let plan = self.plan();
        let model = match &plan.model {
            Ok(model) if self.shared.forced_script.is_none() => Some(model.display_name.clone()),
            _ => None,
        };
        // An Amplifier agent that lists its hook modules shows progress only if it asks to.
        let lists_hook_modules = plan.agent.hook_modules.is_some() && !plan.is_profile;
        self.record(Record::SessionStarted(SessionInfo {
            agent: plan.name().to_owned(),
            path: plan.agent.origin.path.to_string_lossy().into_owned().into(),
            is_profile: plan.is_profile,
            chain: plan.chain.clone(),
            model,
            scripted: self.model.is_scripted(),
            call,
            quiet: lists_hook_modules && plan.hook_module(HookModule::StreamingUi).is_none(),
            host: None,
            instruction: None,
        }));
    }
}
