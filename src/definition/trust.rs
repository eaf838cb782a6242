//! The things in a stranger's files that stay off until a person trusts them.

use std::fmt;
use std::path::PathBuf;

use super::Origin;
use super::origin::named;

#[derive(Debug, Clone, PartialEq)]
pub struct TrustItem {
    pub kind: TrustKind,
    /// Everything that matters about it: a change here makes it a new item.
    pub text: String,
    /// The files that it runs or consists of, with the digest of each.
    pub files: Vec<(PathBuf, String)>,
    pub origin: Origin,
}

named! {
    TrustKind {
        AllowRule = "allow rule",
        Hook = "hook",
        McpServer = "MCP server",
        CustomTool = "custom tool",
        SkillCommand = "skill command",
        AutoLoad = "auto-load",
        Scenario = "scenario",
        GitSource = "git source",
        Provider = "provider",
        Variable = "variable",
        OutsidePath = "path",
        Sandbox = "sandbox",
        Model = "model",
        Setting = "setting",
    }
}

impl TrustItem {
    pub fn new(kind: TrustKind, text: impl fmt::Display, origin: &Origin) -> Self {
        Self {
            kind,
            text: text.to_string(),
            files: Vec::new(),
            origin: origin.clone(),
        }
    }
}

impl fmt::Display for TrustItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}` ({})", self.kind, self.text, self.origin)
    }
}
