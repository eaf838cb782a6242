//! Hooks in greenroom's, Claude Code's and AgentForge's forms.

use super::handler::{self, FOREIGN_KEYS, KEYS, is_disabled, unknown_key};
use super::keys::same_key;
use super::modules::{module, unsupported_keys};
use super::rules::selector;
use super::sheet::{Flaw, Node, Read};
use crate::definition::{
    Code, Diagnostic, Hook, HookFilter, HookForm, HookMatcher, Module, ToolSelector, Trigger,
};
use crate::text::nearest;

/// Hooks always run one after another, as `sequential` asks.
const GROUP_KEYS: &[&str] = &["matcher", "hooks", "enabled", "disabled", "sequential"];

#[derive(Default)]
pub struct HookList {
    pub commands: Vec<Hook>,
    /// `None` where the list holds commands alone, and so says nothing about modules.
    pub modules: Option<Vec<Module>>,
    pub notes: Vec<Diagnostic>,
}

pub fn hooks(node: &Node) -> Read<HookList> {
    let mut list = HookList::default();
    if node.value.is_object() && node.get_any(&["trigger", "module"]).is_none() {
        node.entries()?
            .iter()
            .try_for_each(|event| claude_event(event, &mut list))?;
        return Ok(list);
    }
    let mut has_commands = false;
    for item in node.items() {
        if item.value.is_string() || item.get("module").is_some() {
            list.modules.get_or_insert_default().push(module(&item)?);
            list.notes.extend(unsupported_keys(&item));
        } else {
            item.only(&[&["trigger", "tool", "name", "description"], KEYS].concat())?;
            list.add_listed(&item, HookForm::Greenroom)?;
            has_commands = true;
        }
    }
    if !has_commands {
        list.modules.get_or_insert_default();
    }
    Ok(list)
}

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
        let named = item.need("trigger")?;
        let trigger = trigger(&named.text()?).map_or_else(|| named.parse(), Ok)?;
        let tools = item.maybe("tool", Node::text)?;
        let filter = HookFilter::Tools(tools.map_or(ToolSelector::Any, |tool| selector(&tool)));
        let refusal = other_type(item)?
            .or_else(|| unknown_key(item, &[&["trigger", "tool"], KEYS, FOREIGN_KEYS]));
        self.add(item, handler::hook(item, trigger, filter, form, refusal)?);
        Ok(())
    }

    /// Adds a `matcher` with its hooks, or a hook that stands in place of such a group.
    fn add_group(&mut self, group: &Node, trigger: Trigger) -> Read<()> {
        if is_disabled(group)? {
            return Ok(());
        }
        let matcher = group.maybe("matcher", Node::text)?;
        let filter = match matcher.filter(|matcher| !["", "*"].contains(&matcher.as_str())) {
            Some(matcher) if HookMatcher::parse(&matcher).is_none() => {
                return Err(group.need("matcher")?.wants("a regular expression"));
            }
            Some(matcher) => HookFilter::Matcher(matcher),
            None => HookFilter::Tools(ToolSelector::Any),
        };
        let nested = group.get("hooks");
        for item in nested.as_ref().unwrap_or(group).items() {
            if is_disabled(&item)? {
                continue;
            }
            let refusal = match other_type(&item)? {
                Some(flaw) if trigger == Trigger::BeforeTool => return Err(flaw),
                Some(flaw) => Some(flaw),
                None if nested.is_some() => unknown_key(group, &[GROUP_KEYS])
                    .or_else(|| unknown_key(&item, &[KEYS, FOREIGN_KEYS])),
                None => unknown_key(&item, &[&["matcher"], KEYS, FOREIGN_KEYS]),
            };
            let read = handler::hook(&item, trigger, filter.clone(), HookForm::Claude, refusal)?;
            self.add(&item, read);
        }
        Ok(())
    }

    fn add(&mut self, item: &Node, (hook, refusal): (Hook, Option<Flaw>)) {
        if let Some(mut flaw) = refusal {
            flaw.message = format!("this hook does not run: {}", flaw.message);
            self.notes.push(flaw.diagnostic(Code::Refused));
        } else {
            let flags = ["async", "asyncRewake"].map(|key| item.get(key));
            for flag in flags.iter().flatten().filter(|flag| flag.value != false) {
                let message = format!("greenroom waits for this hook, despite `{}`", flag.key);
                let flaw = flag.flaw(message, "keep the hook short");
                self.notes.push(flaw.diagnostic(Code::Unsupported));
            }
        }
        self.commands.push(hook);
    }
}

fn other_type(item: &Node) -> Read<Option<Flaw>> {
    let kind = item.maybe("type", Node::text)?;
    Ok(kind.filter(|kind| kind != "command").map(|kind| {
        item.flaw(
            format!("hooks of type `{kind}` do not run in greenroom"),
            "use a hook of type `command`",
        )
    }))
}

fn claude_event(event: &Node, list: &mut HookList) -> Read<()> {
    // Some frameworks keep scripts of their own here, as in `pre: echo started`. Those that could block must be read.
    let names = Trigger::ALL
        .iter()
        .flat_map(|each| [each.name(), each.claude_name()]);
    let blocking = [Trigger::BeforeTool, Trigger::BeforeAgent]
        .map(|each| [each.name(), each.claude_name()])
        .concat();
    let is_foreign = event.value.is_string() && nearest(event.key, blocking).is_none();
    let Some(trigger) = trigger(event.key).filter(|_| !is_foreign) else {
        if let Some(meant) = nearest(event.key, names).filter(|_| !is_foreign) {
            return Err(event.flaw(
                format!("there is no hook event `{}`", event.key),
                format!("did you mean `{meant}`?"),
            ));
        }
        let message = format!("greenroom does not run these `{}` hooks", event.key);
        let can_deny = [
            "PermissionRequest",
            "UserPromptExpansion",
            "BeforeToolSelection",
        ];
        let code = if can_deny.iter().any(|name| same_key(name, event.key)) {
            Code::Unsupported
        } else {
            Code::UnknownKey
        };
        list.notes.push(Diagnostic::new(
            code,
            &event.origin(),
            message,
            "nothing to do if another tool runs them",
        ));
        return Ok(());
    };
    for group in event.items() {
        list.add_group(&group, trigger)?;
    }
    Ok(())
}

fn trigger(name: &str) -> Option<Trigger> {
    Trigger::ALL
        .iter()
        .copied()
        .find(|each| same_key(each.name(), name) || same_key(each.claude_name(), name))
}
