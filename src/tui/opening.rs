//! The command-line options that decide what the workbench shows first.

/// What the workbench shows first. By default that is the library.
#[derive(Default)]
pub struct Opening {
    /// The agent to open a conversation with.
    pub agent: Option<String>,
    /// A first message, which is sent at once.
    pub goal: Option<String>,
    /// The id of a stored run to open.
    pub resume: Option<String>,
    /// Whether to start the tour.
    pub tour: bool,
}
