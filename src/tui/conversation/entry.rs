//! The entries of a transcript, and how each looks.

use std::path::Path;

use crate::protocol::{Answer, Finished, Todo, TodoStatus};
use crate::text::{count, one_line};
use crate::tui::rich::paint::*;
use crate::tui::rich::syntax::{Colours, language_of};
use crate::tui::rich::{Line, Span, diff, line, lines, markdown, span};

/// How many lines of a diff, and of a command's output, show while folded.
const FOLDED_DIFF: usize = 12;
const FOLDED_OUTPUT: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Message(String),
    Reply(String),
    Thinking(String),
    Call(Box<Call>),
    Plan(Vec<Todo>),
    Note(String, Paint),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    pub id: crate::protocol::CallId,
    pub tool: String,
    pub subject: String,
    pub arguments: serde_json::Value,
    pub output: String,
    pub is_waiting: bool,
    pub answer: Option<Answer>,
    pub child: Option<Vec<Span>>,
    pub finished: Option<Finished>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Look {
    pub has_gap: bool,
    pub is_unfolded: bool,
    pub is_child: bool,
}

/// The first `most` lines, and a word on the rest.
fn folded(mut all: Vec<Line>, most: usize, look: Look) -> Vec<Line> {
    if !look.is_unfolded && all.len() > most + 1 {
        let rest = all.drain(most..).count();
        all.push(line(format!("… {}", count(rest, "more line")), MUTED));
    }
    all
}

impl Entry {
    pub fn has_code(&self) -> bool {
        match self {
            Self::Reply(text) => text.contains("```") || text.contains("~~~"),
            Self::Call(call) => call
                .finished
                .as_ref()
                .is_some_and(|finished| finished.diff.is_some()),
            _ => false,
        }
    }

    pub fn lines(&self, look: Look, colours: Colours) -> Vec<Line> {
        let mut out = Vec::from_iter(look.has_gap.then(Line::default));
        match self {
            Self::Message(text) => {
                let (paint, most) = if look.is_child {
                    (MUTED, 3)
                } else {
                    (PERSON, 30)
                };
                let lead = |at| span(if at == 0 { "› " } else { "  " }, paint);
                out.extend(
                    folded(lines(text, paint), most, look)
                        .into_iter()
                        .enumerate()
                        .map(|(at, line)| line.after(lead(at))),
                );
            }
            Self::Reply(text) => markdown::append(text, colours, &mut out),
            Self::Thinking(text) if look.is_unfolded => {
                out.extend(lines(text, QUOTE).into_iter().map(Line::barred))
            }
            Self::Thinking(text) => out.push(line(
                format!(
                    "▸ thinking, {}",
                    count(text.split_whitespace().count(), "word")
                ),
                QUOTE,
            )),
            Self::Call(call) => out.extend(call.lines(look, colours)),
            Self::Plan(items) => out.extend(items.iter().map(|item| match item.status {
                TodoStatus::Completed => line(item.line(), MUTED),
                TodoStatus::InProgress => line(item.line(), STRONG),
                TodoStatus::Pending => line(item.line(), PLAIN),
            })),
            Self::Note(text, paint) => out.extend(lines(text, *paint)),
        }
        out
    }
}

impl Call {
    fn lines(&self, look: Look, colours: Colours) -> Vec<Line> {
        let result = self.finished.as_ref().map(|finished| &finished.result);
        let mark = match result {
            Some(result) if result.is_error => span("✗ ", ERROR),
            Some(_) => span("✓ ", GOOD),
            None if self.is_waiting => span("◆ ", WAITING),
            None => span("◦ ", MUTED),
        };
        let mut head = vec![
            span(&self.tool, FUNCTION),
            span(format!(" {}  ", one_line(&self.subject, 240)), PLAIN),
        ];
        match (&self.child, result) {
            (Some(progress), _) => {
                let job = self.arguments["instruction"]
                    .as_str()
                    .map(|job| span(format!("  {}", one_line(job, 200)), QUOTE));
                head.extend(progress.iter().cloned().chain(job));
            }
            (_, Some(result)) => head.push(span(one_line(&result.summary, 120), MUTED)),
            _ if self.is_waiting => head.push(span("needs you", WAITING)),
            _ => {}
        }
        let mut body = Vec::new();
        if look.is_unfolded {
            body.extend(lines(&self.arguments.to_string(), QUOTE));
        }
        body.extend(self.answer.iter().map(|answer| {
            line(
                answer.to_string(),
                if answer.allows() { MUTED } else { WARNING },
            )
        }));
        let output = |text: &str, paint| {
            lines(text, paint)
                .into_iter()
                .map(Line::barred)
                .collect::<Vec<_>>()
        };
        match &self.finished {
            Some(Finished {
                diff: Some(hunks),
                result,
                ..
            }) if !result.is_error => {
                body.extend(folded(
                    diff::render(hunks, language_of(Path::new(&self.subject)), colours),
                    FOLDED_DIFF,
                    look,
                ));
            }
            Some(Finished {
                denial: Some(_), ..
            }) if self.answer.is_some() && !look.is_unfolded => {}
            Some(Finished {
                denial: Some(reason),
                ..
            }) => body.extend(lines(reason, WARNING)),
            Some(Finished { result, .. })
                if look.is_unfolded
                    || (self.child.is_none() && (result.is_error || self.is_command())) =>
            {
                body.extend(folded(output(&result.output, MUTED), FOLDED_OUTPUT, look));
            }
            Some(_) => {}
            None => {
                let mut latest = output(&self.output, MUTED);
                latest.drain(
                    ..latest.len().saturating_sub(if look.is_unfolded {
                        usize::MAX
                    } else {
                        FOLDED_OUTPUT
                    }),
                );
                body.extend(latest);
            }
        }
        let head = if self.child.is_some() {
            Line::clipped(head)
        } else {
            Line::new(head)
        };
        [head.after(mark)]
            .into_iter()
            .chain(body.into_iter().map(|line| line.indented(2)))
            .collect()
    }

    /// Or any other tool that does not sum up its result.
    fn is_command(&self) -> bool {
        self.tool == crate::definition::Builtin::Bash.name()
            || self
                .finished
                .as_ref()
                .is_some_and(|done| done.result.summary.is_empty())
    }
}
