//! Writes a skill's frontmatter. All tools share the Agent Skills format, and differ only in the
//! keys that they add to it.

use serde_json::Value;

use super::source::find;
use super::{KeyMap, SourceKey};
use crate::definition::{HookForm, Skill, ToolName};
use crate::dialect::host::Host;
use crate::dialect::keys::same_key;
use crate::dialect::spec::DialectSpec;
use crate::dialect::{tool_names, written_tools};

/// The most UTF-16 units that the Agent Skills format allows in a description.
const MAX_DESCRIPTION_LENGTH: usize = 1024;

/// A skill as it is to be written.
pub struct SkillDraft<'a> {
    pub source: &'a Skill,
    pub source_keys: &'a [SourceKey],
    /// Whether the source is in one of the target's folders.
    pub is_native: bool,
    pub target: &'static DialectSpec,
    pub name: &'a str,
    pub description: &'a str,
    /// The target's name for the agent that runs a forked skill.
    pub agent: Option<String>,
}

impl SkillDraft<'_> {
    /// Returns the keys of the skill's file.
    pub fn keys(&self) -> KeyMap {
        let skill = self.source;
        let mut keys = KeyMap::default();
        keys.set("name", self.name);
        keys.set("description", self.fitted_description());
        for key in self.source_keys {
            if let Some(name) = self.spelling(&key.name)
                && !matches!(name, "name" | "description")
            {
                keys.set(name, self.value(name, &key.value));
            }
        }
        // The source may say these in another spelling, or in a file of its own.
        for (name, is_set, value) in [
            ("disable-model-invocation", skill.manual_only, true),
            ("user-invocable", skill.hidden, false),
        ] {
            if is_set && self.knows(name) {
                keys.set(name, value);
            }
        }
        if let Some(write_tools) = self.target.writer.skill_tools {
            write_tools(self, &mut keys);
        }
        keys
    }

    /// Returns whether the written `keys` disallow all that the source disallows.
    pub fn keeps_denials(&self, keys: &KeyMap) -> bool {
        if self.source.denials.is_empty() {
            return true;
        }
        let Some(source) = self.source_key("disallowed-tools") else {
            return false;
        };
        let Some(written) = keys.as_map().get("disallowed-tools") else {
            return false;
        };
        let written = named_tools(written);
        named_tools(&source.value).iter().all(|tool| match tool {
            ToolName::Builtin(tool) if self.target.writer.lacks.contains(tool) => true,
            tool => written.contains(tool),
        })
    }

    pub(in crate::dialect) fn source_key(&self, name: &str) -> Option<&SourceKey> {
        find(self.source_keys, name)
    }

    /// Returns whether a key has an effect in the target's skills.
    pub fn knows(&self, key: &str) -> bool {
        self.spelling(key).is_some()
    }

    /// Returns whether a forked skill's `allowed-tools`, which is all that it has here, is written
    /// as the tools that it does not have. To a host, `allowed-tools` only approves.
    pub fn removes_unlisted_tools(&self) -> bool {
        self.source.fork
            && self.source.allowed_tools.is_some()
            && self.target.writer.skill_tools.is_some()
            && !self.is_native
    }

    fn spelling(&self, key: &str) -> Option<&'static str> {
        let of_host = self.target.host.into_iter();
        let mut known = of_host
            .flat_map(|host| host.skills.known_keys())
            .chain(self.target.writer.skill_keys.iter().copied())
            .chain(["license", "compatibility", "metadata"]);
        known.find(|known| same_key(known, key))
    }

    /// Returns the description, with `when_to_use` if the target has no such key.
    fn fitted_description(&self) -> String {
        let mut text = self.description.to_owned();
        if let Some(when) = &self.source.when_to_use
            && !self.knows("when_to_use")
        {
            text = format!("{text} - {when}");
        }
        let is_refused = |host: &&Host| !host.skills.accepts("description", &text.as_str().into());
        if self.target.host.iter().any(is_refused) {
            while text.encode_utf16().count() >= MAX_DESCRIPTION_LENGTH {
                text.truncate(text.floor_char_boundary(text.len() - 1));
            }
            text.push('…');
        }
        text
    }

    /// Returns the target's value for one of the source's keys, or `None` to leave the key out.
    fn value(&self, name: &str, written: &Value) -> Option<Value> {
        let skill = self.source;
        let reads_everything = self.target.files.reads_everything;
        let value = match name {
            "disable-model-invocation" => skill.manual_only.into(),
            "user-invocable" => (!skill.hidden).into(),
            "argument-hint" => skill.argument_hint.clone()?.into(),
            "metadata" if !written.is_object() => return None,
            "agent" => self.agent.clone()?.into(),
            "context" if skill.fork => "fork".into(),
            _ if reads_everything => written.clone(),
            "allowed-tools" | "disallowed-tools" if self.target.writer.skill_tools.is_some() => {
                return None;
            }
            _ if self.is_native => written.clone(),
            "allowed-tools" | "context" => return None,
            "model" => {
                let mut models = skill.models.iter();
                let model_name = self.target.writer.model_name;
                models.find_map(|model| model_name(&model.value))?.into()
            }
            "hooks" if skill.hooks.iter().any(|hook| hook.form != HookForm::Claude) => return None,
            _ => written.clone(),
        };
        let mut formats = self.target.host.iter().map(|host| &host.skills);
        let is_refused = formats.any(|format| format.knows(name) && !format.accepts(name, &value));
        (!is_refused).then_some(value)
    }
}

/// Returns the tools that a list names, with or without a pattern.
fn named_tools(list: &Value) -> Vec<ToolName> {
    let mut tools = Vec::new();
    for word in written_tools(list) {
        tools.extend(tool_names(word.split('(').next().unwrap_or(word)));
    }
    tools
}
