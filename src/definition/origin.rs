//! Where a definition, or any value in one, came from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Files compiled into the binary have paths under this folder, which is on no disk.
pub const BUNDLED_ROOT: &str = "/<bundled>";

/// A line of a file, and who answers for that file.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub path: Arc<Path>,
    pub line: u32,
    pub owner: Owner,
}

/// Whose word it takes to trust a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Owner {
    /// The user's own folders, files named by a flag or a variable, and bundled files.
    User,
    Project,
    Remote(Arc<Remote>),
}

/// A fetched git source.
#[derive(Debug, PartialEq)]
pub struct Remote {
    pub url: String,
    pub commit: String,
    pub checkout: PathBuf,
}

/// A value and the place that set it.
#[derive(Debug, Clone, PartialEq)]
pub struct Located<T> {
    pub value: T,
    pub origin: Origin,
}

impl Origin {
    pub fn new(path: impl AsRef<Path>, owner: Owner) -> Self {
        Self {
            path: path.as_ref().into(),
            line: 1,
            owner,
        }
    }

    pub fn at(&self, line: u32) -> Self {
        Self {
            line,
            ..self.clone()
        }
    }

    pub fn holding<T>(&self, value: T) -> Located<T> {
        Located {
            value,
            origin: self.clone(),
        }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

/// The origin of what greenroom supplies itself.
impl Default for Origin {
    fn default() -> Self {
        Self::new(Path::new(BUNDLED_ROOT).join("defaults"), Owner::User)
    }
}

impl<T: Default> Default for Located<T> {
    fn default() -> Self {
        Origin::default().holding(T::default())
    }
}

/// The short form, `file.md:9`.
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

/// Declares an enum whose variants have fixed names in files and output.
macro_rules! named {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$variant_meta])* #[serde(rename = $text)] $variant),* }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                Self::ALL.iter().copied().find(|each| each.name() == name).ok_or_else(|| {
                    let names: Vec<_> = Self::ALL.iter().map(|each| each.name()).collect();
                    format!("`{name}` is not one of {}", names.join(", "))
                })
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use named;

named! {
    /// The kind of place in which a file was found.
    Source {
        Env = "env",
        Configured = "configured",
        Inline = "inline",
        User = "user",
        Project = "project",
        ProjectCollection = "project-collection",
        UserCollection = "user-collection",
        Remote = "remote",
        Bundled = "bundled",
    }
}

named! {
    Kind {
        Agent = "agent",
        Skill = "skill",
        Prompt = "prompt",
        Instructions = "instructions",
        Profile = "profile",
        Bundle = "bundle",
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
    }
}

impl Dialect {
    /// Whether an agent without `tools` gets its ancestor's, as opposed to the profile's.
    pub fn inherits_from_ancestor(self) -> bool {
        matches!(self, Self::Greenroom | Self::Amplifier)
    }

    /// Whether an agent's `agents` picks from the profile's roster, as opposed to its parent's.
    pub fn picks_from_profile(self) -> bool {
        self == Self::Copilot
    }

    /// Whether an agent that was called by another of its dialect may delegate further.
    pub fn nests(self) -> bool {
        !matches!(self, Self::Copilot | Self::Gemini | Self::AgentForge)
    }
}
