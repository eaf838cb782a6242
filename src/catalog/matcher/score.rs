//! Scores skills for a request.
//!
//! This is BM25F, with the name and the description as one field and the body as a lighter one.
//! Scores are scaled so that a word which only one description has is worth about 1, whatever the
//! number of skills. That lets the thresholds for selecting a skill be constants.

use std::collections::HashMap;

use super::exclusions::Scope;
use super::terms::{self, stem, words};
use crate::catalog::Entry;
use crate::definition::Skill;

/// BM25's `k1`: how quickly repeats of a word stop adding to the score.
const K1: f64 = 1.2;
/// BM25's `b`: how much a long field is penalised.
const B: f64 = 0.5;
/// A word in the name or an alias counts as this many words in the description.
const NAME_WEIGHT: f64 = 2.0;
/// A word in the body counts as this many words in the description.
const BODY_WEIGHT: f64 = 0.5;
/// In deciding how rare a word is, a skill that has it only in its body counts as this much.
const BODY_SHARE: f64 = 0.25;
/// A word that a skill excludes takes this many times its weight off the score.
const EXCLUSION_WEIGHT: f64 = 2.0;

/// How well one skill fits a request.
#[derive(Default)]
pub struct Score<'r> {
    pub total: f64,
    /// The words of the request that the skill has, the most significant first.
    pub shared: Vec<&'r str>,
    /// The words of the request that the skill says it is not for.
    pub excluded: Vec<&'r str>,
    /// The weight of the request's words that are not shared.
    pub unexplained: f64,
    /// How many of the shared words the name or the description has.
    pub described_words: usize,
}

/// The distinct terms of a request.
#[derive(Default)]
struct Query<'r> {
    /// Each term as the request spells it.
    words: Vec<&'r str>,
    /// The position in `words` of each stem.
    positions: HashMap<&'r str, usize>,
}

/// One field of a skill, reduced to what a query needs.
struct Field {
    /// The occurrences of each of the query's terms.
    terms: Vec<Occurrences>,
    /// The number of words.
    length: f64,
}

#[derive(Clone, Copy, Default)]
struct Occurrences {
    frequency: f64,
    is_excluded: bool,
}

struct Document {
    description: Field,
    body: Field,
}

/// The statistics of all the skills together.
struct Corpus {
    mean_description_length: f64,
    mean_body_length: f64,
    /// For each of the query's terms, how rare it is: 1 if it is a word that at most one skill has.
    weights: Vec<f64>,
}

/// Returns the score of each skill for a lower-case request.
pub fn score_all<'r>(skills: &[&Entry<Skill>], request: &'r str) -> Vec<Score<'r>> {
    let query = Query::new(request);
    let documents = skills.iter().map(|skill| Document::new(skill, &query));
    let documents: Vec<_> = documents.collect();
    let corpus = Corpus::new(&documents, &query);
    let scores = documents
        .iter()
        .map(|document| corpus.score(document, &query));
    scores.collect()
}

impl<'r> Query<'r> {
    fn new(request: &'r str) -> Self {
        let mut query = Self::default();
        for word in words(request) {
            if !query.positions.contains_key(stem(word)) {
                query.positions.insert(stem(word), query.words.len());
                query.words.push(word);
            }
        }
        query
    }

    fn position(&self, word: &str) -> Option<usize> {
        self.positions.get(stem(word)).copied()
    }
}

impl Field {
    fn new(scope: &Scope, query: &Query) -> Self {
        let mut field = Self {
            terms: vec![Occurrences::default(); query.words.len()],
            length: 0.0,
        };
        for text in &scope.included {
            field.add(text, 1.0, query);
        }
        for word in scope.excluded.iter().flat_map(|text| words(text)) {
            if let Some(term) = query.position(word) {
                field.terms[term].is_excluded = true;
            }
        }
        field
    }

    fn add(&mut self, text: &str, weight: f64, query: &Query) {
        for word in words(text) {
            self.length += terms::size(word);
            if let Some(term) = query.position(word) {
                self.terms[term].frequency += weight;
            }
        }
    }

    /// Returns a term's frequency, adjusted for the field's length.
    fn frequency(&self, term: usize, mean_length: f64) -> f64 {
        self.terms[term].frequency / (1.0 - B + B * self.length / mean_length.max(1.0))
    }
}

impl Document {
    fn new(entry: &Entry<Skill>, query: &Query) -> Self {
        let skill = entry.parsed();
        let description = entry.description.to_lowercase();
        let mut description = Field::new(&Scope::of_description(&description), query);
        let names = format!("{} {}", entry.name, skill.aliases.join(" "));
        description.add(&names.to_lowercase(), NAME_WEIGHT, query);
        let body = Field::new(&Scope::of_body(&skill.body_start.to_lowercase()), query);
        Self { description, body }
    }

    /// Returns whether the first field that has a term has it only among its exclusions. So "Edits
    /// PDF files. Not for Word files" excludes "Word" and not "files", whatever the body says.
    fn excludes(&self, term: usize) -> bool {
        for field in [&self.description, &self.body] {
            let occurrences = field.terms[term];
            if occurrences.frequency > 0.0 {
                return false;
            }
            if occurrences.is_excluded {
                return true;
            }
        }
        false
    }

    fn describes(&self, term: usize) -> bool {
        self.description.terms[term].frequency > 0.0
    }
}

impl Corpus {
    fn new(documents: &[Document], query: &Query) -> Self {
        let size = documents.len() as f64;
        let idf = |count: f64| (1.0 + (size - count + 0.5) / (count + 0.5)).ln();
        let mut weights = Vec::new();
        for (term, word) in query.words.iter().enumerate() {
            let mut count = 0.0;
            for document in documents {
                if document.describes(term) {
                    count += 1.0;
                } else if document.body.terms[term].frequency > 0.0 {
                    count += BODY_SHARE;
                }
            }
            weights.push(terms::size(word) * idf(f64::max(count, 1.0)) / idf(1.0));
        }
        let mean = |length: fn(&Document) -> f64| documents.iter().map(length).sum::<f64>() / size;
        Self {
            mean_description_length: mean(|document| document.description.length),
            mean_body_length: mean(|document| document.body.length),
            weights,
        }
    }

    fn score<'r>(&self, document: &Document, query: &Query<'r>) -> Score<'r> {
        let mut score = Score::default();
        let mut gains = Vec::new();
        for (term, (&word, weight)) in query.words.iter().zip(&self.weights).enumerate() {
            let frequency = self.frequency(document, term);
            if document.excludes(term) {
                score.total -= EXCLUSION_WEIGHT * weight;
                score.unexplained += weight;
                score.excluded.push(word);
            } else if frequency > 0.0 {
                let gain = weight * frequency * (K1 + 1.0) / (frequency + K1);
                score.total += gain;
                score.described_words += usize::from(document.describes(term));
                gains.push((gain, word));
            } else {
                score.unexplained += weight;
            }
        }
        gains.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        score.shared = gains.into_iter().map(|(_, word)| word).collect();
        score.total = score.total.max(0.0);
        score
    }

    fn frequency(&self, document: &Document, term: usize) -> f64 {
        let Document { description, body } = document;
        description.frequency(term, self.mean_description_length)
            + BODY_WEIGHT * body.frequency(term, self.mean_body_length)
    }
}
