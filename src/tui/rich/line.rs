//! A line of styled text, and how it is laid out in rows of the screen.

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::paint::{BORDER, MUTED, Paint, STRONG};
use super::span::{Span, span, width};
use super::wrap::{truncate, wrap};

/// A line is wrapped again for every frame, so a longer text is stored as several lines.
const MAX_LINE_LENGTH: usize = 4_000;
/// The fewest columns that a prefix must leave for the text beside it.
const MIN_TEXT_WIDTH: usize = 8;
/// The most columns of a line's own indent that its later rows repeat.
const MAX_HANGING_INDENT: usize = 24;
/// The fewest columns to which a table cell is squeezed.
const MIN_CELL_WIDTH: usize = 6;
const CELL_SEPARATOR: &str = " │ ";

/// A line of any length. The default is a blank line.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Line {
    /// What is drawn before the first row, such as a bullet or a line number.
    prefix: Vec<Span>,
    /// What is drawn before each later row. It is as wide as `prefix`.
    wrap_prefix: Vec<Span>,
    content: Content,
    /// The paint that is applied to the whole width of each row.
    background: Paint,
    /// The link that a click on the line follows, as an index into the links of its page.
    link: Option<usize>,
}

/// One row of the screen. `wash` (its background) and `link` are those of its line.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub spans: Vec<Span>,
    pub background: Paint,
    pub link: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
enum Content {
    /// Text that wraps.
    Text(Vec<Span>),
    /// Text that is truncated to one row.
    Clipped(Vec<Span>),
    /// One row in several layouts, the widest first.
    Layouts(Vec<Vec<Span>>),
    /// A title, followed by a horizontal rule to the right edge.
    Rule(Vec<Span>),
    /// A table row: the lines of each cell, and the preferred width of each column.
    Cells(Vec<Vec<Line>>, Arc<[usize]>),
}

/// Makes a line of text in one paint.
pub fn line(text: impl AsRef<str>, paint: Paint) -> Line {
    Line::new([span(text, paint)])
}

/// Makes a line of each line of `text`, all in one paint.
pub fn lines(text: &str, paint: Paint) -> Vec<Line> {
    text.lines()
        .flat_map(|text| Line::split_long(vec![span(text, paint)]))
        .collect()
}

/// Makes a section heading: a blank line, and a rule with a title and a note, which may be empty.
pub fn section(title: &str, note: &str) -> [Line; 2] {
    let note = if note.is_empty() {
        String::new()
    } else {
        format!("· {note} ")
    };
    let heading = vec![span(format!("{title} "), STRONG), span(note, MUTED)];
    [Line::default(), Line::rule(heading)]
}

/// The width of the column of labels.
pub const LABEL_WIDTH: usize = 13;

/// Makes a line of a label and a value. Labels are padded so that the values line up.
pub fn labelled(label: &str, value: impl Into<Vec<Span>>) -> Line {
    Line::new(value).with_prefix(span(format!("{label:<LABEL_WIDTH$} "), MUTED))
}

impl Line {
    /// Makes a line that wraps.
    pub fn new(spans: impl Into<Vec<Span>>) -> Self {
        Self::with_content(Content::Text(spans.into()))
    }

    /// Makes one line, or several if the text is too long to wrap again for every frame.
    pub fn split_long(spans: Vec<Span>) -> Vec<Self> {
        let length: usize = spans.iter().map(|span| span.text().len()).sum();
        if length <= MAX_LINE_LENGTH {
            return vec![Self::new(spans)];
        }
        let parts = wrap(&spans, MAX_LINE_LENGTH);
        parts.into_iter().map(Self::new).collect()
    }

    /// Makes a line that is truncated to one row instead of wrapping.
    pub fn clipped(spans: Vec<Span>) -> Self {
        Self::with_content(Content::Clipped(spans))
    }

    /// Makes a row that is shown in the first of these layouts that fits, or else the last, cut.
    pub fn widest_that_fits(layouts: Vec<Vec<Span>>) -> Self {
        Self::with_content(Content::Layouts(layouts))
    }

    /// Makes a horizontal rule that starts with a title, which may be empty.
    pub fn rule(title: Vec<Span>) -> Self {
        Self::with_content(Content::Rule(title))
    }

    /// Makes a table row. `widths` has the preferred width of each column.
    pub fn cells(cells: Vec<Vec<Self>>, widths: Arc<[usize]>) -> Self {
        Self::with_content(Content::Cells(cells, widths))
    }

    /// Puts `prefix` before the first row, and indents the later rows to match.
    pub fn with_prefix(self, prefix: Span) -> Self {
        let indent = Span::blank(prefix.width());
        self.with_prefixes(prefix, indent)
    }

    pub fn indented(self, columns: usize) -> Self {
        self.with_prefix(Span::blank(columns))
    }

    /// Indents the later rows as far as the text's own leading spaces indent the first.
    pub fn with_hanging_indent(mut self) -> Self {
        let Content::Text(spans) = &mut self.content else {
            return self;
        };
        let mut indent = 0;
        for span in spans {
            let spaces = span.text().len() - span.text().trim_start_matches(' ').len();
            let spaces = spaces.min(MAX_HANGING_INDENT - indent);
            if spaces > 0 {
                *span = Span::from_escaped(span.text()[spaces..].to_owned(), span.paint);
                indent += spaces;
            }
            if !span.text().is_empty() {
                break;
            }
        }
        self.indented(indent)
    }

    /// Puts a vertical bar before every row.
    pub fn with_bar(self) -> Self {
        self.with_prefixes(span("│ ", BORDER), span("│ ", BORDER))
    }

    pub fn with_background(self, background: Paint) -> Self {
        Self { background, ..self }
    }

    /// Makes the line clickable. `index` identifies the link among those of the line's page.
    pub fn with_link(mut self, index: usize) -> Self {
        self.link = Some(index);
        self
    }

    /// Returns the plain text, for copying and searching. Table cells are separated by tabs.
    pub fn text(&self) -> String {
        match &self.content {
            Content::Text(spans) | Content::Clipped(spans) | Content::Rule(spans) => {
                self.prefix.iter().chain(spans).map(Span::text).collect()
            }
            Content::Layouts(layouts) => layouts.iter().take(1).flatten().map(Span::text).collect(),
            Content::Cells(cells, _) => {
                let texts: Vec<_> = cells.iter().flatten().map(Self::text).collect();
                texts.join("\t")
            }
        }
    }

    pub fn is_blank(&self) -> bool {
        !self.has_prefix() && matches!(&self.content, Content::Text(spans) if spans.is_empty())
    }

    /// Lays the line out in one or more rows of `columns`. Unless the line is clipped, nothing is
    /// lost but the spaces at which rows break.
    pub fn rows(&self, columns: usize) -> Vec<Row> {
        let indent = width(&self.prefix);
        if indent > 0 && indent + MIN_TEXT_WIDTH > columns {
            return self.without_indent().rows(columns);
        }
        let available = (columns - indent).max(1);
        let contents = match &self.content {
            Content::Text(spans) => wrap(spans, available),
            Content::Clipped(spans) => vec![truncate(spans, available)],
            Content::Layouts(layouts) => {
                let fitting = layouts.iter().find(|spans| width(spans) <= available);
                let spans = fitting.or(layouts.last());
                Vec::from_iter(spans.map(|spans| truncate(spans, available)))
            }
            Content::Rule(title) => rule_rows(title, available),
            Content::Cells(cells, widths) => table_rows(cells, widths, available),
        };
        let mut rows = Vec::with_capacity(contents.len());
        let mut prefix = &self.prefix;
        for mut spans in contents {
            spans.splice(..0, prefix.iter().cloned());
            rows.push(Row {
                spans,
                background: self.background,
                link: self.link,
            });
            prefix = &self.wrap_prefix;
        }
        rows
    }

    /// Puts `first` before the first row and `later` before the others, left of any other prefix.
    pub(super) fn with_prefixes(mut self, first: Span, later: Span) -> Self {
        self.prefix.insert(0, first);
        self.wrap_prefix.insert(0, later);
        self
    }

    pub(super) fn has_prefix(&self) -> bool {
        !self.prefix.is_empty()
    }

    fn with_content(content: Content) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    /// Returns a copy for a very narrow area, in which the prefix wraps as part of the text. A
    /// table row loses its prefix.
    fn without_indent(&self) -> Self {
        let content = match &self.content {
            Content::Text(spans) | Content::Clipped(spans) | Content::Rule(spans) => {
                Content::Text([&self.prefix[..], spans].concat())
            }
            Content::Layouts(_) | Content::Cells(..) => self.content.clone(),
        };
        Self {
            prefix: Vec::new(),
            wrap_prefix: Vec::new(),
            content,
            background: self.background,
            link: self.link,
        }
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::Text(Vec::new())
    }
}

/// Wraps a title, and fills its last row with a horizontal rule.
fn rule_rows(title: &[Span], columns: usize) -> Vec<Vec<Span>> {
    let mut rows = wrap(title, columns);
    if let Some(last) = rows.last_mut() {
        let remaining = columns.saturating_sub(width(last));
        last.push(span("─".repeat(remaining), BORDER));
    }
    rows
}

/// Lays cells out side by side or, if they do not fit, one below the other.
fn table_rows(cells: &[Vec<Line>], preferred: &[usize], columns: usize) -> Vec<Vec<Span>> {
    let Some(widths) = fit_columns(preferred, columns) else {
        let mut rows = Vec::new();
        for cell in cells {
            rows.extend(cell_rows(cell, columns));
        }
        rows.push(Vec::new());
        return rows;
    };
    let mut wrapped_cells = Vec::new();
    for (cell, &cell_width) in cells.iter().zip(&widths) {
        wrapped_cells.push(cell_rows(cell, cell_width));
    }
    let height = wrapped_cells.iter().map(Vec::len).fold(1, usize::max);

    let mut rows = Vec::new();
    for index in 0..height {
        let mut parts = Vec::new();
        for (cell, cell_width) in wrapped_cells.iter().zip(&widths) {
            let mut spans = cell.get(index).cloned().unwrap_or_default();
            spans.push(Span::blank(cell_width.saturating_sub(width(&spans))));
            parts.push(spans);
        }
        rows.push(parts.join(&span(CELL_SEPARATOR, BORDER)));
    }
    rows
}

/// Chooses the width of each table column: narrow ones get their preferred width, and the wide
/// ones share the rest equally. Returns `None` if that leaves the wide ones too little.
fn fit_columns(preferred: &[usize], columns: usize) -> Option<Vec<usize>> {
    let separators = CELL_SEPARATOR.width() * preferred.len().saturating_sub(1);
    let available = columns.saturating_sub(separators);
    for limit in (MIN_CELL_WIDTH..=available).rev() {
        let widths = preferred.iter().map(|width| limit.min(*width));
        if widths.clone().sum::<usize>() <= available {
            return Some(widths.collect());
        }
    }
    None
}

fn cell_rows(cell: &[Line], columns: usize) -> Vec<Vec<Span>> {
    let rows = cell.iter().flat_map(|line| line.rows(columns));
    rows.map(|row| row.spans).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::tui::rich::paint::PLAIN;

    #[test]
    fn a_hanging_indent_repeats_the_leading_spaces_and_keeps_the_text() {
        let spans = [span("  ", PLAIN), span("  - say: one two", PLAIN)];
        let line = Line::new(spans).with_hanging_indent();
        assert_eq!(row_texts(&line, 15), ["    - say: one", "    two"]);
        assert_eq!(line.text(), "    - say: one two");
    }

    fn row_texts(line: &Line, columns: usize) -> Vec<String> {
        line.rows(columns)
            .iter()
            .map(|row| row.spans.iter().map(Span::text).collect())
            .collect()
    }

    #[test]
    fn rows_break_at_spaces_and_are_indented_under_the_prefix() {
        let item = line("one two three four", PLAIN).with_prefix(span("• ", PLAIN));
        assert_eq!(row_texts(&item, 11), ["• one two", "  three", "  four"]);

        let japanese = line("日本語の文章", PLAIN);
        assert_eq!(row_texts(&japanese, 5), ["日本", "語の", "文章"]);
    }

    #[test]
    fn a_table_squeezes_its_wide_columns() {
        let cells = vec![
            vec![line("id", PLAIN)],
            vec![line("a long description", PLAIN)],
        ];
        assert_eq!(
            row_texts(&Line::cells(cells, [2, 18].into()), 16),
            ["id │ a long     ", "   │ description"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(9),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_row_is_too_wide_and_only_spaces_are_lost(
            text in "[ab 日🦀e\u{301}\t\x1b]{0,80}",
            columns in 2..40_usize,
        ) {
            let line = line(&text, PLAIN).with_prefix(span("> ", PLAIN));
            for row in line.rows(columns) {
                prop_assert!(width(&row.spans) <= columns);
            }
            let wrapped = row_texts(&line, columns).concat();
            prop_assert_eq!(wrapped.replace(' ', ""), line.text().replace(' ', ""));
        }
    }
}
