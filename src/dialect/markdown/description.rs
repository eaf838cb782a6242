//! Rewrites the `description` in a file's frontmatter, and leaves every other byte alone.

use serde_json::Value;

use super::MarkdownFile;
use super::section::{DescriptionEnd, numbered_lines, sections};
use crate::definition::{Fix, Origin};
use crate::dialect::apply_fixes;
use crate::dialect::keys::same_key;

/// Returns `text` with another description, or `None` if that cannot be done without changing what
/// the rest of the frontmatter means.
pub fn with_description(text: &str, description: &str) -> Option<String> {
    let origin = Origin::default();
    let file = MarkdownFile::parse(text, &origin);
    let lines = numbered_lines(file.parts.head?, file.parts.head_line);
    let key = file.frontmatter().entry("description")?.key.to_owned();
    let mut expected = file.frontmatter().value.clone();
    expected[&key] = description.into();

    for end in [DescriptionEnd::NextKey, DescriptionEnd::NextRealKey] {
        let sections = sections(&lines, 0, end);
        let section = sections
            .iter()
            .find(|section| same_key(section.key, "description"))?;
        // Plain text is the first choice. A JSON string is valid YAML too.
        for value in [description.to_owned(), Value::from(description).to_string()] {
            let replacement = format!("{key}: {value}");
            let alone = serde_yaml::from_str::<Value>(&replacement);
            if !alone.is_ok_and(|map| map[&key] == description) {
                continue;
            }
            let fix = Fix {
                lines: section.first_line().number..=section.last_line().number,
                replacement,
            };
            let edited = apply_fixes(text, [&fix]);
            if *MarkdownFile::parse(&edited, &origin).frontmatter().value == expected {
                return Some(edited);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_description_changes_whatever_its_form() {
        let old_values = [
            " Old",
            " 'Old'",
            " >-\r\n  Old\r\n\r\n  and long",
            "\r\n  Old",
            " Use when: asked",
        ];
        let file = |value: &str| {
            format!(
                "---\r\n# Note\r\nname: a\r\ndescription:{value}\r\nlicense: MIT\r\n---\r\nBody"
            )
        };
        for old in old_values {
            let text = file(old);

            assert_eq!(with_description(&text, "New"), Some(file(" New")));
            assert_eq!(
                with_description(&text, "a: b # c"),
                Some(file(r#" "a: b # c""#))
            );
            assert_eq!(with_description(&text, "true"), Some(file(r#" "true""#)));
        }
    }

    #[test]
    fn a_description_that_another_key_shares_is_not_rewritten() {
        let text = "---\ndescription: &text Old\nsummary: *text\n---\n";

        assert_eq!(with_description(text, "New"), None);
    }
}
