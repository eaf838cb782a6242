//! The workbench's side of hosts: picking one, its X-ray in the Prompt tab, and its processes.

use super::claude::Claude;
use super::common::solo;
use super::frame::{Host, wrap_program};
use super::xray::definition;
use crate::support::{Lab, Terminal, say, wait_for};

const ESC: &str = "\x1b";
const AGENT: &str = ".claude/agents/solo.md";

/// Makes each start of the host record its process id, and returns a function that lists those.
fn log_starts(lab: &Lab) -> impl Fn() -> Vec<String> {
    let log = lab.home.with_file_name("starts");
    let script = format!("echo $$ >> {}; exec \"$REAL\" \"$@\"", log.display());
    wrap_program(lab, "claude", &script);
    move || lab.read(&log).lines().map(str::to_owned).collect()
}

/// Replaces the agent's file in one step. A file that is seen half written is one more change.
fn save_agent(lab: &Lab, text: String) {
    let draft = lab.write(lab.home.with_file_name("draft"), text);
    std::fs::rename(draft, lab.path(AGENT)).unwrap();
}

fn wait_for_header(ui: &Terminal, text: &str) {
    ui.wait_until(|screen| screen.lines().next().is_some_and(|row| row.contains(text)));
}

#[test]
fn the_first_screen_offers_a_host_before_a_key_and_the_picker_runs_there() {
    let mut lab = solo::<Claude>();
    // The host takes its login from the settings, so greenroom has no key.
    let key = lab.env.remove("ANTHROPIC_API_KEY").unwrap();
    let settings = serde_json::json!({"env": {"ANTHROPIC_API_KEY": key}});
    lab.write("~/.claude/settings.json", settings.to_string());
    lab.model.script("<<solo>>", [say("HOSTANSWER")]);
    let ui = lab.open(&[]);
    let screen = ui.wait_for(&["run agents in Claude Code", "ANTHROPIC_API_KEY"]);
    assert!(screen.find("in Claude Code") < screen.find("ANTHROPIC_API_KEY"));

    ui.press(&["m"]);
    ui.wait_for(&["your Claude Code"]);
    ui.press(&["claude/claude-of-my-choice", "\r"]);
    wait_for_header(&ui, "in Claude Code  its rules apply  claude-of-my-choice");
    ui.press(&["\r", "Go on", "\r"]);

    let screen = ui.wait_for(&["HOSTANSWER"]);
    assert!(!screen.contains("No model is connected"));
    let request = lab.model.last_request("<<solo>>");
    assert_eq!(request.body["model"], "claude-of-my-choice");
    assert!(request.tools.contains(&"Bash".to_owned()));
}

#[test]
fn the_picker_leads_back_to_the_own_loop() {
    let lab = solo::<Claude>();
    let ui = lab.open(&["--in", "claude", "--model", "sonnet"]);
    wait_for_header(&ui, "in Claude Code");

    ui.press(&["m"]);
    ui.wait_for(&["its own loop"]);
    ui.press(&["greenroom", "\r"]);

    wait_for_header(&ui, "profile dev  anthropic/");
    assert!(!ui.text().contains("view:"));
}

#[test]
fn the_prompt_tab_turns_to_a_host_and_follows_only_real_changes() {
    let lab = solo::<Claude>();
    let starts = log_starts(&lab);
    let ui = lab.open_at(&[], 160, 200);
    ui.wait_for(&["About solo"]);
    // The installed hosts are known once the model is.
    wait_for_header(&ui, "anthropic/");

    ui.press(&["X"]);
    let screen = ui.wait_for(&["[Claude Code]", "in headless mode", "<<solo>>"]);
    let mut rows = screen.lines();
    rows.find(|row| row.contains("the model gets its instructions:"));
    assert!(rows.next().unwrap().contains("  solo "), "{screen}");
    save_agent(&lab, definition("solo") + "NEWRULE");
    ui.wait_for(&["[Claude Code]", "NEWRULE"]);
    let taken = starts().len();

    ui.press(&["X"]);
    ui.wait_for(&["[greenroom]", "sections and"]);
    save_agent(&lab, definition("solo") + "NEWRULE");
    ui.press(&["X", "b"]);
    ui.wait_for(&["[Claude Code]", "The first request"]);
    save_agent(&lab, definition("solo") + "LASTRULE");
    ui.wait_for(&["LASTRULE"]);
    assert_eq!(starts().len(), taken + 1);
    assert!(lab.model.requests("").is_empty());
}

#[test]
fn the_prompt_tab_starts_no_host_until_the_project_is_trusted() {
    let mut lab = solo::<Claude>();
    let (hook, server) = (lab.path("~/hook-ran"), lab.path("~/server-ran"));
    Claude::add_hook_and_server(&mut lab, &hook, &server);
    let ui = lab.open(&[]);
    wait_for_header(&ui, "anthropic/");

    ui.press(&["X"]);
    ui.wait_for(&["need your trust", "U shows them"]);
    assert!(!hook.exists() && !server.exists());
    ui.press(&["U"]);
    ui.wait_for(&["in Claude Code, hooks"]);
    ui.press(&["\x1b[B", "\r"]);

    ui.wait_for(&["in headless mode"]);
    assert!(hook.exists());
}

#[test]
fn after_an_edit_the_next_conversation_has_a_new_process_and_the_old_one_ends() {
    let lab = solo::<Claude>();
    let starts = log_starts(&lab);
    lab.model
        .script("<<solo>>", [say("OLDANSWER"), say("RESUMED")]);
    lab.model.script("<<edited>>", [say("NEWANSWER")]);
    let ui = lab.open(&["--in", "claude", "--agent", "solo", "--goal", "First"]);
    ui.wait_for(&["OLDANSWER", "solo ✓"]);

    lab.write(AGENT, definition("solo").replace("<<solo>>", "<<edited>>"));
    ui.wait_for(&["outdated"]);
    ui.press(&["R"]);

    ui.wait_for(&["NEWANSWER"]);
    let [old, _new] = &starts()[..] else {
        panic!("{:?}", starts());
    };
    let old = rustix::process::Pid::from_raw(old.parse().unwrap()).unwrap();
    wait_for(|| rustix::process::test_kill_process(old).is_err());

    lab.write(AGENT, definition("solo"));
    ui.press(&["5", "G", "\r", "i", "Go on", "\r"]);
    ui.wait_for(&["OLDANSWER", "RESUMED"]);
}

#[test]
fn a_stored_run_resumes_in_its_host_wherever_new_ones_run() {
    let lab = solo::<Claude>();
    lab.model
        .script("<<solo>>", [say("FIRSTANSWER"), say("SECONDANSWER")]);
    Claude::run(&lab, &["solo", "FIRSTQUESTION"]);
    let ui = lab.open(&["--in", "greenroom"]);
    ui.wait_for(&["Runs 1"]);
    ui.press(&["5"]);
    ui.wait_for(&["ran in        Claude Code"]);

    ui.press(&["\r", "i", "Go on", "\r"]);

    ui.wait_for(&["FIRSTANSWER", "SECONDANSWER"]);
    wait_for_header(&ui, "in Claude Code  its rules apply");
    let request = lab.model.last_request("<<solo>>");
    assert!(request.user_text().contains("FIRSTQUESTION"));
    assert!(request.tools.contains(&"Bash".to_owned()));
    ui.press(&[ESC, "1"]);
    wait_for_header(&ui, "profile dev");
}
