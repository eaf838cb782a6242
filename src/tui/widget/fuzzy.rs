//! The one fuzzy filter of lists, pickers and completion.

use std::cmp::Reverse;

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// The places of the items, each a name and a description, that fit the query. An empty query keeps their order.
pub fn best_first<'a>(query: &str, items: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<usize> {
    if query.trim().is_empty() {
        return (0..items.count()).collect();
    }
    let pattern = Pattern::new(
        query,
        CaseMatching::Ignore,
        Normalization::Smart,
        AtomKind::Fuzzy,
    );
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
    let mut score = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
    let rank = |(place, (name, description)): (usize, (&str, &str))| {
        let best = score(name)
            .map(|score| score * 3 / 2)
            .max(score(description))?;
        Some((Reverse(best), name.len(), place))
    };
    let mut ranked: Vec<_> = items.enumerate().filter_map(rank).collect();
    ranked.sort_unstable();
    // The letters of any short query are scattered through most long descriptions.
    let best = ranked.first().map_or(0, |(Reverse(best), ..)| *best);
    ranked
        .into_iter()
        .take_while(|(Reverse(score), ..)| score * 5 >= best * 3)
        .map(|(.., place)| place)
        .collect()
}
