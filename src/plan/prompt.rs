//! The system prompt, section by section.

use super::Plan;
use crate::catalog::{Catalog, Entry, Mentions};
use crate::definition::{Builtin, Dialect, Located, Skill, Source, TrustKind};
use crate::settings::Vetted;
use crate::text::{one_line, tagged};

/// However long the descriptions, a full list of skills stays within this.
const SKILL_LIST_BYTES: usize = 18_000;
/// Under a raised cap the list grows instead, since a shorter line would tell nothing.
const SHORTEST_LINE: usize = 140;

#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    /// A file, or what made the text.
    pub origin: String,
    pub text: String,
}

pub struct Preface<'c> {
    pub sections: Vec<Section>,
    pub mentions: Mentions,
    /// The skills whose bodies follow.
    pub preloaded: Vec<&'c Entry<Skill>>,
    /// The skills past the cap.
    pub unlisted: Vec<String>,
    pub vetted: Vec<Vetted>,
}

impl Section {
    pub const ENVIRONMENT: &str = "environment";

    /// A file, labelled with its path.
    pub fn file(file: &Located<String>, catalog: &Catalog) -> Self {
        let text = tagged(
            "context_file",
            Some(("path", &catalog.env().show(&file.origin.path))),
            &file.value,
        );
        Self {
            origin: file.origin.path.display().to_string(),
            text,
        }
    }
}

impl Plan {
    pub fn preface<'c>(&self, catalog: &'c Catalog) -> Preface<'c> {
        let (mut vetter, mut mentions, env) = (
            catalog.settings.vetter(),
            Mentions::default(),
            catalog.env(),
        );
        let memory = self
            .context
            .texts("memory_files")
            .into_iter()
            .flat_map(|files| {
                files
                    .value
                    .into_iter()
                    .map(move |file| files.origin.holding(file))
            });
        for file in self.context_files.iter().cloned().chain(memory) {
            mentions.include(&file, catalog, &mut vetter);
        }
        mentions.gather(
            &self.agent.instruction,
            self.agent.dialect == Dialect::Copilot,
            catalog,
            &mut vetter,
        );
        let mut sections: Vec<_> = mentions
            .files
            .drain(..)
            .map(|file| Section::file(&file, catalog))
            .collect();
        sections.push(Section {
            origin: self.agent.instruction.origin.path.display().to_string(),
            text: self.agent.instruction.value.clone(),
        });
        for entry in catalog
            .instructions
            .usable()
            .filter(|entry| entry.parsed().is_always_on())
        {
            if mentions.is_new(&entry.origin) {
                mentions.gather(
                    &entry.parsed().body,
                    entry.dialect == Dialect::Copilot,
                    catalog,
                    &mut vetter,
                );
                sections.extend(
                    mentions
                        .files
                        .drain(..)
                        .chain([entry.parsed().body.clone()])
                        .map(|file| Section::file(&file, catalog)),
                );
            }
        }

        let named = self
            .agent
            .skills
            .iter()
            .filter_map(|name| catalog.skills.find(&name.value))
            .filter(|skill| skill.ensure_valid().is_ok());
        let mut preloaded: Vec<_> = named.collect();
        for skill in catalog.skills.usable().filter(|skill| {
            skill.parsed().auto_load && !skill.parsed().fork && !skill.parsed().manual_only
        }) {
            if vetter.admits(TrustKind::AutoLoad, &skill.name, &skill.origin)
                && !preloaded.iter().any(|known| known.is(skill))
            {
                preloaded.push(skill);
            }
        }
        let (block, unlisted) = self.skill_list(catalog);
        sections.extend(block.map(|text| Section {
            origin: "skills".to_owned(),
            text,
        }));
        let today = jiff::Timestamp::now().strftime("%F");
        sections.push(Section {
            origin: Section::ENVIRONMENT.to_owned(),
            text: format!("Working folder: {}\nDate: {today}", env.cwd.display()),
        });
        sections.retain(|section| !section.text.is_empty());
        Preface {
            sections,
            mentions,
            preloaded,
            unlisted,
            vetted: vetter.seen,
        }
    }

    /// The skills that the model may load, the nearest first.
    pub fn skills<'c>(&self, catalog: &'c Catalog) -> Vec<&'c Entry<Skill>> {
        let mut skills: Vec<_> = catalog
            .skills
            .usable()
            .filter(|skill| {
                !skill.parsed().manual_only && self.policy.tools.has(Builtin::LoadSkill)
            })
            .collect();
        skills.sort_by_key(|skill| match skill.source {
            _ if skill.origin.path.starts_with(&catalog.env().project) => 0,
            Source::Bundled => 2,
            _ => 1,
        });
        skills
    }

    fn skill_list(&self, catalog: &Catalog) -> (Option<String>, Vec<String>) {
        let visibility = self
            .tool_module("tool-skills")
            .and_then(|module| module.get("visibility"));
        let enabled = visibility
            .and_then(|own| own["enabled"].as_bool())
            .unwrap_or(true)
            && catalog.settings.show_skills;
        let cap = visibility
            .and_then(|own| own["max_skills_visible"].as_u64())
            .map_or(catalog.settings.visible_skills, |cap| cap as usize);
        let skills = self.skills(catalog);
        let (shown, rest) = skills.split_at(if enabled { cap.min(skills.len()) } else { 0 });
        let unlisted = rest.iter().map(|skill| skill.name.clone()).collect();
        let mut lines: Vec<_> = shown
            .iter()
            .map(|skill| {
                format!(
                    "- **{}**: {}",
                    one_line(&skill.name, 80),
                    one_line(&skill.description, 1024)
                )
            })
            .collect();
        if lines.iter().map(String::len).sum::<usize>() > SKILL_LIST_BYTES {
            let room = (SKILL_LIST_BYTES / lines.len()).max(SHORTEST_LINE);
            for line in lines.iter_mut().filter(|line| line.len() > room) {
                line.replace_range(line.floor_char_boundary(room).., "…");
            }
        }
        lines.extend((!rest.is_empty()).then(|| {
            format!(
                "{} more can be found with load_skill's `search`.",
                rest.len()
            )
        }));
        (
            (!shown.is_empty()).then(|| tagged("available_skills", None, &lines.join("\n"))),
            unlisted,
        )
    }
}
