//! Applies greenroom's own settings files, each over those before it.
//!
//! Some settings in a project's file need the user's trust, and are skipped without it. The text
//! that describes one to the trust checker goes into a stored digest, and must not change.

use super::enclosing::EnclosingFolder;
use super::files::{self, Locations};
use super::keys::{known_entries, report_unknown};
use super::{Settings, WebSearch, limits, models};
use crate::definition::{
    Code, Diagnostic, Located, Origin, Owner, Sandbox, SandboxMode, ServerState, TrustKind,
};
use crate::dialect::{self, Node, Read};
use crate::trust::TrustChecker;

const TOP_LEVEL_KEYS: &[&str] = &[
    "model",
    "providers",
    "roles",
    "models",
    "profile",
    "bundles",
    "agents",
    "skills",
    "permissions",
    "sandbox",
    "hooks",
    "mcp",
    "delegation",
    "limits",
    "sources",
    "python",
    "amplifier",
    "lint",
    "web_search",
    "theme",
    "keys",
];

/// Reads and applies all of greenroom's settings files.
pub fn read_all(
    settings: &mut Settings,
    enclosing: &[EnclosingFolder],
    checker: &mut TrustChecker,
) {
    let locations = Locations {
        user: Some(settings.env.config_dir().join("settings.yaml")),
        project: &[".greenroom/settings.yaml"],
        local: Some(".greenroom/settings.local.yaml"),
    };
    // A scenario leaves out the user's settings, but where Python is depends on the machine.
    if settings.env.flags.isolated
        && let Some(path) = &locations.user
    {
        let file = Origin::new(path, Owner::User);
        _ = files::parse_and_apply(&file, |root| match root.get("python") {
            Some(node) => apply_python(settings, &node),
            None => Ok(()),
        });
    }
    for file in locations.files(&settings.env, enclosing) {
        files::read_or_block_runs(settings, &file.origin, |settings, root| {
            for entry in known_entries(settings, root, TOP_LEVEL_KEYS)? {
                match file.enclosing {
                    Some(folder) => apply_restriction(settings, &entry, folder)?,
                    None => apply_entry(settings, &entry, checker)?,
                }
            }
            Ok(())
        });
    }
}

/// Selects a profile. A project needs trust to replace the user's, which may hold restrictions.
pub fn apply_profile(settings: &mut Settings, node: &Node, checker: &mut TrustChecker) -> Read<()> {
    let name = node.located_text()?;
    if let Some(current) = &settings.profile
        && current.origin.owner == Owner::User
    {
        let description = format!("profile: {}", name.value);
        if !checker.is_trusted(TrustKind::Setting, description, &name.origin) {
            return Ok(());
        }
    }
    settings.profile = Some(name);
    Ok(())
}

/// Warns that an enclosing folder selects a profile. It may hold restrictions, but only the user
/// and the project select the profile.
pub fn report_enclosing_profile(settings: &mut Settings, node: &Node) -> Read<()> {
    let message = format!(
        "the profile `{}` is selected outside the project, so its restrictions do not apply",
        node.text()?
    );
    let hint = "start in that folder, or move the rules to settings";
    let diagnostic = node.error(message, hint).diagnostic(Code::Unsupported);
    settings.diagnostics.push(diagnostic);
    Ok(())
}

/// Applies `sources`, whose map of modules may also be nested under `modules`.
pub fn apply_sources(settings: &mut Settings, node: &Node) -> Read<()> {
    let modules = node.get("modules").unwrap_or(node.clone());
    for entry in modules.entries()? {
        if entry.value.is_string() {
            let source = entry.located_text()?;
            settings.module_sources.insert(entry.key.to_owned(), source);
        }
    }
    Ok(())
}

/// Puts the strings of `node` at the front of `list`, so that a later layer takes precedence.
pub fn prepend(list: &mut Vec<Located<String>>, node: &Node) -> Read<()> {
    list.splice(..0, node.located_texts()?);
    Ok(())
}

/// Applies a top-level entry of the user's or the project's file.
fn apply_entry(settings: &mut Settings, entry: &Node, checker: &mut TrustChecker) -> Read<()> {
    match entry.key {
        "model" => models::apply_default(settings, entry, checker)?,
        "providers" => models::apply_providers(settings, entry, checker)?,
        "roles" => models::apply_roles(settings, entry, checker)?,
        "models" => models::apply_info(settings, entry)?,
        "profile" => apply_profile(settings, entry, checker)?,
        "bundles" => prepend(&mut settings.bundles, entry)?,
        "agents" => apply_agents(settings, entry)?,
        "skills" => apply_skills(settings, entry)?,
        "permissions" => settings.rules.extend(dialect::rule_lists(entry)?),
        "sandbox" => apply_sandbox(settings, entry, checker)?,
        "hooks" => apply_hooks(settings, entry)?,
        "mcp" => settings.mcp.extend(dialect::servers(entry)?),
        "delegation" | "limits" => limits::apply(settings, entry, Some(checker))?,
        "sources" => apply_sources(settings, entry)?,
        "python" => apply_python(settings, entry)?,
        "amplifier" => apply_amplifier(settings, entry, checker)?,
        "lint" => apply_lint(settings, entry)?,
        "web_search" => apply_web_search(settings, entry, checker)?,
        "theme" => settings.theme = Some(entry.text()?),
        "keys" => apply_key_bindings(settings, entry)?,
        _ => {}
    }
    Ok(())
}

/// Applies a top-level entry of an enclosing folder's file, as far as it restricts.
fn apply_restriction(settings: &mut Settings, entry: &Node, folder: &EnclosingFolder) -> Read<()> {
    match entry.key {
        "permissions" => settings.rules.extend(folder.restricting_rules(entry)?),
        "hooks" => {
            let hooks = dialect::hooks(entry)?;
            settings.hooks.extend(folder.blocking_hooks(hooks.commands));
            settings.diagnostics.extend(hooks.notes);
        }
        "sandbox" => {
            let mode = dialect::sandbox(entry)?.mode;
            settings.sandboxes.push(Sandbox {
                mode: mode.filter(|mode| mode.value != SandboxMode::Off),
                write: Vec::new(),
            });
        }
        "mcp" => {
            let mut servers = dialect::servers(entry)?;
            servers.retain(|server| server.state == ServerState::Disabled);
            settings.mcp.extend(servers);
        }
        "delegation" | "limits" => limits::apply(settings, entry, None)?,
        "profile" => report_enclosing_profile(settings, entry)?,
        _ => {}
    }
    Ok(())
}

fn apply_agents(settings: &mut Settings, node: &Node) -> Read<()> {
    for dirs in known_entries(settings, node, &["dirs"])? {
        prepend(&mut settings.agent_dirs, &dirs)?;
    }
    Ok(())
}

fn apply_skills(settings: &mut Settings, node: &Node) -> Read<()> {
    for entry in known_entries(settings, node, &["dirs", "visibility", "auto_match"])? {
        match entry.key {
            "dirs" => prepend(&mut settings.skill_dirs, &entry)?,
            "visibility" => apply_skill_visibility(settings, &entry)?,
            // A scenario says for itself whether the matcher runs.
            "auto_match" if !settings.env.flags.isolated => settings.auto_match = entry.flag()?,
            _ => {}
        }
    }
    Ok(())
}

fn apply_skill_visibility(settings: &mut Settings, node: &Node) -> Read<()> {
    for entry in known_entries(settings, node, &["enabled", "max_skills_visible"])? {
        match entry.key {
            "enabled" => settings.show_skills = entry.flag()?,
            "max_skills_visible" => settings.max_visible_skills = entry.count()? as usize,
            _ => {}
        }
    }
    Ok(())
}

fn apply_sandbox(settings: &mut Settings, node: &Node, checker: &mut TrustChecker) -> Read<()> {
    settings.sandboxes.push(dialect::sandbox(node)?);
    for variable in node
        .optional("env", Node::located_texts)?
        .unwrap_or_default()
    {
        if checker.is_trusted(TrustKind::Variable, &variable.value, &variable.origin) {
            settings.passed_variables.push(variable.value);
        }
    }
    Ok(())
}

fn apply_hooks(settings: &mut Settings, node: &Node) -> Read<()> {
    let hooks = dialect::hooks(node)?;
    if hooks.modules.is_some_and(|modules| !modules.is_empty()) {
        return Err(node.error(
            "hook modules have no effect in settings",
            "list them in a profile or an agent",
        ));
    }
    settings.hooks.extend(hooks.commands);
    settings.diagnostics.extend(hooks.notes);
    Ok(())
}

fn apply_amplifier(settings: &mut Settings, node: &Node, checker: &mut TrustChecker) -> Read<()> {
    for tools in known_entries(settings, node, &["tools"])? {
        settings.amplifier_adds_tools = match tools.text()?.as_str() {
            "add" => {
                checker.is_trusted(TrustKind::Setting, "amplifier.tools: add", &tools.origin())
            }
            "exact" => false,
            _ => return Err(tools.type_error("add or exact")),
        };
    }
    Ok(())
}

fn apply_python(settings: &mut Settings, node: &Node) -> Read<()> {
    let program = node.located_text()?;
    if program.origin.owner != Owner::User {
        settings.diagnostics.push(Diagnostic::new(
            Code::UnknownSetting,
            &program.origin,
            "a project cannot choose the Python interpreter",
            "move `python` to your own settings",
        ));
    } else if program.value.contains('/') {
        settings.python = Some(settings.absolute_path(&program));
    } else {
        settings.python = Some(program.value.into());
    }
    Ok(())
}

fn apply_lint(settings: &mut Settings, node: &Node) -> Read<()> {
    for ignore in known_entries(settings, node, &["ignore"])? {
        for item in ignore.items() {
            let name = item.text()?;
            if let Ok(code) = name.parse() {
                settings.ignored_codes.push(code);
            } else {
                let codes: Vec<_> = Code::ALL.iter().map(|code| code.name()).collect();
                report_unknown(settings, &item, &name, &codes);
            }
        }
    }
    Ok(())
}

fn apply_web_search(settings: &mut Settings, node: &Node, checker: &mut TrustChecker) -> Read<()> {
    for entry in known_entries(settings, node, &["searxng", "brave_key_env"])? {
        let value = entry.text()?;
        let description = format!("web_search.{}: {value}", entry.key);
        if !checker.is_trusted(TrustKind::Provider, description, &entry.origin()) {
            continue;
        }
        match entry.key {
            "searxng" => settings.web_search = Some(WebSearch::Searxng(value)),
            "brave_key_env" => settings.web_search = WebSearch::brave(&value, &settings.env),
            _ => {}
        }
    }
    Ok(())
}

fn apply_key_bindings(settings: &mut Settings, node: &Node) -> Read<()> {
    let origin = node.origin();
    if origin.owner != Owner::User {
        settings.diagnostics.push(Diagnostic::new(
            Code::UnknownSetting,
            &origin,
            "a project cannot rebind keys",
            "move `keys` to your own settings",
        ));
        return Ok(());
    }
    for binding in node.entries()? {
        let action = binding.locate(binding.key.to_owned());
        settings.key_bindings.push((action, binding.texts()?));
    }
    Ok(())
}
