//! Reads Codex's settings: what they forbid, its rules for commands, hooks and MCP servers.

use super::{files_in, read_file, settings_files};
use crate::definition::{Dialect, HookForm, PermissionMode};
use crate::dialect::{self, DialectSpec, Node};
use crate::disk;
use crate::settings::Settings;
use crate::settings::enclosing::EnclosingFolder;
use crate::settings::files::Locations;
use crate::trust::TrustChecker;

/// Applies Codex's files.
pub fn read(settings: &mut Settings, enclosing: &[EnclosingFolder], checker: &mut TrustChecker) {
    let places = &DialectSpec::of(Dialect::Codex).files;
    let mut files = settings_files(Dialect::Codex, &settings.env, enclosing);
    files.extend(Locations::of(&places.hooks, &settings.env).files(&settings.env, enclosing));
    for file in files {
        read_file(
            settings,
            Dialect::Codex,
            &file.origin,
            |settings, foreign, root| {
                let profile = active_profile(root);
                let of_profile = profile
                    .as_ref()
                    .and_then(|profile| profile.get("sandbox_mode"));
                if let Some(node) = of_profile.or_else(|| root.get("sandbox_mode")) {
                    let mode = match node.keyword().as_str() {
                        "read-only" => PermissionMode::Plan,
                        _ => PermissionMode::Default,
                    };
                    foreign.set_default_mode(node.locate(mode), file.enclosing, checker);
                }
                let mut lists = vec![dialect::config_rules(root)];
                lists.extend(profile.as_ref().map(dialect::config_rules));
                foreign.add_lists(lists, file.enclosing);
                let diagnostics = &mut settings.diagnostics;
                foreign.read_servers(root.get("mcp_servers"), file.enclosing, diagnostics);
                foreign.read_hooks(root, |_| HookForm::Codex, file.enclosing, diagnostics)
            },
        );
    }

    for file in files_in(settings, &places.rules, "rules", enclosing) {
        let path = file.origin.path.to_path_buf();
        settings.files.push(path.clone());
        let foreign = settings.foreign.entry(Dialect::Codex).or_default();
        match disk::read_text(&file.origin) {
            Ok(text) => {
                foreign.add_lists(
                    vec![dialect::command_rules(&text, &file.origin)],
                    file.enclosing,
                );
                foreign.files.push(path);
            }
            Err(error) => {
                settings.diagnostics.push(error.clone());
                foreign.error = Some(error);
            }
        }
    }
}

/// Returns the table in `profiles` that `profile` selects.
fn active_profile<'a>(root: &Node<'a>) -> Option<Node<'a>> {
    let name = root.value_of("profile").as_str()?;
    root.get("profiles")?.get(name)
}
