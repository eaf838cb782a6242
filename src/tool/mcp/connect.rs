//! Reaching a server over stdio or HTTP, in either generation of the protocol.

use std::sync::{Arc, Weak};
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    ClientConfig, ElicitRequestParams, ElicitResult, PaginatedRequestParams,
    ProgressNotificationParam, ProgressToken, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, RoleClient};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;

use super::posting::Posting;
use super::{Caller, Connection, STRAY};
use crate::definition::McpTransport;
use crate::process::{Job, Running};
use crate::provider::http;
use crate::settings::Settings;
use crate::sync::Locked;

/// A server that is downloaded on first use may be too late for one session and in time for the next.
const START_DEADLINE: Duration = Duration::from_secs(120);
const LONGEST_MESSAGE: u64 = 32 << 20;
const MOST_PAGES: usize = 1_000;

pub struct Link {
    pub service: RunningService<RoleClient, Handler>,
    pub tools: Vec<rmcp::model::Tool>,
    process: Mutex<Option<Running>>,
}

pub struct Handler(Weak<Connection>);

/// Many classic servers leave a method that they do not know unanswered, and asking them which generation they are
/// would take all the time that a session waits. So the classic handshake is tried first; a newer server refuses it at once.
pub async fn connect(connection: &Arc<Connection>, settings: &Settings) -> Result<Link, String> {
    let both = async {
        let mut link = match open(connection, settings, ClientLifecycleMode::Initialize).await {
            Err((_, true)) => {
                open(
                    connection,
                    settings,
                    ClientLifecycleMode::Discover {
                        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                    },
                )
                .await
            }
            other => other,
        };
        if let Ok(link) = &mut link {
            link.list_tools().await?;
        }
        link.map_err(|(cause, _)| cause)
    };
    let link = crate::timer::timeout(START_DEADLINE, both)
        .await
        .unwrap_or_else(|_| Err("it never answered".to_owned()));
    if link.is_err() {
        // Its last words are still in the pipe.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    link
}

/// An error says whether the server was there to refuse.
async fn open(
    connection: &Arc<Connection>,
    settings: &Settings,
    mode: ClientLifecycleMode,
) -> Result<Link, (String, bool)> {
    let handler = Handler(Arc::downgrade(connection));
    let fatal = |error: &dyn std::fmt::Display| (error.to_string(), false);
    let (service, process) = match &connection.server.transport {
        McpTransport::Stdio {
            command,
            args,
            env,
            cwd,
        } => {
            let cwd = settings
                .env
                .path(cwd.as_deref().unwrap_or("."), &settings.env.project);
            if !cwd.is_dir() {
                return Err(fatal(&format!(
                    "its `cwd`, {}, is not a folder",
                    cwd.display()
                )));
            }
            let variables = settings
                .child_variables()
                .into_iter()
                .chain(env.clone())
                .collect();
            let mut running = Job::new(std::iter::once(command).chain(args), &cwd, variables)
                .start()
                .map_err(|error| fatal(&error))?;
            let child = &mut running.child;
            let (Some(stdin), Some(stdout), Some(stderr)) =
                (child.stdin.take(), child.stdout.take(), child.stderr.take())
            else {
                return Err(fatal(&"it has no pipes"));
            };
            let (messages, filtered) = tokio::io::duplex(64 << 10);
            tokio::spawn(pump(stdout, Some(messages), Arc::downgrade(connection)));
            tokio::spawn(pump(stderr, None, Arc::downgrade(connection)));
            (
                handler.serve_with_lifecycle((filtered, stdin), mode).await,
                Some(running),
            )
        }
        McpTransport::Http { url, headers } => {
            let header = |(name, value): (&String, &String)| {
                Some((
                    HeaderName::try_from(name).ok()?,
                    HeaderValue::try_from(value).ok()?,
                ))
            };
            let headers = headers
                .iter()
                .map(header)
                .collect::<Option<_>>()
                .ok_or_else(|| fatal(&"a header has characters that HTTP does not allow"))?;
            let config =
                StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
            (
                handler
                    .serve_with_lifecycle(
                        StreamableHttpClientTransport::with_client(
                            Posting(http::client(url).map_err(|error| fatal(&error))?),
                            config,
                        ),
                        mode,
                    )
                    .await,
                None,
            )
        }
    };
    let refused = |error: &ClientInitializeError| {
        process.is_none() || matches!(error, ClientInitializeError::JsonRpcError(_))
    };
    let service = service.map_err(|error| (http::describe(&error), refused(&error)))?;
    Ok(Link {
        service,
        tools: Vec::new(),
        process: Mutex::new(process),
    })
}

/// Passes on the lines that are protocol, and logs the others.
async fn pump(
    from: impl AsyncRead + Unpin,
    mut messages: Option<tokio::io::DuplexStream>,
    connection: Weak<Connection>,
) {
    let mut from = BufReader::new(from);
    let longest = if messages.is_some() {
        LONGEST_MESSAGE
    } else {
        4_000
    };
    loop {
        let mut line = Vec::new();
        let (Ok(1..), Some(connection)) = (
            (&mut from).take(longest).read_until(b'\n', &mut line).await,
            connection.upgrade(),
        ) else {
            return;
        };
        match &mut messages {
            Some(_) if line.len() as u64 == longest => {
                return connection.note("a message is larger than 32 MiB");
            }
            Some(messages)
                if line.trim_ascii_start().starts_with(b"{")
                    && line.windows(7).any(|word| word == b"jsonrpc") =>
            {
                if messages.write_all(&line).await.is_err() {
                    return;
                }
            }
            _ if line.trim_ascii().is_empty() => {}
            Some(_) => connection.note(&format!("{STRAY}{}", String::from_utf8_lossy(&line))),
            None => connection.note(&String::from_utf8_lossy(&line)),
        }
    }
}

impl Link {
    async fn list_tools(&mut self) -> Result<(), String> {
        let mut cursor = None;
        for _ in 0..MOST_PAGES {
            let page = self
                .service
                .list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)))
                .await
                .map_err(|error| format!("it lists no tools: {error}"))?;
            self.tools.extend(page.tools);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(());
            }
        }
        Err(format!(
            "its list of tools has more than {MOST_PAGES} pages"
        ))
    }

    pub async fn close(&self) {
        self.service.cancellation_token().cancel();
        if let Some(mut running) = self.process.lock().await.take() {
            let moment = Duration::from_millis(300);
            if tokio::time::timeout(moment, running.child.wait())
                .await
                .is_err()
            {
                running.ask_to_end();
                _ = tokio::time::timeout(moment, running.child.wait()).await;
            }
        }
    }
}

impl Handler {
    /// The server's name, and the call with this token or else the latest.
    fn caller(&self, token: Option<&ProgressToken>) -> Option<(String, Arc<Caller>)> {
        let connection = self.0.upgrade()?;
        let callers = connection.callers.locked();
        let fits = |caller: &&Arc<Caller>| {
            token
                .zip(caller.token.locked().as_ref())
                .is_none_or(|(one, other)| one == other)
        };
        Some((
            connection.server.name.clone(),
            callers.iter().rfind(fits)?.clone(),
        ))
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({"elicitation": {"form": {}, "url": {}}}))
            .unwrap_or_default();
        ClientConfig::new(
            capabilities,
            rmcp::model::Implementation::new("greenroom", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let answer = match self.caller(None) {
            Some((server, caller)) => {
                caller.questions.send_modify(|open| *open += 1);
                let answer =
                    super::form::elicit(&server, &json!(request), &caller.context.ask).await;
                caller.questions.send_modify(|open| *open -= 1);
                answer
            }
            None => json!({"action": "cancel"}),
        };
        serde_json::from_value(answer)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn on_progress(
        &self,
        progress: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        if let Some((_, caller)) = self.caller(Some(&progress.progress_token)) {
            caller.questions.send_modify(|_| {});
            let total = progress
                .total
                .map(|total| format!(" of {total}"))
                .unwrap_or_default();
            (caller.context.live_output)(&format!(
                "{}{total} {}\n",
                progress.progress,
                progress.message.unwrap_or_default()
            ));
        }
    }
}
