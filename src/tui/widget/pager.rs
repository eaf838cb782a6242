//! A scrollable, searchable view of lines.
//!
//! The scroll position names a line and a row within it, instead of counting rows from the top.
//! So only the lines in view have to be wrapped, and adding text never moves the view.

use std::cell::Cell;

use ratatui::layout::{Position, Rect};
use unicode_width::UnicodeWidthStr;

use super::cursor::Move;
use crate::tui::canvas::{Canvas, row_of, split_left};
use crate::tui::rich::paint::{FOUND, MUTED};
use crate::tui::rich::{Line, Row, Span, span};

/// The number of rows that stay in view above a search match.
const ROWS_ABOVE_MATCH: usize = 2;

#[derive(Default)]
pub struct Pager {
    /// The content, in groups of lines. Replacing one block does not move a view of another.
    pub blocks: Vec<Vec<Line>>,
    /// The text that is searched for, in lower case.
    query: String,
    current_match: Option<RowIndex>,
    /// The row that was scrolled to. It may be past the end: see [`Self::first_visible`].
    top: RowIndex,
    /// Whether the view, once at the end, stays there as text is added.
    follows_end: bool,
    /// Where the pager was last drawn, which gives the width to wrap at and the height of a page.
    bounds: Cell<Rect>,
}

/// Identifies a row of a line of a block. Indices are ordered from top to bottom.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct RowIndex {
    block: usize,
    line: usize,
    row: usize,
}

impl RowIndex {
    const START: Self = Self::of_line(0, 0);
    /// An index after every row, however much text is added.
    const END: Self = Self::of_line(usize::MAX, 0);

    /// Returns the index of a line's first row.
    const fn of_line(block: usize, line: usize) -> Self {
        Self {
            block,
            line,
            row: 0,
        }
    }
}

impl Pager {
    pub fn new(lines: Vec<Line>) -> Self {
        Self {
            blocks: vec![lines],
            ..Self::default()
        }
    }

    /// Makes an empty pager that keeps the end of its text in view, unless the user scrolls up.
    pub fn following() -> Self {
        Self {
            top: RowIndex::END,
            follows_end: true,
            ..Self::default()
        }
    }

    /// Returns how many rows the content needs at this width, up to `limit`.
    pub fn height(&self, width: u16, limit: usize) -> usize {
        let lines = self.blocks.iter().flatten();
        let rows = lines.flat_map(|line| line.rows(width.into()));
        rows.take(limit).count()
    }

    pub fn scroll(&mut self, movement: Move) {
        self.top = match movement {
            Move::Start => RowIndex::START,
            Move::End => RowIndex::END,
            Move::Rows(_) | Move::Pages(_) => {
                let rows = movement.rows(self.bounds.get().height.into());
                if rows < 0 {
                    self.row_above(self.first_visible(), rows.unsigned_abs())
                } else {
                    self.row_below(self.first_visible(), rows.unsigned_abs())
                }
            }
        };
        let max_top = self.max_top();
        if self.top >= max_top {
            self.top = if self.follows_end {
                RowIndex::END
            } else {
                max_top
            };
        }
    }

    /// Scrolls to a line that contains `query`, ignoring case, and returns whether there is one.
    ///
    /// A `step` of 0 goes to the first match from the current one, or from the top of the view.
    /// 1 goes to the next match and -1 to the previous, wrapping around at the ends. An empty
    /// query ends the search, and returns true.
    pub fn search(&mut self, query: &str, step: isize) -> bool {
        self.query = query.to_lowercase();
        let previous_match = self.current_match.take();
        if query.is_empty() {
            return true;
        }
        let matches: Vec<_> = self
            .lines_from(RowIndex::START)
            .filter(|(_, line)| line.text().to_lowercase().contains(&self.query))
            .map(|(index, _)| index)
            .collect();
        if matches.is_empty() {
            return false;
        }
        let first = self.first_visible();
        let start = previous_match.unwrap_or(RowIndex::of_line(first.block, first.line));
        let nearest = matches.partition_point(|index| *index < start);
        let wrapped = (nearest.cast_signed() + step).rem_euclid(matches.len().cast_signed());
        let target = matches[wrapped.cast_unsigned()];
        self.current_match = Some(target);
        self.top = self.row_above(target, ROWS_ABOVE_MATCH);
        true
    }

    /// Returns the link of the line that was drawn at a position on the screen.
    pub fn link_at(&self, position: Position) -> Option<usize> {
        let bounds = self.bounds.get();
        if !bounds.contains(position) {
            return None;
        }
        let offset = usize::from(position.y - bounds.y);
        let (_, row) = self.rows_from(self.first_visible()).nth(offset)?;
        row.link
    }

    /// Returns the whole content as plain text.
    pub fn text(&self) -> String {
        let lines = self.blocks.iter().flatten();
        lines.map(|line| line.text() + "\n").collect()
    }

    /// Draws the rows in view. Returns a note on what is out of view, such as `↓ 12 more`, for
    /// the caller to put in its frame.
    pub fn draw(&self, area: Rect, canvas: &mut Canvas) -> Vec<Span> {
        self.bounds.set(area);
        let first = self.first_visible();
        let mut rows = self.rows_from(first);
        for (offset, (_, row)) in rows.by_ref().take(area.height.into()).enumerate() {
            let row_area = row_of(area, offset);
            canvas.write(row_area, &row.spans);
            canvas.apply_paint(row_area, row.background);
            self.highlight_matches(&row, row_area, canvas);
        }

        let shows_up_arrow = !self.follows_end && self.row_above(first, 1) < first;
        let lines_below = rows.next().map(|(index, _)| self.count_lines_from(index));
        let note = match lines_below {
            Some(lines) if shows_up_arrow => format!("↑↓ {lines} more"),
            Some(lines) => format!("↓ {lines} more"),
            None if shows_up_arrow => "↑ end".to_owned(),
            None => return Vec::new(),
        };
        vec![span(note, MUTED)]
    }

    fn highlight_matches(&self, row: &Row, area: Rect, canvas: &mut Canvas) {
        if self.query.is_empty() {
            return;
        }
        let text: String = row.spans.iter().map(Span::text).collect();
        let text = text.to_lowercase();
        for (start, matched) in text.match_indices(&self.query) {
            let (_, from_match) = split_left(area, text[..start].width());
            let (match_area, _) = split_left(from_match, matched.width());
            canvas.apply_paint(match_area, FOUND);
        }
    }

    /// Returns the row at the top of the view.
    fn first_visible(&self) -> RowIndex {
        self.top.min(self.max_top())
    }

    /// Returns the row that is at the top when the last row is at the bottom.
    fn max_top(&self) -> RowIndex {
        self.row_above(RowIndex::END, self.bounds.get().height.into())
    }

    /// Returns the row that is `distance` rows below `start`, or the end.
    fn row_below(&self, start: RowIndex, distance: usize) -> RowIndex {
        match self.rows_from(start).nth(distance) {
            Some((index, _)) => index,
            None => RowIndex::END,
        }
    }

    /// Returns the row that is `distance` rows above `start`, or the first row.
    fn row_above(&self, start: RowIndex, distance: usize) -> RowIndex {
        self.lines_back_from(start)
            .flat_map(|(index, line)| self.wrap(index, line).rev())
            .map(|(index, _)| index)
            .filter(|index| *index < start)
            .take(distance)
            .last()
            .unwrap_or(start)
    }

    /// Returns the rows from `start` down. Lines are wrapped only as the iterator reaches them.
    fn rows_from(&self, start: RowIndex) -> impl Iterator<Item = (RowIndex, Row)> {
        self.lines_from(start)
            .flat_map(|(index, line)| self.wrap(index, line))
            .filter(move |(index, _)| *index >= start)
    }

    /// Wraps the line at `index` to the width of the view.
    fn wrap(
        &self,
        index: RowIndex,
        line: &Line,
    ) -> impl DoubleEndedIterator<Item = (RowIndex, Row)> + use<> {
        let rows = line.rows(self.bounds.get().width.into());
        rows.into_iter()
            .enumerate()
            .map(move |(row, content)| (RowIndex { row, ..index }, content))
    }

    /// Returns the line of `start` and the lines below it.
    fn lines_from(&self, start: RowIndex) -> impl Iterator<Item = (RowIndex, &Line)> {
        (start.block..self.blocks.len()).flat_map(move |block| {
            let first = if block == start.block { start.line } else { 0 };
            (first..self.blocks[block].len()).map(move |line| self.line_at(block, line))
        })
    }

    /// Returns the line of `start` and the lines above it, nearest first.
    fn lines_back_from(&self, start: RowIndex) -> impl Iterator<Item = (RowIndex, &Line)> {
        let block_count = self.blocks.len().min(start.block.saturating_add(1));
        (0..block_count).rev().flat_map(move |block| {
            let mut line_count = self.blocks[block].len();
            if block == start.block {
                line_count = line_count.min(start.line + 1);
            }
            let lines = (0..line_count).rev();
            lines.map(move |line| self.line_at(block, line))
        })
    }

    fn line_at(&self, block: usize, line: usize) -> (RowIndex, &Line) {
        (RowIndex::of_line(block, line), &self.blocks[block][line])
    }

    fn count_lines_from(&self, start: RowIndex) -> usize {
        let lines: usize = self.blocks.iter().skip(start.block).map(Vec::len).sum();
        lines - start.line
    }
}
