//! One hook's own keys: what it runs, and how.
//!
//! A key that greenroom does not know may change what the command means, as `args` does. So a
//! hook with such a key is kept but refused: it never runs, and the calls it would check ask.

use std::path::Path;

use super::keys::same_key;
use super::rules::claude_rule;
use super::sheet::{Flaw, Node, Read};
use crate::definition::{Action, Hook, HookCommand, HookFilter, HookForm, Trigger};

/// The keys of a hook in every form.
pub const KEYS: &[&str] = &[
    "command",
    "args",
    "cwd",
    "env",
    "timeout",
    "fail_closed",
    "if",
    "once",
    "enabled",
    "disabled",
];

/// The further keys of other tools' hooks.
pub const FOREIGN_KEYS: &[&str] = &[
    "type",
    "script",
    "bash",
    "linux",
    "osx",
    "windows",
    "powershell",
    "commandWindows",
    "shell",
    "timeout_sec",
    "onFailure",
    "async",
    "asyncRewake",
    "statusMessage",
];

/// The key that holds the command for this operating system in Copilot's hooks.
const PLATFORM_KEY: &str = if cfg!(target_os = "macos") {
    "osx"
} else {
    "linux"
};

/// Programs that, given no arguments, run their standard input.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "ksh", "fish", "pwsh", "python", "python3", "node", "ruby",
    "perl", "php",
];

/// Reads a hook. `refusal` is what is already known to keep it from running.
/// The flaw that is returned says why the hook is refused, if it is.
pub fn hook(
    item: &Node,
    trigger: Trigger,
    filter: HookFilter,
    form: HookForm,
    refusal: Option<Flaw>,
) -> Read<(Hook, Option<Flaw>)> {
    let mut hook = Hook::new(trigger, filter, form, item.origin());
    hook.timeout = item
        .get_any(&["timeout", "timeout_sec"])
        .as_ref()
        .map(Node::seconds)
        .transpose()?;
    hook.fail_closed = item.maybe("fail_closed", Node::flag)?.unwrap_or(false);
    let line = item.get_any(&[PLATFORM_KEY, "script", "bash", "command"]);
    match line {
        Some(line) => hook.command.line = line.text()?,
        None if refusal.is_none() && other_platform(item).is_none() => _ = item.need("command")?,
        None => {}
    }
    let refusal = refusal.or(read_options(item, &mut hook).err());
    hook.refusal = refusal.as_ref().map(|flaw| flaw.message.clone());
    Ok((hook, refusal))
}

/// The first key of `node` that is in none of the lists, and is more than a label.
pub fn unknown_key(node: &Node, lists: &[&[&str]]) -> Option<Flaw> {
    let known = lists.concat();
    let entries = node.entries().ok()?;
    let unknown = entries
        .iter()
        .find(|entry| !is_label(entry.key) && !known.iter().any(|key| same_key(key, entry.key)))?;
    let hint = crate::text::suggest(unknown.key, known, "remove the key");
    Some(unknown.flaw(format!("`{}` is not supported", unknown.key), hint))
}

/// Whether `enabled` or `disabled` turns a hook, a group of hooks or a server off.
pub fn is_disabled(node: &Node) -> Read<bool> {
    Ok(node.maybe("enabled", Node::flag)? == Some(false)
        || node.maybe("disabled", Node::flag)? == Some(true))
}

/// Whether a key only describes its item to people.
fn is_label(key: &str) -> bool {
    const LABELS: &[&str] = &["name", "id", "title", "description", "comment", "note"];
    key.starts_with(['_', '$', '/', '#']) || LABELS.iter().any(|label| same_key(label, key))
}

fn other_platform<'a>(item: &Node<'a>) -> Option<Node<'a>> {
    item.get_any(&["powershell", "windows", "commandWindows", "linux", "osx"])
}

fn read_options(item: &Node, hook: &mut Hook) -> Read<()> {
    if let Some(node) = item.get("onFailure") {
        match node.text()?.as_str() {
            "block" => hook.fail_closed = true,
            "continue" => {}
            _ => return Err(node.wants("block or continue")),
        }
    }
    if let Some(node) = item.get("if") {
        if !matches!(hook.trigger, Trigger::BeforeTool | Trigger::AfterTool) {
            return Err(node.flaw("`if` applies only to tool calls", "remove `if`"));
        }
        hook.condition = Some(claude_rule(&node.text()?, Action::Deny, &node)?);
    }
    hook.once = item.maybe("once", Node::flag)?.unwrap_or(false);
    hook.is_async = item.maybe("async", Node::flag)?.unwrap_or(false);
    read_command(item, &mut hook.command)
}

fn read_command(item: &Node, command: &mut HookCommand) -> Read<()> {
    if command.line.is_empty()
        && let Some(other) = other_platform(item)
    {
        let message = format!("`{}` is for another operating system", other.key);
        return Err(other.flaw(message, "add a `command` or `bash` for this one"));
    }
    if let Some(args) = item.get("args") {
        if !args.value.is_array() {
            return Err(args.wants("a list"));
        }
        if let Some(line) = item.get_any(&[PLATFORM_KEY, "script", "bash"]) {
            let message = format!("`args` goes with `command`, not with `{}`", line.key);
            return Err(args.flaw(message, "name the program in `command` alone"));
        }
        command.args = Some(args.texts()?);
    }
    if let Some(shell) = item.get("shell")
        && shell.text()? != "bash"
    {
        return Err(shell.wants("bash"));
    }
    command.cwd = item.maybe("cwd", Node::text)?;
    for variable in item.maybe("env", Node::entries)?.unwrap_or_default() {
        command
            .env
            .insert(variable.key.to_owned(), variable.text()?);
    }
    let program = Path::new(command.line.trim());
    let has_arguments = command.args.as_ref().is_some_and(|args| !args.is_empty())
        || command.line.trim().contains(char::is_whitespace);
    if !has_arguments && INTERPRETERS.iter().any(|name| program.ends_with(name)) {
        let message = format!(
            "`{}` without `args` would run the hook's input as a script",
            program.display()
        );
        return Err(item.flaw(message, "name the script in `args`"));
    }
    Ok(())
}
