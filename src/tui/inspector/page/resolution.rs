//! The Resolution tab: which files define the selected name, which of them wins, and why.
//!
//! Definitions are searched for in a list of places, called roots. The first file with a name
//! wins it, and shadows the others.

use super::builder::{Link, PageBuilder, read_file};
use crate::catalog::{Index, Listing, Root};
use crate::definition::{Kind, Source};
use crate::disk;
use crate::error::Result;
use crate::tui::rich::paint::{ERROR, GOOD, LINK, MUTED, PLAIN, Paint, STRONG, WARNING};
use crate::tui::rich::syntax::language_of;
use crate::tui::rich::{Line, diff, line, span};
use crate::tui::subject::Subject;

/// The files that compete for one name.
struct Resolution<'a> {
    selected: &'a Listing,
    winner: &'a Listing,
    /// All files with the name, including the selected one and the winner.
    candidates: Vec<&'a Listing>,
}

pub fn write(page: &mut PageBuilder, listing: &Listing) {
    let catalog = page.catalog();
    match listing.kind {
        Kind::Agent => write_for(page, &catalog.agents, listing),
        Kind::Skill => write_for(page, &catalog.skills, listing),
        Kind::Prompt => write_for(page, &catalog.prompts, listing),
        Kind::Instructions => write_for(page, &catalog.instructions, listing),
        Kind::Plugin => write_for(page, &catalog.plugins, listing),
        Kind::Profile | Kind::Bundle => write_for(page, &catalog.profiles, listing),
    }
}

fn write_for<T>(page: &mut PageBuilder, index: &Index<T>, selected: &Listing) {
    let winner = selected
        .winner_index
        .and_then(|position| index.entries.get(position));
    let resolution = Resolution {
        selected,
        winner: winner.map_or(selected, |entry| &entry.listing),
        candidates: index
            .with_same_name(selected)
            .map(|entry| &entry.listing)
            .collect(),
    };
    write_candidates(page, &resolution);
    write_reasons(page, &resolution, &index.roots);
    write_diffs(page, &resolution);
    write_roots(page, &resolution, index);
}

/// Lists the files with the name, each with its status. All but the selected one are links.
fn write_candidates(page: &mut PageBuilder, resolution: &Resolution) {
    let selected = resolution.selected;
    let name = selected.keys.first().unwrap_or(&selected.name);
    page.section(&format!("Files named {name}"), "");

    for candidate in &resolution.candidates {
        let is_selected = candidate.is_same_as(selected);
        let marker = if is_selected { "▸" } else { " " };
        let (status, status_paint) = status_of(candidate, resolution.winner);
        let path = page.display_path(&candidate.origin.path);
        let details = format!("  {}, {}", candidate.source, candidate.dialect);
        let line = Line::new([
            span(&path, if is_selected { STRONG } else { LINK }),
            span(details, MUTED),
        ])
        .with_prefix(span(format!("{marker} {status} "), status_paint));
        if is_selected {
            page.push(line);
        } else {
            page.link(line, path, Link::Definition(Subject::of(candidate)));
        }
    }
}

/// Returns the label for a candidate's status, padded so that the paths line up, and its paint.
fn status_of(candidate: &Listing, winner: &Listing) -> (String, Paint) {
    let is_shadowed = candidate.winner_index.is_some();
    if is_shadowed {
        let is_variant = candidate.dialect != winner.dialect && candidate.source == winner.source;
        let label = if is_variant { "variant " } else { "shadowed" };
        (label.to_owned(), WARNING)
    } else if candidate.is_same_as(winner) {
        ("wins    ".to_owned(), GOOD)
    } else {
        // The file is still in use, under another of its names.
        (format!("is {}  ", candidate.name), PLAIN)
    }
}

/// Explains why the winner shadows the other files.
fn write_reasons(page: &mut PageBuilder, resolution: &Resolution, roots: &[Root]) {
    let winner = resolution.winner;
    let mut reasons = Vec::new();
    for candidate in &resolution.candidates {
        if candidate.shadowed_by.as_ref() == Some(&winner.origin.path)
            && let Some(reason) = reason(page, roots, winner, candidate)
        {
            reasons.push(reason);
        }
    }
    reasons.dedup();

    page.blank_line();
    if reasons.is_empty() {
        page.push(line("No other file has this name.", PLAIN));
    }
    for reason in reasons {
        page.push(line(reason, PLAIN));
    }
    if resolution.candidates.len() > 1 && resolution.selected.kind == Kind::Agent {
        page.push(line("To run any of them, open it and press enter.", PLAIN));
    }
}

fn reason(page: &PageBuilder, roots: &[Root], winner: &Listing, loser: &Listing) -> Option<String> {
    let winner_root = roots.get(winner.root_index)?;
    let loser_root = roots.get(loser.root_index)?;
    let winner_place = root_name(page, winner_root);
    let reason = if winner_root.overrides.is_some() {
        "An environment variable names the winner, and that comes before every folder.".to_owned()
    } else if winner.root_index == loser.root_index {
        format!("Both are in {winner_place}, where the path that sorts first wins.")
    } else {
        let loser_place = root_name(page, loser_root);
        format!("{winner_place} is searched before {loser_place}.")
    };
    Some(reason)
}

/// Writes a diff from each of the other files to the selected one.
fn write_diffs(page: &mut PageBuilder, resolution: &Resolution) {
    let selected = resolution.selected;
    let language = language_of(&selected.origin.path);
    for candidate in &resolution.candidates {
        if candidate.origin.path == selected.origin.path {
            continue;
        }
        let title = format!("Diff from {}", page.display_path(&candidate.origin.path));
        page.section(&title, "- that file, + this one");
        match diff_files(candidate, selected) {
            Ok(hunks) if hunks.is_empty() => page.push(line("The files are identical.", MUTED)),
            Ok(hunks) => page.extend(diff::render(&hunks, language, page.colours())),
            Err(error) => page.push(line(error.message, ERROR)),
        }
    }
}

/// Compares the files of two definitions, ignoring differences in line endings.
fn diff_files(old: &Listing, new: &Listing) -> Result<String> {
    let old_text = read_file(&old.origin.path)?.replace("\r\n", "\n");
    let new_text = read_file(&new.origin.path)?.replace("\r\n", "\n");
    Ok(diff::between(&old_text, &new_text))
}

/// Lists the roots in the order in which they are searched, with what was found in each.
fn write_roots<T>(page: &mut PageBuilder, resolution: &Resolution, index: &Index<T>) {
    page.section("Places searched", "the first with a name wins");
    for (position, root) in index.roots.iter().enumerate() {
        let is_in_root = |listing: &&Listing| listing.root_index == position;
        let count = index.listings().filter(is_in_root).count();
        let has_name = resolution.candidates.iter().any(is_in_root);

        let (contents, paint) = if has_name {
            (format!("{count} found, including this name"), GOOD)
        } else if count > 0 {
            (format!("{count} found"), PLAIN)
        } else if root.source != Source::Inline && disk::stamp(&root.path).is_none() {
            ("does not exist".to_owned(), MUTED)
        } else {
            ("none found".to_owned(), MUTED)
        };
        let line = Line::new([
            span(root_name(page, root), paint),
            span(format!("  {}, {contents}", root.source), MUTED),
        ]);
        page.push(line.with_prefix(span(format!("{:>3}  ", position + 1), MUTED)));
    }
}

/// Names a root for display. The root for definitions written inside a profile has no path.
fn root_name(page: &PageBuilder, root: &Root) -> String {
    if root.path.as_os_str().is_empty() {
        "the active profile".to_owned()
    } else {
        page.display_path(&root.path)
    }
}
