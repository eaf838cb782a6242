//! Parses YAML, TOML and JSON into one kind of value. The order of keys is kept, and a repeated
//! key is an error.

use std::cell::Cell;
use std::fmt;
use std::path::Path;

use crate::text::count_newlines;
use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde_json::{Map, Value};

/// The YAML library bounds how often aliases are followed, but not how much they copy.
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// The YAML library's own limit. It applies this only after scanning, which takes time quadratic in
/// the number of open brackets.
const MAX_NESTING: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    Yaml,
    Toml,
    /// JSON with comments and trailing commas, which VS Code and OpenCode accept.
    Json,
}

/// Why a text does not parse. Lines and columns are counted from 1.
#[derive(Debug, Clone, PartialEq)]
pub struct SyntaxError {
    pub line: u32,
    pub column: u32,
    pub message: String,
}

/// The mistakes that some YAML libraries let pass.
#[derive(Debug, Clone, Copy)]
pub struct YamlLeniency {
    /// The last value of a repeated key holds.
    pub repeated_keys: bool,
    /// A tag such as `!name` is dropped.
    pub unknown_tags: bool,
}

impl YamlLeniency {
    pub const NONE: Self = Self {
        repeated_keys: false,
        unknown_tags: false,
    };
    pub const ALL: Self = Self {
        repeated_keys: true,
        unknown_tags: true,
    };
}

impl Syntax {
    /// Returns the syntax that a file's extension names. The default is YAML.
    pub fn of_file(path: &Path) -> Self {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => Self::Toml,
            Some("json" | "jsonc") => Self::Json,
            _ => Self::Yaml,
        }
    }

    pub fn parse(self, text: &str) -> Result<Value, SyntaxError> {
        match self {
            Self::Yaml => parse_yaml_with(text, YamlLeniency::NONE),
            Self::Toml => parse_toml(text),
            Self::Json => parse_json(text),
        }
    }
}

impl SyntaxError {
    /// Returns an error at the start of a line.
    pub fn on_line(line: u32, message: impl Into<String>) -> Self {
        Self {
            line,
            column: 1,
            message: message.into(),
        }
    }
}

/// Parses YAML as a library with this leniency would.
pub fn parse_yaml_with(text: &str, leniency: YamlLeniency) -> Result<Value, SyntaxError> {
    // Brackets in strings are counted too, hence the margin.
    if bracket_depth(text) > 4 * MAX_NESTING {
        let message = format!("brackets nest more than {MAX_NESTING} deep");
        return Err(SyntaxError::on_line(1, message));
    }
    build_value(serde_yaml::Deserializer::from_str(text), leniency)
        .map_err(|error| yaml_error(&error, text))
}

fn bracket_depth(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut deepest = 0;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}

fn yaml_error(error: &serde_yaml::Error, text: &str) -> SyntaxError {
    let (line, column) = match error.location() {
        Some(location) => (location.line(), location.column()),
        None => (1, 1),
    };
    // The parser may notice a mistake only on the following line.
    let nearby_lines = text.lines().take(line).skip(line.saturating_sub(2));
    let library_message = error.to_string();
    let message = match nearby_lines.filter_map(pasting_mistake).last() {
        Some(message) => message,
        None => library_message.split(" at line ").next().unwrap_or(""),
    };
    SyntaxError {
        line: line as u32,
        column: column as u32,
        message: message.to_owned(),
    }
}

/// Describes what pasting has left in a line. It is hard to see, and the library does not name it.
fn pasting_mistake(line: &str) -> Option<&'static str> {
    const NO_BREAK_SPACE: char = '\u{a0}';

    let content = line.trim_start();
    let indentation = &line[..line.len() - content.len()];
    let (_, value) = content.split_once(':').unwrap_or_default();
    if content.is_empty() {
        None
    } else if indentation.starts_with('\t') {
        Some("a tab indents this line, but YAML allows only spaces")
    } else if indentation.contains(NO_BREAK_SPACE) || value.starts_with(NO_BREAK_SPACE) {
        Some("a no-break space (U+00A0) is used in place of a plain space")
    } else if line.starts_with("```") {
        Some("a code fence (```) is not part of YAML")
    } else {
        None
    }
}

fn parse_toml(text: &str) -> Result<Value, SyntaxError> {
    // The parser would keep each CR in a multi-line string, and so in a hook's script.
    let text = &text.replace("\r\n", "\n");
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let offset = error.span().map_or(0, |span| span.start);
        let before = &text[..text.floor_char_boundary(offset)];
        let start_of_line = before.rsplit('\n').next().unwrap_or_default();
        SyntaxError {
            line: count_newlines(before) + 1,
            column: start_of_line.chars().count() as u32 + 1,
            message: error.message().to_owned(),
        }
    })
}

fn parse_json(text: &str) -> Result<Value, SyntaxError> {
    /// Lets the library, which takes a type and not a seed, use [`ValueBuilder`].
    struct Checked(Value);

    impl<'de> de::Deserialize<'de> for Checked {
        fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            build_value(deserializer, YamlLeniency::NONE).map(Self)
        }
    }

    match jsonc_parser::parse_to_serde_value(text, &jsonc_parser::ParseOptions::default()) {
        Ok(Checked(value)) => Ok(value),
        Err(error) => Err(SyntaxError {
            line: error.line_display() as u32,
            column: error.column_display() as u32,
            message: error.kind().to_string(),
        }),
    }
}

fn build_value<'de, D: de::Deserializer<'de>>(
    deserializer: D,
    leniency: YamlLeniency,
) -> Result<Value, D::Error> {
    let bytes_left = &Cell::new(MAX_EXPANDED_BYTES);
    ValueBuilder {
        bytes_left,
        leniency,
    }
    .deserialize(deserializer)
}

/// Builds a value. Unlike `Value`'s own deserializer, it refuses repeated keys, applies YAML's
/// merge keys, and limits the size of the result.
#[derive(Clone, Copy)]
struct ValueBuilder<'a> {
    bytes_left: &'a Cell<usize>,
    leniency: YamlLeniency,
}

impl ValueBuilder<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        let Some(left) = self.bytes_left.get().checked_sub(bytes) else {
            return Err(E::custom("aliases expand to more than 16 MiB"));
        };
        self.bytes_left.set(left);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for ValueBuilder<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(size_of::<Value>())?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueBuilder<'_> {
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

    // A number that JSON cannot hold becomes text.

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        if value.is_finite() {
            Ok(value.into())
        } else {
            Ok(value.to_string().into())
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        if !self.leniency.unknown_tags {
            return Err(de::Error::invalid_type(de::Unexpected::Enum, &self));
        }
        let (de::IgnoredAny, value) = tagged.variant()?;
        value.newtype_variant_seed(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(self)? {
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        let mut merged_maps = Vec::new();
        while let Some(key) = entries.next_key_seed(self)? {
            let key = match key {
                Value::String(text) => text,
                other => other.to_string(),
            };
            if map.contains_key(&key) && !self.leniency.repeated_keys {
                return Err(de::Error::custom(format_args!("`{key}` appears twice")));
            }
            let value = entries.next_value_seed(self)?;
            if key != "<<" {
                map.insert(key, value);
            } else if let Value::Array(maps) = value {
                merged_maps.extend(maps);
            } else {
                merged_maps.push(value);
            }
        }
        for (key, value) in merged_maps.iter().filter_map(Value::as_object).flatten() {
            map.entry(key).or_insert_with(|| value.clone());
        }
        Ok(map.into())
    }
}
