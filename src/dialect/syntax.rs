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
    let depths = text.bytes().scan(0usize, |depth, byte| {
        *depth = match byte {
            b'[' | b'{' => *depth + 1,
            b']' | b'}' => depth.saturating_sub(1),
            _ => *depth,
        };
        Some(*depth)
    });
    if depths.max().is_some_and(|depth| depth > 4 * NESTING) {
        return Err(SyntaxError { line: 1, column: 1, message: format!("brackets nest more than {NESTING} deep") });
    }
    Seed(&Cell::new(EXPANDED_BYTES)).deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |at| (at.line() as u32, at.column() as u32));
        let message = error.to_string();
        SyntaxError { line, column, message: message.split(" at line ").next().unwrap_or_default().to_owned() }
    })
}

pub fn toml(text: &str) -> Result<Value, SyntaxError> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        let column = before.chars().rev().take_while(|character| *character != '\n').count() as u32 + 1;
        SyntaxError { line: before.matches('\n').count() as u32 + 1, column, message: error.message().to_owned() }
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
    let parsed = jsonc_parser::parse_to_serde_value::<Checked>(text, &jsonc_parser::ParseOptions::default());
    parsed.map(|checked| checked.0).map_err(|error| SyntaxError {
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
        let left = self.0.get().checked_sub(bytes).ok_or_else(|| E::custom("aliases expand to more than 16 MiB"))?;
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
        Ok(if value.is_finite() { value.into() } else { value.to_string().into() })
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
