//! The parts of the Overview tab that only a skill has.
//!
//! A skill reaches the model in three levels, and the tab shows the cost of each: its name and
//! description (1), its instructions (2), and the other files in its folder (3).

use std::path::{Path, PathBuf};

use crate::catalog::Listing;
use crate::definition::Skill;
use crate::text::{compact_number, pluralize};
use crate::tui::inspector::page::builder::{Link, PageBuilder, about_tokens};
use crate::tui::rich::paint::{LINK, MUTED};
use crate::tui::rich::{Line, line, span};
use crate::{dialect, disk};

const MAX_FILES: usize = 300;
const BYTES_PER_TOKEN: u64 = 4;

/// A file in a skill's folder, other than the skill file itself.
struct Resource {
    path: PathBuf,
    /// An estimate from the size of the file.
    tokens: u64,
}

/// Writes the settings of a skill or a command.
pub fn write_settings(page: &mut PageBuilder, skill: &Skill) {
    for (label, value) in &skill.details {
        page.field(label, value);
    }
    page.list("aliases", &skill.aliases);
    page.list("model", skill.models.iter().map(|model| &model.value));
    page.list("tools", skill.allowed_tools.iter().flatten());

    let mut flags = Vec::new();
    if skill.fork {
        flags.push("runs in a separate session");
    }
    if skill.auto_load {
        flags.push("loaded at every start");
    }
    if skill.manual_only {
        flags.push("not offered to models");
    }
    if skill.hidden {
        flags.push("no /command");
    }
    page.list("flags", flags);
}

/// Writes the cost of a skill's first two levels. `body` is its instructions.
pub fn write_costs(page: &mut PageBuilder, skill: &Skill, body: &str) {
    let summary_size = about_tokens(&format!("{} {}", skill.name, skill.description));
    let summary_cost = format!("{summary_size}, in every request: its name and description");
    page.field("level 1", summary_cost);
    let body_size = about_tokens(body);
    page.field("level 2", format!("{body_size}, when it is loaded"));
}

/// Writes the skill's other files as links. Each subfolder is named once, above its files.
pub fn write_files(page: &mut PageBuilder, skill: &Listing) {
    let skill_folder = skill.origin.dir();
    let resources = resources_of(skill);
    for folder in resources.iter().filter_map(|file| file.path.parent()) {
        page.depend_on(folder);
    }
    page.depend_on(skill_folder);
    if resources.is_empty() {
        return;
    }

    let total = compact_number(resources.iter().map(|file| file.tokens).sum());
    let note = format!("level 3, about {total} tokens, each only when it is read");
    page.section(&pluralize(resources.len(), "file"), &note);

    let mut current_folder = Path::new("");
    for Resource { path, tokens } in &resources {
        let relative = path.strip_prefix(skill_folder).unwrap_or(path);
        let folder = relative.parent().unwrap_or(Path::new(""));
        if folder != current_folder {
            page.push(line(format!("{}/", folder.display()), MUTED));
            current_folder = folder;
        }
        let name = relative.file_name().unwrap_or_default().to_string_lossy();
        let size = format!("  {}", compact_number(*tokens));
        let indent = if folder == "" { 0 } else { 2 };
        let line = Line::new([span(name, LINK), span(size, MUTED)]).indented(indent);
        let label = relative.display().to_string();
        page.link(line, label, Link::File(path.clone()));
    }
}

/// Lists the other files in a skill's folder, sorted by folder and then by name. Symbolic links
/// that lead outside the skill's boundary are left out.
fn resources_of(skill: &Listing) -> Vec<Resource> {
    // Only a SKILL.md has its folder to itself.
    if !dialect::is_skill_file(&skill.origin.path) {
        return Vec::new();
    }
    let mut paths = disk::files_under(skill.origin.dir(), MAX_FILES);
    paths.sort_by_cached_key(|path| (path.parent().map(Path::to_owned), path.clone()));

    let mut resources = Vec::new();
    for path in paths {
        if *path == *skill.origin.path {
            continue;
        }
        if let Some(boundary) = &skill.boundary
            && !disk::resolve(&path).starts_with(boundary)
        {
            continue;
        }
        let bytes = disk::stamp(&path).map_or(0, |stamp| stamp.size);
        let tokens = bytes / BYTES_PER_TOKEN;
        resources.push(Resource { path, tokens });
    }
    resources
}
