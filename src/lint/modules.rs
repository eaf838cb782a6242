//! Checks the Amplifier modules that an agent lists: its tools, providers, hooks, loop and context.
//!
//! greenroom has a built-in equivalent for the common modules, and runs other tool and hook modules
//! from their sources. A module that has a source and does not run is *unavailable*. Without a
//! source it is *unknown*, and probably misspelt.

use super::linter::Linter;
use super::references;
use crate::catalog::Catalog;
use crate::definition::{Agent, Code, Module};
use crate::plan::{is_builtin_module, resolve_model_id};

/// Checks that each module can be used, and that its configuration is valid.
pub fn check(linter: &mut Linter, agent: &Agent) {
    let catalog = linter.catalog();
    let mut checker = catalog.settings.trust_checker();
    let hook_modules = agent.hook_modules.iter().flatten();
    for module in agent.tool_modules.iter().chain(hook_modules) {
        let resolution = catalog.resolve_module(module, &mut checker);
        if let Some(finding) = resolution.finding(module)
            && !(finding.code == Code::UnknownModule && has_source(catalog, module))
        {
            linter.push(finding);
        }
        check_variables(linter, module);
    }
    for module in native_modules(agent) {
        check_exists(linter, module);
        check_variables(linter, module);
    }
    for provider in &agent.providers {
        check_max_tokens(linter, provider);
    }
}

/// Returns the modules of the kinds that are never run from a source.
fn native_modules(agent: &Agent) -> Vec<&Module> {
    let mut modules = Vec::new();
    modules.extend(&agent.providers);
    modules.extend(&agent.orchestrator);
    modules.extend(&agent.context);
    modules
}

/// Reports a module that is neither built in nor the module of a configured provider.
fn check_exists(linter: &mut Linter, module: &Module) {
    let catalog = linter.catalog();
    let id = &module.id;
    let provider_name = id.strip_prefix("provider-");
    let provider = provider_name.and_then(|name| catalog.settings.models.provider(name));
    if is_builtin_module(id) || provider.is_some() {
        return;
    }
    if has_source(catalog, module) {
        report_unavailable(linter, module);
    } else {
        linter.report(
            Code::UnknownModule,
            &module.origin,
            format!("the module `{id}` is not built in and has no source"),
            "check its spelling; the manual lists the built-in modules",
        );
    }
}

/// Returns whether a module has a source. A profile may give the source of a module that another
/// file only configures.
fn has_source(catalog: &Catalog, module: &Module) -> bool {
    if module.source.is_some() {
        return true;
    }
    let gives_source = |listed: &Module| listed.id == module.id && listed.source.is_some();
    catalog.profiles.entries.iter().any(|entry| {
        let profile = &entry.parsed().agent;
        profile.tool_modules.iter().any(gives_source)
            || profile.providers.iter().any(gives_source)
            || profile.hook_modules.iter().flatten().any(gives_source)
    })
}

fn report_unavailable(linter: &mut Linter, module: &Module) {
    let id = &module.id;
    linter.report(
        Code::UnavailableModule,
        &module.origin,
        format!("the module `{id}` is not available, so the agent runs without it"),
        "only tool and hook modules run from their sources",
    );
}

fn check_variables(linter: &mut Linter, module: &Module) {
    for setting in module.config.values() {
        references::check_variables(linter, &setting.shown.to_string(), &setting.origin);
    }
}

/// Reports a `max_tokens` above the model's output limit. Authors mistake it for the context size.
fn check_max_tokens(linter: &mut Linter, provider: &Module) {
    let Some(setting) = provider.config.get("max_tokens") else {
        return;
    };
    let provider_name = provider.id.trim_start_matches("provider-");
    let model_name = provider.text("model").or(provider.text("default_model"));
    let models = &linter.catalog().settings.models;
    let model = resolve_model_id(provider_name, model_name.unwrap_or_default(), models);
    let Some(limit) = model.and_then(|model| models.info(&model).max_output) else {
        return;
    };
    if setting.value.as_u64().is_some_and(|tokens| tokens > limit) {
        linter.report(
            Code::MaxTokens,
            &setting.origin,
            format!("this model writes at most {limit} tokens, so `max_tokens` is lowered"),
            "it limits the reply; the size of the history is set under `session.context`",
        );
    }
}
