//! What a file's path, and failing that its content, says about its kind and dialect.

use std::path::Path;

use super::reader::is_yaml;
use super::split;
use crate::definition::{Dialect, Kind};

/// The file's name without its endings: `a.agent.md` is `a`.
pub fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let endings = [
        ".agent",
        ".chatmode",
        ".prompt",
        ".instructions",
        ".scenario",
    ];
    endings
        .iter()
        .find_map(|ending| stem.strip_suffix(ending))
        .unwrap_or(&stem)
        .to_owned()
}

pub fn is_skill_file(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}

/// `README.md` and its kin, and the manifests of a package that is called `agents`.
pub fn is_documentation(path: &Path) -> bool {
    const KIN: &[&str] = &[
        "CHANGELOG",
        "CONTRIBUTING",
        "LICENSE",
        "NOTICE",
        "AGENTS",
        "CLAUDE",
        "GEMINI",
        "CODE_OF_CONDUCT",
        "SECURITY",
        "INDEX",
    ];
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    // `readme.zh_CN.md` is a translation; `readme_writer.md` and `readme.agent.md` are agents.
    let (first, language) = stem.split_once(['.', '_']).unwrap_or((&stem, ""));
    let is_readme = first.eq_ignore_ascii_case("README")
        && language
            .split(['_', '-'])
            .next()
            .is_some_and(|code| code.len() <= 2);
    let is_manifest = ["pyproject.toml", "Cargo.toml"]
        .iter()
        .any(|name| path.ends_with(name));
    is_readme
        || is_manifest
        || (stem.starts_with("README") && !stem.ends_with(".agent"))
        || KIN.contains(&&*stem)
}

/// The dialect that the file's ending or the innermost tool's folder in `path` gives.
pub fn dialect_of_folder(path: &Path) -> Option<Dialect> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if [
        ".agent.md",
        ".chatmode.md",
        ".prompt.md",
        ".instructions.md",
    ]
    .iter()
    .any(|ending| name.ends_with(ending))
    {
        return Some(Dialect::Copilot);
    }
    let mut folders = path.ancestors();
    folders.find_map(|folder| {
        let in_config = folder
            .parent()
            .is_some_and(|parent| parent.ends_with(".config"));
        let name = folder.file_name()?.to_str()?;
        match name.strip_prefix('.').or(in_config.then_some(name))? {
            "github" => Some(Dialect::Copilot),
            tool => tool.parse().ok(),
        }
    })
}

/// The kind of definition that a file is, if it is one. `path` starts at the folder being looked through.
pub fn classify(path: &Path, text: impl FnOnce() -> Option<String>) -> Option<Kind> {
    let name = path.file_name()?.to_string_lossy();
    let endings = [
        (".prompt.md", Kind::Prompt),
        (".instructions.md", Kind::Instructions),
        (".agent.md", Kind::Agent),
        (".chatmode.md", Kind::Agent),
    ];
    if let Some((_, kind)) = endings.iter().find(|(ending, _)| name.ends_with(ending)) {
        return Some(*kind);
    }
    if is_skill_file(path) {
        return Some(Kind::Skill);
    }
    let (is_markdown, is_toml) = (name.ends_with(".md"), name.ends_with(".toml"));
    if is_documentation(path)
        || name.ends_with(".scenario.yaml")
        || !(is_markdown || is_toml || is_yaml(path))
    {
        return None;
    }
    let within = |folders: &[&str]| {
        let mut above = path.ancestors().skip(1);
        above.any(|folder| {
            folders.iter().any(|name| {
                folder.ends_with(name)
                    && ["context", "docs"]
                        .iter()
                        .all(|prose| !folder.ends_with(Path::new(prose).join(name)))
            })
        })
    };
    let among_agents = within(&["agents", "agent", "subagents", "chatmodes"]);
    let text = text().unwrap_or_default();
    if is_toml {
        let marks = ["developer_instructions", "goal_prompt", "[[subagents]]"];
        let marked = text
            .lines()
            .any(|line| marks.iter().any(|mark| line.trim_start().starts_with(mark)));
        return (marked || among_agents).then_some(Kind::Agent);
    }
    let head = split(&text)
        .head
        .unwrap_or(if is_markdown { "" } else { &text });
    let has = |key: &str| {
        head.lines().any(|line| {
            line.strip_prefix(key)
                .is_some_and(|rest| rest.starts_with(':'))
        })
    };
    let opens = |key: &str| {
        head.lines().any(|line| {
            line.strip_prefix(key)
                .is_some_and(|rest| rest.trim() == ":" || rest.starts_with(": {"))
        })
    };
    match () {
        () if is_markdown && among_agents => Some(Kind::Agent),
        () if opens("profile") => Some(Kind::Profile),
        () if opens("bundle")
            || (stem(path) == "bundle" || within(&["bundles", "behaviors"]))
                && (has("includes") || has("tools")) =>
        {
            Some(Kind::Bundle)
        }
        // With `on`, it is one of GitHub's agentic workflows.
        () if !is_markdown || within(&["commands", "command"]) || has("on") => None,
        () if opens("meta") && has("  description") => Some(Kind::Agent),
        () if has("name")
            && has("description")
            && (has("tools") || has("model") || has("color") || has("permissions")) =>
        {
            Some(Kind::Agent)
        }
        () => None,
    }
}
