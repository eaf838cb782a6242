//! Markdown files with frontmatter.
//!
//! `split` cuts a file into frontmatter and body. `frontmatter` parses the first, using `section`
//! to recover what it can from invalid YAML. `mentions` finds what the body refers to.

mod description;
mod frontmatter;
mod mentions;
mod section;
mod split;

pub use description::with_description;
pub use mentions::{Mention, code_ranges, fence_ranges, is_in_ranges, links, mentions};
pub use split::split;

use super::document::{Document, Node, is_yaml};
use crate::definition::{Code, Diagnostic, Located, Origin};
use split::Split;

/// A Markdown file whose frontmatter has been parsed. A YAML file counts as all frontmatter.
pub struct MarkdownFile<'t> {
    frontmatter: Document<'t>,
    parts: Split<'t>,
    origin: Origin,
    diagnostics: Vec<Diagnostic>,
}

impl<'t> MarkdownFile<'t> {
    pub fn parse(text: &'t str, origin: &Origin) -> Self {
        let mut parts = split(text);
        if is_yaml(&origin.path) && !parts.closed {
            parts = parts.into_all_frontmatter();
        }
        let mut diagnostics = encoding_diagnostics(text, &parts, origin);
        if !is_yaml(&origin.path) {
            diagnostics.extend(parts.diagnostics(origin));
        }

        let start = origin.at_line(parts.head_line.max(1));
        let parsed = frontmatter::parse(parts.head.unwrap_or_default(), &start);
        if parts.closed || parts.head.is_none() {
            diagnostics.extend(parsed.diagnostics);
        } else {
            // The body was parsed too, so whatever else was found is likely about that.
            let fence = origin.at_line(start.line - 1);
            let message = "the frontmatter is never closed";
            let hint = "end it with a line of `---`";
            diagnostics.push(Diagnostic::new(Code::Unclosed, &fence, message, hint));
        }
        Self {
            frontmatter: parsed.value,
            parts,
            origin: origin.clone(),
            diagnostics,
        }
    }

    /// Returns the frontmatter's map, which is empty if the file has none.
    pub fn frontmatter(&self) -> Node<'_> {
        self.frontmatter.root()
    }

    pub fn has_frontmatter(&self) -> bool {
        self.parts.head.is_some()
    }

    /// Returns the text after the frontmatter, trimmed and with LF line endings.
    pub fn body(&self) -> Located<String> {
        self.parts.trimmed_body(&self.origin)
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Returns what is wrong with the file's layout and syntax.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

/// Returns the text after a file's frontmatter, without parsing the frontmatter.
pub fn body(text: &str, origin: &Origin) -> Located<String> {
    split(text).trimmed_body(origin)
}

/// Returns the top-level keys that greenroom can read or recover from a file's frontmatter.
pub fn recovered_keys(text: &str, origin: &Origin) -> serde_json::Map<String, serde_json::Value> {
    let file = MarkdownFile::parse(text, origin);
    let keys = file.frontmatter().value.as_object();
    keys.cloned().unwrap_or_default()
}

/// Reports the ways of saving a file that hide its frontmatter.
fn encoding_diagnostics(text: &str, parts: &Split, origin: &Origin) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    if let Some(rest) = text.strip_prefix('\u{feff}') {
        let message = "the file starts with a byte-order mark";
        let hint = "some tools then miss the frontmatter; save the file without one";
        let first_line = rest.lines().next().unwrap_or_default();
        let diagnostic = Diagnostic::new(Code::ByteOrderMark, origin, message, hint);
        diagnostics.push(diagnostic.fix(1..=1, first_line.to_owned()));
    }
    if parts.head.is_none()
        && parts.body.trim_start().starts_with("---\r")
        && !parts.body.trim_end().contains('\n')
    {
        let message = "the frontmatter cannot be read: its lines end in a carriage return alone";
        let hint = "save the file with LF or CRLF line endings";
        diagnostics.push(Diagnostic::new(Code::Unclosed, origin, message, hint));
    }
    diagnostics
}
