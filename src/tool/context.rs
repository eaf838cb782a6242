//! What a tool call gets from the session that makes it.
//!
//! Tools know nothing of sessions or permission rules. Where a tool needs a decision while it
//! runs, such as whether to follow a redirect, it calls one of the functions in its [`Context`].

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::Url;
use tokio_util::sync::CancellationToken;

use crate::catalog::Library;
use crate::definition::Action;
use crate::disk;
use crate::process::{Capture, Sandbox};

/// The limits, state and callbacks for one call.
#[derive(Clone)]
pub struct Context {
    pub library: Arc<Library>,
    /// The most bytes of output that the model is given.
    pub output_limit: usize,
    /// The file for output that exceeds the limit.
    pub overflow_path: PathBuf,
    /// Shows output to the user while the call is running.
    pub on_output: Arc<dyn Fn(&str) + Send + Sync>,
    /// The digest of each file as the session last read or wrote it.
    pub file_digests: Arc<Mutex<HashMap<PathBuf, String>>>,
    /// Returns whether a path must be left out of results, because the agent may not read it.
    pub is_hidden: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    /// Returns what the permission rules say about fetching a URL.
    pub url_access: Arc<dyn Fn(&Url) -> UrlAccess + Send + Sync>,
    pub ask_user: AskUser,
    /// Returns the settings for running commands. The sandbox is built on first use.
    pub shell: Arc<dyn Fn() -> io::Result<ShellConfig> + Send + Sync>,
    pub cancel: CancellationToken,
}

/// Asks the user a question, with a list of suggested answers. Yields `None` if nobody answers.
pub type AskUser =
    Arc<dyn Fn(String, Vec<String>) -> BoxFuture<'static, Option<String>> + Send + Sync>;

/// The settings with which a session runs commands.
#[derive(Clone)]
pub struct ShellConfig {
    /// The whole environment of a command.
    pub env: BTreeMap<String, String>,
    /// The sandbox, unless it is turned off or the system has none.
    pub sandbox: Option<Arc<Sandbox>>,
    pub timeout: Duration,
}

/// What the permission rules say about fetching a URL.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct UrlAccess {
    pub action: Action,
    /// Whether a rule names the URL's host. Only such a host may have a private address.
    pub is_host_named: bool,
}

impl Context {
    /// Creates a capture that keeps a call's output within the limit.
    pub fn capture(&self) -> Capture {
        Capture::new(self.output_limit, Some(self.overflow_path.clone()))
    }

    /// Resolves a path from a call's arguments, in the same way as the permission check did.
    pub(super) fn resolve_path(&self, path: &str) -> PathBuf {
        let env = &self.library.env;
        disk::resolve(&env.expand_path(path, &env.cwd))
    }
}
