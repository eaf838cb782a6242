//! Drawing: rows of spans and frames, in a theme's styles, never outside the area given.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Borders, Widget};

use super::rich::paint::{BORDER, FOCUS, PLAIN, Paint, TEXT};
use super::rich::{Span, cut, span, width};
use super::theme::Theme;

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    pub cursor: Option<Position>,
}

/// The `number`th row of an area; an empty one if it has no such row.
pub fn row_of(area: Rect, number: usize) -> Rect {
    match u16::try_from(number) {
        Ok(number) if number < area.height => Rect {
            y: area.y + number,
            height: 1,
            ..area
        },
        _ => Rect { height: 0, ..area },
    }
}

/// What is above the last `rows` rows, and those.
pub fn split_bottom(area: Rect, rows: usize) -> (Rect, Rect) {
    let rows = rows.min(area.height.into()) as u16;
    (
        Rect {
            height: area.height - rows,
            ..area
        },
        Rect {
            y: area.bottom() - rows,
            height: rows,
            ..area
        },
    )
}

pub fn split_top(area: Rect, rows: usize) -> (Rect, Rect) {
    split_bottom(area, usize::from(area.height).saturating_sub(rows))
}

pub fn split_left(area: Rect, columns: usize) -> (Rect, Rect) {
    let columns = columns.min(area.width.into()) as u16;
    (
        Rect {
            width: columns,
            ..area
        },
        Rect {
            x: area.x + columns,
            width: area.width - columns,
            ..area
        },
    )
}

/// Where a frame's text goes.
pub fn inside(frame: Rect) -> Rect {
    frame.inner(Margin::new(2, 1))
}

impl Canvas<'_> {
    pub fn clear(&mut self, area: Rect) {
        ratatui::widgets::Clear.render(area.intersection(self.buffer.area), self.buffer);
        self.wash(area, TEXT);
    }

    /// Pushes all that has been drawn into the background.
    pub fn fade(&mut self) {
        let faint = Style::reset().patch(self.theme.style(TEXT | BORDER));
        self.buffer.set_style(self.buffer.area, faint);
    }

    pub fn wash(&mut self, area: Rect, paint: Paint) {
        self.buffer.set_style(area, self.theme.style(paint));
    }

    /// Writes on the area's first row, and gives back what is left of it.
    pub fn write(&mut self, area: Rect, spans: &[Span]) -> Rect {
        let mut rest = row_of(area, 0).intersection(self.buffer.area);
        if rest.is_empty() {
            return rest;
        }
        let shortened = (width(spans) > rest.width.into()).then(|| cut(spans, rest.width.into()));
        for span in shortened.as_deref().unwrap_or(spans) {
            let style = self.theme.style(span.paint);
            let (end, _) =
                self.buffer
                    .set_stringn(rest.x, rest.y, span.text(), rest.width.into(), style);
            rest = split_left(rest, usize::from(end - rest.x)).1;
        }
        rest
    }

    /// `left`, and at the other end `right` if there is room for both.
    pub fn write_ends(&mut self, area: Rect, left: &[Span], right: &[Span]) {
        let rest = self.write(area, left);
        if let Some(gap) = usize::from(rest.width).checked_sub(width(right)) {
            self.write(split_left(rest, gap).1, right);
        }
    }

    /// The focused frame is also heavier, so that it shows without colour. One row high, it is a titled rule.
    pub fn frame(&mut self, area: Rect, is_focused: bool, paint: Paint) {
        let paint = match paint {
            PLAIN if is_focused => FOCUS,
            PLAIN => BORDER,
            _ => paint,
        };
        Block::new()
            .borders(if area.height < 3 {
                Borders::TOP
            } else {
                Borders::ALL
            })
            .border_type(if is_focused {
                BorderType::Thick
            } else {
                BorderType::Rounded
            })
            .border_style(self.theme.style(paint).not_bold())
            .render(area.intersection(self.buffer.area), self.buffer);
    }

    /// Writes into a frame's top edge.
    pub fn title(&mut self, frame: Rect, left: &[Span], right: &[Span]) {
        let edge = row_of(frame, 0).inner(Margin::new(1, 0));
        let padded = |spans: &[Span]| match width(spans) {
            0 => Vec::new(),
            _ => [&[span(" ", PLAIN)], spans, &[span(" ", PLAIN)]].concat(),
        };
        let (left, right) = (padded(left), padded(right));
        let (start, rest) = split_left(edge, width(&left));
        self.clear(start);
        self.write(start, &left);
        if let Some(gap) = usize::from(rest.width).checked_sub(width(&right)) {
            self.clear(split_left(rest, gap).1);
            self.write(split_left(rest, gap).1, &right);
        }
    }

    pub fn footing(&mut self, frame: Rect, left: &[Span], right: &[Span]) {
        if frame.height >= 3 {
            self.title(split_bottom(frame, 1).1, left, right);
        }
    }
}
