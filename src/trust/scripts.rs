//! Finds the project's scripts that a command names, so that trust in it ends when one changes.
//!
//! The command is not parsed as a shell would. Any word that is the path of a file counts, since
//! one too many only means being asked for trust again.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::definition::{Hook, McpServer, Origin, limits};
use crate::environment::Environment;
use crate::{disk, text};

/// The extensions of logs and documents, which change as a matter of course and run nothing.
const DATA_EXTENSIONS: &[&str] = &["log", "txt", "md", "jsonl", "csv", "out", "db", "sqlite"];
const LARGEST_SCRIPT: u64 = 256 << 20;
/// How many changes of folder are followed. Each doubles the paths to try.
const MAX_FOLDERS: usize = 6;

/// Each script's path, relative to the project, and the digest of its contents.
type Scripts = Vec<(PathBuf, String)>;

/// Returns the scripts that a command line names.
pub fn scripts(command: &str, origin: &Origin, env: &Environment) -> Scripts {
    find_scripts(&path_words(command, None), &env.project, origin, env)
}

/// Returns a hook's scripts. Those of a hook in another folder of a monorepo have absolute paths.
pub fn hook_scripts(hook: &Hook, env: &Environment) -> Scripts {
    let command = &hook.command;
    let cwd = command.cwd.as_deref();
    let mut words = path_words(&command.to_string(), cwd);
    // An argument or a variable may itself be a command line, as after `sh -c`.
    for text in command.args.iter().flatten().chain(command.env.values()) {
        words.extend(path_words(text, cwd));
    }
    let Some(folder) = &hook.project else {
        return find_scripts(&words, &env.project, &hook.origin, env);
    };
    let mut scripts = find_scripts(&words, folder, &hook.origin, env);
    for (path, _) in &mut scripts {
        *path = folder.join(&path);
    }
    scripts
}

pub fn server_scripts(server: &McpServer, env: &Environment) -> Scripts {
    let words = path_words(&server.transport.to_string(), server.transport.cwd());
    find_scripts(&words, &env.project, &server.origin, env)
}

/// Returns whatever in a command line may be a path, also as seen from `cwd` and from each
/// folder that the line changes to.
fn path_words(command: &str, cwd: Option<&str>) -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || ";&|<>()=".contains(c);
    let unquoted = command
        .split(is_separator)
        .map(|word| word.replace(['"', '\''], ""));
    let mut words: Vec<_> = unquoted.collect();
    words.extend(shlex::split(command).unwrap_or_default());
    words.retain(|word| !word.is_empty());
    let mut folders: Vec<_> = cwd.map(str::to_owned).into_iter().collect();
    for pair in words.windows(2) {
        if (pair[0] == "cd" || pair[0] == "pushd") && !folders.contains(&pair[1]) {
            folders.push(pair[1].clone());
        }
    }
    // A later `cd` starts from an earlier one, so it is applied first.
    for folder in folders.iter().take(MAX_FOLDERS).rev() {
        let below: Vec<_> = words
            .iter()
            .map(|word| format!("{folder}/{word}"))
            .collect();
        words.extend(below);
    }
    words
}

fn find_scripts(words: &[String], project: &Path, origin: &Origin, env: &Environment) -> Scripts {
    let mut scripts = BTreeMap::new();
    for word in words {
        for path in candidates(word, project, origin, env) {
            if let Ok(relative) = path.strip_prefix(project)
                && may_be_program(&path)
                && let Ok(contents) = disk::read_bytes(&path, LARGEST_SCRIPT)
            {
                scripts.insert(relative.to_owned(), text::digest(contents));
            }
        }
    }
    scripts.into_iter().collect()
}

/// The paths that a word may mean. After a variable, as in `$TOOL_DIR/run.sh`, the rest is looked
/// for in the project and in each folder above the file that has the command.
fn candidates(word: &str, project: &Path, origin: &Origin, env: &Environment) -> Vec<PathBuf> {
    if word.starts_with('$')
        && let Some((_variable, rest)) = word.split_once('/')
    {
        let bases = origin
            .dir()
            .ancestors()
            .take(limits::DEPTH)
            .chain([project]);
        return bases.map(|base| env.absolute_path(rest, base)).collect();
    }
    vec![env.absolute_path(word, project)]
}

fn may_be_program(path: &Path) -> bool {
    let is_executable = std::fs::metadata(path).is_ok_and(|metadata| metadata.mode() & 0o111 != 0);
    let extension = path.extension().unwrap_or_default();
    is_executable || !DATA_EXTENSIONS.iter().any(|data| extension == *data)
}
