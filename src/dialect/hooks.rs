//! Hooks in greenroom's, Claude Code's and AgentForge's forms.

use super::keys::same_key;
use super::modules::module;
use super::rules::selector;
use super::sheet::{Node, Read};
use crate::definition::{
    Code, Diagnostic, Hook, HookFilter, HookForm, Module, ToolSelector, Trigger,
};
use crate::text::nearest;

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
    for item in node.items() {
        if item.value.is_string() || item.get("module").is_some() {
            list.modules.get_or_insert_default().push(module(&item)?);
        } else {
            item.only(&[
                "trigger",
                "tool",
                "command",
                "timeout",
                "fail_closed",
                "name",
                "description",
            ])?;
            list.commands.push(listed(&item, HookForm::Greenroom)?);
        }
    }
    if list.commands.is_empty() {
        list.modules.get_or_insert_default();
    }
    Ok(list)
}

pub fn agentforge_hooks(node: &Node) -> Read<Vec<Hook>> {
    let mut hooks = Vec::new();
    for item in node.items() {
        if item.maybe("enabled", Node::flag)? != Some(false) {
            hooks.push(listed(&item, HookForm::AgentForge)?);
        }
    }
    Ok(hooks)
}

fn listed(item: &Node, form: HookForm) -> Read<Hook> {
    let named = item.need("trigger")?;
    let trigger = trigger(&named.text()?).map_or_else(|| named.parse(), Ok)?;
    let filter = HookFilter::Tools(
        item.maybe("tool", Node::text)?
            .map_or(ToolSelector::Any, |tool| selector(&tool)),
    );
    command_hook(item, trigger, filter, form)
}

fn command_hook(item: &Node, trigger: Trigger, filter: HookFilter, form: HookForm) -> Read<Hook> {
    Ok(Hook {
        trigger,
        filter,
        form,
        command: item
            .get_any(&["script", "bash"])
            .map_or_else(|| item.need("command"), Ok)?
            .text()?,
        timeout: item
            .get_any(&["timeout", "timeout_sec"])
            .as_ref()
            .map(Node::seconds)
            .transpose()?,
        fail_closed: item.maybe("fail_closed", Node::flag)?.unwrap_or(false),
        origin: item.origin(),
    })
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
        list.notes.push(Diagnostic::new(
            Code::UnknownKey,
            &event.origin(),
            message,
            "nothing to do if another tool runs them",
        ));
        return Ok(());
    };
    for group in event.items() {
        let filter = match group
            .maybe("matcher", Node::text)?
            .filter(|matcher| !["", "*"].contains(&matcher.as_str()))
        {
            Some(matcher) if regex::Regex::new(&matcher).is_err() => {
                return Err(group.need("matcher")?.wants("a regular expression"));
            }
            Some(matcher) => HookFilter::Matcher(matcher),
            None => HookFilter::Tools(ToolSelector::Any),
        };
        for item in group.get("hooks").unwrap_or(group).items() {
            match item
                .maybe("type", Node::text)?
                .filter(|kind| kind != "command")
            {
                None => list.commands.push(command_hook(
                    &item,
                    trigger,
                    filter.clone(),
                    HookForm::Claude,
                )?),
                Some(kind) => {
                    let flaw = item.flaw(
                        format!("hooks of type `{kind}` do not run in greenroom"),
                        "use a hook of type `command`",
                    );
                    if trigger == Trigger::BeforeTool {
                        return Err(flaw);
                    }
                    list.notes.push(flaw.diagnostic(Code::UnknownKey));
                }
            }
        }
    }
    Ok(())
}

fn trigger(name: &str) -> Option<Trigger> {
    Trigger::ALL
        .iter()
        .copied()
        .find(|each| same_key(each.name(), name) || same_key(each.claude_name(), name))
}
