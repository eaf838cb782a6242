//! Translates a skill for one target, and reads the files that go with it.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::agent::References;
use super::fate::{Fate, Outcomes};
use super::key::{Key, key_at};
use super::rights::can_block;
use super::skill_files::{self, File};
use super::source::{SkillContent, Source, unknown_restrictions};
use super::{Exporter, Translation, names};
use crate::catalog::Listing;
use crate::definition::{Origin, ToolName, secret_marker};
use crate::dialect::write::{KeyMap, Restriction, SkillDraft, YamlStyle};
use crate::dialect::{DialectSpec, Document, SPECS, project_dirs, same_key};
use crate::disk;
use crate::error::{Error, Result};

/// The agent that runs a forked skill with every tool.
const GENERAL_AGENT: &str = "general-purpose";

/// Reads a skill's files, but for its `SKILL.md` and its evals. Those left out get a note.
pub fn read_files(
    skill: &Listing,
    exporter: &Exporter,
    notes: &mut Vec<String>,
) -> Result<Vec<File>> {
    let folder = skill.origin.dir();
    // A project that is one skill also holds that skill's exports.
    let mut tool_folders = Vec::new();
    for root in [&exporter.root, &exporter.catalog.env().project] {
        if root.starts_with(folder) {
            tool_folders.extend(project_dirs().map(|name| root.join(name)));
        }
    }
    let mut paths = Vec::new();
    for path in skill_files::list(folder, skill.boundary.as_deref())? {
        let whole = folder.join(&path);
        if *whole == *skill.origin.path || tool_folders.iter().any(|own| whole.starts_with(own)) {
            continue;
        }
        match reason_to_leave_out(&whole, skill) {
            Some(reason) => notes.push(format!("{} is left out: {reason}", path.display())),
            None => paths.push(path),
        }
    }
    File::read_all(folder, paths)
}

fn reason_to_leave_out(file: &Path, skill: &Listing) -> Option<&'static str> {
    let real = disk::resolve(file);
    if let Some(boundary) = &skill.boundary
        && !real.starts_with(boundary)
    {
        return Some("it links out of the project");
    }
    if secret_marker(&real).is_some() && !real.starts_with(disk::resolve(skill.origin.dir())) {
        return Some("it links to a secret");
    }
    (!disk::is_file(&real)).then_some("it is not a file, or a link to one")
}

pub fn translate(
    source: &Source,
    content: &SkillContent,
    target: &'static DialectSpec,
    exporter: &Exporter,
) -> Result<Translation> {
    let skill = content.skill;
    let listing = source.listing();
    let catalog = exporter.catalog;
    let mut references = References::new(exporter, target);
    let mut draft = SkillDraft {
        source: skill,
        source_keys: source.keys(),
        is_native: listing.dialect == target.dialect,
        target,
        name: &names::of(listing, target, catalog).name,
        description: &names::description(listing, &content.body),
        agent: None,
    };
    if let Some(agent) = &skill.agent
        && draft.knows("agent")
    {
        let is_builtin = target
            .agents
            .builtin_agents
            .contains(&&*agent.value.to_lowercase());
        draft.agent = Some(if is_builtin {
            agent.value.clone()
        } else {
            references.name(&agent.value, &catalog.agents)
        });
    }
    let keys = draft.keys();

    let mut files = content.files.clone();
    let mut outcomes = restrictions(source, &draft, &keys);
    if skill.manual_only {
        keep_manual(source, &draft, &mut files, &mut outcomes)?;
    }
    if let Some(key) = own_key(source, "when_to_use")
        && !draft.knows("when_to_use")
    {
        outcomes.held(&key, "as part of `description`");
    }
    let mut notes = content.notes.clone();
    if !target.fills_skill_arguments() && content.body.contains("$ARGUMENTS") {
        notes.push(format!("{} may leave `$ARGUMENTS` as text", target.title));
    }
    Ok(Translation {
        fates: outcomes.into_fates(source.keys(), &keys, target),
        body: Some(content.body.clone()),
        keys,
        notes,
        needs: references.needs,
        files,
    })
}

/// Decides the keys that limit what happens once the skill is loaded.
fn restrictions(source: &Source, draft: &SkillDraft, keys: &KeyMap) -> Outcomes {
    let skill = draft.source;
    let target = draft.target;
    let title = target.title;
    let reads_everything = target.files.reads_everything;
    let mut outcomes = Outcomes::default();
    let mut lose = |name: &str, reason: &str| {
        if let Some(key) = own_key(source, name) {
            outcomes.add(&key, Fate::Lost, format!("{title} {reason}"));
        }
    };
    if !draft.keeps_denials(keys) {
        let reason = "cannot take these tools away while a skill is loaded";
        lose("disallowed-tools", reason);
    }
    if skill.hooks.iter().any(can_block) && !reads_everything {
        match target.writer.caveat(Restriction::Hook) {
            Some(caveat) if draft.knows("hooks") => lose("hooks", caveat),
            _ => lose("hooks", "does not run this hook"),
        }
    }
    if skill.fork {
        let agent = skill.agent.as_ref();
        if agent.is_some_and(|agent| agent.value != GENERAL_AGENT) && !draft.knows("agent") {
            lose("agent", "cannot hold a skill to one agent's rights");
        }
        let has_patterns = skill
            .approvals
            .iter()
            .any(|rule| !rule.conditions.is_empty());
        // A list of what is disallowed cannot say "all servers but this one".
        let mut listed = skill.allowed_tools.iter().flatten();
        let has_other_tools = listed.any(|tool| matches!(tool, ToolName::Other(_)));
        let is_held = reads_everything
            || (draft.is_native && draft.knows("allowed-tools"))
            || (draft.removes_unlisted_tools() && !has_patterns && !has_other_tools);
        if skill.allowed_tools.is_some() && !is_held {
            lose("allowed-tools", "cannot hold a forked skill to these tools");
        }
    }
    for origin in unknown_restrictions(source.listing()) {
        let name = key_at(source.keys(), &origin).unwrap_or_default();
        lose(name, "is not known to enforce all that this key says");
    }
    if let Some(key) = own_key(source, "allowed-tools")
        && draft.removes_unlisted_tools()
    {
        outcomes.held(&key, "as `disallowed-tools` with the other tools");
    }
    outcomes
}

/// Keeps a skill from the target's model, by a key or by a file, or records that it cannot be.
fn keep_manual(
    source: &Source,
    draft: &SkillDraft,
    files: &mut Vec<File>,
    outcomes: &mut Outcomes,
) -> Result<()> {
    const KEY: &str = "disable-model-invocation";

    let mut policy_files = SPECS.iter().filter_map(|spec| spec.files.skill_policy);
    let is_set = source
        .keys()
        .iter()
        .any(|key| same_key(&key.name, KEY) && key.value != false);
    let key = match own_key(source, KEY) {
        Some(key) if is_set => key,
        _ => Key::File(policy_files.next().unwrap_or(KEY).to_owned()),
    };
    if draft.knows(KEY) {
        outcomes.held(&key, &format!("as `{KEY}`"));
    } else if let Some(name) = draft.target.files.skill_policy {
        forbid_implicit_use(files, Path::new(name), &source.listing().origin)?;
        outcomes.held(
            &key,
            &format!("as `allow_implicit_invocation: false` in {name}"),
        );
    } else {
        let reason = format!("{} tells its model of every skill", draft.target.title);
        outcomes.add(&key, Fate::Lost, reason);
    }
    Ok(())
}

/// Sets the policy in Codex's file, and keeps whatever else the skill has there.
fn forbid_implicit_use(files: &mut Vec<File>, path: &Path, skill: &Origin) -> Result<()> {
    let mut root = Map::new();
    if let Some(position) = files.iter().position(|file| file.path() == path) {
        let text = String::from_utf8_lossy(files[position].contents()).into_owned();
        let origin = Origin::new(skill.dir().join(path), skill.owner.clone());
        let document = Document::parse(&text, &origin).map_err(|error| Error::from(&error))?;
        if document.root().value["policy"]["allow_implicit_invocation"] == false {
            return Ok(());
        }
        root = document
            .root()
            .value
            .as_object()
            .cloned()
            .unwrap_or_default();
        files.remove(position);
    }
    let mut policy = root
        .get("policy")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    policy.insert("allow_implicit_invocation".to_owned(), false.into());
    root.insert("policy".to_owned(), policy.into());
    let text = YamlStyle::Portable.document(&root);
    files.push(File::new(PathBuf::from(path), text));
    Ok(())
}

fn own_key(source: &Source, name: &str) -> Option<Key> {
    let key = source.keys().iter().find(|key| same_key(&key.name, name))?;
    Some(Key::Own(key.name.clone()))
}
