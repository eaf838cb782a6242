//! The tools that a session offers its model: built-in, custom, Python's, and those of MCP servers.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::session_tools;
use super::shared::Shared;
use crate::catalog::Catalog;
use crate::definition::{Builtin, PythonTool, ToolKind};
use crate::dialect::{called_builtin, is_name_of_mcp_tool, rename_arguments, same_key};
use crate::plan::{Plan, PythonModule, Section};
use crate::protocol::ToolSpec;
use crate::run::Services;
use crate::sync::Locked;
use crate::text::wrap_in_tag;
use crate::tool::{self, Tool, mcp};

#[derive(Clone, Default)]
pub struct Toolbox {
    tools: Vec<OfferedTool>,
    /// What MCP servers say about the use of their tools, for the system prompt.
    instructions: Vec<Section>,
}

#[derive(Clone)]
pub struct OfferedTool {
    /// The name that rules match. The model may know the tool by another, which is in `spec`.
    pub name: String,
    pub kind: ToolKind,
    pub spec: ToolSpec,
    pub implementation: Implementation,
}

#[derive(Clone)]
pub enum Implementation {
    /// One of the built-in tools that need a session.
    Session(Builtin),
    Builtin(Arc<dyn Tool>),
    /// A custom or an MCP tool, which may do anything, whatever its kind.
    External(Arc<dyn Tool>),
    /// A tool of the Python module with this name, which may do anything too.
    Python(String),
}

/// A toolbox that is made on first use, since that starts the session's MCP servers and Python.
#[derive(Default)]
pub struct LazyToolbox(Mutex<Option<Arc<Sources>>>);

/// A toolbox, with what it was made from.
struct Sources {
    without_servers: Toolbox,
    /// Each server with its last offer. One that has exited keeps it, so that a call restarts it.
    servers: Vec<(Arc<mcp::Connection>, mcp::Offer)>,
    toolbox: Arc<Toolbox>,
}

impl Toolbox {
    /// The tools of a plan, apart from those of its MCP servers and Python modules. This starts nothing.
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

    /// Finds the tool that a caller means, also by its name in a dialect or in another letter case.
    pub fn resolve(&self, name: &str) -> Option<&OfferedTool> {
        if let Some(tool) = self.find(name) {
            return Some(tool);
        }
        let mut similar = self.tools.iter().filter(|tool| {
            same_key(&tool.spec.name, name) || is_name_of_mcp_tool(name, &tool.name)
        });
        match (similar.next(), similar.next()) {
            (Some(tool), None) => Some(tool),
            (Some(_), Some(_)) => None,
            (None, _) => self.find(called_builtin(name)?.name()),
        }
    }

    pub fn instructions(&self) -> &[Section] {
        &self.instructions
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

    /// Adds a Python module's tools, in place of the built-in ones if it overrides their module.
    ///
    /// Returns the names that other tools have taken.
    pub fn add_python(
        &mut self,
        module: &PythonModule,
        tools: &[PythonTool],
        plan: &Plan,
    ) -> Vec<String> {
        self.tools.retain(|offered| {
            let is_python = matches!(offered.implementation, Implementation::Python(_));
            is_python || !offered.name.parse().is_ok_and(|tool| module.replaces(tool))
        });
        let mut taken = Vec::new();
        for tool in tools {
            let Some(kind) = module.offered_kind(tool, &plan.policy.tools) else {
                continue;
            };
            if self.find(&tool.name).is_some() {
                taken.push(tool.name.clone());
                continue;
            }
            self.tools.push(OfferedTool {
                name: tool.name.clone(),
                kind,
                spec: ToolSpec {
                    name: tool.name.clone(),
                    description: tool.description.clone(),
                    parameters: tool::portable_schema(&tool.parameters),
                },
                implementation: Implementation::Python(module.name().to_owned()),
            });
        }
        taken
    }

    /// Mounts a session's Python modules, and adds their tools. Returns `None` if it is cancelled.
    async fn mount_python(
        &mut self,
        services: &Services,
        cancel: &CancellationToken,
    ) -> Option<()> {
        let plan = services.plan.get();
        for mounted in services.python.mounted(cancel).await? {
            for name in self.add_python(&mounted.module, &mounted.tools, &plan) {
                services.log.warn_once(format!(
                    "the tool {name} of `{}` is left out, since another tool has that name",
                    mounted.module.name()
                ));
            }
        }
        let mut names = Vec::new();
        for tool in &self.tools {
            if matches!(tool.implementation, Implementation::Python(_)) {
                names.push(tool.name.clone());
            }
        }
        services.policy.set_python_tools(names);
        Some(())
    }

    /// Adds those of a server's tools that the plan allows and, if there are any, its instructions.
    fn add_server(&mut self, name: &str, offer: &mcp::Offer, plan: &Plan) {
        let count = self.tools.len();
        for tool in &offer.tools {
            self.add_external(tool.full_name(), Arc::new(tool.clone()), plan);
        }
        if let Some(text) = &offer.instructions
            && self.tools.len() > count
        {
            self.instructions.push(Section {
                origin: format!("the MCP server {name}"),
                text: wrap_in_tag("mcp_instructions", Some(("server", name)), text),
            });
        }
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

    /// Puts arguments in the tool's own names and types. `called_as` is the name that the call used.
    pub fn adapt_arguments(&self, called_as: &str, arguments: &mut Value) {
        // A Python tool that has a built-in's name may take more arguments than its schema says.
        let is_python = matches!(self.implementation, Implementation::Python(_));
        if (!is_python || called_as != self.spec.name)
            && let Ok(builtin) = self.name.parse()
        {
            rename_arguments(builtin, arguments, &self.spec.parameters);
        }
        tool::coerce_arguments(arguments, &self.spec.parameters);
    }

    /// Tells the model of the arguments that a built-in tool does not have, and so has not used.
    pub fn note_on_ignored(&self, arguments: &Value) -> Option<String> {
        /// Hosts have these for showing a call to the user. They do not change what it does.
        const COMMENTS: &[&str] = &["description", "explanation", "justification"];
        if !matches!(self.implementation, Implementation::Builtin(_)) {
            return None;
        }
        let known = self.spec.parameters["properties"].as_object()?;
        let mut ignored = Vec::new();
        for (name, value) in arguments.as_object()? {
            if !(known.contains_key(name) || value.is_null() || COMMENTS.contains(&name.as_str())) {
                ignored.push(name.as_str());
            }
        }
        if ignored.is_empty() {
            return None;
        }
        let known: Vec<_> = known.keys().map(String::as_str).collect();
        Some(format!(
            "Ignored arguments: {}. `{}` takes only: {}.",
            ignored.join(", "),
            self.name,
            known.join(", ")
        ))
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
        matches!(
            self.implementation,
            Implementation::Session(_) | Implementation::Builtin(_)
        ) && matches!(self.kind, ToolKind::Read | ToolKind::Delegate)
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
        if let Some(sources) = &*self.0.locked() {
            return sources.toolbox.clone();
        }
        let plan = services.plan.get();
        let catalog = services.run.library().current();
        let mut toolbox = Toolbox::without_servers(&plan, &catalog, &shared.added_tools);
        if !services.python.is_empty() && toolbox.mount_python(services, cancel).await.is_none() {
            return Arc::new(toolbox);
        }
        let mut servers = Vec::new();
        if !plan.servers.is_empty() {
            let starting = start_servers(services, &shared.mcp);
            match cancel.run_until_cancelled(starting).await {
                Some(started) => servers = started,
                None => return Arc::new(toolbox),
            }
        }
        let sources = Sources::new(toolbox, servers, &plan);
        self.0.locked().get_or_insert(sources).toolbox.clone()
    }

    /// Makes the toolbox again if a server now offers something else.
    pub async fn refresh(&self, plan: &Plan) {
        let Some(sources) = self.0.locked().clone() else {
            return;
        };
        let mut servers = sources.servers.clone();
        let updates = servers.iter_mut().map(|(connection, offer)| async move {
            match connection.current_offer().await {
                Some(current) if current != *offer => {
                    *offer = current;
                    true
                }
                _ => false,
            }
        });
        if join_all(updates).await.contains(&true) {
            *self.0.locked() = Some(Sources::new(sources.without_servers.clone(), servers, plan));
        }
    }
}

impl Sources {
    fn new(
        without_servers: Toolbox,
        servers: Vec<(Arc<mcp::Connection>, mcp::Offer)>,
        plan: &Plan,
    ) -> Arc<Self> {
        let mut toolbox = without_servers.clone();
        for (connection, offer) in &servers {
            toolbox.add_server(&connection.server.name, offer, plan);
        }
        Arc::new(Self {
            without_servers,
            servers,
            toolbox: Arc::new(toolbox),
        })
    }
}

/// Starts a session's MCP servers side by side. One that has failed or is late offers nothing.
async fn start_servers(
    services: &Services,
    hub: &mcp::ConnectionPool,
) -> Vec<(Arc<mcp::Connection>, mcp::Offer)> {
    let log = &services.log;
    log.waiting("starting MCP servers", None);
    let settings = services.plan.catalog().settings.clone();
    let mut connections = Vec::new();
    for server in &services.plan.get().servers {
        connections.push(hub.connect(server, &settings));
    }

    let offers = connections
        .iter()
        .map(|connection| connection.wait_for_offer(mcp::STARTUP_WAIT));
    let offers = join_all(offers).await;
    let mut servers = Vec::new();
    for (connection, offer) in connections.into_iter().zip(offers) {
        if let Err(failure) = &offer {
            log.warn_once(failure.clone());
        }
        if let Some(warning) = connection.stray_output_warning() {
            log.warn_once(warning);
        }
        servers.push((connection, offer.unwrap_or_default()));
    }
    log.working();
    servers
}
