//! The automatic selection of a skill for a request.

use std::env;

use crate::support::Lab;

/// Labelled requests, one a line, in three columns: the half of the set that the request is in, the
/// skills that would be right for it (joined by `|`, or `-` for none), and the request.
const REQUESTS: &str = include_str!("../../fixtures/matcher/requests.tsv");

/// Returns the skill that `greenroom skills match` selects for a request.
fn selected_skill(lab: &Lab, request: &str, flags: &[&str]) -> Option<String> {
    let mut arguments = vec!["skills", "match", request];
    arguments.extend(flags);
    let ranking = lab.json(&arguments);
    let skills = ranking.as_array().unwrap();
    let selected = skills.iter().find(|skill| skill["selected"] == true)?;
    Some(selected["name"].as_str().unwrap().to_owned())
}

fn lab_with_pdf_skill() -> Lab {
    let lab = Lab::new();
    let skill = "---\nname: pdf-forms\ndescription: Fill and flatten PDF forms\n---\nSteps\n";
    lab.write("skills/pdf-forms/SKILL.md", skill);
    lab
}

#[test]
fn a_skill_is_selected_by_name_or_by_a_clear_lead_and_otherwise_not() {
    let lab = lab_with_pdf_skill();

    for (request, expected) in [
        ("use the pdf-forms skill", Some("pdf-forms")),
        ("fill this PDF form, then flatten it", Some("pdf-forms")),
        ("do not use the pdf-forms skill", None),
        ("fill the array with zeros", None),
    ] {
        let selected = selected_skill(&lab, request, &[]);
        assert_eq!(selected.as_deref(), expected, "{request}");
    }
}

#[test]
fn a_run_loads_the_selected_skill_unless_matching_is_off() {
    let lab = lab_with_pdf_skill();

    let output = lab.run(&["run", "use the pdf-forms skill"]);
    assert!(output.stderr.contains("pdf-forms: asked for by name"));
    assert!(lab.model.last_request("").user_text().contains("Steps"));

    lab.write(".greenroom/settings.yaml", "skills: {auto_match: false}");
    lab.run(&["run", "use the pdf-forms skill"]);
    assert!(!lab.model.last_request("").user_text().contains("Steps"));
}

/// Measures the held-out half of the requests. With `GREENROOM_TEST_HALF=tune`, it measures the
/// half on which the matcher is tuned.
#[test]
#[ignore = "needs GREENROOM_TEST_SKILLS, a folder with the skills that the requests name"]
fn the_choice_is_right_95_times_in_100() {
    let lab = Lab::new();
    let skills_dir = env::var("GREENROOM_TEST_SKILLS").unwrap();
    let measured_half = env::var("GREENROOM_TEST_HALF").unwrap_or("report".to_owned());
    let mut expected = 0;
    let mut selected = 0;
    let mut correct = 0;

    for line in REQUESTS.lines() {
        let [half, labels, request] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("expected three columns: {line}")
        };
        if half != measured_half {
            continue;
        }
        if labels != "-" {
            expected += 1;
        }
        let Some(name) = selected_skill(&lab, request, &["--skills-dir", &skills_dir]) else {
            continue;
        };
        selected += 1;
        if labels.split('|').any(|label| label == name) {
            correct += 1;
        } else {
            println!("chose {name}, not {labels}, for: {request}");
        }
    }

    println!("{measured_half}: precision {correct}/{selected}, recall {correct}/{expected}");
    assert!(selected > 0);
    assert!(correct * 100 >= selected * 95);
}

#[test]
fn a_skill_that_is_already_loaded_is_not_loaded_again() {
    let lab = Lab::new();
    let request = "use the agent-authoring skill";
    let first_run = lab.json(&["run", request]);
    let run_id = first_run["metadata"]["runId"].as_str().unwrap();

    lab.run(&["run", "--resume", run_id, request]);

    let messages = lab.model.last_request("").body["messages"].to_string();
    assert_eq!(messages.matches("skill_directory: ").count(), 1);
}
