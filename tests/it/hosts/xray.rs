//! `greenroom hosts` and `greenroom xray`. The public functions hold in every host.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::claude::Claude;
use super::common::solo;
use super::frame::{Host, LOGIN, wrap_program};
use super::suites::users_files;
use crate::support::Lab;

macro_rules! xray_tests {
    ($host:ty) => {
        $crate::hosts::xray::xray_tests!(
            $host:
            hosts_reads_the_version_without_touching_the_home,
            an_xray_names_what_was_loaded_and_what_was_dropped,
            an_xray_has_no_login_and_changes_nothing,
            an_xray_of_an_untrusted_project_runs_nothing,
            an_xray_of_an_agent_that_the_host_lacks_is_an_error
        );
    };
    ($host:ty: $($name:ident),*) => {
        $(
            #[test]
            fn $name() {
                $crate::hosts::xray::$name::<$host>();
            }
        )*
    };
}
pub(crate) use xray_tests;

pub fn hosts_reads_the_version_without_touching_the_home<H: Host>() {
    let lab = H::lab();
    wrap_program(
        &lab,
        H::NAME,
        "touch ~/started ./started; exec \"$REAL\" \"$@\"",
    );
    let before = users_files(&lab);

    let hosts = lab.json(&["hosts"]);

    for host in hosts.as_array().unwrap() {
        assert_eq!(host["installed"], host["name"] == H::NAME, "{host}");
        let expected = match host["installed"] == true {
            true => &host["tested_version"],
            false => &Value::Null,
        };
        assert_eq!(host["version"], *expected);
    }
    assert_eq!(users_files(&lab), before);
}

pub fn an_xray_names_what_was_loaded_and_what_was_dropped<H: Host>() {
    let lab = H::lab();
    let file = H::agent(&lab, "solo");
    H::dropped_agent(&lab, "vague");

    let xray = lab.json(&["xray", H::NAME, "solo", "--trust"]);
    let strict = lab.run(&["xray", H::NAME, "--trust", "--strict"]);

    assert_eq!(xray["agent"], "solo");
    assert_eq!(own(&xray["agents"]), json!({"solo": file}));
    assert!(xray["request"].to_string().contains("<<solo>>"));
    assert_eq!(xray["differences"], json!([]));
    let [dropped] = &xray["not_loaded"].as_array().unwrap()[..] else {
        panic!("{}", xray["not_loaded"]);
    };
    assert!(dropped["path"].as_str().unwrap().contains("vague"));
    assert!(dropped["reason"].as_str().unwrap().contains("description"));
    assert_eq!(strict.code, 1, "{strict:?}");
    assert!(strict.stdout.contains("headless") && strict.stdout.contains("vague"));
}

pub fn an_xray_has_no_login_and_changes_nothing<H: Host>() {
    let lab = solo::<H>();
    lab.write(H::CREDENTIALS, json!({"note": LOGIN}).to_string());
    let seen = lab.home.with_file_name("seen");
    let script = format!("(env; grep -r {LOGIN} ~) > {}", seen.display());
    wrap_program(&lab, H::NAME, &format!("{script}; exec \"$REAL\" \"$@\""));
    let before = users_files(&lab);

    let output = lab.run(&["xray", H::NAME, "solo", "--trust", "--request"]);

    assert!(output.stdout.contains("<<solo>>"), "{output:?}");
    let seen = fs::read_to_string(seen).unwrap();
    assert!(seen.contains("HOME=") && !seen.contains(LOGIN), "{seen}");
    assert!(lab.model.requests("").is_empty());
    assert_eq!(users_files(&lab), before);
    assert_eq!(fs::read_dir(&lab.env["TMPDIR"]).unwrap().count(), 0);
    crate::support::wait_for(|| lab.processes().is_empty());
}

pub fn an_xray_of_an_untrusted_project_runs_nothing<H: Host>() {
    let mut lab = H::lab();
    let (hook, server) = (lab.path("~/hook-ran"), lab.path("~/server-ran"));
    H::add_hook_and_server(&mut lab, &hook, &server);

    let output = lab.run(&["xray", H::NAME]);

    assert_eq!(output.code, 2, "{output:?}");
    assert!(output.stderr.contains("need your trust"));
    assert!(!hook.exists() && !server.exists());
}

pub fn an_xray_of_an_agent_that_the_host_lacks_is_an_error<H: Host>() {
    let lab = solo::<H>();
    H::dropped_agent(&lab, "vague");

    for name in ["nobody", "vague"] {
        let output = lab.run(&["xray", H::NAME, name, "--trust"]);

        assert_eq!(output.code, 2, "{output:?}");
        assert!(output.stderr.contains(name), "{output:?}");
    }
}

#[test]
fn a_missing_host_says_how_to_install_it() {
    let lab = Lab::new();

    let listed = lab.run(&["hosts"]);

    assert_eq!(listed.stdout.matches("npm install -g").count(), 3);
    for arguments in [&["xray", "codex"][..], &["--in", "codex"]] {
        let output = lab.run(arguments);
        assert_eq!(output.code, 2);
        assert!(output.stderr.contains("npm install -g @openai/codex"));
    }
}

#[test]
fn another_version_is_a_note_and_a_broken_program_a_warning() {
    let lab = Claude::lab();
    let script = "[ -e \"$REAL.broken\" ] && { echo NOLIBRARY >&2; exit 3; }; echo 9.8.7";
    wrap_program(&lab, "claude", script);

    let newer = lab.run(&["hosts"]);
    let doctor = lab.run(&["doctor"]);
    fs::write(lab.home.with_file_name("bin/real-claude.broken"), "").unwrap();
    let broken = lab.run(&["hosts"]);

    assert!(
        newer
            .stderr
            .contains("is at 9.8.7, and greenroom was tested")
    );
    assert!(doctor.stdout.contains("Claude Code is at 9.8.7"));
    assert!(broken.stderr.contains("NOLIBRARY"), "{broken:?}");
    assert_eq!((newer.code, broken.code), (0, 0));
}

#[test]
fn the_users_own_files_are_named_by_their_paths() {
    let lab = Claude::lab();
    let agent = lab.write("~/.claude/agents/mine.md", definition("mine"));
    let target = lab.write("~/notes/diary/SKILL.md", definition("diary"));
    fs::create_dir(lab.path("~/.claude/skills")).unwrap();
    symlink(target.parent().unwrap(), lab.path("~/.claude/skills/diary")).unwrap();
    let mine = lab.write("~/.claude/CLAUDE.md", "\u{feff}Be brief.\r\nBe kind.\r\n");
    let ours = lab.write("CLAUDE.md", "Use pnpm.\n");
    let replaced = lab.write("AGENTS.md", "Use yarn.\n");

    let xray = lab.json(&["xray", "claude"]);

    assert_eq!(own(&xray["agents"]), json!({"mine": agent}));
    let skill = lab.path("~/.claude/skills/diary/SKILL.md");
    assert_eq!(own(&xray["skills"]), json!({"diary": skill}));
    assert_eq!(xray["instructions"], json!([mine, ours]));
    let not_sent = json!([{"path": replaced, "reason": "CLAUDE.md replaces it"}]);
    assert_eq!(xray["not_sent"], not_sent);
    assert_eq!(xray["not_loaded"], json!([]));
}

#[test]
fn what_the_users_instructions_import_is_sent_unless_it_could_be_a_login() {
    let lab = Claude::lab();
    let imports = "Be brief.\n@style.md\n@~/notes/habits.md\n@settings.json\n";
    let mine = lab.write("~/.claude/CLAUDE.md", imports);
    let style = lab.write("~/.claude/style.md", "Use tabs.\n");
    let habits = lab.write("~/notes/habits.md", "Test first.\n");
    lab.write(
        "~/.claude/settings.json",
        json!({"note": LOGIN}).to_string(),
    );

    let xray = lab.json(&["xray", "claude"]);

    assert_eq!(xray["instructions"], json!([mine, style, habits]));
    assert!(!xray.to_string().contains(LOGIN));
}

#[test]
fn each_file_in_the_hosts_folders_that_is_not_loaded_has_its_cause() {
    let lab = solo::<Claude>();
    lab.write(".claude/agents/empty.md", "");
    lab.write(".claude/agents/README.md", "About these agents.");
    lab.write(".claude/skills/flat.md", definition("flat"));
    lab.write(".claude/skills/group/buried/SKILL.md", definition("buried"));
    symlink("gone", lab.path(".claude/skills/link")).unwrap();

    let xray = lab.json(&["xray", "claude"]);

    let expected = [
        ("agents/empty.md", "empty"),
        ("skills/flat.md", "not loaded as a skill"),
        ("skills/group/buried/SKILL.md", "grouping folder"),
        ("skills/link", "does not exist"),
    ];
    let not_loaded = xray["not_loaded"].as_array().unwrap();
    assert_eq!(not_loaded.len(), expected.len(), "{not_loaded:?}");
    for (note, (file, cause)) in not_loaded.iter().zip(expected) {
        assert_eq!(note["path"], json!(lab.path(".claude").join(file)));
        assert!(note["reason"].as_str().unwrap().contains(cause), "{note}");
    }
}

#[test]
fn what_the_host_does_against_the_prediction_is_a_difference() {
    let lab = solo::<Claude>();
    Claude::dropped_agent(&lab, "vague");
    // This host is given other files than greenroom has read.
    let script = format!(
        "rm .claude/agents/solo.md; printf -- '{}' > .claude/agents/vague.md; exec \"$REAL\" \"$@\"",
        definition("vague")
    );
    wrap_program(&lab, "claude", &script);

    let output = lab.run(&["xray", "claude"]);

    for text in [
        "solo.md\n  this file is not loaded, and greenroom predicts that it is\n",
        "vague.md\n  this file is loaded, and greenroom predicts that it is not\n",
        "1 file was not loaded; 2 differences",
    ] {
        assert!(output.stdout.contains(text), "{text}: {output:?}");
    }
}

#[test]
fn definitions_outside_the_hosts_folders_are_pointed_out() {
    let lab = Claude::lab();
    lab.write("skills/pdf/SKILL.md", definition("pdf"));
    lab.agent("ours", "");

    let output = lab.run(&["xray", "claude", "--strict"]);

    let folders = ".greenroom: 1 agent\nskills: 1 skill\n";
    assert!(output.stdout.contains(folders), "{output:?}");
    assert!(output.stdout.contains("None of the project's agents"));
    assert_eq!(output.code, 0);
}

#[test]
fn a_skills_commands_need_trust_only_where_an_agent_could_load_it() {
    let lab = solo::<Claude>();
    let stamp = lab.path("stamp");
    let skill = format!("{}!`touch {}`", definition("today"), stamp.display());
    lab.write(".claude/skills/today/SKILL.md", skill);

    let by_default = lab.run(&["xray", "claude"]);
    let with_agent = lab.run(&["xray", "claude", "solo"]);

    assert!(by_default.stdout.contains("today"), "{by_default:?}");
    assert!(with_agent.stderr.contains("need your trust"));
    let place = "\n  .claude/skills/today/SKILL.md:";
    assert!(with_agent.stderr.contains(place), "{with_agent:?}");
    assert!(!stamp.exists());
}

#[test]
fn a_host_that_sends_no_request_is_an_error() {
    let lab = Claude::lab();
    // It shakes hands, and ends the turn as it does when a hook blocks the message.
    let script = r#"read -r _
echo '{"type":"control_response","response":{"subtype":"success","request_id":"greenroom-1","response":{}}}'
read -r _
echo '{"type":"system","subtype":"session_state_changed","state":"running"}'
echo '{"type":"result","is_error":true,"result":"HELDBACK"}'
echo '{"type":"system","subtype":"session_state_changed","state":"idle"}'
read -r _"#;
    wrap_program(&lab, "claude", script);

    let output = lab.run(&["xray", "claude"]);

    assert_eq!(output.code, 2);
    assert!(output.stderr.contains("sent no request"), "{output:?}");
    assert!(output.stderr.contains("HELDBACK"), "{output:?}");
}

pub fn definition(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n---\n<<{name}>>\n")
}

/// Returns the path of each definition that is not built in, by its name.
fn own(definitions: &Value) -> Value {
    let definitions = definitions.as_array().unwrap().iter();
    let own = definitions.filter(|definition| !definition["path"].is_null());
    own.map(|it| (it["name"].as_str().unwrap(), it["path"].clone()))
        .collect()
}

#[test]
fn an_xray_of_a_plugin_without_its_manifest_says_what_is_missing() {
    let lab = Claude::lab();
    let clerk = "---\nname: clerk\ndescription: Keeps the books\n---\nCount.\n";
    lab.write("agents/clerk.md", clerk);

    let output = lab.run(&["xray", "claude"]);

    let hint = "if the project is a plugin, add .claude-plugin/plugin.json";
    assert!(output.stdout.contains(hint), "{output:?}");
}
