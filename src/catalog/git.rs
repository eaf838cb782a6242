//! Git sources: their addresses, their checkouts in the cache, and fetching them with `git`.
//!
//! Loading a catalog only reads checkouts that are already in the cache. A fetch builds its
//! checkout in a temporary folder and swaps that in at the end, so a fetch that fails or is killed
//! leaves the previous checkout in use.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::definition::{Code, Diagnostic, Located, Owner, Remote, TrustKind, normalize};
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::process::{Capture, Job};
use crate::trust::TrustChecker;
use crate::{disk, text};

/// The time limit of one `git` command.
const GIT_TIMEOUT: Duration = Duration::from_secs(120);
/// How much of git's output is kept to find the cause of a failure.
const GIT_OUTPUT_BYTES: usize = 4_000;
/// The start of the name of a checkout that is still being fetched.
const PARTIAL_PREFIX: &str = ".partial-";

/// A folder in a git repository, written `git+https://host/org/repo@ref#subdirectory=path`.
#[derive(Debug, Clone, PartialEq)]
pub struct GitSource {
    pub url: String,
    /// A branch, tag or commit. Without one, the default branch is used.
    reference: Option<String>,
    subdirectory: PathBuf,
}

impl GitSource {
    /// Returns whether `text` is an address rather than a local path. It may still be invalid.
    pub fn is_address(text: &str) -> bool {
        text.starts_with("git+")
            || text.starts_with("git@")
            || (text.contains("://") && !text.starts_with("file://"))
    }

    /// Parses an address in a file of `owner`. Only the user may name a local repository.
    pub fn parse(text: &str, owner: &Owner) -> Result<Self> {
        Self::parse_address(text.trim(), owner).map_err(|problem| {
            Error::new(format!("the source {text} {problem}"))
                .hint("write it as git+https://host/org/repo@ref#subdirectory=path")
        })
    }

    /// Parses an address that a file names, and returns `None` if it is not trusted.
    pub(super) fn if_trusted(
        address: &Located<String>,
        checker: &mut TrustChecker,
    ) -> Result<Option<Self>, Diagnostic> {
        let origin = &address.origin;
        let source = Self::parse(&address.value, &origin.owner).map_err(|error| {
            let hint = error.hint.unwrap_or_default();
            Diagnostic::new(Code::SourceRefused, origin, error.message, hint)
        })?;
        let is_trusted = checker.is_trusted(TrustKind::GitSource, &address.value, origin);
        Ok(is_trusted.then_some(source))
    }

    /// Returns whether the two sources differ at most in their subdirectory.
    pub fn is_same_checkout(&self, other: &Self) -> bool {
        self.url == other.url && self.reference == other.reference
    }

    /// Returns the folder of the checkout in the cache, whether or not it exists.
    pub fn checkout_dir(&self, env: &Environment) -> PathBuf {
        let reference = self.reference.as_deref().unwrap_or_default();
        let name = text::short_digest(format!("{}\n{reference}", self.url));
        checkouts_dir(env).join(name)
    }

    /// Returns the checkout and its commit, if the source has been fetched.
    pub fn remote(&self, env: &Environment) -> Option<Remote> {
        let checkout = self.checkout_dir(env);
        // The checkout is detached, so `HEAD` holds the commit itself.
        let head = fs::read_to_string(checkout.join(".git/HEAD")).ok()?;
        Some(Remote {
            url: self.url.clone(),
            address: format!("git+{self}"),
            commit: head.trim().to_owned(),
            checkout,
        })
    }

    /// Returns the source's subdirectory in the cache and its owner, if it has been fetched.
    pub fn locate(&self, env: &Environment) -> Option<(PathBuf, Owner)> {
        let remote = self.remote(env)?;
        let dir = normalize(&remote.checkout.join(&self.subdirectory));
        Some((dir, Owner::Remote(Arc::new(remote))))
    }

    /// Fetches the source into the cache, and passes git's latest line of output to `progress`.
    pub async fn fetch(&self, env: &Environment, progress: impl FnMut(&str)) -> Result<()> {
        let parent = checkouts_dir(env);
        disk::create_private_folder(&parent).map_err(Error::io("create", &parent))?;
        remove_abandoned_checkouts(&parent);
        let partial = tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .tempdir_in(&parent)
            .map_err(Error::io("write to", &parent))?;

        let mut git = Git {
            source: self,
            dir: partial.path(),
            env,
            progress,
        };
        git.check_out().await?;

        // After an exchange the old checkout is in `partial`, and is deleted with it.
        let checkout = self.checkout_dir(env);
        let flags = if checkout.exists() {
            RenameFlags::EXCHANGE
        } else {
            RenameFlags::empty()
        };
        renameat_with(CWD, partial.path(), CWD, &checkout, flags)
            .map_err(Error::io("replace", &checkout))
    }

    /// Fails with the end of a sentence that starts "the source ...".
    fn parse_address(text: &str, owner: &Owner) -> Result<Self, &'static str> {
        let (address, subdirectory) = match text.split_once('#') {
            Some((address, fragment)) => (address, parse_subdirectory(fragment)?),
            None => (text, PathBuf::new()),
        };
        let address = address.strip_prefix("git+").unwrap_or(address);
        let host_and_path = match address.split_once("://") {
            Some(("https", rest)) => rest,
            Some(("file", rest)) if *owner == Owner::User => rest,
            Some(("file", _)) => {
                return Err("is on this machine, which only a flag or your own settings may name");
            }
            _ => return Err("does not use HTTPS"),
        };

        // An `@` before the path ends a user name, and does not start a ref.
        let has_reference = matches!(
            host_and_path.split_once('/'),
            Some((_, path)) if path.contains('@')
        );
        let (url, reference) = match address.rsplit_once('@') {
            Some((url, reference)) if has_reference => (url, Some(reference)),
            _ => (address, None),
        };
        if reference.is_some_and(|reference| !is_valid_reference(reference)) {
            return Err("has a ref that is not a branch, tag or commit");
        }
        Ok(Self {
            url: url.to_owned(),
            reference: reference.map(str::to_owned),
            subdirectory,
        })
    }
}

/// Shows the URL and the ref, without any user name or password.
impl fmt::Display for GitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((scheme, rest)) = self.url.split_once("://")
            && let Some((login, host_and_path)) = rest.split_once('@')
            && !login.contains('/')
        {
            write!(f, "{scheme}://{host_and_path}")?;
        } else {
            f.write_str(&self.url)?;
        }
        if let Some(reference) = &self.reference {
            write!(f, "@{reference}")?;
        }
        Ok(())
    }
}

/// Runs the `git` commands of one fetch.
struct Git<'a, P> {
    source: &'a GitSource,
    /// The empty folder that becomes the checkout.
    dir: &'a Path,
    env: &'a Environment,
    progress: P,
}

impl<P: FnMut(&str)> Git<'_, P> {
    async fn check_out(&mut self) -> Result<()> {
        let url = &self.source.url;
        let reference = self.source.reference.as_deref().unwrap_or("HEAD");
        self.run(&["init", "--quiet", "--template="]).await?;
        let revision = match self.fetch(&["--depth=1", "--", url, reference]).await {
            Ok(()) => "FETCH_HEAD",
            // No server serves a commit by a short hash, and some refuse a full one too. So fetch
            // every branch, and look for the commit among them.
            Err(_) if is_commit_hash(reference) => {
                self.fetch(&["--", url, "+refs/heads/*:refs/fetched/*"])
                    .await?;
                reference
            }
            Err(error) => return Err(error),
        };
        self.run(&["checkout", "--quiet", "--detach", revision, "--"])
            .await
    }

    async fn fetch(&mut self, arguments: &[&str]) -> Result<()> {
        let mut command = vec![
            "fetch",
            "--progress",
            "--no-tags",
            "--no-recurse-submodules",
        ];
        command.extend(arguments);
        self.run(&command).await
    }

    async fn run(&mut self, arguments: &[&str]) -> Result<()> {
        let mut command = vec!["git"];
        for setting in [
            "core.hooksPath=/dev/null",
            "gc.auto=0",
            "maintenance.auto=false",
        ] {
            command.extend(["-c", setting]);
        }
        command.extend(arguments);
        let job = Job {
            timeout: GIT_TIMEOUT,
            ..Job::new(&command, self.dir, self.variables())
        };

        let mut output = Capture::new(GIT_OUTPUT_BYTES, None);
        let on_output = |bytes: &[u8]| {
            output.push(bytes);
            let text = String::from_utf8_lossy(bytes);
            if let Some(line) = text
                .rsplit(['\r', '\n'])
                .find(|line| !line.trim().is_empty())
            {
                (self.progress)(line);
            }
        };
        let cause = match job.stream(on_output).await {
            Ok(status) if status.is_success() => return Ok(()),
            Ok(status) => error_line(&output.finish()).unwrap_or_else(|| format!("git {status}")),
            Err(error) => error.to_string(),
        };
        let error = Error::new(format!("cannot fetch {}: {cause}", self.source));
        match self.source.remote(self.env) {
            Some(_) => Err(error.hint("what was fetched before stays in use")),
            None => Err(error),
        }
    }

    /// Returns an environment in which git never prompts, uses only the source's protocol, and
    /// cannot be pointed at another repository.
    fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.env.variables.clone();
        for name in [
            "GIT_DIR",
            "GIT_WORK_TREE",
            "GIT_INDEX_FILE",
            "GIT_OBJECT_DIRECTORY",
        ] {
            variables.remove(name);
        }
        let protocol = self.source.url.split(':').next().unwrap_or_default();
        for (name, value) in [
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ASKPASS", ""),
            ("GCM_INTERACTIVE", "never"),
            ("GIT_LFS_SKIP_SMUDGE", "1"),
            ("GIT_ALLOW_PROTOCOL", protocol),
        ] {
            variables.insert(name.to_owned(), value.to_owned());
        }
        variables
    }
}

/// Parses the part of an address after `#`.
fn parse_subdirectory(fragment: &str) -> Result<PathBuf, &'static str> {
    let Some(path) = fragment.strip_prefix("subdirectory=") else {
        return Err("has an unknown part after `#`");
    };
    let stays_inside = Path::new(path)
        .components()
        .all(|component| matches!(component, Component::Normal(_) | Component::CurDir));
    if !stays_inside {
        return Err("names a folder outside its repository");
    }
    Ok(path.into())
}

/// Returns whether git would read `reference` as a plain name, and not as an option or a refspec.
fn is_valid_reference(reference: &str) -> bool {
    let is_special = |c: char| c.is_whitespace() || ":*^~?[\\".contains(c);
    reference.starts_with(char::is_alphanumeric) && !reference.contains(is_special)
}

fn is_commit_hash(reference: &str) -> bool {
    reference.len() >= 7 && reference.chars().all(|c| c.is_ascii_hexdigit())
}

/// Returns the first error message in git's output.
fn error_line(output: &str) -> Option<String> {
    output.lines().find_map(|line| {
        let message = line
            .strip_prefix("fatal: ")
            .or(line.strip_prefix("error: "))?;
        Some(message.to_owned())
    })
}

fn checkouts_dir(env: &Environment) -> PathBuf {
    env.cache_dir.join("git")
}

/// Deletes the partial checkouts that killed fetches left behind.
fn remove_abandoned_checkouts(parent: &Path) {
    // A fetch runs at most four commands, so an older folder cannot belong to a running one.
    let max_age = 4 * GIT_TIMEOUT;
    for child in disk::list_folder(parent) {
        let name = child.path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(PARTIAL_PREFIX)
            && let Ok(modified) = child
                .path
                .metadata()
                .and_then(|metadata| metadata.modified())
            && modified.elapsed().is_ok_and(|age| age > max_age)
        {
            // The next fetch tries again if this fails.
            _ = fs::remove_dir_all(&child.path);
        }
    }
}
