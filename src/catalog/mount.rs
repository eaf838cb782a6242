//! Works out what a tool module provides.
//!
//! A definition lists tool modules by id, such as `tool-bash`. greenroom runs no Python, so a
//! module is either built in, or has a source folder that holds a `tool.yaml` or an `mcp.json`.

use std::path::{Path, PathBuf};

use super::read::read_custom_tool;
use super::{Catalog, GitSource};
use crate::definition::{Code, CustomTool, Diagnostic, Located, McpServer, Module, Origin, Owner};
use crate::dialect::{self, Document};
use crate::environment::Environment;
use crate::trust::TrustChecker;
use crate::{disk, text};

/// What a tool module provides.
pub enum Mount {
    Builtin,
    Tool(CustomTool),
    Servers(Vec<McpServer>),
    /// The module provides nothing, for this reason.
    Unavailable(Diagnostic),
}

impl Mount {
    /// Tries the module's sources in order, then the built-in modules, then the custom tools.
    pub(super) fn resolve(module: &Module, catalog: &Catalog, checker: &mut TrustChecker) -> Self {
        let mut first_error = None;
        for source in sources(module, catalog) {
            match read_source(&source, catalog.env(), checker) {
                Ok(Some(mount)) => return mount,
                Ok(None) => {}
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        if dialect::is_builtin_tool_module(&module.id) {
            return Self::Builtin;
        }
        for tool in &catalog.tools {
            if tool.name == module.id || module.id.strip_prefix("tool-") == Some(&tool.name) {
                return Self::Tool(tool.clone());
            }
        }
        Self::Unavailable(first_error.unwrap_or_else(|| explain_unavailable(module, catalog)))
    }
}

/// Returns the trusted git sources of the tool modules that agents and the active profile list.
pub fn git_sources(catalog: &Catalog, checker: &mut TrustChecker) -> Vec<GitSource> {
    let agents = catalog.agents.usable().map(|entry| &**entry.parsed());
    let layers = catalog.layers.iter().flatten().map(|layer| &layer.agent);
    let mut git_sources = Vec::new();
    for module in agents.chain(layers).flat_map(|agent| &agent.tool_modules) {
        for source in sources(module, catalog) {
            if GitSource::is_address(&source.value)
                && let Ok(Some(git_source)) = GitSource::if_trusted(&source, checker)
            {
                git_sources.push(git_source);
            }
        }
    }
    git_sources
}

/// Returns the folders and git addresses that a module may come from, in order of precedence.
fn sources(module: &Module, catalog: &Catalog) -> Vec<Located<String>> {
    let mut sources = amplifier_overrides(&module.id, catalog.env());
    if let Some(source) = catalog.settings.module_sources.get(&module.id) {
        sources.push(source.clone());
    }
    // The `source` of a built-in module names Amplifier's Python original, which is of no use here.
    if let Some(source) = &module.source
        && !dialect::is_builtin_tool_module(&module.id)
    {
        sources.push(source.clone());
    }
    sources
}

/// Returns the overrides that Amplifier allows for a module: a variable, then a project folder.
fn amplifier_overrides(id: &str, env: &Environment) -> Vec<Located<String>> {
    let mut sources = Vec::new();
    let variable = format!("AMPLIFIER_MODULE_{}", id.to_uppercase().replace('-', "_"));
    if let Some(path) = env.var(&variable) {
        // The origin is put in the working folder, so that a relative path starts from there.
        let origin = Origin::new(env.cwd.join("AMPLIFIER_MODULE"), Owner::User);
        sources.push(origin.locate(path.to_owned()));
    }
    let dir = env.project.join(format!(".amplifier/modules/{id}"));
    if disk::is_folder(&dir) {
        let origin = Origin::new(env.project.join("."), env.project_owner());
        sources.push(origin.locate(dir.display().to_string()));
    }
    sources
}

/// Reads the module at `source`. Returns `None` if that is missing, untrusted or has no module.
fn read_source(
    source: &Located<String>,
    env: &Environment,
    checker: &mut TrustChecker,
) -> Result<Option<Mount>, Diagnostic> {
    let location = if GitSource::is_address(&source.value) {
        GitSource::if_trusted(source, checker)?.and_then(|git_source| git_source.locate(env))
    } else {
        locate_dir(source, env, checker)
    };
    match location {
        Some((dir, owner)) => read_dir(&dir, owner),
        None => Ok(None),
    }
}

/// Finds a local source folder, beside the file that names it or else in the project.
fn locate_dir(
    source: &Located<String>,
    env: &Environment,
    checker: &mut TrustChecker,
) -> Option<(PathBuf, Owner)> {
    let path = source.value.trim_start_matches("file://");
    let candidates = [source.origin.dir(), &env.project].map(|base| env.absolute_path(path, base));
    let dir = candidates.into_iter().find(|dir| disk::is_folder(dir))?;
    if !checker.is_path_trusted(&dir, &source.origin) {
        return None;
    }
    Some((dir, source.origin.owner.clone()))
}

fn read_dir(dir: &Path, owner: Owner) -> Result<Option<Mount>, Diagnostic> {
    let tool_file = Origin::new(dir.join("tool.yaml"), owner.clone());
    if disk::is_file(&tool_file.path) {
        return Ok(Some(Mount::Tool(read_custom_tool(&tool_file)?)));
    }
    let servers_file = Origin::new(dir.join("mcp.json"), owner);
    if !disk::is_file(&servers_file.path) {
        return Ok(None);
    }
    let text = disk::read_text(&servers_file)?;
    let document = Document::parse(&text, &servers_file)?;
    let servers = dialect::servers(&document.root());
    let servers = servers.map_err(|error| error.diagnostic(Code::Syntax))?;
    Ok(Some(Mount::Servers(servers)))
}

fn explain_unavailable(module: &Module, catalog: &Catalog) -> Diagnostic {
    let id = &module.id;
    if module.source.is_some() || catalog.settings.module_sources.contains_key(id) {
        let message = format!("the module `{id}` is not available, so the agent runs without it");
        let hint = "only a source with a `tool.yaml` or an `mcp.json` can be mounted";
        return Diagnostic::new(Code::UnavailableModule, &module.origin, message, hint);
    }
    let message = format!("the module `{id}` is not built in and has no source");
    let builtin_ids = dialect::known_tool_names().filter(|name| name.starts_with("tool-"));
    let fallback = "give it a `source` that holds a `tool.yaml` or an `mcp.json`";
    let hint = text::suggest(id, builtin_ids, fallback);
    Diagnostic::new(Code::UnknownModule, &module.origin, message, hint)
}
