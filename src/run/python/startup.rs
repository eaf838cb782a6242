//! Starts a host process, and mounts in it each module that is still trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::IgnoredAny;
use tokio_util::sync::CancellationToken;

use super::responder::SessionResponder;
use crate::catalog::{FOUNDATION_SOURCE, LastMount, PythonCode, foundation_dir};
use crate::definition::PythonTool;
use crate::disk;
use crate::plan::PythonModule;
use crate::process::Job;
use crate::protocol::Level;
use crate::python::messages::{Imports, Mounted, Notification, Request, Setup};
use crate::python::{self, Connection, Failure, Installer, Interpreter};
use crate::run::context::RunContext;
use crate::run::session_log::SessionLog;
use crate::sync::{Locked, blocking};
use crate::text::{one_line, random_id, short_digest, truncate_middle};

/// How long starting the interpreter may take, and then each module's import and `mount`.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
const NOTICE_BYTES: usize = 4_000;

/// A module that is mounted, with what it provides.
#[derive(Clone)]
pub struct MountedModule {
    pub module: PythonModule,
    pub tools: Vec<PythonTool>,
    pub events: Vec<String>,
}

/// What came of one start.
#[derive(Default)]
pub struct Started {
    /// `None` if no module is mounted.
    pub connection: Option<Arc<Connection>>,
    pub mounted: Vec<MountedModule>,
    /// Why each other module is not mounted, by its name.
    pub failures: BTreeMap<String, String>,
    /// Those among the failures that have changed since the session was planned.
    pub changed: BTreeSet<String>,
}

pub struct Startup<'a> {
    pub run: &'a RunContext,
    pub log: &'a Arc<SessionLog>,
    pub responder: SessionResponder<'a>,
    /// The events that have handlers. The process adds those that are registered later.
    pub events: &'a Arc<Mutex<BTreeSet<String>>>,
    pub cancel: &'a CancellationToken,
}

/// A module whose code has just been read and found to be trusted.
struct Candidate {
    module: PythonModule,
    code: PythonCode,
}

impl Startup<'_> {
    /// Returns `None` if it is cancelled.
    pub async fn start(&self, modules: Vec<PythonModule>) -> Option<Started> {
        let mut started = Started::default();
        let mut candidates = self.still_trusted(modules, &mut started).await;
        if candidates.is_empty() {
            return Some(started);
        }
        let interpreter = self.interpreter(&candidates);
        let interpreter = match self.cancel.run_until_cancelled(interpreter).await? {
            Ok(interpreter) => interpreter,
            Err(cause) => {
                self.fail(&candidates, &cause, &mut started);
                return Some(started);
            }
        };
        for (requirements, cause) in &interpreter.failures {
            let lacks_them =
                |candidate: &mut Candidate| candidate.code.requirements == *requirements;
            let failed: Vec<_> = candidates.extract_if(.., lacks_them).collect();
            self.fail(&failed, cause, &mut started);
        }

        // A module that takes the process down is left out, and the others get a new one.
        while !candidates.is_empty() && started.connection.is_none() {
            match self.launch(&interpreter, &candidates).await {
                Ok(connection) => {
                    self.mount_all(connection, &mut candidates, &mut started)
                        .await?
                }
                Err(Failure::Cancelled) => return None,
                Err(failure) => {
                    self.fail(&candidates, &failure.to_string(), &mut started);
                    break;
                }
            }
        }
        Some(started)
    }

    async fn still_trusted(
        &self,
        modules: Vec<PythonModule>,
        started: &mut Started,
    ) -> Vec<Candidate> {
        let catalog = self.run.library().current();
        let read = move || {
            let with_code = |module: PythonModule| (module.current_code(&catalog), module);
            modules.into_iter().map(with_code).collect::<Vec<_>>()
        };
        let mut candidates = Vec::new();
        for (code, module) in blocking(read).await {
            match code {
                Ok(code) => candidates.push(Candidate { module, code }),
                Err(error) => {
                    let cause = format!("it has changed, and {} ({})", error.cause, error.hint);
                    started.failures.insert(module.name().to_owned(), cause);
                    started.changed.insert(module.name().to_owned());
                }
            }
        }
        candidates
    }

    async fn interpreter(&self, candidates: &[Candidate]) -> Result<Interpreter, String> {
        let catalog = self.responder.plan.catalog();
        let progress = |line: &str| {
            let what = format!("building the Python environment: {}", one_line(line, 60));
            self.log.waiting(self.log.redact(&what), None);
        };
        let installer = Installer::new(&catalog.settings, &progress);
        let lists: Vec<_> = candidates
            .iter()
            .map(|candidate| candidate.code.requirements.as_slice())
            .collect();
        if let Some(interpreter) = installer.find(&lists) {
            return Ok(interpreter);
        }
        let has_python = installer.ensure_python().await;
        has_python.map_err(|error| error.message_with_hint())?;
        let names: Vec<_> = candidates.iter().map(|each| each.module.name()).collect();
        self.log.info(format!(
            "building a Python environment for {}; later runs reuse it",
            names.join(", ")
        ));
        let built = installer.build(&lists).await;
        built.map_err(|error| error.message_with_hint())
    }

    /// Starts the process in the session's sandbox, and prepares it for `candidates`.
    async fn launch(
        &self,
        interpreter: &Interpreter,
        candidates: &[Candidate],
    ) -> Result<Connection, Failure> {
        let (job, setup) = self
            .job(interpreter, candidates)
            .map_err(|error| Failure::Ended(format!("cannot prepare Python: {error}")))?;
        let log = self.log.clone();
        let events = self.events.clone();
        let on_notification = move |notification| match notification {
            Notification::Notice { level, text } => {
                let text = truncate_middle(&text, NOTICE_BYTES);
                match level {
                    Level::Info => log.info(text),
                    Level::Warning => log.warn(text),
                }
            }
            Notification::Listen { event } => {
                events.locked().insert(event);
            }
        };
        self.log.waiting("starting Python", None);
        let connection = Connection::start(&job, on_notification)
            .map_err(|error| Failure::Ended(error.to_string()))?;
        self.request::<IgnoredAny>(&connection, Request::Start(&setup))
            .await?;
        Ok(connection)
    }

    fn job(
        &self,
        interpreter: &Interpreter,
        candidates: &[Candidate],
    ) -> std::io::Result<(Job, Setup)> {
        let env = &self.run.library().env;
        let sandboxes = self.run.sandboxes();
        // Modules can write here, so only those that already share a process share the folder.
        let paths: Vec<_> = candidates.iter().map(|each| &each.code.path).collect();
        let key = short_digest(format!("{} {paths:?}", env.project_key()));
        let bytecode_dir = python::cache_dir(env).join("bytecode").join(key);
        disk::create_private_folder(&bytecode_dir)?;
        let home = sandboxes.temp_folder(env)?;
        let home = home.join(format!("python-home-{}", random_id()));
        disk::create_private_folder(&home)?;

        let plan = self.responder.plan;
        let shell = sandboxes.shell_with(Some(&bytecode_dir), plan, self.log)?;
        let script = python::host_script(env)?;
        // `-E` keeps `PYTHONPATH` from bringing in the project's files, and `-B` keeps bytecode out
        // of it. The script moves to the working folder itself, once no shim can look there.
        let argv = [
            interpreter.program.as_os_str(),
            "-E".as_ref(),
            "-B".as_ref(),
            script.as_os_str(),
        ];
        let job = Job {
            sandbox: shell.sandbox,
            ..Job::new(argv, &home, shell.env)
        };
        Ok((job, self.setup(candidates, home, bytecode_dir)))
    }

    fn setup(&self, candidates: &[Candidate], home: PathBuf, bytecode_dir: PathBuf) -> Setup {
        let catalog = self.responder.plan.catalog();
        let mut imports = Vec::new();
        for Candidate { code, .. } in candidates {
            imports.push(Imports::new(&code.import_dirs, code.digests.as_ref()));
        }
        if let Some(dir) = foundation_dir(&catalog.settings) {
            imports.push(Imports::new(&[dir], None));
        }
        let mut agents = BTreeMap::new();
        for agent in self.responder.plan.get().roster(&catalog) {
            agents.insert(agent.name.clone(), agent.description.clone());
        }
        let mut roles = BTreeMap::new();
        for (role, model) in &catalog.settings.models.roles {
            roles.insert(role.clone(), (model.provider.clone(), model.id.clone()));
        }
        let session_id = |session| format!("{}-s{session}", self.run.id());
        Setup {
            session_id: session_id(self.log.session()),
            parent_id: self.log.parent().map(session_id),
            working_dir: catalog.env().workspace().to_owned(),
            home,
            bytecode_dir,
            imports,
            foundation_source: FOUNDATION_SOURCE,
            agents,
            namespaces: catalog.mention_namespaces(),
            roles,
        }
    }

    /// Mounts `candidates`, and removes those that fail. Unless the process ends meanwhile, it
    /// becomes that of `started`. Returns `None` if it is cancelled.
    async fn mount_all(
        &self,
        connection: Connection,
        candidates: &mut Vec<Candidate>,
        started: &mut Started,
    ) -> Option<()> {
        let mut mounted = Vec::new();
        while let Some(candidate) = candidates.get(mounted.len()) {
            match self.mount(&connection, candidate).await {
                Ok(module) => mounted.push(module),
                Err(Failure::Cancelled) => return None,
                Err(failure) => {
                    let failed = [candidates.remove(mounted.len())];
                    self.fail(&failed, &failure.to_string(), started);
                    if !connection.is_running() {
                        return Some(());
                    }
                }
            }
        }
        if mounted.is_empty() {
            return Some(());
        }
        match self
            .request::<IgnoredAny>(&connection, Request::Ready {})
            .await
        {
            Ok(_) => {
                started.connection = Some(Arc::new(connection));
                started.mounted = mounted;
            }
            Err(Failure::Cancelled) => return None,
            Err(failure) => self.fail(&std::mem::take(candidates), &failure.to_string(), started),
        }
        Some(())
    }

    async fn mount(
        &self,
        connection: &Connection,
        Candidate { module, code }: &Candidate,
    ) -> Result<MountedModule, Failure> {
        let settings = module.module.config.iter();
        let config = settings.map(|(key, setting)| (key.clone(), setting.value.clone()));
        let request = Request::Mount {
            module: module.name(),
            role: module.role,
            entry: &code.entry,
            dirs: &code.import_dirs,
            config: config.collect(),
        };
        let Mounted { tools, events } = self.request(connection, request).await?;
        let last_mount = LastMount::Mounted {
            tools: tools.clone(),
            events: events.clone(),
        };
        last_mount.write(&module.module, code, &self.run.library().env);
        Ok(MountedModule {
            module: module.clone(),
            tools,
            events,
        })
    }

    async fn request<T: serde::de::DeserializeOwned>(
        &self,
        connection: &Connection,
        request: Request<'_>,
    ) -> Result<T, Failure> {
        connection
            .request(request, STARTUP_TIMEOUT, &self.responder, self.cancel)
            .await
    }

    fn fail(&self, candidates: &[Candidate], cause: &str, started: &mut Started) {
        let cause = one_line(&self.log.redact(cause), 500);
        for Candidate { module, code } in candidates {
            LastMount::Failed(cause.clone()).write(&module.module, code, &self.run.library().env);
            let name = module.name().to_owned();
            started.failures.insert(name, cause.clone());
        }
    }
}
