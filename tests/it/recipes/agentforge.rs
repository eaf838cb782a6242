//! The sessions that AgentForge's hooks see.

use std::fs;

use serde_json::json;

use crate::support::{Lab, call};

fn config() -> String {
    let mut text = "hooks_enabled = true\n\
                    [[subagents]]\nname = 'scout'\ndescription = 'Finds'\ngoal_prompt = '<<scout>>'\n"
        .to_owned();
    for trigger in ["before_agent", "before_tool", "after_agent"] {
        text += &format!(
            "[[hooks]]\nname = '{trigger}'\ntrigger = '{trigger}'\n\
             command = 'echo $AGENTFORGE_TRIGGER $AGENTFORGE_TOOL_NAME >> hooks.log'\n"
        );
    }
    text
}

/// Runs greenroom, and returns what the hooks logged, separated by commas.
fn logged_by(lab: &Lab, arguments: &[&str]) -> String {
    _ = fs::remove_file(lab.path("hooks.log"));
    let output = lab.run(arguments);
    assert_eq!(output.code, 0, "{output:?}");
    lab.read("hooks.log").trim().replace('\n', ", ")
}

#[test]
fn a_projects_hooks_see_the_main_session_and_each_call_below_it_once() {
    let lab = Lab::new();
    lab.write(".agentforge/config.toml", config());
    lab.agent("helper", "");
    for (child, expected) in [
        ("scout", "before_agent, before_tool glob, after_agent"),
        ("helper", "before_tool glob"),
    ] {
        let task = call("task", json!({"agent": child, "instruction": "Look"}));
        lab.model.script("", [task]);
        let search = call("glob", json!({"pattern": "*"}));
        lab.model.script(&format!("<<{child}>>"), [search]);

        assert_eq!(logged_by(&lab, &["run", "go"]), "");
        assert_eq!(
            logged_by(&lab, &["run", "go", "--trust"]),
            format!("before_agent, before_tool task, {expected}, after_agent")
        );
    }
    assert_eq!(logged_by(&lab, &["run", "helper", "go", "--trust"]), "");
}

#[test]
fn the_users_hooks_see_the_main_session_only_in_an_agentforge_project() {
    let lab = Lab::new();
    lab.write("~/.config/agentforge/config.toml", config());
    assert_eq!(logged_by(&lab, &["run", "go"]), "");

    lab.write(".agentforge/config.toml", "max_turns = 5");
    assert_eq!(logged_by(&lab, &["run", "go"]), "before_agent, after_agent");
}

#[test]
fn a_broken_file_is_named_and_does_not_stop_the_main_session() {
    let lab = Lab::new();
    lab.write(".agentforge/config.toml", "hooks_enabled = ");

    let output = lab.run(&["run", "go"]);

    assert_eq!(output.code, 0, "{output:?}");
    assert!(output.stderr.contains("hooks do not run"), "{output:?}");
}

#[test]
fn a_script_in_a_file_that_windows_saved_runs_as_in_any_other() {
    let lab = Lab::new();
    let config = "\u{feff}hooks_enabled = true\n[[hooks]]\nname = 'log'\n\
                  trigger = 'before_agent'\nscript = '''\necho ran >> hooks.log\n'''\n";
    lab.write(".agentforge/config.toml", config.replace('\n', "\r\n"));

    assert_eq!(logged_by(&lab, &["run", "go", "--trust"]), "ran");
}
