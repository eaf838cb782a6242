//! Finds a Markdown file's frontmatter.
//!
//! Other tools want it on the first line. Here, missing it would give an agent every tool, so it
//! is also found below pasted text, and restrictions that still end up in the body are reported.

use super::frontmatter::key_of;
use super::keys::{Class, class};
use crate::definition::{Code, Diagnostic, Origin};

/// With more lines of text than this above it, a block is more likely part of the prompt.
const SHORT_PREAMBLE: usize = 10;

/// A file cut at its fences.
#[derive(Debug, Default)]
pub struct Split<'t> {
    pub head: Option<&'t str>,
    pub head_line: u32,
    pub closed: bool,
    /// The text above the frontmatter, unless that is only blank lines and HTML comments.
    pub preamble: &'t str,
    pub body: &'t str,
    pub body_line: u32,
}

pub fn split(text: &str) -> Split<'_> {
    let text = text.trim_start_matches('\u{feff}');
    let line_of = |rest: &str| text[..text.len() - rest.len()].matches('\n').count() as u32 + 1;
    let Some((preamble, inside)) = opening(skip_comments(text)) else {
        return Split {
            body: text,
            body_line: 1,
            ..Split::default()
        };
    };
    let head_line = line_of(inside);
    let block = until_fence(inside);
    let (head, body) = block.unwrap_or((inside, ""));
    Split {
        head: Some(head),
        head_line,
        closed: block.is_some(),
        preamble,
        body,
        body_line: block.map_or(head_line, |_| line_of(body)),
    }
}

impl Split<'_> {
    /// What is wrong with the place of the frontmatter.
    pub fn diagnostics(&self, origin: &Origin) -> Vec<Diagnostic> {
        let hint = "start the file with `---`, and keep all keys in that one block";
        let mut found = Vec::new();
        if !self.preamble.is_empty() {
            let message = "text stands above the frontmatter, so other tools miss it";
            found.push(Diagnostic::new(Code::HostRefuses, origin, message, hint));
        }
        let has_marker = |text: &str, marker| text.lines().any(|line| line.starts_with(marker));
        if has_marker(self.preamble, "<<<<<<<") && has_marker(self.body, "=======") {
            let message = "the frontmatter is one side of a merge conflict";
            let hint = "resolve the conflict";
            found.push(Diagnostic::new(Code::Restriction, origin, message, hint));
        } else if self.preamble.lines().any(is_prose) {
            let message = "the text above the frontmatter is ignored";
            found.push(Diagnostic::new(Code::Misplaced, origin, message, hint));
        }
        if let Some((offset, key)) = self.restriction_in_body() {
            let at = origin.at_line(self.body_line + offset as u32);
            let message = format!("`{key}` is outside the frontmatter, so it restricts nothing");
            found.push(Diagnostic::new(Code::Misplaced, &at, message, hint));
        }
        found
    }

    /// A restricting key that was probably meant as frontmatter, with its offset in lines.
    fn restriction_in_body(&self) -> Option<(usize, &str)> {
        let mut candidates = self.body;
        if self.head.is_some() {
            // Only a second block right below the first counts.
            let mut lines = self.body.lines();
            let first = lines.find(|line| !line.trim().is_empty() && !is_fence(line))?;
            known_key(first)?;
            let start = self.body.find(first)?;
            let (block, _) = until_fence(&self.body[start..])?;
            candidates = &self.body[..start + block.len()];
        }
        let is_heading = |line: &str| matches!(known_key(line), Some("name" | "description"));
        let looks_like_frontmatter = self.head.is_some()
            || candidates.lines().any(is_heading)
            || candidates
                .lines()
                .take(SHORT_PREAMBLE)
                .any(|line| line.contains("---"));
        if !looks_like_frontmatter {
            return None;
        }
        let mut lines = candidates.lines().enumerate();
        lines.find_map(|(offset, line)| Some((offset, restricting_key(line)?)))
    }
}

fn skip_comments(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some(comment) = rest.strip_prefix("<!--")
        && let Some((_, after)) = comment.split_once("-->")
    {
        rest = after.trim_start();
    }
    rest
}

/// The text above the opening fence, and the text below it.
fn opening(text: &str) -> Option<(&str, &str)> {
    let mut offset = 0;
    let mut text_lines = 0;
    let mut in_code = false;
    for line in text.split_inclusive('\n') {
        let visible = line.trim_matches(|c: char| c.is_whitespace() || is_invisible(c));
        let below = &text[offset + line.len()..];
        if line.ends_with('\n') && (is_fence(line) || text_lines == 0 && is_fence(visible)) {
            let is_near_top = text_lines <= SHORT_PREAMBLE;
            let is_example = in_code && !is_near_top;
            if text_lines == 0 || !is_example && opens_frontmatter(below, is_near_top) {
                let dashes = line.find('-').unwrap_or_default();
                return Some((&text[..offset + dashes], below));
            }
        }
        if restricting_key(line).is_some() {
            // Taking a later block for the frontmatter would discard this key.
            return None;
        }
        in_code ^= is_code_fence(visible);
        text_lines += usize::from(!visible.is_empty());
        offset += line.len();
    }
    None
}

/// Whether what follows a line of dashes is frontmatter, and not a section between two rules.
fn opens_frontmatter(below: &str, is_near_top: bool) -> bool {
    let Some((block, _)) = until_fence(below) else {
        return false;
    };
    let mut lines = block.lines();
    let first = lines.find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let is_wanted =
        |line: &str| restricting_key(line).is_some() || is_near_top && known_key(line).is_some();
    first.and_then(key_of).is_some() && block.lines().any(is_wanted)
}

/// The text before the next fence, and the text after it.
fn until_fence(text: &str) -> Option<(&str, &str)> {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        if is_fence(line) {
            return Some((&text[..length], &text[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

/// Prose also has lines such as `Tools: …`, so only a key that starts in lower case counts.
fn known_key(line: &str) -> Option<&str> {
    key_of(line.trim_start_matches(is_invisible))
        .filter(|key| key.starts_with(char::is_lowercase) && class(key).is_some())
}

fn restricting_key(line: &str) -> Option<&str> {
    known_key(line).filter(|key| class(key) == Some(Class::Restricts))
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

/// Zero-width and directional characters, which pasting leaves behind.
fn is_invisible(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    )
}
