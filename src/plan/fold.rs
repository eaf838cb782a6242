//! Folds the layers of a profile into one agent.
//!
//! Between layers, lists add up and a later single value replaces an earlier one. This differs from
//! an agent under its parent, where a list replaces. A layer removes things with `exclude`.

use std::sync::Arc;

use super::trusted;
use crate::catalog::Catalog;
use crate::definition::{
    Agent, Builtin, Exclusion, Hook, Located, Module, Parameters, Profile, Roster, Sandbox,
    ToolName, ToolSet, merge_modules,
};
use crate::dialect::tool_names;
use crate::trust::TrustChecker;

/// The layers of a profile, combined.
#[derive(Default)]
pub struct Folded {
    pub agent: Agent,
    /// The files that the layers add to the system prompt.
    pub context_files: Vec<Located<String>>,
    /// The agents that a layer excludes from delegation by name.
    pub excluded_agents: Option<Vec<String>>,
}

/// Folds `layers`, the base first. What is not trusted is left out of each, and the `before_tool`
/// hooks among that are added to `untrusted_hooks`.
pub fn fold(
    layers: &[Arc<Profile>],
    catalog: &Catalog,
    checker: &mut TrustChecker,
    untrusted_hooks: &mut Vec<Hook>,
) -> Folded {
    let mut folded = Folded::default();
    for layer in layers {
        for exclusion in &layer.exclusions {
            folded.exclude(exclusion);
        }
        let mut agent = trusted::agent(&layer.agent, catalog, checker, untrusted_hooks);
        // A layer can always call the agents that it defines inline.
        if let Roster::Only(names) = &mut agent.roster {
            for inline in &layer.inline_agents {
                names.push(inline.origin.locate(inline.name.clone()));
            }
        }
        folded.agent = add_layer(folded.agent, agent);
        folded.context_files.extend(layer.context.iter().cloned());
    }
    folded
}

impl Folded {
    fn exclude(&mut self, exclusion: &Exclusion) {
        let agent = &mut self.agent;
        match exclusion {
            Exclusion::Providers(ids) => remove_modules(&mut agent.providers, ids.as_deref()),
            Exclusion::Hooks(ids) => {
                remove_modules(agent.hook_modules.get_or_insert_default(), ids.as_deref());
                if ids.is_none() {
                    agent.hooks.clear();
                }
            }
            Exclusion::Tools(names) => remove_tools(agent, names.as_deref()),
            Exclusion::Agents(None) => agent.roster = Roster::Only(Vec::new()),
            Exclusion::Agents(Some(names)) => {
                self.excluded_agents
                    .get_or_insert_default()
                    .extend_from_slice(names);
            }
        }
    }
}

/// Removes the modules with these ids or, with `None`, all of them.
fn remove_modules(modules: &mut Vec<Module>, ids: Option<&[String]>) {
    match ids {
        Some(ids) => modules.retain(|module| !ids.contains(&module.id)),
        None => modules.clear(),
    }
}

/// Removes the tools and tool modules with these names or, with `None`, all of them.
fn remove_tools(agent: &mut Agent, names: Option<&[String]>) {
    remove_modules(&mut agent.tool_modules, names);
    let Some(Located { value: tools, .. }) = &mut agent.tools else {
        return;
    };
    match names {
        Some(names) => {
            expand_wildcard(tools);
            let removed: Vec<_> = names.iter().flat_map(|name| tool_names(name)).collect();
            tools.retain(|tool| !removed.contains(tool));
        }
        None => tools.clear(),
    }
    // A roster of all agents would bring the `task` tool back.
    if agent.roster == Roster::All && !tools.contains(&ToolName::Builtin(Builtin::Task)) {
        agent.roster = Roster::Inherit;
    }
}

/// Replaces `*` by the tools that it stands for, so that one of them can be removed in a way that
/// a later layer can undo.
fn expand_wildcard(tools: &mut Vec<ToolName>) {
    if tools.contains(&ToolName::All) {
        tools.retain(|tool| *tool != ToolName::All);
        tools.extend(ToolSet::all().builtins().map(ToolName::Builtin));
        tools.extend(tool_names("tool-mcp"));
    }
}

fn add_layer(base: Agent, layer: Agent) -> Agent {
    let has_instruction = !layer.instruction.value.is_empty();
    Agent {
        instruction: if has_instruction {
            layer.instruction
        } else {
            base.instruction
        },
        tools: combine(base.tools, layer.tools, |base, layer| {
            layer.origin.locate([base.value, layer.value].concat())
        }),
        removed_tools: [base.removed_tools, layer.removed_tools].concat(),
        tool_modules: merge_modules(&base.tool_modules, &layer.tool_modules),
        providers: merge_modules(&base.providers, &layer.providers),
        hook_modules: combine(base.hook_modules, layer.hook_modules, |base, layer| {
            merge_modules(&base, &layer)
        }),
        orchestrator: combine(base.orchestrator, layer.orchestrator, add_single_module),
        context: combine(base.context, layer.context, add_single_module),
        hooks: [base.hooks, layer.hooks].concat(),
        rules: [base.rules, layer.rules].concat(),
        sandbox: Sandbox {
            mode: layer.sandbox.mode.or(base.sandbox.mode),
            write: [base.sandbox.write, layer.sandbox.write].concat(),
        },
        mcp: [base.mcp, layer.mcp].concat(),
        models: if layer.models.is_empty() {
            base.models
        } else {
            layer.models
        },
        roster: add_roster(base.roster, layer.roster),
        skills: [base.skills, layer.skills].concat(),
        max_turns: layer.max_turns.or(base.max_turns),
        timeout: layer.timeout.or(base.timeout),
        never_asks: base.never_asks || layer.never_asks,
        handoffs: [base.handoffs, layer.handoffs].concat(),
        parameters: Parameters {
            temperature: layer.parameters.temperature.or(base.parameters.temperature),
            effort: layer.parameters.effort.or(base.parameters.effort),
            ..layer.parameters
        },
        ..layer
    }
}

/// Returns whichever value is set, or the two joined by `add` if both are.
fn combine<T>(base: Option<T>, layer: Option<T>, add: impl FnOnce(T, T) -> T) -> Option<T> {
    match (base, layer) {
        (Some(base), Some(layer)) => Some(add(base, layer)),
        (base, layer) => layer.or(base),
    }
}

/// The layer's module replaces the base's, and keeps its configuration if it is the same module.
fn add_single_module(base: Module, layer: Module) -> Module {
    layer.merged_over(&[base])
}

/// Two lists of agents add up, but an empty one means that the layer allows no delegation.
fn add_roster(base: Roster, layer: Roster) -> Roster {
    match (base, layer) {
        (Roster::Only(base), Roster::Only(layer)) if !layer.is_empty() => {
            Roster::Only([base, layer].concat())
        }
        (base, Roster::Inherit) => base,
        (_, layer) => layer,
    }
}
