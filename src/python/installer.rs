//! Builds the virtual environments in the cache that Python code runs in.
//!
//! An environment lists the requirements that were installed in it. One that has all that a session
//! needs is used as it is, so only a first use needs the network.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::disk;
use crate::error::{Error, Result};
use crate::process::{Capture, Job};
use crate::settings::Settings;
use crate::text::{one_line, short_digest};

/// The file in an environment that lists its requirements, one a line.
const INSTALLED: &str = "installed.txt";
const INSTALL_TIMEOUT: Duration = Duration::from_secs(900);
const LOCK_INTERVAL: Duration = Duration::from_millis(200);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
const OUTPUT_BYTES: usize = 8_000;
/// The names under which a Python that `amplifier-core` supports may be on `PATH`.
const CANDIDATES: &[&str] = &[
    "python3",
    "python3.14",
    "python3.13",
    "python3.12",
    "python3.11",
];
const OLDEST_VERSION: (u32, u32) = (3, 11);

type Requirements = BTreeSet<String>;

/// A Python to run the host script with.
pub struct Interpreter {
    pub program: PathBuf,
    /// Each list of requirements that could not be installed, with the cause.
    pub failures: Vec<(Vec<String>, String)>,
}

pub struct Installer<'a> {
    settings: &'a Settings,
    /// Gets the installer's latest line of output from time to time.
    progress: &'a (dyn Fn(&str) + Sync),
}

impl<'a> Installer<'a> {
    pub fn new(settings: &'a Settings, progress: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self { settings, progress }
    }

    /// Returns the user's interpreter, or else that of an environment which has all `lists`.
    pub fn find(&self, lists: &[&[String]]) -> Option<Interpreter> {
        if let Some(program) = &self.settings.python {
            return Some(Interpreter::new(program.clone()));
        }
        let needed = union(lists);
        let mut environments = disk::list_folder(&self.folder()).into_iter();
        let complete = environments.find(|entry| installed(&entry.path).is_superset(&needed))?;
        Some(Interpreter::new(python_in(&complete.path)))
    }

    /// Fails if there is nothing to build an environment with.
    pub async fn ensure_python(&self) -> Result<()> {
        if on_path("uv", self.settings).is_none() {
            base_python(self.settings).await?;
        }
        Ok(())
    }

    /// Builds an environment. A list that cannot be installed does not keep out the others.
    pub async fn build(&self, lists: &[&[String]]) -> Result<Interpreter> {
        let needed = union(lists);
        let name = short_digest(lines(&needed));
        let dir = self.folder().join(&name);
        let _lock = self.lock(&name).await?;
        let mut interpreter = Interpreter::new(python_in(&dir));
        if installed(&dir).is_empty() {
            self.create(&dir).await?;
        }
        let Err(error) = self.install(&dir, needed.clone()).await else {
            return Ok(interpreter);
        };
        let mut distinct = lists.to_vec();
        distinct.sort_by_key(|list| (list.len(), *list));
        distinct.dedup();
        if distinct.len() == 1 {
            return Err(error);
        }
        for list in distinct {
            if let Err(error) = self.install(&dir, union(&[list])).await {
                interpreter.failures.push((list.to_vec(), error.message));
            }
        }
        Ok(interpreter)
    }

    fn folder(&self) -> PathBuf {
        super::cache_dir(&self.settings.env).join("environments")
    }

    /// Waits until no other session or process builds the environment.
    async fn lock(&self, name: &str) -> Result<File> {
        let folder = self.folder();
        disk::create_private_folder(&folder).map_err(Error::io("create", &folder))?;
        let path = folder.join(format!("{name}.lock"));
        let file = File::create(&path).map_err(Error::io("create", &path))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_INTERVAL).await,
                Err(TryLockError::Error(error)) => return Err(Error::io("lock", &path)(error)),
            }
        }
    }

    async fn create(&self, dir: &Path) -> Result<()> {
        // What is there is left from a build that did not finish, or whose Python is gone.
        if dir.exists() {
            fs::remove_dir_all(dir).map_err(Error::io("remove", dir))?;
        }
        let (major, minor) = OLDEST_VERSION;
        let mut command = match on_path("uv", self.settings) {
            Some(uv) => {
                let version = format!(">={major}.{minor}");
                argv(&uv, &["venv", "--no-project", "--python", &version])
            }
            None => argv(&base_python(self.settings).await?.0, &["-I", "-m", "venv"]),
        };
        command.push(dir.into());
        self.run(command, "cannot create a Python environment")
            .await
    }

    /// Installs `wanted`. What is there already is named again, so that it is not replaced.
    async fn install(&self, dir: &Path, mut wanted: Requirements) -> Result<()> {
        let present = installed(dir);
        if present.is_superset(&wanted) {
            return Ok(());
        }
        wanted.extend(present);
        let python = python_in(dir);
        let mut command = match on_path("uv", self.settings) {
            Some(uv) => {
                let flags = ["pip", "install", "--no-sources", "--compile-bytecode"];
                let mut command = argv(&uv, &flags);
                command.extend(["--python".into(), python.into()]);
                command
            }
            None => argv(&python, &["-I", "-m", "pip", "install", "--no-input"]),
        };
        command.push("--".into());
        command.extend(wanted.iter().map(OsString::from));
        self.run(command, "cannot install its dependencies").await?;
        let record = dir.join(INSTALLED);
        disk::write(&record, lines(&wanted)).map_err(Error::io("write", &record))
    }

    /// Runs a command in the cache, where no project's configuration applies to it.
    async fn run(&self, command: Vec<OsString>, failure: &str) -> Result<()> {
        let job = Job {
            timeout: INSTALL_TIMEOUT,
            ..Job::new(command, &self.folder(), installer_variables(self.settings))
        };
        let mut output = Capture::new(OUTPUT_BYTES, None);
        let mut next_report = Instant::now();
        let on_output = |bytes: &[u8]| {
            output.push(bytes);
            if Instant::now() >= next_report
                && let Some(line) = String::from_utf8_lossy(bytes).trim().lines().last()
            {
                next_report = Instant::now() + PROGRESS_INTERVAL;
                (self.progress)(line.trim());
            }
        };
        let cause = match job.stream(on_output).await {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) => format!("{} ({status})", error_text(&output.finish())),
            Err(error) => error.to_string(),
        };
        Err(Error::new(format!("{failure}: {cause}")))
    }
}

impl Interpreter {
    fn new(program: PathBuf) -> Self {
        Self {
            program,
            failures: Vec::new(),
        }
    }
}

/// Says which Python would run a module, and how its dependencies would be installed.
pub async fn describe_interpreter(settings: &Settings) -> Result<String> {
    let env = &settings.env;
    if let Some(program) = &settings.python {
        let version = version(program, settings).await;
        let version = version.map_err(|error| error.hint("correct `python` in your settings"))?;
        let program = env.display_path(program);
        return Ok(format!("{program}, Python {version}; nothing is installed"));
    }
    if let Some(uv) = on_path("uv", settings) {
        let uv = env.display_path(&uv);
        return Ok(format!("{uv} chooses a Python and builds environments"));
    }
    let (program, version) = base_python(settings).await?;
    let program = env.display_path(&program);
    Ok(format!(
        "{program}, Python {version}; venv and pip build environments"
    ))
}

/// Finds a Python on `PATH` that is new enough, and returns it with its version.
async fn base_python(settings: &Settings) -> Result<(PathBuf, String)> {
    for name in CANDIDATES {
        if let Some(program) = on_path(name, settings)
            && let Ok(version) = version(&program, settings).await
        {
            let mut numbers = version.split('.').map(|part| part.parse().unwrap_or(0));
            if numbers.next().zip(numbers.next()) >= Some(OLDEST_VERSION) {
                return Ok((program, version));
            }
        }
    }
    let (major, minor) = OLDEST_VERSION;
    let message = format!("there is no Python {major}.{minor} or later on PATH");
    Err(Error::new(message).hint("install Python or uv, or set `python` in your settings"))
}

async fn version(program: &Path, settings: &Settings) -> Result<String> {
    let command = argv(program, &["--version"]);
    let job = Job::new(command, Path::new("/"), settings.child_env());
    let output = job.output(200).await.map_err(Error::new)?;
    match String::from_utf8_lossy(&output.stdout).strip_prefix("Python ") {
        Some(version) => Ok(version.trim().to_owned()),
        None => Err(Error::new(format!("{} is not Python 3", program.display()))),
    }
}

fn on_path(name: &str, settings: &Settings) -> Option<PathBuf> {
    let dirs = std::env::split_paths(settings.env.var("PATH")?);
    let mut files = dirs.map(|dir| dir.join(name));
    files.find(|file| file.is_absolute() && file.is_file())
}

/// A command's variables, and those by which an installer reaches its index, even secret ones.
fn installer_variables(settings: &Settings) -> BTreeMap<String, String> {
    let mut variables = settings.child_env();
    for (name, value) in &settings.env.variables {
        let is_proxy = name.to_uppercase().ends_with("_PROXY");
        if is_proxy || name.starts_with("PIP_") || name.starts_with("UV_") {
            variables.insert(name.clone(), value.clone());
        }
    }
    variables.insert("GIT_TERMINAL_PROMPT".to_owned(), "0".to_owned());
    variables
}

/// Returns an installer's output from its first error on, or else its end.
fn error_text(output: &str) -> String {
    let is_error = |line: &&str| {
        let line = line.trim_start().to_lowercase();
        line.starts_with("error") || line.starts_with('×')
    };
    let mut lines: Vec<_> = output.lines().collect();
    let end = lines.len().saturating_sub(3);
    lines.drain(..lines.iter().position(is_error).unwrap_or(end));
    one_line(&lines.join(" "), 300)
}

fn argv(program: &Path, arguments: &[&str]) -> Vec<OsString> {
    let mut command = vec![program.into()];
    command.extend(arguments.iter().map(OsString::from));
    command
}

fn python_in(environment: &Path) -> PathBuf {
    environment.join("bin/python")
}

/// Returns what an environment has. One whose Python is gone has nothing.
fn installed(environment: &Path) -> Requirements {
    match fs::read_to_string(environment.join(INSTALLED)) {
        Ok(text) if python_in(environment).exists() => text.lines().map(str::to_owned).collect(),
        _ => Requirements::new(),
    }
}

fn union(lists: &[&[String]]) -> Requirements {
    lists.iter().copied().flatten().cloned().collect()
}

fn lines(requirements: &Requirements) -> String {
    requirements
        .iter()
        .map(|line| format!("{line}\n"))
        .collect()
}
