//! Formats values as YAML the way that a person would write them: short lists on one line, long
//! text as a block, and quotes only where they are needed.
//!
//! `serde_yaml` offers no control over style, so it is only asked whether a plain form is safe.
//! Any change to [`YamlStyle::Portable`] puts the exports that users have behind their sources.

use serde_json::{Map, Value, json};

use crate::text::needs_escaping;

/// A longer list gets a line for each item.
const MAX_FLOW_LENGTH: usize = 100;
/// The words that YAML 1.1 reads as booleans, and YAML 1.2 does not.
const OLD_BOOLEANS: &[&str] = &["y", "n", "yes", "no", "on", "off"];

/// Who reads the YAML, which decides what needs quotes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum YamlStyle {
    /// For definitions. The hosts' parsers differ, so a text is plain only if all read it as text.
    Portable,
    /// For scenarios, which only greenroom reads.
    Scenario,
}

impl YamlStyle {
    /// Formats a map as a document, with a line for each key.
    pub fn document(self, map: &Map<String, Value>) -> String {
        let mut text = String::new();
        self.write_map(&mut text, map, 0);
        text
    }

    /// Formats any value on one line, such as `[a, b]`.
    pub fn flow(self, value: &Value) -> String {
        match value {
            Value::String(text) => self.scalar(text),
            Value::Array(items) => {
                let items: Vec<_> = items.iter().map(|item| self.flow(item)).collect();
                format!("[{}]", items.join(", "))
            }
            Value::Object(map) if self == Self::Scenario && !map.is_empty() => {
                let mut entries = Vec::new();
                for (key, value) in map {
                    entries.push(format!("{}: {}", self.scalar(key), self.flow(value)));
                }
                format!("{{ {} }}", entries.join(", "))
            }
            other => self.escape_json(&other.to_string()),
        }
    }

    /// Formats a text so that it can stand anywhere on a line, also as a key or between brackets.
    pub fn scalar(self, text: &str) -> String {
        let is_word_char = |c: char| c.is_alphanumeric() || "-_./".contains(c);
        let is_plain = match self {
            Self::Portable => text.chars().all(is_word_char) && is_plain_in_every_host(text),
            Self::Scenario => {
                text.chars().all(|c| is_word_char(c) || c == ' ')
                    && parses_as(&format!("[{text}]"), &json!([text]))
            }
        };
        if is_plain {
            text.to_owned()
        } else {
            self.escape_json(&json!(text).to_string())
        }
    }

    /// Formats a text as the value of a key. One of several lines becomes a block that is indented
    /// by `indent` spaces, if that keeps it as it is.
    pub fn text(self, text: &str, indent: usize) -> String {
        if text.trim_end().contains('\n') {
            let block = literal_block(text, indent);
            let is_safe = match self {
                Self::Portable => is_block_in_every_host(text),
                Self::Scenario => parses_as(&format!("key: {block}\n"), &json!({"key": text})),
            };
            if is_safe {
                return block;
            }
        }
        if self == Self::Portable && is_plain_in_every_host(text) {
            return text.to_owned();
        }
        self.scalar(text)
    }

    /// Makes JSON text one line of YAML, by escaping the characters that only JSON accepts.
    pub fn escape_json(self, json: &str) -> String {
        let mut text = String::new();
        for c in json.chars() {
            let is_escaped = match self {
                Self::Portable => is_unprintable(c) && c.len_utf16() == 1,
                Self::Scenario => {
                    c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c)
                }
            };
            if is_escaped {
                text += &format!("\\u{:04x}", u32::from(c));
            } else {
                text.push(c);
            }
        }
        match self {
            // Claude Code ends the frontmatter at any `---`.
            Self::Portable => text.replace("---", r"-\u002d\u002d"),
            Self::Scenario => text,
        }
    }

    fn write_map(self, text: &mut String, map: &Map<String, Value>, indent: usize) {
        for (key, value) in map {
            *text += &format!("{}{}:", " ".repeat(indent), self.scalar(key));
            match value {
                Value::Object(map) if !map.is_empty() => {
                    text.push('\n');
                    self.write_map(text, map, indent + 2);
                }
                Value::Array(items) if !fits_on_a_line(items) => {
                    text.push('\n');
                    self.write_items(text, items, indent + 2);
                }
                Value::String(string) => *text += &format!(" {}\n", self.text(string, indent + 2)),
                value => *text += &format!(" {}\n", self.flow(value)),
            }
        }
    }

    fn write_items(self, text: &mut String, items: &[Value], indent: usize) {
        for item in items {
            match item {
                Value::Object(map) if !map.is_empty() => {
                    let dash = text.len() + indent;
                    self.write_map(text, map, indent + 2);
                    text.replace_range(dash..=dash, "-");
                }
                item => *text += &format!("{}- {}\n", " ".repeat(indent), self.flow(item)),
            }
        }
    }
}

fn fits_on_a_line(items: &[Value]) -> bool {
    let mut length = 0;
    for item in items {
        length += match item {
            Value::Array(_) | Value::Object(_) => return false,
            item => item.to_string().len(),
        };
    }
    length <= MAX_FLOW_LENGTH
}

fn literal_block(text: &str, indent: usize) -> String {
    let mut block = if text.ends_with('\n') { "|" } else { "|-" }.to_owned();
    for line in text.lines() {
        block.push('\n');
        if !line.is_empty() {
            block.push_str(&" ".repeat(indent));
            block.push_str(line);
        }
    }
    block
}

fn is_plain_in_every_host(text: &str) -> bool {
    text.starts_with(char::is_alphabetic)
        && !needs_escapes(text)
        && !text.contains('\t')
        && !OLD_BOOLEANS
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text))
        && serde_yaml::to_string(text).is_ok_and(|yaml| yaml.strip_suffix('\n') == Some(text))
}

fn is_block_in_every_host(text: &str) -> bool {
    !needs_escapes(text)
        && text.trim() == text
        && serde_yaml::to_string(text).is_ok_and(|yaml| yaml.starts_with("|-\n"))
}

/// Returns whether some host would misread a text that is not in double quotes.
fn needs_escapes(text: &str) -> bool {
    text.contains("---") || text.contains(is_unprintable)
}

fn is_unprintable(character: char) -> bool {
    needs_escaping(character) || matches!(character, '\u{fffe}' | '\u{ffff}')
}

fn parses_as(yaml: &str, expected: &Value) -> bool {
    serde_yaml::from_str::<Value>(yaml).is_ok_and(|parsed| parsed == *expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_style_quotes_what_its_readers_would_misread() {
        for (text, portable, scenario) in [
            ("Read", "Read", "Read"),
            ("true", r#""true""#, r#""true""#),
            ("no", r#""no""#, "no"),
            ("./run", r#""./run""#, "./run"),
            (
                "Reads, then writes",
                "Reads, then writes",
                r#""Reads, then writes""#,
            ),
            ("a --- b", r#""a -\u002d\u002d b""#, "a --- b"),
            ("a\n\nb", "|-\n  a\n\n  b", "|-\n  a\n\n  b"),
            ("a\nb\n", r#""a\nb\n""#, "|\n  a\n  b"),
            ("a\u{2028}", r#""a\u2028""#, r#""a\u2028""#),
        ] {
            assert_eq!(YamlStyle::Portable.text(text, 2), portable);
            assert_eq!(YamlStyle::Scenario.text(text, 2), scenario);
        }
    }
}
