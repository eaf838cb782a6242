//! Regular expressions in JavaScript's syntax, as Claude Code's graders have them.
//!
//! `fancy_regex` has nearly the same syntax. This file rewrites the few forms that differ.

use fancy_regex::Regex;

const DIGIT: &str = "0-9";
const WORD: &str = "0-9A-Za-z_";
/// The characters that need a backslash to stand for themselves, in a class or outside one.
const SPECIAL: &str = r"\.+*?()|[]{}^$#&-~";

/// Compiles a pattern with its flags, or says what is wrong with them.
pub fn compile(pattern: &str, flags: &str) -> Result<Regex, String> {
    let mut prefix = String::new();
    for flag in flags.trim().chars() {
        match flag {
            'i' | 'm' | 's' => prefix += &format!("(?{flag})"),
            // These change nothing about whether, or how often, a pattern matches.
            'g' | 'u' | 'd' => {}
            _ => return Err(format!("the flag `{flag}` is not supported")),
        }
    }
    Regex::new(&(prefix + &translate(pattern))).map_err(|error| error.to_string())
}

fn translate(pattern: &str) -> String {
    let mut translated = String::new();
    let mut in_class = false;
    let mut rest = pattern;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' => {
                let Some(escaped) = rest.chars().next() else {
                    translated.push('\\');
                    break;
                };
                rest = &rest[escaped.len_utf8()..];
                translated += &translate_escape(escaped, in_class);
                if "pPu".contains(escaped)
                    && rest.starts_with('{')
                    && let Some(end) = rest.find('}')
                {
                    translated += &rest[..=end];
                    rest = &rest[end + 1..];
                }
                // After a set such as `\w`, a hyphen cannot make a range.
                if in_class && "dDwWsS".contains(escaped) && rest.starts_with('-') {
                    translated += r"\-";
                    rest = &rest[1..];
                }
            }
            '[' if !in_class && rest.starts_with("^]") => {
                translated += r"[\s\S]";
                rest = &rest[2..];
            }
            '[' | '&' | '~' if in_class => translated += &format!("\\{character}"),
            '{' if !in_class && !starts_with_count(rest) => translated += r"\{",
            _ => {
                in_class = (in_class || character == '[') && character != ']';
                translated.push(character);
            }
        }
    }
    translated
}

/// In JavaScript, digits, word characters and word boundaries are those of ASCII.
fn translate_escape(escaped: char, in_class: bool) -> String {
    let word = format!("[{WORD}]");
    match escaped {
        'd' => format!("[{DIGIT}]"),
        'D' => format!("[^{DIGIT}]"),
        'w' => word,
        'W' => format!("[^{WORD}]"),
        'b' if !in_class => format!("(?:(?<={word})(?!{word})|(?<!{word})(?={word}))"),
        _ if escaped.is_ascii_alphanumeric() || SPECIAL.contains(escaped) => format!("\\{escaped}"),
        _ => escaped.to_string(),
    }
}

/// Returns whether what follows a `{` makes it a repetition, as in `{2}` or `{2,5}`.
fn starts_with_count(rest: &str) -> bool {
    let is_count = |c: char| c.is_ascii_digit() || c == ',';
    rest.starts_with(|c: char| c.is_ascii_digit())
        && rest.trim_start_matches(is_count).starts_with('}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_javascript() {
        let examples = [
            (
                r#""skill"\s*:\s*"(?:[\w-]+:)?a-b""#,
                "",
                r#"{"skill":"p-q:a-b"}"#,
                true,
            ),
            (r"^b.c$", "ims", "a\nB\nC\nd", true),
            (r"^b$", "", "a\nb", false),
            (r"a[^]b", "", "a\nb", true),
            (r"^[\w-.]+$", "", "a-b.c", true),
            (r"^[[\]]+$", "", "[]", true),
            (r"\d", "", "٣", false),
            (r"\bAPI\b", "", "用API来", true),
            (r"\bAPI\b", "", "RAPID", false),
            (r"{name}: a{2}", "", "{name}: aa", true),
            (r"\<b\>\/\u00e9", "", "<b>/é", true),
            (r"(?<x>a)(?!b)\k<x>", "g", "aa", true),
            (r"\p{Lu}", "u", "É", true),
        ];
        for (pattern, flags, text, expected) in examples {
            let regex = compile(pattern, flags).unwrap();
            assert_eq!(
                regex.is_match(text).unwrap(),
                expected,
                "/{pattern}/ on {text}"
            );
        }
    }

    #[test]
    fn a_bad_pattern_or_flag_is_an_error() {
        assert!(compile("(a", "").is_err());
        assert!(compile("a\\", "").is_err());
        assert!(compile("a", "x").is_err());
    }
}
