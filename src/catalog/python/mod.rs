//! Finds Python code on disk and checks its trust, without running any of it.
//!
//! `package` reads a module's folder as Python's packaging tools would, `digests` hashes the files
//! of a project's module, and `last_mount` remembers what came of running the code.

mod digests;
mod last_mount;
mod package;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::GitSource;
use super::mount::SourceError;
use crate::definition::{Module, Origin, Owner, TrustItem, TrustKind};
use crate::disk;
use crate::environment::Environment;
use crate::settings::Settings;
use crate::trust::TrustChecker;
pub use last_mount::LastMount;
use package::Package;

/// The library that many of Amplifier's modules import without declaring it. It is not on PyPI.
pub const FOUNDATION_SOURCE: &str = "git+https://github.com/microsoft/amplifier-foundation@main";
/// The releases that the host script is written and tested against.
const AMPLIFIER_CORE: &str = "amplifier-core==2.0.2";
const AGENTFORGE: &str = "agentforge-harness==0.1.3";
/// The most files of a module that are searched for a tool's name.
const SEARCHED_FILES: usize = 1_000;

/// Python code that is trusted, with all that is needed to import it.
#[derive(Debug, Clone, PartialEq)]
pub struct PythonCode {
    /// The module's folder, or the tool file.
    pub path: PathBuf,
    /// Where the code comes from, for display: a path, or a repository and a commit.
    pub source: String,
    pub entry: EntryPoint,
    /// The folders that go on `sys.path`.
    pub import_dirs: Vec<PathBuf>,
    /// The digest of each file, if the code is trusted by those. No other file may be imported.
    pub digests: Option<BTreeMap<PathBuf, String>>,
    /// What must be installed, in the form that `pip` takes.
    pub requirements: Vec<String>,
}

/// Where the host script starts with a piece of code.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryPoint {
    /// An Amplifier module's `mount`, written `package:function`.
    Function(String),
    /// A file that defines subclasses of AgentForge's `Tool`.
    File(PathBuf),
}

impl PythonCode {
    /// Reads the Amplifier module in `dir`. Returns `None` if the folder holds none.
    pub(super) fn of_module(
        module: &Module,
        dir: &Path,
        owner: Owner,
        settings: &Settings,
        checker: &mut TrustChecker,
    ) -> Result<Option<Self>, SourceError> {
        let env = &settings.env;
        let Some(package) = Package::read(dir, &module.id, &owner, env) else {
            return Ok(None);
        };
        let origin = Origin::new(&package.main_file, owner);
        let digests = check_trust(&module.id, dir, &package.contents, &origin, env, checker)?;
        check_config(module, checker)?;

        let details = package.details.map_err(SourceError::in_trusted_code)?;
        let mut requirements = vec![AMPLIFIER_CORE.to_owned()];
        // Nothing is installed for an interpreter that the user named.
        if settings.python.is_none() {
            for requirement in details.dependencies {
                requirements.push(pin_to_trusted_commit(requirement, env, checker)?);
            }
        }
        Ok(Some(Self {
            path: dir.to_owned(),
            source: describe_source(dir, &origin.owner, env),
            entry: EntryPoint::Function(details.entry_point),
            import_dirs: package.import_dirs,
            digests,
            requirements,
        }))
    }

    /// Reads one of AgentForge's tool files.
    pub(super) fn of_tool_file(
        file: &Origin,
        env: &Environment,
        checker: &mut TrustChecker,
    ) -> Result<Self, SourceError> {
        let path = file.path.to_path_buf();
        let contents = std::slice::from_ref(&path);
        let digests = check_trust("tools", &path, contents, file, env, checker)?;
        Ok(Self {
            entry: EntryPoint::File(path.clone()),
            source: env.display_path(&path),
            path,
            import_dirs: Vec::new(),
            digests,
            requirements: vec![AGENTFORGE.to_owned()],
        })
    }
}

/// Returns whether the Python file at `path`, or one under it, has `name` as a string. Only running
/// the code shows its tools, so this is the best sign that one has that name.
pub fn may_define_tool(path: &Path, name: &str) -> bool {
    let mut files = disk::files_under(path, SEARCHED_FILES);
    files.push(path.to_owned());
    let spellings = [format!("\"{name}\""), format!("'{name}'")];
    files.iter().filter(|file| is_python(file)).any(|file| {
        let text = disk::read_text(&Origin::new(file, Owner::User)).unwrap_or_default();
        spellings.iter().any(|quoted| text.contains(quoted))
    })
}

fn is_python(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}

/// Returns the checkout of `amplifier-foundation`, if it is fetched and trusted.
pub fn foundation_dir(settings: &Settings) -> Option<PathBuf> {
    let addresses = [FOUNDATION_SOURCE, FOUNDATION_SOURCE.strip_suffix("@main")?];
    addresses.into_iter().find_map(|address| {
        let source = GitSource::parse(address, &Owner::User).ok()?;
        let (dir, owner) = source.locate(&settings.env)?;
        let origin = Origin::new(dir.join("pyproject.toml"), owner);
        let mut checker = settings.trust_checker();
        let is_trusted = checker.is_trusted(TrustKind::PythonModule, address, &origin);
        is_trusted.then_some(dir)
    })
}

fn describe_source(dir: &Path, owner: &Owner, env: &Environment) -> String {
    if let Owner::Remote(remote) = owner
        && let Ok(source) = GitSource::parse(&remote.url, &Owner::User)
    {
        return format!("{source} at {:.12}", remote.commit);
    }
    env.display_path(dir)
}

/// Checks the code at `path`, which consists of `contents`. Returns its digests if it is a project's.
fn check_trust(
    name: &str,
    path: &Path,
    contents: &[PathBuf],
    origin: &Origin,
    env: &Environment,
    checker: &mut TrustChecker,
) -> Result<Option<BTreeMap<PathBuf, String>>, SourceError> {
    match &origin.owner {
        Owner::User => Ok(None),
        Owner::Remote(remote) => {
            let text = format!("{name} at commit {:.12}", remote.commit);
            if checker.is_trusted(TrustKind::PythonModule, text, origin) {
                return Ok(None);
            }
            Err(SourceError::untrusted_commit(&remote.commit, &origin.owner))
        }
        Owner::Project => {
            let digests = digests::of_files_under(contents)?;
            let text = format!("{name} in {}", env.display_path(path));
            let mut item = TrustItem::new(TrustKind::PythonModule, text, origin);
            for (file, digest) in &digests {
                let relative = file.strip_prefix(&env.project).unwrap_or(file);
                item.files.push((relative.to_owned(), digest.clone()));
            }
            if checker.is_item_trusted(item) {
                return Ok(Some(digests));
            }
            Err(SourceError::untrusted("its code is not trusted"))
        }
    }
}

/// Checks each key of a module's configuration. Only the module knows what a key makes it do, so
/// trust in its code does not extend to what another file tells it.
fn check_config(module: &Module, checker: &mut TrustChecker) -> Result<(), SourceError> {
    let mut is_trusted = true;
    for (key, setting) in &module.config {
        let description = format!("{} {key}: {}", module.id, setting.shown(key));
        is_trusted &= checker.is_trusted(TrustKind::Setting, description, &setting.origin);
    }
    if is_trusted {
        return Ok(());
    }
    Err(SourceError::untrusted("its `config` is not trusted"))
}

/// Replaces the ref in a requirement such as `name @ git+https://…@main` with the fetched commit,
/// and fails unless that is trusted. Any other requirement is returned as it is.
fn pin_to_trusted_commit(
    requirement: String,
    env: &Environment,
    checker: &mut TrustChecker,
) -> Result<String, SourceError> {
    let Some(start) = requirement.find("git+") else {
        return Ok(requirement);
    };
    let (name, rest) = requirement.split_at(start);
    let (address, marker) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
    let source = GitSource::parse(address, &Owner::Project)
        .map_err(|error| SourceError::in_trusted_code(error.message))?;
    if let Some((dir, Owner::Remote(remote))) = source.locate(env) {
        let text = format!("{source} at commit {:.12}", remote.commit);
        let origin = Origin::new(dir.join("pyproject.toml"), Owner::Remote(remote.clone()));
        if checker.is_trusted(TrustKind::PythonModule, text, &origin) {
            let fragment = address.find('#').map_or("", |start| &address[start..]);
            let url = &remote.url;
            let commit = &remote.commit;
            return Ok(format!("{name}git+{url}@{commit}{fragment}{marker}"));
        }
    }
    let cause = format!("its dependency {source} is not trusted");
    let hint = format!("run `greenroom trust git+{source}`");
    Err(SourceError::in_trusted_code(cause).with_hint(hint))
}
