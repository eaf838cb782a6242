//! Walks a root: through links, stopping at cycles, and meeting no file twice.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::definition::{Code, Diagnostic, Kind, Origin, Owner, limits};
use crate::dialect::{classify, is_documentation, is_skill_file, split, stem};
use crate::disk::{self, Stamp};

pub struct Found {
    pub path: PathBuf,
    /// `None` for a file that was named and is not there.
    pub stamp: Option<Stamp>,
    /// The first link on the way to it from the root.
    pub link: Option<PathBuf>,
}

#[derive(Default)]
pub struct Scanner {
    pub scanned: BTreeSet<PathBuf>,
    pub problems: Vec<Diagnostic>,
    seen: HashSet<(Kind, (u64, u64))>,
}

impl Scanner {
    pub fn files(&mut self, root: &Path, kind: Kind) -> Vec<Found> {
        let mut found = Vec::new();
        match disk::stamp(root) {
            Some(stamp) if stamp.is_folder => self.enter(root, kind, 0, None, &mut found),
            Some(stamp) => self.take(root.to_owned(), stamp, kind, None, &mut found),
            None if root.is_symlink() => self.dangling(root),
            None => {}
        }
        found
    }

    fn enter(
        &mut self,
        folder: &Path,
        kind: Kind,
        depth: usize,
        link: Option<&Path>,
        found: &mut Vec<Found>,
    ) {
        // Most folders under a root of skills are skills, and asking for one file is quicker than listing.
        let usual = folder.join("SKILL.md");
        if let Some(stamp) = disk::stamp(&usual).filter(|_| kind == Kind::Skill && depth > 0) {
            return self.take(usual, stamp, kind, link, found);
        }
        if disk::stamp(folder)
            .and_then(|stamp| stamp.file_id)
            .is_some_and(|identity| !self.seen.insert((kind, identity)))
        {
            return;
        }
        self.scanned.insert(folder.to_owned());
        let mut children = disk::list_folder(folder);
        if depth > 0 && children.iter().any(|child| is_skill_file(&child.path)) {
            children.retain(|child| kind == Kind::Skill && is_skill_file(&child.path));
        }
        // What can be reached both ways is listed under its real path.
        children.sort_by_key(|child| child.is_link && child.is_folder);
        for child in children {
            let link = link.or(child.is_link.then_some(&child.path));
            if kind == Kind::Skill && depth == 0 && !child.is_folder {
                self.misplaced(&child.path);
            }
            if !child.is_folder {
                match (is_wanted(&child.path, kind) || child.is_link)
                    .then(|| disk::stamp(&child.path))
                {
                    Some(Some(stamp)) if is_wanted(&child.path, kind) => {
                        self.take(child.path.clone(), stamp, kind, link, found)
                    }
                    Some(None) if child.is_link && !is_lock(&child.path) => {
                        self.dangling(&child.path)
                    }
                    _ => {}
                }
            } else if depth >= limits::DEPTH {
                let message = format!(
                    "this folder is more than {} deep, and is not scanned",
                    limits::DEPTH
                );
                self.problems.push(Diagnostic::new(
                    Code::TooDeep,
                    &Origin::new(&child.path, Owner::User),
                    message,
                    "move it up",
                ));
            } else if !disk::is_skipped(&child.path) {
                self.enter(&child.path, kind, depth + 1, link, found);
            }
        }
    }

    fn take(
        &mut self,
        path: PathBuf,
        stamp: Stamp,
        kind: Kind,
        link: Option<&Path>,
        found: &mut Vec<Found>,
    ) {
        if stamp.size > 0
            && stamp
                .file_id
                .is_none_or(|identity| self.seen.insert((kind, identity)))
        {
            found.push(Found {
                link: link.or(stamp.is_link.then_some(&path)).map(Path::to_owned),
                stamp: Some(stamp),
                path,
            });
        } else if stamp.size == 0 {
            self.scanned.extend(path.parent().map(Path::to_owned));
        }
    }

    /// `skills/name.md`, written where `skills/name/SKILL.md` was meant.
    fn misplaced(&mut self, path: &Path) {
        let is_other =
            is_skill_file(path) || is_documentation(path) || is_lock(path) || path.is_symlink();
        if is_other || path.extension().is_none_or(|ending| ending != "md") {
            return;
        }
        let origin = Origin::new(path, Owner::User);
        let text = disk::read_text(&origin).unwrap_or_default();
        let has = |key| {
            split(&text)
                .head
                .is_some_and(|head| head.lines().any(|line| line.starts_with(key)))
        };
        if has("name:") && has("description:") {
            let (message, hint) = (
                "this file is not loaded as a skill",
                format!("move it to {}/SKILL.md", stem(path)),
            );
            self.problems
                .push(Diagnostic::new(Code::HostRefuses, &origin, message, hint));
        }
    }

    fn dangling(&mut self, link: &Path) {
        let message = format!(
            "this link leads to {}, which does not exist",
            link.read_link().unwrap_or_default().display()
        );
        let problem = Diagnostic::new(
            Code::DanglingLink,
            &Origin::new(link, Owner::User),
            message,
            "mend or remove the link",
        );
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

/// The definitions anywhere under a folder, or the one that a file is, each with its kind.
pub fn definitions_under(start: &Path, project: &Path) -> Vec<(Kind, PathBuf)> {
    let base = if start.starts_with(project) {
        project
    } else {
        start.ancestors().nth(3).unwrap_or(Path::new("/"))
    };
    let kind_of = |path: &Path| {
        classify(path.strip_prefix(base).unwrap_or(path), || {
            disk::read_text(&Origin::new(path, Owner::User)).ok()
        })
    };
    if !disk::is_folder(start) {
        return kind_of(start)
            .map(|kind| (kind, start.to_owned()))
            .into_iter()
            .collect();
    }
    let mut walk = ignore::WalkBuilder::new(start);
    walk.standard_filters(false)
        .max_depth(Some(2 * limits::DEPTH))
        .sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| !disk::is_skipped(entry.path()) && entry.file_name() != ".venv");
    let files: Vec<_> = walk
        .build()
        .flatten()
        .map(ignore::DirEntry::into_path)
        .filter(|path| !path.is_dir())
        .collect();
    let skills: HashSet<_> = files
        .iter()
        .filter(|path| is_skill_file(path))
        .filter_map(|path| path.parent())
        .filter(|folder| *folder != project)
        .collect();
    // In a skill's folder, only a name such as `a.agent.md` makes a file a definition of its own.
    let is_part_of_skill = |path: &Path| {
        path.ancestors().any(|folder| skills.contains(folder))
            && path
                .file_name()
                .and_then(|name| classify(Path::new(name), || None))
                .is_none()
    };
    files
        .iter()
        .filter(|path| !is_part_of_skill(path))
        .filter_map(|path| Some((kind_of(path)?, path.clone())))
        .collect()
}

fn is_wanted(path: &Path, kind: Kind) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    !is_lock(path)
        && match kind {
            Kind::Skill => is_skill_file(path),
            Kind::Prompt => ends(&[".prompt.md"]),
            Kind::Instructions => ends(&[".instructions.md"]),
            Kind::Agent => {
                ends(&[".md", ".toml"])
                    && !ends(&[".prompt.md", ".instructions.md"])
                    && !is_documentation(path)
                    && !is_skill_file(path)
            }
            Kind::Profile | Kind::Bundle => {
                ends(&[".md", ".yaml", ".yml"])
                    && !is_documentation(path)
                    && !super::is_scenario(path)
            }
        }
}

/// What Emacs and macOS leave beside a file.
fn is_lock(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        [&b".#"[..], b"._"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start))
    })
}
