//! Records as lines of plain text, for `run`'s progress output and a result's `transcript`.

use crate::protocol::{Answer, Level, Record, Status, ToolCallOutcome, subject};
use crate::text::one_line;

/// Returns the line for a record, or `None` if a reader would not care about it.
pub fn transcript_line(record: &Record) -> Option<String> {
    let line = match record {
        Record::SessionStarted(identity) if identity.scripted => "(scripted model)".to_owned(),
        Record::User {
            typed: Some(typed), ..
        } => format!("> {typed}"),
        Record::Assistant(message) if !message.text.trim().is_empty() => {
            message.text.trim().to_owned()
        }
        Record::ToolCall {
            tool, arguments, ..
        } => {
            let subject = one_line(&subject(tool, arguments), 200);
            format!("{tool} {subject}").trim_end().to_owned()
        }
        Record::ApprovalResolved { answer, .. } => match answer {
            Answer::Nobody | Answer::Settled => return None,
            _ => answer.to_string(),
        },
        Record::ToolResult(outcome) => result_line(outcome),
        Record::Notice { level, text } => match level {
            Level::Warning => format!("warning: {text}"),
            Level::Info => text.clone(),
        },
        Record::TurnEnded { status, error } if *status != Status::Completed => match error {
            Some(error) => format!("{status}: {error}"),
            None => status.to_string(),
        },
        _ => return None,
    };
    Some(line)
}

fn result_line(outcome: &ToolCallOutcome) -> String {
    let result = &outcome.result;
    let mark = if result.is_error { '✗' } else { '✓' };
    let text = if result.summary.is_empty() {
        &result.output
    } else {
        &result.summary
    };
    format!("{} {mark} {}", outcome.tool, one_line(text, 300))
}
