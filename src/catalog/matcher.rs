//! Ranks skills for a request, and selects one only when the request is clearly for it.
//!
//! The ranking is BM25 over each skill's name, aliases and description. Scores are scaled so that
//! one word which no other skill has is worth about 1, whatever the number of skills. That lets
//! the thresholds for selecting a skill be constants.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use super::Entry;
use crate::definition::Skill;

/// BM25's `k1`: how quickly repeats of a word stop adding to the score.
const K1: f64 = 1.2;
/// BM25's `b`: how much a long description is penalised.
const B: f64 = 0.5;
/// A word in the name or an alias counts as this many words in the description.
const NAME_WEIGHT: f64 = 2.0;
/// The score that the best skill needs to be selected.
const MIN_SCORE: f64 = 3.1;
/// How many times the second-best score the best skill needs to be selected.
const MIN_LEAD: f64 = 1.5;
/// How many words the best skill must share with the request to be selected.
const MIN_WORDS: usize = 3;
/// Only this much of the start of a request is looked at.
const MAX_REQUEST_BYTES: usize = 4_000;

/// Words that are too common to say anything about a request.
static STOP_WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    "a about after all also an and any are as ask asks at be been before but by can could do does \
     for from get give has have help how i if in into is it its just like make me more my need \
     needs new no not now of on one or our out over please says should skill so some such than \
     that the their them then there these they this those to up us use used user users using via \
     want wants was we what when where whether which while who why will with without would you your"
        .split_whitespace()
        .collect()
});

/// Ranks a fixed set of skills.
pub struct Matcher<'a> {
    skills: Vec<&'a Entry<Skill>>,
}

/// A skill that shares at least one word with a request.
#[derive(Debug, Clone)]
pub struct Match<'a> {
    pub entry: &'a Entry<Skill>,
    /// One word that no other skill has is worth about 1.
    pub score: f64,
    /// The shared words as the request has them, the most significant first.
    pub words: Vec<String>,
    /// Whether the request asks for the skill by name.
    pub named: bool,
    /// Whether the skill should be loaded for the request. At most one match is selected.
    pub selected: bool,
}

impl<'a> Matcher<'a> {
    pub fn new(skills: impl IntoIterator<Item = &'a Entry<Skill>>) -> Self {
        Self {
            skills: skills.into_iter().collect(),
        }
    }

    /// Returns the ranked skills, followed by those that contain `text` as part of a word.
    pub fn search(&self, text: &str) -> Vec<&'a Entry<Skill>> {
        let mut results: Vec<_> = self.rank(text).iter().map(|hit| hit.entry).collect();
        let ranked_names: BTreeSet<_> = results.iter().map(|entry| &entry.name).collect();
        let needle = text.trim().to_lowercase();
        for &skill in &self.skills {
            let haystack = format!("{} {}", skill.name, skill.description).to_lowercase();
            if !ranked_names.contains(&skill.name) && haystack.contains(&needle) {
                results.push(skill);
            }
        }
        results
    }

    /// Returns the skills that share a word with the request, the best first.
    pub fn rank(&self, request: &str) -> Vec<Match<'a>> {
        let request = request[..request.floor_char_boundary(MAX_REQUEST_BYTES)].to_lowercase();
        let query: Query = words(&request).map(|word| (stem(word), word)).collect();
        let skills = self.skills.iter();
        let documents: Vec<_> = skills.map(|skill| Document::new(skill, &query)).collect();
        let corpus = Corpus::new(&documents);

        let mut ranking = Vec::new();
        for (&entry, document) in self.skills.iter().zip(&documents) {
            if document.frequencies.is_empty() {
                continue;
            }
            let scores = corpus.word_scores(document, &query);
            ranking.push(Match {
                entry,
                score: scores.iter().map(|scored| scored.score).sum(),
                words: scores.iter().map(|scored| scored.word.to_owned()).collect(),
                named: asks_by_name(&request, entry),
                selected: false,
            });
        }
        ranking.sort_by(|a, b| b.score.total_cmp(&a.score));
        if let Some(position) = select(&ranking) {
            ranking[position].selected = true;
        }
        ranking
    }
}

impl Match<'_> {
    /// Says in a few words why the skill matched.
    pub fn reason(&self) -> String {
        if self.named {
            return "asked for by name".to_owned();
        }
        let top_words = &self.words[..self.words.len().min(5)];
        format!("score {:.1}, for {}", self.score, top_words.join(", "))
    }
}

/// The terms of a request. Each key is a stem, and its value is the word that the request has.
type Query<'q> = HashMap<&'q str, &'q str>;

/// One skill's text, reduced to what BM25 needs for one query.
struct Document<'q> {
    /// How often each of the query's stems occurs, with [`NAME_WEIGHT`] applied.
    frequencies: HashMap<&'q str, f64>,
    /// The number of words.
    length: f64,
}

impl<'q> Document<'q> {
    fn new(skill: &Entry<Skill>, query: &Query<'q>) -> Self {
        let mut document = Self {
            frequencies: HashMap::new(),
            length: 0.0,
        };
        let names = format!("{} {}", skill.name, skill.parsed().aliases.join(" "));
        document.add(&names, NAME_WEIGHT, query);
        document.add(&skill.description, 1.0, query);
        document
    }

    fn add(&mut self, text: &str, weight: f64, query: &Query<'q>) {
        for word in words(&text.to_lowercase()) {
            self.length += 1.0;
            if let Some((&term, _)) = query.get_key_value(stem(word)) {
                *self.frequencies.entry(term).or_default() += weight;
            }
        }
    }
}

/// The statistics of all the skills together.
struct Corpus<'q> {
    size: f64,
    mean_length: f64,
    /// For each of the query's stems, the number of skills that have it.
    document_counts: HashMap<&'q str, f64>,
}

struct ScoredWord<'q> {
    word: &'q str,
    score: f64,
}

impl<'q> Corpus<'q> {
    fn new(documents: &[Document<'q>]) -> Self {
        let mut document_counts = HashMap::new();
        let mut total_length = 0.0;
        for document in documents {
            total_length += document.length;
            for &term in document.frequencies.keys() {
                *document_counts.entry(term).or_default() += 1.0;
            }
        }
        let size = documents.len() as f64;
        Self {
            size,
            mean_length: total_length / size,
            document_counts,
        }
    }

    /// Returns what each shared word adds to a document's score, the highest first.
    fn word_scores(&self, document: &Document<'q>, query: &Query<'q>) -> Vec<ScoredWord<'q>> {
        let length_penalty = K1 * (1.0 - B + B * document.length / self.mean_length);
        let mut scores = Vec::new();
        for (term, frequency) in &document.frequencies {
            let idf = self.idf(self.document_counts[term]);
            let bm25 = idf * frequency * (K1 + 1.0) / (frequency + length_penalty);
            scores.push(ScoredWord {
                word: query[term],
                score: bm25 / self.idf(1.0),
            });
        }
        scores.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.word.cmp(b.word)));
        scores
    }

    /// Returns the inverse document frequency of a term that `count` skills have.
    fn idf(&self, count: f64) -> f64 {
        (1.0 + (self.size - count + 0.5) / (count + 0.5)).ln()
    }
}

/// Returns the position of the skill to load: one that is asked for by name, or a clear winner.
fn select(ranking: &[Match]) -> Option<usize> {
    let position = match ranking.iter().position(|hit| hit.named) {
        Some(position) => position,
        None if has_clear_winner(ranking) => 0,
        None => return None,
    };
    let skill = ranking[position].entry.parsed();
    if skill.fork || skill.manual_only {
        return None;
    }
    Some(position)
}

fn has_clear_winner(ranking: &[Match]) -> bool {
    let Some(best) = ranking.first() else {
        return false;
    };
    let second_score = ranking.get(1).map_or(0.0, |second| second.score);
    best.score >= MIN_SCORE
        && best.score >= second_score * MIN_LEAD
        && best.words.len() >= MIN_WORDS
}

/// Returns whether a lower-case request says "NAME skill", "skill NAME" or "$NAME" to ask for it.
fn asks_by_name(request: &str, skill: &Entry<Skill>) -> bool {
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

/// Returns the words of a lower-case text that count in the ranking.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| word.len() > 1 && !STOP_WORDS.contains(word))
}

/// Strips common suffixes, so that "reviews", "reviewed" and "reviewing" are one term.
fn stem(mut word: &str) -> &str {
    if !word.ends_with("ss") {
        word = strip_first_suffix(word, &["ies", "ing", "ed", "s"]);
    }
    strip_first_suffix(word, &["ion", "e", "y"])
}

/// Strips the first of `suffixes` that leaves at least three bytes.
fn strip_first_suffix<'w>(word: &'w str, suffixes: &[&str]) -> &'w str {
    suffixes
        .iter()
        .filter_map(|suffix| word.strip_suffix(suffix))
        .find(|rest| rest.len() >= 3)
        .unwrap_or(word)
}
