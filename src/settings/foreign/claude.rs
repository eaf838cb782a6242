//! Reads Claude Code's settings: its permission rules, hooks and disabled MCP servers.
//!
//! Most of its other keys mean nothing here and are ignored. A key that restricts, or that looks
//! like a misspelling of one, gets a warning.

use super::{ForeignSettings, read_file, settings_files};
use crate::definition::{Code, Diagnostic, Dialect, Origin, ServerState, Trigger, TrustKind};
use crate::dialect::{self, Node, Read};
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;
use crate::text::nearest;
use crate::trust::TrustChecker;

const SUPPORTED_KEYS: &[&str] = &[
    "permissions",
    "hooks",
    "disableAllHooks",
    "disabledMcpjsonServers",
];

/// Applies Claude Code's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder], checker: &mut TrustChecker) {
    // The last file that has `disableAllHooks` decides for all of them.
    let mut hooks_disabled_at = None;
    for file in settings_files(Dialect::Claude, &settings.env, enclosing) {
        read_file(
            settings,
            Dialect::Claude,
            &file.origin,
            |settings, foreign, root| {
                if let Some(node) = root.get("disableAllHooks") {
                    hooks_disabled_at = node.flag()?.then_some(node.origin());
                }
                apply(settings, foreign, root, file.enclosing)
            },
        );
    }
    if let Some(origin) = hooks_disabled_at {
        disable_hooks(settings, &origin, checker);
    }
}

fn apply(
    settings: &mut Settings,
    foreign: &mut ForeignSettings,
    root: &Node,
    enclosing: Option<&EnclosingFolder>,
) -> Read<()> {
    if let Some(permissions) = root.get("permissions") {
        foreign.add_rules(&permissions, enclosing)?;
    }
    if let Some(hooks) = root.optional("hooks", dialect::hooks)? {
        foreign.add_hooks(hooks.commands, enclosing);
        settings.diagnostics.extend(hooks.notes);
    }
    if let Some(names) = root.optional("disabledMcpjsonServers", Node::texts)? {
        for server in &mut settings.mcp {
            if names.contains(&server.name) && server.origin.path.ends_with(".mcp.json") {
                server.state = ServerState::Disabled;
            }
        }
    }
    settings.diagnostics.extend(misspelt_keys(root)?);
    settings.diagnostics.extend(unsupported_restrictions(root));
    Ok(())
}

/// Applies the `disableAllHooks` at `origin`. A project needs trust for that, since it also turns
/// off the hooks with which the user checks tool calls.
fn disable_hooks(settings: &mut Settings, origin: &Origin, checker: &mut TrustChecker) {
    let Some(claude) = settings.foreign.get_mut(&Dialect::Claude) else {
        return;
    };
    if claude.hooks.is_empty()
        || !checker.is_trusted(TrustKind::Setting, "disableAllHooks: true", origin)
    {
        return;
    }
    let hooks = std::mem::take(&mut claude.hooks);
    let guard = hooks
        .iter()
        .find(|hook| hook.trigger == Trigger::BeforeTool);
    if let Some(guard) = guard {
        let message = format!(
            "`disableAllHooks` turns off the hook at {}, which checks tool calls",
            guard.origin
        );
        let hint = "remove the key if you did not intend that";
        let diagnostic = Diagnostic::new(Code::DisabledGuard, origin, message, hint);
        settings.diagnostics.push(diagnostic);
    }
}

/// Returns a warning for each key that is close to a supported one.
fn misspelt_keys(root: &Node) -> Read<Vec<Diagnostic>> {
    let mut diagnostics = Vec::new();
    for entry in root.entries()? {
        // This is a real key, though it is close to `disabledMcpjsonServers`.
        if entry.key == "enabledMcpjsonServers" {
            continue;
        }
        let Some(intended) = nearest(entry.key, SUPPORTED_KEYS.iter().copied()) else {
            continue;
        };
        let was_read = root
            .entry(intended)
            .is_some_and(|read| read.key == entry.key);
        if !was_read {
            let message = format!("unknown key `{}` has no effect", entry.key);
            let error = entry.error(message, format!("did you mean `{intended}`?"));
            diagnostics.push(error.diagnostic(Code::MisspeltKey));
        }
    }
    Ok(diagnostics)
}

/// Returns a warning for each key that restricts in Claude Code and has no effect here.
fn unsupported_restrictions(root: &Node) -> Vec<Diagnostic> {
    let permission = |key| root.get("permissions")?.get(key);
    let restricts = |mode: &Node| mode.value == "plan" || mode.value == "dontAsk";
    let unsupported = [
        root.get("allowedMcpServers"),
        root.get("deniedMcpServers"),
        permission("disableBypassPermissionsMode"),
        permission("defaultMode").filter(restricts),
    ];
    let mut diagnostics = Vec::new();
    for node in unsupported.into_iter().flatten() {
        let message = format!("`{}` is not supported, so it restricts nothing", node.key);
        let error = node.error(message, "use deny rules, or the agent's `permissionMode`");
        diagnostics.push(error.diagnostic(Code::Unsupported));
    }
    diagnostics
}
