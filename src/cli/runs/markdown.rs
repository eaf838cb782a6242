//! Writes a stored run as a Markdown document, for `greenroom runs export`.

use crate::protocol::{Event, Record, subject};
use crate::run::{Summary, transcript_line};
use crate::store::journal::StoredRun;

/// Returns a heading, and then a paragraph for each message, call and result.
pub fn render(stored: &StoredRun) -> String {
    let header = &stored.header;
    let summary = Summary::of(&stored.events);
    let parts: Vec<_> = stored
        .events
        .iter()
        .filter_map(|event| event_as_markdown(event, summary.agent(event.session)))
        .collect();
    format!(
        "# {}: {}\n\nRun {}, {:.0}\n\n{}\n",
        header.agent,
        header.goal,
        header.run_id,
        header.start_time,
        parts.join("\n\n")
    )
}

fn event_as_markdown(event: &Event, agent: &str) -> Option<String> {
    Some(match event.record()? {
        Record::User {
            typed: Some(typed), ..
        } => format!("**To {agent}:**\n\n> {}", typed.replace('\n', "\n> ")),
        Record::Assistant(message) if !message.text.trim().is_empty() => {
            format!("**{agent}:**\n\n{}", message.text.trim())
        }
        Record::ToolCall {
            tool, arguments, ..
        } => format!(
            "{agent} calls {tool}:\n\n{}",
            code_block(&subject(tool, arguments))
        ),
        Record::ToolResult(outcome) => match &outcome.diff {
            Some(diff) => code_block(diff),
            None => code_block(&outcome.result.text_for_model()),
        },
        other => format!("*{agent}: {}*", transcript_line(other)?),
    })
}

/// Puts text in a fence that is longer than any run of backticks in it.
fn code_block(text: &str) -> String {
    let backticks = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(backticks.unwrap_or(0).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
