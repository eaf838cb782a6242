//! Works out what a tool or hook module provides.
//!
//! A definition lists modules by id, such as `tool-bash`. A module is either built in, or has a
//! source folder that holds a `tool.yaml`, an `mcp.json` or Python code.

use std::path::{Path, PathBuf};

use super::python::PythonCode;
use super::read::read_custom_tool;
use super::{Catalog, GitSource};
use crate::definition::{
    Code, CustomTool, Diagnostic, HookModule, Located, McpServer, Module, Origin, Owner,
};
use crate::dialect::{self, Document};
use crate::environment::Environment;
use crate::trust::TrustChecker;
use crate::{disk, text};

/// How the address of an original of a built-in module starts.
const AMPLIFIER_REPOSITORIES: &str = "https://github.com/microsoft/amplifier-";

/// What a module provides.
pub enum Mount {
    Builtin,
    Tool(CustomTool),
    Servers(Vec<McpServer>),
    Python(PythonCode),
    /// The module provides nothing, for this reason.
    Unavailable(Diagnostic),
}

/// What a module provides, and what was passed over on the way there.
pub struct Resolution {
    pub mount: Mount,
    /// Why the source of the highest precedence is not used, if it is not.
    pub skipped: Option<SourceError>,
}

/// Why a module cannot be had from one of its sources.
#[derive(Debug, Clone, PartialEq)]
pub struct SourceError {
    /// The end of a sentence about the module, such as "its code is not trusted".
    pub cause: String,
    pub hint: String,
    /// Whether the user trusts the module, and so counts on its being there.
    pub is_trusted: bool,
}

/// A source that cannot be used.
enum Failure {
    Source(SourceError),
    /// Its address or one of its definition files is not valid.
    Invalid(Diagnostic),
}

impl Resolution {
    /// Tries the module's sources in order, then the built-in modules, then the custom tools.
    pub(super) fn of(module: &Module, catalog: &Catalog, checker: &mut TrustChecker) -> Self {
        let mut skipped = None;
        let mut invalid = None;
        for source in sources(module, catalog) {
            match read_source(module, &source, catalog, checker) {
                Ok(mount) => return Self { mount, skipped },
                Err(Failure::Source(error)) => {
                    skipped.get_or_insert(error);
                }
                Err(Failure::Invalid(problem)) => {
                    skipped.get_or_insert(SourceError::new(&problem.message, &problem.hint));
                    invalid.get_or_insert(problem);
                }
            }
        }
        let is_its_tool = |tool: &&CustomTool| {
            tool.name == module.id || module.id.strip_prefix("tool-") == Some(&tool.name)
        };
        let mount = if is_builtin(&module.id) {
            Mount::Builtin
        } else if let Some(tool) = catalog.tools.iter().find(is_its_tool) {
            skipped = None;
            Mount::Tool(tool.clone())
        } else {
            let explain = || explain_unavailable(module, skipped.as_ref());
            Mount::Unavailable(invalid.unwrap_or_else(explain))
        };
        Self { mount, skipped }
    }

    /// Returns what a user should know: that the module is missing, or is not the one asked for.
    pub fn finding(&self, module: &Module) -> Option<Diagnostic> {
        let substitute = match &self.mount {
            Mount::Unavailable(diagnostic) => return Some(diagnostic.clone()),
            Mount::Builtin => "the built-in one",
            Mount::Tool(_) | Mount::Servers(_) | Mount::Python(_) => "its next source",
        };
        let SourceError { cause, hint, .. } = self.skipped.as_ref()?;
        let id = &module.id;
        let message =
            format!("the module `{id}` is not available, so {substitute} is used: {cause}");
        let code = Code::UnavailableModule;
        Some(Diagnostic::new(code, &module.origin, message, hint))
    }
}

impl SourceError {
    pub(super) fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            hint: hint.into(),
            is_trusted: false,
        }
    }

    pub(super) fn untrusted(cause: &str) -> Self {
        Self::new(cause, "run `greenroom trust`")
    }

    pub(super) fn untrusted_commit(commit: &str, owner: &Owner) -> Self {
        let cause = format!("its commit {commit:.12} is not trusted");
        Self::new(cause, format!("run `{}`", owner.trust_command()))
    }

    pub(super) fn in_trusted_code(cause: String) -> Self {
        Self {
            is_trusted: true,
            ..Self::new(cause, "correct the module, or leave it out")
        }
    }

    /// The error for a module that was Python code, and is now something else.
    pub fn gone() -> Self {
        Self::new("it is no longer Python code", "start a new conversation")
    }

    pub(super) fn with_hint(self, hint: String) -> Self {
        Self { hint, ..self }
    }
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        Self::Source(error)
    }
}

impl From<Diagnostic> for Failure {
    fn from(problem: Diagnostic) -> Self {
        Self::Invalid(problem)
    }
}

/// Returns the trusted git sources of the modules that agents and the active profile list.
pub fn git_sources(catalog: &Catalog, checker: &mut TrustChecker) -> Vec<GitSource> {
    let agents = catalog.agents.usable().map(|entry| &**entry.parsed());
    let layers = catalog.layers.iter().flatten().map(|layer| &layer.agent);
    let mut git_sources = Vec::new();
    for agent in agents.chain(layers) {
        let hook_modules = agent.hook_modules.iter().flatten();
        for module in agent.tool_modules.iter().chain(hook_modules) {
            for source in sources(module, catalog) {
                if GitSource::is_address(&source.value)
                    && let Ok(Some(git_source)) = GitSource::if_trusted(&source, checker)
                {
                    git_sources.push(git_source);
                }
            }
        }
    }
    git_sources
}

fn is_builtin(id: &str) -> bool {
    dialect::is_builtin_tool_module(id) || id.parse::<HookModule>().is_ok()
}

/// Returns the folders and git addresses that a module may come from, in order of precedence.
fn sources(module: &Module, catalog: &Catalog) -> Vec<Located<String>> {
    let mut sources = amplifier_overrides(&module.id, catalog.env());
    if let Some(source) = catalog.settings.module_sources.get(&module.id) {
        sources.push(source.clone());
    }
    if let Some(source) = &module.source {
        // Definitions name the original of a built-in module as a matter of course.
        let address = source
            .value
            .trim()
            .trim_start_matches("git+")
            .to_lowercase();
        if !(is_builtin(&module.id) && address.starts_with(AMPLIFIER_REPOSITORIES)) {
            sources.push(source.clone());
        }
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

fn read_source(
    module: &Module,
    source: &Located<String>,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Result<Mount, Failure> {
    let env = catalog.env();
    let (dir, owner) = if GitSource::is_address(&source.value) {
        locate_checkout(source, catalog, checker)?
    } else {
        locate_dir(source, catalog, checker)?
    };

    let tool_file = Origin::new(dir.join("tool.yaml"), owner.clone());
    if disk::is_file(&tool_file.path) {
        return Ok(Mount::Tool(read_custom_tool(&tool_file)?));
    }
    let servers_file = Origin::new(dir.join("mcp.json"), owner.clone());
    if disk::is_file(&servers_file.path) {
        return Ok(Mount::Servers(read_servers(&servers_file)?));
    }
    let owner = owner_of_code(&dir, owner, env);
    match PythonCode::of_module(module, &dir, owner, &catalog.settings, checker)? {
        Some(code) => Ok(Mount::Python(code)),
        None => Err(Failure::Source(SourceError {
            is_trusted: is_author_trusted(source, catalog),
            ..SourceError::new(
                "its source holds no module",
                "a source needs a `pyproject.toml`, a `tool.yaml` or an `mcp.json`",
            )
        })),
    }
}

/// Code in the project is the project's, even if one of the user's own files names it.
fn owner_of_code(dir: &Path, named_by: Owner, env: &Environment) -> Owner {
    let is_in_checkout = match &named_by {
        Owner::Remote(remote) => dir.starts_with(&remote.checkout),
        Owner::User | Owner::Project => false,
    };
    let is_in_project =
        dir.starts_with(&env.project) || disk::resolve(dir).starts_with(&env.project);
    if is_in_project && !is_in_checkout && env.project_owner() == Owner::Project {
        return Owner::Project;
    }
    named_by
}

fn locate_checkout(
    source: &Located<String>,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Result<(PathBuf, Owner), Failure> {
    let Some(git_source) = GitSource::if_trusted(source, checker)? else {
        let error = match &source.origin.owner {
            Owner::Remote(_) => SourceError::new(
                "the git source that names it is not trusted",
                format!("see `{}`", source.origin.owner.trust_command()),
            ),
            Owner::User | Owner::Project => SourceError::untrusted("its source is not trusted"),
        };
        return Err(error.into());
    };
    git_source.locate(catalog.env()).ok_or_else(|| {
        let trusted_commits = &catalog.settings.trust.sources.commits;
        let hint = format!("run `greenroom trust git+{git_source}`");
        Failure::Source(SourceError {
            is_trusted: trusted_commits.contains_key(&git_source.url),
            ..SourceError::new("its source is not fetched", hint)
        })
    })
}

/// Finds a local source folder, beside the file that names it or else in the project.
fn locate_dir(
    source: &Located<String>,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Result<(PathBuf, Owner), SourceError> {
    let env = catalog.env();
    let path = source.value.trim_start_matches("file://");
    let candidates = [source.origin.dir(), &env.project].map(|base| env.absolute_path(path, base));
    let Some(dir) = candidates.into_iter().find(|dir| disk::is_folder(dir)) else {
        return Err(SourceError {
            is_trusted: is_author_trusted(source, catalog),
            ..SourceError::new(format!("there is no folder {path}"), "correct its `source`")
        });
    };
    if !checker.is_path_trusted(&dir, &source.origin) {
        return Err(SourceError::untrusted("its folder is not trusted"));
    }
    Ok((dir, source.origin.owner.clone()))
}

/// Returns whether the user trusts whoever named a source that has no code to be trusted itself.
fn is_author_trusted(source: &Located<String>, catalog: &Catalog) -> bool {
    let trust = &catalog.settings.trust;
    match &source.origin.owner {
        Owner::User => true,
        Owner::Project => catalog.env().flags.trust || trust.project.trusted,
        Owner::Remote(remote) => trust.sources.commits.contains_key(&remote.url),
    }
}

fn read_servers(file: &Origin) -> Result<Vec<McpServer>, Diagnostic> {
    let text = disk::read_text(file)?;
    let document = Document::parse(&text, file)?;
    dialect::servers(&document.root()).map_err(|error| error.diagnostic(Code::Syntax))
}

fn explain_unavailable(module: &Module, error: Option<&SourceError>) -> Diagnostic {
    let id = &module.id;
    if let Some(SourceError { cause, hint, .. }) = error {
        let message =
            format!("the module `{id}` is not available, so the agent runs without it: {cause}");
        return Diagnostic::new(Code::UnavailableModule, &module.origin, message, hint);
    }
    let message = format!("the module `{id}` is not built in and has no source");
    let tool_ids = dialect::known_tool_names().filter(|name| name.starts_with("tool-"));
    let hook_ids = HookModule::ALL.iter().map(|hook| hook.name());
    let hint = text::suggest(id, tool_ids.chain(hook_ids), "give it a `source`");
    Diagnostic::new(Code::UnknownModule, &module.origin, message, hint)
}
