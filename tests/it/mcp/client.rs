//! Servers that behave, and servers that do not.

use std::io::Write;
use std::process::Stdio;

use super::*;

fn server(lab: &Lab, quirk: &str, tools: &[&str]) -> Value {
    let (script, log) = (
        format!("{FIXTURES}/server.sh"),
        lab.path("~/log").display().to_string(),
    );
    let args = [&[&script, &log, quirk], tools].concat();
    json!({"command": "bash", "args": args})
}

fn offered(lab: &Lab) -> Vec<String> {
    lab.model
        .last("")
        .tools
        .into_iter()
        .filter(|name| name.starts_with("mcp__"))
        .collect()
}

#[test]
fn every_page_of_tools_is_offered_and_called_in_either_generation() {
    for generation in ["classic", "stateless"] {
        let lab = Lab::new();
        serve(
            &lab,
            json!({"notes": server(&lab, generation, &["add", "fail", "find"])}),
        );
        let (done, results) = run(
            &lab,
            &[
                ("mcp__notes__find", json!({"text": "SHEEP"})),
                ("mcp__notes__fail", json!({})),
            ],
        );
        assert_eq!(
            offered(&lab),
            ["mcp__notes__add", "mcp__notes__fail", "mcp__notes__find"],
            "{done:?}"
        );
        assert_eq!(results, ["find got SHEEP", "no such note"]);
        assert!(done.stderr.contains("mcp__notes__fail ✗"), "{done:?}");
    }
}

#[test]
fn a_servers_question_goes_to_the_person_in_either_generation() {
    for generation in ["classic", "stateless"] {
        let lab = Lab::new();
        serve(&lab, json!({"notes": server(&lab, generation, &["ask"])}));
        assert_eq!(
            answering(&lab, "mcp__notes__ask", "y\nAda\n"),
            "accept Ada",
            "{generation}"
        );
        assert_eq!(
            answering(&lab, "mcp__notes__ask", "y\n"),
            "decline",
            "{generation}"
        );
    }
}

#[test]
fn names_that_providers_refuse_get_stable_aliases_and_rules_match_the_full_name() {
    let (lab, long) = (Lab::new(), "x".repeat(70));
    serve(
        &lab,
        json!({"notes": server(&lab, "", &["a.b", "a_b", &long, &format!("{long}y")])}),
    );
    run(&lab, &[]);
    let names = offered(&lab);
    assert_eq!(names.len(), 4);
    lab.agent(
        "worker",
        "tools: [notes/*]\npermissions: [{tool: mcp__notes__a.b, action: deny}]",
    );
    lab.model.script(
        "<<worker>>",
        [calls(
            &names
                .iter()
                .map(|name| (name.as_str(), json!({})))
                .collect::<Vec<_>>(),
        )],
    );
    let result = lab.json(&["run", "worker", "go", "--on-ask", "allow"]);
    assert_eq!(result["denied"][0]["tool"], "mcp__notes__a.b");
    assert_eq!(
        lab.model.last("").results()[1..],
        [
            "a_b got".to_owned(),
            format!("{long} got"),
            format!("{long}y got")
        ]
    );
}

#[test]
fn a_silent_server_is_reported_and_ended_and_the_session_goes_on() {
    let lab = Lab::new();
    serve(
        &lab,
        json!({"mute": server(&lab, "silent", &[]), "notes": server(&lab, "", &["add"])}),
    );
    let (done, results) = run(&lab, &[("mcp__notes__add", json!({"text": "THROUGH"}))]);
    assert!(
        done.stderr
            .contains("the MCP server `mute` failed: it did not answer within 10 s"),
        "{done:?}"
    );
    assert_eq!(results, ["add got THROUGH"]);
    wait_for(|| lab.processes().is_empty());
}

#[test]
fn stray_lines_are_skipped_and_reported_and_a_dead_server_shows_its_stderr_without_secrets() {
    let mut lab = Lab::new();
    lab.env
        .insert("DB_TOKEN".to_owned(), "hunter2hunter2".to_owned());
    let mut dead = server(&lab, "dies", &[]);
    dead["env"] = json!({"SECRET": "${DB_TOKEN}"});
    serve(
        &lab,
        json!({"noisy": server(&lab, "banner", &["add"]), "dead": dead, "absent": {"command": "no-such-server"}}),
    );
    let (done, results) = run(&lab, &[("mcp__noisy__add", json!({"text": "THROUGH"}))]);
    assert_eq!(results, ["add got THROUGH"]);
    for report in [
        "skipped: Welcome to the server",
        "cannot open the database with ${DB_TOKEN}",
        "cannot start no-such-server",
    ] {
        assert!(done.stderr.contains(report), "{done:?}");
    }
    assert_eq!(lab.run(&["doctor"]).code, 1);
}

#[test]
fn a_huge_result_is_cut_and_a_crash_is_a_result_that_is_not_repeated() {
    let lab = Lab::new();
    serve(
        &lab,
        json!({"notes": server(&lab, "", &["flood", "crash"])}),
    );
    let (_, results) = run(
        &lab,
        &[
            ("mcp__notes__flood", json!({})),
            ("mcp__notes__crash", json!({})),
        ],
    );
    assert!(
        results[0].len() < 51_000 && results[0].starts_with("START") && results[0].ends_with("END")
    );
    assert!(
        results[1].starts_with("the MCP server `notes` failed"),
        "{}",
        results[1]
    );
    assert_eq!(lab.read("~/log"), "started\nflood\ncrash\n");
}

#[test]
fn a_call_that_hangs_times_out_and_the_server_is_told() {
    let lab = Lab::new();
    let settings = json!({"mcp": {"servers": {"notes": server(&lab, "", &["hang"])}}, "limits": {"shell_timeout": 0.5}});
    lab.write("~/.config/greenroom/settings.yaml", settings.to_string());
    let log = lab.path("~/log");
    let told = move |_: &_| {
        wait_for(|| {
            std::fs::read_to_string(&log)
                .unwrap()
                .ends_with("hang\ncancelled\n")
        });
        say("TOLD")
    };
    lab.model.script(
        "",
        [
            call("mcp__notes__hang", json!({})),
            crate::support::Answer::chosen(told),
        ],
    );
    assert_eq!(
        lab.json(&["run", "go", "--on-ask", "allow"])["summary"],
        "TOLD"
    );
    assert!(lab.model.last("").results()[0].contains("did not answer the call in time"));
}

#[test]
fn the_time_that_a_person_takes_to_answer_a_server_does_not_count() {
    let lab = Lab::new();
    let settings = json!({"mcp": {"servers": {"notes": server(&lab, "", &["ask"])}}, "limits": {"shell_timeout": 3}});
    lab.write("~/.config/greenroom/settings.yaml", settings.to_string());
    lab.model.script("", [call("mcp__notes__ask", json!({}))]);
    let (answers, mut keyboard) = std::io::pipe().unwrap();
    let mut running = lab
        .command(&["run", "go", "--on-ask", "prompt"])
        .stdin(answers)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    writeln!(keyboard, "y").unwrap();
    wait_for(|| lab.read("~/log").ends_with("ask\n"));
    std::thread::sleep(std::time::Duration::from_secs(4));
    writeln!(keyboard, "Ada").unwrap();
    running.wait().unwrap();
    assert_eq!(lab.model.last("").results(), ["accept Ada"]);
}

#[test]
fn twenty_children_share_one_server_which_ends_with_its_wrapper() {
    let lab = Lab::new();
    let inner = server(&lab, "lingers", &["add"]);
    let args = [
        &[json!("-c"), json!("bash \"$@\"; exit"), json!("wrapper")],
        &inner["args"].as_array().unwrap()[..],
    ]
    .concat();
    serve(&lab, json!({"notes": {"command": "sh", "args": args}}));
    lab.agent("worker", "tools: [notes/*]");
    lab.model
        .script("<<worker>>", [call("mcp__notes__add", json!({}))]);
    run(
        &lab,
        &vec![("task", json!({"agent": "worker", "instruction": "Add"})); 20],
    );
    assert_eq!(
        lab.read("~/log"),
        format!("started\n{}", "add\n".repeat(20))
    );
    wait_for(|| lab.processes().is_empty());
}

#[test]
fn a_projects_server_starts_only_with_trust() {
    let lab = Lab::new();
    lab.write(
        ".mcp.json",
        json!({"mcpServers": {"notes": server(&lab, "", &["add"])}}).to_string(),
    );
    lab.run(&["run", "go"]);
    assert_eq!((offered(&lab).len(), lab.read("~/log")), (0, String::new()));
    lab.run(&["run", "go", "--trust"]);
    assert_eq!(offered(&lab), ["mcp__notes__add"]);
}

#[test]
fn a_servers_keys_are_honoured_or_it_is_refused_by_name() {
    let both = ["mcp__notes__add", "mcp__notes__find"];
    for (key, value, expected, is_refused) in [
        ("enabled_tools", json!(["add"]), &both[..1], false),
        ("excludeTools", json!(["add"]), &both[1..], false),
        ("tools", json!(["*"]), &both[..], false),
        ("disabled", json!(true), &[], false),
        ("cwd", json!("missing"), &[], true),
        ("envFile", json!("vars"), &[], true),
        ("arg", json!(["x"]), &[], true),
        ("type", json!("ws"), &[], true),
    ] {
        let lab = Lab::new();
        let mut notes = server(&lab, "classic", &["add", "find"]);
        // The later entry replaces this one, even if it does not start.
        lab.write(
            "~/.amplifier/mcp.json",
            json!({"mcpServers": {"notes": notes}}).to_string(),
        );
        notes[key] = value;
        serve(&lab, json!({"notes": notes}));
        let done = lab.run(&["run", "go"]);
        assert_eq!(offered(&lab), expected, "{key}");
        assert_eq!(
            done.stderr.contains(&format!("`{key}`")),
            is_refused,
            "{done:?}"
        );
    }
}

#[test]
fn a_server_starts_in_its_cwd() {
    let lab = Lab::new();
    lab.write(
        "tools/serve.sh",
        std::fs::read(format!("{FIXTURES}/server.sh")).unwrap(),
    );
    let mut notes = server(&lab, "classic", &["add"]);
    notes["args"][0] = json!("serve.sh");
    notes["cwd"] = json!("${workspaceFolder}/tools");
    serve(&lab, json!({"notes": notes}));
    lab.run(&["run", "go"]);
    assert_eq!(offered(&lab), ["mcp__notes__add"]);
}
