//! The root session of a run in a host, and the children that the host has started.

use std::path::PathBuf;
use std::sync::Arc;

use tracing::debug;

use super::event::{ChildId, ChildStart, HostEventKind};
use super::session::Session;
use crate::catalog::Entry;
use crate::definition::Agent;
use crate::protocol::{ROOT, Record, SessionId, SessionInfo, Status};
use crate::run::RunContext;

pub struct Sessions {
    run: Arc<RunContext>,
    root: Session,
    /// In the order of their starts, so a parent comes before its children.
    children: Vec<Child>,
}

struct Child {
    id: ChildId,
    session: Session,
    is_working: bool,
}

/// Returns an agent's file in the form that a journal can hold.
pub fn stored_path(entry: &Entry<Agent>) -> PathBuf {
    entry.origin.path.to_string_lossy().into_owned().into()
}

impl Sessions {
    /// Records the root's start.
    pub fn new(run: Arc<RunContext>, root: SessionInfo) -> Self {
        Self {
            root: Session::start(run.clone(), ROOT, None, root),
            children: Vec::new(),
            run,
        }
    }

    pub fn root(&self) -> &Session {
        &self.root
    }

    /// Returns the session that takes a call or a question. For a child whose start the host has
    /// not reported, that is the root, so that no call goes unrecorded.
    pub fn for_call(&mut self, child: Option<&ChildId>) -> &mut Session {
        let mut children = self.children.iter_mut();
        match children.find(|known| Some(&known.id) == child) {
            Some(child) => &mut child.session,
            None => &mut self.root,
        }
    }

    /// Records what happened in a session.
    pub async fn apply(&mut self, child: Option<&ChildId>, event: HostEventKind) {
        let is_unknown = child.is_some_and(|id| self.find(id).is_none());
        let is_text = matches!(
            event,
            HostEventKind::Text(_) | HostEventKind::Thinking(_) | HostEventKind::Message(_)
        );
        if is_unknown && is_text {
            debug!(?child, "the text of an unknown child is ignored");
            return;
        }
        self.for_call(child).apply(event).await;
    }

    /// Starts a child's turn, and its session if it has none.
    pub fn start_child(&mut self, parent: Option<&ChildId>, start: ChildStart) {
        let run = self.run.clone();
        let is_new = self.find(&start.id).is_none();
        let parent = self.for_call(parent);
        let call = start.call.and_then(|id| parent.open_call(&id));
        let asked = call.and_then(|(_, arguments)| arguments["instruction"].as_str());
        let instruction = start.instruction.or(asked.map(str::to_owned));
        if is_new {
            let entry = run.initial_catalog().agents.find(&start.agent);
            let mut identity = SessionInfo {
                agent: start.agent.clone(),
                path: entry.map(stored_path).unwrap_or_default(),
                is_profile: false,
                call: call.map(|(id, _)| id.clone()),
                model: None,
                instruction: entry.map(|entry| entry.parsed().instruction.value.clone()),
                ..parent.identity().clone()
            };
            identity.chain.push(start.agent);
            let parent = Some(parent.log().session());
            self.children.push(Child {
                id: start.id.clone(),
                session: Session::start(run.clone(), run.next_session_id(), parent, identity),
                is_working: false,
            });
        }
        self.wake_child(&start.id);
        if let (Some(child), Some(text)) = (self.find(&start.id), instruction) {
            let typed = Some(text.clone());
            child.session.log().record(Record::User { text, typed });
        }
    }

    /// Starts a new turn of a child that is idle.
    pub fn wake_child(&mut self, id: &ChildId) {
        if let Some(child) = self.find(id)
            && !child.is_working
        {
            child.is_working = true;
            child.session.log().record(Record::TurnStarted);
        }
    }

    pub async fn end_child(&mut self, id: &ChildId, status: Status, error: Option<String>) {
        if let Some(child) = self.find(id) {
            child.end_turn(status, error).await;
        }
    }

    /// Ends the turn of each child that is still working, and gives every open call a result.
    pub async fn end_all(&mut self, status: Status) {
        for child in self.children.iter_mut().rev() {
            child.end_turn(status, None).await;
        }
        self.root.finish_turn().await;
    }

    pub fn has_working_child(&self) -> bool {
        self.children.iter().any(|child| child.is_working)
    }

    /// Returns the working children among a session and its descendants, the deepest first.
    pub fn working_from(&self, session: SessionId) -> Vec<ChildId> {
        let mut subtree = vec![session];
        let mut working = Vec::new();
        for child in &self.children {
            let log = child.session.log();
            let is_descendant = log.parent().is_some_and(|parent| subtree.contains(&parent));
            if is_descendant || log.session() == session {
                subtree.push(log.session());
                if child.is_working {
                    working.insert(0, child.id.clone());
                }
            }
        }
        working
    }

    /// Tells the user that a child cannot be sent a message. An idle one fails a turn with that.
    pub fn refuse_message(&self, session: SessionId, cause: String) {
        let mut children = self.children.iter();
        match children.find(|child| child.session.log().session() == session) {
            Some(child) if child.is_working => child.session.log().warn(cause),
            Some(child) => {
                child.session.log().record(Record::TurnStarted);
                child.session.log().record(Record::TurnEnded {
                    status: Status::Failed,
                    error: Some(cause),
                });
            }
            None => self.root.log().warn(cause),
        }
    }

    fn find(&mut self, id: &ChildId) -> Option<&mut Child> {
        self.children.iter_mut().find(|child| child.id == *id)
    }
}

impl Child {
    async fn end_turn(&mut self, status: Status, error: Option<String>) {
        self.session.finish_turn().await;
        if std::mem::take(&mut self.is_working) {
            let log = self.session.log();
            log.record(Record::TurnEnded { status, error });
        }
    }
}
