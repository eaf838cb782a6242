//! Listing and searching, in this process. Ignore files are respected, and what may not be read is left out.

use std::path::{Path, PathBuf};

use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, ToolResult, Work};
use crate::definition::limits::OVERFLOW_BYTES;
use crate::error::Error;
use crate::text::count;

#[derive(Deserialize, JsonSchema)]
pub struct ListDir {
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Glob {
    pattern: String,
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Grep {
    pattern: String,
    path: Option<String>,
    /// Only files that match this
    glob: Option<String>,
}

pub fn list(arguments: ListDir, context: Context) -> Result<Work, ToolResult> {
    Ok(Work::blocking(move || {
        let root = root(arguments.path.as_deref(), &context)?;
        let name = |path: PathBuf| {
            format!(
                "{}{}",
                path.file_name().unwrap_or_default().display(),
                if path.is_dir() { "/" } else { "" }
            )
        };
        let names: Vec<_> = walk(&root, Some(1), &context)
            .filter(|path| *path != root || !root.is_dir())
            .map(name)
            .collect();
        Ok(ToolResult::new(names.join("\n")).with_summary(count(names.len(), "item")))
    }))
}

pub fn glob(arguments: Glob, context: Context) -> Result<Work, ToolResult> {
    Ok(Work::blocking(move || {
        let root = root(arguments.path.as_deref(), &context)?;
        gather(
            &root,
            Some(&arguments.pattern),
            &context,
            "file",
            |_, shown, found| _ = found(shown),
        )
    }))
}

pub fn grep(arguments: Grep, context: Context) -> Result<Work, ToolResult> {
    let matcher = grep_regex::RegexMatcher::new_line_matcher(&arguments.pattern);
    let matcher = matcher.map_err(|error| {
        ToolResult::error(error).with_recovery_hint("escape ( ) [ ] { } . * + ? with a backslash")
    })?;
    Ok(Work::blocking(move || {
        let root = root(arguments.path.as_deref(), &context)?;
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(32 << 20))
            .build();
        gather(
            &root,
            arguments.glob.as_deref(),
            &context,
            "match",
            |path, shown, found| {
                let sink = sinks::Lossy(|number, line| {
                    Ok(found(&format!(
                        "{shown}:{number}:{}",
                        line[..line.floor_char_boundary(400)].trim_end()
                    )))
                });
                // A file that cannot be read has no matches.
                _ = searcher.search_path(&matcher, path, sink);
            },
        )
    }))
}

fn root(given: Option<&str>, context: &Context) -> Result<PathBuf, ToolResult> {
    let root = context.path(given.unwrap_or_default());
    root.metadata()
        .map_err(Error::io("open", Path::new(given.unwrap_or("."))))?;
    Ok(root)
}

fn walk<'c>(
    root: &Path,
    depth: Option<usize>,
    context: &'c Context,
) -> impl Iterator<Item = PathBuf> + use<'c> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false)
        .require_git(false)
        .max_depth(depth)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    walk.build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .take_while(|_| !context.cancel.is_cancelled())
}

/// Hands each file to `look`, which reports lines for as long as it is told to go on.
fn gather(
    root: &Path,
    glob: Option<&str>,
    context: &Context,
    noun: &str,
    mut look: impl FnMut(&Path, &str, &mut dyn FnMut(&str) -> bool),
) -> Result<ToolResult, ToolResult> {
    let compile = |glob: &str| {
        let glob = Path::new(glob)
            .strip_prefix(root)
            .ok()
            .and_then(Path::to_str)
            .unwrap_or(glob);
        let anywhere = if glob.contains('/') {
            glob.trim_start_matches("./").to_owned()
        } else {
            format!("**/{glob}")
        };
        globset::GlobBuilder::new(&anywhere)
            .literal_separator(true)
            .build()
            .map(|glob| glob.compile_matcher())
            .map_err(ToolResult::error)
    };
    let (glob, cwd) = (glob.map(compile).transpose()?, &context.library.env.cwd);
    let is_wanted = |path: &PathBuf| {
        path.is_file()
            && glob.as_ref().is_none_or(|glob| {
                path == root || glob.is_match(path.strip_prefix(root).unwrap_or(path))
            })
    };
    let (mut capture, mut lines, mut bytes, mut hidden) = (context.capture(), 0, 0, 0);
    for path in walk(root, None, context).filter(is_wanted) {
        if (context.hides)(&path) {
            hidden += 1;
            continue;
        }
        look(
            &path,
            &path.strip_prefix(cwd).unwrap_or(&path).to_string_lossy(),
            &mut |line| {
                capture.push(format!("{line}\n").as_bytes());
                (lines, bytes) = (lines + 1, bytes + line.len() as u64);
                bytes < OVERFLOW_BYTES
            },
        );
        if bytes >= OVERFLOW_BYTES {
            break;
        }
    }
    let left_out = if hidden > 0 {
        format!("; {} left out that may not be read", count(hidden, "file"))
    } else {
        String::new()
    };
    Ok(ToolResult::new(capture.finish()).with_summary(format!(
        "{}{}{left_out}",
        if bytes >= OVERFLOW_BYTES {
            "at least "
        } else {
            ""
        },
        count(lines, noun)
    )))
}
