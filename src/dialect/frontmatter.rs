//! Reads a Markdown file's frontmatter: strictly if it can, else part by part.

use serde_json::{Map, Value};

use super::keys::{Class, class, near_miss, same_key};
use super::sheet::indent;
use super::syntax::{self, SyntaxError};
use crate::definition::{Code, Diagnostic, Origin, limits};

/// What starts the lines of the examples in a description.
const DIALOGUE: &[&str] = &["user", "assistant", "commentary", "example", "note"];

/// The keys of `head`, whose first line is that of `origin`.
pub fn read(head: &str, origin: &Origin, found: &mut Vec<Diagnostic>) -> Map<String, Value> {
    if head.len() > limits::FRONTMATTER_BYTES {
        let message = "the frontmatter is larger than 256 KiB";
        found.push(Diagnostic::new(
            Code::TooLarge,
            origin,
            message,
            "move long text into the body or a mentioned file",
        ));
        return read(
            &head[..head.floor_char_boundary(1024)],
            origin,
            &mut Vec::new(),
        );
    }
    let lines: Vec<_> = head.lines().collect();
    let mut recovery = Recovery { origin, found };
    let error = match syntax::yaml(head) {
        Ok(Value::Null) => return Map::new(),
        Ok(Value::Object(map)) if repeated_key(&map).is_none() && !runs_together(&map) => {
            return recovery.mend_prose(map, &lines);
        }
        Ok(Value::Object(_)) => None,
        Ok(_) => Some(SyntaxError {
            line: 1,
            column: 1,
            message: "it is not a map of keys".to_owned(),
        }),
        Err(error) => Some(error),
    };
    let before = recovery.found.len();
    let map = recovery.recover(&lines, 0, 0);
    if let Some(error) = error.filter(|_| recovery.found.len() == before) {
        recovery.found.push(recovery.invalid(&error, 0));
    }
    map
}

fn repeated_key(map: &Map<String, Value>) -> Option<&String> {
    let known: Vec<_> = map.keys().filter(|key| class(key).is_some()).collect();
    known
        .iter()
        .enumerate()
        .find(|(at, key)| known[..*at].iter().any(|earlier| same_key(earlier, key)))
        .map(|(_, key)| *key)
}

/// Without a plain space after its colon, a key takes in its value as far as the next `: `.
fn runs_together(map: &Map<String, Value>) -> bool {
    map.keys()
        .any(|key| key_of(key).is_some_and(|start| class(start).is_some()))
}

/// A key with the lines that belong to it.
struct Part<'a> {
    key: &'a str,
    start: usize,
    lines: &'a [&'a str],
}

struct Recovery<'a> {
    origin: &'a Origin,
    found: &'a mut Vec<Diagnostic>,
}

impl Recovery<'_> {
    /// Looks at the prose of valid YAML, which may still not say what its author meant.
    fn mend_prose(&mut self, mut map: Map<String, Value>, lines: &[&str]) -> Map<String, Value> {
        let doubtful = |(key, value): (&String, &Value)| {
            (value.is_array() || value.is_object()) && class(key) == Some(Class::Prose)
        };
        if !map.iter().any(doubtful) && !lines.iter().any(|line| line.contains(" #")) {
            return map;
        }
        for part in parts(lines, 0, false)
            .iter()
            .filter(|part| class(part.key) == Some(Class::Prose))
        {
            let (text, at) = (part.plain_text(), self.at(part.start));
            let Some(value) = map.get_mut(part.key) else {
                continue;
            };
            if value.is_array() || value.is_object() {
                let message = format!(
                    "YAML reads `{}` as a {}, not as text",
                    part.key,
                    if value.is_array() { "list" } else { "map" }
                );
                self.found.push(self.with_fix(
                    Diagnostic::new(Code::NotText, &at, message, "put the value in quotes"),
                    part,
                    0,
                    &text,
                ));
                *value = text.into();
            } else if part.key != "name"
                && part.lines.len() == 1
                && !part.raw().starts_with(['"', '\'', '|', '>'])
            {
                let Some(cut) = part.lines[0].find(" #") else {
                    continue;
                };
                let message = format!("`{}` ends at ` #`, which starts a comment", part.key);
                let column = part.lines[0][..cut].chars().count() as u32 + 2;
                let warning = Diagnostic::new(
                    Code::CutShort,
                    &at,
                    message,
                    "put the value in quotes to keep the rest",
                )
                .column(column);
                // `# words` may really be a comment.
                self.found.push(if text.contains(" # ") {
                    warning
                } else {
                    self.with_fix(warning, part, 0, &text)
                });
            }
        }
        map
    }

    /// Reads each part alone. `lines` start at line `offset` of the frontmatter, and their keys at column `depth`.
    fn recover(&mut self, lines: &[&str], offset: usize, depth: usize) -> Map<String, Value> {
        let mut map = Map::new();
        let mut seen = std::collections::HashSet::new();
        for mut part in parts(lines, depth, true) {
            part.start += offset;
            let (key, at) = (part.key, self.at(part.start));
            let restricts = class(key) == Some(Class::Restricts);
            if !seen.insert(key.to_lowercase().replace(['-', '_'], "")) {
                let code = if restricts {
                    Code::Restriction
                } else {
                    Code::DroppedKey
                };
                self.found.push(Diagnostic::new(
                    code,
                    &at,
                    format!("`{key}` appears twice"),
                    "keep one of them",
                ));
                continue;
            }
            let error = match syntax::yaml(&part.lines.join("\n")) {
                Ok(Value::Object(alone)) if alone.len() == 1 && !runs_together(&alone) => {
                    let mut mended = Recovery {
                        origin: &at,
                        found: self.found,
                    };
                    map.extend(if depth == 0 {
                        mended.mend_prose(alone, part.lines)
                    } else {
                        alone
                    });
                    continue;
                }
                Ok(_) if part.lines.len() == 1 && !key.is_empty() => SyntaxError {
                    line: 1,
                    column: 1,
                    message: "no plain space follows the colon".to_owned(),
                },
                Ok(_) => SyntaxError {
                    line: 2,
                    column: 1,
                    message: "its further lines are not indented".to_owned(),
                },
                Err(error) => error,
            };
            let nested = part
                .lines
                .iter()
                .skip(1)
                .find(|line| !line.trim().is_empty())
                .map_or(0, |line| indent(line));
            let is_prose = class(key) == Some(Class::Prose);
            if depth == 0
                && nested > 0
                && part.raw().is_empty()
                && ["meta", "bundle", "profile"].contains(&key)
            {
                map.insert(
                    key.to_owned(),
                    self.recover(&part.lines[1..], part.start + 1, nested)
                        .into(),
                );
            } else if let Some((at, hidden)) = part.hidden_restriction().filter(|_| !restricts) {
                let message =
                    format!("`{hidden}` is indented under `{key}`, which is not valid YAML");
                let hint = format!(
                    "start `{hidden}` at the beginning of its line, or put the text in quotes"
                );
                self.found.push(Diagnostic::new(
                    Code::Restriction,
                    &self.at(part.start + at),
                    message,
                    hint,
                ));
            } else if same_key(key, "name") && part.lines.len() > 1 && !part.raw().is_empty() {
                // The further lines are something else gone wrong, so no fix is safe.
                self.found.push(self.invalid(&error, part.start));
                map.insert(
                    key.to_owned(),
                    Part {
                        lines: &part.lines[..1],
                        ..part
                    }
                    .plain_text()
                    .into(),
                );
            } else if is_prose
                || (part.lines.len() == 1
                    && part.raw().starts_with('*')
                    && ["tools", "agents", "applyTo"].contains(&key))
            {
                let text = part.plain_text();
                self.found.push(self.with_fix(
                    self.invalid(&error, part.start),
                    &part,
                    depth,
                    &text,
                ));
                map.insert(key.to_owned(), text.into());
            } else {
                let (code, outcome) = if restricts {
                    (Code::Restriction, "cannot be read")
                } else {
                    (Code::DroppedKey, "is ignored")
                };
                let subject = if key.is_empty() {
                    "this text".to_owned()
                } else {
                    format!("`{key}`")
                };
                let line =
                    self.at(part.start + (error.line as usize).clamp(1, part.lines.len()) - 1);
                let message = format!("{subject} {outcome}: {}", error.message);
                self.found.push(
                    Diagnostic::new(code, &line, message, "write it as valid YAML")
                        .column(error.column),
                );
            }
        }
        map
    }

    fn invalid(&self, error: &SyntaxError, offset: usize) -> Diagnostic {
        let message = format!("the frontmatter is not valid YAML: {}", error.message);
        let at = self.at(offset + error.line.max(1) as usize - 1);
        Diagnostic::new(
            Code::InvalidYaml,
            &at,
            message,
            "strict tools refuse this file; put the value in quotes",
        )
        .column(error.column)
    }

    fn with_fix(&self, found: Diagnostic, part: &Part, depth: usize, text: &str) -> Diagnostic {
        let margin = " ".repeat(depth);
        let indented = text.split('\n').map(|line| {
            if line.is_empty() {
                "\n".to_owned()
            } else {
                format!("\n{margin}  {line}")
            }
        });
        let block = format!("{margin}{}: |-{}", part.key, indented.collect::<String>());
        let reads_back =
            text.contains('\n') && syntax::yaml(&block).is_ok_and(|value| value[part.key] == text);
        let replacement = if reads_back {
            block
        } else {
            format!("{margin}{}: {}", part.key, Value::from(text))
        };
        let first = self.at(part.start).line;
        found.fix(first..=first + part.lines.len() as u32 - 1, replacement)
    }

    fn at(&self, offset: usize) -> Origin {
        self.origin.at_line(self.origin.line + offset as u32)
    }
}

/// Cuts at keys in column `depth`. With `lenient`, prose goes on over lines that only look like keys, as `user:` does.
fn parts<'a>(lines: &'a [&'a str], depth: usize, lenient: bool) -> Vec<Part<'a>> {
    let is_filler = |line: &str| {
        line.trim().is_empty() || line.trim_start().starts_with('#') && indent(line) <= depth
    };
    let mut starts: Vec<(usize, &str)> = Vec::new();
    for (at, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| !is_filler(line))
    {
        let prose = starts
            .last()
            .filter(|(_, key)| lenient && same_key(key, "description"));
        let in_prose = prose.is_some();
        // Until prose has spilt into the margin, a word in lower case is more likely another tool's key.
        let is_stranger = |key: &str| {
            !DIALOGUE.contains(&key)
                && prose.is_some_and(|(start, _)| {
                    lines[start + 1..at]
                        .iter()
                        .all(|line| is_filler(line) || indent(line) > depth)
                })
        };
        let ends_prose = |key: &str| {
            let restricts = class(near_miss(key).unwrap_or(key)) == Some(Class::Restricts);
            let lower_case = key.starts_with(char::is_lowercase);
            (class(key).is_some() && (lower_case || restricts))
                || (lower_case && (restricts || is_stranger(key)))
        };
        match key_of(line).filter(|key| indent(line) <= depth && (!in_prose || ends_prose(key))) {
            Some(key) => starts.push((at, key)),
            None if starts.is_empty() => starts.push((at, "")),
            None => {}
        }
    }
    let ends = starts
        .iter()
        .skip(1)
        .map(|(at, _)| *at)
        .chain([lines.len()]);
    let part = |(&(start, key), end): (&(usize, &'a str), usize)| {
        let length = lines[start..end]
            .iter()
            .rposition(|line| !is_filler(line))
            .map_or(1, |last| last + 1);
        Part {
            key,
            start,
            lines: &lines[start..start + length],
        }
    };
    starts.iter().zip(ends).map(part).collect()
}

pub fn key_of(line: &str) -> Option<&str> {
    let (key, rest) = line.trim_start().split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = key.starts_with(char::is_alphabetic)
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
    (is_word
        && (rest.is_empty()
            || rest.starts_with(char::is_whitespace)
            || class(key) == Some(Class::Restricts)))
    .then_some(key)
}

impl Part<'_> {
    /// What follows the colon on the first line.
    fn raw(&self) -> &str {
        self.lines[0]
            .split_once(':')
            .map_or("", |(_, rest)| rest.trim())
    }

    fn plain_text(&self) -> String {
        let first = if ["|", "|-", "|+", ">", ">-", ">+"].contains(&self.raw()) {
            ""
        } else {
            self.raw()
        };
        let rest = self.lines[1..].iter().map(|line| line.trim());
        let text = std::iter::once(first)
            .chain(rest)
            .collect::<Vec<_>>()
            .join("\n");
        let text = text.trim();
        ['"', '\'']
            .iter()
            .find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote))
            .unwrap_or(text)
            .to_owned()
    }

    /// A restricting key that a stray space or tab has put inside this part.
    fn hidden_restriction(&self) -> Option<(usize, &str)> {
        // To YAML a carriage return alone also ends a line.
        let lines = self
            .lines
            .iter()
            .enumerate()
            .flat_map(|(at, line)| line.split('\r').map(move |piece| (at, piece)));
        let mut keys = lines
            .skip(usize::from(!self.key.is_empty()))
            .filter_map(|(at, line)| Some((at, key_of(line)?)));
        keys.find(|(_, key)| {
            key.starts_with(char::is_lowercase) && class(key) == Some(Class::Restricts)
        })
    }
}
