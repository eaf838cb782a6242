//! Finding and reading eval files.

use serde_json::{Value, json};

use super::{SKILL, lab_with_skills, write_case, write_queries};
use crate::support::Lab;

/// Returns each listed case as `SKILL KIND PROMPT EXPECTATION`, and then each error.
fn listed(lab: &Lab, targets: &[&str]) -> Vec<String> {
    let result = lab.json(&[&["eval", "--list"], targets].concat());
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let mut lines = Vec::new();
    for case in result["cases"].as_array().unwrap() {
        let expects = if case["kind"] == "trigger" {
            &case["should_trigger"]
        } else {
            &case["checks"]
        };
        lines.push(format!(
            "{} {} {expects}",
            text(&case["skill"]),
            text(&case["prompt"])
        ));
    }
    for error in result["errors"].as_array().unwrap() {
        lines.push(format!("error {}", text(&error["message"])));
    }
    lines
}

#[test]
fn every_documented_shape_is_read() {
    let case = [r#"forms Do ["A"]"#];
    let queries = ["forms Yes true", "forms No false"];
    let shapes: [(&str, &str, &[&str]); 9] = [
        (
            "evals.json",
            r#"{"evals": [{"prompt": "Do", "expectations": ["A"], "expected_output": "B"}]}"#,
            &case,
        ),
        (
            "evals.json",
            r#"[{"prompt": "Do", "assertions": [{"name": "n", "check": "A"}]}]"#,
            &case,
        ),
        (
            "evals.json",
            "\u{feff}{\"tags\": [\"x\"],\r\n\"tests\": [{\"prompt\": \"Do\", \"assertions\": [], \"expected_output\": \"A\"},]}",
            &case,
        ),
        (
            "forms/evals.json",
            r#"[{"prompt": "Do", "expectations": "A"}]"#,
            &case,
        ),
        (
            "evals.json",
            r#"[{"query": "Yes", "should_trigger": true}, {"query": "No", "should_trigger": false}]"#,
            &queries,
        ),
        (
            "eval_queries.json",
            r#"{"queries": [{"prompt": "Yes", "should_trigger": "true"}, {"prompt": "No", "expected": null}]}"#,
            &queries,
        ),
        (
            "trigger_evals.json",
            r#"{"should_trigger": ["Yes"], "should_not_trigger": ["No"]}"#,
            &queries,
        ),
        (
            "trigger_tests.yaml",
            "should_trigger_prompts:\n  - prompt: \"Yes\"\nshould_not_trigger_prompts:\n  - \"No\"\n",
            &queries,
        ),
        (
            "trigger-eval.json",
            r#"[{"query": "Sum", "should_trigger": "sheets"}]"#,
            &["sheets Sum true"],
        ),
    ];
    for (name, text, expected) in shapes {
        let lab = lab_with_skills();
        lab.write(format!("{SKILL}/evals/{name}"), text);

        assert_eq!(listed(&lab, &[]), expected, "{text}");
    }
}

#[test]
fn what_would_test_nothing_is_an_error_that_check_reports_too() {
    let faults = [
        ("evals.json", "[]", "the list is empty"),
        ("evals.json", "", "the file is empty"),
        (
            "evals.json",
            r#"[{"id": 7, "prompt": "Do"}]"#,
            "`7` has no check",
        ),
        (
            "evals.json",
            r#"[{"prompt": "Do", "assertions": [{"type": "x"}]}]"#,
            "`assertions` must be",
        ),
        (
            "evals.json",
            r#"{"a": [{"prompt": "Do"}], "b": [{"prompt": "Do"}]}"#,
            "`a`, `b`",
        ),
        (
            "trigger-evals.json",
            r#"[{"query": "Do"}]"#,
            "no `should_trigger`",
        ),
        (
            "trigger-evals.json",
            r#"[{"query": "Do", "expect_skill": "shets"}]"#,
            "did you mean `sheets`",
        ),
        (
            "eval.yaml",
            "scenarios:\n  - {prompt: Do, assertions: [A], setup: x}",
            "another tool's format",
        ),
    ];
    for (name, text, cause) in faults {
        let lab = lab_with_skills();
        lab.write(format!("{SKILL}/evals/{name}"), text);

        let lines = listed(&lab, &[]);
        assert!(
            matches!(&lines[..], [only] if only.starts_with("error") && only.contains(cause)),
            "{lines:?}"
        );
        assert_eq!(lab.run(&["eval", "--list"]).code, 2);
        let check = lab.run(&["check"]);
        assert!(
            check.code == 0 && check.stdout.contains("bad-eval"),
            "{check:?}"
        );
    }
}

#[test]
fn a_file_belongs_to_the_skill_that_it_names_or_that_holds_it_or_to_the_only_one() {
    let file =
        |keys: &str| format!(r#"{{{keys} "evals": [{{"prompt": "Do", "expectations": ["A"]}}]}}"#);
    let lab = Lab::new();
    lab.write(
        "tools/first/SKILL.md",
        "---\nname: first\ndescription: One\n---\n",
    );
    lab.write(
        "evals/fixtures/broken/SKILL.md",
        "Not a skill of this project",
    );
    lab.write(
        "evals/evals.json",
        file(r#""skill_name": "since-renamed","#),
    );
    assert_eq!(listed(&lab, &[]), [r#"first Do ["A"]"#]);

    lab.write(
        "tools/second/SKILL.md",
        "---\nname: second\ndescription: Two\n---\n",
    );
    assert!(listed(&lab, &[])[0].contains("no skill named `since-renamed`"));

    lab.write("evals/evals.json", file(r#""skill_name": "second","#));
    lab.write("tools/first/evals/evals.json", file(""));
    assert_eq!(listed(&lab, &["second"]), [r#"second Do ["A"]"#]);
    assert_eq!(listed(&lab, &["tools/first"]), [r#"first Do ["A"]"#]);
}

#[test]
fn in_a_set_for_several_skills_a_query_for_none_is_about_them_all() {
    let lab = lab_with_skills();
    let set = json!([
        {"query": "Fill", "should_trigger": true, "expect_skill": "forms"},
        {"query": "Sum", "expected": "sheets"},
        {"query": "Sing", "should_trigger": false},
    ]);
    lab.write("evals/trigger-eval.json", set.to_string());

    assert_eq!(
        listed(&lab, &[]),
        ["forms Fill true", "sheets Sum true", "- Sing false"]
    );
    assert_eq!(
        listed(&lab, &["sheets"]),
        ["sheets Sum true", "- Sing false"]
    );
}

#[test]
fn a_project_without_skills_has_no_evals_whatever_its_files_are_called() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.write("evals/eval_queries.json", r#"[{"question": "Why?"}]"#);

    assert_eq!(lab.run(&["check", "--strict"]).code, 0);
}

#[test]
fn trust_survives_an_edit_of_the_skill_but_not_of_its_scripts_or_cases() {
    let lab = lab_with_skills();
    write_case(&lab, json!({}));
    write_queries(&lab, &[("Fill", true)]);
    lab.write(format!("{SKILL}/scripts/fill.sh"), "true");
    let untrusted = || {
        let items = lab.json(&["trust", "--list"]);
        items["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["trusted"] == false)
            .count()
    };
    assert_eq!(untrusted(), 2);
    assert_eq!(lab.run(&["eval"]).code, 2);
    assert!(lab.model.requests("").is_empty());

    lab.run(&["trust"]);
    lab.skill("forms", "", "OTHER STEPS");
    assert_eq!(untrusted(), 0);
    lab.write(format!("{SKILL}/scripts/fill.sh"), "false");
    assert_eq!(untrusted(), 1);
    write_queries(&lab, &[("Fill it", true)]);
    assert_eq!(untrusted(), 2);
}

#[test]
fn the_bundled_evals_are_sound_and_run_on_the_scripted_model() {
    let lab = Lab::new();
    for skill in ["agent-authoring", "commit-message"] {
        assert_eq!(lab.run(&["eval", "--list", skill]).code, 0);
    }

    let result = lab.json(&["eval", "commit-message", "--scripted", "--runs", "1"]);

    let rows = super::rows(&result);
    assert_eq!(
        rows[..2],
        [
            "follows-the-style with 1/0/0",
            "follows-the-style without 0/1/0"
        ]
    );
    assert!(
        rows.len() == 16 && rows.iter().all(|row| row.ends_with("/0")),
        "{rows:?}"
    );
    assert!(result["scripted"] == true && lab.model.requests("").is_empty());
}

#[test]
fn a_check_that_is_a_comparison_keeps_its_meaning() {
    let lab = lab_with_skills();
    let checks = json!([
        {"name": "api", "type": "contains", "value": "new()"},
        {"check": "not-contains", "value": "old()"},
        {"type": "regex", "pattern": "^a+"},
        {"type": "not_contains", "text": "sorry"},
        {"type": "not_contains", "value": "TODO", "description": "Is finished"},
        {"type": "contains", "text": "Has a title"},
        {"check": "file_exists", "path": "a.md", "description": "Writes a.md"},
    ]);
    write_case(
        &lab,
        json!({"expectations": null, "assertions": checks, "expected_behavior": ["Asks first"]}),
    );

    assert_eq!(
        lab.json(&["eval", "--list"])["cases"][0]["checks"],
        json!([
            "The output contains `new()`",
            "The output does not contain `old()`",
            "The output has a match of the pattern /^a+/",
            "sorry (a check that something is absent)",
            "Is finished",
            "Has a title",
            "Writes a.md",
            "Asks first",
        ])
    );

    for nothing in [
        json!({"expectations": [{"check": "contains"}]}),
        json!({"expectations": [], "expected_output": []}),
    ] {
        write_case(&lab, nothing);
        assert!(listed(&lab, &[])[0].starts_with("error"));
    }
}
