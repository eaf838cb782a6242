//! Writes agents and skills: a definition in, text out.
//!
//! Each dialect has a [`Writer`]. It says which restrictions the tool enforces, and turns an
//! [`AgentDraft`] into the tool's keys. A writer writes as much as the tool has words for. Whether
//! that is enough is for `export` to decide, from the writer's facts.
//!
//! - `tools` is the list of tools that a draft has, and `keys` collects what a writer produces.
//! - `skill` writes a skill, which has the same shape everywhere.
//! - `servers` writes MCP servers, and `text` turns keys into a file.
//! - `yaml` formats values, also for saved scenarios.
//! - `source` reads a definition's keys as they are spelt, for those that are copied.

mod keys;
pub(super) mod servers;
mod skill;
mod source;
mod text;
mod tools;
mod yaml;

use std::borrow::Cow;

use serde_json::json;

pub use keys::KeyMap;
pub use skill::SkillDraft;
pub use source::{SourceKey, source_keys};
pub use text::file_text;
pub(super) use tools::names_builtin;
pub use tools::{ToolList, deciding_rules, mcp_parts, overlap};
pub use yaml::YamlStyle;

use super::spec::DialectSpec;
use crate::definition::model::{self, ModelId, ModelSelector};
use crate::definition::{Agent, Builtin, Handoff, HookForm, RuleList, ToolName};

/// How one tool's files are written, and what the tool enforces of them.
pub struct Writer {
    /// The tool's place among the targets of `export`, if it is one. Any dialect can have a new
    /// agent.
    pub target_rank: Option<u8>,
    pub agent: fn(&AgentDraft) -> KeyMap,
    /// Sets a skill's `allowed-tools` and `disallowed-tools`, if the tool has names for those of
    /// another tool's skill.
    pub skill_tools: Option<fn(&SkillDraft, &mut KeyMap)>,
    /// Returns an agent's instruction in a form in which the tool fills in nothing.
    pub escape_instruction: fn(&str) -> Cow<str>,
    /// Whether the tool cannot run an agent without an instruction.
    pub needs_instruction: bool,
    /// The names of agents that the tool itself depends on, and that a file would replace.
    pub reserved_names: &'static [&'static str],
    /// Whether the tool takes an agent's name from its file, so that no other name can be given.
    pub names_by_file: bool,
    /// Whether the tool itself brings in the files that an agent mentions as `@path`.
    pub follows_mentions: bool,
    /// Whether an agent without the shell cannot read files either.
    pub reads_with_shell: bool,
    pub removal: Removal,
    /// The built-in tools that the tool's agents never have.
    pub lacks: &'static [Builtin],
    /// Pairs of tools in which the first cannot be given without the second.
    pub implies: &'static [(Builtin, Builtin)],
    /// The keys that give an agent tools, whatever its list says.
    pub granting_keys: &'static [(&'static str, &'static [Builtin])],
    /// The restrictions that the tool was seen, or is documented, to enforce.
    pub enforces: &'static [Restriction],
    /// `None` if the tool's agents cannot have rules of their own.
    pub enforces_rules: Option<RuleCheck>,
    /// Why a restriction counts as not enforced, where the tool has a key for it.
    pub caveats: &'static [(Restriction, &'static str)],
    /// The restricting keys that hold as they are written, in a source of the same dialect.
    pub native_keys: &'static [&'static str],
    /// The keys that limit one of the tool's own agents in a way that greenroom does not read.
    pub unread_restrictions: &'static [&'static str],
    /// The keys of a skill that have an effect, if the tool has no `Host` that lists them.
    pub skill_keys: &'static [&'static str],
    /// Returns the tool's name for the model that an agent or a skill asks for.
    pub model_name: fn(&ModelSelector) -> Option<String>,
    /// The tools of a new agent, or `None` for all.
    pub new_agent_tools: Option<&'static [Builtin]>,
}

/// Returns whether a host can enforce these rules on the calls of one tool.
pub type RuleCheck = fn(&[RuleList], &ToolName) -> bool;

/// Which tools can be taken away from an agent.
#[derive(Clone, Copy)]
pub enum Removal {
    /// Any, by a list or by naming it.
    Any,
    /// Any, but only by listing the others. The tools named here stay all the same.
    ByList(&'static [Builtin]),
    /// None but these.
    Only(&'static [Builtin]),
}

/// A way in which a definition limits what may happen, apart from taking tools away.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Restriction {
    /// Rules deny some calls of a tool, or ask about them.
    Rules,
    /// A search leaves out the files that may not be read.
    RulesInSearches,
    /// Rules for files also hold for the paths in a command.
    RulesInCommands,
    /// Rules also bind the agents that this one calls.
    RulesInChildren,
    /// Neither commands nor the agents that it calls can write.
    ReadOnly,
    /// Commands can write only in the project.
    Workspace,
    /// A call that would ask is denied.
    NeverAsks,
    /// A hook can block a call or a message.
    Hook,
    /// Only some agents may be called.
    Roster,
    /// Of a server's tools, only those in a list are offered.
    ServerTools,
    /// A server's tools are chosen by patterns, or by exceptions.
    ServerPatterns,
    /// No model may start the agent.
    ManualOnly,
    Disabled,
    /// A key seems to restrict, in a way that greenroom does not know.
    Unknown,
}

/// An agent as it is to be written. Names are those that the target knows.
pub struct AgentDraft<'a> {
    pub source: &'a Agent,
    /// The source's keys as they are spelt.
    pub source_keys: &'a [SourceKey],
    pub target: &'static DialectSpec,
    pub name: &'a str,
    pub description: &'a str,
    pub instruction: &'a str,
    pub tools: &'a ToolList,
    pub rules: &'a [RuleList],
    pub is_read_only: bool,
    /// The agents that it may call, or `None` for all.
    pub roster: Option<Vec<String>>,
    pub skills: Vec<String>,
    pub handoffs: Vec<Handoff>,
}

pub const READING_TOOLS: &[Builtin] = &[
    Builtin::ReadFile,
    Builtin::ListDir,
    Builtin::Glob,
    Builtin::Grep,
];

impl Writer {
    /// The facts that hold unless a tool's writer says otherwise.
    pub(super) const BASE: Self = Self {
        target_rank: None,
        agent: |draft| KeyMap::named(draft),
        skill_tools: None,
        escape_instruction: |text| text.into(),
        needs_instruction: false,
        reserved_names: &[],
        names_by_file: false,
        follows_mentions: false,
        reads_with_shell: false,
        removal: Removal::Only(&[]),
        lacks: &[Builtin::Check],
        implies: &[],
        granting_keys: &[],
        enforces: &[],
        enforces_rules: None,
        caveats: &[],
        native_keys: &[],
        unread_restrictions: &[],
        skill_keys: &[],
        model_name: |_| None,
        new_agent_tools: Some(READING_TOOLS),
    };

    pub fn caveat(&self, restriction: Restriction) -> Option<&'static str> {
        let mut caveats = self.caveats.iter();
        let (_, caveat) = caveats.find(|(known, _)| *known == restriction)?;
        Some(caveat)
    }
}

impl Removal {
    /// Returns whether an agent can be without `tool`. [`ToolName::All`] stands for the tools that
    /// have no name here, such as those of the user's servers.
    pub fn covers(self, tool: &ToolName) -> bool {
        match (self, tool) {
            (Self::ByList(staying), ToolName::Builtin(tool)) => !staying.contains(tool),
            (Self::Any | Self::ByList(_), _) => true,
            (Self::Only(tools), ToolName::Builtin(tool)) => tools.contains(tool),
            (Self::Only(_), _) => false,
        }
    }
}

impl AgentDraft<'_> {
    /// Returns the keys of the agent's file.
    pub fn keys(&self) -> KeyMap {
        let mut keys = (self.target.writer.agent)(self);
        keys.copy_plain_keys(self);
        if let Some(toml) = &self.target.agents.toml {
            keys.set(toml.instruction_key, format!("{}\n", self.instruction));
        }
        keys
    }

    /// Returns whether the target would give the agent a tool that it lacks, if it had this key.
    pub fn would_gain_by(&self, key: &str) -> bool {
        let mut granting = self.target.writer.granting_keys.iter();
        granting
            .any(|(name, tools)| *name == key && !tools.iter().all(|tool| self.tools.has(*tool)))
    }

    /// Returns whether the source is in the target's own dialect.
    pub fn is_native(&self) -> bool {
        self.source.dialect == self.target.dialect
    }

    pub(super) fn source_key(&self, name: &str) -> Option<&SourceKey> {
        source::find(self.source_keys, name)
    }

    /// Returns the source's hooks as they are written, if they follow Claude Code's conventions.
    pub(super) fn claude_hooks(&self) -> Option<serde_json::Value> {
        let mut hooks = self.source.hooks.iter();
        let key = self.source_key("hooks")?;
        let is_claude = key.value.is_object() && hooks.all(|hook| hook.form == HookForm::Claude);
        (is_claude && !self.source.hooks.is_empty()).then(|| key.value.clone())
    }

    /// Returns the reasoning effort, if the target is sure to know the word.
    pub(super) fn effort(&self) -> Option<&str> {
        let effort = self.source.parameters.effort.as_deref()?;
        (self.is_native() || matches!(effort, "low" | "medium" | "high")).then_some(effort)
    }

    pub(super) fn handoff_list(&self) -> Vec<serde_json::Value> {
        let mut list = Vec::new();
        for handoff in &self.handoffs {
            let mut item = json!({
                "label": handoff.label,
                "agent": handoff.agent.value,
                "prompt": handoff.prompt,
            });
            if handoff.send {
                item["send"] = true.into();
            }
            list.push(item);
        }
        list
    }
}

/// Returns the hosted model that a selector means, whatever providers this machine has.
pub(super) fn hosted_model(selector: &ModelSelector) -> Option<ModelId> {
    let name = match selector {
        ModelSelector::Name(name) => name,
        ModelSelector::Preference { model, .. } => model.as_ref()?,
        ModelSelector::Role(_) => return None,
    };
    let mut id = model::identify(name.rsplit('/').next()?)?;
    // A display name, as in `Claude Sonnet 4.5`, may be followed by anything.
    let is_id_char = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
    id.id
        .truncate(id.id.find(|c| !is_id_char(c)).unwrap_or(id.id.len()));
    Some(id)
}

/// Returns the id of the model that a selector means, if `provider` makes it.
pub(super) fn model_of(provider: &str, selector: &ModelSelector) -> Option<String> {
    let model = hosted_model(selector)?;
    (model.provider == provider).then_some(model.id)
}
