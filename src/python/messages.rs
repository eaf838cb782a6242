//! What greenroom and the host script say to each other. `host.py` has the other half.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::catalog::EntryPoint;
use crate::definition::{PythonRole, PythonTool};
use crate::protocol::Level;

/// A request to the script.
#[derive(Serialize)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Request<'a> {
    /// Prepares the process. It comes first.
    Start(&'a Setup),
    /// Imports and mounts one module, and is answered with [`Mounted`].
    Mount {
        module: &'a str,
        role: PythonRole,
        entry: &'a EntryPoint,
        /// The folders that the module's own packages are in.
        dirs: &'a [PathBuf],
        config: Map<String, Value>,
    },
    /// Tells the modules that all of them are mounted.
    Ready {},
    /// Runs a tool, and is answered with its result.
    Call {
        module: &'a str,
        tool: &'a str,
        arguments: &'a Value,
    },
    /// Runs the handlers of an event, and is answered with [`Emitted`].
    Emit { event: &'a str, data: Value },
    /// Runs the modules' clean-up functions.
    Stop {},
}

/// What the script needs to know before it mounts anything.
#[derive(Serialize)]
pub struct Setup {
    pub session_id: String,
    pub parent_id: Option<String>,
    pub working_dir: PathBuf,
    /// The folder that becomes `HOME`.
    pub home: PathBuf,
    pub bytecode_dir: PathBuf,
    pub imports: Vec<Imports>,
    /// The source to name if `amplifier_foundation` is missing.
    pub foundation_source: &'static str,
    /// The description of each agent that the session may delegate to.
    pub agents: BTreeMap<String, String>,
    /// The folders in which `@name:path` is looked for, by name.
    pub namespaces: BTreeMap<String, Vec<PathBuf>>,
    /// The provider and the model of each role.
    pub roles: BTreeMap<String, (String, String)>,
}

/// Folders to import from.
#[derive(Serialize)]
pub struct Imports {
    pub dirs: Vec<PathBuf>,
    /// The only files in them that may be imported, if they are trusted by digest.
    pub digests: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub struct Mounted {
    pub tools: Vec<PythonTool>,
    pub events: Vec<String>,
}

/// What the handlers of one event said together.
#[derive(Default, Deserialize)]
pub struct Emitted {
    pub denial: Option<String>,
    /// What the user is to be asked before the call goes on.
    pub question: Option<String>,
    /// Why a handler gave no usable answer.
    pub fault: Option<String>,
    /// The arguments that the call is to have.
    pub arguments: Option<Value>,
    /// The output that the model is to get in place of the tool's.
    pub output: Option<String>,
    /// Each handler that ran, with its text for the model.
    pub injections: Vec<(String, Option<String>)>,
}

/// Something that the script says unasked.
#[derive(Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Notification {
    Notice {
        level: Level,
        text: String,
    },
    /// A module has registered a handler, after it was mounted.
    Listen {
        event: String,
    },
}

/// A request from the script, made while it works on one of greenroom's.
#[derive(Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Callback {
    /// Asks the user, and is answered with whether they allow it.
    Approve { module: String, prompt: String },
    /// Runs a child's turn, and is answered with [`Delegated`].
    Delegate(Delegation),
}

#[derive(Deserialize)]
pub struct Delegation {
    #[serde(flatten)]
    pub child: Child,
    pub instruction: String,
}

#[derive(Deserialize)]
pub enum Child {
    /// A new session of this agent.
    #[serde(rename = "agent")]
    New(String),
    /// The earlier session with this id.
    #[serde(rename = "session_id")]
    Continued(String),
}

#[derive(Serialize)]
pub struct Delegated {
    pub output: String,
    pub session_id: String,
}

impl Imports {
    pub fn new(dirs: &[PathBuf], digests: Option<&BTreeMap<PathBuf, String>>) -> Self {
        // A file whose name is not UTF-8 is trusted like any other, and is never imported.
        let entry = |(path, digest): (&PathBuf, &String)| {
            Some((Path::to_str(path)?.to_owned(), digest.clone()))
        };
        Self {
            dirs: dirs.to_vec(),
            digests: digests.map(|digests| digests.iter().filter_map(entry).collect()),
        }
    }
}
