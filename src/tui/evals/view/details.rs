//! The bottom of a tab: the selected case's trials, and what the selected trial's checks found.

use crate::eval::Kind;
use crate::text::one_line;
use crate::tui::evals::evidence::{self, verdict_mark};
use crate::tui::evals::matching::Matched;
use crate::tui::evals::table::{Column, Table, TableRow};
use crate::tui::rich::paint::{ACCENT, BORDER, MUTED, PLAIN, STRONG};
use crate::tui::rich::{Line, line, span};

/// The most marks that one variant's trials get.
const MAX_MARKS: usize = 10;

/// Describes a case, with the trial at `position` selected.
pub fn lines(
    table: &Table,
    row: &TableRow,
    position: usize,
    matched: Option<&Matched>,
    is_roomy: bool,
) -> Vec<Line> {
    let case = &row.entry.case;
    let selected = row.trial(position).map(|(_, trial)| trial);
    let is_query = table.kind == Kind::Trigger;
    let mut lines = vec![trial_marks(table, row, position)];
    if is_roomy || is_query || selected.is_none() {
        lines.push(line(one_line(&case.prompt, 600), STRONG));
        lines.extend(is_roomy.then(Line::default));
    }
    match selected {
        Some(trial) if is_query && !trial.checks.is_empty() => {
            let mut spans = vec![verdict_mark(&trial.verdict)];
            spans.push(span(format!(" {}", evidence::measures(trial)), PLAIN));
            lines.push(Line::new(spans).with_prefix(span("trial    ", MUTED)));
        }
        Some(trial) => {
            lines.extend(evidence::checks(trial));
            if !trial.checks.is_empty() {
                lines.push(line(evidence::measures(trial), MUTED).indented(2));
            }
        }
        None => {
            for check in case.checks() {
                lines.push(line(check.trim(), PLAIN).with_prefix(span("◦ ", MUTED)));
            }
        }
    }
    if let Some(matched) = matched {
        lines.push(line(&matched.explanation, PLAIN).with_prefix(span("matcher  ", MUTED)));
    }
    lines
}

/// Returns a rule with a mark for each trial. The selected one is in brackets.
fn trial_marks(table: &Table, row: &TableRow, position: usize) -> Line {
    let position = position.min(row.trials().count().saturating_sub(1));
    let mut spans = Vec::new();
    let mut earlier = 0;
    for result in row.outcome.iter().flat_map(|outcome| &outcome.case.rows) {
        let trials = result.trials();
        let selected = position.checked_sub(earlier);
        let selected = selected.filter(|index| *index < trials.len());
        let first = (selected.unwrap_or(0) + 1).saturating_sub(MAX_MARKS);
        let end = result.planned.min(first + MAX_MARKS);
        earlier += trials.len();

        spans.push(span(
            format!("{} ", Column::of(result).title(table)),
            STRONG,
        ));
        spans.push(span(if first > 0 { "…" } else { "" }, MUTED));
        for index in first..end {
            let mark = trials.get(index).map(|trial| verdict_mark(&trial.verdict));
            let is_selected = selected == Some(index);
            spans.extend([
                span(if is_selected { "[" } else { " " }, ACCENT),
                mark.unwrap_or(span("·", BORDER)),
                span(if is_selected { "]" } else { " " }, ACCENT),
            ]);
        }
        spans.push(span(if end < result.planned { "… " } else { " " }, MUTED));
    }
    Line::rule(spans)
}
