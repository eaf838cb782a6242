//! The automatic choice of a skill for a request.

use crate::support::Lab;

const REQUESTS: &str = include_str!("../../fixtures/matcher/requests.tsv");

fn choice(lab: &Lab, request: &str, flags: &[&str]) -> Option<String> {
    let ranking = lab.json(&[&["skills", "match", request], flags].concat());
    let chosen = ranking
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each["selected"] == true)?;
    Some(chosen["name"].as_str().unwrap().to_owned())
}

#[test]
fn a_skill_is_chosen_by_name_or_by_a_clear_lead_and_otherwise_not() {
    let lab = Lab::new();
    lab.write(
        "skills/pdf-forms/SKILL.md",
        "---\nname: pdf-forms\ndescription: Fill and flatten PDF forms\n---\nSteps\n",
    );
    let chosen = |request| choice(&lab, request, &[]);
    assert_eq!(
        chosen("use the pdf-forms skill").as_deref(),
        Some("pdf-forms")
    );
    assert_eq!(
        chosen("fill this PDF form, then flatten it").as_deref(),
        Some("pdf-forms")
    );
    assert_eq!(chosen("do not use the pdf-forms skill"), None);
    assert_eq!(chosen("fill the array with zeros"), None);

    assert!(
        lab.run(&["run", "use the pdf-forms skill"])
            .stderr
            .contains("pdf-forms: asked for by name")
    );
    assert!(lab.model.last("").user().contains("Steps"));
    lab.write(".greenroom/settings.yaml", "skills: {auto_match: false}");
    lab.run(&["run", "use the pdf-forms skill"]);
    assert!(!lab.model.last("").user().contains("Steps"));
}

/// `GREENROOM_TEST_HALF=tune` measures the half on which the matcher is tuned.
#[test]
#[ignore = "needs GREENROOM_TEST_SKILLS, a folder with the skills that the requests name"]
fn the_choice_is_right_95_times_in_100() {
    let (lab, folder) = (Lab::new(), std::env::var("GREENROOM_TEST_SKILLS").unwrap());
    let half = std::env::var("GREENROOM_TEST_HALF").unwrap_or("report".to_owned());
    let (mut wanted, mut right, mut chosen) = (0, 0, 0);
    for line in REQUESTS.lines() {
        let [own_half, labels, request] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        if own_half != half {
            continue;
        }
        wanted += u32::from(labels != "-");
        let Some(name) = choice(&lab, request, &["--skills-dir", &folder]) else {
            continue;
        };
        chosen += 1;
        match labels.split('|').any(|label| label == name) {
            true => right += 1,
            false => println!("chose {name}, not {labels}, for: {request}"),
        }
    }
    println!("{half}: precision {right}/{chosen}, recall {right}/{wanted}");
    assert!(chosen > 0 && right * 100 >= chosen * 95);
}

#[test]
fn a_skill_that_is_already_loaded_is_not_loaded_again() {
    let (lab, request) = (Lab::new(), "use the agent-authoring skill");
    let first = lab.json(&["run", request]);
    lab.run(&[
        "run",
        "--resume",
        first["metadata"]["runId"].as_str().unwrap(),
        request,
    ]);
    assert_eq!(
        lab.model.last("").body["messages"]
            .to_string()
            .matches("skill_directory: ")
            .count(),
        1
    );
}
