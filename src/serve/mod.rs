//! `greenroom mcp`: agents as MCP tools and skills as prompts, on stdio. Nothing but protocol goes to stdout.

mod call;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::model::*;
use rmcp::service::{RequestContext, SubscriptionContext, serve_directly};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::catalog::{Catalog, Entry, Library, Watcher};
use crate::definition::Agent;
use crate::error::{Error, Result};
use crate::session::{Engine, OnAsk, unrun};
use crate::text::{one_line, short_digest};

struct Server {
    engine: Arc<Engine>,
    only: Vec<String>,
    on_ask: OnAsk,
    /// Runs that wait for a client to come back with an answer, by the state that it was given.
    parked: Mutex<HashMap<String, call::Parked>>,
    reloads: watch::Receiver<()>,
    closing: CancellationToken,
    runs: TaskTracker,
}

pub async fn serve(
    library: Arc<Library>,
    only: Vec<String>,
    on_ask: OnAsk,
    cancel: CancellationToken,
) -> Result<()> {
    only.iter()
        .try_for_each(|name| library.current().agents.get(name)?.ensure_valid())?;
    let (engine, runs, (reloaded, mut reloads)) = (
        Engine::new(library.clone()),
        TaskTracker::new(),
        watch::channel(()),
    );
    let _watcher = Watcher::start(library, move |_| _ = reloaded.send(()));
    let server = Server {
        engine: engine.clone(),
        only,
        on_ask,
        parked: Mutex::default(),
        reloads: reloads.clone(),
        closing: cancel.clone(),
        runs: runs.clone(),
    };
    let service = serve_directly(server, (tokio::io::stdin(), tokio::io::stdout()), None);
    let peer = service.peer().clone();
    tokio::spawn(async move {
        // A client of the newer generation makes no handshake, and asks for such news through `listen`.
        while reloads.changed().await.is_ok() {
            if peer.peer_info().is_some() {
                _ = (
                    peer.notify_tool_list_changed().await,
                    peer.notify_prompt_list_changed().await,
                );
            }
        }
    });
    let ended = cancel
        .run_until_cancelled(service.waiting())
        .await
        .transpose();
    cancel.cancel();
    runs.close();
    runs.wait().await;
    engine.hub.close().await;
    ended.map(drop).map_err(Error::new)
}

impl Server {
    /// The agents on offer, each under a name that every host accepts.
    fn offered<'c>(&self, catalog: &'c Catalog) -> Vec<(String, &'c Entry<Agent>)> {
        let named = self
            .only
            .iter()
            .filter_map(|name| catalog.agents.find(name))
            .filter(|entry| entry.ensure_valid().is_ok());
        let callable = catalog
            .agents
            .usable()
            .filter(|entry| self.only.is_empty() && !entry.parsed().manual_only);
        let mut offered: Vec<(String, &Entry<Agent>)> = Vec::new();
        for entry in named
            .chain(callable)
            .filter(|entry| !entry.parsed().disabled)
        {
            let name = format!(
                "subagent_{}",
                entry
                    .name
                    .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
            );
            let is_free = name.len() <= 64 && offered.iter().all(|(taken, _)| *taken != name);
            offered.push((
                if is_free {
                    name
                } else {
                    format!(
                        "{}-{}",
                        &name[..name.len().min(57)],
                        &short_digest(&entry.name)[..6]
                    )
                },
                entry,
            ));
        }
        offered
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            typed(json!({"tools": {"listChanged": true}, "prompts": {"listChanged": true}}))
                .unwrap_or_default();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("greenroom", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let catalog = self.engine.library.current();
        let tool = |(name, entry): (String, &Entry<Agent>)| {
            typed(
                json!({"name": name, "description": one_line(&entry.description, 2_000), "inputSchema": crate::tool::schema::<call::Delegation>()}),
            )
        };
        Ok(ListToolsResult::with_all_items(
            self.offered(&catalog)
                .into_iter()
                .map(tool)
                .collect::<Result<_, _>>()?,
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.call(request, context).await
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let catalog = self.engine.library.current();
        let prompts = catalog.skills.usable().filter(|skill| !skill.parsed().hidden).map(|skill| {
            let arguments = json!([{"name": "arguments", "description": skill.parsed().argument_hint.as_deref().unwrap_or("What the skill should work on"), "required": false}]);
            typed(json!({"name": skill.name, "description": skill.description, "arguments": arguments}))
        });
        Ok(ListPromptsResult::with_all_items(
            prompts.collect::<Result<_, _>>()?,
        ))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let catalog = self.engine.library.current();
        let arguments = request
            .arguments
            .as_ref()
            .and_then(|given| given.get("arguments")?.as_str())
            .unwrap_or_default();
        let text = catalog
            .skills
            .get(&request.name)
            .and_then(|skill| match skill.parsed().hidden {
                true => Err(Error::new(format!(
                    "the skill `{}` is for the model alone",
                    skill.name
                ))),
                false => skill
                    .ensure_valid()
                    .and_then(|()| unrun(skill, arguments, &catalog)),
            })
            .map_err(|error| ErrorData::invalid_params(error.in_full(), None))?;
        Ok(GetPromptResult::new(typed(
            json!([{"role": "user", "content": {"type": "text", "text": text}}]),
        )?)
        .into())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.supported_by(&self.get_info().capabilities))
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut reloads = self.reloads.clone();
        reloads.mark_unchanged();
        loop {
            tokio::select! {
                Ok(()) = reloads.changed() => drop((context.sink().notify_tool_list_changed().await, context.sink().notify_prompt_list_changed().await)),
                () = context.cancelled() => return Ok(()),
            }
        }
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
