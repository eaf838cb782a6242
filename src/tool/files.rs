//! Reading, writing and editing files.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, ToolResult, Work, line_endings};
use crate::disk;
use crate::error::Error;
use crate::sync::Locked;
use crate::text::{count, digest};

const LINES: usize = 2_000;
/// `read_file` cuts a line at a length between these two, by the size of the model's window.
const SHORTEST_CUT: usize = 500;
const LONGEST_LINE: usize = 20_000;
/// The note at the end of a cut line is these two, with a number between them.
const CUT_START: &str = " [… ";
const CUT_END: &str = " more bytes]";
/// The largest file that is changed, since its contents are kept for undo.
const LARGEST: u64 = 16 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    file_path: String,
    /// First line, from 1
    offset: Option<usize>,
    /// Number of lines
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    file_path: String,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct EditFile {
    file_path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

pub fn read(arguments: ReadFile, context: Context) -> Result<Work, ToolResult> {
    Ok(Work::blocking(move || {
        let path = context.path(&arguments.file_path);
        let failure = |error| {
            ToolResult::from(
                Error::io("read", Path::new(&arguments.file_path))(error)
                    .hint("`glob` and `list_dir` show what is there"),
            )
        };
        let (mut file, length) = disk::open(&path).map_err(failure)?;
        if length <= LARGEST {
            let mut whole = Vec::new();
            file.by_ref()
                .take(LARGEST)
                .read_to_end(&mut whole)
                .and_then(|_| file.rewind())
                .map_err(failure)?;
            context.seen.locked().insert(path, digest(whole));
        }
        numbered(BufReader::new(file), length, &arguments, &context).map_err(failure)
    }))
}

pub fn write(arguments: WriteFile, context: Context) -> Result<Work, ToolResult> {
    let path = context.path(&arguments.file_path);
    let before = present(&path, &arguments.file_path)?;
    if context
        .seen
        .locked()
        .get(&path)
        .zip(before.as_ref())
        .is_some_and(|(seen, now)| *seen != digest(now))
    {
        return Err(ToolResult::error(format!(
            "{} has changed since you read it",
            arguments.file_path
        ))
        .with_recovery_hint("read it again first"));
    }
    let after = match &before {
        Some(before) => {
            let old = as_text(before, &arguments.file_path)?;
            check_no_cut_lines(old, &arguments.content, &arguments.file_path)?;
            line_endings::restore(old, &arguments.content)
        }
        None => arguments.content,
    };
    Ok(Work::Change(FileChange {
        path,
        before,
        after: after.into_bytes(),
    }))
}

pub fn edit(arguments: EditFile, context: Context) -> Result<Work, ToolResult> {
    let (path, name) = (context.path(&arguments.file_path), &arguments.file_path);
    let refuse = |cause: String, hint: &str| ToolResult::error(cause).with_recovery_hint(hint);
    let before = present(&path, name)?.ok_or_else(|| {
        refuse(
            format!("there is no file {name}"),
            "`write_file` creates one",
        )
    })?;
    let text = as_text(&before, name)?;
    if arguments.old_string.is_empty() || arguments.old_string == arguments.new_string {
        return Err(refuse(
            "there is nothing to replace".to_owned(),
            "`old_string` must be text of the file, and differ from `new_string`",
        ));
    }
    // The model is shown plain line ends, whatever the file has.
    let lines: Vec<_> = arguments
        .old_string
        .replace("\r\n", "\n")
        .split('\n')
        .map(regex::escape)
        .collect();
    let old = regex::RegexBuilder::new(&lines.join("\r?\n"))
        .size_limit(1 << 28)
        .build()
        .map_err(ToolResult::error)?;
    check_no_cut_lines(text, &arguments.new_string, name)?;
    let after = match old.find_iter(text).count() {
        0 => {
            return Err(refuse(
                format!("`old_string` is not in {name}"),
                "read the file, and copy the text exactly, without line numbers",
            ));
        }
        several @ 2.. if arguments.replace_all != Some(true) => {
            return Err(refuse(
                format!("`old_string` is in {name} {several} times"),
                "give more of the text around it, or set `replace_all`",
            ));
        }
        _ => old.replace_all(text, |found: &regex::Captures| {
            let from = found.get(0).map_or(0, |whole| whole.start());
            let end = text[from..]
                .find('\n')
                .map(|at| from + at)
                .or_else(|| text[..from].rfind('\n'));
            let ending = if end.is_some_and(|end| text[..end].ends_with('\r')) {
                "\r\n"
            } else {
                "\n"
            };
            arguments
                .new_string
                .replace("\r\n", "\n")
                .replace('\n', ending)
        }),
    };
    Ok(Work::Change(FileChange {
        after: after.into_owned().into_bytes(),
        before: Some(before),
        path,
    }))
}

impl FileChange {
    /// As hunks of a unified diff.
    pub fn diff(&self) -> String {
        let (before, after) = (
            String::from_utf8_lossy(self.before.as_deref().unwrap_or_default()),
            String::from_utf8_lossy(&self.after),
        );
        similar::TextDiff::configure()
            .timeout(Duration::from_millis(500))
            .diff_lines(&*before, &*after)
            .unified_diff()
            .context_radius(2)
            .to_string()
    }

    pub fn make(&self, context: &Context) -> Result<(), ToolResult> {
        disk::write(&self.path, &self.after).map_err(Error::io("write", &self.path))?;
        // After an edit, the session still has not seen what others changed since it read the file.
        let mut seen = context.seen.locked();
        if seen
            .get(&self.path)
            .zip(self.before.as_ref())
            .is_none_or(|(seen, before)| *seen == digest(before))
        {
            seen.insert(self.path.clone(), digest(&self.after));
        }
        Ok(())
    }
}

/// The contents of a file that is about to be changed. A file that `read_file` cannot show
/// faithfully is refused, since what the model writes back would damage it.
fn as_text<'a>(contents: &'a [u8], name: &str) -> Result<&'a str, ToolResult> {
    match str::from_utf8(contents) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err(ToolResult::error(format!(
            "{name} is not UTF-8 text, so it was left unchanged"
        ))
        .with_recovery_hint(
            "change it with a command that knows its encoding, or ask the user to convert it",
        )),
    }
}

/// Refuses text that holds the note which `read_file` puts in place of the rest of a long line.
fn check_no_cut_lines(old: &str, new: &str, name: &str) -> Result<(), ToolResult> {
    let is_cut = |line: &&str| line.ends_with(CUT_END) && line.contains(CUT_START);
    let has_long_line = old.lines().any(|line| line.len() >= SHORTEST_CUT);
    if has_long_line && new.lines().filter(is_cut).count() > old.lines().filter(is_cut).count() {
        return Err(ToolResult::error(format!(
            "{name} was left unchanged: the new text lacks the end of a long line"
        ))
        .with_recovery_hint("use `edit_file` to change only the part that you need"));
    }
    Ok(())
}

fn present(path: &Path, name: &str) -> Result<Option<Vec<u8>>, ToolResult> {
    match disk::read_bytes(path, LARGEST) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.map_err(Error::io("change", Path::new(name)))?)),
    }
}

fn numbered(
    mut file: impl BufRead,
    length: u64,
    arguments: &ReadFile,
    context: &Context,
) -> io::Result<ToolResult> {
    if file.fill_buf()?.contains(&0) {
        return Ok(ToolResult::new(format!(
            "{} is a binary file of {length} bytes",
            arguments.file_path
        ))
        .with_summary("binary"));
    }
    let first = arguments.offset.unwrap_or(1).max(1);
    let (mut output, mut line, mut next) = (String::new(), Vec::new(), 1);
    while next < first && !context.cancel.is_cancelled() && file.skip_until(b'\n')? > 0 {
        next += 1;
    }
    let (longest, mut has_more) = ((context.limit / 4).clamp(SHORTEST_CUT, LONGEST_LINE), false);
    let mut is_lossy = false;
    while file
        .by_ref()
        .take(longest as u64)
        .read_until(b'\n', &mut line)?
        > 0
    {
        let rest = if line.ends_with(b"\n") {
            0
        } else {
            file.skip_until(b'\n')?
        };
        let cut = if rest > 0 {
            format!("{CUT_START}{rest}{CUT_END}")
        } else {
            String::new()
        };
        let shown = format!(
            "{next}\t{}{cut}\n",
            String::from_utf8_lossy(&line)
                .trim_end_matches(['\r', '\n'])
                .trim_start_matches('\u{feff}')
        );
        has_more = next.saturating_sub(first) >= arguments.limit.unwrap_or(LINES)
            || output.len() + shown.len() + 200 > context.limit;
        if has_more {
            break;
        }
        output.push_str(&shown);
        // A cut may fall within a character, which leaves an error without a length.
        is_lossy |=
            str::from_utf8(&line).is_err_and(|error| rest == 0 || error.error_len().is_some());
        line.clear();
        next += 1;
    }
    let mut summary = match next.saturating_sub(first) {
        0 if !has_more => format!("the file has {}", count(next - 1, "line")),
        lines => count(lines, "line"),
    };
    if is_lossy {
        summary.push_str("; not UTF-8, so \u{fffd} stands for the bytes that cannot be shown");
    }
    Ok(ToolResult {
        next_actions: has_more
            .then(|| format!("there is more from offset {next}"))
            .into_iter()
            .collect(),
        ..ToolResult::new(output).with_summary(summary)
    })
}
