//! A page of the inspector, and the builder with which every tab writes one.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use unicode_width::UnicodeWidthStr;

use crate::catalog::{Catalog, Listing};
use crate::definition::{Diagnostic, Origin, Owner, normalize};
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::text::{compact_number, estimate_tokens};
use crate::tui::rich::paint::{ERROR, KEY, MUTED, PLAIN, Paint};
use crate::tui::rich::syntax::Highlighting;
use crate::tui::rich::{Line, Span, labelled, line, lines, markdown, section, span};
use crate::tui::subject::Subject;
use crate::{dialect, disk};

/// The content of one tab.
#[derive(Default)]
pub struct Page {
    pub lines: Vec<Line>,
    /// The label and the target of each link. A line refers to its link by an index into this.
    pub links: Vec<(String, Link)>,
    /// Further files and folders to watch, because the page changes when they do.
    pub dependencies: Vec<PathBuf>,
}

/// What a link on a page opens.
#[derive(Debug, Clone, PartialEq)]
pub enum Link {
    /// A file, which is shown in the inspector.
    File(PathBuf),
    /// A definition, which is selected in the library.
    Definition(Subject),
    /// What is folded on this page.
    Unfold,
}

/// A page that is being written, from top to bottom, about one snapshot of the catalog.
pub struct PageBuilder<'a> {
    page: Page,
    catalog: &'a Catalog,
    colours: Highlighting,
}

/// Renders a diagnostic as two lines: its message and its hint. `location` goes before the
/// message, and is empty where the context already shows it.
pub fn diagnostic_lines(diagnostic: &Diagnostic, location: &str) -> [Line; 2] {
    let (symbol, paint) = Paint::of_severity(diagnostic.severity());
    let message = Line::new([
        span(location, MUTED),
        span(&diagnostic.message, paint),
        span(format!("  {}", diagnostic.code), MUTED),
    ]);
    let mut hint = vec![span(&diagnostic.hint, MUTED)];
    if diagnostic.fix.is_some() {
        hint.push(span("  can be fixed", KEY));
    }
    [
        message.with_prefix(span(format!("{symbol} "), paint)),
        Line::new(hint).indented(2),
    ]
}

/// Describes the size of a text, as in "about 1.2k tokens".
pub fn about_tokens(text: &str) -> String {
    format!(
        "about {} tokens",
        compact_number(estimate_tokens(text) as u64)
    )
}

/// Returns the width of a column with these texts.
pub fn widest<'t>(texts: impl IntoIterator<Item = &'t str>) -> usize {
    texts.into_iter().map(str::width).max().unwrap_or(0)
}

/// Pads a text to the width of its column, and adds the gap before the next.
pub fn padded(text: &str, column_width: usize) -> String {
    format!("{text}{}", gap_after(text, column_width).text())
}

/// Returns the spaces from the end of a text to the next column.
pub fn gap_after(text: &str, column_width: usize) -> Span {
    span(
        " ".repeat(column_width.saturating_sub(text.width()) + 2),
        PLAIN,
    )
}

/// Reads a text file that is to be shown.
pub fn read_file(path: &Path) -> Result<String> {
    disk::read_text(&Origin::new(path, Owner::User)).map_err(|error| Error::from(&error))
}

/// Plans a definition as a root session, which is how the workbench runs it.
pub fn root_plan(listing: &Listing, catalog: &Catalog) -> Result<Plan> {
    listing.ensure_valid()?;
    if let Some(agent) = catalog.agents.entry_for(listing) {
        return Plan::root(agent.parsed(), catalog);
    }
    if let Some(profile) = catalog.profiles.entry_for(listing) {
        let chain = catalog.chain_of(profile.parsed(), &mut catalog.settings.trust_checker());
        chain.ensure_valid()?;
        return Plan::from_layers(&chain.layers, catalog);
    }
    Plan::profile(catalog)
}

impl<'a> PageBuilder<'a> {
    pub fn new(catalog: &'a Catalog, colours: Highlighting) -> Self {
        Self {
            page: Page::default(),
            catalog,
            colours,
        }
    }

    /// Returns the page, without any blank lines at its top.
    pub fn finish(mut self) -> Page {
        let lines = &mut self.page.lines;
        let blank_lines = lines.iter().take_while(|line| line.is_blank()).count();
        lines.drain(..blank_lines);
        self.page
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    /// Returns whether code on this page is to be highlighted.
    pub fn colours(&self) -> Highlighting {
        self.colours
    }

    /// Formats a path for display: relative to the project, or with `~` for the home folder.
    pub fn display_path(&self, path: &Path) -> String {
        self.catalog.env().display_path(path)
    }

    /// Records that the page must be built again when `path` changes.
    pub fn depend_on(&mut self, path: &Path) {
        self.page.dependencies.push(path.to_owned());
    }

    pub fn push(&mut self, line: Line) {
        self.page.lines.push(line);
    }

    pub fn extend(&mut self, lines: impl IntoIterator<Item = Line>) {
        self.page.lines.extend(lines);
    }

    pub fn blank_line(&mut self) {
        self.push(Line::default());
    }

    /// Adds a section heading. `note` follows the title, and may be empty.
    pub fn section(&mut self, title: &str, note: &str) {
        self.extend(section(title, note));
    }

    /// Adds a section heading and its lines, or nothing if there are no lines.
    pub fn optional_section(&mut self, title: &str, lines: Vec<Line>) {
        if !lines.is_empty() {
            self.section(title, "");
            self.extend(lines);
        }
    }

    /// Adds a label and a value, or nothing if the value is empty.
    pub fn field(&mut self, label: &str, value: impl AsRef<str>) {
        if !value.as_ref().is_empty() {
            self.push(labelled(label, [span(value, PLAIN)]));
        }
    }

    /// Adds a label and values that are separated by commas, or nothing if there are no values.
    pub fn list(&mut self, label: &str, values: impl IntoIterator<Item = impl Display>) {
        let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
        self.field(label, values.join(", "));
    }

    /// Adds a line that opens `target` when it is clicked. `label` names it in the list of links.
    pub fn link(&mut self, line: Line, label: String, target: Link) {
        let index = self.register_link(label, target);
        self.push(line.with_link(index));
    }

    /// Adds a line that stands for something that is folded, and unfolds the page on a click.
    pub fn fold(&mut self, text: &str) {
        let line = line(text, MUTED).with_prefix(span("+ ", KEY));
        self.link(line, "Unfold this page".to_owned(), Link::Unfold);
    }

    pub fn error(&mut self, error: &Error) {
        for (index, line) in lines(&error.message, ERROR).into_iter().enumerate() {
            let mark = if index == 0 { "✗ " } else { "  " };
            self.push(line.with_prefix(span(mark, ERROR)));
        }
        if let Some(hint) = &error.hint {
            self.push(line(hint, MUTED).indented(2));
        }
    }

    /// Adds rendered Markdown, and lists the files that it links to among the page's links.
    ///
    /// Links are relative to `folder`. Files outside `boundary`, if there is one, are left out.
    pub fn markdown(&mut self, text: &str, folder: &Path, boundary: Option<&Path>) {
        markdown::append(text, self.colours, &mut self.page.lines);
        for (target, _) in dialect::links(text) {
            let path = normalize(&folder.join(target));
            if !disk::is_file(&path) {
                continue;
            }
            let is_allowed = disk::is_bundled(&path)
                || boundary.is_none_or(|boundary| disk::resolve(&path).starts_with(boundary));
            if !is_allowed {
                continue;
            }
            let label = match path.strip_prefix(folder) {
                Ok(relative) => relative.display().to_string(),
                Err(_) => self.display_path(&path),
            };
            self.register_link(label, Link::File(path));
        }
    }

    /// Adds a link to the page's list, unless its target is already there, and returns its index.
    fn register_link(&mut self, label: String, target: Link) -> usize {
        let links = &mut self.page.links;
        if let Some(index) = links.iter().position(|(_, existing)| *existing == target) {
            return index;
        }
        links.push((label, target));
        links.len() - 1
    }
}
