//! A message from the user, which remembers the parts that the user did not type.

/// The text of a message, and the pieces of it that came from a paste, a pipe or a file.
///
/// Such text may be a stranger's, so its mentions cannot attach files from outside the project.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct UserMessage {
    text: String,
    pastes: Vec<String>,
}

impl UserMessage {
    pub fn new(text: String, pastes: Vec<String>) -> Self {
        Self { text, pastes }
    }

    /// A message that the user typed in full.
    pub fn typed(text: impl Into<String>) -> Self {
        Self::new(text.into(), Vec::new())
    }

    /// A message of which the user typed nothing.
    pub fn pasted(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::new(text.clone(), vec![text])
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn pastes(&self) -> &[String] {
        &self.pastes
    }

    /// Whether `fragment` is part of the text, and of none of the pastes.
    pub fn was_typed(&self, fragment: &str) -> bool {
        self.text.contains(fragment) && !self.pastes.iter().any(|paste| paste.contains(fragment))
    }

    /// A message made from this one, such as the task in `@agent task`.
    pub fn excerpt(&self, text: String) -> Self {
        if self.text.contains(&text) {
            Self::new(text, self.pastes.clone())
        } else {
            Self::pasted(text)
        }
    }
}
