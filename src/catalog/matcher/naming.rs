//! Recognises a request that asks for a skill by its name.

use crate::catalog::Entry;
use crate::definition::Skill;

/// Returns whether a lower-case request says "NAME skill", "skill NAME" or "$NAME" to ask for it.
pub fn asks_by_name(request: &str, skill: &Entry<Skill>) -> bool {
    if !request.contains("skill") && !request.contains('$') {
        return false;
    }
    // Spaces on both sides make a search for a phrase match only whole words.
    let request = format!(" {} ", without_punctuation(request));
    for key in &skill.keys {
        let name = without_punctuation(key);
        for phrase in [
            format!(" {name} skill "),
            format!(" skill {name} "),
            format!(" ${name} "),
        ] {
            if let Some(start) = request.find(&phrase)
                && !negates_what_follows(&request[..start])
            {
                return true;
            }
        }
    }
    false
}

/// Returns whether a skill that is named right after `text` is not being asked for, as in "don't
/// use the", "write a" or "delete the".
fn negates_what_follows(text: &str) -> bool {
    const FILLERS: &[&str] = &["the", "use", "using", "load"];
    // "t" is what is left of "don't" or "can't".
    const NEGATIONS: &[&str] = &[
        "not", "t", "without", "never", "no", "a", "an", "new", "edit", "delete", "remove",
        "rename",
    ];
    let last_word = text.rsplit(' ').find(|word| !FILLERS.contains(word));
    last_word.is_some_and(|word| NEGATIONS.contains(&word))
}

/// Returns the words of `text` joined by single spaces. A `$` counts as part of a word.
fn without_punctuation(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '$');
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
