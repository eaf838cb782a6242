//! Reads the keys of a single hook: what it runs, and how.
//!
//! A key that greenroom does not know may change what the command means, as `args` does. So a
//! hook with such a key is kept but refused: it never runs, and the calls it would check ask.

use std::path::Path;

use super::rules::claude_rule;
use crate::definition::{Action, Hook, HookCommand, HookFilter, HookForm, Trigger};
use crate::dialect::document::{Node, Read, ValueError};
use crate::dialect::hook_protocol::HookProtocol;
use crate::dialect::keys::contains_key;
use crate::text::suggest;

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

/// The additional keys of other tools' hooks.
pub const FOREIGN_KEYS: &[&str] = &[
    "type",
    "script",
    "exec",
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
    "rewakeMessage",
    "rewakeSummary",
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

/// The keys that only describe an item to people.
const LABEL_KEYS: &[&str] = &["name", "id", "title", "description", "comment", "note"];

/// A hook that was read.
pub struct ParsedHook {
    pub hook: Hook,
    /// Why the hook will not run, if it will not.
    pub refusal: Option<ValueError>,
}

/// Reads a hook. `refusal` is what the caller already knows to keep it from running.
pub fn hook(
    item: &Node,
    trigger: Trigger,
    filter: HookFilter,
    form: HookForm,
    refusal: Option<ValueError>,
) -> Read<ParsedHook> {
    let mut hook = Hook::new(trigger, filter, form, item.origin());
    if let Some(timeout) = item.get_any(&["timeout_sec", "timeout"]) {
        let is_in_ms = HookProtocol::of(form).is_some_and(|protocol| protocol.hook_timeout_in_ms);
        hook.timeout = Some(timeout.seconds()? / if is_in_ms { 1000 } else { 1 });
    }
    hook.is_command = item
        .optional("type", Node::text)?
        .is_none_or(|kind| kind == "command");
    hook.fail_closed = item.optional("fail_closed", Node::flag)?.unwrap_or(false);
    if let Some(line) = item.get_any(&[PLATFORM_KEY, "script", "bash", "command", "exec"]) {
        hook.command.line = line.text()?;
    } else if refusal.is_none() && other_platform_command(item).is_none() {
        return Err(item.error("`command` is missing", "add `command`"));
    }
    let options_error = read_options(item, &mut hook).err();
    let refusal = refusal.or(options_error);
    hook.refusal = refusal.as_ref().map(|error| error.message.clone());
    Ok(ParsedHook { hook, refusal })
}

/// Returns an error for the first key of `node` that is in none of the lists and is not a label.
pub fn unknown_key(node: &Node, lists: &[&[&str]]) -> Option<ValueError> {
    let known = lists.concat();
    let entries = node.entries().ok()?;
    let unknown = entries
        .iter()
        .find(|entry| !is_label(entry.key) && !contains_key(&known, entry.key))?;
    let hint = suggest(unknown.key, known, "remove the key");
    Some(unknown.error(format!("`{}` is not supported", unknown.key), hint))
}

/// Returns whether `enabled` or `disabled` turns a hook, a group of hooks or a server off.
pub fn is_disabled(node: &Node) -> Read<bool> {
    Ok(node.optional("enabled", Node::flag)? == Some(false)
        || node.optional("disabled", Node::flag)? == Some(true))
}

fn is_label(key: &str) -> bool {
    key.starts_with(['_', '$', '/', '#']) || contains_key(LABEL_KEYS, key)
}

/// Returns a command that is for one operating system only.
fn other_platform_command<'a>(item: &Node<'a>) -> Option<Node<'a>> {
    item.get_any(&["powershell", "windows", "commandWindows", "linux", "osx"])
}

/// Reads the keys in which an error refuses the hook, and does not break the file.
fn read_options(item: &Node, hook: &mut Hook) -> Read<()> {
    if let Some(node) = item.get("onFailure") {
        // As in Claude Code, a value that is not understood blocks.
        hook.fail_closed |= node.value != "continue";
    }
    if let Some(node) = item.get("if") {
        if !hook.trigger.is_for_call() {
            return Err(node.error("`if` applies only to tool calls", "remove `if`"));
        }
        hook.condition = Some(claude_rule(&node.text()?, Action::Deny, &node)?);
    }
    hook.once = item.optional("once", Node::flag)?.unwrap_or(false);
    hook.rewakes = item.optional("asyncRewake", Node::flag)?.unwrap_or(false);
    hook.is_async = hook.rewakes || item.optional("async", Node::flag)?.unwrap_or(false);
    read_command(item, &mut hook.command)
}

fn read_command(item: &Node, command: &mut HookCommand) -> Read<()> {
    if command.line.is_empty()
        && let Some(other) = other_platform_command(item)
    {
        let message = format!("`{}` is for another operating system", other.key);
        return Err(other.error(message, "add a `command` or `bash` for this one"));
    }
    if let Some(exec) = item.get("exec") {
        if let Some(line) = item.get_any(&[PLATFORM_KEY, "script", "bash", "command"]) {
            return Err(exec.error(format!("it has both `exec` and `{}`", line.key), "keep one"));
        }
        command.args = Some(Vec::new());
    }
    if let Some(args) = item.get("args") {
        if !args.value.is_array() {
            return Err(args.type_error("a list"));
        }
        if let Some(line) = item.get_any(&[PLATFORM_KEY, "script", "bash"]) {
            let message = format!("`args` goes with `command`, not with `{}`", line.key);
            return Err(args.error(message, "name the program in `command` alone"));
        }
        command.args = Some(args.texts()?);
    }
    if let Some(shell) = item.get("shell")
        && shell.text()? != "bash"
    {
        return Err(shell.type_error("bash"));
    }
    command.cwd = item.optional("cwd", Node::text)?;
    for variable in item.optional("env", Node::entries)?.unwrap_or_default() {
        command
            .env
            .insert(variable.key.to_owned(), variable.text()?);
    }
    ensure_input_is_not_run(item, command)
}

/// Fails if the command is an interpreter alone, which would run the JSON on its standard input.
fn ensure_input_is_not_run(item: &Node, command: &HookCommand) -> Read<()> {
    let program = Path::new(command.line.trim());
    let has_arguments = command.args.as_ref().is_some_and(|args| !args.is_empty())
        || command.line.trim().contains(char::is_whitespace);
    if !has_arguments && INTERPRETERS.iter().any(|name| program.ends_with(name)) {
        let message = format!(
            "`{}` without `args` would run the hook's input as a script",
            program.display()
        );
        return Err(item.error(message, "name the script in `args`"));
    }
    Ok(())
}
