//! Cuts frontmatter into one section for each key, by its lines alone.
//!
//! This works on text that a YAML parser refuses, so that one bad value does not cost the others.

use std::ops::Range;

use crate::dialect::keys::{intended_key, is_restricting_key, key_class, same_key};

/// The words that start the lines of an example dialogue in a description.
const DIALOGUE_LABELS: &[&str] = &["user", "assistant", "commentary", "example", "note"];
const BLOCK_SCALAR_HEADERS: &[&str] = &["|", "|-", "|+", ">", ">-", ">+"];

/// A line of the frontmatter, without its line ending.
#[derive(Clone, Copy)]
pub struct Line<'t> {
    pub text: &'t str,
    /// The line's number in the file.
    pub number: u32,
    /// The line's offset in the frontmatter.
    offset: usize,
}

/// A key and the lines that belong to it.
pub struct Section<'a> {
    /// The key. It is empty for text that comes before the first key.
    pub key: &'a str,
    /// The key's line, then those of its value. There is at least one.
    lines: &'a [Line<'a>],
}

/// Where a description ends.
#[derive(Clone, Copy, PartialEq)]
pub enum DescriptionEnd {
    /// At the next key, as in valid YAML.
    NextKey,
    /// At the next key that cannot be part of the prose, as `user:` can.
    NextRealKey,
}

impl<'a> Section<'a> {
    pub fn lines(&self) -> &'a [Line<'a>] {
        self.lines
    }

    pub fn first_line(&self) -> Line<'a> {
        self.lines[0]
    }

    pub fn last_line(&self) -> Line<'a> {
        self.lines[self.lines.len() - 1]
    }

    pub fn is_single_line(&self) -> bool {
        self.lines.len() == 1
    }

    /// Returns the section without the lines after the key's.
    pub fn first_line_only(&self) -> Self {
        Self {
            key: self.key,
            lines: &self.lines[..1],
        }
    }

    /// Returns the section's range in the frontmatter.
    pub fn range(&self) -> Range<usize> {
        let last = self.last_line();
        self.first_line().offset..last.offset + last.text.len()
    }

    /// Returns what follows the colon on the first line.
    pub fn inline_value(&self) -> &'a str {
        let (_, value) = self.first_line().text.split_once(':').unwrap_or_default();
        value.trim()
    }

    /// Returns the indentation of the first line after the key's that is not blank, or else 0.
    pub fn value_indent(&self) -> usize {
        let mut lines = self.lines[1..].iter();
        let first = lines.find(|line| !line.text.trim().is_empty());
        first.map_or(0, |line| indent(line.text))
    }

    /// Returns the comment at the end of a one-line value, or "" if there is none. Only a `#` with
    /// two spaces before it and one after is surely meant as a comment.
    pub fn trailing_comment(&self) -> &str {
        let value = self.inline_value();
        let is_quoted_whole = ['"', '\'']
            .iter()
            .any(|&q| value.starts_with(q) && value.ends_with(q));
        match value.find("  # ") {
            Some(start) if self.is_single_line() && !is_quoted_whole => &value[start..],
            _ => "",
        }
    }

    /// Returns the value as its author meant it if it is prose: its lines, without outer quotes or
    /// a trailing comment.
    pub fn plain_text(&self) -> String {
        let mut text = String::new();
        if !BLOCK_SCALAR_HEADERS.contains(&self.inline_value()) {
            let value = self.inline_value();
            text.push_str(&value[..value.len() - self.trailing_comment().len()]);
        }
        for line in &self.lines[1..] {
            text.push('\n');
            text.push_str(line.text.trim());
        }
        let text = text.trim();
        let unquote = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
        unquote('"').or(unquote('\'')).unwrap_or(text).to_owned()
    }

    /// Returns a restricting key that a stray space or tab has put inside this section, with the
    /// number of its line.
    pub fn hidden_restriction(&self) -> Option<(u32, &'a str)> {
        for (index, line) in self.lines.iter().enumerate() {
            let starts_with_own_key = index == 0 && !self.key.is_empty();
            // To YAML, a carriage return alone also ends a line.
            for piece in line.text.split('\r').skip(starts_with_own_key.into()) {
                if let Some(key) = key_of(piece)
                    && key.starts_with(char::is_lowercase)
                    && is_restricting_key(key)
                {
                    return Some((line.number, key));
                }
            }
        }
        None
    }
}

/// Splits frontmatter into lines, of which the first has the number `first_number`.
pub fn numbered_lines(text: &str, first_number: u32) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut offset = 0;
    for (with_ending, number) in text.split_inclusive('\n').zip(first_number..) {
        lines.push(Line {
            text: with_ending.lines().next().unwrap_or_default(),
            number,
            offset,
        });
        offset += with_ending.len();
    }
    lines
}

/// Cuts `lines` at the keys that are indented by at most `key_indent`.
///
/// Blank lines and comments between sections belong to none of them.
pub fn sections<'a>(
    lines: &'a [Line<'a>],
    key_indent: usize,
    description_end: DescriptionEnd,
) -> Vec<Section<'a>> {
    let mut sections: Vec<Section> = Vec::new();
    // The index of the current section's first line.
    let mut start = 0;
    let mut has_unindented_lines = false;
    for (index, line) in lines.iter().enumerate() {
        let is_indented = indent(line.text) > key_indent;
        let content = line.text.trim_start();
        if content.is_empty() || (content.starts_with('#') && !is_indented) {
            continue;
        }
        let in_description = description_end == DescriptionEnd::NextRealKey
            && sections
                .last()
                .is_some_and(|section| same_key(section.key, "description"));
        let new_key = key_of(line.text).filter(|key| {
            !is_indented && (!in_description || ends_description(key, has_unindented_lines))
        });
        if new_key.is_none()
            && let Some(section) = sections.last_mut()
        {
            section.lines = &lines[start..=index];
            has_unindented_lines |= !is_indented;
            continue;
        }
        sections.push(Section {
            key: new_key.unwrap_or_default(),
            lines: &lines[index..=index],
        });
        start = index;
        has_unindented_lines = false;
    }
    sections
}

/// Returns the key with which a line starts, if it does.
///
/// A restricting key counts even without a space after its colon, or with the full-width colon of
/// a Chinese or Japanese keyboard, so that it is never missed.
pub fn key_of(line: &str) -> Option<&str> {
    if let Some((key, _)) = line.trim_start().split_once('：')
        && is_restricting_key(key)
    {
        return Some(key);
    }
    let (key, value) = line.trim_start().split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word_char = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    if !key.starts_with(char::is_alphabetic) || !key.chars().all(is_word_char) {
        return None;
    }
    let is_separated = value.is_empty() || value.starts_with(char::is_whitespace);
    (is_separated || is_restricting_key(key)).then_some(key)
}

/// Returns whether an unindented `key:` after a description is a key, and not more of the prose.
fn ends_description(key: &str, description_has_unindented_lines: bool) -> bool {
    if !key.starts_with(char::is_lowercase) {
        return is_restricting_key(key);
    }
    if key_class(key).is_some() || intended_key(key).is_some_and(is_restricting_key) {
        return true;
    }
    // Until the prose has lost its indentation, an unknown word is more likely another tool's key.
    !description_has_unindented_lines && !DIALOGUE_LABELS.contains(&key)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}
