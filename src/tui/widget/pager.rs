//! Scrolls through lines. Its place is a line, not a row, so only what is in view is wrapped, and new text moves nothing.

use std::cell::Cell;

use ratatui::layout::{Position, Rect};

use super::Move;
use crate::tui::canvas::{Canvas, row_of, split_left};
use crate::tui::rich::paint::{FOUND, MUTED};
use crate::tui::rich::{Line, Row, Span, span};

#[derive(Default)]
pub struct Pager {
    /// A block can be replaced without moving the others.
    pub blocks: Vec<Vec<Line>>,
    /// What is searched for, in lower case.
    query: String,
    found: Option<Spot>,
    top: Spot,
    /// Whether reaching the end keeps it there.
    follows: bool,
    /// Where it was last drawn.
    area: Cell<Rect>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    block: usize,
    line: usize,
    row: usize,
}

const END: Spot = Spot {
    block: usize::MAX,
    line: 0,
    row: 0,
};

impl Pager {
    pub fn new(lines: Vec<Line>) -> Self {
        Self {
            blocks: vec![lines],
            ..Self::default()
        }
    }

    pub fn following() -> Self {
        Self {
            top: END,
            follows: true,
            ..Self::default()
        }
    }

    /// How many rows it needs, up to `limit`.
    pub fn height(&self, width: u16, limit: usize) -> usize {
        self.blocks
            .iter()
            .flatten()
            .flat_map(|line| line.rows(width.into()))
            .take(limit)
            .count()
    }

    pub fn scroll(&mut self, by: Move) {
        let (from, rows) = (self.first(), by.rows(self.area.get().height.into()));
        self.top = match by {
            Move::Start => Spot::default(),
            Move::End => END,
            _ if rows < 0 => self.before(from, rows.unsigned_abs()),
            _ => self
                .rows_from(from)
                .nth(rows.unsigned_abs())
                .map_or(END, |(spot, _)| spot),
        };
        if self.top >= self.last_top() {
            self.top = if self.follows { END } else { self.last_top() };
        }
    }

    /// Goes to the first match from the top of the view, or with a `step` to the next or the last one. Says if there is any.
    pub fn search(&mut self, query: &str, step: isize) -> bool {
        self.query = query.to_lowercase();
        if query.is_empty() {
            self.found = None;
            return true;
        }
        let lines = self.lines_from(Spot::default());
        let matches: Vec<_> = lines
            .filter(|(_, line)| line.text().to_lowercase().contains(&self.query))
            .map(|(spot, _)| spot)
            .collect();
        let from = self.found.unwrap_or(Spot {
            row: 0,
            ..self.first()
        });
        let place = matches.partition_point(|spot| *spot < from).cast_signed() + step;
        self.found = place
            .checked_rem_euclid(matches.len().cast_signed())
            .map(|at| matches[at.cast_unsigned()]);
        self.top = self.found.map_or(self.top, |spot| self.before(spot, 2));
        self.found.is_some()
    }

    pub fn link_at(&self, position: Position) -> Option<usize> {
        let area = Some(self.area.get()).filter(|area| area.contains(position))?;
        self.rows_from(self.first())
            .nth((position.y - area.y).into())?
            .1
            .link
    }

    pub fn text(&self) -> String {
        self.blocks
            .iter()
            .flatten()
            .map(|line| line.text() + "\n")
            .collect()
    }

    /// Draws what is in view, and gives a note on what is not.
    pub fn draw(&self, area: Rect, canvas: &mut Canvas) -> Vec<Span> {
        self.area.set(area);
        let first = self.first();
        let mut rows = self.rows_from(first);
        for (number, (_, row)) in rows.by_ref().take(area.height.into()).enumerate() {
            let place = row_of(area, number);
            canvas.write(place, &row.spans);
            canvas.wash(place, row.wash);
            self.mark_matches(&row, place, canvas);
        }
        let below = rows.next().map(|(next, _)| self.lines_after(next));
        let is_scrolled = self.before(first, 1) < first && !self.follows;
        match below {
            Some(lines) => vec![span(
                format!("{}↓ {lines} more", if is_scrolled { "↑" } else { "" }),
                MUTED,
            )],
            None if is_scrolled => vec![span("↑ end", MUTED)],
            None => Vec::new(),
        }
    }

    fn mark_matches(&self, row: &Row, place: Rect, canvas: &mut Canvas) {
        use unicode_width::UnicodeWidthStr;
        if !self.query.is_empty() {
            let text = row
                .spans
                .iter()
                .map(Span::text)
                .collect::<String>()
                .to_lowercase();
            for (at, found) in text.match_indices(&self.query) {
                canvas.wash(
                    split_left(split_left(place, text[..at].width()).1, found.width()).0,
                    FOUND,
                );
            }
        }
    }

    fn first(&self) -> Spot {
        self.top.min(self.last_top())
    }

    fn last_top(&self) -> Spot {
        self.before(END, self.area.get().height.into())
    }

    fn lines_after(&self, spot: Spot) -> usize {
        self.blocks
            .iter()
            .skip(spot.block)
            .map(Vec::len)
            .sum::<usize>()
            - spot.line
    }

    fn lines_from(&self, from: Spot) -> impl Iterator<Item = (Spot, &Line)> {
        self.blocks
            .iter()
            .enumerate()
            .skip(from.block)
            .flat_map(move |(block, lines)| {
                let lines =
                    lines
                        .iter()
                        .enumerate()
                        .skip(if block == from.block { from.line } else { 0 });
                lines.map(move |(line, text)| {
                    (
                        Spot {
                            block,
                            line,
                            row: 0,
                        },
                        text,
                    )
                })
            })
    }

    fn rows_of(
        &self,
        (spot, line): (Spot, &Line),
    ) -> impl DoubleEndedIterator<Item = (Spot, Row)> + use<> {
        let rows = line
            .rows(self.area.get().width.into())
            .into_iter()
            .enumerate();
        rows.map(move |(row, text)| (Spot { row, ..spot }, text))
    }

    fn rows_from(&self, from: Spot) -> impl Iterator<Item = (Spot, Row)> {
        self.lines_from(from)
            .flat_map(|line| self.rows_of(line))
            .filter(move |(spot, _)| *spot >= from)
    }

    /// The spot that is so many rows earlier, or the first.
    fn before(&self, from: Spot, rows: usize) -> Spot {
        let blocks = self
            .blocks
            .iter()
            .enumerate()
            .take(from.block.saturating_add(1))
            .rev();
        let lines = blocks.flat_map(|(block, lines)| {
            let lines = lines.iter().enumerate().take(if block == from.block {
                from.line + 1
            } else {
                usize::MAX
            });
            lines.rev().map(move |(line, text)| {
                (
                    Spot {
                        block,
                        line,
                        row: 0,
                    },
                    text,
                )
            })
        });
        let spots = lines
            .flat_map(|line| self.rows_of(line).rev())
            .map(|(spot, _)| spot);
        spots
            .filter(|spot| *spot < from)
            .take(rows)
            .last()
            .unwrap_or(from)
    }
}
