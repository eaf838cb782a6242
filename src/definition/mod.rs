//! The vocabulary: what agents, skills, profiles and their rules are, whichever format they came from.

mod agent;
mod diagnostic;
mod hook;
pub mod limits;
pub mod model;
mod module;
mod origin;
mod pattern;
mod prompt;
mod rule;
mod script;
mod skill;
mod tool;
mod trust;

pub use agent::{Agent, Exclusion, Handoff, Parameters, Profile, Roster, Sandbox, SandboxMode};
pub use diagnostic::{Code, Diagnostic, Fix, Severity};
pub use hook::{Hook, HookFilter, HookForm, Trigger};
pub use module::{ContextModule, HookModule, LoopModule, Module, Setting, merge_modules};
pub(crate) use origin::named;
pub use origin::{BUNDLED_ROOT, Dialect, Kind, Located, Origin, Owner, Remote, Source};
pub use pattern::{Anchors, PathPattern, normalize};
pub use prompt::{Instruction, Prompt};
pub use rule::{Action, Condition, Grant, GrantScope, Order, Rule, RuleList, ToolSelector};
pub use script::{Script, ScriptedCall, Turn};
pub use skill::Skill;
pub use tool::{Builtin, CustomTool, McpServer, McpTransport, ToolKind, ToolName, ToolSet};
pub use trust::{TrustItem, TrustKind};

/// The form in which names are compared: letter case, and whether words are joined by `-`, `_` or a space, do not count.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}

/// The part of a file's name or folder that marks it as holding secrets.
pub fn secret_marker(path: &std::path::Path) -> Option<&'static str> {
    const STARTS: &[&str] = &[".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
    const ENDS: &[&str] = &[
        ".pem",
        ".key",
        ".p12",
        ".pfx",
        ".jks",
        ".keystore",
        ".ppk",
        "credentials.json",
        "credentials.toml",
    ];
    const WHOLE: &[&str] = &[
        ".netrc",
        ".npmrc",
        ".pypirc",
        ".pgpass",
        ".git-credentials",
        ".htpasswd",
        "keys.env",
    ];
    const FOLDERS: &[&str] = &[".ssh", ".aws", ".gnupg", ".kube"];
    const HARMLESS_ENDS: &[&str] = &[".example", ".sample", ".template", ".pub"];

    let name = path.file_name()?.to_string_lossy().to_lowercase();
    if HARMLESS_ENDS.iter().any(|end| name.ends_with(end)) {
        return None;
    }
    let by_folder = FOLDERS
        .iter()
        .find(|folder| path.iter().any(|part| part == **folder));
    (by_folder.or_else(|| STARTS.iter().find(|start| name.starts_with(**start))))
        .or_else(|| ENDS.iter().find(|end| name.ends_with(**end)))
        .or_else(|| WHOLE.iter().find(|whole| name == **whole))
        .copied()
}
