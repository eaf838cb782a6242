//! Ranks skills for a request with BM25, and chooses one only when the request is clearly for it.

use std::collections::{BTreeSet, HashMap};

use super::Entry;
use crate::definition::Skill;

const K1: f64 = 1.2;
const B: f64 = 0.5;
/// A word of the name or an alias counts as so many of the description.
const NAME_WEIGHT: f64 = 2.0;
/// What a choice needs, in words that only this skill has: its score, and its lead over the next.
const THRESHOLD: f64 = 3.1;
const LEAD: f64 = 1.5;
const LEAST_WORDS: usize = 3;

const COMMON: &str = "a about after all also an and any are as ask asks at be been before but by can could do does for from get give has have help \
    how i if in into is it its just like make me more my need needs new no not now of on one or our out over please says should skill so some \
    such than that the their them then there these they this those to up us use used user users using via want wants was we what when where \
    whether which while who why will with without would you your";

#[derive(Debug, Clone)]
pub struct Match<'a> {
    pub entry: &'a Entry<Skill>,
    /// 1 is about one word that no other skill has.
    pub score: f64,
    pub words: Vec<String>,
    pub named: bool,
    pub selected: bool,
}

pub struct Matcher<'a> {
    skills: Vec<&'a Entry<Skill>>,
}

impl<'a> Matcher<'a> {
    pub fn new(skills: impl IntoIterator<Item = &'a Entry<Skill>>) -> Self {
        Self {
            skills: skills.into_iter().collect(),
        }
    }

    /// The ranking, and after it the skills in which the text is part of a word.
    pub fn search(&self, text: &str) -> Vec<&'a Entry<Skill>> {
        let mut found: Vec<_> = self.rank(text).into_iter().map(|each| each.entry).collect();
        let (text, ranked): (_, BTreeSet<_>) = (
            text.trim().to_lowercase(),
            found.iter().map(|entry| &entry.name).collect(),
        );
        let holds = |entry: &&Entry<Skill>| {
            format!("{} {}", entry.name, entry.description)
                .to_lowercase()
                .contains(&text)
        };
        found.extend(
            self.skills
                .iter()
                .copied()
                .filter(|entry| !ranked.contains(&entry.name))
                .filter(holds),
        );
        found
    }

    /// The skills that share a word with the request, the best first.
    pub fn rank(&self, request: &str) -> Vec<Match<'a>> {
        let common: BTreeSet<_> = COMMON.split_whitespace().collect();
        let lowered = request[..request.floor_char_boundary(4_000)].to_lowercase();
        let asked: HashMap<_, _> = words(&lowered, &common)
            .map(|word| (stem(word), word))
            .collect();
        let count = |entry: &&Entry<Skill>| {
            let names =
                format!("{} {}", entry.name, entry.parsed().aliases.join(" ")).to_lowercase();
            let (mut hits, mut length) = (HashMap::new(), 0.0);
            for (text, weight) in [
                (&names, NAME_WEIGHT),
                (&entry.description.to_lowercase(), 1.0),
            ] {
                for word in words(text, &common) {
                    length += 1.0;
                    if let Some((term, _)) = asked.get_key_value(stem(word)) {
                        *hits.entry(*term).or_insert(0.0) += weight;
                    }
                }
            }
            (hits, length)
        };
        let counted: Vec<(HashMap<&str, f64>, f64)> = self.skills.iter().map(count).collect();
        let mut holders: HashMap<&str, f64> = HashMap::new();
        counted
            .iter()
            .flat_map(|(hits, _)| hits.keys())
            .for_each(|term| *holders.entry(term).or_default() += 1.0);
        let total = counted.len() as f64;
        let mean_length = counted.iter().map(|(_, length)| length).sum::<f64>() / total;
        let rarity = |holders: f64| (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();

        let judge = |(entry, (hits, length)): (&&'a Entry<Skill>, &(HashMap<&str, f64>, f64))| {
            let weigh = |(term, count): (&&str, &f64)| {
                rarity(holders[term]) * count * (K1 + 1.0)
                    / (count + K1 * (1.0 - B + B * length / mean_length))
            };
            let mut weights: Vec<_> = hits
                .iter()
                .map(|hit| (weigh(hit) / rarity(1.0), asked[hit.0]))
                .collect();
            weights.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(other.1)));
            let (score, words) = (
                weights.iter().map(|(weight, _)| weight).sum(),
                weights.iter().map(|(_, word)| (*word).to_owned()).collect(),
            );
            (!hits.is_empty()).then(|| Match {
                entry,
                score,
                words,
                named: names(&lowered, entry),
                selected: false,
            })
        };
        let mut ranking: Vec<_> = self.skills.iter().zip(&counted).filter_map(judge).collect();
        ranking.sort_by(|one, other| other.score.total_cmp(&one.score));
        if let Some(chosen) = choose(&ranking) {
            ranking[chosen].selected = true;
        }
        ranking
    }
}

impl Match<'_> {
    pub fn reason(&self) -> String {
        match self.named {
            true => "asked for by name".to_owned(),
            false => format!(
                "score {:.1}, for {}",
                self.score,
                self.words[..self.words.len().min(5)].join(", ")
            ),
        }
    }
}

fn choose(ranking: &[Match]) -> Option<usize> {
    let next = ranking.get(1).map_or(0.0, |second| second.score);
    let is_clear = |best: &&Match| {
        best.score >= THRESHOLD && best.score >= next * LEAD && best.words.len() >= LEAST_WORDS
    };
    let chosen = ranking
        .iter()
        .position(|each| each.named)
        .or(ranking.first().filter(is_clear).map(|_| 0))?;
    let skill = ranking[chosen].entry.parsed();
    (!skill.fork && !skill.manual_only).then_some(chosen)
}

/// Whether the request says "the NAME skill", "skill NAME" or "$NAME", and does not say it to refuse it.
fn names(request: &str, entry: &Entry<Skill>) -> bool {
    if !request.contains("skill") && !request.contains('$') {
        return false;
    }
    let spaced = |text: &str| {
        format!(
            " {} ",
            text.split(|c: char| !c.is_alphanumeric() && c != '$')
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join(" ")
        )
    };
    let request = spaced(request);
    entry.keys.iter().map(|key| spaced(key)).any(|name| {
        let forms = [
            format!("{name}skill "),
            format!(" skill{name}"),
            format!(" ${}", name.trim_start()),
        ];
        forms
            .iter()
            .filter_map(|form| request.find(form))
            .any(|at| {
                let refuses = [
                    "not", "t", "without", "never", "no", "a", "an", "new", "edit", "delete",
                    "remove", "rename",
                ];
                !request[..at]
                    .rsplit(' ')
                    .filter(|word| !["the", "use", "using", "load"].contains(word))
                    .take(1)
                    .any(|word| refuses.contains(&word))
            })
    })
}

fn words<'t>(text: &'t str, common: &BTreeSet<&str>) -> impl Iterator<Item = &'t str> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| word.len() > 1 && !common.contains(word))
}

/// Enough of a stemmer that "reviews", "reviewed" and "reviewing" are one word.
fn stem(word: &str) -> &str {
    let cut = |word, endings: &[&str]| {
        endings
            .iter()
            .find_map(|ending| {
                str::strip_suffix(word, ending).filter(|rest: &&str| rest.len() >= 3)
            })
            .unwrap_or(word)
    };
    let word = if word.ends_with("ss") {
        word
    } else {
        cut(word, &["ies", "ing", "ed", "s"])
    };
    cut(word, &["ion", "e", "y"])
}
