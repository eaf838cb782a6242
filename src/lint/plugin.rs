//! Checks a plugin as a whole, and the scripts that hooks name.

use std::path::{Path, PathBuf};

use super::linter::Linter;
use crate::catalog::Listing;
use crate::definition::{Code, Hook, McpTransport, Origin, Owner, Plugin};
use crate::dialect::{DialectSpec, PLUGINS};
use crate::disk;

/// The programs whose first argument that is not an option is the script that they run.
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "zsh", "python", "python3", "node", "bun", "ruby",
];

pub fn check(linter: &mut Linter, plugin: &Plugin) {
    for hook in &plugin.hooks {
        check_hook(linter, hook, Some(plugin));
    }
    for server in &plugin.servers {
        if let McpTransport::Stdio { command, args, .. } = &server.transport {
            let words = [std::slice::from_ref(command), args].concat();
            if let Some(script) = script_in(&words)
                && Path::new(script).starts_with(&plugin.dir)
            {
                check_exists(linter, Path::new(script), &server.origin);
            }
        }
    }
    for part in PLUGINS.parts {
        let misplaced = plugin.dir.join(PLUGINS.manifest).with_file_name(part.name);
        if disk::is_folder(&misplaced) && !plugin.ships(&misplaced) {
            let manifest = Origin::new(plugin.dir.join(PLUGINS.manifest), Owner::Project);
            let message = format!("`{}` is not loaded from beside the manifest", part.name);
            linter.report(
                Code::HostRefuses,
                &manifest,
                message,
                "move it up, into the plugin's folder",
            );
        }
    }
}

/// Reports a definition in a plugin's usual folder that the manifest leaves out.
pub fn check_shipped(linter: &mut Linter, listing: &Listing) {
    if let Some(plugin) = listing.plugin()
        && plugin.contains(&listing.origin.path)
        && !plugin.ships(&listing.origin.path)
    {
        let host = DialectSpec::of(PLUGINS.dialect).title;
        let message = format!("{host} skips this file: the plugin's manifest lists others instead");
        linter.report(
            Code::HostRefuses,
            &listing.origin,
            message,
            "add it to the manifest",
        );
    }
}

/// Reports a hook whose script, in its plugin or in the project, does not exist.
pub fn check_hook(linter: &mut Linter, hook: &Hook, plugin: Option<&Plugin>) {
    let words = match &hook.command.args {
        Some(args) => [std::slice::from_ref(&hook.command.line), args].concat(),
        None => shlex::split(&hook.command.line).unwrap_or_default(),
    };
    let Some(script) = script_in(&words) else {
        return;
    };
    let script = script.trim_end_matches(';');
    if script.contains(['*', '?', '|', '&', ';', '<', '>']) {
        return;
    }
    let project = hook
        .project
        .as_ref()
        .unwrap_or(&linter.catalog().env().project);
    let path = match plugin {
        Some(plugin) if Path::new(script).starts_with(&plugin.dir) => Some(script.into()),
        Some(plugin) => below_variable(script, Plugin::ROOT_VARIABLE, &plugin.dir),
        // The user's own hook runs in many projects, and need not find its script in each.
        None if hook.origin.owner == Owner::User || hook.command.cwd.is_some() => None,
        None => below_variable(script, "CLAUDE_PROJECT_DIR", project)
            .or_else(|| Some(project.join(script.strip_prefix("./")?))),
    };
    if let Some(path) = path
        && !path.to_string_lossy().contains('$')
    {
        check_exists(linter, &path, &hook.origin);
    }
}

/// Returns the program of a command or, if that is an interpreter, the script that it is given.
fn script_in(words: &[String]) -> Option<&str> {
    let (program, arguments) = words.split_first()?;
    if !INTERPRETERS.contains(&program.as_str()) {
        return Some(program);
    }
    let first = arguments.first().filter(|first| !first.starts_with('-'))?;
    Some(first)
}

/// Resolves a word that starts with `$NAME/` or `${NAME}/`, where that variable holds `dir`.
fn below_variable(word: &str, name: &str, dir: &Path) -> Option<PathBuf> {
    let (first, rest) = word.split_once('/')?;
    let variable = first.strip_prefix('$')?.trim_matches(['{', '}']);
    (variable == name).then(|| dir.join(rest))
}

fn check_exists(linter: &mut Linter, script: &Path, origin: &Origin) {
    if disk::stamp(script).is_none() {
        let path = linter.catalog().env().display_path(script);
        let message = format!("the script `{path}` does not exist");
        linter.report(
            Code::MissingFile,
            origin,
            message,
            "correct the path, or add the file",
        );
    }
}
