//! The `files` of a saved scenario: what the run read or changed, as it was before the run.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::YAML;
use super::paths::Paths;
use crate::definition::{Builtin, fold_path, secret_marker};
use crate::disk;
use crate::protocol::Record;
use crate::store::Contents;
use crate::trial::Trace;

/// A larger file is left out if the run only read it.
const MAX_READ_FILE_BYTES: u64 = 200_000;

/// Returns an entry for each text file of the project, apart from secrets, `.git` and the files
/// that were read from a skill.
pub fn lines(trace: &Trace, run_folder: &Path, paths: &Paths) -> Vec<String> {
    let env = paths.env();
    let mut files = BTreeMap::new();
    for (path, bytes) in original_contents(trace, run_folder, paths) {
        let Ok(relative) = path.strip_prefix(env.workspace()) else {
            continue;
        };
        if secret_marker(&path).is_some() || fold_path(relative).starts_with(".git") {
            continue;
        }
        if let Some(name) = relative.to_str()
            && let Ok(text) = String::from_utf8(bytes)
        {
            files.insert(name.to_owned(), paths.in_text(&text));
        }
    }
    files
        .iter()
        .map(|(name, text)| format!("{}: {}", YAML.scalar(name), YAML.text(text, 4)))
        .collect()
}

/// Returns the contents before the run of each file that it read or wrote, if the file existed.
fn original_contents(trace: &Trace, run_folder: &Path, paths: &Paths) -> HashMap<PathBuf, Vec<u8>> {
    let env = paths.env();
    // The digest of what each written file held before its first write.
    let mut written = HashMap::new();
    for (_, record) in trace.records() {
        if let Record::FileWritten(delta) = record {
            written.entry(&delta.path).or_insert(&delta.before);
        }
    }

    let mut contents = HashMap::new();
    for traced in trace.calls() {
        if traced.call.tool != Builtin::ReadFile.name()
            || traced.outcome.result.is_error
            || paths.reads_skill_file(traced)
        {
            continue;
        }
        let Some(argument) = traced.call.arguments["file_path"].as_str() else {
            continue;
        };
        let path = disk::resolve(&env.expand_path(argument, &env.cwd));
        if !written.contains_key(&path)
            && let Ok(bytes) = disk::read_bytes(&path, MAX_READ_FILE_BYTES)
        {
            contents.insert(path, bytes);
        }
    }
    let stored = Contents::of_run(run_folder);
    for (path, digest) in written {
        if let Some(digest) = digest
            && let Ok(bytes) = stored.read(digest)
        {
            contents.insert(path.clone(), bytes);
        }
    }
    contents
}
