//! The life cycle of the connection to one MCP server.
//!
//! A connection starts in the background, and becomes ready or fails. A session waits only briefly
//! for that, and then carries on without the server's tools. The server keeps starting, so a later
//! session may find it ready.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};
use tracing::{info, warn};

use super::client::Client;
use super::remote_tool::RemoteTool;
use super::server_log::ServerLog;
use crate::plan::Server;
use crate::settings::Settings;
use crate::timer::Stopwatch;
use crate::tool::Tool;

/// The connection to one server, in whatever state.
pub struct Connection {
    pub server: Server,
    state: watch::Sender<State>,
    /// The time that all sessions together have waited for the server to start.
    startup_wait: Mutex<Stopwatch>,
    log: Arc<ServerLog>,
}

#[derive(Clone)]
enum State {
    Starting,
    Ready(Arc<Client>),
    Failed(String),
}

/// A snapshot of a connection, for display.
pub struct Status {
    pub name: String,
    /// `starting`, `ready`, or the cause of the failure.
    pub state: String,
    pub is_failed: bool,
    /// The names of the server's tools.
    pub tools: Vec<String>,
    /// The server's recent output.
    pub log: Vec<String>,
}

impl Connection {
    /// Starts to connect to `server` in the background.
    pub(super) fn start(server: Server, settings: Arc<Settings>) -> Arc<Self> {
        let connection = Arc::new(Self {
            log: Arc::new(ServerLog::new(&server)),
            server,
            state: watch::Sender::new(State::Starting),
            startup_wait: Mutex::new(Stopwatch::start()),
        });
        tokio::spawn(connection.clone().establish(settings));
        connection
    }

    /// Returns the server's tools, each with its full name `mcp__SERVER__TOOL`, or an error message
    /// if the server has failed or is still starting after `timeout`.
    ///
    /// All callers share the timeout, so a silent server does not delay each subagent again.
    pub async fn tools(&self, timeout: Duration) -> Result<Vec<(String, Arc<dyn Tool>)>, String> {
        tokio::select! {
            () = self.startup_ended() => {}
            () = async { self.startup_wait.lock().await.until(timeout).await } => {}
        }
        let State::Ready(client) = self.state.borrow().clone() else {
            let timed_out = format!("it did not answer within {} s", timeout.as_secs());
            let cause = self.failure().unwrap_or(timed_out);
            warn!(
                server = self.server.name,
                "continuing without an MCP server's tools"
            );
            return Err(self.log.describe_failure(&cause));
        };

        let mut tools: Vec<(String, Arc<dyn Tool>)> = Vec::new();
        for definition in client.tools() {
            if self.server.declaration.tools.contains(&definition.name) {
                let tool = RemoteTool::new(definition.clone(), client.clone(), self.log.clone());
                tools.push((tool.full_name(), Arc::new(tool)));
            }
        }
        Ok(tools)
    }

    /// Returns a warning if the server has printed something other than messages on stdout.
    pub fn stray_output_warning(&self) -> Option<String> {
        let line = self.log.first_stray_line()?;
        let name = &self.server.name;
        Some(format!(
            "the MCP server `{name}` prints lines that are not MCP messages, and they are \
             skipped: {line}"
        ))
    }

    pub fn status(&self) -> Status {
        let mut status = Status {
            name: self.server.name.clone(),
            state: "starting".to_owned(),
            is_failed: false,
            tools: Vec::new(),
            log: self.log.lines(),
        };
        if let State::Ready(client) = &*self.state.borrow() {
            status.state = "ready".to_owned();
            status.tools = client
                .tools()
                .iter()
                .map(|tool| tool.name.to_string())
                .collect();
        }
        if let Some(cause) = self.failure() {
            status.state = cause;
            status.is_failed = true;
        }
        status
    }

    /// Returns whether this connection can be used for `server`.
    pub(super) fn is_for(&self, server: &Server) -> bool {
        self.server.name == server.name
            && self.server.transport == server.transport
            && self.server.declaration.tools == server.declaration.tools
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure().is_some()
    }

    /// Stops the server, even if it is still starting.
    pub(super) async fn close(&self) {
        let stopped = State::Failed("it was stopped".to_owned());
        if let State::Ready(client) = self.state.send_replace(stopped) {
            info!(server = self.server.name, "stopping an MCP server");
            client.close().await;
        }
    }

    /// Connects, and moves the state from `Starting` to `Ready` or `Failed`.
    async fn establish(self: Arc<Self>, settings: Arc<Settings>) {
        let server = &self.server.name;
        info!(server, "starting an MCP server");
        let connected = tokio::select! {
            connected = Client::connect(&self.server, &settings, &self.log) => connected,
            // Only `close` can end the startup from outside.
            () = self.startup_ended() => return,
        };
        let state = match connected {
            Ok(client) => {
                info!(server, tools = client.tools().len(), "MCP server ready");
                State::Ready(Arc::new(client))
            }
            Err(cause) => {
                warn!(server, cause = self.log.mask(&cause), "MCP server failed");
                State::Failed(cause)
            }
        };
        self.state.send_replace(state);
    }

    /// Waits until the state is no longer `Starting`.
    async fn startup_ended(&self) {
        let mut states = self.state.subscribe();
        _ = states
            .wait_for(|state| !matches!(state, State::Starting))
            .await;
    }

    fn failure(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::Failed(cause) => Some(cause.clone()),
            State::Ready(client) if client.is_closed() => Some("it has exited".to_owned()),
            State::Ready(_) | State::Starting => None,
        }
    }
}
