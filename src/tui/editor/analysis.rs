//! What background jobs work out from the editor's text as it is typed: lint findings, a skill's
//! rank for a request, and syntax highlighting.

use std::path::Path;

use crate::catalog::{Catalog, Entry, Listing, Matcher, is_scenario};
use crate::definition::{Diagnostic, Origin, Owner};
use crate::scenario::Scenario;
use crate::tui::rich::paint::Paint;
use crate::tui::rich::syntax::{HighlightedText, Highlighting, language_of};
use crate::{dialect, lint};

/// The result of checking the text.
#[derive(Default)]
pub struct Check {
    pub findings: Vec<Diagnostic>,
    /// The revision of the text that was checked. `None` for a file that is neither a definition
    /// nor a scenario, whose findings are about the file as it was last saved.
    pub revision: Option<u64>,
    /// For a skill: how it ranks for the request in the Ranking tab.
    pub ranking: Option<String>,
}

/// A line as it was when it was highlighted.
pub struct HighlightedLine {
    pub text: String,
    /// One paint for each character.
    pub paints: Vec<Paint>,
}

impl Check {
    /// Checks `text` as the contents of `path`. `request` is the text in the Ranking tab's field.
    pub fn of(path: &Path, text: &str, revision: u64, request: &str, catalog: &Catalog) -> Self {
        let mut check = Self::default();
        if let Some(listing) = catalog.listing_at(path) {
            check.findings = lint::check_definition(catalog, listing, Some(text));
            check.revision = Some(revision);
            check.ranking = rank_skill(listing, text, request, catalog);
        } else if is_scenario(path) {
            let parsed = Scenario::parse(text, &Origin::new(path, Owner::User));
            check.findings.extend(parsed.err());
            check.revision = Some(revision);
        } else {
            check.findings.clone_from(&catalog.problems);
        }
        check.findings.retain(|finding| *finding.path == *path);
        check
    }
}

pub fn highlight(path: &Path, text: &str) -> Vec<HighlightedLine> {
    let painted = HighlightedText::new(text, language_of(path), Highlighting::On);
    let mut lines = Vec::new();
    for (line, byte_paints) in painted.by_line() {
        lines.push(HighlightedLine {
            text: line.to_owned(),
            paints: line.char_indices().map(|(at, _)| byte_paints[at]).collect(),
        });
    }
    lines
}

/// Describes where a skill would rank for a request if it were saved with `text`.
fn rank_skill(listing: &Listing, text: &str, request: &str, catalog: &Catalog) -> Option<String> {
    if request.trim().is_empty() {
        return None;
    }
    let saved = catalog.skills.entry_for(listing)?;
    let skill = dialect::skill(text, &saved.origin).value;
    let edited_listing = Listing {
        description: skill.description.clone(),
        ..saved.listing.clone()
    };
    let edited = Entry::new(edited_listing, skill.into());
    let others = catalog
        .skills
        .usable()
        .filter(|other| !other.is_same_as(saved) && !other.parsed().manual_only);
    let ranked = Matcher::new(others.chain([&edited])).rank(request);

    let Some(index) = ranked
        .iter()
        .position(|skill| skill.entry.is_same_as(saved))
    else {
        return Some(format!("For “{request}”: no word in common"));
    };
    let result = &ranked[index];
    let decision = if result.selected {
        "chosen"
    } else {
        "not chosen"
    };
    Some(format!(
        "For “{request}”: place {} of {}, score {:.1}, {decision}",
        index + 1,
        ranked.len(),
        result.score,
    ))
}
