//! The automatic selection of a skill for a request.

use std::env;

use serde_json::json;

use crate::support::Lab;

/// Labelled requests, one a line, in three columns: the half of the set that the request is in, the
/// skills that would be right for it (joined by `|`), and the request. In place of the skills, `-`
/// means none, and `~NAME` means none though the request has the vocabulary of that skill.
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

fn write_skill(lab: &Lab, name: &str, description: &str, body: &str) {
    let text = format!("---\nname: {name}\ndescription: {description:?}\n---\n{body}\n");
    lab.write(format!("skills/{name}/SKILL.md"), text);
}

#[test]
fn what_a_skill_says_it_is_not_for_counts_against_it() {
    let purpose = "Mend a puncture: patch the inner tube of a tyre.";
    for (exclusion, body) in [
        ("Do not use for motorcycle engines or spark plugs.", ""),
        (
            "NOT FOR: motorcycle engines, spark plugs.",
            "A motorcycle differs.",
        ),
        (
            "",
            "## When not to use\n\n- Motorcycle engines\n- Spark plugs",
        ),
    ] {
        let lab = Lab::new();
        write_skill(&lab, "puncture", &format!("{purpose} {exclusion}"), body);
        let selected = |request| selected_skill(&lab, request, &[]);

        assert!(selected("patch the tube of my tyre, it has a puncture").is_some());
        assert_eq!(selected("my motorcycle engine needs spark plugs"), None);
        let mixed = "patch the tube of my motorcycle tyre, it has a puncture";
        assert_eq!(selected(mixed), None, "{exclusion}{body}");
        let table = lab.run(&["skills", "match", mixed]).stdout;
        assert!(table.contains("; not for motorcycle"), "{table}");
    }
}

#[test]
fn the_body_is_scored_but_counts_for_less_than_the_description() {
    let lab = Lab::new();
    let steps = "Lever off the tyre, patch the inner tube, and pump it up.";
    write_skill(&lab, "roadside", "Repairs on a tour", steps);
    let request = "lever off my tyre, patch the inner tube and pump it up";

    assert_eq!(selected_skill(&lab, request, &[]).unwrap(), "roadside");
    assert_eq!(lab.json(&["skills", "search", "tyre"]), json!([]));

    write_skill(&lab, "workshop", steps, "Begin.");
    assert_eq!(
        lab.json(&["skills", "match", request])[0]["name"],
        "workshop"
    );
}

#[test]
fn shared_words_are_not_enough_if_the_request_is_about_much_else() {
    let lab = lab_with_pdf_skill();
    let request = "flatten this nested JSON array, fill gaps with zeros, and form a PDF histogram";

    assert_eq!(selected_skill(&lab, request, &[]), None);
}

#[test]
fn chinese_and_japanese_requests_rank_and_select() {
    let lab = Lab::new();
    for (name, description) in [
        (
            "minutes",
            "整理会议记录并生成待办事项清单。不适用于合同审核。",
        ),
        ("contract", "审核采购合同的付款条款和违约责任"),
        ("dinner", "冷蔵庫の食材から夕食のレシピを提案します"),
        ("travel", "新幹線とホテルを調べて旅行の日程を作ります"),
    ] {
        write_skill(&lab, name, description, "");
    }

    for (request, best, is_selected) in [
        ("请帮我整理会议记录，生成待办事项", "minutes", true),
        ("看看这份合同", "contract", false),
        ("冷蔵庫の食材で夕食のレシピを提案して", "dinner", true),
        ("来週のホテルを考えて", "travel", false),
    ] {
        let first = &lab.json(&["skills", "match", request])[0];
        assert_eq!(first["name"], best, "{request}");
        assert_eq!(first["selected"], is_selected, "{request}");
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

/// Measures the `report` half of the requests. With `GREENROOM_TEST_HALF=tune`, it measures the
/// half on which the matcher is tuned.
#[test]
#[ignore = "needs GREENROOM_TEST_SKILLS, a folder with the skills that the requests name"]
fn the_choice_is_right_85_times_in_100() {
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
        if !labels.starts_with(['-', '~']) {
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
    assert!(correct * 100 >= selected * 85);
    assert!(correct * 100 >= expected * 30);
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
