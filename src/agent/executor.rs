//! Runs the calls that the gate has let through, for every tool that needs no session.
//!
//! Before a call has side effects, that is written to the journal, along with what undo needs.
//! If it cannot be, the call is refused.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::model::Model;
use crate::definition::{Builtin, ToolKind, limits};
use crate::plan::Disk;
use crate::policy::{Call, Verdict};
use crate::process::Capture;
use crate::protocol::{CallId, Record, ToolResult};
use crate::run::{Permit, Services};
use crate::store::Contents;
use crate::sync::{Locked, blocking};
use crate::text::{random_id, truncate_middle};
use crate::tool::{Context, FileChange, ShellConfig, Tool, UrlAccess, Work};

/// Held from comparing a file to writing it, so that two sessions cannot lose each other's edit.
static WRITE_LOCK: Mutex<()> = Mutex::new(());

/// One session's executor. A clone shares its state.
#[derive(Clone)]
pub struct Executor {
    services: Services,
    model: Model,
    /// The digest of each file as the session last saw it.
    seen: Arc<Mutex<HashMap<PathBuf, String>>>,
    /// The files that this session and its children wrote, which its parent is told about.
    written: Arc<Mutex<Vec<PathBuf>>>,
}

/// What a call may change, which decides what is recorded before it runs.
#[derive(Clone, Copy, PartialEq)]
pub enum SideEffects {
    None,
    /// Only what the tool itself records, or nothing on disk.
    Known,
    /// Any file of the project, so the turn needs a snapshot.
    Unknown,
}

/// The outcome of a call that ran.
pub struct Executed {
    pub result: ToolResult,
    /// The change that a file tool made.
    pub diff: Option<String>,
}

impl Executor {
    pub fn new(services: Services, model: Model) -> Self {
        Self {
            services,
            model,
            seen: Arc::default(),
            written: Arc::default(),
        }
    }

    /// Works out the change that a file tool's call would make, without making it.
    pub async fn preview(
        &self,
        tool: Arc<dyn Tool>,
        call: &Call,
        context: Context,
    ) -> Result<Option<FileChange>, ToolResult> {
        let arguments = call.arguments.clone();
        match blocking(move || tool.prepare(arguments, context)).await? {
            Work::Change(change) => Ok(Some(change)),
            Work::Run(_) => Ok(None),
        }
    }

    /// Runs a call. An error means that it was refused, and had no effect.
    pub async fn execute(
        &self,
        tool: Arc<dyn Tool>,
        effects: SideEffects,
        permit: &Permit,
        cancel: &CancellationToken,
    ) -> Result<Executed, ToolResult> {
        self.begin_effects(permit, effects, cancel).await?;
        let context = self.context(permit.id(), permit.call(), permit.verdict(), cancel);
        let arguments = permit.call().arguments.clone();
        let work = if permit.call().kind == ToolKind::Write {
            let executor = self.clone();
            let permit = permit.clone();
            blocking(move || {
                let _lock = WRITE_LOCK.locked();
                executor.start(tool.prepare(arguments, context.clone())?, &permit, &context)
            })
            .await?
        } else {
            self.start(tool.prepare(arguments, context.clone())?, permit, &context)?
        };
        match work {
            Started::Done(executed) => Ok(executed),
            Started::Running(future) => {
                let result = cancel.run_until_cancelled(future).await;
                let cancelled = || ToolResult::error("cancelled; it may have run in part");
                Ok(Executed {
                    result: result.unwrap_or_else(cancelled),
                    diff: None,
                })
            }
        }
    }

    /// Records that a call is about to have side effects, and fails if that cannot be recorded.
    pub async fn begin_effects(
        &self,
        permit: &Permit,
        effects: SideEffects,
        cancel: &CancellationToken,
    ) -> Result<(), ToolResult> {
        if effects == SideEffects::None {
            return Ok(());
        }
        let Services { run, log, slot, .. } = &self.services;
        let ready = async {
            slot.acquire().await;
            if effects == SideEffects::Unknown {
                run.snapshot().take(log).await;
            }
        };
        if cancel.run_until_cancelled(ready).await.is_none() {
            return Err(ToolResult::error("cancelled before it ran"));
        }
        self.record_or_refuse(Record::ToolStarted {
            call: permit.id().clone(),
        })
    }

    /// What a tool gets from the session for one call.
    pub fn context(
        &self,
        id: &CallId,
        call: &Call,
        verdict: &Verdict,
        cancel: &CancellationToken,
    ) -> Context {
        let live_output = {
            let log = self.services.log.clone();
            let id = id.clone();
            move |text: &str| log.output_delta(&id, text)
        };
        let hides = {
            let rules = self.services.policy.clone();
            let tool = call.tool.clone();
            let verdict = verdict.clone();
            move |path: &Path| {
                rules.with_context(|policy, context| policy.hides(path, &tool, &verdict, &context))
            }
        };
        let reach = {
            let executor = self.clone();
            move |url: &reqwest::Url| executor.judge_url(url)
        };
        let shell = {
            let executor = self.clone();
            move || executor.shell()
        };
        let prompter = self.services.prompter.clone();
        let question_cancel = cancel.clone();
        Context {
            library: self.services.run.library().clone(),
            output_limit: self.result_limit(),
            overflow_path: self.new_overflow_file(),
            on_output: Arc::new(live_output),
            file_digests: self.seen.clone(),
            is_hidden: Arc::new(hides),
            url_access: Arc::new(reach),
            ask_user: Arc::new(move |question, options| {
                let prompter = prompter.clone();
                let cancel = question_cancel.clone();
                Box::pin(async move { prompter.ask_question(question, options, &cancel).await })
            }),
            shell: Arc::new(shell),
            cancel: cancel.clone(),
        }
    }

    /// What the session's commands run with.
    pub fn shell(&self) -> std::io::Result<ShellConfig> {
        let Services { run, plan, log, .. } = &self.services;
        run.sandboxes().shell(plan, log)
    }

    /// Cuts the middle out of an output that is too long for the model. All of it goes to a file.
    pub fn shorten(&self, result: &mut ToolResult) {
        let limit = self.result_limit();
        if result.output.len() > limit {
            let mut capture = Capture::new(limit, Some(self.new_overflow_file()));
            capture.push(self.services.log.redact(&result.output).as_bytes());
            result.output = capture.finish();
        }
    }

    /// Takes over the list of the files that a child wrote, and returns it without duplicates.
    pub fn take_written_from(&self, child: &Self) -> Vec<PathBuf> {
        let mut files = std::mem::take(&mut *child.written.locked());
        files.sort();
        files.dedup();
        self.written.locked().extend_from_slice(&files);
        files
    }

    fn start(&self, work: Work, permit: &Permit, context: &Context) -> Result<Started, ToolResult> {
        match work {
            Work::Change(change) => self.write(&change, permit, context).map(Started::Done),
            Work::Run(future) => Ok(Started::Running(future)),
        }
    }

    /// Makes a file tool's change, once undo has what it needs. This blocks.
    fn write(
        &self,
        change: &FileChange,
        permit: &Permit,
        context: &Context,
    ) -> Result<Executed, ToolResult> {
        // While the user was being asked, the file may have changed, or become a link to another.
        let is_as_approved = permit
            .approved_change()
            .is_none_or(|approved| approved == change);
        let is_still_allowed =
            self.services.policy.judge(permit.call()).action <= permit.verdict().action;
        if !is_as_approved || !is_still_allowed {
            let message = "the file changed after its diff was shown, so nothing was written";
            return Err(ToolResult::error(message)
                .with_recovery_hint("read it again, and repeat the change"));
        }

        let run = &self.services.run;
        let delta = Contents::of_run(run.folder())
            .keep_write(&change.path, change.before.as_deref(), &change.after)
            .map_err(|error| {
                ToolResult::error(format!(
                    "refused, since it could not be kept for undo: {error}"
                ))
            })?;
        run.snapshot().note_write(&change.path);
        self.record_or_refuse(Record::FileWritten(delta))?;
        change.apply(context)?;
        self.written.locked().push(change.path.clone());

        let diff = change.diff();
        let mut result = ToolResult::default().with_summary(change.summary(&diff));
        result
            .artifacts
            .push(run.library().env.display_path(&change.path));
        Ok(Executed {
            result,
            diff: Some(truncate_middle(&diff, limits::RESULT_BYTES).into_owned()),
        })
    }

    fn record_or_refuse(&self, record: Record) -> Result<(), ToolResult> {
        let recorded = self.services.log.try_record(record);
        recorded.map_err(|_| ToolResult::error("refused, since the journal cannot be written"))
    }

    /// What the rules say of an address to which a fetch is redirected.
    fn judge_url(&self, url: &reqwest::Url) -> UrlAccess {
        let call = Call {
            tool: Builtin::WebFetch.name().to_owned(),
            kind: ToolKind::Network,
            arguments: json!({"url": url.as_str()}),
        };
        UrlAccess {
            action: self.services.policy.judge(&call).action,
            is_host_named: self.services.plan.get().policy.names_host(url, &Disk),
        }
    }

    /// The most bytes that a result may have. At four bytes a token, that is a quarter of a small
    /// window.
    fn result_limit(&self) -> usize {
        match self.model.window() {
            Some(tokens) => (tokens as usize).clamp(2_000, limits::RESULT_BYTES),
            None => limits::RESULT_BYTES,
        }
    }

    fn new_overflow_file(&self) -> PathBuf {
        self.services
            .run
            .overflow_folder()
            .join(format!("{}.txt", random_id()))
    }
}

/// A call whose change has been made, or whose work is still to be awaited.
enum Started {
    Done(Executed),
    Running(BoxFuture<'static, ToolResult>),
}
