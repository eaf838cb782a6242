//! Takes this machine's paths out of what is saved.
//!
//! A path in a loaded skill becomes `${SKILL_DIR}/…`, so that a replay reads the skill as it is by
//! then. A path in the project becomes relative, and one in the home folder starts with `~`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use crate::catalog::Catalog;
use crate::definition::{Source, ToolKind};
use crate::disk;
use crate::environment::Environment;
use crate::protocol::{Event, Record, SessionId};
use crate::text::replace_in_strings;
use crate::trial::TracedCall;

/// The folders that a run's paths lead into.
pub struct Paths<'a> {
    env: &'a Environment,
    skills: Vec<LoadedSkill<'a>>,
    parents: HashMap<SessionId, SessionId>,
    /// The files that the run wrote. A replay has those in its own project.
    written: HashSet<&'a Path>,
}

pub struct LoadedSkill<'a> {
    pub name: &'a str,
    /// The skill's own folder.
    pub source: &'a Path,
    pub loaded_at: Timestamp,
    /// Where the run found its files, which differs for a bundled skill.
    folder: PathBuf,
    session: SessionId,
    /// The position of the load among the run's events.
    index: usize,
}

impl<'a> Paths<'a> {
    pub fn new(events: &'a [Event], run_folder: &Path, catalog: &'a Catalog) -> Self {
        let mut paths = Self {
            env: catalog.env(),
            skills: Vec::new(),
            parents: HashMap::new(),
            written: HashSet::new(),
        };
        for (index, event) in events.iter().enumerate() {
            if let Some(parent) = event.parent {
                paths.parents.insert(event.session, parent);
            }
            if let Some(Record::FileWritten(delta)) = event.record() {
                paths.written.insert(&delta.path);
            }
            if let Some(Record::SkillLoaded { name, .. }) = event.record()
                && let Some(entry) = catalog.skills.find(name)
            {
                let folder = match entry.source {
                    Source::Bundled => run_folder.join("skills").join(&entry.name),
                    _ => entry.origin.dir().to_owned(),
                };
                paths.skills.push(LoadedSkill {
                    name,
                    source: entry.origin.dir(),
                    loaded_at: event.at,
                    folder,
                    session: event.session,
                    index,
                });
            }
        }
        paths
    }

    pub fn env(&self) -> &Environment {
        self.env
    }

    pub fn skills(&self) -> &[LoadedSkill<'a>] {
        &self.skills
    }

    /// Rewrites the paths in text that is not a call's argument.
    pub fn in_text(&self, text: &str) -> String {
        let text = replace_folder(text, self.env.workspace(), ".");
        replace_folder(&text, &self.env.home, "~")
    }

    /// Returns a call's arguments as a script has them.
    pub fn in_arguments(&self, traced: &TracedCall) -> Value {
        let mut arguments = traced.call.arguments.clone();
        let variables = self.variables(traced);
        if let Some(map) = arguments.as_object_mut() {
            for (key, value) in map {
                if key.ends_with("path")
                    && let Some(path) = value.as_str()
                {
                    let rewritten = self.in_skill(path, &variables);
                    *value = rewritten.unwrap_or_else(|| self.in_text(path)).into();
                }
            }
        }
        replace_in_strings(&mut arguments, &|text| {
            let mut text = text.to_owned();
            for (folder, variable) in &variables {
                text = replace_folder(&text, folder, variable);
            }
            self.in_text(&text)
        });
        arguments
    }

    /// Returns a pattern for a call's command line that matches wherever its skills are.
    pub fn command_pattern(&self, traced: &TracedCall) -> Option<String> {
        let mut line = traced.call.arguments["command"].as_str()?.to_owned();
        for (folder, _) in self.variables(traced) {
            line = replace_folder(&line, folder, "*");
        }
        Some(self.in_text(&line))
    }

    /// Returns whether a replay of the call takes its file from a skill.
    pub fn reads_skill_file(&self, traced: &TracedCall) -> bool {
        let path = traced.call.arguments["file_path"].as_str();
        path.is_some_and(|path| self.in_skill(path, &self.variables(traced)).is_some())
    }

    fn in_skill(&self, path: &str, variables: &[(&Path, String)]) -> Option<String> {
        let absolute = self.env.absolute_path(path, &self.env.cwd);
        if self.written.contains(&*disk::resolve(&absolute)) {
            return None;
        }
        variables.iter().find_map(|(folder, variable)| {
            let relative = absolute.strip_prefix(folder).ok()?;
            Some(format!("{variable}/{}", relative.display()))
        })
    }

    /// Returns the folder of each skill that a call can use, with the variable that stands for it.
    fn variables(&self, traced: &TracedCall) -> Vec<(&Path, String)> {
        let mut variables = Vec::new();
        // A replay must never write to the real skill.
        if traced.call.kind == ToolKind::Write {
            return variables;
        }
        for skill in self.skills.iter().rev() {
            if skill.index < traced.index && self.is_within(traced.session, skill.session) {
                let variable = if variables.is_empty() {
                    "${SKILL_DIR}".to_owned()
                } else {
                    format!("${{SKILL_DIR:{}}}", skill.name)
                };
                variables.push((skill.folder.as_path(), variable));
            }
        }
        variables
    }

    /// Returns whether `session` is `ancestor` or descends from it.
    fn is_within(&self, mut session: SessionId, ancestor: SessionId) -> bool {
        // A child's number is above its parent's.
        while session > ancestor
            && let Some(&parent) = self.parents.get(&session)
            && parent < session
        {
            session = parent;
        }
        session == ancestor
    }
}

/// Replaces each mention of a folder, but not that of another whose path only contains its path.
fn replace_folder(text: &str, folder: &Path, replacement: &str) -> String {
    if folder.parent().is_none() {
        return text.to_owned();
    }
    let folder = folder.to_string_lossy();
    let is_in_name = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let mut replaced = String::new();
    let mut end = 0;
    for (start, _) in text.match_indices(&*folder) {
        let after = &text[start + folder.len()..];
        let goes_on = after.trim_start_matches('.').starts_with(is_in_name);
        if !goes_on && !text[..start].ends_with(is_in_name) {
            replaced += &text[end..start];
            replaced += replacement;
            end = start + folder.len();
        }
    }
    replaced + &text[end..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_folder_itself_is_replaced() {
        let text = "cd /w/app; ls /w/app/src /w/app2 /w/app.old /x/w/app '/w/app'";

        assert_eq!(
            replace_folder(text, Path::new("/w/app"), "."),
            "cd .; ls ./src /w/app2 /w/app.old /x/w/app '.'"
        );
    }
}
