//! Which of the panes gets the keys.

/// The place that gets the keys while neither a dialog nor the editor is open.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Focus {
    /// The list in the library's current pane.
    #[default]
    Library,
    /// The filter field of the library's current pane.
    Filter,
    /// The inspector's page, or a conversation's current panel.
    Main,
    /// The evidence beside the panels of a trial.
    Evidence,
    /// The field that searches the text in the main area.
    Search,
    /// The field below the main area: the composer, or the field of a tab such as Rules.
    Entry,
}

impl Focus {
    pub fn is_in_library(self) -> bool {
        matches!(self, Self::Library | Self::Filter)
    }
}
