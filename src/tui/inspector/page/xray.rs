//! The Prompt tab while it is turned to a host: what that program really loaded and sent.
//!
//! What went wrong comes first, then the user's own files, and then the host's own text.

use std::path::Path;

use super::builder::{Link, PageBuilder, about_tokens};
use crate::definition::Dialect;
use crate::error::Result;
use crate::host::offline::HistoryItem;
use crate::host::xray::{Definition, Extent, FileNote, Xray};
use crate::text::{compact_number, one_line};
use crate::tui::inspector::xrays::{Outcome, XrayView};
use crate::tui::rich::paint::{
    ACCENT, ERROR, FUNCTION, GOOD, LINK, MUTED, PLAIN, Paint, STRONG, WARNING,
};
use crate::tui::rich::syntax::HighlightedText;
use crate::tui::rich::{Line, Span, line, lines, span};
use crate::tui::subject::Subject;
use crate::tui::view_picker;

const MAX_DESCRIPTION_LENGTH: usize = 160;
/// A longer name pushes the rest of its row aside.
const MAX_NAME_WIDTH: usize = 32;
const ONLY_THE_START: &str = "the model gets only the start:";

/// A definition or an instruction file that the host loaded.
struct SentRow<'a> {
    /// How much of it the model gets.
    heading: Span,
    tokens: Option<usize>,
    text: Vec<Span>,
    path: &'a Path,
}

/// Writes the line that names what the tab turns between, unless no host is installed.
pub fn write_places(page: &mut PageBuilder, view: &XrayView) {
    if view.places.len() < 2 {
        return;
    }
    let mut spans = Vec::new();
    for &place in &view.places {
        let title = match place {
            Dialect::Greenroom => "greenroom",
            host => view_picker::title(Some(host)),
        };
        if place == view.host.unwrap_or(Dialect::Greenroom) {
            spans.push(span(format!("[{title}]"), ACCENT | STRONG));
        } else {
            spans.push(span(format!(" {title} "), MUTED));
        }
        spans.push(span(" ", PLAIN));
    }
    if view.is_taking && view.outcome.is_some() {
        spans.push(span(" taking it again…", WARNING));
    }
    page.push(Line::new(spans));
    page.blank_line();
}

/// Writes the X-ray, or with `shows_body` its request as it was sent.
pub fn write(page: &mut PageBuilder, view: &XrayView, shows_body: bool) -> Result<()> {
    let Some(outcome) = &view.outcome else {
        let title = view_picker::title(view.host);
        let text = format!("Starting {title} with no login, to see what it sends…");
        page.push(line(text, MUTED));
        return Ok(());
    };
    for path in outcome.files().chain(outcome.folders()) {
        page.depend_on(path);
    }
    let xray = xray_of(outcome, &view.trust_key)?;
    page.push(line(xray.title(), STRONG));
    if shows_body {
        let body = xray.request.body();
        let size = format!("{} bytes", body.to_string().len());
        page.section("The first request", &size);
        page.extend(HighlightedText::new(&format!("{body:#}"), "json", page.colours()).lines());
        return Ok(());
    }

    page.push(line(xray.size(), PLAIN));
    write_findings(page, xray);
    write_definitions(page, "Agents", &xray.agents);
    write_definitions(page, "Skills", &xray.skills);
    write_instructions(page, xray);
    write_tools(page, xray);
    write_text(page, xray);
    Ok(())
}

fn xray_of<'a>(outcome: &'a Outcome, trust_key: &str) -> Result<&'a Xray> {
    outcome.result.as_ref().map_err(|error| {
        if outcome.untrusted().is_empty() {
            return error.clone();
        }
        let hint = format!("{trust_key} shows them in full, and offers to trust them");
        error.clone().hint(hint)
    })
}

fn write_findings(page: &mut PageBuilder, xray: &Xray) {
    let is_sound =
        xray.not_loaded.is_empty() && xray.not_searched.is_empty() && xray.differences.is_empty();
    page.push(line(xray.verdict(), if is_sound { GOOD } else { WARNING }));
    if let Some(note) = xray.version_note() {
        page.push(line(format!("{note}."), MUTED));
    }
    write_notes(page, "Not loaded", &xray.not_loaded, ("✗ ", ERROR));
    let title = "Differences from greenroom's prediction";
    write_notes(page, title, &xray.differences, ("! ", WARNING));

    let warnings = xray.warnings.iter();
    let warnings = warnings.flat_map(|warning| lines(warning, WARNING));
    let title = format!("Warnings from {}", xray.facts.title());
    page.optional_section(&title, warnings.collect());

    let mut folders = Vec::new();
    for note in &xray.not_searched {
        let folder = page.display_path(&note.path);
        folders.push(line(format!("{folder}: {}", note.message), PLAIN));
        folders.extend(note.hint.iter().map(|it| line(format!("  {it}"), MUTED)));
    }
    let title = format!("Outside the folders of {}", xray.facts.title());
    page.optional_section(&title, folders);
}

fn write_notes(page: &mut PageBuilder, title: &str, notes: &[FileNote], mark: (&str, Paint)) {
    if notes.is_empty() {
        return;
    }
    page.section(title, &notes.len().to_string());
    let (symbol, paint) = mark;
    for group in FileNote::by_cause(notes) {
        for note in group {
            let file = line(page.display_path(&note.path), LINK);
            link_to(page, file.with_prefix(span(symbol, paint)), &note.path);
        }
        let message = lines(&group[0].message, paint).into_iter();
        page.extend(message.map(|line| line.indented(2)));
        if let Some(hint) = &group[0].hint {
            page.push(line(hint, MUTED).indented(2));
        }
    }
}

fn write_definitions(page: &mut PageBuilder, title: &str, definitions: &[Definition]) {
    let (own, built_in): (Vec<_>, Vec<_>) = definitions.iter().partition(|it| it.path.is_some());
    let tokens = own.iter().filter_map(|it| it.mention).map(|it| it.tokens);
    page.section(title, &count_and_size(own.len(), tokens.sum()));

    let (unmentioned, own): (Vec<_>, Vec<_>) = own.into_iter().partition(|it| it.is_unmentioned());
    let mut rows = Vec::new();
    for definition in own {
        let Some(path) = &definition.path else {
            continue;
        };
        let mut row = SentRow {
            heading: span("loaded:", MUTED),
            tokens: definition.mention.map(|mention| mention.tokens),
            text: vec![span(&definition.name, LINK)],
            path,
        };
        match definition.mention.map(|mention| mention.extent) {
            Some(extent @ Extent::Cut { .. }) => {
                row.heading = span(ONLY_THE_START, WARNING);
                row.text.push(span(format!("  {extent}"), MUTED));
            }
            Some(extent) => row.heading = span(format!("the model gets {extent}:"), MUTED),
            None => {}
        }
        rows.push(row);
    }
    write_sent(page, rows);
    for (label, group) in [
        ("loaded, and not offered to the model:", unmentioned),
        ("built in:", built_in),
    ] {
        let names: Vec<_> = group.iter().map(|it| it.name.clone()).collect();
        write_names(page, label, &names);
    }
}

/// Writes each heading once, with its rows below it. The tokens come first in a row, because
/// qualified names and paths are too long to have a column after them.
fn write_sent(page: &mut PageBuilder, mut rows: Vec<SentRow>) {
    rows.sort_by(|a, b| a.heading.text().cmp(b.heading.text()));
    for group in rows.chunk_by(|a, b| a.heading == b.heading) {
        page.push(Line::new([group[0].heading.clone()]));
        for row in group {
            let tokens = span(token_column(row.tokens), PLAIN);
            let line = Line::new(row.text.clone()).with_prefix(tokens);
            link_to(page, line, row.path);
        }
    }
}

fn write_names(page: &mut PageBuilder, label: &str, names: &[String]) {
    if !names.is_empty() {
        page.push(line(label, MUTED));
        let names = lines(&names.join(", "), PLAIN).into_iter();
        page.extend(names.map(|line| line.indented(2)));
    }
}

fn write_instructions(page: &mut PageBuilder, xray: &Xray) {
    let tokens = xray.instructions.iter().map(|file| file.sent.tokens).sum();
    let note = count_and_size(xray.instructions.len(), tokens);
    page.section("Instruction files", &note);
    let mut rows = Vec::new();
    for file in &xray.instructions {
        let heading = if file.sent.is_cut {
            span(ONLY_THE_START, WARNING)
        } else {
            span("the model gets the whole text:", MUTED)
        };
        rows.push(SentRow {
            heading,
            tokens: Some(file.sent.tokens),
            text: vec![span(page.display_path(&file.path), LINK)],
            path: &file.path,
        });
    }
    write_sent(page, rows);
    for group in FileNote::by_cause(&xray.not_sent) {
        page.push(line(format!("not sent, as {}:", group[0].message), MUTED));
        for note in group {
            let path = line(page.display_path(&note.path), LINK);
            link_to(page, path.indented(2), &note.path);
        }
    }
}

fn write_tools(page: &mut PageBuilder, xray: &Xray) {
    let note = count_and_size(xray.tools.len(), xray.tool_tokens());
    page.section("Tools", &note);
    let width = name_width(xray.tools.iter().map(|tool| tool.name.as_str()));
    for tool in &xray.tools {
        page.push(Line::clipped(vec![
            span(format!("{:width$}", tool.name), FUNCTION),
            span(token_column(Some(tool.tokens)), PLAIN),
            span(one_line(&tool.description, MAX_DESCRIPTION_LENGTH), MUTED),
        ]));
    }
    write_names(page, "on request:", &xray.deferred_tools);
}

/// Writes all that the model is given to read, in its order.
fn write_text(page: &mut PageBuilder, xray: &Xray) {
    for item in xray.request.history() {
        let (title, text) = match item {
            HistoryItem::System(text) => ("system", text),
            HistoryItem::User(text) => ("user", text),
            _ => continue,
        };
        page.section(title, &about_tokens(text));
        page.extend(HighlightedText::new(text, "md", page.colours()).lines());
    }
}

/// Adds a line that goes to a file's row in the library or, if it has none, shows the file.
fn link_to(page: &mut PageBuilder, line: Line, path: &Path) {
    let listing = page.catalog().listing_at(path);
    let target = match listing.filter(|it| it.is_listed() && it.winner_index.is_none()) {
        Some(listing) => Link::Definition(Subject::of(listing)),
        None => Link::File(path.to_owned()),
    };
    page.link(line, page.display_path(path), target);
}

fn count_and_size(count: usize, tokens: usize) -> String {
    match tokens {
        0 => count.to_string(),
        _ => format!("{count}, about {} tokens", compact_number(tokens as u64)),
    }
}

fn name_width<'a>(names: impl Iterator<Item = &'a str>) -> usize {
    let widths = names.map(|name| name.chars().count());
    widths.max().unwrap_or(0).min(MAX_NAME_WIDTH)
}

fn token_column(tokens: Option<usize>) -> String {
    let number = tokens.map(|tokens| compact_number(tokens as u64));
    format!("{:>7}  ", number.unwrap_or_default())
}
