//! Making definitions: a new one from a template, or a copy that overrides another.

use std::path::{Path, PathBuf};

use super::Listing;
use crate::definition::{Dialect, Kind, limits};
use crate::disk;
use crate::error::{Error, Result};
use crate::settings::Environment;

/// The dialects that have a template.
pub const DIALECTS: &[Dialect] = &[
    Dialect::Greenroom,
    Dialect::Claude,
    Dialect::Copilot,
    Dialect::Amplifier,
    Dialect::OpenCode,
    Dialect::Gemini,
    Dialect::Codex,
    Dialect::AgentForge,
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scope {
    Project,
    User,
}

pub fn create(
    kind: Kind,
    name: &str,
    dialect: Dialect,
    scope: Scope,
    env: &Environment,
) -> Result<PathBuf> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    if name.len() > 64 || !name.split('-').all(is_word) {
        return Err(
            Error::new(format!("`{name}` is not a name that every tool accepts"))
                .hint("use lower-case letters, digits and single hyphens"),
        );
    }
    let (file, text) = if kind == Kind::Skill {
        (format!("skills/{name}/SKILL.md"), skill(name))
    } else {
        agent(name, dialect)
    };
    let path = folder(dialect, scope, env).join(file);
    write_new(&path, text.as_bytes()).map(|()| path)
}

/// Copies a definition to where it takes the name from the original.
pub fn copy(listing: &Listing, scope: Scope, env: &Environment) -> Result<PathBuf> {
    let source = &listing.origin.path;
    let (tool, place, from) = match listing.kind {
        Kind::Skill => (Dialect::Greenroom, "skills", listing.origin.folder()),
        Kind::Agent if listing.dialect == Dialect::AgentForge => {
            (listing.dialect, "subagents", &**source)
        }
        Kind::Agent => (listing.dialect, "agents", &**source),
        Kind::Profile | Kind::Bundle => (Dialect::Greenroom, "profiles", &**source),
        Kind::Prompt | Kind::Instructions => {
            return Err(Error::new("this file is the project's own").hint("edit it"));
        }
    };
    let target = folder(tool, scope, env)
        .join(place)
        .join(from.file_name().unwrap_or_default());
    let files = if listing.kind == Kind::Skill {
        disk::files_under(from, 10_000)
    } else {
        Vec::new()
    };
    let within = |file: &Path| {
        file.strip_prefix(from)
            .ok()
            .filter(|rest| *rest != Path::new(""))
            .map_or_else(|| target.clone(), |rest| target.join(rest))
    };
    let stays = |file: &&PathBuf| {
        ***file != **source
            && listing
                .boundary
                .as_ref()
                .is_none_or(|boundary| disk::resolve(file).starts_with(boundary))
    };
    for file in std::iter::once(&source.to_path_buf()).chain(files.iter().filter(stays)) {
        write_new(
            &within(file),
            &disk::read_bytes(file, limits::OVERFLOW_BYTES).map_err(Error::io("read", file))?,
        )?;
        _ = file
            .metadata()
            .and_then(|found| std::fs::set_permissions(within(file), found.permissions()));
    }
    Ok(within(source))
}

fn folder(dialect: Dialect, scope: Scope, env: &Environment) -> PathBuf {
    match (scope, dialect) {
        (Scope::Project, Dialect::Copilot) => env.project.join(".github"),
        (Scope::Project, _) => env.project.join(format!(".{dialect}")),
        (Scope::User, Dialect::Greenroom | Dialect::AgentForge | Dialect::OpenCode) => {
            env.config_home.join(dialect.name())
        }
        (Scope::User, _) => env.home.join(format!(".{dialect}")),
    }
}

fn write_new(path: &Path, contents: &[u8]) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(Error::new(format!("{} already exists", path.display()))
            .hint("edit it, or choose another name"));
    }
    disk::write(path, contents).map_err(Error::io("write", path))
}

const DESCRIPTION: &str = "Say what this agent does, and when to call it";
const INSTRUCTION: &str = "You do one job well. Say here what it is.\n\n1. Read what you need before you decide.\n2. Do the work.\n3. Answer with what you found or changed, and what you could not check.\n";

fn agent(name: &str, dialect: Dialect) -> (String, String) {
    let markdown = |keys: String| format!("---\n{keys}\n---\n\n{INSTRUCTION}");
    let named = |tools: &str| {
        markdown(format!(
            "name: {name}\ndescription: {DESCRIPTION}\ntools: {tools}"
        ))
    };
    let toml = |key: &str| {
        format!(
            "name = \"{name}\"\ndescription = \"{DESCRIPTION}\"\n{key} = \"\"\"\n{INSTRUCTION}\"\"\"\n"
        )
    };
    let (ending, text) = match dialect {
        Dialect::Greenroom => (
            "md",
            named(
                "[read_file, list_dir, glob, grep, edit_file, write_file, bash]\npermissions:\n  - { tool: Bash, action: deny, matches: { cmd: \"git push *\" } }",
            ),
        ),
        Dialect::Claude => ("md", named("Read, Grep, Glob")),
        Dialect::Copilot => ("agent.md", named("[read, search]")),
        Dialect::Gemini => ("md", named("[read_file, grep_search, glob]")),
        Dialect::Amplifier => (
            "md",
            markdown(format!(
                "meta:\n  name: {name}\n  description: {DESCRIPTION}\ntools:\n  - module: tool-filesystem\n  - module: tool-search"
            )),
        ),
        Dialect::OpenCode => (
            "md",
            markdown(format!(
                "description: {DESCRIPTION}\nmode: subagent\npermission:\n  edit: ask\n  bash: ask"
            )),
        ),
        Dialect::Codex => ("toml", toml("developer_instructions")),
        Dialect::AgentForge => ("toml", toml("goal_prompt")),
    };
    (
        format!(
            "{}/{name}.{ending}",
            if dialect == Dialect::AgentForge {
                "subagents"
            } else {
                "agents"
            }
        ),
        text,
    )
}

fn skill(name: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Say what this skill does and when to use it, in the words of those who will ask\n---\n\n# {name}\n\n1. Give the steps, in order.\n2. Put long reference material in other files of this folder, and link to them.\n"
    )
}
