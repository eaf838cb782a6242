//! Merges an agent's provider, hook, loop and context modules with its parent's.
//!
//! A module that both have keeps the parent's configuration, with the agent's keys laid over it.
//! Tool modules are merged in `tools`, and hook modules that are not built in are found in `python`.

use super::{Note, Plan};
use crate::definition::{ContextModule, HookModule, LoopModule, Module, merge_modules};

/// Returns whether `id` is a built-in loop, context or hook module.
pub fn is_builtin_module(id: &str) -> bool {
    id.parse::<LoopModule>().is_ok()
        || id.parse::<ContextModule>().is_ok()
        || id.parse::<HookModule>().is_ok()
}

/// Sets the modules of `plan`, which still has those of `parent`.
pub fn merge(plan: &mut Plan, parent: &Plan) {
    let agent = plan.agent.clone();
    plan.providers = merge_providers(&parent.providers, &agent.providers);
    if let Some(listed) = &agent.hook_modules {
        plan.hook_modules = merge_hook_modules(&parent.hook_modules, listed);
    }

    // Planning first and recalling the last session apply only to the agent that asks for them.
    if parent.loop_module() == LoopModule::WithPlanning {
        plan.orchestrator.id = LoopModule::Streaming.to_string();
    }
    if parent.context_module() == ContextModule::Persistent {
        plan.context.id = ContextModule::Simple.to_string();
    }
    if let Some(module) = &agent.orchestrator {
        plan.orchestrator = replace_keeping_config(&plan.orchestrator, module);
    }
    if let Some(module) = &agent.context {
        plan.context = replace_keeping_config(&plan.context, module);
    }

    for module in agent.orchestrator.iter().chain(&agent.context) {
        let id = &module.id;
        if !is_builtin_module(id) {
            let note = format!("the module `{id}` is not available, so the agent runs without it");
            plan.notes.push(Note::Unavailable(note));
        }
    }
}

/// Returns the agent's providers, followed by the parent's other ones.
fn merge_providers(inherited: &[Module], listed: &[Module]) -> Vec<Module> {
    let mut providers: Vec<_> = listed
        .iter()
        .map(|module| module.merged_over(inherited))
        .collect();
    for module in inherited {
        if !listed.iter().any(|provider| provider.id == module.id) {
            providers.push(module.clone());
        }
    }
    providers
}

/// Returns the agent's hook modules. They replace the parent's, except for the approval module,
/// which restricts and so cannot be dropped by leaving it out.
fn merge_hook_modules(inherited: &[Module], listed: &[Module]) -> Vec<Module> {
    let mut kept = inherited.to_vec();
    kept.retain(|module| module.is_hook(HookModule::Approval));
    let listed: Vec<_> = listed
        .iter()
        .map(|module| module.merged_over(inherited))
        .collect();
    merge_modules(&kept, &listed)
}

/// Returns `replacement` with the configuration of `inherited` underneath, whatever their ids.
fn replace_keeping_config(inherited: &Module, replacement: &Module) -> Module {
    Module {
        id: replacement.id.clone(),
        source: replacement.source.clone(),
        ..inherited.merged_with(replacement)
    }
}
