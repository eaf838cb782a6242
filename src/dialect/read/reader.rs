//! Takes keys from a map, and turns what is wrong or left over into diagnostics.

use crate::definition::{Code, Diagnostic, Origin};
use crate::dialect::Parsed;
use crate::dialect::document::{Node, Read, ValueError};
use crate::dialect::keys::{contains_key, intended_key, is_restricting_key};
use crate::dialect::markdown::MarkdownFile;
use crate::text::one_line;

/// Reads the keys of one definition.
///
/// It remembers which keys were asked for, so that [`Reader::finish`] can report the others.
pub struct Reader<'a> {
    root: Node<'a>,
    /// The map under `meta`, `profile` or `bundle`, whose keys count as the root's.
    header: Option<Node<'a>>,
    origin: Origin,
    /// Whether this is a Markdown file that has no frontmatter at all.
    lacks_frontmatter: bool,
    known_keys: Vec<&'static str>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    /// Returns a reader for a map inside a file.
    pub fn new(root: Node<'a>) -> Self {
        Self {
            origin: root.origin(),
            root,
            header: None,
            lacks_frontmatter: false,
            known_keys: Vec::new(),
            diagnostics: Vec::new(),
        }
    }

    /// Like [`Self::new`]. The keys of the first map under one of `header_keys` are read as if they
    /// were at the top level.
    pub fn with_header(root: Node<'a>, header_keys: &[&'static str]) -> Self {
        let mut headers = header_keys.iter().filter_map(|key| root.get(key));
        Self {
            header: headers.find(|node| node.value.is_object()),
            known_keys: header_keys.to_vec(),
            ..Self::new(root)
        }
    }

    /// Like [`Self::with_header`], for a file's frontmatter.
    pub fn for_file(file: &'a MarkdownFile, header_keys: &[&'static str]) -> Self {
        Self {
            origin: file.origin().clone(),
            lacks_frontmatter: !file.has_frontmatter(),
            diagnostics: file.diagnostics().to_vec(),
            ..Self::with_header(file.frontmatter(), header_keys)
        }
    }

    /// Returns where the definition starts.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// Returns where a key is, or else where the definition starts.
    pub fn origin_of(&mut self, key: &'static str) -> Origin {
        match self.entry(key) {
            Some(node) => node.origin(),
            None => self.origin.clone(),
        }
    }

    /// Returns the value of a key, even if it is null.
    pub fn entry(&mut self, key: &'static str) -> Option<Node<'a>> {
        self.known_keys.push(key);
        self.root
            .entry(key)
            .or_else(|| self.header.as_ref()?.entry(key))
    }

    /// Reads a key with `read`. Returns `None` if it has no value, or an error that was reported.
    pub fn read<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Node<'a>) -> Read<T>,
    ) -> Option<T> {
        let node = self.entry(key).filter(|node| !node.value.is_null())?;
        self.ok_or_report(key, read(&node))
    }

    /// Reads a key as trimmed text. Returns `None` if that is empty.
    pub fn text(&mut self, key: &'static str) -> Option<String> {
        let text = self.read(key, Node::text)?;
        let trimmed = text.trim();
        (!trimmed.is_empty()).then(|| trimmed.to_owned())
    }

    pub fn flag(&mut self, key: &'static str) -> Option<bool> {
        self.read(key, Node::flag)
    }

    /// Returns whether `user-invocable`, in either of its spellings, is false.
    pub fn is_hidden_from_user(&mut self) -> bool {
        let values = [self.flag("user-invocable"), self.flag("user-invokable")];
        values.contains(&Some(false))
    }

    /// Reads the description, and warns if there is none.
    pub fn required_description(&mut self) -> String {
        let description = self.text("description");
        let origin = self.origin.clone();
        if self.lacks_frontmatter {
            let message = "the file has no frontmatter";
            let hint = "start it with a name and a description between lines of `---`";
            self.report(Code::NoFrontmatter, &origin, message, hint);
        } else if description.is_none() {
            let message = "there is no `description`";
            let hint = "say what it does and when to use it: a model chooses by that";
            self.report(Code::MissingDescription, &origin, message, hint);
        }
        description.unwrap_or_default()
    }

    /// Returns the value that was read for `key`, or reports its error.
    ///
    /// An error in a key that restricts breaks the file. Any other only drops the key.
    pub fn ok_or_report<T>(&mut self, key: &str, result: Read<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if is_restricting_key(key) {
            self.report_error(Code::Restriction, error);
        } else {
            self.report_error(Code::DroppedKey, error);
        }
        None
    }

    pub fn report(
        &mut self,
        code: Code,
        origin: &Origin,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        let diagnostic = Diagnostic::new(code, origin, message, hint);
        self.diagnostics.push(diagnostic);
    }

    pub fn report_error(&mut self, code: Code, error: ValueError) {
        self.diagnostics.push(error.diagnostic(code));
    }

    pub fn report_all(&mut self, diagnostics: Vec<Diagnostic>) {
        self.diagnostics.extend(diagnostics);
    }

    /// Warns of each of these restricting keys that is set, since `kind_of_file` ignores them.
    pub fn report_unsupported(&mut self, keys: &[&'static str], kind_of_file: &str) {
        for key in keys {
            if let Some(node) = self.entry(key) {
                let message = format!("`{}` has no effect in {kind_of_file}", node.key);
                self.report_error(
                    Code::Unsupported,
                    node.error(message, "set it in the agent"),
                );
            }
        }
    }

    /// Accepts those of `keys` that were never asked for, and returns them with their values.
    pub fn take_unread(
        &mut self,
        keys: impl Iterator<Item = &'static str>,
    ) -> Vec<(&'static str, String)> {
        let Some(map) = self.root.value.as_object() else {
            return Vec::new();
        };
        if map.keys().all(|key| contains_key(&self.known_keys, key)) {
            return Vec::new();
        }
        let mut unread = Vec::new();
        for key in keys {
            if map.contains_key(key)
                && !contains_key(&self.known_keys, key)
                && let Some(node) = self.entry(key)
            {
                unread.push((key, node.as_written()));
            }
        }
        unread
    }

    /// Accepts a key that needs no action.
    pub fn ignore(&mut self, key: &'static str) {
        self.known_keys.push(key);
    }

    /// Reports the keys that were never asked for, and returns `value` with all diagnostics.
    pub fn finish<T>(mut self, value: T) -> Parsed<T> {
        let mut unknown = Vec::new();
        for node in self.root.entries().unwrap_or_default() {
            if contains_key(&self.known_keys, node.key) {
                continue;
            }
            match intended_key(node.key) {
                Some(intended) if contains_key(&self.known_keys, intended) => {
                    let message = format!("unknown key `{}` has no effect", node.key);
                    let hint = format!("did you mean `{intended}`?");
                    self.report_error(Code::MisspeltKey, node.error(message, hint));
                }
                _ => unknown.push(node),
            }
        }
        if let Some(first) = unknown.first() {
            let keys: Vec<_> = unknown.iter().map(|node| node.key).collect();
            let list = one_line(&format!("`{}`", keys.join("`, `")), 200);
            let message = format!("unknown here, so without effect: {list}");
            let hint = "nothing to do if another tool reads it";
            self.report_error(Code::UnknownKey, first.error(message, hint));
        }
        Parsed {
            value,
            diagnostics: self.diagnostics,
        }
    }
}
