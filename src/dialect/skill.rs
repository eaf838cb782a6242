//! A `SKILL.md`, as far as its first level.

use super::Parsed;
use super::hooks::hooks;
use super::reader::Document;
use super::sheet::{Node, Read};
use super::tools::tool_list;
use crate::definition::{Action, Code, Origin, Rule, Skill};
use crate::text::nearest;

const NAME_LENGTH: usize = 64;
const DESCRIPTION_LENGTH: usize = 1024;
const COMPATIBILITY_LENGTH: usize = 500;

pub fn skill(text: &str, origin: &Origin) -> Parsed<Skill> {
    let document = Document::new(text, origin);
    let mut reader = document.reader(&[]);
    let folder = origin
        .dir()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let declared = reader.text("name");
    let mut skill = Skill {
        description: reader.description(document.has_head),
        ..Skill::default()
    };
    match &declared {
        None if document.has_head => reader.report(
            Code::MissingName,
            origin,
            "there is no `name`",
            format!("add `name: {folder}`"),
        ),
        Some(name) if !is_well_formed(name) => {
            let (at, hint) = (
                reader.origin_of("name"),
                "use at most 64 lower-case letters, digits and single inner hyphens",
            );
            reader.report(
                Code::HostRefuses,
                &at,
                format!("the Agent Skills format refuses the name `{name}`"),
                hint,
            );
        }
        Some(name) if *name != folder => {
            let (at, message) = (
                reader.origin_of("name"),
                format!("the name `{name}` differs from the folder's, `{folder}`"),
            );
            reader.report(
                Code::NameMismatch,
                &at,
                message,
                "the Agent Skills format wants them equal; rename one",
            );
        }
        _ => {}
    }
    if skill.description.chars().count() > DESCRIPTION_LENGTH {
        let at = reader.origin_of("description");
        reader.report(
            Code::HostRefuses,
            &at,
            "the description is longer than 1,024 characters",
            "move the detail into the body",
        );
    }
    if !origin.path.ends_with("SKILL.md") {
        reader.report(
            Code::Portability,
            origin,
            "most tools look for `SKILL.md` in capitals",
            "rename the file",
        );
    }
    skill.name = declared.unwrap_or_else(|| folder.into_owned());
    skill.aliases = reader
        .take("aliases", Node::names)
        .into_iter()
        .flatten()
        .map(|alias| alias.value)
        .collect();
    skill.argument_hint = reader.text("argument-hint");
    for key in ["version", "license", "compatibility", "metadata"] {
        let shown = reader.take(key, |node| Ok(node.as_written()));
        skill.details.extend(shown.map(|shown| (key, shown)));
    }
    if skill
        .details
        .iter()
        .any(|(key, text)| *key == "compatibility" && text.chars().count() > COMPATIBILITY_LENGTH)
    {
        let at = reader.origin_of("compatibility");
        reader.report(
            Code::HostRefuses,
            &at,
            "`compatibility` is longer than 500 characters",
            "move the detail into the body",
        );
    }
    skill.manual_only = reader.flag("disable-model-invocation").unwrap_or(false);
    skill.hidden =
        [reader.flag("user-invocable"), reader.flag("user-invokable")].contains(&Some(false));
    skill.auto_load = reader.flag("auto-load").unwrap_or(false);
    skill.fork = reader.take("context", is_fork).unwrap_or(false);
    skill.agent = reader.take("agent", Node::located_text);
    skill.models = reader.wishes();
    if let Some(list) = reader.take("hooks", hooks) {
        skill.hooks = list.commands;
        reader.found.extend(list.notes);
    }
    if let Some(list) = reader.take("allowed-tools", tool_list) {
        let at = reader.origin_of("allowed-tools");
        let allow = |tool| Rule::new(tool, Action::Allow, at.clone());
        let scoped = list.scopes.into_iter().flat_map(|(tool, conditions)| {
            conditions
                .into_iter()
                .map(|condition| allow(tool.clone()).when(condition))
                .collect::<Vec<_>>()
        });
        skill.approvals = list
            .unscoped
            .into_iter()
            .map(&allow)
            .chain(scoped)
            .collect();
        skill.allowed_tools = Some(list.names);
    }
    reader.unsupported(&["disallowedTools", "permissions", "sandbox"], "a skill");
    reader.finish(skill)
}

fn is_fork(node: &Node) -> Read<bool> {
    let text = node.text().unwrap_or_default().trim().to_lowercase();
    match text != "fork" && (text.starts_with("fork") || nearest(&text, ["fork"]).is_some()) {
        true => Err(node.flaw(
            format!("`context: {text}` has no effect"),
            "did you mean `fork`?",
        )),
        false => Ok(text == "fork"),
    }
}

fn is_well_formed(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_numeric() || (c.is_alphabetic() && !c.is_uppercase()))
    };
    name.chars().count() <= NAME_LENGTH && name.split('-').all(is_word)
}
