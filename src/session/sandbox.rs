//! Where a session's commands may write.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::Session;
use crate::definition::SandboxMode;
use crate::disk;
use crate::plan::Plan;
use crate::process::Jail;
use crate::settings::Environment;
use crate::sync::Locked;
use crate::tool::Shell;

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"];
/// Downloads only: nothing here is on a `PATH` or is read as configuration. Each is under the home folder, or under a variable's.
const CACHES: &[(&str, &str, &[&str])] = &[
    (
        "CARGO_HOME",
        ".cargo",
        &[
            "registry",
            "git",
            "advisory-db",
            ".package-cache",
            ".package-cache-mutate",
            ".global-cache",
            "advisory-db..lock",
        ],
    ),
    (
        "XDG_CACHE_HOME",
        ".cache",
        &[
            "pip", "uv", "yarn", "pnpm", "go-build", "pypoetry", "node-gyp",
        ],
    ),
    ("npm_config_cache", ".npm", &["_cacache", "_logs"]),
    ("GOPATH", "go", &["pkg/mod"]),
    ("BUN_INSTALL", ".bun", &["install/cache"]),
    ("XDG_DATA_HOME", ".local/share", &["pnpm/store"]),
    ("GRADLE_USER_HOME", ".gradle", &["caches"]),
    ("", ".m2", &["repository"]),
];

/// A mode, and the further folders that may be written.
type Confinement = (SandboxMode, Vec<PathBuf>);

/// A run's private `TMPDIR`, and a ruleset for each sandbox that its sessions have.
#[derive(Default)]
pub struct Jails {
    temp: Mutex<Option<TempDir>>,
    made: Mutex<HashMap<Confinement, Option<Arc<Jail>>>>,
}

/// Why commands are less confined than the mode says, if they are.
pub fn sandbox_caveat(env: &Environment) -> Option<&'static str> {
    let holds_own = [env.config(), env.data.clone()]
        .iter()
        .any(|own| own.starts_with(&env.project));
    match Jail::is_available() {
        false => Some("this system has no sandbox"),
        true => holds_own.then_some(
            "the project holds greenroom's own folders, so the sandbox cannot protect them",
        ),
    }
}

impl Jails {
    /// Returns the run's `TMPDIR`, if a command has needed it yet.
    pub fn temp_dir(&self) -> Option<PathBuf> {
        let temp = self.temp.locked();
        temp.as_ref().map(|folder| folder.path().to_owned())
    }

    pub fn clear(&self) {
        self.temp.locked().take();
    }
}

impl Session {
    pub(super) fn shell(&self) -> std::io::Result<Shell> {
        let (plan, catalog, jails) = (self.plan(), self.catalog(), &self.run.jails);
        let temp = match &mut *jails.temp.locked() {
            Some(temp) => temp.path().to_owned(),
            empty => empty
                .insert(
                    tempfile::Builder::new()
                        .prefix("greenroom-")
                        .tempdir_in(&catalog.env().temp)?,
                )
                .path()
                .to_owned(),
        };
        let mut variables = catalog.settings.child_variables();
        variables.insert("TMPDIR".to_owned(), temp.display().to_string());
        let key = (plan.sandbox, plan.writable.clone());
        let known = jails.made.locked().get(&key).cloned();
        let jail = match known {
            _ if plan.sandbox == SandboxMode::Off => None,
            Some(jail) => jail,
            None => {
                let (granted, refused) = writable(&plan, catalog.env());
                refused.iter().for_each(|folder| {
                    self.warn_once(format!(
                        "commands may not write to {}: it holds a read-only project or greenroom's own folders",
                        folder.display()
                    ))
                });
                sandbox_caveat(catalog.env())
                    .into_iter()
                    .for_each(|caveat| self.warn_once(caveat.to_owned()));
                let jail = Jail::new(&[granted, vec![temp]].concat())?.map(Arc::new);
                jails.made.locked().entry(key).or_insert(jail).clone()
            }
        };
        Ok(Shell {
            variables,
            jail,
            timeout: plan.shell_timeout,
        })
    }
}

/// The paths that are granted, and those of `sandbox.write` that cannot be.
fn writable(plan: &Plan, env: &Environment) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let (project, is_read_only) = (env.workspace(), plan.sandbox == SandboxMode::ReadOnly);
    let protected = [env.config(), env.data.clone(), env.cache.clone()];
    // Landlock's grants add up, so a folder above a protected one would open it.
    let is_safe = |path: &PathBuf| {
        !protected.iter().any(|own| own.starts_with(path))
            && !(is_read_only && (project.starts_with(path) || path.starts_with(project)))
    };
    let (mut granted, refused): (Vec<_>, Vec<_>) = plan.writable.iter().cloned().partition(is_safe);
    granted.extend(caches(env).into_iter().filter(is_safe));
    if !is_read_only {
        granted.extend(
            git_folders(project, env)
                .into_iter()
                .filter(is_safe)
                .chain([project.to_owned()]),
        );
    }
    (granted, refused)
}

/// What any command may write to: a few devices, and the package managers' downloads.
pub fn caches(env: &Environment) -> Vec<PathBuf> {
    let mut granted = Vec::new();
    for (variable, usual, names) in CACHES {
        let base = env
            .get(variable)
            .map_or_else(|| env.home.join(usual), PathBuf::from);
        // A tool that is installed and has never downloaded anything could not make its cache itself.
        if *usual == ".cargo" && base.is_dir() {
            names[..2]
                .iter()
                .for_each(|name| _ = std::fs::create_dir(base.join(name)));
        }
        granted.extend(
            names
                .iter()
                .map(|name| base.join(name))
                .filter(|path| path.exists())
                .map(|path| disk::resolve(&path)),
        );
    }
    granted.extend(DEVICES.iter().map(PathBuf::from));
    granted
}

/// The git directory of a project that is a worktree, a submodule or a part of a repository.
fn git_folders(project: &Path, env: &Environment) -> Vec<PathBuf> {
    let mut above = project
        .ancestors()
        .take_while(|folder| !env.home.starts_with(folder) && env.stage.is_none());
    let Some(top) = above.find(|folder| folder.join(".git").exists()) else {
        return Vec::new();
    };
    let pointed = |file: PathBuf, base: &Path| {
        Some(disk::resolve(
            &base.join(
                std::fs::read_to_string(file)
                    .ok()?
                    .trim_start_matches("gitdir:")
                    .trim(),
            ),
        ))
    };
    let Some(own) = pointed(top.join(".git"), top) else {
        return vec![top.join(".git")]
            .into_iter()
            .filter(|git| !git.is_symlink())
            .collect();
    };
    // The `.git` file is the project's, and could point anywhere. A real git directory points back, or lies in a repository above.
    let points_back = pointed(own.join("gitdir"), &own) == Some(top.join(".git"));
    let is_submodule = top
        .ancestors()
        .skip(1)
        .any(|folder| own.starts_with(folder.join(".git/modules")));
    let common = pointed(own.join("commondir"), &own).filter(|common| {
        points_back
            && own.starts_with(common)
            && !own.starts_with(top)
            && common.join("HEAD").is_file()
    });
    common
        .into_iter()
        .chain((points_back || is_submodule).then_some(own))
        .collect()
}
