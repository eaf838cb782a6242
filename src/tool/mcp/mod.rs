//! The MCP client: servers, started on first need and shared by all sessions, and their tools.

mod call;
mod connect;
mod form;
mod posting;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use call::{Caller, Remote};
use connect::Link;
use tokio::sync::watch;

use super::Tool;
use crate::plan::Server;
use crate::settings::Settings;
use crate::sync::Locked;
use crate::text::{one_line, short_digest};
use crate::timer::Stopwatch;

/// How long a session's first model call waits for its servers.
pub const START_WAIT: Duration = Duration::from_secs(10);
const LOG_LINES: usize = 40;
const STRAY: &str = "not protocol, on stdout: ";

#[derive(Default)]
pub struct Hub(Mutex<Vec<Arc<Connection>>>);

pub struct Connection {
    pub server: Server,
    /// How long sessions have waited for it to start, all together.
    waited: tokio::sync::Mutex<Stopwatch>,
    state: watch::Sender<State>,
    /// Its stderr, and what it printed that was not protocol.
    log: Mutex<VecDeque<String>>,
    /// The calls that are under way. A server's question names none, and goes to the latest.
    callers: Mutex<Vec<Arc<Caller>>>,
}

#[derive(Clone)]
enum State {
    Starting,
    Ready(Arc<Link>),
    Failed(String),
}

pub struct Status {
    pub name: String,
    pub state: String,
    pub is_failed: bool,
    pub tools: Vec<String>,
    pub log: Vec<String>,
}

impl Hub {
    /// Starts the server unless it runs. One that has failed is tried again.
    pub fn connect(&self, server: &Server, settings: &Arc<Settings>) -> Arc<Connection> {
        let mut connections = self.0.locked();
        let is_same = |known: &Connection| {
            known.server.name == server.name
                && known.server.transport == server.transport
                && known.server.shown.tools == server.shown.tools
        };
        connections.retain(|known| !is_same(known) || known.failure().is_none());
        if let Some(known) = connections.iter().find(|known| is_same(known)) {
            return known.clone();
        }
        let connection = Arc::new(Connection {
            server: server.clone(),
            waited: tokio::sync::Mutex::new(Stopwatch::start()),
            state: watch::Sender::new(State::Starting),
            log: Mutex::default(),
            callers: Mutex::default(),
        });
        connections.push(connection.clone());
        let (starting, settings) = (connection.clone(), settings.clone());
        tokio::spawn(async move {
            let mut stopped = starting.state.subscribe();
            let link = tokio::select! {
                link = connect::connect(&starting, &settings) => link,
                () = async { _ = stopped.wait_for(|state| !matches!(state, State::Starting)).await } => return,
            };
            starting
                .state
                .send_replace(link.map_or_else(State::Failed, |link| State::Ready(Arc::new(link))));
        });
        connection
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.0
            .locked()
            .iter()
            .map(|connection| connection.status())
            .collect()
    }

    /// Closes each server's input, gives it a moment to leave, and ends what is left.
    pub async fn close(&self) {
        let connections = std::mem::take(&mut *self.0.locked());
        let links = connections.iter().filter_map(|connection| {
            match connection
                .state
                .send_replace(State::Failed("it was stopped".to_owned()))
            {
                State::Ready(link) => Some(async move { link.close().await }),
                _ => None,
            }
        });
        futures_util::future::join_all(links).await;
    }
}

impl Connection {
    /// Its tools once it has started, or why there are none. `patience` counts from its start, so that a silent
    /// server does not hold up every child anew.
    pub async fn tools(
        self: &Arc<Self>,
        patience: Duration,
    ) -> Result<Vec<(String, Arc<dyn Tool>)>, String> {
        let mut state = self.state.subscribe();
        tokio::select! {
            () = async { _ = state.wait_for(|state| !matches!(state, State::Starting)).await } => {}
            () = async { self.waited.lock().await.until(patience).await } => {}
        }
        let State::Ready(link) = self.state.borrow().clone() else {
            return Err(self.explain(
                &self.failure().unwrap_or_else(|| {
                    format!("it did not answer within {} s", patience.as_secs())
                }),
            ));
        };
        let tool = |tool: &rmcp::model::Tool| {
            let name = format!("mcp__{}__{}", self.server.name, tool.name);
            (
                name.clone(),
                Arc::new(Remote {
                    alias: alias(&name),
                    tool: tool.clone(),
                    connection: self.clone(),
                    link: link.clone(),
                }) as Arc<dyn Tool>,
            )
        };
        let is_offered = |tool: &&rmcp::model::Tool| self.server.shown.tools.contains(&tool.name);
        Ok(link.tools.iter().filter(is_offered).map(tool).collect())
    }

    /// A warning, if it prints lines that are not protocol where only protocol belongs.
    pub fn noise(&self) -> Option<String> {
        let line = self
            .log
            .locked()
            .iter()
            .find_map(|line| line.strip_prefix(STRAY).map(str::to_owned))?;
        Some(format!(
            "the MCP server `{}` prints other lines than protocol, which are skipped: {line}",
            self.server.name
        ))
    }

    pub fn status(&self) -> Status {
        let (state, tools) = match &*self.state.borrow() {
            State::Ready(link) => (
                "ready",
                link.tools
                    .iter()
                    .map(|tool| tool.name.to_string())
                    .collect(),
            ),
            _ => ("starting", Vec::new()),
        };
        let failure = self.failure();
        Status {
            name: self.server.name.clone(),
            is_failed: failure.is_some(),
            state: failure.unwrap_or(state.to_owned()),
            tools,
            log: self.log.locked().iter().cloned().collect(),
        }
    }

    fn failure(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::Failed(cause) => Some(cause.clone()),
            State::Ready(link) if link.service.is_transport_closed() => {
                Some("it has ended".to_owned())
            }
            _ => None,
        }
    }

    fn explain(&self, cause: &str) -> String {
        let log = self.log.locked();
        let last = log
            .iter()
            .skip(log.len().saturating_sub(8))
            .map(|line| format!("\n  {line}"));
        format!(
            "the MCP server `{}` failed: {}{}",
            self.server.name,
            self.mask(cause),
            last.collect::<String>()
        )
    }

    fn note(&self, line: &str) {
        let mut log = self.log.locked();
        log.push_back(one_line(&self.mask(line), 300));
        if log.len() > LOG_LINES {
            log.pop_front();
        }
    }

    /// Puts `${VAR}` back where its value appears.
    fn mask(&self, text: &str) -> String {
        let (mut real, mut shown) = (Vec::new(), Vec::new());
        for (transport, parts) in [
            (&self.server.transport, &mut real),
            (&self.server.shown.transport, &mut shown),
        ] {
            transport.map_text(|part| {
                parts.push(part.trim_start_matches("Bearer ").to_owned());
                String::new()
            });
        }
        real.iter()
            .zip(&shown)
            .filter(|(real, shown)| real != shown && real.len() > 3)
            .fold(text.to_owned(), |text, (real, shown)| {
                text.replace(real, shown)
            })
    }
}

/// A name that every provider accepts: the name itself if it can be, else its start with a digest of the whole.
fn alias(name: &str) -> String {
    let plain = name.replace(
        |c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-',
        "_",
    );
    if plain == name && name.len() <= 64 {
        plain
    } else {
        format!(
            "{}_{}",
            &plain[..plain.len().min(55)],
            &short_digest(name)[..8]
        )
    }
}
