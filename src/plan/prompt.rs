//! Builds a session's system prompt.
//!
//! The sections are, in order: context files and the files that the instruction mentions, the
//! agent's instruction, the project's always-on instruction files, the list of skills, and the
//! environment. Each records its origin, so that the workbench can show where a text came from.

use super::skill_list::SkillList;
use super::{Plan, context_file, host_skills};
use crate::catalog::{Catalog, Entry, Mentions, instructions};
use crate::definition::{Dialect, Located, Skill, TrustKind};
use crate::dialect::DialectSpec;
use crate::trust::{TrustCheck, TrustChecker};

/// A system prompt, with what was learned while building it.
pub struct SystemPrompt<'c> {
    pub sections: Vec<Section>,
    /// The record of the mentions that were followed, so that no file is added again later.
    pub mentions: Mentions,
    /// The skills whose bodies are to follow the sections.
    pub preloaded: Vec<&'c Entry<Skill>>,
    /// The names of the skills that the model may load, and that its list leaves out.
    pub unlisted: Vec<String>,
    /// The trust checks that were made, each with its result.
    pub trust_checks: Vec<TrustCheck>,
}

/// One part of a system prompt.
#[derive(Debug, Clone, PartialEq)]
pub struct Section {
    /// The path of the file that the text is from, or a label for generated text.
    pub origin: String,
    pub text: String,
}

impl Section {
    /// The origin of the section that gives the working folder and the date.
    pub const ENVIRONMENT: &str = "environment";

    /// Returns a section that holds a file's text, tagged with its path.
    pub fn file(file: &Located<String>, catalog: &Catalog) -> Self {
        let path = &file.origin.path;
        Self {
            origin: path.display().to_string(),
            text: context_file::wrap(&catalog.env().display_path(path), &file.value),
        }
    }

    fn environment(catalog: &Catalog) -> Self {
        let cwd = catalog.env().cwd.display();
        let today = jiff::Timestamp::now().strftime("%F");
        Self {
            origin: Self::ENVIRONMENT.to_owned(),
            text: format!("Working folder: {cwd}\nDate: {today}"),
        }
    }
}

/// Builds the system prompt of `plan`.
pub fn build<'c>(plan: &Plan, catalog: &'c Catalog) -> SystemPrompt<'c> {
    let mut checker = catalog.settings.trust_checker();
    let mut mentions = plan.new_mentions();
    let mut sections = agent_sections(plan, &mut mentions, catalog, &mut checker);
    sections.extend(always_on_sections(
        plan,
        &mut mentions,
        catalog,
        &mut checker,
    ));

    let mut unlisted = Vec::new();
    if let Some(host) = catalog.env().predicted_host() {
        sections.extend(host_skills::list(host, plan, catalog));
    } else {
        let list = SkillList::new(plan, catalog);
        sections.extend(list.section());
        unlisted = list.into_unlisted();
    }
    sections.push(Section::environment(catalog));
    sections.retain(|section| !section.text.is_empty());

    SystemPrompt {
        sections,
        mentions,
        preloaded: preloaded_skills(plan, catalog, &mut checker),
        unlisted: unlisted.iter().map(|skill| skill.name.clone()).collect(),
        trust_checks: checker.checks,
    }
}

/// Returns the agent's context files, the files that its instruction mentions, and the instruction.
fn agent_sections(
    plan: &Plan,
    mentions: &mut Mentions,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Vec<Section> {
    for file in &plan.context_files {
        mentions.include(file, catalog, checker);
    }
    if let Some(memory_files) = plan.context.texts("memory_files") {
        for path in memory_files.value {
            mentions.include(&memory_files.origin.locate(path), catalog, checker);
        }
    }
    let instruction = &plan.agent.instruction;
    // Every host sends `@path` in an agent's body as text.
    if plan.is_profile || catalog.env().predicted_host().is_none() {
        mentions.gather(
            instruction,
            has_copilot_mentions(plan.agent.dialect),
            catalog,
            checker,
        );
    }

    let mut sections = take_file_sections(mentions, catalog);
    sections.push(Section {
        origin: instruction.origin.path.display().to_string(),
        text: instruction.value.clone(),
    });
    sections
}

/// Returns each always-on instruction file, preceded by the files that it mentions.
fn always_on_sections(
    plan: &Plan,
    mentions: &mut Mentions,
    catalog: &Catalog,
    checker: &mut TrustChecker,
) -> Vec<Section> {
    let mut sections = Vec::new();
    for entry in instructions::for_agent(catalog, plan.agent.dialect) {
        let instruction = entry.parsed();
        if instructions::is_always_on(entry, catalog) && mentions.mark_seen(&entry.origin) {
            let body = &instruction.body;
            if instructions::follows_imports(entry, catalog) {
                let follows_links =
                    has_copilot_mentions(entry.dialect) && catalog.env().predicted_host().is_none();
                mentions.gather_imports(body, follows_links, catalog, checker);
            }
            sections.extend(take_file_sections(mentions, catalog));
            sections.push(Section::file(body, catalog));
        }
    }
    sections
}

/// Returns whether Copilot's ways of naming a file count as mentions in a dialect's text.
fn has_copilot_mentions(dialect: Dialect) -> bool {
    DialectSpec::of(dialect).follows_file_links
}

fn take_file_sections(mentions: &mut Mentions, catalog: &Catalog) -> Vec<Section> {
    let files = mentions.files.drain(..);
    files.map(|file| Section::file(&file, catalog)).collect()
}

/// Returns the skills that the agent lists, then the trusted ones that load into every session.
fn preloaded_skills<'c>(
    plan: &Plan,
    catalog: &'c Catalog,
    checker: &mut TrustChecker,
) -> Vec<&'c Entry<Skill>> {
    let host = catalog.env().predicted_host();
    if host.is_some_and(|host| !host_skills::preloads(host, plan)) {
        return Vec::new();
    }
    let mut preloaded = Vec::new();
    for name in &plan.agent.skills {
        if let Some(entry) = catalog.skills.find(&name.value)
            && entry.ensure_valid().is_ok()
        {
            preloaded.push(entry);
        }
    }
    for entry in catalog.skills.usable() {
        let skill = entry.parsed();
        let loads_automatically = skill.auto_load && !skill.fork && !skill.manual_only;
        if loads_automatically
            && host.is_none()
            && checker.is_trusted(TrustKind::AutoLoad, &entry.name, &entry.origin)
            && !preloaded.iter().any(|earlier| earlier.is_same_as(entry))
        {
            preloaded.push(entry);
        }
    }
    preloaded
}
