//! How far an operation can take one path, going by the path's history alone.

use crate::protocol::FileState;
use crate::store::changes::History;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    /// Undoes what file tools wrote.
    UndoFileTools,
    /// Undoes that, and what changed while commands ran.
    UndoAll,
    /// Puts back what either undo took away.
    Redo,
}

/// The way from a path's current state to the one that an operation aims at.
pub struct Route<'a> {
    /// The states between which the operation may move the path, the oldest first.
    states: Vec<&'a FileState>,
    /// The state in which the run found the path or, for redo, left it.
    goal: &'a FileState,
    /// The state nearest to the goal that can be reached.
    target: &'a FileState,
    /// Why the target is not the goal.
    partial: Option<Partial>,
}

/// Why an operation cannot take a path all the way.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Partial {
    ChangedByCommand,
    ChangedBySomeoneElse,
}

impl<'a> Route<'a> {
    pub fn new(history: &'a History, operation: Operation, current: &FileState) -> Self {
        let states = match operation {
            Operation::UndoFileTools => history.file_tool_states(),
            Operation::UndoAll | Operation::Redo => history.own_states(),
        };
        let (goal, furthest) = match operation {
            Operation::UndoFileTools | Operation::UndoAll => (history.original(), states.first()),
            Operation::Redo => (history.latest(), states.last()),
        };
        let target = match furthest {
            Some(furthest) if !current.has_contents_of(goal) => furthest,
            _ => goal,
        };
        let partial = if target == goal || target.has_contents_of(goal) {
            None
        } else if states.len() < history.own_states().len() {
            Some(Partial::ChangedByCommand)
        } else {
            Some(Partial::ChangedBySomeoneElse)
        };
        Self {
            states,
            goal,
            target,
            partial,
        }
    }

    pub fn partial(&self) -> Option<Partial> {
        self.partial
    }

    /// Returns why the path cannot be moved at all, if it cannot.
    pub fn blocked_by(&self) -> Option<Partial> {
        match self.states[..] {
            [_] => self.partial,
            _ => None,
        }
    }

    /// Whether the goal is a file or a link.
    pub fn leads_to_file(&self) -> bool {
        self.goal.is_file_like()
    }

    /// Whether the operation may move the path on from this state.
    pub fn passes(&self, state: &FileState) -> bool {
        self.states.iter().any(|own| own.has_contents_of(state))
    }

    /// The target with the permissions that it should get. Those that the user has set since stay.
    pub fn target(&self, current: &FileState) -> FileState {
        let is_own_mode = self
            .states
            .iter()
            .any(|state| state.mode() == current.mode());
        let mut target = self.target.clone();
        match (&mut target, current) {
            (FileState::File { mode, .. }, FileState::File { mode: now, .. })
                if mode.is_none() || !is_own_mode =>
            {
                *mode = *now;
            }
            (FileState::Folder { mode }, FileState::Folder { mode: now }) if !is_own_mode => {
                *mode = *now
            }
            _ => {}
        }
        target
    }
}
