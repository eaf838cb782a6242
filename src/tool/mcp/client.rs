//! Opens a protocol session with an MCP server, and lists its tools.
//!
//! The protocol has two generations: classic servers expect an `initialize` handshake, and
//! stateless ones answer a discovery request. Many classic servers never answer a method that they
//! do not know, so probing with discovery would use up all the time that a session waits. The
//! handshake is therefore tried first, and a stateless server refuses it at once.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{PaginatedRequestParams, ProtocolVersion, Tool as ToolDefinition};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::{Peer, RoleClient};
use tokio::sync::Mutex;
use tracing::debug;

use super::calls::ActiveCalls;
use super::handler::Handler;
use super::server_log::ServerLog;
use super::{http, stdio};
use crate::definition::McpTransport;
use crate::plan::Server;
use crate::process::Child;
use crate::provider::http::describe;
use crate::settings::Settings;
use crate::timer;

/// This is much longer than a session waits. A server that is downloaded on first use may be too
/// late for one session, and in time for the next.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(120);
/// How long to wait for the last output of a server that failed to start.
const LAST_OUTPUT_DELAY: Duration = Duration::from_millis(50);
const MAX_TOOL_PAGES: usize = 1_000;

/// An open protocol session with one server.
pub struct Client {
    service: RunningService<RoleClient, Handler>,
    tools: Vec<ToolDefinition>,
    calls: Arc<ActiveCalls>,
    /// The server's process, if it runs on stdio and has not been stopped.
    process: Mutex<Option<Child>>,
}

/// The reason why a session could not be opened.
enum OpenError {
    /// The server may accept the other generation of the protocol.
    Refused(String),
    Fatal(String),
}

impl Client {
    /// Starts or contacts `server`, and lists its tools.
    pub async fn connect(
        server: &Server,
        settings: &Settings,
        log: &Arc<ServerLog>,
    ) -> Result<Self, String> {
        let connecting = async {
            let mut client = Self::open_either_generation(server, settings, log).await?;
            client.tools = client.list_tools().await?;
            Ok(client)
        };
        let connected = match timer::timeout(STARTUP_TIMEOUT, connecting).await {
            Ok(connected) => connected,
            Err(timer::TimedOut) => Err("it never answered".to_owned()),
        };
        if connected.is_err() {
            tokio::time::sleep(LAST_OUTPUT_DELAY).await;
        }
        connected
    }

    /// Returns the tools that the server listed when the session was opened.
    pub fn tools(&self) -> &[ToolDefinition] {
        &self.tools
    }

    /// Returns the handle for sending requests and notifications to the server.
    pub fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub fn calls(&self) -> &ActiveCalls {
        &self.calls
    }

    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    /// Ends the session, which closes a stdio server's input, and stops the server's process.
    pub async fn close(&self) {
        self.service.cancellation_token().cancel();
        if let Some(process) = self.process.lock().await.take() {
            stdio::stop(process).await;
        }
    }

    async fn open_either_generation(
        server: &Server,
        settings: &Settings,
        log: &Arc<ServerLog>,
    ) -> Result<Self, String> {
        let mut opened = Self::open(server, settings, log, ClientLifecycleMode::Initialize).await;
        if let Err(OpenError::Refused(cause)) = &opened {
            debug!(
                server = server.name,
                cause = log.mask(cause),
                "MCP handshake refused"
            );
            let discovery = ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            };
            opened = Self::open(server, settings, log, discovery).await;
        }
        opened.map_err(|(OpenError::Refused(cause) | OpenError::Fatal(cause))| cause)
    }

    async fn open(
        server: &Server,
        settings: &Settings,
        log: &Arc<ServerLog>,
        mode: ClientLifecycleMode,
    ) -> Result<Self, OpenError> {
        let calls = Arc::new(ActiveCalls::default());
        let handler = Handler::new(server.name.clone(), calls.clone());
        let mut process = None;
        let served = match &server.transport {
            McpTransport::Stdio {
                command,
                args,
                env,
                cwd,
                ..
            } => {
                let started = stdio::job(command, args, env, cwd.as_deref(), settings)
                    .and_then(|job| stdio::start(&job, log));
                let (child, transport) = started.map_err(OpenError::Fatal)?;
                process = Some(child);
                handler.serve_with_lifecycle(transport, mode).await
            }
            McpTransport::Http { url, headers } => {
                let transport = http::transport(url, headers).map_err(OpenError::Fatal)?;
                handler.serve_with_lifecycle(transport, mode).await
            }
        };

        // Over HTTP a refusal can take the form of any error. On stdio it is a JSON-RPC error.
        let service = served.map_err(|error| {
            if process.is_none() || matches!(error, ClientInitializeError::JsonRpcError(_)) {
                OpenError::Refused(describe(&error))
            } else {
                OpenError::Fatal(describe(&error))
            }
        })?;
        Ok(Self {
            service,
            tools: Vec::new(),
            calls,
            process: Mutex::new(process),
        })
    }

    async fn list_tools(&self) -> Result<Vec<ToolDefinition>, String> {
        let mut tools = Vec::new();
        let mut cursor = None;
        for _ in 0..MAX_TOOL_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let listed = self.service.list_tools(Some(params)).await;
            let page = listed.map_err(|error| format!("cannot list its tools: {error}"))?;
            tools.extend(page.tools);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(format!(
            "its list of tools has more than {MAX_TOOL_PAGES} pages"
        ))
    }
}
