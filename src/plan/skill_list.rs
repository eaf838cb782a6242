//! Decides which skills a system prompt lists, and writes the list.
//!
//! Any skill can be loaded and searched for, whether or not it is listed. Bundled skills are about
//! greenroom and its own agents, so another agent's list has one only if its body names it.

use std::collections::HashSet;

use super::{Plan, Section};
use crate::catalog::{Catalog, Entry};
use crate::definition::{Builtin, Skill, Source};
use crate::disk;
use crate::text::{one_line, wrap_in_tag};

const INTRODUCTION: &str = "If a skill fits the task, load it with load_skill before you start.";
/// The size to which the list is cut, by shortening its longest lines.
const LIST_BYTES: usize = 18_000;
/// No line is cut below this, since it would say nothing. With more skills, the list grows instead.
const MIN_LINE_BYTES: usize = 140;

pub struct SkillList<'c> {
    listed: Vec<&'c Entry<Skill>>,
    /// The skills that the list has no room for.
    unlisted: Vec<&'c Entry<Skill>>,
}

impl<'c> SkillList<'c> {
    /// Lists first the skills that the agent's body names.
    pub fn new(plan: &Plan, catalog: &'c Catalog) -> Self {
        let words = possible_names(&plan.agent.instruction.value);
        let is_named = |skill: &Entry<Skill>| words.contains(skill.name.as_str());
        let mut listed = loadable_skills(plan, catalog);
        listed.retain(|skill| is_meant_for(plan, skill));
        listed.sort_by_cached_key(|skill| !is_named(skill));
        let unlisted = listed.split_off(listed.len().min(max_listed_skills(plan, catalog)));
        Self { listed, unlisted }
    }

    pub fn into_listed(self) -> Vec<&'c Entry<Skill>> {
        self.listed
    }

    pub fn into_unlisted(self) -> Vec<&'c Entry<Skill>> {
        self.unlisted
    }

    /// Returns the section that gives each skill's name and description, unless there is none.
    pub fn section(&self) -> Option<Section> {
        if self.listed.is_empty() {
            return None;
        }
        let mut lines = Vec::new();
        let mut bundled_forks = Vec::new();
        for skill in &self.listed {
            let name = one_line(&skill.name, 80);
            // Their names say what they do, and the agents that they run are described in `task`.
            if skill.source == Source::Bundled && skill.parsed().fork {
                bundled_forks.push(name);
                continue;
            }
            let description = one_line(&skill.parsed().summary(), 1536);
            lines.push(format!("- **{name}**: {description}"));
        }
        shorten(&mut lines);
        lines.insert(0, INTRODUCTION.to_owned());
        if !bundled_forks.is_empty() {
            let names = bundled_forks.join(", ");
            lines.push(format!("Also, with `arguments`: {names}."));
        }
        if !self.unlisted.is_empty() {
            let count = self.unlisted.len();
            lines.push(format!(
                "{count} more can be found with load_skill's `search`."
            ));
        }
        Some(Section {
            origin: "skills".to_owned(),
            text: wrap_in_tag("available_skills", None, &lines.join("\n")),
        })
    }
}

/// Returns the skills that the model may load: the project's first, and the bundled ones last.
pub fn loadable_skills<'c>(plan: &Plan, catalog: &'c Catalog) -> Vec<&'c Entry<Skill>> {
    if !plan.policy.tools.has(Builtin::LoadSkill) {
        return Vec::new();
    }
    let usable = catalog.skills.usable();
    let mut skills: Vec<_> = usable
        .filter(|skill| skill.is_listed() && !skill.parsed().manual_only)
        .collect();
    let project = &catalog.env().project;
    skills.sort_by_cached_key(|skill| {
        if skill.source == Source::Project || skill.origin.path.starts_with(project) {
            0
        } else if skill.source != Source::Bundled {
            1
        } else {
            2
        }
    });
    skills
}

/// Returns whether a skill may reach an agent's prompt when nobody has asked for it.
pub fn is_meant_for(plan: &Plan, skill: &Entry<Skill>) -> bool {
    skill.source != Source::Bundled
        || disk::is_bundled(&plan.agent.origin.path)
        || possible_names(&plan.agent.instruction.value).contains(skill.name.as_str())
}

/// Returns the skills that the list has no room for. A list that is off has no limit.
pub fn skills_past_limit<'c>(plan: &Plan, catalog: &'c Catalog) -> Vec<&'c Entry<Skill>> {
    match max_listed_skills(plan, catalog) {
        0 => Vec::new(),
        _ => SkillList::new(plan, catalog).into_unlisted(),
    }
}

/// Returns how many skills the prompt may list, which is 0 if the list is switched off.
fn max_listed_skills(plan: &Plan, catalog: &Catalog) -> usize {
    let settings = &catalog.settings;
    if !settings.show_skills {
        return 0;
    }
    let module = plan.tool_module("tool-skills");
    let Some(visibility) = module.and_then(|module| module.get("visibility")) else {
        return settings.max_visible_skills;
    };
    if visibility["enabled"].as_bool() == Some(false) {
        return 0;
    }
    let max = visibility["max_skills_visible"].as_u64();
    max.map_or(settings.max_visible_skills, |max| max as usize)
}

/// Returns the words of a body. A plugin's `kit:deploy` counts both whole and in its parts.
fn possible_names(body: &str) -> HashSet<&str> {
    let mut names = HashSet::new();
    for word in body.split(|c: char| !c.is_alphanumeric() && !"-_:".contains(c)) {
        let word = word.trim_matches(|c: char| !c.is_alphanumeric());
        names.insert(word);
        names.extend(word.split(':'));
    }
    names
}

fn shorten(lines: &mut [String]) {
    if lines.iter().map(String::len).sum::<usize>() <= LIST_BYTES {
        return;
    }
    let max_bytes = (LIST_BYTES / lines.len()).max(MIN_LINE_BYTES);
    for line in lines.iter_mut().filter(|line| line.len() > max_bytes) {
        line.replace_range(line.floor_char_boundary(max_bytes).., "…");
    }
}
