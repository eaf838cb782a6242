//! Finds a Markdown file's frontmatter.
//!
//! Other tools want it on the first line. Here, missing it would give an agent every tool, so it
//! is also found below pasted text, and restrictions that still end up in the body are reported.

use super::section::key_of;
use crate::definition::{Code, Diagnostic, Located, Origin};
use crate::dialect::keys::{is_restricting_key, key_class};
use crate::text::count_newlines;

/// With more lines of text than this above it, a block is more likely part of the prompt.
const MAX_PREAMBLE_LINES: usize = 10;

/// A file that was cut at its fences, the lines of `---`.
#[derive(Debug, Default)]
pub struct Split<'t> {
    /// The text between the fences, if there is an opening one.
    pub head: Option<&'t str>,
    /// The number of the frontmatter's first line.
    pub head_line: u32,
    /// Whether there is a closing fence. Without one, all the rest of the file is frontmatter.
    pub closed: bool,
    /// The text above the frontmatter, unless that is only blank lines and HTML comments.
    pub preamble: &'t str,
    pub body: &'t str,
    /// The number of the body's first line.
    pub body_line: u32,
}

/// Cuts a file into frontmatter and body.
pub fn split(text: &str) -> Split<'_> {
    let text = text.trim_start_matches('\u{feff}');
    let line_of = |rest: &str| count_newlines(&text[..text.len() - rest.len()]) + 1;
    let Some((preamble, after_fence)) = split_at_opening_fence(skip_comments(text)) else {
        return Split {
            body: text,
            body_line: 1,
            ..Split::default()
        };
    };
    let head_line = line_of(after_fence);
    let mut parts = Split {
        head: Some(after_fence),
        head_line,
        closed: false,
        preamble,
        body: "",
        body_line: head_line,
    };
    if let Some((frontmatter, body)) = split_at_fence(after_fence) {
        parts.head = Some(frontmatter);
        parts.closed = true;
        parts.body = body;
        parts.body_line = line_of(body);
    }
    parts
}

impl Split<'_> {
    /// Takes a file without a closing fence for frontmatter alone, as a YAML file is.
    pub(super) fn into_all_frontmatter(self) -> Self {
        Self {
            head: self.head.or(Some(self.body)),
            head_line: self.head_line.max(1),
            closed: true,
            body_line: 1,
            ..Self::default()
        }
    }

    /// Returns the body of the file at `origin`, trimmed and with LF line endings.
    pub(super) fn trimmed_body(&self, origin: &Origin) -> Located<String> {
        let body = self.body.trim_start();
        let skipped = &self.body[..self.body.len() - body.len()];
        let line = self.body_line + count_newlines(skipped);
        let mut body = body.trim_end().to_owned();
        // Looking for one character is much quicker than a replacement that finds nothing.
        if memchr::memchr(b'\r', body.as_bytes()).is_some() {
            body = body.replace("\r\n", "\n");
        }
        origin.at_line(line).locate(body)
    }

    /// Returns what is wrong with the position of the frontmatter.
    pub(super) fn diagnostics(&self, origin: &Origin) -> Vec<Diagnostic> {
        let hint = "start the file with `---`, and keep all keys in that one block";
        let mut diagnostics = Vec::new();
        if !self.preamble.is_empty() {
            let message = "there is text above the frontmatter, so other tools miss it";
            diagnostics.push(Diagnostic::new(Code::HostRefuses, origin, message, hint));
        }
        let has_marker = |text: &str, marker| text.lines().any(|line| line.starts_with(marker));
        if has_marker(self.preamble, "<<<<<<<") && has_marker(self.body, "=======") {
            let message = "the frontmatter is one side of a merge conflict";
            let hint = "resolve the conflict";
            diagnostics.push(Diagnostic::new(Code::Restriction, origin, message, hint));
        } else if self.preamble.lines().any(is_prose) {
            let message = "the text above the frontmatter is ignored";
            diagnostics.push(Diagnostic::new(Code::Misplaced, origin, message, hint));
        }
        if let Some((offset, key)) = self.restriction_in_body() {
            let line = origin.at_line(self.body_line + offset as u32);
            let message = format!("`{key}` is outside the frontmatter, so it restricts nothing");
            diagnostics.push(Diagnostic::new(Code::Misplaced, &line, message, hint));
        }
        diagnostics
    }

    /// Returns a restricting key that was probably meant as frontmatter, with its offset in lines.
    fn restriction_in_body(&self) -> Option<(usize, &str)> {
        let mut candidates = self.body;
        if self.head.is_some() {
            // Only a second block right below the first counts.
            let mut lines = self.body.lines();
            let first = lines.find(|line| !line.trim().is_empty() && !is_fence(line))?;
            known_key(first)?;
            let start = self.body.find(first)?;
            let (block, _) = split_at_fence(&self.body[start..])?;
            candidates = &self.body[..start + block.len()];
        }
        let is_name_or_description =
            |line: &str| matches!(known_key(line), Some("name" | "description"));
        let looks_like_frontmatter = self.head.is_some()
            || candidates.lines().any(is_name_or_description)
            || candidates
                .lines()
                .take(MAX_PREAMBLE_LINES)
                .any(|line| line.contains("---"));
        if !looks_like_frontmatter {
            return None;
        }
        let mut lines = candidates.lines().enumerate();
        lines.find_map(|(offset, line)| Some((offset, restricting_key(line)?)))
    }
}

/// Skips the blank lines and HTML comments at the start of a file.
fn skip_comments(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some(comment) = rest.strip_prefix("<!--")
        && let Some((_, after)) = comment.split_once("-->")
    {
        rest = after.trim_start();
    }
    rest
}

/// Returns the text above the opening fence, and the text below it.
fn split_at_opening_fence(text: &str) -> Option<(&str, &str)> {
    let mut offset = 0;
    let mut text_lines = 0;
    let mut in_code = false;
    for line in text.split_inclusive('\n') {
        let visible = line.trim_matches(|c: char| c.is_whitespace() || is_invisible(c));
        let below = &text[offset + line.len()..];
        let is_first = text_lines == 0;
        if line.ends_with('\n') && (is_fence(line) || (is_first && is_fence(visible))) {
            let is_near_top = text_lines <= MAX_PREAMBLE_LINES;
            let is_example = in_code && !is_near_top;
            if is_first || (!is_example && opens_frontmatter(below, is_near_top)) {
                let dashes = line.find('-').unwrap_or_default();
                return Some((&text[..offset + dashes], below));
            }
        }
        if restricting_key(line).is_some() {
            // Taking a later block for the frontmatter would discard this key.
            return None;
        }
        if is_code_fence(visible) {
            in_code = !in_code;
        }
        if !visible.is_empty() {
            text_lines += 1;
        }
        offset += line.len();
    }
    None
}

/// Returns whether what follows a line of dashes is frontmatter, and not a section between two rules.
fn opens_frontmatter(below: &str, is_near_top: bool) -> bool {
    let Some((block, _)) = split_at_fence(below) else {
        return false;
    };
    let mut lines = block.lines();
    let first = lines.find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let is_evidence =
        |line: &str| restricting_key(line).is_some() || (is_near_top && known_key(line).is_some());
    first.and_then(key_of).is_some() && block.lines().any(is_evidence)
}

/// Returns the text before the next fence, and the text after it.
fn split_at_fence(text: &str) -> Option<(&str, &str)> {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        if is_fence(line) {
            return Some((&text[..length], &text[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

/// Returns the known key with which a line starts. Prose also has lines such as `Tools: …`, so
/// only a key that starts in lower case counts.
fn known_key(line: &str) -> Option<&str> {
    key_of(line.trim_start_matches(is_invisible))
        .filter(|key| key.starts_with(char::is_lowercase) && key_class(key).is_some())
}

fn restricting_key(line: &str) -> Option<&str> {
    known_key(line).filter(|key| is_restricting_key(key))
}

fn is_fence(line: &str) -> bool {
    let dashes = line
        .trim_start_matches(is_invisible)
        .trim_end_matches(|c: char| c.is_whitespace() || is_invisible(c));
    dashes.len() >= 3 && dashes.bytes().all(|byte| byte == b'-')
}

fn is_code_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

fn is_prose(line: &str) -> bool {
    line.contains(char::is_alphanumeric) && !line.starts_with(['#', '`', '~'])
}

/// Returns whether this is one of the zero-width or directional characters that pasting leaves.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}'
            | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}'
            | '\u{feff}'
    )
}
