//! The byte ranges of a document's values, as the parsers report them.
//!
//! A [`SpanTree`] has the same shape as the document's value, so the path to a value also leads to
//! its span. It is built only from text that has already been parsed, which bounds its depth.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::vec;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use toml::de::{DeTable, DeValue};

use super::yaml_events::{self, Event, EventKind};

/// Where a value and everything in it are written.
#[derive(Debug, Clone, Default)]
pub struct SpanTree {
    /// The offset that a diagnostic points at: that of the value's key, or else of the value.
    start: usize,
    /// The range of the value. For a TOML table with a header, this is the header.
    range: Range<usize>,
    /// A YAML alias shares these with its anchor, since that is the text to correct.
    children: Option<Arc<Children>>,
}

#[derive(Debug)]
enum Children {
    Items(Vec<SpanTree>),
    Entries(HashMap<String, SpanTree>),
}

/// One step of the path from a document's root to a value.
#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl SpanTree {
    /// Returns the spans of YAML text that starts at `offset` in its document.
    pub fn of_yaml(text: &str, offset: usize) -> Self {
        let mut builder = YamlBuilder {
            events: yaml_events::parse(text).into_iter(),
            offset,
            end: offset,
            anchors: HashMap::new(),
        };
        builder.next_value().unwrap_or_default()
    }

    pub fn of_toml(text: &str) -> Self {
        match DeTable::parse(text) {
            Ok(table) => Self::of_toml_table(table.get_ref(), 0..text.len()),
            Err(_) => Self::default(),
        }
    }

    pub fn of_json(text: &str) -> Self {
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        match parsed.ok().and_then(|parsed| parsed.value) {
            Some(value) => Self::of_json_value(&value),
            None => Self::default(),
        }
    }

    /// Returns the span of a value that has no others inside it.
    pub fn leaf(range: Range<usize>) -> Self {
        Self {
            start: range.start,
            range,
            children: None,
        }
    }

    pub fn map(range: Range<usize>, entries: HashMap<String, Self>) -> Self {
        Self {
            children: Some(Arc::new(Children::Entries(entries))),
            ..Self::leaf(range)
        }
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }

    /// Returns the span of the value under `key`.
    pub fn entry(&self, key: &str) -> Option<&Self> {
        match self.children.as_deref()? {
            Children::Entries(entries) => entries.get(key),
            Children::Items(_) => None,
        }
    }

    /// Follows `path` as far as it leads. It can end early at a YAML key that is not text, such as
    /// `0x10`, which the document's value has in another spelling.
    pub fn find(&self, path: &[Step]) -> &Self {
        let mut tree = self;
        for step in path {
            let child = match *step {
                Step::Key(key) => tree.entry(key),
                Step::Index(index) => tree.items().get(index),
            };
            match child {
                Some(child) => tree = child,
                None => break,
            }
        }
        tree
    }

    fn items(&self) -> &[Self] {
        match self.children.as_deref() {
            Some(Children::Items(items)) => items,
            _ => &[],
        }
    }

    fn list(range: Range<usize>, items: Vec<Self>) -> Self {
        Self {
            children: Some(Arc::new(Children::Items(items))),
            ..Self::leaf(range)
        }
    }

    fn starting_at(self, start: usize) -> Self {
        Self { start, ..self }
    }

    fn of_toml_table(table: &DeTable, range: Range<usize>) -> Self {
        let mut entries = HashMap::new();
        for (key, value) in table {
            let tree = Self::of_toml_value(value).starting_at(key.span().start);
            entries.insert(key.get_ref().to_string(), tree);
        }
        Self::map(range, entries)
    }

    fn of_toml_value(value: &toml::Spanned<DeValue>) -> Self {
        match value.get_ref() {
            DeValue::Table(table) => Self::of_toml_table(table, value.span()),
            DeValue::Array(array) => {
                let items = array.iter().map(Self::of_toml_value);
                Self::list(value.span(), items.collect())
            }
            _ => Self::leaf(value.span()),
        }
    }

    fn of_json_value(value: &ast::Value) -> Self {
        let range = value.start()..value.end();
        match value {
            ast::Value::Object(object) => {
                let mut entries = HashMap::new();
                for property in &object.properties {
                    let tree = Self::of_json_value(&property.value).starting_at(property.start());
                    entries.insert(property.name.as_str().to_owned(), tree);
                }
                Self::map(range, entries)
            }
            ast::Value::Array(array) => {
                let items = array.elements.iter().map(Self::of_json_value);
                Self::list(range, items.collect())
            }
            _ => Self::leaf(range),
        }
    }
}

/// Builds a [`SpanTree`] from the YAML parser's events.
struct YamlBuilder {
    events: vec::IntoIter<Event>,
    /// What to add to the events' ranges.
    offset: usize,
    /// The end of the last event that was taken.
    end: usize,
    anchors: HashMap<String, SpanTree>,
}

impl YamlBuilder {
    /// Takes the events of one value. Returns `None` at the end of a list or a map.
    fn next_value(&mut self) -> Option<SpanTree> {
        let event = self.events.next()?;
        let start = self.offset + event.range.start;
        self.end = self.offset + event.range.end;
        let tree = match event.kind {
            EventKind::End => return None,
            EventKind::Scalar(_) => SpanTree::leaf(start..self.end),
            EventKind::Alias(name) => {
                let target = self.anchors.get(&name).cloned().unwrap_or_default();
                target.starting_at(start)
            }
            EventKind::ListStart => {
                let items = std::iter::from_fn(|| self.next_value()).collect();
                SpanTree::list(start..self.end, items)
            }
            EventKind::MapStart => {
                let entries = self.rest_of_map();
                SpanTree::map(start..self.end, entries)
            }
        };
        if let Some(anchor) = event.anchor {
            self.anchors.insert(anchor, tree.clone());
        }
        Some(tree)
    }

    fn rest_of_map(&mut self) -> HashMap<String, SpanTree> {
        let mut entries = HashMap::new();
        loop {
            let name = self.peek_scalar();
            let Some(key) = self.next_value() else { break };
            let Some(value) = self.next_value() else {
                break;
            };
            match name {
                Some(name) if name == "<<" => merge(&mut entries, &value),
                Some(name) => {
                    entries.insert(name, value.starting_at(key.start));
                }
                None => {}
            }
        }
        entries
    }

    fn peek_scalar(&self) -> Option<String> {
        match &self.events.as_slice().first()?.kind {
            EventKind::Scalar(text) => Some(text.clone()),
            _ => None,
        }
    }
}

/// Adds the entries of a merge key's map, or list of maps, under the keys that are still free.
fn merge(entries: &mut HashMap<String, SpanTree>, source: &SpanTree) {
    if let Some(Children::Entries(merged)) = source.children.as_deref() {
        for (key, tree) in merged {
            entries.entry(key.clone()).or_insert_with(|| tree.clone());
        }
    }
    for map in source.items() {
        merge(entries, map);
    }
}
