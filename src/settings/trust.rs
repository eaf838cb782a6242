//! What a person has trusted and granted, and the check of an item against it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Environment;
use crate::definition::{
    CustomTool, Grant, Hook, McpServer, Origin, Owner, TrustItem, TrustKind, limits,
};
use crate::error::{Error, Result};
use crate::{disk, text};

const VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trust {
    pub project: ProjectTrust,
    pub sources: SourceTrust,
}

/// The stored form, one file a project.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProjectTrust {
    pub project: PathBuf,
    /// `greenroom trust` was run in it, even if it had no items.
    pub trusted: bool,
    pub items: BTreeSet<String>,
    pub grants: Vec<Grant>,
}

/// The stored form of the trusted commit of each git repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceTrust {
    pub commits: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Vetted {
    pub item: TrustItem,
    pub trusted: bool,
}

/// Checks items, and remembers each one, so that listing them runs the same code as using them.
pub struct Vetter<'a> {
    env: &'a Environment,
    trust: &'a Trust,
    pub seen: Vec<Vetted>,
}

impl Trust {
    pub fn read(env: &Environment) -> Result<Self> {
        let [project, sources] = Self::files(env);
        Ok(Self {
            project: load(&project)?,
            sources: load(&sources)?,
        })
    }

    pub fn files(env: &Environment) -> [PathBuf; 2] {
        [
            format!("{}.json", env.project_key()),
            "sources.json".to_owned(),
        ]
        .map(|name| env.data.join("trust").join(name))
    }

    /// Changes what is stored, under a lock, so that two instances lose nothing of each other's.
    pub fn change(env: &Environment, change: impl FnOnce(&mut Self)) -> Result<()> {
        let folder = env.data.join("trust");
        disk::make_private(&folder).map_err(Error::io("create", &folder))?;
        let lock = File::open(&folder).map_err(Error::io("open", &folder))?;
        lock.lock().map_err(Error::io("lock", &folder))?;
        let before = Self::read(env)?;
        let mut after = before.clone();
        change(&mut after);
        let [project, sources] = Self::files(env);
        if after.project != before.project {
            store(
                &project,
                ProjectTrust {
                    project: env.project.clone(),
                    ..after.project
                },
            )?;
        }
        if after.sources != before.sources {
            store(&sources, after.sources)?;
        }
        Ok(())
    }

    /// Stores trust in these items.
    pub fn give<'a>(
        env: &Environment,
        items: impl IntoIterator<Item = &'a TrustItem>,
    ) -> Result<()> {
        Self::change(env, |trust| {
            items.into_iter().for_each(|item| trust.add(item, env))
        })
    }

    pub fn add(&mut self, item: &TrustItem, env: &Environment) {
        match &item.origin.owner {
            Owner::User => {}
            Owner::Project => _ = self.project.items.insert(hash(item, env)),
            Owner::Remote(remote) => {
                _ = self
                    .sources
                    .commits
                    .entry(remote.url.clone())
                    .or_default()
                    .insert(remote.commit.clone())
            }
        }
    }

    pub fn covers(&self, item: &TrustItem, env: &Environment) -> bool {
        match &item.origin.owner {
            Owner::User => true,
            Owner::Project => env.flags.trust || self.project.items.contains(&hash(item, env)),
            Owner::Remote(remote) => self
                .sources
                .commits
                .get(&remote.url)
                .is_some_and(|commits| commits.contains(&remote.commit)),
        }
    }
}

impl<'a> Vetter<'a> {
    pub fn new(env: &'a Environment, trust: &'a Trust) -> Self {
        Self {
            env,
            trust,
            seen: Vec::new(),
        }
    }

    pub fn admits(
        &mut self,
        kind: TrustKind,
        text: impl std::fmt::Display,
        origin: &Origin,
    ) -> bool {
        origin.owner == Owner::User || self.admits_item(TrustItem::new(kind, text, origin))
    }

    /// For an item that runs `command`: the project's scripts that it names are part of it.
    pub fn admits_command(
        &mut self,
        kind: TrustKind,
        text: impl std::fmt::Display,
        command: &str,
        origin: &Origin,
    ) -> bool {
        origin.owner == Owner::User
            || self.admits_item(TrustItem {
                files: scripts(command, origin, self.env),
                ..TrustItem::new(kind, text, origin)
            })
    }

    /// A refused hook needs no trust: it runs nothing, and only makes calls ask.
    pub fn admits_hook(&mut self, hook: &Hook) -> bool {
        hook.origin.owner == Owner::User
            || hook.refusal.is_some()
            || self.admits_item(TrustItem {
                files: hook_scripts(hook, self.env),
                ..TrustItem::new(TrustKind::Hook, hook, &hook.origin)
            })
    }

    pub fn admits_server(&mut self, server: &McpServer) -> bool {
        if server.origin.owner == Owner::User {
            return true;
        }
        let line = server.transport.to_string();
        let words = path_words(&line, server.transport.cwd());
        let text = format!("{}: {line}", server.name);
        self.admits_item(TrustItem {
            files: named_files(&words, &self.env.project, &server.origin, self.env),
            ..TrustItem::new(TrustKind::McpServer, text, &server.origin)
        })
    }

    pub fn admits_tool(&mut self, tool: &CustomTool) -> bool {
        self.admits_command(
            TrustKind::CustomTool,
            format!("{} ({}): {}", tool.name, tool.kind, tool.command),
            &tool.command,
            &tool.origin,
        )
    }

    /// Whether a file may name `path`: one that lies within its project or source, or else with trust.
    pub fn admits_path(&mut self, path: &Path, origin: &Origin) -> bool {
        let inside = match &origin.owner {
            Owner::User => return true,
            Owner::Project => &self.env.project,
            Owner::Remote(remote) => &remote.checkout,
        };
        let resolved = disk::resolve(path);
        let is_secret = [path, &resolved]
            .iter()
            .any(|path| crate::definition::secret_marker(path).is_some());
        let staged = self
            .env
            .stage
            .as_ref()
            .map(|stage| &stage.folder)
            .filter(|folder| resolved.starts_with(folder));
        let is_plain = resolved
            .strip_prefix(staged.unwrap_or(inside))
            .is_ok_and(|rest| !rest.starts_with(".git"))
            && !is_secret;
        is_plain
            || disk::is_bundled(path)
            || self.admits(TrustKind::OutsidePath, self.env.show(&resolved), origin)
    }

    pub fn admits_item(&mut self, item: TrustItem) -> bool {
        let trusted = self.trust.covers(&item, self.env);
        if item.origin.owner != Owner::User && !self.seen.iter().any(|seen| seen.item == item) {
            self.seen.push(Vetted { item, trusted });
        }
        trusted
    }
}

/// The files of the project that a command line names, each with its digest.
pub fn scripts(command: &str, origin: &Origin, env: &Environment) -> Vec<(PathBuf, String)> {
    named_files(&path_words(command, None), &env.project, origin, env)
}

/// The same for a hook. Those of another folder of a monorepo have absolute paths.
pub fn hook_scripts(hook: &Hook, env: &Environment) -> Vec<(PathBuf, String)> {
    let command = &hook.command;
    let mut words = path_words(&command.to_string(), command.cwd.as_deref());
    // An argument or a variable may itself be a command line, as after `sh -c`.
    for text in command.args.iter().flatten().chain(command.env.values()) {
        words.extend(path_words(text, command.cwd.as_deref()));
    }
    let Some(folder) = &hook.project else {
        return named_files(&words, &env.project, &hook.origin, env);
    };
    let files = named_files(&words, folder, &hook.origin, env).into_iter();
    files
        .map(|(path, digest)| (folder.join(path), digest))
        .collect()
}

/// Whatever in a command line may be a path, also as seen from `cwd`.
fn path_words(command: &str, cwd: Option<&str>) -> Vec<String> {
    let mut words: Vec<_> = command
        .split(|c: char| c.is_whitespace() || ";&|<>()=".contains(c))
        .map(|word| word.replace(['"', '\''], ""))
        .collect();
    words.extend(shlex::split(command).unwrap_or_default());
    if let Some(cwd) = cwd {
        let below: Vec<_> = words.iter().map(|word| format!("{cwd}/{word}")).collect();
        words.extend(below);
    }
    words
}

/// The programs in `project` that `words` name, each with its relative path and its digest.
fn named_files(
    words: &[String],
    project: &Path,
    origin: &Origin,
    env: &Environment,
) -> Vec<(PathBuf, String)> {
    let mut files = BTreeMap::new();
    for word in words {
        // After a variable such as `$CLAUDE_PROJECT_DIR` or `$TOOL_DIR`, the rest is looked for in every likely folder.
        let (rest, reach) = word
            .split_once('/')
            .filter(|_| word.starts_with('$'))
            .map_or((word.as_str(), 0), |(_, rest)| (rest, limits::DEPTH));
        for base in origin.folder().ancestors().take(reach).chain([project]) {
            let path = env.path(rest, base);
            let Ok(relative) = path.strip_prefix(project) else {
                continue;
            };
            if is_program(&path) {
                files.extend(
                    disk::read_bytes(&path, 256 << 20)
                        .map(|bytes| (relative.to_owned(), text::digest(bytes))),
                );
            }
        }
    }
    files.into_iter().collect()
}

/// A log or a document that a command names changes as a matter of course, and runs nothing.
fn is_program(path: &Path) -> bool {
    const DATA: &[&str] = &["log", "txt", "md", "jsonl", "csv", "out", "db", "sqlite"];
    let executable = std::fs::metadata(path)
        .is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o111 != 0);
    executable
        || !path
            .extension()
            .is_some_and(|ending| DATA.iter().any(|data| ending == *data))
}

/// Lines do not count, so that editing prose keeps the trust.
fn hash(item: &TrustItem, env: &Environment) -> String {
    let file = item
        .origin
        .path
        .strip_prefix(&env.project)
        .unwrap_or(&item.origin.path);
    let files: Vec<_> = item
        .files
        .iter()
        .map(|(path, digest)| (path.to_string_lossy(), digest))
        .collect();
    text::digest(
        serde_json::json!([item.kind, file.to_string_lossy(), item.text, files]).to_string(),
    )
}

fn load<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.map_err(Error::io("read", path))?,
    };
    let damaged = |error| Error::io("read", path)(error).hint("delete the file and trust again");
    let stored: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(damaged)?;
    if stored.version > VERSION {
        return Err(Error::new(format!(
            "{} was written by a later greenroom",
            path.display()
        ))
        .hint("update greenroom"));
    }
    serde_json::from_value(stored.content).map_err(damaged)
}

fn store(path: &Path, content: impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(&Versioned {
        version: VERSION,
        content,
    })
    .map_err(Error::io("write", path))?;
    disk::write(path, text + "\n").map_err(Error::io("write", path))
}
