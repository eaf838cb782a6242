//! Definitions, diagnostics and plans as JSON.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::catalog::{Catalog, Health, Listing};
use crate::definition::{
    Builtin, Code, Diagnostic, Dialect, Kind, Module, Severity, Source, ToolName, ToolSet,
};
use crate::plan::Plan;

/// A definition, as `list`, `show` and `check` print it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EntryJson<'a> {
    name: &'a str,
    description: &'a str,
    kind: Kind,
    dialect: Dialect,
    source: Source,
    path: Cow<'a, str>,
    status: Health,
    shadowed_by: Option<Cow<'a, str>>,
    tools: Option<Vec<String>>,
}

/// A diagnostic, as `check` prints it.
#[derive(Serialize)]
pub struct DiagnosticJson<'a> {
    path: Cow<'a, str>,
    line: u32,
    column: u32,
    severity: Severity,
    code: Code,
    message: &'a str,
    hint: &'a str,
    fixable: bool,
}

/// An agent's merged configuration, as `show` prints it.
#[derive(Serialize)]
pub struct PlanJson<'a> {
    providers: Vec<ModuleJson<'a>>,
    tools: Vec<ModuleJson<'a>>,
    hooks: Vec<ModuleJson<'a>>,
    session: SessionJson<'a>,
    /// The agents to which it may delegate.
    agents: Vec<&'a str>,
}

#[derive(Serialize)]
struct SessionJson<'a> {
    orchestrator: ModuleJson<'a>,
    context: ModuleJson<'a>,
}

#[derive(Serialize)]
struct ModuleJson<'a> {
    module: &'a str,
    source: Option<&'a str>,
    /// Values that came from an environment variable are masked.
    config: Map<String, Value>,
}

impl<'a> EntryJson<'a> {
    /// The status is worked out from the listing's diagnostics, which must include the linter's.
    pub fn new(listing: &'a Listing, catalog: &Catalog) -> Self {
        let shadowed_by = listing.shadowed_by.as_ref();
        Self {
            name: &listing.name,
            description: &listing.description,
            kind: listing.kind,
            dialect: listing.dialect,
            source: listing.source,
            path: listing.origin.path.to_string_lossy(),
            status: Health::of(&listing.diagnostics),
            shadowed_by: shadowed_by.map(|path| path.to_string_lossy()),
            tools: declared_tools(listing, catalog),
        }
    }
}

impl<'a> DiagnosticJson<'a> {
    pub fn new(diagnostic: &'a Diagnostic) -> Self {
        Self {
            path: diagnostic.path.to_string_lossy(),
            line: diagnostic.line,
            column: diagnostic.column,
            severity: diagnostic.severity(),
            code: diagnostic.code,
            message: &diagnostic.message,
            hint: &diagnostic.hint,
            fixable: diagnostic.fix.is_some(),
        }
    }
}

impl<'a> PlanJson<'a> {
    pub fn new(plan: &'a Plan, catalog: &'a Catalog) -> Self {
        let roster = plan.roster(catalog);
        Self {
            providers: plan.providers.iter().map(ModuleJson::new).collect(),
            tools: plan.tool_modules.iter().map(ModuleJson::new).collect(),
            hooks: plan.hook_modules.iter().map(ModuleJson::new).collect(),
            session: SessionJson {
                orchestrator: ModuleJson::new(&plan.orchestrator),
                context: ModuleJson::new(&plan.context),
            },
            agents: roster.iter().map(|entry| entry.name.as_str()).collect(),
        }
    }
}

impl<'a> ModuleJson<'a> {
    fn new(module: &'a Module) -> Self {
        let mut config = Map::new();
        for (key, setting) in &module.config {
            config.insert(key.clone(), setting.shown(key));
        }
        Self {
            module: &module.id,
            source: module.source.as_ref().map(|source| source.value.as_str()),
            config,
        }
    }
}

/// Returns the tools that the definition's own file allows, or `None` if it sets no limit.
pub fn declared_tools(listing: &Listing, catalog: &Catalog) -> Option<Vec<String>> {
    let tools = match listing.kind {
        Kind::Agent => catalog.agents.entry_for(listing)?.parsed().usable_tools()?,
        Kind::Prompt => {
            let prompt = catalog.prompts.entry_for(listing)?.parsed();
            prompt.overlay.declared_tools()?
        }
        Kind::Profile | Kind::Bundle => {
            let profile = catalog.profiles.entry_for(listing)?.parsed();
            profile.agent.declared_tools()?
        }
        Kind::Skill => {
            let skill = catalog.skills.entry_for(listing)?.parsed();
            ToolSet {
                included: skill.allowed_tools.clone()?,
                excluded: Vec::new(),
            }
        }
        Kind::Instructions | Kind::Plugin => return None,
    };
    // "All tools" does not include `check`, so a file that adds it has a list worth showing.
    let is_default = tools.included.contains(&ToolName::All)
        && tools.excluded.is_empty()
        && !tools.has(Builtin::Check);
    if is_default {
        return None;
    }
    Some(tools.names())
}
