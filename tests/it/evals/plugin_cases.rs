//! Claude Code's plugin cases and their graders.

use serde_json::json;

use super::*;

fn write_plugin_case(lab: &Lab, name: &str, keys: &str, graders: &[&str]) {
    let graders = graders.join(", ");
    let text = format!("execution: {{prompt: Go}}\n{keys}\ngraders: [{graders}]");
    lab.write(format!("{SKILL}/evals/{name}/case.yaml"), text);
}

#[test]
fn each_grader_passes_and_fails_as_in_claude_code() {
    let graders = [
        ("{type: regex, pattern: 'l+ed', flags: i}", true),
        ("{type: regex, pattern: L, match: 'count:2'}", true),
        ("{type: regex, pattern: L, match: 'count:1'}", false),
        (
            "{type: regex, pattern: '^made.txt$', flags: m, target: files}",
            true,
        ),
        ("{type: regex, pattern: given, target: files}", false),
        (
            "{type: regex, pattern: MADE, target: {source: file, path: made.txt}}",
            true,
        ),
        (
            "{type: regex, pattern: x, match: not_contains, target: {source: file, path: no.txt}}",
            false,
        ),
        (
            r#"{type: regex, pattern: '"name":"Write"', target: trace}"#,
            true,
        ),
        (
            r#"{type: tool_used, tool: Skill, input_match: '"skill":"forms"'}"#,
            true,
        ),
        (
            r"{type: tool_used, tool: Write, input_match: '/made\.txt', max: 1}",
            true,
        ),
        ("{type: tool_used, tool: Edit}", false),
        ("{type: tool_used, tool: Agent, min: 0, max: 0}", true),
        (
            "{type: tool_order, before: Skill, after: {tool: Write, input_match: MADE}}",
            true,
        ),
        ("{type: tool_order, before: Skill, after: Bash}", false),
        ("{type: file_exists, path: '*.txt'}", true),
        ("{type: file_exists, path: given.md}", false),
        ("{type: file_exists, path: made.txt, exists: false}", false),
    ];
    let lab = lab_with_skills();
    write_plugin_case(
        &lab,
        "all",
        "context: {scaffold_script: make.sh}",
        &graders.map(|(grader, _)| grader),
    );
    lab.write(
        format!("{SKILL}/evals/all/make.sh"),
        "echo hello > given.md",
    );
    let write = call(
        "write_file",
        json!({"file_path": "made.txt", "content": "MADE"}),
    );
    lab.model.script("", [load("forms"), write, say("FILLED")]);

    let (_, result) = eval(&lab, &["--runs", "1", "--no-baseline"]);

    let checks = first_trial(&result)["checks"].as_array().unwrap();
    assert_eq!(checks.len(), graders.len(), "{result}");
    for ((grader, passes), check) in graders.iter().zip(checks) {
        assert_eq!(check["passed"], *passes, "{grader}: {check}");
    }
}

#[test]
fn a_grader_on_loading_is_left_out_of_the_baseline_which_never_passes_empty() {
    let lab = lab_with_skills();
    let loads = "{type: tool_used, tool: Skill}";
    write_plugin_case(&lab, "alone", "", &[loads]);
    write_plugin_case(
        &lab,
        "both",
        "",
        &["{type: tool_used, tool: Skill, arm: both}"],
    );
    write_plugin_case(
        &lab,
        "mixed",
        "runs: 2",
        &[loads, "{type: regex, pattern: '.'}"],
    );
    play_skilled_model(&lab);

    let (_, result) = eval(&lab, &[]);

    let expected = [
        "alone with 3/0/0",
        "both with 3/0/0",
        "both without 0/3/0",
        "mixed with 2/0/0",
        "mixed without 2/0/0",
    ];
    assert_eq!(rows(&result), expected);
}

#[test]
fn a_grader_that_is_not_understood_or_cannot_fail_is_an_error() {
    let faults = [
        ("{type: baseline}", "`baseline` is not understood"),
        ("{type: regex, patern: x}", "did you mean `pattern`"),
        (
            "{type: regex, pattern: '('}",
            "not a valid regular expression",
        ),
        (
            "{type: regex, pattern: x, target: mock_calls}",
            "`target` must be",
        ),
        ("{type: tool_used, tool: Bash, min: 0}", "can never fail"),
        ("{type: tool_used, tool: Bash, max: 0}", "can never pass"),
        (
            "{type: tool_used, tool: Wirte, min: 0, max: 0}",
            "there is no tool `Wirte`",
        ),
        ("{type: llm}", "no criteria"),
        ("", "no grader"),
    ];
    let lab = lab_with_skills();
    for (grader, cause) in faults {
        write_plugin_case(&lab, "odd", "", &[grader]);

        let listed = lab.run(&["eval", "--list"]);

        assert!(
            listed.code == 2 && listed.stderr.contains(cause),
            "{listed:?}"
        );
    }
}

#[test]
fn a_scaffold_is_sandboxed_and_its_failure_is_an_error() {
    let lab = lab_with_skills();
    write_plugin_case(
        &lab,
        "a",
        "context: {scaffold_script: make.sh}",
        &["{type: regex, pattern: .}"],
    );
    let outside = lab.path("outside.txt");
    lab.write(
        format!("{SKILL}/evals/a/make.sh"),
        format!("touch {}", outside.display()),
    );

    let (code, result) = eval(&lab, &["--runs", "1", "--no-baseline"]);

    assert_eq!((code, rows(&result)), (2, vec!["a with 0/0/1".to_owned()]));
    assert!(!outside.exists() && lab.model.requests("").is_empty());
}

#[test]
fn a_plugins_case_is_about_the_skill_that_it_expects_or_else_about_all() {
    let lab = Lab::new();
    lab.write(".claude-plugin/plugin.json", r#"{"name": "kit"}"#);
    for name in ["first", "second"] {
        lab.write(
            format!("skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: About {name}\n---\n"),
        );
    }
    lab.write("evals/one/prompt.md", "Go");
    lab.write(
        "evals/one/graders/fired.md",
        "---\ntype: tool_used\ntool: Skill\ninput_match: kit:second\n---\n",
    );
    lab.write("evals/group/two/prompt.md", "---\nmax_turns: 3\n---\nGo");
    lab.write(
        "evals/group/two/graders/says.md",
        "---\ntype: regex\n---\nDONE\n",
    );

    let listed = lab.json(&["eval", "--list"]);
    assert_eq!(
        (&listed["cases"][0]["skill"], &listed["cases"][1]["skill"]),
        (&json!("kit"), &json!("second"))
    );

    assert_eq!(eval(&lab, &["evals/group", "--runs", "1"]).0, 0);
    assert_eq!(
        [
            lab.model.requests("").len(),
            lab.model.requests("About first").len(),
            lab.model.requests("About second").len()
        ],
        [2, 1, 1]
    );
}
