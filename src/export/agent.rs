//! Translates an agent for one target.

use super::fate::Fate;
use super::fit::{Fit, fit};
use super::key::Key;
use super::source::{AgentContent, Source};
use super::{Exporter, Need, Options, Translation, names, notes};
use crate::catalog::Index;
use crate::definition::Builtin;
use crate::dialect::write::AgentDraft;
use crate::dialect::{DialectSpec, same_key};

/// Gives the agents and skills that a definition names the names that they have in the target.
pub struct References<'a> {
    exporter: &'a Exporter<'a>,
    target: &'a DialectSpec,
    pub needs: Vec<Need>,
}

impl<'a> References<'a> {
    pub fn new(exporter: &'a Exporter<'a>, target: &'a DialectSpec) -> Self {
        Self {
            exporter,
            target,
            needs: Vec::new(),
        }
    }

    /// A name that means nothing here stays as it is, since it may be one of the host's own.
    pub fn name<T>(&mut self, name: &str, index: &Index<T>) -> String {
        let Some(entry) = index.find(name) else {
            return name.to_owned();
        };
        // greenroom finds it wherever it is.
        if self.target.files.reads_everything {
            return name.to_owned();
        }
        let need = self.exporter.need(entry, self.target);
        if !self.needs.contains(&need) {
            self.needs.push(need);
        }
        names::of(entry, self.target, self.exporter.catalog).name
    }
}

pub fn translate(
    source: &Source,
    content: &AgentContent,
    target: &'static DialectSpec,
    options: Options,
    exporter: &Exporter,
) -> Translation {
    let AgentContent { agent, rights, .. } = content;
    let catalog = exporter.catalog;
    let Fit {
        tools,
        mut outcomes,
    } = fit(rights, agent, target, options, exporter.is_in_project());

    let mut references = References::new(exporter, target);
    let mut roster = None;
    if let Some(names) = rights.roster()
        && tools.has(Builtin::Task)
    {
        let rename = |name: &String| references.name(name, &catalog.agents);
        roster = Some(names.iter().map(rename).collect());
    }
    let skills = agent.skills.iter();
    let skills = skills
        .map(|name| references.name(&name.value, &catalog.skills))
        .collect();
    let mut handoffs = agent.handoffs.clone();
    if target.has_agent_key("handoffs") {
        for handoff in &mut handoffs {
            handoff.agent.value = references.name(&handoff.agent.value, &catalog.agents);
        }
    }

    let description = names::description(source.listing(), &agent.instruction.value);
    let mut text = content
        .instruction
        .for_target(target, exporter.is_in_project());
    if text.is_empty() && target.writer.needs_instruction {
        text = &description;
    }
    let instruction = if agent.dialect == target.dialect {
        text.into()
    } else {
        (target.writer.escape_instruction)(text)
    };
    let draft = AgentDraft {
        source: agent,
        source_keys: source.keys(),
        target,
        name: &names::of(source.listing(), target, catalog).name,
        description: &description,
        instruction: &instruction,
        tools: &tools,
        rules: rights.rules(),
        is_read_only: rights.is_read_only(),
        roster,
        skills,
        handoffs,
    };
    let keys = draft.keys();

    for key in source.keys() {
        let own = Key::Own(key.name.clone());
        if same_key(&key.name, "tools") {
            // A list of everything restricts nothing, and holds by being left out.
            outcomes.held(&own, "");
        } else if draft.would_gain_by(&key.name) {
            let detail = format!("{} would give the agent more tools for it", target.title);
            outcomes.add(&own, Fate::Dropped, detail);
        }
    }
    let mut notes = content.instruction.notes.clone();
    if instruction != text {
        let title = target.title;
        notes.push(format!(
            "what {title} would take for a variable in the instruction is escaped with `\\`"
        ));
    }
    notes.extend(notes::of_agent(&draft, &keys, rights));
    Translation {
        fates: outcomes.into_fates(source.keys(), &keys, target),
        body: target
            .agents
            .toml
            .is_none()
            .then(|| instruction.into_owned()),
        keys,
        notes,
        needs: references.needs,
        files: Vec::new(),
    }
}
