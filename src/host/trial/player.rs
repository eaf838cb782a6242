//! Plays a script in a host: finds the session of each request and of each event.
//!
//! A host's children all talk to the same server. A new one is recognised by its agent's body among
//! the tasks that the script has given, and from then on by its id or by the calls in its history.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::scripted_session::{ScriptedSession, Translation};
use super::short_name;
use crate::agent::slash_command;
use crate::backend::Options;
use crate::catalog::{Catalog, Listing, declaration_of};
use crate::definition::Source;
use crate::error::{Error, Result};
use crate::host::driver::Driver;
use crate::host::event::{ChildId, ChildStart, HostEvent, HostEventKind};
use crate::host::launch::Launch;
use crate::host::offline::{HistoryItem, ModelReply, ModelRequest, Requester, ScriptedTool};
use crate::protocol::{Status, ToolSpec};
use crate::provider::ScriptedModel;

/// The position of the root among the sessions.
const ROOT: usize = 0;

/// The reply to what a host asks for itself, such as a title or the summary of a page.
const SIDE_REPLY: &str = "Scripted run";

pub struct Player {
    model: Arc<ScriptedModel>,
    driver: &'static dyn Driver,
    catalog: Arc<Catalog>,
    project: PathBuf,
    /// The folder in which the host finds each skill, by its name in the catalog.
    skill_folders: BTreeMap<String, PathBuf>,
    sessions: Vec<Session>,
    /// The calls that may start a child which has not made a request yet, the latest last.
    tasks: Vec<Task>,
    /// The children that the host has reported, and that no session is matched with yet.
    unmatched_children: Vec<ChildStart>,
}

struct Session {
    task: Task,
    scripted: ScriptedSession,
    /// The id in its requests.
    requester_id: Option<String>,
    /// The id in its events.
    child: Option<ChildId>,
    has_made_request: bool,
    /// The skills that the script or the host is known to have loaded in it.
    skills: Vec<String>,
}

/// What a session is started for.
#[derive(Default)]
struct Task {
    agent: String,
    /// Parts of its body, of which its first request must have one. A built-in agent has none.
    body: Vec<String>,
    /// The latest message from the user or the parent.
    message: String,
    parent: Option<usize>,
    call: Option<String>,
}

impl Player {
    pub fn new(model: Arc<ScriptedModel>, launch: &Launch, options: &Options) -> Self {
        let catalog = launch.catalog.clone();
        let root = match &launch.agent {
            Some(name) => Task::of_agent(name, &catalog),
            None => Task {
                agent: catalog.profile_name().to_owned(),
                ..Task::default()
            },
        };
        let files = options.host_files.clone().unwrap_or_default();
        Self {
            sessions: vec![Session::new(root, &model)],
            model,
            driver: launch.driver,
            catalog,
            project: launch.folder.clone(),
            skill_folders: files.skill_folders,
            tasks: Vec::new(),
            unmatched_children: Vec::new(),
        }
    }

    /// Notes the user's message.
    pub fn set_message(&mut self, text: &str) {
        let root = &mut self.sessions[ROOT];
        text.clone_into(&mut root.task.message);
        root.scripted.forget_answer();
    }

    /// Notes that the host asked about a call, and was told no.
    pub fn set_denied(&mut self, call: &str) {
        for session in &mut self.sessions {
            session.scripted.ledger_mut().set_denied(call);
        }
    }

    /// Returns the reply to a request. If it depends on a verdict that the host has yet to report,
    /// and `may_wait` is set, it returns `None`, and is to be called again after further events.
    ///
    /// An error is also left with the scripted model, where the trial finds it.
    pub fn reply(&mut self, request: &ModelRequest, may_wait: bool) -> Result<Option<ModelReply>> {
        let reply = match self.session_of_request(request) {
            Ok(Some(index)) => self.play(index, request, may_wait),
            Ok(None) => Ok(Some(ModelReply::say(SIDE_REPLY))),
            Err(error) => Err(error),
        };
        if let Err(error) = &reply {
            self.model.fail(error.message_with_hint());
        }
        reply
    }

    /// Returns the events that stand for one of the host's.
    pub fn reconcile(&mut self, event: HostEvent) -> Vec<HostEvent> {
        if let HostEventKind::ChildStarted(start) = &event.kind {
            self.unmatched_children.push(start.clone());
        }
        let Some(index) = self.session_of_child(event.child.as_ref()) else {
            return vec![event];
        };
        match &event.kind {
            HostEventKind::Idle { status, error } if *status != Status::Cancelled => {
                self.check_ending(index, error.as_deref());
            }
            HostEventKind::SkillLoaded(name) => self.note_skill(index, name),
            _ => {}
        }
        let ledger = self.sessions[index].scripted.ledger_mut();
        let kinds = ledger.reconcile(event.kind).into_iter();
        kinds
            .map(|kind| HostEvent::new(event.child.clone(), kind))
            .collect()
    }

    fn play(
        &mut self,
        index: usize,
        request: &ModelRequest,
        may_wait: bool,
    ) -> Result<Option<ModelReply>> {
        if !self.sessions[index].has_made_request {
            self.open(index, request)?;
        }
        if self.driver.translator().is_notification(request)
            && let Some(reply) = self.sessions[index].scripted.repeat_answer()
        {
            return Ok(Some(reply));
        }
        self.report_named_skills(index, request);
        loop {
            let translation = Translation {
                translator: self.driver.translator(),
                project: &self.project,
                rename: &|tool| use_host_names(tool, &self.catalog),
            };
            let scripted = &mut self.sessions[index].scripted;
            if let Some(reply) = scripted.next_step(request, &translation)? {
                self.note_call(index);
                return Ok(Some(reply));
            }

            let mut any_denied = false;
            if scripted.script().depends_on_denial() {
                match self.any_denied(index)? {
                    None if may_wait => return Ok(None),
                    known => any_denied = known.unwrap_or(false),
                }
            }
            let scripted = &mut self.sessions[index].scripted;
            let turn = self.model.next_turn(scripted.script(), any_denied)?;
            if turn.calls.is_empty() {
                return Ok(Some(scripted.answer(turn.say)));
            }
            scripted.start_turn(turn.say, turn.calls);
        }
    }

    /// Returns the session that a request continues or starts, or `None` if it is the host's own.
    fn session_of_request(&mut self, request: &ModelRequest) -> Result<Option<usize>> {
        let index = match self.driver.translator().requester(request) {
            Requester::Host => return Ok(None),
            Requester::Root => ROOT,
            Requester::Child { id } => {
                let is_it = |session: &Session| match &id {
                    Some(_) => session.requester_id == id,
                    None => session.task.parent.is_some() && session.has_call_in(request),
                };
                match self.sessions.iter().position(is_it) {
                    Some(index) => index,
                    None => self.start_child(id, request)?,
                }
            }
        };
        // A tool may ask the model itself while it runs.
        let awaited = self.sessions[index].scripted.awaited_call();
        if awaited.is_some_and(|call| request.result_of(call).is_none()) {
            return Ok(None);
        }
        Ok(Some(index))
    }

    fn start_child(&mut self, id: Option<String>, request: &ModelRequest) -> Result<usize> {
        let prompt = request.prompt();
        let Some(position) = self.tasks.iter().rposition(|task| task.is_in(&prompt)) else {
            let title = self.title();
            return Err(Error::new(match self.tasks.last() {
                Some(task) => format!("{title} started a child that is not {}", task.agent),
                None => format!("{title} started a child that the script did not ask for"),
            }));
        };
        let mut session = Session::new(self.tasks.remove(position), &self.model);
        session.requester_id = id;
        if let Some(parent) = session.task.parent {
            let inherited = self.sessions[parent].scripted.variables();
            session.scripted.variables().inherit(inherited);
        }
        self.sessions.push(session);
        Ok(self.sessions.len() - 1)
    }

    /// Returns the session in which an event happened. A child has none until its first request.
    fn session_of_child(&mut self, child: Option<&ChildId>) -> Option<usize> {
        let Some(child) = child else {
            return Some(ROOT);
        };
        let is_known = |session: &Session| session.child.as_ref() == Some(child);
        if let Some(index) = self.sessions.iter().position(is_known) {
            return Some(index);
        }
        let mut starts = self.unmatched_children.iter();
        let start = starts.find(|start| start.id == *child)?;
        let index = self.sessions.iter().position(|it| it.began_with(start))?;
        self.sessions[index].child = Some(child.clone());
        self.unmatched_children.retain(|start| start.id != *child);
        Some(index)
    }

    /// Checks a session's first request, and reports its prompt.
    fn open(&mut self, index: usize, request: &ModelRequest) -> Result<()> {
        let title = self.title();
        let session = &mut self.sessions[index];
        session.has_made_request = true;
        let prompt = request.prompt();
        if !session.task.is_in(&prompt) {
            let agent = &session.task.agent;
            let message = format!("{title} did not give its model the body of {agent}");
            return Err(Error::new(message));
        }
        let mut tools = Vec::new();
        for tool in request.tools() {
            let description = tool.definition["description"].as_str();
            tools.push(ToolSpec {
                name: tool.name.clone(),
                description: description.unwrap_or_default().to_owned(),
                parameters: serde_json::Value::Null,
            });
        }
        let system = without_message(request, &session.task.message);
        let event = HostEventKind::Prompt { system, tools };
        session.scripted.ledger_mut().add_event(event);
        Ok(())
    }

    /// Reports the skills that the host gave the model without a call, for `/name` or for an
    /// agent's `skills`. No channel tells of all those.
    fn report_named_skills(&mut self, index: usize, request: &ModelRequest) {
        let catalog = self.catalog.clone();
        let prompt = request.prompt();
        for name in self.sessions[index].task.named_skills(&catalog) {
            let Some(entry) = catalog.skills.find(&name) else {
                continue;
            };
            let mut body = plain_text(&entry.parsed().body_start);
            // A description is sent in any case.
            body.retain(|text| !entry.description.contains(text));
            let session = &mut self.sessions[index];
            if !body.is_empty()
                && !session.skills.contains(&entry.name)
                && body.iter().all(|text| prompt.contains(text))
            {
                let event = HostEventKind::SkillLoaded(entry.name.clone());
                session.scripted.ledger_mut().add_event(event);
                self.note_skill(index, &entry.name);
            }
        }
    }

    /// Notes what follows from the call that a session has just sent.
    fn note_call(&mut self, index: usize) {
        let scripted = &self.sessions[index].scripted;
        let call = match scripted.awaited_call() {
            Some(id) if scripted.ledger().is_scripted(id) => id.to_owned(),
            _ => return,
        };
        let mut task = match scripted.current_tool().cloned() {
            Some(ScriptedTool::Task { agent, instruction }) => Task {
                message: instruction,
                ..Task::of_agent(&agent, &self.catalog)
            },
            Some(ScriptedTool::LoadSkill { skill_name, .. }) => {
                self.note_skill(index, &skill_name);
                match self.catalog.skills.find(&skill_name) {
                    Some(skill) if skill.parsed().fork => Task {
                        agent: skill.name.clone(),
                        body: plain_text(&skill.parsed().body_start),
                        ..Task::default()
                    },
                    _ => return,
                }
            }
            _ => return,
        };
        task.parent = Some(index);
        task.call = Some(call);
        self.tasks.push(task);
    }

    fn note_skill(&mut self, index: usize, name: &str) {
        let session = &mut self.sessions[index];
        let Some(skill) = self.catalog.skills.find(name) else {
            return;
        };
        if session.skills.contains(&skill.name) {
            return;
        }
        session.skills.push(skill.name.clone());
        if let Some(folder) = self.skill_folders.get(&skill.name) {
            session.scripted.variables().add_skill(&skill.name, folder);
        }
    }

    /// Returns whether a call of a session or of its descendants was denied, if that is known yet.
    fn any_denied(&self, index: usize) -> Result<Option<bool>> {
        let mut subtree = vec![index];
        let mut denials = Vec::new();
        let mut has_held_back = false;
        // A child comes after its parent.
        for (position, session) in self.sessions.iter().enumerate() {
            let parent = session.task.parent;
            if position == index || parent.is_some_and(|parent| subtree.contains(&parent)) {
                subtree.push(position);
                denials.extend(session.scripted.ledger().denials());
                has_held_back |= session.scripted.has_held_back_a_result();
            }
        }
        if denials.contains(&Some(true)) {
            Ok(Some(true))
        } else if denials.contains(&None) {
            Ok(None)
        } else if has_held_back {
            let agent = &self.sessions[index].task.agent;
            let title = self.title();
            let message = format!(
                "{agent}'s `if_denied` depends on a call with a `result`, which {title} never judges"
            );
            Err(Error::new(message).hint("remove the `result`, so that the call is really made"))
        } else {
            Ok(Some(false))
        }
    }

    /// Fails the trial if a session that has ended was not played. A `never_ran` would hold then.
    fn check_ending(&self, index: usize, error: Option<&str>) {
        let title = self.title();
        let session = &self.sessions[index];
        let agent = &session.task.agent;
        let cause = error.map(|cause| format!(": {cause}")).unwrap_or_default();
        if !session.has_made_request {
            let message = format!("no request of {title} reached the scripted model{cause}");
            self.model.fail(message);
        } else if let Some(call) = session.scripted.unplayed_call() {
            let tool = &call.tool;
            let message = format!("{title} stopped {agent} before its call of {tool}{cause}");
            self.model.fail(message);
        } else if let Some(child) = self.child_never_started(index) {
            let message =
                format!("{title} accepted {agent}'s call, and started no child for {child}");
            self.model.fail(message);
        }
    }

    /// Returns the agent of a call that ran and should have started a child, as the load of a
    /// skill that forks does only in some hosts.
    fn child_never_started(&self, index: usize) -> Option<&str> {
        let ledger = self.sessions[index].scripted.ledger();
        let has_run = |call: &String| ledger.has_succeeded(call);
        let mut tasks = self.tasks.iter();
        let task = tasks.find(|task| task.call.as_ref().is_some_and(has_run))?;
        Some(&task.agent)
    }

    fn title(&self) -> &'static str {
        self.driver.facts().title()
    }
}

impl Session {
    fn new(task: Task, model: &ScriptedModel) -> Self {
        Self {
            scripted: ScriptedSession::new(model.start_session(&task.agent)),
            task,
            requester_id: None,
            child: None,
            has_made_request: false,
            skills: Vec::new(),
        }
    }

    fn has_call_in(&self, request: &ModelRequest) -> bool {
        let ledger = self.scripted.ledger();
        let mut history = request.history().iter();
        history.any(|item| matches!(item, HistoryItem::Call { id, .. } if ledger.has_call(id)))
    }

    /// Returns whether this is the session whose start the host reported.
    fn began_with(&self, start: &ChildStart) -> bool {
        if self.task.parent.is_none() || self.child.is_some() {
            return false;
        }
        self.requester_id.as_ref() == Some(&start.id.0)
            || self.task.call == start.call
            || short_name(&self.task.agent) == short_name(&start.agent)
    }
}

impl Task {
    fn of_agent(name: &str, catalog: &Catalog) -> Self {
        let entry = catalog.agents.find(name);
        match entry.filter(|entry| entry.source != Source::Bundled) {
            Some(entry) => Self {
                // A host's settings, or its way to name a plugin's parts, can give an agent a name
                // that its file does not declare.
                agent: match declaration_of(entry) {
                    Some(declaration) => declaration.name,
                    None if entry.plugin().is_some() => entry.name.clone(),
                    None => entry.parsed().name.clone(),
                },
                body: plain_text(&entry.parsed().instruction.value),
                ..Self::default()
            },
            None => Self {
                agent: name.to_owned(),
                ..Self::default()
            },
        }
    }

    fn is_in(&self, prompt: &str) -> bool {
        self.body.is_empty() || self.body.iter().any(|text| prompt.contains(text))
    }

    /// Returns the skills that its message or its agent's file asks for.
    fn named_skills(&self, catalog: &Catalog) -> Vec<String> {
        let mut names = Vec::new();
        if let Some((command, _)) = slash_command(&self.message) {
            names.push(command.to_owned());
        }
        if let Some(entry) = catalog.agents.find(&self.agent) {
            names.extend(entry.parsed().skills.iter().map(|it| it.value.clone()));
        }
        names
    }
}

/// Returns the parts of a body that a host sends as they are: each line, up to anything to fill in.
fn plain_text(body: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for line in body.lines() {
        let start = line.split(['$', '@', '!', '{']).next().unwrap_or_default();
        if start.contains(char::is_alphanumeric) {
            parts.push(start.trim().to_owned());
        }
    }
    parts
}

/// Returns all that the host tells the model besides the message that it was given.
fn without_message(request: &ModelRequest, message: &str) -> String {
    let mut parts = Vec::new();
    for item in request.history() {
        match item {
            HistoryItem::System(text) => parts.push(text.clone()),
            HistoryItem::User(text) => match text.rsplit_once(message) {
                Some((before, after)) => parts.push(format!("{before}{after}")),
                None => parts.push(text.clone()),
            },
            _ => {}
        }
    }
    parts.join("\n")
}

/// A script may name a definition in any way that greenroom accepts, and a host takes only one.
fn use_host_names(tool: &mut ScriptedTool, catalog: &Catalog) {
    let (name, listing): (_, Option<&Listing>) = match tool {
        ScriptedTool::Task { agent, .. } => {
            let entry = catalog.agents.find(agent);
            (agent, entry.map(|entry| &entry.listing))
        }
        ScriptedTool::LoadSkill { skill_name, .. } => {
            let entry = catalog.skills.find(skill_name);
            (skill_name, entry.map(|entry| &entry.listing))
        }
        _ => return,
    };
    if let Some(listing) = listing {
        *name = catalog.name_for_hosts_model(listing);
    }
}
