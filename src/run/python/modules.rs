//! Keeps a session's host process, and knows which modules are mounted in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::responder::{Delegator, SessionResponder};
use super::startup::{MountedModule, Started, Startup};
use crate::definition::PythonRole;
use crate::plan::PythonModule;
use crate::protocol::ToolResult;
use crate::python::messages::{Emitted, Request};
use crate::python::{Connection, Failure};
use crate::run::context::RunContext;
use crate::run::prompter::Prompter;
use crate::run::session_log::SessionLog;
use crate::run::session_plan::SessionPlan;
use crate::sync::Locked;

/// One session's Python modules. Nothing is started until one of them is needed.
pub struct PythonModules {
    run: Arc<RunContext>,
    plan: Arc<SessionPlan>,
    log: Arc<SessionLog>,
    prompter: Arc<Prompter>,
    /// The modules that the user trusted when they were first needed.
    expected: OnceLock<Vec<PythonModule>>,
    /// The latest start. The lock is held during a start, so that there is one at a time.
    started: tokio::sync::Mutex<Option<Arc<Started>>>,
    /// The events that any process of the session has had a handler for.
    events: Arc<Mutex<BTreeSet<String>>>,
    /// The tool modules that have checked calls, as hook modules do.
    guarding_tools: Mutex<BTreeSet<String>>,
    /// Whether handlers have been through `session:start`, which a new process must then repeat.
    has_sent_start: AtomicBool,
}

/// A module that may have checked calls, and is not mounted.
pub struct UnmountedGuard {
    pub name: String,
    pub cause: String,
    /// Whether it lost its trust during the session, perhaps through the agent's own doing.
    pub has_changed: bool,
}

impl PythonModules {
    pub const SESSION_START: &str = "session:start";
    /// The event before a tool call.
    pub const TOOL_PRE: &str = "tool:pre";

    pub fn new(
        run: Arc<RunContext>,
        plan: Arc<SessionPlan>,
        log: Arc<SessionLog>,
        prompter: Arc<Prompter>,
    ) -> Self {
        Self {
            run,
            plan,
            log,
            prompter,
            expected: OnceLock::new(),
            started: tokio::sync::Mutex::default(),
            events: Arc::default(),
            guarding_tools: Mutex::default(),
            has_sent_start: AtomicBool::new(false),
        }
    }

    /// Whether the session has no Python module at all.
    pub fn is_empty(&self) -> bool {
        self.expected().is_empty()
    }

    /// Whether the modules have been started, and not stopped since.
    pub async fn is_started(&self) -> bool {
        self.started.lock().await.is_some()
    }

    /// Returns the modules that are mounted, or `None` if starting them is cancelled.
    pub async fn mounted(&self, cancel: &CancellationToken) -> Option<Vec<MountedModule>> {
        Some(self.latest_start(cancel).await?.mounted.clone())
    }

    /// Runs a module's tool.
    pub async fn call(
        &self,
        module: &str,
        tool: &str,
        arguments: &Value,
        delegator: &dyn Delegator,
        cancel: &CancellationToken,
    ) -> ToolResult {
        let Some(started) = self.running_start(cancel).await else {
            return ToolResult::error("cancelled before it ran");
        };
        let (Some(connection), None) = (&started.connection, started.failures.get(module)) else {
            let cause = started.failures.get(module).map_or("", String::as_str);
            return ToolResult::error(format!("`{module}` is no longer mounted: {cause}"));
        };
        let request = Request::Call {
            module,
            tool,
            arguments,
        };
        let limit = self.plan.catalog().settings.limits.shell_timeout;
        let responder = self.responder(Some(delegator));
        match connection.request(request, limit, &responder, cancel).await {
            Ok(result) => result,
            Err(Failure::Ended(cause)) => ToolResult::error(cause).with_recovery_hint(
                "Python starts anew, and its tools lose what they had in memory",
            ),
            Err(failure) => ToolResult::error(failure),
        }
    }

    /// Runs the handlers of an event, if it has any. Only then is `data` called.
    pub async fn emit(
        &self,
        event: &str,
        data: impl FnOnce() -> Value,
        cancel: &CancellationToken,
    ) -> Result<Emitted, Failure> {
        self.latest_start(cancel).await.ok_or(Failure::Cancelled)?;
        if !self.events.locked().contains(event) {
            return Ok(Emitted::default());
        }
        let started = self.running_start(cancel).await.ok_or(Failure::Cancelled)?;
        let Some(connection) = &started.connection else {
            return Ok(Emitted::default());
        };
        let data = data();
        let request = Request::Emit { event, data };
        let emitted = self
            .request_of_handlers(connection, request, cancel)
            .await?;
        if event == Self::SESSION_START {
            self.has_sent_start.store(true, Ordering::Relaxed);
        }
        Ok(emitted)
    }

    /// Returns a module that the user counts on to check calls, and that is not there to do so.
    pub async fn unmounted_guard(&self) -> Option<UnmountedGuard> {
        let started = self.started.lock().await.clone()?;
        let guarding_tools = self.guarding_tools.locked();
        let unmounted = self.expected().iter().filter_map(|module| {
            let name = module.name();
            if module.role != PythonRole::Hook && !guarding_tools.contains(name) {
                return None;
            }
            let cause = match &module.code {
                Ok(_) => started.failures.get(name)?,
                Err(error) => &error.cause,
            };
            Some(UnmountedGuard {
                name: name.to_owned(),
                cause: cause.clone(),
                has_changed: started.changed.contains(name),
            })
        });
        unmounted.max_by_key(|guard| guard.has_changed)
    }

    /// Runs the modules' clean-up functions, and ends the process with all that it started.
    pub async fn stop(&self) {
        let started = self.started.lock().await.take();
        self.has_sent_start.store(false, Ordering::Relaxed);
        let Some(connection) = started.and_then(|started| started.connection.clone()) else {
            return;
        };
        if connection.is_running() {
            let never_cancelled = CancellationToken::new();
            let stopping =
                self.request_of_handlers(&connection, Request::Stop {}, &never_cancelled);
            let stopped: Result<IgnoredAny, _> = stopping.await;
            if let Err(failure) = stopped {
                self.log
                    .warn(format!("the Python modules' clean-up failed: {failure}"));
            }
        }
        connection.kill("the session has ended").await;
    }

    fn expected(&self) -> &[PythonModule] {
        self.expected.get_or_init(|| {
            let mut modules = self.plan.get().python.clone();
            modules.retain(PythonModule::is_expected);
            modules
        })
    }

    async fn request_of_handlers<T: serde::de::DeserializeOwned>(
        &self,
        connection: &Connection,
        request: Request<'_>,
        cancel: &CancellationToken,
    ) -> Result<T, Failure> {
        let limit = self.plan.catalog().settings.limits.hook_timeout;
        let responder = self.responder(None);
        connection.request(request, limit, &responder, cancel).await
    }

    fn responder<'a>(&'a self, delegator: Option<&'a dyn Delegator>) -> SessionResponder<'a> {
        SessionResponder {
            plan: &self.plan,
            prompter: &self.prompter,
            delegator,
        }
    }

    /// Returns the latest start, whose process may have ended since.
    async fn latest_start(&self, cancel: &CancellationToken) -> Option<Arc<Started>> {
        self.start_unless(|_| true, cancel).await
    }

    /// Returns a start whose process is running, or that had no module to run one for.
    async fn running_start(&self, cancel: &CancellationToken) -> Option<Arc<Started>> {
        let is_usable = |started: &Started| {
            let connection = started.connection.as_ref();
            connection.is_none_or(|connection| connection.is_running())
        };
        self.start_unless(is_usable, cancel).await
    }

    async fn start_unless(
        &self,
        is_usable: impl FnOnce(&Started) -> bool,
        cancel: &CancellationToken,
    ) -> Option<Arc<Started>> {
        let mut latest = self.started.lock().await;
        if let Some(started) = &*latest
            && is_usable(started)
        {
            return Some(started.clone());
        }
        if cancel.is_cancelled() {
            return None;
        }
        let startup = Startup {
            run: &self.run,
            log: &self.log,
            responder: self.responder(None),
            events: &self.events,
            cancel,
        };
        // The plan's notes have already said why the others cannot be mounted.
        let mut modules = self.expected().to_vec();
        modules.retain(|module| module.code.is_ok());
        let started = startup.start(modules).await;
        self.log.working();
        let started = started?;

        for mounted in &started.mounted {
            self.events.locked().extend(mounted.events.iter().cloned());
            if mounted.events.iter().any(|event| event == Self::TOOL_PRE) {
                let name = mounted.module.name().to_owned();
                self.guarding_tools.locked().insert(name);
            }
        }
        self.warn_of(&started.failures);
        if let Some(connection) = &started.connection {
            self.repeat_session_start(connection, cancel).await?;
        }
        Some(latest.insert(Arc::new(started)).clone())
    }

    /// Lets the modules in a new process set up what they lost with the old one, such as a guard's
    /// rules. Returns `None` if it is cancelled.
    async fn repeat_session_start(
        &self,
        connection: &Connection,
        cancel: &CancellationToken,
    ) -> Option<()> {
        if !self.has_sent_start.load(Ordering::Relaxed) {
            return Some(());
        }
        let request = Request::Emit {
            event: Self::SESSION_START,
            data: json!({}),
        };
        // Any other failure ends the process, and so reaches whoever needed it.
        match self
            .request_of_handlers::<IgnoredAny>(connection, request, cancel)
            .await
        {
            Err(Failure::Cancelled) => None,
            Ok(_) | Err(_) => Some(()),
        }
    }

    /// Gives one warning for each cause, with all the modules that it keeps out.
    fn warn_of(&self, failures: &BTreeMap<String, String>) {
        let mut names_by_cause = BTreeMap::<_, Vec<_>>::new();
        for (name, cause) in failures {
            let names = names_by_cause.entry(cause).or_default();
            names.push(format!("`{name}`"));
        }
        for (cause, names) in names_by_cause {
            let verb = if names.len() == 1 { "is" } else { "are" };
            let names = names.join(", ");
            self.log
                .warn_once(format!("{names} {verb} not mounted: {cause}"));
        }
    }
}
