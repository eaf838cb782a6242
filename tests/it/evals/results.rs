//! Stored results, and the reports.

use std::path::PathBuf;

use serde_json::json;

use super::*;

fn lab_with_result() -> (Lab, Value) {
    let lab = lab_with_skills();
    write_case(&lab, json!({}));
    play_skilled_model(&lab);
    play_fair_judge(&lab);
    let (_, result) = eval(
        &lab,
        &["--runs", "1", "--junit", "r.xml", "--markdown", "r.md"],
    );
    (lab, result)
}

/// Returns the folder that holds the project's live results, of which there must be one already.
fn results_folder(lab: &Lab) -> PathBuf {
    let mut projects = std::fs::read_dir(lab.path("~/.local/share/greenroom/results")).unwrap();
    projects.next().unwrap().unwrap().path().join("live")
}

#[test]
fn a_result_is_shown_as_it_was_printed_and_its_trials_open_until_it_is_deleted() {
    let (lab, result) = lab_with_result();
    let run_id = first_trial(&result)["run_id"].as_str().unwrap();

    assert_eq!(lab.json(&["results", "show", "last"]), result);
    assert_eq!(lab.json(&["runs", "show", run_id])["summary"], "FILLED");
    assert_eq!(lab.json(&["runs", "list"]), json!([]));
    assert!(
        lab.read("r.xml")
            .contains(r#"tests="1" failures="0" errors="0""#)
    );
    assert!(lab.read("r.md").contains("no clear difference"));

    assert_eq!(lab.run(&["results", "delete", "last"]).code, 0);
    assert_eq!(lab.json(&["results", "list"]), json!([]));
    assert_eq!(lab.run(&["runs", "show", run_id]).code, 2);
}

#[test]
fn a_result_is_stale_while_the_skill_or_its_cases_differ() {
    let (lab, _) = lab_with_result();
    let is_stale = || lab.json(&["results", "list"])[0]["stale"] == true;

    lab.skill("sheets", "", "Never loaded.");
    lab.write(format!("{SKILL}/.DS_Store"), "x");
    write_queries(&lab, &[("Fill", true)]);
    assert!(!is_stale());

    let added = lab.write(format!("{SKILL}/references/more.md"), "More");
    assert!(is_stale());
    std::fs::remove_file(added).unwrap();
    assert!(!is_stale());
    write_case(&lab, json!({"prompt": "Another"}));
    assert!(
        lab.run(&["results", "show", "last"])
            .stdout
            .contains("stale. Changed since: .agents")
    );
}

#[test]
fn a_scripted_result_replaces_only_the_earlier_results_of_its_own_scenarios() {
    let lab = Lab::new();
    let scenario = "goal: Go\nscript: {dev: [{say: Done}]}\nexpect: [{status: completed}]";
    let first = lab.write(".greenroom/scenarios/a.scenario.yaml", scenario);
    lab.write(".greenroom/scenarios/b.scenario.yaml", scenario);
    let counts = || {
        let listed = lab.json(&["results", "list"]);
        Value::from_iter(
            listed
                .as_array()
                .unwrap()
                .iter()
                .map(|result| result["scenarios"].clone()),
        )
    };

    lab.run(&["test", "--trust", "--live"]);
    lab.run(&["test", "--trust"]);
    lab.run(&["test", "--trust", first.to_str().unwrap()]);
    assert_eq!(counts(), json!([1, 1, 2]));
    lab.run(&["test", "--trust"]);
    assert_eq!(counts(), json!([2, 2]));
}

#[test]
fn a_result_of_version_1_opens_whole_and_one_of_a_later_version_is_refused() {
    let (lab, _) = lab_with_result();
    let text = include_str!("../../fixtures/formats/result-1.json");
    let stored: Value = serde_json::from_str(text).unwrap();
    let id = stored["id"].as_str().unwrap();
    let path = results_folder(&lab).join(id).join("result.json");

    lab.write(&path, text);
    assert_eq!(lab.json(&["results", "show", id]), stored);
    assert!(
        lab.run(&["results", "show", id])
            .stdout
            .contains("The budget was spent")
    );

    lab.write(
        &path,
        text.replacen(r#""version": 1"#, r#""version": 2"#, 1),
    );
    assert!(
        lab.run(&["results", "show", id])
            .stderr
            .contains("later greenroom")
    );
    assert_eq!(lab.json(&["results", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_result_that_cannot_be_stored_is_still_reported() {
    let lab = lab_with_skills();
    write_queries(&lab, &[("Sum", false)]);
    lab.write("~/.local/share/greenroom/results", "in the way");

    let done = lab.run(&["eval", "--trust"]);

    assert!(
        done.code == 0 && done.stdout.contains("1 passed"),
        "{done:?}"
    );
    assert!(done.stderr.contains("the result is not stored"), "{done:?}");
}
