//! The handlers for an MCP client's requests.

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, GetPromptRequestParams, GetPromptResponse,
    Implementation, ListPromptsResult, ListToolsResult, PaginatedRequestParams, ServerConfig,
    SubscriptionFilter,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::watch;

use super::delegation::{Arguments, Delegation, Runner};
use super::parked::ParkedRuns;
use super::{call, from_json, prompts, tools};
use crate::catalog::Library;
use crate::error::{Error, Result};

type Context = RequestContext<RoleServer>;

pub struct Server {
    library: Arc<Library>,
    /// The agents that `--agents` names. With none, all that a model may call are offered.
    selected_agents: Vec<String>,
    runner: Arc<Runner>,
    parked: ParkedRuns,
    /// Changes each time that the catalog is reloaded.
    reloads: watch::Receiver<()>,
}

impl Server {
    pub fn new(
        library: Arc<Library>,
        selected_agents: Vec<String>,
        runner: Arc<Runner>,
        reloads: watch::Receiver<()>,
    ) -> Self {
        Self {
            library,
            selected_agents,
            runner,
            parked: ParkedRuns::default(),
            reloads,
        }
    }

    /// Starts the agent that a tool call names.
    fn start(&self, params: CallToolRequestParams, context: &Context) -> Result<Delegation> {
        let arguments = json!(params.arguments.unwrap_or_default());
        let arguments: Arguments = serde_json::from_value(arguments)
            .map_err(|error| Error::new(format!("bad arguments: {error}")))?;
        let catalog = self.library.reload();
        let offered = tools::offered(&catalog, &self.selected_agents);
        let Some(tool) = offered.iter().find(|tool| tool.name == params.name) else {
            return Err(Error::new(format!("there is no tool `{}`", params.name)));
        };
        let capabilities = context.client_capabilities();
        let can_elicit = capabilities.is_some_and(|client| client.elicitation.is_some());
        self.runner.start(tool.agent, arguments, can_elicit)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            json!({"tools": {"listChanged": true}, "prompts": {"listChanged": true}});
        ServerConfig::new(from_json(capabilities).unwrap_or_default())
            .with_server_info(Implementation::new("greenroom", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        tools::list(&self.library.current(), &self.selected_agents)
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let delegation = match &params.request_state {
            Some(key) => self.parked.resume(key, &json!(params.input_responses)),
            None => self.start(params, &context),
        };
        match delegation {
            Ok(delegation) => call::follow(delegation, &context, &self.parked).await,
            Err(error) => call::error_response(&error),
        }
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        prompts::list(&self.library.current())
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        _: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        prompts::get(&params, &self.library.current())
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
                Ok(()) = reloads.changed() => {
                    _ = context.sink().notify_tool_list_changed().await;
                    _ = context.sink().notify_prompt_list_changed().await;
                }
                () = context.cancelled() => return Ok(()),
            }
        }
    }
}
