//! Decides where a session's commands may write, and keeps the sandboxes that enforce it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use super::git_folders::git_folders;
use super::session_log::SessionLog;
use super::session_plan::SessionPlan;
use crate::definition::SandboxMode;
use crate::disk;
use crate::environment::Environment;
use crate::plan::Plan;
use crate::process::Sandbox;
use crate::sync::Locked;
use crate::tool::ShellConfig;

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/shm"];

/// The downloads of a package manager. Nothing in them is on a `PATH` or is read as configuration.
struct Cache {
    /// The variable that moves the base folder.
    variable: Option<&'static str>,
    /// The base folder otherwise, relative to the home folder.
    default: &'static str,
    paths: &'static [&'static str],
}

const CARGO: Cache = Cache {
    variable: Some("CARGO_HOME"),
    default: ".cargo",
    paths: &[
        "registry",
        "git",
        "advisory-db",
        ".package-cache",
        ".package-cache-mutate",
        ".global-cache",
        "advisory-db..lock",
    ],
};

const CACHES: &[Cache] = &[
    CARGO,
    Cache {
        variable: Some("XDG_CACHE_HOME"),
        default: ".cache",
        paths: &[
            "pip", "uv", "yarn", "pnpm", "go-build", "pypoetry", "node-gyp",
        ],
    },
    Cache {
        variable: Some("npm_config_cache"),
        default: ".npm",
        paths: &["_cacache", "_logs"],
    },
    Cache {
        variable: Some("GOPATH"),
        default: "go",
        paths: &["pkg/mod"],
    },
    Cache {
        variable: Some("BUN_INSTALL"),
        default: ".bun",
        paths: &["install/cache"],
    },
    Cache {
        variable: Some("XDG_DATA_HOME"),
        default: ".local/share",
        paths: &["pnpm/store"],
    },
    Cache {
        variable: Some("GRADLE_USER_HOME"),
        default: ".gradle",
        paths: &["caches"],
    },
    Cache {
        variable: None,
        default: ".m2",
        paths: &["repository"],
    },
];

/// A sandbox mode, the folders of `sandbox.write`, and the folders that greenroom adds itself.
type SandboxKey = (SandboxMode, Vec<PathBuf>, Vec<PathBuf>);

/// A run's private `TMPDIR`, and one sandbox for each configuration that its sessions have.
#[derive(Default)]
pub struct Sandboxes {
    temp_folder: Mutex<Option<TempDir>>,
    /// A value is `None` on a system that has no sandbox.
    built: Mutex<HashMap<SandboxKey, Option<Arc<Sandbox>>>>,
}

/// Why commands are less confined than the mode says, if they are.
pub fn sandbox_caveat(env: &Environment) -> Option<&'static str> {
    if !Sandbox::is_available() {
        return Some("this system has no sandbox");
    }
    if env.config_dir().starts_with(&env.project) || env.data_dir.starts_with(&env.project) {
        return Some(
            "the project holds greenroom's own folders, so the sandbox cannot protect them",
        );
    }
    None
}

/// What any command may write to: a few devices, and the package managers' downloads.
pub fn writable_caches(env: &Environment) -> Vec<PathBuf> {
    // A Cargo that has never downloaded anything could not create these from inside the sandbox.
    // Where Cargo is not installed, creating them fails.
    for name in ["registry", "git"] {
        _ = std::fs::create_dir(CARGO.base(env).join(name));
    }
    let mut writable = Vec::new();
    for cache in CACHES {
        for name in cache.paths {
            let path = cache.base(env).join(name);
            if path.exists() {
                writable.push(disk::resolve(&path));
            }
        }
    }
    writable.extend(DEVICES.iter().map(PathBuf::from));
    writable
}

impl Sandboxes {
    /// Returns what a session's commands run with: variables, a sandbox and a timeout.
    pub fn shell(&self, session: &SessionPlan, log: &SessionLog) -> io::Result<ShellConfig> {
        self.shell_with(None, session, log)
    }

    /// Like [`Self::shell`], for a process that may also write to `own_folder`.
    pub fn shell_with(
        &self,
        own_folder: Option<&Path>,
        session: &SessionPlan,
        log: &SessionLog,
    ) -> io::Result<ShellConfig> {
        let plan = session.get();
        let catalog = session.catalog();
        let temp_folder = self.temp_folder(catalog.env())?;
        let mut variables = catalog.settings.child_env();
        variables.insert("TMPDIR".to_owned(), temp_folder.display().to_string());
        let mut private_folders = vec![temp_folder];
        private_folders.extend(own_folder.map(Path::to_owned));
        Ok(ShellConfig {
            env: variables,
            sandbox: self.sandbox(&plan, private_folders, catalog.env(), log)?,
            timeout: plan.shell_timeout,
        })
    }

    /// The run's `TMPDIR`, if a command has needed it yet.
    pub fn existing_temp_folder(&self) -> Option<PathBuf> {
        let folder = self.temp_folder.locked();
        folder.as_ref().map(|folder| folder.path().to_owned())
    }

    pub fn remove_temp_folder(&self) {
        self.temp_folder.locked().take();
    }

    /// The run's `TMPDIR`, which is made on first use.
    pub fn temp_folder(&self, env: &Environment) -> io::Result<PathBuf> {
        let mut slot = self.temp_folder.locked();
        let folder = match slot.take() {
            Some(folder) => folder,
            None => TempDir::with_prefix_in("greenroom-", &env.temp_dir)?,
        };
        Ok(slot.insert(folder).path().to_owned())
    }

    fn sandbox(
        &self,
        plan: &Plan,
        private_folders: Vec<PathBuf>,
        env: &Environment,
        log: &SessionLog,
    ) -> io::Result<Option<Arc<Sandbox>>> {
        if plan.sandbox == SandboxMode::Off {
            return Ok(None);
        }
        let key = (plan.sandbox, plan.writable.clone(), private_folders.clone());
        if let Some(sandbox) = self.built.locked().get(&key) {
            return Ok(sandbox.clone());
        }
        let mut writable = writable_paths(plan, env, log);
        writable.extend(private_folders);
        if let Some(caveat) = sandbox_caveat(env) {
            log.warn_once(caveat.to_owned());
        }
        let sandbox = Sandbox::new(&writable)?.map(Arc::new);
        self.built.locked().insert(key, sandbox.clone());
        Ok(sandbox)
    }
}

impl Cache {
    fn base(&self, env: &Environment) -> PathBuf {
        match self.variable.and_then(|name| env.var(name)) {
            Some(folder) => PathBuf::from(folder),
            None => env.home.join(self.default),
        }
    }
}

/// The paths that a plan's commands may write to. Warns of `sandbox.write` folders that cannot be.
fn writable_paths(plan: &Plan, env: &Environment, log: &SessionLog) -> Vec<PathBuf> {
    let project = env.workspace();
    let is_read_only = plan.sandbox == SandboxMode::ReadOnly;
    let protected = [
        env.config_dir(),
        env.data_dir.clone(),
        env.cache_dir.clone(),
    ];
    // Landlock's grants add up, so a folder above a protected one would open it.
    let is_safe = |path: &Path| {
        let holds_protected = protected.iter().any(|folder| folder.starts_with(path));
        let overlaps_project = project.starts_with(path) || path.starts_with(project);
        !(holds_protected || (is_read_only && overlaps_project))
    };

    for folder in plan.writable.iter().filter(|folder| !is_safe(folder)) {
        log.warn_once(format!(
            "commands may not write to {}: it holds a read-only project or greenroom's own folders",
            folder.display()
        ));
    }
    let mut writable = plan.writable.clone();
    writable.extend(writable_caches(env));
    if !is_read_only {
        writable.extend(git_folders(project, env));
    }
    writable.retain(|path| is_safe(path));
    if !is_read_only {
        writable.push(project.to_owned());
    }
    writable
}
