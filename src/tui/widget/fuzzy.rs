//! The fuzzy filter that lists, pickers and completion all use.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// An item that matches the query.
struct Match {
    index: usize,
    score: u32,
    name_length: usize,
}

/// Returns the indices of the items that match `query`, best first. Each item is a name and a
/// description. An empty query matches all items, in their original order.
///
/// A name matches if it has the letters of each word in order. A description must contain the words
/// as they are typed, since a long one has the letters of nearly anything.
pub fn fuzzy_filter<'a>(
    query: &str,
    items: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<usize> {
    if query.trim().is_empty() {
        return (0..items.count()).collect();
    }
    let pattern = |kind| Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, kind);
    let name_pattern = pattern(AtomKind::Fuzzy);
    let description_pattern = pattern(AtomKind::Substring);
    let mut matcher = Matcher::new(Config::DEFAULT);
    let mut buffer = Vec::new();
    let mut score_of = |pattern: &Pattern, text: &str| {
        pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher)
    };

    let mut matches = Vec::new();
    for (index, (name, description)) in items.enumerate() {
        // A match in the name is worth half as much again as one in the description.
        let name_score = score_of(&name_pattern, name).map(|score| score * 3 / 2);
        if let Some(score) = name_score.max(score_of(&description_pattern, description)) {
            matches.push(Match {
                index,
                score,
                name_length: name.len(),
            });
        }
    }
    matches.sort_unstable_by_key(|item| (Reverse(item.score), item.name_length, item.index));

    // The letters of a short query are scattered through many long names, so matches with less
    // than three fifths of the best score are dropped.
    let best_score = matches.first().map_or(0, |item| item.score);
    matches.retain(|item| item.score * 5 >= best_score * 3);
    matches.iter().map(|item| item.index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scattered_letters_match_a_name_but_not_a_description() {
        let items = [("deployer", "Optimizes zero-downtime Releases, of any size")];
        let is_found = |query| !fuzzy_filter(query, items.into_iter()).is_empty();
        assert!(is_found("dplr"));
        assert!(is_found("releases zero"));
        assert!(!is_found("zzz"));
    }
}
