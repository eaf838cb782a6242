//! Tools: what each takes, and doing it. Whether a call may run is decided elsewhere.

mod check;
mod custom;
mod files;
mod line_endings;
pub mod mcp;
mod schemas;
mod search;
mod shell;
mod web;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use custom::{Command, check_arguments};
pub use files::FileChange;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
pub use schemas::{portable, schema};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use shell::run_line;
use tokio_util::sync::CancellationToken;

use crate::catalog::Library;
use crate::definition::{Builtin, ToolKind};
use crate::process::{Capture, Jail};
pub use crate::protocol::ToolResult;
use crate::protocol::ToolSpec;
use crate::settings::WebSearch;

pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    fn kind(&self) -> ToolKind;

    /// Fails, saying how to mend them, on arguments that the tool cannot take.
    fn check(&self, arguments: &Value) -> Result<(), ToolResult>;

    /// Works out what the call would do, and does none of it.
    fn prepare(&self, arguments: Value, context: Context) -> Result<Work, ToolResult>;
}

pub enum Work {
    /// It can be shown, and kept for undo, before it is made.
    Change(FileChange),
    /// Dropping it ends whatever it started.
    Run(BoxFuture<'static, ToolResult>),
}

/// What a call gets from its session.
#[derive(Clone)]
pub struct Context {
    pub library: Arc<Library>,
    /// How many bytes of a result the model is given, and where the rest goes.
    pub limit: usize,
    pub overflow: PathBuf,
    pub live_output: Arc<dyn Fn(&str) + Send + Sync>,
    /// The digest of each file as the session last saw it.
    pub seen: Arc<Mutex<HashMap<PathBuf, String>>>,
    /// Whether a search must leave a path out.
    pub hides: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    pub reach: Arc<dyn Fn(&reqwest::Url) -> Reach + Send + Sync>,
    pub ask: Asker,
    /// Made on first use.
    pub shell: Arc<dyn Fn() -> std::io::Result<Shell> + Send + Sync>,
    pub cancel: CancellationToken,
}

/// Puts a question, with the answers on offer, to a person. `None` if nobody answers.
pub type Asker =
    Arc<dyn Fn(String, Vec<String>) -> BoxFuture<'static, Option<String>> + Send + Sync>;

#[derive(Clone)]
pub struct Shell {
    pub variables: BTreeMap<String, String>,
    pub jail: Option<Arc<Jail>>,
    pub timeout: Duration,
}

/// What the rules say of an address that a fetch is led to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reach {
    pub action: crate::definition::Action,
    /// A rule names its host, so it may be a private one.
    pub is_named: bool,
}

/// A built-in tool whose schema and checks come from the type of its arguments.
struct Typed<A, F> {
    tool: Builtin,
    description: &'static str,
    prepare: F,
    arguments: std::marker::PhantomData<fn(A)>,
}

/// `None` for the tools that need a session, and for a search that is not set up.
pub fn builtin(tool: Builtin, search: Option<&WebSearch>) -> Option<Arc<dyn Tool>> {
    Some(match tool {
        Builtin::ReadFile => typed(tool, "Reads a text file, with numbered lines.", files::read),
        Builtin::WriteFile => typed(tool, "Creates or replaces a file.", files::write),
        Builtin::EditFile => typed(
            tool,
            "Replaces exact text in a file. old_string must occur once, unless replace_all.",
            files::edit,
        ),
        Builtin::ListDir => typed(tool, "Lists a folder.", search::list),
        Builtin::Glob => typed(tool, "Finds files by a glob such as **/*.rs.", search::glob),
        Builtin::Grep => typed(
            tool,
            "Searches files for a regular expression.",
            search::grep,
        ),
        Builtin::Bash => typed(
            tool,
            "Runs a command in a fresh, sandboxed bash with no input. Background jobs end with it.",
            shell::bash,
        ),
        Builtin::WebFetch => typed(tool, "Fetches a web page as Markdown.", web::fetch),
        Builtin::WebSearch => {
            let engine = search?.clone();
            typed(tool, "Searches the web.", move |arguments, _| {
                Ok(web::search(arguments, engine.clone()))
            })
        }
        Builtin::Check => typed(
            tool,
            "Lints agent, skill and prompt files, or folders of them.",
            check::check,
        ),
        Builtin::Todo | Builtin::AskUser | Builtin::Task | Builtin::LoadSkill => return None,
    })
}

pub fn parse<A: DeserializeOwned + JsonSchema>(arguments: &Value) -> Result<A, ToolResult> {
    A::deserialize(arguments).map_err(|error| {
        ToolResult::error(format!("bad arguments: {error}"))
            .with_recovery_hint(format!("call it again with {}", schema::<A>()))
    })
}

fn typed<A: DeserializeOwned + JsonSchema + 'static>(
    tool: Builtin,
    description: &'static str,
    prepare: impl Fn(A, Context) -> Result<Work, ToolResult> + Send + Sync + 'static,
) -> Arc<dyn Tool> {
    Arc::new(Typed {
        tool,
        description,
        prepare,
        arguments: std::marker::PhantomData,
    })
}

impl<A: DeserializeOwned + JsonSchema, F: Fn(A, Context) -> Result<Work, ToolResult> + Send + Sync>
    Tool for Typed<A, F>
{
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.tool.name().to_owned(),
            description: self.description.to_owned(),
            parameters: schema::<A>(),
        }
    }

    fn kind(&self) -> ToolKind {
        self.tool.kind()
    }

    fn check(&self, arguments: &Value) -> Result<(), ToolResult> {
        parse::<A>(arguments).map(drop)
    }

    fn prepare(&self, arguments: Value, context: Context) -> Result<Work, ToolResult> {
        (self.prepare)(parse(&arguments)?, context)
    }
}

impl Work {
    /// Work that blocks, on a thread of its own.
    fn blocking(work: impl FnOnce() -> Result<ToolResult, ToolResult> + Send + 'static) -> Self {
        Self::run(async {
            tokio::task::spawn_blocking(work)
                .await
                .map_err(ToolResult::error)?
        })
    }

    pub fn run(
        work: impl Future<Output = Result<ToolResult, ToolResult>> + Send + 'static,
    ) -> Self {
        Self::Run(Box::pin(async {
            work.await.unwrap_or_else(|failure| failure)
        }))
    }
}

impl Context {
    /// The path that the policy judged.
    fn path(&self, text: &str) -> PathBuf {
        crate::disk::resolve(&self.library.env.spelled(text, &self.library.env.cwd))
    }

    pub fn capture(&self) -> Capture {
        Capture::new(self.limit, Some(self.overflow.clone()))
    }
}
