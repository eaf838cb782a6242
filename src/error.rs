//! The error that reaches a user: a cause and, where there is one, what to do about it.

use std::fmt::Display;
use std::path::Path;

/// Why something could not be loaded or started.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// The cause.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self {
            message: message.to_string(),
            hint: None,
        }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// For `map_err`: "cannot `verb` `path`: cause".
    pub(crate) fn io<'a, E: Display>(verb: &'a str, path: &'a Path) -> impl Fn(E) -> Self + 'a {
        move |cause| Self::new(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Cause and hint on one line.
    pub(crate) fn in_full(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{}; {hint}", self.message),
            None => self.message.clone(),
        }
    }
}
