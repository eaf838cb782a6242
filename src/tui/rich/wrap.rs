//! Fits lines to a width, counted in graphemes and columns.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::paint::{BORDER, MUTED, PLAIN, Paint};
use super::{Body, Line, Span, span, width};

const BETWEEN_CELLS: &str = " │ ";

/// One row of the screen.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    pub spans: Vec<Span>,
    pub wash: Paint,
    pub link: Option<usize>,
}

impl Line {
    /// At least one row. Unless it is clipped, nothing is left out but the space at which a row breaks.
    pub fn rows(&self, columns: usize) -> Vec<Row> {
        let indent = width(&self.lead);
        // An indent that leaves no room goes into the text.
        if indent > 0 && indent + 8 > columns {
            let (Body::Text(spans) | Body::Clipped(spans) | Body::Rule(spans)) = &self.body else {
                return Self {
                    lead: Vec::new(),
                    hang: Vec::new(),
                    ..self.clone()
                }
                .rows(columns);
            };
            return Self {
                link: self.link,
                ..Self::new([&self.lead[..], spans].concat()).washed(self.wash)
            }
            .rows(columns);
        }
        let room = (columns - indent).max(1);
        let rows = match &self.body {
            Body::Text(spans) => words(spans, room),
            Body::Clipped(spans) => vec![cut(spans, room)],
            Body::Rule(title) => {
                let mut rows = words(title, room);
                if let Some(last) = rows.last_mut() {
                    last.push(span("─".repeat(room.saturating_sub(width(last))), BORDER));
                }
                rows
            }
            Body::Cells(cells, wanted) => side_by_side(cells, wanted, room),
        };
        let finish = |(number, mut spans): (usize, Vec<Span>)| {
            spans.splice(
                ..0,
                if number == 0 { &self.lead } else { &self.hang }
                    .iter()
                    .cloned(),
            );
            Row {
                spans,
                wash: self.wash,
                link: self.link,
            }
        };
        rows.into_iter().enumerate().map(finish).collect()
    }
}

/// As much as fits, with an ellipsis if that is not all.
pub fn cut(spans: &[Span], columns: usize) -> Vec<Span> {
    if width(spans) <= columns {
        return spans.to_vec();
    }
    let mut used = 0;
    let fits = |(grapheme, _): &(&str, Paint)| {
        used += grapheme.width();
        used < columns
    };
    let mut kept = joined(&graphemes(spans).take_while(fits).collect::<Vec<_>>());
    kept.extend((columns > 0).then(|| span("…", MUTED)));
    kept
}

/// Breaks at spaces, and inside a word only where it is longer than a row.
pub(super) fn words(spans: &[Span], columns: usize) -> Vec<Vec<Span>> {
    if width(spans) <= columns {
        return vec![spans.to_vec()];
    }
    let all: Vec<_> = graphemes(spans).collect();
    let (mut rows, mut rest) = (Vec::new(), &all[..]);
    while !rest.is_empty() {
        let mut used = 0;
        let overflow = rest.iter().position(|(grapheme, _)| {
            used += grapheme.width();
            used > columns
        });
        let (end, next) = overflow.map_or((rest.len(), rest.len()), |overflow| {
            let indent = rest
                .iter()
                .take_while(|(grapheme, _)| *grapheme == " ")
                .count();
            let space = rest[..=overflow]
                .iter()
                .rposition(|(grapheme, _)| *grapheme == " ");
            let is_wide = rest[overflow].0.width() > 1;
            space
                .filter(|at| *at > indent && !is_wide)
                .map_or((overflow.max(1), overflow.max(1)), |at| (at, at + 1))
        });
        rows.push(joined(&rest[..end]));
        rest = &rest[next..];
    }
    rows
}

fn graphemes(spans: &[Span]) -> impl Iterator<Item = (&str, Paint)> {
    spans.iter().flat_map(|span| {
        span.text
            .graphemes(true)
            .map(|grapheme| (grapheme, span.paint))
    })
}

fn joined(graphemes: &[(&str, Paint)]) -> Vec<Span> {
    let runs = graphemes.chunk_by(|one, other| one.1 == other.1);
    runs.map(|run| Span {
        text: run.iter().map(|(grapheme, _)| *grapheme).collect(),
        paint: run[0].1,
    })
    .collect()
}

/// Narrow columns get what they want, and the wide ones share the rest. With no room for that, one goes under another.
fn side_by_side(cells: &[Vec<Line>], wanted: &[usize], columns: usize) -> Vec<Vec<Span>> {
    let rows_of = |cell: &[Line], columns| -> Vec<_> {
        cell.iter()
            .flat_map(|line| line.rows(columns))
            .map(|row| row.spans)
            .collect()
    };
    let room = columns.saturating_sub(BETWEEN_CELLS.width() * wanted.len().saturating_sub(1));
    let fits = |limit: &usize| wanted.iter().map(|each| each.min(limit)).sum::<usize>() <= room;
    let Some(limit) = (6..=room).rev().find(fits) else {
        return cells
            .iter()
            .flat_map(|cell| rows_of(cell, columns))
            .chain([Vec::new()])
            .collect();
    };
    let widths = wanted.iter().map(|each| limit.min(*each));
    let filled: Vec<_> = cells
        .iter()
        .zip(widths)
        .map(|(cell, columns)| (rows_of(cell, columns), columns))
        .collect();
    let row = |number: usize| {
        let padded = filled.iter().map(|(rows, columns)| {
            let mut spans = rows.get(number).cloned().unwrap_or_default();
            spans.push(span(
                " ".repeat(columns.saturating_sub(width(&spans))),
                PLAIN,
            ));
            spans
        });
        padded
            .collect::<Vec<_>>()
            .join(&span(BETWEEN_CELLS, BORDER))
    };
    (0..filled
        .iter()
        .map(|(rows, _)| rows.len())
        .fold(1, usize::max))
        .map(row)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tui::rich::line;

    fn shown(line: &Line, columns: usize) -> Vec<String> {
        line.rows(columns)
            .iter()
            .map(|row| row.spans.iter().map(Span::text).collect())
            .collect()
    }

    #[test]
    fn rows_break_at_spaces_and_hang_under_their_lead() {
        let item = line("one two three four", PLAIN).after(span("• ", PLAIN));
        assert_eq!(shown(&item, 11), ["• one two", "  three", "  four"]);
        assert_eq!(
            shown(&line("日本語の文章", PLAIN), 5),
            ["日本", "語の", "文章"]
        );
    }

    #[test]
    fn a_table_squeezes_its_wide_columns() {
        let cells = vec![
            vec![line("id", PLAIN)],
            vec![line("a long description", PLAIN)],
        ];
        assert_eq!(
            shown(&Line::cells(cells, [2, 18].into()), 16),
            ["id │ a long     ", "   │ description"]
        );
    }

    proptest! {
        #![proptest_config(crate::tui::tests::seeded())]

        #[test]
        fn no_row_is_too_wide_and_only_spaces_are_lost(text in "[ab 日🦀e\u{301}\t\x1b]{0,80}", columns in 2..40_usize) {
            let line = line(&text, PLAIN).after(span("> ", PLAIN));
            prop_assert!(line.rows(columns).iter().all(|row| width(&row.spans) <= columns));
            prop_assert_eq!(shown(&line, columns).concat().replace(' ', ""), line.text().replace(' ', ""));
        }
    }
}
