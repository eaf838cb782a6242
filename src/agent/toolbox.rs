//! The tools that a session offers its model: built-in, custom, and those of MCP servers.

use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::session_tools;
use super::shared::Shared;
use crate::catalog::Catalog;
use crate::definition::{Builtin, ToolKind};
use crate::plan::Plan;
use crate::protocol::ToolSpec;
use crate::run::Services;
use crate::tool::{self, Tool, mcp};

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<OfferedTool>,
}

pub struct OfferedTool {
    /// The name that rules match. The model may know the tool by another, which is in `spec`.
    pub name: String,
    pub kind: ToolKind,
    pub spec: ToolSpec,
    pub implementation: Implementation,
}

pub enum Implementation {
    /// One of the built-in tools that need a session.
    Session(Builtin),
    Builtin(Arc<dyn Tool>),
    /// A custom or an MCP tool, which may do anything, whatever its kind.
    External(Arc<dyn Tool>),
}

/// A toolbox that is made on first use, since that starts the session's MCP servers.
#[derive(Default)]
pub struct LazyToolbox(OnceLock<Arc<Toolbox>>);

impl Toolbox {
    /// The tools of a plan, apart from those of its MCP servers. This starts nothing.
    pub fn without_servers(plan: &Plan, catalog: &Catalog, added: &[Arc<dyn Tool>]) -> Self {
        let mut toolbox = Self::default();
        for builtin in plan.policy.tools.builtins() {
            if let Some(tool) = OfferedTool::builtin(builtin, plan, catalog) {
                toolbox.tools.push(tool);
            }
        }
        for tool in added {
            toolbox.add_external(tool.spec().name, tool.clone(), plan);
        }
        for custom in &plan.custom_tools {
            let tool = Arc::new(tool::CommandTool(custom.clone()));
            toolbox.add_external(tool.spec().name, tool, plan);
        }
        toolbox
    }

    /// Finds a tool by either of its names.
    pub fn find(&self, name: &str) -> Option<&OfferedTool> {
        self.tools
            .iter()
            .find(|tool| tool.spec.name == name || tool.name == name)
    }

    /// The names by which the model knows the tools.
    pub fn names(&self) -> Vec<&str> {
        self.tools
            .iter()
            .map(|tool| tool.spec.name.as_str())
            .collect()
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.tools.iter().map(|tool| tool.spec.clone()).collect()
    }

    /// Adds a tool if the plan allows it and its name is free.
    fn add_external(&mut self, name: String, tool: Arc<dyn Tool>, plan: &Plan) {
        let mut spec = tool.spec();
        if !plan.policy.tools.contains(&name) || self.find(&spec.name).is_some() {
            return;
        }
        spec.parameters = tool::portable_schema(&spec.parameters);
        self.tools.push(OfferedTool {
            name,
            kind: tool.kind(),
            spec,
            implementation: Implementation::External(tool),
        });
    }
}

impl OfferedTool {
    /// Returns `None` for `web_search` if no search engine is set up.
    pub fn builtin(builtin: Builtin, plan: &Plan, catalog: &Catalog) -> Option<Self> {
        let (spec, implementation) =
            match tool::builtin(builtin, catalog.settings.web_search.as_ref()) {
                Some(tool) => (tool.spec(), Implementation::Builtin(tool)),
                None => (
                    session_tools::spec(builtin, plan, catalog)?,
                    Implementation::Session(builtin),
                ),
            };
        Some(Self {
            name: spec.name.clone(),
            kind: builtin.kind(),
            spec,
            implementation,
        })
    }

    /// Whether a call to this tool names an agent or a skill.
    pub fn uses_definitions(&self) -> bool {
        matches!(
            self.implementation,
            Implementation::Session(Builtin::Task | Builtin::LoadSkill)
        )
    }

    /// Whether a call to this tool may run at the same time as other such calls.
    pub fn can_overlap(&self) -> bool {
        !matches!(self.implementation, Implementation::External(_))
            && matches!(self.kind, ToolKind::Read | ToolKind::Delegate)
    }
}

impl LazyToolbox {
    /// Returns the toolbox. If starting the servers is cancelled, they are missing just this once.
    pub async fn get(
        &self,
        services: &Services,
        shared: &Shared,
        cancel: &CancellationToken,
    ) -> Arc<Toolbox> {
        if let Some(toolbox) = self.0.get() {
            return toolbox.clone();
        }
        let plan = services.plan.get();
        let catalog = services.run.library().current();
        let mut toolbox = Toolbox::without_servers(&plan, &catalog, &shared.added_tools);
        if !plan.servers.is_empty() {
            let Some(tools) = cancel
                .run_until_cancelled(server_tools(services, &shared.mcp))
                .await
            else {
                return Arc::new(toolbox);
            };
            for (name, tool) in tools {
                toolbox.add_external(name, tool, &plan);
            }
        }
        self.0.get_or_init(|| Arc::new(toolbox)).clone()
    }
}

/// Starts a session's MCP servers side by side, and returns their tools with their full names.
async fn server_tools(
    services: &Services,
    hub: &mcp::ConnectionPool,
) -> Vec<(String, Arc<dyn Tool>)> {
    let log = &services.log;
    log.waiting("starting MCP servers", None);
    let settings = services.plan.catalog().settings.clone();
    let mut connections = Vec::new();
    for server in &services.plan.get().servers {
        connections.push(hub.connect(server, &settings));
    }

    let mut tools = Vec::new();
    let listings = connections
        .iter()
        .map(|connection| connection.tools(mcp::STARTUP_WAIT));
    for listing in join_all(listings).await {
        match listing {
            Ok(listed) => tools.extend(listed),
            Err(failure) => log.warn_once(failure),
        }
    }
    for connection in &connections {
        if let Some(warning) = connection.stray_output_warning() {
            log.warn_once(warning);
        }
    }
    log.working();
    tools
}
