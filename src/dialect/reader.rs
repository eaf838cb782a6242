//! Takes keys from a document, and turns what is wrong or left over into diagnostics.

use std::path::Path;

use super::frontmatter;
use super::keys::{Class, class, near_miss, same_key};
use super::sheet::{Node, Read, Sheet};
use super::split::Split;
use super::{Parsed, split};
use crate::definition::model::ModelSelector;
use crate::definition::{Code, Diagnostic, Located, Origin};

/// A Markdown file with its frontmatter read.
pub struct Document<'t> {
    pub sheet: Sheet<'t>,
    pub has_head: bool,
    split: Split<'t>,
    origin: Origin,
    found: Vec<Diagnostic>,
}

pub struct Reader<'a> {
    pub root: Node<'a>,
    pub origin: Origin,
    pub found: Vec<Diagnostic>,
    /// `meta`, `profile` or `bundle`, whose keys count as the file's own.
    block: Option<Node<'a>>,
    taken: Vec<&'static str>,
}

impl<'t> Document<'t> {
    pub fn new(text: &'t str, origin: &Origin) -> Self {
        let mut split = split(text);
        if is_yaml(&origin.path) && !split.closed {
            let (head, head_line) = split
                .head
                .map_or((split.body, 1), |head| (head, split.head_line));
            split = Split {
                head: Some(head),
                head_line,
                closed: true,
                body_line: 1,
                ..Split::default()
            };
        }
        let mut found = Vec::new();
        if let Some(first) = text
            .strip_prefix('\u{feff}')
            .map(|rest| rest.lines().next().unwrap_or_default())
        {
            let (message, hint) = (
                "the file starts with a byte-order mark",
                "some tools then miss the frontmatter; save it without",
            );
            found.push(
                Diagnostic::new(Code::ByteOrderMark, origin, message, hint)
                    .fix(1..=1, first.to_owned()),
            );
        }
        if split.head.is_none()
            && split.body.trim_start().starts_with("---\r")
            && !split.body.trim_end().contains('\n')
        {
            let message =
                "the frontmatter cannot be read: its lines end in a carriage return alone";
            found.push(Diagnostic::new(
                Code::Unclosed,
                origin,
                message,
                "save the file with LF or CRLF line ends",
            ));
        }
        if !is_yaml(&origin.path) {
            found.extend(split.diagnostics(origin));
        }
        let (head, at) = (
            split.head.unwrap_or_default(),
            origin.at_line(split.head_line.max(1)),
        );
        let keys = if split.closed || split.head.is_none() {
            frontmatter::read(head, &at, &mut found)
        } else {
            let hint = "end it with a line of `---`";
            found.push(Diagnostic::new(
                Code::Unclosed,
                &origin.at_line(at.line - 1),
                "the frontmatter is never closed",
                hint,
            ));
            frontmatter::read(head, &at, &mut Vec::new())
        };
        Self {
            sheet: Sheet::new(keys.into(), head, at),
            has_head: split.head.is_some(),
            split,
            origin: origin.clone(),
            found,
        }
    }

    /// The text after the frontmatter, with plain line ends.
    pub fn body(&self) -> Located<String> {
        body_of(&self.split, &self.origin)
    }

    pub fn reader(&self, blocks: &[&'static str]) -> Reader<'_> {
        let mut reader = Reader::new(self.sheet.root(), self.origin.clone());
        reader.found.clone_from(&self.found);
        reader.block = blocks
            .iter()
            .filter_map(|block| reader.root.get(block))
            .find(|node| node.value.is_object());
        reader.taken.extend(blocks);
        reader
    }
}

impl<'a> Reader<'a> {
    pub fn new(root: Node<'a>, origin: Origin) -> Self {
        Self {
            root,
            origin,
            found: Vec::new(),
            block: None,
            taken: Vec::new(),
        }
    }

    /// The value of a key, even an empty one.
    pub fn entry(&mut self, key: &'static str) -> Option<Node<'a>> {
        self.taken.push(key);
        self.root
            .entry(key)
            .or_else(|| self.block.as_ref()?.entry(key))
    }

    /// Reads a key, if it has a value.
    pub fn take<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Node<'a>) -> Read<T>,
    ) -> Option<T> {
        let node = self.entry(key).filter(|node| !node.value.is_null())?;
        self.settle(key, read(&node))
    }

    /// A flaw in a key that restricts breaks the file; any other drops the key.
    pub fn settle<T>(&mut self, key: &str, read: Read<T>) -> Option<T> {
        let code = if class(key) == Some(Class::Restricts) {
            Code::Restriction
        } else {
            Code::DroppedKey
        };
        read.map_err(|flaw| self.found.push(flaw.diagnostic(code)))
            .ok()
    }

    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.take(key, Node::text)
            .map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty())
    }

    pub fn flag(&mut self, key: &'static str) -> Option<bool> {
        self.take(key, Node::flag)
    }

    pub fn report(
        &mut self,
        code: Code,
        at: &Origin,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.found.push(Diagnostic::new(code, at, message, hint));
    }

    /// Where a key stands, or else the file.
    pub fn origin_of(&mut self, key: &'static str) -> Origin {
        self.entry(key)
            .map_or_else(|| self.origin.clone(), |node| node.origin())
    }

    /// The description, with a warning if there is none.
    pub fn description(&mut self, has_head: bool) -> String {
        let (description, at) = (self.text("description"), self.origin.clone());
        if !has_head {
            self.report(
                Code::NoFrontmatter,
                &at,
                "the file has no frontmatter",
                "start it with a name and a description between lines of `---`",
            );
        } else if description.is_none() {
            self.report(
                Code::MissingDescription,
                &at,
                "there is no `description`",
                "say what it does and when to use it: a model chooses by that",
            );
        }
        description.unwrap_or_default()
    }

    /// `provider_preferences`, `model_role` and `model`, in the order in which they count.
    pub fn wishes(&mut self) -> Vec<Located<ModelSelector>> {
        let preference = |item: &Node| {
            let (provider, model) = (
                item.need("provider")?.text()?,
                item.maybe("model", Node::text)?,
            );
            Ok(item.holding(ModelSelector::Preference {
                provider: provider.trim_start_matches("provider-").to_owned(),
                model,
            }))
        };
        let preferences = self.take("provider_preferences", |node| {
            node.items().iter().map(preference).collect()
        });
        let mut wishes: Vec<_> = preferences.unwrap_or_default();
        for (key, wish) in [
            ("model_role", ModelSelector::Role as fn(_) -> _),
            ("model", ModelSelector::Name),
        ] {
            let names = self.take(key, Node::located_texts).unwrap_or_default();
            let wanted = names.into_iter().filter(|name| {
                !["", "inherit", "default", "auto"].contains(&name.value.to_lowercase().trim())
            });
            wishes.extend(wanted.map(|name| name.origin.locate(wish(name.value))));
        }
        wishes
    }

    /// Warns of those of these restricting keys that are set, since this kind of file ignores them.
    pub fn unsupported(&mut self, keys: &[&'static str], kind: &str) {
        for key in keys {
            if let Some(node) = self.entry(key) {
                let message = format!("`{}` has no effect in {kind}", node.key);
                self.report(
                    Code::Unsupported,
                    &node.origin(),
                    message,
                    "set it in the agent",
                );
            }
        }
    }

    /// Accepts keys that need no action.
    pub fn pass(&mut self, keys: &[&'static str]) {
        self.taken.extend(keys);
    }

    pub fn finish<T>(mut self, value: T) -> Parsed<T> {
        let is_left = |key: &str| !self.taken.iter().any(|taken| same_key(taken, key));
        let any_left = self
            .root
            .value
            .as_object()
            .is_some_and(|map| map.keys().any(|key| is_left(key)));
        let entries = if any_left {
            self.root.entries().unwrap_or_default()
        } else {
            Vec::new()
        };
        let (mut unknown, mut first) = (Vec::new(), None);
        for node in entries.iter().filter(|node| is_left(node.key)) {
            if let Some(known) = near_miss(node.key).filter(|known| !is_left(known)) {
                let message = format!("unknown key `{}` has no effect", node.key);
                self.found.push(Diagnostic::new(
                    Code::MisspeltKey,
                    &node.origin(),
                    message,
                    format!("did you mean `{known}`?"),
                ));
            } else {
                unknown.push(format!("`{}`", node.key));
                first.get_or_insert_with(|| node.origin());
            }
        }
        if let Some(at) = first {
            let message = format!(
                "no effect in greenroom: {}",
                crate::text::one_line(&unknown.join(", "), 200)
            );
            self.report(
                Code::UnknownKey,
                &at,
                message,
                "nothing to do if another tool reads it",
            );
        }
        Parsed {
            value,
            diagnostics: self.found,
        }
    }
}

pub fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "yaml" || ending == "yml")
}

/// The text after a file's frontmatter.
pub fn body(text: &str, origin: &Origin) -> Located<String> {
    body_of(&split(text), origin)
}

fn body_of(split: &Split, origin: &Origin) -> Located<String> {
    let trimmed = split.body.trim_start();
    let skipped = split.body[..split.body.len() - trimmed.len()]
        .matches('\n')
        .count() as u32;
    origin
        .at_line(split.body_line + skipped)
        .locate(trimmed.trim_end().replace("\r\n", "\n"))
}
