//! The keys at the top of a file, as a host finds and parses them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::{Fault, Place};
use crate::dialect::document::{Syntax, SyntaxError, YamlLeniency, parse_yaml_with};

/// A file's top-level keys, spelled as they are written.
pub type Keys = Map<String, Value>;

/// What a host makes of a file's frontmatter, or of a whole TOML file.
#[derive(Debug, PartialEq)]
pub enum Header {
    Read(Keys),
    /// The host goes on as if the file had no keys.
    Ignored(Fault),
    /// The host gives up on the file.
    Refused(Fault),
}

/// A file as a host divides it.
pub struct Parts<'t> {
    pub header: Header,
    pub body: &'t str,
}

/// What a host's YAML library accepts beyond the standard.
#[derive(Clone, Copy)]
pub struct YamlParser {
    pub leniency: YamlLeniency,
    /// Whether a pair of `\u` escapes may stand for one character, as in JavaScript.
    pub joins_surrogates: bool,
}

static SURROGATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").expect("the pattern is valid"));

impl YamlParser {
    /// Parses frontmatter that starts on a file's second line. If it is not a map, it has no keys.
    pub fn parse(self, yaml: &str) -> Result<Keys, Fault> {
        let yaml = if self.joins_surrogates && yaml.contains("\\u") {
            SURROGATE.replace_all(yaml, r"\uFFFD")
        } else {
            Cow::Borrowed(yaml)
        };
        match parse_yaml_with(&yaml, self.leniency) {
            Ok(Value::Object(keys)) => Ok(keys),
            Ok(_) => Ok(Keys::new()),
            Err(error) => Err(Fault::invalid_yaml(&error)),
        }
    }
}

impl Header {
    /// Parses a whole TOML file.
    pub fn of_toml(text: &str) -> Self {
        match Syntax::Toml.parse(text.trim_start_matches('\u{feff}')) {
            Ok(Value::Object(keys)) => Self::Read(keys),
            Ok(_) => Self::Read(Keys::new()),
            Err(error) => Self::Refused(Fault {
                place: Place::Line(error.line),
                reason: format!("it is not valid TOML ({})", error.message),
                hint: "fix the syntax here".to_owned(),
            }),
        }
    }
}

impl<'t> Parts<'t> {
    /// Returns the parts of a file that the host refuses if its frontmatter does not parse.
    pub fn strict(keys: Result<Keys, Fault>, body: &'t str) -> Self {
        let header = keys.map_or_else(Header::Refused, Header::Read);
        Self { header, body }
    }

    /// Returns the parts of a file whose frontmatter the host ignores if it does not parse.
    pub fn lenient(keys: Result<Keys, Fault>, body: &'t str) -> Self {
        let header = keys.map_or_else(Header::Ignored, Header::Read);
        Self { header, body }
    }
}

impl Fault {
    /// Returns the fault of a file in which a host finds no frontmatter, with the likely cause.
    pub fn no_frontmatter(text: &str) -> Self {
        let first_line = text.lines().next().unwrap_or_default();
        if first_line.trim_end() == "---" {
            let reason = "the frontmatter is empty, or no line of `---` closes it";
            return Self::new(reason, "put the keys between two lines of exactly `---`");
        }
        if first_line.trim_end() == "\u{feff}---" {
            let reason = "a byte-order mark hides the frontmatter";
            return Self::new(reason, "save the file without one");
        }
        Self::new(
            "it does not start with frontmatter",
            "make `---` the very first line, and put a name and a description below it",
        )
    }

    /// Returns the fault for an error in frontmatter that starts on a file's second line.
    pub fn invalid_yaml(error: &SyntaxError) -> Self {
        Self {
            place: Place::Line(error.line + 1),
            reason: format!("it cannot parse the frontmatter ({})", error.message),
            hint: "put the value in quotes, or write `|` and indent the text below it".to_owned(),
        }
    }
}

/// Returns the text between a first line and the next line that `is_fence` accepts, without its
/// last line ending, and the text below that.
pub fn between_fence_lines(text: &str, is_fence: fn(&str) -> bool) -> Option<(&str, &str)> {
    let (first_line, rest) = text.split_once('\n')?;
    if !is_fence(first_line) {
        return None;
    }
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if is_fence(line) {
            let frontmatter = rest[..length].strip_suffix('\n').unwrap_or_default();
            return Some((frontmatter, &rest[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

/// Returns whether a key has exactly the value `true`.
pub fn is_true(keys: &Keys, key: &str) -> bool {
    keys.get(key) == Some(&Value::Bool(true))
}
