//! The one gate. Every call, at any depth and from any front end, passes the policy, the hooks and the queue here.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::hooks::Moment;
use super::opening::Offered;
use super::{Session, own_tools};
use crate::definition::{Action, Builtin, PathPattern, ToolKind, Trigger, limits};
use crate::plan::{Disk, Section};
use crate::policy::{Call, PolicyContext, Verdict};
use crate::protocol::*;
use crate::provider::ToolCall;
use crate::store::Contents;
use crate::sync::Locked;
use crate::text::{count, suggest};
use crate::tool::{Context, FileChange, Reach, ToolResult, Work};

/// Held from comparing a file to writing it, so that two sessions cannot lose each other's edit.
static WRITING: Mutex<()> = Mutex::new(());

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Caller {
    Model,
    Person,
}

/// A call that may go ahead.
pub struct Passed {
    pub verdict: Verdict,
    /// The change that a person was shown.
    shown: Option<FileChange>,
}

impl Session {
    /// Takes a call to its one result.
    pub(super) async fn call(
        self: &Arc<Self>,
        made: &ToolCall,
        caller: Caller,
        cancel: &CancellationToken,
    ) -> Finished {
        let toolbox = self.toolbox(cancel).await;
        let (offered, arguments) = (toolbox.find(&made.name), made.parsed());
        let tool = offered.map_or(&made.name, |offered| &offered.name).clone();
        let mut finished = self.begin_call(
            &made.id,
            &tool,
            arguments.as_ref().cloned().unwrap_or_default(),
            caller == Caller::Person,
        );
        let own = tool
            .parse()
            .ok()
            .filter(|_| caller == Caller::Person)
            .and_then(|builtin| own_tools::for_person(builtin, &self.plan(), &self.catalog()));
        let result = match (offered.or(own.as_ref()), arguments) {
            _ if cancel.is_cancelled() => Err(ToolResult::error("cancelled before it ran")),
            (None, _) => {
                let hint = suggest(
                    &tool,
                    toolbox.names(),
                    &format!("its tools are: {}", toolbox.names().join(", ")),
                );
                finished.verdict = Some(Action::Deny);
                Err(self
                    .deny(
                        &mut finished,
                        format!("{} does not have the tool `{tool}`", self.plan().name()),
                    )
                    .with_recovery_hint(hint))
            }
            (_, Err(error)) => Err(ToolResult::error(format!(
                "the arguments are not a JSON object: {error}"
            ))
            .with_recovery_hint("call it again with valid JSON")),
            (Some(offered), Ok(arguments)) => {
                let call = Call {
                    tool,
                    kind: offered.kind,
                    arguments,
                };
                self.serve(
                    call,
                    offered,
                    made.stub.as_deref(),
                    caller,
                    &mut finished,
                    cancel,
                )
                .await
            }
        };
        self.end_call(finished, result.unwrap_or_else(|failure| failure))
    }

    pub(super) fn begin_call(
        &self,
        id: &str,
        tool: &str,
        arguments: Value,
        by_hand: bool,
    ) -> Finished {
        self.record(Record::ToolCall {
            call: id.to_owned(),
            tool: tool.to_owned(),
            arguments,
            by_hand,
        });
        Finished {
            call: id.to_owned(),
            tool: tool.to_owned(),
            result: ToolResult::default(),
            verdict: None,
            denial: None,
            ran: false,
            diff: None,
            addition: None,
        }
    }

    pub(super) fn end_call(&self, mut finished: Finished, mut result: ToolResult) -> Finished {
        let limit = self.result_limit();
        // A skill's body is no result of work, and is of no use with its middle cut out.
        if result.output.len() > limit && finished.tool != Builtin::LoadSkill.name() {
            let mut capture = crate::process::Capture::new(limit, Some(self.overflow_file()));
            capture.push(self.run.redact(&result.output).as_bytes());
            result.output = capture.finish();
        }
        finished.result = result;
        self.record(Record::ToolResult(finished.clone()));
        finished
    }

    async fn serve(
        self: &Arc<Self>,
        mut call: Call,
        offered: &Offered,
        stub: Option<&str>,
        caller: Caller,
        finished: &mut Finished,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        match &offered.tool {
            Some(tool) => tool.check(&call.arguments)?,
            None => self.name_in_full(&mut call),
        }
        let id = finished.call.clone();
        let prepare = |verdict: &Verdict| {
            offered
                .tool
                .as_ref()
                .map(|tool| {
                    tool.prepare(
                        call.arguments.clone(),
                        self.context(&id, &call, verdict, cancel),
                    )
                })
                .transpose()
        };
        let is_own = offered.tool.is_none() && caller == Caller::Person;
        let passed = self.pass(&call, is_own, &prepare, finished, cancel).await?;
        let result = match (stub, &offered.tool) {
            (Some(stub), _) => ToolResult::new(stub).with_summary("scripted result"),
            (None, None) => self.serve_own(&call, &id, caller, cancel).await?,
            (None, Some(_)) => {
                self.perform(&call, offered, &passed, &prepare, finished, cancel)
                    .await?
            }
        };
        finished.ran = true;
        self.state.locked().is_plan_fresh &= call.tool == Builtin::Todo.name();
        let moment = Moment {
            call: Some(call.clone()),
            result: Some(result.clone()),
            ..Moment::default()
        };
        let said = self.run_hooks(Trigger::AfterTool, moment, cancel).await;
        let instructions = (call.tool == Builtin::ReadFile.name() && !result.is_error)
            .then(|| self.instructions_for(&call))
            .flatten();
        let additions: Vec<_> = finished
            .addition
            .take()
            .into_iter()
            .chain(instructions)
            .chain(said.context)
            .chain(said.block.map(|reason| format!("A hook objects: {reason}")))
            .collect();
        finished.addition = (!additions.is_empty()).then(|| additions.join("\n\n"));
        Ok(result)
    }

    /// Rules, then hooks, then a person. `approved` is a call that asks only where a rule or a guard says so.
    pub(super) async fn pass(
        self: &Arc<Self>,
        call: &Call,
        approved: bool,
        prepare: &(dyn Fn(&Verdict) -> Result<Option<Work>, ToolResult> + Sync),
        finished: &mut Finished,
        cancel: &CancellationToken,
    ) -> Result<Passed, ToolResult> {
        let mut verdict = self.judge(call, approved);
        if verdict.action == Action::Ask
            && !verdict.untrusted.is_empty()
            && self.offer_trust(Some(call), Vec::new(), cancel).await
        {
            verdict = self.judge(call, approved);
        }
        finished.verdict = Some(verdict.action);
        if verdict.action == Action::Deny {
            return Err(self.deny(finished, format!("denied by a rule: {}", verdict.reason)));
        }
        if let Some(instructions) = (call.kind == ToolKind::Write)
            .then(|| self.instructions_for(call))
            .flatten()
        {
            finished.addition = Some(instructions);
            return Err(ToolResult::error(
                "not written: the instructions below apply to this path",
            )
            .with_recovery_hint("follow them, and repeat the call"));
        }
        let said = self
            .run_hooks(
                Trigger::BeforeTool,
                Moment {
                    call: Some(call.clone()),
                    ..Moment::default()
                },
                cancel,
            )
            .await;
        if let Some(reason) = said.block {
            finished.verdict = Some(Action::Deny);
            return Err(self.deny(finished, format!("denied by a hook: {reason}")));
        }
        if let Some((reason, guarded)) = said.ask {
            if self.plan().policy.never_asks {
                finished.verdict = Some(Action::Deny);
                return Err(self.deny(
                    finished,
                    format!("denied by a hook: this agent never asks, and {reason}"),
                ));
            }
            verdict = Verdict::asking(reason, guarded || verdict.guarded);
            finished.verdict = Some(Action::Ask);
        }
        finished.addition = said.context;
        if verdict.action == Action::Allow || self.is_granted(call, &verdict) {
            return Ok(Passed {
                verdict,
                shown: None,
            });
        }
        let change = match prepare(&verdict) {
            Ok(Some(Work::Change(change))) => Some(change),
            // Even a failure would tell the model something of a guarded file.
            Err(failure) if !verdict.guarded => return Err(failure),
            _ => None,
        };
        match self
            .ask_about(call, &verdict, change.as_ref(), &finished.call, cancel)
            .await
        {
            Answer::Settled => Ok(Passed {
                verdict,
                shown: None,
            }),
            answer if answer.allows() => Ok(Passed {
                verdict,
                shown: change,
            }),
            Answer::Cancelled => Err(ToolResult::error("cancelled while it waited for approval")),
            Answer::Nobody => Err(self.deny(
                finished,
                format!(
                    "it needs approval, and nobody is there to ask: {}",
                    verdict.reason
                ),
            )),
            refusal => Err(self.deny(finished, refusal.to_string())),
        }
    }

    async fn perform(
        self: &Arc<Self>,
        call: &Call,
        offered: &Offered,
        passed: &Passed,
        prepare: &(dyn Fn(&Verdict) -> Result<Option<Work>, ToolResult> + Sync),
        finished: &mut Finished,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        if !(offered.is_builtin && call.kind == ToolKind::Read) {
            self.begin_effects(
                &finished.call,
                !offered.is_builtin || call.kind == ToolKind::Shell,
                cancel,
            )
            .await?;
        }
        let work = {
            let _writing = WRITING.locked();
            match prepare(&passed.verdict)? {
                Some(Work::Run(work)) => work,
                Some(Work::Change(change)) => {
                    return self.make_change(&change, call, passed, finished, cancel);
                }
                None => return Err(ToolResult::error("this tool has nothing to run")),
            }
        };
        finished.ran = true;
        cancel
            .run_until_cancelled(work)
            .await
            .ok_or_else(|| ToolResult::error("cancelled; it may have run in part"))
    }

    /// Records that a call is about to have side effects, and refuses it if that cannot be recorded.
    pub(super) async fn begin_effects(
        &self,
        call: &str,
        may_write_anywhere: bool,
        cancel: &CancellationToken,
    ) -> Result<(), ToolResult> {
        let ready = async {
            self.take_slot().await;
            if may_write_anywhere {
                self.take_snapshot().await;
            }
        };
        cancel
            .run_until_cancelled(ready)
            .await
            .ok_or_else(|| ToolResult::error("cancelled before it ran"))?;
        self.record(Record::ToolStarted {
            call: call.to_owned(),
        })
        .then_some(())
        .ok_or_else(|| ToolResult::error("refused, since the journal cannot be written"))
    }

    fn make_change(
        self: &Arc<Self>,
        change: &FileChange,
        call: &Call,
        passed: &Passed,
        finished: &mut Finished,
        cancel: &CancellationToken,
    ) -> Result<ToolResult, ToolResult> {
        if passed.shown.as_ref().is_some_and(|shown| shown != change)
            || self.judge(call, false).action > passed.verdict.action
        {
            return Err(ToolResult::error(
                "the file changed after its diff was shown, so nothing was written",
            )
            .with_recovery_hint("read it again, and repeat the change"));
        }
        let delta = Contents::of_run(&self.run.folder)
            .keep_write(&change.path, change.before.as_deref(), &change.after)
            .map_err(|error| {
                ToolResult::error(format!(
                    "refused, since it could not be kept for undo: {error}"
                ))
            })?;
        self.run.snapshot.note_write(&change.path);
        if !self.record(Record::FileWritten(delta)) {
            return Err(ToolResult::error(
                "refused, since the journal cannot be written",
            ));
        }
        change.make(&self.context(&finished.call, call, &passed.verdict, cancel))?;
        self.state.locked().written.push(change.path.clone());
        let diff = change.diff();
        let lines = |sign| diff.lines().filter(|line| line.starts_with(sign)).count();
        let summary = if change.before.is_some() {
            format!("+{} -{}", lines('+'), lines('-'))
        } else {
            format!("created, {}", count(lines('+'), "line"))
        };
        finished.diff = Some(crate::text::abridge(&diff, limits::RESULT_BYTES).into_owned());
        Ok(ToolResult {
            artifacts: vec![self.run.engine.library.env.show(&change.path)],
            ..ToolResult::default().with_summary(summary)
        })
    }

    fn deny(&self, finished: &mut Finished, reason: String) -> ToolResult {
        self.lineage()
            .for_each(|session| session.state.locked().any_denied = true);
        ToolResult::error(finished.denial.insert(reason))
    }

    pub(super) fn judge(&self, call: &Call, approved: bool) -> Verdict {
        self.with_policy_context(|plan, now| {
            plan.policy.judge(call, &PolicyContext { approved, ..*now })
        })
    }

    pub(super) fn with_policy_context<T>(
        &self,
        judge: impl FnOnce(&crate::plan::Plan, &PolicyContext) -> T,
    ) -> T {
        let (plan, mut readable, approvals, planning) = {
            let state = self.state.locked();
            (
                self.plan(),
                state.readable.clone(),
                state.approvals.clone(),
                state.is_planning,
            )
        };
        readable.push(self.run.folder.join("overflow"));
        let temp_dir = self.run.jails.temp_dir();
        judge(
            &plan,
            &PolicyContext {
                readable: &readable,
                temp_dir: temp_dir.as_deref(),
                approvals: &approvals,
                planning,
                ..Disk::AT_START
            },
        )
    }

    pub(super) fn context(
        self: &Arc<Self>,
        id: &str,
        call: &Call,
        verdict: &Verdict,
        cancel: &CancellationToken,
    ) -> Context {
        let [for_output, for_paths, for_web, for_questions, for_shell] =
            std::array::from_fn(|_| self.clone());
        let (id, tool, verdict, token) = (
            id.to_owned(),
            call.tool.clone(),
            verdict.clone(),
            cancel.clone(),
        );
        Context {
            library: self.run.engine.library.clone(),
            limit: self.result_limit(),
            overflow: self.overflow_file(),
            live_output: Arc::new(move |text| {
                for_output.tell(News::Output {
                    call: id.clone(),
                    text: for_output.run.redact(text),
                })
            }),
            seen: self.seen.clone(),
            hides: Arc::new(move |path: &Path| {
                for_paths
                    .with_policy_context(|plan, now| plan.policy.hides(path, &tool, &verdict, now))
            }),
            reach: Arc::new(move |url| {
                let call = Call {
                    tool: Builtin::WebFetch.name().to_owned(),
                    kind: ToolKind::Network,
                    arguments: serde_json::json!({"url": url.as_str()}),
                };
                Reach {
                    action: for_web.judge(&call, false).action,
                    is_named: for_web.plan().policy.names_host(url),
                }
            }),
            ask: Arc::new(move |question, options| {
                let (session, cancel) = (for_questions.clone(), token.clone());
                Box::pin(async move { session.ask_person(question, options, &cancel).await })
            }),
            shell: Arc::new(move || for_shell.shell()),
            cancel: cancel.clone(),
        }
    }

    /// In a small window, one result may fill about a quarter.
    fn result_limit(&self) -> usize {
        self.window().map_or(limits::RESULT_BYTES, |window| {
            (window as usize).clamp(2_000, limits::RESULT_BYTES)
        })
    }

    fn overflow_file(&self) -> std::path::PathBuf {
        self.run
            .folder
            .join("overflow")
            .join(format!("{}.txt", crate::text::unique()))
    }

    /// The instruction files that apply to the call's path, each the first time.
    fn instructions_for(&self, call: &Call) -> Option<String> {
        let (catalog, named) = (self.catalog(), call.arguments["file_path"].as_str()?);
        let (env, mut vetter, mut state) = (
            catalog.env(),
            catalog.settings.vetter(),
            self.state.locked(),
        );
        let path = env.path(named, &env.cwd);
        let mut texts = Vec::new();
        for entry in catalog.instructions.usable().filter(|entry| {
            !entry.parsed().is_always_on()
                && PathPattern::any_matches(&entry.parsed().apply_to, &path, &env.anchors())
        }) {
            if state.mentions.is_new(&entry.origin) {
                state
                    .mentions
                    .gather(&entry.parsed().body, true, &catalog, &mut vetter);
                texts.extend(
                    state
                        .mentions
                        .files
                        .drain(..)
                        .chain([entry.parsed().body.clone()])
                        .map(|file| Section::file(&file, &catalog).text),
                );
            }
        }
        (!texts.is_empty()).then(|| format!("Instructions for such files:\n{}", texts.join("\n")))
    }
}
