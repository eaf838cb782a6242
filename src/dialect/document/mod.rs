//! YAML, TOML and JSON documents whose values know their position.
//!
//! `syntax` parses all three into `serde_json` values, which have no positions. A [`Node`] is such
//! a value together with its path from the root. The first time that a node is asked where it is,
//! `spans` collects the byte ranges that the parser reports, and the path is looked up in those.
//! Most skills never ask, and so are parsed only once.

mod node;
mod spans;
mod syntax;
mod yaml_events;

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::OnceLock;

use serde_json::Value;

pub use node::{Node, Read, ValueError};
pub use spans::SpanTree;
pub use syntax::{Syntax, SyntaxError, YamlLeniency, parse_yaml_with};

use crate::definition::{Code, Diagnostic, Origin};

/// A parsed document.
pub struct Document<'t> {
    value: Value,
    text: &'t str,
    syntax: Syntax,
    /// The file, and the line on which `text` starts.
    origin: Origin,
    spans: OnceLock<SpanTree>,
    /// The offset of every line feed in `text`.
    line_feeds: OnceLock<Vec<usize>>,
}

impl<'t> Document<'t> {
    /// Parses a whole file, in the syntax that its extension names.
    pub fn parse(text: &'t str, origin: &Origin) -> Result<Self, Diagnostic> {
        let text = text.trim_start_matches('\u{feff}');
        let syntax = Syntax::of_file(&origin.path);
        match syntax.parse(text) {
            Ok(value) => Ok(Self::new(value, text, syntax, origin.at_line(1))),
            Err(error) => {
                let origin = origin.at_line(error.line);
                let hint = "fix the syntax here";
                let diagnostic = Diagnostic::new(Code::Syntax, &origin, error.message, hint);
                Err(diagnostic.column(error.column))
            }
        }
    }

    /// Wraps the value that `text` was parsed into. `origin` is where the text starts.
    pub(super) fn new(value: Value, text: &'t str, syntax: Syntax, origin: Origin) -> Self {
        Self {
            value,
            text,
            syntax,
            origin,
            spans: OnceLock::new(),
            line_feeds: OnceLock::new(),
        }
    }

    /// Wraps a value that was pieced together from invalid YAML, with the spans of the pieces.
    pub(super) fn recovered(value: Value, spans: SpanTree, text: &'t str, origin: Origin) -> Self {
        Self {
            spans: spans.into(),
            ..Self::new(value, text, Syntax::Yaml, origin)
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node::root(self)
    }

    fn spans(&self) -> &SpanTree {
        self.spans.get_or_init(|| match self.syntax {
            Syntax::Yaml => SpanTree::of_yaml(self.text, 0),
            Syntax::Toml => SpanTree::of_toml(self.text),
            Syntax::Json => SpanTree::of_json(self.text),
        })
    }

    /// Returns the origin of the line that holds the byte at `offset`.
    fn origin_at(&self, offset: usize) -> Origin {
        let line_feeds = self.line_feeds.get_or_init(|| {
            let matches = self.text.match_indices('\n');
            matches.map(|(offset, _)| offset).collect()
        });
        let lines_above = line_feeds.partition_point(|line_feed| *line_feed < offset);
        self.origin.at_line(self.origin.line + lines_above as u32)
    }
}

/// Returns whether a file has one of YAML's extensions.
pub fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "yaml" || extension == "yml")
}
