//! Finds the files that may hold definitions.
//!
//! [`Scanner`] walks the roots. It follows links, stops at cycles, and returns no file twice.
//! [`definitions_under`] searches any folder, for `check PATH` and the like.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::parallel;
use super::roots::Root;
use crate::definition::{Code, Diagnostic, Dialect, Kind, Origin, Owner, limits};
use crate::dialect::host::Host;
use crate::dialect::{DialectSpec, classify, is_documentation, is_skill_file, split, stem};
use crate::disk::{self, FolderEntry, Stamp};
use crate::environment::{Environment, Flags};

/// A file that a scan found.
pub struct ScannedFile {
    pub path: PathBuf,
    /// The file's metadata, or `None` for a file that was named and does not exist.
    pub stamp: Option<Stamp>,
    /// The first symbolic link on the way from the root to the file.
    pub link: Option<PathBuf>,
}

/// Walks the roots of one load, and records where it looked and what was wrong.
pub struct Scanner<'a> {
    flags: &'a Flags,
    /// The program that is predicted, which may load files that greenroom passes by.
    host: Option<&'static Host>,
    log: ScanLog,
    /// The device and inode of every file and folder that was visited, for each kind and
    /// audience. Two tools' instruction files are often links to one file, and both tools need it.
    visited: HashSet<(Kind, Option<Dialect>, (u64, u64))>,
}

/// What a load has met besides definitions.
#[derive(Default)]
pub struct ScanLog {
    /// The folders that were listed, and so must be watched.
    pub scanned_dirs: BTreeSet<PathBuf>,
    /// The other paths that were looked for, whether or not they exist.
    pub probed_paths: BTreeSet<PathBuf>,
    /// The problems that belong to no definition, in the order in which they were met.
    pub problems: Vec<Diagnostic>,
}

/// An entry of a folder that is being walked.
struct Child {
    entry: FolderEntry,
    /// The `SKILL.md` in it, if that was looked for and found.
    skill_file: Option<(PathBuf, Stamp)>,
}

/// Where a walk is.
#[derive(Clone, Copy)]
struct Position<'a> {
    root: &'a Root,
    /// The kind of definition that is looked for.
    kind: Kind,
    /// The number of folders below the root.
    depth: usize,
    /// The first symbolic link on the way here.
    link: Option<&'a Path>,
}

impl<'a> Scanner<'a> {
    pub fn new(env: &'a Environment) -> Self {
        Self {
            flags: &env.flags,
            host: env.predicted_host(),
            log: ScanLog::default(),
            visited: HashSet::new(),
        }
    }

    pub fn into_log(self) -> ScanLog {
        self.log
    }

    /// Takes over the records of a scanner that looked for other kinds.
    pub fn merge(&mut self, other: Scanner) {
        self.log.scanned_dirs.extend(other.log.scanned_dirs);
        self.log.probed_paths.extend(other.log.probed_paths);
        for problem in other.log.problems {
            self.report(problem);
        }
    }

    /// Records that `path` was looked for, so that the watcher notices when it comes or changes.
    pub fn probe(&mut self, path: impl Into<PathBuf>) {
        self.log.probed_paths.insert(path.into());
    }

    pub fn report(&mut self, problem: Diagnostic) {
        // The same folder may be scanned for several kinds.
        if problem.code != Code::DanglingLink || !self.log.problems.contains(&problem) {
            self.log.problems.push(problem);
        }
    }

    /// Lists `dir`, and records it for the watcher.
    pub fn list(&mut self, dir: &Path) -> Vec<FolderEntry> {
        self.probe(dir);
        if !disk::is_folder(dir) {
            return Vec::new();
        }
        self.log.scanned_dirs.insert(dir.to_owned());
        disk::list_folder(dir)
    }

    /// Returns the folders in `dir`, and records it for the watcher.
    pub fn subdirs(&mut self, dir: &Path) -> Vec<PathBuf> {
        let children = self.list(dir).into_iter();
        children
            .filter(|child| child.is_folder)
            .map(|child| child.path)
            .collect()
    }

    /// Returns the files of `kind` under `root`, which may itself be a file.
    pub fn files(&mut self, root: &Root, kind: Kind) -> Vec<ScannedFile> {
        let position = Position {
            root,
            kind,
            depth: 0,
            link: None,
        };
        let root = root.path.as_path();
        self.probe(root);
        let mut files = Vec::new();
        match disk::stamp(root) {
            Some(stamp) if stamp.is_folder => self.scan_dir(root, position, &mut files),
            Some(stamp) => files.extend(self.accept(root.to_owned(), stamp, position)),
            None if root.is_symlink() => self.report_dangling_link(root),
            None => {}
        }
        files
    }

    fn scan_dir(&mut self, dir: &Path, position: Position, files: &mut Vec<ScannedFile>) {
        let Position { kind, depth, .. } = position;
        let searches_inside_skills = self
            .host
            .is_some_and(|host| kind != Kind::Skill || host.skills.searches_inside_skills);
        if let Some(stamp) = disk::stamp(dir)
            && !self.is_first_visit(position, stamp)
        {
            return;
        }
        self.log.scanned_dirs.insert(dir.to_owned());

        let mut children = disk::list_folder(dir);
        // The other files in a skill's folder are part of that skill.
        if depth > 0
            && !searches_inside_skills
            && children.iter().any(|child| is_skill_file(&child.path))
        {
            children.retain(|child| kind == Kind::Skill && is_skill_file(&child.path));
        }
        // Links to folders go last, so that a file is listed under its real path if it has one.
        children.sort_by_key(|child| child.is_link && child.is_folder);
        let to_child = |entry| Child {
            entry,
            skill_file: None,
        };
        let mut children: Vec<_> = children.into_iter().map(to_child).collect();
        // Most folders under a root of skills are skills, and asking for one file is quicker than
        // listing the folder.
        if kind == Kind::Skill && !searches_inside_skills {
            let thread_count = parallel::thread_count(children.len(), self.flags);
            parallel::for_each(&mut children, thread_count, Child::look_for_skill_file);
            self.visited.reserve(children.len());
        }

        for Child { entry, skill_file } in children {
            let mut position = position;
            if entry.is_link && position.link.is_none() {
                position.link = Some(&entry.path);
            }
            if !entry.is_folder {
                files.extend(self.scan_file(&entry.path, entry.is_link, position));
            } else if depth >= limits::DEPTH {
                self.report_too_deep(&entry.path);
            } else if let Some((path, stamp)) = skill_file {
                files.extend(self.accept(path, stamp, position));
            } else if !disk::is_skipped(&entry.path) {
                position.depth += 1;
                self.scan_dir(&entry.path, position, files);
            }
        }
    }

    fn scan_file(&mut self, path: &Path, is_link: bool, position: Position) -> Option<ScannedFile> {
        if is_companion_file(path) {
            return None;
        }
        if position.kind == Kind::Skill && position.depth == 0 && !is_link {
            self.check_for_misplaced_skill(path);
        }
        // A host tries every Markdown file among its agents, even a README.
        let is_tried_by_host = self.host.is_some()
            && position.kind == Kind::Agent
            && path.extension().is_some_and(|extension| extension == "md");
        let is_wanted = is_tried_by_host || may_hold(path, position.kind, position.root.dialect);
        if !is_wanted && !is_link {
            return None;
        }
        match disk::stamp(path) {
            Some(stamp) if is_wanted => return self.accept(path.to_owned(), stamp, position),
            None if is_link => self.report_dangling_link(path),
            _ => {}
        }
        None
    }

    /// Returns the file, unless it is empty or has been found before.
    fn accept(&mut self, path: PathBuf, stamp: Stamp, position: Position) -> Option<ScannedFile> {
        if stamp.size == 0 {
            // Watching its folder shows when the file gets content.
            self.log.scanned_dirs.insert(path.parent()?.to_owned());
            return None;
        }
        if !self.is_first_visit(position, stamp) {
            return None;
        }
        let link = position.link.or(stamp.is_link.then_some(&path));
        Some(ScannedFile {
            link: link.map(Path::to_owned),
            stamp: Some(stamp),
            path,
        })
    }

    /// Records a visit. A bundled file has no identity, and cannot be reached twice.
    fn is_first_visit(&mut self, position: Position, stamp: Stamp) -> bool {
        let audience = position.root.audience();
        match stamp.file_id {
            Some(identity) => self.visited.insert((position.kind, audience, identity)),
            None => true,
        }
    }

    /// Warns of `skills/name.md`, written where `skills/name/SKILL.md` was meant.
    fn check_for_misplaced_skill(&mut self, path: &Path) {
        let is_markdown = path.extension().is_some_and(|extension| extension == "md");
        if !is_markdown || is_skill_file(path) || is_documentation(path) {
            return;
        }
        let origin = Origin::new(path, Owner::User);
        let text = disk::read_text(&origin).unwrap_or_default();
        let frontmatter = split(&text).head.unwrap_or_default();
        let has = |key| frontmatter.lines().any(|line| line.starts_with(key));
        if has("name:") && has("description:") {
            let message = "this file is not loaded as a skill";
            let hint = format!("move it to {}/SKILL.md", stem(path));
            let problem = Diagnostic::new(Code::HostRefuses, &origin, message, hint);
            self.report(problem);
        }
    }

    fn report_too_deep(&mut self, dir: &Path) {
        let limit = limits::DEPTH;
        let message = format!("this folder is more than {limit} deep, and is not scanned");
        let origin = Origin::new(dir, Owner::User);
        let problem = Diagnostic::new(Code::TooDeep, &origin, message, "move it up");
        self.report(problem);
    }

    fn report_dangling_link(&mut self, link: &Path) {
        let target = link.read_link().unwrap_or_default();
        let target = target.display();
        let message = format!("this link leads to {target}, which does not exist");
        let hint = "fix or remove the link";
        let origin = Origin::new(link, Owner::User);
        let problem = Diagnostic::new(Code::DanglingLink, &origin, message, hint);
        self.report(problem);
    }
}

impl Child {
    fn look_for_skill_file(&mut self) {
        if self.entry.is_folder && !disk::is_skipped(&self.entry.path) {
            let path = self.entry.path.join("SKILL.md");
            self.skill_file = disk::stamp(&path).map(|stamp| (path, stamp));
        }
    }
}

/// Returns the definitions anywhere under `start`, which may be a file, each with its kind.
pub fn definitions_under(start: &Path, project: &Path) -> Vec<(Kind, PathBuf)> {
    definitions_among(files_at(start), start, project)
}

/// Returns the definitions among `files`, which are the [files at](files_at) `start`.
pub fn definitions_among(
    files: Vec<PathBuf>,
    start: &Path,
    project: &Path,
) -> Vec<(Kind, PathBuf)> {
    // The names of the folders from here down help to classify a file.
    let base = if start.starts_with(project) {
        project
    } else {
        start.ancestors().nth(3).unwrap_or(Path::new("/"))
    };
    let mut definitions = Vec::new();
    for path in without_skill_resources(files, project) {
        let read_text = || disk::read_text(&Origin::new(&path, Owner::User)).ok();
        if let Some(kind) = classify(path.strip_prefix(base).unwrap_or(&path), read_text) {
            definitions.push((kind, path));
        }
    }
    definitions
}

/// Returns all files under `start`, or `start` itself if it is no folder.
pub fn files_at(start: &Path) -> Vec<PathBuf> {
    if !disk::is_folder(start) {
        return vec![start.to_owned()];
    }
    let mut files = Vec::new();
    add_files_in(start, 2 * limits::DEPTH, &mut files);
    files
}

/// Adds the files in `dir` and in the folders below it, down to `levels` in all.
fn add_files_in(dir: &Path, levels: usize, files: &mut Vec<PathBuf>) {
    for child in disk::list_folder(dir) {
        if !child.is_folder {
            files.push(child.path);
            continue;
        }
        let is_skipped = disk::is_skipped(&child.path) || child.path.ends_with(".venv");
        if levels > 1 && !child.is_link && !is_skipped {
            add_files_in(&child.path, levels - 1, files);
        }
    }
}

/// Removes the files that are part of a skill. In a skill's folder, only a name such as
/// `a.agent.md` makes a file a definition of its own.
pub(super) fn without_skill_resources(mut files: Vec<PathBuf>, project: &Path) -> Vec<PathBuf> {
    let mut skill_dirs = HashSet::new();
    for file in &files {
        if is_skill_file(file)
            && let Some(dir) = file.parent()
            && dir != project
        {
            skill_dirs.insert(dir.to_owned());
        }
    }
    files.retain(|file| {
        if is_skill_file(file) {
            return true;
        }
        let is_in_skill = file.ancestors().any(|dir| skill_dirs.contains(dir));
        let name = Path::new(file.file_name().unwrap_or_default());
        !is_in_skill || classify(name, || None).is_some()
    });
    files
}

/// Returns whether a file's name fits a definition of this kind, in a folder of `dialect`.
fn may_hold(path: &Path, kind: Kind, dialect: Option<Dialect>) -> bool {
    if dialect.is_some_and(|dialect| DialectSpec::of(dialect).has_file(kind, path)) {
        // A tool gives its model a README among its instruction files like any other.
        return kind == Kind::Instructions || !is_documentation(path);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends_with = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    match kind {
        Kind::Plugin => false,
        Kind::Skill => is_skill_file(path),
        Kind::Prompt => name.ends_with(".prompt.md"),
        Kind::Instructions => name.ends_with(".instructions.md"),
        Kind::Agent => {
            ends_with(&[".md", ".toml"])
                && !ends_with(&[".prompt.md", ".instructions.md"])
                && !is_documentation(path)
                && !is_skill_file(path)
        }
        Kind::Profile | Kind::Bundle => {
            ends_with(&[".md", ".yaml", ".yml"])
                && !is_documentation(path)
                && !super::is_scenario(path)
        }
    }
}

/// Returns whether this is a lock file that Emacs, or a metadata file that macOS, leaves behind.
fn is_companion_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".#") || name.starts_with(b"._")
}
