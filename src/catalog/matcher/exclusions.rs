//! Separates what a skill's text says it is for from what it says it is not for.
//!
//! Authors name the nearest wrong requests in so many words: "Do not use for ...". Those words
//! would otherwise attract exactly the requests that they were meant to turn away.

use std::ops::Range;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use regex_automata::{Input, PatternID};

/// The phrases that exclude what follows them, in any text. A body is full of instructions such as
/// "do not use tabs", so these all speak of the skill's scope.
const OPENERS: &str = r"
    (?-u:\b)(?:
        (?:do\ not|don['’]t|never|should\ not\ be|must\ not\ be|not\ to\ be)\**
            \ (?:used?|trigger(?:ed)?|invoked?|load(?:ed)?|activated?)
            (?:\ (?:this\ skill|this|it))?\**(?:\ (?:for|when|if)(?-u:\b)|:)
      | (?:do\ not|don['’]t|never)\ (?:use|trigger|invoke|load|activate)\ this\ skill
      | when\ not\ to\ (?:use|trigger|invoke)
      | (?:not\ for|out\ of\ scope|anti-triggers?)\**(?::|\ *\n)
    )
  | 不适用[于於场：:] | 不適用[於场場：:] | (?:不要|请勿|請勿|不应|不能|不)用[于於] | 不(?:要|应)?(?:触发|觸發)[：:]
  | 対象外[：:]";

/// The phrases that do so only in a description, which speaks of nothing but scope.
const DESCRIPTION_OPENERS: &str = r"
    (?-u:\b)(?:
        (?:do\ not|don['’]t|never)\ (?:use|trigger|invoke|load|activate)
      | not\ (?:intended\ |meant\ |suitable\ |designed\ |used\ )?for
      | does(?:\ not|n['’]t)\ (?:cover|handle|support|apply)
      | (?:skip|avoid)(?:\ this\ skill|\ this|\ it)?(?:\ only)?\ (?:for|when|if)
      | excluding
    )(?-u:\b)
  | (?-u:\b)(?:skip|avoid|not|excludes): | [\ (]except\x20";

/// The sentences of a description that exclude as a whole: those that point to another skill, and
/// those of Chinese and Japanese that end in the negation.
const EXCLUDING_SENTENCES: &str = r"
    (?:^|[.;]\ |\n|\()for\ [^.;]+?(?:,\ see\ [^.;)]+|\ use\ [^.;]+?\ instead)
  | [^。；;\n]*(?:
        使わない|使いません|使用しない|使用しません|発動しない|対象外(?:です|とする|。|$)
      | (?:不要|请勿|請勿)使用(?:本|此|。|$)|[时時]不(?:要)?(?:使用|触发|觸發)
    )";

/// What ends an exclusion in prose: the end of its sentence or its block, or a turn back to what
/// the skill is for.
const PROSE_END: &str = r"
    [.!?](?:[\ \n]|$) | [。！？] | \n\ *[\n*\#|-] | [;,]\ (?:but\ |only\ )*use\ (?:it|this|for|when|only)\x20";

/// One search finds both kinds of opener. The first pattern is that of [`OPENERS`].
static ANY_OPENER: LazyLock<Regex> = LazyLock::new(|| compile(&[OPENERS, DESCRIPTION_OPENERS]));
static SENTENCES: LazyLock<Regex> = LazyLock::new(|| compile(&[EXCLUDING_SENTENCES]));
static END: LazyLock<Regex> = LazyLock::new(|| compile(&[PROSE_END]));

/// The part of a skill that a text is from.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Description,
    Body,
}

/// The pieces of a lower-case text, by what they say of the skill.
#[derive(Default)]
pub struct Scope<'t> {
    pub included: Vec<&'t str>,
    pub excluded: Vec<&'t str>,
}

impl<'t> Scope<'t> {
    pub fn of_description(text: &'t str) -> Self {
        let mut scope = Self::default();
        let mut position = 0;
        for sentence in SENTENCES.find_iter(text) {
            scope.add(&text[position..sentence.start()], Part::Description);
            scope.excluded.push(&text[sentence.range()]);
            position = sentence.end();
        }
        scope.add(&text[position..], Part::Description);
        scope
    }

    pub fn of_body(text: &'t str) -> Self {
        let mut scope = Self::default();
        scope.add(text, Part::Body);
        scope
    }

    fn add(&mut self, text: &'t str, part: Part) {
        let mut position = 0;
        while let Some(opener) = find_opener(text, position, part) {
            self.included.push(&text[position..opener.start]);
            let start = opener.start + text[opener].trim_end().len();
            position = start + exclusion_length(&text[..start], &text[start..]);
            self.excluded.push(&text[start..position]);
        }
        self.included.push(&text[position..]);
    }
}

/// Returns the first phrase from `start` on that opens an exclusion in this part of a skill.
fn find_opener(text: &str, mut start: usize, part: Part) -> Option<Range<usize>> {
    loop {
        let found = ANY_OPENER.find(Input::new(text).range(start..))?;
        if part == Part::Description || found.pattern() == PatternID::ZERO {
            return Some(found.range());
        }
        start = found.start() + 1;
    }
}

/// Returns how much of `rest` is excluded by the phrase that `before` ends in.
fn exclusion_length(before: &str, rest: &str) -> usize {
    let line_start = before.rsplit('\n').next().unwrap_or_default();
    let line_end = rest.split('\n').next().unwrap_or_default();
    if line_start.starts_with('#') {
        return rest.find("\n#").unwrap_or(rest.len());
    }
    let line = format!("{line_start}{line_end}");
    let prose = prose_length(rest);
    if line.trim_end_matches(['*', ' ']).ends_with([':', '：']) && prose >= line_end.len() {
        return prose.max(list_length(rest));
    }
    if line_start.rfind('(') > line_start.rfind(')') {
        return prose.min(rest.find(')').unwrap_or(prose));
    }
    prose
}

fn prose_length(text: &str) -> usize {
    const ABBREVIATIONS: [&str; 4] = ["e.g", "i.e", " vs", " incl"];
    let mut ends = END.find_iter(text).map(|end| end.start());
    let follows_abbreviation = |end: usize| ABBREVIATIONS.iter().any(|a| text[..end].ends_with(a));
    ends.find(|&end| !follows_abbreviation(end))
        .unwrap_or(text.len())
}

/// Returns the length of the first line of `text`, and of the list below it.
fn list_length(text: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        let is_item = line.starts_with(['-', ' ', '\n']) || line.starts_with("* ");
        if length > 0 && !is_item && !line.starts_with(char::is_numeric) {
            break;
        }
        length += line.len();
    }
    length
}

/// Compiles patterns for a few short searches. The engines and literal searches that are left out
/// take longer to build than they would save, and every run builds these.
fn compile(patterns: &[&str]) -> Regex {
    let config = Regex::config()
        .auto_prefilter(false)
        .onepass(false)
        .dfa(false)
        .which_captures(WhichCaptures::Implicit);
    Regex::builder()
        .configure(config)
        .syntax(syntax::Config::new().ignore_whitespace(true))
        .build_many(patterns)
        .expect("the patterns are constants, which a test compiles")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that each `NO` in `text` is excluded, and each `YES` included.
    #[track_caller]
    fn assert_split(text: &str, scope: &Scope) {
        let count = |pieces: &[&str], word| pieces.join(" ").matches(word).count();
        for (word, pieces) in [("YES", &scope.included), ("NO", &scope.excluded)] {
            assert_eq!(count(pieces, word), text.matches(word).count(), "{text}");
        }
    }

    #[test]
    fn a_description_excludes_in_many_ways() {
        for text in [
            "YES. do not use for NO, NO or NO. YES.",
            "YES. don’t trigger on NO (e.g. NO.txt); NO! YES",
            "YES. do not use for: NO\nNO. invokes: YES",
            "YES. not for NO; use it for YES",
            "YES (not for NO) and YES",
            "YES, except NO. YES",
            "YES. skip only when NO. avoid for NO. skip: NO",
            "YES. does not handle NO. should not be used for NO",
            "YES. for NO, see other. for NO use other instead. for YES, use this.",
            "YES\n\nnever use this skill for:\n- NO.\n- NO\n\nYES",
            "YES, even if they do not say YES; don't skip because YES. try/except YES",
            "YES。不适用于NO、NO。YES。不触发：NO。NO时不要使用。YES",
            "YES。NOには使用しないでください。YES。NOは対象外。対象外：NO。YES",
        ] {
            assert_split(text, &Scope::of_description(text));
        }
    }

    #[test]
    fn a_body_excludes_only_where_it_speaks_of_its_scope() {
        for text in [
            "YES\n## when not to use\nNO.\n\n- NO\n## YES\nYES",
            "## out of scope\nNO\n# YES",
            "**do not use for:**\n\n- NO\n  NO\n1. NO\n\nYES",
            "- do not use this skill to NO\n- YES",
            "do not use YES. skip if YES.\n    except YES:",
            "YES, but not: YES. skip if YES. do not use for NO. avoid for YES",
        ] {
            assert_split(text, &Scope::of_body(text));
        }
    }
}
