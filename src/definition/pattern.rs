//! Path patterns, with the rules of gitignore, and room for folders outside the project.

use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use globset::{GlobBuilder, GlobMatcher};

/// The folders from which patterns start.
#[derive(Debug, Clone, PartialEq)]
pub struct Anchors {
    pub project: PathBuf,
    pub home: PathBuf,
}

/// A pattern also matches everything below a folder that it matches.
#[derive(Debug, Clone)]
pub struct PathPattern {
    text: String,
    /// Compiled on first use: most patterns are never matched in a given run.
    matcher: Arc<OnceLock<Option<GlobMatcher>>>,
    base: Option<Arc<Base>>,
}

/// The folder of a monorepo in which a pattern was written, where that is not the project.
#[derive(Debug, PartialEq)]
struct Base {
    folder: PathBuf,
    /// Where the project really is. A scenario's tools work in a copy of it.
    project: PathBuf,
}

/// Where a pattern starts.
enum Start {
    /// `*.sql`, `**/build`: at any depth.
    Anywhere,
    /// `src/**`, `./Makefile`.
    Project,
    /// `/docs/**`: gitignore means the project's root by it, and people also mean the disk's.
    ProjectOrDisk,
    /// `//etc/**`.
    Disk,
    /// `~/notes/**`.
    Home,
    /// `../sibling/**`: so many folders above the project.
    Above(usize),
}

impl PathPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let pattern = Self {
            text: text.trim().to_owned(),
            matcher: Arc::default(),
            base: None,
        };
        pattern
            .glob()
            .map_err(|error| format!("`{text}` is not a valid pattern: {}", error.kind()))?;
        Ok(pattern)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the last of `patterns` to match the absolute `path` is not one that starts with `!`.
    pub fn any_matches(patterns: &[Self], path: &Path, anchors: &Anchors) -> bool {
        patterns
            .iter()
            .rfind(|pattern| pattern.matches(path, anchors))
            .is_some_and(|last| !last.text.starts_with('!'))
    }

    /// Makes the pattern start at `folder`, in place of `project`.
    pub fn start_at(&mut self, folder: &Path, project: &Path) {
        self.base = Some(Arc::new(Base {
            folder: folder.to_owned(),
            project: project.to_owned(),
        }));
    }

    pub fn matches(&self, path: &Path, anchors: &Anchors) -> bool {
        let Some(base) = &self.base else {
            return self.matches_from(path, anchors);
        };
        let real = match path.strip_prefix(&anchors.project) {
            Ok(inside) => base.project.join(inside),
            Err(_) => path.to_owned(),
        };
        let anchors = Anchors {
            project: base.folder.clone(),
            ..anchors.clone()
        };
        self.matches_from(&real, &anchors)
    }

    fn matches_from(&self, path: &Path, anchors: &Anchors) -> bool {
        let matcher = self
            .matcher
            .get_or_init(|| self.glob().ok().map(|glob| glob.compile_matcher()));
        let Some(matcher) = matcher else { return false };
        let below = |base: &Path| {
            path.strip_prefix(base).is_ok_and(|rest| {
                rest.ancestors()
                    .filter(|part| *part == rest || *part != Path::new(""))
                    .any(|part| matcher.is_match(part))
            })
        };
        let disk = Path::new("/");
        match self.split().0 {
            Start::Anywhere if !path.starts_with(&anchors.project) => below(disk),
            Start::Anywhere | Start::Project => below(&anchors.project),
            Start::ProjectOrDisk => below(&anchors.project) || below(disk),
            Start::Disk => below(disk),
            Start::Home => below(&anchors.home),
            Start::Above(levels) => below(anchors.project.ancestors().nth(levels).unwrap_or(disk)),
        }
    }

    /// The folder or file that the pattern spells out before its first wildcard.
    pub fn anchor(&self, anchors: &Anchors) -> PathBuf {
        let (start, rest) = self.split();
        let base = match start {
            Start::Anywhere => return anchors.project.clone(),
            Start::Project => &anchors.project,
            Start::ProjectOrDisk | Start::Disk => Path::new("/"),
            Start::Home => &anchors.home,
            Start::Above(levels) => anchors
                .project
                .ancestors()
                .nth(levels)
                .unwrap_or(Path::new("/")),
        };
        base.join(
            rest.split('/')
                .take_while(|part| !part.contains(['*', '?', '[', '{']))
                .collect::<PathBuf>(),
        )
    }

    /// Whether it is made of wildcards alone.
    pub fn is_blanket(&self) -> bool {
        self.text
            .chars()
            .all(|character| matches!(character, '*' | '/' | '.'))
    }

    fn split(&self) -> (Start, &str) {
        let text = self.text.strip_prefix('!').unwrap_or(&self.text);
        let text = if text.len() > 2 {
            text.trim_end_matches('/')
        } else {
            text
        };
        let upward = text.trim_start_matches("../");
        let prefixes = [
            ("//", Start::Disk),
            ("/", Start::ProjectOrDisk),
            ("~/", Start::Home),
            ("./", Start::Project),
        ];
        match prefixes
            .into_iter()
            .find_map(|(prefix, start)| Some((start, text.strip_prefix(prefix)?)))
        {
            Some((start, "")) => (start, "**"),
            Some(found) => found,
            None if text == "." => (Start::Project, "**"),
            None if text == "~" => (Start::Home, "**"),
            None if upward != text => (Start::Above((text.len() - upward.len()) / 3), upward),
            None if text.starts_with("**") || !text.trim_end_matches('/').contains('/') => {
                (Start::Anywhere, text)
            }
            None => (Start::Project, text),
        }
    }

    fn glob(&self) -> Result<globset::Glob, globset::Error> {
        let glob = match self.split() {
            (Start::Anywhere, rest) if !rest.starts_with("**/") => {
                format!("**/{}", rest.trim_end_matches('/'))
            }
            (_, rest) => rest.to_owned(),
        };
        GlobBuilder::new(&glob).literal_separator(true).build()
    }
}

impl PartialEq for PathPattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.base == other.base
    }
}

/// `path` without `.` and `..`, by its spelling alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = normal.pop(),
            other => normal.push(other),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_gitignore_and_reach_outside_only_when_they_say_so() {
        let anchors = Anchors {
            project: "/work/private/shop".into(),
            home: "/home/u".into(),
        };
        let cases = [
            ("*.sql", "db/a.sql", true),
            ("*.sql", "/elsewhere/a.sql", true),
            ("private", "a.txt", false),
            ("private/*", "private/deep/a.txt", true),
            ("private/*", "src/private/a.txt", false),
            ("docs/", "src/docs/a.md", true),
            ("/docs", "src/docs/a.md", false),
            ("./.env", ".env", true),
            ("**/*.{ts,tsx}", "ui/b.tsx", true),
            ("src/**", "/elsewhere/src/a", false),
            ("~/notes/**", "/home/u/notes/a", true),
            ("/etc/**", "/etc/hosts", true),
            ("../lib/**", "/work/private/lib/a", true),
            (".", "a/b", true),
            ("**", "", true),
        ];
        for (pattern, path, expected) in cases {
            let matches = PathPattern::new(pattern)
                .unwrap()
                .matches(&anchors.project.join(path), &anchors);
            assert_eq!(matches, expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_later_negation_takes_a_path_back_out() {
        let anchors = Anchors {
            project: "/p".into(),
            home: "/h".into(),
        };
        let patterns = ["src/**", "!*.lock"].map(|text| PathPattern::new(text).unwrap());
        assert!(PathPattern::any_matches(
            &patterns,
            Path::new("/p/src/a.rs"),
            &anchors
        ));
        assert!(!PathPattern::any_matches(
            &patterns,
            Path::new("/p/src/a.lock"),
            &anchors
        ));
    }
}
