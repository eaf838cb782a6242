//! Reads lists of hooks. There are two shapes:
//!
//! - In greenroom and AgentForge, a list in which each hook names its own `trigger`. In greenroom
//!   it can also hold Amplifier's hook modules.
//! - In the other tools, a map from each event to groups of hooks with a `matcher`.

use super::handler::{self, FOREIGN_KEYS, KEYS, ParsedHook, is_disabled, unknown_key};
use super::modules::{module, unsupported_keys};
use super::rules::selector;
use crate::definition::{
    Code, Diagnostic, Hook, HookFilter, HookForm, HookMatcher, Module, ToolSelector, Trigger,
};
use crate::dialect::document::{Node, Read, ValueError};
use crate::dialect::keys::{contains_key, same_key};
use crate::dialect::{HookProtocol, claude};
use crate::text::nearest;

/// The keys of a group. Hooks always run one after another, as `sequential` asks.
const GROUP_KEYS: &[&str] = &["matcher", "hooks", "enabled", "disabled", "sequential"];

/// The value of a `hooks` key.
#[derive(Default)]
pub struct HookList {
    pub commands: Vec<Hook>,
    /// The hook modules. `None` if the list holds only commands, and so says nothing about them.
    pub modules: Option<Vec<Module>>,
    /// The warnings about hooks and keys that have no effect.
    pub notes: Vec<Diagnostic>,
}

/// Reads hooks in either shape.
pub fn hooks(node: &Node) -> Read<HookList> {
    let mut list = HookList::default();
    if node.value.is_object() && node.get_any(&["trigger", "module"]).is_none() {
        for event in node.entries()? {
            list.add_event(&event, HookForm::Claude)?;
        }
        return Ok(list);
    }
    let mut has_commands = false;
    for item in node.items() {
        if item.value.is_string() || item.get("module").is_some() {
            list.modules.get_or_insert_default().push(module(&item)?);
            list.notes.extend(unsupported_keys(&item));
        } else {
            item.deny_unknown_keys(&[&["trigger", "tool", "name", "description"], KEYS].concat())?;
            list.add_listed(&item, HookForm::Greenroom)?;
            has_commands = true;
        }
    }
    if !has_commands {
        list.modules.get_or_insert_default();
    }
    Ok(list)
}

/// Reads the map of events in one of a tool's own files. `form` tells the form of each event.
pub fn hooks_of(node: &Node, form: fn(&str) -> HookForm) -> Read<HookList> {
    let mut list = HookList::default();
    for event in node.entries()? {
        // Gemini CLI and Codex keep these beside the events.
        if !matches!(
            event.key,
            "enabled" | "disabled" | "notifications" | "state"
        ) {
            list.add_event(&event, form(event.key))?;
        }
    }
    Ok(list)
}

/// Reads the `[[hooks]]` of AgentForge's settings.
pub fn agentforge_hooks(node: &Node) -> Read<HookList> {
    let mut list = HookList::default();
    for item in node.items() {
        list.add_listed(&item, HookForm::AgentForge)?;
    }
    Ok(list)
}

impl HookList {
    /// Adds a hook that names its own trigger.
    fn add_listed(&mut self, item: &Node, form: HookForm) -> Read<()> {
        if is_disabled(item)? {
            return Ok(());
        }
        let trigger_node = item.require("trigger")?;
        let trigger = match trigger_named(&trigger_node.text()?, form) {
            Some(trigger) => trigger,
            None => trigger_node.parse()?,
        };
        let tools = match item.optional("tool", Node::text)? {
            Some(name) => selector(&name),
            None => ToolSelector::Any,
        };
        let refusal = unsupported_type(item)?
            .or_else(|| unknown_key(item, &[&["trigger", "tool"], KEYS, FOREIGN_KEYS]));
        let parsed = handler::hook(item, trigger, HookFilter::Tools(tools), form, refusal)?;
        self.add(parsed);
        Ok(())
    }

    /// Adds the groups of hooks under an event's name.
    fn add_event(&mut self, event: &Node, form: HookForm) -> Read<()> {
        // Some frameworks keep scripts of their own here, as in `pre: echo started`. Those that
        // could be meant to block must still be read.
        let blocking = [Trigger::BeforeTool, Trigger::BeforeAgent];
        if event.value.is_string() && nearest_event_name(event.key, &blocking, form).is_none() {
            self.warn_of_unknown_event(event, form);
        } else if let Some(trigger) = trigger_named(event.key, form) {
            for group in event.items() {
                self.add_group(&group, trigger, form)?;
            }
        } else if let Some(intended) = nearest_event_name(event.key, Trigger::ALL, form) {
            let message = format!("there is no hook event `{}`", event.key);
            return Err(event.error(message, format!("did you mean `{intended}`?")));
        } else {
            self.warn_of_unknown_event(event, form);
        }
        Ok(())
    }

    /// Adds a `matcher` with its hooks, or a hook that is written in place of such a group.
    fn add_group(&mut self, group: &Node, trigger: Trigger, form: HookForm) -> Read<()> {
        if is_disabled(group)? {
            return Ok(());
        }
        let filter = group.optional("matcher", matcher)?;
        let filter = filter.unwrap_or(HookFilter::Tools(ToolSelector::Any));
        let nested = group.get("hooks");
        for item in nested.as_ref().unwrap_or(group).items() {
            if is_disabled(&item)? {
                continue;
            }
            let refusal = match unsupported_type(&item)? {
                Some(error) => Some(error),
                None if nested.is_some() => unknown_key(group, &[GROUP_KEYS])
                    .or_else(|| unknown_key(&item, &[KEYS, FOREIGN_KEYS])),
                None => unknown_key(&item, &[&["matcher"], KEYS, FOREIGN_KEYS]),
            };
            let parsed = handler::hook(&item, trigger, filter.clone(), form, refusal)?;
            self.add(parsed);
        }
        Ok(())
    }

    fn add(&mut self, parsed: ParsedHook) {
        if let Some(mut error) = parsed.refusal {
            error.message = match parsed.hook.trigger {
                Trigger::BeforeTool => format!(
                    "this hook does not run, so its calls ask: {}",
                    error.message
                ),
                _ => format!("this hook does not run: {}", error.message),
            };
            self.notes.push(error.diagnostic(Code::Refused));
        }
        self.commands.push(parsed.hook);
    }

    fn warn_of_unknown_event(&mut self, event: &Node, form: HookForm) {
        let code = if contains_key(protocol(form).unsupported_guards, event.key) {
            Code::Unsupported
        } else {
            Code::UnknownKey
        };
        let message = format!("greenroom does not run these `{}` hooks", event.key);
        let error = event.error(message, "nothing to do if another tool runs them");
        self.notes.push(error.diagnostic(code));
    }
}

/// Reads a regular expression over tool names. An empty one, or `*`, matches every tool.
fn matcher(node: &Node) -> Read<HookFilter> {
    let pattern = node.text()?;
    if matches!(&pattern[..], "" | "*" | "**") {
        return Ok(HookFilter::Tools(ToolSelector::Any));
    }
    if HookMatcher::parse(&pattern).is_none() {
        return Err(node.type_error("a regular expression"));
    }
    Ok(HookFilter::Matcher(pattern))
}

/// Returns the reason to refuse a hook whose `type` is not `command`.
fn unsupported_type(item: &Node) -> Read<Option<ValueError>> {
    match item.optional("type", Node::text)? {
        Some(kind) if kind != "command" => {
            let message = format!("hooks of type `{kind}` do not run in greenroom");
            Ok(Some(item.error(message, "use a hook of type `command`")))
        }
        _ => Ok(None),
    }
}

/// Returns the protocol whose names for events a form accepts, besides greenroom's own.
fn protocol(form: HookForm) -> &'static HookProtocol {
    HookProtocol::of(form).unwrap_or(&claude::HOOKS)
}

fn trigger_named(name: &str, form: HookForm) -> Option<Trigger> {
    let mut triggers = Trigger::ALL.iter().copied();
    let own = triggers.find(|trigger| same_key(trigger.name(), name));
    own.or(protocol(form).trigger(name))
        .or(claude::HOOKS.trigger(name))
}

fn nearest_event_name(name: &str, triggers: &[Trigger], form: HookForm) -> Option<&'static str> {
    let names = |trigger: &Trigger| [protocol(form).event(*trigger), Some(trigger.name())];
    nearest(name, triggers.iter().flat_map(names).flatten())
}
