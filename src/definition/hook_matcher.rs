//! Claude Code's hook `matcher`, which selects tools or subagents by name.
//!
//! The characters of a matcher decide how it is read:
//!
//! - With only letters, digits, spaces and `_ - , |`, it is a list of exact names: `Edit, Write`.
//! - Anything else is a JavaScript regular expression that may match anywhere: `^Notebook`.

use fancy_regex::Regex;

/// A parsed `matcher`.
pub enum HookMatcher<'a> {
    Names(Vec<&'a str>),
    Pattern(Regex),
}

impl<'a> HookMatcher<'a> {
    /// Parses a matcher. Returns `None` if it is not a valid regular expression.
    pub fn parse(text: &'a str) -> Option<Self> {
        let is_list_character = |c: char| c.is_ascii_alphanumeric() || " _-,|".contains(c);
        if text.chars().all(is_list_character) {
            return Some(Self::Names(text.split([',', '|']).map(str::trim).collect()));
        }
        Regex::new(text).ok().map(Self::Pattern)
    }

    /// Makes a pattern match only whole names.
    pub fn anchored(self) -> Option<Self> {
        match self {
            Self::Names(_) => Some(self),
            Self::Pattern(regex) => Regex::new(&format!("^(?:{regex})$"))
                .ok()
                .map(Self::Pattern),
        }
    }

    /// Returns whether the matcher selects `name`, which is spelt as Claude Code spells it.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Names(names) => names.contains(&name),
            // If a pattern is too costly to evaluate, the hook runs instead of being skipped.
            Self::Pattern(regex) => regex.is_match(name).unwrap_or(true),
        }
    }

    /// Returns whether the matcher spells out another name for a tool, such as greenroom's own.
    ///
    /// A pattern must match the whole name here, and without look-around. Otherwise `^b` would
    /// select `bash`, and so would `^(?!Bash).*`, which is meant to leave it out.
    pub fn matches_alias(&self, name: &str) -> bool {
        match self {
            Self::Names(names) => names.contains(&name),
            Self::Pattern(pattern) => {
                // Unlike `fancy_regex`, `regex` refuses look-around.
                let anchored = regex::Regex::new(&format!("^(?:{})$", pattern.as_str()));
                anchored.is_ok_and(|regex| regex.is_match(name))
            }
        }
    }
}
