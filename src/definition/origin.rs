//! Where a definition, or any value in one, came from.
//!
//! An [`Origin`] serves two purposes. Messages and screens point to its file and line, and its
//! [`Owner`] decides whether the value needs trust before it takes effect.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::named::named;

/// The folder under which the files that are compiled into the binary appear. It is not on disk.
pub const BUNDLED_ROOT: &str = "/<bundled>";

/// A line of a file, and the owner of that file.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub path: Arc<Path>,
    /// The line number, starting at 1.
    pub line: u32,
    pub owner: Owner,
}

/// Who controls a file, which decides whether its contents need trust.
#[derive(Debug, Clone, PartialEq)]
pub enum Owner {
    /// The user's own folders, files named by a flag or a variable, and bundled files.
    User,
    /// The project, whose files anyone may have written.
    Project,
    /// A fetched git source, which is trusted one commit at a time.
    Remote(Arc<Remote>),
}

/// A fetched git source.
#[derive(Debug, PartialEq)]
pub struct Remote {
    pub url: String,
    /// The source as a command takes it, with its ref and without any user name or password.
    pub address: String,
    pub commit: String,
    /// The folder of the checkout in the cache.
    pub checkout: PathBuf,
}

/// A value and the place that set it.
#[derive(Debug, Clone, PartialEq)]
pub struct Located<T> {
    pub value: T,
    pub origin: Origin,
}

impl Owner {
    /// Returns the command that trusts what this owner's files ask for.
    pub fn trust_command(&self) -> String {
        let Self::Remote(remote) = self else {
            return "greenroom trust".to_owned();
        };
        let address = shlex::try_quote(&remote.address).unwrap_or_default();
        format!("greenroom trust {address}")
    }
}

impl Origin {
    /// Returns the origin of a file's first line.
    pub fn new(path: impl AsRef<Path>, owner: Owner) -> Self {
        Self {
            path: path.as_ref().into(),
            line: 1,
            owner,
        }
    }

    /// Returns the origin of another line of the same file.
    pub fn at_line(&self, line: u32) -> Self {
        Self {
            line,
            ..self.clone()
        }
    }

    /// Pairs a value with this origin.
    pub fn locate<T>(&self, value: T) -> Located<T> {
        Located {
            value,
            origin: self.clone(),
        }
    }

    /// Returns the folder that contains the file.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// The default is the origin of the values that greenroom supplies itself.
impl Default for Origin {
    fn default() -> Self {
        Self::new(Path::new(BUNDLED_ROOT).join("defaults"), Owner::User)
    }
}

impl<T: Default> Default for Located<T> {
    fn default() -> Self {
        Origin::default().locate(T::default())
    }
}

/// Shows the file's name and the line, as in `reviewer.md:9`.
impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}",
            self.path.file_name().unwrap_or_default().display(),
            self.line
        )
    }
}

named! {
    /// The kind of place in which a file was found.
    Source {
        /// An environment variable that overrides one agent.
        Env = "env",
        /// A folder that a flag, a setting or a profile names.
        Configured = "configured",
        /// A profile's own text, or a program that uses the Rust API.
        Inline = "inline",
        User = "user",
        Project = "project",
        ProjectCollection = "project-collection",
        UserCollection = "user-collection",
        /// A git source.
        Remote = "remote",
        /// The content that is compiled into the binary.
        Bundled = "bundled",
        /// A file outside every searched place, which a scan of the project found.
        Scanned = "scanned",
    }
}

named! {
    /// The kind of definition that a file holds.
    Kind {
        Agent = "agent",
        Skill = "skill",
        Prompt = "prompt",
        Instructions = "instructions",
        Profile = "profile",
        Bundle = "bundle",
        Plugin = "plugin",
    }
}

named! {
    /// The tool whose format a file is in.
    #[derive(Default)]
    Dialect {
        #[default]
        Greenroom = "greenroom",
        Amplifier = "amplifier",
        Copilot = "copilot",
        AgentForge = "agentforge",
        Claude = "claude",
        OpenCode = "opencode",
        Gemini = "gemini",
        Codex = "codex",
        Cursor = "cursor",
    }
}
