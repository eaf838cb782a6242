//! Checks the files of its own that a skill's body names: that they exist, and that a script among
//! them does not wait for a person.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::linter::Linter;
use crate::catalog::Listing;
use crate::definition::{Code, Located, Origin, normalize};
use crate::dialect::{fence_ranges, is_in_ranges};
use crate::disk;
use crate::text::count_newlines;

/// The folders of the Agent Skills format.
const STANDARD_FOLDERS: &[&str] = &["scripts", "references", "assets"];
/// What stands for the skill's folder at the start of a path.
const SKILL_FOLDER_VARIABLES: &[&str] =
    &["${CLAUDE_SKILL_DIR}/", "$CLAUDE_SKILL_DIR/", "{baseDir}/"];
const PLUGIN_FOLDER_VARIABLE: &str = "${CLAUDE_PLUGIN_ROOT}/";
/// After one of these on its line, a path is an illustration, or a file that is yet to be made.
const HYPOTHETICAL_CUES: &[&str] = &[
    "e.g.",
    "example",
    "such as",
    "for instance",
    "create",
    "existing",
    "generate",
    "write",
    "save",
    "output",
    "store",
    "add ",
    "if ",
];

/// A skill that says `SKILL.md` this often is about writing skills, and its paths are examples.
const MENTIONS_IN_A_GUIDE: usize = 4;

static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let folders = r"scripts|references?|assets|templates|resources|examples|SKILL_DIR\}?|baseDir\}|PLUGIN_ROOT\}";
    Regex::new(&format!("(?:{folders})/")).expect("the pattern is valid")
});

static PYTHON_PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)^[^#"'\n]*(?:^|[ \t=(])(?:input|getpass|getpass\.getpass)\("#)
        .expect("the pattern is valid")
});

/// Only a `read` that shows a prompt, or hides what is typed, is surely for a person.
static SHELL_PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*read(?: +-[a-zA-Z]+(?: +[0-9]+)?)*? +-[a-zA-Z]*[ps]\b[^<\n]*$")
        .expect("the pattern is valid")
});

/// A path in a body.
struct NamedFile<'t> {
    /// The path without a variable or `./` at its start.
    relative: &'t str,
    /// The folder that a variable makes it start at.
    base: Option<&'t Path>,
    offset: usize,
}

/// A skill's body, with the facts about all of it. Each is worked out once, and only if needed.
struct Prose<'t> {
    text: &'t str,
    fences: OnceCell<Vec<Range<usize>>>,
    teaches_skill_writing: OnceCell<bool>,
    places_folders_in_a_clone: OnceCell<bool>,
}

impl<'t> Prose<'t> {
    fn new(text: &'t str) -> Self {
        Self {
            text,
            fences: OnceCell::new(),
            teaches_skill_writing: OnceCell::new(),
            places_folders_in_a_clone: OnceCell::new(),
        }
    }

    fn is_in_fence(&self, offset: usize) -> bool {
        // Parsing is slow, and nothing is in a fence before the first one.
        let before = &self.text[..offset];
        (before.contains("```") || before.contains("~~~"))
            && is_in_ranges(self.fences.get_or_init(|| fence_ranges(self.text)), offset)
    }

    fn teaches_skill_writing(&self) -> bool {
        *self.teaches_skill_writing.get_or_init(|| {
            self.text.contains("SKILL.md")
                && self.text.matches("SKILL.md").count() >= MENTIONS_IN_A_GUIDE
        })
    }

    /// Returns whether a line places the skill's folders in a repository that its user clones.
    fn places_folders_in_a_clone(&self) -> bool {
        let says_so = |line: &str| line.contains("clone") && FOLDER.is_match(line);
        *self
            .places_folders_in_a_clone
            .get_or_init(|| self.text.contains("clone") && self.text.lines().any(says_so))
    }
}

pub fn check(linter: &mut Linter, listing: &Listing, body: &Located<String>) {
    let text = &body.value;
    let skill_dir = listing.origin.dir();
    let plugin_dir = listing
        .collection
        .as_ref()
        .map(|plugin| plugin.dir.as_path());
    let project = linter.catalog().env().project.as_path();
    let prose = Prose::new(text);
    let mut checked = HashSet::new();

    for found in FOLDER.find_iter(text) {
        let Some(file) = named_file(text, found.start(), skill_dir, plugin_dir) else {
            continue;
        };
        if checked.contains(file.relative) {
            continue;
        }
        let bases = match file.base {
            Some(base) => vec![base],
            None => [skill_dir, project].into_iter().chain(plugin_dir).collect(),
        };
        let mut paths = bases
            .iter()
            .map(|base| normalize(&base.join(file.relative)));
        let existing: Option<PathBuf> = paths.find(|path| disk::stamp(path).is_some());
        let origin = || {
            body.origin
                .at_line(body.origin.line + count_newlines(&text[..file.offset]))
        };
        if let Some(path) = existing {
            checked.insert(file.relative);
            if path.starts_with(skill_dir) {
                check_script(linter, &path, file.relative, &origin());
            }
            continue;
        }

        if is_meant_to_be_bundled(&file, &prose, skill_dir) {
            checked.insert(file.relative);
            let origin = origin();
            linter.retain(|other| other.code != Code::BrokenLink || other.line != origin.line);
            let message = format!("the skill names `{}`, which is not there", file.relative);
            linter.report(
                Code::MissingFile,
                &origin,
                message,
                "add the file, or correct the path",
            );
        }
    }
}

/// Returns the path around `offset`, unless it has a placeholder, a wildcard or no extension.
fn named_file<'t>(
    text: &'t str,
    offset: usize,
    skill_dir: &'t Path,
    plugin_dir: Option<&'t Path>,
) -> Option<NamedFile<'t>> {
    let is_boundary = |c: char| {
        !c.is_ascii_alphanumeric() && (c.is_whitespace() || "`\"'()|,;=#，。、：（）".contains(c))
    };
    let start = offset - text[..offset].rsplit(is_boundary).next()?.len();
    let word = text[start..].split(is_boundary).next()?;
    let word = word
        .trim_start_matches(['*', '[', '@'])
        .trim_end_matches(['.', ':', '*', ']', '!', '?']);

    let in_skill = SKILL_FOLDER_VARIABLES
        .iter()
        .find_map(|variable| word.strip_prefix(variable));
    let (base, relative) = match (in_skill, word.strip_prefix(PLUGIN_FOLDER_VARIABLE)) {
        (Some(relative), _) => (Some(skill_dir), relative),
        (None, Some(relative)) => (Some(plugin_dir?), relative),
        (None, None) => (None, word.trim_start_matches("./")),
    };
    let is_plain = relative
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-".contains(c));
    let starts_at_folder = FOLDER
        .find(relative)
        .is_some_and(|found| found.start() == 0);
    let has_extension = Path::new(relative).extension().is_some();
    if !is_plain
        || !has_extension
        || relative.contains("...")
        || (base.is_none() && !starts_at_folder)
    {
        return None;
    }
    Some(NamedFile {
        relative,
        base,
        offset: start,
    })
}

/// Tells a file of the skill's own from one in the user's project, or in an illustration.
fn is_meant_to_be_bundled(file: &NamedFile, prose: &Prose, skill_dir: &Path) -> bool {
    let text = prose.text;
    let line_start = text[..file.offset].rsplit('\n').next().unwrap_or_default();
    let is_link = line_start.ends_with("](");
    let line_start = line_start.to_lowercase();
    if !is_link && HYPOTHETICAL_CUES.iter().any(|cue| line_start.contains(cue)) {
        return false;
    }
    if file.base == Some(skill_dir) {
        return true;
    }
    let folder = file.relative.split('/').next().unwrap_or_default();
    let is_own_folder = file.base.is_some()
        || (STANDARD_FOLDERS.contains(&folder) && !prose.places_folders_in_a_clone())
        || disk::is_folder(&skill_dir.join(folder));
    is_own_folder
        && !prose.teaches_skill_writing()
        && !is_in_named_sibling(file, text, skill_dir)
        && !prose.is_in_fence(file.offset)
}

/// Returns whether the file belongs to a skill beside this one, whose name stands in backticks on
/// the same line or the one before.
fn is_in_named_sibling(file: &NamedFile, text: &str, skill_dir: &Path) -> bool {
    let lines = text[..file.offset].rsplit('\n').take(2);
    let mut names = lines.flat_map(|line| line.split('`').skip(1).step_by(2));
    names.any(|name| {
        let is_name = name.chars().all(|c| c.is_alphanumeric() || c == '-');
        is_name && disk::is_file(&skill_dir.with_file_name(name).join(file.relative))
    })
}

fn check_script(linter: &mut Linter, path: &Path, name: &str, mention: &Origin) {
    let prompt = match path.extension().and_then(|extension| extension.to_str()) {
        Some("py") => &PYTHON_PROMPT,
        Some("sh" | "bash") => &SHELL_PROMPT,
        _ => return,
    };
    let script = disk::read_text(&Origin::new(path, mention.owner.clone())).unwrap_or_default();
    let checks_for_terminal = script.contains("isatty") || script.contains("-t 0");
    if !checks_for_terminal && let Some(found) = prompt.find(&script) {
        let line = count_newlines(&script[..found.start()]) + 1;
        let message =
            format!("`{name}` waits for input on its line {line}, and an agent cannot type");
        let hint = "take the value from an argument or a variable";
        linter.report(Code::InteractiveScript, mention, message, hint);
    }
}
