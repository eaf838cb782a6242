//! A skill's first level. Its body and files stay on disk until they are asked for.

use super::model::Wish;
use super::{Hook, Located, Rule, ToolName};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub aliases: Vec<String>,
    pub argument_hint: Option<String>,
    /// `version`, `license` and the like, for showing.
    pub details: Vec<(&'static str, String)>,
    /// The model is not told of it and cannot load it.
    pub manual_only: bool,
    /// It is no `/command`.
    pub hidden: bool,
    pub auto_load: bool,
    pub fork: bool,
    pub agent: Option<Located<String>>,
    pub allowed_tools: Option<Vec<ToolName>>,
    /// `allowed-tools` as rules that allow.
    pub approvals: Vec<Rule>,
    pub models: Vec<Located<Wish>>,
    pub hooks: Vec<Hook>,
}
