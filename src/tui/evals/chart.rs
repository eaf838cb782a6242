//! Bars and sparklines. Each state has a character of its own, so that none needs colour.

use super::table::Counts;
use crate::tui::rich::paint::{ACCENT, BORDER, ERROR, GOOD, MUTED, STRONG, WARNING};
use crate::tui::rich::{Span, span};

const PASSED: &str = "■";
const FAILED: &str = "□";
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Returns a bar of all planned trials: those that passed, failed, had an error, and are to come.
pub fn bar(counts: Counts, width: usize) -> Vec<Span> {
    let ended = counts.tally.total() + counts.errors;
    let amounts = [
        counts.tally.passed,
        counts.tally.failed,
        counts.errors,
        counts.planned.saturating_sub(ended),
    ];
    let [passed, failed, errors, to_come] = share_out(amounts, width);
    vec![
        span(PASSED.repeat(passed), GOOD),
        span(FAILED.repeat(failed), ERROR),
        span("!".repeat(errors), WARNING),
        span("·".repeat(to_come), BORDER),
    ]
}

pub fn rate_bar(rate: f64, width: usize) -> Vec<Span> {
    let permille = (rate.clamp(0.0, 1.0) * 1000.0).round() as usize;
    let [passed, failed] = share_out([permille, 1000 - permille], width);
    vec![
        span(PASSED.repeat(passed), GOOD),
        span(FAILED.repeat(failed), ERROR),
    ]
}

/// Returns the scored trials, such as `4/5`. Errors are counted beside them, never among them.
pub fn score(counts: Counts) -> Vec<Span> {
    let Counts { tally, errors, .. } = counts;
    if tally.total() > 0 && errors > 0 {
        let errors = span(format!(" !{errors}"), WARNING);
        vec![span(tally.to_string(), STRONG), errors]
    } else if tally.total() > 0 {
        vec![span(tally.to_string(), STRONG)]
    } else if errors > 0 {
        vec![span("error", WARNING)]
    } else if counts.skipped > 0 {
        vec![span("skipped", MUTED)]
    } else {
        Vec::new()
    }
}

/// Returns a character for each rate, on a scale from 0 to 1.
pub fn sparkline(earlier: &[f64], latest: Option<f64>) -> [Span; 2] {
    let level = |rate: &f64| LEVELS[(rate.clamp(0.0, 1.0) * 7.0).round() as usize];
    [
        span(earlier.iter().map(level).collect::<String>(), MUTED),
        span(latest.iter().map(level).collect::<String>(), ACCENT),
    ]
}

pub fn percent(rate: f64) -> String {
    format!("{:.0}%", rate * 100.0)
}

/// Divides `width` in proportion to the amounts. Any amount but 0 gets at least one cell, so that
/// one failure among many trials still shows.
fn share_out<const N: usize>(amounts: [usize; N], width: usize) -> [usize; N] {
    let mut cells = [0; N];
    for _ in 0..width {
        // Each cell goes to the amount that has the least for its size (Sainte-Laguë's method).
        let claim = |index: usize| amounts[index] as f64 / (2 * cells[index] + 1) as f64;
        let candidates = (0..N).rev().filter(|index| amounts[*index] > 0);
        let next = candidates.max_by(|&left, &right| {
            let has_none = (cells[left] == 0).cmp(&(cells[right] == 0));
            has_none.then(claim(left).total_cmp(&claim(right)))
        });
        if let Some(index) = next {
            cells[index] += 1;
        }
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::Tally;

    fn text(spans: &[Span]) -> String {
        spans.iter().map(Span::text).collect()
    }

    fn counts(passed: usize, failed: usize, errors: usize, planned: usize) -> Counts {
        Counts {
            tally: Tally { passed, failed },
            errors,
            skipped: 0,
            planned,
        }
    }

    #[test]
    fn a_bar_fills_in_and_hides_no_failure() {
        assert_eq!(text(&bar(counts(0, 0, 0, 3), 6)), "······");
        assert_eq!(text(&bar(counts(1, 1, 0, 3), 6)), "■■□□··");
        assert_eq!(text(&bar(counts(998, 1, 1, 1000), 6)), "■■■■□!");
    }

    #[test]
    fn an_error_is_not_a_score() {
        assert_eq!(text(&score(counts(2, 0, 1, 3))), "2/2 !1");
        assert_eq!(text(&score(counts(0, 0, 3, 3))), "error");
    }

    #[test]
    fn a_sparkline_has_a_fixed_scale() {
        assert_eq!(text(&sparkline(&[0.0, 0.5], Some(1.0))), "▁▅█");
        assert_eq!(text(&sparkline(&[0.9, 0.9], None)), "▇▇");
    }
}
