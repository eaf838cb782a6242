//! Static analysis of a bash command line.
//!
//! [`analyze`] parses a line and lists everything that it runs, reads and writes, without running
//! any of it. Text that is only known at run time, such as `$name` or `$(date)`, becomes a
//! [`HOLE`]. Where the analysis cannot be sure what bash would do, it reports the line as
//! [`Opaque`], and the policy then asks a person.
//!
//! - `parse` makes the syntax tree. `walk` visits it, and tracks the shell's `folder_set`.
//! - `word` expands one word, and `variables` decides which variables have a known value.
//! - `wrappers` and `runners` find the command inside `sudo …`, `uv run …` and the like.
//! - `arguments` decides which words of a command may be paths, and `paths` which files they name.
//! - `options` skips a program's options, and `filters` recognizes commands that only read stdin.

mod arguments;
mod filters;
mod folder_set;
pub mod options;
mod parse;
mod paths;
mod runners;
mod variables;
mod walk;
mod word;
mod wrappers;

use std::fmt;
use std::path::{Path, PathBuf};

use brush_parser::ParserOptions;

use variables::Overrides;
use walk::Walker;

/// Stands for text that is computed at run time. No real argument can contain this character.
pub const HOLE: char = '\0';

/// The folders that a line can refer to.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    pub cwd: &'a Path,
    pub home: &'a Path,
    pub project: &'a Path,
    /// The value of `TMPDIR`.
    pub temp: &'a Path,
    /// Returns whether a folder is in the project once its links are followed.
    pub is_in_project: &'a dyn Fn(&Path) -> bool,
}

/// One thing that a line does.
#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Command(ShellCommand),
    Redirection { writes: bool, path: PathBuf },
    Argument(PathArgument),
    Opaque(Opaque),
}

/// A simple command, with its quotes removed and a [`HOLE`] for each piece of computed text.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ShellCommand {
    pub words: Vec<String>,
    /// The assignments before the command that are not known to be harmless.
    pub variables: Vec<String>,
    /// The words as they were typed. Empty for a command that another one starts.
    pub source: Vec<String>,
    /// Whether a hole could turn into several words, as an unquoted variable or a glob can.
    pub may_split: bool,
    /// Whether it needs no rule of its own when the rest of the line is allowed.
    pub is_auxiliary: bool,
}

/// A word of a command that may name a file.
#[derive(Debug, Clone, PartialEq)]
pub struct PathArgument {
    pub path: PathBuf,
    pub is_glob: bool,
    pub certainty: Certainty,
}

/// How sure the analysis is that an argument names its path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Certainty {
    /// The word spells out the path.
    Literal,
    /// The word is probably a pattern or a filter, and counts only if such a file exists.
    IfExists,
    /// Part of the word is computed, and the path is one that it could turn out to be.
    Guess,
}

/// Why a line cannot be analyzed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Opaque {
    Syntax,
    TooLarge,
    TooManyFolders,
    TooManyBraceWords,
    ComputedName,
    ComputedInnerCommand,
    ComputedFolder,
    ComputedRedirection,
    RedefinesName,
    DoubleParentheses,
    Arithmetic,
    Array,
    RedirectionSetsVariable,
    SetsShellVariable,
    HereDocumentEnd,
    EscapedBackquotes,
    EvaluatedExpansion,
    BashSyntaxInOtherShell,
    ShellReadsInput,
}

/// Lists everything that `line` runs, reads and writes.
pub fn analyze(line: &str, folders: Folders) -> Vec<Part> {
    let (parts, overrides) = Walker::walk(line, folders, Overrides::default());
    if overrides == Overrides::default() {
        return parts;
    }
    // In a loop or a function, an assignment also affects text that comes before it. So walk the
    // line again, knowing from the start what it overrides.
    Walker::walk(line, folders, overrides).0
}

/// Returns a program's name without its folder.
pub fn program_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Returns whether `word` is in a table of space-separated words.
pub fn is_listed(table: &str, word: &str) -> bool {
    table.split_whitespace().any(|listed| listed == word)
}

fn parser_options() -> ParserOptions {
    ParserOptions {
        enable_extended_globbing: false,
        ..ParserOptions::default()
    }
}

impl ShellCommand {
    fn from_words(words: Vec<String>) -> Self {
        Self {
            words,
            ..Self::default()
        }
    }
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Syntax => "it does not parse, or is computed",
            Self::TooLarge => "it is too long or too deeply nested",
            Self::TooManyFolders => "it changes folder too often",
            Self::TooManyBraceWords => "its braces expand to too many words",
            Self::ComputedName => "the name of a command is computed",
            Self::ComputedInnerCommand => "the command that it starts is computed",
            Self::ComputedFolder => "the folder that it changes to is computed",
            Self::ComputedRedirection => "the target of a redirection is computed",
            Self::RedefinesName => "it changes how the shell interprets a name",
            Self::DoubleParentheses => "it has `((`, which may compute with variables",
            Self::Arithmetic => "it computes with variables",
            Self::Array => "it uses an array",
            Self::RedirectionSetsVariable => "a redirection in it may set a variable",
            Self::SetsShellVariable => "it sets a variable that the shell itself acts on",
            Self::HereDocumentEnd => "it is not clear where its here-document ends",
            Self::EscapedBackquotes => "it has backslashes between backquotes",
            Self::EvaluatedExpansion => {
                "a variable in it is expanded in a way that can run commands"
            }
            Self::BashSyntaxInOtherShell => "it passes bash syntax to another shell",
            Self::ShellReadsInput => "it starts a shell whose commands are not on the line",
        })
    }
}
