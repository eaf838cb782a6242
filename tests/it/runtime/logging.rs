//! The debug log that `GREENROOM_LOG` turns on.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Answer, Lab, call};

const DEFAULT_LOG: &str = "~/.local/share/greenroom/greenroom.log";

fn lab_with_log(setting: &str) -> Lab {
    let mut lab = Lab::new();
    lab.env
        .insert("GREENROOM_LOG".to_owned(), setting.to_owned());
    lab
}

fn bash(command: &str) -> Answer {
    call("bash", json!({"command": command}))
}

#[test]
fn nothing_is_logged_unless_it_is_asked_for() {
    for lab in [Lab::new(), lab_with_log(""), lab_with_log("off")] {
        let done = lab.run(&["run", "go"]);

        assert_eq!(done.code, 0, "{done:?}");
        assert!(!lab.path(DEFAULT_LOG).exists());
    }
}

#[test]
fn reloads_model_requests_commands_and_servers_are_logged_to_a_private_file() {
    let lab = lab_with_log("debug");
    let settings = "mcp: {servers: {absent: {command: no-such-server}}}";
    lab.write("~/.config/greenroom/settings.yaml", settings);
    lab.model.script("", [bash("exit 3")]);

    let done = lab.run(&["run", "THE-GOAL", "--on-ask", "allow"]);

    let log = lab.read(DEFAULT_LOG);
    for expected in [
        "catalog loaded",
        "MCP server failed server=\"absent\"",
        "model request started",
        "model request ended",
        "command started",
        "status=exit 3",
    ] {
        assert!(log.contains(expected), "{expected:?} is not in {log}");
    }
    assert!(!log.contains("THE-GOAL"), "{log}");
    assert!(!done.stderr.contains("model request"), "{done:?}");
    let permissions = fs::metadata(lab.path(DEFAULT_LOG)).unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o600);
}

#[test]
fn a_level_leaves_out_the_events_below_it() {
    let lab = lab_with_log("info");
    lab.model.script("", [bash("true")]);

    lab.run(&["run", "go", "--on-ask", "allow"]);

    let log = lab.read(DEFAULT_LOG);
    assert!(log.contains("model request started"), "{log}");
    assert!(!log.contains("command started"), "{log}");
}

#[test]
fn keys_are_redacted_wherever_they_appear() {
    let mut lab = lab_with_log("./logs/debug.log");
    // Only the settings show that `HOUSE` holds a key, and only its name that `DB_TOKEN` does.
    lab.env
        .insert("HOUSE".to_owned(), "house-hidden-value".to_owned());
    lab.env
        .insert("DB_TOKEN".to_owned(), r"db\hidden-value".to_owned());
    let provider = json!({"protocol": "chat", "base_url": lab.model.url, "api_key_env": "HOUSE"});
    let settings = json!({"providers": {"house": provider}});
    lab.write("~/.config/greenroom/settings.yaml", settings.to_string());
    let command = bash(r": openai-key-for-tests house-hidden-value 'db\hidden-value'");
    let refusal = Answer::Http(
        401,
        "bad key openai-key-for-tests".to_owned(),
        String::new(),
    );
    lab.model.script("", [command, refusal]);

    lab.run(&["run", "go", "--on-ask", "allow"]);

    let log = lab.read("logs/debug.log");
    assert!(log.contains(": [key] [key] '[key]'"), "{log}");
    assert!(log.contains("HTTP 401: bad key [key]"), "{log}");
    assert!(!log.contains("key-for-tests"), "{log}");
    assert!(!log.contains("hidden-value"), "{log}");
}

#[test]
fn a_bad_setting_is_reported_and_the_command_still_runs() {
    for (setting, warning) in [
        ("loud", "`loud`, which is not a level or a path"),
        ("./", "cannot open the log file"),
    ] {
        let done = lab_with_log(setting).run(&["run", "go"]);

        assert_eq!(done.code, 0, "{done:?}");
        assert!(done.stderr.contains(warning), "{done:?}");
    }
}
