//! The top of a tab: how the cases did, a bar for each variant, and what to doubt about that.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::eval::{Interval, Kind, Variant};
use crate::text::{one_line, pluralize};
use crate::tui::actions::Action;
use crate::tui::evals::chart::{bar, percent, score, sparkline};
use crate::tui::evals::table::{Change, Column, Table};
use crate::tui::rich::paint::{ERROR, GOOD, MUTED, PLAIN, STRONG, WARNING};
use crate::tui::rich::{Line, Span, fit, line, span, width};
use crate::tui::scenarios::TestStatus;
use crate::tui::shared::Shared;

const MAX_PROBLEMS: usize = 3;
const MAX_SPARKLINE: usize = 12;
const GAP: &str = "  ";

pub struct Summary<'a> {
    pub table: &'a Table<'a>,
    pub spinner: &'a Span,
    pub time_zone: &'a TimeZone,
    pub shared: &'a Shared,
    pub columns: usize,
    /// Whether there is room for blank lines.
    pub is_roomy: bool,
}

impl Summary<'_> {
    pub fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        if !self.table.rows.is_empty() {
            lines.push(self.headline());
        }
        lines.extend(self.warnings());
        if self.is_roomy && !self.table.columns.is_empty() {
            lines.push(Line::default());
        }
        let titles = self.table.columns.iter().map(|it| it.title(self.table));
        let titles: Vec<_> = titles.map(|title| [span(title, PLAIN)]).collect();
        let title_width = titles.iter().map(|it| width(it)).max().unwrap_or(0) + GAP.len();
        for (column, title) in self.table.columns.iter().zip(&titles) {
            lines.push(self.column_line(*column, fit(title, title_width)));
        }
        for column in &self.table.columns {
            lines.extend(self.difference(*column));
        }
        if self.is_roomy
            && let Some(judge) = self.judge()
        {
            let text = format!("judged by {judge}, {}", self.table.judge_spend());
            lines.push(line(text, MUTED));
        }
        lines
    }

    /// Returns the state of the whole table and, at the right, where its result is from.
    fn headline(&self) -> Line {
        let mut spans = self.state();
        let changes: Vec<_> = self
            .table
            .rows
            .iter()
            .filter_map(|row| row.change())
            .collect();
        let count = |change| changes.iter().filter(|it| **it == change).count();
        if let improved @ 1.. = count(Change::Improved) {
            spans.push(span(format!("{GAP}↑ {improved} improved"), GOOD));
        }
        if let regressed @ 1.. = count(Change::Regressed) {
            spans.push(span(format!("{GAP}↓ {regressed} regressed"), ERROR));
        }
        if self.table.outcomes().any(|it| it.result.scripted) {
            spans.push(span(format!("{GAP}scripted model"), WARNING));
        }
        let mut source = self.source();
        while !source.is_empty() {
            let right = [span(source.join(" · "), MUTED)];
            if width(&spans) + GAP.len() + width(&right) <= self.columns {
                spans = fit(&spans, self.columns - width(&right));
                spans.extend(right);
                break;
            }
            source.remove(0);
        }
        Line::clipped(spans)
    }

    fn state(&self) -> Vec<Span> {
        let table = self.table;
        let key = |action| self.shared.keys.key_name(action);
        let counted = |count: usize| match (table.kind, count) {
            (Kind::Trigger, 1) => "1 query".to_owned(),
            (Kind::Trigger, _) => format!("{count} queries"),
            _ => pluralize(count, "case"),
        };
        if table.is_running() {
            let rows = table.outcomes().flat_map(|outcome| &outcome.case.rows);
            let planned: usize = rows.map(|row| row.planned).sum();
            let progress = format!(" {} of {planned} trials", table.trials().count());
            return vec![self.spinner.clone(), span(progress, STRONG)];
        }
        if table.newest().is_none() {
            let advice = format!(", not run yet. {} runs them", key(Action::Test));
            return vec![span(counted(table.rows.len()), STRONG), span(advice, MUTED)];
        }
        let verdicts = table.verdicts();
        if verdicts.total() == 0 {
            return vec![span("No verdict", WARNING | STRONG)];
        }
        let mark = match table.status() {
            TestStatus::Error | TestStatus::Broken => span("!", WARNING),
            status => status.mark(),
        };
        let passed = format!(
            " {} of {} passed",
            verdicts.passed,
            counted(verdicts.total())
        );
        let mut spans = vec![mark, span(passed, STRONG)];
        let open = table.rows.len() - verdicts.total();
        if open > 0 {
            spans.push(span(format!(", {open} without a verdict"), MUTED));
        }
        spans
    }

    /// Returns the facts about the newest result, the least important first.
    fn source(&self) -> Vec<String> {
        let Some(result) = self.table.newest() else {
            return Vec::new();
        };
        let mut facts = Vec::new();
        let mut models: Vec<_> = self.table.columns.iter().map(|it| it.model).collect();
        models.dedup();
        if let [Some(model)] = models[..] {
            facts.push(model.to_owned());
        }
        if !self.is_roomy && self.judge().is_some() {
            facts.push(format!("judge {}", self.table.judge_spend()));
        }
        if !self.table.is_running() {
            let time = self.time_zone.to_datetime(result.time);
            let today = self.time_zone.to_datetime(Timestamp::now()).date();
            let is_today = time.date() == today;
            let format = if is_today { "%H:%M" } else { "%b %d" };
            facts.push(time.strftime(format).to_string());
        }
        facts
    }

    fn judge(&self) -> Option<&str> {
        if self.table.kind == Kind::Trigger {
            return None;
        }
        self.table.newest()?.judge.as_deref()
    }

    fn warnings(&self) -> Vec<Line> {
        let table = self.table;
        let env = self.shared.catalog.env();
        let mut lines = Vec::new();
        for problem in table.problems.iter().take(MAX_PROBLEMS) {
            let place = format!("{}:{} ", env.display_path(&problem.path), problem.line);
            let text = [
                span(place, MUTED),
                span(&problem.message, ERROR),
                span(format!("; {}", problem.hint), MUTED),
            ];
            lines.push(Line::new(text).with_prefix(span("✗ ", ERROR)));
        }
        if table.problems.len() > MAX_PROBLEMS {
            let more = table.problems.len() - MAX_PROBLEMS;
            let text = format!("and {more} more, which `greenroom check` lists");
            lines.push(line(text, MUTED).indented(2));
        }
        let changed = table.changed_files();
        if let Some(first) = changed.first() {
            let name = first.rsplit('/').next().filter(|name| *name != ".");
            let mut text = format!("stale: {}", name.unwrap_or("the skill"));
            if changed.len() > 1 {
                text += &format!(" and {}", pluralize(changed.len() - 1, "other"));
            }
            let key = self.shared.keys.key_name(Action::Test);
            let text = [
                span(text + " changed since.", WARNING),
                span(format!(" {key} runs it again"), MUTED),
            ];
            lines.push(Line::new(text).with_prefix(span("~ ", WARNING)));
        }
        if let Some(cause) = table.errors().next() {
            let errors = pluralize(table.errors().count(), "error");
            let text = format!("! {errors}, counted in no rate: {}", one_line(cause, 300));
            lines.push(Line::clipped(vec![span(text, WARNING)]));
        }
        lines
    }

    /// Returns a column's bar and rate, and as many of its other figures as fit.
    fn column_line(&self, column: Column, mut spans: Vec<Span>) -> Line {
        let (counts, totals) = self.table.totals(column);
        let rate = counts.tally.rate();
        let is_wide = self.columns >= 100;
        spans.extend(bar(counts, if is_wide { 24 } else { 12 }));
        let shown_rate = rate.map(percent).unwrap_or_default();
        spans.push(span(format!(" {shown_rate:>4}{GAP}"), STRONG));
        let mut trials = score(counts);
        for part in &mut trials {
            if part.paint == STRONG {
                part.paint = PLAIN;
            }
        }
        let score_width = (2 * counts.planned.to_string().len() + 1).max(width(&trials));
        spans.extend(fit(&trials, score_width));

        // In the order on screen, each with its rank when room is short.
        let mut figures = Vec::new();
        let figure = |label: &str, value: String| {
            vec![span(format!("{GAP}{label}"), MUTED), span(value, PLAIN)]
        };
        if let Some(Interval(low, high)) = counts.tally.interval() {
            let range = format!("{:.0}–{}", low * 100.0, percent(high));
            let range = format!("{GAP}{:<9}", format!("({range})"));
            figures.push((3, vec![span(range, MUTED)]));
        }
        if let Some(precision) = totals.precision() {
            figures.push((2, figure("precision ", percent(precision))));
        }
        if let Some(recall) = totals.recall() {
            figures.push((2, figure("recall ", percent(recall))));
        }
        if totals.spend().tokens > 0 {
            figures.push((0, figure("", totals.spend().to_string())));
        }
        if *column.variant == Variant::With {
            let earlier = self.table.earlier_rates(column);
            let most = if is_wide { MAX_SPARKLINE } else { 6 };
            let earlier = &earlier[earlier.len().saturating_sub(most)..];
            if !earlier.is_empty() {
                let label = if is_wide { "history " } else { "" };
                let mut history = vec![span(format!("{GAP}{label}"), MUTED)];
                history.extend(sparkline(earlier, rate));
                figures.push((1, history));
            }
        }
        let room = self.columns.saturating_sub(width(&spans));
        for rank in (1..=3).rev() {
            if figures.iter().map(|(_, it)| width(it)).sum::<usize>() > room {
                figures.retain(|(own_rank, _)| *own_rank != rank);
            }
        }
        spans.extend(figures.into_iter().flat_map(|(_, figure)| figure));
        Line::clipped(spans)
    }

    fn difference(&self, column: Column) -> Option<Line> {
        let label = span(format!("vs {}: ", column.title(self.table)), MUTED);
        let Some(difference) = self.table.difference(column) else {
            // The line keeps its place, so that the table does not move when it is filled in.
            let is_awaited = self.table.is_running() && *column.variant != Variant::With;
            return is_awaited.then(|| Line::new([label]));
        };
        let paint = if difference.interval.spans_zero() {
            MUTED
        } else if difference.difference > 0.0 {
            GOOD
        } else {
            ERROR
        };
        Some(Line::clipped(vec![
            label,
            span(difference.describe(), paint),
        ]))
    }
}
