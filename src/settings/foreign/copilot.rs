//! Reads Copilot's hook files, the hooks in its settings, and its own lists of MCP servers.

use super::{disable_hooks, files_in, read_file, settings_files};
use crate::definition::{Dialect, HookForm};
use crate::dialect::{DialectSpec, Node};
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;
use crate::settings::files::{self, Locations};
use crate::trust::TrustChecker;

/// Applies Copilot's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder], checker: &mut TrustChecker) {
    let places = &DialectSpec::of(Dialect::Copilot).files;
    for file in files_in(settings, &places.hooks, "json", enclosing) {
        read_file(
            settings,
            Dialect::Copilot,
            &file.origin,
            |settings, foreign, root| {
                // In a hook file, the key is about that file alone.
                if root.optional("disableAllHooks", Node::flag)? == Some(true) {
                    return Ok(());
                }
                foreign.read_hooks(root, form, file.enclosing, &mut settings.diagnostics)
            },
        );
    }

    let mut hooks_disabled = None;
    for file in settings_files(Dialect::Copilot, &settings.env, enclosing) {
        read_file(
            settings,
            Dialect::Copilot,
            &file.origin,
            |settings, foreign, root| {
                if let Some(node) = root.get("disableAllHooks") {
                    hooks_disabled = node.flag()?.then_some(node.locate("disableAllHooks: true"));
                }
                foreign.read_hooks(root, form, file.enclosing, &mut settings.diagnostics)
            },
        );
    }
    if let Some(key) = hooks_disabled {
        disable_hooks(settings, Dialect::Copilot, &key, checker);
    }

    // These files hold no restrictions, so a broken one stops no run.
    for file in Locations::of(&places.own_mcp, &settings.env).files(&settings.env, &[]) {
        files::read(settings, &file.origin, |settings, root| {
            let foreign = settings.foreign.entry(Dialect::Copilot).or_default();
            let servers = root.get_any(&["mcpServers", "servers"]);
            foreign.read_servers(servers, None, &mut settings.diagnostics);
            Ok(())
        });
    }
}

/// The spelling of an event's name chooses the protocol.
fn form(event: &str) -> HookForm {
    if event.starts_with(char::is_lowercase) {
        HookForm::Copilot
    } else {
        HookForm::CopilotPascalCase
    }
}
