//! Renders Markdown that is still arriving, such as a model's reply.
//!
//! Rendering the whole reply for every frame would get slower as the reply grows. [`Stream`]
//! remembers how much of the text is final, and renders only the rest again.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::renderer::{EXTENSIONS, append, render};
use crate::tui::rich::line::Line;
use crate::tui::rich::syntax::Highlighting;

/// While a block of more bytes than this streams, it is rendered in parts, so that the cost of a
/// frame stays bounded. A list or a table may show a seam until the reply is rendered whole.
pub const MAX_BLOCK_LENGTH: usize = 8_000;

/// Tracks the part of a growing text whose lines will not change any more.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stream {
    /// The length of the final part of the text.
    final_bytes: usize,
    /// The number of output lines that are final.
    final_lines: usize,
    /// Set if the final part ends inside a block. It is the text that reopens that block: the
    /// opening fence of a code block, and empty for any other block.
    reopening: Option<String>,
}

impl Stream {
    /// Makes a stream whose output starts after `offset` lines that belong to something else.
    pub fn with_offset(offset: usize) -> Self {
        Self {
            final_bytes: 0,
            final_lines: offset,
            reopening: None,
        }
    }

    /// Brings `lines` up to date with `text`, which must only have grown since the last call. The
    /// first `offset` lines are left alone.
    pub fn update(&mut self, text: &str, offset: usize, lines: &mut Vec<Line>) {
        // A link definition changes the text both before and after it, so nothing is final.
        let may_define_link = text.len() <= MAX_BLOCK_LENGTH && text.contains("]:");
        if may_define_link {
            *self = Self::with_offset(offset);
        }
        lines.truncate(self.final_lines);

        let reopening = self.reopening.clone().unwrap_or_default();
        let pending = [&reopening, &text[self.final_bytes..]].concat();
        let block_start = if may_define_link {
            0
        } else {
            last_block_start(&pending)
        };
        let complete_length = complete_lines(&pending).len();
        let is_block_too_long = complete_length > block_start + MAX_BLOCK_LENGTH;
        let (finished, unfinished) = if is_block_too_long {
            pending.split_at(complete_length)
        } else {
            pending.split_at(block_start)
        };
        if finished.len() <= reopening.len() {
            self.render_part(&pending, lines);
            return;
        }

        self.render_part(finished, lines);
        self.final_bytes += finished.len() - reopening.len();
        self.final_lines = lines.len();
        self.reopening = if is_block_too_long {
            reopening_of(finished).map(str::to_owned)
        } else {
            None
        };
        let reopening = self.reopening.as_deref().unwrap_or_default();
        self.render_part(&[reopening, unfinished].concat(), lines);
    }

    /// Renders the text that follows the final part. If it continues a block, no blank line is
    /// put before it.
    fn render_part(&self, text: &str, lines: &mut Vec<Line>) {
        let continues_block = self.reopening.is_some() && !text.starts_with('\n');
        if continues_block {
            lines.extend(render(text, Highlighting::Off));
        } else {
            append(text, Highlighting::Off, lines);
        }
    }
}

/// Returns `text` up to and including its last line break.
fn complete_lines(text: &str) -> &str {
    match text.rfind('\n') {
        Some(end) => &text[..=end],
        None => "",
    }
}

/// Returns the text that reopens the block in which `text` ends: the opening fence of a code
/// block, or "" for any other block. Returns `None` if a further line would not be in that block.
fn reopening_of(text: &str) -> Option<&str> {
    let extended = format!("{text}more");
    let (event, range) = Parser::new(&extended)
        .into_offset_iter()
        .find(|(_, range)| range.start < text.len() && range.end > text.len())?;
    match event {
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
            text[range.start..].split_inclusive('\n').next()
        }
        _ => Some(""),
    }
}

/// Returns the offset of the last top-level block that follows a blank line and whose first line
/// is complete, or else 0. No later text can join that block to the ones before it.
fn last_block_start(text: &str) -> usize {
    let text = complete_lines(text);
    if !text.contains("\n\n") {
        return 0;
    }
    let mut depth = 0;
    let mut block_start = 0;
    for (event, range) in Parser::new_ext(text, EXTENSIONS).into_offset_iter() {
        if depth == 0 && text[..range.start].ends_with("\n\n") {
            block_start = range.start;
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    block_start
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn very_long_blocks_become_final_as_they_stream() {
        let line = "a line of it\n";
        let block = line.repeat(2_000);
        let text = format!("{block}\n```py\n{block}x[0]: **1**\n```\nThe end.");
        let mut stream = Stream::default();
        let mut lines = Vec::new();

        for end in (0..text.len()).step_by(997).chain([text.len()]) {
            stream.update(&text[..end], 0, &mut lines);
            assert!(end - stream.final_bytes <= MAX_BLOCK_LENGTH + line.len());
        }

        assert_eq!(lines, render(&text, Highlighting::Off));
    }

    /// The pieces from which random Markdown is put together.
    const PIECES: &[&str] = &[
        "word",
        " ",
        "\n",
        "\n\n",
        "\n\n",
        "\r\n",
        "# ",
        "- ",
        "1. ",
        "2",
        "> ",
        "```",
        "~~~",
        "    ",
        "**",
        "`",
        "---",
        "===",
        "| a | b |\n",
        "|---|---|\n",
        "<x>",
        "<!--",
        "-->",
        "[a]",
        "[a]: b\n",
        "日",
    ];

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(9),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn streamed_text_always_looks_as_if_rendered_at_once(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40),
            step in 1..6_usize,
        ) {
            let text = pieces.concat();
            let mut stream = Stream::default();
            let mut lines = Vec::new();
            let boundaries = text.char_indices().map(|(offset, _)| offset);
            for end in boundaries.step_by(step).chain([text.len()]) {
                stream.update(&text[..end], 0, &mut lines);
                prop_assert_eq!(&lines, &render(&text[..end], Highlighting::Off));
            }
        }
    }
}
