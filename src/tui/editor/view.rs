//! Draws the editor: the text area's cells given their colours, a gutter, and the findings below.

use ratatui::layout::{Margin, Rect};
use tui_textarea::DataCursor;

use super::Editor;
use crate::tui::canvas::{Canvas, row_of, split_bottom, split_left};
use crate::tui::inspector::finding;
use crate::tui::rich::paint::*;
use crate::tui::rich::{Line, line, span};
use crate::tui::widget::Pager;

/// The rows below the text, which are always there, so that it does not jump as findings come and go.
const NOTE_ROWS: usize = 4;

impl Editor {
    pub fn draw(&self, frame: Rect, canvas: &mut Canvas) {
        let DataCursor(row, column) = self.field.area.cursor();
        canvas.frame(frame, true, PLAIN);
        let mut title = vec![span("Editing ", ACCENT), span(&self.name, STRONG)];
        title.extend(self.is_dirty.then(|| span(" ● unsaved", WARNING)));
        title.extend(self.is_behind.then(|| span(" ! changed on disk", ERROR)));
        title.extend(self.is_gone.then(|| span(" ! moved or deleted", ERROR)));
        canvas.title(frame, &title, &[]);
        canvas.footing(
            frame,
            &[],
            &[span(format!("{}:{}", row + 1, column + 1), MUTED)],
        );

        let within = frame.inner(Margin::new(1, 1));
        let (within, search) = split_bottom(within, usize::from(self.search.is_some()));
        let (above, notes) = split_bottom(within, NOTE_ROWS.min(usize::from(within.height) / 3));
        let digits = self.field.area.lines().len().to_string().len().max(2);
        let (gutter, text) = split_left(above, digits + 3);
        self.field.draw(text, true, "", canvas);
        self.colour(gutter, text, digits, canvas);
        Pager::new(self.notes(row as u32 + 1)).draw(notes.inner(Margin::new(1, 0)), canvas);
        if let Some(query) = &self.search {
            canvas.wash(search, BAR);
            let rest = canvas.write(search, &[span(" find ", ACCENT)]);
            query.draw(rest, true, "", canvas);
        }
    }

    fn colour(&self, gutter: Rect, text: Rect, digits: usize, canvas: &mut Canvas) {
        let (lines, mut last) = (self.field.area.lines(), None);
        let plain = canvas.theme.style(TEXT).fg.unwrap_or_default();
        for row in 0..if text.is_empty() { 0 } else { text.height } {
            let start = self.field.place(row, 0);
            // Past the end, the last row is given again.
            if last.replace(start) == Some(start) {
                break;
            }
            let DataCursor(number, first) = start;
            if first == 0 {
                let here = self
                    .findings
                    .iter()
                    .filter(|found| found.line.max(1) as usize == number + 1);
                let (mark, paint) = here
                    .map(|found| found.severity())
                    .max()
                    .map_or((" ", MUTED), Paint::of_severity);
                let is_current = number == self.field.area.cursor().0;
                let label = span(
                    format!("{:>digits$}", number + 1),
                    if is_current && mark == " " {
                        STRONG
                    } else {
                        paint
                    },
                );
                canvas.write(row_of(gutter, row.into()), &[span(mark, paint), label]);
            }
            // Until the colours catch up with an edit, a line has those that it had, wherever that was.
            let moved = (number
                + self.paints.len()
                + usize::from(lines.last().is_some_and(String::is_empty)))
            .checked_sub(lines.len());
            let known = [Some(number), moved]
                .into_iter()
                .flatten()
                .filter_map(|at| self.paints.get(at));
            let Some((_, paints)) = known.min_by_key(|(line, _)| *line != lines[number]) else {
                continue;
            };
            for column in 0..text.width {
                let paint = paints
                    .get(self.field.place(row, column).1)
                    .copied()
                    .unwrap_or_default();
                let style = canvas.theme.style(paint);
                let cell = canvas.buffer.cell_mut((text.x + column, text.y + row));
                cell.filter(|cell| cell.fg == plain && cell.symbol() != " ")
                    .map(|cell| cell.set_style(style));
            }
        }
    }

    /// The findings nearest to the cursor come first.
    fn notes(&self, cursor: u32) -> Vec<Line> {
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.sort_by_key(|found| {
            (
                found.line != cursor,
                std::cmp::Reverse(found.severity()),
                found.line.abs_diff(cursor),
            )
        });
        let tally = match findings.len() {
            0 if self.checked.is_none() => span("", MUTED),
            0 => span("✓ no problems ", GOOD),
            number => span(
                format!("{} ", crate::text::count(number, "finding")),
                WARNING,
            ),
        };
        let found = findings
            .into_iter()
            .take(NOTE_ROWS)
            .flat_map(|found| finding(found, &format!("line {}: ", found.line)));
        [Line::rule(vec![tally])]
            .into_iter()
            .chain(self.rank.iter().map(|rank| line(rank, PLAIN)))
            .chain(found)
            .collect()
    }
}
