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
pub fn fuzzy_filter<'a>(
    query: &str,
    items: impl Iterator<Item = (&'a str, &'a str)>,
) -> Vec<usize> {
    if query.trim().is_empty() {
        return (0..items.count()).collect();
    }
    let pattern = Pattern::new(
        query,
        CaseMatching::Ignore,
        Normalization::Smart,
        AtomKind::Fuzzy,
    );
    let mut matcher = Matcher::new(Config::DEFAULT);
    let mut buffer = Vec::new();
    let mut score_of = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);

    // A long description has the letters of nearly anything, so there they must stand close
    // together: the match must score two fifths of what the query itself would.
    let min_description_score = score_of(query).unwrap_or(0) * 2 / 5;

    let mut matches = Vec::new();
    for (index, (name, description)) in items.enumerate() {
        // A match in the name is worth half as much again as one in the description.
        let name_score = score_of(name).map(|score| score * 3 / 2);
        let description_score =
            score_of(description).filter(|score| *score >= min_description_score);
        if let Some(score) = name_score.max(description_score) {
            matches.push(Match {
                index,
                score,
                name_length: name.len(),
            });
        }
    }
    matches.sort_unstable_by_key(|item| (Reverse(item.score), item.name_length, item.index));

    // The letters of a short query are scattered through most long descriptions, so matches with
    // less than three fifths of the best score are dropped.
    let best_score = matches.first().map_or(0, |item| item.score);
    matches.retain(|item| item.score * 5 >= best_score * 3);
    matches.iter().map(|item| item.index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_matches_letters_that_stand_close_together() {
        let description = "Optimizes the pipeline that builds and signs Releases, for teams and \
                           projects of any size, and helps to analyze what went wrong";
        let is_found =
            |query| !fuzzy_filter(query, [("deployer", description)].into_iter()).is_empty();
        for query in ["dplr", "releases pipeline", "rlses", "line", "z"] {
            assert!(is_found(query), "{query}");
        }
        assert!(!is_found("zzz"));
    }
}
