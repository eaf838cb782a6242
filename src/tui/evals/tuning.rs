//! A tuning on screen: its rounds as they are measured, and then the change to accept.

use similar::{ChangeTag, TextDiff};

use super::chart::{percent, rate_bar};
use super::scope::Scope;
use crate::eval::{TuneProgress, Tuned, Tuning};
use crate::text::pluralize;
use crate::tui::actions::{Action, Context};
use crate::tui::keymap::Keymap;
use crate::tui::rich::paint::{
    ADDED, EMPHASIS, ERROR, GOOD, MUTED, PLAIN, REMOVED, STRONG, STRUCK, WARNING,
};
use crate::tui::rich::{Line, Span, line, section, span};
use crate::tui::widget::Pager;

const BAR_WIDTH: usize = 12;

pub struct TuningPage {
    /// The table whose place the page takes.
    scope: Scope,
    train: usize,
    held_out: usize,
    max_trials: usize,
    trials: usize,
    rounds: Vec<Round>,
    /// `None` while the tuning runs.
    tuned: Option<Tuned>,
    pager: Pager,
}

struct Round {
    number: usize,
    description: String,
    score: f64,
}

impl TuningPage {
    pub fn new(scope: Scope, tuning: &Tuning) -> Self {
        let (train, held_out) = tuning.query_counts();
        Self {
            scope,
            train,
            held_out,
            max_trials: tuning.max_trials(),
            trials: 0,
            rounds: Vec::new(),
            tuned: None,
            pager: Pager::default(),
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn is_running(&self) -> bool {
        self.tuned.is_none()
    }

    /// Returns the outcome, if it has a description that did better on the held-out queries.
    pub fn proposal(&self) -> Option<&Tuned> {
        self.tuned.as_ref().filter(|tuned| tuned.is_better())
    }

    pub fn pager(&self) -> &Pager {
        &self.pager
    }

    pub fn pager_mut(&mut self) -> &mut Pager {
        &mut self.pager
    }

    pub fn record(&mut self, progress: TuneProgress) {
        match progress {
            TuneProgress::TrialFinished => self.trials += 1,
            TuneProgress::Measured {
                round,
                description,
                train,
            } => self.rounds.push(Round {
                number: round,
                description,
                score: train,
            }),
        }
    }

    pub fn finish(&mut self, tuned: Tuned) {
        self.tuned = Some(tuned);
    }

    /// Brings the page's text up to date.
    pub fn render(&mut self, spinner: Span, keys: &Keymap) {
        let mut lines = match &self.tuned {
            Some(tuned) => self.outcome_lines(tuned, keys),
            None => {
                let progress = format!("  {} of up to {} trials", self.trials, self.max_trials);
                let title = span(" Tuning the description", STRONG);
                vec![Line::new([spinner, title, span(progress, MUTED)])]
            }
        };
        let note = format!("on the {} training queries", self.train);
        lines.extend(section("Rounds", &note));
        for round in &self.rounds {
            let label = match round.number {
                0 => "now".to_owned(),
                number => format!("round {number}"),
            };
            let mut spans = vec![span(format!("{label:<9}"), MUTED)];
            spans.extend(score(round.score));
            lines.push(Line::new(spans));
            lines.push(line(&round.description, MUTED | EMPHASIS).indented(9));
        }
        self.pager.blocks = vec![lines];
    }

    fn outcome_lines(&self, tuned: &Tuned, keys: &Keymap) -> Vec<Line> {
        let Tuned { before, after, .. } = tuned;
        let is_changed = before.description != after.description;
        let (headline, paint) = if tuned.is_better() {
            (
                "✓ A new description did better on the held-out queries",
                GOOD,
            )
        } else if is_changed {
            (
                "~ The best proposal did no better on the held-out queries",
                WARNING,
            )
        } else if before.train >= 1.0 {
            (
                "✓ The description passes every training query as it is",
                GOOD,
            )
        } else {
            ("~ No proposal did better than the description", WARNING)
        };
        let heading = format!(
            "{:9}{:<20}{} for training",
            "",
            format!("{} held out", self.held_out),
            self.train
        );
        let mut lines = vec![
            line(headline, paint | STRONG),
            Line::default(),
            line(heading, MUTED),
        ];
        let compared = [("before", before), ("after", after)];
        for (label, scores) in &compared[..1 + usize::from(is_changed)] {
            let mut spans = vec![span(format!("{label:<9}"), MUTED)];
            spans.extend(score(scores.held_out));
            spans.push(span("   ", PLAIN));
            spans.extend(score(scores.train));
            lines.push(Line::clipped(spans));
        }
        if is_changed {
            lines.push(Line::default());
            lines.extend(word_diff(&before.description, &after.description));
        }

        let choices: &[_] = if tuned.is_better() {
            &[(Action::Open, "accept it"), (Action::Cancel, "discard it")]
        } else {
            &[(Action::Cancel, "close")]
        };
        let mut spans = keys.hints(Context::Browsing, choices.iter().copied());
        let taken = format!("    {}, {}", pluralize(self.trials, "trial"), tuned.spend);
        spans.push(span(taken, MUTED));
        lines.extend([Line::default(), Line::new(spans)]);
        lines
    }
}

fn score(rate: f64) -> Vec<Span> {
    let mut spans = rate_bar(rate, BAR_WIDTH);
    spans.push(span(format!(" {:>4}", percent(rate)), STRONG));
    spans
}

/// Returns the old text and the new one, with the words that differ marked.
fn word_diff(old: &str, new: &str) -> [Line; 2] {
    let mut removed = Vec::new();
    let mut added = Vec::new();
    for change in TextDiff::from_words(old, new).iter_all_changes() {
        let word = change.value();
        match change.tag() {
            ChangeTag::Delete => removed.push(span(word, ERROR | STRUCK)),
            ChangeTag::Insert => added.push(span(word, GOOD | STRONG)),
            ChangeTag::Equal => {
                removed.push(span(word, PLAIN));
                added.push(span(word, PLAIN));
            }
        }
    }
    let removed = Line::new(removed).with_prefix(span("- ", ERROR));
    let added = Line::new(added).with_prefix(span("+ ", GOOD));
    [
        removed.with_background(REMOVED),
        added.with_background(ADDED),
    ]
}
