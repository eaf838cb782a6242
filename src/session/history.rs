//! A session's history, which is derived from its records alone. So a journal gives back exactly what was sent.

use crate::protocol::{Record, subject};
use crate::provider::{Item, ToolCall};
use crate::text::{abridge, tokens};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    pub items: Vec<Item>,
    /// The provider's last count of the whole request, and how many items it covered.
    counted: Option<(u64, usize)>,
}

impl History {
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::User { text, .. } => self.items.push(Item::User(text.clone())),
            Record::Assistant(said) if !said.text.trim().is_empty() || !said.calls.is_empty() => {
                self.items.push(Item::Assistant(said.clone()))
            }
            Record::Usage { tokens, .. } if tokens.input > 0 => {
                self.counted = Some((tokens.input + tokens.output, self.items.len()))
            }
            Record::Compacted { summary } => {
                *self = Self {
                    items: vec![Item::User(summary.clone())],
                    counted: None,
                }
            }
            Record::ToolResult(finished) => {
                let Some((at, calls)) = self.last_calls() else {
                    return;
                };
                let Some(index) = calls.iter().position(|call| call.id == finished.call) else {
                    return;
                };
                // Results keep the order of the calls, whichever ends first.
                let is_result_of = |place: usize, earlier: &ToolCall| matches!(self.items.get(place), Some(Item::Result { call, .. }) if *call == earlier.id);
                let place = calls[..index].iter().fold(at + 1, |place, earlier| {
                    place + usize::from(is_result_of(place, earlier))
                });
                let text = std::iter::once(finished.result.for_model())
                    .chain(finished.addition.clone())
                    .collect::<Vec<_>>()
                    .join("\n\n");
                self.items.insert(
                    place,
                    Item::Result {
                        call: finished.call.clone(),
                        text,
                        is_error: finished.result.is_error,
                    },
                );
            }
            _ => {}
        }
    }

    /// The calls of the last reply that have no result.
    pub fn open_calls(&self) -> Vec<ToolCall> {
        let Some((at, calls)) = self.last_calls() else {
            return Vec::new();
        };
        let is_answered = |id: &str| {
            self.items[at..]
                .iter()
                .any(|item| matches!(item, Item::Result { call, .. } if call == id))
        };
        calls
            .iter()
            .filter(|call| !is_answered(&call.id))
            .cloned()
            .collect()
    }

    /// The last thing that the model said.
    pub fn answer(&self) -> Option<&str> {
        self.items.iter().rev().find_map(|item| {
            if let Item::Assistant(said) = item {
                Some(said.text.as_str()).filter(|text| !text.is_empty())
            } else {
                None
            }
        })
    }

    /// The size of the next request, where prompt and tools take `opening` tokens.
    pub fn tokens(&self, opening: u64) -> u64 {
        let (known, covered) = self.counted.unwrap_or((opening, 0));
        let size = |item: &Item| match item {
            Item::User(text) | Item::Result { text, .. } => tokens(text),
            Item::Assistant(said) => {
                tokens(&said.text)
                    + said
                        .calls
                        .iter()
                        .map(|call| tokens(&call.arguments))
                        .sum::<usize>()
            }
        };
        known + self.items.iter().skip(covered).map(size).sum::<usize>() as u64
    }

    /// As plain text, for a summary or another agent. Each result is cut to `result_bytes`.
    pub fn transcript(&self, result_bytes: usize) -> String {
        let lines = self.items.iter().flat_map(|item| match item {
            Item::User(text) => vec![format!("User: {text}")],
            Item::Result { text, .. } => vec![format!("Result: {}", abridge(text, result_bytes))],
            Item::Assistant(said) => {
                let calls = said.calls.iter().map(|call| {
                    // The to-do list has no subject, and is what a summary most needs.
                    let subject = Some(subject(&call.name, &call.parsed().unwrap_or_default()))
                        .filter(|subject| !subject.is_empty());
                    format!(
                        "Call: {} {}",
                        call.name,
                        abridge(subject.as_ref().unwrap_or(&call.arguments), 1_000)
                    )
                });
                (!said.text.is_empty())
                    .then(|| format!("Agent: {}", said.text))
                    .into_iter()
                    .chain(calls)
                    .collect()
            }
        });
        lines.collect::<Vec<_>>().join("\n\n")
    }

    fn last_calls(&self) -> Option<(usize, &[ToolCall])> {
        self.items.iter().enumerate().rev().find_map(|(at, item)| {
            if let Item::Assistant(said) = item {
                Some((at, &said.calls[..]))
            } else {
                None
            }
        })
    }
}
