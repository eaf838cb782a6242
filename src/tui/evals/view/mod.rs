//! Draws the Triggers and the Evals tab. From the top, each has the `summary` of its result, the
//! `grid` of cases, and the `details` of the selected trial.

mod details;
mod grid;
mod summary;

use jiff::tz::TimeZone;
use ratatui::layout::{Margin, Rect};

use self::grid::Grid;
use self::summary::Summary;
use super::cursor::TableCursor;
use super::matching::Matches;
use super::table::{Column, Table};
use crate::eval::Kind;
use crate::text::one_line;
use crate::tui::actions::Action;
use crate::tui::canvas::{Canvas, inside, row_of, split_bottom, split_top};
use crate::tui::focus::Focus;
use crate::tui::rich::paint::{CODE, MUTED, PERSON, PLAIN, QUOTE, RESTING, SELECTED, STRONG};
use crate::tui::rich::{Line, Span, line, lines, section, span, truncate, width};
use crate::tui::shared::Shared;
use crate::tui::widget::Pager;

/// Below this height, the tab has no blank lines between its parts.
const ROOMY_ROWS: u16 = 26;
const MAX_DESCRIPTION_ROWS: usize = 3;
/// The width at which a table is copied.
const COPY_COLUMNS: usize = 160;

const EXAMPLE_CASES: &str = r#"{"evals": [{
  "id": 1,
  "prompt": "What a user would ask",
  "expectations": ["What a good result has", "One statement for each check"]
}]}"#;

/// A table, with all else that decides how it is drawn.
pub struct TableView<'a> {
    pub table: Table<'a>,
    pub cursor: &'a TableCursor,
    pub matches: &'a Matches,
    /// The description that the queries put to the test.
    pub description: Option<&'a str>,
    /// What the tour says about this table, if it has got here.
    pub tour_note: Option<String>,
    pub spinner: Span,
    pub time_zone: TimeZone,
    pub focus: Focus,
    pub shared: &'a Shared,
}

impl TableView<'_> {
    /// Draws the tab into a frame. While a request is typed, it returns the area for its ranking.
    pub fn draw(&self, frame: Rect, canvas: &mut Canvas) -> Option<Rect> {
        let area = inside(frame);
        let gap = usize::from(area.height >= ROOMY_ROWS);
        let is_typing = self.focus == Focus::Entry;

        let summary = Pager::new(self.summary(area.width.into(), gap > 0));
        let mut max_rows = usize::from(area.height);
        if is_typing && gap == 0 {
            max_rows = 1;
        } else if is_typing || !self.table.rows.is_empty() {
            max_rows /= 2;
        }
        let (top, rest) = split_top(area, summary.height(area.width, max_rows));
        summary.draw(top, canvas);
        let (_, rest) = split_top(rest, 1);

        let rows = usize::from(rest.height);
        let least_details = if gap > 0 || is_typing {
            rows * 2 / 5
        } else {
            rows / 4
        };
        let grid_rows = match self.table.rows.len() {
            0 => 0,
            // The heading, and a blank line below the last case.
            cases => cases + 2,
        };
        let (grid, bottom) = split_bottom(rest, rows.saturating_sub(grid_rows).max(least_details));
        let (grid, _) = split_bottom(grid, gap);
        self.draw_grid(grid.outer(Margin::new(1, 0)), canvas);

        self.draw_location(frame, canvas);
        if is_typing {
            let (title, ranking) = split_top(bottom, 1);
            Pager::new(vec![Line::rule(vec![span("Ranking ", STRONG)])]).draw(title, canvas);
            return Some(ranking);
        }
        if let Some(row) = self.cursor.row(&self.table) {
            let matched = self.matches.get(&row.entry.key);
            let mut lines = details::lines(&self.table, row, self.cursor.trial(), matched, gap > 0);
            let checks = self.grid(usize::from(area.width) + 2).check_rows(row);
            if gap > 0 && checks.len() > 1 {
                lines.extend(section("Each check", "in all trials of this case"));
                lines.extend(checks.into_iter().map(Line::clipped));
            }
            Pager::new(lines).draw(bottom, canvas);
        }
        None
    }

    /// Returns the summary and all rows as plain text.
    pub fn text(&self) -> String {
        let grid = self.grid(COPY_COLUMNS);
        let mut all = self.summary(COPY_COLUMNS, true);
        all.extend([Line::default(), Line::new(grid.heading())]);
        let rows = self.table.rows.iter();
        all.extend(rows.map(|row| Line::new(grid.row(row, false))));
        let texts = all.iter().map(Line::text);
        texts.map(|text| format!("{}\n", text.trim_end())).collect()
    }

    fn summary(&self, columns: usize, is_roomy: bool) -> Vec<Line> {
        let mut lines = Vec::new();
        if let Some(note) = &self.tour_note {
            lines.push(line(note, PERSON));
            lines.extend(is_roomy.then(Line::default));
        }
        if is_roomy && let Some(description) = self.description {
            let text = one_line(
                description,
                MAX_DESCRIPTION_ROWS * columns.saturating_sub(12),
            );
            lines.extend([line(text, QUOTE).with_bar(), Line::default()]);
        }
        let summary = Summary {
            table: &self.table,
            spinner: &self.spinner,
            time_zone: &self.time_zone,
            shared: self.shared,
            columns,
            is_roomy,
        };
        lines.extend(summary.lines());
        if self.table.rows.is_empty() && self.table.problems.is_empty() {
            lines.extend(self.introduction());
        }
        lines
    }

    fn grid(&self, columns: usize) -> Grid<'_> {
        let row = self.cursor.row(&self.table);
        let trial = row.and_then(|row| row.trial(self.cursor.trial()));
        let selected = trial.map(|(row, _)| Column::of(row));
        Grid::new(&self.table, self.matches, &self.spinner, selected, columns)
    }

    fn draw_grid(&self, area: Rect, canvas: &mut Canvas) {
        if self.table.rows.is_empty() {
            return;
        }
        let grid = self.grid(area.width.into());
        let (heading, body) = split_top(area, 1);
        canvas.write(heading, &grid.heading());
        for (offset, position) in self.cursor.window(body, self.table.rows.len()).enumerate() {
            let is_selected = position == self.cursor.position();
            let row_area = row_of(body, offset);
            canvas.write(row_area, &grid.row(&self.table.rows[position], is_selected));
            if is_selected && self.focus == Focus::Main {
                canvas.apply_paint(row_area, SELECTED);
            } else if is_selected {
                canvas.apply_paint(row_area, RESTING);
            }
        }
    }

    /// Writes the selected case's file and position into the frame's bottom edge.
    fn draw_location(&self, frame: Rect, canvas: &mut Canvas) {
        let Some(row) = self.cursor.row(&self.table) else {
            return;
        };
        let position = format!(
            "{} of {}",
            self.cursor.position() + 1,
            self.table.rows.len()
        );
        let position = [span(position, MUTED)];
        let env = self.shared.catalog.env();
        let file = [span(env.display_path(&row.entry.case.file.extent), MUTED)];
        let room = usize::from(frame.width).saturating_sub(width(&position) + 7);
        canvas.footer(frame, &truncate(&file, room), &position);
    }

    /// Explains a tab that has no cases yet.
    fn introduction(&self) -> Vec<Line> {
        let key = |action| self.shared.keys.key_name(action);
        if self.table.kind == Kind::Trigger {
            let advice = format!(
                "No queries yet. {} types a request, and one key keeps it as one that should \
                 load the skill, or as a near miss that should not. About ten of each make a \
                 good set. {} then puts them to the model.",
                key(Action::Write),
                key(Action::Test),
            );
            let question = line("Is the skill picked for the right requests?", STRONG);
            return vec![question, Line::default(), line(advice, PLAIN)];
        }
        let advice = format!(
            "No cases yet. Write them in evals/evals.json, in the skill's folder. {} then runs \
             each with the skill and without it, and a judge grades the results.",
            key(Action::Test),
        );
        let mut all = vec![
            line("Does the skill make the result better?", STRONG),
            Line::default(),
            line(advice, PLAIN),
            Line::default(),
        ];
        all.extend(
            lines(EXAMPLE_CASES, CODE)
                .into_iter()
                .map(|it| it.indented(2)),
        );
        all
    }
}
