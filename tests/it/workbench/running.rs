//! Conversations, side panels, handoffs, reruns, undo and stored runs.

use super::*;
use crate::support::{call, wait_for};

#[test]
fn children_stream_side_by_side_and_one_is_zoomed_steered_and_cancelled_alone() {
    let lab = Lab::new();
    delegate(&lab, &["east", "west"]);
    let ((east, first), (west, second)) = (dictated(), dictated());
    lab.model.script("<<east>>", [first]);
    lab.model.script("<<west>>", [second, say("STEERED")]);
    let ui = lab.open(&["--agent", "chief", "--goal", "Go"]);
    east.send("EASTWORD".to_owned()).unwrap();
    west.send("WESTWORD".to_owned()).unwrap();
    ui.until(&["EASTWORD", "WESTWORD"]);

    ui.press(&[TAB, "z"]);
    assert!(until_gone(&ui, "WESTWORD").contains("EASTWORD"));
    ui.press(&["c", "x", "z", TAB, "i", "Change course", ENTER]);
    ui.until(&["east ■ cancelled", "to west", "before its next model call"]);
    drop(west);
    ui.until(&["ALLDONE", "STEERED", "in all"]);
    assert!(
        lab.model
            .last("<<west>>")
            .body
            .to_string()
            .contains("Change course")
    );
    assert!(
        String::from_utf8_lossy(&ui.output()).contains("\x1b]52;c;RUFTVFdPUkQ="),
        "EASTWORD, in base 64"
    );
}

#[test]
fn among_many_panels_the_one_that_waits_is_never_hidden() {
    let lab = Lab::new();
    let names: Vec<_> = (0..30).map(|number| format!("child-{number:02}")).collect();
    delegate(&lab, &names.iter().map(String::as_str).collect::<Vec<_>>());
    lab.model.script(
        "<<child-27>>",
        [call("bash", json!({"command": "touch x"}))],
    );
    let ui = lab.open_at(&["--agent", "chief", "--goal", "Go"], 130, 24);
    ui.until(&["child-27 ◆ needs you", "more; tab goes through them"]);
    ui.resize(80, 24);
    ui.until_that(|screen| screen.contains("child-27 ◆ needs you") && !screen.contains("1 Agents"));
}

#[test]
fn the_composer_completes_and_recalls() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.skill("release", "", "STEPS for $ARGUMENTS");
    lab.write("src/cart.txt", "CARTTEXT");
    let ui = lab.open(&["--agent", "solo"]);
    ui.press(&["/rele"]);
    ui.until(&["About release"]);
    ui.press(&[TAB, " v2", ENTER]);
    ui.until(&["› /release v2", "solo ✓"]);
    ui.press(&["Read @cart"]);
    ui.until(&["@src/cart.txt"]);
    ui.press(&[TAB, ENTER]);
    wait_for(|| lab.model.seen("<<solo>>").len() == 2);
    let sent = lab.model.last("<<solo>>").body.to_string();
    assert!(sent.contains("STEPS for v2") && sent.contains("CARTTEXT"));
    ui.press(&["DRAFT", UP, UP]);
    ui.until(&["┃ /release v2"]);
    ui.press(&[DOWN, DOWN, UP, ENTER]);
    ui.until(&["┃ DRAFT", "solo ✓"]);
    ui.press(&[ESC, "R", ENTER]);
    ui.until(&["[Compare]", "│ DRAFT"]);
    ui.press(&["q"]);
    ui.until(&["A message to solo is not sent"]);
}

#[test]
fn a_message_that_cannot_start_a_run_goes_back_to_the_composer() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let ui = lab.open(&["--agent", "solo"]);
    ui.press(&["/nothing with much thought in it", ENTER]);
    ui.until(&[
        "no skill or prompt file named `nothing`",
        "┃ /nothing with much thought in it",
    ]);
}

#[test]
fn a_handoff_goes_on_with_the_targets_prompt_and_the_story_so_far() {
    let lab = Lab::new();
    lab.agent("planner", "handoffs: [{label: Build it, agent: builder, prompt: Now build., send: true}, {label: Ask, agent: builder, prompt: UNSENT}]");
    lab.agent("builder", "");
    lab.model.script("<<planner>>", [say("THEPLAN")]);
    lab.model.script("<<builder>>", [say("BUILT")]);
    let ui = lab.open(&["--agent", "planner", "--goal", "Plan"]);
    ui.until(&["→ Build it (builder)"]);
    ui.press(&["h", ENTER]);
    ui.until(&["BUILT"]);
    let request = lab.model.last("<<builder>>");
    assert!(
        ["THEPLAN", "Now build."]
            .iter()
            .all(|part| request.body.to_string().contains(part))
            && !request.system.contains("<<planner>>")
    );
    ui.press(&[ESC, "1", DOWN, "h", DOWN, ENTER]);
    ui.until(&["to builder", "┃ UNSENT"]);
    assert_eq!(lab.model.seen("<<builder>>").len(), 1);
}

#[test]
fn an_edited_child_is_outdated_and_runs_again_alone_beside_its_first_run() {
    let lab = Lab::new();
    delegate(&lab, &["poet"]);
    lab.model.script("<<poet>>", [say("OLDVERSE")]);
    lab.model.script("<<florid>>", [say("NEWVERSE")]);
    let ui = lab.open(&["--agent", "chief", "--goal", "Go"]);
    ui.until(&["ALLDONE", "chief ✓"]);
    lab.write(
        ".greenroom/agents/poet.md",
        "---\nname: poet\ndescription: Verse\n---\n<<florid>>",
    );
    ui.until(&["outdated"]);
    ui.press(&[TAB, "R"]);
    let screen = ui.until(&["[Compare]", "OLDVERSE", "NEWVERSE"]);
    assert!(
        screen
            .lines()
            .any(|row| row.contains("OLDVERSE") && row.contains("NEWVERSE"))
    );
    assert!(
        lab.model
            .last("<<florid>>")
            .body
            .to_string()
            .contains("Job for poet")
    );
    assert_eq!(lab.model.seen("<<chief>>").len(), 2);
}

#[test]
fn a_stored_run_opens_is_undone_resumes_and_is_deleted() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.write("notes.txt", "ORIGINAL\n");
    lab.model.script(
        "<<solo>>",
        [
            call(
                "write_file",
                json!({"file_path": "notes.txt", "content": "CHANGED\n"}),
            ),
            say("FIRST"),
            say("SECOND"),
        ],
    );
    assert_eq!(
        lab.run(&["run", "solo", "Take notes", "--on-ask", "allow"])
            .code,
        0
    );
    let ui = lab.open(&[]);
    ui.press(&["5"]);
    ui.until(&["Take notes", "changed      notes.txt"]);
    ui.press(&[ENTER]);
    ui.until(&["[Conversation]", "+ CHANGED"]);
    ui.press(&["u"]);
    ui.until(&["- CHANGED", "+ ORIGINAL", "Undo 1 file"]);
    assert_eq!(lab.read("notes.txt"), "CHANGED\n");
    ui.press(&[ENTER]);
    ui.until(&["1 of 1 file restored"]);
    assert_eq!(lab.read("notes.txt"), "ORIGINAL\n");

    ui.press(&["i", "Go on", ENTER]);
    ui.until(&["FIRST", "SECOND", "solo ✓"]);
    ui.press(&[ESC, "D", DOWN, ENTER]);
    ui.until(&["Runs 0"]);
    assert_eq!(lab.json(&["runs", "list"]), json!([]));
}

#[test]
fn a_picked_model_serves_the_next_run() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let ui = lab.open(&[]);
    ui.press(&["m"]);
    ui.until(&["type PROVIDER/MODEL", "openrouter", "OPENROUTER_API_KEY"]);
    ui.press(&["openai-chat/other", ENTER, ENTER]);
    ui.until(&["new runs use openai-chat/other"]);
    ui.press(&[ENTER, "Hello", ENTER]);
    ui.until(&["solo ✓"]);
    assert_eq!(lab.model.last("<<solo>>").body["model"], "other");
}

#[test]
fn a_server_that_fails_is_listed_with_what_it_said() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "mcp: {flaky: {command: sh, args: [-c, 'echo NO-TOKEN >&2']}}",
    );
    let ui = lab.open(&["--trust", "--agent", "solo", "--goal", "Go"]);
    ui.until(&["solo ✓"]);
    ui.press(&["M"]);
    ui.until(&["MCP servers", "flaky", "│ NO-TOKEN"]);
}

#[test]
fn the_tour_says_what_follows_from_the_answers_and_leaves_nothing_behind() {
    for (key, seen, outcome) in [
        ("y", "ok: 4 at 250", "Fixed."),
        ("n", "FAILED: expected 900", "Not finished."),
    ] {
        let mut lab = Lab::new();
        without_a_model(&mut lab);
        lab.agent("lead", "tools: []");
        let mut ui = lab.open(&["tour"]);
        answer(&ui, &["scripted model", "wants to edit cart.sh"], key);
        answer(&ui, &["$ sh test.sh"], "y");
        ui.until(&[seen, outcome, "That was the tour"]);
        ui.press(&["q"]);
        assert!(ui.child.wait().unwrap().success());
        assert_eq!(std::fs::read_dir(&lab.env["TMPDIR"]).unwrap().count(), 0);
    }
}

#[test]
fn children_of_one_agent_are_numbered_in_rows_panels_and_cards() {
    let lab = Lab::new();
    delegate(&lab, &["worker", "worker"]);
    lab.model
        .script("<<worker>>", [call("bash", json!({"command": "touch x"}))]);
    let ui = lab.open(&["--agent", "chief", "--goal", "Go"]);
    let first = ui
        .until(&[
            "2 waiting",
            "worker#2 ◆ needs you",
            "task worker  #2 needs you",
        ])
        .contains("› worker#2 wants");
    answer(&ui, &[], "n");
    assert_ne!(ui.until(&["1 waiting"]).contains("› worker#2 wants"), first);
}
