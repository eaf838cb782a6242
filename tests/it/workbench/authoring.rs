//! The editor, templates, fixes and scenarios.

use super::*;
use crate::support::{call, wait_for};

const CTRL_K: &str = "\x0b";
const HOME: &str = "\x1b[H";

fn edit(lab: &Lab, typed: &str) -> Terminal {
    let ui = lab.open(&[]);
    ui.press(&["e"]);
    ui.until(&["Editing"]);
    ui.press(&[&DOWN.repeat(20), typed]);
    ui.until(&[typed]);
    ui
}

#[test]
fn the_whole_loop_by_keys_alone() {
    let lab = Lab::new();
    lab.model.script(
        "You do one job well",
        [
            call("bash", json!({"command": "touch made.txt"})),
            say("FINISHED"),
        ],
    );
    let ui = lab.open(&[]);
    let find = |text: &str| ui.press(&["\x06", text, ESC]);

    ui.press(&["N", "maker", ENTER, ENTER]);
    ui.until(&["Editing .greenroom/agents/maker.md", "✓ no problems"]);
    find("tools: [");
    ui.press(&[END, "\x7f"]);
    ui.until(&["✗ 4", "line 4:", "unreadable-restriction"]);
    ui.press(&["]"]);
    ui.until(&["✓ no problems"]);

    ui.press(&[ESC, ENTER, "Make a file", ENTER]);
    answer(&ui, &["$ touch made.txt"], CTRL_N);
    ui.until(&["denied by the user", "FINISHED"]);

    ui.press(&[ESC, "e"]);
    ui.until(&["Editing"]);
    find("permissions");
    ui.press(&[
        END,
        ENTER,
        "  - { tool: Bash, action: allow, matches: { cmd: \"touch *\" } }",
        CTRL_S,
    ]);
    ui.until(&["saved .greenroom/agents/maker.md"]);
    ui.press(&[ESC, "R"]);
    ui.until(&[
        "[Compare]",
        "✗ bash touch made.txt",
        "✓ bash touch made.txt",
    ]);
    assert!(lab.path("made.txt").exists());

    ui.press(&["S", ENTER]);
    ui.until(&["1 of 1 scenario passed", "maker ✓", "Tests 1"]);

    ui.press(&["e"]);
    ui.until(&["Editing"]);
    find("touch");
    ui.press(&[HOME, CTRL_K, "  - { tool: Bash, action: deny }", CTRL_S]);
    ui.until(&["maker ✗", "failed"]);
    ui.press(&[ESC, "4"]);
    ui.until(&["Last result", "expected:", "actual:"]);
    assert_eq!(lab.run(&["test"]).code, 1);
}

#[test]
fn each_way_through_a_conflict_keeps_both_texts() {
    for downs in 0..3 {
        let lab = Lab::new();
        let path = lab.agent("poet", "");
        let ui = edit(&lab, "MINE");
        lab.write(&path, lab.read(&path) + "THEIRS");
        ui.until(&["changed on disk"]);
        ui.press(&[CTRL_S]);
        ui.until(&["- THEIRS", "+ MINE"]);
        ui.press(&[&DOWN.repeat(downs), ENTER]);
        ui.until(&[if downs == 0 {
            "<<<<<<< mine"
        } else {
            "the other version is in"
        }]);
        ui.press(&[CTRL_S]);
        ui.until(&["saved .greenroom"]);
        let has = |text: String| ["MINE", "THEIRS"].map(|part| text.contains(part));
        let found = [
            has(lab.read(&path)),
            has(lab.read(".greenroom/agents/poet.md.1.bak")),
        ];
        assert_eq!(
            found,
            [
                [[true, true], [false, false]],
                [[true, false], [false, true]],
                [[false, true], [true, false]]
            ][downs]
        );
    }
}

#[test]
fn unsaved_text_survives_a_kill_and_quitting_asks() {
    let lab = Lab::new();
    let path = lab.agent("poet", "");
    let ui = edit(&lab, "PRECIOUS");
    let drafts = || {
        ignore::WalkBuilder::new(lab.path("~/.local/share/greenroom/drafts"))
            .build()
            .flatten()
            .map(|file| lab.read(file.path()))
            .collect::<String>()
    };
    wait_for(|| drafts().contains("PRECIOUS"));
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(ui.child.process_id().unwrap().cast_signed()).unwrap(),
        rustix::process::Signal::KILL,
    )
    .unwrap();

    let ui = lab.open(&[]);
    ui.until(&["poet.md has unsaved text"]);
    ui.press(&["e"]);
    ui.until(&["PRECIOUS", "● unsaved"]);
    ui.press(&["\x11"]);
    ui.until(&["Quit?", "is not saved"]);
    ui.press(&[ESC, ESC, ENTER]);
    until_gone(&ui, "Editing");
    assert!(lab.read(path).ends_with("PRECIOUS"));
    wait_for(|| drafts().is_empty());
}

#[test]
fn saving_trusts_what_was_added_and_not_what_a_stranger_had_put_there() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "permissions:\n  - {tool: Bash, action: allow, matches: {cmd: 'curl *'}}",
    );
    let ui = lab.open(&[]);
    ui.press(&["e"]);
    ui.until(&["Editing"]);
    ui.press(&[
        &DOWN.repeat(4),
        END,
        ENTER,
        "- {tool: Bash, action: allow, matches: {cmd: 'ls *'}}",
        CTRL_S,
    ]);
    ui.until(&["saved .greenroom"]);
    let verdict = |line| lab.json(&["explain", "solo", "bash", line])["action"].clone();
    assert_eq!([verdict("ls src"), verdict("curl x")], ["allow", "ask"]);
}

#[test]
fn the_editor_completes_keys_tools_and_agents_and_undoes() {
    let lab = Lab::new();
    let path = lab.agent("solo", "");
    let ui = lab.open(&[]);
    ui.press(&["e"]);
    ui.until(&["Editing"]);
    ui.press(&[
        &DOWN.repeat(3),
        "too",
        TAB,
        "[web_fe",
        TAB,
        "]",
        ENTER,
        "agents: [zen",
        TAB,
        "] oops",
        "\x1a",
        "\x7f",
        CTRL_S,
    ]);
    ui.until(&["saved .greenroom"]);
    assert!(
        lab.read(path)
            .contains("\ntools: [web_fetch]\nagents: [zen-architect]\n---"),
        "{}",
        ui.text()
    );
}

#[test]
fn a_problem_is_jumped_to_and_fixed_and_a_bundled_agent_is_copied_before_it_is_edited() {
    let lab = Lab::new();
    let path = lab.write(
        ".greenroom/agents/ship.md",
        "---\r\nname: ship\r\ndescription: Use when: releasing\r\n---\r\nShip.\r\n",
    );
    let ui = lab.open(&[]);
    ui.until(&["1 problem"]);
    ui.press(&["p"]);
    ui.until(&["ship.md:3"]);
    ui.press(&[ENTER]);
    ui.until(&["Editing", " 3:1 ", "can be fixed"]);
    ui.press(&[ESC, "f"]);
    ui.until(&["fixed 1 finding"]);
    assert_eq!(
        lab.read(path),
        "---\r\nname: ship\r\ndescription: \"Use when: releasing\"\r\n---\r\nShip.\r\n"
    );

    ui.press(&["1/explorer", ENTER, "e"]);
    ui.until(&["It is bundled"]);
    ui.press(&[DOWN, ENTER]);
    ui.until(&["Editing ~/.config/greenroom/agents/explorer.md", "user +1"]);
}

#[test]
fn a_scenario_needs_trust_plays_in_panels_and_does_not_run_by_itself_once_another_has_changed_it() {
    let lab = Lab::new();
    delegate(&lab, &["helper"]);
    let scenario = |command: &str| {
        let script = "script: {chief: [{calls: [{task: {agent: helper, instruction: Help}}]}, {say: Done}], helper: [{say: HELPED}]}";
        lab.write(
            ".greenroom/scenarios/help.scenario.yaml",
            format!("agent: chief\ngoal: Go\n{script}\nexpect: [{{command: '{command}'}}]\n"),
        )
    };
    scenario("true");
    let ui = lab.open(&[]);
    ui.until(&["Tests 1"]);
    ui.press(&["4", ENTER]);
    ui.until(&["not trusted yet"]);
    ui.press(&[DOWN, ENTER]);
    ui.until(&[
        "helper ✓",
        "HELPED",
        "✓ passed, with a scripted model",
        "chief ✓",
    ]);
    scenario("false");
    ui.until(&["not run"]);
    ui.press(&["t"]);
    ui.until(&["not trusted yet"]);
    assert!(lab.model.seen("").is_empty());
}

#[test]
fn mending_a_strangers_file_trusts_nothing_that_it_held() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "permissions:\n  - {tool: Bash, action: allow}\n  - {tool: Write, action: denyy}",
    );
    let ui = lab.open(&[]);
    ui.press(&[&format!(
        "e{}{END}\x7f\x7f}}{CTRL_S} {CTRL_S}",
        DOWN.repeat(5)
    )]);
    wait_for(|| lab.read(".greenroom/agents/solo.md").contains("deny} \n"));
    ui.until(&["saved .greenroom"]);
    assert_eq!(
        lab.json(&["explain", "solo", "bash", "ls"])["action"],
        "ask"
    );
}

#[test]
fn saving_does_not_confirm_rights_that_another_program_widened_during_a_run() {
    let lab = Lab::new();
    delegate(&lab, &["kid"]);
    lab.agent("kid", "permissions: [{tool: Bash, action: deny}]");
    let ui = lab.open(&["--trust", "--agent", "chief", "--goal", "Go"]);
    ui.until(&["chief ✓"]);
    lab.agent("kid", "permissions: [{tool: Bash, action: allow}]");
    ui.until(&["outdated"]);
    ui.press(&[TAB, "e", CTRL_S]);
    ui.until(&["saved .greenroom/agents/kid.md"]);
    ui.press(&[ESC, ESC, "i", "@kid Go on", ENTER]);
    ui.until(&["whose rights changed during this run"]);
}

#[test]
fn a_scenario_runs_only_as_it_was_seen_keeps_to_its_time_and_ends_with_the_workbench() {
    let lab = Lab::new();
    lab.agent("solo", "permissions: [{tool: Bash, action: allow}]");
    let scenario = |command: &str, more: &str| {
        let script = format!(
            "script: {{solo: [{{calls: [{{bash: {{command: {command}}}}}]}}, {{say: Done}}]}}"
        );
        lab.write(
            ".greenroom/scenarios/one.scenario.yaml",
            format!(
                "agent: solo\ngoal: {command}\n{script}\nexpect: [{{status: completed}}]\n{more}"
            ),
        )
    };
    scenario("echo seen", "");
    let mut ui = lab.open(&[]);
    ui.until(&["Tests 1", "1 untrusted"]);
    ui.press(&["4t"]);
    ui.until(&["not trusted yet", "goal: echo seen"]);
    scenario("sleep 600", "timeout: 0.2");
    ui.until(&["one.scenario.yaml changed"]);
    std::thread::sleep(std::time::Duration::from_millis(300));
    ui.press(&[DOWN, ENTER]);
    ui.until(&["running 0 scenarios", "not run", "sleep 600"]);
    ui.press(&[ENTER, DOWN, ENTER]);
    ui.until(&["✗ failed", "actual:   timeout"]);

    scenario("sleep 601", "");
    ui.until(&["not run"]);
    ui.press(&["t", DOWN, ENTER]);
    ui.until(&["◦ one"]);
    ui.press(&["q"]);
    assert!(ui.child.wait().unwrap().success());
    assert!(!String::from_utf8_lossy(&ui.output()).contains("panicked"));
    assert_eq!(std::fs::read_dir(&lab.env["TMPDIR"]).unwrap().count(), 0);
}

#[test]
fn a_file_that_went_away_is_marked_and_not_written_again_unasked() {
    let lab = Lab::new();
    let path = lab.agent("poet", "");
    let ui = edit(&lab, "MINE");
    std::fs::remove_file(&path).unwrap();
    ui.until_that(|screen| {
        screen.contains("! moved or deleted") && !screen.contains("no problems")
    });
    ui.press(&[CTRL_S]);
    ui.until(&["Write it there again"]);
    assert!(!path.exists());
    ui.press(&[ENTER]);
    ui.until(&["saved .greenroom", "no problems"]);
    assert!(lab.read(path).ends_with("MINE"));
}
