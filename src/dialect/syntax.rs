//! YAML, TOML and JSON into one kind of value, with key order kept and repeated keys refused.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// The YAML library bounds how often aliases are followed, not how much they copy.
const EXPANDED_BYTES: usize = 16 << 20;
/// The library's own bound. It applies it only after scanning, which takes quadratic time in open brackets.
const NESTING: usize = 128;

#[derive(Debug, Clone, PartialEq)]
pub struct SyntaxError {
    pub line: u32,
    pub column: u32,
    pub message: String,
}

pub fn yaml(text: &str) -> Result<Value, SyntaxError> {
    flat_map(text).map_or_else(|| any_yaml(text), |map| Ok(map.into()))
}

/// Lines of `key: text`, as most frontmatter is, and `None` for anything of which only the library can be sure.
/// The library would take half of the time that loading takes.
pub(super) fn flat_map(text: &str) -> Option<Map<String, Value>> {
    let is_special = |c: char| {
        c.is_control()
            || matches!(
                c,
                '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}'..='\u{ffff}'
            )
    };
    let mut map = Map::new();
    for line in text.lines() {
        let (key, rest) = line.split_once(": ")?;
        let is_word = key.len() <= 64
            && key.starts_with(|c: char| c.is_ascii_lowercase())
            && key
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_'));
        if !is_word || rest.contains(is_special) {
            return None;
        }
        let value = match rest.trim_matches(' ') {
            "true" => true.into(),
            "false" => false.into(),
            "True" | "TRUE" | "False" | "FALSE" | "null" | "Null" | "NULL" => return None,
            quoted if quoted.starts_with('"') => quoted[1..]
                .strip_suffix('"')
                .filter(|inner| !inner.contains(['"', '\\']))?
                .into(),
            quoted if quoted.starts_with('\'') => quoted[1..]
                .strip_suffix('\'')
                .filter(|inner| !inner.contains('\''))?
                .into(),
            plain if plain.ends_with(':') || plain.contains(": ") || plain.contains(" #") => {
                return None;
            }
            plain => plain
                .starts_with(char::is_alphabetic)
                .then_some(plain)?
                .into(),
        };
        if map.insert(key.to_owned(), value).is_some() {
            return None;
        }
    }
    (!map.is_empty()).then_some(map)
}

pub(super) fn any_yaml(text: &str) -> Result<Value, SyntaxError> {
    let depths = text.bytes().scan(0usize, |depth, byte| {
        *depth = match byte {
            b'[' | b'{' => *depth + 1,
            b']' | b'}' => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    if depths.max().is_some_and(|depth| depth > 4 * NESTING) {
        return Err(SyntaxError {
            line: 1,
            column: 1,
            message: format!("brackets nest more than {NESTING} deep"),
        });
    }
    Seed(&Cell::new(EXPANDED_BYTES))
        .deserialize(serde_yaml::Deserializer::from_str(text))
        .map_err(|error| {
            let (line, column) = error
                .location()
                .map_or((1, 1), |at| (at.line() as u32, at.column() as u32));
            let message = error.to_string();
            let near = text
                .lines()
                .take(line as usize)
                .skip(line.saturating_sub(2) as usize);
            let cause = near
                .filter_map(unseen_cause)
                .last()
                .or(message.split(" at line ").next());
            SyntaxError {
                line,
                column,
                message: cause.unwrap_or_default().to_owned(),
            }
        })
}

/// What pasting leaves in a line, which is hard to see and which the library's message does not name.
fn unseen_cause(line: &str) -> Option<&'static str> {
    let (margin, rest) = line.split_at(line.len() - line.trim_start().len());
    match () {
        () if rest.is_empty() => None,
        () if margin.starts_with('\t') => Some("a tab indents a line, where only spaces may"),
        () if margin.contains('\u{a0}')
            || rest
                .split_once(':')
                .is_some_and(|(_, value)| value.starts_with('\u{a0}')) =>
        {
            Some("a no-break space (U+00A0) stands where a plain one must")
        }
        () if line.starts_with("```") => Some("a code fence (```) is no part of YAML"),
        () => None,
    }
}

pub fn toml(text: &str) -> Result<Value, SyntaxError> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        let column = before
            .chars()
            .rev()
            .take_while(|character| *character != '\n')
            .count() as u32
            + 1;
        SyntaxError {
            line: before.matches('\n').count() as u32 + 1,
            column,
            message: error.message().to_owned(),
        }
    })
}

/// Comments and trailing commas are accepted, as VS Code and OpenCode accept them.
pub fn json(text: &str) -> Result<Value, SyntaxError> {
    struct Checked(Value);
    impl<'de> de::Deserialize<'de> for Checked {
        fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            Seed(&Cell::new(EXPANDED_BYTES)).deserialize(from).map(Self)
        }
    }
    let parsed =
        jsonc_parser::parse_to_serde_value::<Checked>(text, &jsonc_parser::ParseOptions::default());
    parsed
        .map(|checked| checked.0)
        .map_err(|error| SyntaxError {
            line: error.line_display() as u32,
            column: error.column_display() as u32,
            message: error.kind().to_string(),
        })
}

/// Builds a value, and counts its size against what is left.
#[derive(Clone, Copy)]
struct Seed<'a>(&'a Cell<usize>);

impl Seed<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let left = self
            .0
            .get()
            .checked_sub(bytes)
            .ok_or_else(|| E::custom("aliases expand to more than 16 MiB"))?;
        self.0.set(left);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        self.spend(size_of::<Value>())?;
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a map; a value that starts with `!` needs quotes")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(if value.is_finite() {
            value.into()
        } else {
            value.to_string().into()
        })
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len()).map(|()| value.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (mut map, mut merged) = (Map::new(), Vec::new());
        while let Some(key) = entries.next_key_seed(self)? {
            let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
            if map.contains_key(&key) {
                return Err(de::Error::custom(format_args!("`{key}` appears twice")));
            }
            match entries.next_value_seed(self)? {
                Value::Array(maps) if key == "<<" => merged.extend(maps),
                value if key == "<<" => merged.push(value),
                value => _ = map.insert(key, value),
            }
        }
        for (key, value) in merged.iter().filter_map(Value::as_object).flatten() {
            map.entry(key).or_insert_with(|| value.clone());
        }
        Ok(map.into())
    }
}
