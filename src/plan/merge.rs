//! Makes a plan from the plan of its parent.
//!
//! The new plan starts as a copy of the parent's, so everything is inherited unless a step changes
//! it. At the top of every chain is a base plan that holds what the settings alone give.

use std::sync::Arc;

use super::missing_includes::MissingIncludes;
use super::roster::Filter;
use super::{
    Inherited, Plan, dialect_settings, fold, model, modules, plugins, python, roster, rules,
    sandbox, tools, trusted,
};
use crate::catalog::Catalog;
use crate::definition::{
    Agent, ContextModule, Hook, LoopModule, Module, Origin, Profile, SandboxMode, ToolSet,
    TrustKind, limits,
};
use crate::error::Result;
use crate::policy::Policy;
use crate::trust::TrustChecker;

/// Plans a profile, by merging its folded layers into the base plan.
pub fn profile(layers: &[Arc<Profile>], catalog: &Catalog) -> Result<Plan> {
    catalog.settings.ensure_valid()?;
    let mut checker = catalog.settings.trust_checker();
    let mut base = base_plan(catalog, &mut checker);
    base.inherited.missing_includes = MissingIncludes::of(layers);
    let folded = fold::fold(
        layers,
        catalog,
        &mut checker,
        &mut base.policy.untrusted_hooks,
    );
    if let Some(names) = folded.excluded_agents {
        base.filters.push(Filter::Except(names));
    }

    let mut plan = merge(&base, folded.agent, Vec::new(), catalog, checker)?;
    plan.is_profile = true;
    plan.context_files = folded.context_files;
    plan.inherited.profile = Some(Arc::new(plan.clone()));
    Ok(plan)
}

/// Plans an agent under `parent`. `ancestors` names the sessions above it, and is empty for a root.
pub fn agent(
    mut parent: Plan,
    agent: &Agent,
    ancestors: Vec<String>,
    catalog: &Catalog,
) -> Result<Plan> {
    catalog.settings.ensure_valid()?;
    let agent = &plugins::bind(agent, &parent, catalog);
    let mut checker = catalog.settings.trust_checker();
    let (agent, note) = dialect_settings::with_mode(agent, &parent, &mut checker);
    let trusted = trusted::agent(
        &agent,
        catalog,
        &mut checker,
        &mut parent.policy.untrusted_hooks,
    );
    let mut plan = merge(&parent, trusted, ancestors, catalog, checker)?;
    plan.notes.extend(note);
    Ok(plan)
}

/// Merges an agent, from which what is not trusted has been removed, into a copy of `parent`.
fn merge(
    parent: &Plan,
    agent: Agent,
    ancestors: Vec<String>,
    catalog: &Catalog,
    mut checker: TrustChecker,
) -> Result<Plan> {
    let mut plan = Plan {
        agent: Arc::new(agent),
        is_profile: false,
        chain: ancestors,
        python: Vec::new(),
        notes: Vec::new(),
        context_files: Vec::new(),
        ..parent.clone()
    };
    plan.chain.push(plan.agent.name.clone());

    // The order matters: modules bring rules, and rules can make the sandbox read-only.
    modules::merge(&mut plan, parent);
    tools::merge(&mut plan, parent, catalog, &mut checker);
    python::merge(&mut plan, parent, catalog, &mut checker);
    roster::merge(&mut plan, parent, catalog);
    rules::merge(&mut plan, parent, catalog, &mut checker)?;
    sandbox::merge(&mut plan, catalog);
    plan.model = model::choose(&mut plan, parent, catalog, &mut checker);
    set_limits(&mut plan, catalog);

    for check in checker.checks {
        if !parent.trust_checks.contains(&check) {
            plan.trust_checks.push(check);
        }
    }
    Ok(plan)
}

fn set_limits(plan: &mut Plan, catalog: &Catalog) {
    let defaults = catalog.settings.limits;
    plan.max_turns = defaults.max_turns;
    if let Some(max_turns) = plan.agent.max_turns {
        plan.max_turns = plan.max_turns.min(max_turns);
    }
    if let Some(max_iterations) = plan.orchestrator.number("max_iterations")
        && max_iterations >= 1.0
    {
        plan.max_turns = plan.max_turns.min(max_iterations as u32);
    }

    let shell = plan.tool_module("tool-bash");
    let timeout = shell.and_then(|shell| limits::seconds(shell.number("timeout")?));
    plan.shell_timeout = timeout.unwrap_or(defaults.shell_timeout);
}

/// Returns the plan that the settings give, before any profile or agent.
fn base_plan(catalog: &Catalog, checker: &mut TrustChecker) -> Plan {
    let settings = &catalog.settings;
    let mut untrusted_hooks = Vec::new();
    let hooks = base_hooks(catalog, checker, &mut untrusted_hooks);
    let mut plan = Plan {
        agent: Arc::default(),
        is_profile: false,
        chain: Vec::new(),
        tools_origin: Origin::default(),
        tool_modules: Vec::new(),
        custom_tools: Vec::new(),
        python: Vec::new(),
        servers: Vec::new(),
        providers: Vec::new(),
        hook_modules: Vec::new(),
        orchestrator: Module::new(LoopModule::Streaming.name(), Origin::default()),
        context: Module::new(ContextModule::Simple.name(), Origin::default()),
        inherited_hooks: 0,
        hooks,
        policy: base_policy(catalog, checker, untrusted_hooks),
        sandbox: SandboxMode::Workspace,
        writable: Vec::new(),
        model: model::default(catalog),
        max_turns: 0,
        shell_timeout: settings.limits.shell_timeout,
        context_files: Vec::new(),
        notes: Vec::new(),
        trust_checks: catalog.trust_checks.clone(),
        filters: Vec::new(),
        inherited: Inherited {
            servers: settings.mcp.clone(),
            foreign_settings: Arc::new(settings.foreign.clone()),
            plugins: catalog
                .plugins
                .entries
                .iter()
                .map(|entry| entry.parsed().clone())
                .collect(),
            ..Inherited::default()
        },
    };
    if let Some(plugin) = plugins::chosen(catalog) {
        let hooks = plugins::missing_hooks(plugin, &plan);
        let hooks = trusted::hooks(&hooks, checker, &mut plan.policy.untrusted_hooks);
        plan.hooks.extend(hooks);
        plan.inherited.servers.extend(plugin.scoped_servers());
    }
    if catalog.env().flags.read_only {
        plan.inherited.read_only = Some("--read-only".to_owned());
    }
    for config in &settings.sandboxes {
        sandbox::apply(&mut plan, &trusted::sandbox(config, checker), catalog);
    }
    plan
}

/// Returns the trusted hooks of the settings and of the skills that load into every session.
fn base_hooks(
    catalog: &Catalog,
    checker: &mut TrustChecker,
    untrusted: &mut Vec<Hook>,
) -> Vec<Hook> {
    let mut hooks = trusted::hooks(&catalog.settings.hooks, checker, untrusted);
    for entry in catalog.skills.usable() {
        let skill = entry.parsed();
        if skill.auto_load {
            // This only records the check, so that the plan lists the skill if it needs trust.
            checker.is_trusted(TrustKind::AutoLoad, &entry.name, &entry.origin);
            hooks.extend(trusted::hooks(&skill.hooks, checker, untrusted));
        }
    }
    hooks
}

fn base_policy(
    catalog: &Catalog,
    checker: &mut TrustChecker,
    untrusted_hooks: Vec<Hook>,
) -> Policy {
    let env = catalog.env();
    let lists = catalog.settings.rules.iter();
    Policy {
        tools: ToolSet::all(),
        lists: lists
            .map(|list| rules::from_settings(list, checker))
            .collect(),
        read_only: None,
        mcp_asks: env.flags.read_only,
        unconfined: false,
        never_asks: false,
        untrusted_hooks,
        anchors: env.anchors(),
        cwd: env.cwd.clone(),
        loaded: catalog.loaded_paths(),
    }
}
