//! The card and its queue.

use super::*;
use crate::support::{call, wait_for};

fn touch(name: &str) -> Answer {
    call("bash", json!({"command": format!("touch {name}")}))
}

#[test]
fn a_grandchilds_request_shows_its_chain_and_its_panel_says_that_it_waits() {
    let lab = Lab::new();
    delegate(&lab, &["middle"]);
    lab.agent("leaf", "");
    lab.model.script("<<middle>>", [calls(&[task("leaf")])]);
    lab.model.script("<<leaf>>", [touch("deep.txt")]);
    let ui = lab.open(&["--agent", "chief", "--goal", "Go"]);
    answer(
        &ui,
        &[
            "chief › middle › leaf wants to run a command",
            "$ touch deep.txt",
            "middle › leaf ◆ needs you",
        ],
        "y",
    );
    ui.until(&["ALLDONE", "allowed once"]);
    assert!(lab.path("deep.txt").exists());
    let output = String::from_utf8_lossy(&ui.output()).into_owned();
    assert!(
        output.contains("\x1b]0;◆ 1 waiting · greenroom\x07")
            && output.replace("greenroom\x07", "").contains('\x07')
    );
}

#[test]
fn the_oldest_request_stays_on_the_card_and_one_key_answers_only_it() {
    let lab = Lab::new();
    delegate(&lab, &["early", "late"]);
    let (gate, held) = mpsc::channel();
    let held = Mutex::new(held);
    lab.model.script("<<early>>", [touch("early.txt")]);
    lab.model.script(
        "<<late>>",
        [Answer::chosen(move |_| {
            held.lock()
                .unwrap()
                .recv()
                .map(|()| touch("late.txt"))
                .unwrap()
        })],
    );
    let ui = lab.open(&["--agent", "chief", "--goal", "Go"]);
    ui.until(&["1 of 1"]);
    gate.send(()).unwrap();
    answer(&ui, &["1 of 2", "$ touch early.txt"], "s");
    answer(&ui, &["1 of 2", "$ touch late.txt"], "yy");
    answer(&ui, &["1 of 1", "$ touch early.txt"], "r");
    ui.press(&["not in this folder", ENTER]);
    ui.until(&["ALLDONE"]);
    assert_eq!(
        ["early.txt", "late.txt"].map(|name| lab.path(name).exists()),
        [false, true]
    );
    assert!(
        lab.model
            .last("<<early>>")
            .body
            .to_string()
            .contains("not in this folder")
    );
}

#[test]
fn typing_and_pasting_never_answer_and_the_draft_keeps_its_cursor() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.model
        .script("<<solo>>", [touch("stamp.txt"), say("ALLDONE")]);
    let ui = lab.open(&["--agent", "solo"]);
    ui.press(&["Stamp it", ENTER]);
    answer(
        &ui,
        &["ctrl+y allow"],
        "yes and 1\nnay\x1b[200~\r\ny\x1b[201~",
    );
    ui.press(&[UP, "!"]);
    ui.until(&["yes and 1", "n!ay", "1 waiting"]);
    ui.press(&[CTRL_N, "?"]);
    ui.until(&["ALLDONE", "yes and 1", "n!?ay"]);
    assert!(!lab.path("stamp.txt").exists());
    assert_eq!(lab.model.seen("<<solo>>").len(), 2);
}

#[test]
fn a_grant_lasts_for_the_conversation_and_its_reruns_and_a_saved_one_for_good() {
    let lab = Lab::new();
    lab.agent("solo", "");
    let write = |name: &str| call("write_file", json!({"file_path": name, "content": "x"}));
    lab.model.script(
        "<<solo>>",
        [write("src/a.txt"), write("src/b.txt"), say("ALLDONE")],
    );
    let ui = lab.open(&["--agent", "solo", "--goal", "Go"]);
    answer(&ui, &["a and A would allow: src/"], "a");
    ui.until(&["ALLDONE", "solo ✓"]);
    ui.press(&["R"]);
    ui.until(&["Undo 2 files"]);
    ui.press(&[ENTER]);
    ui.until(&["[Compare]"]);
    assert_eq!(
        lab.json(&["run", "solo", "Go"])["denied"]
            .as_array()
            .unwrap()
            .len(),
        2
    );

    ui.press(&["C", "Again", ENTER, ESC]);
    answer(&ui, &["src/a.txt"], "A");
    ui.until(&["ALLDONE"]);
    assert_eq!(lab.json(&["run", "solo", "Go"])["denied"], json!([]));
}

#[test]
fn a_long_request_says_how_much_is_out_of_view_and_scrolls_to_it() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.model.script(
        "<<solo>>",
        [call(
            "bash",
            json!({"command": format!("echo fine{}rm -r src", "\n".repeat(14))}),
        )],
    );
    let ui = lab.open_at(&["--agent", "solo", "--goal", "Go"], 80, 24);
    assert!(!ui.until(&["$ echo fine", " more "]).contains("> rm -r src"));
    ui.press(&["J", "J"]);
    ui.until(&["> rm -r src"]);
}

#[test]
fn a_question_takes_one_of_its_options_or_free_text() {
    let lab = Lab::new();
    lab.agent("solo", "tools: [ask_user]");
    let ask = |question: &str| {
        call(
            "ask_user",
            json!({"question": question, "options": ["red", "green"]}),
        )
    };
    lab.model.script(
        "<<solo>>",
        [ask("Which first?"), ask("Which next?"), say("ALLDONE")],
    );
    let ui = lab.open(&["--agent", "solo"]);
    ui.press(&["Go", ENTER]);
    answer(&ui, &["Which first?", "• green"], CTRL_Y);
    ui.press(&[DOWN, ENTER]);
    answer(&ui, &["Which next?", "answered: green"], "e\r");
    answer(&ui, &["a question waits"], CTRL_Y);
    ui.press(&[ESC]);
    answer(&ui, &[], CTRL_Y);
    ui.press(&["e", ENTER]);
    ui.until(&["ALLDONE"]);
    assert!(
        lab.model.last("<<solo>>").body["messages"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()["content"]
            .as_str()
            .unwrap()
            .ends_with("ee")
    );
}

#[test]
fn a_projects_allow_rule_is_offered_for_trust_when_first_needed() {
    let lab = Lab::new();
    lab.agent(
        "solo",
        "permissions: [{tool: Bash, action: allow, matches: {cmd: 'touch *'}}]",
    );
    lab.model.script(
        "<<solo>>",
        [touch("one.txt"), touch("two.txt"), say("ALLDONE")],
    );
    let ui = lab.open(&["--agent", "solo", "--goal", "Go"]);
    answer(
        &ui,
        &["1 untrusted", "needs your trust for 1 item", "touch *"],
        "y",
    );
    ui.until(&["ALLDONE"]);
    until_gone(&ui, "untrusted");
    wait_for(|| lab.path("two.txt").exists());
}

#[test]
fn the_card_names_the_file_that_is_really_meant_however_long_its_path() {
    let lab = Lab::new();
    lab.agent("solo", "");
    lab.write(".env", "KEY=1");
    let deep = format!("{}target.txt", "a-long-folder/".repeat(6));
    let read = call(
        "read_file",
        json!({"file_path": ".env", "command": "README.md"}),
    );
    lab.model.script(
        "<<solo>>",
        [
            read,
            call("write_file", json!({"file_path": deep, "content": "x"})),
        ],
    );
    let ui = lab.open_at(&["--agent", "solo", "--goal", "Go"], 80, 24);
    assert!(
        !ui.until(&["wants to read a file", "shop/.env"])
            .contains("README")
    );
    answer(&ui, &[], "n");
    ui.until_that(|screen| {
        screen
            .split_once("wants to create")
            .is_some_and(|(_, card)| card.contains("/target.txt"))
    });
}
