//! The rows of a table, laid out for a width.

use unicode_width::UnicodeWidthStr;

use crate::eval::{Kind, Row};
use crate::text::one_line;
use crate::trial::Verdict;
use crate::tui::evals::chart::{bar, score};
use crate::tui::evals::evidence::verdict_mark;
use crate::tui::evals::matching::Matches;
use crate::tui::evals::table::{Activity, Change, Column, Counts, Outcome, Table, TableRow};
use crate::tui::rich::paint::{ACCENT, ERROR, GOOD, KEY, MUTED, PLAIN, WARNING};
use crate::tui::rich::{Span, fit, span};

/// The pointer, the verdict, the arrow for a change, and a space.
const MARKS_WIDTH: usize = 4;
const MIN_TEXT_WIDTH: usize = 20;
/// A longer id pushes its own prompt aside.
const MAX_ID_WIDTH: usize = 32;
const MATCHER_WIDTH: usize = 7;
const LOADED_WIDTH: usize = 6;
/// Room for `10/10`, for `2/2 !1` and for `skipped`.
const SCORE_WIDTH: usize = 7;
const WIDE_COLUMNS: usize = 100;

pub struct Grid<'a> {
    table: &'a Table<'a>,
    matches: &'a Matches,
    spinner: &'a Span,
    /// The table's columns that have room.
    columns: &'a [Column<'a>],
    is_wide: bool,
    text_width: usize,
    /// The part of that which the cases' ids take, before their prompts.
    id_width: usize,
}

/// A cell's text, and the width that it is cut or padded to.
type Cell = (Vec<Span>, usize);

impl<'a> Grid<'a> {
    /// Lays a table out in `width`. If not all columns fit, `selected` is among those that do.
    pub fn new(
        table: &'a Table<'a>,
        matches: &'a Matches,
        spinner: &'a Span,
        selected: Option<Column>,
        width: usize,
    ) -> Self {
        let id_widths = table.rows.iter().map(|row| row.entry.case.id.width());
        let mut grid = Self {
            table,
            matches,
            spinner,
            columns: &[],
            is_wide: width >= WIDE_COLUMNS,
            text_width: 0,
            id_width: id_widths.max().unwrap_or(0).min(MAX_ID_WIDTH),
        };
        let fixed = match table.kind {
            Kind::Trigger => grid.expected_width() + MATCHER_WIDTH + grid.rivals_width(),
            Kind::Case | Kind::Scenario => LOADED_WIDTH,
        };
        let fixed_cells = if table.kind == Kind::Trigger { 3 } else { 1 };
        let room = width.saturating_sub(MARKS_WIDTH + fixed + fixed_cells * grid.gap() + 1);
        let each = grid.result_width() + grid.gap();
        let count = (room.saturating_sub(MIN_TEXT_WIDTH) / each).max(1);
        let all = &table.columns;
        let position = all.iter().position(|column| Some(*column) == selected);
        let first = (position.unwrap_or(0) + 1).saturating_sub(count);
        grid.columns = &all[first..all.len().min(first + count)];
        grid.text_width = room.saturating_sub(grid.columns.len().max(1) * each);
        grid
    }

    pub fn heading(&self) -> Vec<Span> {
        let title = |text: &str, width| (vec![span(text, MUTED)], width);
        let mut results = Vec::new();
        for column in self.columns {
            results.push(title(&column.title(self.table), self.result_width()));
        }
        let hidden = self.table.columns.len() - self.columns.len();
        match results.last_mut() {
            None if self.table.kind == Kind::Trigger => {
                results.push(title("model", self.result_width()))
            }
            None => results.push(title("with", self.result_width())),
            Some((last, _)) if hidden > 0 => last.insert(0, span(format!("+{hidden}› "), KEY)),
            Some(_) => {}
        }

        let mut cells = Vec::new();
        if self.table.kind == Kind::Trigger {
            let expected = if self.is_wide { "expected" } else { "should" };
            cells.push(title("request", self.text_width));
            cells.push(title(expected, self.expected_width()));
            cells.push(title("matcher", MATCHER_WIDTH));
            cells.extend(results);
            cells.push(title("won instead", self.rivals_width()));
        } else {
            cells.push(title("case", self.text_width));
            cells.extend(results);
            cells.push(title("loaded", LOADED_WIDTH));
        }
        self.join(fit(&[], MARKS_WIDTH), cells)
    }

    pub fn row(&self, row: &TableRow, is_selected: bool) -> Vec<Span> {
        let case = &row.entry.case;
        let prompt = span(one_line(&case.prompt, 400), PLAIN);
        let mut results = Vec::new();
        for column in self.columns {
            results.push((
                self.result(row.outcome, *column, Counts::of),
                self.result_width(),
            ));
        }
        if results.is_empty() {
            results.push((Vec::new(), self.result_width()));
        }

        let mut cells = Vec::new();
        if let Some(should_trigger) = case.should_trigger() {
            let rivals = row.outcome.map(rivals).unwrap_or_default();
            cells.push((vec![prompt], self.text_width));
            cells.push((vec![self.expected(should_trigger)], self.expected_width()));
            cells.push((self.matcher(row, should_trigger), MATCHER_WIDTH));
            cells.extend(results);
            cells.push((rivals, self.rivals_width()));
        } else {
            let id_width = self.id_width.max(case.id.width()) + self.gap();
            let mut text = fit(&[span(&case.id, MUTED)], id_width);
            text.push(prompt);
            cells.push((text, self.text_width));
            cells.extend(results);
            cells.push((loaded(row), LOADED_WIDTH));
        }
        let change = match row.change() {
            Some(Change::Improved) => span("↑ ", GOOD),
            Some(Change::Regressed) => span("↓ ", ERROR),
            None => span("  ", PLAIN),
        };
        let pointer = span(if is_selected { "▸" } else { " " }, ACCENT);
        self.join(vec![pointer, self.mark(row.outcome), change], cells)
    }

    /// Returns a row for each check of a case. One that passes in every variant tells them apart
    /// no more than one that always fails.
    pub fn check_rows(&self, row: &TableRow) -> Vec<Vec<Span>> {
        let mut rows = Vec::new();
        for check in row.outcome.iter().flat_map(|outcome| &outcome.case.checks) {
            let mut cells = vec![(
                vec![span(one_line(check, 400), PLAIN)],
                self.text_width + MARKS_WIDTH - 1,
            )];
            for column in self.columns {
                let result = self.result(row.outcome, *column, |row| Counts::of_check(row, check));
                cells.push((result, self.result_width()));
            }
            rows.push(self.join(Vec::new(), cells));
        }
        rows
    }

    fn join(&self, mut spans: Vec<Span>, cells: Vec<Cell>) -> Vec<Span> {
        for (index, (cell, width)) in cells.into_iter().enumerate() {
            if index > 0 {
                spans.extend(fit(&[], self.gap()));
            }
            spans.extend(fit(&cell, width));
        }
        spans
    }

    fn mark(&self, outcome: Option<Outcome>) -> Span {
        let Some(outcome) = outcome else {
            return span(" ", PLAIN);
        };
        match outcome.verdict() {
            _ if outcome.activity == Activity::Running => self.spinner.clone(),
            _ if !outcome.changed.is_empty() => span("~", WARNING),
            Some(verdict) => verdict_mark(&verdict),
            None => span("◦", MUTED),
        }
    }

    fn result(
        &self,
        outcome: Option<Outcome>,
        column: Column,
        count: impl Fn(&Row) -> Counts,
    ) -> Vec<Span> {
        let Some(outcome) = outcome else {
            return Vec::new();
        };
        let Some(row) = outcome.row(column) else {
            return Vec::new();
        };
        let counts = count(row);
        let mut spans = bar(counts, self.bar_width());
        spans.push(span(" ", PLAIN));
        spans.extend(score(counts));
        if !outcome.changed.is_empty() {
            for part in &mut spans {
                part.paint = MUTED;
            }
        }
        spans
    }

    fn expected(&self, should_trigger: bool) -> Span {
        match (should_trigger, self.is_wide) {
            (true, true) => span("should", PLAIN),
            (true, false) => span("yes", PLAIN),
            (false, true) => span("should not", MUTED),
            (false, false) => span("no", MUTED),
        }
    }

    /// The matcher loads a skill only when it is sure, so a miss is less grave than a wrong load.
    fn matcher(&self, row: &TableRow, should_trigger: bool) -> Vec<Span> {
        let Some(matched) = self.matches.get(&row.entry.key) else {
            return Vec::new();
        };
        match (matched.loads, should_trigger) {
            (true, true) => vec![span("✓", GOOD), span(" loads", PLAIN)],
            (false, false) => vec![span("✓", GOOD), span(" skips", MUTED)],
            (true, false) => vec![span("✗ loads", ERROR)],
            (false, true) => vec![span("✗", WARNING), span(" skips", MUTED)],
        }
    }

    fn gap(&self) -> usize {
        if self.is_wide { 2 } else { 1 }
    }

    fn bar_width(&self) -> usize {
        match (self.table.kind, self.is_wide) {
            (Kind::Trigger, false) => 3,
            (Kind::Trigger, true) | (_, false) => 6,
            _ => 12,
        }
    }

    fn result_width(&self) -> usize {
        self.bar_width() + 1 + SCORE_WIDTH
    }

    fn expected_width(&self) -> usize {
        if self.is_wide { 10 } else { 6 }
    }

    fn rivals_width(&self) -> usize {
        if self.is_wide { 18 } else { 12 }
    }
}

/// Names the other skills that were loaded for a query, the most frequent first.
fn rivals(outcome: Outcome) -> Vec<Span> {
    let Some(row) = outcome.own_rows().next() else {
        return Vec::new();
    };
    let paint = match outcome.case.should_trigger {
        Some(true) => WARNING,
        _ => MUTED,
    };
    let rivals = outcome.case.rivals(row).into_iter();
    let names: Vec<_> = rivals.map(|(name, _)| name).collect();
    vec![span(names.join(", "), paint)]
}

/// Says in how many scored trials the skill was loaded. One that never was explains a tie.
fn loaded(row: &TableRow) -> Vec<Span> {
    let subject = &row.entry.case.subject;
    let own_rows = row.outcome.into_iter().flat_map(Outcome::own_rows);
    let mut loaded = 0;
    let mut trials = 0;
    for trial in own_rows.flat_map(Row::trials) {
        if matches!(trial.verdict, Verdict::Passed | Verdict::Failed) {
            trials += 1;
            loaded += usize::from(trial.loaded.iter().any(|name| subject.includes(name)));
        }
    }
    let paint = if loaded == 0 { WARNING } else { MUTED };
    match trials {
        0 => Vec::new(),
        _ => vec![span(format!("{loaded}/{trials}"), paint)],
    }
}
