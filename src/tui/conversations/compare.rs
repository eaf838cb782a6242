//! The Compare tab: two runs of the same message, side by side.

use std::sync::Arc;
use std::time::Duration;

use super::panel::time_between;
use super::sessions::Sessions;
use crate::protocol::{ROOT, Record, SessionId, Status, subject};
use crate::run::Usage;
use crate::text::one_line;
use crate::tui::rich::paint::{ERROR, GOOD, HEADING, MUTED, PLAIN, STRONG, WARNING};
use crate::tui::rich::syntax::Highlighting;
use crate::tui::rich::{Line, labelled, line, markdown, span};
use crate::tui::widget::Pager;

/// Compares an earlier turn with the first turn of the run that repeats it.
pub struct Comparison {
    pager: Pager,
    before: TurnSummary,
    /// Whether the new turn has ended, and is shown.
    is_complete: bool,
}

/// What came of one turn of a session and its descendants.
#[derive(Default)]
pub struct TurnSummary {
    model: String,
    /// `None` if the turn has not ended.
    status: Option<Status>,
    answer: String,
    calls: Vec<CallSummary>,
    usage: Usage,
    duration: Duration,
}

#[derive(PartialEq)]
struct CallSummary {
    /// The tool and its main argument, after the agent's name if a descendant made the call.
    description: String,
    /// Whether the call failed or was denied.
    is_error: bool,
}

impl Comparison {
    pub fn new(before: TurnSummary) -> Self {
        Self {
            pager: Pager::new(side_by_side(&before, &TurnSummary::default())),
            before,
            is_complete: false,
        }
    }

    pub fn pager(&self) -> &Pager {
        &self.pager
    }

    pub fn pager_mut(&mut self) -> &mut Pager {
        &mut self.pager
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Fills in the right side from the new run's first turn.
    pub fn complete(&mut self, sessions: &Sessions) {
        let after = TurnSummary::of(sessions, ROOT, 0);
        self.pager = Pager::new(side_by_side(&self.before, &after));
        self.is_complete = true;
    }
}

impl TurnSummary {
    /// Summarizes a session's turn, from the event at index `start` on.
    pub fn of(sessions: &Sessions, session: SessionId, start: usize) -> Self {
        let mut summary = Self {
            model: model_name(sessions, session).unwrap_or_default(),
            ..Self::default()
        };
        // The session and id of each entry of `summary.calls`.
        let mut call_ids = Vec::new();
        for event in sessions.subtree_events(session, start) {
            let is_own = event.session == session;
            match event.record() {
                Some(Record::Assistant(message)) if is_own && !message.text.trim().is_empty() => {
                    summary.answer.clone_from(&message.text);
                }
                Some(Record::ToolCall {
                    call,
                    tool,
                    arguments,
                    ..
                }) => {
                    let caller = match sessions.get(event.session) {
                        Some(panel) if !is_own => format!("{}: ", panel.identity().agent),
                        _ => String::new(),
                    };
                    let subject = one_line(&subject(tool, arguments), 160);
                    call_ids.push((event.session, call));
                    summary.calls.push(CallSummary {
                        description: format!("{caller}{tool} {subject}"),
                        is_error: false,
                    });
                }
                Some(Record::ToolResult(outcome)) => {
                    let wanted = (event.session, &outcome.call);
                    if let Some(index) = call_ids.iter().rposition(|id| *id == wanted) {
                        summary.calls[index].is_error = outcome.result.is_error;
                    }
                }
                Some(Record::Usage { tokens, cost }) => {
                    summary.usage.add(Usage::of(*tokens, *cost));
                }
                Some(Record::TurnEnded { status, .. }) if is_own => {
                    summary.status = Some(*status);
                    summary.duration = time_between(sessions.events()[start].at, event.at);
                    break;
                }
                _ => {}
            }
        }
        summary
    }

    fn render_figures(&self) -> Vec<Line> {
        let Some(status) = self.status else {
            return vec![line("has not ended", MUTED)];
        };
        let status_paint = match status {
            Status::Completed => GOOD,
            _ => ERROR,
        };
        let usage = &self.usage;
        let tokens = format!("{} in, {} out", usage.input_tokens, usage.output_tokens);
        let cost = match usage.cost {
            Some(cost) => format!("${cost:.4}"),
            None => "not known".to_owned(),
        };
        let time = format!("{:.1} s", self.duration.as_secs_f64());
        vec![
            labelled("status", [span(status.name(), status_paint)]),
            labelled("model", [span(&self.model, PLAIN)]),
            labelled("tokens", [span(tokens, PLAIN)]),
            labelled("cost", [span(cost, PLAIN)]),
            labelled("time", [span(time, PLAIN)]),
        ]
    }

    fn render_answer(&self) -> Vec<Line> {
        markdown::render(&self.answer, Highlighting::Off)
    }

    /// Lists the calls, with a note on each one that went differently in the `other` turn.
    fn render_calls(&self, other: &Self) -> Vec<Line> {
        if self.calls.is_empty() {
            return vec![line("none", MUTED)];
        }
        let mut lines = Vec::new();
        for call in &self.calls {
            let mark = if call.is_error {
                span("✗ ", ERROR)
            } else {
                span("✓ ", GOOD)
            };
            let note = span(call.difference_from(other), WARNING);
            lines.push(Line::new([span(&call.description, PLAIN), note]).with_prefix(mark));
        }
        lines
    }
}

impl CallSummary {
    fn difference_from(&self, other: &TurnSummary) -> &'static str {
        let is_same_call = |call: &Self| call.description == self.description;
        if other.status.is_none() || other.calls.contains(self) {
            ""
        } else if !other.calls.iter().any(is_same_call) {
            "  only here"
        } else if self.is_error {
            "  failed or denied here"
        } else {
            "  ran here"
        }
    }
}

fn model_name(sessions: &Sessions, session: SessionId) -> Option<String> {
    let identity = sessions.get(session)?.identity();
    if identity.scripted {
        return Some("scripted".to_owned());
    }
    identity.model.clone()
}

fn side_by_side(before: &TurnSummary, after: &TurnSummary) -> Vec<Line> {
    // Two columns that both ask for more than any screen has get half of the width each.
    let widths: Arc<[usize]> = [usize::MAX / 4; 2].into();
    let row = |left, right| Line::cells(vec![left, right], widths.clone());
    let heading = |title| vec![Line::default(), Line::rule(vec![span(title, STRONG)])];
    vec![
        row(vec![line("Before", HEADING)], vec![line("Now", HEADING)]),
        row(before.render_figures(), after.render_figures()),
        row(heading("Answer "), heading("Answer ")),
        row(before.render_answer(), after.render_answer()),
        row(heading("Calls "), heading("Calls ")),
        row(before.render_calls(after), after.render_calls(before)),
    ]
}
