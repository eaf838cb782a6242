//! `skills tune`.

use serde_json::json;

use super::*;
use crate::support::CommandOutput;

const PROPOSER: &str = "You improve the description";
const PROPOSAL: &str = "Better: use it for \"forms\"";

/// Tunes `forms` on five queries of each kind. Under the proposal, the model gets right those for
/// which `helps` holds. It gets all others wrong.
fn tune(lab: &Lab, helps: impl Fn(&str) -> bool + Send + Sync + 'static) -> CommandOutput {
    let queries: Vec<_> = (0..10)
        .map(|number| format!("{}-{number}", if number < 5 { "Wanted" } else { "Stray" }))
        .collect();
    let labelled: Vec<_> = queries
        .iter()
        .map(|query| (query.as_str(), query.starts_with("Wanted")))
        .collect();
    write_queries(lab, &labelled);
    reply_with(lab, "", move |request| {
        let query = request.user_text();
        let is_right = request.system.contains(PROPOSAL) && helps(query.trim());
        if is_right == query.starts_with("Wanted") {
            load("forms")
        } else {
            say("No.")
        }
    });
    lab.run(&[
        "skills", "tune", "forms", "--trust", "--runs", "1", "--rounds", "2", "--write", "--json",
    ])
}

fn outcome(done: &CommandOutput) -> Value {
    let result: Value = serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{done:?}"));
    json!([
        result["after"]["train"],
        result["after"]["held_out"],
        result["written"]
    ])
}

#[test]
fn a_better_description_is_written_and_its_proposer_never_saw_the_held_out_queries() {
    let lab = lab_with_skills();
    let before = lab.read(format!("{SKILL}/SKILL.md"));
    lab.model.script(
        PROPOSER,
        [say(&json!({"description": PROPOSAL}).to_string())],
    );

    let done = tune(&lab, |_| true);

    assert_eq!(outcome(&done), json!([1.0, 1.0, true]));
    assert_eq!(
        lab.read(format!("{SKILL}/SKILL.md")),
        before.replace("About forms", &json!(PROPOSAL).to_string())
    );
    let shown = lab.model.last_request(PROPOSER).user_text();
    assert_eq!(
        [
            shown.matches("Wanted-").count(),
            shown.matches("Stray-").count()
        ],
        [3, 3]
    );
    assert_eq!(lab.json(&["results", "list"]), json!([]));
}

#[test]
fn a_description_that_fits_only_what_was_shown_is_not_written() {
    let lab = lab_with_skills();
    let before = lab.read(format!("{SKILL}/SKILL.md"));
    let shown = std::sync::Arc::new(std::sync::OnceLock::new());
    let seen = shown.clone();
    reply_with(&lab, PROPOSER, move |request| {
        seen.get_or_init(|| request.user_text());
        say(&json!({"description": PROPOSAL}).to_string())
    });

    let done = tune(&lab, move |query| {
        shown
            .get()
            .is_some_and(|shown: &String| shown.contains(query))
    });

    assert_eq!(outcome(&done), json!([1.0, 0.0, false]));
    assert_eq!(lab.read(format!("{SKILL}/SKILL.md")), before);
}

#[test]
fn a_proposal_that_cannot_be_used_ends_the_tuning_with_an_error() {
    let lab = lab_with_skills();
    lab.model.script(
        PROPOSER,
        [say(&json!({"description": "x".repeat(2_000)}).to_string())],
    );

    let done = tune(&lab, |_| true);

    assert!(
        done.code == 2 && done.stderr.contains("longer than 1,024"),
        "{done:?}"
    );
}
