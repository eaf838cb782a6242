//! Parses frontmatter, and recovers what it can if that is not valid YAML.
//!
//! Many real files are invalid, mostly through a colon in an unquoted description. Such
//! frontmatter is cut into sections, one for each key, and each is parsed alone. What happens to a
//! section that still fails depends on its key: prose is taken as plain text, with a fix on offer;
//! a key that restricts breaks the file; any other is dropped with a warning.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::section::{DescriptionEnd, Line, Section, key_of, numbered_lines, sections};
use crate::definition::{Code, Diagnostic, Origin, limits};
use crate::dialect::Parsed;
use crate::dialect::document::{Document, SpanTree, Syntax, SyntaxError};
use crate::dialect::keys::{is_prose_key, is_restricting_key, key_class, same_key};

/// The keys under which Amplifier nests a name and a description.
const HEADER_KEYS: &[&str] = &["meta", "bundle", "profile"];
/// The keys whose value is often an unquoted `*` or glob, which YAML takes for an alias.
const WILDCARD_KEYS: &[&str] = &["tools", "agents", "applyTo", "globs", "paths"];
/// How much of oversized frontmatter is read, so that the broken file still has its name.
const OVERSIZED_PREFIX_BYTES: usize = 1024;

/// Parses frontmatter that starts at `origin`. The result is always a map.
pub fn parse<'t>(text: &'t str, origin: &Origin) -> Parsed<Document<'t>> {
    if text.len() > limits::FRONTMATTER_BYTES {
        let prefix = &text[..text.floor_char_boundary(OVERSIZED_PREFIX_BYTES)];
        let message = "the frontmatter is larger than 256 KiB";
        let hint = "move long text into the body or a mentioned file";
        return Parsed {
            value: parse(prefix, origin).value,
            diagnostics: vec![Diagnostic::new(Code::TooLarge, origin, message, hint)],
        };
    }
    let mut parser = Parser {
        text,
        origin,
        diagnostics: Vec::new(),
    };
    let lines = numbered_lines(text, origin.line);
    let document = match Syntax::Yaml.parse(text) {
        Ok(Value::Null) => parser.accept(Map::new(), &[]),
        Ok(Value::Object(map)) if !has_repeated_key(&map) && !has_run_on_key(&map) => {
            parser.accept(map, &lines)
        }
        Ok(Value::Object(_)) => parser.recover(&lines, None),
        Ok(_) => {
            let error = SyntaxError::on_line(1, "it is not a map of keys");
            parser.recover(&lines, Some(error))
        }
        Err(error) => parser.recover(&lines, Some(error)),
    };
    Parsed {
        value: document,
        diagnostics: parser.diagnostics,
    }
}

/// The state of parsing one file's frontmatter.
struct Parser<'t, 'o> {
    text: &'t str,
    origin: &'o Origin,
    diagnostics: Vec<Diagnostic>,
}

/// The entries that were recovered, with their positions.
#[derive(Default)]
struct Recovered {
    values: Map<String, Value>,
    spans: HashMap<String, SpanTree>,
}

impl Recovered {
    fn insert(&mut self, key: &str, value: Value, span: SpanTree) {
        self.values.insert(key.to_owned(), value);
        self.spans.insert(key.to_owned(), span);
    }

    fn insert_as_text(&mut self, section: &Section) {
        let span = SpanTree::leaf(section.range());
        self.insert(section.key, section.plain_text().into(), span);
    }
}

impl<'t> Parser<'t, '_> {
    /// Makes a document of valid YAML.
    fn accept(&mut self, mut map: Map<String, Value>, lines: &[Line]) -> Document<'t> {
        self.check_prose(&mut map, lines);
        Document::new(map.into(), self.text, Syntax::Yaml, self.origin.clone())
    }

    /// Makes a document section by section. `error` is reported if no section has one of its own.
    fn recover(&mut self, lines: &[Line], error: Option<SyntaxError>) -> Document<'t> {
        let Recovered { values, spans } = self.recover_map(lines, 0);
        if let Some(error) = error
            && self.diagnostics.is_empty()
        {
            let diagnostic = self.invalid_yaml(&error, self.origin.line);
            self.diagnostics.push(diagnostic);
        }
        let spans = SpanTree::map(0..self.text.len(), spans);
        Document::recovered(values.into(), spans, self.text, self.origin.clone())
    }

    /// Recovers the entries of a map whose keys are indented by `indent`.
    fn recover_map(&mut self, lines: &[Line], indent: usize) -> Recovered {
        let mut recovered = Recovered::default();
        let mut seen_keys = HashSet::new();
        for section in sections(lines, indent, DescriptionEnd::NextRealKey) {
            if !seen_keys.insert(section.key.to_lowercase().replace(['-', '_'], "")) {
                self.report_repeated_key(&section);
                continue;
            }
            let range = section.range();
            let text = &self.text[range.clone()];
            match parse_section(text, &section) {
                Ok(mut map) => {
                    if indent == 0 {
                        self.check_prose(&mut map, section.lines());
                    }
                    let spans = SpanTree::of_yaml(text, range.start);
                    for (key, value) in map {
                        let span = spans.entry(&key).unwrap_or(&spans);
                        recovered.insert(&key, value, span.clone());
                    }
                }
                Err(error) => self.recover_section(&section, indent, &error, &mut recovered),
            }
        }
        recovered
    }

    /// Recovers or reports a section that is invalid even when parsed alone.
    fn recover_section(
        &mut self,
        section: &Section,
        indent: usize,
        error: &SyntaxError,
        recovered: &mut Recovered,
    ) {
        let key = section.key;
        let has_inline_value = !section.inline_value().is_empty();
        let is_header_block = indent == 0
            && HEADER_KEYS.contains(&key)
            && !has_inline_value
            && section.value_indent() > 0;
        let is_wildcard = WILDCARD_KEYS.contains(&key)
            && section.is_single_line()
            && section.inline_value().starts_with('*');
        let invalid_yaml = self.invalid_yaml(error, section.first_line().number);

        if is_header_block {
            let block = self.recover_map(&section.lines()[1..], section.value_indent());
            let span = SpanTree::map(section.range(), block.spans);
            recovered.insert(key, block.values.into(), span);
        } else if !is_restricting_key(key)
            && let Some((line, hidden)) = section.hidden_restriction()
        {
            let message = format!("`{hidden}` is indented under `{key}`, which is not valid YAML");
            let hint =
                format!("start `{hidden}` at the beginning of its line, or put the text in quotes");
            let diagnostic = self.diagnostic(Code::Restriction, line, message, &hint);
            self.diagnostics.push(diagnostic);
        } else if same_key(key, "name") && has_inline_value && !section.is_single_line() {
            // The following lines are something else that went wrong, so no fix is safe.
            self.diagnostics.push(invalid_yaml);
            recovered.insert_as_text(&section.first_line_only());
        } else if is_prose_key(key) || is_wildcard {
            let diagnostic = with_quoting_fix(invalid_yaml, section, indent);
            self.diagnostics.push(diagnostic);
            recovered.insert_as_text(section);
        } else {
            self.report_unreadable(section, error);
        }
    }

    /// Checks the prose in valid YAML, which may still not be read as its author meant it.
    fn check_prose(&mut self, map: &mut Map<String, Value>, lines: &[Line]) {
        let has_structured_prose = map
            .iter()
            .any(|(key, value)| structure_name(value).is_some() && is_prose_key(key));
        if !has_structured_prose && !lines.iter().any(|line| line.text.contains(" #")) {
            return;
        }
        for section in sections(lines, 0, DescriptionEnd::NextKey) {
            if !is_prose_key(section.key) {
                continue;
            }
            let Some(value) = map.get_mut(section.key) else {
                continue;
            };
            if let Some(structure) = structure_name(value) {
                self.report_not_text(&section, structure);
                *value = section.plain_text().into();
            } else if section.key != "name" {
                self.check_for_comment(&section);
            }
        }
    }

    /// Warns if ` #` cuts an unquoted value short, unless it is set off as a comment.
    fn check_for_comment(&mut self, section: &Section) {
        let is_quoted = section.inline_value().starts_with(['"', '\'', '|', '>']);
        if is_quoted || !section.is_single_line() {
            return;
        }
        let line = section.first_line();
        let Some((before, after)) = line.text.split_once(" #") else {
            return;
        };
        if before.ends_with(' ') && after.starts_with(' ') {
            return;
        }
        let message = format!("`{}` ends at ` #`, which starts a comment", section.key);
        let hint = "put the value in quotes to keep the rest";
        let mut diagnostic = self
            .diagnostic(Code::CutShort, line.number, message, hint)
            .column(before.chars().count() as u32 + 2);
        // `# words` may really be a comment.
        if !section.plain_text().contains(" # ") {
            diagnostic = with_quoting_fix(diagnostic, section, 0);
        }
        self.diagnostics.push(diagnostic);
    }

    fn report_not_text(&mut self, section: &Section, structure: &str) {
        let message = format!("YAML reads `{}` as a {structure}, not as text", section.key);
        let line = section.first_line().number;
        let diagnostic = self.diagnostic(Code::NotText, line, message, "put the value in quotes");
        self.diagnostics
            .push(with_quoting_fix(diagnostic, section, 0));
    }

    fn report_repeated_key(&mut self, section: &Section) {
        let code = if is_restricting_key(section.key) {
            Code::Restriction
        } else {
            Code::DroppedKey
        };
        let message = format!("`{}` appears twice", section.key);
        let line = section.first_line().number;
        let diagnostic = self.diagnostic(code, line, message, "keep one of them");
        self.diagnostics.push(diagnostic);
    }

    fn report_unreadable(&mut self, section: &Section, error: &SyntaxError) {
        let (code, problem) = match section.key {
            "" => (Code::DroppedKey, "this text is ignored".to_owned()),
            key if is_restricting_key(key) => {
                (Code::Restriction, format!("`{key}` cannot be read"))
            }
            key => (Code::DroppedKey, format!("`{key}` is ignored")),
        };
        let message = format!("{problem}: {}", error.message);
        let line = section.first_line().number + error.line.saturating_sub(1);
        let line = line.min(section.last_line().number);
        let diagnostic = self.diagnostic(code, line, message, "write it as valid YAML");
        self.diagnostics.push(diagnostic.column(error.column));
    }

    /// Returns the warning for a syntax error in the text that starts on `first_line`.
    fn invalid_yaml(&self, error: &SyntaxError, first_line: u32) -> Diagnostic {
        let line = first_line + error.line.saturating_sub(1);
        let message = format!("the frontmatter is not valid YAML: {}", error.message);
        let hint = "strict tools refuse this file; put the value in quotes";
        self.diagnostic(Code::InvalidYaml, line, message, hint)
            .column(error.column)
    }

    fn diagnostic(&self, code: Code, line: u32, message: String, hint: &str) -> Diagnostic {
        Diagnostic::new(code, &self.origin.at_line(line), message, hint)
    }
}

/// Parses the text of one section into a map with one entry.
fn parse_section(text: &str, section: &Section) -> Result<Map<String, Value>, SyntaxError> {
    if let Value::Object(map) = Syntax::Yaml.parse(text)?
        && map.len() == 1
        && !has_run_on_key(&map)
    {
        return Ok(map);
    }
    if section.is_single_line() && !section.key.is_empty() {
        Err(SyntaxError::on_line(1, "no plain space follows the colon"))
    } else {
        Err(SyntaxError::on_line(2, "its other lines are not indented"))
    }
}

/// Returns whether a known key appears in two spellings, which YAML takes for two keys.
fn has_repeated_key(map: &Map<String, Value>) -> bool {
    let mut earlier_keys: Vec<&str> = Vec::new();
    for key in map.keys().filter(|key| key_class(key).is_some()) {
        if earlier_keys.iter().any(|earlier| same_key(earlier, key)) {
            return true;
        }
        earlier_keys.push(key);
    }
    false
}

/// Returns whether a known key lacks the space after its colon. YAML then takes the value for part
/// of the key, as far as the next `: `.
fn has_run_on_key(map: &Map<String, Value>) -> bool {
    let mut starts = map.keys().filter_map(|key| key_of(key));
    starts.any(|key| key_class(key).is_some())
}

fn structure_name(value: &Value) -> Option<&'static str> {
    match value {
        Value::Array(_) => Some("list"),
        Value::Object(_) => Some("map"),
        _ => None,
    }
}

/// Adds a fix that rewrites a section's value as a block string, or else in quotes.
fn with_quoting_fix(diagnostic: Diagnostic, section: &Section, indent: usize) -> Diagnostic {
    let key = section.key;
    let text = section.plain_text();
    let margin = " ".repeat(indent);

    let mut block = format!("{margin}{key}: |-");
    for line in text.split('\n') {
        block.push('\n');
        if !line.is_empty() {
            block.push_str(&format!("{margin}  {line}"));
        }
    }
    let reads_back = |yaml: &str| Syntax::Yaml.parse(yaml).is_ok_and(|map| map[key] == text);
    let replacement = if text.contains('\n') && reads_back(&block) {
        block
    } else {
        format!(
            "{margin}{key}: {}{}",
            Value::from(text),
            section.trailing_comment()
        )
    };
    let lines = section.first_line().number..=section.last_line().number;
    diagnostic.fix(lines, replacement)
}
