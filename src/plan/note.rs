//! Notes on how a plan differs from what its definition asks for.

use std::fmt;

use crate::catalog::Resolution;
use crate::definition::Module;

/// Something that the author of an agent should know about its plan. The Plan tab shows every note.
#[derive(Debug, Clone, PartialEq)]
pub enum Note {
    /// A model, module, server or variable is not available. The text says which.
    Unavailable(String),
    /// An Amplifier agent has only the tools that it lists, and not its parent's too.
    ExactTools,
}

impl Note {
    /// Returns the note on a module that is missing, or is not the one that was asked for.
    pub(super) fn about_module(module: &Module, resolution: &Resolution) -> Option<Self> {
        let finding = resolution.finding(module)?;
        let text = format!("{} ({})", finding.message, finding.hint);
        Some(Self::Unavailable(text))
    }

    /// Returns whether a run shows the note as a warning.
    pub fn warns_in_runs(&self) -> bool {
        match self {
            Self::Unavailable(_) => true,
            // This holds for most Amplifier agents that list tools, and is usually what they mean.
            Self::ExactTools => false,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(message) => f.write_str(message),
            Self::ExactTools => f.write_str(
                "It has exactly the tools that it lists, as Amplifier's guide says. Amplifier's \
                 own code adds them to the parent's; the setting `amplifier.tools: add` does the \
                 same",
            ),
        }
    }
}
