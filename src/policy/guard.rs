//! The calls that ask even where a rule allows them, unless that rule spells out what is at stake.

use std::path::Path;

use super::act::{Place, Role};
use super::{Circumstances, Policy};
use crate::definition::{Condition, PathPattern, Rule, secret_marker};

#[derive(Debug, Clone, PartialEq)]
pub enum Guard {
    Secret,
    Outside,
    Loaded,
    Unsandboxed,
    Opaque(&'static str),
    /// A computed word could make it match this rule.
    CouldBeDenied(String),
    Unwatched(String),
}

impl Policy {
    /// `allowing` are the rules that allow the act or, for an argument, its command.
    pub(super) fn guard(
        &self,
        place: &Place,
        allowing: &[&Rule],
        now: &Circumstances,
    ) -> Option<Guard> {
        let conditions = || allowing.iter().flat_map(|rule| &rule.conditions);
        let patterns = || {
            let all = conditions().flat_map(|condition| {
                if let Condition::Path(patterns) = condition {
                    &patterns[..]
                } else {
                    &[]
                }
            });
            all.filter(|pattern| pattern.matches(&place.resolved, &self.anchors))
        };
        let spells = |name: &str| {
            let in_command = |condition: &Condition| matches!(condition, Condition::Command(lines) if lines.iter().any(|line| line.contains(name)));
            patterns().any(|pattern| pattern.text().contains(name)) || conditions().any(in_command)
        };
        if !place.writes
            && place
                .both()
                .into_iter()
                .filter_map(secret_marker)
                .any(|marker| !spells(marker))
        {
            // `process.env.key` is no file.
            return (place.role != Role::Argument { exists: false }
                || place
                    .spelled
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
            .then_some(Guard::Secret);
        }
        if matches!(place.role, Role::Argument { .. }) {
            return None;
        }
        let names_folder = |pattern: &PathPattern| {
            let anchor = pattern.anchor(&self.anchors);
            place.resolved.starts_with(&anchor)
                && !anchor.starts_with(&self.anchors.project)
                && anchor != Path::new("/")
        };
        let is_named = patterns().any(names_folder)
            || conditions().any(|condition| *condition == Condition::Outside);
        if !self.is_at_hand(place, now) && !is_named {
            return Some(Guard::Outside);
        }
        let mut protected = place
            .both()
            .into_iter()
            .filter(|_| place.writes)
            .filter_map(|path| self.protected_name(path));
        protected
            .any(|name| !spells(&name))
            .then_some(Guard::Loaded)
    }

    /// Whether it lies in the project or, for reading, in a folder that was opened to the session.
    pub(super) fn is_at_hand(&self, place: &Place, now: &Circumstances) -> bool {
        place.resolved.starts_with(&self.anchors.project)
            || (!place.writes
                && now
                    .readable
                    .iter()
                    .any(|folder| place.resolved.starts_with(folder)))
    }

    /// The name by which a rule would spell out the protected place that holds `path`.
    fn protected_name(&self, path: &Path) -> Option<String> {
        let relative = path.strip_prefix(&self.anchors.project).unwrap_or(path);
        let parts: Vec<_> = relative
            .iter()
            .map(|part| part.to_string_lossy().to_lowercase())
            .collect();
        let by_shape = match &parts[..] {
            _ if parts.iter().any(|part| part == ".git") => Some(".git"),
            [.., name] if name.ends_with(".scenario.yaml") || name.ends_with(".scenario.yml") => {
                Some(".scenario")
            }
            [plugins, _, kind, ..]
                if plugins == "plugins" && ["agents", "skills"].contains(&kind.as_str()) =>
            {
                Some("plugins")
            }
            _ => None,
        };
        by_shape.map(str::to_owned).or_else(|| {
            let loaded = self.loaded.iter().find(|loaded| {
                path.starts_with(loaded) && !self.anchors.project.starts_with(loaded)
            })?;
            let name = loaded
                .strip_prefix(&self.anchors.project)
                .map_or(loaded.file_name(), |inside| inside.iter().next());
            Some(name?.to_string_lossy().into_owned())
        })
    }
}

impl std::fmt::Display for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret => f.write_str("it reads a file that may hold secrets"),
            Self::Outside => f.write_str("the path is outside the project"),
            Self::Loaded => f.write_str("it writes to .git or to a file that greenroom loads"),
            Self::Unsandboxed => f.write_str("it runs outside the sandbox"),
            Self::Opaque(why) => write!(f, "the command cannot be judged: {why}"),
            Self::CouldBeDenied(rule) => write!(f, "a computed word could make it match {rule}"),
            Self::Unwatched(hook) => {
                write!(f, "the hook that checks such calls is not trusted ({hook})")
            }
        }
    }
}
