//! What a session has said and done, as entries made from its events. Only entries that changed are rendered again.

use std::collections::BTreeSet;

use super::entry::{Call, Entry, Look};
use crate::protocol::{
    Answer, CallId, Level, News, Record, RequestId, RequestKind, Status, subject,
};
use crate::text::one_line;
use crate::tui::rich::markdown::{self, Stream};
use crate::tui::rich::paint::*;
use crate::tui::rich::syntax::Colours;
use crate::tui::rich::{Line, Span, span};
use crate::tui::widget::Pager;

/// How much of a running command's output is kept. Its result has what the model gets.
const LIVE_OUTPUT_BYTES: usize = 8_000;

#[derive(Default)]
pub struct Transcript {
    /// A block for each entry.
    pub pager: Pager,
    entries: Vec<Entry>,
    stale: BTreeSet<usize>,
    /// The entries that are finished off the interface's thread: those with code to colour, and long ones.
    uncoloured: BTreeSet<usize>,
    /// The reply and the thinking that are arriving.
    reply: Option<(usize, Stream)>,
    thinking: Option<usize>,
    /// What was sent and has not reached the session yet. It stands after the last entry.
    queued: Vec<String>,
    /// Whether any message has reached it in this turn.
    was_told: bool,
    /// The requests that wait, each with its call and its kind.
    asked: Vec<(RequestId, Option<CallId>, RequestKind)>,
    is_child: bool,
    is_unfolded: bool,
}

/// An entry with all that decides how it looks, so that it can be rendered anywhere.
#[derive(Debug, Clone, PartialEq)]
pub struct Piece {
    at: usize,
    entry: Entry,
    look: Look,
}

impl Transcript {
    pub fn new(is_child: bool) -> Self {
        Self {
            pager: Pager::following(),
            is_child,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn answer(&self) -> Option<&str> {
        self.entries.iter().rev().find_map(|entry| {
            if let Entry::Reply(text) = entry {
                Some(text.as_str())
            } else {
                None
            }
        })
    }

    pub fn note(&mut self, text: String, paint: Paint) {
        self.push(Entry::Note(text, paint));
    }

    pub fn queue(&mut self, message: &str) {
        self.queued.push(message.to_owned());
    }

    pub fn forget_queued(&mut self) {
        self.queued.clear();
    }

    pub fn show_child(&mut self, call: &CallId, progress: Vec<Span>) {
        self.change_call(call, |call| call.child = Some(progress));
    }

    pub fn toggle_folds(&mut self) {
        self.is_unfolded ^= true;
        self.stale.extend(0..self.entries.len());
    }

    pub fn apply(&mut self, news: &News) {
        match news {
            News::Text(more) => _ = self.open_reply().map(|text| text.push_str(more)),
            News::Thinking(more) => _ = self.open_thinking().map(|text| text.push_str(more)),
            News::Output { call, text } => self.change_call(call, |Call { output, .. }| {
                output.push_str(text);
                output.drain(
                    ..output.ceil_char_boundary(output.len().saturating_sub(LIVE_OUTPUT_BYTES)),
                );
            }),
            News::Record(record) => self.take(record),
            News::Activity(_) => {}
        }
    }

    /// Renders what has changed.
    pub fn refresh(&mut self) {
        self.pager.blocks.pop();
        self.pager.blocks.resize_with(self.entries.len(), Vec::new);
        let waiting = |text: &String| {
            let gap = (!self.entries.is_empty()).then(Line::default);
            gap.into_iter().chain([Line::new([
                span(one_line(text, 300), MUTED),
                span("  not delivered yet", QUOTE),
            ])
            .after(span("› ", MUTED))])
        };
        self.pager
            .blocks
            .push(self.queued.iter().flat_map(waiting).collect());
        for at in std::mem::take(&mut self.stale) {
            let (look, entry) = (self.look(at), &self.entries[at]);
            let block = &mut self.pager.blocks[at];
            match (entry, self.reply.as_mut().filter(|(open, _)| *open == at)) {
                (Entry::Reply(text), Some((_, stream))) => {
                    if block.is_empty() {
                        block.extend(look.has_gap.then(Line::default));
                        *stream = Stream::after(block.len());
                    }
                    stream.update(text, look.has_gap.into(), block);
                }
                (Entry::Reply(text), None) if text.len() > markdown::LONGEST_BLOCK => {
                    _ = self.uncoloured.insert(at)
                }
                _ => {
                    *block = entry.lines(look, Colours::Without);
                    self.uncoloured.extend(entry.has_code().then_some(at));
                }
            }
        }
    }

    /// Lets go of its lines, which take many times the room of their text, until it is next refreshed.
    pub fn release(&mut self) {
        if !self.pager.blocks.is_empty() {
            self.pager.blocks = Vec::new();
            self.uncoloured.clear();
            self.stale.extend(0..self.entries.len());
        }
    }

    /// The latest entry that waits for its colours.
    pub fn take_uncoloured(&mut self) -> Option<Piece> {
        self.uncoloured.pop_last().map(|at| Piece {
            at,
            entry: self.entries[at].clone(),
            look: self.look(at),
        })
    }

    pub fn colour(&mut self, piece: &Piece, lines: Vec<Line>) {
        let is_current = self.entries[piece.at] == piece.entry && self.look(piece.at) == piece.look;
        if let Some(block) = self.pager.blocks.get_mut(piece.at).filter(|_| is_current) {
            *block = lines;
        }
    }

    fn look(&self, at: usize) -> Look {
        let follows_call =
            at > 0 && matches!(self.entries[at - 1..=at], [Entry::Call(_), Entry::Call(_)]);
        Look {
            has_gap: at > 0 && !follows_call,
            is_unfolded: self.is_unfolded,
            is_child: self.is_child,
        }
    }

    fn push(&mut self, entry: Entry) -> usize {
        self.entries.push(entry);
        self.stale.insert(self.entries.len() - 1);
        self.entries.len() - 1
    }

    fn text_mut(&mut self, at: usize) -> Option<&mut String> {
        self.stale.insert(at);
        if let Entry::Reply(text) | Entry::Thinking(text) = &mut self.entries[at] {
            Some(text)
        } else {
            None
        }
    }

    fn open_reply(&mut self) -> Option<&mut String> {
        let open = self
            .reply
            .take()
            .unwrap_or_else(|| (self.push(Entry::Reply(String::new())), Stream::default()));
        let at = self.reply.insert(open).0;
        self.text_mut(at)
    }

    fn open_thinking(&mut self) -> Option<&mut String> {
        let at = self
            .thinking
            .unwrap_or_else(|| self.push(Entry::Thinking(String::new())));
        self.thinking = Some(at);
        self.text_mut(at)
    }

    fn end_reply(&mut self) {
        self.stale.extend(self.reply.take().map(|(at, _)| at));
        self.thinking = None;
    }

    /// Some servers use the same id in every reply, so the latest is meant.
    fn change_call(&mut self, id: &CallId, change: impl FnOnce(&mut Call)) {
        let latest =
            self.entries
                .iter_mut()
                .enumerate()
                .rev()
                .find_map(|(at, entry)| match entry {
                    Entry::Call(call) if call.id == *id => Some((at, call)),
                    _ => None,
                });
        if let Some((at, call)) = latest {
            change(call);
            self.stale.insert(at);
        }
    }

    fn take(&mut self, record: &Record) {
        match record {
            Record::TurnStarted => self.was_told = false,
            Record::User {
                typed: Some(typed), ..
            } => {
                // They arrive in order, perhaps with a key in them blanked out.
                self.queued.drain(..self.queued.len().min(1));
                self.was_told = true;
                self.push(Entry::Message(typed.clone()));
            }
            Record::Assistant(said) => {
                if !said.thinking.is_empty()
                    && let Some(text) = self.open_thinking()
                {
                    text.clone_from(&said.thinking);
                }
                if (self.reply.is_some() || !said.text.trim().is_empty())
                    && let Some(text) = self.open_reply()
                {
                    text.clone_from(&said.text);
                }
                self.end_reply();
            }
            Record::ToolCall {
                call,
                tool,
                arguments,
                ..
            } => {
                let (id, tool, subject) = (call.clone(), tool.clone(), subject(tool, arguments));
                self.push(Entry::Call(Box::new(Call {
                    id,
                    tool,
                    subject,
                    arguments: arguments.clone(),
                    ..Call::default()
                })));
            }
            Record::ApprovalRequested(request) => {
                self.asked
                    .push((request.id, request.call.clone(), request.kind));
                if let Some(id) = &request.call {
                    self.change_call(id, |call| call.is_waiting = true);
                }
            }
            Record::ApprovalResolved { request, answer } => {
                match self.asked.extract_if(.., |(id, ..)| id == request).last() {
                    Some((_, Some(id), _)) => {
                        self.change_call(&id, |call| {
                            (call.is_waiting, call.answer) = (false, Some(answer.clone()))
                        });
                    }
                    Some((_, None, kind)) => {
                        let what = match kind {
                            RequestKind::Question => "The question",
                            RequestKind::Plan => "The plan",
                            RequestKind::Trust => "Trust",
                            RequestKind::Rights => "The change of rights",
                            RequestKind::Call | RequestKind::GuardedCall => "The call",
                        };
                        let fate = if *answer == Answer::Allow {
                            "approved".to_owned()
                        } else {
                            answer.to_string()
                        };
                        self.note(format!("{what} was {fate}"), MUTED);
                    }
                    None => {}
                }
            }
            Record::ToolResult(finished) => {
                self.change_call(&finished.call, |call| {
                    (call.finished, call.output) = (Some(finished.clone()), String::new())
                });
            }
            Record::Todo { items } => _ = self.push(Entry::Plan(items.clone())),
            Record::Notice {
                level: Level::Warning,
                text,
            } => self.note(format!("! {text}"), WARNING),
            Record::Notice { text, .. } => self.note(text.clone(), MUTED),
            Record::Compacted { .. } => self.note(
                "The history so far was replaced by a summary.".to_owned(),
                MUTED,
            ),
            Record::TurnEnded { status, error } => {
                self.end_reply();
                // The message itself was refused.
                if *status == Status::Failed && !self.was_told && !self.queued.is_empty() {
                    let refused = self.queued.remove(0);
                    self.push(Entry::Message(refused));
                }
                let cause = error
                    .as_ref()
                    .map(|error| format!(": {error}"))
                    .unwrap_or_default();
                match status {
                    Status::Completed => {}
                    Status::Cancelled => self.note("■ cancelled".to_owned(), WARNING),
                    _ => self.note(format!("✗ {status}{cause}"), ERROR),
                }
            }
            _ => {}
        }
    }
}

impl Piece {
    pub fn coloured(&self) -> Vec<Line> {
        self.entry.lines(self.look, Colours::With)
    }
}
