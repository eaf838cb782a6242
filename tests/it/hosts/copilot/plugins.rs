//! Scenarios of a plugin that is written in the project, whose parts Copilot CLI names its own way.

use serde_json::json;

use super::Copilot;
use crate::hosts::common::solo;
use crate::hosts::suites::{assert_statuses, bash, done, scenario, step, task};
use crate::hosts::xray::definition;
use crate::support::Lab;

fn lab_with_plugin() -> Lab {
    let lab = solo::<Copilot>();
    lab.write(
        "plugins/kit/.claude-plugin/plugin.json",
        r#"{"name": "kit"}"#,
    );
    lab
}

#[test]
fn a_plugins_agent_plays_as_a_child_and_as_the_main_agent() {
    let lab = lab_with_plugin();
    lab.write("plugins/kit/agents/helper.md", definition("helper"));
    let expect = json!([
        {"called": {"agent": "helper", "tool": "bash"}},
        {"files_changed": ["stamp"]},
    ]);
    for (name, agent, callee) in [
        ("pass-child", "solo", "helper"),
        ("pass-child-by-full-name", "solo", "kit:helper"),
        ("pass-main", "helper", "helper"),
    ] {
        let script = json!({
            "solo": [task(callee), done()],
            "kit:helper": [bash("touch stamp"), done()],
        });
        let keys = json!({"agent": agent, "script": script, "expect": expect});
        scenario(&lab, name, keys);
    }

    assert_statuses::<Copilot>(&lab);
}

#[test]
fn a_plugins_skill_is_loaded_with_or_without_the_plugins_name() {
    let lab = lab_with_plugin();
    lab.write("plugins/kit/skills/tidy/SKILL.md", definition("tidy"));
    let load = |name: &str| json!([step("load_skill", json!({"skill_name": name})), done()]);
    let expect = json!([{"skill_loaded": "tidy"}]);
    for (name, goal, turns) in [
        ("pass-called", "Go", load("tidy")),
        ("pass-called-by-full-name", "Go", load("kit:tidy")),
        ("pass-typed", "/tidy up", json!([done()])),
        ("pass-typed-by-full-name", "/kit:tidy up", json!([done()])),
        ("fail-unused", "Go", json!([done()])),
    ] {
        let keys = json!({"goal": goal, "script": {"solo": turns}, "expect": expect});
        scenario(&lab, name, keys);
    }

    assert_statuses::<Copilot>(&lab);
}
