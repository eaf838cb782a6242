//! The Resolution tab: which file wins the selected name, and why.
//!
//! Definitions are searched for in a list of places, called roots. The first file with a name
//! wins it, and shadows the others. The page gives the answer, and then the evidence: the files,
//! the places and the diffs. What is long and says little is folded.

use super::builder::{Link, PageBuilder, padded, read_file, widest};
use crate::catalog::{Index, Listing, Root};
use crate::definition::{Kind, Source};
use crate::disk;
use crate::error::Result;
use crate::text::pluralize;
use crate::tui::group::source_label;
use crate::tui::rich::paint::{ERROR, GOOD, LINK, MUTED, PLAIN, Paint, STRONG, WARNING};
use crate::tui::rich::syntax::language_of;
use crate::tui::rich::{diff, line, span};
use crate::tui::subject::Subject;

/// How many lines of a diff are shown until the page is unfolded.
const FOLDED_DIFF_LINES: usize = 24;

/// The files that compete for one name.
struct Resolution<'a> {
    selected: &'a Listing,
    winner: &'a Listing,
    /// All files with the name, including the selected one and the winner.
    candidates: Vec<&'a Listing>,
    is_unfolded: bool,
}

/// A root, and what was found in it.
struct Place<'a> {
    /// The root's place in the order of the search, from 1.
    rank: usize,
    root: &'a Root,
    count: usize,
    has_name: bool,
}

pub fn write(page: &mut PageBuilder, listing: &Listing, is_unfolded: bool) {
    let catalog = page.catalog();
    match listing.kind {
        Kind::Agent => write_for(page, &catalog.agents, listing, is_unfolded),
        Kind::Skill => write_for(page, &catalog.skills, listing, is_unfolded),
        Kind::Prompt => write_for(page, &catalog.prompts, listing, is_unfolded),
        Kind::Instructions => write_for(page, &catalog.instructions, listing, is_unfolded),
        Kind::Plugin => write_for(page, &catalog.plugins, listing, is_unfolded),
        Kind::Profile | Kind::Bundle => write_for(page, &catalog.profiles, listing, is_unfolded),
    }
}

fn write_for<T>(page: &mut PageBuilder, index: &Index<T>, selected: &Listing, is_unfolded: bool) {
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
        is_unfolded,
    };
    write_answer(page, &resolution);
    write_reasons(page, &resolution, &index.roots);
    write_candidates(page, &resolution);
    write_places(page, &resolution, index);
    write_diffs(page, &resolution);
}

impl Resolution<'_> {
    /// Returns whether a file is the winner or is shadowed by it. Any other file is an export, or
    /// is still in use under another of its names.
    fn competes(&self, candidate: &Listing) -> bool {
        let is_below_winner = candidate.shadowed_by.as_ref() == Some(&self.winner.origin.path);
        candidate.is_same_as(self.winner) || (is_below_winner && candidate.is_shadowed())
    }
}

/// Says in a sentence whether the selected file is the one that its name means.
fn write_answer(page: &mut PageBuilder, resolution: &Resolution) {
    let Resolution {
        selected, winner, ..
    } = resolution;
    let name = &selected.name;
    if !selected.is_same_as(winner) {
        let path = page.display_path(&winner.origin.path);
        if selected.follows_source {
            let text = format!("This file is an export of {path}, which keeps the name.");
            page.push(line(text, STRONG).with_prefix(span("↳ ", MUTED)));
        } else {
            let text = format!("This file is shadowed: `{name}` means {path}.");
            page.push(line(text, STRONG).with_prefix(span("! ", WARNING)));
        }
        return;
    }
    let text = match (selected.kind, selected.shadow_count) {
        (Kind::Instructions, _) => "Instruction files do not shadow each other.".to_owned(),
        (_, 0) => format!("`{name}` means this file."),
        (_, count) => {
            let others = pluralize(count, "other");
            format!("`{name}` means this file, which shadows {others}.")
        }
    };
    page.push(line(text, STRONG).with_prefix(span("✓ ", GOOD)));
}

/// Explains why the winner shadows the other files, or why it does not.
fn write_reasons(page: &mut PageBuilder, resolution: &Resolution, roots: &[Root]) {
    let Resolution {
        selected,
        winner,
        candidates,
        ..
    } = resolution;
    let mut reasons = Vec::new();
    for candidate in candidates {
        if candidate.is_shadowed()
            && candidate.shadowed_by.as_ref() == Some(&winner.origin.path)
            && let Some(reason) = reason(page, roots, winner, candidate)
        {
            reasons.push(reason);
        }
    }
    reasons.dedup();
    if candidates.len() <= 1 {
        reasons.push("No other file has this name.".to_owned());
    } else if selected.kind == Kind::Agent && !reasons.is_empty() {
        reasons.push("To run any of them, open it and press enter.".to_owned());
    }
    // Among files that keep their full names, the short name still means only one.
    if let (Some(first), Some(key)) = (candidates.first(), selected.keys.first())
        && selected.name.contains(':')
        && candidates.len() > 1
        && first.keys.first() == Some(key)
    {
        reasons.push(format!("`{key}` alone means `{}`.", first.name));
    }
    for reason in reasons {
        page.push(line(reason, PLAIN).indented(2));
    }
}

/// Lists the files with the name, each with its status. All but the selected one are links.
fn write_candidates(page: &mut PageBuilder, resolution: &Resolution) {
    let selected = resolution.selected;
    let name = selected.keys.first().unwrap_or(&selected.name);
    page.section(&format!("Files named {name}"), "");

    let source_of = |listing: &Listing| source_label(listing.source, listing.plugin().is_some());
    let candidates = || resolution.candidates.iter().copied();
    let status_width = widest(candidates().map(|listing| status_of(listing, resolution).0));
    let source_width = widest(candidates().map(source_of));
    let dialect_width = widest(candidates().map(|listing| listing.dialect.name()));
    for candidate in candidates() {
        let is_selected = candidate.is_same_as(selected);
        let marker = if is_selected { "▸" } else { " " };
        let (status, status_paint) = status_of(candidate, resolution);
        let status = format!("{marker} {}", padded(status, status_width));
        let source = padded(source_of(candidate), source_width);
        let dialect = padded(candidate.dialect.name(), dialect_width);
        let path = page.display_path(&candidate.origin.path);
        let line = line(&path, if is_selected { STRONG } else { LINK })
            .with_prefix(span(source + &dialect, MUTED))
            .with_prefix(span(status, status_paint));
        if is_selected {
            page.push(line);
        } else {
            page.link(line, path, Link::Definition(Subject::of(candidate)));
        }
    }
}

/// Returns the word for a candidate's status, and its paint.
fn status_of(candidate: &Listing, resolution: &Resolution) -> (&'static str, Paint) {
    let winner = resolution.winner;
    if candidate.is_same_as(winner) && candidate.kind != Kind::Instructions {
        ("wins", GOOD)
    } else if candidate.winner_index.is_none() {
        ("in use", PLAIN)
    } else if candidate.follows_source {
        ("export", PLAIN)
    } else if candidate.dialect != winner.dialect && candidate.source == winner.source {
        ("variant", WARNING)
    } else {
        ("shadowed", WARNING)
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

/// Writes a diff from each of the other files to the selected one. Folded, it gives the start of
/// each, and only for the files that compete for the name.
fn write_diffs(page: &mut PageBuilder, resolution: &Resolution) {
    let selected = resolution.selected;
    let language = language_of(&selected.origin.path);
    let mut folded_count = 0;
    for candidate in &resolution.candidates {
        if candidate.origin.path == selected.origin.path {
            continue;
        }
        if !resolution.is_unfolded && !resolution.competes(candidate) {
            folded_count += 1;
            continue;
        }
        let title = format!("Diff from {}", page.display_path(&candidate.origin.path));
        page.section(&title, "that file is -, this one +");
        let mut lines = match diff_files(candidate, selected) {
            Ok(hunks) if hunks.is_empty() => vec![line("The files are identical.", MUTED)],
            Ok(hunks) => diff::render(&hunks, language, page.colours()),
            Err(error) => vec![line(error.message, ERROR)],
        };
        if resolution.is_unfolded || lines.len() <= FOLDED_DIFF_LINES {
            page.extend(lines);
        } else {
            let rest = lines.split_off(FOLDED_DIFF_LINES);
            page.extend(lines);
            page.fold(&pluralize(rest.len(), "more line"));
        }
    }
    if folded_count > 0 {
        page.section("Diffs", "");
        page.fold(&format!("from {}", pluralize(folded_count, "other file")));
    }
}

/// Compares the files of two definitions, ignoring differences in line endings.
fn diff_files(old: &Listing, new: &Listing) -> Result<String> {
    let old_text = read_file(&old.origin.path)?.replace("\r\n", "\n");
    let new_text = read_file(&new.origin.path)?.replace("\r\n", "\n");
    Ok(diff::between(&old_text, &new_text))
}

/// Lists the roots in the order in which they are searched, with what was found in each. Folded,
/// it leaves out the empty ones, and those of collections and scans that lack the name.
fn write_places<T>(page: &mut PageBuilder, resolution: &Resolution, index: &Index<T>) {
    let mut places = places(resolution, index);
    let mut empty_count = 0;
    let mut other_count = 0;
    if !resolution.is_unfolded {
        let is_one_of_many = |root: &Root| {
            let is_collections = root
                .collection
                .as_ref()
                .is_some_and(|owner| !owner.is_project);
            root.source == Source::Scanned || (is_collections && root.source != Source::Bundled)
        };
        let total = places.len();
        places.retain(|place| place.count > 0);
        empty_count = total - places.len();
        places.retain(|place| place.has_name || !is_one_of_many(place.root));
        other_count = total - empty_count - places.len();
    }

    let note = match resolution.selected.kind {
        Kind::Instructions => "in order",
        _ => "in order; the first with a name wins",
    };
    page.section("Places searched", note);
    let source_of = |place: &Place| source_label(place.root.source, place.root.is_plugins());
    let contents: Vec<_> = places.iter().map(contents_of).collect();
    let contents_width = widest(contents.iter().map(String::as_str));
    let source_width = widest(places.iter().map(source_of));
    let rank_width = index.roots.len().to_string().len();
    for (place, contents) in places.iter().zip(&contents) {
        let (marker, paint) = match place.count {
            _ if place.has_name => ("✓", GOOD),
            0 => (" ", MUTED),
            _ => (" ", PLAIN),
        };
        let columns = format!(
            "{:>rank_width$}  {}{contents:>contents_width$}  ",
            place.rank,
            padded(source_of(place), source_width),
        );
        let line = line(root_name(page, place.root), paint).with_prefix(span(columns, MUTED));
        page.push(line.with_prefix(span(format!("{marker} "), GOOD)));
    }
    if other_count > 0 {
        page.fold(&format!(
            "{} with only other names",
            pluralize(other_count, "place")
        ));
    }
    if empty_count > 0 {
        page.fold(&pluralize(empty_count, "empty place"));
    }
}

fn places<'a, T>(resolution: &Resolution, index: &'a Index<T>) -> Vec<Place<'a>> {
    let mut places = Vec::new();
    for (position, root) in index.roots.iter().enumerate() {
        places.push(Place {
            rank: position + 1,
            root,
            count: 0,
            has_name: false,
        });
    }
    for listing in index.listings() {
        if let Some(place) = places.get_mut(listing.root_index) {
            place.count += 1;
        }
    }
    for candidate in &resolution.candidates {
        if let Some(place) = places.get_mut(candidate.root_index) {
            place.has_name = true;
        }
    }
    places
}

fn contents_of(place: &Place) -> String {
    let root = place.root;
    match place.count {
        0 if root.source != Source::Inline && disk::stamp(&root.path).is_none() => {
            "missing".to_owned()
        }
        0 => "empty".to_owned(),
        count => format!("{count} found"),
    }
}

/// Names a root for display. The root for definitions written inside a profile has no path.
pub fn root_name(page: &PageBuilder, root: &Root) -> String {
    if root.path.as_os_str().is_empty() {
        "the active profile".to_owned()
    } else {
        page.display_path(&root.path)
    }
}
