//! Git sources: their addresses, their cache, and fetching them with the system's `git`.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::definition::{Code, Diagnostic, Located, Owner, Remote, TrustKind};
use crate::error::{Error, Result};
use crate::process::{Capture, Job};
use crate::settings::{Environment, Vetter};
use crate::{disk, text};

const DEADLINE: Duration = Duration::from_secs(120);
const PARTIAL: &str = ".partial-";

/// `git+https://host/org/repo@ref#subdirectory=path`.
#[derive(Debug, Clone, PartialEq)]
pub struct GitSource {
    pub url: String,
    reference: Option<String>,
    subdirectory: PathBuf,
}

impl GitSource {
    pub fn is_meant(text: &str) -> bool {
        text.starts_with("git+")
            || text.starts_with("git@")
            || (text.contains("://") && !text.starts_with("file://"))
    }

    pub fn parse(text: &str, owner: &Owner) -> Result<Self> {
        let refuse = |why: &str| {
            Error::new(format!("the source {text} {why}"))
                .hint("write it as git+https://host/org/repo@ref#subdirectory=path")
        };
        let (address, fragment) = text
            .trim()
            .split_once('#')
            .unwrap_or((text.trim(), "subdirectory="));
        let subdirectory = Path::new(
            fragment
                .strip_prefix("subdirectory=")
                .ok_or_else(|| refuse("has an unknown part after `#`"))?,
        );
        if subdirectory
            .components()
            .any(|part| !matches!(part, Component::Normal(_) | Component::CurDir))
        {
            return Err(refuse("names a folder outside its repository"));
        }
        let address = address.strip_prefix("git+").unwrap_or(address);
        let rest = match (
            address.strip_prefix("https://"),
            address.strip_prefix("file://"),
        ) {
            (Some(rest), _) => rest,
            (_, Some(rest)) if *owner == Owner::User => rest,
            (_, Some(_)) => {
                return Err(refuse(
                    "is on this machine, which only a flag or your own settings may name",
                ));
            }
            _ => return Err(refuse("does not use HTTPS")),
        };
        // An `@` in the host belongs to a user's name.
        let reference = rest
            .split_once('/')
            .and_then(|(_, path)| path.rsplit_once('@'))
            .map(|(_, reference)| reference);
        if reference.is_some_and(|name| {
            !name.starts_with(char::is_alphanumeric)
                || name.contains(|c: char| c.is_whitespace() || ":*^~?[\\".contains(c))
        }) {
            return Err(refuse("has a ref that is no branch, tag or commit"));
        }
        let url = &address[..address.len() - reference.map_or(0, |name| name.len() + 1)];
        Ok(Self {
            url: url.to_owned(),
            reference: reference.map(str::to_owned),
            subdirectory: subdirectory.to_owned(),
        })
    }

    /// The source that a file names, or `None` while that is not trusted.
    pub(super) fn vetted(
        named: &Located<String>,
        vetter: &mut Vetter,
    ) -> Result<Option<Self>, Diagnostic> {
        let refused = |error: Error| {
            Diagnostic::new(
                Code::SourceRefused,
                &named.origin,
                error.message,
                error.hint.unwrap_or_default(),
            )
        };
        let source = Self::parse(&named.value, &named.origin.owner).map_err(refused)?;
        Ok(vetter
            .admits(TrustKind::GitSource, &named.value, &named.origin)
            .then_some(source))
    }

    pub fn is_same_checkout(&self, other: &Self) -> bool {
        (&self.url, &self.reference) == (&other.url, &other.reference)
    }

    pub fn cache(&self, env: &Environment) -> PathBuf {
        env.cache.join("git").join(text::short_digest(format!(
            "{}\n{}",
            self.url,
            self.reference.as_deref().unwrap_or_default()
        )))
    }

    pub fn remote(&self, env: &Environment) -> Option<Remote> {
        let checkout = self.cache(env);
        let commit = std::fs::read_to_string(checkout.join(".git/HEAD"))
            .ok()?
            .trim()
            .to_owned();
        Some(Remote {
            url: self.url.clone(),
            commit,
            checkout,
        })
    }

    /// Its folder in the cache, if it has been fetched.
    pub fn fetched(&self, env: &Environment) -> Option<(PathBuf, Owner)> {
        let remote = self.remote(env)?;
        Some((
            crate::definition::normalize(&remote.checkout.join(&self.subdirectory)),
            Owner::Remote(Arc::new(remote)),
        ))
    }

    /// Fetches into a folder of its own, which replaces the cached one only when it is whole.
    pub async fn fetch(&self, env: &Environment, mut progress: impl FnMut(&str)) -> Result<()> {
        let (cache, parent) = (self.cache(env), env.cache.join("git"));
        disk::make_private(&parent).map_err(Error::io("create", &parent))?;
        remove_abandoned(&parent);
        let partial = tempfile::Builder::new()
            .prefix(PARTIAL)
            .tempdir_in(&parent)
            .map_err(Error::io("write to", &parent))?;
        let mut git = async |arguments: &[&str]| {
            self.git(arguments, partial.path(), env, &mut progress)
                .await
        };
        let reference = self.reference.as_deref().unwrap_or("HEAD");
        let fetch = [
            "fetch",
            "--progress",
            "--no-tags",
            "--no-recurse-submodules",
        ];
        git(&["init", "--quiet", "--template="]).await?;
        let shallow = git(&[&fetch[..], &["--depth=1", "--", &self.url, reference]].concat()).await;
        // A server gives no commit by a shortened hash, and may give none by a whole one.
        let is_hash = reference.len() >= 7
            && reference
                .chars()
                .all(|character| character.is_ascii_hexdigit());
        let wanted = match shallow {
            Err(_) if is_hash => git(&[
                &fetch[..],
                &["--", &self.url, "+refs/heads/*:refs/fetched/*"],
            ]
            .concat())
            .await
            .map(|()| reference)?,
            other => other.map(|()| "FETCH_HEAD")?,
        };
        git(&["checkout", "--quiet", "--detach", wanted, "--"]).await?;
        let flags = if cache.exists() {
            RenameFlags::EXCHANGE
        } else {
            RenameFlags::empty()
        };
        renameat_with(CWD, partial.path(), CWD, &cache, flags).map_err(Error::io("replace", &cache))
    }

    async fn git(
        &self,
        arguments: &[&str],
        folder: &Path,
        env: &Environment,
        progress: &mut impl FnMut(&str),
    ) -> Result<()> {
        let mut variables = env.variables.clone();
        variables.retain(|name, _| {
            ![
                "GIT_DIR",
                "GIT_WORK_TREE",
                "GIT_INDEX_FILE",
                "GIT_OBJECT_DIRECTORY",
            ]
            .contains(&name.as_str())
        });
        let protocol = self.url.split(':').next().unwrap_or_default();
        let fixed = [
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ASKPASS", ""),
            ("GCM_INTERACTIVE", "never"),
            ("GIT_LFS_SKIP_SMUDGE", "1"),
            ("GIT_ALLOW_PROTOCOL", protocol),
        ];
        variables.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let words = [
            "git",
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
        ]
        .iter()
        .chain(arguments);
        let mut said = Capture::new(4_000, None);
        let job = Job {
            timeout: DEADLINE,
            ..Job::new(words, folder, variables)
        };
        let ending = job.stream(|bytes| {
            said.push(bytes);
            String::from_utf8_lossy(bytes)
                .rsplit(['\r', '\n'])
                .find(|line| !line.trim().is_empty())
                .map(&mut *progress);
        });
        let failure = |cause: &str| {
            Error::new(format!("cannot fetch {self}: {cause}"))
                .hint("what was fetched before stays in use")
        };
        let ending = ending.await.map_err(|error| failure(&error.to_string()))?;
        let said = said.finish();
        let cause = said.lines().find_map(|line| {
            line.strip_prefix("fatal: ")
                .or(line.strip_prefix("error: "))
        });
        if ending.is_success() {
            Ok(())
        } else {
            Err(failure(cause.unwrap_or(&format!("git {ending}"))))
        }
    }
}

impl fmt::Display for GitSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let without_login = self.url.split_once("://").and_then(|(scheme, rest)| {
            Some((
                scheme,
                rest.split_once('@')
                    .filter(|(login, _)| !login.contains('/'))?
                    .1,
            ))
        });
        match without_login {
            Some((scheme, rest)) => write!(f, "{scheme}://{rest}")?,
            None => f.write_str(&self.url)?,
        }
        self.reference
            .iter()
            .try_for_each(|reference| write!(f, "@{reference}"))
    }
}

/// What a fetch that was killed has left.
fn remove_abandoned(parent: &Path) {
    for child in disk::children(parent).iter().filter(|child| {
        child
            .path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().starts_with(PARTIAL))
    }) {
        if child
            .path
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > 4 * DEADLINE))
        {
            _ = std::fs::remove_dir_all(&child.path);
        }
    }
}
