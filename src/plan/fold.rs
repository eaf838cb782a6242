//! Folds the layers of a profile into one agent. Between layers, lists add up.

use std::sync::Arc;

use super::vet;
use crate::catalog::Catalog;
use crate::definition::*;
use crate::dialect::tool_names;
use crate::settings::Vetter;

#[derive(Default)]
pub struct Folded {
    pub agent: Agent,
    pub context: Vec<Located<String>>,
    pub excluded_agents: Option<Vec<String>>,
}

pub fn fold(
    layers: &[Arc<Profile>],
    catalog: &Catalog,
    vetter: &mut Vetter,
    untrusted_hooks: &mut Vec<Hook>,
) -> Folded {
    let mut folded = Folded::default();
    for layer in layers {
        layer
            .exclusions
            .iter()
            .for_each(|exclusion| folded.exclude(exclusion));
        let mut agent = vet::agent(&layer.agent, catalog, vetter, untrusted_hooks);
        if let Roster::Only(names) = &mut agent.roster {
            names.extend(
                layer
                    .inline_agents
                    .iter()
                    .map(|inline| inline.origin.holding(inline.name.clone())),
            );
        }
        folded.agent = add(folded.agent, agent);
        folded.context.extend(layer.context.iter().cloned());
    }
    folded
}

fn add(below: Agent, layer: Agent) -> Agent {
    let session = |below: Option<Module>, own: Option<Module>| {
        own.map(|own| own.over(below.as_slice())).or(below)
    };
    let tools = match (below.tools, layer.tools) {
        (Some(below), Some(own)) => Some(own.origin.holding([below.value, own.value].concat())),
        (below, own) => own.or(below),
    };
    let roster = match (below.roster, layer.roster) {
        (Roster::Only(below), Roster::Only(own)) if !own.is_empty() => {
            Roster::Only([below, own].concat())
        }
        (below, Roster::Inherit) => below,
        (_, own) => own,
    };
    let hook_modules = match (below.hook_modules, layer.hook_modules) {
        (Some(below), Some(own)) => Some(merge_modules(&below, &own)),
        (below, own) => own.or(below),
    };
    let mode = [below.sandbox.mode, layer.sandbox.mode]
        .into_iter()
        .flatten()
        .next_back();
    Agent {
        instruction: if layer.instruction.value.is_empty() {
            below.instruction
        } else {
            layer.instruction
        },
        tools,
        removed_tools: [below.removed_tools, layer.removed_tools].concat(),
        tool_modules: merge_modules(&below.tool_modules, &layer.tool_modules),
        providers: merge_modules(&below.providers, &layer.providers),
        hook_modules,
        orchestrator: session(below.orchestrator, layer.orchestrator),
        context: session(below.context, layer.context),
        hooks: [below.hooks, layer.hooks].concat(),
        rules: [below.rules, layer.rules].concat(),
        sandbox: Sandbox {
            mode,
            write: [below.sandbox.write, layer.sandbox.write].concat(),
        },
        mcp: [below.mcp, layer.mcp].concat(),
        models: if layer.models.is_empty() {
            below.models
        } else {
            layer.models
        },
        roster,
        skills: [below.skills, layer.skills].concat(),
        max_turns: layer.max_turns.or(below.max_turns),
        timeout: layer.timeout.or(below.timeout),
        never_asks: below.never_asks || layer.never_asks,
        handoffs: [below.handoffs, layer.handoffs].concat(),
        parameters: Parameters {
            temperature: layer
                .parameters
                .temperature
                .or(below.parameters.temperature),
            effort: layer.parameters.effort.or(below.parameters.effort),
            ..layer.parameters
        },
        ..layer
    }
}

impl Folded {
    fn exclude(&mut self, exclusion: &Exclusion) {
        let agent = &mut self.agent;
        let remove = |modules: &mut Vec<Module>, names: &Option<Vec<String>>| {
            modules.retain(|module| {
                names
                    .as_ref()
                    .is_some_and(|names| !names.contains(&module.id))
            })
        };
        match exclusion {
            Exclusion::Providers(names) => remove(&mut agent.providers, names),
            Exclusion::Hooks(names) => {
                remove(agent.hook_modules.get_or_insert_default(), names);
                agent.hooks.retain(|_| names.is_some());
            }
            Exclusion::Tools(names) => {
                remove(&mut agent.tool_modules, names);
                let gone: Vec<_> = names
                    .iter()
                    .flatten()
                    .flat_map(|name| tool_names(name))
                    .collect();
                let Some(tools) = &mut agent.tools else {
                    return;
                };
                // `*` is spelled out, so that a later layer can bring back what is taken from it.
                if tools.value.contains(&ToolName::All) {
                    let all = ToolSet {
                        with: vec![ToolName::All],
                        without: Vec::new(),
                    };
                    tools.value.retain(|name| *name != ToolName::All);
                    tools.value.extend(
                        all.builtins()
                            .map(ToolName::Builtin)
                            .chain(tool_names("tool-mcp")),
                    );
                }
                tools
                    .value
                    .retain(|name| names.is_some() && !gone.contains(name));
                if !tools.value.contains(&ToolName::Builtin(Builtin::Task))
                    && agent.roster == Roster::All
                {
                    agent.roster = Roster::Inherit;
                }
            }
            Exclusion::Agents(None) => agent.roster = Roster::Only(Vec::new()),
            Exclusion::Agents(Some(names)) => self
                .excluded_agents
                .get_or_insert_default()
                .extend(names.iter().cloned()),
        }
    }
}
