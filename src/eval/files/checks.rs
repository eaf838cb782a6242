//! Reads the checks of a case in a list, as statements for the judge.
//!
//! Many authors give a check as a comparison, such as `{"type": "not_contains", "value": "x"}`.
//! What it is applied to is up to their own scripts, so here it is put into words.

use crate::dialect::{Node, Read};
use crate::eval::grade::Check;

pub const CHECK_KEYS: &[&str] = &[
    "expectations",
    "assertions",
    "expected_behavior",
    "expected_behaviors",
];

/// A type of check that looks for a text or a pattern.
#[derive(Clone, Copy)]
enum Comparison {
    Contains,
    NotContains,
    Matches,
    NotMatches,
}

pub fn read(case: &Node) -> Read<Vec<Check>> {
    let mut texts = Vec::new();
    for list in CHECK_KEYS.iter().filter_map(|key| case.get(key)) {
        for check in list.items() {
            let Some(text) = statement(&check) else {
                return Err(
                    check.type_error("texts, or maps with `text`, `check` or `description`")
                );
            };
            if text.trim().is_empty() {
                return Err(check.type_error("texts that are not empty"));
            }
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
    }
    if texts.is_empty()
        && let Some(output) = case.get("expected_output")
    {
        // One that is a list or a map still describes the answer.
        texts.push(output.as_written());
        texts.retain(|text| !["", "[]", "{}"].contains(&text.trim()));
    }
    Ok(texts.into_iter().map(Check::for_judge).collect())
}

fn statement(check: &Node) -> Option<String> {
    if !check.value.is_object() {
        return check.text().ok();
    }
    let text_of = |key: &str| check.get(key)?.text().ok();
    let comparison = ["type", "check"]
        .iter()
        .find_map(|key| Comparison::named(&check.get(key)?));
    let Some(comparison) = comparison else {
        // Beside a description, a `check` such as `file_exists` names a function of the author's.
        let keys = match text_of("check") {
            Some(name) if is_identifier(&name) => ["text", "description", "check"],
            _ => ["text", "check", "description"],
        };
        return keys.into_iter().find_map(text_of);
    };

    let operand = text_of("value").or_else(|| text_of("pattern"));
    let described =
        text_of("description").or_else(|| text_of("check").filter(|text| !is_identifier(text)));
    match (text_of("text"), described, operand) {
        (Some(text), _, Some(_)) | (_, Some(text), _) => Some(text),
        (None, None, operand) => comparison.in_words(&operand?),
        // It is a statement or else what to look for. The latter alone would say the opposite.
        (Some(text), None, None) => match comparison {
            Comparison::Contains | Comparison::Matches => Some(text),
            Comparison::NotContains | Comparison::NotMatches => {
                Some(format!("{text} (a check that something is absent)"))
            }
        },
    }
}

fn is_identifier(text: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphabetic() || "_-".contains(character))
}

impl Comparison {
    fn named(name: &Node) -> Option<Self> {
        match name.keyword().replace('-', "_").as_str() {
            "contains" | "output_contains" => Some(Self::Contains),
            "not_contains" | "output_not_contains" => Some(Self::NotContains),
            "regex" | "matches" => Some(Self::Matches),
            "not_regex" | "not_matches" => Some(Self::NotMatches),
            _ => None,
        }
    }

    fn in_words(self, operand: &str) -> Option<String> {
        if operand.is_empty() {
            return None;
        }
        Some(match self {
            Self::Contains => format!("The output contains `{operand}`"),
            Self::NotContains => format!("The output does not contain `{operand}`"),
            Self::Matches => format!("The output has a match of the pattern /{operand}/"),
            Self::NotMatches => format!("The output has no match of the pattern /{operand}/"),
        })
    }
}
