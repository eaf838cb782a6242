//! Which cases a tab shows, or a run is for.

use std::path::Path;
use std::sync::Arc;

use crate::definition;
use crate::eval::{Evals, Kind};
use crate::tui::subject::Subject;
use crate::tui::tab::Tab;

/// The cases of one table: the trigger queries or the tasks, of a skill or of a file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    pub owner: Owner,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Owner {
    /// A skill, by its `SKILL.md`.
    Skill(Arc<Path>),
    File(Arc<Path>),
}

impl Scope {
    /// Returns what a tab shows of a subject, if it is the Triggers or the Evals tab.
    pub fn of(subject: &Subject, tab: Tab) -> Option<Self> {
        let kind = match tab {
            Tab::Triggers => Kind::Trigger,
            Tab::Evals => Kind::Case,
            _ => return None,
        };
        let owner = Owner::of(subject)?;
        Some(Self { owner, kind })
    }
}

impl Owner {
    pub fn of(subject: &Subject) -> Option<Self> {
        match subject {
            Subject::Definition {
                kind: definition::Kind::Skill,
                path,
                ..
            } => Some(Self::Skill(path.clone())),
            Subject::EvalFile { path, .. } => Some(Self::File(path.clone())),
            _ => None,
        }
    }

    pub fn select(&self, evals: &Evals) -> Evals {
        match self {
            Self::Skill(path) => evals.of_skill(path),
            Self::File(path) => evals.of_file(path),
        }
    }
}
