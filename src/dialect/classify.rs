//! Tells a file's kind and dialect from its path and, failing that, from its content.

use std::path::Path;

use super::document::is_yaml;
use super::markdown::split;
use super::{DialectSpec, PLUGINS, SPECS};
use crate::definition::{Dialect, Kind};

/// The stems of files that document a folder.
const DOCUMENTATION_STEMS: &[&str] = &[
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

/// Returns a file's name without its extensions: the stem of `a.agent.md` is `a`.
pub fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let suffixes = SPECS.iter().flat_map(|spec| spec.files.suffixes);
    let inner_extensions = suffixes.map(|(suffix, _)| suffix.trim_end_matches(".md"));
    for extension in inner_extensions.chain([".scenario"]) {
        if let Some(name) = stem.strip_suffix(extension) {
            return name.to_owned();
        }
    }
    stem.into_owned()
}

/// Returns whether a file is named `SKILL.md`, in any letter case.
pub fn is_skill_file(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"))
}

/// Returns whether a file has one of JSON's extensions.
pub fn is_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "json" || extension == "jsonc")
}

/// Returns whether a file is a README or the like, or the manifest of a package that happens to be
/// called `agents`.
pub fn is_documentation(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    is_readme(&stem)
        || DOCUMENTATION_STEMS.contains(&&*stem)
        || path.ends_with("pyproject.toml")
        || path.ends_with("Cargo.toml")
}

/// Returns the dialect that a file's name alone shows, as `a.agent.md` does.
pub fn dialect_of_file_name(path: &Path) -> Option<Dialect> {
    let name = path.file_name()?.to_string_lossy();
    match by_suffix(&name) {
        Some((dialect, _)) => Some(dialect),
        None => dialect_named(name.strip_prefix('.')?),
    }
}

/// Returns the dialect that a path shows, by its suffix or else by its innermost tool folder.
pub fn dialect_of_folder(path: &Path) -> Option<Dialect> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match by_suffix(&name) {
        Some((dialect, _)) => Some(dialect),
        None => path.ancestors().find_map(owner_of_dir),
    }
}

/// Returns the kind of definition that a file is, if it is one.
///
/// `path` starts at the folder that is being searched. `read_text` is called only if the path does
/// not decide.
pub fn classify(path: &Path, read_text: impl FnOnce() -> Option<String>) -> Option<Kind> {
    let name = path.file_name()?.to_string_lossy();
    if let Some((_, kind)) = by_suffix(&name) {
        return Some(kind);
    }
    if is_skill_file(path) {
        return Some(Kind::Skill);
    }
    if path.ends_with(PLUGINS.manifest) || path.ends_with(PLUGINS.marketplace) {
        return Some(Kind::Plugin);
    }
    if is_documentation(path) || name.ends_with(".scenario.yaml") {
        return None;
    }
    if let Some(kind) = by_tool_folder(path) {
        return Some(kind);
    }
    if name.ends_with(".md") {
        classify_markdown(path, &read_text().unwrap_or_default())
    } else if name.ends_with(".toml") {
        let text = read_text().unwrap_or_default();
        (is_among_agents(path) || has_toml_agent(&text)).then_some(Kind::Agent)
    } else if is_yaml(path) {
        let text = read_text().unwrap_or_default();
        profile_kind(path, split(&text).head.unwrap_or(&text))
    } else {
        None
    }
}

fn is_readme(stem: &str) -> bool {
    if stem.starts_with("README") && !stem.ends_with(".agent") {
        return true;
    }
    // `readme.zh_CN.md` is a translation; `readme_writer.md` and `readme.agent.md` are agents.
    let (first_word, rest) = stem.split_once(['.', '_']).unwrap_or((stem, ""));
    let language = rest.split(['_', '-']).next().unwrap_or_default();
    first_word.eq_ignore_ascii_case("README") && language.len() <= 2
}

fn by_suffix(name: &str) -> Option<(Dialect, Kind)> {
    for spec in SPECS {
        for (suffix, kind) in spec.files.suffixes {
            if name.ends_with(suffix) {
                return Some((spec.dialect, *kind));
            }
        }
    }
    None
}

/// Recognises a command or an instruction file by the tool's folder that it is in, such as
/// `.claude/commands`.
fn by_tool_folder(path: &Path) -> Option<Kind> {
    let spec = DialectSpec::of(path.ancestors().find_map(owner_of_dir)?);
    let mut locations = spec.files.locations.iter();
    let location = locations.find(|location| {
        let mut dirs = path.ancestors().skip(1);
        dirs.any(|dir| dir.ends_with(location.path))
    })?;
    spec.has_file(location.kind, path).then_some(location.kind)
}

/// Returns the dialect whose folder this is, as `.claude` or `.config/opencode` are.
fn owner_of_dir(dir: &Path) -> Option<Dialect> {
    let name = dir.file_name()?.to_str()?;
    let is_in_config = dir.parent().is_some_and(|dir| dir.ends_with(".config"));
    dialect_named(name.strip_prefix('.').or(is_in_config.then_some(name))?)
}

/// Returns the dialect whose folder has this name, without its dot.
fn dialect_named(tool: &str) -> Option<Dialect> {
    let spec = SPECS.iter().find(|spec| {
        spec.dialect.name() == tool || spec.files.project_dir.strip_prefix('.') == Some(tool)
    })?;
    Some(spec.dialect)
}

fn classify_markdown(path: &Path, text: &str) -> Option<Kind> {
    if is_among_agents(path) {
        return Some(Kind::Agent);
    }
    let frontmatter = split(text).head.unwrap_or_default();
    if let Some(kind) = profile_kind(path, frontmatter) {
        return Some(kind);
    }
    let has = |key: &str| has_key(frontmatter, key);
    // With `on`, the file is one of GitHub's agentic workflows.
    if is_inside(path, &["commands", "command"]) || has("on") {
        return None;
    }
    let has_meta_block = has_map(frontmatter, "meta") && has("  description");
    let has_agent_keys = has("name")
        && has("description")
        && (has("tools") || has("model") || has("color") || has("permissions"));
    (has_meta_block || has_agent_keys).then_some(Kind::Agent)
}

/// Returns whether YAML text is a profile or a bundle, or `None` if it is neither.
fn profile_kind(path: &Path, yaml: &str) -> Option<Kind> {
    if has_map(yaml, "profile") {
        return Some(Kind::Profile);
    }
    let has_bundle_path = stem(path) == "bundle" || is_inside(path, &["bundles", "behaviors"]);
    let has_bundle_keys = has_key(yaml, "includes") || has_key(yaml, "tools");
    let is_bundle = has_map(yaml, "bundle") || (has_bundle_path && has_bundle_keys);
    is_bundle.then_some(Kind::Bundle)
}

/// Returns whether TOML text has a line that only an agent would have.
fn has_toml_agent(text: &str) -> bool {
    let has_line = |start: &str| {
        text.lines()
            .any(|line| line.trim_start().starts_with(start))
    };
    let mut formats = SPECS.iter().filter_map(|spec| spec.agents.toml.as_ref());
    formats.any(|format| {
        has_line(format.instruction_key)
            || format
                .list_key
                .is_some_and(|key| has_line(&format!("[[{key}]]")))
    })
}

fn is_among_agents(path: &Path) -> bool {
    is_inside(path, &["agents", "agent", "subagents", "chatmodes"])
}

/// Returns whether a folder above `path` has one of these names. A folder directly in `context` or
/// `docs` does not count, since it holds prose.
fn is_inside(path: &Path, names: &[&str]) -> bool {
    path.ancestors().skip(1).any(|dir| {
        let parent = dir.parent().unwrap_or(dir);
        let holds_prose = parent.ends_with("context") || parent.ends_with("docs");
        !holds_prose && names.iter().any(|name| dir.ends_with(name))
    })
}

// These two look at lines and do not parse, since a file with invalid YAML must be classified too.

fn has_key(yaml: &str, key: &str) -> bool {
    let mut rests = yaml.lines().filter_map(|line| line.strip_prefix(key));
    rests.any(|rest| rest.starts_with(':'))
}

fn has_map(yaml: &str, key: &str) -> bool {
    let mut rests = yaml.lines().filter_map(|line| line.strip_prefix(key));
    rests.any(|rest| rest.trim() == ":" || rest.starts_with(": {"))
}
