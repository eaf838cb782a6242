//! A restriction with a mistaken key under `matches` is never dropped in silence.

use serde_json::json;

use super::{assert_contains, bash, run_agent, verdict};
use crate::definitions::findings;
use crate::support::{Lab, call};

/// Writes the agent `solo`, which may do everything that `rule` does not restrict.
fn lab_with_rule(rule: &str) -> Lab {
    let lab = Lab::new();
    lab.agent(
        "solo",
        &format!("permissions: [{rule}, {{tool: '*', action: allow}}]"),
    );
    lab
}

fn trusted_verdict(lab: &Lab, tool: &str, subject: &str) -> String {
    verdict(lab, &["solo", tool, subject, "--trust"])
}

#[test]
fn an_unknown_key_warns_and_makes_the_built_in_tools_of_its_rule_ask() {
    for (selector, key, tool) in [
        ("Bash", "comand", "bash"),
        ("Bash", "line", "bash"),
        ("'*'", "comand", "bash"),
        ("Write", "file", "write_file"),
        ("Read", "paths", "read_file"),
    ] {
        for (action, expected) in [("deny", "guarded"), ("ask", "ask")] {
            let rule = format!("{{tool: {selector}, action: {action}, matches: {{{key}: x}}}}");
            let lab = lab_with_rule(&rule);

            assert_eq!(trusted_verdict(&lab, tool, "ls"), expected, "{rule}");
            assert_eq!(findings(&lab, &[]), ["dead-rule:4"], "{rule}");
        }
    }
}

#[test]
fn the_tool_and_the_other_keys_still_narrow_a_rule_with_an_unknown_key() {
    let lab = lab_with_rule("{tool: Write, action: deny, matches: {path: 'src/**', text: x}}");

    assert_eq!(trusted_verdict(&lab, "write_file", "src/a"), "guarded");
    assert_eq!(trusted_verdict(&lab, "write_file", "docs/a"), "allow");
    assert_eq!(trusted_verdict(&lab, "read_file", "src/a"), "allow");
}

#[test]
fn a_misspelt_denial_stops_an_unattended_run_from_making_the_call() {
    let lab = lab_with_rule("{tool: '*', action: deny, matches: {comand: 'touch *'}}");
    let flags = ["--trust", "--on-ask", "allow"];

    let (results, output) = run_agent(&lab, "solo", &flags, [bash("touch made")]);

    assert!(!lab.path("made").exists());
    assert_contains(&results[0], "unknown key");
    assert_contains(&output.stderr, "did you mean `command`?");
}

#[test]
fn an_approved_search_shows_its_results_under_a_rule_with_an_unknown_key() {
    let lab = lab_with_rule("{tool: Read, action: ask, matches: {pth: x}}");
    lab.write("notes.txt", "needle");
    let flags = ["--trust", "--on-ask", "allow"];
    let search = call("grep", json!({"pattern": "needle"}));

    let (results, _) = run_agent(&lab, "solo", &flags, [search]);

    assert_contains(&results[0], "notes.txt");
}

#[test]
fn a_near_miss_warns_for_an_mcp_or_custom_tool_unless_it_is_an_argument() {
    let tool = "{name: deploy, description: D, command: ls, \
                parameters: {type: object, properties: {paths: {type: string}}}}";
    for (selector, key, expected) in [
        ("mcp__db__query", "comand", &["dead-rule:4"][..]),
        ("mcp__db__query", "uri", &[]),
        ("mcp__db__query", "table", &[]),
        ("deploy", "pth", &["dead-rule:4"]),
        ("deploy", "paths", &[]),
    ] {
        let rule = format!("{{tool: {selector}, action: deny, matches: {{{key}: x}}}}");
        let lab = lab_with_rule(&rule);
        lab.write(".greenroom/tools/deploy/tool.yaml", tool);

        assert_eq!(findings(&lab, &["--trust"]), expected, "{rule}");
    }
}

#[test]
fn a_rule_for_every_tool_may_name_an_argument_of_an_mcp_tool() {
    let lab = lab_with_rule("{tool: '*', action: deny, matches: {repository: prod}}");

    assert_eq!(trusted_verdict(&lab, "bash", "ls"), "allow");
    assert_eq!(findings(&lab, &[]), ["unknown-key:4"]);
}

/// The policy keeps its own table of the built-in tools' arguments, which must not fall behind.
#[test]
fn every_argument_that_a_model_is_offered_is_a_known_key() {
    let mut lab = Lab::new();
    // This only makes `web_search` available. The model makes no call.
    lab.env
        .insert("BRAVE_API_KEY".to_owned(), "unused-test-key".to_owned());
    lab.agent("solo", "tools: ['*', check]");
    run_agent(&lab, "solo", &[], []);

    let request = lab.model.last_request("<<solo>>");
    let mut rules = Vec::new();
    for tool in request.body["tools"].as_array().unwrap() {
        let tool = tool.get("function").unwrap_or(tool);
        let schema = tool.get("parameters").unwrap_or(&tool["input_schema"]);
        for key in schema["properties"].as_object().unwrap().keys() {
            rules.push(json!({"tool": tool["name"], "action": "deny", "matches": {key: "x"}}));
        }
    }
    lab.agent("solo", &format!("permissions: {}", json!(rules)));

    assert!(rules.len() > 20, "{rules:?}");
    assert_eq!(findings(&lab, &[]), [""; 0]);
}
