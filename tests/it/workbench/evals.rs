//! The Triggers and Evals tabs, and the results that the Tests pane keeps.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::helpers::*;
use super::keys::*;
use super::screens::assert_screen;
use crate::support::{Answer, Lab, Terminal, call, say, wait_for};

const SKILL: &str = ".agents/skills/forms/SKILL.md";
const QUERIES: &str = ".agents/skills/forms/evals/trigger-evals.json";
const CASES: &str = ".agents/skills/forms/evals/evals.json";
const BETTER: &str = "Fills in forms and tax returns";

fn write_skill(lab: &Lab, description: &str) {
    let text = format!("---\nname: forms\ndescription: {description}\n---\n\nGOODSTEPS\n");
    lab.write(SKILL, text);
}

fn write_queries(lab: &Lab, should: &[&str], should_not: &[&str]) {
    let all = should.iter().chain(should_not);
    let entry = |query| json!({"query": query, "should_trigger": should.contains(query)});
    lab.write(QUERIES, Value::from_iter(all.map(entry)).to_string());
}

fn load(skill: &str) -> Answer {
    call("load_skill", json!({"skill_name": skill}))
}

/// Makes a project with the skill `forms` and its rival `sheets`. The model loads the rival for a
/// tax return until the skill's description names those, and fills a form in only with the skill.
fn project() -> Lab {
    let lab = Lab::new();
    write_skill(&lab, "Fills in forms");
    lab.skill("sheets", "", "Add up.");
    write_queries(
        &lab,
        &["Fill in this form", "Do my tax return"],
        &["Name a river"],
    );
    let checks = ["It is filled in", "It is not signed"];
    let cases =
        json!({"evals": [{"id": 1, "prompt": "Complete the form", "expectations": checks}]});
    lab.write(CASES, cases.to_string());

    let choose = Answer::from_fn(|request| {
        let text = request.user_text();
        if text.contains("tax") && request.system.contains(BETTER) {
            load("forms")
        } else if text.contains("tax") {
            load("sheets")
        } else if text.contains("form") && request.system.contains("Fills in forms") {
            load("forms")
        } else {
            say("BLANK")
        }
    });
    lab.model.script("", [choose, say("FILLED")]);
    let judge = Answer::from_fn(|request| {
        let is_filled = request.user_text().contains("FILLED");
        let evidence = if is_filled { "ALLFIELDS" } else { "NOFIELDS" };
        let verdicts = json!({"verdicts": [
            {"check": 1, "passed": is_filled, "evidence": evidence},
            {"check": 2, "passed": true, "evidence": "No signature\u{1b}[2J"},
        ]});
        say(&verdicts.to_string())
    });
    lab.model.script("\"verdicts\"", [judge]);
    let proposal = json!({"description": BETTER}).to_string();
    lab.model.script("You improve the", [say(&proposal)]);
    lab
}

/// Opens the workbench at the Triggers tab of `forms`.
fn open_triggers(lab: &Lab, arguments: &[&str], columns: u16, rows: u16) -> Terminal {
    let ui = lab.open_at(arguments, columns, rows);
    ui.press(&["2", RIGHT, "["]);
    ui.wait_for(&["[Triggers]", "quer"]);
    ui
}

#[track_caller]
fn confirm(ui: &Terminal, key: &str, question: &str) {
    ui.press(&[key]);
    ui.wait_for(&[question]);
    ui.press(&[ENTER]);
}

fn row_with<'s>(screen: &'s str, text: &str) -> &'s str {
    screen.lines().find(|row| row.contains(text)).unwrap()
}

#[test]
fn an_edited_description_changes_the_table_with_one_key() {
    let lab = project();
    let ui = open_triggers(&lab, &["--trust"], 160, 45);
    ui.press(&["t"]);
    ui.wait_for(&["Run 9 trials?", "openai-chat/mock"]);
    assert!(lab.model.requests("").is_empty());
    ui.press(&[ENTER]);
    let screen = ui.wait_for(&["2 of 3 queries passed", "9 trials ended"]);
    let row = row_with(&screen, "Do my tax return");
    assert!(row.contains("0/3") && row.contains("sheets"), "{row}");

    write_skill(&lab, BETTER);
    ui.wait_for(&["stale: forms changed", BETTER]);
    ui.press(&["t"]);

    let screen = ui.wait_for(&["3 of 3 queries passed", "↑ 1 improved", "history ▆█"]);
    assert!(row_with(&screen, "Do my tax return").contains("✓↑"));
    assert!(!screen.contains("stale"));
    assert_eq!(lab.model.requests("").len(), 18);
}

#[test]
fn both_tabs_and_a_trial_at_both_sizes() {
    let lab = project();
    assert_eq!(lab.run(&["eval", "--trust"]).code, 1);
    let requests = lab.model.requests("").len();

    for (columns, rows) in [(160, 45), (80, 24)] {
        let ui = open_triggers(&lab, &[], columns, rows);
        let name = |screen| format!("{screen}_at_{columns}");
        ui.press(&[DOWN]);
        assert_screen(&name("triggers"), &ui, &["2 of 3 ┛", "matcher  no word"]);
        ui.press(&["["]);
        assert_screen(&name("evals"), &ui, &["[Evals]", "ALLFIELDS"]);
        ui.press(&[RIGHT, RIGHT, RIGHT, ENTER]);
        assert_screen(&name("trial"), &ui, &["[Trial]", "BLANK", "NOFIELDS"]);
        ui.press(&[ESC]);
        let screen = ui.wait_for(&["[Evals]", "without [✗]"]);
        assert!(!screen.contains("Trial"));
    }
    assert_eq!(lab.model.requests("").len(), requests);
}

#[test]
fn a_typed_request_is_ranked_and_kept() {
    let lab = project();
    std::fs::remove_file(lab.path(QUERIES)).unwrap();
    let ui = open_triggers(&lab, &[], 160, 45);

    ui.press(&["i", "Fill in my forms"]);
    ui.wait_for(&["Ranking ─", "▸  1"]);
    ui.press(&[CTRL_S]);
    ui.wait_for(&["1 query, not run yet"]);
    ui.press(&["Name a river", CTRL_X, "Name a lake", ESC, "-"]);

    ui.wait_for(&["3 queries, not run yet", "3 of 3"]);
    let kept: Value = serde_json::from_str(&lab.read(QUERIES)).unwrap();
    let expected = json!([
        {"query": "Fill in my forms", "should_trigger": true},
        {"query": "Name a river", "should_trigger": false},
        {"query": "Name a lake", "should_trigger": false},
    ]);
    assert_eq!(kept, expected);
    // The user has typed all of the file, so it needs no trust.
    confirm(&ui, "t", "Run 9 trials?");
    ui.wait_for(&["3 of 3 queries passed"]);

    ui.press(&["i", "One more form", CTRL_S]);
    let screen = ui.wait_for(&["1 without a verdict"]);
    assert!(!screen.contains("stale"), "{screen}");
}

#[test]
fn a_tuned_description_is_written_only_when_it_is_accepted() {
    let lab = project();
    let should = ["tax one", "tax two", "tax three", "tax four"];
    write_queries(&lab, &should, &["Name a river", "Name a lake"]);
    let before = lab.read(SKILL);
    let ui = open_triggers(&lab, &["--trust"], 80, 24);

    confirm(&ui, "I", "Tune the description?");
    assert_screen(
        "tuned_at_80",
        &ui,
        &["did better", "accept it", "has ended"],
    );
    ui.press(&["x"]);
    ui.wait_for(&["6 queries"]);
    assert_eq!(lab.read(SKILL), before);

    confirm(&ui, "I", "Tune the description?");
    ui.wait_for(&["accept it"]);
    ui.press(&[ENTER]);
    ui.wait_for(&["the description is written"]);
    assert_eq!(lab.read(SKILL), before.replace("Fills in forms", BETTER));
}

#[test]
fn a_fault_is_shown_as_an_error_and_never_as_a_score() {
    let lab = project();
    let retry_later = "retry-after: 600\r\n".to_owned();
    let limit = Answer::Http(429, "SLOWDOWN".to_owned(), retry_later);
    lab.model.script("", [limit]);
    let ui = open_triggers(&lab, &["--trust"], 160, 45);

    confirm(&ui, "t", "Run 9 trials?");

    let screen = ui.wait_for(&["No verdict", "9 errors", "SLOWDOWN", "could not be run"]);
    assert!(row_with(&screen, "Name a river").contains("!!!!!! error"));
    assert!(!screen.contains('%') && !screen.contains("0/3"), "{screen}");
}

#[test]
fn cancelling_keeps_the_finished_trials() {
    let lab = project();
    let (_never_ends, silence) = manual_reply();
    let count = AtomicUsize::new(0);
    let answer = Answer::from_fn(move |_| match count.fetch_add(1, Ordering::SeqCst) {
        0 | 1 => load("forms"),
        _ => silence.clone(),
    });
    lab.model.script("", [answer]);
    let ui = open_triggers(&lab, &["--trust"], 160, 45);
    confirm(&ui, "t", "Run 9 trials?");
    ui.wait_for(&["2 of 9 trials", "running"]);

    ui.press(&["q"]);
    ui.wait_for(&["Evals are still running"]);
    ui.press(&[ESC, "x"]);

    ui.wait_for(&["cancelled after 2 of 9 trials"]);
    let stored = lab.json(&["results", "show", "last"]);
    assert_eq!(stored["stopped"], "interrupted");
    assert_no_temp_files(&lab);
}

#[test]
fn an_eval_file_needs_trust_and_keeps_it_through_the_editor() {
    let lab = project();
    let ui = lab.open(&[]);
    ui.wait_for(&["forms/trigger-evals"]);
    ui.press(&["4", DOWN, "t"]);
    ui.wait_for(&["not trusted", "Do my tax return"]);
    ui.press(&[ENTER]);
    wait_until_gone(&ui, "not trusted");
    assert!(lab.model.requests("").is_empty());

    ui.press(&["t"]);
    ui.wait_for(&["not trusted"]);
    ui.press(&[DOWN, ENTER]);
    ui.wait_for(&["Run 9 trials?"]);
    ui.press(&[ESC, "e", CTRL_F, "river", ESC, "long ", CTRL_S]);
    wait_for(|| lab.read(QUERIES).contains("long river"));
    ui.press(&[ESC, "t"]);

    ui.wait_for(&["Run 9 trials?"]);
}

#[test]
fn a_broken_or_new_file_shows_as_it_is_saved() {
    let lab = project();
    std::fs::remove_file(lab.path(QUERIES)).unwrap();
    let ui = open_triggers(&lab, &["--trust"], 160, 45);

    lab.write(QUERIES, "[{\"query\": \"Go\"}]");
    let screen = ui.wait_for(&["trigger-evals.json:1", "broken"]);
    assert!(row_with(&screen, "forms/trigger-evals").contains('✗'));

    write_queries(&lab, &["MENDED"], &[]);
    ui.wait_for(&["MENDED", "1 query"]);
}

#[test]
fn the_tests_pane_has_the_last_results_after_a_restart() {
    let lab = project();
    lab.agent("solo", "");
    let scenario =
        "agent: solo\ngoal: Go\nscript: {solo: [{say: Gone}]}\nexpect: [{status: completed}]";
    lab.write(".greenroom/scenarios/going.scenario.yaml", scenario);
    lab.run(&["eval", "--trust", "--only", "triggers"]);
    let mut ui = lab.open(&["--trust"]);
    ui.wait_for(&["going"]);
    ui.press(&["4", "t"]);
    ui.wait_for(&["1 of 1 scenario passed"]);
    ui.press(&["q"]);
    ui.child.wait().unwrap();

    let ui = lab.open(&[]);
    let screen = ui.wait_for(&["✓ going", "✗ forms/trigger-evals", "solo ✓", "forms ✗"]);
    assert!(row_with(&screen, "forms/trigger-evals").contains("2/3"));
    assert!(row_with(&screen, "forms/evals").contains("not run"));

    lab.agent("solo", "tools: []");
    write_skill(&lab, BETTER);
    ui.wait_for(&["~ going", "~ forms/trigger-evals"]);
}

#[test]
fn with_no_key_the_tour_fills_both_tabs() {
    let mut lab = Lab::new();
    remove_model(&mut lab);
    let ui = lab.open(&["tour"]);
    answer_card(&ui, &["wants to edit"], "n");
    answer_card(&ui, &["wants to run"], "n");
    ui.wait_for(&["ctrl+t goes on"]);

    ui.press(&[CTRL_T]);
    ui.wait_for(&[
        "[Triggers]",
        "scripted model",
        "queries passed",
        "t run trials",
    ]);
    ui.press(&[CTRL_T]);
    ui.wait_for(&["[Evals]", "scripted model", "cases passed", "without"]);

    assert!(lab.model.requests("").is_empty());
}

#[test]
fn the_tabs_fit_any_size() {
    let lab = project();
    lab.run(&["eval", "--trust", "--runs", "1"]);
    let ui = open_triggers(&lab, &[], 160, 45);
    for keys in [&["i", "form"][..], &[ESC], &["["], &[ENTER]] {
        ui.press(keys);
        for (columns, rows) in [(1, 1), (12, 4), (30, 9), (300, 6), (20, 80), (160, 45)] {
            ui.resize(columns, rows);
            ui.press(&["", ""]);
        }
    }
    ui.wait_for(&["[Trial]", "ALLFIELDS"]);
}

#[test]
fn the_prompts_line_up_after_ids_of_any_length() {
    let lab = project();
    let cases = json!({"evals": [
        {"id": "short", "prompt": "PROMPT one", "expectations": ["Done"]},
        {"id": "a-longer-name", "prompt": "PROMPT two", "expectations": ["Done"]},
    ]});
    lab.write(CASES, cases.to_string());
    let ui = lab.open(&[]);
    ui.press(&["2", "[["]);
    ui.wait_for(&["a-longer-name  PROMPT two", "short          PROMPT one"]);
}
