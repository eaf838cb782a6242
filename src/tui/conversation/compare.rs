//! Two runs of one message, side by side.

use std::sync::Arc;
use std::time::Duration;

use super::Conversation;
use super::panel::between;
use crate::protocol::{ROOT, Record, SessionId, Status, subject};
use crate::session::Usage;
use crate::text::one_line;
use crate::tui::rich::paint::*;
use crate::tui::rich::syntax::Colours;
use crate::tui::rich::{Line, labelled, line, markdown, span};
use crate::tui::widget::Pager;

#[derive(Default)]
pub struct Comparison {
    pub pager: Pager,
    earlier: Outcome,
    is_complete: bool,
}

/// What came of one turn of a session and its descendants.
#[derive(Default)]
pub struct Outcome {
    model: String,
    status: Option<Status>,
    answer: String,
    /// Each with whether it failed or was refused.
    calls: Vec<(String, bool)>,
    usage: Usage,
    time: Duration,
}

impl Comparison {
    pub fn with(earlier: Outcome) -> Self {
        Self {
            pager: Pager::new(side_by_side(&earlier, &Outcome::default())),
            earlier,
            is_complete: false,
        }
    }
}

impl Conversation {
    /// Fills in the comparison after the first turn, and says whether that was now.
    pub(super) fn compare(&mut self) -> bool {
        let Some(mut comparison) = self.comparison.take_if(|each| !each.is_complete) else {
            return false;
        };
        comparison.pager = Pager::new(side_by_side(&comparison.earlier, &self.outcome(ROOT, 0)));
        self.comparison = Some(Comparison {
            is_complete: true,
            ..comparison
        });
        true
    }

    /// Of the turn that goes on from the event at `start`.
    pub(super) fn outcome(&self, session: SessionId, start: usize) -> Outcome {
        let identity = self.panels.get(&session).map(|panel| &panel.identity);
        let model = identity.and_then(|own| {
            if own.scripted {
                Some("scripted".to_owned())
            } else {
                own.model.clone()
            }
        });
        let (mut outcome, mut open) = (
            Outcome {
                model: model.unwrap_or_default(),
                ..Outcome::default()
            },
            Vec::new(),
        );
        let events = &self.events[start..];
        for event in events
            .iter()
            .filter(|event| self.lineage(event.session).contains(&session))
        {
            match event.record() {
                Some(Record::Assistant(said))
                    if event.session == session && !said.text.trim().is_empty() =>
                {
                    outcome.answer.clone_from(&said.text);
                }
                Some(Record::ToolCall {
                    call,
                    tool,
                    arguments,
                    ..
                }) => {
                    let child = self
                        .panels
                        .get(&event.session)
                        .filter(|_| event.session != session);
                    let by = child
                        .map(|panel| format!("{}: ", panel.identity.agent))
                        .unwrap_or_default();
                    open.push((event.session, call));
                    outcome.calls.push((
                        format!("{by}{tool} {}", one_line(&subject(tool, arguments), 160)),
                        false,
                    ));
                }
                Some(Record::ToolResult(finished)) => {
                    if let Some(at) = open
                        .iter()
                        .rposition(|each| *each == (event.session, &finished.call))
                    {
                        outcome.calls[at].1 = finished.result.is_error;
                    }
                }
                Some(Record::Usage { tokens, cost }) => {
                    outcome.usage.add(Usage::of(*tokens, *cost))
                }
                Some(Record::TurnEnded { status, .. }) if event.session == session => {
                    (outcome.status, outcome.time) =
                        (Some(*status), between(events[0].at, event.at));
                    break;
                }
                _ => {}
            }
        }
        outcome
    }
}

fn side_by_side(earlier: &Outcome, now: &Outcome) -> Vec<Line> {
    let halves: Arc<[usize]> = [usize::MAX / 4; 2].into();
    let row = |cell: &dyn Fn(&Outcome, &Outcome) -> Vec<Line>| {
        Line::cells(vec![cell(earlier, now), cell(now, earlier)], halves.clone())
    };
    let heading = |title: &'static str| {
        row(&move |_, _| vec![Line::default(), Line::rule(vec![span(title, STRONG)])])
    };
    let facts = |own: &Outcome, _: &Outcome| {
        let Some(status) = own.status else {
            return vec![line("has not ended", MUTED)];
        };
        let cost = own
            .usage
            .cost
            .map_or("not known".to_owned(), |cost| format!("${cost:.4}"));
        vec![
            labelled(
                "status",
                [span(
                    status.name(),
                    if status == Status::Completed {
                        GOOD
                    } else {
                        ERROR
                    },
                )],
            ),
            labelled("model", [span(&own.model, PLAIN)]),
            labelled(
                "tokens",
                [span(
                    format!(
                        "{} in, {} out",
                        own.usage.input_tokens, own.usage.output_tokens
                    ),
                    PLAIN,
                )],
            ),
            labelled("cost", [span(cost, PLAIN)]),
            labelled(
                "time",
                [span(format!("{:.1} s", own.time.as_secs_f64()), PLAIN)],
            ),
        ]
    };
    let calls = |own: &Outcome, other: &Outcome| {
        let call = |call: &(String, bool)| {
            let note = match other.calls.iter().any(|(same, _)| *same == call.0) {
                _ if other.status.is_none() || other.calls.contains(call) => "",
                true if call.1 => "  failed or denied here",
                true => "  ran here",
                false => "  only here",
            };
            let mark = if call.1 {
                span("✗ ", ERROR)
            } else {
                span("✓ ", GOOD)
            };
            Line::new([span(&call.0, PLAIN), span(note, WARNING)]).after(mark)
        };
        own.calls
            .iter()
            .map(call)
            .chain(own.calls.is_empty().then(|| line("none", MUTED)))
            .collect()
    };
    vec![
        Line::cells(
            vec![vec![line("Before", HEADING)], vec![line("Now", HEADING)]],
            halves.clone(),
        ),
        row(&facts),
        heading("Answer "),
        row(&|own, _| markdown::render(&own.answer, Colours::Without)),
        heading("Calls "),
        row(&calls),
    ]
}
