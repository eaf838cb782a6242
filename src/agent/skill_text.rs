//! A skill's body as the model gets it: with its arguments and variables filled in, in a tag.

use std::path::Path;

use crate::catalog::{Catalog, Entry};
use crate::definition::Skill;
use crate::dialect::{Arguments, Piece, skill_pieces};
use crate::error::Result;
use crate::text::wrap_in_tag;

/// A skill, and the folder in which commands and tools find its files.
pub struct SkillText<'a> {
    entry: &'a Entry<Skill>,
    folder: String,
}

impl<'a> SkillText<'a> {
    pub fn new(entry: &'a Entry<Skill>, folder: &Path) -> Self {
        Self {
            entry,
            folder: folder.display().to_string(),
        }
    }

    /// The variables that the body and its commands may use.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let plugin_root = match &self.entry.collection {
            Some(collection) => self.as_seen_by_run(&collection.dir).display().to_string(),
            None => "${CLAUDE_PLUGIN_ROOT}".to_owned(),
        };
        vec![
            ("SKILL_DIR", self.folder.clone()),
            ("CLAUDE_SKILL_DIR", self.folder.clone()),
            ("CLAUDE_PLUGIN_ROOT", plugin_root),
        ]
    }

    /// Returns where a folder above the skill is for the run, which may have a copy of it.
    fn as_seen_by_run<'s>(&'s self, above: &'s Path) -> &'s Path {
        let Ok(below) = self.entry.origin.dir().strip_prefix(above) else {
            return above;
        };
        let mut ancestors = Path::new(&self.folder).ancestors();
        ancestors.nth(below.iter().count()).unwrap_or(above)
    }

    /// Splits a body into its text, which is filled in, and the commands between.
    pub fn pieces(&self, body: &str, arguments: &str) -> Vec<Piece> {
        let variables = self.variables();
        let borrowed: Vec<_> = variables
            .iter()
            .map(|(name, value)| (*name, value.as_str()))
            .collect();
        skill_pieces(body, &Arguments::parse(arguments), &borrowed)
    }

    /// Labels a finished body with the skill's name and folder.
    pub fn wrap(&self, body: &str) -> String {
        let text = format!("skill_directory: {}\n\n{body}", self.folder);
        wrap_in_tag("skill", Some(("name", &self.entry.name)), &text)
    }
}

/// Returns a skill's text with a placeholder for the output of each command. Nothing runs.
pub fn preview_skill(entry: &Entry<Skill>, arguments: &str, catalog: &Catalog) -> Result<String> {
    let (_, body) = catalog.open_skill(entry)?;
    let skill_text = SkillText::new(entry, entry.origin.dir());
    let mut text = String::new();
    for piece in skill_text.pieces(&body.value, arguments) {
        match piece {
            Piece::Text(part) => text += &part,
            Piece::Command(command, _) => {
                text +=
                    &format!("[placeholder: the output of `{command}`, which only a session runs]");
            }
        }
    }
    Ok(skill_text.wrap(&text))
}
