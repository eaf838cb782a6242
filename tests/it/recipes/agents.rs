//! Copying, configuring and validating Amplifier's agents.

use serde_json::json;

use super::{amplifier_agent, has_tool, profile};
use crate::support::{Lab, call};

#[test]
fn a_renamed_copy_is_a_new_agent_and_leaves_the_original_alone() {
    for folder in [
        "~/.amplifier/agents",
        ".amplifier/agents",
        ".greenroom/agents",
    ] {
        let lab = Lab::new();
        let original = lab.run(&["agents", "show", "zen-architect"]).stdout;
        lab.write(format!("{folder}/my-architect.md"), original);
        profile(
            &lab,
            "team",
            "exclude: {agents: [zen-architect]}\nagents: all",
        );

        let source = |name| lab.json(&["agents", "show", name])["source"].clone();
        assert_eq!(source("zen-architect"), "bundled");
        assert_ne!(source("my-architect"), "bundled");
        lab.run(&["run", "go", "--profile", "team"]);
        let tools = lab.model.last_request("<<team>>").body["tools"].to_string();
        assert!(tools.contains("- my-architect") && !tools.contains("- zen-architect"));
    }
}

#[test]
fn a_declared_name_still_finds_its_file_if_no_agent_has_that_name() {
    let lab = Lab::new();
    let text = "---\nmeta: {name: surveyor, description: Maps}\n---\nMap it.\n";
    lab.write(".amplifier/agents/mapper.md", text);

    assert_eq!(lab.json(&["agents", "show", "surveyor"])["name"], "mapper");
}

#[test]
fn a_planning_agent_gets_todo_whatever_tools_it_lists() {
    for tools in ["[{module: tool-filesystem}]", "[write_file]"] {
        let lab = Lab::new();
        let keys = format!("session: {{orchestrator: loop-with-planning}}\ntools: {tools}");
        amplifier_agent(&lab, "planner", &keys);
        let write = |path| call("write_file", json!({"file_path": path, "content": "text"}));
        let todos = json!({"todos": [{"content": "Write it", "status": "pending"}]});
        let script = [write("early.txt"), call("todo", todos), write("late.txt")];
        lab.model.script("<<planner>>", script);

        lab.run(&["run", "planner", "go", "--on-ask", "allow"]);

        assert!(!lab.path("early.txt").exists());
        assert_eq!(lab.read("late.txt"), "text");
    }
}

#[test]
fn a_planning_agent_that_disallows_todo_is_warned() {
    let lab = Lab::new();
    let keys = "session: {orchestrator: loop-with-planning}\ndisallowedTools: [todo]";
    amplifier_agent(&lab, "planner", keys);

    let output = lab.run(&["run", "planner", "go"]);

    assert!(!has_tool(&lab, "planner", "todo"));
    assert!(output.stderr.contains("needs `todo`"), "{output:?}");
}

#[test]
fn max_tokens_above_the_limit_is_lowered_before_the_first_request_with_a_note() {
    for (provider, model, field, limit) in [
        ("anthropic", "claude-opus-4-1", "max_tokens", 32_000),
        ("anthropic", "claude-opus-4-20250514", "max_tokens", 32_000),
        ("anthropic", "claude-sonnet-4-5", "max_tokens", 64_000),
        ("anthropic", "claude-opus-4-6", "max_tokens", 128_000),
        ("anthropic", "sonnet", "max_tokens", 128_000),
        ("openai", "gpt-5.6-sol", "max_output_tokens", 128_000),
        ("openai", "gpt-4o-mini", "max_output_tokens", 16_384),
    ] {
        let lab = Lab::new();
        let config = json!({"model": model, "max_tokens": 200_000});
        let providers = json!([{"module": format!("provider-{provider}"), "config": config}]);
        amplifier_agent(&lab, "analyst", &format!("providers: {providers}"));

        let output = lab.run(&[
            "run",
            "analyst",
            "go",
            "--model",
            &format!("{provider}/{model}"),
        ]);
        let validation = lab.run(&["agents", "validate"]);

        let requests = lab.model.requests("");
        assert_eq!(requests.len(), 1, "{model}");
        assert_eq!(requests[0].body[field], limit, "{model}");
        let note = format!("at most {limit} tokens");
        assert!(output.stderr.contains(&note), "{output:?}");
        assert!(validation.stdout.contains(&note), "{validation:?}");
        assert_eq!(validation.code, 0, "{validation:?}");
    }
}

#[test]
fn a_persistent_context_joins_its_past_without_nesting_it() {
    let lab = Lab::new();
    amplifier_agent(&lab, "diarist", "session: {context: context-persistent}");
    let days = ["Monday", "Tuesday", "Wednesday", "Thursday"];
    for day in days {
        lab.run(&["run", "diarist", day]);
    }

    let text = lab.model.last_request("<<diarist>>").user_text();

    assert_eq!(days.map(|day| text.matches(day).count()), [1; 4]);
    assert_eq!(text.matches("earlier_session").count(), 2, "{text}");
}

#[test]
fn a_definition_is_validated_by_its_name_or_that_of_its_file() {
    let lab = Lab::new();
    amplifier_agent(&lab, "sound", "");
    lab.write(
        "~/.amplifier/agents/vague.md",
        "---\nmeta: {name: vague}\n---\nWork.\n",
    );
    lab.skill("triage", "", "Sort them.");

    for (arguments, code) in [
        (&["agents", "validate", "sound.md"][..], 0),
        (&["agents", "validate", "sound"], 0),
        (&["agents", "validate", "vague.md"], 1),
        (&["check", "--strict", "vague"], 1),
        (&["skills", "validate", "triage"], 0),
        (&["skills", "validate", "sound"], 2),
        (&["agents", "validate", "explorer.md"], 2),
    ] {
        let output = lab.run(arguments);
        assert_eq!(output.code, code, "{arguments:?}: {output:?}");
        assert_eq!(output.stdout.contains("missing-description"), code == 1);
    }
}

#[test]
fn the_check_tool_expands_globs_to_the_files_that_the_agent_may_read() {
    let lab = Lab::new();
    for name in ["top", "team/vague", "team/private"] {
        let path = format!(".github/agents/{name}.agent.md");
        lab.write(path, "---\nmodel: inherit\n---\nWork.\n");
    }
    let rules = "permissions: {deny: [\"Read(**/private.agent.md)\"]}";
    lab.agent("editor", &format!("tools: [check]\n{rules}"));
    let globs = [
        ".github/agents/team/*.agent.md",
        ".github/**/*.md",
        ".github/*.md",
    ];
    let script = globs.map(|glob| call("check", json!({"paths": [glob]})));
    lab.model.script("<<editor>>", script);

    lab.run(&["run", "editor", "go"]);

    let results = lab.model.last_request("<<editor>>").results();
    let found = |name: &str| Vec::from_iter(results.iter().map(|text| text.contains(name)));
    assert_eq!(found("vague.agent.md"), [true, true, false], "{results:?}");
    assert_eq!(found("top.agent.md"), [false, true, false]);
    assert_eq!(found("private"), [false; 3]);
    assert_eq!(found("no file matches"), [false, false, true]);
}

#[test]
fn an_inline_agent_is_described_under_meta() {
    let lab = Lab::new();
    let assistant = json!({
        "meta": {"name": "assistant", "description": "Does small jobs"},
        "system": {"instruction": "Be quick."},
    });
    let agents = json!({"inline": {"assistant": assistant}});
    profile(&lab, "team", &format!("agents: {agents}"));

    let shown = lab.json(&["agents", "show", "assistant", "--profile", "team"]);

    assert_eq!(shown["description"], "Does small jobs");
    assert_eq!(lab.json(&["check"])["diagnostics"], json!([]));
}
