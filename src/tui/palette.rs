//! The command palette: a list of actions, searched by the words of their names and descriptions.

use std::cmp::Reverse;

use super::actions::{Action, ActionSpec, Context, TABLE};
use super::dialog::Dialog;
use super::input::movement;
use super::keymap::Keymap;
use super::widget::fuzzy_filter;

/// Lists the actions of a context. `obstacle` says why one cannot run now, if it cannot.
pub fn dialog(
    context: Context,
    obstacle: impl Fn(Action) -> Option<&'static str>,
    keys: &Keymap,
) -> Dialog<Action> {
    let mut specs: Vec<_> = TABLE
        .iter()
        .filter(|spec| spec.contexts.contains(&context) && is_listed(spec.action))
        .collect();
    // The table's first group is navigation, which is the least likely to be looked for here.
    specs.sort_by_cached_key(|spec| {
        let is_navigation = spec.group == TABLE[0].group;
        (obstacle(spec.action).is_some(), is_navigation)
    });

    let available = specs.partition_point(|spec| obstacle(spec.action).is_none());

    let mut dialog = Dialog::picker("Commands");
    for spec in &specs {
        match obstacle(spec.action) {
            Some(reason) => dialog.add_disabled_choice(spec.description, reason, spec.action),
            None => dialog.add_choice(spec.description, &keys.key_names(spec.action), spec.action),
        }
    }
    dialog.with_filter(move |query| search(query, &specs, available))
}

/// Moving and answering are left out, since they need the screen in view.
fn is_listed(action: Action) -> bool {
    let is_key_only = matches!(
        action,
        Action::Palette
            | Action::Open
            | Action::Back
            | Action::Next
            | Action::Previous
            | Action::Interrupt
    );
    !is_key_only && !action.answers_request() && movement(action).is_none()
}

/// Returns the indices of the actions that match, the best first. The first `available` of `specs`
/// can run now, and come before the others.
///
/// Each word of the query must start one of the action's. Scattered letters would match nearly any
/// description, so they count only in names, and only if nothing else matches.
fn search(query: &str, specs: &[&ActionSpec], available: usize) -> Vec<usize> {
    let query_words = words(query);
    if query.trim().is_empty() {
        return (0..specs.len()).collect();
    }
    let mut matches = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        if let Some(score) = score(&query_words, spec) {
            let is_unavailable = index >= available;
            matches.push((is_unavailable, Reverse(score), index));
        }
    }
    if matches.is_empty() {
        let mut similar = fuzzy_filter(query, specs.iter().map(|spec| (spec.name, "")));
        similar.retain(|index| specs[*index].action != Action::Quit);
        return similar;
    }
    matches.sort_unstable();
    matches.into_iter().map(|(_, _, index)| index).collect()
}

/// Scores an action that has every word of the query. A word in its name counts most.
fn score(query: &[String], spec: &ActionSpec) -> Option<usize> {
    if query.is_empty() {
        return None;
    }
    let mut names = words(&format!("{} {}", spec.name, spec.label));
    let mut description = words(spec.description);
    // Quitting is never a guess at what the user meant.
    if spec.action == Action::Quit {
        description.clear();
        if query == ["exit"] {
            names.push("exit".to_owned());
        }
    }
    let mut score = 0;
    for word in query {
        let starts = |known: &String| known.starts_with(word);
        score += if names.contains(word) {
            3
        } else if names.iter().any(starts) {
            2
        } else if description.iter().any(starts) {
            1
        } else {
            return None;
        };
    }
    Some(score)
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::dialog::Outcome;
    use crate::tui::input::TextInput;

    fn found(query: &str) -> Vec<Action> {
        let specs: Vec<_> = TABLE.iter().filter(|spec| is_listed(spec.action)).collect();
        let indices = search(query, &specs, specs.len()).into_iter();
        indices.map(|index| specs[index].action).collect()
    }

    #[test]
    fn a_command_is_found_by_its_name_its_description_or_a_misspelling() {
        for (query, action) in [
            ("run again", Action::Rerun),
            ("Compare", Action::Compare),
            ("undo", Action::UndoTurn),
            ("from a templ", Action::New),
            ("thme", Action::Theme),
            ("qu", Action::Quit),
            ("exit", Action::Quit),
        ] {
            let mut best = found(query);
            best.retain(|action| action.spec().contexts.contains(&Context::Browsing));
            assert_eq!(best.first(), Some(&action), "{query}");
        }
    }

    #[test]
    fn a_command_that_can_run_is_selected_before_a_better_match_that_cannot() {
        let pick = |query: &str| {
            let obstacle = |action| (action != Action::Runs).then_some("not now");
            let mut palette = dialog(Context::Browsing, obstacle, &Keymap::new(&[]));
            palette.on_text(&TextInput::Paste(query.to_owned()));
            palette.on_action(Action::Open)
        };
        assert_eq!(pick("run"), Outcome::Closed(Some(Action::Runs)));
        assert_eq!(pick("run again"), Outcome::Closed(Some(Action::Rerun)));
    }

    #[test]
    fn no_word_of_any_other_command_finds_quit() {
        let descriptions = TABLE.iter().flat_map(|spec| words(spec.description));
        let others = ["run again", "ex", "it", "qt", "quit run", "?"].map(str::to_owned);
        for query in descriptions.chain(others) {
            let is_found = found(&query).contains(&Action::Quit);
            assert_eq!(is_found, query == "quit", "{query}");
        }
    }
}
